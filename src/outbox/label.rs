//! Labels: short texts about a result. Each is an extended attribute of the result or, on a file
//! system without those, a small file in the state folder.
//!
//! Errors are not reported. Without a label, a program runs again or a name counts as nobody's.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use rustix::fs::{XattrFlags, fgetxattr, fremovexattr, fsetxattr};
use rustix::io::Errno;

use super::compare::read_start;
use super::{Outbox, STATE_FOLDER};
use crate::input::InputPath;
use crate::sys::{name_hash, replace_file};

/// Made before the first result is written to a file system without extended attributes.
const FIRST_USE: &str = "first-use";
const LONGEST: usize = 512;

/// A kind of label. Its name is the end of the attribute's, and the start of the file's.
pub(super) struct Label(&'static str);

/// Hashes of all that a program's result depends on. Its file is named for the input.
pub(super) const CACHE: Label = Label("cache");
/// What format version 1 had in place of that. It is never a file.
pub(super) const VERSION_1_CACHE: Label = Label("source");
/// The name of the input. Its file is named for the result.
pub(super) const OWNER: Label = Label("input");
/// A delivery's numbered result. It is always a file, named for the input.
pub(super) const DELIVERY: Label = Label("delivery");

impl Label {
    /// Returns false if the file system has no extended attributes.
    pub fn set_on(&self, result: &File, text: &[u8]) -> bool {
        fsetxattr(result, self.attribute(), text, XattrFlags::empty()) != Err(Errno::NOTSUP)
    }

    pub fn get_from(&self, result: &File) -> Result<Vec<u8>, Errno> {
        let mut text = [0; LONGEST];
        fgetxattr(result, self.attribute(), &mut text[..]).map(|length| text[..length].to_vec())
    }

    fn attribute(&self) -> String {
        format!("user.dropsolve.{}", self.0)
    }

    fn file_name(&self, subject: &InputPath) -> OsString {
        format!("{}-{:016x}", self.0, name_hash(subject.as_path().as_os_str())).into()
    }
}

impl Outbox {
    pub(super) fn write_label(
        &self,
        label: &Label,
        result: &File,
        subject: &InputPath,
        text: &[u8],
    ) {
        if !label.set_on(result, text) {
            self.write_label_file(label, subject, text);
        }
    }

    pub(super) fn read_label(
        &self,
        label: &Label,
        result: &File,
        subject: &InputPath,
    ) -> Option<Vec<u8>> {
        match label.get_from(result) {
            Err(Errno::NOTSUP) => self.read_label_file(label, subject).ok(),
            text => text.ok(),
        }
    }

    pub(super) fn remove_label(&self, label: &Label, result: &File, subject: &InputPath) {
        if fremovexattr(result, label.attribute()) == Err(Errno::NOTSUP) {
            self.remove_label_file(label, subject);
        }
    }

    /// A folder of the user's own gets no state folder, and so has no place for these.
    pub(super) fn write_label_file(&self, label: &Label, subject: &InputPath, text: &[u8]) {
        _ = (self.tree.folder(STATE_FOLDER.as_ref()))
            .and_then(|_| self.tree.make_folder(&label_folder()))
            .and_then(|folder| replace_file(&folder, &label.file_name(subject), text));
    }

    pub(super) fn read_label_file(
        &self,
        label: &Label,
        subject: &InputPath,
    ) -> io::Result<Vec<u8>> {
        let (file, _) = self.tree.folder(&label_folder())?.open_file(&label.file_name(subject))?;
        read_start(&file, LONGEST)
    }

    pub(super) fn remove_label_file(&self, label: &Label, subject: &InputPath) {
        _ = self
            .tree
            .folder(&label_folder())
            .and_then(|folder| folder.remove(&label.file_name(subject)));
    }

    /// On a file system without extended attributes, sets the results to come apart from those of
    /// format version 1. Call it before the first is written.
    pub fn note_first_use(&self) {
        let state = File::open(self.tree.root().join(STATE_FOLDER));
        if state.is_ok_and(|state| CACHE.get_from(&state) == Err(Errno::NOTSUP)) {
            _ = self
                .tree
                .make_folder(&label_folder())
                .and_then(|labels| labels.create(FIRST_USE.as_ref()));
        }
    }

    /// Whether format version 1 wrote this result, on a file system where it kept no labels.
    pub(super) fn is_unlabelled_version_1(&self, result: &File, changed: SystemTime) -> bool {
        let first_use = || self.tree.stat(&label_folder().join(FIRST_USE));
        CACHE.get_from(result) == Err(Errno::NOTSUP)
            && self.tree.folder(STATE_FOLDER.as_ref()).is_ok()
            && first_use()
                .is_ok_and(|first_use| first_use.is_none_or(|stat| changed < stat.changed()))
    }
}

fn label_folder() -> PathBuf {
    Path::new(STATE_FOLDER).join("labels")
}
