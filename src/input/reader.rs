//! The reader that every input passes through.

use std::io::{self, Read};

use xxhash_rust::xxh3::Xxh3Default;

use crate::cancel::Cancel;

/// A hash of a file's bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Digest(pub u64);

impl Digest {
    pub fn of(file: impl Read, cancel: &Cancel) -> io::Result<Option<Self>> {
        Metered::new(file, u64::MAX, cancel).hashing().digest()
    }
}

/// Counts and, if asked, hashes what it reads. Fails once cancelled or past its limit.
pub(crate) struct Metered<'a, R> {
    reader: R,
    cancel: &'a Cancel,
    limit: u64,
    bytes_read: u64,
    hasher: Option<Box<Xxh3Default>>,
}

impl<'a, R: Read> Metered<'a, R> {
    pub fn new(reader: R, limit: u64, cancel: &'a Cancel) -> Self {
        Self { reader, cancel, limit, bytes_read: 0, hasher: None }
    }

    pub fn hashing(self) -> Self {
        Self { hasher: Some(Box::default()), ..self }
    }

    pub fn bytes_read(&self) -> u64 {
        self.bytes_read
    }

    /// Reads what a solver left unread, and gives the hash of it all. `None` unless hashing.
    pub fn digest(&mut self) -> io::Result<Option<Digest>> {
        if self.hasher.is_some() {
            io::copy(self, &mut io::sink())?;
        }
        Ok(self.hasher.as_ref().map(|hasher| Digest(hasher.digest())))
    }
}

impl<R: Read> Read for Metered<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.cancel.is_raised() {
            return Err(io::Error::other("stopped"));
        }
        let length = self.reader.read(buffer)?;
        self.bytes_read += length as u64;
        if self.bytes_read > self.limit {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        if let Some(hasher) = &mut self.hasher {
            hasher.update(&buffer[..length]);
        }
        Ok(length)
    }
}
