//! One task on one file, up to the point where the committer takes over.

use std::fs::File;
use std::io;
use std::ops::ControlFlow::{Break, Continue};
use std::sync::Arc;
use std::time::{Instant, SystemTime};

use super::lanes::Lane;
use super::{Care, Ending, Hold, Setup, Solved, Task, Terms, Verdict};
use crate::engine::Problem;
use crate::error::{EnvError, Step};
use crate::input::{Digest, InputPath, NotInput, Receipt, Retired, check_depth};
use crate::outbox::{Change, Draft, Outbox, Staged, Stamp};
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::{Folder, Stat, writer_of};
use crate::text::escape_path;

pub(super) enum Next {
    End(Ending),
    Move(Lane),
    Commit(Box<Verdict>, Staged),
}

impl From<Ending> for Next {
    fn from(ending: Ending) -> Self {
        Self::End(ending)
    }
}

impl From<EnvError> for Next {
    fn from(fault: EnvError) -> Self {
        Self::End(fault.into())
    }
}

pub(super) fn run(setup: &Setup, lane: Lane, path: &InputPath, task: Task) -> Next {
    let cancel = &setup.engine.cancel;
    if cancel.is_raised() {
        return Ending::Cancelled.into();
    }
    // Each step returns early, through `Err`, with whatever comes next instead.
    let (Ok(next) | Err(next)) =
        setup.inputs.folder(path.folder()).map_err(unreadable).and_then(|folder| {
            let job = Job {
                setup,
                lane,
                path,
                folder,
                started: Instant::now(),
                start_time: SystemTime::now(),
            };
            match task {
                Task::Solve(terms) => job.solve(terms),
                Task::Retire(receipt) => job.retire(receipt),
            }
        });
    match next {
        Next::End(Ending::Blocked(_)) if cancel.is_raised() => Ending::Cancelled.into(),
        next => next,
    }
}

struct Job<'a> {
    setup: &'a Setup,
    lane: Lane,
    path: &'a InputPath,
    folder: Arc<Folder>,
    started: Instant,
    start_time: SystemTime,
}

/// Why a recognised input is not solved here and now.
enum Detour {
    Next(Next),
    /// An earlier verdict stands.
    Standing(Solved, Staged),
}

