//! The life of one file, from the first sight of it until a task has dealt with it.

use std::time::{Duration, Instant};

use super::compact::Compact;
use super::{EndedLook, FolderWait, LastWriterEvent, Readiness, WaitReason};
use crate::backoff::Backoff;
use crate::cancel::Cancel;
use crate::daemon::agenda::{POLLS, POLLS_BEFORE_LEAVING};
use crate::daemon::lanes::{Counted, Lane, Lanes};
use crate::daemon::messages::{FileEvent, LookTask, Wait};
use crate::daemon::policy::Policy;
use crate::error::Step;
use crate::input::{InputPath, NotInput};
use crate::pipeline::Abort;
use crate::spool::SettlingCopy;
use crate::sys::Version;

/// How long to wait for the next event of an upload before looking at its file.
const PAUSE: Duration = Duration::from_millis(20);

/// The delays between looks at a folder input. They are longer, since each look walks all of it.
const FOLDER_POLLS: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(2) };

pub(super) enum Phase {
    /// The file is looked at when `due`. With no time, it waits for an event, a scan or its turn to
    /// retry. With no reason, it has not been looked at since it changed.
    Waiting {
        reason: Option<WaitReason>,
        due: Option<Instant>,
    },
    /// A task is looking at the file. `again` is when to look again, if the file has changed
    /// meanwhile. `seen` is the version that a scan found meanwhile.
    Looking {
        started: Instant,
        cancel: Cancel,
        counted: Option<Counted>,
        again: Option<Instant>,
        seen: Option<Version>,
    },
    Done(Version),
    Ignored(NotInput),
    Gone,
}

pub(super) struct Upload {
    pub phase: Phase,
    pub arrived: Instant,
    pub lane: Lane,
    /// The version last seen. It is `None` after an event: even with the same times, the bytes may
    /// differ.
    version: Option<Version>,
    pub settles_at: Instant,
    pub last_writer: LastWriterEvent,
    marker_writer: LastWriterEvent,
    /// The version that a task has dealt with.
    handled: Option<Version>,
    /// It was in the inbox when the settings came into force, and has not changed.
    pub is_from_start: bool,
    pub was_ignored: bool,
    has_been_looked_at: bool,
    is_large: bool,
    has_failed_flush: bool,
    settling_copy: Option<SettlingCopy>,
    /// A hash of the companions' versions, as last seen.
    companions: Option<u64>,
    polls: u8,
}

impl Upload {
    pub fn new(phase: Phase, now: Instant) -> Self {
        Self {
            was_ignored: matches!(phase, Phase::Ignored(_)),
            phase,
            arrived: now,
            lane: Lane::Fresh,
            version: None,
            settles_at: now,
            last_writer: LastWriterEvent::None,
            marker_writer: LastWriterEvent::None,
            handled: None,
            is_from_start: false,
            has_been_looked_at: false,
            is_large: false,
            has_failed_flush: false,
            settling_copy: None,
            companions: None,
            polls: 0,
        }
    }

    /// Expands a compact state. `settles_at` applies to a version that was listed but not looked
    /// at.
    pub fn from_compact(compact: Compact, arrived: Instant, settles_at: Instant) -> Self {
        let waiting = Self::new(Phase::Waiting { reason: None, due: Some(arrived) }, arrived);
        match compact {
            Compact::Done(version) => Self {
                phase: Phase::Done(version),
                version: Some(version),
                handled: Some(version),
                ..waiting
            },
            Compact::Listed { version, is_from_start } => {
                Self { version: Some(version), settles_at, is_from_start, ..waiting }
            }
            Compact::Handled { version, last_writer } => {
                Self { version: Some(version), handled: Some(version), last_writer, ..waiting }
            }
            Compact::Announced(last_writer) => Self { last_writer, ..waiting },
        }
    }

