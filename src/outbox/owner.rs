//! Whose result a file is, and the label that tells it.
//!
//! | The label | Is that of |
//! |---|---|
//! | None | Any input of the folder's host that could have this result |
//! | `x.in` | That input of the host |
//! | `a/x.in` | The same, where `a` and `A` are one folder |
//! | `/HASH/x.in` | That input of a guest |

use std::ffi::OsStr;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use rustix::io::Errno;

use super::label::OWNER;
use super::sharing::Sharing;
use super::{Existing, Origin, Outbox};
use crate::input::InputPath;
use crate::sys::{Folder, Stat};

/// A folder of results, as the inputs of one origin see it.
pub(super) struct ResultFolder<'a> {
    pub folder: &'a Folder,
    /// The folder's path below the outbox.
    pub path: &'a Path,
    /// Two inputs can want one name here, so each result is labelled with its input's.
    pub labels_owners: bool,
    pub sharing: Arc<Sharing>,
    outbox: &'a Outbox,
    origin: &'a Origin,
    is_host: bool,
}

/// The file or folder that has a given name in the outbox.
pub(super) struct Occupant {
    pub stat: Stat,
    pub owner: ResultOwner,
}

#[derive(PartialEq)]
pub(super) enum ResultOwner {
    Unlabelled,
    /// An input of the same origin.
    Input(InputPath),
    /// An input of another origin.
    OtherHost,
    OtherGuest,
}

impl Outbox {
    /// Views a folder as `origin` sees it. That is the outbox's own origin or the queue, since jobs
    /// go on after a change to `keep`.
    pub(super) fn result_folder<'a>(
        &'a self,
        (folder, path): (&'a Folder, &'a Path),
        origin: &'a Origin,
    ) -> io::Result<ResultFolder<'a>> {
        let sharing = self.sharing((folder, path))?;
        let is_host =
            if *origin == self.origin { sharing.is_ours } else { sharing.host == *origin };
        let replaces = *origin != Origin::Queue || self.style.existing == Some(Existing::Replace);
        let labels_owners = !is_host
            || sharing.has_guests
            || (replaces && (self.names_can_collide || sharing.folds_case));
        Ok(ResultFolder { folder, path, labels_owners, sharing, outbox: self, origin, is_host })
    }
}

impl ResultFolder<'_> {
    pub fn occupant(&self, name: &OsStr) -> io::Result<Option<Occupant>> {
        let reads_labels = self.labels_owners || *self.origin == Origin::Queue;
        if !reads_labels && self.outbox.listings.lacks((self.folder, self.path), name)? {
            return Ok(None);
        }
        let Some(stat) = self.folder.stat(name)? else { return Ok(None) };
        let subject = || self.path.join(name);
        let label = match reads_labels {
            false => None,
            // exfat-fuse aborts if a file is replaced while it is open under another spelling.
            true if self.sharing.folds_case
                && OWNER.get_from(self.folder) == Err(Errno::NOTSUP) =>
            {
                self.outbox.read_label_file(&OWNER, &subject()).ok()
            }
            true => (self.folder.open_file(name).ok())
                .and_then(|(file, _)| self.outbox.read_label(&OWNER, &file, &subject())),
        };
        Ok(Some(Occupant { stat, owner: self.owner_from(label.as_deref()) }))
    }

    /// The owner label for a result of the input with this name. For a guest, it also notes that
    /// the folder has guests.
    pub fn label_to_write(&self, input: &OsStr) -> io::Result<Vec<u8>> {
        if !self.is_host {
            self.outbox.note_guest(&self.sharing)?;
            return Ok([self.label_prefix().as_bytes(), input.as_bytes()].concat());
        }
        let folder = if self.sharing.folds_case { self.path } else { Path::new("") };
        Ok(folder.join(input).as_os_str().as_bytes().into())
    }

    /// Whether the occupant is this input's result. An unlabelled file counts, since it was written
    /// under settings by which only one input could have its name.
    pub fn is_result_of(&self, occupant: &Occupant, input: &OsStr) -> bool {
        match &occupant.owner {
            ResultOwner::Unlabelled => !occupant.stat.is_folder(),
            ResultOwner::Input(owner) => (owner.folder(), owner.name()) == (self.path, input),
            ResultOwner::OtherHost | ResultOwner::OtherGuest => false,
        }
    }

    fn owner_from(&self, label: Option<&[u8]>) -> ResultOwner {
        let input = |folder: &Path, rest| {
            ResultOwner::Input(InputPath::new(folder.join(OsStr::from_bytes(rest))))
        };
        match label {
            Some(label @ [b'/', ..]) => (label.strip_prefix(self.label_prefix().as_bytes()))
                .map_or(ResultOwner::OtherGuest, |name| input(self.path, name)),
            _ if !self.is_host => ResultOwner::OtherHost,
            Some(path) if path.contains(&b'/') => input(Path::new(""), path),
            Some(name) => input(self.path, name),
            None => ResultOwner::Unlabelled,
        }
    }

    fn label_prefix(&self) -> String {
        self.origin.below(self.path).label_prefix(&self.outbox.real_root.join(self.path))
    }
}
