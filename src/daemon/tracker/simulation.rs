//! The tracker and the gate in a made-up world, where writes, events, scans and tasks interleave
//! at random, events get lost and endings come late. The promises must hold throughout.

use std::collections::VecDeque;
use std::io;
use std::time::{Duration, Instant};

use proptest::prelude::*;

use super::tests::{SETTLE, judged, numbered};
use super::{News, Policy, Tracker};
use crate::error::Step;
use crate::input::{Digest, InputPath, Receipt};
use crate::pipeline::{Ending, Patience, Sign, Task, Terms};
use crate::sys::Writer;
use crate::text::testing::seeded;

const FILES: usize = 2;

#[derive(Clone, Copy, Debug)]
enum Move {
    Write(usize, Content),
    Close(usize),
    Replace(usize, Content),
    Remove(usize),
    DeliverEvent,
    LoseEvents,
    /// The next step of a file's task: read, commit, or report.
    Work(usize),
    FailTask(usize),
    /// The next step of a scan: look, or report.
    Scan,
    Wait(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Content {
    Empty,
    Failing,
    Doubtful,
    Whole,
}

#[derive(Clone, Copy)]
struct File {
    /// Rises with every change.
    version: u64,
    content: Content,
    is_open: bool,
    since: Instant,
    was_renamed: bool,
}

enum Work {
    Issued(Task),
    Read(File),
    Ended(Ending),
}

#[derive(Default)]
struct Slot {
    file: Option<File>,
    work: Option<Work>,
    /// The version that the visible result is about.
    result: Option<u64>,
}

struct World {
    tracker: Tracker,
    now: Instant,
    has_leases: bool,
    slots: [Slot; FILES],
    versions: u64,
    events: VecDeque<(usize, News)>,
    needs_scan: bool,
    scan: Option<Vec<(usize, u64)>>,
}

fn path(index: usize) -> InputPath {
    InputPath::new(index.to_string())
}

impl World {
    fn play(&mut self, next: Move) {
        match next {
            Move::Write(index, content) => self.change(index, content, News::Written),
            Move::Replace(index, content) => self.change(index, content, News::RenamedHere),
            Move::Close(index) => {
                if let Some(file) = self.slots[index].file.as_mut().filter(|file| file.is_open) {
                    file.is_open = false;
                    self.events.push_back((index, News::Closed));
                }
            }
            Move::Remove(index) => self.remove(index),
            Move::DeliverEvent => {
                if let Some((index, news)) = self.events.pop_front() {
                    self.tracker.heard(&path(index), news, self.now);
                }
            }
            Move::LoseEvents => {
                self.events.clear();
                self.tracker.events_lost(self.now);
                self.needs_scan = true;
            }
            Move::Work(index) => self.work(index),
            Move::FailTask(index) => {
                if let Some(work @ (Work::Issued(_) | Work::Read(_))) = &mut self.slots[index].work
                {
                    *work =
                        Work::Ended(Step::Write.failed(io::ErrorKind::StorageFull.into()).into());
                }
            }
            Move::Scan => self.scan(),
            Move::Wait(time) => self.now += time,
        }
        while let Some((due, task)) = self.tracker.next_task(self.now) {
            let slot = &mut self.slots[(0..FILES).find(|&index| path(index) == due).unwrap()];
            assert!(slot.work.replace(Work::Issued(task)).is_none(), "two tasks on one path");
        }
    }

    fn change(&mut self, index: usize, content: Content, news: News) {
        self.versions += 1;
        let was_renamed = news == News::RenamedHere;
        let file = File {
            version: self.versions,
            content,
            is_open: !was_renamed,
            since: self.now,
            was_renamed,
        };
        self.slots[index].file = Some(file);
        self.events.push_back((index, news));
    }

    fn remove(&mut self, index: usize) {
        if self.slots[index].file.take().is_some() {
            self.events.push_back((index, News::Removed));
        }
    }

    fn scan(&mut self) {
        let Some(seen) = self.scan.take() else {
            self.tracker.full_scan_began();
            self.needs_scan = false;
            self.scan = Some(
                (0..FILES)
                    .filter_map(|index| Some((index, self.slots[index].file?.version)))
                    .collect(),
            );
            return;
        };
        for (index, version) in seen {
            self.tracker.sighted(&path(index), numbered(version), self.now);
        }
        self.tracker.full_scan_ended();
    }

    fn work(&mut self, index: usize) {
        let slot = &mut self.slots[index];
        self.slots[index].work = match (slot.work.take(), slot.file) {
            (None, _) => None,
            (Some(Work::Ended(ending)), _) => {
                self.tracker.ended(&path(index), &ending, self.now);
                None
            }
            (Some(_), None) => Some(Work::Ended(Ending::Gone)),
            (Some(Work::Issued(Task::Solve(terms))), Some(file)) => {
                Some(self.read(index, file, terms))
            }
            (Some(Work::Issued(Task::Retire(receipt))), Some(file)) => {
                Some(Work::Ended(self.retire(index, file, receipt)))
            }
            (Some(Work::Read(read)), Some(file)) if read.version != file.version => {
                Some(Work::Ended(Ending::Changed))
            }
            (Some(Work::Read(read)), Some(_)) => {
                assert!(slot.result <= Some(read.version), "an older result replaced a newer one");
                slot.result = Some(read.version);
                let receipt = Receipt {
                    version: numbered(read.version),
                    digest: Some(Digest(read.version)),
                    failed: false,
                };
                Some(Work::Ended(judged(receipt)))
            }
        };
    }

    fn read(&self, index: usize, file: File, terms: Terms) -> Work {
        let (gate, version) = (terms.gate.unwrap(), numbered(file.version));
        let writer = match (self.has_leases, file.is_open) {
            (false, _) => Writer::Unknown,
            (true, true) => Writer::Present,
            (true, false) => Writer::Absent,
        };
        let size = u64::from(file.content != Content::Empty);
        let whole = (file.content != Content::Failing).then_some(file.content == Content::Whole);
        let hold =
            gate.before_reading(Patience { eager: true, settle: SETTLE }, version, size, writer);
        if let Some(hold) = hold.or(gate.before_publishing(version, whole)) {
            return Work::Ended(Ending::Held(hold, version));
        }
        let has_settled = self.now >= file.since + SETTLE;
        assert!(file.content != Content::Empty, "a placeholder got a verdict");
        assert!(!(self.has_leases && file.is_open), "an open file got a verdict");
        assert!(file.content != Content::Failing || has_settled, "file {index} failed hastily");
        // A rename vouches for the path, so it can also cover a write whose event is still under
        // way.
        let is_vouched_for = file.was_renamed || gate.sign == Sign::Renamed;
        assert!(
            file.content != Content::Doubtful || has_settled || is_vouched_for,
            "answered hastily"
        );
        Work::Read(file)
    }

    fn retire(&mut self, index: usize, file: File, receipt: Receipt) -> Ending {
        if receipt.version != numbered(file.version) || (self.has_leases && file.is_open) {
            return Ending::Changed;
        }
        assert_eq!(self.slots[index].result, Some(file.version), "retired without its result");
        self.remove(index);
        Ending::Retired
    }

    /// Lets everything finish. No safety scan helps: only lost events earn a scan.
    fn wind_down(&mut self) {
        (0..FILES).for_each(|index| self.play(Move::Close(index)));
        for _ in 0..1000 {
            let next = if !self.events.is_empty() {
                Move::DeliverEvent
            } else if self.needs_scan || self.scan.is_some() {
                Move::Scan
            } else if let Some(index) = self.slots.iter().position(|slot| slot.work.is_some()) {
                Move::Work(index)
            } else if let Some(deadline) = self.tracker.deadline() {
                Move::Wait(deadline - self.now)
            } else {
                return assert!(self.tracker.is_idle());
            };
            self.play(next);
        }
        panic!("the tracker never comes to rest");
    }
}

fn moves() -> impl Strategy<Value = Vec<Move>> {
    let content = || {
        prop::sample::select(
            &[Content::Empty, Content::Failing, Content::Doubtful, Content::Whole][..],
        )
    };
    let one = prop_oneof![
        3 => (0..FILES, content()).prop_map(|(index, content)| Move::Write(index, content)),
        3 => (0..FILES).prop_map(Move::Close),
        2 => (0..FILES, content()).prop_map(|(index, content)| Move::Replace(index, content)),
        1 => (0..FILES).prop_map(Move::Remove),
        7 => Just(Move::DeliverEvent),
        1 => Just(Move::LoseEvents),
        12 => (0..FILES).prop_map(Move::Work),
        1 => (0..FILES).prop_map(Move::FailTask),
        3 => Just(Move::Scan),
        4 => (0..1500_u64).prop_map(|milliseconds| Move::Wait(Duration::from_millis(milliseconds))),
    ];
    prop::collection::vec(one, 0..80)
}

proptest! {
    #![proptest_config(seeded(4000))]

    #[test]
    fn every_finished_file_gets_the_verdict_of_its_last_version(
        moves in moves(),
        has_leases: bool,
        linger in prop::option::of((0..2_u64).prop_map(Duration::from_secs)),
    ) {
        let mut world = World {
            tracker: Tracker::new(Policy { settle: SETTLE, linger, persists: true }),
            now: Instant::now(),
            has_leases,
            slots: Default::default(),
            versions: 0,
            events: VecDeque::new(),
            needs_scan: true,
            scan: None,
        };
        moves.into_iter().for_each(|next| world.play(next));
        world.wind_down();
        for slot in &world.slots {
            if let Some(file) = slot.file.filter(|file| file.content != Content::Empty) {
                prop_assert_eq!(slot.result, Some(file.version));
                prop_assert!(linger.is_none(), "an answered input stayed in the inbox");
            }
        }
    }
}
