//! The hook's thread: read the next record, offer it until the hook takes it, move the cursor.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crossbeam_channel::{Receiver, never, select};

use super::{Cursor, HookState};
use crate::backoff::Backoff;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::history::{Follower, History, Record};
use crate::input::InputPath;
use crate::outbox::preview;
use crate::outcome::SolveError;
use crate::program::Program;
use crate::sys::locked;

const RETRIES: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(8) };
/// After so many failures in a row, `--once` stops waiting for the hook.
const FAILURES_UNTIL_STALLED: u8 = 4;
/// A larger gap is not reported as missed records: numbers jump when a start cannot read the
/// history.
const LARGEST_GAP: u64 = 1 << 32;
/// A hook that is this late with a record gets a warning.
const LATE: Duration = Duration::from_secs(60);

/// After a reload, the hook of the earlier outbox may still be catching up.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// The thread is to end.
pub(super) struct Ended;

pub(super) struct Runner {
    pub state: Arc<HookState>,
    pub history: History,
    pub reloaded: Receiver<()>,
    pub stop: Cancel,
}

impl Runner {
    pub fn run(self) -> Result<(), Ended> {
        let segments = self.history.segments();
        if let Some(stored) = self.until_readable(|| Cursor::read(segments))? {
            self.state.after.store(stored.after, Ordering::SeqCst);
        }
        let mut follower = Follower::new(segments.clone(), self.state.after.load(Ordering::SeqCst));
        let mut is_late = false;
        loop {
            self.await_program()?;
            let (before, written) = (follower.after, self.history.last_written());
            // The cursor is saved on every round, since someone may have deleted the history's
            // folder.
            self.save_cursor(before);
            let Some(record) = self.until_readable(|| follower.next())? else {
                if before < written {
                    self.note_missed(written - before);
                    follower.after = written;
                } else {
                    is_late = false;
                    self.wait(self.history.has_grown(), None)?;
                }
                continue;
            };
            self.note_missed(follower.after - before - 1);
            if !is_late && record.time.elapsed().is_ok_and(|age| age > LATE) {
                log::warn!("the hook is over a minute behind the results");
                is_late = true;
            }
            self.deliver(&record, follower.after)?;
        }
    }

    /// Offers a record until the hook takes it. It never gives up, since the hook's consumer may
    /// only be down for a while.
    fn deliver(&self, record: &Record, number: u64) -> Result<(), Ended> {
        // Any earlier records that the history has lost are already counted as missed.
        self.state.after.store(number - 1, Ordering::SeqCst);
        let mut failures = 0;
        while let Err(error) = self.offer(&*self.await_program()?, record, number) {
            self.stop.check().map_err(|_| Ended)?;
            self.note_error(record.input.clone(), Step::RunHook, error);
            let delay = RETRIES.next(&mut failures);
            self.state.is_stalled.store(failures >= FAILURES_UNTIL_STALLED, Ordering::SeqCst);
            self.wait(&never(), Some(delay))?;
        }
        self.state.is_stalled.store(false, Ordering::SeqCst);
        Ok(())
    }

    /// Runs the hook once. It counts as running until the cursor has moved, so that a stop waits.
    fn offer(&self, program: &Program, record: &Record, number: u64) -> io::Result<()> {
        let _one_at_a_time = locked(&ONE_AT_A_TIME);
        self.state.is_running.store(true, Ordering::SeqCst);
        let taken = self.stop.check().and_then(|()| {
            program.run_as_hook(&record.json_line(), &self.stop).map_err(with_last_words)
        });
        if taken.is_ok() {
            self.save_cursor(number);
        }
        self.state.is_running.store(false, Ordering::SeqCst);
        taken
    }

    fn save_cursor(&self, after: u64) {
        let error = Cursor { after }.write(self.history.segments()).err();
        *locked(&self.state.last_error) =
            error.map(|error| (InputPath::root(), Step::FollowHistory.failed(error)));
        self.state.after.store(after, Ordering::SeqCst);
    }

    fn until_readable<T>(&self, mut read: impl FnMut() -> io::Result<T>) -> Result<T, Ended> {
        loop {
            match read() {
                Ok(value) => {
                    if self.state.is_stalled.swap(false, Ordering::SeqCst) {
                        *locked(&self.state.last_error) = None;
                    }
                    return Ok(value);
                }
                Err(error) => self.note_error(InputPath::root(), Step::FollowHistory, error),
            }
            self.state.is_stalled.store(true, Ordering::SeqCst);
            self.wait(self.history.has_grown(), Some(RETRIES.first))?;
        }
    }

    /// Waits while the settings in force have no hook.
    fn await_program(&self) -> Result<Arc<Program>, Ended> {
        loop {
            // Discard the reload's signal, since the program that it set is read next.
            _ = self.reloaded.try_recv();
            if let Some(program) = locked(&self.state.program).clone() {
                return Ok(program);
            }
            self.wait(&never(), None)?;
        }
    }

    fn note_missed(&self, count: u64) {
        if (1..LARGEST_GAP).contains(&count) {
            log::warn!(
                "the hook has missed {count} of the records, which the history no longer has; \
                 if it is slow, raise `watch.history_size`"
            );
            self.state.missed.fetch_add(count, Ordering::SeqCst);
        }
    }

    fn note_error(&self, input: InputPath, step: Step, error: io::Error) {
        *locked(&self.state.last_error) = Some((input, step.failed(error)));
    }

    /// Waits for the event, a reload or the end of the delay.
    fn wait(&self, event: &Receiver<()>, delay: Option<Duration>) -> Result<(), Ended> {
        select! {
            recv(self.reloaded) -> reloaded => reloaded.map_err(|_| Ended),
            recv(event) -> _ => Ok(()),
            recv(delay.map_or_else(never, crossbeam_channel::after)) -> _ => Ok(()),
        }
    }
}

/// Why a run of the hook failed, with the last line that it printed.
fn with_last_words(error: SolveError) -> io::Error {
    match error {
        SolveError::Env(error) => error,
        SolveError::Input(error) => {
            let stderr = error.stderr();
            let last_line = stderr.as_ref().and_then(|lines| lines.lines().last());
            let said = last_line.map(|line| format!(" ({})", preview(line.as_bytes())));
            io::Error::other(format!("{error}{}", said.unwrap_or_default()))
        }
    }
}
