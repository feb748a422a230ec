//! Who may read what is made from an input: no one who could not read the input itself.
//!
//! [`Readers`] says who can read a file, by its mode, its ACL and its folders. A [`Route`] compares
//! that with who can get to the place where a result or a copy goes, and gives an [`Access`].
//! `giving` puts that on new and on existing files and folders.

mod acl;
mod giving;
mod readers;

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

pub(crate) use giving::CannotKeepPrivate;
pub(crate) use readers::Readers;

use self::acl::{Acl, ENTER};
use super::{Folder, Stat, if_found};

/// The permissions that a result, a copy or a mirrored folder gets.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) enum Access {
    /// What the umask or the folder's default ACL gives.
    #[default]
    Usual,
    /// Only these, and the input's owner.
    Private(Readers),
    /// The mode that the config sets for every result.
    Fixed(u32),
}

impl Access {
    pub fn is_private(&self) -> bool {
        matches!(self, Self::Private(_))
    }
}

/// The way from a folder of inputs to a folder of results or copies. It reads the permissions of
/// both, and of all folders above them, once. So make one for each piece of work.
pub(crate) struct Route {
    from: (PathBuf, OnceLock<Vec<Readers>>),
    to: (PathBuf, OnceLock<Vec<Readers>>),
}

impl Route {
    /// A route between two paths, which must have their links resolved.
    pub fn new(from: &Path, to: &Path) -> Self {
        Self { from: (from.into(), OnceLock::new()), to: (to.into(), OnceLock::new()) }
    }

    /// An input is private unless all who can get to the destination can read it too. `readers`
    /// take account of the file and of its folders below `from`.
    pub fn access(&self, readers: &Readers) -> Access {
        let entering_to = || self.to.1.get_or_init(|| entering(&self.to.0, Acl::at_most));
        // A file counts as ordinary if a group that can read it has the destination to itself, as
        // the service's members do. A closed home folder above both does not make it so, since
        // people open and copy those.
        let is_shared = readers.is_everyone()
            || entering_to().iter().any(|it| it.has_groups() && readers.includes(it));
        let entering_from = self.from.1.get_or_init(|| entering(&self.from.0, Acl::at_least));
        let mut narrower = (entering_from.iter())
            .filter(|from| !entering_to().iter().any(|to| from.includes(to)))
            .peekable();
        if is_shared && narrower.peek().is_none() {
            return Access::Usual;
        }
        Access::Private(narrower.fold(readers.clone(), |readers, it| readers.and(it)))
    }

    /// The readers of an open file at `path` below `from`, which lies in `folder`.
    pub fn readers_of(
        &self,
        path: &Path,
        folder: &Folder,
        file: (&File, &Stat),
    ) -> io::Result<Readers> {
        let link = || std::fs::read_link(format!("/proc/self/fd/{}", file.0.as_raw_fd())).ok();
        match folder
            .follows_links()
            .then(link)
            .flatten()
            .filter(|real| *real != self.from.0.join(path))
        {
            Some(real) => self.readers_by_real_path(&real, file),
            None => Readers::of_input(path, folder, file),
        }
    }

    /// The readers of a file anywhere. The folders of its real path count, since a link does not
    /// bypass their permissions.
    pub fn readers_by_real_path(&self, real: &Path, file: (&File, &Stat)) -> io::Result<Readers> {
        let mut folders = real.ancestors().skip(1).take_while(|it| !self.from.0.starts_with(it));
        folders.try_fold(Readers::of_file(file)?, |readers, it| {
            Ok(readers.and(&Acl::at(it)?.at_least(ENTER)))
        })
    }
}

/// For each folder on a path that not everyone can enter, those who can.
fn entering(path: &Path, allowed: fn(&Acl, u16) -> Readers) -> Vec<Readers> {
    let acls = path.ancestors().filter_map(|folder| if_found(Acl::at(folder)).transpose());
    let readers = acls.map(|acl| allowed(&acl.unwrap_or(Acl::UNKNOWN), ENTER));
    readers.filter(|readers| !readers.is_everyone()).collect()
}
