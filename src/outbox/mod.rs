//! Results: their names, their bytes, and how they appear whole or not at all.
//!
//! An [`Outbox`] only reads: it compares a verdict with what is there, and finds cached results. An
//! [`OutboxWriter`] stages a result under a hidden name, and the committer then publishes it.

mod cache;
mod collision;
mod compare;
mod label;
mod lock;
mod naming;
mod render;
mod run;
mod stage;

use serde::{Deserialize, Serialize};

pub(crate) use cache::{CacheKey, CacheRule, CachedResult};
pub(crate) use compare::{Change, Effect};
pub(crate) use lock::{Holder, Lock, LockError, daemon_of};
pub(crate) use naming::{Naming, with_in_replaced};
pub(crate) use render::{Format, preview, render, unicode};
pub(crate) use run::{Run, sweep};
pub(crate) use stage::{Durability, OutboxWriter, StageOptions, Staged};

use crate::sys::Tree;

/// Holds the lock and the status, and marks a folder whose files dropsolve may replace.
pub(crate) const STATE_FOLDER: &str = ".dropsolve";

/// The `[output]` settings.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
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
    /// The folder may hold people's own answers, so no file in it is replaced or removed.
    pub spares_existing: bool,
}
