//! The answers to "why is my file still here?".

use std::time::Instant;

use humantime::format_duration;

use super::schedule::Deafness;
use super::tracker::Wait;
use crate::config::Config;
use crate::input::After;
use crate::pipeline::{Doubt, Hold};

/// The reason, and when the wait ends if the file stays as it is.
pub(super) fn explain_wait(wait: &Wait, config: &Config) -> (String, Option<Instant>) {
    let reason = match *wait {
        Wait::Worker => "being solved, or queued for a free thread",
        Wait::EnvError(fault) => return (fault.to_string(), None),
        Wait::Held { hold: Hold::Empty, .. } => {
            "empty: taken for a placeholder until it has content"
        }
        Wait::Held { hold: Hold::OpenForWriting, .. } => {
            "open for writing: it is answered once its writer closes it (`fuser` names the writer)"
        }
        Wait::Held { hold: Hold::NeverClosed, .. } => {
            "open for writing, it seems: no close followed the last write; if it is finished, `touch` it"
        }
        Wait::Held { hold: Hold::Settling(doubt), until } => {
            let why = match doubt {
                Doubt::NotEager => "watch.eager is off",
                Doubt::MayBeOpen => "nothing tells that its writer has closed it",
                Doubt::MayBeUnfinished => "nothing in it shows that it is complete",
                Doubt::Fails => "as it stands it fails, so it may be unfinished",
            };
            let settle = format_duration(config.watch.settle);
            return (
                format!(
                    "settling: {why}; it gets its verdict when unchanged for {settle} (watch.settle)"
                ),
                until,
            );
        }
        Wait::Linger { failed, until } => {
            let (verdict, fate) = match (failed, config.after) {
                (true, _) => ("failed", "moved to the failed folder"),
                (false, After::Delete) => ("answered", "deleted"),
                (false, _) => ("answered", "archived"),
            };
            let linger = format_duration(config.watch.linger);
            return (
                format!(
                    "{verdict}, and lingering: it is {fate} when unchanged for {linger} (watch.linger)"
                ),
                until,
            );
        }
    };
    (reason.into(), None)
}

pub(super) fn explain_deafness(deafness: &Deafness) -> String {
    match deafness {
        Deafness::Configured => "watch.events is off".into(),
        Deafness::NoWatch(reason) => format!("cannot watch the inbox: {reason}"),
        Deafness::EventsDoNotArrive => {
            "events do not arrive, as on network shares, FUSE and some container mounts".into()
        }
    }
}
