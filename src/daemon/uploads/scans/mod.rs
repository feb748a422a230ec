//! When to list which folder.
//!
//! A scan lists the inbox, then each folder that it finds, and so on. Each listing is a task of its
//! own and no scan waits for the last, so a folder that hangs holds up only itself. `pacing`
//! spreads a timed scan over time, and `polling` decides whether events can be trusted.

mod pacing;
mod polling;

use std::collections::{BTreeMap, VecDeque};
use std::time::{Duration, Instant};

pub(crate) use polling::PollingReason;

use self::pacing::Pacing;
use super::table::children;
use crate::backoff::Backoff;
use crate::daemon::agenda::{Agenda, RETRIES};
use crate::daemon::messages::{Action, Listed};
use crate::daemon::policy::Policy;
use crate::error::{EnvError, Step};
use crate::input::InputPath;

/// The delays after a folder could not be listed. Its files are not seen meanwhile, so it is tried
/// more often than a file, unless many folders have errors.
const FEW_FOLDERS_RETRIES: Backoff =
    Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);

/// Why a folder is listed. Its subfolders are listed for the same reason.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum ListReason {
    /// The daemon has started or reloaded, or a mirror's folder has become more private. Every
    /// file is looked at.
    Start,
    /// A timed scan is due. It should find nothing that events did not report.
    Timer,
    /// Events were lost, a folder is new, or an error may be over.
    Change,
}

#[derive(Default)]
struct FolderEntry {
    /// One listing of a folder runs at a time.
    listing: Option<Listing>,
    last_seen: u64,
    /// It was listed under a watch, so an event should tell of every change since.
    is_watched: bool,
    /// Its mode, owner and group at its latest listing.
    permissions: Option<[u32; 3]>,
    /// What its latest listing has cost.
    cost: Duration,
}

struct Listing {
    id: u64,
    reason: ListReason,
    /// Something happened that this listing may have missed.
    again: Option<ListReason>,
}

/// An error in listing a folder.
struct FolderError {
    /// The error stays in the status for as long as this copy is kept.
    _error: EnvError,
    tries: u8,
    /// Why the folder was to be listed.
    reason: ListReason,
}

/// The folders of the inbox, and their listings.
#[derive(Default)]
pub(in crate::daemon) struct Scans {
    folders: BTreeMap<InputPath, FolderEntry>,
    errors: BTreeMap<InputPath, FolderError>,
    /// When to list a folder again: after an error, or to see whether it has stayed empty.
    again: Agenda<InputPath>,
    /// How many listings that may find new files are under way, and since when there have been any.
    finding: (usize, Option<Instant>),
    watch_errors: BTreeMap<InputPath, String>,
    pub latest_listing: u64,
    pub has_listed_inbox: bool,
    /// When the latest scan of the whole inbox last made progress, and what it has cost.
    progress: Option<(Instant, Duration)>,
    pacing: Pacing,
    /// A change that a timed scan found, and the time by which its event should have come.
    unreported: Option<(InputPath, Instant)>,
    events_do_not_arrive: bool,
    reported_as_polling: bool,
    actions: VecDeque<(InputPath, Action)>,
}

impl Scans {
    /// Lists the whole inbox now.
    pub fn scan_all(&mut self, reason: ListReason, now: Instant) {
        self.unreported = None;
        self.pacing.clear();
        self.progress = Some((now, Duration::ZERO));
        self.list(&InputPath::root(), reason, now);
    }

    /// Lists a folder, and then all below it.
    pub fn list(&mut self, path: &InputPath, reason: ListReason, now: Instant) {
        self.start_listing(path, reason, reason == ListReason::Change, now);
    }

