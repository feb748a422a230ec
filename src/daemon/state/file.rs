//! The life of one file: its phases, and how events, scans and results move it between them.

use std::ffi::OsStr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use super::backoff::{FILE_RETRIES, POLLS};
use super::{
    Action, Destination, FileEvent, LastWriterEvent, Notice, Policy, Publication, Readiness,
    RetireTask, SolveResult, SolveTask, WaitReason,
};
use crate::cancel::Cancel;
use crate::engine::Problem;
use crate::error::{EnvError, Step};
use crate::input::{After, Fingerprint, NotInput};
use crate::outbox::{CacheRule, Change};
use crate::pipeline::{Abort, Pool, ProgramJob, Slot, Verdict};
use crate::sys::Version;

/// How long to wait for the next event of an upload before looking at its file.
const PAUSE: Duration = Duration::from_millis(20);
/// Under `--once`: a quarter of a second in all, for a writer that is just closing.
const POLLS_BEFORE_LEAVING: u8 = 10;

/// Where a file is on its way. A `due` of `None` waits for an event or a scan.
pub(super) enum Phase {
    /// To be read when `due`. With no reason, it has not been looked at since it changed.
    Waiting {
        reason: Option<WaitReason>,
        due: Option<Instant>,
        pool: Pool,
    },
    /// `again` is when to read it again, because it changed meanwhile. `seen` is from a scan.
    Solving {
        cancel: Cancel,
        again: Option<Instant>,
        seen: Option<Version>,
    },
    AwaitingSlot {
        job: ProgramJob,
        since: Instant,
    },
    /// Its program has failed, and is tried again when `due`.
    AwaitingAttempt {
        due: Instant,
    },
    /// A program runs. Events do not cancel it; a comparison that finds other bytes does.
    Running {
        job: ProgramJob,
        slot: Slot,
        cancel: Cancel,
        compare: Option<Instant>,
        is_comparing: bool,
    },
    /// It met an environment error before its result was published.
    Retrying {
        due: Option<Instant>,
    },
    /// Its result is published, and it leaves the inbox when `due`.
    Lingering {
        due: Option<Instant>,
    },
    /// With `look_again`, the path may hold a new file once the answered one has left.
    Retiring {
        look_again: bool,
    },
    Done,
    Ignored(NotInput),
    Gone,
}

/// The delivery whose result is in the outbox.
pub(super) struct Published {
    input: Fingerprint,
    kind: PublishedKind,
    /// `None` if it had none, or the result no longer counts.
    problem: Option<Arc<Problem>>,
    /// When it began to linger. `None` once the file has been touched.
    quiet_since: Option<Instant>,
}

#[derive(Clone, Copy)]
enum PublishedKind {
    Answer,
    /// The answer to what was only guessed to be a typing text.
    Guess,
    Failure,
    /// No result: the file is a marker whose inputs have left for this place.
    Marker(Destination),
}

/// All that is known of a file that is not done with.
pub(super) struct FileState {
    pub phase: Phase,
    pub arrived: Instant,
    /// `None` after an event: even with the same times, the bytes may differ.
    pub version: Option<Version>,
    settles_at: Instant,
    pub last_writer: LastWriterEvent,
    /// It was in the inbox when the settings came into force, and has not changed.
    pub is_from_start: bool,
    has_been_opened: bool,
    was_ignored: bool,
    polls: u8,
    /// The environment error that holds it up, and the tries that have met it.
    pub error: Option<(EnvError, u8)>,
    failed_flush: Option<Step>,
    /// Kept until it is published, so that the program runs once.
    pub program_verdict: Option<Verdict>,
    /// The next run of its program, if earlier ones have failed or waited, and when that may start.
    pub next_run: Option<(ProgramJob, Instant)>,
    published: Option<Published>,
    /// It has been removed since it was published, so what is there now is a new delivery.
    was_removed: bool,
    /// A retirement under way. It may hang on the archive, so it keeps no new version waiting.
    pub retirement: Option<Cancel>,
}

