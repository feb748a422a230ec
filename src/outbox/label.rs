//! Where the label of a program's result is kept: in an extended attribute, or, on a file system
//! without those, in a small file in the state folder.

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

const ATTRIBUTE: &str = "user.dropsolve.cache";
/// What format version 1 labelled a result with.
const VERSION_1_ATTRIBUTE: &str = "user.dropsolve.source";
/// Made before the first result is written to a file system without extended attributes.
const FIRST_USE: &str = "first-use";
const LONGEST: usize = 256;

/// What a result says of where it came from.
pub(super) enum Label {
    Current(Vec<u8>),
    Version1(Vec<u8>),
    /// It is from format version 1, on a file system where that kept no labels.
    Version1Unlabelled,
    None,
}

impl Outbox {
    /// Without a label the program merely runs again, so errors do not matter.
    pub(super) fn write_label(&self, result: &File, input: &InputPath, label: &str) {
        if fsetxattr(result, ATTRIBUTE, label.as_bytes(), XattrFlags::empty()) == Err(Errno::NOTSUP)
        {
            let folder = self.tree.folder(STATE_FOLDER.as_ref());
            _ = folder
                .and_then(|_| self.tree.make_folder(&label_folder()))
                .and_then(|folder| replace_file(&folder, &label_name(input), label.as_bytes()));
        }
    }

    pub(super) fn read_label(
        &self,
        result: &File,
        changed: SystemTime,
        input: &InputPath,
    ) -> Label {
        match (attribute(result, ATTRIBUTE), attribute(result, VERSION_1_ATTRIBUTE)) {
            (Ok(label), _) => Label::Current(label),
            (_, Ok(label)) => Label::Version1(label),
            (Err(Errno::NOTSUP), _) => self.read_label_file(changed, input).unwrap_or(Label::None),
            _ => Label::None,
        }
    }

    fn read_label_file(&self, changed: SystemTime, input: &InputPath) -> io::Result<Label> {
        // A folder of the user's own has no place for labels, so nothing in it is trusted.
        self.tree.folder(STATE_FOLDER.as_ref())?;
        let open = self
            .tree
            .folder(&label_folder())
            .and_then(|labels| labels.open_file(&label_name(input)));
        if let Ok((file, _)) = open {
            return read_start(&file, LONGEST).map(Label::Current);
        }
        let first_use = self.tree.stat(&label_folder().join(FIRST_USE))?;
        let is_older = first_use.is_none_or(|first_use| changed < first_use.changed());
        Ok(if is_older { Label::Version1Unlabelled } else { Label::None })
    }

    pub(super) fn remove_label(&self, result: &File, input: &InputPath) {
        _ = fremovexattr(result, VERSION_1_ATTRIBUTE);
        if fremovexattr(result, ATTRIBUTE) == Err(Errno::NOTSUP) {
            _ = self
                .tree
                .folder(&label_folder())
                .and_then(|labels| labels.remove(&label_name(input)));
        }
    }

    /// On a file system without extended attributes, sets the results to come apart from those of
    /// format version 1. Call it before the first is written.
    pub fn note_first_use(&self) {
        let state = File::open(self.tree.root().join(STATE_FOLDER));
        if state.is_ok_and(|state| attribute(&state, ATTRIBUTE) == Err(Errno::NOTSUP)) {
            _ = self
                .tree
                .make_folder(&label_folder())
                .and_then(|labels| labels.create(FIRST_USE.as_ref()));
        }
    }
}

fn attribute(file: &File, name: &str) -> Result<Vec<u8>, Errno> {
    let mut value = [0; LONGEST];
    fgetxattr(file, name, &mut value[..]).map(|length| value[..length].to_vec())
}

fn label_folder() -> PathBuf {
    Path::new(STATE_FOLDER).join("labels")
}

fn label_name(input: &InputPath) -> OsString {
    format!("{:016x}", name_hash(input.as_path().as_os_str())).into()
}
