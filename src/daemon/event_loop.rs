//! The loop that feeds the state machine and starts what it asks for. It touches no file, so
//! nothing can hold it up.

use std::sync::Arc;
use std::time::{Duration, Instant};

use crossbeam_channel::{never, select};

use super::Signals;
use super::dispatcher::{Dispatcher, Message};
use super::hot_folder::{HotFolder, Loading, Prepared};
use super::messages::{Action, FileEvent, TaskResult};
use super::state::DaemonState;
use super::status::{Reporter, Status};
use crate::activity::{self, Activity};
use crate::error::{Fatal, Step};
use crate::hook::Hook;
use crate::input::{InputPath, NotInput};
use crate::sys::MountTable;
use crate::text::escape_path;
use crate::threads::within;

/// How often the status is refreshed.
const TICK: Duration = Duration::from_millis(500);
/// With more tasks than this under way, the workers stay busy through a `GATHERING`.
const BUSY: usize = 1024;
const GATHERING: Duration = Duration::from_millis(2);
/// How long a stop waits for tasks: enough for a program to get SIGTERM and then SIGKILL.
const TIME_TO_STOP: Duration = Duration::from_millis(1300);
const TIME_FOR_LAST_STATUS: Duration = Duration::from_millis(400);
/// How often to check whether the hook is done, when nothing else is left.
const HOOK_POLL: Duration = Duration::from_millis(2);

/// Why [`EventLoop::run`] returned.
pub(super) enum LoopEnd {
    Stop(i32),
    ReloadAsked,
    Prepared(Prepared),
    /// `--once` has done all that it can.
    Finished,
    Fatal(Fatal),
}

pub(super) struct EventLoop {
    state: DaemonState,
    dispatcher: Dispatcher,
    reporter: Reporter,
    mounts: Arc<MountTable>,
    next_tick: Instant,
    /// How many programs are stuck on an input that hangs. They do not count against the slots.
    stuck_programs: usize,
    /// The pause that is in force.
    pause_id: Option<String>,
}

impl EventLoop {
    pub fn new(folder: Arc<HotFolder>) -> Self {
        folder.activate();
        let (mounts, now) = (MountTable::current(), Instant::now());
        let mut state = DaemonState::new(folder.policy.clone(), now);
        let dispatcher = Dispatcher::new(folder, &mounts);
        state.handle_mount_points(dispatcher.mount_points.clone());
        Self {
            state,
            dispatcher,
            reporter: Reporter::new(),
            mounts,
            next_tick: now,
            stuck_programs: 0,
            pause_id: None,
        }
    }

    pub fn folder(&self) -> Arc<HotFolder> {
        Arc::clone(&self.dispatcher.folder)
    }

    /// Runs until the caller has something to do. `reload` is the one that is being prepared.
    pub fn run(&mut self, signals: &Signals, reload: Option<&Loading>) -> LoopEnd {
        let (watcher, messages) =
            (Arc::clone(&self.dispatcher.watcher), self.dispatcher.messages.clone());
        let (prepared, no_reloads) =
            (reload.map_or_else(never, |reload| reload.prepared.clone()), never());
        let (no_messages, mut has_had_messages) = (never(), false);
        loop {
            let now = Instant::now();
            if watcher.take_loss() {
                log::debug!("events were lost; scanning");
                self.state.handle_lost_events(now);
            }
            self.follow_pause(now);
            self.start_tasks(now);
            let is_finished = self.dispatcher.folder.policy.once && self.state.is_finished();
            if signals.stop.is_raised() {
                return LoopEnd::Stop(signals.stops.recv().unwrap_or_default());
            } else if is_finished
                && self.dispatcher.folder.active_hook().is_none_or(Hook::has_tried_all)
            {
                return LoopEnd::Finished;
            } else if now >= self.next_tick
                && let Err(error) = self.tick(now)
            {
                return LoopEnd::Fatal(error);
            }
            // A reload waits for the one before it, unless that hangs.
            let reloads =
                if reload.is_none_or(Loading::is_stuck) { &signals.reloads } else { &no_reloads };
            // Letting results pile up spares the workers from waking this thread for each one.
            let is_gathering = std::mem::take(&mut has_had_messages)
                && self.state.tasks_out() > BUSY
                && messages.is_empty();
            let wake =
                if is_gathering { self.next_wake().min(now + GATHERING) } else { self.next_wake() };
            select! {
                recv(signals.stops) -> signal => return LoopEnd::Stop(signal.unwrap_or_default()),
                recv(reloads) -> _ => return LoopEnd::ReloadAsked,
                recv(prepared) -> folder => return LoopEnd::Prepared(folder.unwrap_or_else(|_| Err(HotFolder::panicked()))),
                recv(watcher.events) -> event => {
                    let more = watcher.events.try_iter().take(256);
                    event.into_iter().chain(more).for_each(|(path, event)| self.handle_event(&path, event));
                }
                recv(if is_gathering { &no_messages } else { &messages }) -> message => {
                    self.handle_messages(message.into_iter().chain(messages.try_iter()));
                    has_had_messages = true;
                }
                default(if is_finished { HOOK_POLL } else { wake.saturating_duration_since(now) }) => {}
            }
        }
    }

