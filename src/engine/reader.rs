//! The reader that every input passes through.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};

use xxhash_rust::xxh3::Xxh3Default;

use crate::activity;
use crate::cancel::Cancel;
use crate::outcome::{InputError, InputErrorKind};
use crate::solvers::LargeFile;

/// A hash of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest(pub u64);

impl Digest {
    pub fn of(file: impl Read, cancel: &Cancel) -> io::Result<Self> {
        let mut reader =
            BufReader::with_capacity(64 << 10, InputReader::new(file, u64::MAX, cancel));
        let mut hasher = Xxh3Default::new();
        while let chunk @ [_, ..] = reader.fill_buf()? {
            hasher.update(chunk);
            let length = chunk.len();
            reader.consume(length);
        }
        Ok(Self(hasher.digest()))
    }
}

/// Counts what it reads. Fails once cancelled or past its limit.
pub(crate) struct InputReader<'a, R> {
    reader: R,
    cancel: &'a Cancel,
    limit: u64,
    bytes_read: u64,

    large_file: Option<&'a LargeFile<'a>>,
}

impl<'a> InputReader<'a, &'a File> {
    /// Lets a solver skip the parts of `large_file`, the same file, that other threads have solved.
    pub fn splitting(self, large_file: Option<&'a LargeFile<'a>>) -> Self {
        Self { large_file, ..self }
    }
}

impl<'a, R: Read> InputReader<'a, R> {
    pub fn new(reader: R, limit: u64, cancel: &'a Cancel) -> Self {
        Self { reader, cancel, limit, bytes_read: 0, large_file: None }
    }

    /// The file, if parts of it may be skipped. A file past the size limit is read in order, so
    /// that it fails at the same place as in a pipe.
    pub(super) fn large_file(&self) -> Option<&'a LargeFile<'a>> {
        self.large_file.filter(|file| file.length <= self.limit)
    }

    /// How many bytes have been read, including those that were skipped.
    fn bytes_read(&self) -> u64 {
        self.bytes_read.saturating_add_signed(self.large_file.map_or(0, LargeFile::skipped))
    }
}

impl<R: Read> Read for InputReader<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.cancel.check()?;
        let length = self.reader.read(buffer)?;
        activity::note_progress();
        self.bytes_read += length as u64;
        check_size(self.bytes_read(), self.limit).map_err(io::Error::other)?;

        Ok(length)
    }
}

pub(crate) fn check_size(size: u64, max_size: u64) -> Result<(), InputError> {
    if size <= max_size {
        return Ok(());
    }
    let message = format!("it is larger than input.max_size, {}", bytesize::ByteSize(max_size));
    Err(InputError::new(InputErrorKind::Limit, message))
}
