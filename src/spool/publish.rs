//! Giving jobs their results and their records, several at a time.
//!
//! 1. Each result gets a name, and is written under a hidden one.
//! 2. The job notes that name with the result's stamp, and the notes are flushed.
//! 3. The results are committed: flushed, renamed, and their folders flushed.
//! 4. The job notes that it is published, and its record goes into the history.
//!
//! After a crash before step 4, a result with the noted stamp is the job's own, and is replaced. So
//! a crash gives no second number, and no job touches another's result. Only a result that a
//! consumer takes between step 3 and such a crash appears a second time.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::job::{Draft, Job, Note, OwnResult, Part, RecordState, Stage};
use super::{JobStep, JobSteps, JobTask, Progress, spool_error};
use crate::activity;
use crate::error::Step;
use crate::history::Record;
use crate::input::{After, InputPath};
use crate::outbox::{Body, Claimant, Existing, Staged, Target};
use crate::pipeline::{Abort, commit};
use crate::sys::{
    Access, EntryKind, Flusher, Folder, Route, Stamp, Stat, Tree, Unflushed, if_found,
};
use crate::text::spell_path;

/// The most revisions of one job that are looked up in the history.
const REVISIONS_LOOKED_FOR: u32 = 1000;

/// What the jobs share whose results are staged together.
struct Staging {
    inbox: Tree,
    outbox: Tree,
    route: Route,
    flusher: Flusher,
    /// The folders of the outbox that are known not to be folder results.
    folders: HashSet<PathBuf>,
    /// The paths that the results staged so far will get.
    reserved: HashSet<PathBuf>,
}

/// A job whose result is about to be committed.
struct Pending {
    revision: u32,
    draft: Draft,
    result: Option<OwnResult>,
    snapshots: Vec<Unflushed>,
}

impl JobSteps {
    pub fn publish(&self, tasks: Vec<JobTask>) {
        let [inbox, outbox] =
            [&self.inbox, &self.writer.outbox.tree].map(|tree| tree.clone().cached());
        let (flusher, folders, reserved) = Default::default();
        let mut staging = Staging {
            inbox,
            outbox,
            route: self.config.route_to_outbox(),
            flusher,
            folders,
            reserved,
        };
        let (mut published, mut staged) = (Vec::new(), Vec::new());
        for JobTask { id, reply, .. } in tasks {
            match self.open_job(&staging.inbox, id) {
                Ok((job, _)) if matches!(job.state().note.stage, Stage::Published { .. }) => {
                    published.push((job, reply, false));
                }
                Ok((job, folder)) => {
                    let reply = job.retrying_refused_name(Step::Write, reply);
                    match self.stage(&mut staging, &job, &folder) {
                        Ok(Some((result, pending))) => staged.push((result, (job, reply, pending))),
                        other => reply.send(other.map(|_| Progress::Next(JobStep::Read))),
                    }
                }
                Err(abort) => reply.send(Err(abort)),
            }
        }

        let (inbox, _activity) =
            (&staging.inbox, activity::begin(Step::FlushInput, self.inbox.root()));
        // The claim flushes each input for good, and deals with any error.
        Flusher::flush_files(&Vec::from_iter(staged.iter().flat_map(|(_, it)| &it.2.snapshots)));
        let (mut results, mut waiting) = (Vec::new(), Vec::new());
        for (result, (job, reply, pending)) in staged {
            match job.flush(inbox) {
                Ok(()) => {
                    results.extend(result);
                    waiting.push((job, reply, pending));
                }
                Err(abort) => reply.send(Err(abort)),
            }
        }
        let mut commits = commit(results).into_iter();
        for (job, reply, pending) in waiting {
            let committed = pending.result.as_ref().and_then(|_| commits.next()).unwrap_or(Ok(()));
            // On a share, the result that got the name may have the same size and mtime as this
            // one.
            if let (Err(Abort::NameTaken), Some(own)) = (&committed, &pending.result) {
                _ = job.update(&staging.inbox, pending.revision, |note| {
                    note.results.retain(|result| result.stamp != own.stamp)
                });
            }
            match committed.and_then(|()| self.note_published(&staging, &job, pending)) {
                Ok(()) => published.push((job, reply, true)),
                Err(abort) => reply.send(Err(abort)),
            }
        }

        // Retiring tries again, and reports any error.
        _ = self.record(&Vec::from_iter(published.iter().map(|(job, ..)| job)));
        for (job, reply, is_new) in published {
            let note = job.note();
            reply.send(Ok(
                match (note.disposal(self.config.after == After::Delete), &note.stage) {
                    (Some(disposal), Stage::Published { record, .. }) => {
                        Progress::Published(is_new.then(|| record.clone()), disposal)
                    }
                    _ => Progress::Next(JobStep::Read),
                },
            ));
        }
    }