    fn follow_pause(&mut self, now: Instant) {
        let id = self.dispatcher.folder.locked_outbox.pause.id();
        match (&self.pause_id, &id) {
            (None, Some(_)) => log::info!("paused: no work starts until `dropsolve resume`"),
            (Some(_), None) => log::info!("resumed"),
            _ => {}
        }
        self.dispatcher.scheduler.set_paused(id.is_some());
        self.state.handle_pause(id.is_some(), now);
        self.pause_id = id;
    }

    fn next_wake(&self) -> Instant {
        self.state.poll_timeout().map_or(self.next_tick, |timeout| timeout.min(self.next_tick))
    }

    fn handle_event(&mut self, path: &InputPath, event: FileEvent) {
        let rules = &self.dispatcher.folder.rules;
        let is_noise = match event {
            // A download under a temporary name would otherwise be looked at again and again.
            FileEvent::Written | FileEvent::Closed => {
                rules.excludes_file(path.as_path()).is_some_and(|reason| reason != NotInput::Marker)
            }
            // Metrics that lie in the inbox would otherwise count themselves as waiting.
            FileEvent::RenamedHere(_) => rules.is_own(path.as_path()),
            _ => false,
        };
        if !is_noise {
            self.state.handle_event(path, event, Instant::now());
        }
    }

    /// Handles a bounded number of messages, so that no event waits long.
    fn handle_messages(&mut self, messages: impl Iterator<Item = (InputPath, Message)>) {
        let mut files = 0;
        for (path, message) in messages {
            files +=
                if let Message::Entries { entries, .. } = &message { entries.len() } else { 1 };
            self.handle_message(&path, message);
            if files >= 256 {
                break;
            }
        }
    }

    fn handle_message(&mut self, path: &InputPath, message: Message) {
        let now = Instant::now();
        for news in self.dispatcher.folder.jobs.spools.take_news() {
            self.state.handle_news(news, now);
        }
        match message {
            Message::Entries { listing, entries, cost, .. } => {
                self.state.handle_entries((path, listing), entries, now);
                self.state.handle_scan_cost(path, cost + now.elapsed(), now);
            }
            Message::FailedAttempt(job, run) => self.state.handle_failed_attempt(job, &run),
            Message::Result(result) => self.handle_result(path, result, now),
        }
    }

    fn handle_result(&mut self, path: &InputPath, mut result: TaskResult, now: Instant) {
        if let Some(error) = result.error_mut() {
            self.reporter.note_error(&self.dispatcher.folder, path, error);
        }
        self.state.handle_result(path, result, now);
    }

    fn start_tasks(&mut self, now: Instant) {
        while let Some((path, action)) = self.state.poll_action(now) {
            match action {
                Action::List { listing, reason, is_urgent } => {
                    // The folder may be a share that has just been mounted.
                    self.follow_mounts(now);
                    self.dispatcher.list(path, listing, reason, is_urgent);
                }
                Action::Look(task) => self.dispatcher.look(path, task),
                Action::Run(run, cancel) => self.dispatcher.run_on_kept_file(*run, cancel),
                Action::Claim { id, pool, is_being_uploaded } => {
                    self.dispatcher.claim(&path, id, pool, is_being_uploaded)
                }
                Action::Step { id, step, pool, cancel } => {
                    self.dispatcher.start_step(path, id, step, pool, cancel)
                }
                Action::Unwatch => self.dispatcher.unwatch(path),
                Action::EndCancelledRuns => self.dispatcher.scheduler.cancel_waiting(false),
                Action::Report(notice) => self.reporter.report(&path, notice),
            }
        }
        self.dispatcher.close_folders();
        let slots = self.dispatcher.folder.threads + self.stuck_programs;
        self.dispatcher.scheduler.update(slots, self.state.read_until(Instant::now()));
    }

