//! A marker wakes the inputs that wait for it, and leaves the inbox after the last of them.

use std::time::Instant;

use super::{Action, Disposal, FolderState};
use crate::input::{Fingerprint, InputPath};

/// A marker as it was when one of its inputs left, and where that went.
pub(super) struct SpentMarker {
    path: InputPath,
    file: Fingerprint,
    input: InputPath,
    disposal: Disposal,
}

impl FolderState {
    /// If this is a marker, wakes the files that wait for it.
    pub(super) fn notice_marker(&mut self, path: &InputPath, is_news: bool, now: Instant) {
        for input in self.inputs_of_marker(path) {
            self.files.update(&input, None, now, |file| file.handle_marker(is_news, now));
        }
    }

    /// This input has left, and its marker was `file`.
    pub(super) fn spend_marker(
        &mut self,
        input: &InputPath,
        file: Fingerprint,
        disposal: Disposal,
        now: Instant,
    ) {
        let Some(template) = &self.policy.marker else { return };
        let path = input.sibling(&template.expand(input.name()));
        let marker = SpentMarker { path, file, input: input.clone(), disposal };
        if self.policy.retires_shared_markers() {
            self.spent_markers.entry(InputPath::new(input.folder())).or_default().push(marker);
        } else {
            self.retire_marker(marker, now);
        }
    }

    /// Lets shared markers go once no listing of their folder may still find an input of theirs. Call
    /// it when the backlog is empty.
    pub(super) fn next_spent_marker(&mut self, now: Instant) -> Option<(InputPath, Action)> {
        let listed = self.spent_markers.extract_if(.., |folder, _| !self.scans.is_listing(folder));
        for marker in listed.flat_map(|(_, markers)| markers).collect::<Vec<_>>() {
            self.retire_marker(marker, now);
        }
        self.next_due_task(now)
    }

    /// Unless another input needs it, which will then spend it again.
    fn retire_marker(&mut self, marker: SpentMarker, now: Instant) {
        let SpentMarker { path, file, input, disposal } = marker;
        if self.inputs_of_marker(&path).iter().all(|other| *other == input) {
            let seen = Some(self.scans.latest_listing);
            self.files.update(&path, seen, now, |marker| marker.follow_inputs(file, disposal, now));
        }
    }

    fn inputs_of_marker(&self, marker: &InputPath) -> Vec<InputPath> {
        let Some(template) = &self.policy.marker else { return Vec::new() };
        let Some(stem) = template.placeholder_in(marker.name()) else { return Vec::new() };
        let needs_it = |input: &&InputPath| {
            template.placeholder_in(input.name()).is_none()
                && input.sibling(&template.expand(input.name())) == *marker
        };
        self.files.active_named(&marker.sibling(stem)).filter(needs_it).cloned().collect()
    }
}
