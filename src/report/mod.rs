//! What a run came to, row by row.

mod row;

pub(crate) use row::{Row, Status};
