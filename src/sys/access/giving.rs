//! Giving files and folders an [`Access`].
//!
//! A private file is protected by its own permissions, never by its folder's. So a mirrored folder
//! can be opened to whoever has something in it. What is made private is marked as that, since
//! dropsolve opens only what it has closed itself.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::sync::{Arc, Mutex};

use rustix::fs::{Gid, Uid, XattrFlags, fchmod, fchown, fgetxattr, fremovexattr, fsetxattr};

use super::acl::{self, Acl, ENTER, READ};
use super::{Access, Readers};
use crate::sys::{EntryKind, Folder, Stat, locked};

const PRIVATE_MARK: &str = "user.dropsolve.private";
/// Deeper than any folder that dropsolve makes.
const DEEPEST: usize = 80;

/// Held while a mirrored folder is made or opened. By mount, so that a hung share holds up only
/// itself.
static CHANGING_FOLDERS: Mutex<BTreeMap<u64, Arc<Mutex<()>>>> = Mutex::new(BTreeMap::new());

impl Access {
    /// Makes a new file. It is never more open than it should be, even for a moment.
    pub fn create(&self, folder: &Folder, name: &OsStr) -> io::Result<File> {
        if *self == Self::Usual {
            return folder.create(name);
        }
        let file = folder.create_private(name)?;
        match self {
            Self::Private(readers) => restrict(&file, folder, readers),
            // A file system with no modes may refuse.
            Self::Fixed(mode) => Ok(_ = fchmod(&file, (*mode).into())),
            Self::Usual => Ok(()),
        }
        .inspect_err(|_| _ = folder.remove(name))?;
        Ok(file)
    }

    /// Opens a child folder, and makes it if it is missing. One that dropsolve has made private for
    /// other inputs is opened to these readers too.
    pub fn make_child(&self, parent: &Folder, name: &OsStr) -> io::Result<Folder> {
        let mount = parent.mount_id()?;
        let turn = Arc::clone(locked(&CHANGING_FOLDERS).entry(mount).or_default());
        let _one_at_a_time = locked(&turn);
        let child = match self {
            Self::Private(_) => parent.make_private_child(name)?,
            Self::Usual | Self::Fixed(_) => parent.make_child(name)?,
        };
        match self {
            Self::Private(readers) if child.is_just_made() => {
                restrict(&child, parent, readers)
                    .inspect_err(|_| _ = parent.remove_empty_child(name))?;
            }
            Self::Private(readers) if is_marked(&child) => {
                let present = Acl::of(&child, &Stat::of(&child)?)?.at_most(ENTER);
                if !present.includes(&readers.with_owner()) {
                    _ = restrict(&child, parent, &present.or(readers));
                }
            }
            Self::Usual | Self::Fixed(_) if child.is_just_made() || is_marked(&child) => {
                _ = self.open_up(&child, parent, &Stat::of(&child)?);
            }
            _ => {}
        }
        _ = child.admitted.set(self.clone());
        Ok(child)
    }

    /// Whether `make_child` would leave this folder and those above it as they are.
    pub(in crate::sys) fn suits(&self, folder: &Folder) -> bool {
        let is_open =
            || Stat::of(folder).is_ok_and(|it| it.is_open_to_others()) && !is_marked(folder);
        match folder.admitted.get() {
            Some(admitted) if admitted == self || !admitted.is_private() => true,
            _ => is_open().then(|| folder.admitted.set(Self::Usual)).is_some(),
        }
    }

    /// Gives this access to an entry of `folder` that dropsolve made earlier, and to all that is in
    /// it.
    pub fn update(&self, folder: &Folder, name: &OsStr, opened: (&File, &Stat)) -> io::Result<()> {
        self.update_at(folder, name, opened, 0)
    }

