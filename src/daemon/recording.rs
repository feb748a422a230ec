//! Which results get a record in the history, and when it is written.

use super::state::{SolveResult, SolveTask};
use crate::history::{History, InputId, Seen};
use crate::input::{Fingerprint, Input};
use crate::outbox::{Change, Effect};
use crate::pipeline::Moment;

/// `None` if this result is to get no record, since it is unchanged and its delivery is not new.
pub(super) fn history_id(
    history: &History,
    task: &SolveTask,
    input: &Input,
    read: &Fingerprint,
    effect: &Effect,
) -> Option<InputId> {
    let seen = match task.published {
        Some(published) if published.is_same_delivery(read) => Seen::Published,
        _ if task.is_from_start => Seen::AtStart,
        _ => Seen::Never,
    };
    let is_due = || effect.change != Change::Unchanged || history.lacks_record(input, seen);
    (history.is_on() && is_due()).then(|| InputId::of(input))
}

/// For the committer. A record is written before its task replies, and so before its input leaves.
pub(super) fn observe(
    history: &History,
    moment: Moment,
    results: &mut dyn Iterator<Item = &mut SolveResult>,
) {
    let records = results.filter_map(|result| match result {
        SolveResult::Published(published) => Some((published.history_id?, &mut published.record)),
        _ => None,
    });
    let mut records = records.peekable();
    match moment {
        _ if records.peek().is_none() => {}
        Moment::BeforePublishing => history.announce(records.map(|(id, _)| id)),
        Moment::BeforeReplying => history.add(records),
    }
}
