//! The group commit. It takes whatever is queued: in the daemon a lone result goes at once, and a
//! burst shares its flushes.

use std::io;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use crossbeam_channel::Receiver;

use super::job::present_rival;
use super::{Context, Ending, Setup, Verdict};
use crate::error::Step;
use crate::input::InputPath;
use crate::outbox::{Outbox, Staged};
use crate::outcome::InputErrorKind;

pub(super) const LARGEST_GROUP: usize = 4096;
const LONGEST_GATHERING: Duration = Duration::from_millis(100);

pub(super) struct Pending {
    pub path: InputPath,
    pub verdict: Box<Verdict>,
    pub staged: Staged,
}

pub(super) fn run(context: &Context, queue: &Receiver<Pending>) {
    // Without an outbox nothing is queued, but the end of the queue still tells that work is done.
    let Some(outbox) = &context.setup.outbox else { return queue.iter().for_each(drop) };
    let gathers = context.setup.care.is_none() && outbox.style.sync;
    for first in queue {
        if gathers {
            let_a_group_gather(context, queue);
        }
        let group = std::iter::once(first).chain(queue.try_iter()).take(LARGEST_GROUP).collect();
        commit(context, outbox, group);
    }
}

/// In a batch nobody waits for any one result, so fewer and larger flushes pay.
fn let_a_group_gather(context: &Context, queue: &Receiver<Pending>) {
    let deadline = Instant::now() + LONGEST_GATHERING;
    while context.tasks_in_lanes.load(Ordering::Relaxed) > 0
        && queue.len() < LARGEST_GROUP / 4
        && Instant::now() < deadline
    {
        std::thread::sleep(Duration::from_millis(1));
    }
}

fn commit(context: &Context, outbox: &Outbox, group: Vec<Pending>) {
    let Context { setup, deliver, .. } = context;
    let abandon = |pending: Pending, ending| {
        outbox.discard(&pending.path, &pending.staged);
        deliver(pending.path, ending);
    };
    // An input leaves the inbox only when its result is on disk, whatever `sync` says.
    let is_durable = outbox.style.sync || setup.retires_inputs();

    if is_durable
        && let Err(error) =
            outbox.flush_files(group.iter().map(|pending| (&pending.path, &pending.staged)))
    {
        return group.into_iter().for_each(|pending| abandon(pending, flush_failed(&error)));
    }
    let mut published = Vec::with_capacity(group.len());
    for pending in group {
        match publish(setup, outbox, &pending) {
            Ok(()) => published.push(pending),
            Err(ending) => abandon(pending, ending),
        }
    }
    let flushed = if is_durable {
        outbox.flush_folders(published.iter().map(|pending| &pending.path))
    } else {
        Ok(())
    };
    for Pending { path, verdict, .. } in published {
        deliver(path, flushed.as_ref().map_or_else(flush_failed, |()| Ending::Judged(verdict)));
    }
}

fn publish(setup: &Setup, outbox: &Outbox, pending: &Pending) -> Result<(), Ending> {
    let Pending { path, verdict, staged } = pending;
    if !staged.has_effect() {
        return Ok(());
    }
    let unreadable = |error| Ending::from(Step::Read.failed(error));
    let stat = setup.inputs.stat(path.as_path()).map_err(unreadable)?.ok_or(Ending::Gone)?;
    let lost_its_name = !verdict.solved.fails_as(InputErrorKind::Conflict)
        && present_rival(setup, path).map_err(unreadable)?.is_some();
    if stat.version() != verdict.receipt.version || lost_its_name {
        return Err(Ending::Changed);
    }
    outbox.publish(path, staged).map_err(|error| Step::Write.failed(error).into())
}

fn flush_failed(error: &io::Error) -> Ending {
    Step::Flush.failed(io::Error::new(error.kind(), error.to_string())).into()
}
