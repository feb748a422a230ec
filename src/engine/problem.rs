//! One problem: its name, how it is solved, and the files that it takes.

use std::ffi::{OsStr, OsString};
use std::time::SystemTime;

use xxhash_rust::xxh3::Xxh3Default;

use super::template::extension_among;
use super::{Globs, NameTemplate};
use crate::outcome::{InputError, InputErrorKind};
use crate::program::{InputMode, OutputMode, Program, SolveOptions};
use crate::solvers::Solver;
use crate::text::escape_path;

/// A name, a way to solve, and the file names that lead to it.
pub(crate) struct Problem {
    pub name: String,
    pub method: Method,
    /// Its extensions, in lower case.
    pub extensions: Vec<String>,
    pub paths: Globs,
    /// The name of its answers, in place of the one that `naming` gives.
    pub result: Option<NameTemplate>,
    /// The names of the files that each of its inputs needs beside it.
    pub with: Vec<NameTemplate>,
    /// For inputs that are folders: the name of the entry that says that one is complete.
    pub marker: Option<String>,
}

pub(crate) enum Method {
    BuiltIn { solver: Solver, separator: String },
    Program(Program),
}

impl Problem {
    /// A problem with no extensions or paths, so that no file's name leads to it.
    pub fn new(name: &str, method: Method) -> Self {
        let (extensions, paths, result, with, marker) = Default::default();
        Self { name: name.into(), method, extensions, paths, result, with, marker }
    }

    pub fn takes_folders(&self) -> bool {
        self.program().is_some_and(|program| program.input == InputMode::Folder)
    }

    pub fn has_no_answer(&self) -> bool {
        self.program().is_some_and(|program| program.output == OutputMode::None)
    }

    /// The setting that cannot work for inputs that are kept, if it has one.
    pub fn needs_queue(&self) -> Option<&'static str> {
        let settings = [
            (self.takes_folders(), "`input = \"folder\"`"),
            (!self.with.is_empty(), "`with`"),
            (self.has_no_answer(), "`output = \"none\"`"),
            (
                self.result.as_ref().is_some_and(NameTemplate::has_arrival),
                "{date} or {time} in its `result`",
            ),
        ];
        settings.into_iter().find_map(|(is_set, setting)| is_set.then_some(setting))
    }

    pub fn program(&self) -> Option<&Program> {
        match &self.method {
            Method::Program(program) => Some(program),
            Method::BuiltIn { .. } => None,
        }
    }

    /// Those of an input's companions whose bits are set, as a list to show.
    pub fn name_companions(&self, input: &OsStr, bits: u32) -> String {
        let chosen = self.with.iter().enumerate().filter(|(index, _)| bits >> index & 1 == 1);
        Vec::from_iter(chosen.map(|(_, name)| escape_path(name.expand(input).as_ref()))).join(", ")
    }

    /// The error for an input that is not the set of files that this problem takes, if it is not.
    pub(super) fn refuse_input(&self, options: SolveOptions) -> Option<InputError> {
        let message = if self.takes_folders() != options.folder.is_some() {
            format!("the problem `{}` takes a folder, and this is a file", self.name)
        } else {
            self.with.get(options.companions.len())?;
            format!(
                "the problem `{}` takes a file with its companions, and this came without them",
                self.name
            )
        };
        Some(InputError::new(InputErrorKind::Malformed, message))
    }

    /// A hash of what the problem runs and makes. Limits do not count, nor the files that its
    /// command names, which the program itself may write to. It is stored with results, so it must
    /// stay the same in every release.
    pub fn run_hash(&self) -> u64 {
        let mut hash = Xxh3Default::new();
        let mut add = |bytes: &[u8]| [bytes, b"\0"].iter().for_each(|part| hash.update(part));
        add(self.name.as_bytes());
        add(&serde_json::to_vec(&self.result).unwrap_or_default());
        if let Some(program) = self.program() {
            add(&[program.input as u8, program.output as u8]);
            add(&serde_json::to_vec(&program.success).unwrap_or_default());
            add(program.folder.as_os_str().as_encoded_bytes());
            program.arguments.iter().for_each(|argument| add(argument.as_encoded_bytes()));
        }
        self.with.iter().for_each(|name| add(name.as_str().as_bytes()));
        hash.digest()
    }

    /// Whether its inputs are answered one at a time, in the order of their arrival.
    pub fn keeps_order(&self) -> bool {
        self.program().is_some_and(|program| program.jobs == Some(1))
    }

    /// An input's extension: the longest of this problem's that fits, such as `tar.gz`, or else the
    /// last part of its name.
    pub fn extension_of<'a>(&self, name: &'a OsStr) -> &'a [u8] {
        extension_among(&self.extensions, name)
    }

    /// The name that `result` gives to an input's answer, and that name's extension.
    pub fn chosen_name(&self, input: &OsStr, arrived: SystemTime) -> Option<(OsString, Vec<u8>)> {
        let template = self.result.as_ref()?;
        let name = template.expand_at(input, arrived);
        let written = template.ending().split_once('.').map(|(_, extension)| extension.as_bytes());
        let extension = written.unwrap_or_else(|| self.extension_of(&name)).to_vec();
        Some((name, extension))
    }

    pub(super) fn has_solver(&self, name: &str) -> bool {
        self.solver().is_some_and(|solver| solver.name() == name)
    }

    pub fn solver(&self) -> Option<&Solver> {
        match &self.method {
            Method::BuiltIn { solver, .. } => Some(solver),
            Method::Program(_) => None,
        }
    }
}
