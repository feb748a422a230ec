//! The set of users who can read a file, or enter a folder.

use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::LazyLock;

use serde::{Deserialize, Serialize};

use super::acl::{Acl, ENTER, READ};
use crate::sys::members::is_member;
use crate::sys::{Folder, Stat};

static OUR_USER: LazyLock<u32> = LazyLock::new(|| rustix::process::geteuid().as_raw());

/// Who can read a file. Root and dropsolve's own user always count, and are not listed. The lists
/// are sorted.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Readers {
    /// The file's owner, who is among the `users` only if able to get to the file.
    pub(super) owner: u32,
    everyone: bool,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) users: Vec<u32>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) groups: Vec<u32>,
}

impl Readers {
    pub(super) fn new(
        owner: u32,
        everyone: bool,
        mut users: Vec<u32>,
        mut groups: Vec<u32>,
    ) -> Self {
        if everyone {
            return Self { owner, everyone, ..Self::default() };
        }
        users.push(owner);
        users.retain(|&user| user != 0 && user != *OUR_USER);
        for ids in [&mut users, &mut groups] {
            ids.sort_unstable();
            ids.dedup();
        }
        Self { owner, everyone, users, groups }
    }

    pub fn only(owner: u32) -> Self {
        Self::new(owner, false, Vec::new(), Vec::new())
    }

    /// Who can read a file, by its own permissions alone.
    pub fn of_file((file, stat): (&File, &Stat)) -> io::Result<Self> {
        Ok(Acl::of(file, stat)?.at_least(if stat.is_folder() { READ | ENTER } else { READ }))
    }

    /// Who can read an input, by its own permissions and those of the folders in `path`, the last
    /// of which is `folder`.
    pub fn of_input(path: &Path, folder: &Folder, file: (&File, &Stat)) -> io::Result<Self> {
        let own = Self::of_file(file)?;
        Ok(Self::of_folders(path, folder)?.map_or(own.clone(), |folders| own.and(folders)))
    }

    /// Who can list and enter every folder in `path`, the last of which is `folder`. `None` if it
    /// has none.
    pub fn of_folders<'a>(path: &Path, folder: &'a Folder) -> io::Result<Option<&'a Self>> {
        let Some(above) = path.iter().count().checked_sub(2) else { return Ok(None) };
        if folder.readers.get().is_none() {
            let of =
                |it: &Folder| io::Result::Ok(Acl::of(it, &Stat::of(it)?)?.at_least(READ | ENTER));
            let (mut readers, mut parent) = (of(folder)?, None);
            for _ in 0..above {
                let next = parent.as_ref().unwrap_or(folder).child("..".as_ref())?;
                readers = readers.and(&of(parent.insert(next))?);
            }
            _ = folder.readers.set(readers);
        }
        Ok(folder.readers.get())
    }

    pub fn is_everyone(&self) -> bool {
        self.everyone
    }

    pub fn has_groups(&self) -> bool {
        !self.groups.is_empty()
    }

    /// Those who are in both. Two different groups have nobody in common, as far as a list can say.
    pub fn and(&self, other: &Self) -> Self {
        if self.everyone || other.everyone {
            return Self { owner: self.owner, ..if self.everyone { other } else { self }.clone() };
        }
        let mut users = [&self.users[..], &other.users].concat();
        users.retain(|&user| self.has_user(user) && other.has_user(user));
        let groups = self.groups.iter().copied().filter(|group| other.groups.contains(group));
        Self { owner: self.owner, ..Self::new(0, false, users, groups.collect()) }
    }

    /// The readers of an input that also includes this part. If the input's owner cannot read the
    /// part, they lose the result, which would show another's file.
    pub fn with_part(&self, part: &Self) -> Self {
        let can_read = part.owner == self.owner || part.includes(&Self::only(self.owner));
        Self { owner: if can_read { self.owner } else { *OUR_USER }, ..self.and(part) }
    }

    /// Those who are in either, with both owners. The owner stays that of `self`.
    pub(super) fn or(&self, other: &Self) -> Self {
        let users = [&self.users[..], &other.users, &[other.owner]].concat();
        let groups = [&self.groups[..], &other.groups].concat();
        Self::new(self.owner, self.everyone || other.everyone, users, groups)
    }

    /// These readers and the owner, who can always read a result.
    pub(super) fn with_owner(&self) -> Self {
        self.or(self)
    }

    pub(super) fn includes(&self, other: &Self) -> bool {
        self.everyone
            || (!other.everyone
                && other.groups.iter().all(|group| self.groups.contains(group))
                && other.users.iter().all(|&user| self.has_user(user)))
    }

    fn has_user(&self, user: u32) -> bool {
        self.users.contains(&user)
            || self.groups.iter().any(|&group| is_member(user, group).unwrap_or(false))
    }
}
