//! Results: their names, their bytes, and how they appear whole or not at all.
//!
//! An [`Outbox`] reads: it can `compare` an outcome with what is there, and finds results in the
//! `cache`. An [`OutboxWriter`] can `stage` a result under a hidden name, and the committer then
//! publishes the `staged` result.
//!
//! - Content: `body` and `render`.
//! - Names: `naming` proposes one, and `ownership` decides who gets it, from the `origin` and
//!   `sharing` of the folder and the `owner` of what is there. `listings` spares lookups.
//! - Notes on a result: `label` and `mark`.
//! - The processes that write here: `lock`, `run` and `unfinished`.

mod body;
mod cache;
mod compare;
mod label;
mod listings;
mod lock;
mod mark;
mod naming;
mod origin;
mod owner;
mod ownership;
mod render;
mod run;
mod sharing;
mod stage;
mod staged;
mod unfinished;

use std::collections::HashMap;
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

pub(crate) use crate::sys::hidden::STATE_FOLDER;
pub(crate) use body::Body;
pub(crate) use cache::{FoundResult, RunKey};
pub(crate) use compare::{Change, Effect};
pub(crate) use label::Label;
pub(crate) use lock::{Holder, Lock, LockError, daemon_of};
pub(crate) use mark::is_marked_as_result;
pub(crate) use naming::{Naming, ResultName, with_in_replaced};
pub(crate) use origin::Origin;
pub(crate) use ownership::{Claimant, Target};
pub(crate) use render::{Format, preview};
pub(crate) use run::{Run, sweep};
pub(crate) use stage::{OutboxWriter, StageOptions};
pub(crate) use staged::Staged;
pub(crate) use unfinished::UnfinishedBatch;

use self::listings::Listings;
use self::sharing::KnownSharing;
use crate::config::{Config, file_mode};
use crate::input::Rules;
use crate::program::OutputMode;
use crate::sys::{Access, Tree};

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
    /// `None` makes each result as readable as its input.
    #[serde(with = "file_mode", skip_serializing_if = "Option::is_none")]
    pub mode: Option<u32>,
}

impl Default for Style {
    fn default() -> Self {
        Self {
            format: Format::Text,
            naming: Naming::Append,
            existing: None,
            sync: true,
            mode: None,
        }
    }
}

impl Style {
    /// The access that a result gets: `mode` if that is set, and otherwise its input's.
    pub fn access(&self, of_input: &Access) -> Access {
        self.mode.map_or_else(|| of_input.clone(), Access::Fixed)
    }
}

/// What a job does if an earlier job's result has the name that it wants.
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
    /// The host of the results that are here, if the folder has no note of one.
    pub presumed_host: Origin,
    /// A program's result from before this time is not reused.
    pub reuses_since: Option<SystemTime>,
    origin: Origin,
    real_root: PathBuf,
    /// The rules for inputs. A file that they exclude cannot own a result's name.
    rules: Rules,
    /// The settings can give the results of two inputs one name.
    names_can_collide: bool,
    /// Whether an [`OutboxWriter`] owns this outbox, so that it may write the note of its origin.
    is_written_to: bool,
    known_sharing: Mutex<KnownSharing>,
    listings: Arc<Listings>,
    /// Labels that have no state folder to go to, by the file names that they would have there.
    unsaved_labels: Mutex<HashMap<OsString, Vec<u8>>>,
}

impl Outbox {
    /// The outbox of a daemon with this config.
    pub fn of_inbox(tree: Tree, config: &Config, rules: Rules) -> Self {
        Self::new((tree, config.real_folders()[1]), Origin::of_inbox(config), config, rules)
    }

    /// `real_root` is the tree's root with its links resolved.
    pub fn new(
        (tree, real_root): (Tree, &Path),
        origin: Origin,
        config: &Config,
        rules: Rules,
    ) -> Self {
        let names_can_collide = config.output.naming != Naming::Append
            || config.catalogue.in_force().iter().any(|problem| {
                problem.result.is_some()
                    || problem.program().is_some_and(|program| program.output == OutputMode::Folder)
            });
        Self {
            tree,
            style: config.output,
            spares_existing: false,
            input_tree: None,
            marks_results: false,
            presumed_host: origin.clone(),
            reuses_since: None,
            origin,
            real_root: real_root.to_owned(),
            rules,
            names_can_collide,
            is_written_to: false,
            known_sharing: Mutex::default(),
            listings: Arc::default(),
            unsaved_labels: Mutex::default(),
        }
    }
}
