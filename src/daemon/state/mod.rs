//! All of the daemon's policy, as a state machine with no I/O, no clock and no logging.
//!
//! `file` holds the life of one file, and `readiness` says when its upload is finished. `scans` says
//! when to list which folder. [`FolderState`] ties them together, and `messages` is its vocabulary.

mod backoff;
mod file;
mod messages;
mod prunes;
mod readiness;
mod scans;
#[cfg(test)]
mod simulation;
mod table;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::Arc;
use std::time::{Duration, Instant};

pub(super) use messages::{
    Action, Disposal, FileEvent, Notice, Publication, RetireTask, ScanEntry, SolveResult,
    SolveTask, TaskResult,
};
pub(super) use readiness::{LastWriterEvent, Readiness, SettleReason, WaitReason};
pub(super) use scans::PollingReason;

use self::file::{FileState, Phase};
use self::prunes::Prunes;
use self::scans::{Cause, Scans};
use self::table::FileTable;
use crate::cancel::Cancel;
use crate::engine::{NameTemplate, Problem};
use crate::error::{EnvError, Step};
use crate::input::{After, Fingerprint, InputPath, NotInput};
use crate::outbox::Naming;
use crate::outcome::InputErrorKind;
use crate::pipeline::Abort;

/// The most memory for programs' answers that cannot be written. Past it, a program runs again.
const MOST_HELD_BYTES: usize = 256 << 20;

/// The settings that the policy goes by.
#[derive(Clone)]
pub(super) struct Policy {
    pub eager: bool,
    pub settle: Duration,
    pub linger: Duration,
    pub rescan: Duration,
    pub events: bool,
    pub after: After,
    pub marker: Option<NameTemplate>,
    pub prune: bool,
    pub naming: Naming,
    /// How many programs run at once.
    pub slots: usize,
    /// Scan once, and leave open writers and environment errors.
    pub once: bool,
    /// Cancels every task.
    pub stop: Cancel,
}

/// What a file that is not done with waits for.
pub(super) enum Wait<'a> {
    /// A thread, or the end of its task.
    Solving,
    Upload(WaitReason),
    /// Its program's next attempt, which has this number.
    Attempt(u32),
    Error(&'a EnvError),
    Lingering(Disposal),
    Retiring(Disposal),
}

/// The state of one hot folder.
///
/// Tell it what happened with the `handle_` methods. Then call [`poll_action`](Self::poll_action)
/// until it gives `None`, and start each task. Call that again by the time that
/// [`poll_timeout`](Self::poll_timeout) gives.
///
/// A path is solved by one task at a time, so an older version's result cannot overtake a newer
/// one's. In doubt the file is read again: a needless task changes nothing.
pub(super) struct FolderState {
    policy: Policy,
    files: FileTable,
    scans: Scans,
    prunes: Prunes,
    /// Kept files that failed because their result's name was another input's.
    conflicts: BTreeSet<InputPath>,
    notices: VecDeque<(InputPath, Notice)>,
    tasks_out: usize,
    /// Programs whose input hangs. They do not count against the slots.
    stuck_programs: usize,
    /// The number of a rename whose file awaits its close.
    renamed_while_open: Option<usize>,
}

impl FolderState {
    pub fn new(policy: Policy, now: Instant) -> Self {
        let mut scans = Scans::default();
        scans.scan_all(Cause::Start, now);
        let (files, notices) = (FileTable::new(), VecDeque::new());
        Self {
            policy,
            files,
            scans,
            prunes: Prunes::default(),
            conflicts: BTreeSet::new(),
            notices,
            tasks_out: 0,
            stuck_programs: 0,
            renamed_while_open: None,
        }
    }

