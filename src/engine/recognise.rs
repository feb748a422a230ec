//! Which problem an input poses.
//!
//! The rules apply in this order: `--problem`, a header, `paths`, the name, the content. Those
//! that need no reading are looked up first, because they limit what counts as a header: none
//! takes a file away from a program.

use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::formats::{name_format, refuse_document};
use super::names::{by_file_name, by_numbered_stem, fold, has_extension};
use super::{Catalogue, Method, Problem};
use super::{SolveOptions, Solved};
use crate::outcome::{Answer, InputError, InputErrorKind, SolveError};
use crate::solvers::{Content, LargeFile, Solver, refuse_binary, sniff};
use crate::text::{Header, HeaderForm, Text, escape};

/// A rule of recognition, as `input.detect` names it.
#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Detect {
    Header,
    Path,
    Name,
    Content,
}

impl Detect {
    pub const ALL: [Self; 4] = [Self::Header, Self::Path, Self::Name, Self::Content];
}

/// An input whose problem is known.
pub(crate) struct Recognised<'a> {
    pub problem: Arc<Problem>,
    text: Text<'a>,
    /// The number of the header's line, which a program is not given.
    header_line: Option<u64>,
    /// Only its content told the problem.
    guessed: bool,
    /// What `text` reads, if it can be solved on several threads.
    large_file: Option<&'a LargeFile<'a>>,
}

impl<'a> Recognised<'a> {
    pub(super) fn splitting(self, large_file: Option<&'a LargeFile<'a>>) -> Self {
        Self { large_file, ..self }
    }

    /// Whether the input was taken for a typing text by its content alone. Any line is a valid
    /// typing text, so an answer does not prove that guess right.
    pub fn is_guessed_typing_text(&self) -> bool {
        self.guessed && matches!(self.problem.solver(), Some(Solver::Fingers(_)))
    }

    pub fn has_header(&self) -> bool {
        self.header_line.is_some()
    }

    pub fn solve(mut self, options: SolveOptions) -> Result<Solved, SolveError> {
        match &self.problem.method {
            Method::Program(program) => {
                // A program is not given the header, so then it cannot be handed the file itself.
                let file = options.file.filter(|_| self.header_line.is_none());
                let bytes = self.text.into_raw(self.header_line)?;
                Solved::by_program(&self.problem, program, bytes, SolveOptions { file, ..options })
            }
            Method::BuiltIn { solver, separator } => {
                self.text.stop_recording();
                let counts = refuse_document(&mut self.text, InputErrorKind::Malformed)
                    .and_then(|()| match self.large_file {
                        Some(file) => solver.solve_large(&mut self.text, file),
                        None => solver.solve(&mut self.text),
                    })
                    .map_err(|error| name_format(error, &self.text))?;
                // A grid says how long it is.
                let is_whole = matches!(solver, Solver::Blinds | Solver::Tetris(_))
                    || (!self.is_guessed_typing_text() && self.text.ends_with_line_end());
                let answer = Answer::from_counts(counts, separator);
                Ok(Solved { is_whole, ..Solved::new(Some(Arc::clone(&self.problem)), Ok(answer)) })
            }
        }
    }
}

