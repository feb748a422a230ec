//! All of the daemon's policy, as a state machine with no I/O, no clock and no logging.
//!
//! `uploads` follows each file until its upload is finished and a task has dealt with it. From
//! there the `queue` has the jobs, and the `mirror` the runs and conflicts of files that are kept.
//! Each keeps its timers in an `agenda`, and `lanes` counts the tasks.

use std::collections::VecDeque;
use std::time::{Duration, Instant};

use super::lanes::{Lane, Lanes};
use super::messages::{Action, FileEvent, Looked, Notice, ScanEntry, TaskResult, Waiter};
use super::mirror::Mirror;
use super::mount_points::MountPoints;
use super::policy::Policy;
use super::queue::Queue;
use super::uploads::Uploads;
use crate::input::InputPath;
use crate::pipeline::{Abort, ProgramRun};
use crate::spool::{JobId, JobNews, Progress};
use crate::sys::Version;

/// The state machine. Tell it what happened with the `handle_` methods. Then call
/// [`poll_action`](Self::poll_action) until it returns `None`, and start each task. Poll again no
/// later than [`poll_timeout`](Self::poll_timeout).
pub(super) struct DaemonState {
    policy: Policy,
    pub uploads: Uploads,
    mirror: Mirror,
    queue: Queue,
    pub lanes: Lanes,
    notices: VecDeque<(InputPath, Notice)>,
    tasks_out: usize,
    looks_out: usize,
    /// How many runs of kept files and steps of jobs are under way.
    steps_out: usize,
}

impl DaemonState {
    pub fn new(policy: Policy, now: Instant) -> Self {
        let (uploads, queue) = (Uploads::new(now), Queue::new(now));
        let (mirror, lanes, notices) = Default::default();
        Self {
            policy,
            uploads,
            mirror,
            queue,
            lanes,
            notices,
            tasks_out: 0,
            looks_out: 0,
            steps_out: 0,
        }
    }

    /// New settings have come into force, or the outbox is another one. Every file is looked at
    /// again.
    pub fn handle_reload(&mut self, policy: Policy, now: Instant) {
        let policy = Policy { is_paused: self.policy.is_paused, ..policy };
        let earlier = std::mem::replace(&mut self.policy, policy);
        self.uploads.handle_reload(&self.policy, now);
        self.queue.handle_reload(&earlier, &self.policy, now);
    }

    /// Starts or ends a pause. During one, the caller has to cancel the runs that wait for a slot
    /// or for their next attempt.
    pub fn handle_pause(&mut self, is_paused: bool, now: Instant) {
        let Self { policy, uploads, mirror, queue, .. } = self;
        match (std::mem::replace(&mut policy.is_paused, is_paused), is_paused) {
            // Finished runs must be published, but their looks may be in the backlog, which a pause
            // stops.
            (false, true) => {
                mirror.finished_runs().for_each(|it| uploads.reconsider(it, policy, now))
            }
            (true, false) => {
                uploads.handle_resume(policy, now);
                queue.handle_resume(policy, now);
            }
            _ => {}
        }
    }

    pub fn handle_mount_points(&mut self, mount_points: MountPoints) {
        self.uploads.regroup_backlog(&mount_points);
        self.lanes.mount_points = mount_points;
    }

    pub fn handle_event(&mut self, path: &InputPath, event: FileEvent, now: Instant) {
        self.uploads.handle_event(path, event, &self.policy, now);
    }

    /// Events were lost, or something was mounted or unmounted in the inbox.
    pub fn handle_lost_events(&mut self, now: Instant) {
        self.uploads.handle_lost_events(&self.policy, now);
    }

    /// Takes in part of a folder's listing.
    pub fn handle_entries(
        &mut self,
        (folder, listing): (&InputPath, u64),
        entries: Vec<(InputPath, ScanEntry)>,
        now: Instant,
    ) {
        self.uploads.handle_entries((folder, listing), entries, (&self.policy, &self.lanes), now);
    }

    /// Takes in the time that part of a listing has cost. A listing on a mount inside the inbox
    /// does not restart the wait for the next scan, or a slow mount would delay the rest.
    pub fn handle_scan_cost(&mut self, folder: &InputPath, cost: Duration, now: Instant) {
        let finished = self.lanes.mount_points.of(folder).is_root().then_some(now);
        self.uploads.scans.handle_cost(folder, cost, finished);
    }

    /// Takes in news of a job. Call it before handling the result of the task that sent the news.
    pub fn handle_news(&mut self, news: JobNews, now: Instant) {
        match news {
            JobNews::New(job) => {
                let upload = self.uploads.arrival_of(&job.path).unwrap_or((now, Lane::Backlog));
                self.queue.add(job, upload, (&self.policy, &self.lanes), now);
            }
            JobNews::Changed { id, path, starts_again } => {
                self.queue.handle_change(id, path, starts_again, &self.policy, now);
            }
        }
    }

    /// An attempt has failed, and this run waits for the next.
    pub fn handle_failed_attempt(&mut self, job: Option<JobId>, run: &ProgramRun) {
        match job {
            Some(id) => self.queue.handle_failed_attempt(id, run),
            None => self.mirror.handle_failed_attempt(run),
        }
    }