    /// Stages a job's result. Returns `None` if the job has no outcome, because it has started
    /// again.
    fn stage(
        &self,
        staging: &mut Staging,
        job: &Job,
        folder: &Folder,
    ) -> Result<Option<(Option<Staged>, Pending)>, Abort> {
        let (path, state) = (job.path(), job.state());
        let (note, solved) = (state.note.clone(), state.solved.clone());
        drop(state);
        let _activity = activity::begin(Step::Write, path.as_path());
        let (mut draft, body) = match (&solved, &note.stage) {
            (Some(solved), _) => self.draft(job, &path, solved).map_err(cannot_write)?,
            (_, Stage::Answered { draft, bytes: Some(bytes) }) => {
                ((**draft).clone(), Body::Bytes(bytes.as_encoded_bytes().into()))
            }
            (_, Stage::Answered { draft, bytes: None }) => {
                let saved = Body::open(folder, &job.name(Part::Result)).map_err(spool_error)?;
                ((**draft).clone(), saved)
            }
            _ => return Ok(None),
        };
        if job.has_refused_name(Step::Write) {
            draft.name = draft.name.with_plain_characters();
        }
        let usable = InputPath::new(job.usable_path(Step::Write, path.folder()).join(path.name()));
        let access = staging.route.access(&note.readers);
        draft.record = draft.record.for_access(&access);
        draft.record.input = path.clone();
        if draft.has_no_result {
            self.remove_earlier_results(staging, &note, &draft).map_err(cannot_write)?;
            return Ok(Some((
                None,
                Pending { revision: note.revision, draft, result: None, snapshots: Vec::new() },
            )));
        }
        let body_and_access = (&body, &self.config.output.access(&access));
        let (staged, results) =
            self.write(staging, (&usable, &note), &draft, body_and_access).map_err(cannot_write)?;
        let result = results[0].clone();
        job.update(&staging.inbox, note.revision, |note| note.results = results)?;
        let full_path = self.config.outbox.join(result.path.as_path());
        (draft.record.result, draft.record.result_bytes) =
            (Some(spell_path(&full_path)), Some(body.size()));
        // So that a power cut cannot leave a result without its input.
        let snapshots = job.snapshots(folder, &staging.flusher).unwrap_or_default();
        Ok(Some((
            Some(staged),
            Pending { revision: note.revision, draft, result: Some(result), snapshots },
        )))
    }

    /// Removes earlier results of a job that is to have none. It may have had one before it started
    /// again.
    fn remove_earlier_results(
        &self,
        staging: &Staging,
        note: &Note,
        draft: &Draft,
    ) -> io::Result<()> {
        for earlier in &note.results {
            if let Some((folder, _)) = find_own(&staging.outbox, earlier)? {
                self.writer.remove_result(&folder, earlier.path.name())?;
            }
        }
        let (outbox, path) = (&self.writer.outbox, &draft.record.input);
        if outbox.style.existing == Some(Existing::Replace)
            && let Some(folder) = if_found(staging.outbox.folder(path.folder()))?
            && let Some(failure) =
                outbox.own_result((&folder, path.folder()), &draft.opposite, path.name())?
        {
            self.writer.remove_result(&folder, &failure)?;
        }
        Ok(())
    }

