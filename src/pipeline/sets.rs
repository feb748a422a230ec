//! The steps for an input that is several files: a folder, or a file with companions.

use std::io;
use std::sync::Arc;

use super::{Abort, ProgramRun, Reading};
use crate::engine::{Engine, NameTemplate, Problem, Solved, Work, check_size};
use crate::input::{Companion, FolderContents, FolderFault, Input, MOST_ENTRIES, MOST_LEVELS};
use crate::outcome::{InputError, InputErrorKind};
use crate::text::escape_path;

impl Input<'_> {
    /// Like `read`, for a folder.
    pub(super) fn read_folder(&self, contents: &FolderContents, engine: &Engine) -> Reading {
        let problem = engine.catalogue.by_folder_path(self.path.as_path()).cloned();
        let failure = |kind, message: String| Err(InputError::new(kind, message));
        let checked = match &contents.fault {
            Some(FolderFault::TooManyEntries) => failure(
                InputErrorKind::Limit,
                format!("the folder has more than {MOST_ENTRIES} entries"),
            ),
            Some(FolderFault::TooDeep) => failure(
                InputErrorKind::Limit,
                format!("the folder has more than {MOST_LEVELS} levels"),
            ),
            Some(FolderFault::Special(path)) => failure(
                InputErrorKind::Malformed,
                format!("{} in the folder is a pipe, a socket or a device", escape_path(path)),
            ),
            None => check_size(contents.bytes, engine.max_size),
        };
        let error = match (checked, problem.clone()) {
            (Ok(()), Some(problem)) => {
                let (version, arrived) = (self.stat.version(), self.stat.changed());
                return Reading::NeedsProgram(Box::new(ProgramRun::new(
                    self.path.clone(),
                    problem,
                    version,
                    arrived,
                )));
            }
            (Ok(()), None) => {
                InputError::new(InputErrorKind::Unrecognised, "no problem takes this folder")
            }
            (Err(error), _) => error,
        };
        let work = Work { bytes: contents.bytes, attempts: 1, ..Work::default() };
        Reading::Solved(Arc::new(Solved { work, ..Solved::new(problem, Err(error.into())) }))
    }

    /// Opens the files that its problem's `with` names, and keeps them if all are there. Returns a
    /// bit for each that is missing. A companion that `is_taken` belongs to an earlier job, and
    /// counts as missing.
    pub fn find_companions(
        &self,
        problem: &Problem,
        is_taken: impl Fn(&Companion) -> io::Result<bool>,
    ) -> Result<u32, Abort> {
        let (mut found, mut missing) = (Vec::new(), 0);
        for (index, template) in problem.with.iter().enumerate() {
            let open = |name: NameTemplate| {
                let opened = self.folder.open_if_file(&name.expand(self.path.name()))?;
                let companion = opened.map(|(file, stat)| Companion { name, file, stat });
                let is_free =
                    companion.as_ref().map_or(Ok(false), |it| is_taken(it).map(|taken| !taken))?;
                io::Result::Ok(companion.filter(|_| is_free))
            };
            let first = template.spellings().map(open).find_map(Result::transpose);
            match first.transpose().map_err(Abort::unreadable)? {
                Some(companion) => found.push(companion),
                None => missing |= 1 << index,
            }
        }
        if missing == 0 {
            _ = self.companions.set(found);
        }
        Ok(missing)
    }
}
