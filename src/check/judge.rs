//! The status of one test.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use super::compare::difference;
use super::suite::Test;
use super::tokens::is_blank;
use crate::batch::{Task, TaskResult};
use crate::cancel::Cancel;
use crate::engine::{Digest, SolveOptions, Solved};
use crate::error::Step;

use crate::input::InputPath;
use crate::outbox::{Body, Format};
use crate::outcome::Answer;
use crate::pipeline::{Abort, Reading};
use crate::program::Checker;
use crate::report::{Comparison, Excerpt, Leniency, Remedy, Row, RowStatus};
use crate::sys::{Stat, locked, utf8_prefix};
use crate::text::{decoded, escape_path, unicode};

/// How much of an expected answer a table holds.
const EXPECTED_BYTES: usize = 1024;

/// What decides whether an answer is right.
pub(crate) enum MatchRule {
    Tokens(Leniency),
    Checker(Box<Checker>),
}

impl MatchRule {
    /// Whether numbers must match exactly, because neither a tolerance nor a checker was given.
    pub(super) fn is_exact(&self) -> bool {
        matches!(self, Self::Tokens(Leniency { tolerance: None, .. }))
    }
}

pub(super) struct Judge {
    /// The absolute path of the inputs' root.
    pub root: PathBuf,
    /// The tests that are under way.
    pub tests: Mutex<BTreeMap<InputPath, Test>>,
    pub match_rule: MatchRule,
    /// Whether a table or a report wants every expected answer.
    pub keeps_expected: bool,
}

/// The outcome of comparing an answer with the expected ones.
struct Judgement {
    status: RowStatus,
    note: String,
    comparison: Comparison,
}

impl Judgement {
    fn new(status: RowStatus, note: impl Into<String>) -> Self {
        Self { status, note: note.into(), comparison: Comparison::default() }
    }
}

impl Judge {
    pub fn read_and_judge(&self, task: &Task) -> Result<TaskResult, Abort> {
        let row = match task.solve()? {
            (input, Reading::Solved(solved)) => self.row(task, &input.file, &solved),
            (_, Reading::NeedsProgram(run)) => return Ok(TaskResult::NeedsProgram(run)),
        };
        // A checker that was stopped has judged nothing.
        if row.status != RowStatus::Matched && task.tree.cancel.is_raised() {
            return Err(Abort::Cancelled);
        }
        Ok(TaskResult::Done(Box::new(row)))
    }

    fn row(&self, task: &Task, input: &File, solved: &Solved) -> Row {
        let (path, cancel) = (&task.path, &task.tree.cancel);
        let answers = self.answers_of(path);
        let Judgement { status, note, mut comparison } = match solved.outcome {
            Ok(_) => self.judge(path, solved, &answers, cancel),
            Err(_) => Judgement::new(RowStatus::Failed, ""),
        };
        if let Some(first) = answers.first().filter(|_| self.keeps_expected) {
            (comparison.expected, comparison.expected_file) =
                (start_of(first).ok(), Some(first.clone()));
            if status == RowStatus::Failed {
                comparison.expected_excerpt = excerpt(open_regular(first), None);
            }
        }
        if !answers.is_empty() && matches!(status, RowStatus::Failed | RowStatus::Differed) {
            let twin = self.matching_twin(task, input, solved, &answers);
            comparison.remedy = twin.map(Remedy::Problem).or(comparison.remedy);
        }
        let row = Row::checked(path.clone(), status, solved.shortened());
        Row { note, comparison: Some(Box::new(comparison)), ..row }
    }

