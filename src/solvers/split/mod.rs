//! Solving a large file in slices, on several threads.
//!
//! The sequential reader stays in charge. It reads the top of the file, and the solver then hands
//! what follows to [`LargeFile::solve_slices`]. A slice gives its counts or, on any surprise, gives
//! nothing. The reader skips the slices before the first surprise and goes on from there. So it
//! alone reads the end of the file and finds every error, and no result depends on the slices.

mod threads;

use std::fs::File;
use std::io::{self, Seek, SeekFrom};
use std::os::unix::fs::FileExt;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI64, AtomicUsize, Ordering::Relaxed};

use self::threads::Threads;
use crate::activity;
use crate::cancel::Cancel;
use crate::outcome::Place;
use crate::text::Text;

/// A file is large above this size, which takes a few milliseconds to solve. Below it, starting
/// threads costs more than they save.
pub(crate) const LARGE_FILE: u64 = 4 << 20;
/// Large enough to hide the cost of a call, small enough to stay in the second-level cache.
const SLICE_BYTES: usize = 256 << 10;
/// The counts of this many slices are held at once.
const ROUND: usize = if cfg!(test) { 16 } else { 1024 };
/// The operating system copies much faster if a byte keeps its position within a cache line.
pub(super) const CACHE_LINE: usize = 64;

/// An input in a regular file, which several threads can read at once.
pub(crate) struct LargeFile<'a> {
    pub file: &'a File,
    /// Where the input starts in the file. All other offsets count from here.
    start: u64,
    pub length: u64,
    pub(super) slice_bytes: usize,
    /// How far the file's position has been moved, in all.
    skipped: AtomicI64,
    threads: Threads,
    cancel: &'a Cancel,
}

impl<'a> LargeFile<'a> {
    /// The rest of a regular file of this `size`, if that is worth splitting.
    pub fn new(
        mut file: &'a File,
        size: u64,
        threads: impl FnOnce() -> usize,
        cancel: &'a Cancel,
    ) -> Option<Self> {
        let start = (size > LARGE_FILE).then(|| file.stream_position().ok())??;
        let length = size.checked_sub(start).filter(|&length| length > LARGE_FILE)?;
        Some(Self::with_slices(file, start, length, SLICE_BYTES, threads(), cancel))
    }

    pub fn with_slices(
        file: &'a File,
        start: u64,
        length: u64,
        slice_bytes: usize,
        threads: usize,
        cancel: &'a Cancel,
    ) -> Self {
        let (skipped, threads) = (AtomicI64::new(0), Threads::new(threads));
        Self { file, start, length, slice_bytes, skipped, threads, cancel }
    }

    /// How many bytes the sequential reader has been spared.
    pub fn skipped(&self) -> i64 {
        self.skipped.load(Relaxed)
    }

    /// Solves the slices numbered `0..count`, and gives `accept` their results in order, up to the
    /// first that has none. Each thread has an `S` of its own to work in.
    pub(super) fn solve_slices<S: Default, T: Send + Sync>(
        &self,
        count: u64,
        solve: impl Fn(&mut S, u64) -> Option<T> + Sync,
        mut accept: impl FnMut(T),
    ) {
        for first in (0..count).step_by(ROUND) {
            let results: Vec<_> = (first..count).take(ROUND).map(|_| OnceLock::new()).collect();
            let next = AtomicUsize::new(0);
            self.threads.repeat(results.len(), |state| {
                let index = next.fetch_add(1, Relaxed);
                let Some(slot) = results.get(index) else { return false };
                match solve(state, first + index as u64) {
                    Some(result) => _ = slot.set(result),
                    None => next.store(results.len(), Relaxed),
                }
                true
            });
            for result in results {
                let Some(result) = result.into_inner() else { return };
                accept(result);
            }
        }
    }

    /// Fills `room`. An error is dropped, since the sequential reader will meet and report it.
    pub(super) fn read_at(&self, offset: u64, room: &mut [u8]) -> Option<()> {
        self.cancel.check().ok()?;
        self.file.read_exact_at(room, self.start + offset).ok()?;
        activity::note_progress();
        Some(())
    }

    /// The index in `buffer`, below [`CACHE_LINE`], that the byte at `offset` is best read to.
    pub(super) fn aligned_index(&self, buffer: &[u8], offset: u64) -> usize {
        ((self.start + offset) as usize).wrapping_sub(buffer.as_ptr().addr()) % CACHE_LINE
    }

    /// Makes `text`, which reads this file, go on at `offset`, where `place` is.
    pub(super) fn skip_to(&self, text: &mut Text, offset: u64, place: Place) -> io::Result<()> {
        let mut file = self.file;
        let from = file.stream_position()?;
        let to = file.seek(SeekFrom::Start(self.start + offset))?;
        self.skipped.fetch_add(to.wrapping_sub(from).cast_signed(), Relaxed);
        let (limit, length) = (self.threads.limit, self.length);
        log::debug!("solved to byte {offset} of {length} in slices, on up to {limit} threads");
        text.resume_at(offset, place);
        Ok(())
    }
}
