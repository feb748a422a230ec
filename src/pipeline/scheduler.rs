//! Runs programs for every command: in their slots, in order, and again after a failure.
//!
//! A run waits in the [`ProgramQueue`] for a slot. A thread that has finished an attempt takes the
//! next run itself, since asking a command's loop for it would leave a core idle. The outcome is
//! then held briefly, and either counts or leads to another attempt after a delay. One more thread
//! keeps these times.

use std::collections::{BTreeMap, HashMap};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant, SystemTime};

use super::program_queue::{ProgramQueue, Slot};
use super::waiting_answers::WaitingAnswers;
use super::{Abort, ProgramRun, Reply};
use crate::cancel::Cancel;
use crate::engine::Solved;
use crate::outcome::InputErrorKind;
use crate::sys::locked;
use crate::threads::spawn;

/// Under `jobs = 1`, how long a run waits for earlier inputs that have not been read yet.
pub(crate) const LONGEST_WAIT_FOR_ORDER: Duration = Duration::from_secs(10);
/// Whoever stops a whole service may reach the program before dropsolve, and then the program's
/// exit says nothing of the input. So an outcome counts only if no stop follows within this time.
const LONGEST_HOLD: Duration = Duration::from_millis(250);

type Attempt = dyn Fn(&ProgramRun) -> Result<Arc<Solved>, Abort> + Send;

/// A run, and what the command does at each point of it.
pub(crate) struct RunTask {
    pub run: ProgramRun,
    pub cancel: Cancel,
    pub attempt: Box<Attempt>,
    /// Called with the next attempt when one has failed. It must not block.
    pub on_retry: Box<dyn Fn(&ProgramRun) + Send>,
    /// Gets the run with its outcome. It must not block.
    pub reply: Reply<ProgramRun>,
}

/// Once it is dropped, the runs that wait are cancelled.
pub(crate) struct Scheduler(Arc<Shared>);

struct Shared {
    runs: Mutex<Runs>,
    has_new_timer: Condvar,
    answers: WaitingAnswers,
}

struct Runs {
    /// The runs that wait for a slot, by arrival, each with the time at which it joined.
    queue: ProgramQueue<(SystemTime, Option<Instant>, u64), (Instant, RunTask)>,
    /// Runs by the time at which they are due. One with an outcome is being held, and any other
    /// waits for its next attempt.
    timers: BTreeMap<(Instant, u64), RunTask>,
    /// For each problem that keeps order, when its latest outcome stops being held.
    latest_holds: HashMap<String, Instant>,
    /// A counter that makes the keys unique.
    count: u64,
    common_slots: usize,
    /// Every input that came before this has been read, so it is in the queue if it ever will be.
    read_until: Instant,
    is_paused: bool,
    has_timer_thread: bool,
    is_dropped: bool,
}

impl Scheduler {
    /// No program starts while `most_waiting_answers` long answers wait to be written or judged.
    pub fn new(common_slots: usize, most_waiting_answers: usize) -> Self {
        let runs = Runs {
            queue: ProgramQueue::new(),
            timers: BTreeMap::new(),
            latest_holds: HashMap::new(),
            count: 0,
            common_slots,
            read_until: Instant::now(),
            is_paused: false,
            has_timer_thread: false,
            is_dropped: false,
        };
        let answers = WaitingAnswers::new(most_waiting_answers);
        Self(Arc::new(Shared { runs: Mutex::new(runs), has_new_timer: Condvar::new(), answers }))
    }

    /// Queues a run. If no thread can be started, the task is dropped, and its reply reports that.
    pub fn submit(&self, task: RunTask) {
        let mut runs = locked(&self.0.runs);
        if !runs.has_timer_thread {
            let shared = Arc::clone(&self.0);
            let Ok(_) = spawn("scheduler", move || shared.keep_time()) else { return };
            runs.has_timer_thread = true;
        }
        match task.run.not_before {
            Some(due) => self.0.set_timer(&mut runs, due, task),
            None => runs.enqueue(task),
        }
        drop(runs);
        self.0.fill_free_slots();
    }

    /// Tells it how many slots the problems without `jobs` share, and that every input which came
    /// before `read_until` has been submitted if it needs a program.
    pub fn update(&self, common_slots: usize, read_until: Instant) {
        let mut runs = locked(&self.0.runs);
        (runs.common_slots, runs.read_until) = (common_slots, read_until);
        drop(runs);
        self.0.fill_free_slots();
    }

    /// Starts or ends a pause. No attempt starts during a pause, and each call with `true` cancels
    /// the runs that wait.
    pub fn set_paused(&self, is_paused: bool) {
        locked(&self.0.runs).is_paused = is_paused;
        if is_paused {
            self.cancel_waiting(true);
        }
    }

