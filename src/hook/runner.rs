//! The hook's thread.
//!
//! A record that the hook refuses is tried again in rounds, and never given up, since the hook's consumer
//! may be down. Later records wait for it, but not for ever: the hook may be unable to take just
//! that one. So after a few rounds, each round ends by trying the next record too.

use std::io;
use std::sync::atomic::Ordering;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use crossbeam_channel::{Receiver, never, select};

use super::Cursor;
use super::HookState;
use crate::backoff::Backoff;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::history::Follower;
use crate::history::{History, Record};
use crate::input::InputPath;
use crate::outbox::preview;
use crate::outcome::SolveError;
use crate::program::Program;
use crate::sys::locked;

const RETRIES: Backoff =
    Backoff { first: Duration::from_millis(500), longest: Duration::from_secs(8) };
/// Between rounds, while the hook takes other records.
const SET_ASIDE_DELAY: Duration = Duration::from_secs(60);
const ROUNDS_BEFORE_PASSING: u32 = 3;
/// With so many refused records, no later one is tried.
const MOST_REFUSED: usize = 20;
/// A larger gap is no count of records: numbers jump when a start cannot read the history.
const LARGEST_GAP: u64 = 1 << 32;
/// A hook that is this late with a record gets a warning.
const LATE: Duration = Duration::from_secs(60);

/// After a reload, the hook of the earlier outbox may still be catching up.
static ONE_AT_A_TIME: Mutex<()> = Mutex::new(());

/// Whether records that have not been tried may go to the hook.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Flow {
    Open,
    /// Only one that is there now: by the time another comes, the hook may take the refused ones.
    TryOne,
    Closed,
}

/// The thread is to end.
pub(super) struct Ended;

pub(super) struct Runner {
    follower: Follower,
    state: Arc<HookState>,
    history: History,
    reloaded: Receiver<()>,
    stop: Cancel,
    /// With their numbers, oldest first.
    refused: Vec<(u64, Record)>,
    /// Since the hook last took a record.
    rounds: u32,
    next_round: Instant,
    flow: Flow,
    is_late: bool,
}

impl Runner {
    pub fn new(
        state: Arc<HookState>,
        history: History,
        reloaded: Receiver<()>,
        stop: Cancel,
    ) -> Self {
        let follower = Follower::new(history.segments().clone(), locked(&state.cursor).after);
        Self {
            follower,
            state,
            history,
            reloaded,
            stop,
            refused: Vec::new(),
            rounds: 0,
            next_round: Instant::now(),
            flow: Flow::Open,
            is_late: false,
        }
    }

    pub fn run(mut self) -> Result<(), Ended> {
        while let Err(error) = self.resume() {
            self.await_history(error, self.history.last_written())?;
        }
        loop {
            let (program, written) =
                (locked(&self.state.program).clone(), self.history.last_written());
            match program {
                None => self.wait(None)?,
                Some(program) if !self.refused.is_empty() && self.next_round <= Instant::now() => {
                    self.retry_refused(&program)?;
                }
                Some(program)
                    if self.flow != Flow::Closed && self.read_on(&program, written)? => {}
                Some(_) => {
                    if self.flow == Flow::Open || self.rounds >= ROUNDS_BEFORE_PASSING {
                        self.state.tried.store(written, Ordering::SeqCst);
                    }
                    self.wait((!self.refused.is_empty()).then_some(self.next_round))?;
                }
            }
        }
    }

    /// Goes to the stored cursor, and reads the records that the hook refused in an earlier run.
    fn resume(&mut self) -> io::Result<()> {
        let segments = self.history.segments();
        let stored = Cursor::read(segments)?;
        let Cursor { after, refused: numbers } =
            stored.clone().unwrap_or_else(|| locked(&self.state.cursor).clone());
        let mut refused = Vec::new();
        if let Some(first) = numbers.first() {
            let mut follower = Follower::new(segments.clone(), first.saturating_sub(1));
            while Some(&follower.after) < numbers.last()
                && let Some(record) = follower.next()?
            {
                refused
                    .extend(numbers.contains(&follower.after).then_some((follower.after, record)));
            }
        }
        self.note_missed(numbers.len().saturating_sub(refused.len()) as u64);
        self.flow = if refused.is_empty() { Flow::Open } else { Flow::Closed };
        (self.follower, self.refused) = (Follower::new(segments.clone(), after), refused);
        match stored.filter(|_| numbers.is_empty()) {
            Some(cursor) => {
                *locked(&self.state.cursor) = cursor;
                *locked(&self.state.last_error) = None;
            }
            None => self.save(),
        }
        Ok(())
    }