    /// Writes a result under a hidden name. Gives the job's results: this one, then any that it
    /// replaces.
    fn write(
        &self,
        staging: &mut Staging,
        (path, note): (&InputPath, &Note),
        draft: &Draft,
        (body, access): (&Body, &Access),
    ) -> io::Result<(Staged, Vec<OwnResult>)> {
        let outbox = &self.writer.outbox;
        let (folder, folder_path) =
            (self.results_folder(staging, path.folder(), access)?, path.folder());
        let place = (&*folder, folder_path);
        let mut own = None;
        for earlier in &note.results {
            match find_own(&staging.outbox, earlier)? {
                Some((_, stat))
                    if (earlier.path.folder(), &earlier.wanted) == (folder_path, &draft.name) =>
                {
                    own = Some((earlier, stat));
                }
                Some((its_folder, _)) => {
                    self.writer.remove_result(&its_folder, earlier.path.name())?
                }
                None => {}
            }
        }
        let target = match own {
            Some((earlier, stat)) => {
                Target { name: earlier.path.name().into(), occupant: Some(stat) }
            }
            None => {
                let is_reserved = &|name: &OsStr| {
                    staging.reserved.contains(&outbox.folded(&folder_path.join(name)))
                };
                let claimant = Claimant::Job { input: path.name(), is_reserved };
                outbox.resolve_name(place, &draft.name, claimant)?.map_err(io::Error::other)?
            }
        };
        let opposite = match outbox.style.existing {
            Some(Existing::Replace) => outbox.own_result(place, &draft.opposite, path.name())?,
            _ => None,
        };
        let result_path = folder_path.join(&target.name);
        let (staged, stamp) =
            self.writer.stage_for_job(place, path, (target, opposite), (body, access))?;
        let result = OwnResult {
            path: InputPath::new(&result_path),
            wanted: draft.name.clone(),
            stamp,
            has_given_mtime: body.given_mtime().is_some(),
        };
        staging.reserved.insert(outbox.folded(&result_path));
        Ok((staged, [result].into_iter().chain(own.map(|(earlier, _)| earlier.clone())).collect()))
    }

    fn results_folder(
        &self,
        staging: &mut Staging,
        path: &Path,
        access: &Access,
    ) -> io::Result<Arc<Folder>> {
        let outbox = &self.writer.outbox;
        if staging.folders.contains(path) {
            match if_found(staging.outbox.folder(path))? {
                Some(folder) if outbox.tree.leads_to(path, &folder) => {
                    return staging.outbox.make_folder_for(path, access);
                }
                // A consumer has taken the whole folder since it was opened.
                _ => {
                    (staging.outbox, staging.folders) =
                        (outbox.tree.clone().cached(), HashSet::new())
                }
            }
        }
        outbox
            .make_folder_for_jobs(&staging.outbox, path, access)
            .inspect(|_| _ = staging.folders.insert(path.into()))
    }

    fn note_published(&self, staging: &Staging, job: &Job, pending: Pending) -> Result<(), Abort> {
        let Pending { revision, draft: Draft { record, keeps_input, .. }, mut result, .. } =
            pending;
        // A share may set the mtime only when the file is closed.
        if let Some(result) = &mut result
            && let Ok(folder) = staging.outbox.folder(result.path.folder())
            && !folder.is_local()
            && let Ok(stamp) = folder.open_file(result.path.name()).and_then(|it| Stamp::of(&it.0))
            && (stamp.identity, stamp.size) == (result.stamp.identity, result.stamp.size)
        {
            result.stamp = stamp;
        }
        let stage = Stage::Published { record: Box::new(record), keeps_input, target: None };
        job.update(&staging.inbox, revision, |note| {
            (note.stage, note.results) = (stage, Vec::from_iter(result))
        })?;
        // The claim tries again, and reports any error.
        Ok(_ = self.update_result_access(job))
    }

    /// If a job's readers have changed while its name lingered, so do those of its result.
    pub(super) fn update_result_access(&self, job: &Job) -> Result<(), Abort> {
        if !job.state().note.has_new_readers {
            return Ok(());
        }
        let (Note { readers, results, .. }, outbox) = (&*job.note(), &self.writer.outbox.tree);
        let _activity = activity::begin(Step::Write, job.path().as_path());
        let access = self.config.output.access(&self.config.route_to_outbox().access(readers));
        let update = |result: &OwnResult| {
            let Some((folder, _)) = find_own(outbox, result)? else { return Ok(()) };
            outbox.make_folder_for(result.path.folder(), &access)?;
            let (file, stat) = folder.open_file(result.path.name())?;
            access.update(&folder, result.path.name(), (&file, &stat))
        };
        results
            .iter()
            .try_for_each(|result| if_found(update(result)).map(drop))
            .map_err(cannot_write)
    }

