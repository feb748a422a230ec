//! Preparing a result: comparing it with what is there, and writing it under a hidden name.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Read, Write};
use std::time::SystemTime;

use super::{Format, Outbox, preview, render};
use crate::input::InputPath;
use crate::outcome::{Answer, InputError, InputErrorKind, Outcome};
use crate::sys::{Folder, if_found, may_have_label, write_label};
use crate::text::escape_path;

/// How much of a differing result is read, to say what it was.
const GLANCE: usize = 256;

/// What a verdict does to the outbox.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Change {
    New,
    Replaced { was: String },
    Unchanged,
}

/// A result that is ready to be flushed and published.
pub(crate) struct Staged {
    pub change: Change,
    pub(super) name: OsString,
    /// `None` if the result already has the right bytes.
    pub(super) temporary: Option<OsString>,
    /// The opposite verdict, which has to go.
    pub(super) opposite: Option<OsString>,
}

impl Staged {
    /// Whether publishing it would write or remove anything.
    pub fn has_effect(&self) -> bool {
        self.temporary.is_some() || self.opposite.is_some()
    }
}

/// A verdict to stage.
pub(crate) struct Draft<'a> {
    pub input: &'a InputPath,
    pub problem: Option<&'a str>,
    pub outcome: &'a Outcome,
    /// Write even equal bytes: a failed flush may have left them only in memory.
    pub rewrite: bool,
    pub stamp: Option<Stamp<'a>>,
}

/// Lets a later run tell that a program's verdict still stands.
#[derive(Clone, Copy)]
pub(crate) struct Stamp<'a> {
    pub problem: &'a str,
    /// The input's portable version: an older file can take its place, with a folder or a tree.
    pub input: u64,
    pub time: SystemTime,
}

impl Stamp<'_> {
    fn label(self) -> String {
        format!("{} {:016x}", self.problem, self.input)
    }

    /// Without a stamp the program merely runs again, so errors do not matter.
    fn put_on(self, file: &File) {
        write_label(file, &self.label());
        _ = file.set_modified(self.time);
    }
}

enum Existing {
    Nothing,
    Equal(File),
    /// With its first bytes.
    Different(Vec<u8>),
    Folder,
}

impl Outbox {
    /// The inner error is a conflict: the place of the result is not ours to take.
    pub fn stage(&self, draft: &Draft) -> io::Result<Result<Staged, InputError>> {
        let Draft { input, outcome, .. } = *draft;
        let (name, opposite) = self.names(input, outcome);
        let folder = match self.run {
            Some(_) => Some(self.tree.make_folder(input.folder())?),
            None => if_found(self.tree.folder(input.folder()))?,
        };
        let mut staged = Staged { change: Change::New, name, temporary: None, opposite: None };
        let Some(folder) = folder else { return Ok(Ok(staged)) };
        let bytes = render(self.style.format, input.as_path(), draft.problem, outcome);

        let mut existing = Existing::Nothing;
        if !folder.is_just_made() {
            existing = compare(&folder, &staged.name, &bytes)?;
            if let Some(opposite) = opposite {
                let is_there = folder.stat(&opposite)?.is_some_and(|stat| !stat.is_folder());
                staged.opposite = is_there.then_some(opposite);
            }
        }
        if let Some(conflict) = self.conflict(&staged, &existing, outcome) {
            return Ok(Err(conflict));
        }
        staged.change = self.change(&staged, &existing, outcome);

        let Some(run) = &self.run else { return Ok(Ok(staged)) };
        match existing {
            Existing::Equal(file) if !draft.rewrite => {
                draft.stamp.into_iter().for_each(|stamp| stamp.put_on(&file))
            }
            _ => {
                let temporary = run.next_name();
                write(&folder, &temporary, &bytes, draft.stamp)
                    .inspect_err(|_| _ = folder.remove(&temporary))?;
                staged.temporary = Some(temporary);
            }
        }
        Ok(Ok(staged))
    }

