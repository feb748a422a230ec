//! What a folder's listing does to the files in it.

use std::time::Instant;

use super::compact::Compact;
use super::file::Phase;
use super::table::{Seen, children};
use super::{Departure, LastWriterEvent, ListReason, Uploads};
use crate::daemon::lanes::{Lane, Lanes};
use crate::daemon::messages::{Listed, ScanEntry};
use crate::daemon::policy::Policy;
use crate::error::Step;
use crate::input::InputPath;
use crate::pipeline::Abort;
use crate::sys::Version;

impl Uploads {
    /// Takes in part of a folder's listing.
    pub fn handle_entries(
        &mut self,
        (folder, listing): (&InputPath, u64),
        entries: Vec<(InputPath, ScanEntry)>,
        (policy, lanes): (&Policy, &Lanes),
        now: Instant,
    ) {
        let Some((reason, expects_events)) = self.scans.reason_of(folder, listing) else { return };
        let (is_start, mount) = (reason == ListReason::Start, lanes.mount_points.of(folder));
        let (latest, mut arrivals, mut unreported) =
            (self.scans.latest_listing, Vec::new(), Vec::new());
        let queue = |uploads: &mut Self, path: &InputPath, known| {
            uploads.backlog.push(path, &mount, policy, now);
            uploads.compact.insert(path, Seen { known, listing: latest });
        };
        let again = |version| Compact::Handled { version, last_writer: LastWriterEvent::None };
        for (path, entry) in entries {
            let is_unreported = match entry {
                ScanEntry::Input { version, is_recent } => {
                    match self.compact.note_seen(&path, latest) {
                        Some(Compact::Done(done)) if done == version && is_start => {
                            queue(self, &path, again(done))
                        }
                        Some(Compact::Done(done)) if done != version => {
                            arrivals.push((path, version, Some(done)))
                        }
                        // The look at a file in the backlog finds any change.
                        Some(_) => {}
                        None if self.active.contains_key(&path)
                            || self.ignored.contains_key(&path) =>
                        {
                            unreported.extend(
                                self.handle_seen(&path, version, is_start, policy, now)
                                    .then_some(path),
                            );
                        }
                        None if is_start && !is_recent => {
                            queue(self, &path, Compact::Listed { version, is_from_start: true })
                        }
                        None => arrivals.push((path, version, None)),
                    }
                    continue;
                }
                // A folder input has no watch. Its own looks follow what happens in it.
                ScanEntry::FolderInput => self.update(&path, Some(latest), policy, now, |file| {
                    let is_new =
                        matches!(file.phase, Phase::Gone | Phase::Done(_) | Phase::Ignored(_));
                    if is_new {
                        file.look_again(now);
                    }
                    is_new
                }),
                ScanEntry::Folder { is_recent } => {
                    let is_new = !self.scans.is_folder(&path);
                    self.scans.found_folder(&path, reason, is_recent, policy, now);
                    is_new
                }
                ScanEntry::NotInput(why) => {
                    let is_news = !self.ignored.contains_key(&path);
                    self.update(&path, Some(latest), policy, now, |file| match file.phase {
                        Phase::Gone | Phase::Ignored(_) => file.phase = Phase::Ignored(why),
                        // The listing may be out of date, so a task decides.
                        _ => file.look_again(now),
                    });
                    self.notice_marker(&path, None, is_news, policy, now);
                    false
                }
            };
            unreported.extend(is_unreported.then_some(path));
        }
        // A few new files start at once, as if events had reported them. A burst joins the backlog.
        let is_busy = lanes.count(&mount, Lane::Backlog) > 0;
        let are_fresh = self.backlog.lets_pass(&mount, arrivals.len(), is_busy, policy, now);
        for (path, version, done) in arrivals {
            match are_fresh {
                true => _ = self.handle_seen(&path, version, is_start, policy, now),
                false => queue(
                    self,
                    &path,
                    done.map_or(Compact::Listed { version, is_from_start: is_start }, again),
                ),
            }
            // A link made or removed elsewhere moves the ctime, and gives no event here.
            unreported.extend(done.is_none_or(|done| done.file != version.file).then_some(path));
        }
        if let Some(path) = unreported.first().filter(|_| expects_events) {
            self.scans.note_unreported(path, policy, now);
        }
    }

    /// Returns whether an event should have told of this version.
    fn handle_seen(
        &mut self,
        path: &InputPath,
        version: Version,
        is_start: bool,
        policy: &Policy,
        now: Instant,
    ) -> bool {
        self.update(path, Some(self.scans.latest_listing), policy, now, |file| {
            let is_new = matches!(file.phase, Phase::Gone);
            let is_unreported = file.handle_seen(version, policy, now);
            file.is_from_start |= is_new && is_start;
            is_unreported
        })
    }

    pub fn handle_listed(
        &mut self,
        (folder, listing): (&InputPath, u64),
        result: Result<Listed, Abort>,
        policy: &Policy,
        now: Instant,
    ) {
        let Some(reason) = self.scans.end_listing(folder, listing, now) else { return };
        match result {
            Ok(listed) => {
                let missed = self.scans.handle_listed((folder, listing), listed, policy, now);
                missed.iter().for_each(|path| self.remove_folder(path, policy, now));
                self.remove_missed_files(folder, listing, policy, now);
            }
            Err(Abort::Env(error)) => {
                if error.step == Step::List && error.kind() == std::io::ErrorKind::NotFound {
                    self.remove_folder(folder, policy, now);
                }
                self.scans.handle_error(folder, error, reason, policy, now);
            }
            Err(_) => self.remove_folder(folder, policy, now),
        }
    }

    /// Forgets the files directly in the folder that have not been seen since the listing began.
    fn remove_missed_files(
        &mut self,
        folder: &InputPath,
        listing: u64,
        policy: &Policy,
        now: Instant,
    ) {
        if self.compact.forget_missed(folder, listing) {
            self.departures.push(Departure::SomeIn(folder.clone()));
        }
        let mut missed = children(&self.active, folder, |seen| seen.listing < listing);
        missed.extend(children(&self.ignored, folder, |seen| seen.listing < listing));
        missed.iter().for_each(|path| self.remove_file(path, policy, now));
    }
}
