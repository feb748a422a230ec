//! From a reader to an outcome: recognise, then solve. Every command comes through here.

use std::convert::Infallible;
use std::io::Read;
use std::ops::ControlFlow::{self, Break, Continue};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::Path;
use std::sync::Arc;

use crate::cancel::Cancel;
use crate::engine::{Catalogue, Problem};
use crate::error::{EnvError, Step};
use crate::input::{Metered, check_size};
use crate::outcome::{InputError, InputErrorKind, Outcome, SolveError};

const KEPT_ANSWER: usize = 1024;

#[derive(Clone)]
pub(crate) struct Engine {
    pub catalogue: Catalogue,
    pub max_size: u64,
    pub cancel: Cancel,
}

pub(crate) struct Solved {
    pub problem: Option<Arc<Problem>>,
    pub outcome: Outcome,
    /// The content itself shows that the input is not cut off.
    pub is_whole: bool,
}

impl Solved {
    pub fn failed(problem: Option<Arc<Problem>>, failure: InputError) -> Self {
        Self { problem, outcome: Err(failure.into()), is_whole: false }
    }

    /// Cuts a long answer that has served its purpose, so that queues need not carry it.
    pub fn shorten(&mut self) {
        if let Ok(answer) = &mut self.outcome {
            answer.bytes.truncate(KEPT_ANSWER);
            answer.bytes.shrink_to(KEPT_ANSWER);
        }
    }

    pub fn fails_as(&self, kind: InputErrorKind) -> bool {
        self.outcome.as_ref().is_err_and(|failure| failure.kind == kind)
    }

    pub fn problem_name(&self) -> Option<&str> {
        self.problem.as_ref().map(|problem| problem.name.as_str())
    }
}

impl Engine {
    pub fn meter<R: Read>(&self, reader: R) -> Metered<'_, R> {
        Metered::new(reader, self.max_size, &self.cancel)
    }

    /// The same, but taking every input for this problem.
    pub fn forcing(&self, problem: Arc<Problem>) -> Self {
        Self { catalogue: self.catalogue.forcing(problem), ..self.clone() }
    }

    /// Solves a stream. `size` is its length where that is known.
    pub fn solve(
        &self,
        reader: impl Read,
        size: u64,
        path: Option<&Path>,
    ) -> Result<Solved, EnvError> {
        let Continue(solved) =
            self.solve_unless(&mut self.meter(reader), size, path, |_| None::<Infallible>)?;
        Ok(solved)
    }

    /// Solves, unless `detour` has another plan once the problem is known.
    pub fn solve_unless<D>(
        &self,
        reader: &mut Metered<impl Read>,
        size: u64,
        path: Option<&Path>,
        detour: impl FnOnce(&Arc<Problem>) -> Option<D>,
    ) -> Result<ControlFlow<D, Solved>, EnvError> {
        let mut problem = None;
        let attempt = || {
            check_size(size, self.max_size)?;
            #[cfg(debug_assertions)]
            panic_on_request(path);
            let recognised = self.catalogue.recognise(path, reader)?;
            match detour(problem.insert(Arc::clone(&recognised.problem))) {
                Some(detour) => Ok(Break(detour)),
                None => recognised.solve(&self.cancel).map(Continue),
            }
        };
        let failure = match contain_panic(attempt) {
            Ok(flow) => {
                return Ok(flow.map_continue(|(answer, is_whole)| Solved {
                    problem,
                    outcome: Ok(answer),
                    is_whole,
                }));
            }
            Err(SolveError::Input(failure)) => *failure,
            Err(SolveError::Env(error)) => {
                let is_program =
                    problem.as_ref().is_some_and(|problem| problem.program().is_some());
                let step = if is_program { Step::RunProgram } else { Step::Read };
                // The reader also fails at the size limit, and that is the input's doing.
                check_size(reader.bytes_read(), self.max_size).err().ok_or(step.failed(error))?
            }
        };
        // A guess from the first line can turn out wrong further down.
        let problem = problem.filter(|_| failure.kind != InputErrorKind::Unrecognised);
        Ok(Continue(Solved::failed(problem, failure)))
    }
}

fn contain_panic<T>(work: impl FnOnce() -> Result<T, SolveError>) -> Result<T, SolveError> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        let failure = InputError::new(InputErrorKind::Internal, "dropsolve panicked on this input");
        Err(failure.with_hint("this is a bug in dropsolve; its log has the details").into())
    })
}

/// No input is known to cause a panic, so the tests of what follows one ask for it.
#[cfg(debug_assertions)]
fn panic_on_request(path: Option<&Path>) {
    let requested = std::env::var_os("DROPSOLVE_TEST_PANIC_ON");
    assert!(
        path.is_none() || path != requested.as_deref().map(Path::new),
        "a test asked for this panic"
    );
}
