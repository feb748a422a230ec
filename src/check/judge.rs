//! The status of one test.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Suite;
use super::compare::difference;
use super::names::usual_answer_names;
use super::pairing::open_regular;
use super::tokens::is_blank;
use crate::batch::{Task, TaskResult};
use crate::cancel::Cancel;
use crate::engine::Solved;
use crate::error::Step;
use crate::history::Work;
use crate::input::InputPath;
use crate::outbox::{Body, Format, Naming};
use crate::outcome::Answer;
use crate::pipeline::{Abort, Reading, Verdict};
use crate::program::Checker;
use crate::report::{Comparison, Excerpt, Leniency, Remedy, Row, RowStatus};
use crate::sys::utf8_prefix;
use crate::text::{decoded, escape, escape_path, unicode};

/// How much of an expected answer a table holds.
const EXPECTED_BYTES: usize = 1024;

/// What decides whether an answer is right.
pub(crate) enum MatchRule {
    Tokens(Leniency),
    Checker(Checker),
}

pub(super) struct Judge {
    pub suite: Arc<Suite>,
    pub match_rule: MatchRule,
    /// Whether a table or a report wants every expected answer.
    pub keeps_expected: bool,
}

/// What came of holding an answer against the expected ones.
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
        // No result is written, so no two names collide.
        let row = match task.read(Naming::Append)? {
            (input, Reading::Solved(verdict)) => self.row(task, &input.file, &verdict),
            (_, Reading::NeedsProgram(job)) => return Ok(TaskResult::NeedsProgram(job)),
        };
        // A checker that was stopped has judged nothing.
        if row.status != RowStatus::Matched && task.tree.cancel.is_raised() {
            return Err(Abort::Cancelled);
        }
        Ok(TaskResult::Done(Box::new(row)))
    }

    fn row(&self, task: &Task, input: &File, verdict: &Verdict) -> Row {
        let (path, solved, cancel) = (&task.path, &verdict.solved, &task.tree.cancel);
        let answers = self.suite.pairing.answers_of(path);
        let Judgement { status, note, mut comparison } = match &answers {
            _ if solved.outcome.is_err() => Judgement::new(RowStatus::Failed, ""),
            Ok(answers) => self.judge(path, solved, answers, cancel),
            Err(error) => unreadable("its expected answer".into(), error.kind().into()),
        };
        let answers = answers.unwrap_or_default();
        comparison.is_test = !answers.is_empty();
        if let Some(first) = answers.first().filter(|_| self.keeps_expected) {
            comparison.expected = start_of(first).ok();
            if status == RowStatus::Failed {
                comparison.expected_excerpt = excerpt(open_regular(first), None);
            }
        }
        if comparison.is_test && matches!(status, RowStatus::Failed | RowStatus::Differed) {
            let twin = self.matching_twin(task, input, solved, &answers);
            comparison.remedy = twin.map(Remedy::Problem).or(comparison.remedy);
        }
        let row = Row::checked(path.clone(), status, solved.shortened(), Work::of(verdict));
        Row { note, comparison: Some(Box::new(comparison)), ..row }
    }

    /// The answer must be right by every expected one.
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
                    unreadable(format!("its expected answer {}", self.show(expected)), error)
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
                    // It might not do for the others.
                    judgement.comparison.remedy = None;
                }
                return judgement;
            }
            last = Some(judgement);
        }
        last.unwrap_or_else(|| {
            let names = usual_answer_names(path.name().as_bytes());
            let names: Vec<_> = names.iter().map(|name| escape(name)).collect();
            let note = format!("no expected answer; looked for {} and the like", names.join(", "));
            Judgement::new(RowStatus::Missing, note)
        })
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
                let input = self.suite.pairing.root.join(path.as_path());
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

    /// The same task circulates under two sets of rules, and the tests may follow the other.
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
        let solved = engine.forcing(Arc::clone(twin)).solve(input, 0, None, cancel).ok()?;
        let matches = solved.outcome.is_ok()
            && self.judge(&task.path, &solved, answers, cancel).status == RowStatus::Matched;
        matches.then(|| twin.name.clone())
    }

    fn show(&self, answer: &Path) -> String {
        let below_root = answer.strip_prefix(&self.suite.pairing.root);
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

fn unreadable(what: String, error: io::Error) -> Judgement {
    Judgement::new(RowStatus::Blocked, format!("{what}: {}", Step::Read.failed(error)))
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
