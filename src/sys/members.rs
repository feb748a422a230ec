//! Who is in a group, by the system's database of users.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::io;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use nix::unistd::{Group, User, getgrouplist};

use super::locked;

/// How long a membership is cached. A look-up may ask a server, and a dropped folder needs several
/// for each file.
const REMEMBERED_FOR: Duration = Duration::from_secs(2);

/// The pairs of a user and a group that were last found to belong together, and when.
static CONFIRMED: Mutex<BTreeMap<(u32, u32), Instant>> = Mutex::new(BTreeMap::new());

/// Whether the group is the user's primary group, or a supplementary one.
pub(super) fn is_member(user: u32, group: u32) -> io::Result<bool> {
    if locked(&CONFIRMED).get(&(user, group)).is_some_and(|time| time.elapsed() < REMEMBERED_FOR) {
        return Ok(true);
    }
    let Some(User { name, gid, .. }) = User::from_uid(user.into())? else { return Ok(false) };
    let is_member = getgrouplist(&CString::new(name)?, gid)?.contains(&group.into());
    if is_member {
        locked(&CONFIRMED).insert((user, group), Instant::now());
    }
    Ok(is_member)
}

/// The user's name, or the number if there is none.
pub(crate) fn user_name(user: u32) -> String {
    User::from_uid(user.into()).ok().flatten().map_or(user.to_string(), |user| user.name)
}

/// The group's name, or the number if there is none.
pub(crate) fn group_name(group: u32) -> String {
    Group::from_gid(group.into()).ok().flatten().map_or(group.to_string(), |group| group.name)
}
