//! Who gets a name in the outbox.
//!
//! No result replaces that of another input. A job whose name is taken gets the next number. An
//! input that stays has to find its result again, so it cannot be numbered, and fails as a
//! `conflict`.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::label::OWNER;
use super::naming::NameKind;
use super::owner::{Occupant, ResultFolder, ResultOwner};
use super::{Existing, Naming, Origin, Outbox, ResultName, with_in_replaced};
use crate::input::{Input, InputPath};
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::{Access, Folder, Stat, Tree, first_free_name, if_found, is_visible_name};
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

impl Outbox {
    /// The name that a result gets in `folder`, which lies at `path` below the outbox. The inner
    /// error is a conflict, which a job never has.
    pub fn resolve_name(
        &self,
        (folder, path): (&Folder, &Path),
        wanted: &ResultName,
        claimant: Claimant,
    ) -> io::Result<Result<Target, InputError>> {
        match claimant {
            Claimant::Kept(input) => {
                let results = self.result_folder((folder, path), &self.origin)?;
                let name = wanted.fitted(folder, input.path.name());
                let occupant = results.occupant(&name)?;
                Ok(
                    match self.conflict(&results, input, (&name, wanted.kind), occupant.as_ref())? {
                        Some(conflict) => Err(conflict),
                        None => Ok(Target { name, occupant: occupant.map(|found| found.stat) }),
                    },
                )
            }
            Claimant::Job { input, is_reserved } => {
                let results = self.result_folder((folder, path), &Origin::Queue)?;
                let is_own = |found: &Occupant| results.is_result_of(found, input);
                let replaces = self.style.existing == Some(Existing::Replace);
                let is_taken = |name: &OsStr| match replaces {
                    _ if is_reserved(name) => Ok(true),
                    true => Ok(results.occupant(name)?.is_some_and(|found| !is_own(&found))),
                    false => Ok(folder.stat(name)?.is_some()),
                };
                let name = first_free_name(folder, &wanted.fitted(folder, input), is_taken)?;
                let found = if replaces { results.occupant(&name)? } else { None };
                Ok(Ok(Target { name, occupant: found.filter(is_own).map(|own| own.stat) }))
            }
        }
    }

    /// The fitted name of `wanted`, if that holds the result of a job whose input had this name.
    pub fn own_result(
        &self,
        place: (&Folder, &Path),
        wanted: &ResultName,
        input: &OsStr,
    ) -> io::Result<Option<OsString>> {
        self.result_folder(place, &Origin::Queue)?.result_of(input, wanted)
    }

    /// Like `own_result`, for an input that stays.
    pub fn kept_result(
        &self,
        folder: &Folder,
        wanted: &ResultName,
        input: &InputPath,
    ) -> io::Result<Option<OsString>> {
        self.result_folder((folder, input.folder()), &self.origin)?.result_of(input.name(), wanted)
    }

    /// Like `kept_result`, but only if no other input has a claim to the name.
    pub(super) fn removable_result(
        &self,
        place: (&Folder, &Path),
        wanted: &ResultName,
        input: &Input,
    ) -> io::Result<Option<OsString>> {
        let Some(name) = self.kept_result(place.0, wanted, input.path)? else { return Ok(None) };
        Ok(self.resolve_name(place, wanted, Claimant::Kept(input))?.ok().map(|_| name))
    }

    /// Makes the folder for the results of the jobs from one folder of the inbox. It fails while a
    /// folder result lies on the way, since no job writes into another's result.
    pub fn make_folder_for_jobs(
        &self,
        tree: &Tree,
        path: &Path,
        access: &Access,
    ) -> io::Result<Arc<Folder>> {
        let parts = Vec::from_iter(path.ancestors().filter(|part| !part.as_os_str().is_empty()));
        for part in parts.into_iter().rev() {
            // The label is read after the folder is opened, since a folder result may just have
            // taken the name.
            let folder = if_found(tree.folder(part))?
                .map_or_else(|| tree.make_folder_for(part, access), Ok)?;
            if folder.is_just_made() {
                self.remove_label_file(&OWNER, part);
            } else if self.read_label(&OWNER, &folder.open_file(".".as_ref())?.0, part).is_some() {
                let message =
                    format!("{} in the outbox is another input's result", escape_path(part));
                return Err(io::Error::new(io::ErrorKind::IsADirectory, message));
            }
        }
        tree.make_folder_for(path, access)
    }

    /// The conflict that this input's answer would meet. A program need not run to find it.
    pub fn foreseen_conflict(
        &self,
        input: &Input,
        wanted: &ResultName,
    ) -> io::Result<Option<InputError>> {
        let path = input.path.folder();
        match if_found(self.tree.folder(path))? {
            Some(folder) => {
                Ok(self.resolve_name((&folder, path), wanted, Claimant::Kept(input))?.err())
            }
            None => Ok(None),
        }
    }