    fn start_listing(
        &mut self,
        path: &InputPath,
        reason: ListReason,
        is_urgent: bool,
        now: Instant,
    ) {
        let folder = self.folders.entry(path.clone()).or_default();
        folder.last_seen = self.latest_listing;
        match &mut folder.listing {
            Some(Listing { again: Some(ListReason::Start), .. }) => {}
            Some(listing) => {
                listing.again = Some(reason).filter(|&it| it != ListReason::Timer).or(listing.again)
            }
            idle => {
                self.latest_listing += 1;
                *idle = Some(Listing { id: self.latest_listing, reason, again: None });
                folder.cost = Duration::ZERO;
                if reason != ListReason::Timer {
                    self.finding = (self.finding.0 + 1, self.finding.1.or(Some(now)));
                }
                let action = Action::List { listing: self.latest_listing, reason, is_urgent };
                self.actions.push_back((path.clone(), action));
            }
        }
    }

    /// Like `list`, for a folder that its parent's listing has found. At a start, one that has
    /// changed recently goes first.
    pub fn found_folder(
        &mut self,
        path: &InputPath,
        reason: ListReason,
        is_recent: bool,
        policy: &Policy,
        now: Instant,
    ) {
        let is_paced = reason == ListReason::Timer && self.relies_on_events(policy);
        match self.folders.get_mut(path) {
            Some(folder) if is_paced => {
                folder.last_seen = self.latest_listing;
                self.pacing.push(path, folder.cost, policy, now);
            }
            _ => self.start_listing(path, reason, is_recent || reason == ListReason::Change, now),
        }
    }

    pub fn is_folder(&self, path: &InputPath) -> bool {
        self.folders.contains_key(path)
    }

    /// Since when listings have been under way that may still find earlier arrivals.
    pub fn listing_since(&self) -> Option<Instant> {
        self.finding.1
    }

    /// Why a listing runs, and whether events should have told of all in it. `None` if the folder
    /// has been forgotten since.
    pub fn reason_of(&self, path: &InputPath, id: u64) -> Option<(ListReason, bool)> {
        let folder = self.folders.get(path)?;
        let listing = folder.listing.as_ref().filter(|listing| listing.id == id)?;
        let expects_events =
            listing.reason == ListReason::Timer && listing.again.is_none() && folder.is_watched;
        Some((listing.reason, expects_events))
    }

    /// Adds a listing's cost. Only scans of the whole inbox delay the next scan, or a stream of new
    /// folders would postpone it for ever.
    pub fn handle_cost(&mut self, path: &InputPath, cost: Duration, finished: Option<Instant>) {
        let Some(folder) = self.folders.get_mut(path) else { return };
        folder.cost += cost;
        if folder.listing.as_ref().is_some_and(|listing| listing.reason != ListReason::Change) {
            self.progress =
                self.progress.map(|(time, total)| (finished.unwrap_or(time), total + cost));
        }
    }

    /// Gives the listing's reason. `None` if the folder has been forgotten since.
    pub fn end_listing(&mut self, path: &InputPath, id: u64, now: Instant) -> Option<ListReason> {
        let folder = self.folders.get_mut(path)?;
        let listing = folder.listing.take_if(|listing| listing.id == id)?;
        folder.is_watched = false;
        self.has_listed_inbox = true;
        listing.again.inspect(|&reason| self.list(path, reason, now));
        self.note_ended(&listing);
        Some(listing.reason)
    }

    fn note_ended(&mut self, listing: &Listing) {
        if listing.reason != ListReason::Timer {
            self.finding = (self.finding.0 - 1, self.finding.1.filter(|_| self.finding.0 > 1));
        }
    }

    /// Takes in a listing that read its whole folder. Returns the known subfolders that it did not
    /// find.
    pub fn handle_listed(
        &mut self,
        (path, id): (&InputPath, u64),
        listed: Listed,
        policy: &Policy,
        now: Instant,
    ) -> Vec<InputPath> {
        let Listed { permissions, watch_error, again_after, error } = listed;
        if let Some(folder) = self.folders.get_mut(path) {
            folder.is_watched = watch_error.is_none();
            let earlier = std::mem::replace(&mut folder.permissions, permissions);
            // The results of the files below have to be as private as those files are now.
            if earlier.zip(permissions).is_some_and(may_have_lost_readers) && !policy.is_queue {
                self.list(path, ListReason::Start, now);
            }
        }
        match watch_error {
            None => self.watch_errors.remove(path),
            Some(reason) => self.watch_errors.insert(path.clone(), reason),
        };
        match error {
            Some(error) => self.handle_error(path, error, ListReason::Change, policy, now),
            // The listing for the start failed earlier, so repeat it now that the folder can be
            // read.
            None if self
                .errors
                .remove(path)
                .is_some_and(|error| error.reason == ListReason::Start) =>
            {
                self.again.cancel(path);
                self.list(path, ListReason::Start, now);
            }
            None => match again_after.filter(|_| !policy.once) {
                Some(wait) => self.again.set(path.clone(), now + wait),
                None => self.again.cancel(path),
            },
        }
        children(&self.folders, path, |folder| folder.last_seen < id)
    }

