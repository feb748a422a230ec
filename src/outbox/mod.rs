//! Results: their names, their bytes, and how they appear whole or not at all.
//!
//! An [`Outbox`] only reads: it compares an outcome with what is there, and finds cached results. An
//! [`OutboxWriter`] stages a result under a hidden name, and the committer then publishes it.

mod body;
mod cache;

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

pub(crate) use crate::sys::hidden::STATE_FOLDER;
pub(crate) use body::Body;
pub(crate) use cache::RunKey;
pub(crate) use compare::{Change, Effect};
pub(crate) use lock::{Holder, Lock, LockError, daemon_of};
pub(crate) use mark::is_marked_as_result;
pub(crate) use naming::{Naming, ResultName, with_in_replaced};
pub(crate) use ownership::{Claimant, Target};
pub(crate) use render::{Format, preview};
pub(crate) use run::{Run, sweep};
pub(crate) use stage::{OutboxWriter, StageOptions};
pub(crate) use staged::Staged;

use crate::engine::Catalogue;
use crate::input::{After, Rules};
use crate::program::OutputMode;
use crate::sys::Tree;

pub(crate) fn has_state_folder(folder: &Path) -> bool {
    folder.join(STATE_FOLDER).is_dir()
}

/// The `[output]` settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Style {
    pub format: Format,
    pub naming: Naming,
    /// `None` numbers the results of jobs.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub existing: Option<Existing>,
    pub sync: bool,
}

impl Default for Style {
    fn default() -> Self {
        Self { format: Format::Text, naming: Naming::Append, existing: None, sync: true }
    }
}

/// What a job does to the result of an earlier one with the same name.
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
    /// The inputs' rules. A file that is no input owns no name.
    rules: Rules,
    /// Its results are those of jobs.
    is_queue: bool,
    /// Two inputs can want one name, so each result is labelled with its input's.
    pub labels_owners: bool,
}

impl Outbox {
    /// `after` is what becomes of the inputs.
    pub fn new(
        tree: Tree,
        style: Style,
        after: After,
        catalogue: &Catalogue,
        rules: Rules,
    ) -> Self {
        let is_queue = after != After::Keep;
        let replaces = !is_queue || style.existing == Some(Existing::Replace);
        let names_can_collide = style.naming != Naming::Append
            || catalogue.in_force().iter().any(|problem| {
                problem.result.is_some()
                    || problem.program().is_some_and(|program| program.output == OutputMode::Folder)
            });
        let labels_owners = replaces && names_can_collide;
        Self {
            tree,
            style,
            spares_existing: false,
            input_tree: None,
            marks_results: false,
            rules,
            is_queue,
            labels_owners,
        }
    }
}