    /// Adds the records that the history lacks of these published jobs, in this order.
    pub(super) fn record(&self, jobs: &[&Arc<Job>]) -> Result<(), Abort> {
        if !self.history.is_on() {
            return Ok(());
        }
        for job in jobs {
            let state = &mut *job.state();
            if let (Some((_, number)), RecordState::None | RecordState::Unknown, 0) =
                (state.note.earlier_record, state.unsaved.record, state.note.revision)
            {
                state.unsaved.record = RecordState::Added { revision: 0, number };
            }
        }
        self.look_up_records(jobs).map_err(|error| Step::WriteHistory.failed(error))?;
        let lacks = |job: &&Arc<Job>| {
            let state = job.state();
            let Stage::Published { record, .. } = &state.note.stage else { return None };
            let replaces = match state.unsaved.record {
                RecordState::Added { revision, .. } if revision == state.note.revision => {
                    return None;
                }
                RecordState::Added { number, .. } => Some(number),
                RecordState::None | RecordState::Unknown => None,
            };
            Some((Arc::clone(job), state.note.revision, replaces, Record::clone(record)))
        };
        let mut lacking: Vec<_> = jobs.iter().filter_map(lacks).collect();
        if lacking.is_empty() {
            return Ok(());
        } else if let Some(error) = self.history.last_error().filter(|_| self.history.is_full()) {
            return Err(error.into());
        }
        let records = lacking
            .iter_mut()
            .map(|(job, revision, replaces, record)| (job.subject(*revision), *replaces, record));
        for (number, (job, revision, ..)) in (self.history.add(records)..).zip(&lacking) {
            job.state().unsaved.record = RecordState::Added { revision: *revision, number };
        }
        Ok(())
    }

    /// Searches the history for the jobs whose record is unknown: a crash may have come before or
    /// after it was written.
    fn look_up_records(&self, jobs: &[&Arc<Job>]) -> io::Result<()> {
        let revisions = |job: &Job| {
            let latest = job.state().note.revision;
            latest.saturating_sub(REVISIONS_LOOKED_FOR)..=latest
        };
        let unknown: Vec<_> = jobs
            .iter()
            .filter(|job| matches!(job.state().unsaved.record, RecordState::Unknown))
            .collect();
        if unknown.is_empty() {
            return Ok(());
        }
        let _activity = activity::begin(Step::WriteHistory, &self.config.outbox);
        let subjects =
            unknown.iter().flat_map(|job| revisions(job).map(|revision| job.subject(revision)));
        let found = self.history.find(&subjects.collect())?;
        for job in unknown {
            let added = |revision| {
                Some(RecordState::Added { revision, number: *found.get(&job.subject(revision))? })
            };
            let record = revisions(job).rev().find_map(added).unwrap_or(RecordState::None);
            job.state().unsaved.record = record;
        }
        Ok(())
    }
}

/// A result that a job has noted, if it is still there and no other has taken its name.
pub(super) fn find_own(
    outbox: &Tree,
    result: &OwnResult,
) -> io::Result<Option<(Arc<Folder>, Stat)>> {
    let Some(folder) = if_found(outbox.folder(Path::new(result.path.folder())))? else {
        return Ok(None);
    };
    let is_other = |stat: Stat| !matches!(stat.kind(), EntryKind::File | EntryKind::Folder);
    if folder.stat(result.path.name())?.is_none_or(is_other) {
        return Ok(None);
    }
    let (file, stat) = match folder.open_file(result.path.name()) {
        Err(error) if error.kind() == io::ErrorKind::PermissionDenied => return Ok(None),
        opened => opened?,
    };
    let (found, needs_identity) = (Stamp::of(&file)?, folder.is_local() || result.has_given_mtime);
    let is_own = found.matches(result.stamp, needs_identity)
        || (!needs_identity && found.is_rounded_from(result.stamp));
    Ok(is_own.then_some((folder, stat)))
}

fn cannot_write(error: io::Error) -> Abort {
    Step::Write.failed(error).into()
}
