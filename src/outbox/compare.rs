//! Comparing a verdict with what the outbox holds, to see what publishing it would do.

use std::borrow::Cow;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read};

use super::naming::ResultNames;
use super::{Format, Outbox, preview, render};
use crate::engine::Solved;
use crate::error::{EnvError, Step};
use crate::input::InputPath;
use crate::outcome::{InputError, InputErrorKind, Outcome};
use crate::sys::{Folder, drop_cached_pages, if_found};
use crate::text::escape_path;

/// How much of a result is read to say what it is.
pub(super) const PREVIEW_BYTES: usize = 256;

/// What a verdict does to the input's earlier result.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    New,
    Replaced { was: String },
    Unchanged,
}

/// A verdict as it stands in the outbox.
pub(crate) struct Effect {
    /// With a long answer cut short. A conflict, if the result's place is not ours to take.
    pub solved: Solved,
    pub change: Change,
}

/// The files that publishing a verdict writes and removes.
pub(super) struct Plan<'a> {
    pub name: OsString,
    pub bytes: Cow<'a, [u8]>,
    /// The result, if it has these bytes already.
    pub equal: Option<File>,
    /// The opposite verdict's file, which has to go.
    pub opposite: Option<OsString>,
}

/// Where an existing result's bytes are read from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Source {
    PageCache,
    Disk,
}

enum Existing {
    Nothing,
    Equal(File),
    /// With its first bytes.
    Different(Vec<u8>),
    Folder,
}

impl Outbox {
    /// What publishing this verdict would do. Writes nothing.
    pub fn preview(&self, input: &InputPath, solved: &Solved) -> Result<Effect, EnvError> {
        let effect = if_found(self.tree.folder(input.folder())).and_then(|folder| match folder {
            Some(folder) => Ok(self.plan(&folder, input, solved, Source::PageCache)?.0),
            None => Ok(Effect { solved: solved.shortened(), change: Change::New }),
        });
        effect.map_err(|error| Step::Write.failed(error))
    }

    /// There is no plan if nothing may be written.
    pub(super) fn plan<'a>(
        &self,
        folder: &Folder,
        input: &InputPath,
        solved: &'a Solved,
        source: Source,
    ) -> io::Result<(Effect, Option<Plan<'a>>)> {
        let conflict = match self.try_plan(folder, input, solved, source)? {
            Ok((change, plan)) => {
                return Ok((Effect { solved: solved.shortened(), change }, Some(plan)));
            }
            Err(conflict) => Solved::new(solved.problem.clone(), Err(conflict.into())),
        };
        // A failure file beside the user's own answer would itself be in the way later.
        if self.spares_existing {
            return Ok((Effect { solved: conflict, change: Change::Unchanged }, None));
        }
        let (change, Plan { name, bytes, equal, opposite }) = self
            .try_plan(folder, input, &conflict, source)?
            .map_err(|_| io::Error::from(io::ErrorKind::IsADirectory))?;
        let plan = Plan { name, bytes: bytes.into_owned().into(), equal, opposite };
        Ok((Effect { solved: conflict, change }, Some(plan)))
    }

    /// The inner error is a conflict.
    fn try_plan<'a>(
        &self,
        folder: &Folder,
        input: &InputPath,
        solved: &'a Solved,
        source: Source,
    ) -> io::Result<Result<(Change, Plan<'a>), InputError>> {
        let ResultNames { answer, failure } = self.style.result_names(folder, input.name());
        let outcome = &solved.outcome;
        let (name, mut opposite) = match outcome {
            Ok(_) => (answer, Some(failure)),
            // The answer's name belongs to something else.
            Err(error) if error.kind == InputErrorKind::Conflict => (failure, None),
            Err(_) => (failure, Some(answer)),
        };
        let bytes = render(self.style.format, input.as_path(), solved.problem_name(), outcome);

        let (mut existing, mut has_opposite) = (Existing::Nothing, false);
        if !folder.is_just_made() {
            existing = compare(folder, &name, &bytes, source)?;
            if let Some(opposite) = &opposite {
                has_opposite = folder.stat(opposite)?.is_some_and(|stat| !stat.is_folder());
            }
        }
        opposite.take_if(|_| !has_opposite);
        if let Some(conflict) = self.conflict(&name, opposite.as_deref(), &existing, outcome) {
            return Ok(Err(conflict));
        }
        let change = self.change(has_opposite, &existing, outcome);
        let equal = if let Existing::Equal(file) = existing { Some(file) } else { None };
        Ok(Ok((change, Plan { name, bytes, equal, opposite })))
    }

    fn conflict(
        &self,
        name: &OsStr,
        opposite: Option<&OsStr>,
        existing: &Existing,
        outcome: &Outcome,
    ) -> Option<InputError> {
        let in_the_way = match existing {
            Existing::Folder => {
                let message =
                    format!("a folder has its result's name, {}", escape_path(name.as_ref()));
                return Some(InputError::new(InputErrorKind::Conflict, message));
            }
            _ if !self.spares_existing => return None,
            Existing::Different(_) => name,
            _ => opposite?,
        };
        let verdict = match outcome {
            Ok(answer) => format!("the answer is {}", preview(answer.as_bytes())),
            Err(error) => format!("the input fails ({})", error.message),
        };
        let name = escape_path(in_the_way.as_ref());
        let message = format!(
            "{verdict}, but {name} holds other bytes and may be your own; `--force` replaces it"
        );
        Some(InputError::new(InputErrorKind::Conflict, message))
    }

    fn change(&self, has_opposite: bool, existing: &Existing, outcome: &Outcome) -> Change {
        let was = match (existing, outcome) {
            (_, Ok(_)) if has_opposite => "a failure".into(),
            (_, Err(_)) if has_opposite => "an answer".into(),
            (Existing::Equal(_), _) => return Change::Unchanged,
            (Existing::Nothing | Existing::Folder, _) => return Change::New,
            (Existing::Different(_), Err(_)) => "another failure".into(),
            (Existing::Different(old), _) if self.style.format == Format::Text => preview(old),
            (Existing::Different(_), _) => "another answer".into(),
        };
        Change::Replaced { was }
    }
}

fn compare(folder: &Folder, name: &OsStr, bytes: &[u8], source: Source) -> io::Result<Existing> {
    let (file, stat) = match if_found(folder.open_file(name)) {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ok(Existing::Nothing),
        // A link, or a file that we may not read: a rename replaces either without opening it.
        Err(_) if folder.stat(name)?.is_some() => return Ok(Existing::Different(Vec::new())),
        Err(error) if error.kind() == io::ErrorKind::InvalidInput => return Ok(Existing::Nothing),
        Err(error) => return Err(error),
    };
    if !stat.is_file() {
        return Ok(if stat.is_folder() {
            Existing::Folder
        } else {
            Existing::Different(Vec::new())
        });
    }
    let same_size = stat.size() == bytes.len() as u64;
    if same_size && source == Source::Disk {
        drop_cached_pages(&file)?;
    }
    let old = read_start(&file, if same_size { bytes.len() } else { PREVIEW_BYTES })?;
    Ok(if same_size && old == bytes { Existing::Equal(file) } else { Existing::Different(old) })
}

pub(super) fn read_start(file: &File, length: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(length);
    file.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}