    /// The compact state for the backlog. `None` if the file is being written, or has been looked
    /// at since it came or was last done.
    pub fn to_compact(&self) -> Option<Compact> {
        let Self { is_from_start, last_writer, .. } = *self;
        let fits = !self.has_been_looked_at && last_writer != LastWriterEvent::Written;
        fits.then_some(match (self.handled, self.version) {
            (Some(version), _) => Compact::Handled { version, last_writer },
            (None, Some(version)) => Compact::Listed { version, is_from_start },
            (None, None) => Compact::Announced(last_writer),
        })
    }

    pub fn handle_event(&mut self, event: FileEvent, policy: &Policy, now: Instant) {
        self.settling_copy.take_if(|_| matches!(event, FileEvent::Removed(_)));
        let (last_writer, delay) = match (event, &self.phase) {
            (FileEvent::Removed(_), Phase::Done(_) | Phase::Ignored(_) | Phase::Gone) => {
                return self.phase = Phase::Gone;
            }
            // Its uploader has opened it more than once, so wait a little before trying a lease,
            // which could make the next open fail.
            (FileEvent::Closed, _) if self.has_been_looked_at || self.handled.is_some() => {
                (LastWriterEvent::Closed, PAUSE)
            }
            (FileEvent::Closed, _) => (LastWriterEvent::Closed, Duration::ZERO),
            (FileEvent::RenamedHere(_), _) => (LastWriterEvent::Renamed, Duration::ZERO),
            (FileEvent::Written, _) => {
                (LastWriterEvent::Written, policy.settle.clamp(PAUSE, Duration::from_secs(1)))
            }
            (FileEvent::Touched, _) => (self.last_writer, PAUSE),
            _ => (LastWriterEvent::None, PAUSE),
        };
        (self.last_writer, self.polls) = (last_writer, 0);
        if event != FileEvent::Touched {
            self.forget_closed_marker();
        }
        self.note_change(None, policy, now);
        self.look_again(now + delay);
    }

    /// Once the file has been taken or written again, an earlier close is not that of a new marker.
    fn forget_closed_marker(&mut self) {
        if self.marker_writer == LastWriterEvent::Closed {
            self.marker_writer = LastWriterEvent::None;
        }
    }

    /// Notes that the file's marker has come or changed. `event` is `None` if a scan found that.
    pub fn handle_marker(&mut self, event: Option<FileEvent>, policy: &Policy, now: Instant) {
        self.marker_writer = match event {
            Some(FileEvent::Written) => LastWriterEvent::Written,
            Some(FileEvent::Closed) => LastWriterEvent::Closed,
            Some(FileEvent::RenamedHere(_)) => LastWriterEvent::Renamed,
            Some(FileEvent::Touched) | None => self.marker_writer,
            Some(_) => LastWriterEvent::None,
        };
        (self.settles_at, self.polls) = (now + policy.settle, 0);
        // A new file exists an instant before it counts as open for writing, so wait a little.
        self.look_again(if event == Some(FileEvent::Created) { now + PAUSE } else { now });
    }

    /// A scan saw this version. Returns whether an event should have told of it.
    pub fn handle_seen(&mut self, version: Version, policy: &Policy, now: Instant) -> bool {
        let known = match &mut self.phase {
            // If no version is known yet, this one is compared with the task's when that ends.
            Phase::Looking { seen, .. } => match seen.replace(version).or(self.version) {
                None => return false,
                known => known,
            },
            _ => self.version,
        };
        // With no reason and no time, it waits for its turn to retry.
        let has_look_coming =
            self.due().is_some() || matches!(self.phase, Phase::Waiting { reason: None, .. });
        if known == Some(version) || (known.is_none() && has_look_coming) {
            return false;
        }
        let is_at_rest = !matches!(self.phase, Phase::Looking { .. }) && !has_look_coming;
        self.note_unannounced_change(Some(version), policy, now);
        self.look_again(now);
        // A link made or removed elsewhere moves the ctime, and gives no event here.
        is_at_rest && known.is_none_or(|known| known.file != version.file)
    }

    /// Has the file looked at when `due`, or as soon after as the look that is under way has ended.
    pub fn look_again(&mut self, due: Instant) {
        match &mut self.phase {
            Phase::Looking { again, .. } => *again = Some(due),
            phase => *phase = Phase::Waiting { reason: None, due: Some(due) },
        }
    }

