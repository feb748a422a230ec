//! A user's own program as a problem.

mod basics;
mod blame;
mod confinement;
mod descendants;
mod file_inputs;
mod file_results;
mod folder_results;
mod limits;
mod log;
mod mtimes;
mod one_line;
mod recipes;
mod retries;
mod runs;
mod scratch_folders;
mod slots;
mod starting;
