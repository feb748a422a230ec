//! The steps that take one input to its result, and the threads that they run on.
//!
//! Nothing here knows which command it serves. Each command has one function that calls the steps
//! in order: `Input::open`, `Input::read`, `Input::run_program` in the [`Scheduler`] if the problem
//! is a program, then staging in the outbox, and the [`Committer`]. A step that cannot go on gives
//! an [`Abort`], and every task sends exactly one [`Reply`].
//!
//! The steps are in `steps` and `sets`. Tasks run in the `pools`, which use a `folder_queue`.
//! The scheduler uses the `program_queue` and `waiting_answers`.

mod committer;
mod folder_queue;
mod pools;
mod program_queue;
mod reply;
mod scheduler;
mod sets;
mod steps;
mod waiting_answers;

pub(crate) use committer::{Committer, Moment, commit};
pub(crate) use pools::{Pool, Pools, build_pool, thread_count};

pub(crate) use reply::{Abort, Reply};
pub(crate) use scheduler::{LONGEST_WAIT_FOR_ORDER, RunTask, Scheduler};
pub(crate) use steps::{ProgramRun, Reading, ResultSource, Reuse};
