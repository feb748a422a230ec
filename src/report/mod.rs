//! The results of a run: its rows, pictures of one input, and the page that shows them.

mod page;
mod picture;
mod row;
mod spool;
mod svg;
pub(crate) mod terminal;

pub(crate) use page::{Overview, Page};
pub(crate) use picture::Picture;
pub(crate) use row::{Row, Status};
pub(crate) use spool::Spool;