    /// Pauses because the history cannot be read. It has reached `written`.
    fn await_history(&mut self, error: io::Error, written: u64) -> Result<(), Ended> {
        self.note_error(InputPath::root(), Step::FollowHistory, error);
        self.state.tried.store(written, Ordering::SeqCst);
        self.wait(Some(Instant::now() + RETRIES.first))
    }

    /// Tries the next record. Returns whether there was one. The history has reached `written`.
    fn read_on(&mut self, program: &Program, written: u64) -> Result<bool, Ended> {
        let before = self.follower.after;
        let record = match self.follower.next() {
            Ok(Some(record)) => record,
            Ok(None) => {
                if before < written {
                    self.note_missed(written - before);
                    self.follower.after = written;
                    self.save();
                }
                self.is_late = false;
                self.flow = if self.flow == Flow::TryOne { Flow::Closed } else { self.flow };
                return Ok(false);
            }
            Err(error) => return self.await_history(error, written).map(|()| true),
        };
        self.note_missed(self.follower.after - before - 1);
        if !self.is_late && record.time.elapsed().is_ok_and(|age| age > LATE) {
            log::warn!("the hook is over a minute behind the results");
            self.is_late = true;
        }
        if self.tell(program, &record)? {
            self.flow = Flow::Open;
        } else {
            if self.flow == Flow::Open {
                (self.rounds, self.next_round) = (0, Instant::now() + RETRIES.first);
            }
            self.refused.push((self.follower.after, record));
            self.flow = Flow::Closed;
        }
        self.save();
        Ok(true)
    }

    fn retry_refused(&mut self, program: &Program) -> Result<(), Ended> {
        self.rounds = self.rounds.saturating_add(1);
        let mut index = 0;
        while let Some((_, record)) = self.refused.get(index) {
            if self.tell(program, record)? {
                self.refused.remove(index);
                self.rounds = 0;
                self.save();
            } else {
                index += 1;
            }
        }
        let may_pass = self.rounds >= ROUNDS_BEFORE_PASSING && self.refused.len() < MOST_REFUSED;
        let delay = RETRIES.after(self.rounds);
        let (flow, delay) = match self.flow {
            Flow::Open => (Flow::Open, SET_ASIDE_DELAY),
            _ if self.refused.is_empty() => (Flow::Open, delay),
            _ if may_pass => (Flow::TryOne, delay),
            _ => (Flow::Closed, delay),
        };
        (self.flow, self.next_round) = (flow, Instant::now() + delay);
        Ok(())
    }

    /// Returns whether the hook has taken the record. If so, it counts as running until `save`, so
    /// that a stop waits for the cursor.
    fn tell(&self, program: &Program, record: &Record) -> Result<bool, Ended> {
        let _one_at_a_time = locked(&ONE_AT_A_TIME);
        self.state.is_running.store(true, Ordering::SeqCst);
        let result = self.stop.check().map_err(SolveError::Env);
        let error = match result.and_then(|()| program.run_as_hook(&record.json_line(), &self.stop))
        {
            Ok(()) => return Ok(true),
            Err(SolveError::Env(error)) => error,
            Err(SolveError::Input(error)) => {
                let stderr = error.stderr();
                let last_line = stderr.as_ref().and_then(|lines| lines.lines().last());
                let said = last_line.map(|line| format!(" ({})", preview(line.as_bytes())));
                io::Error::other(format!("{error}{}", said.unwrap_or_default()))
            }
        };
        self.state.is_running.store(false, Ordering::SeqCst);
        self.stop.check().map_err(|_| Ended)?;
        self.note_error(record.input.clone(), Step::RunHook, error);
        Ok(false)
    }

    fn save(&self) {
        let refused = self.refused.iter().map(|&(number, _)| number).collect();
        let cursor = Cursor { after: self.follower.after, refused };
        match cursor.write(self.history.segments()) {
            Ok(()) if self.refused.is_empty() => *locked(&self.state.last_error) = None,
            Ok(()) => {}
            Err(error) => self.note_error(InputPath::root(), Step::FollowHistory, error),
        }
        *locked(&self.state.cursor) = cursor;
        self.state.is_running.store(false, Ordering::SeqCst);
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

    /// Waits for a new record, a reload or the deadline.
    fn wait(&mut self, deadline: Option<Instant>) -> Result<(), Ended> {
        select! {
            recv(self.reloaded) -> reloaded => {
                reloaded.map_err(|_| Ended)?;
                self.next_round = Instant::now();
            }
            recv(self.history.has_grown()) -> _ => {}
            recv(deadline.map_or_else(never, crossbeam_channel::at)) -> _ => {}
        }
        Ok(())
    }
}
