//! Who owns a result's name when `result`, `output = "folder"` or `existing = "number"` is in use.
//!
//! With `result`, any two inputs may want one name. So each result is labelled with its input's
//! name, and the first to publish keeps the name. With numbers, each delivery has a note in the
//! state folder that says which of the numbered results is its own.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::time::SystemTime;

use super::label::{DELIVERY, OWNER};
use super::naming::ResultNames;
use super::{Existing, Outbox};
use crate::engine::Problem;
use crate::input::{Input, InputPath};
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::{Folder, Stat, first_free_name, if_found};
use crate::text::escape_path;

/// What has a name in the outbox.
pub(super) struct Occupant {
    pub stat: Stat,
    /// The name of the input whose result it is.
    pub owner: Option<OsString>,
}

impl Outbox {
    /// The names for this input's answer and failure. `is_known_delivery` says that an earlier
    /// version of the file has been published since it came.
    pub(super) fn names_for(
        &self,
        folder: &Folder,
        input: &Input,
        problem: Option<&Problem>,
        is_known_delivery: bool,
    ) -> io::Result<ResultNames> {
        let names = self.style.result_names(folder, input.path.name(), problem);
        if self.style.existing == Existing::Replace {
            return Ok(names);
        }
        let identity = identity_of(input);
        let own = self.own_result(folder, input.path, |noted| {
            is_known_delivery || noted == identity.as_bytes()
        })?;
        let name = |plain: OsString, failed| match &own {
            Some((name, own_failed)) if *own_failed == failed => Ok(name.clone()),
            _ => first_free_name(folder, &plain, |_| false),
        };
        Ok(ResultNames { answer: name(names.answer, false)?, failure: name(names.failure, true)? })
    }

    /// The numbered result of the delivery at this path, and whether it is a failure.
    pub(super) fn own_result(
        &self,
        folder: &Folder,
        input: &InputPath,
        is_this_delivery: impl FnOnce(&[u8]) -> bool,
    ) -> io::Result<Option<(OsString, bool)>> {
        let note = self.read_label_file(&DELIVERY, input).unwrap_or_default();
        let [identity, verdict, name] = note.split(|&byte| byte == b'/').collect::<Vec<_>>()[..]
        else {
            return Ok(None);
        };
        let name = OsStr::from_bytes(name);
        // A consumer may have taken it, and another input its name.
        let is_own = is_this_delivery(identity)
            && self
                .occupant(folder, input, name)?
                .is_some_and(|found| found.owner.as_deref() == Some(input.name()));
        Ok(is_own.then(|| (name.to_owned(), verdict == b"failed")))
    }

    /// The text of the note that makes this result the delivery's own.
    pub(super) fn delivery_note(input: &Input, name: &OsStr, failed: bool) -> Vec<u8> {
        let verdict = if failed { "failed" } else { "solved" };
        [identity_of(input).as_bytes(), verdict.as_bytes(), name.as_bytes()].join(&b'/')
    }

    /// For an input that has left the inbox.
    pub fn forget_delivery(&self, input: &InputPath) {
        if self.style.existing == Existing::Number {
            self.remove_label_file(&DELIVERY, input);
        }
    }

    pub(super) fn occupant(
        &self,
        folder: &Folder,
        input: &InputPath,
        name: &OsStr,
    ) -> io::Result<Option<Occupant>> {
        let Some(stat) = folder.stat(name)? else { return Ok(None) };
        let file: Option<File> = folder.open_file(name).ok().map(|(file, _)| file);
        let owner = file.and_then(|file| self.read_label(&OWNER, &file, &input.sibling(name)));
        Ok(Some(Occupant { stat, owner: owner.map(OsString::from_vec) }))
    }

    /// The conflict that this input's answer would meet. A program need not run to find it.
    pub fn foreseen_conflict(
        &self,
        input: &Input,
        problem: &Problem,
    ) -> io::Result<Option<InputError>> {
        if !self.labels_owners || self.style.existing == Existing::Number {
            return Ok(None);
        }
        let Some(folder) = if_found(self.tree.folder(input.path.folder()))? else {
            return Ok(None);
        };
        let name = self.style.result_names(&folder, input.path.name(), Some(problem)).answer;
        let occupant = self.occupant(&folder, input.path, &name)?;
        self.obstacle(input, &name, occupant.as_ref(), problem.result.is_some())
    }

    /// Why this input must not take a name. `is_chosen` says that the name is from `result`.
    pub(super) fn obstacle(
        &self,
        input: &Input,
        name: &OsStr,
        occupant: Option<&Occupant>,
        is_chosen: bool,
    ) -> io::Result<Option<InputError>> {
        let (path, shown) = (input.path, escape_path(name.as_ref()));
        let is_beside_input = |name: &OsStr, is_kind: fn(&Stat) -> bool| {
            input.folder.stat(name).map(|stat| stat.as_ref().is_some_and(is_kind))
        };
        let lies_among_inputs =
            self.input_tree.as_ref().is_some_and(|tree| path.folder().join(name).starts_with(tree));
        let message = match occupant {
            _ if is_chosen && !lies_among_inputs && is_beside_input(name, Stat::is_folder)? => {
                format!(
                    "its result, {shown}, would have the name of the results' folder for {shown}/"
                )
            }
            Some(Occupant { owner: None, .. }) if is_chosen && lies_among_inputs => {
                format!("its result would replace the input {shown}")
            }
            Some(Occupant { owner: Some(owner), stat }) if owner != path.name() => {
                // Taking the owner out of the inbox changed its result's ctime.
                let has_just_left = self.inputs_leave && stat.changed() > input.stat.changed();
                let is_displaced = self
                    .style
                    .naming
                    .displaced_input(path)
                    .is_some_and(|other| other.name() == owner);
                let is_plain = !owner.as_bytes().contains(&b'/');
                if is_displaced
                    || !(has_just_left || (is_plain && is_beside_input(owner, Stat::is_file)?))
                {
                    return Ok(None);
                }
                format!(
                    "its result, {shown}, would replace that of {}",
                    escape_path(owner.as_ref())
                )
            }
            _ => return Ok(None),
        };
        let hint =
            "rename the input, or give its problem a `result` with {name} and an ending of its own";
        Ok(Some(InputError::new(InputErrorKind::Conflict, message).with_hint(hint)))
    }
}

/// Tells a file from a later one that got the same inode.
fn identity_of(input: &Input) -> String {
    let born = input.file.metadata().and_then(|file| file.created()).ok();
    let born =
        born.and_then(|time| time.duration_since(SystemTime::UNIX_EPOCH).ok()).unwrap_or_default();
    format!("{} {}", input.stat.inode(), born.as_nanos())
}
