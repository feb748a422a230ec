//! Claiming: once a job's name has lingered, its file and its marker move into the spool.
//!
//! Several files are checked, flushed together, renamed, and checked again, since an uploader may
//! have replaced one in between. Such a file gets its name back. A job whose file has gone, or has
//! other bytes, keeps its snapshot in place of it. A crash leaves the original under its name or
//! beside the snapshot, and the claim goes on from either.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use super::companions::Originals;
use super::job::{Job, Note, Part};
use super::take::{Content, Taking};
use super::{JobSteps, JobTask, Progress, spool_error};
use crate::activity;
use crate::error::Step;
use crate::input::{Input, InputPath};
use crate::pipeline::{Abort, Pool};
use crate::raw_text::RawText;
use crate::sys::{
    Access, EntryKind, Flusher, Folder, Stamp, Tree, Unflushed, Writer, copy_with_holes, if_found,
    locked, writer_of,
};

/// A job that can be claimed once `unflushed` is on disk.
struct Claim {
    job: Arc<Job>,
    /// The job's note when the file was checked.
    note: Arc<Note>,
    /// The file under the job's name is still the job's own.
    has_original: bool,
    companions: Originals,
    unflushed: Vec<Unflushed>,
}

/// The names of the inputs that use each marker, by folder. A folder is listed once for all tasks.
type MarkerUsers = BTreeMap<PathBuf, BTreeMap<OsString, HashSet<OsString>>>;

impl JobSteps {
    /// Claims a group of jobs. Each task says whether an upload under its job's name is under way.
    pub fn claim(&self, tasks: Vec<JobTask<bool>>) {
        let (inbox, flusher, mut ready) =
            (self.inbox.clone().cached(), Flusher::default(), Vec::new());
        for JobTask { id, input: is_being_uploaded, reply } in tasks {
            let checked = self.open_job(&inbox, id).and_then(|(job, folder)| {
                let _activity = activity::begin(Step::Claim, job.path().as_path());
                self.check(&inbox, (job, &folder), is_being_uploaded, &flusher)
            });
            match checked {
                Ok(Ok(claim)) => ready.push((claim, reply)),
                Ok(Err(progress)) => reply.send(Ok(progress)),
                Err(abort) => reply.send(Err(abort)),
            }
        }
        let _activity = activity::begin(Step::FlushInput, self.inbox.root());
        let writes = Vec::from_iter(ready.iter().flat_map(|(claim, _)| &claim.unflushed));
        let mut flushed = Flusher::flush_files(&writes).into_iter();
        let (mut users, mut changed_folders) = (MarkerUsers::new(), BTreeSet::new());
        let claim_one = |(claim, _): &(Claim, _)| {
            let (job, path) = (&claim.job, claim.job.path());
            let _activity = activity::begin(Step::Claim, path.as_path());
            let flushed = Vec::from_iter(flushed.by_ref().take(claim.unflushed.len()));
            flushed
                .into_iter()
                .collect::<io::Result<()>>()
                .map_err(|error| unflushable(job, error))?;
            job.flush(&inbox)?;
            changed_folders.extend([job.group.path().to_owned(), path.folder().to_owned()]);
            self.move_in(&inbox, claim, &mut users)
        };
        let results: Vec<_> = ready.iter().map(claim_one).collect();
        // Otherwise a power cut could bring back the name of a job that has been forgotten by then.
        let flushed = Flusher::flush_moves(&inbox, &changed_folders).map_err(cannot_claim);
        for ((_, reply), result) in ready.into_iter().zip(results) {
            reply.send(flushed.clone().and(result));
        }
    }

