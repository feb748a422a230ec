//! Sorting more items than fit in memory: sorted runs go to a file, and are merged at the end.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, BufWriter, Read, Seek, Write};
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};

const MOST_IN_MEMORY: usize = 16 << 20;
/// The memory that an item takes besides its bytes.
const OVERHEAD: usize = 80;

/// A key and a value.
type Item = (Vec<u8>, Vec<u8>);

pub(super) struct Sorter {
    folder: PathBuf,
    items: Vec<Item>,
    weight: usize,
    most_weight: usize,
    file: Option<File>,
    runs: Vec<Range<u64>>,
}

impl Sorter {
    pub fn new(folder: &Path) -> Self {
        let (items, runs) = Default::default();
        Self {
            folder: folder.into(),
            items,
            weight: 0,
            most_weight: MOST_IN_MEMORY,
            file: None,
            runs,
        }
    }

    pub fn add(&mut self, key: &[u8], value: &[u8]) -> io::Result<()> {
        self.items.push((key.into(), value.into()));
        self.weight += key.len() + value.len() + OVERHEAD;
        if self.weight > self.most_weight { self.write_run() } else { Ok(()) }
    }

    /// Calls `each` with every key and its value, least key first.
    pub fn finish(
        mut self,
        mut each: impl FnMut(&[u8], &[u8]) -> io::Result<()>,
    ) -> io::Result<()> {
        self.items.sort_unstable();
        let mut sources: Vec<Box<dyn Iterator<Item = io::Result<Item>>>> =
            vec![Box::new(self.items.into_iter().map(Ok))];
        for (file, range) in self.file.iter().cycle().zip(self.runs) {
            let mut run = BufReader::new(SortedStretch { file, range });
            sources.push(Box::new(std::iter::from_fn(move || read_item(&mut run).transpose())));
        }
        let mut firsts = BinaryHeap::new();
        for (index, source) in sources.iter_mut().enumerate() {
            firsts.extend(source.next().transpose()?.map(|item| Reverse((item, index))));
        }
        while let Some(Reverse(((key, value), index))) = firsts.pop() {
            each(&key, &value)?;
            firsts.extend(sources[index].next().transpose()?.map(|item| Reverse((item, index))));
        }
        Ok(())
    }

    fn write_run(&mut self) -> io::Result<()> {
        let file = match &mut self.file {
            Some(file) => file,
            none => none.insert(tempfile::tempfile_in(&self.folder)?),
        };
        let start = file.stream_position()?;
        let mut out = BufWriter::with_capacity(64 << 10, file);
        self.items.sort_unstable();
        self.weight = 0;
        for part in self.items.drain(..).flat_map(|(key, value)| [key, value]) {
            out.write_all(&part.len().to_ne_bytes())?;
            out.write_all(&part)?;
        }
        self.runs.push(start..out.stream_position()?);
        Ok(())
    }
}

/// What is left of one run in the file.
struct SortedStretch<'a> {
    file: &'a File,
    range: Range<u64>,
}

impl Read for SortedStretch<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let length = (self.range.end - self.range.start).min(buffer.len() as u64) as usize;
        self.file.read_exact_at(&mut buffer[..length], self.range.start)?;
        self.range.start += length as u64;
        Ok(length)
    }
}

fn read_item(run: &mut impl BufRead) -> io::Result<Option<Item>> {
    if run.fill_buf()?.is_empty() {
        return Ok(None);
    }
    let mut read_part = || {
        let mut length = [0; size_of::<usize>()];
        run.read_exact(&mut length)?;
        let mut part = vec![0; usize::from_ne_bytes(length)];
        run.read_exact(&mut part).map(|()| part)
    };
    Ok(Some((read_part()?, read_part()?)))
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::text::testing::seeded;

    proptest! {
        #![proptest_config(seeded(64))]

        #[test]
        fn any_number_of_runs_gives_every_item_in_order(
            mut items in any::<Vec<Item>>(),
            most_weight in 0..20_000_usize,
        ) {
            let mut sorter = Sorter { most_weight, ..Sorter::new(&std::env::temp_dir()) };
            items.iter().for_each(|(key, value)| sorter.add(key, value).unwrap());
            prop_assert!(sorter.weight <= most_weight);
            let mut sorted = Vec::new();
            sorter.finish(|key, value| {
                sorted.push((key.to_vec(), value.to_vec()));
                Ok(())
            }).unwrap();
            items.sort();
            prop_assert_eq!(sorted, items);
        }
    }
}