impl Job<'_> {
    fn solve(&self, terms: Terms) -> Result<Next, Next> {
        let (file, stat) = self.open(terms)?;
        let conflict = self.name_conflict()?;
        let engine = &self.setup.engine;
        let mut reader = engine.meter(&file);
        if self.setup.retires_inputs() {
            reader = reader.hashing();
        }

        let detour = |problem: &Arc<Problem>| self.detour(problem, stat, terms);
        let flow = match check_depth(self.path).err().or(conflict) {
            Some(failure) => Continue(Solved::failed(None, failure)),
            None => {
                engine.solve_unless(&mut reader, stat.size(), Some(self.path.as_path()), detour)?
            }
        };
        let (solved, standing) = match flow {
            Continue(solved) => (solved, None),
            Break(Detour::Standing(solved, staged)) => (solved, Some(staged)),
            Break(Detour::Next(next)) => return Err(next),
        };
        // A failed input is moved, never deleted, so one that is past a limit need not be read.
        let is_past_limit = solved.fails_as(InputErrorKind::Limit) || stat.size() > engine.max_size;
        let digest = if is_past_limit { Ok(None) } else { reader.digest() };
        if Stat::of(&file).map_err(unreadable)?.version() != stat.version() {
            return Err(Ending::Changed.into());
        }
        self.await_settling(terms, stat, &solved)?;

        let verdict = self.verdict(solved, stat, digest.map_err(unreadable)?, reader.bytes_read());
        match (&self.setup.outbox, standing) {
            (None, _) => Ok(Ending::Judged(verdict).into()),
            (Some(_), Some(staged)) => Ok(self.commit(verdict, staged)),
            (Some(outbox), None) => self.stage(outbox, verdict, stat, terms),
        }
    }

    /// Opens the input, if it is a regular file that may be read now, in this lane.
    fn open(&self, terms: Terms) -> Result<(File, Stat), Next> {
        let care = self.setup.care.as_ref();
        if let Some(care) = care {
            self.vet(care, terms)?;
        }
        let (file, stat) = self.folder.open_file(self.path.name()).map_err(unreadable)?;
        require_file(stat)?;
        if let Some((care, gate)) = care.zip(terms.gate)
            && let Some(hold) =
                gate.before_reading(care.patience, stat.version(), stat.size(), writer_of(&file))
        {
            return Err(held(hold, stat));
        }
        if self.lane.is_too_quick_for(stat.size()) {
            return Err(Next::Move(Lane::Large));
        }
        Ok((file, stat))
    }

    /// What a walk has seen to for a batch. The daemon's paths also come from events, claims and
    /// the time before a reload, so they may be ignored by now, or a device that must not be opened.
    fn vet(&self, care: &Care, terms: Terms) -> Result<(), Next> {
        if terms.recover {
            let recovered = care.retirement.recover(&self.folder, self.path);
            recovered.map_err(|error| Step::Retire.failed(error))?;
        }
        if !care.rules.reaches(self.path.as_path()) {
            return Err(Ending::Gone.into());
        }
        let stat = self.folder.stat(self.path.name()).map_err(unreadable)?.ok_or(Ending::Gone)?;
        match care.rules.excludes_file(self.path.as_path()) {
            Some(reason) => Err(Ending::NotInput(reason).into()),
            None => Ok(require_file(stat)?),
        }
    }

    fn name_conflict(&self) -> Result<Option<InputError>, Next> {
        let rival = present_rival(self.setup, self.path).map_err(unreadable)?;
        Ok(rival.map(|rival| {
            let rival = escape_path(rival.name().as_ref());
            InputError::new(
                InputErrorKind::Conflict,
                format!("its answer would have the same name as that of {rival}"),
            )
            .with_hint("rename one of the two, or set naming = \"append\"")
        }))
    }

    /// Programs are slow and may have effects, so one runs only if its answer would be used.
    fn detour(&self, problem: &Arc<Problem>, stat: Stat, terms: Terms) -> Option<Detour> {
        let program = problem.program()?;
        if let Some(hold) =
            terms.gate.and_then(|gate| gate.before_publishing(stat.version(), Some(false)))
        {
            return Some(Detour::Next(held(hold, stat)));
        }
        if self.lane == Lane::Programs {
            return None;
        }
        let standing = self.setup.outbox.as_ref().filter(|_| terms.reuse).and_then(|outbox| {
            let time = program.last_change()?.max(stat.changed());
            outbox.standing_verdict(self.path, stamp(problem, stat, time))
        });
        Some(standing.map_or(Detour::Next(Next::Move(Lane::Programs)), |(outcome, staged)| {
            Detour::Standing(
                Solved { problem: Some(Arc::clone(problem)), outcome, is_whole: false },
                staged,
            )
        }))
    }

    fn await_settling(&self, terms: Terms, stat: Stat, solved: &Solved) -> Result<(), Next> {
        let Some((care, gate)) = self.setup.care.as_ref().zip(terms.gate) else { return Ok(()) };
        // A file that stayed the same through a long solve has settled meanwhile.
        if self.started.elapsed() >= care.patience.settle {
            return Ok(());
        }
        let whole = solved.outcome.is_ok().then_some(solved.is_whole);
        gate.before_publishing(stat.version(), whole).map_or(Ok(()), |hold| Err(held(hold, stat)))
    }

    fn verdict(
        &self,
        solved: Solved,
        stat: Stat,
        digest: Option<Digest>,
        bytes_read: u64,
    ) -> Box<Verdict> {
        let receipt = Receipt { version: stat.version(), digest, failed: solved.outcome.is_err() };
        Box::new(Verdict {
            solved,
            change: Change::Unchanged,
            receipt,
            bytes_read,
            took: self.started.elapsed(),
        })
    }

    fn stage(
        &self,
        outbox: &Outbox,
        mut verdict: Box<Verdict>,
        stat: Stat,
        terms: Terms,
    ) -> Result<Next, Next> {
        let try_stage = |solved: &Solved| {
            let by_program = solved.problem.as_ref().filter(|problem| {
                problem.program().is_some() && !solved.fails_as(InputErrorKind::Conflict)
            });
            // Stamped with the start, so that whatever changed during the run counts as newer.
            let stamp = by_program.map(|problem| stamp(problem, stat, self.start_time));
            let (problem, outcome) = (solved.problem_name(), &solved.outcome);
            let draft = Draft { input: self.path, problem, outcome, rewrite: terms.rewrite, stamp };
            outbox.stage(&draft).map_err(|error| Step::Write.failed(error))
        };
        let staged = match try_stage(&verdict.solved)? {
            Ok(staged) => staged,
            Err(conflict) => {
                (verdict.solved.outcome, verdict.receipt.failed) = (Err(conflict.into()), true);
                // A failure file beside the user's own answer would itself be in the way later.
                if outbox.spares_existing {
                    return Ok(Ending::Judged(verdict).into());
                }
                let no_place_at_all = |_| Step::Write.failed(io::ErrorKind::IsADirectory.into());
                try_stage(&verdict.solved)?.map_err(no_place_at_all)?
            }
        };
        verdict.solved.shorten();
        verdict.change = staged.change.clone();
        Ok(self.commit(verdict, staged))
    }

    /// A result that is in place already needs its flush only before its input is retired.
    fn commit(&self, verdict: Box<Verdict>, staged: Staged) -> Next {
        let is_dry_run = self.setup.outbox.as_ref().is_some_and(|outbox| outbox.run.is_none());
        if is_dry_run || !(staged.has_effect() || self.setup.retires_inputs()) {
            return Ending::Judged(verdict).into();
        }
        Next::Commit(verdict, staged)
    }

    fn retire(&self, receipt: Receipt) -> Result<Next, Next> {
        let Some(care) = &self.setup.care else { return Ok(Ending::Cancelled.into()) };
        let size =
            self.folder.stat(self.path.name()).map_err(unreadable)?.map_or(0, |stat| stat.size());
        if self.lane.is_too_quick_for(size) {
            return Err(Next::Move(Lane::Large));
        }
        let retired =
            care.retirement.retire(&self.folder, self.path, receipt, &self.setup.engine.cancel);
        Ok(Next::End(match retired.map_err(|error| Step::Retire.failed(error))? {
            Retired::Done => Ending::Retired,
            Retired::Changed => Ending::Changed,
            Retired::Gone => Ending::Gone,
        }))
    }
}