impl FileState {
    pub fn new(phase: Phase, now: Instant) -> Self {
        Self {
            was_ignored: matches!(phase, Phase::Ignored(_)),
            phase,
            arrived: now,
            version: None,
            settles_at: now,
            last_writer: LastWriterEvent::None,
            is_from_start: false,
            has_been_opened: false,
            polls: 0,
            error: None,
            failed_flush: None,
            program_verdict: None,
            next_run: None,
            published: None,
            was_removed: false,
            retirement: None,
        }
    }

    /// The state of a kept file, of which only the version was remembered.
    pub fn done(version: Version, now: Instant) -> Self {
        let input = Fingerprint { version, inode: 0, size: 0, digest: None };
        let published =
            Published { input, kind: PublishedKind::Answer, problem: None, quiet_since: Some(now) };
        Self { version: Some(version), published: Some(published), ..Self::new(Phase::Done, now) }
    }

    /// When its next task is due.
    pub fn due(&self) -> Option<Instant> {
        match self.phase {
            Phase::Waiting { due, .. } | Phase::Retrying { due } => due,
            Phase::AwaitingAttempt { due } => Some(due),
            Phase::Lingering { due } => due.filter(|_| self.retirement.is_none()),
            Phase::Running { compare, is_comparing: false, .. } => compare,
            _ => None,
        }
    }

    /// Starts the task that is due.
    pub fn start_task(&mut self, name: &OsStr, policy: &Policy, now: Instant) -> Action {
        let cancel = policy.stop.for_task();
        let pool = match (&mut self.phase, &self.published) {
            (Phase::Running { job, compare, is_comparing, .. }, _) => {
                (*compare, *is_comparing) = (None, true);
                return Action::Compare(job.input);
            }
            (Phase::Lingering { .. }, Some(published)) => {
                self.phase = Phase::Retiring { look_again: false };
                self.retirement = Some(cancel.clone());
                return Action::Retire(RetireTask {
                    input: published.input,
                    destination: published.destination(policy),
                    copy: self.failed_flush == Some(Step::FlushInput),
                    problem: published.problem.clone(),
                    marker: policy
                        .marker
                        .as_ref()
                        .filter(|_| !published.is_marker())
                        .map(|marker| marker.expand_simply(name)),
                    cancel,
                });
            }
            (Phase::Waiting { pool, .. }, _) => *pool,
            _ => Pool::Small,
        };
        self.retirement.iter().for_each(Cancel::raise);
        self.phase = Phase::Solving { cancel: cancel.clone(), again: None, seen: None };
        self.has_been_opened = true;
        Action::Solve(SolveTask {
            pool,
            readiness: Readiness {
                eager: policy.eager,
                settle: policy.settle,
                last_writer: self.last_writer,
                settled: self.version.filter(|_| now >= self.settles_at),
                is_marked: false,
            },
            program_verdict: self.program_verdict.clone(),
            cache_rule: match policy.after {
                After::Keep if self.is_from_start => CacheRule::VersionOrTime,
                After::Keep => CacheRule::Version,
                After::Archive | After::Delete => CacheRule::Delivery,
            },
            rewrite: self.failed_flush == Some(Step::Flush),
            is_known_delivery: self.published.is_some()
                && self.retirement.is_none()
                && !self.was_removed,
            cancel,
        })
    }

    /// Starts its program, now that a slot is free.
    pub fn start_program(&mut self, job: ProgramJob, slot: Slot, policy: &Policy) -> Action {
        let cancel = policy.stop.for_task();
        let action = Action::Run(job.clone(), cancel.clone());
        self.phase = Phase::Running { job, slot, cancel, compare: None, is_comparing: false };
        action
    }

    pub fn handle_event(&mut self, event: FileEvent, policy: &Policy, now: Instant) {
        let (last_writer, delay) = match (event, &self.phase) {
            (FileEvent::Removed(_), Phase::Done | Phase::Ignored(_) | Phase::Gone) => {
                return self.phase = Phase::Gone;
            }
            // The claim is a rename, and this is its event.
            (FileEvent::Removed(_), Phase::Retiring { .. }) => return,
            // An uploader that has come back once may come back at once, and a lease would disturb it.
            (FileEvent::Closed, _) if self.has_been_opened => (LastWriterEvent::Closed, PAUSE),
            (FileEvent::Closed, _) => (LastWriterEvent::Closed, Duration::ZERO),
            (FileEvent::RenamedHere(_), _) => (LastWriterEvent::Renamed, Duration::ZERO),
            (FileEvent::Written, _) => {
                (LastWriterEvent::Written, policy.settle.clamp(PAUSE, Duration::from_secs(1)))
            }
            (FileEvent::Touched, _) => (self.last_writer, PAUSE),
            _ => (LastWriterEvent::None, PAUSE),
        };
        (self.last_writer, self.polls) = (last_writer, 0);
        self.was_removed |= matches!(event, FileEvent::Removed(_));
        self.note_change(None, policy, now);
        self.look_again(now + delay);
    }

