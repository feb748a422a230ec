//! Feeding a running program and collecting what it writes, on one thread, so no pipe can jam.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, WaitId, WaitIdOptions, waitid};

use super::Program;
use crate::cancel::Cancel;
use crate::sys::exit_notice;

/// The size of a pipe on Linux.
const CHUNK: u64 = 64 << 10;
const KEPT_ERRORS: usize = 2048;
/// How often to look for the exit where no descriptor announces it.
const EXIT_POLL: Duration = Duration::from_millis(2);
/// Bounds the wait for a pipe that an escaped process keeps open after a cancellation.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

#[derive(Clone, Copy)]
pub(super) enum Stop {
    Exited,
    TimedOut,
    /// Too much output on the stream of this name.
    Flooded(&'static str),
}

pub(super) struct Exchange {
    pub output: Vec<u8>,
    /// The end of standard error.
    pub errors: Vec<u8>,
    error_bytes: u64,
    /// Read from the input, not yet taken by the program.
    unsent: Vec<u8>,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
}

impl Exchange {
    /// Returns when the program is done or past a limit. The child is left unreaped.
    pub fn run(
        child: &mut Child,
        mut input: impl Read,
        &Program { timeout, max_output, .. }: &Program,
        cancel: &Cancel,
    ) -> io::Result<(Stop, Self)> {
        let deadline = Instant::now() + timeout;
        let process = Pid::from_child(child);
        let notice = exit_notice(process);
        let mut exchange = Self::take_pipes(child)?;
        loop {
            exchange.feed(&mut input)?;
            // Asked before collecting, so that all the program wrote before its exit is seen.
            let succeeded = exit_of(process)?;
            exchange.collect()?;
            let left = deadline.saturating_duration_since(Instant::now());
            let stop = if exchange.output.len() as u64 > max_output {
                Stop::Flooded("standard output")
            } else if exchange.error_bytes > max_output {
                Stop::Flooded("standard error")
            } else if succeeded.is_some_and(|ok| !ok || exchange.stdout.is_none())
                || cancel.is_raised()
            {
                Stop::Exited
            } else if left.is_zero() {
                Stop::TimedOut
            } else {
                let longest = if notice.is_some() { LONGEST_WAIT } else { EXIT_POLL };
                exchange
                    .wait(notice.as_ref().filter(|_| succeeded.is_none()), left.min(longest))?;
                continue;
            };
            return Ok((stop, exchange));
        }
    }

    fn take_pipes(child: &mut Child) -> io::Result<Self> {
        let exchange = Self {
            output: Vec::new(),
            errors: Vec::new(),
            error_bytes: 0,
            unsent: Vec::new(),
            stdin: child.stdin.take(),
            stdout: child.stdout.take(),
            stderr: child.stderr.take(),
        };
        exchange.open_pipes().try_for_each(|(pipe, _)| ioctl_fionbio(pipe, true))?;
        Ok(exchange)
    }

    fn open_pipes(&self) -> impl Iterator<Item = (BorrowedFd<'_>, PollFlags)> {
        let stdin = self.stdin.iter().map(|pipe| (pipe.as_fd(), PollFlags::OUT));
        let stdout = self.stdout.iter().map(|pipe| (pipe.as_fd(), PollFlags::IN));
        let stderr = self.stderr.iter().map(|pipe| (pipe.as_fd(), PollFlags::IN));
        stdin.chain(stdout).chain(stderr)
    }

    fn feed(&mut self, input: &mut impl Read) -> io::Result<()> {
        let Some(stdin) = &mut self.stdin else { return Ok(()) };
        if self.unsent.is_empty() && input.take(CHUNK).read_to_end(&mut self.unsent)? == 0 {
            self.stdin = None;
            return Ok(());
        }
        match stdin.write(&self.unsent) {
            Ok(sent) => _ = self.unsent.drain(..sent),
            Err(error) if error.kind() == io::ErrorKind::WouldBlock => {}
            // A program need not read all of its input.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => self.stdin = None,
            Err(error) => return Err(error),
        }
        Ok(())
    }

    fn collect(&mut self) -> io::Result<()> {
        drain(&mut self.stdout, &mut self.output)?;
        self.error_bytes += drain(&mut self.stderr, &mut self.errors)?;
        self.errors.drain(..self.errors.len().saturating_sub(KEPT_ERRORS));
        Ok(())
    }

    fn wait(&self, exit_notice: Option<&OwnedFd>, longest: Duration) -> io::Result<()> {
        let exit = exit_notice.map(|notice| (notice.as_fd(), PollFlags::IN));
        let awaited = self.open_pipes().chain(exit);
        let mut awaited: Vec<_> =
            awaited.map(|(fd, flags)| PollFd::from_borrowed_fd(fd, flags)).collect();
        match poll(&mut awaited, Timespec::try_from(longest).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// Moves at most one chunk from a pipe, and closes the pipe at its end.
fn drain(pipe: &mut Option<impl Read>, into: &mut Vec<u8>) -> io::Result<u64> {
    let Some(open) = pipe else { return Ok(0) };
    let before = into.len();
    match open.take(CHUNK).read_to_end(into) {
        Ok(length) if (length as u64) < CHUNK => *pipe = None,
        Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
        _ => {}
    }
    Ok((into.len() - before) as u64)
}

/// Whether the process succeeded, once it has ended.
fn exit_of(process: Pid) -> io::Result<Option<bool>> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    Ok(waitid(WaitId::Pid(process), options)?.map(|status| status.exit_status() == Some(0)))
}