    fn tick(&mut self, now: Instant) -> Result<(), Fatal> {
        self.follow_mounts(now);
        let activities = activity::of_all_threads();
        let stuck = activities
            .iter()
            .filter(|activity| activity.step == Step::RunProgram && activity.is_stuck());
        self.stuck_programs = self
            .dispatcher
            .set_stuck_programs(stuck.map(|activity| InputPath::new(&activity.path)));

        // The first status waits for the watch, so that whoever sees it can rely on events.
        let delay = if self.state.uploads.scans.has_listed_inbox || self.reporter.uptime() > TICK {
            self.publish_status(&activities);
            TICK.min(self.reporter.longest_pause())
        } else {
            Duration::from_millis(2)
        };
        self.next_tick = now + delay;
        self.dispatcher.folder.locked_outbox.status.check_lock()
    }

    fn publish_status(&mut self, activities: &[Activity]) -> Status {
        self.reporter.publish(
            &self.dispatcher.folder,
            &self.state,
            activities,
            self.pause_id.clone(),
        )
    }

    fn follow_mounts(&mut self, now: Instant) {
        let earlier = std::mem::replace(&mut self.mounts, MountTable::current());
        if Arc::ptr_eq(&earlier, &self.mounts) {
            return;
        }
        let folder = self.folder();
        folder.guards.iter().for_each(|guard| guard.update());
        self.dispatcher.update_mount_points(&self.mounts);
        self.dispatcher.close_folders();
        self.state.handle_mount_points(self.dispatcher.mount_points.clone());
        let [inbox, outbox, ..] =
            folder.config.real_folders().map(|real| earlier.differs_at(&self.mounts, real));
        if inbox {
            self.state.handle_lost_events(now);
        }
        // The new mount may hide the results so far.
        if outbox && !folder.outbox_guard().misses_any() {
            self.state.handle_reload(folder.policy.clone(), now);
        }
    }

    pub fn switch_to(&mut self, folder: Arc<HotFolder>) {
        folder.activate();
        let (earlier, now) = (self.folder(), Instant::now());
        earlier.retention.end();
        if earlier.config.inbox == folder.config.inbox {
            self.state.handle_reload(folder.policy.clone(), now);
            self.dispatcher.switch_to(folder, &self.mounts);
        } else {
            if earlier.jobs.spools.has_jobs() {
                let inbox = escape_path(&earlier.config.inbox);
                log::warn!("jobs stay in the spool of {inbox} until a daemon runs on it again");
            }
            earlier.policy.stop.raise();
            self.state = DaemonState::new(folder.policy.clone(), now);
            self.dispatcher = Dispatcher::new(folder, &self.mounts);
        }
        self.state.handle_mount_points(self.dispatcher.mount_points.clone());
        self.next_tick = now;
    }

    /// Cancels what is under way, and waits for that briefly. Returns the last status.
    pub fn stop(mut self, is_finished: bool) -> Status {
        let folder = self.folder();
        if is_finished {
            self.reporter.name_what_is_left(&folder, &self.state);
            let is_tidy =
                || folder.locked_outbox.sweeper.is_finished() && folder.retention.is_finished();
            while !is_tidy() && !folder.policy.stop.is_raised() {
                std::thread::sleep(Duration::from_millis(1));
            }
        }
        folder.policy.stop.raise();
        self.dispatcher.scheduler.cancel_waiting(true);
        let deadline = Instant::now() + TIME_TO_STOP;
        while self.state.tasks_out() > 0
            && Instant::now() < deadline
            && let Ok((path, message)) = self.dispatcher.messages.recv_deadline(deadline)
        {
            self.handle_message(&path, message);
            self.start_tasks(Instant::now());
        }
        while folder.hook.as_deref().is_some_and(Hook::is_running) && Instant::now() < deadline {
            std::thread::sleep(HOOK_POLL);
        }
        let status = self.publish_status(&[]);
        // Unfinished tasks may have temporary files. The run's marker then stays, so that the next
        // start sweeps them.
        let is_clean = self.state.tasks_out() == 0;
        _ = within(TIME_FOR_LAST_STATUS, move || {
            folder.locked_outbox.status.await_written();
            if is_clean {
                folder.locked_outbox.run.end();
            }
            folder.history.warn_of_unwritten();
            folder.metrics.iter().for_each(|metrics| metrics.await_written());
        });
        status
    }
}
