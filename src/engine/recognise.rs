//! Which problem an input poses: the five rules, in order.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::{Catalogue, Method, Problem};
use crate::cancel::Cancel;
use crate::outcome::{Answer, InputError, InputErrorKind, SolveError};
use crate::solvers::{Content, Solver, sniff};
use crate::text::{Text, escape};

/// An input whose problem is known.
pub(crate) struct Recognised<'a> {
    pub problem: Arc<Problem>,
    text: Text<'a>,
    /// Only its content told the problem.
    guessed: bool,
}

impl Recognised<'_> {
    /// The answer, and whether the content itself shows that the input is not cut off.
    pub fn solve(mut self, cancel: &Cancel) -> Result<(Answer, bool), SolveError> {
        match &self.problem.method {
            Method::Program(program) => Ok((program.run(self.text.into_raw()?, cancel)?, false)),
            Method::BuiltIn { solver, separator } => {
                self.text.stop_recording();
                let answer = Answer::from_counts(solver.solve(&mut self.text)?, separator);
                // A grid says how long it is.
                let is_whole = matches!(solver, Solver::Blinds | Solver::Tetris(_))
                    || (!self.guessed && self.text.ends_with_line_end());
                Ok((answer, is_whole))
            }
        }
    }
}

impl Catalogue {
    /// `path` is below the inbox or the tree given; standard input has none.
    pub fn recognise<'a>(
        &self,
        path: Option<&Path>,
        reader: &'a mut dyn Read,
    ) -> Result<Recognised<'a>, SolveError> {
        let mut text = Text::open(reader)?;
        let name =
            path.and_then(Path::file_name).unwrap_or_default().to_string_lossy().to_lowercase();
        let parts = telling_parts(&name);
        let marked = match &self.forced {
            Some(forced) => Some(forced),
            None => self
                .by_header(&text)?
                .or_else(|| self.by_path(path?))
                .or_else(|| self.by_extension(parts.last()?)),
        };
        let problem = match marked {
            Some(problem) => problem,
            None => self.by_content(&mut text, parts.len() > 1)?,
        };
        Ok(Recognised { problem: Arc::clone(problem), text, guessed: marked.is_none() })
    }

    fn by_header(&self, text: &Text) -> Result<Option<&Arc<Problem>>, InputError> {
        let Some(header) = text.header() else { return Ok(None) };
        self.find(&header.name).map(Some).ok_or_else(|| {
            let message = format!(
                "the header names the unknown problem `{}`; the problems are {}",
                escape(header.name.as_bytes()),
                self.names().join(", ")
            );
            InputError {
                place: Some(header.place),
                ..InputError::new(InputErrorKind::Unrecognised, message)
            }
        })
    }

    fn by_path(&self, path: &Path) -> Option<&Arc<Problem>> {
        self.problems.iter().find(|problem| problem.paths.matches(path))
    }

    fn by_content(
        &self,
        text: &mut Text,
        has_extension: bool,
    ) -> Result<&Arc<Problem>, SolveError> {
        let unknown = || self.unrecognised("neither its name nor its content tells the problem");
        let name = match sniff(text)? {
            Content::Blinds => "blinds",
            Content::Tetris => "tetris",
            Content::OneLine if !has_extension => {
                text.require_one_line(unknown());
                "fingers"
            }
            Content::SizeLineOnly => {
                return Err(self
                    .unrecognised("it holds just two numbers and may be a cut-off grid")
                    .into());
            }
            Content::OneLine | Content::Other => return Err(unknown().into()),
        };
        // A program that took over the name could not be held to the one-line rule.
        let suits = |problem: &&Arc<Problem>| name != "fingers" || problem.solver().is_some();
        Ok(self.find(name).filter(suits).ok_or_else(unknown)?)
    }

    fn unrecognised(&self, reason: &str) -> InputError {
        let message = format!(
            "unrecognised input: {reason}; mark it with an extension such as `.tetris`, a first \
             line `# problem: NAME`, a `paths` glob in the config, or `--problem NAME`"
        );
        InputError::new(InputErrorKind::Unrecognised, message)
            .with_hint(format!("the problems are {}", self.names().join(", ")))
    }
}

/// The parts of a name between its dots, without the filler at its end.
fn telling_parts(name: &str) -> Vec<&str> {
    let mut parts: Vec<_> = name.split('.').collect();
    while parts.pop_if(|part| is_filler(part)).is_some() {}
    parts
}

/// Whether a lower-case part of a name says nothing of the problem: `txt`, or a case such as `1a`.
pub(crate) fn is_filler(part: &str) -> bool {
    let number = part.strip_suffix(|last: char| last.is_ascii_lowercase()).unwrap_or(part);
    matches!(part, "txt" | "in" | "dummy")
        || (!number.is_empty() && number.bytes().all(|byte| byte.is_ascii_digit()))
}