/// The input beside this one that has the better right to its answer's name.
pub(super) fn present_rival(setup: &Setup, path: &InputPath) -> io::Result<Option<InputPath>> {
    let rival = setup.outbox.as_ref().and_then(|outbox| outbox.style.rival_of(path.name()));
    let Some(rival) = rival.map(|name| path.sibling(&name)) else { return Ok(None) };
    Ok(setup.inputs.stat(rival.as_path())?.is_some_and(|stat| stat.is_file()).then_some(rival))
}

fn stamp(problem: &Problem, input: Stat, time: SystemTime) -> Stamp<'_> {
    Stamp { problem: &problem.name, input: input.portable_version(), time }
}

fn require_file(stat: Stat) -> Result<(), Ending> {
    match stat {
        _ if stat.is_file() => Ok(()),
        _ if stat.is_folder() => Err(Ending::Gone),
        _ if stat.is_link() => Err(Ending::NotInput(NotInput::Link)),
        _ => Err(Ending::NotInput(NotInput::Special)),
    }
}

fn held(hold: Hold, stat: Stat) -> Next {
    Ending::Held(hold, stat.version()).into()
}

fn unreadable(error: io::Error) -> Next {
    match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => Ending::Gone.into(),
        _ => Step::Read.failed(error).into(),
    }
}
