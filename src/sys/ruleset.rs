//! A Landlock ruleset that allows everything but some folders.
//!
//! Landlock only allows, and a rule covers all that is below its place. So the folders above a
//! denied one get no rule, and each of their other entries gets one.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::{Path, PathBuf};

use landlock::{ABI, Access, AccessFs, CompatLevel, Compatible, RulesetAttr, RulesetError};
use rustix::fs::{Mode, OFlags};

use super::{MountTable, raw};

/// The Landlock versions to try. The third adds `truncate`. The first is of no use: it forbids
/// every rename between folders.
const VERSIONS: [ABI; 2] = [ABI::V3, ABI::V2];

pub(crate) struct Ruleset {
    descriptor: OwnedFd,
    version: ABI,
}

impl Ruleset {
    /// A ruleset that allows nothing yet. `None` if the kernel or a filter of system calls offers
    /// no Landlock.
    pub fn new() -> io::Result<Option<Self>> {
        for version in VERSIONS {
            let strict =
                landlock::Ruleset::default().set_compatibility(CompatLevel::HardRequirement);
            let Ok(ruleset) = strict.handle_access(AccessFs::from_all(version)) else { continue };
            let descriptor: Option<OwnedFd> = ruleset.create().map_err(into_io_error)?.into();
            return Ok(descriptor.map(|descriptor| Self { descriptor, version }));
        }
        Ok(None)
    }

    /// Allows all that now exists outside these real folders, wherever else they are mounted.
    pub fn allow_all_but<'a>(&self, folders: impl Iterator<Item = &'a Path>) -> io::Result<()> {
        let mounts = MountTable::current();
        let views = |folder: &Path| mounts.views_of(folder).into_iter().chain([folder.into()]);
        let denied: BTreeSet<PathBuf> = folders.flat_map(views).collect();
        let above: BTreeSet<&Path> = denied.iter().flat_map(|folder| folder.ancestors()).collect();
        // A rule is on a folder itself, under whichever path it is met.
        let sources: BTreeSet<_> = above.iter().filter_map(|it| mounts.source_of(it)).collect();
        let is_above = |path: &Path| {
            above.contains(path)
                || mounts.source_of(path).is_some_and(|source| sources.contains(&source))
        };
        let is_outside = |path: &Path| !denied.iter().any(|folder| path.starts_with(folder));
        for folder in above.iter().filter(|folder| is_outside(folder)) {
            for entry in if_reachable(folder.read_dir())?.into_iter().flatten() {
                match if_reachable(entry)?.map(|entry| entry.path()) {
                    Some(path) if !is_above(&path) => self.allow(&path)?,
                    _ => {}
                }
            }
        }
        Ok(())
    }

    /// Allows everything at and below a path. A link is not followed: its target has its own rules.
    pub fn allow(&self, path: &Path) -> io::Result<()> {
        let flags = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let opened = rustix::fs::open(path, flags, Mode::empty()).map_err(Into::into);
        let Some(place) = if_reachable(opened)? else { return Ok(()) };
        // Only a folder takes the rights that concern entries.
        self.add(place.as_fd(), AccessFs::from_all(self.version))
            .or_else(|_| self.add(place.as_fd(), AccessFs::from_file(self.version)))
    }

    /// Allows opening this one file again for reading.
    pub fn allow_reading(&self, file: impl AsFd) -> io::Result<()> {
        self.add(file.as_fd(), AccessFs::ReadFile.into())
    }

    fn add(&self, place: BorrowedFd, access: landlock::BitFlags<AccessFs>) -> io::Result<()> {
        match raw::add_rule(self.as_fd(), place, access.bits()) {
            // It lies on one of the kernel's own file systems, as a memfd does, and needs no rule.
            Err(error) if error.raw_os_error() == Some(libc::EBADFD) => Ok(()),
            added => added,
        }
    }
}

impl AsFd for Ruleset {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.descriptor.as_fd()
    }
}

/// Turns an error into `None`, since a program cannot reach what we cannot. A lack of descriptors
/// or memory stays an error, or it would cost the program a folder.
fn if_reachable<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error)
            if matches!(error.raw_os_error(), Some(libc::EMFILE | libc::ENFILE | libc::ENOMEM)) =>
        {
            Err(error)
        }
        result => Ok(result.ok()),
    }
}

fn into_io_error(error: RulesetError) -> io::Error {
    io::Error::from_raw_os_error(*landlock::Errno::from(error))
}
