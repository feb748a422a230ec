//! The results of a run: its rows, pictures of one input, the page that shows them, and the
//! table.

mod comparison;
mod excerpt;
mod order;
mod page;
mod picture;
mod rewindable;
mod row;
mod sorter;
mod svg;
mod table;
pub(crate) mod terminal;

pub(crate) use comparison::{Comparison, Leniency, Remedy};
pub(crate) use excerpt::Excerpt;
pub(crate) use order::NaturalOrder;
pub(crate) use page::{Overview, Page, Remarks};
pub(crate) use picture::Picture;
pub(crate) use rewindable::Rewindable;
pub(crate) use row::{Row, RowStatus};
pub(crate) use table::{Table, TableFormat};
