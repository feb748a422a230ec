//! Solving a tree and holding each answer against the expected one.

mod compare;
mod pairing;

use std::fs::File;
use std::io::{self, Seek};
use std::path::Path;
use std::sync::Arc;

use self::compare::difference;
use super::Pass;
use super::pass::{Progress, Task};
use crate::engine::{Problem, Solved};
use crate::error::{Fatal, Step};
use crate::input::InputPath;
use crate::outbox::{Body, Format, Naming};
use crate::outcome::Answer;
use crate::pipeline::{Abort, Reading, Verdict};
use crate::report::{Row, Status};
use crate::sys::{Links, Tree, if_found};
use crate::text::escape_path;

/// `answers` mirrors the tree; without it, the expected answers lie beside the inputs.
pub(crate) fn run(pass: Pass, answers: Option<&Path>, each: impl FnMut(Row)) -> Result<(), Fatal> {
    let answers = answers.unwrap_or(&pass.selection.root);
    answers.read_dir().map_err(Fatal::at("read the folder", answers))?;
    let judge = Judge { answers: Tree::new(answers, Links::Follow).cached() };
    pass.run(move |task, reply| reply.send(judge.read_and_judge(&task)), each)
}

/// Knows where the expected answers are.
struct Judge {
    answers: Tree,
}

/// How an answer compares with the expected one.
enum Finding {
    Matches,
    Differs(String),
    NothingExpected,
}

impl Judge {
    fn read_and_judge(&self, task: &Task) -> Result<Progress, Abort> {
        // No result is written, so no two names collide.
        Ok(match task.read(Naming::Append)? {
            (input, Reading::Solved(verdict)) => {
                Progress::Done(self.row(task, &input.file, &verdict))
            }
            (_, Reading::NeedsProgram(job)) => Progress::NeedsProgram(job),
        })
    }

    fn row(&self, task: &Task, input: &File, Verdict { solved, took, .. }: &Verdict) -> Row {
        let path = &task.path;
        let (status, note) = match solved
            .outcome
            .as_ref()
            .map(|answer| self.compare(path, answer, solved))
        {
            Err(_) => (Status::Failed, String::new()),
            Ok(Ok(Finding::Matches)) => (Status::Matched, String::new()),
            Ok(Ok(Finding::Differs(how))) => (Status::Differed, how),
            Ok(Ok(Finding::NothingExpected)) => {
                let names: Vec<_> = pairing::candidates(path.name())
                    .map(|name| escape_path(name.as_ref()))
                    .collect();
                (Status::Missing, format!("no expected answer; looked for {}", names.join(", ")))
            }
            Ok(Err(error)) => {
                (Status::Blocked, format!("its expected answer: {}", Step::Read.failed(error)))
            }
        };
        let twin = matches!(status, Status::Failed | Status::Differed)
            .then(|| self.matching_twin(task, input, solved));
        Row {
            note,
            twin: twin.flatten(),
            ..Row::new(path.clone(), status, solved.shortened(), *took)
        }
    }

    fn compare(&self, path: &InputPath, answer: &Answer, solved: &Solved) -> io::Result<Finding> {
        let Some(expected) = self.open_expected(path)? else { return Ok(Finding::NothingExpected) };
        let body = Body::of(Format::Text, path.as_path(), solved)?;
        Ok(difference(answer, &body, expected)?.map_or(Finding::Matches, Finding::Differs))
    }

    fn open_expected(&self, path: &InputPath) -> io::Result<Option<File>> {
        let Some(folder) = if_found(self.answers.folder(path.folder()))? else { return Ok(None) };
        for name in pairing::candidates(path.name()) {
            match folder.open_file(&name) {
                Ok((file, stat)) if stat.is_file() => return Ok(Some(file)),
                Err(error)
                    if !matches!(
                        error.kind(),
                        io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename
                    ) =>
                {
                    return Err(error);
                }
                _ => {}
            }
        }
        Ok(None)
    }

    /// The same task circulates under two sets of rules, and the tests may follow the other.
    fn matching_twin(
        &self,
        task: &Task,
        mut input: &File,
        solved: &Solved,
    ) -> Option<Arc<Problem>> {
        let (engine, path) = (&task.tree.engine, &task.path);
        let twin = engine.catalogue.twin_of(solved.problem.as_ref()?)?;
        input.rewind().ok()?;
        let solved = engine.forcing(Arc::clone(twin)).solve(input, 0, None, &task.tree.cancel);
        let solved = solved.ok()?;
        matches!(self.compare(path, solved.outcome.as_ref().ok()?, &solved), Ok(Finding::Matches))
            .then(|| Arc::clone(twin))
    }
}
