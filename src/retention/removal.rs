//! Removing one item that has reached its age.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use super::list::{Item, contents_of};
use super::{Destination, Retention};
use crate::sys::{Folder, Stamp, Writer, hash_numbers, hidden, if_found, name_hash, writer_of};
use crate::text::escape_path;

/// What has become of an item.
enum Found {
    Removed,
    /// It has gone or has been changed, so it is no longer ours.
    Other,
    InUse,
    /// The item's ctime is too recent. It may have been put there again, as happens when a retried
    /// input fails again. A new mode or owner has the same effect.
    Younger(SystemTime),
}

impl Retention {
    /// Removes an item that is due. `limit` is the present time minus `age`. Returns the item with
    /// a new time if it has to stay on the list.
    pub(super) fn remove(
        &self,
        destination: Destination,
        item: Item,
        (limit, age): (SystemTime, Duration),
    ) -> Option<Item> {
        let (key, root) = (destination.key(), self.root(destination));
        let path = escape_path(&root.join(item.path.as_path()));
        let a_little_later = limit + age / 10;
        let time = match if_found(self.try_to_remove(destination, &item, limit)) {
            Ok(Some(Found::Removed)) => {
                log::info!("removed {path} (retention.{key})");
                self.remove_empty_folders(destination, item.path.folder());
                return None;
            }
            Ok(Some(Found::Other) | None) => return None,
            Ok(Some(Found::Younger(time))) => time,
            Ok(Some(Found::InUse)) => a_little_later,
            // A file or a link has taken the place of its folder.
            Err(error) if error.kind() == io::ErrorKind::NotADirectory => return None,
            Err(error) => {
                log::warn!("cannot remove {path} (retention.{key}): {error}");
                a_little_later
            }
        };
        Some(Item { time, ..item })
    }

    /// The item is first renamed to a hidden name, so that a file that takes its name meanwhile is
    /// safe, and nobody sees a folder half removed. That name is the same each time, so the next
    /// pass finishes what a crash interrupted.
    fn try_to_remove(
        &self,
        destination: Destination,
        item: &Item,
        limit: SystemTime,
    ) -> io::Result<Found> {
        if let Some(input) = &item.kept_input
            && self.inbox.stat(input.as_path())?.is_some()
        {
            return Ok(Found::InUse);
        }
        let (folder, name) = (self.open(destination, item.path.folder())?, item.path.name());
        let hash = hash_numbers([name_hash(name), item.stamp.identity, item.stamp.modified]);
        let hidden = OsString::from(format!("{}{hash:016x}", hidden::REMOVED));
        if folder.stat(&hidden)?.is_none() {
            if let Some(reason) = why_it_stays(&folder, item, limit)? {
                return Ok(reason);
            }
            folder.rename(name, &hidden)?;
        }
        if is_same_file(&folder, &hidden, item)? {
            folder.remove_tree(&hidden).map(|()| Found::Removed)
        } else {
            folder.move_new(&hidden, &folder, name).map(|()| Found::Other)
        }
    }

    /// Removes a folder and its parents while they are empty. A folder stays while the inbox has
    /// its counterpart, since a consumer may be watching it.
    fn remove_empty_folders(&self, destination: Destination, innermost: &Path) {
        for path in innermost.ancestors() {
            let Some((parent, name)) = path.parent().zip(path.file_name()) else { return };
            let remove = || self.open(destination, parent)?.remove_empty_child(name);
            if !matches!(self.inbox.stat(path), Ok(None)) || remove().is_err() {
                return;
            }
        }
    }

    pub(super) fn open(&self, destination: Destination, path: &Path) -> io::Result<Arc<Folder>> {
        match destination {
            Destination::Archive => self.archive.open(path).map(|it| it.folder),
            Destination::Failed => self.failed.open(path).map(|it| it.folder),
            Destination::Outbox => self.outbox.folder(path),
        }
    }

    fn root(&self, destination: Destination) -> &Path {
        match destination {
            Destination::Archive => &self.config.archive,
            Destination::Failed => &self.config.failed,
            Destination::Outbox => &self.config.outbox,
        }
    }
}

fn why_it_stays(folder: &Folder, item: &Item, limit: SystemTime) -> io::Result<Option<Found>> {
    let name = item.path.name();
    if !folder.stat(name)?.is_some_and(|stat| stat.is_file() || stat.is_folder()) {
        return Ok(Some(Found::Other));
    }
    let (file, stat) = folder.open_file(name)?;
    let contents = contents_of(folder, (&file, &stat))?;
    let is_unchanged = Stamp::of(&file)?.matches(item.stamp, folder.is_local())
        && contents.as_ref().map(|it| it.digest) == item.contents;
    Ok(match contents.map_or_else(|| writer_of(&file), |it| it.writer) {
        _ if !is_unchanged => Some(Found::Other),
        Writer::Present => Some(Found::InUse),
        _ => (stat.changed() > limit).then(|| Found::Younger(stat.changed())),
    })
}

/// Whether the entry is the listed item. A folder is known by its identity alone, since it may be
/// half removed, which changes its size and mtime.
fn is_same_file(folder: &Folder, name: &OsStr, item: &Item) -> io::Result<bool> {
    let (file, stat) = folder.open_file(name)?;
    let (stamp, is_local) = (Stamp::of(&file)?, folder.is_local());
    Ok(match item.contents {
        Some(_) => stat.is_folder() && (stamp.identity == item.stamp.identity || !is_local),
        None => stamp.matches(item.stamp, is_local),
    })
}
