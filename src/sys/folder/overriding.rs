//! When the daemon overrides a mode in its inbox. `cp`, `mv` and `tar` bring modes of their own,
//! which no ACL can widen.
//!
//! Every call is first made without the capability. One that is denied is repeated with it, if:
//!
//! | To | It must be |
//! |---|---|
//! | read a file | a member's, and no link that someone else could have made |
//! | list, watch or enter a folder | a member's |
//! | make, move or remove an entry | in a folder that may be listed and entered |
//!
//! What is judged is always an open descriptor, and the call then goes through that descriptor. So
//! swapping a name in between gains nothing.

use std::ffi::OsStr;
use std::io;
use std::os::fd::{AsRawFd, OwnedFd};

use rustix::fs::{self, Access, AtFlags, Gid, Mode, OFlags, inotify};
use rustix::io::Errno;
use rustix::process::{getegid, getgroups};

use super::{EntryKind, Folder};
use crate::sys::capabilities::with_override;
use crate::sys::hidden::PROBE;
use crate::sys::members::{group_name, is_member, user_name};
use crate::sys::{Stat, unique_id};

/// The outer error is a refusal to override, and the inner one is the call's own.
type Overridden<T> = io::Result<Result<T, Errno>>;

impl Folder {
    /// Treats this folder as the inbox, in which the modes of members' files may be overridden.
    pub(in crate::sys) fn overriding_modes(self) -> io::Result<Self> {
        let group = Gid::from_raw(Stat::of(&self.descriptor)?.0.st_gid);
        // `rsync -a` by root can give the inbox any group, whose members never asked for this.
        let is_ours = group == getegid() || getgroups()?.contains(&group);
        Ok(Self { member_group: Some(if is_ours { group } else { getegid() }), ..self })
    }

    /// Has `inotify` watch this folder. Returns the watch's number.
    pub fn watch(&self, inotify: &OwnedFd, events: inotify::WatchFlags) -> io::Result<i32> {
        self.read_through(&self.descriptor, |path| inotify::add_watch(inotify, path, events))
    }

    /// Opens an entry for reading.
    pub(super) fn open_entry(&self, name: &OsStr, flags: OFlags) -> io::Result<OwnedFd> {
        let open = |flags| fs::openat(&self.descriptor, name, flags, Mode::empty());
        match open(flags) {
            Err(Errno::ACCESS) if self.member_group.is_some() => {}
            opened => return Ok(opened?),
        }
        // This gives no access to the content, and does not open a device.
        let unopened = OFlags::PATH | OFlags::NOFOLLOW | OFlags::CLOEXEC;
        let entry = self.on_entry(|| open(unopened | flags & OFlags::DIRECTORY))??;
        self.read_through(&entry, |path| fs::open(path, flags - OFlags::NOFOLLOW, Mode::empty()))
    }

    /// Makes a call that looks up, makes or removes an entry.
    pub(super) fn on_entry<T>(&self, call: impl Fn() -> Result<T, Errno>) -> Overridden<T> {
        match (call(), self.member_group) {
            (Err(Errno::ACCESS), Some(member_group)) => {
                self.check_entering(member_group).map(|()| with_override(call))
            }
            (result, _) => Ok(result),
        }
    }

    /// Makes a call that moves an entry from here to `target`.
    pub(super) fn on_entries_with<T>(
        &self,
        target: &Self,
        call: impl Fn() -> Result<T, Errno>,
    ) -> Overridden<T> {
        match (call(), self.member_group) {
            (Err(Errno::ACCESS), Some(member_group)) => {
                self.check_entering(member_group)?;
                // The capability would open the target too, which may lie outside the inbox.
                match target.member_group {
                    Some(member_group) => target.check_entering(member_group)?,
                    None => target.check_writable()?,
                }
                Ok(with_override(call))
            }
            (result, _) => Ok(result),
        }
    }

    fn check_entering(&self, member_group: Gid) -> io::Result<()> {
        let needed = Access::READ_OK | Access::EXEC_OK;
        fs::accessat(&self.descriptor, ".", needed, AtFlags::empty())
            .or_else(|_| check_owner(&Stat::of(&self.descriptor)?, member_group))
    }

    /// Makes a call that reads `entry` itself, by a path on which no other mode counts.
    fn read_through<T>(
        &self,
        entry: &OwnedFd,
        call: impl Fn(&str) -> Result<T, Errno>,
    ) -> io::Result<T> {
        let path = format!("/proc/self/fd/{}", entry.as_raw_fd());
        match (call(&path), self.member_group) {
            (Err(Errno::ACCESS), Some(member_group)) => {
                self.check_reading((&Stat::of(entry)?, &path), member_group)?;
                Ok(with_override(|| call(&path))?)
            }
            (result, _) => Ok(result?),
        }
    }

    fn check_reading(&self, (stat, path): (&Stat, &str), member_group: Gid) -> io::Result<()> {
        check_owner(stat, member_group)?;
        match stat.kind() {
            EntryKind::File if stat.is_hard_linked() => self.check_links_are_protected(path),
            EntryKind::File | EntryKind::Folder => Ok(()),
            EntryKind::Link | EntryKind::Special => Err(Errno::ACCESS.into()),
        }
    }

    /// Fails unless `fs.protected_hardlinks` is on. With it, only a file's owner can link the file,
    /// or someone who can read and write it anyway. `path` leads to a file that we may not read.
    fn check_links_are_protected(&self, path: &str) -> io::Result<()> {
        // Older kernels let only root read the setting, so there a link is tried.
        let try_link = |_| {
            let name = format!("{PROBE}{}", unique_id());
            match fs::linkat(fs::CWD, path, &self.descriptor, &name, AtFlags::SYMLINK_FOLLOW) {
                Err(Errno::PERM) => Ok(true),
                Ok(()) => self.remove(name.as_ref()).map(|()| false),
                Err(error) => Err(refusal(&format!(
                    "it has another name too, and fs.protected_hardlinks can be neither read nor tried: {error}"
                ))),
            }
        };
        let setting = std::fs::read("/proc/sys/fs/protected_hardlinks");
        if setting.map(|value| value.starts_with(b"1")).or_else(try_link)? {
            return Ok(());
        }
        Err(refusal(
            "it has another name too, so while fs.protected_hardlinks is off anyone may have put it here",
        ))
    }
}

fn check_owner(stat: &Stat, member_group: Gid) -> io::Result<()> {
    let (owner, group) = (stat.0.st_uid, member_group.as_raw());
    let unknown = |error| refusal(&format!("the owner's groups cannot be looked up: {error}"));
    if is_member(owner, group).map_err(unknown)? {
        return Ok(());
    }
    let (owner, group) = (user_name(owner), group_name(group));
    Err(refusal(&format!("the owner, {owner}, is not a member of the group {group}")))
}

fn refusal(reason: &str) -> io::Error {
    io::Error::new(io::ErrorKind::PermissionDenied, format!("Permission denied, and {reason}"))
}
