//! The part that a mirror and a queue share: which files are in the inbox, and when to look at
//! each. It has no I/O.
//!
//! Events and `listings` tell of files, and `scans` says when to list which folder. Each `file`
//! waits until its upload may be finished, and a task then looks at it and decides by `readiness`.
//! Once that task has dealt with it, the file is done until it changes. The `table` holds the
//! files, most of them in a `compact` form, and the `backlog` has those that wait their turn.
//! `new_folders` holds back the files of a private folder that is still being filled.
//!
//! A path is looked at by one task at a time, so an older version's result cannot overtake a newer
//! one's. In doubt the file is looked at again: a needless look changes nothing.

mod backlog;
mod compact;
mod events;
mod file;
mod listings;
mod new_folders;
mod readiness;
mod scans;
mod table;

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Instant;

pub(super) use readiness::{FolderWait, LastWriterEvent, Readiness, SettleReason, WaitReason};
pub(super) use scans::{ListReason, PollingReason};
pub(super) use table::children;

use self::backlog::Backlog;
use self::compact::CompactFiles;
use self::file::{Phase, Upload};
use self::new_folders::NewFolders;
use self::scans::Scans;
use self::table::Seen;
use super::agenda::Agenda;
use super::lanes::{Lane, Lanes};
use super::messages::{Action, Notice, Wait, Waiter};
use super::mount_points::MountPoints;
use super::policy::Policy;
use crate::input::{InputPath, NotInput};
use crate::pipeline::Abort;
use crate::sys::Version;

pub(super) struct Uploads {
    /// A known file is in exactly one of `active`, `ignored` and `compact`.
    active: BTreeMap<InputPath, Seen<Box<Upload>>>,
    ignored: BTreeMap<InputPath, Seen<NotInput>>,
    compact: CompactFiles,
    agenda: Agenda<InputPath>,
    backlog: Backlog,
    /// Where a problem keeps order: the active files that may yet ask for a run, by arrival.
    unread: BTreeSet<(Instant, InputPath)>,
    pub scans: Scans,
    new_folders: NewFolders,
    /// Looks at files from the backlog that have yet to be given out.
    started: VecDeque<(InputPath, Action)>,
    departures: Vec<Departure>,
    notices: VecDeque<(InputPath, Notice)>,
    /// The cookie of a rename whose file is still open for writing.
    renamed_while_open: Option<usize>,
}

/// Inputs that have left the inbox, or are no inputs any more.
pub(super) enum Departure {
    File(InputPath),
    /// Some of the inputs directly in this folder.
    SomeIn(InputPath),
    AllBelow(InputPath),
}

/// When a file came, and when the look at it began.
#[derive(Clone, Copy)]
pub(super) struct EndedLook {
    pub arrived: Instant,
    pub started: Instant,
}

impl Uploads {
    pub fn new(now: Instant) -> Self {
        let (active, ignored, compact, agenda, backlog, unread, mut scans) =
            <(_, _, _, _, _, _, Scans)>::default();
        let (started, departures, notices, renamed_while_open) = Default::default();
        scans.scan_all(ListReason::Start, now);
        Self {
            active,
            ignored,
            compact,
            agenda,
            backlog,
            unread,
            scans,
            new_folders: NewFolders::default(),
            started,
            departures,
            notices,
            renamed_while_open,
        }
    }

    /// Has every file looked at again. The scan that this starts puts the files that are done back
    /// in the backlog.
    pub fn handle_reload(&mut self, policy: &Policy, now: Instant) {
        self.scans.trust_events_again();
        self.scans.scan_all(ListReason::Start, now);
        if !policy.events {
            self.stop_awaiting_closes(policy, now);
        }
        for path in Vec::from_iter(self.active.keys().cloned()) {
            let has_error = self.agenda.error(&path).is_some();
            self.update(&path, None, policy, now, |file| {
                file.lane = if has_error { Lane::Backlog } else { file.lane };
                file.settles_at = file.settles_at.min(now + policy.settle);
                file.look_again(now);
            });
        }
    }

