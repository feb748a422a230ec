//! Putting one entry into the inbox, for `submit` and `retry`. It needs no daemon and no lock,
//! since it does only what any careful uploader would: the entry appears whole, by a rename, and is
//! on disk.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::Path;
use std::sync::Arc;

use crate::archive::ArchiveFolder;
use crate::cancel::Cancel;
use crate::input::FolderContents;
use crate::outbox::Label;
use crate::sys::{Access, Flusher, Folder, Links, Readers, Stamp, Stat, Tree, hidden, unique_id};

/// A label that says that no uploader will come back to a file. It holds the file's stamp, so it is
/// void on a copy or after a change.
const WHOLE: Label = Label("whole");

/// A folder of the inbox that entries are delivered to.
pub(crate) struct InboxFolder(ArchiveFolder);

/// A copy in the inbox that is on disk under a hidden name. Dropping it removes that name.
pub(crate) struct HiddenCopy<'a> {
    folder: &'a Folder,
    name: OsString,
}

impl InboxFolder {
    /// Opens the folder at `path` below the inbox, and remakes it if it was pruned. A new folder
    /// goes to the inbox's owner, since one of root's would shut the daemon out.
    pub fn make(inbox: &Path, path: &Path) -> io::Result<Self> {
        let mut folder = Tree::new(inbox, Links::Refuse).make_folder(Path::new(""))?;
        let owner = inbox.metadata()?;
        for name in path {
            let child = folder.make_child(name)?;
            if child.is_just_made() {
                folder.flush()?;
                _ = fchown(&child, Some(owner.uid()), Some(owner.gid()));
            }
            folder = Arc::new(child);
        }
        Ok(Self(ArchiveFolder { path: path.into(), folder }))
    }

    pub fn folder(&self) -> &Folder {
        &self.0.folder
    }

    /// Copies `source` to a hidden name here. The copy is at no moment more readable than `source`.
    pub fn copy_in(&self, source: &File, cancel: &Cancel) -> io::Result<HiddenCopy<'_>> {
        let stat = Stat::of(source)?;
        let readers = match stat.is_folder() {
            true => FolderContents::survey(self.folder(), source, &|_| Ok(()))?.readers,
            false => Readers::of_file((source, &stat))?,
        };
        let access = if readers.is_everyone() { Access::Usual } else { Access::Private(readers) };
        let name = format!("{}{}", hidden::COPY, unique_id()).into();
        let copy = HiddenCopy { folder: self.folder(), name };
        let unflushed = self.0.copy_in(
            (self.folder(), source, &access),
            &copy.name,
            &Flusher::default(),
            cancel,
        )?;
        // Give the copy to the source's owner. Only root can, and root's own copy might be closed
        // to the daemon.
        let owner = source.metadata()?;
        _ = fchown(copy.open()?, Some(owner.uid()), Some(owner.gid()));
        Flusher::flush_files(&[&unflushed]).into_iter().collect::<io::Result<()>>().map(|()| copy)
    }

    /// Moves an entry of `from` here. Fails with `AlreadyExists` if the new name is taken.
    pub(super) fn move_in(&self, from: &Folder, name: &OsStr, new_name: &OsStr) -> io::Result<()> {
        _ = from.open_file(name).map(|(file, _)| label_as_whole(&file));
        match from.move_new(name, self.folder(), new_name) {
            // The original goes only once the copy is on disk, so a crash can leave both, never
            // neither.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                self.copy_in(&from.open_file(name)?.0, &Cancel::default())?.deliver(new_name)?;
                // A folder that a crash left half removed would be retried as if it were whole.
                from.remove_tree(&from.hide_for_removal(name)?)
            }
            moved => moved,
        }
    }

    /// Whether the file of this name has the same bytes as `source`.
    pub(super) fn holds_copy(&self, name: &OsStr, source: &File) -> io::Result<bool> {
        self.0.holds_copy(name, source)
    }

    /// Makes an empty marker. An existing empty one may be spent, so it is replaced. One with
    /// content stays.
    pub fn make_empty_marker(&self, name: &OsStr) -> io::Result<()> {
        if self.folder().stat(name)?.is_some_and(|found| found.size() > 0) {
            return Ok(());
        }
        let hidden = format!("{}{}", hidden::COPY, unique_id()).into();
        let marker = HiddenCopy { folder: self.folder(), name: hidden };
        // Whatever the umask, the daemon has to open it.
        Access::Fixed(0o644).create(marker.folder, &marker.name)?;
        marker.replace(name)
    }
}

impl HiddenCopy<'_> {
    pub fn open(&self) -> io::Result<File> {
        Ok(self.folder.open_file(&self.name)?.0)
    }

    /// Gives the copy its visible name. Fails with `AlreadyExists` if that is taken, and can then
    /// be called again.
    pub fn deliver(&self, name: &OsStr) -> io::Result<()> {
        label_as_whole(&self.open()?);
        self.folder.move_new(&self.name, self.folder, name)?;
        self.folder.flush()
    }

    pub fn replace(&self, name: &OsStr) -> io::Result<()> {
        self.folder.rename(&self.name, name)?;
        self.folder.flush()
    }
}

impl Drop for HiddenCopy<'_> {
    fn drop(&mut self) {
        _ = self.folder.remove_tree(&self.name);
    }
}

/// Sets the [`WHOLE`] label. If that fails, the file merely lingers as any other does.
fn label_as_whole(file: &File) {
    _ = Stamp::of(file).map(|stamp| WHOLE.set_on(file, &label_for(stamp)));
}

/// Whether the file was delivered here and has not changed, so that its name need not linger.
pub(crate) fn is_labelled_as_whole(file: &File, stamp: Stamp) -> bool {
    WHOLE.get_from(file).is_ok_and(|label| label == label_for(stamp))
}

fn label_for(Stamp { identity, size, modified }: Stamp) -> Vec<u8> {
    format!("{identity:x}-{size:x}-{modified:x}").into()
}
