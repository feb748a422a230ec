//! Labels: short texts about a result. Each is an extended attribute of the result or, on a file
//! system without those, a small file in the state folder.
//!
//! Errors are not reported. Without a label, a program runs again or a name counts as nobody's.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::path::{Path, PathBuf};

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
use rustix::io::Errno;

use super::compare::read_start;
use super::{Outbox, STATE_FOLDER};
use crate::sys::{if_found, is_local, locked, name_hash, replace_file};

/// The most bytes that are read of a label, which may hold a path.
const LONGEST: usize = 4096;

/// A kind of label. Its name is the end of the attribute's, and the start of the file's.
pub(crate) struct Label(pub &'static str);

/// A hash of the run that made a program's result, and of its bytes. Its file is named for the
/// input.
pub(super) const RUN: Label = Label("run");
/// Names the input that a result belongs to. Its file is named for the result.
pub(super) const OWNER: Label = Label("input");

impl Label {
    /// Sets the label as an extended attribute. Returns false if it needs a file instead.
    pub fn set_on(&self, result: &File, text: &[u8]) -> bool {
        let set = fsetxattr(result, self.attribute(), text, XattrFlags::empty());
        !set.is_err_and(|error| may_lack_attributes(result, error))
    }

    pub fn get_from(&self, result: impl AsFd) -> Result<Vec<u8>, Errno> {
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

    pub fn read_label(&self, label: &Label, result: &File, subject: &Path) -> Option<Vec<u8>> {
        match label.get_from(result) {
            Err(error) if may_lack_attributes(result, error) => {
                self.read_label_file(label, subject).ok()
            }
            text => text.ok(),
        }
    }

    /// Stores a label in a file. A folder of the user's own has no state folder for it. If that
    /// folder folds case, the label is kept in memory, or `--force` would let two results replace
    /// each other.
    pub(super) fn write_label_file(&self, label: &Label, subject: &Path, text: &[u8]) {
        let name = self.label_file_names(label, subject).swap_remove(0);
        if self.tree.folder(STATE_FOLDER.as_ref()).is_ok() {
            _ = self
                .tree
                .make_folder(&label_folder())
                .and_then(|it| replace_file(&it, &name, text));
        } else if self.folds_case_of(subject) {
            locked(&self.unsaved_labels).insert(name, text.into());
        }
    }

    pub fn read_label_file(&self, label: &Label, subject: &Path) -> io::Result<Vec<u8>> {
        let names = self.label_file_names(label, subject);
        let Some(folder) = if_found(self.tree.folder(&label_folder()))? else {
            let unsaved = locked(&self.unsaved_labels).get(&names[0]).cloned();
            return Ok(unsaved.ok_or(io::ErrorKind::NotFound)?);
        };
        let found = names.iter().find_map(|name| folder.open_file(name).ok());
        read_start(&found.ok_or(io::ErrorKind::NotFound)?.0, LONGEST)
    }

    pub fn remove_label_file(&self, label: &Label, subject: &Path) {
        if let Ok(folder) = self.tree.folder(&label_folder()) {
            self.label_file_names(label, subject).iter().for_each(|name| _ = folder.remove(name));
        }
    }

    /// The names that a label's file may have, the preferred one first. Where `a.out` and `A.out`
    /// are one result they share the first, and a label under the exact spelling is the fallback.
    fn label_file_names(&self, label: &Label, subject: &Path) -> Vec<OsString> {
        let folded = (label.0 == OWNER.0).then(|| self.folded(subject)).filter(|it| it != subject);
        folded.as_deref().into_iter().chain([subject]).map(|it| label.file_name(it)).collect()
    }
}

/// Whether the error may mean that the file system has no extended attributes. A Samba server
/// without them refuses to set one, but when asked for one it says only that there is none.
pub(super) fn may_lack_attributes(file: &File, error: Errno) -> bool {
    error == Errno::NOTSUP || !is_local(file)
}

fn label_folder() -> PathBuf {
    Path::new(STATE_FOLDER).join("labels")
}