    /// A scan saw this version. Returns whether an event should have told of it.
    pub fn handle_seen(&mut self, version: Version, policy: &Policy, now: Instant) -> bool {
        let known = match &mut self.phase {
            // With nothing to compare it with, it is held against what the task finds.
            Phase::Solving { seen, .. } => match seen.replace(version).or(self.version) {
                None => return false,
                known => known,
            },
            _ => self.version,
        };
        if known == Some(version) || (known.is_none() && self.due().is_some()) {
            return false;
        }
        let is_at_rest = !matches!(self.phase, Phase::Solving { .. } | Phase::Retiring { .. })
            && self.due().is_none();
        self.note_unannounced_change(Some(version), policy, now);
        self.look_again(now);
        // A link made or removed elsewhere moves the ctime, and gives no event here.
        is_at_rest && known.is_none_or(|known| known.file != version.file)
    }

    /// A scan saw something that is no input.
    pub fn handle_not_input(&mut self, reason: NotInput, now: Instant) -> Option<Notice> {
        match &self.phase {
            Phase::Gone | Phase::Ignored(_) => return self.ignore(reason, now),
            Phase::Running { cancel, .. } => cancel.raise(),
            _ if self.published.as_ref().is_some_and(Published::is_marker) => {}
            // The scan may be out of date, so a task decides.
            _ => self.look_again(now),
        }
        None
    }

    /// Its marker is there. `is_news` says that it may have come after a running task looked.
    pub fn handle_marker(&mut self, is_news: bool, now: Instant) {
        match self.phase {
            Phase::Waiting { reason: Some(WaitReason::Marker), .. } => self.look_again(now),
            Phase::Waiting { .. } | Phase::Solving { .. } if is_news => self.look_again(now),
            _ => {}
        }
    }

    /// This is a marker whose inputs have all left, so it follows them, unless it is empty.
    pub fn follow_inputs(&mut self, marker: Fingerprint, destination: Destination, now: Instant) {
        let kind = PublishedKind::Marker(if marker.size == 0 {
            Destination::Deleted
        } else {
            destination
        });
        self.published = Some(Published { input: marker, kind, problem: None, quiet_since: None });
        self.was_ignored = true;
        self.look_again(now);
    }

    /// Whether it may turn out to need a program, which would then run before those of later files.
    pub fn is_unread(&self) -> bool {
        let is_about_to_be_read = matches!(
            self.phase,
            Phase::Solving { .. }
                | Phase::Waiting { reason: None | Some(WaitReason::Settling(_)), .. }
        );
        is_about_to_be_read
            && self.program_verdict.is_none()
            && self.last_writer != LastWriterEvent::Written
    }

    /// Has the file solved again although it has not changed, because the settings or another file
    /// have. With `result_is_void`, even its program runs again.
    pub fn reconsider(&mut self, result_is_void: bool, now: Instant) {
        if let Some(published) = self.published.as_mut().filter(|_| result_is_void) {
            published.problem = None;
        }
        if !matches!(self.phase, Phase::Running { .. } | Phase::Ignored(_)) {
            self.look_again(now);
        }
    }

