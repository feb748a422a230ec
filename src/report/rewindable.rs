//! Reading a pipe twice: once to solve it, once to draw it.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Take, Write};

/// A stream that can go back, since all that is read from it is copied to a temporary file.
/// It reads only on demand, so an early error in an endless stream still ends the run.
pub(crate) struct Rewindable<R> {
    /// `None` once the stream has ended: a terminal would wait for more if it were read again.
    stream: Option<Take<R>>,
    copy: File,
}

impl<R: Read> Rewindable<R> {
    pub fn new(stream: R, max_size: u64) -> io::Result<Self> {
        // One byte more shows the solver that the input is too large.
        let stream = Some(stream.take(max_size.saturating_add(1)));
        Ok(Self { stream, copy: tempfile::tempfile().map_err(no_copy)? })
    }
}

impl<R: Read> Read for Rewindable<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let copied = self.copy.read(buffer)?;
        let Some(stream) = self.stream.as_mut().filter(|_| copied == 0 && !buffer.is_empty())
        else {
            return Ok(copied);
        };
        if stream.limit() == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let length = stream.read(buffer)?;
        if length == 0 {
            self.stream = None;
        }
        self.copy.write_all(&buffer[..length]).map_err(no_copy)?;
        Ok(length)
    }
}

impl<R> Seek for Rewindable<R> {
    fn seek(&mut self, position: SeekFrom) -> io::Result<u64> {
        self.copy.seek(position)
    }
}

fn no_copy(error: io::Error) -> io::Error {
    io::Error::other(format!("--explain could not keep a copy of it in TMPDIR: {error}"))
}