    /// A program's verdict that is newer than `stamp`, so that it need not run again.
    pub fn standing_verdict(&self, input: &InputPath, stamp: Stamp) -> Option<(Outcome, Staged)> {
        let folder = self.tree.folder(input.folder()).ok()?;
        let open = |name: OsString| Some((folder.open_file(&name).ok()?, name));
        let (answer, failure) = (
            open(self.style.answer_name(input.name())),
            open(self.style.failure_name(input.name())),
        );
        let failed = failure.is_some();
        let ((file, stat), name) = answer.xor(failure)?;
        if !stat.is_file()
            || stat.modified() <= stamp.time
            || !may_have_label(&file, &stamp.label())
        {
            return None;
        }
        let outcome = if failed {
            let message =
                format!("it failed in an earlier run: see {}", escape_path(name.as_ref()));
            Err(InputError::new(InputErrorKind::Command, message)
                .with_hint("`batch --force` runs it again")
                .into())
        } else {
            Ok(Answer { bytes: read_start(&file, GLANCE).ok()?, counts: Vec::new() })
        };
        Some((outcome, Staged { change: Change::Unchanged, name, temporary: None, opposite: None }))
    }

    /// The result's name, and that of the opposite verdict.
    fn names(&self, input: &InputPath, outcome: &Outcome) -> (OsString, Option<OsString>) {
        let (answer, failure) =
            (self.style.answer_name(input.name()), self.style.failure_name(input.name()));
        match outcome {
            Ok(_) => (answer, Some(failure)),
            // The answer's name belongs to something else.
            Err(conflict) if conflict.kind == InputErrorKind::Conflict => (failure, None),
            Err(_) => (failure, Some(answer)),
        }
    }

    fn conflict(
        &self,
        staged: &Staged,
        existing: &Existing,
        outcome: &Outcome,
    ) -> Option<InputError> {
        let in_the_way = match existing {
            Existing::Folder => {
                let message = format!(
                    "a folder has its result's name, {}",
                    escape_path(staged.name.as_ref())
                );
                return Some(InputError::new(InputErrorKind::Conflict, message));
            }
            _ if !self.spares_existing => return None,
            Existing::Different(_) => &staged.name,
            _ => staged.opposite.as_ref()?,
        };
        let verdict = match outcome {
            Ok(answer) => format!("the answer is {}", preview(answer.as_bytes())),
            Err(failure) => format!("the input fails ({})", failure.message),
        };
        let name = escape_path(in_the_way.as_ref());
        let message = format!(
            "{verdict}, but {name} holds other bytes and may be your own; `--force` replaces it"
        );
        Some(InputError::new(InputErrorKind::Conflict, message))
    }

    fn change(&self, staged: &Staged, existing: &Existing, outcome: &Outcome) -> Change {
        let was = match (existing, &staged.opposite, outcome) {
            (_, Some(_), Ok(_)) => "a failure".into(),
            (_, Some(_), Err(_)) => "an answer".into(),
            (Existing::Equal(_), ..) => return Change::Unchanged,
            (Existing::Nothing | Existing::Folder, ..) => return Change::New,
            (Existing::Different(_), _, Err(_)) => "another failure".into(),
            (Existing::Different(old), ..) if self.style.format == Format::Text => preview(old),
            (Existing::Different(_), ..) => "another answer".into(),
        };
        Change::Replaced { was }
    }
}

fn compare(folder: &Folder, name: &OsStr, bytes: &[u8]) -> io::Result<Existing> {
    let (file, stat) = match if_found(folder.open_file(name)) {
        Ok(Some(opened)) => opened,
        Ok(None) => return Ok(Existing::Nothing),
        // A link, or a file that we may not read: a rename replaces either without opening it.
        Err(_) if folder.stat(name)?.is_some() => return Ok(Existing::Different(Vec::new())),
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
    let old = read_start(&file, if same_size { bytes.len() } else { GLANCE })?;
    Ok(if same_size && old == bytes { Existing::Equal(file) } else { Existing::Different(old) })
}

fn read_start(file: &File, length: usize) -> io::Result<Vec<u8>> {
    let mut start = Vec::with_capacity(length);
    file.take(length as u64).read_to_end(&mut start)?;
    Ok(start)
}

fn write(folder: &Folder, name: &OsStr, bytes: &[u8], stamp: Option<Stamp>) -> io::Result<()> {
    let mut file = folder.create(name)?;
    file.write_all(bytes)?;
    if let Some(stamp) = stamp {
        stamp.put_on(&file);
    }
    // A share may report a full disk only on close, where Rust drops the error.
    if folder.is_on_local_disk() { Ok(()) } else { file.sync_data() }
}