impl Catalogue {
    /// Recognises an input. `path` is below the inbox or the tree given; standard input has none.
    pub fn recognise<'a>(
        &self,
        path: Option<&Path>,
        reader: &'a mut dyn Read,
    ) -> Result<Recognised<'a>, SolveError> {
        let path = path.unwrap_or(Path::new(""));
        let assigned = self.assigned_to(path);
        let (mut text, header) = self.open(reader, assigned)?;
        let named = match &header {
            Some(header) if self.forced.is_none() => Some(self.by_header(header)?),
            _ => None,
        };
        // In a document such as `notes.md`, a loose header may be a title. The content must agree.
        let is_title = assigned.is_none()
            && header.as_ref().is_some_and(|header| header.form != HeaderForm::Strict)
            && has_extension(path);
        let marked = named.filter(|_| !is_title).or(assigned);
        if marked.is_none_or(|problem| problem.solver().is_some()) {
            skip_to_input(&mut text, header.as_ref())?;
        }
        let problem = match marked {
            Some(problem) => Ok(problem),
            None => self.by_content(&mut text, path, named),
        };
        let problem = problem.and_then(|problem| self.require_in_force(problem));
        // Advice on saving a file as plain text is of no use where programs take other formats.
        let problem = match self.has_programs() {
            true => problem?,
            false => problem.map_err(|error| name_format(error, &text))?,
        };
        let header_line = header.filter(|_| !is_title).map(|header| header.place.line);
        Ok(Recognised { problem, text, header_line, guessed: marked.is_none(), large_file: None })
    }

    /// The problem that a file has unless its header or its content says otherwise.
    pub fn assigned_to(&self, path: &Path) -> Option<&Arc<Problem>> {
        self.forced.as_ref().or_else(|| self.by_path(path)).or_else(|| self.by_name(path))
    }

    /// Whether the name of this file has the extension of a problem in force.
    pub fn claims_extension(&self, path: &Path) -> bool {
        self.by_name(path).is_some_and(|problem| self.is_in_force(problem))
    }

    /// The text that the built-in solver of `problem` was given for this input.
    pub fn reopen<'a>(
        &self,
        problem: &Arc<Problem>,
        reader: &'a mut dyn Read,
    ) -> Result<Text<'a>, SolveError> {
        let (mut text, header) = self.open(reader, Some(problem))?;
        text.stop_recording();
        skip_to_input(&mut text, header.as_ref())?;
        Ok(text)
    }

    /// Opens the input and finds its header. `assigned` is its problem if it has no header.
    fn open<'a>(
        &self,
        reader: &'a mut dyn Read,
        assigned: Option<&Arc<Problem>>,
    ) -> Result<(Text<'a>, Option<Header>), SolveError> {
        let mut text = Text::open(reader, self.encoding)?;
        let program =
            assigned.filter(|problem| problem.program().is_some() && self.is_in_force(problem));
        if program.is_none() {
            text.enter_fence()?;
        }
        if !self.uses(Detect::Header) {
            return Ok((text, None));
        }
        let solver_of = |problem: &Problem| problem.solver().map(Solver::name);
        let counts = |header: &Header| match header.form {
            form if let Some(program) = program => {
                let named = self.find(&header.name);
                form == HeaderForm::Strict && named.is_some_and(|named| Arc::ptr_eq(named, program))
            }
            HeaderForm::Strict => true,
            _ if !header.has_input => false,
            // Above a board, `Tetris` is a title, and says nothing against `a.tetris-coci`.
            HeaderForm::Bare
                if header.name.eq_ignore_ascii_case("tetris")
                    && assigned.is_some_and(|assigned| assigned.name != "tetris") =>
            {
                false
            }
            _ => self.find_defined(&header.name).and_then(|named| solver_of(named)).is_some_and(
                |solver| assigned.is_none_or(|assigned| solver_of(assigned) == Some(solver)),
            ),
        };
        let on_fence = text.fence_header();
        let headers = text.possible_headers()?.into_iter().chain(on_fence).filter(counts);
        let header = headers.min_by_key(|header| (header.form, self.find(&header.name).is_none()));
        Ok((text, header))
    }

    fn uses(&self, rule: Detect) -> bool {
        self.detect.contains(&rule)
    }

    fn by_header(&self, header: &Header) -> Result<&Arc<Problem>, InputError> {
        self.find(&header.name).ok_or_else(|| {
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
        let applies = self.uses(Detect::Path) && !path.as_os_str().is_empty();
        self.in_force().iter().find(|problem| {
            applies && !problem.takes_folders() && self.locator.matches(&problem.paths, path)
        })
    }

    fn by_name(&self, path: &Path) -> Option<&Arc<Problem>> {
        let name = path.file_name().filter(|_| self.uses(Detect::Name))?;
        by_file_name(&self.problems, &fold(&name.to_string_lossy()))
    }

    /// Recognises an input by its content. `title` is the problem of a loose header, which is
    /// chosen if the content suits its solver.
    fn by_content<'c>(
        &'c self,
        text: &mut Text,
        path: &Path,
        title: Option<&'c Arc<Problem>>,
    ) -> Result<&'c Arc<Problem>, SolveError> {
        if !self.uses(Detect::Content) {
            return Err(self.unrecognised("no problem takes it").into());
        }
        let unknown = || self.unrecognised("neither its name nor its content tells the problem");
        if self.has_programs() {
            let is_text = refuse_document(text, InputErrorKind::Unrecognised)
                .and_then(|()| refuse_binary(text));
            match is_text {
                Err(SolveError::Input(_)) => return Err(unknown().into()),
                read => read?,
            }
        } else {
            text.stop_recording();
            refuse_document(text, InputErrorKind::Unrecognised)?;
        }
        let solver = match sniff(text)? {
            Content::Blinds => "blinds",
            Content::Tetris => "tetris",
            Content::OneLine if !has_extension(path) => {
                text.require_one_line(unknown());
                "fingers"
            }
            Content::SizeLineOnly => {
                let reason = "it holds just two numbers and may be a cut-off grid";
                return Err(self.unrecognised(reason).into());
            }
            Content::OneLine | Content::Other => return Err(unknown().into()),
        };
        // Only the built-in solver checks that a guessed typing text has no second line.
        let suits = |problem: &&Arc<Problem>| solver != "fingers" || problem.solver().is_some();
        let problem = (title.filter(|title| title.has_solver(solver)))
            .or_else(|| self.by_folder(path, solver))
            .or_else(|| self.find(solver).filter(suits));
        Ok(problem.ok_or_else(unknown)?)
    }

    /// The nearest folder that is named for a problem with this solver.
    fn by_folder(&self, path: &Path, solver: &str) -> Option<&Arc<Problem>> {
        let path = path.file_name().map(|_| self.locator.full_path(path))?;
        path.parent()?.iter().rev().find_map(|folder| {
            let folder = folder.to_string_lossy();
            self.find_defined(&folder)
                .or_else(|| by_numbered_stem(&self.problems, &fold(&folder)))
                .filter(|problem| problem.has_solver(solver))
        })
    }

    /// A file named for a problem that is not in force must not be answered under other rules.
    fn require_in_force(&self, problem: &Arc<Problem>) -> Result<Arc<Problem>, SolveError> {
        if self.is_in_force(problem) {
            return Ok(Arc::clone(problem));
        }
        Err(self.unrecognised("it is named for a problem that `input.problems` leaves out").into())
    }

    fn unrecognised(&self, reason: &str) -> InputError {
        let named = self.in_force().iter().filter(|problem| !problem.extensions.is_empty());
        let example = named
            .min_by_key(|problem| (problem.program().is_none(), problem.name != "tetris"))
            .map(|problem| &problem.extensions[0]);
        let ways = [
            (Detect::Name, example.map(|example| format!("an extension such as `.{example}`, "))),
            (Detect::Header, Some("a first line `# problem: NAME`, ".into())),
            (Detect::Path, Some("a `paths` glob in the config, ".into())),
        ];
        let ways: String =
            ways.into_iter().filter_map(|(rule, way)| way.filter(|_| self.uses(rule))).collect();
        let or = if ways.is_empty() { "" } else { "or " };
        let message =
            format!("unrecognised input: {reason}; mark it with {ways}{or}`--problem NAME`");
        InputError::new(InputErrorKind::Unrecognised, message)
            .with_hint(format!("the problems are {}", self.names().join(", ")))
    }
}

/// Moves past what a built-in solver is not given: the header's block, and a fence below it.
fn skip_to_input(text: &mut Text, header: Option<&Header>) -> Result<(), SolveError> {
    let Some(header) = header else { return Ok(()) };
    text.skip_header(header)?;
    text.enter_fence()
}
