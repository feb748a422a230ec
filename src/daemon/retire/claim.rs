//! A claim: an input renamed to a hidden name, where no uploader can replace it any more.
//!
//! The hidden name tells the original, so a claim that a crash left can go back. It is the
//! original behind a prefix; a name too long for that keeps itself, in a hidden folder (a box).

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use crate::sys::{Folder, if_found, name_hash};

const PREFIX: &str = ".dropsolve-claim.";
const BOX_PREFIX: &str = ".dropsolve-claim-";

/// The place of one input's claim.
pub(super) struct Claim<'a> {
    home: &'a Folder,
    pub input: OsString,
    in_box: Option<Folder>,
    pub name: OsString,
}

impl<'a> Claim<'a> {
    /// `home` is the folder that the input lies in.
    pub fn prepare(home: &'a Folder, input: &OsStr) -> io::Result<Self> {
        let (in_box, name) = if PREFIX.len() + input.len() <= home.name_limit_for(input) {
            (None, OsString::from_iter([PREFIX.as_ref(), input]))
        } else {
            (Some(home.make_child(&box_name(input))?), input.to_owned())
        };
        Ok(Self { home, input: input.to_owned(), in_box, name })
    }

    /// The claim that has this hidden name, if it is one.
    pub fn find(home: &'a Folder, hidden: &OsStr) -> io::Result<Option<Self>> {
        let is_input_name =
            |name: &OsStr| name.as_bytes().first().is_some_and(|&first| first != b'.');
        if let Some(input) =
            hidden.as_bytes().strip_prefix(PREFIX.as_bytes()).map(OsStr::from_bytes)
        {
            let claim =
                Self { home, input: input.to_owned(), in_box: None, name: hidden.to_owned() };
            return Ok(is_input_name(input).then_some(claim));
        }
        let is_folder = home.stat(hidden)?.is_some_and(|stat| stat.is_folder());
        if !is_folder || !hidden.as_bytes().starts_with(BOX_PREFIX.as_bytes()) {
            return Ok(None);
        }
        let in_box = home.child(hidden)?;
        let Some((input, _)) = in_box.entries()?.next().transpose()? else {
            _ = home.remove_empty_child(hidden);
            return Ok(None);
        };
        let is_claim = is_input_name(&input) && box_name(&input) == hidden;
        Ok(is_claim.then(|| Self { home, name: input.clone(), input, in_box: Some(in_box) }))
    }

    pub fn folder(&self) -> &Folder {
        self.in_box.as_ref().unwrap_or(self.home)
    }

    pub fn exists(&self) -> io::Result<bool> {
        Ok(self.folder().stat(&self.name)?.is_some())
    }

    /// Returns false if the input has gone.
    pub fn take(&self) -> io::Result<bool> {
        Ok(if_found(self.home.move_new(&self.input, self.folder(), &self.name))?.is_some())
    }

    /// Returns false if a newer file has the input's name.
    pub fn give_back(&self) -> io::Result<bool> {
        give_back(self.folder(), &self.name, self.home, &self.input)
    }

    pub fn remove(&self) -> io::Result<()> {
        self.folder().remove(&self.name)
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        if self.in_box.is_some() {
            // It fails, as it should, while the claim is still inside.
            _ = self.home.remove_empty_child(&box_name(&self.input));
        }
    }
}

/// Moves a hidden file back to its name in the inbox. Returns false if a newer file has that name.
pub(super) fn give_back(
    from: &Folder,
    hidden: &OsStr,
    home: &Folder,
    input: &OsStr,
) -> io::Result<bool> {
    match from.move_new(hidden, home, input) {
        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => Ok(false),
        moved => moved.map(|()| true),
    }
}

fn box_name(input: &OsStr) -> OsString {
    format!("{BOX_PREFIX}{:016x}", name_hash(input)).into()
}
