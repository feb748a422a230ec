//! From a reader to an outcome: recognise, then solve. Every command comes through here.

use std::fs::File;
use std::io::{Read, Seek};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::reader::check_size;
use super::{Catalogue, InputReader, Problem, Recognised};
use crate::cancel::Cancel;
use crate::error::{EnvError, Step};
use crate::outcome::{Answer, InputError, InputErrorKind, Outcome, SolveError};
use crate::program::{Output, Program, RunNames, SolveOptions};
use crate::solvers::LargeFile;

/// How much of an answer is kept for logs and reports once its result is written.
const KEPT_ANSWER: usize = 1024;

/// The problems in force, and the limit on an input's size.
#[derive(Clone)]
pub(crate) struct Engine {
    pub catalogue: Catalogue,
    pub max_size: u64,
}

impl Engine {
    /// A copy of this engine that takes every input for this problem.
    pub fn forcing(&self, problem: Arc<Problem>) -> Self {
        Self { catalogue: self.catalogue.forcing(problem), max_size: self.max_size }
    }

    /// Tells the problem from the start of the input. `size` is its length where that is known.
    pub fn recognise<'a>(
        &self,
        reader: &'a mut InputReader<impl Read>,
        size: u64,
        path: Option<&Path>,
    ) -> Result<Recognised<'a>, SolveError> {
        check_size(size, self.max_size)?;
        let large_file = reader.large_file();
        let recognised = contain_panic(|| self.catalogue.recognise(path, reader))?;
        Ok(recognised.splitting(large_file))
    }

    /// Reads just enough of a file to tell its problem. `None` if no problem takes it.
    pub fn problem_of(&self, file: &File, path: &Path) -> Option<Arc<Problem>> {
        let cancel = Cancel::default();
        let mut reader = InputReader::new(file, self.max_size, &cancel);
        Some(self.recognise(&mut reader, 0, Some(path)).ok()?.problem)
    }

    /// Recognises and solves in one go.
    pub fn solve(
        &self,
        reader: impl Read,
        size: u64,
        options: SolveOptions,
    ) -> Result<Solved, EnvError> {
        self.solve_reader(InputReader::new(reader, self.max_size, options.cancel), size, options)
    }

    /// Like [`Self::solve`], for a large file, on several threads.
    pub fn solve_large(
        &self,
        file: &LargeFile,
        size: u64,
        options: SolveOptions,
    ) -> Result<Solved, EnvError> {
        let reader =
            InputReader::new(file.file, self.max_size, options.cancel).splitting(Some(file));
        // Standard input may be a file of which a part has been read already.
        let whole =
            Some(file.file).filter(|&(mut file)| file.stream_position().is_ok_and(|at| at == 0));
        self.solve_reader(reader, size, SolveOptions { file: whole, ..options })
    }

    fn solve_reader(
        &self,
        mut reader: InputReader<impl Read>,
        size: u64,
        options: SolveOptions,
    ) -> Result<Solved, EnvError> {
        Solved::from_recognised(self.recognise(&mut reader, size, options.path), options)
    }
}

/// An input's answer or error, and the problem that it was taken for.
pub(crate) struct Solved {
    pub problem: Option<Arc<Problem>>,
    pub outcome: Outcome,
    /// Where the answer is, if the outcome has only its start.
    pub output: Option<Output>,
    /// The last lines, escaped, that a program wrote to standard error before it succeeded.
    pub stderr: Option<String>,
    /// The content itself shows that the input is not cut off.
    pub is_whole: bool,
    /// It was taken for a typing text only because it is one line, which proves nothing.
    pub is_guess: bool,
    pub work: Work,
}

/// The work that went into an outcome.
#[derive(Clone, Copy, Default)]
pub(crate) struct Work {
    /// The input's size.
    pub bytes: u64,
    pub took: Duration,
    /// How often it was solved or its program was run. 0 for a cached result.
    pub attempts: u32,
}

impl Solved {
    pub fn new(problem: Option<Arc<Problem>>, outcome: Outcome) -> Self {
        Self {
            problem,
            outcome,
            output: None,
            stderr: None,
            is_whole: false,
            is_guess: false,
            work: Work::default(),
        }
    }

