//! Which file systems are mounted where, and whether a folder has lost its own.
//!
//! This goes by mount points. Device numbers cannot tell: they change at a remount, and differ
//! between the subvolumes of one mount. Reading the table touches no mount, so it never hangs.

use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex};

use rustix::event::{PollFd, PollFlags, Timespec, poll};

use super::locked;

/// Each mount point, with the description of every mount that is stacked on it.
#[derive(Default)]
pub(crate) struct MountTable(BTreeMap<PathBuf, Vec<MountedFolder>>);

#[derive(PartialEq)]
struct MountedFolder {
    id: Vec<u8>,
    device: Vec<u8>,
    /// The folder of that device that is mounted.
    source: PathBuf,
}

impl MountTable {
    /// The current table, which is the same `Arc` until a mount changes. It is empty without
    /// `/proc`.
    pub fn current() -> Arc<Self> {
        type Source = (Option<File>, Option<Arc<MountTable>>);
        static SOURCE: LazyLock<Mutex<Source>> =
            LazyLock::new(|| Mutex::new((File::open("/proc/self/mountinfo").ok(), None)));
        let (file, table) = &mut *locked(&SOURCE);
        if let Some(file) = file
            && (has_changed(file) || table.is_none())
        {
            let mut text = Vec::new();
            _ = file.rewind().and_then(|()| file.read_to_end(&mut text));
            *table = Some(Arc::new(Self::parse(&text)));
        }
        Arc::clone(table.get_or_insert_default())
    }

    fn parse(text: &[u8]) -> Self {
        let mut table = Self::default();
        for line in text.split(|&byte| byte == b'\n') {
            let fields: Vec<_> = line.splitn(6, |&byte| byte == b' ').collect();
            if let [id, _parent, device, source, point, _] = fields[..] {
                let mounted = MountedFolder {
                    id: id.into(),
                    device: device.into(),
                    source: unescape(source),
                };
                table.0.entry(unescape(point)).or_default().push(mounted);
            }
        }
        table
    }

    /// The mount points below a real path, relative to it.
    pub fn points_below<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a Path> {
        let below = self.0.keys().filter_map(move |point| point.strip_prefix(root).ok());
        below.filter(|point| !point.as_os_str().is_empty())
    }

    /// The mount points above, at or below a real path. A folder that is mounted on itself, as a
    /// sandbox does, is the same without its mount, and is left out.
    pub fn points_around<'a>(&'a self, root: &'a Path) -> impl Iterator<Item = &'a Path> {
        let is_on_itself = |point: &Path, stack: &[MountedFolder]| {
            let parent =
                point.ancestors().skip(1).find_map(|it| Some((it, self.0.get(it)?.last()?)));
            parent.zip(stack.last()).is_some_and(|((above, parent), top)| {
                let below = point.strip_prefix(above).unwrap_or(point);
                top.device == parent.device && top.source == parent.source.join(below)
            })
        };
        self.around(root)
            .filter(move |(point, stack)| !is_on_itself(point, stack))
            .map(|it| it.0.as_path())
    }

    /// The device that a real path leads to, and the path on that device.
    pub fn source_of(&self, path: &Path) -> Option<(&[u8], PathBuf)> {
        let (point, top) = path.ancestors().find_map(|it| Some((it, self.0.get(it)?.last()?)))?;
        Some((&top.device, top.source.join(path.strip_prefix(point).ok()?)))
    }

    /// Every path at which a bind mount, or a second mount, shows a real folder or a part of it.
    pub fn views_of(&self, folder: &Path) -> Vec<PathBuf> {
        let tops = || self.0.iter().filter_map(|(point, stack)| Some((point, stack.last()?)));
        let inside = self.points_below(folder).map(|point| folder.join(point));
        let parts = inside.chain([folder.into()]).filter_map(|part| self.source_of(&part));
        let mut views = Vec::new();
        for (device, part) in parts {
            for (point, top) in tops().filter(|(_, top)| top.device == device) {
                match part.strip_prefix(&top.source) {
                    Ok(below) => views.push(point.join(below)),
                    Err(_) if top.source.starts_with(&part) => views.push(point.clone()),
                    Err(_) => {}
                }
            }
        }
        views
    }

