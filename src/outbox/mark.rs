//! The mark on a result that `batch` wrote among people's own files. It lets `check` tell a
//! program's output from an expected answer.
//!
//! The mark is the digest of the result's bytes, so a file that someone has corrected is theirs. It
//! is an extended attribute or, on a file system without those, the name of an empty hidden file.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr};
use rustix::io::Errno;

use super::label::may_lack_attributes;
use crate::cancel::Cancel;
use crate::engine::Digest;
use crate::sys::hidden;
use crate::sys::{Folder, hash_numbers, name_hash};

const ATTRIBUTE: &str = "user.dropsolve.written";

/// Marks `result`, which is about to get this `name` in `folder`.
pub(super) fn mark_as_result(
    result: &File,
    folder: &Folder,
    name: &OsStr,
    digest: Digest,
) -> io::Result<()> {
    match fsetxattr(result, ATTRIBUTE, &digest.0.to_le_bytes(), XattrFlags::empty()) {
        Err(Errno::NOTSUP) => match folder.create(&mark_file(name, digest)) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            _ => Ok(()),
        },
        marked => Ok(marked?),
    }
}

pub(crate) fn is_marked_as_result(path: &Path) -> bool {
    let Some(file) = path.is_file().then(|| File::open(path).ok()).flatten() else { return false };
    let (digest, mut mark) = (|| Digest::of(&file, &Cancel::default()).ok(), [0; 8]);
    match fgetxattr(&file, ATTRIBUTE, &mut mark[..]) {
        Ok(_) => digest().is_some_and(|digest| digest.0.to_le_bytes() == mark),
        Err(error) if may_lack_attributes(&file, error) => digest()
            .zip(path.file_name())
            .is_some_and(|(digest, name)| path.with_file_name(mark_file(name, digest)).exists()),
        Err(_) => false,
    }
}

fn mark_file(name: &OsStr, digest: Digest) -> OsString {
    format!("{}{:016x}", hidden::MARK, hash_numbers([name_hash(name), digest.0])).into()
}
