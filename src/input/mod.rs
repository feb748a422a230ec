//! Inputs: their paths, finding them, and telling them from other files.

mod download;
mod folder;
mod open;
mod path;
mod rules;
mod walk;

use serde::{Deserialize, Serialize};

pub(crate) use folder::{FolderContents, FolderFault, MOST_ENTRIES, MOST_LEVELS};
pub(crate) use open::{Companion, Input, MarkerFile};
pub(crate) use path::InputPath;
pub(crate) use rules::{NotInput, OnlyGlobs, Rules};
pub(crate) use walk::{DEEPEST_FOLDER, Found, classify, walk};

/// What the daemon does with an answered input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum After {
    #[default]
    Keep,
    Archive,
    Delete,
}
