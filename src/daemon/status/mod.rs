//! What the daemon reports: log lines, the status file, metrics and the service manager's status.
//!
//! The [`Reporter`] runs in the event loop and touches no file. It keeps the `stats`, the `metrics`
//! and the active `errors`, words the `reasons` for waits, and hands its texts to the threads in
//! `writer`. `model` is the status file, for both the daemon and `dropsolve status`.

mod errors;
mod metrics;
mod model;
mod reasons;
mod stats;
mod writer;

use std::collections::BTreeSet;
use std::io;
use std::time::{Duration, Instant};

pub(crate) use model::{Status, unix_seconds};
pub(super) use writer::{MetricsWriter, StatusWriter};

use self::errors::ActiveErrors;
use self::model::{HookStatus, Ignored, Waiting};
use self::reasons::{explain_polling, explain_wait};
use self::stats::Stats;
use super::hot_folder::HotFolder;
use super::log_queue;
use super::messages::{Notice, Waiter};
use super::state::DaemonState;
use super::systemd::Heartbeat;
use crate::activity::{self, Activity};
use crate::error::{EnvError, Step};
use crate::hook::Hook;
use crate::input::InputPath;

use crate::text::{escape_path, spell_path, unicode};

const LISTED_WAITING: usize = 1000;
const LISTED_IGNORED: usize = 100;

/// Builds the log lines and the status. It lasts through reloads.
pub(super) struct Reporter {
    stats: Stats,
    errors: ActiveErrors,
    /// Keeps alive the errors that belong to no file or folder, such as the history's.
    own_errors: Vec<EnvError>,
    heartbeat: Heartbeat,
}

impl Reporter {
    pub fn new() -> Self {
        let (errors, own_errors) = Default::default();
        Self { stats: Stats::new(), errors, own_errors, heartbeat: Heartbeat::new() }
    }

    pub fn uptime(&self) -> Duration {
        self.stats.uptime()
    }

    /// How soon `publish` must be called again.
    pub fn longest_pause(&self) -> Duration {
        self.heartbeat.longest_pause()
    }

    /// Warns if the error is new. It stays in the status for as long as `error` is kept.
    pub fn note_error(&mut self, folder: &HotFolder, path: &InputPath, error: &mut EnvError) {
        *error = if error.step == Step::List || path.is_root() {
            self.errors.note(escape_path(&folder.config.inbox.join(path.as_path())), error)
        } else {
            self.errors.note(path, error)
        };
    }

    pub fn report(&mut self, path: &InputPath, notice: Notice) {
        match notice {
            Notice::Published { record, is_unchanged, waited } => {
                let level =
                    if record.error.is_some() { log::Level::Warn } else { log::Level::Info };
                log::log!(
                    level,
                    "{}{}",
                    record.log_line(),
                    if is_unchanged { " (unchanged)" } else { "" }
                );
                self.stats.record(&record, waited);
            }
            Notice::Ignored(reason) => {
                let level =
                    if reason.may_surprise() { log::Level::Info } else { log::Level::Debug };
                log::log!(level, "{path}: ignored: {reason}");
            }

            Notice::Polling(None) => log::info!("watching for events again"),
            Notice::Polling(Some(reason)) if path.is_root() => {
                log::warn!("{}; scanning instead", explain_polling(&reason));
            }
            Notice::Polling(Some(reason)) => {
                log::warn!(
                    "{} (a scan found {path}); scanning from now on",
                    explain_polling(&reason)
                );
            }
        }
    }

    pub fn name_what_is_left(&self, folder: &HotFolder, state: &DaemonState) {
        for waiter in state.oldest_waiting(usize::MAX, Instant::now()) {
            let place = if waiter.job.is_some() { "spool" } else { "inbox" };
            log::warn!(
                "{}: left in the {place}: {}",
                waiter.path,
                explain_wait(&waiter, false, state.is_paused(), &folder.policy)
            );
        }
    }

