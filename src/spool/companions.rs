//! A job's companions: the files that its problem's `with` names.
//!
//! They get snapshots with their file, and are claimed just before it. While the file lingers:
//!
//! | A companion | What follows |
//! |---|---|
//! | gets other times, or the same bytes again | It lingers anew |
//! | keeps the bytes that were taken, and gets more | The job starts again |
//! | gets other bytes, or is removed | The job goes on from the snapshot. What has the name is for the next delivery |
//! | gets other bytes, and the file is written again | The two are the next delivery, even if the file's bytes are the same |

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::time::Duration;

use super::job::{Job, NotedCompanion, Part};
use super::take::copy_if_room;
use super::{JobNews, JobSteps, Progress, spool_error};
use crate::cancel::Cancel;
use crate::input::Companion;
use crate::pipeline::Abort;
use crate::sys::{Folder, Stamp, Stat, Tree, Writer, begins_with, if_found, writer_of};

/// For each companion, the stamp of its original if that is to be claimed.
pub(super) type Originals = Vec<Option<Stamp>>;

pub(super) fn note(companions: &[Companion]) -> io::Result<Vec<NotedCompanion>> {
    let note =
        |it: &Companion| Ok(NotedCompanion { name: it.name.clone(), stamp: Stamp::of(&it.file)? });
    companions.iter().map(note).collect()
}

/// Makes a snapshot of each companion. If there is no room for all, it keeps none and returns
/// false.
pub(super) fn make_snapshots(
    companions: &[Companion],
    (folder, number): (&Folder, u32),
    cancel: &Cancel,
) -> io::Result<bool> {
    let snapshot = |index| Part::CompanionSnapshot(index).name(number);
    for (index, Companion { file, stat, .. }) in companions.iter().enumerate() {
        if !copy_if_room(file, stat, folder, &snapshot(index), cancel)? {
            return (0..index).try_for_each(|made| folder.remove(&snapshot(made))).map(|()| false);
        }
    }
    Ok(true)
}

impl Job {
    /// Opens the job's companions, each with the part that holds it: its snapshot, or else its
    /// claimed original.
    pub fn open_companions(&self, folder: &Folder) -> io::Result<Vec<(Part, Companion)>> {
        let (noted, mut found) = (self.state().note.companions.clone(), Vec::new());
        for (index, NotedCompanion { name, .. }) in noted.into_iter().enumerate() {
            for part in [Part::CompanionSnapshot(index), Part::Companion(index)] {
                if let Some((file, stat)) = self.open(folder, part)? {
                    found.push((part, Companion { name, file, stat }));
                    break;
                }
            }
        }
        Ok(found)
    }
}

impl JobSteps {
    /// Checks the companions for a claim. `home` is the inbox folder of the job's name, and
    /// `has_original` says that the job's file is still there. Adds to `to_flush` the files that
    /// will be the only copies. The inner error is why the claim waits.
    pub(super) fn check_companions(
        &self,
        (inbox, job, folder): (&Tree, &Job, &Folder),
        (home, has_original): (Option<&Folder>, bool),
        to_flush: &mut Vec<File>,
    ) -> Result<Result<Originals, Progress>, Abort> {
        let (note, mut originals) = (job.note(), Vec::new());
        let give_up_file = || {
            job.update(inbox, note.revision, |note| note.has_lost_file = true)?;
            Ok(Err(Progress::GaveUpFile))
        };
        for (index, NotedCompanion { stamp: taken, .. }) in note.companions.iter().enumerate() {
            let open = |part| {
                job.open(folder, part).map(|it| it.map(|(file, _)| file)).map_err(spool_error)
            };
            let (claimed, snapshot) =
                (open(Part::Companion(index))?, open(Part::CompanionSnapshot(index))?);
            let name = self.companion_name(job, index);
            let named = home.filter(|_| claimed.is_none()).map(|home| home.open_if_file(&name));
            let mut original = None;
            if let Some((file, stat)) = named.transpose().map_err(spool_error)?.flatten() {
                let stamp = Stamp::of(&file).map_err(spool_error)?;
                let is_unchanged = stamp.matches(*taken, folder.is_local());
                if writer_of(&file) == Writer::Present && (has_original || is_unchanged) {
                    return Ok(Err(Progress::StillOpen));
                }
                let has_taken_bytes =
                    |snapshot| begins_with(&file, snapshot, taken.size, &|| self.stop.go_on());
                let comparable = snapshot
                    .as_ref()
                    .filter(|_| !is_unchanged && has_original && stamp.size >= taken.size);
                if is_unchanged {
                    original = Some((file, stamp));
                } else if comparable.map_or(Ok(false), has_taken_bytes).map_err(spool_error)? {
                    if stamp.size > taken.size {
                        self.start_again_with((inbox, job, folder), index, (&file, stamp))?;
                        return Ok(Err(Progress::NOT_YET));
                    }
                    // A companion that was written again may be the first file of the next set, so
                    // it lingers anew.
                    let age = stat.changed().elapsed().unwrap_or(Duration::MAX);
                    if let Some(left) = self.config.watch.linger.checked_sub(age) {
                        return Ok(Err(Progress::NotYet(left)));
                    }
                    original = Some((file, stamp));
                } else if has_original && note.was_rewritten {
                    return give_up_file();
                }
            }
            originals.push(original.as_ref().map(|&(_, stamp)| stamp));
            match original.map(|(file, _)| file).or(claimed).or(snapshot) {
                Some(kept) => to_flush.push(kept),
                // The companion is lost. Leave the file in the inbox, to be taken again once its
                // set is complete.
                None if has_original => return give_up_file(),
                None => {}
            }
        }
        Ok(Ok(originals))
    }