    pub fn handle_solve_result(
        &mut self,
        result: Result<SolveResult, Abort>,
        policy: &Policy,
        now: Instant,
    ) -> Option<Notice> {
        let Phase::Solving { again, seen, .. } = self.phase else { return None };
        let (mut notice, mut read) = (None, None);
        match result {
            Ok(SolveResult::Wait(reason, version)) => {
                read = Some(version);
                self.wait(reason, version, policy, now);
            }
            Ok(SolveResult::NeedsProgram(job)) => {
                read = Some(job.input.version);
                self.queue_program(job, policy, now);
            }
            Ok(SolveResult::Published(publication)) => {
                read = Some(publication.input.version);
                notice = self.note_published(publication, again.is_some(), policy, now);
            }
            Err(abort) => notice = self.abort(abort, policy, now),
        }
        let reads_again =
            matches!(self.phase, Phase::Waiting { pool: Pool::Large, .. } | Phase::Retrying { .. });
        if let Some(due) = again {
            self.version.take_if(|version| Some(*version) == read);
            self.look_again(due);
        } else if seen.is_some() && seen != read && !reads_again {
            self.poll_after_change(policy, now);
        }
        notice
    }

    pub fn handle_run_result(
        &mut self,
        result: Result<Verdict, Abort>,
        policy: &Policy,
        now: Instant,
    ) -> Option<Notice> {
        let Phase::Running { job, .. } = &self.phase else { return None };
        match result {
            Ok(verdict) if let Some((next, delay)) = job.retry_after(&verdict) => {
                let notice = Notice::WillRetry(job.clone(), verdict, delay);
                // Events may have come during the run, so read the file before the wait.
                (self.phase, self.next_run, self.error) =
                    (waiting_until(now), Some((next, now + delay)), None);
                return Some(notice);
            }
            Ok(verdict) => {
                self.phase = waiting_until(now + verdict.stop_grace());
                (self.program_verdict, self.next_run) = (Some(verdict), None);
            }
            Err(Abort::Env(error)) if self.version.is_some() => {
                _ = self.abort(error.into(), policy, now)
            }
            // Events may have come during the run, so reading the file again decides.
            Err(_) => self.phase = waiting_until(now + POLLS.next(&mut self.polls)),
        }
        None
    }

    pub fn handle_compare_result(
        &mut self,
        asked: Fingerprint,
        result: Result<bool, Abort>,
        now: Instant,
    ) {
        if let Phase::Running { job, cancel, compare, is_comparing, .. } = &mut self.phase
            && job.input == asked
        {
            *is_comparing = false;
            match result {
                Ok(true) | Err(Abort::Env(_)) => {}
                Err(Abort::Changed) => *compare = Some(now + PAUSE),
                Ok(false) | Err(_) => cancel.raise(),
            }
        }
    }

    pub fn handle_retire_result(
        &mut self,
        result: Result<(), Abort>,
        policy: &Policy,
        now: Instant,
    ) {
        self.retirement = None;
        match &result {
            Ok(()) => (self.published, self.error, self.failed_flush) = (None, None, None),
            Err(Abort::Env(error)) => self.note_error(error.clone()),
            Err(_) => _ = self.published.take_if(|published| published.is_marker()),
        }
        match (&self.phase, result) {
            (Phase::Retiring { look_again: false }, Ok(())) => self.phase = Phase::Gone,
            (Phase::Retiring { look_again: false }, Err(Abort::Env(_))) => {
                self.phase = Phase::Lingering { due: self.retry_time(policy, now) };
            }
            (Phase::Retiring { .. }, _) | (Phase::Lingering { .. }, Ok(())) => {
                self.poll_after_change(policy, now);
            }
            _ => {}
        }
    }

    /// Where it goes when it has lingered.
    pub fn destination(&self, policy: &Policy) -> Option<Destination> {
        self.published.as_ref().map(|published| published.destination(policy))
    }

    /// Has the file read again at `due`, or as soon after as its phase allows.
    fn look_again(&mut self, due: Instant) {
        match &mut self.phase {
            Phase::Solving { cancel, again, .. } => {
                cancel.raise();
                *again = Some(due);
            }
            Phase::Running { compare, .. } => {
                *compare = Some(compare.map_or(due, |old| old.min(due)))
            }
            _ => self.phase = waiting_until(due),
        }
    }

    fn note_change(&mut self, version: Option<Version>, policy: &Policy, now: Instant) {
        if matches!(self.phase, Phase::Lingering { .. } | Phase::Retiring { .. })
            && self.error.is_none()
        {
            self.arrived = now;
        }
        (self.version, self.settles_at, self.is_from_start) = (version, now + policy.settle, false);
        self.published.iter_mut().for_each(|published| published.quiet_since = None);
    }

