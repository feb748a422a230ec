//! Taking a finished file: it becomes a job, unless it is the file of one whose name still lingers.
//!
//! Some uploaders come back to a file that they have closed. So its name *lingers* in the inbox for
//! `watch.linger`, while the job works on a copy, its *snapshot*.
//!
//! | What happens to a lingering file | What follows |
//! |---|---|
//! | It gets other times, another mode, or the same bytes again | It is the same job |
//! | It is renamed | It is the same job, and is archived under its new name. A result that exists keeps its name |
//! | It keeps the bytes that were taken, and gets more | It is the same job, which starts again. After its marker, or with a changed companion, it is a new job |
//! | It gets any other bytes, or another file takes its name | That is a new job. The old one goes on from its snapshot |
//!
//! The daemon's look at a finished upload calls [`Taking::begin`], `compare` and `finish`. A file
//! is known by its [`Stamp`]: which file it is, its size and its mtime.

use std::fs::File;
use std::io::{self, Seek};
use std::sync::Arc;
use std::time::Duration;

use super::delivery::is_labelled_as_whole;
use super::folders::{FileInUse, is_full};
use super::job::{Job, Marker, Note, Part};
use super::{JobNews, JobStep, JobSteps, Spool, companions, spool_error};
use crate::cancel::Cancel;
use crate::error::Step;
use crate::input::{Companion, FolderContents, Input, MarkerFile};
use crate::pipeline::{Abort, Reading};
use crate::raw_text::RawText;
use crate::sys::{
    Access, Flusher, Folder, Stamp, Stat, Tree, Writer, begins_with, copy_with_holes, writer_of,
};

/// A snapshot must leave this much free, and its own size again, for uploads and for notes.
const SPARE_BYTES: u64 = 1 << 20;
/// Among jobs that are hard links to one file, a rename is looked for in at most this many.
const MOST_LINKS: usize = 64;

/// A file in the inbox that no other thread can take or claim meanwhile.
pub(crate) struct Taking<'a> {
    steps: &'a JobSteps,
    inbox: &'a Tree,
    spool: Arc<Spool>,
    input: &'a Input<'a>,
    stamp: Stamp,
    /// The job whose name lingers in this file.
    job: Option<Arc<Job>>,
    /// The lingering jobs that have the file's name, oldest first.
    namesakes: Vec<Arc<Job>>,
    _in_use: FileInUse,
}

/// What a lingering file holds, compared with its job.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Content {
    Same,
    Longer,
    /// The file has no job, or its job has just lost it.
    Other,
}

