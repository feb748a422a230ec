//! When to scan what, and whether events can be trusted. No I/O and no clock.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use crate::config::WatchSection;
use crate::input::InputPath;

/// Past this many new folders, one scan of everything is simpler.
const MOST_FOLDERS: usize = 4096;
const SHORTEST_PAUSE: Duration = Duration::from_millis(10);
const RETRY_PAUSE: Duration = Duration::from_secs(1);
/// Even with `settle = "0s"`, an event needs time to come through a busy machine.
const SHORTEST_GRACE: Duration = Duration::from_millis(500);

#[derive(Debug, PartialEq, Eq)]
pub(super) enum Scan {
    Everything { rewatch: bool },
    Folders(BTreeSet<InputPath>),
}

/// Why the daemon scans in place of waiting for events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Deafness {
    Configured,
    /// The watch could not be set; with the reason. It is tried again at each scan.
    NoWatch(String),
    EventsDoNotArrive,
}

pub(super) struct Schedule {
    settle: Duration,
    rescan: Duration,
    pub deafness: Option<Deafness>,
    running: Option<Running>,
    /// When the last full scan ended, and what it took.
    last: Option<(Instant, Duration)>,
    is_overflowed: bool,
    has_unreadable_folders: bool,
    new_folders: BTreeSet<InputPath>,
    /// A file that a safety scan found, and the time by which its event should have come.
    suspect: Option<(InputPath, Instant)>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Running {
    /// It should find nothing that events did not tell.
    SafetyScan,
    FullScan,
    Folders,
}

impl Schedule {
    pub fn new(settings: &WatchSection) -> Self {
        Self {
            settle: settings.settle,
            rescan: settings.rescan,
            deafness: (!settings.events).then_some(Deafness::Configured),
            running: None,
            last: None,
            is_overflowed: false,
            has_unreadable_folders: false,
            new_folders: BTreeSet::new(),
            suspect: None,
        }
    }

    pub fn events_lost(&mut self) {
        (self.is_overflowed, self.suspect) = (true, None);
        self.new_folders.clear();
    }

    pub fn folder_appeared(&mut self, folder: InputPath) {
        self.explain(&folder);
        self.new_folders.insert(folder);
        if self.new_folders.len() > MOST_FOLDERS {
            self.events_lost();
        }
    }

    /// Takes in how setting the watch went. Returns whether that changed the mode.
    pub fn watch_set(&mut self, result: Result<(), String>) -> bool {
        if !matches!(self.deafness, None | Some(Deafness::NoWatch(_))) {
            return false;
        }
        let before = std::mem::replace(&mut self.deafness, result.err().map(Deafness::NoWatch));
        before.is_some() != self.deafness.is_some()
    }

    /// A scan found a version that no event has told of so far.
    pub fn unreported(&mut self, path: &InputPath, now: Instant) {
        let is_explained = self.is_overflowed || !self.new_folders.is_empty();
        if self.running == Some(Running::SafetyScan) && !is_explained && self.suspect.is_none() {
            self.suspect = Some((path.clone(), now + self.settle.max(SHORTEST_GRACE)));
        }
    }

    /// There is news of this path after all.
    pub fn explain(&mut self, path: &InputPath) {
        self.suspect.take_if(|(suspect, _)| suspect.as_path().starts_with(path.as_path()));
    }

    /// The file that shows that events do not arrive, once.
    pub fn proof_of_deafness(&mut self, now: Instant) -> Option<InputPath> {
        let (path, _) = self.suspect.take_if(|(_, deadline)| *deadline <= now)?;
        self.deafness = Some(Deafness::EventsDoNotArrive);
        Some(path)
    }

