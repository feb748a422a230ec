//! The one way through: open, recognise, solve, render, publish, retire.
//!
//! A task goes in with a path; exactly one `Ending` comes out for it.

mod commit;
mod gate;
mod job;
mod lanes;

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam_channel::Sender;

pub(crate) use crate::engine::{Engine, Solved};
pub(crate) use gate::{Doubt, Gate, Hold, Patience, Sign};
pub(crate) use lanes::build_pool;

use self::commit::Pending;
use self::job::Next;
use self::lanes::{Lane, Lanes};
use crate::error::{EnvError, Fatal, spawn};
use crate::input::{InputPath, NotInput, Receipt, Retirement, Rules};
use crate::outbox::{Change, Outbox};
use crate::sys::{Tree, Version};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Task {
    Solve(Terms),
    Retire(Receipt),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Terms {
    /// `None` takes the file as it is.
    pub gate: Option<Gate>,
    /// Write the result even if it has the right bytes.
    pub rewrite: bool,
    /// Leave a program's verdict alone if it is newer than all it depends on.
    pub reuse: bool,
    /// First undo a claim that a crash left.
    pub recover: bool,
}

pub(crate) enum Ending {
    Judged(Box<Verdict>),
    Retired,
    Held(Hold, Version),
    /// It changed under the task, which therefore came to nothing.
    Changed,
    Gone,
    NotInput(NotInput),
    Blocked(Arc<EnvError>),
    Cancelled,
}

impl From<EnvError> for Ending {
    fn from(fault: EnvError) -> Self {
        Self::Blocked(fault.into())
    }
}

/// An input's outcome. With an outbox, its result is in place, and on disk if that was asked for.
pub(crate) struct Verdict {
    pub solved: Solved,
    pub change: Change,
    pub receipt: Receipt,
    pub bytes_read: u64,
    pub took: Duration,
}

pub(crate) struct Setup {
    pub threads: usize,
    pub engine: Engine,
    pub inputs: Tree,
    /// `None` writes no results.
    pub outbox: Option<Outbox>,
    /// Only the daemon has these.
    pub care: Option<Care>,
}

impl Setup {
    fn retires_inputs(&self) -> bool {
        self.care.as_ref().is_some_and(|care| care.retirement.takes_inputs())
    }
}

/// How the daemon treats inputs before and after their verdict.
pub(crate) struct Care {
    pub rules: Rules,
    pub patience: Patience,
    pub retirement: Retirement,
}

/// What workers and the committer share.
struct Context {
    setup: Setup,
    deliver: Box<dyn Fn(InputPath, Ending) + Send + Sync>,
    /// Tasks that are queued for a worker or with one.
    tasks_in_lanes: AtomicUsize,
}

/// Every task holds on to this, so the committer's queue closes when the last one is done.
struct Workshop {
    context: Arc<Context>,
    lanes: Lanes,
    to_committer: Sender<Pending>,
}

pub(crate) struct Pipeline {
    workshop: Arc<Workshop>,
    committer: JoinHandle<()>,
}

impl Pipeline {
    /// `deliver` is called on the pipeline's threads.
    pub fn start(
        setup: Setup,
        deliver: impl Fn(InputPath, Ending) + Send + Sync + 'static,
    ) -> Result<Self, Fatal> {
        let lanes = Lanes::new(setup.threads)?;
        let context = Arc::new(Context {
            setup,
            deliver: Box::new(deliver),
            tasks_in_lanes: AtomicUsize::new(0),
        });
        let (to_committer, queue) = crossbeam_channel::bounded(commit::LARGEST_GROUP);
        let committer = spawn("committer", {
            let context = Arc::clone(&context);
            move || commit::run(&context, &queue)
        })?;
        Ok(Self { workshop: Arc::new(Workshop { context, lanes, to_committer }), committer })
    }

    /// Never blocks. The caller gives a path at most one task at a time.
    pub fn submit(&self, path: InputPath, task: Task) {
        self.workshop.enqueue(Lane::Quick, path, task);
    }

    /// Waits until every task has had its ending.
    pub fn finish(self) {
        drop(self.workshop);
        if let Err(panic) = self.committer.join() {
            std::panic::resume_unwind(panic);
        }
    }
}

impl Workshop {
    fn enqueue(self: &Arc<Self>, lane: Lane, path: InputPath, task: Task) {
        self.context.tasks_in_lanes.fetch_add(1, Ordering::Relaxed);
        let workshop = Arc::clone(self);
        self.lanes.pool(lane).spawn_fifo(move || workshop.work(lane, path, task));
    }

    fn work(self: &Arc<Self>, lane: Lane, path: InputPath, task: Task) {
        match job::run(&self.context.setup, lane, &path, task) {
            Next::End(ending) => (self.context.deliver)(path, ending),
            Next::Move(lane) => self.enqueue(lane, path, task),
            Next::Commit(verdict, staged) => {
                _ = self.to_committer.send(Pending { path, verdict, staged })
            }
        }
        self.context.tasks_in_lanes.fetch_sub(1, Ordering::Relaxed);
    }
}
