//! Moving a file's state between the three maps that can hold it.
//!
//! An *active* file has its whole state. One that is done or in the backlog has a `compact` state,
//! and one that is no input has its reason.

use std::collections::BTreeMap;
use std::ops::Bound;
use std::time::Instant;

use super::compact::Compact;
use super::file::{Phase, Upload};
use super::{Departure, Uploads};
use crate::daemon::messages::Notice;
use crate::daemon::mount_points::MountPoint;
use crate::daemon::policy::Policy;
use crate::input::InputPath;

/// What is known of a file, and the latest listing that had begun when it was last seen or heard
/// of.
pub(super) struct Seen<T> {
    pub known: T,
    pub listing: u64,
}

impl Uploads {
    /// Changes a file's state, and keeps the agenda in step. An unknown file starts as `Gone`, and
    /// one that ends so is forgotten. `listing` is the latest listing's number, if the file is
    /// known to exist.
    pub(super) fn update<T>(
        &mut self,
        path: &InputPath,
        listing: Option<u64>,
        policy: &Policy,
        now: Instant,
        change: impl FnOnce(&mut Upload) -> T,
    ) -> T {
        let mut file =
            self.active.remove(path).unwrap_or_else(|| self.take_inactive(path, now, policy));
        let was_input = !matches!(file.known.phase, Phase::Gone | Phase::Ignored(_));
        file.listing = listing.unwrap_or(file.listing);
        let result = change(&mut file.known);
        if was_input
            && matches!(file.known.phase, Phase::Gone | Phase::Ignored(_))
            && !policy.is_queue
        {
            self.departures.push(Departure::File(path.clone()));
        }
        self.store(path, file, policy);
        result
    }

    fn take_inactive(
        &mut self,
        path: &InputPath,
        now: Instant,
        policy: &Policy,
    ) -> Seen<Box<Upload>> {
        let (file, listing) = if let Some(Seen { known, listing }) = self.compact.remove(path) {
            (Upload::from_compact(known, now, now + policy.settle), listing)
        } else if let Some(Seen { known, listing }) = self.ignored.remove(path) {
            (Upload::new(Phase::Ignored(known), now), listing)
        } else {
            (Upload::new(Phase::Gone, now), 0)
        };
        Seen { known: Box::new(file), listing }
    }

    pub(super) fn store(&mut self, path: &InputPath, file: Seen<Box<Upload>>, policy: &Policy) {
        let (upload, listing) = (&file.known, file.listing);
        if upload.is_unread() && policy.keeps_order() {
            self.unread.insert((upload.arrived, path.clone()));
        } else if !self.unread.is_empty() {
            self.unread.remove(&(upload.arrived, path.clone()));
        }
        match upload.phase {
            Phase::Waiting { due: Some(due), .. } => self.agenda.set(path.clone(), due),
            // It waits for its turn to retry.
            Phase::Waiting { reason: None, .. } => {}
            _ => self.agenda.cancel(path),
        }
        match upload.phase {
            Phase::Waiting { .. } | Phase::Looking { .. } => {
                _ = self.active.insert(path.clone(), file)
            }
            Phase::Done(version) => {
                self.compact.insert(path, Seen { known: Compact::Done(version), listing })
            }
            Phase::Ignored(known) => {
                self.notices
                    .extend((!upload.was_ignored).then(|| (path.clone(), Notice::Ignored(known))));
                self.ignored.insert(path.clone(), Seen { known, listing });
            }
            Phase::Gone => {}
        }
    }

    /// Moves an active file to the backlog. Returns false if a compact state cannot hold all that
    /// is known of it.
    pub(super) fn move_to_backlog(
        &mut self,
        path: &InputPath,
        mount: &MountPoint,
        policy: &Policy,
        now: Instant,
    ) -> bool {
        let Some((known, file)) =
            self.active.get(path).and_then(|file| Some((file.known.to_compact()?, file)))
        else {
            return false;
        };
        self.unread.remove(&(file.known.arrived, path.clone()));
        self.compact.insert(path, Seen { known, listing: file.listing });
        self.active.remove(path);
        self.backlog.push(path, mount, policy, now);
        true
    }
}

/// The paths right in a folder whose values are wanted. It steps over each subfolder in one go.
pub(in crate::daemon) fn children<V>(
    map: &BTreeMap<InputPath, V>,
    folder: &InputPath,
    is_wanted: impl Fn(&V) -> bool,
) -> Vec<InputPath> {
    let (start, end) = folder.descendants();
    let (mut range, mut children) = (map.range((start, end.clone())), Vec::new());
    while let Some((path, value)) = range.next() {
        if path.folder().as_os_str() == folder.as_path().as_os_str() {
            children.extend(is_wanted(value).then(|| path.clone()));
        } else if let Some(name) = path.as_path().iter().nth(folder.as_path().iter().count())
            && let (_, Bound::Excluded(past_subfolder)) = folder.child(name).descendants()
        {
            range = map.range((Bound::Included(past_subfolder), end.clone()));
        }
    }
    children
}
