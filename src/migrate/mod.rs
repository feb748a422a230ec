//! Reading what earlier releases stored. Today's code calls in here where it meets an old format,
//! and knows nothing else of it.

pub(crate) mod hook_cursor;