    pub fn handle_event(&mut self, path: &InputPath, mut event: FileEvent, now: Instant) {
        if let FileEvent::Removed(rename) = event {
            // The inbox itself was moved, deleted or unmounted.
            if path.is_root() {
                return self.handle_lost_events(now);
            }
            self.renamed_while_open = rename.filter(|_| self.awaits_close(path));
            if !self.scans.is_folder(path) {
                return self.remove_file(path, now);
            }
            // The event may be that of a folder which another has replaced, so look what is there.
            self.remove_folder(path, now);
        } else {
            // Not for removals: retiring an input gives one even where nothing else gives events.
            self.scans.note_reported(path);
            self.prunes.postpone_parent(path, now + self.policy.linger);
            self.notice_marker(path, true, now);
        }
        if event == FileEvent::FolderCreated || self.scans.is_folder(path) {
            return self.scans.list(path, Cause::Change);
        }
        if self.renamed_while_open.is_some()
            && event == FileEvent::RenamedHere(self.renamed_while_open)
        {
            event = FileEvent::Written;
        }
        // A folder has gone from this path, and a task is to see whether anything has replaced it.
        if matches!(event, FileEvent::Removed(_)) {
            event = FileEvent::Created;
        }
        let (policy, seen) = (&self.policy, Some(self.scans.latest_listing));
        self.files.update(path, seen, now, |file| file.handle_event(event, policy, now));
    }

    /// Events were lost, or something was mounted or unmounted in the inbox.
    pub fn handle_lost_events(&mut self, now: Instant) {
        self.scans.trust_events_again();
        self.scans.scan_all(Cause::Change, now);
        self.stop_awaiting_closes(now);
    }

    /// Takes in part of a folder's listing.
    pub fn handle_entries(
        &mut self,
        folder: &InputPath,
        listing: u64,
        entries: Vec<(InputPath, ScanEntry)>,
        now: Instant,
    ) {
        let Some((cause, expects_events)) = self.scans.cause_of(folder, listing) else {
            return;
        };
        for (path, entry) in entries {
            if self.handle_entry(&path, entry, cause, now) && expects_events {
                self.scans.note_unreported(&path, &self.policy, now);
            }
        }
    }

    /// Takes in the time that the last part of a folder's listing cost. The pause before the next scan
    /// counts from `finished`. A share inside the inbox gives none, or a slow one would delay the rest.
    pub fn handle_scan_cost(
        &mut self,
        folder: &InputPath,
        cost: Duration,
        finished: Option<Instant>,
    ) {
        self.scans.handle_cost(folder, cost, finished);
    }

    /// Returns whether it is a change that no event has told of.
    fn handle_entry(
        &mut self,
        path: &InputPath,
        entry: ScanEntry,
        cause: Cause,
        now: Instant,
    ) -> bool {
        let (policy, seen) = (&self.policy, self.scans.latest_listing);
        match entry {
            ScanEntry::Input(version) if self.files.is_done_at(path, version, seen) => false,
            ScanEntry::Input(version) => self.files.update(path, Some(seen), now, |file| {
                let is_new = matches!(file.phase, Phase::Gone);
                let is_unreported = file.handle_seen(version, policy, now);
                file.is_from_start |= is_new && cause == Cause::Start;
                is_unreported
            }),
            ScanEntry::Folder => {
                let is_new = !self.scans.is_folder(path);
                self.scans.list(path, cause);
                is_new
            }
            ScanEntry::NotInput(reason) => {
                let notice = self
                    .files
                    .update(path, Some(seen), now, |file| file.handle_not_input(reason, now));
                self.notice_marker(path, notice.is_some(), now);
                self.notices.extend(notice.map(|notice| (path.clone(), notice)));
                false
            }
            ScanEntry::Claims => {
                self.scans.found_claims(&InputPath::new(path.folder()), path.name().to_owned());
                false
            }
        }
    }

    pub fn handle_result(&mut self, path: &InputPath, result: TaskResult, now: Instant) {
        self.tasks_out -= 1;
        let policy = &self.policy;
        match result {
            TaskResult::Solve(result) => self.handle_solve_result(path, result, now),
            TaskResult::Run(result) => {
                if let Some(Phase::Running { slot, .. }) =
                    self.files.active(path).map(|file| &file.phase)
                {
                    self.files.release(&slot.clone());
                }
                let notice = self
                    .files
                    .update(path, None, now, |file| file.handle_run_result(result, policy, now));
                self.notices.extend(notice.map(|notice| (path.clone(), notice)));
            }
            TaskResult::Compare(asked, result) => {
                self.files
                    .update(path, None, now, |file| file.handle_compare_result(asked, result, now));
            }
            TaskResult::Retire(result) => self.handle_retire_result(path, result, now),
            TaskResult::Prune(Ok(true)) => self.prunes.schedule_parent(path, now),
            TaskResult::Prune(_) => {}
            TaskResult::List(listing, result) => {
                self.handle_list_result(path, listing, result, now)
            }
            TaskResult::Recover(result) => {
                let result = match result {
                    Err(Abort::Env(error)) => Err(error),
                    other => Ok(other.unwrap_or(false)),
                };
                self.scans.handle_recovered(path, result, policy, now);
            }
        }
    }