    /// With no event, an earlier close or rename says nothing of the file as it is now.
    fn note_unannounced_change(&mut self, version: Option<Version>, policy: &Policy, now: Instant) {
        if self.last_writer != LastWriterEvent::Written {
            self.last_writer = LastWriterEvent::None;
        }
        self.note_change(version, policy, now);
    }

    fn poll_after_change(&mut self, policy: &Policy, now: Instant) {
        self.note_unannounced_change(None, policy, now);
        self.phase = waiting_until(now + POLLS.next(&mut self.polls));
    }

    /// A task has opened this version.
    fn note_read(&mut self, version: Version, policy: &Policy, now: Instant) {
        match self.version {
            None => (self.version, self.settles_at) = (Some(version), now + policy.settle),
            Some(known) if known != version => {
                self.note_unannounced_change(Some(version), policy, now)
            }
            Some(_) => {}
        }
    }

    fn wait(&mut self, reason: WaitReason, version: Version, policy: &Policy, now: Instant) {
        self.note_read(version, policy, now);
        self.clear_error(|step| !is_about_retiring(step) || reason == WaitReason::Empty);
        let due = match reason {
            WaitReason::Marker | WaitReason::Empty | WaitReason::NeverClosed => None,
            WaitReason::OpenForWriting if policy.once && self.polls >= POLLS_BEFORE_LEAVING => None,
            WaitReason::OpenForWriting => Some(now + POLLS.next(&mut self.polls)),
            WaitReason::Settling(_) => Some(self.settles_at),
        };
        self.phase = Phase::Waiting { reason: Some(reason), due, pool: Pool::Small };
    }

    fn queue_program(&mut self, job: ProgramJob, policy: &Policy, now: Instant) {
        self.note_read(job.input.version, policy, now);
        self.program_verdict = None;
        self.clear_error(|step| step == Step::Read);
        // Its consumer may have taken the result, so the cache alone cannot tell.
        let is_answered = |published: &&mut Published| {
            policy.after != After::Keep
                && self.failed_flush != Some(Step::Flush)
                && job.is_same_run(published.problem.as_ref(), &published.input)
        };
        match self.published.as_mut().filter(is_answered) {
            Some(_) if self.retirement.is_some() => {
                self.phase = Phase::Retiring { look_again: true }
            }
            Some(published) => {
                published.input = job.input;
                self.linger(true, policy, now);
            }
            None => self.await_run(job, now),
        }
    }

    /// The same delivery keeps its count of attempts, and its place in the queue.
    fn await_run(&mut self, mut job: ProgramJob, now: Instant) {
        let is_same = |(earlier, _): &(ProgramJob, Instant)| {
            job.is_same_run(Some(&earlier.problem), &earlier.input)
        };
        let (earlier, due) =
            self.next_run.take().filter(is_same).unwrap_or_else(|| (job.clone(), now));
        (job.attempt, job.arrived) = (earlier.attempt, earlier.arrived);
        self.next_run = Some((job.clone(), due));
        self.phase = if due > now {
            Phase::AwaitingAttempt { due }
        } else {
            Phase::AwaitingSlot { job, since: now }
        };
    }

    fn note_published(
        &mut self,
        publication: Box<Publication>,
        has_changed_since: bool,
        policy: &Policy,
        now: Instant,
    ) -> Option<Notice> {
        let Publication { effect, input, .. } = &*publication;
        let earlier = self.published.take().filter(|earlier| earlier.input.is_same_delivery(input));
        let quiet_since = earlier.as_ref().and_then(|earlier| earlier.quiet_since);
        // Without a digest, only the result can show that a touched file has other bytes.
        let has_other_bytes = quiet_since.is_none()
            && input.digest.is_none()
            && matches!(effect.change, Change::Replaced { .. });
        let is_new = earlier.is_none() || has_other_bytes;
        self.published = Some(Published {
            input: *input,
            kind: match &effect.solved {
                solved if solved.outcome.is_err() => PublishedKind::Failure,
                solved if solved.is_guess => PublishedKind::Guess,
                _ => PublishedKind::Answer,
            },
            problem: effect.solved.problem.clone(),
            quiet_since,
        });
        (self.version, self.program_verdict, self.was_ignored) = (Some(input.version), None, false);
        (self.next_run, self.was_removed) = (None, false);
        self.failed_flush.take_if(|step| *step == Step::Flush || is_new);
        self.clear_error(|step| !is_about_retiring(step) || is_new || policy.after == After::Keep);
        if !has_changed_since {
            self.last_writer = LastWriterEvent::None;
        }
        self.linger(!is_new, policy, now);
        let waited = is_new.then(|| now - self.arrived);
        (is_new || effect.change != Change::Unchanged)
            .then_some(Notice::Published { publication, waited })
    }

