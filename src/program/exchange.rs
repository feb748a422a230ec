//! Feeding a running program and collecting what it writes, on one thread, so no pipe can jam.

use std::io::{self, Read, Write};
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::process::{Child, ChildStderr, ChildStdin, ChildStdout};
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, waitid};

use super::files::{RunFiles, scratch_error};
use super::output::{Collector, Output};
use super::{OutputMode, Program};
use crate::activity;
use crate::cancel::Cancel;
use crate::sys::process::{ProcessGroup, TIME_TO_CLEAN_UP};

/// The size of a pipe on Linux.
const CHUNK: u64 = 64 << 10;
const KEPT_ERRORS: usize = 2048;
/// How often to look for the exit where no descriptor announces it.
const EXIT_POLL: Duration = Duration::from_millis(2);
/// How often to look for a cancel.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// Why a run is over.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Exited,
    TimedOut,
    /// Too much output on the stream of this name.
    Flooded(&'static str),
}

/// The three pipes of a running program, and what has come out of them.
pub(super) struct Exchange {
    pub output: Collector,
    /// Where the answer is a file or a folder, standard output is only more messages.
    answers_on_stdout: bool,
    /// The end of its messages.
    pub errors: Vec<u8>,
    error_bytes: u64,
    /// Read from the input, not yet taken by the program.
    unsent: Vec<u8>,
    stdin: Option<ChildStdin>,
    stdout: Option<ChildStdout>,
    stderr: Option<ChildStderr>,
}

impl Exchange {
    /// Returns when the program is done or past a limit. Its group is left for the caller to kill.
    pub fn run(
        group: &mut ProcessGroup,
        input: impl Read,
        program: &Program,
        files: Option<&RunFiles>,
        cancel: &Cancel,
    ) -> io::Result<(Stop, Self)> {
        let mut exchange =
            Self::take_pipes(&mut group.leader, program.output == OutputMode::Stdout)?;
        match exchange.run_to_end(group.id(), input, program, files, cancel) {
            Ok(stop) => Ok((stop, exchange)),
            Err(error) => {
                exchange.terminate(group);
                Err(error)
            }
        }
    }

    fn run_to_end(
        &mut self,
        process: Pid,
        mut input: impl Read,
        &Program { timeout, max_output, .. }: &Program,
        files: Option<&RunFiles>,
        cancel: &Cancel,
    ) -> io::Result<Stop> {
        let exit_notice = pidfd_open(process, PidfdFlags::empty()).ok();
        let longest_wait = if exit_notice.is_some() { LONGEST_WAIT } else { EXIT_POLL };
        let mut time_left = timeout;
        let mut next_measuring = Instant::now() + LONGEST_WAIT / 4;
        loop {
            // Only the program's own time counts, so the clock starts after reading the input.
            self.feed(&mut input)?;
            let started = Instant::now();
            // Asked before collecting, so that all the program wrote before its exit is seen.
            let succeeded = exit_of(process)?;
            self.collect()?;
            cancel.check()?;
            self.output.spill().map_err(scratch_error)?;
            if let Some(RunFiles { scratch, output: Some(name), .. }) =
                files.filter(|_| started >= next_measuring)
            {
                if Output::size_so_far(scratch, name) > max_output {
                    return Ok(Stop::Flooded("its output"));
                }
                // A large folder takes long to measure.
                next_measuring = started + 10 * started.elapsed();
            }
            if self.output.size() > max_output {
                return Ok(Stop::Flooded("standard output"));
            } else if self.error_bytes > max_output {
                return Ok(Stop::Flooded("standard error"));
            } else if succeeded
                .is_some_and(|ok| !ok || self.stdout.is_none() || !self.answers_on_stdout)
            {
                return Ok(Stop::Exited);
            } else if time_left.is_zero() {
                return Ok(Stop::TimedOut);
            }
            let awaited_exit = exit_notice.as_ref().filter(|_| succeeded.is_none());
            self.wait(awaited_exit, time_left.min(longest_wait))?;
            // A round that took much longer than its wait means that dropsolve was suspended.
            let took = started.elapsed();
            time_left =
                time_left.saturating_sub(if took > 2 * LONGEST_WAIT { LONGEST_WAIT } else { took });
            activity::note_progress();
        }
    }

    /// Gives the group time to clean up. Its input stays open, or it would look complete.
    fn terminate(&mut self, group: &mut ProcessGroup) {
        group.signal(Signal::TERM);
        let deadline = Instant::now() + TIME_TO_CLEAN_UP;
        while !group.has_ended() && Instant::now() < deadline {
            _ = self.collect();
            self.output.bytes.clear();
            std::thread::sleep(EXIT_POLL);
        }
    }

    fn take_pipes(child: &mut Child, answers_on_stdout: bool) -> io::Result<Self> {
        let exchange = Self {
            output: Collector::default(),
            answers_on_stdout,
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
        match self.answers_on_stdout {
            true => _ = drain(&mut self.stdout, &mut self.output.bytes)?,
            false => self.error_bytes += drain(&mut self.stdout, &mut self.errors)?,
        }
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
