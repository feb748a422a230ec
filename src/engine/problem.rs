//! One problem: its name, how it is solved, and the files that it takes.

use std::path::PathBuf;

use super::{Globs, Program};
use crate::solvers::Solver;

/// A name, a way to solve, and the file names that lead to it.
pub(crate) struct Problem {
    pub name: String,
    pub method: Method,
    /// In lower case.
    pub extensions: Vec<String>,
    pub paths: Globs,
}

pub(crate) enum Method {
    BuiltIn { solver: Solver, separator: String },
    Program(Program),
}

impl Problem {
    /// The program named after `--` on the command line.
    pub fn ad_hoc(arguments: Vec<std::ffi::OsString>, folder: PathBuf) -> Self {
        let method = Method::Program(Program::new(arguments, folder));
        Self { name: "command".into(), method, extensions: Vec::new(), paths: Globs::default() }
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.method {
            Method::Program(program) => Some(program),
            Method::BuiltIn { .. } => None,
        }
    }

    /// Whether both are the same problem with the same program, as before and after a reload.
    pub fn runs_like(&self, other: &Self) -> bool {
        let settings = |problem: &Self| problem.program().map(Program::settings_hash);
        self.name == other.name && settings(self) == settings(other)
    }

    pub fn solver(&self) -> Option<&Solver> {
        match &self.method {
            Method::BuiltIn { solver, .. } => Some(solver),
            Method::Program(_) => None,
        }
    }
}