    pub fn handle_error(
        &mut self,
        path: &InputPath,
        error: EnvError,
        reason: ListReason,
        policy: &Policy,
        now: Instant,
    ) {
        let (mut tries, earlier) =
            self.errors.get(path).map_or((0, reason), |error| (error.tries, error.reason));
        let reason = if earlier == ListReason::Start { earlier } else { reason };
        let is_one_of_few = error.step == Step::List && self.errors.len() < policy.limits.retries;
        let delay = if is_one_of_few { FEW_FOLDERS_RETRIES } else { RETRIES }.next(&mut tries);
        if !policy.once {
            self.again.set(path.clone(), now + delay);
        }
        self.errors.insert(path.clone(), FolderError { _error: error, tries, reason });
    }

    /// Forgets a folder and all below it. The inbox itself stays.
    pub fn forget(&mut self, path: &InputPath) {
        let below = self.folders.range(path.descendants()).map(|(path, _)| path.clone());
        let itself = self
            .folders
            .get_key_value(path)
            .filter(|_| !path.is_root())
            .map(|(path, _)| path.clone());
        for path in below.chain(itself).collect::<Vec<_>>() {
            self.folders
                .remove(&path)
                .and_then(|folder| folder.listing)
                .inspect(|listing| self.note_ended(listing));
            self.errors.remove(&path);
            self.again.cancel(&path);
            self.watch_errors.remove(&path);
            self.actions.push_back((path, Action::Unwatch));
        }
    }

    pub fn poll_action(&mut self, policy: &Policy, now: Instant) -> Option<(InputPath, Action)> {
        if let Some(action) = self.actions.pop_front() {
            return Some(action);
        }
        if let Some(notice) = self.poll_change_of_mode(policy, now) {
            return Some(notice);
        }
        if self.next_scan(policy).is_some_and(|due| due <= now) {
            self.progress = Some((now, Duration::ZERO));
            self.found_folder(&InputPath::root(), ListReason::Timer, false, policy, now);
        }
        for path in self.pacing.take_due(now) {
            if self.is_folder(&path) {
                self.list(&path, ListReason::Timer, now);
            }
        }
        while let Some(path) = self.again.pop_due(policy, now) {
            self.list(&path, ListReason::Change, now);
        }
        self.actions.pop_front()
    }

    pub fn poll_timeout(&self, policy: &Policy) -> Option<Instant> {
        let retries = self.again.first_due().into_iter();
        let unreported = self.unreported.as_ref().map(|&(_, deadline)| deadline);
        retries.chain(unreported).chain(self.pacing.first_due()).chain(self.next_scan(policy)).min()
    }

    /// When the next timed scan is due. Where scans replace events, the pause is at least ten times
    /// a scan's cost, which bounds their share of a core.
    fn next_scan(&self, policy: &Policy) -> Option<Instant> {
        let is_over = !policy.once && self.pacing.first_due().is_none();
        let (last_progress, cost) = self.progress.filter(|_| is_over)?;
        let pause = match self.relies_on_events(policy) {
            true => policy.rescan,
            false => policy.settle.min(policy.rescan).max(cost * 10),
        };
        Some(last_progress + pause.max(SHORTEST_PAUSE))
    }
}

/// Compares a folder's earlier and later mode, owner and group.
fn may_have_lost_readers((earlier, later): ([u32; 3], [u32; 3])) -> bool {
    earlier[0] & !later[0] & 0o555 != 0 || earlier[1..] != later[1..]
}
