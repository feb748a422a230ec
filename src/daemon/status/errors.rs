//! One warning for each environment error, however many files it holds up.

use std::collections::BTreeMap;
use std::fmt::Display;

use crate::error::EnvError;

/// An error is active for as long as anyone keeps the copy that `note` returned.
#[derive(Default)]
pub(super) struct ActiveErrors {
    /// Each error and the place where it first showed, by the error's text.
    active: BTreeMap<String, (EnvError, String)>,
}

impl ActiveErrors {
    /// Warns if the error is new.
    pub fn note(&mut self, place: impl Display, error: &EnvError) -> EnvError {
        let (shared, _) = self.active.entry(error.to_string()).or_insert_with(|| {
            log::warn!("{place}: {error}");
            (error.clone(), place.to_string())
        });
        shared.clone()
    }

    /// Drops the errors that are over, and describes the rest.
    pub fn review(&mut self) -> Vec<String> {
        self.active.retain(|_, (error, place)| {
            if !error.has_clones() {
                log::info!("{place}: the environment error is over");
            }
            error.has_clones()
        });
        self.active.iter().map(|(text, (_, place))| format!("{place}: {text}")).collect()
    }
}
