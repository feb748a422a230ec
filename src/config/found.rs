//! A `config.toml` that no one named, and that was only found in the current folder. It may have
//! come with someone else's files, so it is trusted less.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;

use toml::de::DeTable;

use super::error::top_level_keys;
use super::{DEFAULT_TEXT, Origin};
use crate::error::{Fatal, NAME_THE_CONFIG};
use crate::sys::user_name;
use crate::text::escape_path;

/// How far the config file is trusted, from most to least.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Trust {
    #[default]
    Named,
    /// Found by a command that is about the hot folder which it describes.
    Found,
    /// Found by a command that is given other files. It starts none of the file's programs.
    FoundInPassing,
}

/// Like `File::open`, but refuses anything but a regular file, since a pipe could block for ever.
pub(super) fn open(path: &Path) -> io::Result<File> {
    use rustix::fs::{Mode, OFlags};
    let flags = OFlags::NONBLOCK | OFlags::NOCTTY | OFlags::CLOEXEC;
    let file = File::from(rustix::fs::open(path, flags, Mode::empty())?);
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(io::Error::other("it is not a regular file")),
    }
}

/// Refuses another user's file. `file` is the one that was read. A link counts too, since its
/// folder is where the config's relative commands are looked for.
pub(super) fn check_owner(path: &Path, file: &File, origin: &Origin) -> Result<(), Fatal> {
    // The defaults do no harm, so anyone can run dropsolve in its own source folder.
    if origin.text == DEFAULT_TEXT {
        return Ok(());
    }
    for found in [path.symlink_metadata(), file.metadata()] {
        let owner = found.map_err(Fatal::at("read the config file", path))?.uid();
        if owner != 0 && owner != rustix::process::geteuid().as_raw() {
            let (path, owner) = (escape_path(&origin.folder.join(path)), user_name(owner));
            return Err(Fatal::Refused(format!(
                "{path} belongs to another user, {owner}; {NAME_THE_CONFIG}, or do without it \
                 with `--config /dev/null`"
            )));
        }
    }
    Ok(())
}

/// Whether the text is another tool's config: TOML that has keys, but none of dropsolve's.
pub(super) fn is_another_tools(text: &str) -> bool {
    let ours = top_level_keys();
    DeTable::parse(text).map(toml::Spanned::into_inner).is_ok_and(|table| {
        !table.is_empty()
            && !table.iter().any(|(key, value)| {
                // Many tools have a section `[log]`, where dropsolve has a plain value.
                ours.contains(&(key.get_ref().as_ref(), value.get_ref().is_table()))
            })
    })
}
