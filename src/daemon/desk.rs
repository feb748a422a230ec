//! Where every message of the main loop lands: it is passed to the policy, logged and counted.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::events::Event;
use super::faults::Faults;
use super::keeper::Snapshot;
use super::ledger::Ledger;
use super::reasons::{explain_deafness, explain_wait};
use super::scanner::{Progress, Sighting};
use super::schedule::{Scan, Schedule};
use super::status::Status;
use super::tracker::{News, Policy, Tracker};
use crate::config::Config;
use crate::error::EnvError;
use crate::input::{After, InputPath, NotInput};
use crate::outbox::{Change, preview};
use crate::pipeline::{Ending, Verdict};
use crate::text::escape_path;

pub(super) struct Desk {
    pub config: Config,
    pub tracker: Tracker,
    pub schedule: Schedule,
    pub ledger: Ledger,
    faults: Faults,
    /// The faults that the last full scan met, held so that they stay current.
    last_scan_faults: Vec<Arc<EnvError>>,
    new_scan_faults: Vec<Arc<EnvError>>,
    /// The cookie of a rename whose file awaits its close.
    renamed_while_open: Option<usize>,
    /// This thread's share of the running scan.
    time_on_sightings: Duration,
    /// `None` once anything has happened. Making a status takes a pass over every file.
    status: Option<Status>,
}

impl Desk {
    pub fn new(config: Config, once: bool) -> Self {
        let linger = (config.after != After::Keep).then_some(config.watch.linger);
        Self {
            tracker: Tracker::new(Policy { settle: config.watch.settle, linger, persists: !once }),
            schedule: Schedule::new(&config.watch),
            config,
            ledger: Ledger::new(),
            faults: Faults::default(),
            last_scan_faults: Vec::new(),
            new_scan_faults: Vec::new(),
            renamed_while_open: None,
            time_on_sightings: Duration::ZERO,
            status: None,
        }
    }

    pub fn on_event(&mut self, event: Event) {
        let now = self.note_activity();
        match event {
            Event::File { path, news, cookie } => self.on_file_event(&path, news, cookie, now),
            Event::NotInput(path, reason) => self.pass_over(&path, reason, now),
            Event::Folder(path) => self.schedule.folder_appeared(path),
            Event::WatchFailed(reason) => self.on_watch_set(Err(reason), now),
        }
    }

    fn on_file_event(
        &mut self,
        path: &InputPath,
        mut news: News,
        cookie: Option<usize>,
        now: Instant,
    ) {
        if news == News::Removed {
            self.renamed_while_open = cookie.filter(|_| self.tracker.awaits_close(path));
            if self.config.after == After::Keep {
                self.reconsider_displaced(path, now);
            }
        } else {
            // Not for removals: retiring an input gives one even where nothing else gives events.
            self.schedule.explain(path);
            if cookie.is_some() && cookie == self.renamed_while_open {
                news = News::Written;
            }
        }
        self.tracker.heard(path, news, now);
    }

    /// Whether `x` may have the answer name `x.out` depends on `x.in`.
    fn reconsider_displaced(&mut self, path: &InputPath, now: Instant) {
        if let Some(name) = self.config.output.displaced_by(path.name()) {
            self.tracker.reconsider(&path.sibling(&name), now);
        }
    }

    pub fn on_loss(&mut self, now: Instant) {
        log::debug!("events were lost; scanning");
        self.tracker.events_lost(now);
        self.schedule.events_lost();
    }

    pub fn on_ending(&mut self, path: &InputPath, mut ending: Ending) {
        let now = self.note_activity();
        if let Ending::Blocked(fault) = ending {
            ending = Ending::Blocked(self.faults.met(path, fault));
        }
        let waited = self.tracker.ended(path, &ending, now);
        match (ending, waited) {
            (Ending::Judged(verdict), Some(waited)) => self.on_verdict(path, &verdict, waited, now),
            (Ending::NotInput(_), _) => self.log_if_newly_ignored(path),
            (Ending::Gone, _) => self.schedule.explain(path),
            (Ending::Retired, _) => log::debug!("{path}: taken out of the inbox"),
            (Ending::Held(hold, _), _) => log::trace!("{path}: waits: {hold:?}"),
            _ => {}
        }
    }

