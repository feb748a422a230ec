//! Labels: short texts about a result. Each is an extended attribute of the result or, on a file
//! system without those, a small file in the state folder.
//!
//! Errors are not reported. Without a label, a program runs again or a name counts as nobody's.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
use rustix::io::Errno;

use super::compare::read_start;
use super::{Outbox, STATE_FOLDER};
use crate::sys::{name_hash, replace_file};

const LONGEST: usize = 512;

/// A kind of label. Its name is the end of the attribute's, and the start of the file's.
pub(super) struct Label(&'static str);

/// A hash of the run that made a program's result, and of its bytes. Its file is named for the input.
pub(super) const RUN: Label = Label("run");
/// The name of the input. Its file is named for the result.
pub(super) const OWNER: Label = Label("input");

impl Label {
    /// Returns false if the file system has no extended attributes.
    pub fn set_on(&self, result: &File, text: &[u8]) -> bool {
        fsetxattr(result, self.attribute(), text, XattrFlags::empty()) != Err(Errno::NOTSUP)
    }

    fn get_from(&self, result: &File) -> Result<Vec<u8>, Errno> {
        let mut text = [0; LONGEST];
        fgetxattr(result, self.attribute(), &mut text[..]).map(|length| text[..length].to_vec())
    }

    fn attribute(&self) -> String {
        format!("user.dropsolve.{}", self.0)
    }

    fn file_name(&self, subject: &Path) -> OsString {
        format!("{}-{:016x}", self.0, name_hash(subject.as_os_str())).into()
    }
}

impl Outbox {
    pub(super) fn write_label(&self, label: &Label, result: &File, subject: &Path, text: &[u8]) {
        if !label.set_on(result, text) {
            self.write_label_file(label, subject, text);
        }
    }

    pub(super) fn read_label(
        &self,
        label: &Label,
        result: &File,
        subject: &Path,
    ) -> Option<Vec<u8>> {
        match label.get_from(result) {
            Err(Errno::NOTSUP) => self.read_label_file(label, subject).ok(),
            text => text.ok(),
        }
    }

    /// A folder of the user's own gets no state folder, and so has no place for these.
    pub(super) fn write_label_file(&self, label: &Label, subject: &Path, text: &[u8]) {
        _ = (self.tree.folder(STATE_FOLDER.as_ref()))
            .and_then(|_| self.tree.make_folder(&label_folder()))
            .and_then(|folder| replace_file(&folder, &label.file_name(subject), text));
    }

    pub(super) fn read_label_file(&self, label: &Label, subject: &Path) -> io::Result<Vec<u8>> {
        let (file, _) = self.tree.folder(&label_folder())?.open_file(&label.file_name(subject))?;
        read_start(&file, LONGEST)
    }

    pub(super) fn remove_label_file(&self, label: &Label, subject: &Path) {
        _ = self
            .tree
            .folder(&label_folder())
            .and_then(|folder| folder.remove(&label.file_name(subject)));
    }
}

fn label_folder() -> PathBuf {
    Path::new(STATE_FOLDER).join("labels")
}
