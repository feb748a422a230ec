//! Who gets a name in the outbox.
//!
//! Where two inputs can want one name, each result is labelled with its input's name. A job whose
//! name is taken gets the next number. An input that stays has to find its result again, so it
//! cannot, and fails as a `conflict`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;

use super::label::OWNER;
use super::naming::NameKind;
use super::{Existing, Naming, Outbox, ResultName, with_in_replaced};
use crate::input::{Input, InputPath};
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::{Folder, Stat, Tree, first_free_name, if_found, is_visible_name};
use crate::text::escape_path;

/// Who wants a name.
#[derive(Clone, Copy)]
pub(crate) enum Claimant<'a> {
    /// An input that stays where it is.
    Kept(&'a Input<'a>),
    /// A job. `is_reserved` tells the names that other jobs are about to get.
    Job { input: &'a OsStr, is_reserved: &'a dyn Fn(&OsStr) -> bool },
}

/// A name that a result may have.
pub(crate) struct Target {
    pub name: OsString,
    /// What the result will replace.
    pub occupant: Option<Stat>,
}

/// What has a name in the outbox.
struct Occupant {
    stat: Stat,
    /// The name of the input whose result it is.
    owner: Option<OsString>,
}

impl Outbox {
    /// The name that a result gets in `folder`, which lies at `path` below the outbox. The inner
    /// error is a conflict, which a job never has.
    pub fn resolve_name(
        &self,
        (folder, path): (&Folder, &Path),
        wanted: &ResultName,
        claimant: Claimant,
    ) -> io::Result<Result<Target, InputError>> {
        let occupant = |name: &OsStr| self.occupant(folder, path, name);
        match claimant {
            Claimant::Kept(input) => {
                let name = wanted.fitted(folder, input.path.name());
                let occupant = occupant(&name)?;
                Ok(match self.conflict(input, &name, wanted.kind, occupant.as_ref())? {
                    Some(conflict) => Err(conflict),
                    None => Ok(Target { name, occupant: occupant.map(|found| found.stat) }),
                })
            }
            Claimant::Job { input, is_reserved } => {
                let replaces = self.style.existing == Some(Existing::Replace);
                let is_taken = |name: &OsStr| match replaces {
                    _ if is_reserved(name) => Ok(true),
                    true => Ok(occupant(name)?.is_some_and(|found| !found.is_result_of(input))),
                    false => Ok(folder.stat(name)?.is_some()),
                };
                let name = first_free_name(folder, &wanted.fitted(folder, input), is_taken)?;
                let found = if replaces { occupant(&name)? } else { None };
                let own = found.filter(|found| found.is_result_of(input));
                Ok(Ok(Target { name, occupant: own.map(|own| own.stat) }))
            }
        }
    }

    /// The name that `wanted` gives, if a result of this input has it.
    pub fn own_result(
        &self,
        (folder, path): (&Folder, &Path),
        wanted: &ResultName,
        input: &OsStr,
    ) -> io::Result<Option<OsString>> {
        let name = wanted.fitted(folder, input);
        let is_own = |found: Occupant| {
            // A name from `result` may be that of someone's own file.
            found.is_result_of(input) && (found.owner.is_some() || wanted.kind != NameKind::Chosen)
        };
        Ok(self.occupant(folder, path, &name)?.is_some_and(is_own).then_some(name))
    }

    /// Like `own_result`, for an input that stays, and only if no other input has a claim to the name.
    pub(super) fn removable_result(
        &self,
        place: (&Folder, &Path),
        wanted: &ResultName,
        input: &Input,
    ) -> io::Result<Option<OsString>> {
        let Some(name) = self.own_result(place, wanted, input.path.name())? else {
            return Ok(None);
        };
        Ok(self.resolve_name(place, wanted, Claimant::Kept(input))?.ok().map(|_| name))
    }

    /// Makes the folder for the results of the jobs from one folder of the inbox. It fails while a
    /// folder result lies on the way, since no job writes into another's result.
    pub fn make_folder_for_jobs(&self, tree: &Tree, path: &Path) -> io::Result<Arc<Folder>> {
        let parts = Vec::from_iter(path.ancestors().filter(|part| !part.as_os_str().is_empty()));
        for part in parts.into_iter().rev() {
            // Looked at after it is opened, since a folder result may just have got the name.
            let folder = tree.make_folder(part)?;
            if folder.is_just_made() {
                self.remove_label_file(&OWNER, part);
            } else if self.read_label(&OWNER, &folder.open_file(".".as_ref())?.0, part).is_some() {
                let message =
                    format!("{} in the outbox is another input's result", escape_path(part));
                return Err(io::Error::new(io::ErrorKind::IsADirectory, message));
            }
        }
        tree.make_folder(path)
    }