    fn on_verdict(&mut self, path: &InputPath, verdict: &Verdict, waited: Duration, now: Instant) {
        let note = if verdict.change == Change::Unchanged { " (unchanged)" } else { "" };
        let problem = verdict.solved.problem_name().unwrap_or_default();
        match &verdict.solved.outcome {
            Ok(answer) => log::info!("{path}: {problem}: {}{note}", preview(answer.as_bytes())),
            Err(failure) => log::warn!("{}{note}", failure.headline(path)),
        }
        self.ledger.record(path, verdict, waited);
        self.reconsider_displaced(path, now);
    }

    pub fn on_progress(&mut self, progress: Progress) {
        let now = self.note_activity();
        match progress {
            Progress::WatchSet(result) => self.on_watch_set(result, now),
            Progress::Sighted(sightings) => {
                sightings
                    .into_iter()
                    .for_each(|(path, sighting)| self.on_sighting(&path, sighting, now));
                self.time_on_sightings += now.elapsed();
            }
            Progress::Ended(took) => {
                let took = took + std::mem::take(&mut self.time_on_sightings);
                if self.schedule.scan_ended(took, !self.new_scan_faults.is_empty(), now) {
                    self.tracker.full_scan_ended();
                    self.last_scan_faults = std::mem::take(&mut self.new_scan_faults);
                }
            }
        }
    }

    fn on_sighting(&mut self, path: &InputPath, sighting: Sighting, now: Instant) {
        match sighting {
            Sighting::Input(version) if self.tracker.sighted(path, version, now) => {
                self.schedule.unreported(path, now)
            }
            Sighting::Input(_) => {}
            Sighting::NotInput(reason) => self.pass_over(path, reason, now),
            Sighting::Claim => self.tracker.found_claim(path, now),
            Sighting::Unreadable(fault) => {
                let place = escape_path(&self.config.inbox.join(path.as_path()));
                self.new_scan_faults.push(self.faults.met(place, fault.into()));
            }
        }
    }

    fn on_watch_set(&mut self, result: Result<(), String>, now: Instant) {
        if self.schedule.watch_set(result) {
            self.tracker.events_lost(now);
            match &self.schedule.deafness {
                Some(deafness) => log::warn!("{}; scanning instead", explain_deafness(deafness)),
                None => log::info!("watching for events again"),
            }
        }
    }

    fn pass_over(&mut self, path: &InputPath, reason: NotInput, now: Instant) {
        self.tracker.passed_over(path, reason, now);
        self.log_if_newly_ignored(path);
    }

    fn log_if_newly_ignored(&mut self, path: &InputPath) {
        if let Some(reason) = self.tracker.newly_ignored(path) {
            let level = if reason.may_surprise() { log::Level::Info } else { log::Level::Debug };
            log::log!(level, "{path}: ignored: {reason}");
        }
    }

    pub fn next_scan(&mut self, now: Instant) -> Option<Scan> {
        if let Some(path) = self.schedule.proof_of_deafness(now) {
            let reason = self.schedule.deafness.as_ref().map(explain_deafness).unwrap_or_default();
            log::warn!("{reason} (a scan found {path}); scanning from now on");
            self.status = None;
        }
        let scan = self.schedule.next_scan(now)?;
        if matches!(scan, Scan::Everything { .. }) {
            self.tracker.full_scan_began();
        }
        Some(scan)
    }

    pub fn is_done(&self) -> bool {
        self.schedule.has_scanned() && self.tracker.is_idle()
    }

    pub fn name_what_is_left(&self) {
        for (path, _) in self.tracker.waiting() {
            let (reason, _) = self
                .tracker
                .wait_of(path)
                .map(|wait| explain_wait(&wait, &self.config))
                .unwrap_or_default();
            log::warn!("{path}: left in the inbox: {reason}");
        }
    }

    pub fn snapshot(&mut self) -> Snapshot {
        // A waiting file can move on with no message, when its task starts.
        let status =
            self.status.take().filter(|status| status.waiting_count == 0).unwrap_or_else(|| {
                self.ledger.status(
                    &self.config,
                    &self.tracker,
                    self.schedule.deafness.as_ref(),
                    self.faults.review(),
                )
            });
        let metrics = self
            .config
            .watch
            .metrics
            .as_ref()
            .map(|_| self.ledger.metrics.to_text(&status, &self.config.catalogue.names()));
        Snapshot {
            status: self.status.insert(status).clone(),
            metrics: metrics.unwrap_or_default(),
        }
    }

    fn note_activity(&mut self) -> Instant {
        self.status = None;
        Instant::now()
    }
}
