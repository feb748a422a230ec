//! The policy for jobs (`archive` and `delete`): when each of their steps is due. It has no I/O.
//!
//! A job has two things going on, each with one task at a time:
//!
//! - Its name lingers, and is then claimed.
//! - Its steps follow one another: read, run, publish, retire. They start once it has its bytes,
//!   and the last waits for the claim. Reading solves the job, or finds that it needs a run of its
//!   program. The dispatcher has the outcome of a run saved before this module hears of it.
//!
//! Each task says which step is next. In doubt that is `Read`, which finds out from the job's note,
//! so nothing here has to outlast a restart. `spool/` does the steps, `lines` says whose turn it is
//! to be answered, `order` whose result may appear, and `waiters` what each job waits for.

mod lines;
mod order;
mod waiters;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::{Instant, SystemTime};

use self::lines::{Admission, Lines};
use self::order::Order;
use super::agenda::{Agenda, POLLS, POLLS_BEFORE_LEAVING};
use super::lanes::{Counted, Lane, Lanes};
use super::messages::{Action, Notice};
use super::mirror::Mirror;
use super::mount_points::MountPoint;
use super::policy::Policy;
use super::uploads::Uploads;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::input::InputPath;
use crate::pipeline::{Abort, Pool, ProgramRun};
use crate::spool::{JobId, JobStep, NewJob, Progress};

pub(super) struct Queue {
    jobs: BTreeMap<JobId, Box<QueuedJob>>,
    claims: Agenda<JobId>,
    steps: Agenda<JobId>,
    /// Jobs of the backlog whose step is due, and waits for room among the tasks on its mount.
    awaiting_room: BTreeMap<MountPoint, VecDeque<JobId>>,
    lines: Lines,
    order: Order,
    /// Under `jobs = 1`, the jobs whose run has not been asked for yet. Later jobs' runs wait for
    /// them.
    unread: BTreeSet<(Instant, JobId)>,
    has_cancelled: bool,
}

struct QueuedJob {
    path: InputPath,
    /// The job was dropped from memory, so `path` is only its mount until a step has read its note.
    is_unloaded: bool,
    arrived: SystemTime,
    since: Instant,
    problem: Option<String>,
    admission: Option<Admission>,
    lane: Lane,
    is_large: bool,
    has_bytes: bool,
    /// `None` once its name has been claimed.
    lingers_until: Option<Instant>,
    /// Its latest claim found a writer.
    is_open: bool,
    /// Set while its claim is under way. A claim in the backlog counts against its mount's limit.
    claim: Option<Option<Counted>>,
    step: JobStep,
    task: StepTask,
    /// How many of its tasks in a row have found that it is too early.
    polls: u8,
}

/// The task for a job's step.
enum StepTask {
    None,
    AwaitingRoom,
    /// `is_void` means that the job has restarted since this task began, so its result is stale.
    UnderWay {
        cancel: Cancel,
        counted: Option<Counted>,
        is_void: bool,
    },
}

type Context<'a> = (&'a Policy, &'a mut Lanes);

impl Queue {
    pub fn new(now: Instant) -> Self {
        let (jobs, claims, steps, awaiting_room, order, unread) = Default::default();
        let lines = Lines::new(now);
        Self { jobs, claims, steps, awaiting_room, lines, order, unread, has_cancelled: false }
    }

    /// Adds a job. `since` and `lane` are carried over from its upload.
    pub fn add(
        &mut self,
        new: NewJob,
        (since, lane): (Instant, Lane),
        (policy, lanes): (&Policy, &Lanes),
        now: Instant,
    ) {
        let NewJob { id, path, arrived, size, problem, linger, has_bytes, next } = new;
        // A pause that began during the look holds back a built-in solver's outcome too.
        let step = if policy.is_paused && matches!(next, JobStep::Publish { .. }) {
            JobStep::Read
        } else {
            next
        };
        let (lingers_until, is_large) =
            (linger.map(|linger| now + linger), Pool::for_size(size) == Pool::Large);
        lingers_until.inspect(|&due| self.claims.set(id, due));
        let (claim, task, polls) = (None, StepTask::None, 0);
        let mut job = QueuedJob {
            path,
            is_unloaded: false,
            arrived,
            since,
            problem,
            admission: None,
            lane,
            is_large,
            has_bytes,
            lingers_until,
            is_open: false,
            claim,
            step,
            task,
            polls,
        };
        if job.is_unanswered() {
            let mount = lanes.mount_points.of(&job.path);
            self.lines.join(id, &mut job, mount);
        }
        self.jobs.insert(id, Box::new(job));
        self.join_order(id, policy, lanes);
        self.schedule(id, policy, now);
        self.unload_if_far_back(id, policy);
    }

