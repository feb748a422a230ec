//! Downloads that have their final name, and often their final size, before they are complete.

use std::ffi::OsStr;
use std::io;

use crate::sys::Folder;

/// aria2 and lftp keep a control file, the download's name plus this ending, until they finish.
const CONTROL_FILE_ENDINGS: [&str; 2] = [".aria2", ".lftp-pget-status"];

/// Whether a download's control file lies beside `name`. The download may only be paused.
pub(crate) fn has_control_file(folder: &Folder, name: &OsStr) -> io::Result<bool> {
    for ending in CONTROL_FILE_ENDINGS {
        let mut control_file = name.to_owned();
        control_file.push(ending);
        if folder.stat(&control_file)?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}