    /// The expected answers that count for this test.
    fn answers_of(&self, path: &InputPath) -> Vec<PathBuf> {
        let all = locked(&self.tests).get(path).map(|it| it.answers.clone()).unwrap_or_default();
        let is_validator = matches!(&self.match_rule, MatchRule::Checker(it) if it.is_validator());
        let has_extension = |file: &Path, wanted| {
            file.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted))
        };
        let gives_way = |answer: &Path, other: &Path| {
            // In the ICPC format, `.out` is only what the statement shows.
            is_validator && has_extension(answer, "out") && has_extension(other, "ans")
                || answer.parent() == other.parent()
                    && is_copy(answer, &self.root.join(path.as_path()))
        };
        let stays = |answer: &&PathBuf| {
            !all.iter().any(|other| other != *answer && gives_way(answer, other))
        };
        all.iter().filter(stays).cloned().collect()
    }

    /// The note for an expected answer that has no input.
    pub fn lone(&self, path: &InputPath, answer: &Path) -> String {
        match answer == self.root.join(path.as_path()) {
            true => "an expected answer with no input".into(),
            false => format!("an expected answer with no input, at {}", self.show(answer)),
        }
    }

    /// Judges an answer, which must match every expected answer of its test.
    fn judge(
        &self,
        path: &InputPath,
        solved: &Solved,
        answers: &[PathBuf],
        cancel: &Cancel,
    ) -> Judgement {
        let mut last = None;
        for expected in answers {
            let mut judgement =
                self.judge_by(expected, path, solved, cancel).unwrap_or_else(|error| {
                    let (name, error) = (self.show(expected), Step::Read.failed(error));
                    let note = format!("its expected answer {name}: {error}");
                    Judgement::new(RowStatus::Blocked, note)
                });
            if judgement.status == RowStatus::Differed
                && let Some(other) = answers.iter().find(|other| self.disagree(expected, other))
            {
                let (one, other) = (self.show(expected), self.show(other));
                judgement.note = format!(
                    "its expected answers {one} and {other} disagree (--ignore a stray one); by {one}, {}",
                    judgement.note
                );
            }
            if judgement.status != RowStatus::Matched {
                if answers.len() > 1 {
                    // A remedy for this expected answer might not suit the others.
                    judgement.comparison.remedy = None;
                }
                return judgement;
            }
            last = Some(judgement);
        }
        last.unwrap_or_else(|| Judgement::new(RowStatus::Missing, "no expected answer"))
    }

    fn judge_by(
        &self,
        expected: &Path,
        path: &InputPath,
        solved: &Solved,
        cancel: &Cancel,
    ) -> io::Result<Judgement> {
        let (mut file, body) =
            (open_regular(expected)?, Body::of(Format::Text, path.as_path(), solved)?);
        let (mut judgement, offsets) = match &self.match_rule {
            MatchRule::Tokens(leniency) => {
                let (wanted, got) = (decoded(&file), decoded(body.reader()?));
                let Some(difference) = difference(wanted, got, &labels(solved), *leniency)? else {
                    return Ok(Judgement::new(RowStatus::Matched, ""));
                };
                let mut judgement = Judgement::new(RowStatus::Differed, difference.words);
                judgement.comparison.remedy = difference.remedy.map(Remedy::Leniency);
                (judgement, difference.offsets.map(Some))
            }
            MatchRule::Checker(checker) => {
                let input = self.root.join(path.as_path());
                (ask(checker, &input, body.reader()?, expected, cancel), [None; 2])
            }
        };
        if judgement.status == RowStatus::Differed {
            judgement.comparison.expected_excerpt =
                excerpt(file.rewind().map(|()| file), offsets[0]);
            judgement.comparison.actual_excerpt = excerpt(body.reader(), offsets[1]);
        }
        Ok(judgement)
    }

    fn disagree(&self, one: &Path, other: &Path) -> bool {
        let leniency = match self.match_rule {
            MatchRule::Tokens(leniency) => leniency,
            MatchRule::Checker(_) => Leniency::default(),
        };
        let compare = || {
            difference(decoded(open_regular(one)?), decoded(open_regular(other)?), &[], leniency)
        };
        one != other && compare().is_ok_and(|difference| difference.is_some())
    }

    /// The name of the twin problem, if the test passes under its rules. Some tasks circulate under
    /// two sets of rules.
    fn matching_twin(
        &self,
        task: &Task,
        mut input: &File,
        solved: &Solved,
        answers: &[PathBuf],
    ) -> Option<String> {
        let (engine, cancel) = (&task.tree.engine, &task.tree.cancel);
        let twin = engine.catalogue.twin_of(solved.problem.as_ref()?)?;
        input.rewind().ok()?;
        let solved = engine
            .forcing(Arc::clone(twin))
            .solve(input, 0, SolveOptions::new(None, cancel))
            .ok()?;
        let matches = solved.outcome.is_ok()
            && self.judge(&task.path, &solved, answers, cancel).status == RowStatus::Matched;
        matches.then(|| twin.name.clone())
    }

    fn show(&self, answer: &Path) -> String {
        let below_root = answer.strip_prefix(&self.root);
        let here = std::env::current_dir().unwrap_or_default();
        escape_path(below_root.or_else(|_| answer.strip_prefix(here)).unwrap_or(answer))
    }
}

fn ask(
    checker: &Checker,
    input: &Path,
    actual: impl Read,
    expected: &Path,
    cancel: &Cancel,
) -> Judgement {
    let noun = checker.noun();
    let ruling = match checker.judge(input, actual, expected, cancel) {
        Ok(ruling) => ruling,
        Err(error) => return Judgement::new(RowStatus::Blocked, format!("the {noun}: {error}")),
    };
    let mut judgement = match ruling.accepts {
        Ok(true) => Judgement::new(RowStatus::Matched, format!("the {noun} accepts it")),
        Ok(false) => Judgement::new(RowStatus::Differed, format!("the {noun} rejects it")),
        Err(how) => Judgement::new(RowStatus::Blocked, format!("the {noun} broke: it {how}")),
    };
    match ruling.message {
        Some(line) if !line.contains('\n') => judgement.note += &format!(": {line}"),
        lines => judgement.comparison.message = lines,
    }
    judgement
}

/// Whether the supposed answer is only a copy of the input, with the same name and content.
fn is_copy(answer: &Path, input: &Path) -> bool {
    let digest = |path| Digest::of(open_regular(path)?, &Cancel::default());
    answer.file_name() == input.file_name()
        && matches!([answer, input].map(digest), [Ok(one), Ok(other)] if one == other)
}

/// Opens a regular file. It never blocks, even if the path names a FIFO.
pub(super) fn open_regular(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags, open};
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(open(path, flags, Mode::empty())?);
    match Stat::of(&file)?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// The names of a built-in solver's counts, if each count is one token.
fn labels(solved: &Solved) -> Vec<&'static str> {
    let has_labels = |answer: &&Answer| {
        let tokens = answer.as_bytes().split(is_blank).filter(|token| !token.is_empty());
        !answer.counts.is_empty() && tokens.count() == answer.counts.len()
    };
    let counts = solved.outcome.iter().filter(has_labels).flat_map(|answer| &answer.counts);
    counts.map(|&(label, _)| label).collect()
}

fn excerpt(text: io::Result<impl Read>, offset: Option<u64>) -> Option<Excerpt> {
    Excerpt::read(text.ok()?, offset).ok()
}

fn start_of(expected: &Path) -> io::Result<String> {
    let mut start = Vec::new();
    decoded(open_regular(expected)?).take(EXPECTED_BYTES as u64 + 1).read_to_end(&mut start)?;
    let kept = utf8_prefix(&start, EXPECTED_BYTES);
    let text = unicode(kept.trim_ascii_end()).replace("\r\n", "\n");
    Ok(text + if kept.len() < start.len() { "…" } else { "" })
}
