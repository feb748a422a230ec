//! The folders that have just been made in the inbox, for as long as they are being filled.
//!
//! `cp -a`, `tar` and `mv` from another disk keep a folder private until all its files are there. A
//! file that was answered meanwhile would get a private result, so the files in such a folder wait.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use super::file::Phase;
use super::{Uploads, WaitReason};
use crate::daemon::agenda::Agenda;
use crate::daemon::messages::FileEvent;
use crate::daemon::policy::Policy;
use crate::input::InputPath;

/// The longest wait, since a folder may stay private for good and never be quiet.
const LONGEST_FILLING: Duration = Duration::from_secs(600);

/// The new folders. Of nested ones, only the outermost is listed.
#[derive(Default)]
pub(super) struct NewFolders {
    made: BTreeMap<InputPath, Instant>,
    pub quiet: Agenda<InputPath>,
}

impl NewFolders {
    pub fn handle_event(
        &mut self,
        path: &InputPath,
        event: FileEvent,
        policy: &Policy,
        now: Instant,
    ) {
        if let Some((folder, made)) = self.above(path) {
            self.quiet.set(folder, (now + policy.settle).min(made + LONGEST_FILLING));
        } else if event == FileEvent::FolderCreated {
            self.made.insert(path.clone(), now);
            self.quiet.set(path.clone(), now + policy.settle);
        }
    }

    pub fn above(&self, path: &InputPath) -> Option<(InputPath, Instant)> {
        let mut folders =
            path.folder().ancestors().filter(|_| !self.made.is_empty()).map(InputPath::new);
        folders.find_map(|folder| self.made.get(&folder).map(|&made| (folder, made)))
    }
}

impl Uploads {
    pub fn is_in_new_folder(&self, path: &InputPath) -> bool {
        self.new_folders.above(path).is_some()
    }

    /// Has the files looked at again whose folders have been quiet for `settle`.
    pub(super) fn end_quiet_folders(&mut self, policy: &Policy, now: Instant) {
        let waits = |phase: &Phase| {
            matches!(phase, Phase::Waiting { reason: Some(WaitReason::NewFolder), .. })
        };
        while let Some(folder) = self.new_folders.quiet.pop_due(policy, now) {
            self.new_folders.made.remove(&folder);
            let files =
                self.active.range(folder.descendants()).filter(|(_, it)| waits(&it.known.phase));
            for path in Vec::from_iter(files.map(|(path, _)| path.clone())) {
                self.update(&path, None, policy, now, |file| file.look_again(now));
            }
        }
    }
}
