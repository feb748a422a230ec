//! A claim: an input renamed to a hidden name, where no uploader can replace it any more.
//!
//! The hidden name tells the original, so a claim that a crash left can go back. It is the
//! original behind a prefix; a name too long for that keeps itself, in a hidden folder (a box).

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use super::InputPath;
use crate::sys::{Folder, NAME_MAX, if_found, name_hash};

const PREFIX: &str = ".dropsolve-claim.";
const BOX_PREFIX: &str = ".dropsolve-claim-";

/// The input that this hidden file is the claim of.
pub(super) fn input_of(hidden: &InputPath) -> Option<InputPath> {
    let name = hidden.name().as_bytes().strip_prefix(PREFIX.as_bytes())?;
    (!name.is_empty() && !name.starts_with(b".")).then(|| hidden.sibling(OsStr::from_bytes(name)))
}

/// The input that this hidden folder is the box of.
pub(super) fn input_in_box(hidden: &InputPath, full_path: &Path) -> Option<InputPath> {
    if !hidden.name().as_bytes().starts_with(BOX_PREFIX.as_bytes()) {
        return None;
    }
    let name = full_path.read_dir().ok()?.next()?.ok()?.file_name();
    (box_name(&name) == hidden.name()).then(|| hidden.sibling(&name))
}

fn box_name(input: &OsStr) -> OsString {
    format!("{BOX_PREFIX}{:016x}", name_hash(input)).into()
}

/// The place of one input's claim.
pub(super) struct Claim<'a> {
    home: &'a Folder,
    input: &'a OsStr,
    in_box: Option<Folder>,
    pub name: OsString,
}

impl<'a> Claim<'a> {
    pub fn prepare(home: &'a Folder, input: &'a OsStr) -> io::Result<Self> {
        let (in_box, name) = if PREFIX.len() + input.len() <= NAME_MAX {
            (None, OsString::from_iter([PREFIX.as_ref(), input]))
        } else {
            (Some(home.make_child(&box_name(input))?), input.to_owned())
        };
        Ok(Self { home, input, in_box, name })
    }

    pub fn folder(&self) -> &Folder {
        self.in_box.as_ref().unwrap_or(self.home)
    }

    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.folder().stat(&self.name)?.is_some())
    }

    /// Returns false if the input has gone.
    pub fn take(&self) -> io::Result<bool> {
        Ok(if_found(self.home.move_new(self.input, self.folder(), &self.name))?.is_some())
    }

    /// Returns false if a newer file has the input's name.
    pub fn give_back(&self) -> io::Result<bool> {
        match self.folder().move_new(&self.name, self.home, self.input) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
            moved => moved.map(|()| true),
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.in_box.is_some() {
            // It fails, as it should, while the claim is still inside.
            _ = self.home.remove_empty_child(&box_name(self.input));
        }
    }
}