    /// Checks that a job can be claimed, and registers the files to flush. The inner error says why
    /// the claim has to wait.
    fn check(
        &self,
        inbox: &Tree,
        (job, folder): (Arc<Job>, &Folder),
        is_being_uploaded: bool,
        flusher: &Flusher,
    ) -> Result<Result<Claim, Progress>, Abort> {
        let identity = job.state().note.stamp.identity;
        let Some(in_use) = job.group.spool.try_use_file(identity) else {
            return Ok(Err(Progress::NOT_YET));
        };
        let (path, mut to_flush) = (job.path(), Vec::new());
        let is_moved = folder.stat(&job.name(Part::Input)).map_err(spool_error)?.is_some();
        let input =
            if is_moved { None } else { open_if_file(&self.inbox_folder(inbox, &path)?, &path)? };
        if let Some(input) = input {
            let mut taking = Taking::for_claim(self, (inbox, &job), &input, in_use)?;
            if taking.has_job() {
                job.state().unsaved.was_missing = false;
                let writer = writer_of(&input.file);
                if is_being_uploaded || writer == Writer::Present {
                    return Ok(Err(Progress::StillOpen));
                }
                let stamp_before = job.state().note.stamp;
                match taking.compare(&self.stop)? {
                    Content::Longer => {
                        return taking
                            .finish((None, false), None, writer == Writer::Absent, &self.stop)
                            .map(|()| Err(Progress::NOT_YET));
                    }
                    Content::Same if job.state().note.stamp != stamp_before => {
                        return Ok(Err(Progress::NOT_YET));
                    }
                    Content::Same => to_flush.push(input.file.try_clone().map_err(cannot_claim)?),
                    Content::Other => {}
                }
            }
        }
        // The file may have been renamed just now, and the daemon has yet to hear of that, so wait
        // once. Another file may have its name already, as when a log is rotated.
        let is_missing = !is_moved && to_flush.is_empty() && !job.state().note.has_lost_file;
        if is_missing && !std::mem::replace(&mut job.state().unsaved.was_missing, true) {
            let (settle, linger) = (self.config.watch.settle, self.config.watch.linger);
            return Ok(Err(Progress::NotYet(settle.min(linger))));
        }
        let (note, has_original) = (job.note(), !to_flush.is_empty());
        let snapshot = job.name(Part::Snapshot);
        if let Some(original) = to_flush.pop_if(|_| job.state().unsaved.keeps_snapshot) {
            copy_with_holes(&original, (folder, &job.name(Part::Copy)), &Access::Usual, &|| {
                self.stop.go_on()
            })
            .and_then(|_| folder.rename(&job.name(Part::Copy), &snapshot))
            .map_err(spool_error)?;
        }
        // What will be the only copy of the input is flushed, since its uploader may not have done
        // so.
        if to_flush.is_empty() {
            to_flush.extend(job.open(folder, Part::Snapshot).map_err(spool_error)?.map(|it| it.0));
        }
        if note.marker.is_some() {
            to_flush.extend(
                job.open(folder, Part::MarkerSnapshot).map_err(spool_error)?.map(|it| it.0),
            );
        }
        if let Some(marker) = &note.marker
            && let Some(marker) =
                open_if_file(&self.inbox_folder(inbox, &path)?, &path.sibling(&marker.name))?
        {
            if has_original && writer_of(&marker.file) == Writer::Present {
                return Ok(Err(Progress::StillOpen));
            }
            to_flush.extend((marker.stat.size() > 0).then_some(marker.file));
        }
        let home = (!note.companions.is_empty())
            .then(|| self.inbox_folder(inbox, &path))
            .transpose()?
            .flatten();
        let companions = match self.check_companions(
            (inbox, &job, folder),
            (home.as_deref(), has_original),
            &mut to_flush,
        )? {
            Ok(companions) => companions,
            Err(progress) => return Ok(Err(progress)),
        };
        let unflushed = to_flush.into_iter().map(|file| flusher.adopt(folder, file));
        let unflushed =
            unflushed.collect::<io::Result<_>>().map_err(|error| unflushable(&job, error))?;
        Ok(Ok(Claim { job, note, has_original, companions, unflushed }))
    }