    /// Whether any mount above, at or below a real path differs between the two tables.
    pub fn differs_at(&self, other: &Self, root: &Path) -> bool {
        !self.around(root).eq(other.around(root))
    }

    fn around(&self, root: &Path) -> impl Iterator<Item = (&PathBuf, &Vec<MountedFolder>)> {
        self.0.iter().filter(move |(point, _)| root.starts_with(point) || point.starts_with(root))
    }
}

/// Whether the table has changed. The kernel flags the open file once for each change.
fn has_changed(file: &File) -> bool {
    let mut files = [PollFd::new(file, PollFlags::PRI)];
    poll(&mut files, Some(&Timespec::default())).is_ok_and(|ready| ready > 0)
}

/// The kernel writes a blank, a line end or a backslash as `\` and three octal digits.
fn unescape(field: &[u8]) -> PathBuf {
    let mut parts = field.split(|&byte| byte == b'\\');
    let mut path = parts.next().unwrap_or_default().to_vec();
    for (digits, rest) in parts.filter_map(|part| part.split_at_checked(3)) {
        path.push(digits.iter().fold(0, |byte, digit| byte << 3 | digit & 7));
        path.extend(rest);
    }
    OsString::from_vec(path).into()
}

/// Remembers every mount that it has seen above, at or below one root.
pub(crate) struct MountGuard {
    root: PathBuf,
    memory: Mutex<Memory>,
}

#[derive(Default)]
struct Memory {
    table: Arc<MountTable>,
    /// The most mounts that were ever stacked on each point.
    most: BTreeMap<PathBuf, usize>,
    /// The points that have fewer now.
    missing: Vec<PathBuf>,
}

impl MountGuard {
    /// A guard for `root`, which must have its links resolved.
    pub fn new(root: &Path) -> Arc<Self> {
        let guard = Self { root: root.to_owned(), memory: Mutex::default() };
        guard.update();
        Arc::new(guard)
    }

    /// Takes note of new mounts.
    pub fn update(&self) {
        let mut memory = locked(&self.memory);
        let table = MountTable::current();
        if Arc::ptr_eq(&memory.table, &table) {
            return;
        }
        for (point, stack) in table.around(&self.root) {
            let most = memory.most.entry(point.clone()).or_default();
            *most = stack.len().max(*most);
        }
        let lacks =
            |&(point, most): &(&PathBuf, &usize)| table.0.get(point).map_or(0, Vec::len) < *most;
        memory.missing = memory.most.iter().filter(lacks).map(|(point, _)| point.clone()).collect();
        memory.table = table;
    }

    /// Waits for mounts at these points too, where they are above, at or below the root.
    pub fn expect(&self, points: &BTreeSet<PathBuf>) {
        let mut memory = locked(&self.memory);
        for point in
            points.iter().filter(|it| self.root.starts_with(it) || it.starts_with(&self.root))
        {
            memory.most.entry(point.clone()).or_insert(1);
        }
        memory.table = Arc::default();
        drop(memory);
        self.update();
    }

    pub fn misses_any(&self) -> bool {
        !locked(&self.memory).missing.is_empty()
    }

    /// Stops waiting for the missing mounts whose points are chosen.
    pub fn forget_missing(&self, is_chosen: impl Fn(&Path) -> bool) {
        self.update();
        let Memory { most, missing, table } = &mut *locked(&self.memory);
        for point in missing.extract_if(.., |point| is_chosen(point)) {
            let left = table.0.get(&point).map_or(0, Vec::len);
            most.insert(point, left);
        }
    }

    /// Fails if this folder below the root lay on a mount that has gone.
    pub fn check(&self, relative: &Path) -> io::Result<()> {
        self.update();
        let memory = locked(&self.memory);
        match memory.missing.iter().find(|point| self.root.join(relative).starts_with(point)) {
            Some(point) => Err(io::Error::new(
                io::ErrorKind::StaleNetworkFileHandle,
                format!("{} is not mounted any more", point.to_string_lossy().escape_debug()),
            )),
            None => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mount_point_may_hold_blanks_and_backslashes() {
        let table = MountTable::parse(b"7 1 0:5 / /in/my\\040share\\134x rw - tmpfs none rw\n");
        assert!(table.points_below("/in".as_ref()).eq([Path::new("my share\\x")]));
    }
}