    pub fn start_look(
        &mut self,
        path: &InputPath,
        (policy, lanes): (&Policy, &mut Lanes),
        now: Instant,
    ) -> LookTask {
        let (cancel, is_large) = (policy.stop.for_task(), std::mem::take(&mut self.is_large));
        let counted = (!is_large).then(|| lanes.start(path, self.lane));
        self.phase = Phase::Looking {
            started: now,
            cancel: cancel.clone(),
            counted,
            again: None,
            seen: None,
        };
        self.has_been_looked_at = true;
        let readiness = Readiness {
            eager: policy.eager,
            settle: policy.settle,
            last_writer: self.last_writer,
            marker_writer: self.marker_writer,
            settled: self.version.filter(|_| now >= self.settles_at),
            unchanged: self
                .version
                .map(|it| (it, (now + policy.settle).saturating_duration_since(self.settles_at))),
            settled_companions: self.companions.filter(|_| now >= self.settles_at),
            is_marked: false,
        };
        let Self { handled, is_from_start, has_failed_flush: rewrite, .. } = *self;
        LookTask {
            pool: self.lane.pool(is_large),
            readiness,
            handled,
            is_from_start,
            is_in_new_folder: false,
            rewrite,
            is_paused: policy.is_paused,
            run: None,
            settling_copy: policy
                .is_queue
                .then(|| self.settling_copy.get_or_insert_default().clone()),
            cancel,
        }
    }

    pub fn end_look(
        &mut self,
        result: Result<(Version, Option<WaitReason>), Abort>,
        (policy, lanes): (&Policy, &mut Lanes),
        now: Instant,
    ) -> Option<EndedLook> {
        let Phase::Looking { started, ref mut counted, again, seen, .. } = self.phase else {
            return None;
        };
        lanes.end(counted.take());
        let looked_at = result.as_ref().ok().map(|&(version, _)| version);
        let at = |due| Phase::Waiting { reason: None, due };
        self.phase = match result {
            Ok((version, Some(reason))) => self.wait_for(reason, version, policy, now),
            Ok((version, None)) => {
                (self.handled, self.has_failed_flush) = (Some(version), false);
                self.forget_closed_marker();
                if again.is_none() {
                    self.version = Some(version);
                } else if self.version.is_none_or(|known| known == version) {
                    // The upload of this version is finished, so it need not settle for the next
                    // look.
                    (self.version, self.settles_at) = (Some(version), now);
                }
                Phase::Done(version)
            }
            Err(Abort::TooLargeForPool) => {
                self.is_large = true;
                at(Some(now))
            }
            Err(Abort::Changed | Abort::LacksCompanions(_)) => self.poll_after_change(policy, now),
            Err(Abort::Cancelled | Abort::NameTaken) => at(Some(now)),
            Err(Abort::Gone | Abort::IsFolder) => Phase::Gone,
            Err(Abort::NotInput(reason)) => Phase::Ignored(reason),
            Err(Abort::Env(error)) => {
                self.has_failed_flush |= error.step == Step::Flush;
                at(None)
            }
        };
        if let Some(due) = again {
            self.look_again(due);
        } else if seen.is_some()
            && seen != looked_at
            && !matches!(self.phase, Phase::Waiting { reason: None, .. })
        {
            self.phase = self.poll_after_change(policy, now);
        }
        Some(EndedLook { arrived: self.arrived, started })
    }