    pub fn handle_result(&mut self, path: &InputPath, result: TaskResult, now: Instant) {
        self.tasks_out -= 1;
        self.looks_out -= usize::from(matches!(result, TaskResult::Look(_)));
        self.steps_out -= usize::from(matches!(result, TaskResult::Run(_) | TaskResult::Step(..)));
        let Self { policy, uploads, mirror, queue, lanes, notices, .. } = self;
        match result {
            TaskResult::List(listing, result) => {
                uploads.handle_listed((path, listing), result, policy, now)
            }
            TaskResult::Look(result) => self.handle_look(path, result, now),
            TaskResult::Run(result) => mirror.handle_run(path, result, (uploads, policy), now),
            TaskResult::Claim(id, result) => {
                // Its file may still be there, and then needs a job again.
                if matches!(
                    result,
                    Ok(Progress::Forgotten | Progress::GaveUpFile) | Err(Abort::Gone)
                ) {
                    uploads.reconsider(path, policy, now);
                }
                queue.handle_claim(id, result, (policy, lanes), now);
            }
            TaskResult::Step(id, result) => {
                if matches!(result, Err(Abort::Gone)) {
                    uploads.reconsider(path, policy, now);
                }
                let notice = queue.handle_step(id, result, (policy, lanes), now);
                notices.extend(notice.map(|notice| (path.clone(), notice)));
            }
        }
    }

    fn handle_look(
        &mut self,
        path: &InputPath,
        result: Result<(Version, Looked), Abort>,
        now: Instant,
    ) {
        let Self { policy, uploads, mirror, lanes, notices, .. } = self;
        let ended = result.as_ref().map_err(Clone::clone).map(|(version, looked)| match looked {
            Looked::Waits(reason) => (*version, Some(*reason)),
            _ => (*version, None),
        });
        let Some(look) = uploads.handle_look(path, ended, (policy, lanes), now) else { return };
        if let Ok((version, looked)) = result {
            let notice = mirror.handle_look(path, (version, looked), look, (uploads, policy), now);
            notices.extend(notice.map(|notice| (path.clone(), notice)));
        }
    }

    /// The next thing to do. After a stop there are only notices.
    pub fn poll_action(&mut self, now: Instant) -> Option<(InputPath, Action)> {
        let Self { policy, uploads, mirror, queue, lanes, notices, .. } = self;
        if let Some((path, notice)) = notices.pop_front().or_else(|| uploads.take_notice()) {
            return Some((path, Action::Report(notice)));
        } else if policy.stop.is_raised() {
            return None;
        }
        while let Some(departure) = uploads.take_departure() {
            mirror.handle_departure(departure, (uploads, policy), now);
        }
        let has_started = |path: &InputPath| mirror.has_started(path);
        let (path, mut action) = (uploads.next_due((policy, lanes), has_started, now))
            .or_else(|| queue.poll_action((uploads, mirror), (policy, lanes), now))
            .or_else(|| mirror.poll_action(policy, now))
            .or_else(|| uploads.next_from_backlog((policy, lanes), now))
            .or_else(|| uploads.next_listing(policy, now))?;
        match &mut action {
            Action::Report(_) | Action::Unwatch | Action::EndCancelledRuns => {
                return Some((path, action));
            }
            Action::Look(task) => {
                task.run = mirror.run_of(&path);
                task.is_in_new_folder = uploads.is_in_new_folder(&path);
                self.looks_out += 1;
            }
            Action::Run(..) | Action::Step { .. } => self.steps_out += 1,
            Action::List { .. } | Action::Claim { .. } => {}
        }
        self.tasks_out += 1;
        Some((path, action))
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let times = [
            self.uploads.poll_timeout(&self.policy),
            self.mirror.poll_timeout(&self.policy),
            self.queue.poll_timeout(),
        ];
        times.into_iter().flatten().min()
    }

    /// The time before which every input that arrived has asked for its run, if it needs one.
    pub fn read_until(&self, now: Instant) -> Instant {
        [self.uploads.first_unread(), self.queue.first_unread()]
            .into_iter()
            .flatten()
            .fold(now, Instant::min)
    }

    /// How many tasks have not given their result yet.
    pub fn tasks_out(&self) -> usize {
        self.tasks_out
    }

    /// How many tasks a pause has to wait for. A queue's looks do not count: they only take files.
    pub fn work_under_way(&self) -> usize {
        self.steps_out + if self.policy.is_queue { 0 } else { self.looks_out }
    }

    pub fn is_paused(&self) -> bool {
        self.policy.is_paused
    }

    /// Whether nothing more will happen without news from outside.
    pub fn is_finished(&self) -> bool {
        self.tasks_out == 0 && self.poll_timeout().is_none()
    }

    /// How many files and jobs are not done yet.
    pub fn waiting_count(&self, now: Instant) -> usize {
        self.uploads.waiting_count()
            + self.mirror.waiters(&self.uploads, now).count()
            + self.queue.len()
    }

    /// Up to `most` of the waiting files and jobs, oldest first.
    pub fn oldest_waiting(&self, most: usize, now: Instant) -> Vec<Waiter<'_>> {
        let mut oldest = self.uploads.waiters(most);
        oldest.extend(
            self.mirror.waiters(&self.uploads, now).chain(self.queue.waiters(now).take(most)),
        );
        let key = |waiter: &Waiter| (waiter.since, waiter.path.clone());
        if oldest.len() > most {
            oldest.select_nth_unstable_by_key(most, key);
            oldest.truncate(most);
        }
        oldest.sort_by_key(key);
        oldest
    }
}