    fn move_in(
        &self,
        inbox: &Tree,
        claim: &Claim,
        users: &mut MarkerUsers,
    ) -> Result<Progress, Abort> {
        let Claim { job, note, has_original, .. } = claim;
        let (spool, now) = (&job.group.spool, job.note());
        let _one_at_a_time = locked(&spool.claiming);
        let in_use = spool.try_use_file(note.stamp.identity);
        if in_use.is_none()
            || (&now.path, now.stamp, now.has_lost_file)
                != (&note.path, note.stamp, note.has_lost_file)
        {
            return Ok(Progress::NOT_YET);
        }
        let (folder, path) = (job.folder(inbox)?, job.path());
        let home = self.inbox_folder(inbox, &path)?;
        let [input, snapshot] = [Part::Input, Part::Snapshot].map(|part| job.name(part));
        let has_snapshot = folder.stat(&snapshot).map_err(spool_error)?.is_some();
        let stamp = Cell::new(note.stamp);
        let is_ours = |file: &std::fs::File| -> io::Result<bool> {
            Ok(Stamp::of(file)?.matches(stamp.get(), folder.is_local())
                && writer_of(file) != Writer::Present)
        };
        let mut move_both = |home: &Folder| {
            if folder.may_keep_both_names() {
                self.remove_old_names(job, (home, &folder))?;
            }
            // The marker goes first: a producer that sees the file vanish may write the next
            // marker.
            if *has_original || has_snapshot {
                self.claim_marker(claim, (home, &folder), &path, users)?;
                if !self.claim_companions(job, (home, &folder), &claim.companions)? {
                    return Ok(false);
                }
            }
            if *has_original {
                let Some((file, _)) = if_found(home.open_file(path.name()))? else {
                    return Ok(false);
                };
                let is_moved = is_ours(&file)?
                    && if_found(home.move_to_own_name(path.name(), &folder, &input))?.is_some();
                // overlayfs moves a file of its lower layer by copying it, which gives it a new
                // identity.
                if is_moved && let Ok(Stamp { identity, .. }) = Stamp::of(&file) {
                    stamp.set(Stamp { identity, ..note.stamp });
                }
                return Ok(is_moved);
            }
            Ok(true)
        };
        let mut claim_all = || {
            if !home.as_deref().map_or(Ok(!has_original), &mut move_both).map_err(cannot_claim)? {
                return Ok(Progress::NOT_YET);
            }
            if stamp.get() != note.stamp {
                job.update_file(inbox, |note| note.stamp = stamp.get())?;
            }
            let moved = job.open(&folder, Part::Input).map_err(spool_error)?;
            if moved.as_ref().is_some_and(|(file, _)| !is_ours(file).unwrap_or(false)) {
                return self.give_back(&folder, &input, &path).map(|()| Progress::NOT_YET);
            }
            match (moved.is_some(), has_snapshot) {
                (false, false) => return Ok(Progress::Forgotten),
                (true, true) if !job.state().unsaved.keeps_snapshot => folder.remove(&snapshot),
                (_, true) => return keep_snapshot(inbox, job, &folder).map(|()| Progress::Claimed),
                (true, false) => Ok(()),
            }
            .map(|()| Progress::Claimed)
            .map_err(spool_error)
        };
        let progress = claim_all();
        // A power cut can take the note that its input was leaving. Its marker is spent all the
        // same.
        let was_retired = matches!(progress, Ok(Progress::Forgotten)) && !note.results.is_empty();
        if !was_retired {
            let is_claimed = matches!(progress, Ok(Progress::Claimed));
            self.end_claim_of_companions(job, (home.as_deref(), &folder), is_claimed);
        }
        if matches!(progress, Ok(Progress::Claimed)) {
            job.set_lingering(false);
            job.state().unsaved.compared = None;
            users.get_mut(path.folder()).zip(note.marker.as_ref()).map(|(users, marker)| {
                users.get_mut(&marker.name.0).map(|names| names.remove(path.name()))
            });
        } else if let Some((home, marker)) = home.zip(note.marker.as_ref())
            && !was_retired
        {
            // Give the marker back. This fails if it was not moved, or the producer has written
            // another.
            _ = folder.move_new(&job.name(Part::Marker), &home, &marker.name);
        }
        if matches!(progress, Ok(Progress::Forgotten)) {
            self.forget(inbox, job);
        }
        progress
    }

    /// On some file systems, a power cut can leave a renamed file under both its names. This
    /// removes the names in the inbox of the job's files that are in the spool.
    fn remove_old_names(&self, job: &Job, (home, folder): (&Folder, &Folder)) -> io::Result<()> {
        let note = job.note();
        let markers = note.marker.iter().flat_map(|marker| {
            marker.names().map(|name| (Part::Marker, name.0.clone(), Some(marker.stamp)))
        });
        let companions = note.companions.iter().enumerate().map(|(index, companion)| {
            (Part::Companion(index), self.companion_name(job, index), Some(companion.stamp))
        });
        let input = (Part::Input, note.path.name().into(), None);
        for (part, name, taken) in markers.chain(companions).chain([input]) {
            // A marker or a companion that has been written since is the next delivery's.
            if let Some((file, moved)) = job.open(folder, part)?
                && home.stat(&name)?.is_some_and(|named| named.is_same_file(&moved))
                && taken.is_none_or(|taken| Stamp::of(&file).is_ok_and(|stamp| stamp == taken))
            {
                home.remove(&name)?;
            }
        }
        Ok(())
    }