    fn wait_for(
        &mut self,
        reason: WaitReason,
        version: Version,
        policy: &Policy,
        now: Instant,
    ) -> Phase {
        match self.version {
            None => (self.version, self.settles_at) = (Some(version), now + policy.settle),
            Some(known) if known != version => {
                self.note_unannounced_change(Some(version), policy, now)
            }
            Some(_) => {}
        }
        let is_polled = !policy.once || self.polls < POLLS_BEFORE_LEAVING;
        let due = match reason {
            // A kept file that stays empty loses its result.
            WaitReason::Empty => Some(self.settles_at).filter(|&due| due > now && !policy.is_queue),
            WaitReason::Marker
            | WaitReason::NeverClosed
            | WaitReason::NewFolder
            | WaitReason::Companions { .. } => None,
            WaitReason::OpenForWriting
            | WaitReason::MarkerOpenForWriting
            | WaitReason::CompanionOpenForWriting
            | WaitReason::Download => is_polled.then(|| now + POLLS.next(&mut self.polls)),
            WaitReason::Settling(_) => Some(self.settles_at),
            WaitReason::CompanionsSettling(versions) => {
                if self.companions.replace(versions) != Some(versions) {
                    self.settles_at = now + policy.settle;
                }
                Some(self.settles_at)
            }
            WaitReason::Folder(FolderWait::Quiet(time)) => {
                Some(self.settles_at + time - policy.settle)
            }
            // No event tells of what happens in such a folder.
            WaitReason::Folder(wait) => {
                if wait == FolderWait::OpenForWriting {
                    self.settles_at = now + policy.settle;
                }
                (!policy.once).then(|| now + FOLDER_POLLS.next(&mut self.polls))
            }
        };
        Phase::Waiting { reason: Some(reason), due }
    }

    fn poll_after_change(&mut self, policy: &Policy, now: Instant) -> Phase {
        self.note_unannounced_change(None, policy, now);
        Phase::Waiting { reason: None, due: Some(now + POLLS.next(&mut self.polls)) }
    }

    fn note_change(&mut self, version: Option<Version>, policy: &Policy, now: Instant) {
        // Only a mirror cancels its look. A queue's look may be taking a finished file, which
        // becomes a job whatever has its name by now.
        if let Phase::Looking { cancel, .. } = &self.phase
            && !policy.is_queue
        {
            cancel.raise();
        }
        (self.version, self.settles_at, self.is_from_start) = (version, now + policy.settle, false);
        self.lane = Lane::Fresh;
    }

    /// With no event, an earlier close or rename says nothing of the file as it is now.
    fn note_unannounced_change(&mut self, version: Option<Version>, policy: &Policy, now: Instant) {
        if self.last_writer != LastWriterEvent::Written {
            self.last_writer = LastWriterEvent::None;
        }
        self.note_change(version, policy, now);
    }

    pub fn due(&self) -> Option<Instant> {
        if let Phase::Waiting { due, .. } = self.phase { due } else { None }
    }

    /// Whether it may turn out to need a program, which would then run before those of later files.
    pub fn is_unread(&self) -> bool {
        let is_about_to_be_read = matches!(
            self.phase,
            Phase::Looking { .. }
                | Phase::Waiting {
                    reason: None
                        | Some(WaitReason::Settling(_) | WaitReason::CompanionsSettling(_)),
                    due: Some(_)
                }
        );
        let has_only_to_be_published =
            self.handled.is_some() && self.handled == self.version && self.lane == Lane::Fresh;
        is_about_to_be_read
            && !has_only_to_be_published
            && self.last_writer != LastWriterEvent::Written
    }

    /// Whether more may be coming. An empty file is only a placeholder.
    pub fn is_being_uploaded(&self) -> bool {
        match self.phase {
            Phase::Waiting { reason: Some(reason), .. } => reason != WaitReason::Empty,
            _ => self.last_writer == LastWriterEvent::Written,
        }
    }

    /// What it waits for, and until when if it stays as it is.
    pub fn wait(&self) -> (Wait<'static>, Option<Instant>) {
        match self.phase {
            Phase::Waiting { reason: Some(reason), due } => (
                Wait::Upload(reason),
                due.filter(|_| {
                    matches!(
                        reason,
                        WaitReason::Settling(_) | WaitReason::Folder(FolderWait::Quiet(_))
                    )
                }),
            ),
            Phase::Waiting { .. } if self.last_writer == LastWriterEvent::Written => {
                (Wait::Upload(WaitReason::OpenForWriting), None)
            }
            _ => (Wait::Task, None),
        }
    }
}