    /// One scan runs at a time.
    pub fn next_scan(&mut self, now: Instant) -> Option<Scan> {
        if self.running.is_some() {
            return None;
        }
        if self.is_overflowed || self.next_full_scan().is_none_or(|due| due <= now) {
            let lacks_watch =
                matches!(self.deafness, Some(Deafness::NoWatch(_))) || self.has_unreadable_folders;
            let rewatch = std::mem::take(&mut self.is_overflowed) || lacks_watch;
            let is_routine = !rewatch
                && self.last.is_some()
                && self.deafness.is_none()
                && self.new_folders.is_empty();
            self.running = Some(if is_routine { Running::SafetyScan } else { Running::FullScan });
            return Some(Scan::Everything { rewatch });
        }
        self.running = (!self.new_folders.is_empty()).then_some(Running::Folders);
        self.running.map(|_| Scan::Folders(std::mem::take(&mut self.new_folders)))
    }

    /// Returns whether it was a full scan.
    pub fn scan_ended(
        &mut self,
        took: Duration,
        met_unreadable_folders: bool,
        now: Instant,
    ) -> bool {
        let was_full = self.running.take() != Some(Running::Folders);
        if was_full {
            (self.last, self.has_unreadable_folders) = (Some((now, took)), false);
        }
        self.has_unreadable_folders |= met_unreadable_folders;
        was_full
    }

    pub fn has_scanned(&self) -> bool {
        self.last.is_some()
    }

    pub fn deadline(&self) -> Option<Instant> {
        let scan = self.next_full_scan().filter(|_| self.running.is_none());
        scan.into_iter().chain(self.suspect.as_ref().map(|&(_, deadline)| deadline)).min()
    }

    /// The multiples of a scan's duration bound its share of a core.
    fn next_full_scan(&self) -> Option<Instant> {
        let (ended, took) = self.last?;
        let pause = match self.deafness {
            Some(_) => self.settle.min(self.rescan).max(took * 10),
            None if self.has_unreadable_folders => RETRY_PAUSE.min(self.rescan).max(took * 100),
            None => self.rescan.max(took * 100),
        };
        Some(ended + pause.max(SHORTEST_PAUSE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn after_first_scan(took: Duration) -> (Schedule, Instant) {
        let (mut schedule, now) = (Schedule::new(&WatchSection::default()), Instant::now());
        assert_eq!(schedule.next_scan(now), Some(Scan::Everything { rewatch: false }));
        schedule.scan_ended(took, false, now);
        (schedule, now)
    }

    fn with_a_suspect() -> (Schedule, Instant) {
        let (mut schedule, start) = after_first_scan(Duration::ZERO);
        let now = start + 10 * SECOND;
        schedule.next_scan(now).unwrap();
        schedule.unreported(&InputPath::new("a/b"), now);
        schedule.scan_ended(SECOND / 5, false, now);
        (schedule, now)
    }

    #[test]
    fn a_slow_scan_is_repeated_less_often() {
        let (quick, now) = after_first_scan(SECOND / 100);
        assert_eq!(quick.deadline(), Some(now + 10 * SECOND));
        let (slow, now) = after_first_scan(SECOND);
        assert_eq!(slow.deadline(), Some(now + 100 * SECOND));
    }

    #[test]
    fn a_file_that_stays_unreported_turns_scanning_on() {
        let (mut schedule, now) = with_a_suspect();
        assert_eq!(schedule.proof_of_deafness(now + SECOND / 2), None);
        assert_eq!(schedule.proof_of_deafness(now + SECOND), Some(InputPath::new("a/b")));
        assert_eq!(schedule.deadline(), Some(now + 2 * SECOND));
    }

    #[test]
    fn a_late_event_a_new_folder_or_an_overflow_explains_it() {
        let explanations: [fn(&mut Schedule); 3] = [
            |schedule| schedule.explain(&InputPath::new("a/b")),
            |schedule| schedule.folder_appeared(InputPath::new("a")),
            Schedule::events_lost,
        ];
        for explain in explanations {
            let (mut schedule, now) = with_a_suspect();
            explain(&mut schedule);
            assert_eq!(schedule.proof_of_deafness(now + 5 * SECOND), None);
        }
    }
}