    /// Moves the job's marker into the spool. A marker that several inputs share stays for the last
    /// of them, and the others use their snapshots of it.
    fn claim_marker(
        &self,
        Claim { job, note, has_original, .. }: &Claim,
        (home, folder): (&Folder, &Folder),
        path: &InputPath,
        users: &mut MarkerUsers,
    ) -> io::Result<()> {
        let Some(marker) = &note.marker else { return Ok(()) };
        let is_the_marker = |name: &&RawText| {
            let stamp = home.open_file(name).and_then(|(file, _)| Stamp::of(&file));
            stamp.is_ok_and(|stamp| stamp.matches(marker.stamp, home.is_local()))
        };
        let name = &**marker.first_name.as_ref().filter(is_the_marker).unwrap_or(&marker.name);
        let claimed = job.name(Part::Marker);
        if folder.stat(&claimed)?.is_some() || !home.stat(name)?.is_some_and(|stat| stat.is_file())
        {
            return Ok(());
        }
        let stamp = Stamp::of(&home.open_file(name)?.0)?;
        // If the marker has changed and another file has the job's name, the marker is that file's.
        // Both may have come since the check, and a crash would keep the marker from being given
        // back.
        if !stamp.matches(marker.stamp, home.is_local()) {
            let named = has_original.then(|| if_found(home.open_file(path.name()))).transpose()?;
            let named = named.flatten().map(|(file, _)| Stamp::of(&file)).transpose()?;
            if !named.is_some_and(|named| named.matches(note.stamp, home.is_local())) {
                return Ok(());
            }
        }
        if self.config.has_shared_markers() {
            if !users.contains_key(path.folder()) {
                users.insert(path.folder().to_owned(), self.list_marker_users(home, path)?);
            }
            let mut others = users[path.folder()].get(name).into_iter().flatten();
            let is_there = |other: &OsString| home.stat(other).is_ok_and(|stat| stat.is_some());
            if others.any(|other| other != path.name() && is_there(other)) {
                return Ok(());
            }
        }
        if if_found(home.move_to_own_name(name, folder, &claimed))?.is_some()
            && !Stamp::of(&folder.open_file(&claimed)?.0)?.matches(stamp, home.is_local())
        {
            _ = folder.move_new(&claimed, home, name);
        }
        Ok(())
    }

    fn list_marker_users(
        &self,
        home: &Folder,
        beside: &InputPath,
    ) -> io::Result<BTreeMap<OsString, HashSet<OsString>>> {
        let mut users = BTreeMap::<_, HashSet<_>>::new();
        for entry in home.entries()? {
            let (name, kind) = entry?;
            let path = beside.sibling(&name);
            if kind == EntryKind::File
                && path.is_visible()
                && self.rules.excludes_file(path.as_path()).is_none()
            {
                users
                    .entry(self.config.marker_name(&name).unwrap_or_default())
                    .or_default()
                    .insert(name);
            }
        }
        Ok(users)
    }

    /// Returns a file that was moved by mistake to `path`. If another file has that name by now,
    /// the moved one becomes a job.
    pub fn give_back(&self, from: &Folder, hidden: &OsStr, path: &InputPath) -> Result<(), Abort> {
        let home = self.inbox.make_folder(path.folder());
        match home.and_then(|home| from.move_new(hidden, &home, path.name())) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                self.adopt(from, hidden, path, None)
            }
            moved => moved.map_err(cannot_claim),
        }
    }

    /// The folder that a job's name lies in, unless that has gone.
    fn inbox_folder(&self, inbox: &Tree, path: &InputPath) -> Result<Option<Arc<Folder>>, Abort> {
        match inbox.folder(path.folder()).map_err(Abort::unreadable) {
            Err(Abort::Gone) => Ok(None),
            opened => opened.map(Some),
        }
    }
}

/// Makes the snapshot the job's input.
fn keep_snapshot(inbox: &Tree, job: &Job, folder: &Folder) -> Result<(), Abort> {
    let [input, snapshot] = [Part::Input, Part::Snapshot].map(|part| job.name(part));
    folder.remove(&input).map_err(spool_error)?;
    let stamp =
        folder.open_file(&snapshot).and_then(|(file, _)| Stamp::of(&file)).map_err(spool_error)?;
    job.update_file(inbox, |note| {
        // The noted size stays, so that the job starts again if the snapshot has more than was
        // answered.
        (note.stamp, note.has_lost_file) = (Stamp { size: note.stamp.size, ..stamp }, true);
    })?;
    // With the old stamp after a power cut, the input would seem changed, and its program run
    // again.
    job.flush(inbox)?;
    folder.rename(&snapshot, &input).map_err(spool_error)
}

/// Opens the entry at `path` if it is a regular file. Anything else counts as missing.
fn open_if_file<'a>(
    home: &Option<Arc<Folder>>,
    path: &'a InputPath,
) -> Result<Option<Input<'a>>, Abort> {
    let Some(home) = home else { return Ok(None) };
    if !home.stat(path.name()).map_err(cannot_claim)?.is_some_and(|stat| stat.is_file()) {
        return Ok(None);
    }
    match Input::open(home, path, Pool::Large) {
        Err(Abort::Env(error)) => Err(error.into()),
        opened => Ok(opened.ok()),
    }
}

/// The error for an input that could not be flushed. The kernel reports a failed write-back only
/// once, and the file then looks sound, so the next try keeps a fresh copy instead.
fn unflushable(job: &Job, error: io::Error) -> Abort {
    job.state().unsaved.keeps_snapshot = true;
    Step::FlushInput.failed(error).into()
}

fn cannot_claim(error: io::Error) -> Abort {
    Step::Claim.failed(error).into()
}