    /// Ends the runs that have not started and are cancelled, or with `all`, all that have not
    /// started.
    pub fn cancel_waiting(&self, all: bool) {
        let is_ended =
            |task: &RunTask| task.run.outcome.is_none() && (all || task.cancel.is_raised());
        let mut runs = locked(&self.0.runs);
        let queued = runs.queue.extract_if(|(_, task)| is_ended(task));
        let delayed = runs.timers.extract_if(.., |_, task| is_ended(task)).map(|(_, task)| task);
        let ended: Vec<_> = queued.into_iter().map(|(_, task)| task).chain(delayed).collect();
        drop(runs);
        ended.into_iter().for_each(|task| task.reply.send(Err(Abort::Cancelled)));
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.cancel_waiting(true);
        locked(&self.0.runs).is_dropped = true;
        self.0.has_new_timer.notify_one();
    }
}

impl Runs {
    fn enqueue(&mut self, task: RunTask) {
        self.count += 1;
        let (problem, key) =
            (Arc::clone(&task.run.problem), (task.run.arrived, task.run.seen, self.count));
        self.queue.insert(&problem, key, (Instant::now(), task));
    }

    fn start_next(&mut self) -> Option<(RunTask, Slot)> {
        if self.is_paused {
            return None;
        }
        let is_first = |(joined, _): &(Instant, _)| {
            *joined < self.read_until || joined.elapsed() > LONGEST_WAIT_FOR_ORDER
        };
        self.queue.start_next(self.common_slots, is_first).map(|((_, task), slot)| (task, slot))
    }
}

impl Shared {
    fn fill_free_slots(self: &Arc<Self>) {
        loop {
            let Some((task, slot)) = locked(&self.runs).start_next() else { return };
            let (shared, its_slot) = (Arc::clone(self), slot.clone());
            if spawn("program", move || shared.run_and_go_on(task, its_slot)).is_err() {
                locked(&self.runs).queue.release(&slot);
            }
        }
    }

    fn run_and_go_on(&self, task: RunTask, slot: Slot) {
        let mut next = Some((task, slot));
        while let Some((task, slot)) = next {
            // The task's reply reports a panic.
            _ = catch_unwind(AssertUnwindSafe(|| self.attempt(task)));
            let mut runs = locked(&self.runs);
            runs.queue.release(&slot);
            next = runs.start_next();
        }
    }

    fn attempt(&self, mut task: RunTask) {
        self.answers.await_room(&task.cancel);
        let solved = match task.cancel.is_raised() {
            true => Err(Abort::Cancelled),
            false => (task.attempt)(&task.run),
        };
        let solved = match solved {
            Ok(solved) => solved,
            Err(abort) => return task.reply.send(Err(abort)),
        };
        self.answers.add(&solved);
        let hold = if solved.outcome.is_ok() { solved.work.took / 4 } else { LONGEST_HOLD };
        let (mut due, mut runs) = (Instant::now() + hold.min(LONGEST_HOLD), locked(&self.runs));
        if task.run.problem.keeps_order() {
            let latest = runs.latest_holds.entry(task.run.problem.name.clone()).or_insert(due);
            *latest = due.max(*latest);
            due = *latest;
        }
        task.run.outcome = Some(solved);
        self.set_timer(&mut runs, due, task);
    }

    fn set_timer(&self, runs: &mut Runs, due: Instant, task: RunTask) {
        runs.count += 1;
        if runs.timers.first_key_value().is_none_or(|(first, _)| due < first.0) {
            self.has_new_timer.notify_one();
        }
        runs.timers.insert((due, runs.count), task);
    }

    fn keep_time(self: Arc<Self>) {
        let mut runs = locked(&self.runs);
        while !(runs.is_dropped && runs.timers.is_empty() && runs.queue.is_idle()) {
            let now = Instant::now();
            let Some(first) = runs.timers.first_entry().filter(|first| first.key().0 <= now) else {
                // The longest wait for order has no timer of its own.
                let first = runs.timers.first_key_value().map(|(first, _)| first.0 - now);
                let wait = first.unwrap_or(Duration::MAX).min(LONGEST_WAIT_FOR_ORDER / 10);
                drop(
                    self.has_new_timer
                        .wait_timeout(runs, wait)
                        .unwrap_or_else(PoisonError::into_inner),
                );
                self.fill_free_slots();
                runs = locked(&self.runs);
                continue;
            };
            let task = first.remove();
            if task.run.outcome.is_some() {
                drop(runs);
                self.end_hold(task);
            } else {
                runs.enqueue(task);
                drop(runs);
                self.fill_free_slots();
            }
            runs = locked(&self.runs);
        }
    }

    fn end_hold(&self, mut task: RunTask) {
        if task.cancel.is_raised() {
            return task.reply.send(Err(Abort::Cancelled));
        }
        let run = &mut task.run;
        let error = run.outcome.as_ref().and_then(|solved| solved.outcome.as_ref().err());
        let delay = run.problem.program().and_then(|program| program.delay_after(run.attempt));
        let Some((error, delay)) =
            error.filter(|error| error.kind == InputErrorKind::Command).zip(delay)
        else {
            return task.reply.send(Ok(task.run));
        };
        let shown = humantime::format_duration(delay);
        log::warn!("{}: attempt {} failed: {error}; the next is in {shown}", run.path, run.attempt);
        let due = Instant::now() + delay;
        (run.attempt, run.not_before, run.outcome) = (run.attempt + 1, Some(due), None);
        (task.on_retry)(run);
        self.set_timer(&mut locked(&self.runs), due, task);
    }
}