    fn handle_solve_result(
        &mut self,
        path: &InputPath,
        result: Result<SolveResult, Abort>,
        now: Instant,
    ) {
        let naming = self.policy.naming;
        let neighbour = match &result {
            Ok(SolveResult::Published(publication)) => {
                // `x` was read before `x.in` came, and has now written over its answer.
                let took_the_name = !publication.effect.solved.fails_as(InputErrorKind::Conflict);
                match took_the_name || self.policy.after != After::Keep {
                    true => self.conflicts.remove(path),
                    false => self.conflicts.insert(path.clone()),
                };
                naming
                    .displaced_input(path)
                    .or(naming.colliding_input(path).filter(|_| took_the_name))
            }
            Err(Abort::Gone) => {
                self.scans.note_reported(path);
                naming.displaced_input(path).filter(|_| self.policy.after == After::Keep)
            }
            Err(Abort::IsFolder) => {
                self.scans.list(path, Cause::Change);
                None
            }
            _ => None,
        };
        let (policy, is_over_budget) = (&self.policy, self.files.held_bytes > MOST_HELD_BYTES);
        let notice = self.files.update(path, None, now, |file| {
            file.program_verdict
                .take_if(|_| is_over_budget && matches!(result, Err(Abort::Env(_))));
            file.handle_solve_result(result, policy, now)
        });
        self.notices.extend(notice.map(|notice| (path.clone(), notice)));
        neighbour.inspect(|neighbour| self.reconsider(neighbour, now));
    }

    fn handle_retire_result(
        &mut self,
        path: &InputPath,
        result: Result<Option<Fingerprint>, Abort>,
        now: Instant,
    ) {
        let (policy, marker) = (&self.policy, result.as_ref().ok().copied().flatten());
        if result.is_ok() && policy.prune {
            self.prunes.schedule_parent(path, now + policy.linger);
        }
        let disposal = self.files.update(path, None, now, |file| {
            let disposal = file.disposal(policy);
            file.handle_retire_result(result.map(drop), policy, now);
            disposal
        });
        if let (Some(template), Some(marker), Some(disposal)) = (&policy.marker, marker, disposal) {
            let marker_path = path.sibling(&template.expand_simply(path.name()));
            // With `{stem}`, other inputs may need it still.
            if self.inputs_of_marker(&marker_path).iter().all(|input| input == path) {
                let seen = Some(self.scans.latest_listing);
                self.files.update(&marker_path, seen, now, |file| {
                    file.follow_inputs(marker, disposal, now)
                });
            }
        }
    }

    /// If this is a marker, wakes the files that wait for it.
    fn notice_marker(&mut self, path: &InputPath, is_news: bool, now: Instant) {
        for input in self.inputs_of_marker(path) {
            self.files.update(&input, None, now, |file| file.handle_marker(is_news, now));
        }
    }

    fn inputs_of_marker(&self, marker: &InputPath) -> Vec<InputPath> {
        let Some(template) = &self.policy.marker else { return Vec::new() };
        let Some(stem) = template.placeholder_in(marker.name()) else { return Vec::new() };
        let needs_it = |input: &&InputPath| {
            template.placeholder_in(input.name()).is_none()
                && input.sibling(&template.expand_simply(input.name())) == *marker
        };
        self.files.active_named(&marker.sibling(stem)).filter(needs_it).cloned().collect()
    }

