//! What the daemon's threads do with the inbox, apart from the steps of jobs, which `spool/` has.
//!
//! `scanner` lists a folder, and `look` examines one input. A look uses `sets` for folders and
//! companions, and `kept` to answer a mirror's input.

mod kept;
mod look;
pub(super) mod scanner;
mod sets;

pub(super) use kept::{record_kept_results, run_on_kept_file};
pub(super) use look::{OpenFolders, look};
