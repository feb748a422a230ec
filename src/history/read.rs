//! Reading the history: all of it with the moves filled in, or record by record as it grows.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::io;
use std::ops::{ControlFlow, RangeInclusive};

use super::line::{Event, Move, Subject, record_on};
use super::segments::{Lines, Segments};
use crate::history::Record;

/// A segment, and what a first pass has found out about it.
struct Outline {
    index: u64,
    numbers: Option<RangeInclusive<u64>>,
    /// The segments with lines that move this segment's inputs or replace its records.
    amended_in: BTreeSet<u64>,
}

/// The moves and replacements that later lines apply to the records of one segment.
#[derive(Default)]
struct Amendments {
    moves: HashMap<(u64, Subject), Option<String>>,
    replaced: HashSet<u64>,
}

impl Segments {
    /// Gives every record, oldest first. Only one segment's amendments are in memory at a time.
    pub fn for_each_record(
        &self,
        mut each: impl FnMut(Record) -> ControlFlow<()>,
    ) -> io::Result<()> {
        for outline in self.outlines()? {
            let Amendments { mut moves, replaced } = self.amendments_of(&outline)?;
            let Some(mut lines) = self.open(outline.index)? else { continue };
            while let Some((head, line)) = lines.next()? {
                let record = record_on(head, line).filter(|_| !replaced.contains(&head.number));
                let Some(record) = record else { continue };
                let moved_to = moves.remove(&(head.number, head.subject)).flatten();
                if each(Record { moved_to, ..record }).is_break() {
                    return Ok(());
                }
            }
        }
        Ok(())
    }

    pub fn for_each_line(&self, mut each: impl FnMut(&[u8])) -> io::Result<()> {
        self.list()?.into_iter().try_for_each(|index| self.read(index, |_, line| each(line)))
    }

    /// The numbers of the latest records of these subjects, where they have any.
    pub(super) fn find(&self, subjects: &HashSet<Subject>) -> io::Result<HashMap<Subject, u64>> {
        let mut found = HashMap::new();
        for index in self.list()? {
            self.read(index, |head, _| {
                if head.event == Event::Result && subjects.contains(&head.subject) {
                    found.insert(head.subject, head.number);
                }
            })?;
        }
        Ok(found)
    }

    fn outlines(&self) -> io::Result<Vec<Outline>> {
        let mut outlines: Vec<Outline> = Vec::new();
        for index in self.list()? {
            outlines.push(Outline { index, numbers: None, amended_in: BTreeSet::new() });
            self.read(index, |head, _| {
                let amended =
                    head.replaces.or((head.event == Event::Moving).then_some(head.number));
                let home =
                    amended.and_then(|it| outlines.iter_mut().rfind(|outline| outline.has(it)));
                home.into_iter().for_each(|home| _ = home.amended_in.insert(index));
                if let (Event::Result, [.., Outline { numbers, .. }]) =
                    (head.event, &mut outlines[..])
                {
                    let first = numbers.as_ref().map_or(head.number, |numbers| *numbers.start());
                    *numbers = Some(first..=head.number);
                }
            })?;
        }
        Ok(outlines)
    }

    fn amendments_of(&self, outline: &Outline) -> io::Result<Amendments> {
        let mut found = Amendments::default();
        for &index in &outline.amended_in {
            self.read(index, |head, line| {
                found.replaced.extend(head.replaces.filter(|&number| outline.has(number)));
                if head.event == Event::Moving
                    && outline.has(head.number)
                    && let Ok(Move { moved_to }) = serde_json::from_slice(line)
                {
                    found.moves.insert((head.number, head.subject), moved_to);
                }
            })?;
        }
        Ok(found)
    }
}

impl Outline {
    fn has(&self, number: u64) -> bool {
        self.numbers.as_ref().is_some_and(|numbers| numbers.contains(&number))
    }
}

/// Reads the records after a given one, also those that are still to come.
pub(crate) struct Follower {
    segments: Segments,
    /// The number of the last record that was returned.
    pub after: u64,
    open: Option<(u64, Lines)>,
}

impl Follower {
    pub fn new(segments: Segments, after: u64) -> Self {
        Self { segments, after, open: None }
    }

    /// A follower that returns only records that are written from now on.
    pub fn from_now(segments: Segments) -> io::Result<Self> {
        let mut follower = Self::new(segments, 0);
        if let Some(last) = follower.segments.list()?.pop()
            && let Some(mut lines) = follower.segments.open(last)?
        {
            while lines.next()?.is_some() {}
            follower.open = Some((last, lines));
        }
        Ok(follower)
    }

    /// The next record, or `None` if there is none yet.
    pub fn next(&mut self) -> io::Result<Option<Record>> {
        loop {
            if let Some(record) = self.next_in_segment()? {
                return Ok(Some(record));
            }
            let current = self.open.as_ref().map(|&(index, _)| index);
            let Some(later) =
                self.segments.list()?.into_iter().find(|&index| Some(index) > current)
            else {
                return Ok(None);
            };
            // The segment may have grown just before the later one was started.
            if let Some(record) = self.next_in_segment()? {
                return Ok(Some(record));
            }
            self.open = self.segments.open(later)?.map(|lines| (later, lines)).or(self.open.take());
        }
    }

    fn next_in_segment(&mut self) -> io::Result<Option<Record>> {
        let Some((_, lines)) = &mut self.open else { return Ok(None) };
        while let Some((head, line)) = lines.next()? {
            if head.number > self.after
                && let Some(record) = record_on(head, line)
            {
                self.after = head.number;
                return Ok(Some(record));
            }
        }
        Ok(None)
    }
}
