//! Starting a program, collecting what it writes, and ending it. One thread serves both pipes, so
//! neither can jam.

use std::ffi::OsStr;
use std::io::{self, PipeReader, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::process::ExitStatus;
use std::time::{Duration, Instant};

use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::io::{Errno, ioctl_fionbio};
use rustix::process::{Pid, PidfdFlags, Signal, WaitId, WaitIdOptions, pidfd_open, waitid};

use super::Program;
use super::files::scratch_error;
use super::output::{Collector, Output};
use super::scratch::Scratch;
use crate::activity;
use crate::cancel::Cancel;
use crate::error::{Step, remedy_for_resources};
use crate::sys::process::{Launch, ProcessGroup, TIME_TO_CLEAN_UP};
use crate::text::escape_path;

/// The size of a pipe on Linux.
const CHUNK: u64 = 64 << 10;
const KEPT_MESSAGES: usize = 2048;
/// How often to look for the exit where no descriptor announces it.
const EXIT_POLL: Duration = Duration::from_millis(2);
/// How often to look for a cancel.
const LONGEST_WAIT: Duration = Duration::from_millis(100);

/// Why a run is over.
#[derive(Clone, Copy)]
pub(super) enum Stop {
    Exited,
    TimedOut,
    /// It has succeeded, but its standard output was still open at the timeout.
    OutputLeftOpen,
    /// Too much output on the stream of this name.
    Flooded(&'static str),
    /// Its output folder has too many files or levels.
    TooManyFiles,
}

/// Where a run leaves its answer. Unless that is standard output, all that it prints is messages.
#[derive(Clone, Copy)]
pub(super) enum AnswerIn<'a> {
    Stdout,
    /// The file or folder of this name.
    Scratch(&'a Scratch, &'a OsStr),
    /// The hook and checkers give no answer.
    Nothing,
}

/// A run that is over.
pub(super) struct Ended {
    pub stop: Stop,
    pub status: ExitStatus,
    /// Its standard output, which is empty unless that is the answer.
    pub stdout: Collector,
    /// The end of its messages.
    pub messages: Vec<u8>,
    /// The start of its messages on standard output, and of those on standard error.
    pub message_starts: [Vec<u8>; 2],
}

/// The pipes of a running program, and what has come out of them.
pub(super) struct Exchange<'a> {
    answer_in: AnswerIn<'a>,
    output: Collector,
    messages: Vec<u8>,
    message_starts: [Vec<u8>; 2],
    message_bytes: u64,
    stdout: Option<PipeReader>,
    stderr: Option<PipeReader>,
}

impl<'a> Exchange<'a> {
    /// Runs a program until it is done or past a limit, and ends what is left of it.
    pub fn run(
        program: &Program,
        launch: Launch,
        answer_in: AnswerIn<'a>,
        cancel: &Cancel,
    ) -> io::Result<Ended> {
        if !program.may_start {
            let name = escape_path(program.arguments[0].as_ref());
            let why = format!("`{name}` is from a config.toml that was only found in this folder");
            return Err(io::Error::other(Step::TrustProgram.failed(io::Error::other(why))));
        }
        let (mut group, pipes) = ProcessGroup::start(&program.executable(), launch)
            .map_err(|error| start_error(program, error))?;
        let [stdout, stderr] = pipes.map(Some);
        let (output, messages, message_starts, message_bytes) = Default::default();
        let mut exchange =
            Self { answer_in, output, messages, message_starts, message_bytes, stdout, stderr };
        let stop = exchange.run_to_end(group.id(), program, cancel);
        // A client such as `srun` or `docker run` has to be told, or its work goes on elsewhere.
        if !matches!(stop, Ok(Stop::Exited)) {
            exchange.terminate(&mut group);
        }
        let status = group.kill()?;
        // A run that was cut short may be repeated, and must not meet its own remains then.
        if !matches!(stop, Ok(Stop::Exited)) || status.code().is_none() {
            group.kill_descendants();
        }
        let Self { output: stdout, messages, message_starts, .. } = exchange;
        Ok(Ended { stop: stop?, status, stdout, messages, message_starts })
    }

