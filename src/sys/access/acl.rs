//! A file's mode and POSIX ACL, as one list of entries.

use std::io;
use std::os::fd::AsFd;
use std::path::Path;

use rustix::fs::{XattrFlags, fgetxattr, fsetxattr, getxattr};
use rustix::io::Errno;

use super::Readers;
use crate::sys::Stat;

pub(super) const READ: u16 = 4;
pub(super) const ENTER: u16 = 1;

const ACCESS: &str = "system.posix_acl_access";
const DEFAULT: &str = "system.posix_acl_default";
/// The attribute is this version, then entries in the order of these tags
/// (linux/posix_acl_xattr.h).
const VERSION: [u8; 4] = 2_u32.to_le_bytes();
const OWNER: u16 = 0x01;
const USER: u16 = 0x02;
const OWNING_GROUP: u16 = 0x04;
const GROUP: u16 = 0x08;
const MASK: u16 = 0x10;
const OTHERS: u16 = 0x20;

/// A file's effective permissions. The rights of each user and group have the mask applied.
pub(super) struct Acl {
    owner: u32,
    users: Vec<(u32, u16)>,
    /// The file's own group comes first.
    groups: Vec<(u32, u16)>,
    /// `None` if nothing is known of the file.
    others: Option<u16>,
}

impl Acl {
    pub const UNKNOWN: Self =
        Self { owner: 0, users: Vec::new(), groups: Vec::new(), others: None };

    pub fn of(file: impl AsFd, stat: &Stat) -> io::Result<Self> {
        Ok(Self::new(stat, &attribute(|buffer| fgetxattr(&file, ACCESS, buffer))?))
    }

    pub fn at(path: &Path) -> io::Result<Self> {
        Ok(Self::new(&Stat::at(path)?, &attribute(|buffer| getxattr(path, ACCESS, buffer))?))
    }

    /// With an ACL, the mode's bits for the group are the mask.
    fn new(stat: &Stat, attribute: &[u8]) -> Self {
        let (mask, others) = ((stat.mode() >> 3 & 7) as u16, Some((stat.mode() & 7) as u16));
        let (owner, groups) = (stat.owner(), vec![(stat.group(), mask)]);
        let mut acl = Self { owner, users: Vec::new(), groups, others };
        for (tag, rights, id) in entries(attribute) {
            match tag {
                USER => acl.users.push((id, rights & mask)),
                OWNING_GROUP => acl.groups[0].1 &= rights,
                GROUP => acl.groups.push((id, rights & mask)),
                _ => {}
            }
        }
        acl
    }

    /// All who may have these rights. The owner counts, since an owner can change them.
    pub fn at_most(&self, needed: u16) -> Readers {
        let allowed = |entries: &[(u32, u16)]| {
            Vec::from_iter(entries.iter().filter(|it| it.1 & needed == needed).map(|it| it.0))
        };
        let everyone = self.others.is_none_or(|rights| rights & needed == needed);
        Readers::new(self.owner, everyone, allowed(&self.users), allowed(&self.groups))
    }

    /// All who surely have these rights. An entry that denies someone makes each wider entry
    /// uncertain.
    pub fn at_least(&self, needed: u16) -> Readers {
        let denies = |entries: &[(u32, u16)]| entries.iter().any(|it| it.1 & needed != needed);
        let allowed = |entries: &[(u32, u16)]| {
            Vec::from_iter(entries.iter().filter(|it| it.1 & needed == needed).map(|it| it.0))
        };
        let groups = if denies(&self.users) { Vec::new() } else { allowed(&self.groups) };
        let everyone = self.others.is_some_and(|rights| rights & needed == needed)
            && !denies(&self.users)
            && !denies(&self.groups);
        Readers::new(self.owner, everyone, allowed(&self.users), groups)
    }
}

/// Gives the owner, `users` and `groups` their rights, and others none. Both lists are sorted.
pub(super) fn set(
    file: impl AsFd,
    (stat, owner_rights): (&Stat, u16),
    (users, user_rights): (&[u32], u16),
    (groups, group_rights): (&[u32], u16),
) -> Result<(), Errno> {
    let users = users.iter().filter(|&&id| id != stat.owner()).map(|&id| (USER, user_rights, id));
    let named =
        groups.iter().filter(|&&id| id != stat.group()).map(|&id| (GROUP, group_rights, id));
    let own_group = if groups.contains(&stat.group()) { group_rights } else { 0 };
    let mut entries = vec![(OWNER, owner_rights, u32::MAX)];
    entries.extend(users.chain([(OWNING_GROUP, own_group, u32::MAX)]).chain(named));
    // Without named entries, the kernel keeps only a mode.
    if entries.len() > 2 {
        entries.push((MASK, entries[1..].iter().fold(0, |mask, it| mask | it.1), u32::MAX));
    }
    entries.push((OTHERS, 0, u32::MAX));
    write(file, entries)
}

