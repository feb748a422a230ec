//! Results: their names, their bytes, and how they appear whole or not at all.

mod flush;
mod lock;
mod naming;
mod render;
mod stage;
mod temporary;

use std::io;

use serde::{Deserialize, Serialize};

pub(crate) use lock::{Holder, Lock, LockError, daemon_of};
pub(crate) use naming::{Naming, with_in_replaced};
pub(crate) use render::{Format, preview, render, unicode};
pub(crate) use stage::{Change, Draft, Staged, Stamp};
pub(crate) use temporary::{Run, sweep};

use crate::input::InputPath;
use crate::sys::Tree;

/// Holds the lock and the status, and marks a folder whose files dropsolve may replace.
pub(crate) const STATE_FOLDER: &str = ".dropsolve";

/// The `[output]` settings.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Style {
    pub format: Format,
    pub naming: Naming,
    pub sync: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { format: Format::Text, naming: Naming::Append, sync: true }
    }
}

/// A folder that results go to.
pub(crate) struct Outbox {
    pub tree: Tree,
    pub style: Style,
    /// `None` in a dry run, which compares and writes nothing.
    pub run: Option<Run>,
    /// The folder may hold people's own answers, so no file in it is replaced or removed.
    pub spares_existing: bool,
}

impl Outbox {
    /// Makes a staged result visible in place of the input's earlier verdict.
    pub fn publish(&self, input: &InputPath, staged: &Staged) -> io::Result<()> {
        let folder = self.tree.folder(input.folder())?;
        if let Some(opposite) = &staged.opposite {
            folder.remove(opposite)?;
        }
        match &staged.temporary {
            Some(temporary) if self.spares_existing => {
                folder.move_new(temporary, &folder, &staged.name)
            }
            Some(temporary) => folder.rename(temporary, &staged.name),
            None => Ok(()),
        }
    }

    /// Drops a staged result. What cannot be removed now is swept at the next start.
    pub fn discard(&self, input: &InputPath, staged: &Staged) {
        if let Some(temporary) = &staged.temporary {
            _ = self.tree.folder(input.folder()).and_then(|folder| folder.remove(temporary));
        }
    }
}
