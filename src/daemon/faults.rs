//! One warning per fault of the surroundings, however many files it holds up.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::sync::Arc;

use crate::error::EnvError;

/// A fault is current for as long as anyone holds on to it.
#[derive(Default)]
pub(super) struct Faults {
    /// By the fault's text; with the place where it first showed.
    current: BTreeMap<String, (Arc<EnvError>, String)>,
}

impl Faults {
    /// Warns if the fault is new. Returns the copy to hold on to.
    pub fn met(&mut self, place: impl Display, fault: Arc<EnvError>) -> Arc<EnvError> {
        let (shared, _) = self.current.entry(fault.to_string()).or_insert_with(|| {
            log::warn!("{place}: {fault}");
            (fault, place.to_string())
        });
        Arc::clone(shared)
    }

    /// Drops the faults that are over, and describes the rest.
    pub fn review(&mut self) -> Vec<String> {
        self.current.retain(|_, (fault, place)| {
            let is_current = Arc::strong_count(fault) > 1;
            if !is_current {
                log::info!("{place}: the fault is over");
            }
            is_current
        });
        self.current.iter().map(|(text, (_, place))| format!("{place}: {text}")).collect()
    }
}
