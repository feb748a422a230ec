//! The catalogue of problems, how a file is matched to one, and a user's own program.

mod catalogue;
mod program;
mod recognise;

use std::path::{Path, PathBuf};

use globset::{GlobBuilder, GlobSet};

pub(crate) use catalogue::{Catalogue, presets};
pub(crate) use program::Program;
pub(crate) use recognise::is_filler;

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

    pub fn solver(&self) -> Option<&Solver> {
        match &self.method {
            Method::BuiltIn { solver, .. } => Some(solver),
            Method::Program(_) => None,
        }
    }
}

/// Patterns for relative paths: letter case is ignored, `*` stops at `/`, and `a/` is all below
/// `a`.
#[derive(Clone, Default)]
pub(crate) struct Globs(GlobSet);

impl Globs {
    pub fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, globset::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            // The glob library folds the case of ASCII letters only.
            let mut pattern =
                pattern.as_ref().trim_start_matches("./").trim_start_matches('/').to_lowercase();
            if pattern.ends_with('/') {
                pattern += "**";
            }
            set.add(
                GlobBuilder::new(&pattern)
                    .case_insensitive(true)
                    .literal_separator(true)
                    .build()?,
            );
        }
        set.build().map(Self)
    }

    pub fn matches(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        match path.to_str() {
            Some(text) if !text.is_ascii() => self.0.is_match(text.to_lowercase()),
            _ => self.0.is_match(path),
        }
    }
}
