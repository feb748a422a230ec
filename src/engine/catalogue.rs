//! The problems that exist.

use std::sync::Arc;

use super::{Globs, Method, Problem};
use crate::solvers::{Keys, Shapes, Solver};

/// The built-in problems.
pub(crate) fn presets() -> Vec<Problem> {
    vec![
        preset("fingers", Solver::Fingers(Keys::standard()), " ", &["fingers", "typing"]),
        preset("blinds", Solver::Blinds, " ", &["blinds", "prozori"]),
        preset("tetris", Solver::Tetris(Shapes::standard()), " ", &["tetris"]),
        preset("strojopis", Solver::Fingers(Keys::touch_typing()), "\n", &["strojopis"]),
        preset("tetris-coci", Solver::Tetris(Shapes::coci()), "\n", &["tetris-coci"]),
    ]
}

/// Pairs of problems that set one task under different rules.
const TWINS: [(&str, &str); 2] = [("tetris", "tetris-coci"), ("fingers", "strojopis")];

fn preset(name: &str, solver: Solver, separator: &str, extensions: &[&str]) -> Problem {
    Problem {
        name: name.into(),
        method: Method::BuiltIn { solver, separator: separator.into() },
        extensions: extensions.iter().map(|&extension| extension.into()).collect(),
        paths: Globs::default(),
    }
}

/// Every problem in force, in the order that their `paths` are tried.
#[derive(Clone)]
pub(crate) struct Catalogue {
    pub(super) problems: Vec<Arc<Problem>>,
    pub(super) forced: Option<Arc<Problem>>,
}

impl Catalogue {
    pub fn new(problems: Vec<Problem>) -> Self {
        Self { problems: problems.into_iter().map(Arc::new).collect(), forced: None }
    }

    /// A catalogue that takes every input for this one problem.
    pub fn forcing(&self, problem: Arc<Problem>) -> Self {
        Self { problems: self.problems.clone(), forced: Some(problem) }
    }

    /// Looks a problem up by its name or one of its extensions.
    pub fn find(&self, name: &str) -> Option<&Arc<Problem>> {
        let name = name.to_lowercase();
        let named = self.problems.iter().find(|problem| problem.name.to_lowercase() == name);
        named.or_else(|| self.by_extension(&name))
    }

    pub(super) fn by_extension(&self, extension: &str) -> Option<&Arc<Problem>> {
        self.problems.iter().find(|problem| problem.extensions.iter().any(|own| own == extension))
    }

    pub fn names(&self) -> Vec<&str> {
        self.problems.iter().map(|problem| problem.name.as_str()).collect()
    }

    pub fn has_programs(&self) -> bool {
        self.problems.iter().any(|problem| problem.program().is_some())
    }

    /// The same task under its other set of rules.
    pub fn twin_of(&self, problem: &Problem) -> Option<&Arc<Problem>> {
        let mut both_ways = TWINS.iter().flat_map(|&(one, other)| [(one, other), (other, one)]);
        let (_, twin) = both_ways.find(|&(name, _)| name == problem.name)?;
        self.find(twin).filter(|twin| twin.solver().is_some())
    }
}