    fn run_to_end(&mut self, process: Pid, program: &Program, cancel: &Cancel) -> io::Result<Stop> {
        self.open_pipes().try_for_each(|pipe| ioctl_fionbio(pipe, true))?;
        let exit_notice = pidfd_open(process, PidfdFlags::empty()).ok();
        let longest_wait = if exit_notice.is_some() { LONGEST_WAIT } else { EXIT_POLL };
        let mut time_left = program.timeout;
        let mut next_measuring = Instant::now() + LONGEST_WAIT / 4;
        loop {
            let started = Instant::now();
            // Asked before collecting, so that all the program wrote before its exit is seen.
            let succeeded = exit_of(process, program)?;
            self.collect()?;
            cancel.check()?;
            self.output.spill().map_err(scratch_error)?;
            if let AnswerIn::Scratch(scratch, name) = self.answer_in
                && started >= next_measuring
            {
                match Output::size_so_far(scratch, name) {
                    None => return Ok(Stop::TooManyFiles),
                    Some(size) if size > program.max_output => {
                        return Ok(Stop::Flooded("its output"));
                    }
                    Some(_) => {}
                }
                // A large folder takes long to measure.
                next_measuring = started + 10 * started.elapsed();
            }
            let is_answer_open =
                matches!(self.answer_in, AnswerIn::Stdout) && self.stdout.is_some();
            if self.output.size() > program.max_output {
                return Ok(Stop::Flooded("standard output"));
            } else if self.message_bytes > program.max_output {
                return Ok(Stop::Flooded("standard error"));
            } else if succeeded.is_some_and(|succeeded| !succeeded || !is_answer_open) {
                return Ok(Stop::Exited);
            } else if time_left.is_zero() {
                return Ok(if succeeded.is_some() { Stop::OutputLeftOpen } else { Stop::TimedOut });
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

    /// Sends SIGTERM, and gives the group time to clean up.
    fn terminate(&mut self, group: &mut ProcessGroup) {
        group.signal(Signal::TERM);
        let deadline = Instant::now() + TIME_TO_CLEAN_UP;
        while !group.has_ended() && Instant::now() < deadline {
            _ = self.collect();
            self.output.bytes.clear();
            std::thread::sleep(EXIT_POLL);
        }
    }

    fn open_pipes(&self) -> impl Iterator<Item = &PipeReader> {
        self.stdout.iter().chain(&self.stderr)
    }

    fn collect(&mut self) -> io::Result<()> {
        let pipes = [&mut self.stdout, &mut self.stderr].into_iter().zip(&mut self.message_starts);
        for (index, (pipe, start)) in pipes.enumerate() {
            if index == 0 && matches!(self.answer_in, AnswerIn::Stdout) {
                drain(pipe, &mut self.output.bytes)?;
                continue;
            }
            let before = self.messages.len();
            self.message_bytes += drain(pipe, &mut self.messages)?;
            start.extend(self.messages[before..].iter().take(KEPT_MESSAGES - start.len()));
        }
        self.messages.drain(..self.messages.len().saturating_sub(KEPT_MESSAGES));
        Ok(())
    }

    fn wait(&self, exit_notice: Option<&OwnedFd>, longest: Duration) -> io::Result<()> {
        let awaited = self.open_pipes().map(AsFd::as_fd).chain(exit_notice.map(AsFd::as_fd));
        let mut awaited: Vec<_> =
            awaited.map(|fd| PollFd::from_borrowed_fd(fd, PollFlags::IN)).collect();
        match poll(&mut awaited, Timespec::try_from(longest).ok().as_ref()) {
            Ok(_) | Err(Errno::INTR) => Ok(()),
            Err(error) => Err(error.into()),
        }
    }
}

/// The error of a failed start. It names the program, unless a lack of resources is to blame.
fn start_error(program: &Program, mut error: io::Error) -> io::Error {
    if remedy_for_resources(&error).is_none() {
        let name = escape_path(program.arguments[0].as_ref());
        error = io::Error::new(error.kind(), format!("{name}: {error}"));
    }
    io::Error::other(Step::RunProgram.failed(error))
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
fn exit_of(process: Pid, program: &Program) -> io::Result<Option<bool>> {
    let options = WaitIdOptions::EXITED | WaitIdOptions::NOHANG | WaitIdOptions::NOWAIT;
    let status = waitid(WaitId::Pid(process), options)?;
    Ok(status.map(|status| status.exit_status().is_some_and(|code| program.is_success(code))))
}
