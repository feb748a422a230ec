//! A tree through the pipeline.

mod destination;
mod selection;
mod tally;

use std::collections::BTreeMap;
use std::time::Duration;

pub(crate) use destination::Destination;
pub(crate) use selection::{Selection, Shard};
pub(crate) use tally::{Sample, Tally};

use crate::config::Config;
use crate::error::Fatal;
use crate::input::{Found, InputPath};
use crate::outbox::{Change, Outbox};
use crate::pipeline::{Ending, Engine, Pipeline, Setup, Task, Terms, Verdict};
use crate::report::{Row, Status};
use crate::sys::Tree;

/// Tasks under way at once: enough for two full commit groups, and a bound on memory.
const WINDOW: usize = 8192;
/// More tasks than the workers finish in a millisecond.
const BUSY: usize = 512;
/// How often an input that changes while it is read is tried again.
const RETRIES: u8 = 3;

/// One pass over a tree.
pub(crate) struct Pass<'a> {
    pub config: &'a Config,
    pub engine: Engine,
    pub selection: &'a Selection,
}

/// What the pipeline's threads tell the walking thread.
enum Message {
    Row(Row),
    Changed(InputPath),
    Cancelled,
}

impl Pass<'_> {
    /// Solves every input and writes its result.
    pub fn write_results(
        self,
        destination: &Destination,
        each: impl FnMut(Row),
    ) -> Result<(), Fatal> {
        let (outbox, _lock) = destination.open(self.config, self.selection, &self.engine.cancel)?;
        let terms = Terms { reuse: !destination.force, ..Terms::default() };
        self.run(Some(outbox), terms, result_row, each)
    }

    /// `judge` runs on the pipeline's threads, `each` on this one.
    pub fn run(
        self,
        outbox: Option<Outbox>,
        terms: Terms,
        judge: impl Fn(InputPath, Verdict) -> Row + Send + Sync + 'static,
        mut each: impl FnMut(Row),
    ) -> Result<(), Fatal> {
        let Self { config, engine, selection } = self;
        let cancel = engine.cancel.clone();
        let inputs = Tree::new(&selection.root, selection.links).remembering();
        let setup = Setup { threads: config.threads, engine, inputs, outbox, care: None };
        let (sender, messages) = crossbeam_channel::unbounded();
        let pipeline = Pipeline::start(setup, move |path, ending| {
            _ = sender.send(message(path, ending, &judge))
        })?;

        let mut found = selection.walk().take_while(|_| !cancel.is_raised()).fuse();
        let mut retries = BTreeMap::<InputPath, u8>::new();
        let mut under_way = 0;
        loop {
            while under_way < WINDOW
                && let Some((path, found)) = found.next()
            {
                match found {
                    Found::NotInput(reason) => each(Row::unsolved(path, Status::Skipped, reason)),
                    Found::Unreadable(fault) => each(Row::unsolved(path, Status::Blocked, fault)),
                    Found::Claim => log::warn!(
                        "{path}: the daemon was retiring it; its next start brings it back"
                    ),
                    Found::Input => {
                        pipeline.submit(path, Task::Solve(terms));
                        under_way += 1;
                    }
                }
            }
            // Letting endings pile up spares the workers from waking this thread for each one.
            if under_way > BUSY && messages.is_empty() {
                std::thread::sleep(Duration::from_millis(1));
            }
            let Some(message) = (under_way > 0).then(|| messages.recv().ok()).flatten() else {
                break;
            };
            under_way -= 1;
            match message {
                Message::Row(row) => each(row),
                Message::Changed(path) if retries.get(&path) == Some(&RETRIES) => {
                    each(Row::unsolved(
                        path,
                        Status::Blocked,
                        "it keeps changing while it is read",
                    ));
                }
                Message::Changed(path) => {
                    *retries.entry(path.clone()).or_default() += 1;
                    pipeline.submit(path, Task::Solve(terms));
                    under_way += 1;
                }
                Message::Cancelled => {}
            }
        }
        pipeline.finish();
        Ok(())
    }
}

fn message(path: InputPath, ending: Ending, judge: impl Fn(InputPath, Verdict) -> Row) -> Message {
    Message::Row(match ending {
        Ending::Judged(verdict) => judge(path, *verdict),
        Ending::NotInput(reason) => Row::unsolved(path, Status::Skipped, reason),
        Ending::Gone => Row::unsolved(path, Status::Skipped, "it was removed during the run"),
        Ending::Blocked(fault) => Row::unsolved(path, Status::Blocked, fault),
        Ending::Changed => return Message::Changed(path),
        // Only the daemon's tasks are held or retire.
        Ending::Cancelled | Ending::Held(..) | Ending::Retired => return Message::Cancelled,
    })
}

fn result_row(path: InputPath, Verdict { solved, change, took, .. }: Verdict) -> Row {
    let status = match (&solved.outcome, &change) {
        (Err(_), _) => Status::Failed,
        (Ok(_), Change::Unchanged) => Status::Unchanged,
        (Ok(_), _) => Status::Written,
    };
    let was = match change {
        Change::Replaced { was } => Some(was),
        Change::New | Change::Unchanged => None,
    };
    Row { was, ..Row::new(path, status, solved, took) }
}