    /// Runs `program`, which is that of `problem`.
    pub fn by_program(
        problem: &Arc<Problem>,
        program: &Program,
        bytes: impl Read,
        options: SolveOptions,
    ) -> Result<Self, SolveError> {
        let input = options.path.and_then(Path::file_name).unwrap_or_default();
        let result = problem.chosen_name(input, SystemTime::UNIX_EPOCH);
        if let Some(error) = problem.refuse_input(options) {
            return Err(error.into());
        }
        let names = RunNames {
            problem: &problem.name,
            companions: &problem.with,
            input_extension: problem.extension_of(input),
            output_extension: result.as_ref().map_or(b"out", |(_, extension)| extension),
        };
        let (answer, output, stderr) = program.run(&names, bytes, options)?;
        Ok(Self { output, stderr, ..Self::new(Some(Arc::clone(problem)), Ok(answer)) })
    }

    /// Solves what [`Engine::recognise`] gave.
    pub fn from_recognised(
        recognised: Result<Recognised, SolveError>,
        options: SolveOptions,
    ) -> Result<Self, EnvError> {
        let (problem, is_guess) = match &recognised {
            Ok(input) => (Some(Arc::clone(&input.problem)), input.is_guessed_typing_text()),
            Err(_) => (None, false),
        };
        let solved = recognised.and_then(|input| contain_panic(|| input.solve(options)));
        Self::from_result(problem, solved.map(|solved| Self { is_guess, ..solved }))
    }

    /// Turns an input's error into an outcome. Only an environment error remains an error.
    pub fn from_result(
        problem: Option<Arc<Problem>>,
        solved: Result<Self, SolveError>,
    ) -> Result<Self, EnvError> {
        let error = match solved {
            Ok(solved) => return Ok(solved),
            Err(SolveError::Input(error)) => error,
            Err(SolveError::Env(error)) => {
                return Err(error.downcast().unwrap_or_else(|error| Step::Read.failed(error)));
            }
        };
        // A guess from the first line can turn out wrong further down.
        let problem = problem.filter(|_| error.kind != InputErrorKind::Unrecognised);
        Ok(Self::new(problem, Err(error)))
    }

    /// A copy with only the start of a long answer, so that queues need not carry all of it.
    pub fn shortened(&self) -> Self {
        let outcome = self.outcome.as_ref().map_err(Clone::clone).map(|answer| Answer {
            bytes: answer.bytes[..answer.bytes.len().min(KEPT_ANSWER)].to_vec(),
            counts: answer.counts.clone(),
        });
        let (problem, stderr) = (self.problem.clone(), self.stderr.clone());
        Self { problem, outcome, output: None, stderr, ..*self }
    }

    pub fn fails_as(&self, kind: InputErrorKind) -> bool {
        self.outcome.as_ref().is_err_and(|error| error.kind == kind)
    }

    /// Whether it is a success that is to leave no result.
    pub fn has_no_result(&self) -> bool {
        self.outcome.is_ok() && self.problem.as_ref().is_some_and(|problem| problem.has_no_answer())
    }

    /// Whether the answer is empty, or only blanks and line ends. Of one on disk, the start
    /// decides.
    pub fn has_empty_answer(&self) -> bool {
        match &self.output {
            Some(output) if output.is_folder => output.size == 0,
            _ => self.outcome.as_ref().is_ok_and(|answer| answer.bytes.trim_ascii().is_empty()),
        }
    }

    pub fn is_by_program(&self) -> bool {
        self.problem.as_ref().is_some_and(|problem| problem.program().is_some())
    }

    pub fn problem_name(&self) -> Option<&str> {
        self.problem.as_ref().map(|problem| problem.name.as_str())
    }
}

/// A panic here would come again at every retry, so it becomes the input's result.
fn contain_panic<T>(work: impl FnOnce() -> Result<T, SolveError>) -> Result<T, SolveError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let error = InputError::new(InputErrorKind::Internal, "dropsolve panicked on this input");
        Err(error.with_hint("this is a bug in dropsolve; its log has the details").into())
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::{Config, Overrides};

    struct Panics;

    impl Read for Panics {
        fn read(&mut self, _: &mut [u8]) -> std::io::Result<usize> {
            panic!("as a bug would");
        }
    }

    #[test]
    fn a_panic_while_recognising_or_solving_becomes_the_result() {
        let engine = Config::load(None, &Overrides::default()).unwrap().engine();
        for start in [String::new(), "q".repeat(2 << 20)] {
            let (input, path) = (start.as_bytes().chain(Panics), Path::new("a.fingers"));
            let solved =
                engine.solve(input, 0, SolveOptions::new(Some(path), &Cancel::default())).unwrap();
            assert!(solved.fails_as(InputErrorKind::Internal));
        }
    }
}