    /// Puts the files that a pause has held back on the agenda again.
    pub fn handle_resume(&mut self, policy: &Policy, now: Instant) {
        let is_held = |path: &&InputPath| {
            self.agenda.due(path).is_none()
                && matches!(self.active[*path].known.phase, Phase::Waiting { .. })
        };
        for path in Vec::from_iter(self.active.keys().filter(is_held).cloned()) {
            self.reconsider(&path, policy, now);
        }
    }

    pub fn regroup_backlog(&mut self, mount_points: &MountPoints) {
        self.backlog.regroup(mount_points);
    }

    /// Has a file looked at again although it has not changed.
    pub fn reconsider(&mut self, path: &InputPath, policy: &Policy, now: Instant) {
        if self.is_input(path) {
            self.update(path, None, policy, now, |file| file.look_again(now));
        }
    }

    /// Takes in a look's result: the version that was looked at, and why the file has to wait, if
    /// it does.
    pub fn handle_look(
        &mut self,
        path: &InputPath,
        result: Result<(Version, Option<WaitReason>), Abort>,
        (policy, lanes): (&Policy, &mut Lanes),
        now: Instant,
    ) -> Option<EndedLook> {
        let mut error = None;
        match &result {
            Err(Abort::Env(found)) => error = Some(found.clone()),
            Err(Abort::Gone) => self.scans.note_reported(path),
            Err(Abort::IsFolder) => self.scans.list(path, ListReason::Change, now),
            _ => {}
        }
        if !matches!(result, Err(Abort::Env(_) | Abort::TooLargeForPool | Abort::Cancelled)) {
            self.agenda.succeed(path);
        }
        let waits_in_vain =
            matches!(result, Ok((_, Some(WaitReason::NewFolder)))) && !self.is_in_new_folder(path);
        let (ended, awaits_retry) = self.update(path, None, policy, now, |file| {
            let ended = file.end_look(result, (policy, lanes), now);
            if waits_in_vain {
                file.look_again(now);
            }
            (ended, file.due().is_none())
        });
        if let Some(error) = error.filter(|_| awaits_retry) {
            self.agenda.fail(path.clone(), path, error, policy, now);
        }
        ended
    }

    /// Starts a file whose time has come, unless it has to wait with others in the backlog. A pause
    /// holds back a kept file, unless its program `has_started`.
    pub fn next_due(
        &mut self,
        (policy, lanes): (&Policy, &mut Lanes),
        has_started: impl Fn(&InputPath) -> bool,
        now: Instant,
    ) -> Option<(InputPath, Action)> {
        if let Some(started) = self.started.pop_front() {
            return Some(started);
        }
        self.end_quiet_folders(policy, now);
        loop {
            let path = self.agenda.pop_due(policy, now)?;
            let has_error = self.agenda.error(&path).is_some();
            let mount = lanes.mount_points.of(&path);
            let waits = match policy.holds_looks() {
                true => !has_started(&path),
                false => !lanes.has_room(&mount, Lane::Fresh, &policy.limits),
            };
            if waits
                && ((!has_error && self.move_to_backlog(&path, &mount, policy, now))
                    || policy.holds_looks())
            {
                continue;
            }
            let task = self.update(&path, None, policy, now, |file| {
                if waits || file.due().is_none() {
                    file.lane = Lane::Backlog;
                }
                file.start_look(&path, (policy, lanes), now)
            });
            return Some((path, Action::Look(task)));
        }
    }

    /// Starts a whole portion, and gives its first task.
    pub fn next_from_backlog(
        &mut self,
        (policy, lanes): (&Policy, &mut Lanes),
        now: Instant,
    ) -> Option<(InputPath, Action)> {
        while self.started.is_empty() && !policy.holds_looks() {
            let portion =
                self.backlog.pop(|mount| lanes.has_room(mount, Lane::Backlog, &policy.limits))?;
            // Sorted paths are neighbours in the maps, whose nodes then stay in the processor's
            // cache.
            let mut paths: Vec<_> = portion.paths().collect();
            paths.sort_unstable();
            for path in paths {
                let Some(Seen { known, listing }) = self.compact.remove_queued(&path) else {
                    continue;
                };
                let mut file = Box::new(Upload::from_compact(
                    known,
                    portion.arrived,
                    portion.completed + policy.settle,
                ));
                file.lane = Lane::Backlog;
                let task = file.start_look(&path, (policy, lanes), now);
                self.store(&path, Seen { known: file, listing }, policy);
                self.started.push_back((path, Action::Look(task)));
            }
        }
        self.started.pop_front()
    }