    /// Whether the name of one of the job's companions in `home` has another file, or a changed
    /// one.
    pub(super) fn has_changed_companion(&self, job: &Job, home: &Folder) -> io::Result<bool> {
        for (index, noted) in job.note().companions.iter().enumerate() {
            if let Some((file, _)) = home.open_if_file(&self.companion_name(job, index))?
                && !Stamp::of(&file)?.matches(noted.stamp, home.is_local())
            {
                return Ok(true);
            }
        }
        Ok(false)
    }

    fn start_again_with(
        &self,
        (inbox, job, folder): (&Tree, &Job, &Folder),
        index: usize,
        (longer, stamp): (&File, Stamp),
    ) -> Result<(), Abort> {
        let replace = || {
            let (copy, stat) = (job.name(Part::Copy), Stat::of(longer)?);
            match copy_if_room(longer, &stat, folder, &copy, &self.stop)? {
                true => folder.rename(&copy, &job.name(Part::CompanionSnapshot(index))),
                false => Err(io::ErrorKind::StorageFull.into()),
            }
        };
        replace().map_err(spool_error)?;
        job.update_file(inbox, |note| {
            note.start_again();
            note.companions[index].stamp = stamp;
        })?;
        self.spools.tell(JobNews::Changed { id: job.id, path: job.path(), starts_again: true });
        Ok(())
    }

    /// Moves the companions into the spool. Returns false if one has changed since it was checked;
    /// that one keeps its name.
    pub(super) fn claim_companions(
        &self,
        job: &Job,
        (home, folder): (&Folder, &Folder),
        originals: &Originals,
    ) -> io::Result<bool> {
        for (index, stamp) in originals.iter().enumerate() {
            let Some(stamp) = stamp else { continue };
            let (name, claimed) =
                (self.companion_name(job, index), job.name(Part::Companion(index)));
            if if_found(home.move_to_own_name(&name, folder, &claimed))?.is_none() {
                return Ok(false);
            }
            let moved =
                folder.open_if_file(&claimed)?.map(|(file, _)| Stamp::of(&file)).transpose()?;
            if !moved.is_some_and(|moved| moved.matches(*stamp, folder.is_local())) {
                return folder.move_new(&claimed, home, &name).map(|()| false);
            }
        }
        Ok(true)
    }

    /// Tidies up after a claim. If the job's file was claimed, this removes the snapshots of the
    /// claimed companions. Otherwise those companions get their names back, unless the names are
    /// taken.
    pub(super) fn end_claim_of_companions(
        &self,
        job: &Job,
        (home, folder): (Option<&Folder>, &Folder),
        is_claimed: bool,
    ) {
        let count = job.state().note.companions.len();
        for index in 0..count {
            let claimed = job.name(Part::Companion(index));
            if is_claimed && folder.stat(&claimed).is_ok_and(|found| found.is_some()) {
                _ = folder.remove(&job.name(Part::CompanionSnapshot(index)));
            } else if let Some(home) = home.filter(|_| !is_claimed) {
                _ = folder.move_new(&claimed, home, &self.companion_name(job, index));
            }
        }
    }

    pub(super) fn companion_name(&self, job: &Job, index: usize) -> OsString {
        let note = &job.state().note;
        note.companions[index]
            .name
            .with_extensions(&self.engine.catalogue.extensions)
            .expand(note.path.name())
    }
}