    fn linger(&mut self, is_same_delivery: bool, policy: &Policy, now: Instant) {
        self.phase = match &mut self.published {
            // A failed retirement gives its claim back, which looks like a change. The same bytes
            // have lingered already, and wait only for their retry.
            Some(_) if is_same_delivery && self.error.is_some() => {
                Phase::Lingering { due: self.retry_time(policy, now) }
            }
            Some(published) if policy.after != After::Keep => Phase::Lingering {
                due: Some(*published.quiet_since.get_or_insert(now) + policy.linger),
            },
            _ => Phase::Done,
        };
    }

    fn abort(&mut self, abort: Abort, policy: &Policy, now: Instant) -> Option<Notice> {
        match abort {
            Abort::Large => {
                self.phase = Phase::Waiting { reason: None, due: Some(now), pool: Pool::Large }
            }
            Abort::Changed => self.poll_after_change(policy, now),
            Abort::Cancelled | Abort::NameTaken => self.phase = waiting_until(now),
            // It may be hidden in a claim that will be given back.
            Abort::Gone | Abort::IsFolder | Abort::NotInput(_) if self.retirement.is_some() => {
                self.phase = Phase::Retiring { look_again: true };
            }
            Abort::Gone | Abort::IsFolder => self.phase = Phase::Gone,
            Abort::NotInput(reason) => return self.ignore(reason, now),
            Abort::Env(error) => {
                self.note_error(error);
                self.phase = Phase::Retrying { due: self.retry_time(policy, now) };
            }
        }
        None
    }

    /// Gives a notice the first time.
    fn ignore(&mut self, reason: NotInput, now: Instant) -> Option<Notice> {
        if self.published.as_ref().is_some_and(Published::is_marker) {
            self.phase = Phase::Lingering { due: Some(now) };
            return None;
        }
        self.phase = Phase::Ignored(reason);
        (!std::mem::replace(&mut self.was_ignored, true)).then_some(Notice::Ignored(reason))
    }

    fn note_error(&mut self, error: EnvError) {
        if matches!(error.step, Step::Flush | Step::FlushInput) {
            self.failed_flush = Some(error.step);
        }
        let tries = self.error.as_ref().map_or(0, |&(_, tries)| tries);
        self.error = Some((error, tries.saturating_add(1)));
    }

    /// Forgets the error if its step is one that has now been passed.
    fn clear_error(&mut self, is_passed: impl FnOnce(Step) -> bool) {
        self.error.take_if(|(error, _)| is_passed(error.step));
    }

    /// `--once` leaves a file that an error holds up.
    fn retry_time(&self, policy: &Policy, now: Instant) -> Option<Instant> {
        let &(_, tries) = self.error.as_ref().filter(|_| !policy.once)?;
        Some(now + FILE_RETRIES.after(tries))
    }
}

impl Published {
    fn destination(&self, policy: &Policy) -> Destination {
        match self.kind {
            PublishedKind::Answer if policy.after == After::Delete => Destination::Deleted,
            // Any line is a valid typing text, so a guess may have been someone's document.
            PublishedKind::Answer | PublishedKind::Guess => Destination::Archive,
            PublishedKind::Failure => Destination::FailedFolder,
            PublishedKind::Marker(destination) => destination,
        }
    }

    fn is_marker(&self) -> bool {
        matches!(self.kind, PublishedKind::Marker(_))
    }
}

fn is_about_retiring(step: Step) -> bool {
    matches!(step, Step::Retire | Step::FlushInput)
}

fn waiting_until(due: Instant) -> Phase {
    Phase::Waiting { reason: None, due: Some(due), pool: Pool::Small }
}