/// Gives a file the permissions that it would get if it were made in `folder` with this mode.
pub(super) fn reset(file: impl AsFd, folder: impl AsFd, mode: u32) -> io::Result<()> {
    let default = attribute(|buffer| fgetxattr(&folder, DEFAULT, buffer))?;
    let mode = usual_mode(&folder, mode)?;
    let has_mask = entries(&default).any(|it| it.0 == MASK);
    let with_mode = |(tag, rights, id)| match tag {
        OWNER => (tag, (mode >> 6) as u16, id),
        OWNING_GROUP if has_mask => (tag, rights, id),
        OWNING_GROUP | MASK => (tag, (mode >> 3 & 7) as u16, id),
        OTHERS => (tag, (mode & 7) as u16, id),
        _ => (tag, rights, id),
    };
    let inherited = match default.is_empty() {
        true => Vec::from_iter([OWNER, OWNING_GROUP, OTHERS].map(|tag| (tag, 0, u32::MAX))),
        false => Vec::from_iter(entries(&default)),
    };
    // Unlike `chmod`, this keeps a folder's setgid bit, which the service may not set.
    match write(&file, inherited.into_iter().map(with_mode)) {
        Err(Errno::NOTSUP) => Ok(rustix::fs::fchmod(file, mode.into())?),
        written => Ok(written?),
    }
}

/// What is left of this mode for a new entry of `folder`, by its default ACL or else the umask.
pub(super) fn usual_mode(folder: impl AsFd, mode: u32) -> io::Result<u32> {
    let default = attribute(|buffer| fgetxattr(&folder, DEFAULT, buffer))?;
    let rights = |wanted| entries(&default).find(|it| it.0 == wanted).map(|it| u32::from(it.1));
    Ok(match (rights(OWNER), rights(MASK).or(rights(OWNING_GROUP)), rights(OTHERS)) {
        (Some(owner), Some(group), Some(others)) => mode & (owner << 6 | group << 3 | others),
        _ => mode & !umask(),
    })
}

/// Reads the umask from `/proc`. The system call would change it for a moment, for all threads.
fn umask() -> u32 {
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let value = status.lines().find_map(|line| line.strip_prefix("Umask:"));
    value.and_then(|value| u32::from_str_radix(value.trim(), 8).ok()).unwrap_or(0o077)
}

/// Reads an ACL's attribute. It is empty if the file has none.
fn attribute(get: impl Fn(&mut [u8]) -> Result<usize, Errno>) -> io::Result<Vec<u8>> {
    const LARGEST: usize = 64 << 10;
    let read = |buffer: &mut [u8]| get(buffer).map(|length| buffer[..length].to_vec());
    match read(&mut [0; 256]) {
        Err(Errno::NODATA | Errno::NOTSUP | Errno::NOSYS) => Ok(Vec::new()),
        Err(Errno::RANGE) => Ok(read(&mut vec![0; LARGEST])?),
        read => Ok(read?),
    }
}

/// The entries of an ACL's attribute: each is a tag, rights, and the ID of a user or a group.
fn entries(attribute: &[u8]) -> impl Iterator<Item = (u16, u16, u32)> {
    let (entries, _) = attribute.strip_prefix(&VERSION).unwrap_or_default().as_chunks();
    let entries = entries.iter().map(|&entry| u64::from_le_bytes(entry));
    entries.map(|entry| (entry as u16, (entry >> 16) as u16, (entry >> 32) as u32))
}

fn write(file: impl AsFd, entries: impl IntoIterator<Item = (u16, u16, u32)>) -> Result<(), Errno> {
    let bytes = entries.into_iter().flat_map(|(tag, rights, id)| {
        (u64::from(tag) | u64::from(rights) << 16 | u64::from(id) << 32).to_le_bytes()
    });
    fsetxattr(file, ACCESS, &Vec::from_iter(VERSION.into_iter().chain(bytes)), XattrFlags::empty())
}