    fn handle_list_result(
        &mut self,
        folder: &InputPath,
        listing: u64,
        result: Result<Result<(), String>, Abort>,
        now: Instant,
    ) {
        let error = match result {
            Ok(watch) => {
                let Some(missed) = self.scans.handle_listed(folder, listing, watch) else { return };
                missed.iter().for_each(|path| self.remove_folder(path, now));
                let missed = self.files.missed_by(folder, listing);
                return missed.iter().for_each(|path| self.remove_file(path, now));
            }
            Err(_) if !self.scans.handle_unlisted(folder, listing) => return,
            Err(Abort::Env(error)) => error,
            Err(_) => return self.remove_folder(folder, now),
        };
        if error.step == Step::List && error.kind() == std::io::ErrorKind::NotFound {
            self.remove_folder(folder, now);
        }
        self.scans.handle_error(folder, error, &self.policy, now);
    }

    /// New settings have come into force, or the outbox is another one. Every file is solved
    /// again. A program runs on if its problem is still among `problems`, and does not run again
    /// for a lingering file unless `results_are_void`.
    pub fn handle_reload(
        &mut self,
        policy: Policy,
        problems: &[Arc<Problem>],
        results_are_void: bool,
        now: Instant,
    ) {
        self.policy = policy;
        self.scans.trust_events_again();
        self.scans.scan_all(Cause::Start, now);
        if !self.policy.events {
            self.stop_awaiting_closes(now);
        }
        for path in self.files.paths_below(&InputPath::root()) {
            self.files.update(&path, None, now, |file| {
                if let Phase::Running { job, cancel, .. } = &file.phase
                    && !problems.iter().any(|problem| problem.runs_like(&job.problem))
                {
                    cancel.raise();
                }
                file.is_from_start |= matches!(file.phase, Phase::Done);
                if results_are_void || !matches!(file.phase, Phase::Retiring { .. }) {
                    file.reconsider(results_are_void, now);
                }
            });
        }
    }

    /// So many programs wait for a share that hangs.
    pub fn handle_stuck_programs(&mut self, count: usize) {
        self.stuck_programs = count;
    }

    /// Cancels every task, because the inbox is another one now.
    pub fn abandon(mut self, now: Instant) {
        for path in self.files.paths_below(&InputPath::root()) {
            self.files.update(&path, None, now, |file| {
                if let Phase::Running { cancel, .. } | Phase::Solving { cancel, .. } = &file.phase {
                    cancel.raise();
                }
                file.cancel_retirement();
            });
        }
    }

    /// The next thing to do. After a stop there are only notices.
    pub fn poll_action(&mut self, now: Instant) -> Option<(InputPath, Action)> {
        if let Some((path, notice)) = self.notices.pop_front() {
            return Some((path, Action::Report(notice)));
        }
        if self.policy.stop.is_raised() {
            return None;
        }
        let (path, action) = (self.next_file_task(now))
            .or_else(|| self.next_program(now))
            .or_else(|| Some((self.prunes.pop_due(now)?, Action::Prune)))
            .or_else(|| self.scans.poll_action(&self.policy, now))?;
        match action {
            // A file that awaits its close would wait for ever if that event is not coming.
            Action::Report(Notice::Polling(_)) => self.stop_awaiting_closes(now),
            Action::Report(_) | Action::Unwatch => {}
            _ => self.tasks_out += 1,
        }
        Some((path, action))
    }

    fn next_file_task(&mut self, now: Instant) -> Option<(InputPath, Action)> {
        let (_, path) = self.files.first_due().filter(|(due, _)| *due <= now)?.clone();
        let action = self
            .files
            .update(&path, None, now, |file| file.start_task(path.name(), &self.policy, now));
        Some((path, action))
    }

    fn next_program(&mut self, now: Instant) -> Option<(InputPath, Action)> {
        let (path, slot) =
            self.files.start_program(self.policy.slots + self.stuck_programs, now)?;
        let action = self.files.update(&path, None, now, |file| match &file.phase {
            Phase::AwaitingSlot { job, .. } => {
                file.start_program((**job).clone(), slot, &self.policy)
            }
            _ => unreachable!("only such files are in the queue"),
        });
        Some((path, action))
    }

    pub fn poll_timeout(&self) -> Option<Instant> {
        let file = self.files.first_due().map(|&(due, _)| due);
        file.into_iter()
            .chain(self.prunes.first_due())
            .chain(self.scans.poll_timeout(&self.policy))
            .min()
    }

    /// Whether the inbox has been listed, and so is watched if it can be.
    pub fn has_listed_inbox(&self) -> bool {
        self.scans.has_listed_inbox
    }