    /// Why an input that stays must not take a name.
    fn conflict(
        &self,
        results: &ResultFolder,
        input: &Input,
        (name, kind): (&OsStr, NameKind),
        occupant: Option<&Occupant>,
    ) -> io::Result<Option<InputError>> {
        let (path, shown) = (input.path, escape_path(name.as_ref()));
        let exists = |other: &InputPath| -> io::Result<bool> {
            let found = match &self.origin {
                _ if !is_visible_name(other.name()) => None,
                Origin::Tree(tree) if !other.is_beside(path) => {
                    Stat::at(&tree.join(other.as_path())).ok()
                }
                _ => input.folder.stat(other.name())?,
            };
            // An inbox that folds case still finds a renamed input under its old spelling.
            let is_itself =
                |found: &Stat| results.sharing.folds_case && found.is_same_file(&input.stat);
            Ok(found.is_some_and(|found| found.is_file() && !is_itself(&found)))
        };
        let conflict = |message, hint| {
            Ok(Some(InputError::new(InputErrorKind::Conflict, message).with_hint(hint)))
        };
        let is_input_folder = || -> io::Result<bool> {
            let is_entered = self.rules.admits_folder(path.sibling(name).as_path());
            Ok(is_entered && input.folder.stat(name)?.is_some_and(|stat| stat.is_folder()))
        };
        let lies_among_inputs =
            self.input_tree.as_ref().is_some_and(|tree| path.folder().join(name).starts_with(tree));
        let naming = self.style.naming;
        let message = match (kind, occupant.map(|found| &found.owner)) {
            (NameKind::Answer, _)
                if let Some(rival) = naming.input_preferred_to(path)
                    && self.rules.excludes_file(rival.as_path()).is_none()
                    && exists(&rival)? =>
            {
                let rival = escape_path(rival.name().as_ref());
                let message = format!("its answer would have the same name as that of {rival}");
                return conflict(message, "rename one of the two, or set naming = \"append\"");
            }
            (_, Some(other @ (ResultOwner::OtherHost | ResultOwner::OtherGuest))) => {
                let whose = match &results.sharing.host {
                    _ if *other == ResultOwner::OtherGuest => "an input from elsewhere".into(),
                    Origin::Tree(tree) => format!("an input in {}", escape_path(tree)),
                    Origin::Queue => "a job of a queue".into(),
                };
                let message = format!("its result, {shown}, would replace that of {whose}");
                return conflict(message, "move that result away, or send these to another folder");
            }
            (NameKind::Chosen, _) if !lies_among_inputs && is_input_folder()? => {
                format!(
                    "its result, {shown}, would have the name of the results' folder for {shown}/"
                )
            }
            (NameKind::Chosen, Some(ResultOwner::Unlabelled)) if lies_among_inputs => {
                format!("its result would replace the input {shown}")
            }
            (_, Some(ResultOwner::Unlabelled))
                if occupant.is_some_and(|it| it.stat.is_folder()) =>
            {
                format!("a folder has its result's name, {shown}")
            }
            // The owner keeps its result even if this run leaves it out, as `--only` may.
            (_, Some(ResultOwner::Input(owner)))
                if owner != path
                    && naming.input_displaced_by(path).as_ref() != Some(owner)
                    && exists(owner)? =>
            {
                let message = format!("its result, {shown}, would replace that of {owner}");
                if results.sharing.folds_case {
                    let hint = "rename one of the two; where the results go, capital and small letters are the same";
                    return conflict(message, hint);
                }
                message
            }
            _ => return Ok(None),
        };
        conflict(
            message,
            "rename the input, or give its problem a `result` with {name} and an ending of its own",
        )
    }
}

impl ResultFolder<'_> {
    /// The fitted name of `wanted`, if that holds a result of this input.
    pub(super) fn result_of(
        &self,
        input: &OsStr,
        wanted: &ResultName,
    ) -> io::Result<Option<OsString>> {
        let name = wanted.fitted(self.folder, input);
        let is_own = |found: Occupant| {
            // A name from `result` may be that of someone's own file.
            self.is_result_of(&found, input)
                && (found.owner != ResultOwner::Unlabelled || wanted.kind != NameKind::Chosen)
        };
        Ok(self.occupant(&name)?.is_some_and(is_own).then_some(name))
    }
}

/// Under `naming = "out"` or `"ans"`, `x` and `x.in` both want `x.out`. It belongs to `x.in`.
impl Naming {
    /// The input that wins the name over `input`: `x.in`, for `x`.
    fn input_preferred_to(self, input: &InputPath) -> Option<InputPath> {
        let may_collide = self != Self::Append && with_in_replaced(input.name(), "").is_none();
        may_collide.then(|| input.sibling(&OsString::from_iter([input.name(), ".in".as_ref()])))
    }

    /// The input that loses the name to `input`: `x`, for `x.in`.
    pub fn input_displaced_by(self, input: &InputPath) -> Option<InputPath> {
        let stem = OsStr::from_bytes(input.name().as_bytes().strip_suffix(b".in")?);
        Some(input.sibling(stem)).filter(|stem| self.input_preferred_to(stem).is_some())
    }
}