    pub fn next_listing(&mut self, policy: &Policy, now: Instant) -> Option<(InputPath, Action)> {
        let next = self.scans.poll_action(policy, now)?;
        // A file that awaits its close would wait for ever if that event is not coming.
        if matches!(next.1, Action::Report(Notice::Polling(_))) {
            self.stop_awaiting_closes(policy, now);
        }
        Some(next)
    }

    pub fn poll_timeout(&self, policy: &Policy) -> Option<Instant> {
        let times = [
            self.agenda.first_due(),
            self.new_folders.quiet.first_due(),
            self.scans.poll_timeout(policy),
        ];
        times.into_iter().flatten().min()
    }

    pub fn take_departure(&mut self) -> Option<Departure> {
        self.departures.pop()
    }

    pub fn take_notice(&mut self) -> Option<(InputPath, Notice)> {
        self.notices.pop_front()
    }

    /// When the earliest file came that may yet ask for a run.
    pub fn first_unread(&self) -> Option<Instant> {
        let active = self.unread.first().map(|&(arrived, _)| arrived);
        active
            .into_iter()
            .chain(self.backlog.first_arrival())
            .chain(self.scans.listing_since())
            .min()
    }

    /// Whether more than so many files may yet ask for a run. A listing may find any number.
    pub fn has_more_unread_than(&self, count: usize) -> bool {
        self.scans.listing_since().is_some() || self.unread.len() + self.compact.queued() > count
    }

    /// When a file that is not done yet arrived, and its lane.
    pub fn arrival_of(&self, path: &InputPath) -> Option<(Instant, Lane)> {
        self.active.get(path).map(|file| (file.known.arrived, file.known.lane))
    }

    pub fn is_being_uploaded(&self, path: &InputPath) -> bool {
        self.active.get(path).is_some_and(|file| file.known.is_being_uploaded())
    }

    pub fn is_input(&self, path: &InputPath) -> bool {
        self.active.contains_key(path) || self.compact.get(path).is_some()
    }

    pub fn is_waiting(&self, path: &InputPath) -> bool {
        self.active.contains_key(path) || self.compact.is_queued(path)
    }

    pub fn waiting_count(&self) -> usize {
        self.active.len() + self.compact.queued()
    }

    /// At least the `most` oldest of the files that are not done yet, in no order.
    pub fn waiters(&self, most: usize) -> Vec<Waiter<'_>> {
        let mut active = Vec::from_iter(
            self.active.iter().map(|(path, file)| (file.known.arrived, path, &*file.known)),
        );
        if active.len() > most {
            active.select_nth_unstable_by_key(most, |&(arrived, path, _)| (arrived, path));
            active.truncate(most);
        }
        let describe = |(arrived, path, file): (_, _, &Upload)| {
            let (wait, until) = self
                .agenda
                .error(path)
                .map_or_else(|| file.wait(), |error| (Wait::Error(error), None));
            Waiter { until, ..Waiter::new(arrived, path, wait) }
        };
        let queued = BTreeMap::from_iter(
            self.backlog.oldest(most).filter(|(path, _)| self.compact.is_queued(path)),
        );
        let queued = queued.iter().map(|(path, &arrived)| Waiter::new(arrived, path, Wait::Task));
        active.into_iter().map(describe).chain(queued).collect()
    }

    pub fn ignored(&self) -> impl ExactSizeIterator<Item = (&InputPath, NotInput)> {
        self.ignored.iter().map(|(path, seen)| (path, seen.known))
    }
}
