//! Results: their names, their bytes, and how they appear whole or not at all.
//!
//! An [`Outbox`] only reads: it compares a verdict with what is there, and finds cached results. An
//! [`OutboxWriter`] stages a result under a hidden name, and the committer then publishes it.

mod body;
mod cache;
mod collision;
mod compare;
mod label;
mod lock;
mod mark;
mod naming;
mod ownership;
mod render;
mod run;
mod stage;
mod staged;

use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};

pub(crate) use body::Body;
pub(crate) use cache::{CacheKey, CacheRule, CachedResult};
pub(crate) use compare::{Change, Effect};
pub(crate) use lock::{Holder, Lock, LockError, daemon_of};
pub(crate) use mark::is_marked_as_result;
pub(crate) use naming::{Naming, with_in_replaced};
pub(crate) use render::{Format, preview};
pub(crate) use run::{Run, sweep};
pub(crate) use stage::{OutboxWriter, StageOptions};
pub(crate) use staged::Staged;

use crate::engine::Catalogue;
use crate::input::After;
use crate::program::OutputMode;
use crate::sys::Tree;

/// Holds the lock and the status, and marks a folder whose files dropsolve may replace.
pub(crate) const STATE_FOLDER: &str = ".dropsolve";

pub(crate) fn has_state_folder(folder: &Path) -> bool {
    folder.join(STATE_FOLDER).is_dir()
}

/// The `[output]` settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Style {
    pub format: Format,
    pub naming: Naming,
    pub existing: Existing,
    pub sync: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            format: Format::Text,
            naming: Naming::Append,
            existing: Existing::Replace,
            sync: true,
        }
    }
}

/// What a delivery does to the result of an earlier one with the same name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Existing {
    Replace,
    Number,
}

/// A folder that results go to.
pub(crate) struct Outbox {
    pub tree: Tree,
    pub style: Style,
    /// The folder may hold people's own answers, so no file in it is replaced or removed.
    pub spares_existing: bool,
    /// Where the inputs lie below this folder, if they do.
    pub input_tree: Option<PathBuf>,
    /// Results lie among other files, so each is marked for `check`.
    pub marks_results: bool,
    inputs_leave: bool,
    /// Each result is labelled with its input's name.
    pub labels_owners: bool,
}

impl Outbox {
    /// `after` is what becomes of the inputs.
    pub fn new(tree: Tree, style: Style, after: After, catalogue: &Catalogue) -> Self {
        let inputs_leave = after != After::Keep;
        // An input that stays is solved again and again, so it cannot have a new number each time.
        let style = Style {
            existing: if inputs_leave { style.existing } else { Existing::Replace },
            ..style
        };
        let labels_owners = style.existing == Existing::Number
            || catalogue.in_force().iter().any(|problem| {
                problem.result.is_some()
                    || problem.program().is_some_and(|program| program.output == OutputMode::Folder)
            });
        Self {
            tree,
            style,
            spares_existing: false,
            input_tree: None,
            marks_results: false,
            inputs_leave,
            labels_owners,
        }
    }
}
