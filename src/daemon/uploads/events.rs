//! What an event does to the inbox as a whole: to its folders, and to the files that a marker is
//! for.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::time::Instant;

use super::file::Phase;
use super::{Departure, LastWriterEvent, ListReason, Uploads, WaitReason};
use crate::daemon::messages::FileEvent;
use crate::daemon::policy::Policy;
use crate::input::InputPath;

impl Uploads {
    pub fn handle_event(
        &mut self,
        path: &InputPath,
        mut event: FileEvent,
        policy: &Policy,
        now: Instant,
    ) {
        self.new_folders.handle_event(path, event, policy, now);
        if let FileEvent::Removed(rename) = event {
            // The inbox itself was moved, deleted or unmounted.
            if path.is_root() {
                return self.handle_lost_events(policy, now);
            }
            self.renamed_while_open = rename.filter(|_| self.awaits_close(path));
            if !self.scans.is_folder(path) {
                return self.remove_file(path, policy, now);
            }
            // Another folder may have replaced this one already, so go on and look at what is
            // there.
            self.remove_folder(path, policy, now);
        } else {
            // A removal is no sign that events work: the daemon's own claim causes one even on a
            // share.
            self.scans.note_reported(path);
            let is_marker = self.notice_marker(path, Some(event), true, policy, now);
            if is_marker && matches!(event, FileEvent::Written | FileEvent::Closed) {
                return;
            }
        }
        // Only a task can tell whether a new folder is one input.
        if event == FileEvent::FolderCreated && policy.problems.iter().any(|it| it.takes_folders())
        {
            event = FileEvent::Created;
        }
        if event == FileEvent::FolderCreated || self.scans.is_folder(path) {
            return self.scans.list(path, ListReason::Change, now);
        }
        if self.renamed_while_open.is_some()
            && event == FileEvent::RenamedHere(self.renamed_while_open)
        {
            event = FileEvent::Written;
        }
        // A folder has gone from this path, and a task is to see whether anything has replaced it.
        if matches!(event, FileEvent::Removed(_)) {
            event = FileEvent::Created;
        }
        let seen = Some(self.scans.latest_listing);
        self.update(path, seen, policy, now, |file| file.handle_event(event, policy, now));
    }

    pub fn handle_lost_events(&mut self, policy: &Policy, now: Instant) {
        self.scans.trust_events_again();
        self.scans.scan_all(ListReason::Change, now);
        self.stop_awaiting_closes(policy, now);
    }

    fn awaits_close(&self, path: &InputPath) -> bool {
        self.active.get(path).is_some_and(|file| file.known.last_writer == LastWriterEvent::Written)
    }

    pub(super) fn stop_awaiting_closes(&mut self, policy: &Policy, now: Instant) {
        let has_open_marker = |phase: &Phase| {
            matches!(phase, Phase::Waiting { reason: Some(WaitReason::MarkerOpenForWriting), .. })
        };
        let waiting = self
            .active
            .iter()
            .filter(|(path, file)| self.awaits_close(path) || has_open_marker(&file.known.phase));
        for path in Vec::from_iter(waiting.map(|(path, _)| path.clone())) {
            self.update(&path, None, policy, now, |file| {
                file.handle_marker(Some(FileEvent::Created), policy, now);
                file.handle_event(FileEvent::Created, policy, now);
            });
        }
    }

    /// If this is a marker or a companion, wakes the files that it may be for, and returns true.
    /// `is_news` says that it may be too new for a running task to have seen it.
    pub(super) fn notice_marker(
        &mut self,
        marker: &InputPath,
        event: Option<FileEvent>,
        is_news: bool,
        policy: &Policy,
        now: Instant,
    ) -> bool {
        let as_marker = policy.marker.as_ref().and_then(|name| name.placeholder_in(marker.name()));
        let mut companions =
            policy.problems.iter().flat_map(|it| &it.with).flat_map(|it| it.spellings());
        let Some(stem) =
            as_marker.or_else(|| companions.find_map(|it| it.placeholder_in(marker.name())))
        else {
            return false;
        };
        let event = event.filter(|_| as_marker.is_some());
        let stem = marker.sibling(stem);
        let followed_by =
            |byte| InputPath::new(OsStr::from_bytes(&[stem.as_bytes(), &[byte]].concat()));
        let named = self
            .active
            .get_key_value(&stem)
            .into_iter()
            .chain(self.active.range(followed_by(b'.')..followed_by(b'.' + 1)));
        let is_woken = |phase: &Phase| {
            is_news
                || matches!(
                    phase,
                    Phase::Waiting {
                        reason: Some(WaitReason::Marker | WaitReason::Companions { .. }),
                        ..
                    }
                )
        };
        let woken = named.filter(|(path, file)| *path != marker && is_woken(&file.known.phase));
        for path in Vec::from_iter(woken.map(|(path, _)| path.clone())) {
            self.update(&path, None, policy, now, |file| file.handle_marker(event, policy, now));
        }
        true
    }

    pub(super) fn remove_file(&mut self, path: &InputPath, policy: &Policy, now: Instant) {
        if self.is_input(path) || self.ignored.contains_key(path) {
            self.update(path, None, policy, now, |file| {
                file.handle_event(FileEvent::Removed(None), policy, now)
            });
        }
    }

    pub(super) fn remove_folder(&mut self, folder: &InputPath, policy: &Policy, now: Instant) {
        if self.scans.is_folder(folder) {
            self.scans.forget(folder);
            self.ignored.extract_if(folder.descendants(), |_, _| true).for_each(drop);
            self.compact.forget_below(folder);
            self.departures.push(Departure::AllBelow(folder.clone()));
            let active = Vec::from_iter(
                self.active.range(folder.descendants()).map(|(path, _)| path.clone()),
            );
            active.iter().for_each(|path| self.remove_file(path, policy, now));
        }
    }
}