    pub fn handle_change(
        &mut self,
        id: JobId,
        path: InputPath,
        starts_again: bool,
        policy: &Policy,
        now: Instant,
    ) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        (job.path, job.is_unloaded) = (path, false);
        if let Some(until) = &mut job.lingers_until {
            *until = now + policy.linger;
            if job.claim.is_none() {
                self.claims.set(id, *until);
            }
        }
        match &mut job.task {
            _ if !starts_again => return self.join_path_order(id, policy),
            StepTask::UnderWay { cancel, is_void, .. } => {
                cancel.raise();
                (*is_void, self.has_cancelled) = (true, true);
            }
            task => (*task, job.step) = (StepTask::None, JobStep::Read),
        }
        self.join_path_order(id, policy);
        self.schedule(id, policy, now);
    }

    /// Applies new settings. A run goes on unless its problem's command or result has changed. Jobs
    /// with an error are tried again at once.
    pub fn handle_reload(&mut self, earlier: &Policy, policy: &Policy, now: Instant) {
        let in_force = Vec::from_iter(policy.problems.iter().map(|problem| problem.run_hash()));
        for (&id, job) in &mut self.jobs {
            match (&job.step, &job.task) {
                (JobStep::Run(run), StepTask::UnderWay { cancel, .. })
                    if !in_force.contains(&run.problem.run_hash()) =>
                {
                    cancel.raise();
                }
                (JobStep::Run(_), StepTask::None) => job.step = JobStep::Read,
                _ => {}
            }
            if let Some(until) = job.lingers_until.as_mut().filter(|until| **until > now) {
                *until = now + (*until - now + policy.linger).saturating_sub(earlier.linger);
                if job.claim.is_none() {
                    self.claims.set(id, *until);
                }
            }
            for agenda in
                [&mut self.claims, &mut self.steps].into_iter().filter(|it| it.awaits_retry(&id))
            {
                agenda.set(id, now);
            }
        }
    }

    pub fn handle_resume(&mut self, policy: &Policy, now: Instant) {
        let unanswered = self.jobs.iter().filter(|(_, job)| job.is_unanswered());
        for id in Vec::from_iter(unanswered.map(|(&id, _)| id)) {
            self.schedule(id, policy, now);
        }
    }

    pub fn handle_failed_attempt(&mut self, id: JobId, next: &ProgramRun) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        if let JobStep::Run(run) = &mut job.step {
            (run.attempt, run.not_before) = (next.attempt, next.not_before);
            self.lines.leave(id, job);
        }
    }

    pub fn handle_claim(
        &mut self,
        id: JobId,
        result: Result<Progress, Abort>,
        (policy, lanes): Context,
        now: Instant,
    ) {
        let Some(job) = self.jobs.get_mut(&id) else { return };
        lanes.end(job.claim.take().flatten());
        job.is_open = matches!(result, Ok(Progress::StillOpen));
        let delay = match result {
            Ok(Progress::Claimed) => {
                (job.lingers_until, job.has_bytes, job.polls) = (None, true, 0);
                self.claims.succeed(&id);
                self.schedule(id, policy, now);
                return self.unload_if_far_back(id, policy);
            }
            Ok(Progress::Forgotten) | Err(Abort::Gone) => {
                return self.remove(id, (policy, lanes), now);
            }
            Err(Abort::Env(error)) => return self.claims.fail(id, &job.path, error, policy, now),
            Ok(Progress::NotYet(at_least)) => at_least,
            Ok(_) | Err(_) => Default::default(),
        };
        self.claims.succeed(&id);
        if let Some(due) = job.next_poll(policy, now) {
            self.claims.set(id, due.max(now + delay).max(job.lingers_until.unwrap_or(now)));
        }
    }

    pub fn handle_step(
        &mut self,
        id: JobId,
        result: Result<Progress, Abort>,
        (policy, lanes): Context,
        now: Instant,
    ) -> Option<Notice> {
        let job = self.jobs.get_mut(&id)?;
        let StepTask::UnderWay { counted, is_void, .. } =
            std::mem::replace(&mut job.task, StepTask::None)
        else {
            return None;
        };
        lanes.end(counted);
        let (mut due, mut notice, mut has_published) = (Some(now), None, false);
        match result {
            Ok(Progress::Forgotten) | Err(Abort::Gone) => {
                self.remove(id, (policy, lanes), now);
                return None;
            }
            _ if is_void => job.step = JobStep::Read,
            Err(Abort::Env(error)) => {
                job.lane = Lane::Backlog;
                self.unread.remove(&(job.since, id));
                self.steps.fail(id, &job.path, error, policy, now);
                return None;
            }
            Ok(Progress::Next(step)) => {
                if let JobStep::Run(run) = &step {
                    job.problem = Some(run.problem.name.clone());
                }
                (job.step, job.polls) = (step, 0);
            }
            Ok(Progress::Published(record, disposal)) => {
                (job.step, job.polls) = (JobStep::Retire(disposal), 0);
                let waited = Some(now - job.since);
                notice =
                    record.map(|record| Notice::Published { record, is_unchanged: false, waited });
                has_published = true;
            }
            Ok(_) => due = job.next_poll(policy, now),
            Err(Abort::NameTaken) => {}
            Err(Abort::TooLargeForPool) => job.is_large = true,
            Err(
                Abort::Changed
                | Abort::Cancelled
                | Abort::IsFolder
                | Abort::NotInput(_)
                | Abort::LacksCompanions(_),
            ) => {
                (job.step, due) = (JobStep::Read, Some(now + POLLS.next(&mut job.polls)));
            }
        }
        // A job that waits for its next attempt must not keep others from their first.
        if !job.is_unanswered()
            || matches!(&job.step, JobStep::Run(run) if run.not_before.is_some())
        {
            self.lines.leave(id, job);
        }
        // `poll_action` has put off its claim because of the error.
        if self.steps.error(&id).is_some() && job.claim.is_none() {
            job.lingers_until.inspect(|&due| self.claims.set(id, due));
        }
        self.steps.succeed(&id);
        if has_published {
            self.leave_order(id, policy, now);
        }
        self.join_order(id, policy, lanes);
        due.inspect(|&due| self.schedule(id, policy, due));
        notice
    }

    /// Schedules the job's step for `due`. If the job waits for something else, this is called
    /// again when that wait ends.
    fn schedule(&mut self, id: JobId, policy: &Policy, due: Instant) {
        let is_free = |job: &&QueuedJob| {
            matches!(job.task, StepTask::None)
                && !matches!(job.admission, Some(Admission::Waiting(_)))
        };
        let Some(job) = self.jobs.get(&id).map(Box::as_ref).filter(is_free) else {
            return;
        };
        match job.is_unanswered() && policy.keeps_order() {
            true => self.unread.insert((job.since, id)),
            false => self.unread.remove(&(job.since, id)),
        };
        let due = match job.step {
            _ if !job.has_bytes => None,
            JobStep::Publish { .. } if !self.order.is_first(id) => None,
            JobStep::Retire(_) if job.lingers_until.is_some() => None,
            // Retiring prunes, and an uploader may still be using a folder that it has just moved
            // in.
            JobStep::Retire(_) if policy.prune && job.path.depth() > 0 => {
                Some(due.max(job.since + policy.linger))
            }
            _ => Some(due),
        };
        match due {
            Some(due) => self.steps.set(id, due),
            None => self.steps.cancel(&id),
        }
    }

    pub fn poll_action(
        &mut self,
        (uploads, mirror): (&Uploads, &Mirror),
        (policy, lanes): Context,
        now: Instant,
    ) -> Option<(InputPath, Action)> {
        if std::mem::take(&mut self.has_cancelled) {
            return Some((InputPath::root(), Action::EndCancelledRuns));
        }
        while self.admit_one(uploads, policy, now) {}
        while let Some(id) = self.claims.pop_due(policy, now) {
            let job = self.jobs.get_mut(&id)?;
            // While its result cannot be written, an input stays where people can see it.
            if self
                .steps
                .error(&id)
                .is_some_and(|error| matches!(error.step, Step::Write | Step::Flush))
            {
                continue;
            }
            let pool = job.lane.pool(job.is_large);
            job.claim =
                Some((pool == Pool::Backlog).then(|| lanes.start(&job.path, Lane::Backlog)));
            let is_being_uploaded = uploads.is_being_uploaded(&job.path);
            return Some((job.path.clone(), Action::Claim { id, pool, is_being_uploaded }));
        }
        while let Some(id) = self.steps.pop_due(policy, now) {
            let job = self.jobs.get_mut(&id)?;
            match job.step {
                _ if policy.is_paused && job.is_unanswered() => {}
                // `after` was `keep` until a reload, and the run from then is still being ended.
                JobStep::Run(_) if mirror.is_running(&job.path) => {
                    self.steps.set(id, now + POLLS.next(&mut job.polls))
                }
                // An earlier job has joined its line since it was scheduled, as when a spool is
                // read.
                JobStep::Publish { .. } if !self.order.is_first(id) => {}
                JobStep::Read | JobStep::Publish { .. } if job.pool() == Pool::Backlog => {
                    job.task = StepTask::AwaitingRoom;
                    self.awaiting_room
                        .entry(lanes.mount_points.of(&job.path))
                        .or_default()
                        .push_back(id);
                }
                _ => return self.start_step(id, None, policy),
            }
        }
        loop {
            let has_room = |(mount, _): &(&MountPoint, _)| {
                lanes.has_room(mount, Lane::Backlog, &policy.limits)
            };
            let id = self
                .awaiting_room
                .iter_mut()
                .filter(has_room)
                .find_map(|(_, ids)| ids.pop_front())?;
            if let Some(job) =
                self.jobs.get_mut(&id).filter(|job| matches!(job.task, StepTask::AwaitingRoom))
            {
                if policy.is_paused && job.is_unanswered() {
                    job.task = StepTask::None;
                    continue;
                }
                let counted = lanes.start(&job.path, Lane::Backlog);
                return self.start_step(id, Some(counted), policy);
            }
        }
    }

    fn start_step(
        &mut self,
        id: JobId,
        counted: Option<Counted>,
        policy: &Policy,
    ) -> Option<(InputPath, Action)> {
        let (job, cancel) = (self.jobs.get_mut(&id)?, policy.stop.for_task());
        if let JobStep::Run(run) = &mut job.step {
            run.seen = Some(job.since);
            self.unread.remove(&(job.since, id));
        }
        job.task = StepTask::UnderWay { cancel: cancel.clone(), counted, is_void: false };
        Some((
            job.path.clone(),
            Action::Step { id, step: job.step.clone(), pool: job.pool(), cancel },
        ))
    }

    fn remove(&mut self, id: JobId, (policy, lanes): Context, now: Instant) {
        let Some(mut job) = self.jobs.remove(&id) else { return };
        self.lines.leave(id, &mut job);
        lanes.end(job.claim.flatten());
        if let StepTask::UnderWay { cancel, counted, .. } = job.task {
            cancel.raise();
            lanes.end(counted);
            self.has_cancelled = true;
        }
        [&mut self.claims, &mut self.steps].into_iter().for_each(|agenda| agenda.succeed(&id));
        self.unread.remove(&(job.since, id));
        self.leave_order(id, policy, now);
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        [self.claims.first_due(), self.steps.first_due(), self.lines.poll_timeout()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn first_unread(&self) -> Option<Instant> {
        self.unread.first().map(|&(since, _)| since)
    }

    pub fn len(&self) -> usize {
        self.jobs.len() + self.lines.unloaded
    }
}

impl QueuedJob {
    fn is_unanswered(&self) -> bool {
        matches!(self.step, JobStep::Read | JobStep::Run(_))
    }

    fn pool(&self) -> Pool {
        self.lane.pool(if let JobStep::Publish { is_large } = self.step {
            is_large
        } else {
            self.is_large
        })
    }

    /// When to poll next. `None` once `--once` gives up on a job whose file stays open.
    fn next_poll(&mut self, policy: &Policy, now: Instant) -> Option<Instant> {
        (!policy.once || self.polls < POLLS_BEFORE_LEAVING)
            .then(|| now + POLLS.next(&mut self.polls))
    }
}