    /// The conflict that this input's answer would meet. A program need not run to find it.
    pub fn foreseen_conflict(
        &self,
        input: &Input,
        wanted: &ResultName,
    ) -> io::Result<Option<InputError>> {
        let path = input.path.folder();
        match self.labels_owners.then(|| if_found(self.tree.folder(path))).transpose()?.flatten() {
            Some(folder) => {
                Ok(self.resolve_name((&folder, path), wanted, Claimant::Kept(input))?.err())
            }
            None => Ok(None),
        }
    }

    fn occupant(&self, folder: &Folder, path: &Path, name: &OsStr) -> io::Result<Option<Occupant>> {
        if folder.is_just_made() && !self.labels_owners && !self.is_queue {
            return Ok(None);
        }
        let Some(stat) = folder.stat(name)? else { return Ok(None) };
        let opened = (self.labels_owners || self.is_queue).then(|| folder.open_file(name).ok());
        let owner =
            opened.flatten().and_then(|(file, _)| self.read_label(&OWNER, &file, &path.join(name)));
        Ok(Some(Occupant { stat, owner: owner.map(OsString::from_vec) }))
    }

    /// Why an input that stays must not take a name.
    fn conflict(
        &self,
        input: &Input,
        name: &OsStr,
        kind: NameKind,
        occupant: Option<&Occupant>,
    ) -> io::Result<Option<InputError>> {
        let (path, shown) = (input.path, escape_path(name.as_ref()));
        let is_input = |other: &OsStr| -> io::Result<bool> {
            let is_taken = is_visible_name(other)
                && self.rules.excludes_file(path.sibling(other).as_path()).is_none();
            Ok(is_taken && input.folder.stat(other)?.is_some_and(|stat| stat.is_file()))
        };
        let is_input_folder = || -> io::Result<bool> {
            let is_entered = self.rules.admits_folder(path.sibling(name).as_path());
            Ok(is_entered && input.folder.stat(name)?.is_some_and(|stat| stat.is_folder()))
        };
        let lies_among_inputs =
            self.input_tree.as_ref().is_some_and(|tree| path.folder().join(name).starts_with(tree));
        let naming = self.style.naming;
        let message = match (kind, occupant) {
            (NameKind::Answer, _)
                if let Some(rival) = naming.input_preferred_to(path)
                    && is_input(rival.name())? =>
            {
                let rival = escape_path(rival.name().as_ref());
                let message = format!("its answer would have the same name as that of {rival}");
                let error = InputError::new(InputErrorKind::Conflict, message);
                return Ok(Some(
                    error.with_hint("rename one of the two, or set naming = \"append\""),
                ));
            }
            (NameKind::Chosen, _) if !lies_among_inputs && is_input_folder()? => {
                format!(
                    "its result, {shown}, would have the name of the results' folder for {shown}/"
                )
            }
            (NameKind::Chosen, Some(Occupant { owner: None, .. })) if lies_among_inputs => {
                format!("its result would replace the input {shown}")
            }
            (_, Some(Occupant { owner: None, stat })) if stat.is_folder() => {
                format!("a folder has its result's name, {shown}")
            }
            (_, Some(Occupant { owner: Some(owner), .. }))
                if owner != path.name()
                    && naming.input_displaced_by(path).is_none_or(|it| it.name() != owner)
                    && is_input(owner)? =>
            {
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

impl Occupant {
    /// A file with no label is from settings under which only one input could have its name.
    fn is_result_of(&self, input: &OsStr) -> bool {
        self.owner.as_ref().map_or(!self.stat.is_folder(), |owner| owner == input)
    }
}

/// Under `naming = "out"` or `"ans"`, `x` and `x.in` both want `x.out`. It belongs to `x.in`.
impl Naming {
    /// `x.in`, for `x`.
    fn input_preferred_to(self, input: &InputPath) -> Option<InputPath> {
        let may_collide = self != Self::Append && with_in_replaced(input.name(), "").is_none();
        may_collide.then(|| input.sibling(&OsString::from_iter([input.name(), ".in".as_ref()])))
    }

    /// `x`, for `x.in`.
    pub fn input_displaced_by(self, input: &InputPath) -> Option<InputPath> {
        let stem = OsStr::from_bytes(input.name().as_bytes().strip_suffix(b".in")?);
        Some(input.sibling(stem)).filter(|stem| self.input_preferred_to(stem).is_some())
    }
}
