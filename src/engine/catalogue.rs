//! The problems that exist, and the settings for recognising them.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::Arc;

use encoding_rs::Encoding;

use super::names::fold;
use super::{Detect, Locator, Method, Problem};
use crate::solvers::{Keys, Shapes, Solver};

/// The built-in problems.
pub(crate) fn presets() -> Vec<Problem> {
    vec![
        preset("fingers", Solver::Fingers(Keys::standard()), " ", &["fingers", "typing"]),
        preset("blinds", Solver::Blinds, " ", &["blinds", "prozori", "coci_prozori"]),
        preset("tetris", Solver::Tetris(Shapes::standard()), " ", &["tetris"]),
        preset("strojopis", Solver::Fingers(Keys::touch_typing()), "\n", &["strojopis"]),
        preset("tetris-coci", Solver::Tetris(Shapes::coci()), "\n", &["tetris-coci"]),
    ]
}

/// Pairs of problems that set one task under different rules.
const TWINS: [(&str, &str); 2] = [("tetris", "tetris-coci"), ("fingers", "strojopis")];

fn preset(name: &str, solver: Solver, separator: &str, extensions: &[&str]) -> Problem {
    Problem {
        extensions: extensions.iter().map(|&extension| extension.into()).collect(),
        ..Problem::new(name, Method::BuiltIn { solver, separator: separator.into() })
    }
}

/// The problems, and how inputs are read and recognised.
#[derive(Clone)]
pub(crate) struct Catalogue {
    /// Those in force come first, in the order that their `paths` are tried.
    pub(super) problems: Arc<[Arc<Problem>]>,
    count_in_force: usize,
    /// All extensions of the problems in force.
    pub extensions: Arc<[String]>,
    pub(super) forced: Option<Arc<Problem>>,
    pub(super) detect: Arc<[Detect]>,
    pub locator: Locator,
    /// The encoding that the built-in solvers assume for a file with no byte order mark.
    pub(super) encoding: Option<&'static Encoding>,
}

impl Catalogue {
    pub fn new(
        mut in_force: Vec<Problem>,
        left_out: Vec<Problem>,
        detect: &[Detect],
        encoding: Option<&'static Encoding>,
    ) -> Self {
        let has_coci = in_force.iter().any(|problem| problem.name == "tetris-coci");
        let extensions = in_force.iter().flat_map(|problem| problem.extensions.clone()).collect();
        for problem in &mut in_force {
            problem.result = problem.result.as_ref().map(|name| name.with_extensions(&extensions));
            problem.with.iter_mut().for_each(|name| *name = name.with_extensions(&extensions));
            if let Method::BuiltIn { solver: Solver::Tetris(shapes), .. } = &mut problem.method {
                shapes.suggests_coci = has_coci;
            }
        }
        let count_in_force = in_force.len();
        let problems = in_force.into_iter().chain(left_out).map(Arc::new).collect();
        Self {
            problems,
            count_in_force,
            extensions,
            forced: None,
            detect: detect.into(),
            locator: Locator::default(),
            encoding,
        }
    }

    /// A catalogue that takes every input for this one problem.
    pub fn forcing(&self, problem: Arc<Problem>) -> Self {
        Self { forced: Some(problem), ..self.clone() }
    }

    /// Looks up a problem in force by its name or one of its extensions.
    pub fn find(&self, name: &str) -> Option<&Arc<Problem>> {
        find_among(self.in_force(), name)
    }

    /// Like [`Catalogue::find`], but also among the problems that are not in force.
    pub(super) fn find_defined(&self, name: &str) -> Option<&Arc<Problem>> {
        find_among(&self.problems, name)
    }

    pub fn in_force(&self) -> &[Arc<Problem>] {
        &self.problems[..self.count_in_force]
    }

    pub(super) fn is_in_force(&self, problem: &Arc<Problem>) -> bool {
        !self.problems[self.count_in_force..].iter().any(|other| Arc::ptr_eq(other, problem))
    }

    /// The names of the problems in force.
    pub fn names(&self) -> Vec<&str> {
        self.in_force().iter().map(|problem| problem.name.as_str()).collect()
    }

    /// The problem that takes the folder at this path as one input.
    pub fn by_folder_path(&self, path: &Path) -> Option<&Arc<Problem>> {
        let mut takers = self.in_force().iter().filter(|problem| problem.takes_folders());
        takers.find(|problem| self.locator.matches(&problem.paths, path))
    }

    /// Whether some problem's `with` can give this name.
    pub fn is_companion(&self, name: &OsStr) -> bool {
        let mut names = self.in_force().iter().flat_map(|problem| &problem.with);
        names.any(|template| template.spellings().any(|it| it.placeholder_in(name).is_some()))
    }

    pub fn has_programs(&self) -> bool {
        self.in_force().iter().any(|problem| problem.program().is_some())
    }

    /// The same task under its other set of rules.
    pub fn twin_of(&self, problem: &Problem) -> Option<&Arc<Problem>> {
        let mut both_ways = TWINS.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
        let (_, twin) = both_ways.find(|&(name, _)| name == problem.name)?;
        self.find(twin).filter(|twin| twin.solver().is_some())
    }
}

fn find_among<'p>(problems: &'p [Arc<Problem>], name: &str) -> Option<&'p Arc<Problem>> {
    let name = fold(name);
    let is_name =
        |own: &String| own.eq_ignore_ascii_case(&name) || !own.is_ascii() && fold(own) == name;
    let named = problems.iter().find(|problem| is_name(&problem.name));
    named.or_else(|| problems.iter().find(|problem| problem.extensions.iter().any(is_name)))
}