impl<'a> Taking<'a> {
    /// Finds the file's job, if it has one, and follows a rename.
    pub fn begin(
        steps: &'a JobSteps,
        (inbox, spool): (&'a Tree, Arc<Spool>),
        input: &'a Input<'a>,
    ) -> Result<Self, Abort> {
        let stamp = Stamp::of(&input.file).map_err(Abort::unreadable)?;
        let _in_use = spool.use_file(stamp.identity);
        // A claim may have moved the file since it was opened.
        let named = input.folder.stat(input.path.name()).map_err(Abort::unreadable)?;
        if !named.ok_or(Abort::Gone)?.is_same_file(&input.stat) {
            return Err(Abort::Changed);
        }
        let ids = spool.lingering().with_path(&spool.below_home(input.path));
        let namesakes = steps.jobs(inbox, ids)?;
        let mut taking = Self { steps, inbox, spool, input, stamp, job: None, namesakes, _in_use };
        taking.job = taking.namesakes.iter().rfind(|job| taking.is_file_of(job)).cloned();
        if taking.job.is_none() {
            taking.follow_rename()?;
        }
        Ok(taking)
    }

    /// For the claim of `job`, which has found this file under its name.
    pub(super) fn for_claim(
        steps: &'a JobSteps,
        (inbox, job): (&'a Tree, &Arc<Job>),
        input: &'a Input<'a>,
        _in_use: FileInUse,
    ) -> Result<Self, Abort> {
        let (stamp, spool) =
            (Stamp::of(&input.file).map_err(Abort::unreadable)?, Arc::clone(&job.group.spool));
        let namesakes = Vec::new();
        let taking = Self { steps, inbox, spool, input, stamp, job: None, namesakes, _in_use };
        Ok(Self { job: taking.is_file_of(job).then(|| Arc::clone(job)), ..taking })
    }

    pub fn has_job(&self) -> bool {
        self.job.is_some()
    }

    /// Whether this marker belongs to an earlier job that has or had this file's name, and so says
    /// nothing of this file.
    pub fn is_spent(&self, marker: &MarkerFile) -> Result<bool, Abort> {
        let stamp = Stamp::of(&marker.file).map_err(Abort::unreadable)?;
        let renamed = self.spool.lingering().with_identity(stamp.identity, MOST_LINKS);
        let renamed = self.steps.jobs(self.inbox, renamed)?;
        let is_local = self.input.folder.is_local();
        let has_it = |job: &Arc<Job>| {
            job.state().note.marker.as_ref().is_some_and(|it| it.stamp.matches(stamp, is_local))
        };
        Ok(self.namesakes.iter().chain(&renamed).any(has_it))
    }

    /// Whether this companion belongs to an earlier job of the same name.
    pub fn has_taken(&self, companion: &Companion) -> io::Result<bool> {
        let (stamp, is_local) = (Stamp::of(&companion.file)?, self.input.folder.is_local());
        let has_it = |job: &Arc<Job>| {
            job.state().note.companions.iter().any(|it| it.stamp.matches(stamp, is_local))
        };
        Ok(self.namesakes.iter().any(has_it))
    }

    /// Compares the file with its job's bytes. Call it only when the file has no writer. If the
    /// file was only touched, the job lingers anew. If it has other bytes, the job loses it.
    pub fn compare(&mut self, cancel: &Cancel) -> Result<Content, Abort> {
        let Some(job) = self.job.clone() else { return Ok(Content::Other) };
        let version = self.input.stat.version();
        if job.state().unsaved.compared == Some(version) {
            return self.follow_readers(&job).map(|()| Content::Same);
        }
        let taken = job.state().note.stamp;
        let snapshot = job.open(&*job.folder(self.inbox)?, Part::Snapshot).map_err(spool_error)?;
        let snapshot = snapshot.map(|(file, _)| file);
        let is_longer = self.stamp.size > taken.size;
        if (is_longer && self.is_upload_over(&job)?)
            || !self.has_bytes_of(taken, snapshot.as_ref(), cancel)?
        {
            self.take_from(&job)?;
            self.job = None;
            return Ok(Content::Other);
        } else if is_longer {
            return Ok(Content::Longer);
        }
        if self.stamp != taken {
            job.update_file(self.inbox, |note| {
                note.stamp = self.stamp;
                // An uploader that only sets the times gives the file an earlier date.
                note.was_rewritten |= self.input.stat.modified() >= note.arrived;
            })?;
        }
        self.follow_readers(&job)?;
        let mut state = job.state();
        // With no snapshot, nothing shows that the bytes are those that were solved.
        state.solved.take_if(|_| snapshot.is_none());
        // A hard link's ctime also moves when another of its names is claimed.
        let is_touched =
            state.unsaved.compared.replace(version).is_some() && !self.input.stat.is_hard_linked();
        drop(state);
        if snapshot.is_some() && (is_touched || self.stamp != taken) {
            self.tell_of_change(&job, false);
        }
        Ok(Content::Same)
    }

    /// Notes that the job's file holds another delivery now.
    fn take_from(&self, job: &Job) -> Result<(), Abort> {
        // Otherwise a power cut could bring the job's bytes back, and they would be taken again.
        self.input.file.sync_data().map_err(|error| Step::FlushInput.failed(error))?;
        let revision = job.state().note.revision;
        job.update(self.inbox, revision, |note| note.has_lost_file = true)
    }

    /// Whether more bytes in the job's file are the next delivery's: its marker has said that it
    /// was complete, or a companion has changed too.
    fn is_upload_over(&self, job: &Job) -> Result<bool, Abort> {
        let has_changed = self.steps.has_changed_companion(job, &self.input.folder);
        Ok(job.state().note.marker.as_ref().is_some_and(|marker| marker.came_last)
            || has_changed.map_err(Abort::unreadable)?)
    }

    /// Uploaders set the mode of a file or its folder after closing it, and its result follows.
    fn follow_readers(&self, job: &Job) -> Result<(), Abort> {
        let mut readers = self.input.readers()?;
        // The companions are not looked at again, so keep the limits that they set.
        if !job.state().note.companions.is_empty() {
            readers = job.state().note.readers.and(&readers);
        }
        if job.state().note.readers != readers {
            job.update_file(self.inbox, |note| {
                (note.readers, note.has_new_readers) = (readers, true)
            })?;
        }
        self.steps.update_result_access(job)
    }

    /// Whether the file begins with the bytes that were taken. With no snapshot, only the stamp can
    /// tell.
    fn has_bytes_of(
        &self,
        taken: Stamp,
        snapshot: Option<&File>,
        cancel: &Cancel,
    ) -> Result<bool, Abort> {
        let has_them = match snapshot {
            Some(snapshot) => {
                self.stamp.size >= taken.size
                    && begins_with(&self.input.file, snapshot, taken.size, &|| cancel.go_on())
                        .map_err(|error| self.input.blame(Abort::unreadable(error), cancel))?
            }
            None => taken.matches(self.stamp, self.input.folder.is_local()),
        };
        (&self.input.file).rewind().map_err(Abort::unreadable)?;
        self.input.check_unchanged().map(|()| has_them)
    }

    /// Makes a job of the file, or starts its job again if `compare` has found it longer.
    /// `was_closed` says that something showed that its writer had finished. During a pause, a
    /// solver's outcome is not kept, since it would hold the whole job in memory.
    pub fn finish(
        self,
        (reading, is_paused): (Option<Reading>, bool),
        marker: Option<MarkerFile>,
        was_closed: bool,
        cancel: &Cancel,
    ) -> Result<(), Abort> {
        let Self { steps, inbox, input, stamp, .. } = self;
        let (problem, readers) =
            (reading.as_ref().and_then(Reading::problem_name), input.readers()?);
        let earlier =
            reading.as_ref().filter(|_| self.job.is_none() && input.companions().is_empty());
        let earlier =
            earlier.and_then(|it| steps.earlier.answer_to(steps, (input, it), None, cancel));
        let (solved, run) = match reading.filter(|_| earlier.is_none()) {
            Some(Reading::Solved(solved)) => ((!is_paused).then_some(solved), None),
            Some(Reading::NeedsProgram(run)) => (None, Some(run)),
            None => (None, None),
        };
        if let Some(job) = &self.job {
            let folder = job.folder(inbox)?;
            let has_snapshot = self.make_snapshot(&folder, job.id.number, Part::Copy, cancel)?;
            let [copy, snapshot] = [Part::Copy, Part::Snapshot].map(|part| job.name(part));
            let replaced = if has_snapshot {
                folder.rename(&copy, &snapshot)
            } else {
                folder.remove(&snapshot)
            };
            replaced.map_err(spool_error)?;
            let marker = self.copy_marker(marker, (&folder, job.id.number), cancel)?;
            job.update_file(self.inbox, |note| {
                note.start_again();
                (note.stamp, note.was_closed, note.problem) = (stamp, was_closed, problem);
                (note.marker, note.was_rewritten) = (marker.or(note.marker.take()), true);
            })?;
            self.follow_readers(job)?;
            let mut state = job.state();
            (state.unsaved.compared, state.solved) =
                (Some(input.stat.version()), solved.filter(|_| has_snapshot));
            drop(state);
            self.tell_of_change(job, true);
            return Ok(());
        }

        let free = steps.free_number(inbox, &self.spool)?;
        let (folder, linger) = (free.group.folder(inbox)?, self.time_to_linger());
        let copy_companions =
            || companions::make_snapshots(input.companions(), (&folder, free.number), cancel);
        let has_snapshot = !linger.is_zero()
            && copy_companions().map_err(|error| input.blame(spool_error(error), cancel))?
            && self.make_snapshot(&folder, free.number, Part::Snapshot, cancel)?;
        let marker = self.copy_marker(marker, (&folder, free.number), cancel)?;
        let note = Note::new(
            free.number,
            self.spool.below_home(input.path),
            (&input.stat, stamp),
            readers,
        );
        let companions = companions::note(input.companions()).map_err(Abort::unreadable)?;
        let are_closed = input.companions().iter().all(|it| writer_of(&it.file) == Writer::Absent);
        let was_closed = was_closed && (are_closed || marker.is_some());
        let mut note = Note { was_closed, marker, companions, problem, ..note };
        if let Some(answer) = earlier {
            let access = steps.config.route_to_outbox().access(&note.readers);
            note.adopt_answer(input.path, answer, &access);
        }
        let job = steps.add_job(inbox, free, note)?;
        let mut state = job.state();
        (state.unsaved.compared, state.solved) = (Some(input.stat.version()), solved);
        drop(state);
        let next = run.map(JobStep::Run).or_else(|| job.publishing_step()).unwrap_or(JobStep::Read);
        steps.admit(&job, Some(linger), has_snapshot, next);
        Ok(())
    }

    /// Makes a snapshot of the marker, unless it is empty, and gives what the job notes of it.
    fn copy_marker(
        &self,
        marker: Option<MarkerFile>,
        (folder, number): (&Folder, u32),
        cancel: &Cancel,
    ) -> Result<Option<Marker>, Abort> {
        let copy = |MarkerFile { name, file, stat }| {
            if stat.size() > 0 {
                copy_if_room(&file, &stat, folder, &Part::MarkerSnapshot.name(number), cancel)?;
            }
            // On a share, its producer may still have the file open unseen.
            let came_last =
                self.input.folder.is_local() && stat.changed() >= self.input.stat.changed();
            Ok(Marker {
                name: RawText(name),
                stamp: Stamp::of(&file)?,
                came_last,
                first_name: None,
            })
        };
        marker.map(copy).transpose().map_err(|error| self.input.blame(spool_error(error), cancel))
    }

    /// How long the name has yet to linger. On a share that is all of `linger`, since the clocks
    /// may differ and the file's age is not known.
    fn time_to_linger(&self) -> Duration {
        if is_labelled_as_whole(&self.input.file, self.stamp) {
            return Duration::ZERO;
        }
        let age = self.input.stat.changed().elapsed().ok().filter(|_| self.input.folder.is_local());
        self.steps.config.watch.linger.saturating_sub(age.unwrap_or_default())
    }

    /// Copies the file into the spool. Returns false if there is no room.
    fn make_snapshot(
        &self,
        folder: &Folder,
        number: u32,
        part: Part,
        cancel: &Cancel,
    ) -> Result<bool, Abort> {
        let (input, name) = (self.input, part.name(number));
        let copied = copy_if_room(&input.file, &input.stat, folder, &name, cancel);
        let is_copied = copied.map_err(|error| input.blame(spool_error(error), cancel))?;
        input.check_unchanged().inspect_err(|_| _ = folder.remove(&name))?;
        Ok(is_copied)
    }

    fn is_file_of(&self, job: &Job) -> bool {
        let Note { stamp, has_lost_file, .. } = *job.note();
        !has_lost_file
            && (stamp.identity == self.stamp.identity
                || stamp.matches(self.stamp, self.input.folder.is_local()))
    }

    /// Finds a job that has this file under another name, and gives it the new name. If the old
    /// name still leads to the file, this is a hard link and no rename.
    fn follow_rename(&mut self) -> Result<(), Abort> {
        let (identity, Self { steps, input, .. }) = (self.stamp.identity, &*self);
        let ids = self.spool.lingering().with_identity(identity, MOST_LINKS);
        let jobs = steps.jobs(self.inbox, ids)?;
        let has_lost_its_name = |job: &Arc<Job>| {
            let named = steps.inbox.stat(job.path().as_path()).ok().flatten();
            self.is_file_of(job) && named.is_none_or(|named| !named.is_same_file(&input.stat))
        };
        let Some(job) = jobs.into_iter().rfind(has_lost_its_name) else { return Ok(()) };
        // If the file was overwritten before the rename, the new name belongs to a new job.
        let taken = job.state().note.stamp;
        if taken != self.stamp {
            let snapshot =
                job.open(&*job.folder(self.inbox)?, Part::Snapshot).map_err(spool_error)?;
            if !self.has_bytes_of(taken, snapshot.map(|(file, _)| file).as_ref(), &steps.stop)? {
                return self.take_from(&job);
            }
        }
        // People rename a file to give it the right extension. It is then answered as its new
        // problem.
        let problem = steps.engine.problem_of(&input.file, input.path.as_path());
        let needs_companions = problem.as_ref().is_some_and(|problem| !problem.with.is_empty());
        let problem = problem.map(|problem| problem.name.clone());
        (&input.file).rewind().map_err(Abort::unreadable)?;
        let starts_again = problem.is_some() && problem != job.state().note.problem;
        // A job gets its companions only when it is taken, so the file has to become a new one.
        if starts_again && needs_companions {
            return Ok(());
        }
        let earlier_path = job.path();
        let changed = job.update_file(self.inbox, |note| {
            note.path = self.spool.below_home(input.path);
            if let Some((marker, name)) =
                note.marker.as_mut().zip(steps.config.marker_name(input.path.name()))
            {
                let earlier = std::mem::replace(&mut marker.name, RawText(name));
                marker.first_name.get_or_insert(earlier);
            }
            if starts_again {
                note.start_again();
                note.problem = problem;
            }
        });
        let path = job.path();
        steps.spools.jobs().count(&path, true);
        steps.spools.jobs().count(&earlier_path, false);
        job.state().unsaved.was_missing = false;
        changed?;
        self.tell_of_change(&job, starts_again);
        self.job = Some(job);
        Ok(())
    }

    fn tell_of_change(&self, job: &Job, starts_again: bool) {
        self.steps.spools.tell(JobNews::Changed { id: job.id, path: job.path(), starts_again });
    }
}

impl JobSteps {
    /// Makes a job of a finished folder, and moves it into the spool at once.
    pub fn take_folder(
        &self,
        (inbox, spool): (&Tree, &Arc<Spool>),
        input: &Input,
        was_closed: bool,
    ) -> Result<(), Abort> {
        // The folder will be the only copy, and its uploader may not have flushed it.
        let flush = || {
            let write = Flusher::default().register(&input.folder)?;
            let contents = FolderContents::survey(&input.folder, &input.file, &|file| {
                write.include(|| file.sync_data())
            })?;
            Flusher::flush_files(&[&write.finish_including()])
                .into_iter()
                .collect::<io::Result<()>>()?;
            Ok((contents, Stamp::of(&input.file)?))
        };
        let (contents, stamp) = flush().map_err(|error| Step::FlushInput.failed(error))?;
        input.check_unchanged()?;
        // Renaming a folder into another needs write permission on it.
        _ = input.folder.allow_owner(input.path.name(), &input.stat);
        let free = self.free_number(inbox, spool)?;
        let note = Note::new(
            free.number,
            spool.below_home(input.path),
            (&input.stat, stamp),
            input.readers()?,
        );
        let note =
            Note { was_closed, has_lost_file: true, contents: Some(contents.digest), ..note };
        self.add_claimed_job(inbox, (free, note), (&input.folder, input.path.name()))
    }
}

/// Copies a file to `name` in `folder`. Returns false if there is no room.
pub(super) fn copy_if_room(
    file: &File,
    stat: &Stat,
    folder: &Folder,
    name: &std::ffi::OsStr,
    cancel: &Cancel,
) -> io::Result<bool> {
    let needed = stat.allocated_bytes().saturating_mul(2).saturating_add(SPARE_BYTES);
    if folder.free_bytes()?.is_some_and(|free| free < needed) {
        return Ok(false);
    }
    match copy_with_holes(file, (folder, name), &Access::Usual, &|| cancel.go_on()) {
        Err(error) if is_full(&error) => Ok(false),
        copied => copied.map(|_| true),
    }
}