    pub fn has_tasks_out(&self) -> bool {
        self.tasks_out > 0
    }

    /// Whether nothing more will happen without news from outside.
    pub fn is_finished(&self) -> bool {
        !self.has_tasks_out() && !self.files.has_programs_to_run() && self.poll_timeout().is_none()
    }

    pub fn polling_reason(&self) -> Option<PollingReason> {
        self.scans.polling_reason(&self.policy)
    }

    /// The files that are not done with, oldest first, each with the time that it arrived.
    pub fn waiting(&self) -> impl ExactSizeIterator<Item = &(Instant, InputPath)> {
        self.files.waiting()
    }

    /// What a file waits for, and until when if it stays as it is.
    pub fn wait_of(&self, path: &InputPath) -> Option<(Wait<'_>, Option<Instant>)> {
        let file = self.files.active(path)?;
        Some(match (&file.phase, &file.error) {
            (Phase::Running { .. }, _) => (Wait::Solving, None),
            (_, Some((error, _))) => (Wait::Error(error), None),
            (&Phase::AwaitingAttempt { due }, _) => {
                (Wait::Attempt(file.next_run.as_ref()?.0.attempt), Some(due))
            }
            (Phase::Lingering { due }, _) => (Wait::Lingering(file.disposal(&self.policy)?), *due),
            (Phase::Retiring { .. }, _) => (Wait::Retiring(file.disposal(&self.policy)?), None),
            (Phase::Waiting { reason: Some(reason @ WaitReason::Settling(_)), due, .. }, _) => {
                (Wait::Upload(*reason), *due)
            }
            (Phase::Waiting { reason: Some(reason), .. }, _) => (Wait::Upload(*reason), None),
            (Phase::Waiting { .. }, _) if self.awaits_close(path) => {
                (Wait::Upload(WaitReason::OpenForWriting), None)
            }
            _ => (Wait::Solving, None),
        })
    }

    /// How many runs of a file's program have failed so far.
    pub fn failed_attempts(&self, path: &InputPath) -> Option<u32> {
        self.files
            .active(path)?
            .next_run
            .as_ref()
            .map(|run| run.0.attempt - 1)
            .filter(|&failed| failed > 0)
    }

    pub fn ignored(&self) -> &BTreeMap<InputPath, NotInput> {
        self.files.ignored()
    }

    fn awaits_close(&self, path: &InputPath) -> bool {
        self.files.active(path).is_some_and(|file| file.last_writer == LastWriterEvent::Written)
    }

    fn stop_awaiting_closes(&mut self, now: Instant) {
        let waiting = self.files.waiting().map(|(_, path)| path);
        for path in waiting.filter(|path| self.awaits_close(path)).cloned().collect::<Vec<_>>() {
            self.files.update(&path, None, now, |file| {
                file.handle_event(FileEvent::Created, &self.policy, now)
            });
        }
    }

    /// For a file whose result's name depends on another.
    fn reconsider(&mut self, path: &InputPath, now: Instant) {
        if self.files.contains(path) {
            self.files.update(path, None, now, |file| file.reconsider(true, now));
        }
    }

    fn remove_file(&mut self, path: &InputPath, now: Instant) {
        if !self.files.contains(path) {
            return;
        }
        self.files.update(path, None, now, |file: &mut FileState| {
            file.handle_event(FileEvent::Removed(None), &self.policy, now);
        });
        // Its result's name is free again.
        if self.policy.after == After::Keep && !self.conflicts.remove(path) {
            let folder = InputPath::new(path.folder());
            let neighbours = self
                .conflicts
                .range(folder.descendants())
                .filter(|other| other.folder() == path.folder());
            let waiting: Vec<_> =
                neighbours.cloned().chain(self.policy.naming.displaced_input(path)).collect();
            waiting.iter().for_each(|other| self.reconsider(other, now));
        }
    }

    fn remove_folder(&mut self, folder: &InputPath, now: Instant) {
        if self.scans.is_folder(folder) {
            self.scans.forget(folder);
            self.prunes.cancel(folder);
            self.files.paths_below(folder).iter().for_each(|path| self.remove_file(path, now));
        }
    }
}