    /// Makes the status, and passes it on.
    pub fn publish(
        &mut self,
        folder: &HotFolder,
        state: &DaemonState,
        activities: &[Activity],
        pause_id: Option<String>,
    ) -> Status {
        self.note_own_errors(folder, activities);
        let polling = state.uploads.scans.polling_reason(&folder.policy);
        let ignored = state.uploads.ignored().take(LISTED_IGNORED);
        let is_hook_at_work = folder.active_hook().is_some_and(|hook| !hook.has_tried_all());
        let status = Status {
            paused: state.is_paused(),
            pause_id,
            finishing: if state.is_paused() {
                state.work_under_way() + usize::from(is_hook_at_work)
            } else {
                0
            },
            inbox: spell_path(&folder.config.inbox),
            after: Some(folder.config.after),
            mode: if polling.is_some() { "scanning" } else { "events" }.into(),
            mode_reason: polling.as_ref().map(explain_polling),
            errors: self.errors.review(),
            dropped_log_lines: log_queue::dropped_lines(),
            hook: folder
                .active_hook()
                .map(|hook| HookStatus { behind: hook.behind(), missed: hook.missed() }),
            waiting_count: state.waiting_count(Instant::now()),
            waiting: self.oldest_waiting(folder, state, activities),
            ignored_count: state.uploads.ignored().len(),
            ignored: ignored
                .map(|(path, reason)| Ignored {
                    path: unicode(path.as_bytes()),
                    reason: reason.to_string(),
                })
                .collect(),
            ..self.stats.to_status()
        };
        self.heartbeat.beat(&status);
        folder.locked_outbox.status.offer(status.clone());
        if let Some(writer) = &folder.metrics {
            let problems = folder.engine.catalogue.names();
            writer.offer(self.stats.metrics.to_text(&status, &problems, &folder.config.outbox));
        }
        status
    }

    fn note_own_errors(&mut self, folder: &HotFolder, activities: &[Activity]) {
        let config = &folder.config;
        let stuck = activities.iter().filter(|activity| activity.is_stuck()).map(|activity| {
            let step = if activity.step == Step::RunProgram { Step::Read } else { activity.step };
            (config.inbox.join(&activity.path), step.failed(io::Error::other(activity::STUCK)))
        });
        let status =
            folder.locked_outbox.status.last_error().map(|error| (config.outbox.clone(), error));
        let metrics = config
            .watch
            .metrics
            .clone()
            .zip(folder.metrics.as_ref().and_then(|writer| writer.last_error()));
        let history = folder.history.last_error().map(|error| (config.outbox.clone(), error));
        let hook = folder.active_hook().and_then(Hook::last_error).map(|(input, error)| {
            (if input.is_root() { config.outbox.clone() } else { input.as_path().into() }, error)
        });
        let current = stuck.chain(status).chain(metrics).chain(history).chain(hook);
        self.own_errors =
            current.map(|(place, error)| self.errors.note(escape_path(&place), &error)).collect();
    }

    fn oldest_waiting(
        &self,
        folder: &HotFolder,
        state: &DaemonState,
        activities: &[Activity],
    ) -> Vec<Waiting> {
        let running: BTreeSet<_> =
            activities.iter().map(|activity| activity.path.as_os_str()).collect();
        let describe = |waiter: Waiter| Waiting {
            path: unicode(waiter.path.as_bytes()),
            job: waiter.job.map(|id| id.to_string()),
            reason: explain_wait(
                &waiter,
                running.contains(waiter.path.as_path().as_os_str()),
                state.is_paused(),
                &folder.policy,
            ),
            attempt: Some(waiter.failed_attempts).filter(|&failed| failed > 0),
            since: self.stats.on_wall_clock(waiter.since),
            until: waiter.until.map(|until| self.stats.on_wall_clock(until)),
        };
        state.oldest_waiting(LISTED_WAITING, Instant::now()).into_iter().map(describe).collect()
    }
}
