//! Solving a tree and holding each answer against the expected one.

mod compare;
mod pairing;

use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use self::compare::difference;
use crate::batch::Pass;
use crate::engine::Problem;
use crate::error::{Fatal, Step};
use crate::input::InputPath;
use crate::outcome::Answer;
use crate::pipeline::{Engine, Solved, Terms, Verdict};
use crate::report::{Row, Status};
use crate::sys::{Links, Tree, if_found};
use crate::text::escape_path;

/// `answers` mirrors the tree; without it, the expected answers lie beside the inputs.
pub(crate) fn run(pass: Pass, answers: Option<&Path>, each: impl FnMut(Row)) -> Result<(), Fatal> {
    let answers = answers.unwrap_or(&pass.selection.root);
    answers.read_dir().map_err(Fatal::at("read the folder", answers))?;
    let judge = Judge {
        inputs: pass.selection.root.clone(),
        answers: Tree::new(answers, Links::Follow).remembering(),
        engine: pass.engine.clone(),
    };
    pass.run(None, Terms::default(), move |path, verdict| judge.row(path, verdict), each)
}

struct Judge {
    inputs: PathBuf,
    answers: Tree,
    engine: Engine,
}

/// How an answer compares with the expected one.
enum Finding {
    Matches,
    Differs(String),
    NothingExpected,
}

impl Judge {
    fn row(&self, path: InputPath, Verdict { solved, took, .. }: Verdict) -> Row {
        let (status, note) = match solved.outcome.as_ref().map(|answer| self.compare(&path, answer))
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
            .then(|| self.matching_twin(&path, &solved));
        Row { note, twin: twin.flatten(), ..Row::new(path, status, solved, took) }
    }

    fn compare(&self, path: &InputPath, answer: &Answer) -> io::Result<Finding> {
        let Some(expected) = self.open_expected(path)? else { return Ok(Finding::NothingExpected) };
        Ok(difference(answer, expected)?.map_or(Finding::Matches, Finding::Differs))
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
    fn matching_twin(&self, path: &InputPath, solved: &Solved) -> Option<Arc<Problem>> {
        let twin = self.engine.catalogue.twin_of(solved.problem.as_ref()?)?;
        let input = File::open(self.inputs.join(path.as_path())).ok()?;
        let answer =
            self.engine.forcing(Arc::clone(twin)).solve(input, 0, None).ok()?.outcome.ok()?;
        matches!(self.compare(path, &answer), Ok(Finding::Matches)).then(|| Arc::clone(twin))
    }
}