    fn update_at(
        &self,
        folder: &Folder,
        name: &OsStr,
        (file, stat): (&File, &Stat),
        depth: usize,
    ) -> io::Result<()> {
        let is_as_it_should_be = match self {
            Self::Private(readers) => {
                let (present, wanted) = (Acl::of(file, stat)?.at_most(READ), readers.with_owner());
                is_within(&present, &wanted) && (present.includes(&wanted) || !is_marked(file))
            }
            Self::Fixed(mode) if stat.is_file() && depth == 0 => {
                stat.mode() == *mode && !is_marked(file)
            }
            Self::Usual | Self::Fixed(_) => stat.mode() & 0o004 != 0 || !is_marked(file),
        };
        if is_as_it_should_be {
            return Ok(());
        } else if stat.is_folder() && depth < DEEPEST {
            let inner = folder.child(name)?;
            for entry in inner.entries()? {
                // Files that people have added lack the mark, and are never opened up.
                if let (name, EntryKind::File | EntryKind::Folder) = entry?
                    && let Ok((file, stat)) = inner.open_file(&name)
                    && (self.is_private() || is_marked(&file))
                {
                    _ = self.update_at(&inner, &name, (&file, &stat), depth + 1);
                }
            }
        }
        match self {
            Self::Private(readers) => restrict(file, folder, readers),
            Self::Usual | Self::Fixed(_) => Ok(_ = self.open_up(file, folder, stat)),
        }
    }

    /// Whether a file can be moved as it is to a place that needs this access. A file of ours is
    /// restricted to fit, unless that would change it under another name too.
    pub fn fit_for_moving(&self, folder: &Folder, file: &File) -> io::Result<bool> {
        let (Self::Private(readers), stat) = (self, Stat::of(file)?) else { return Ok(true) };
        let (present, wanted) = (Acl::of(file, &stat)?.at_most(READ), readers.with_owner());
        let fits = wanted.includes(&present) && present.includes(&Readers::only(readers.owner));
        Ok(fits || (!stat.is_hard_linked() && restrict(file, folder, readers).is_ok()))
    }

    fn open_up(&self, file: impl AsFd, folder: &Folder, stat: &Stat) -> io::Result<()> {
        let searchable = if stat.is_folder() || stat.is_executable() { 0o111 } else { 0 };
        if is_marked(&file) {
            acl::reset(&file, folder, 0o666 | searchable)?;
            fremovexattr(&file, PRIVATE_MARK)?;
        }
        let Self::Fixed(fixed) = *self else { return Ok(()) };
        let (readable, present) = (fixed & 0o444, Stat::of(&file)?.mode());
        // A folder keeps what the umask allows, so that the same people can take results out of it.
        let mode =
            if stat.is_folder() { present | readable } else { fixed } | readable >> 2 & searchable;
        if mode != present {
            fchmod(file, mode.into())?;
        }
        Ok(())
    }
}

/// Lets only these readers and the input's owner use a file or a folder that lies in `folder`.
fn restrict(file: impl AsFd, folder: &Folder, readers: &Readers) -> io::Result<()> {
    let wanted = readers.with_owner();
    // Only root can give a file away.
    _ = fchown(&file, Some(Uid::from_raw(readers.owner)), None);
    _ = fsetxattr(&file, PRIVATE_MARK, b"", XattrFlags::empty());
    let stat = Stat::of(&file)?;
    // Taking a result out of a folder needs the right to write there.
    let (owner_rights, user_rights) = match stat.is_folder() {
        true => (7, 7),
        false => (6 | u16::from(stat.is_executable()), READ | u16::from(stat.is_executable())),
    };
    let group_rights = match wanted.has_groups() {
        true => (acl::usual_mode(folder, 0o777)? >> 3) as u16 & owner_rights,
        false => 0,
    };
    let (users, groups) = ((&wanted.users[..], user_rights), (&wanted.groups[..], group_rights));
    if acl::set(&file, (&stat, owner_rights), users, groups).is_err() {
        // Without ACLs there is room for one group.
        let becomes_ours = |&group: &u32| fchown(&file, None, Some(Gid::from_raw(group))).is_ok();
        let group_rights = if wanted.groups.iter().any(becomes_ours) { group_rights } else { 0 };
        _ = fchmod(&file, u32::from(owner_rights << 6 | group_rights << 3).into());
    }
    if is_within(&Acl::of(&file, &Stat::of(&file)?)?.at_most(READ), &wanted) {
        return Ok(());
    }
    Err(io::Error::other(CannotKeepPrivate))
}

/// Whether `present` has no reader beyond `wanted`. The owner of what dropsolve makes does not
/// count, since on a share that may be any user.
fn is_within(present: &Readers, wanted: &Readers) -> bool {
    wanted.or(&Readers::only(present.owner)).includes(present)
}

fn is_marked(file: impl AsFd) -> bool {
    fgetxattr(file, PRIVATE_MARK, &mut [0_u8; 0]).is_ok()
}

#[derive(Debug, thiserror::Error)]
#[error("the input is private, and the permissions there cannot be changed to match")]
pub(crate) struct CannotKeepPrivate;
