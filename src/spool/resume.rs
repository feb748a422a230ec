//! How jobs come into memory and leave it: reading a spool, adding a job, and forgetting one.
//!
//! After a crash a job goes on from its last note:
//!
//! | The note says | What happens |
//! |---|---|
//! | Nothing yet | The file is still in the inbox, and is taken again |
//! | `taken` | It is answered again, with its count of attempts. A result that it noted is replaced, not numbered |
//! | `answered` | The saved outcome is published. The program does not run again |
//! | `published` | It gets a record unless the history has one, and its input is retired unless that has happened |
//!
//! Whether it has been claimed is not noted, since its files tell. Stray files go with their group.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use super::folders::Contents;
use super::group::Group;
use super::job::{Job, Note, Part, Stage, Unsaved};
use super::{JobNews, JobStep, JobSteps, NewJob, SPOOL_FOLDER, Spool, spool_error};
use crate::activity;
use crate::error::Step;
use crate::input::{After, InputPath};
use crate::migrate::OldClaim;
use crate::pipeline::Abort;
use crate::sys::{Flusher, Folder, Readers, Stamp, Tree, if_found};

const LARGEST_GROUP: u32 = 1024;
/// On a full disk, jobs are taken a few at a time, so that their notes fit in the reserve.
const MOST_JOBS_ON_FULL_DISK: usize = 32;

/// A job as a spool has it.
struct FoundJob {
    job: Arc<Job>,
    is_lingering: bool,
    has_bytes: bool,
}

/// A number in a group, for a job that is being taken. It is given up if it is dropped unused.
pub(super) struct FreeNumber<'a> {
    steps: &'a JobSteps,
    pub group: Arc<Group>,
    pub number: u32,
    is_used: bool,
}

impl Drop for FreeNumber<'_> {
    fn drop(&mut self) {
        if !self.is_used {
            self.steps.leave_group(&self.steps.inbox, &self.group);
        }
    }
}

impl JobSteps {
    /// If this folder of the inbox has a spool, goes on with its jobs that are not known yet. It
    /// calls `has_news` after each group, so that the daemon can take the jobs as they come.
    pub fn resume_in(
        &self,
        folder: &Folder,
        path: &Path,
        has_news: &mut dyn FnMut(),
    ) -> io::Result<()> {
        if folder.stat(SPOOL_FOLDER.as_ref())?.is_none() {
            return Ok(());
        }
        let spool = self.spools.at(path);
        let contents = &mut spool.contents();
        let resumed = self.resume((&self.inbox, &spool), contents, true, has_news).map(drop);
        spool.unlock_if_idle(contents, self.is_queue());
        // Under `keep`, the spool may be another daemon's.
        resumed.or_else(|error| if self.is_queue() { Err(error) } else { Ok(()) })
    }

    /// The spool for new jobs from this folder. It fails if the folder lies in the inbox of another
    /// queue, whose daemon would take the same files.
    pub fn spool_for(&self, inbox: &Tree, path: &Path) -> io::Result<Arc<Spool>> {
        let spool = self.spools.for_folder(inbox, path)?;
        for folder in path.ancestors().take_while(|folder| *folder != spool.home) {
            self.resume_in(&*inbox.folder(folder)?, folder, &mut || {})?;
        }
        Ok(spool)
    }

    /// Opens the spool, and knows all its jobs from then on. Unless `reads_again`, it reads the
    /// spool only once.
    fn resume(
        &self,
        (inbox, spool): (&Tree, &Arc<Spool>),
        contents: &mut Contents,
        reads_again: bool,
        has_news: &mut dyn FnMut(),
    ) -> io::Result<Folder> {
        let folder = spool.open(inbox, contents)?;
        if contents.is_read && !reads_again {
            return Ok(folder);
        }
        let mut names =
            folder.entries()?.map(|entry| Ok(entry?.0)).collect::<io::Result<Vec<_>>>()?;
        names.sort();
        for name in names {
            let Some(id) = Group::id_in(&name).filter(|id| !contents.groups.contains_key(id))
            else {
                continue;
            };
            activity::note_progress();
            let group = Group::new(spool, id);
            let owner = folder.open_file(".".as_ref())?.1.owner();
            // A share may go on listing a group that has been removed.
            let Some(child) = if_found(folder.child(&name))? else { continue };
            let Some(jobs) = self.read_group(&group, &child, owner)? else { continue };
            self.spools.note_group_id(id);
            match jobs.len() {
                0 => _ = group.remove(inbox),
                count => _ = contents.groups.insert(id, (group, count)),
            }
            for FoundJob { job, is_lingering, has_bytes } in jobs {
                let linger = if has_bytes { self.config.watch.linger } else { Duration::ZERO };
                let next = job.publishing_step().unwrap_or(JobStep::Read);
                self.admit(&job, is_lingering.then_some(linger), has_bytes, next);
            }
            has_news();
        }
        contents.is_read = true;
        Ok(folder)
    }

    /// Reads a group's jobs. Returns `None` if the group is not for this daemon.
    fn read_group(
        &self,
        group: &Arc<Group>,
        folder: &Folder,
        owner: u32,
    ) -> io::Result<Option<Vec<FoundJob>>> {
        let mut notes = Group::read(folder, owner)?;
        // Jobs are finished under `keep` too, but only into the outbox that they were taken for.
        if !self.is_queue() && notes.outbox.as_deref() != Some(self.config.real_folders()[1]) {
            return Ok(None);
        }
        let names = folder.entries()?.map(|entry| entry.map(|(name, _)| name));
        let names = names.collect::<io::Result<HashSet<OsString>>>()?;
        // No input is left behind, even if its note is damaged. Its ID then serves as its name.
        let numbers = names.iter().filter_map(|name| name.to_str()?.parse().ok());
        for number in numbers.filter(|&number| names.contains(&Part::Input.name(number))) {
            if notes
                .by_number
                .get(&number)
                .is_none_or(|(note, _)| matches!(note.stage, Stage::Forgotten))
            {
                let (file, stat) = folder.open_file(&Part::Input.name(number))?;
                let path = InputPath::new(format!("{:016x}-{number:04}", group.id));
                let note = Note::new(
                    number,
                    path,
                    (&stat, Stamp::of(&file)?),
                    Readers::only(stat.owner()),
                );
                notes.by_number.insert(number, (note, None));
            }
        }
        let mut jobs = Vec::new();
        let is_open = |(note, _): &(Note, _)| !matches!(note.stage, Stage::Forgotten);
        for (note, offset) in notes.by_number.into_values().filter(is_open) {
            let has_input = names.contains(&Part::Input.name(note.number));
            // A snapshot that a power cut has torn is shorter. The claim then takes the original.
            let keep_if_whole = |part: Part, taken: Stamp| {
                let name = part.name(note.number);
                let found = if names.contains(&name) { folder.stat(&name)? } else { None };
                match found {
                    Some(stat) if stat.size() < taken.size => folder.remove(&name).map(|()| false),
                    found => Ok(found.is_some()),
                }
            };
            let has_snapshot = keep_if_whole(Part::Snapshot, note.stamp)?;
            let mut has_all_snapshots = has_snapshot;
            for (index, companion) in note.companions.iter().enumerate() {
                has_all_snapshots &=
                    keep_if_whole(Part::CompanionSnapshot(index), companion.stamp)?;
            }
            let is_leaving = matches!(note.stage, Stage::Published { target: Some(_), .. });
            let is_claimed =
                is_leaving || (has_input && !has_snapshot && !folder.may_keep_both_names());
            let unsaved = Unsaved::after_restart(&note);
            let job = Job::new(Arc::clone(group), (note, offset), unsaved);
            jobs.push(FoundJob {
                job,
                is_lingering: !is_claimed,
                has_bytes: is_claimed || has_all_snapshots,
            });
        }
        Ok(Some(jobs))
    }

    /// A number for a new job, in the latest group or a new one.
    pub(super) fn free_number(
        &self,
        inbox: &Tree,
        spool: &Arc<Spool>,
    ) -> Result<FreeNumber<'_>, Abort> {
        let contents = &mut *spool.contents();
        let mut latest = contents.latest.filter(|&(_, number)| number < LARGEST_GROUP);
        // Someone may have removed the group, or the whole spool.
        latest.take_if(|(id, _)| {
            contents.groups.get(id).is_none_or(|(it, _)| it.folder(inbox).is_err())
        });
        let folder = match latest {
            Some(_) => inbox.folder(&spool.path()),
            None => self.resume((inbox, spool), contents, false, &mut || {}).map(Arc::new),
        };
        let jobs = || contents.groups.values().map(|(_, jobs)| jobs).sum::<usize>();
        if !spool.has_reserve(&*folder.map_err(spool_error)?) && jobs() >= MOST_JOBS_ON_FULL_DISK {
            return Err(spool_error(rustix::io::Errno::NOSPC.into()));
        }
        let (id, number) = latest.unwrap_or_else(|| (self.spools.next_group_id(), 0));
        if latest.is_none() {
            let group = Group::new(spool, id);
            let made = group.make(inbox, self.config.real_folders()[1]);
            made.inspect_err(|_| _ = group.remove(inbox))?;
            contents.groups.insert(id, (group, 0));
        }
        contents.latest = Some((id, number + 1));
        let (group, jobs) = contents.groups.get_mut(&id).ok_or(Abort::Changed)?;
        *jobs += 1;
        Ok(FreeNumber { steps: self, group: Arc::clone(group), number, is_used: false })
    }

    /// Makes a job by writing its first note.
    pub(super) fn add_job(
        &self,
        inbox: &Tree,
        mut free: FreeNumber,
        note: Note,
    ) -> Result<Arc<Job>, Abort> {
        let job = Job::create(inbox, Arc::clone(&free.group), note)?;
        free.is_used = true;
        Ok(job)
    }

    /// Makes a job known, to later steps and to the daemon.
    pub(super) fn admit(
        &self,
        job: &Arc<Job>,
        linger: Option<Duration>,
        has_bytes: bool,
        next: JobStep,
    ) {
        let (id, path, note) = (job.id, job.path(), job.note());
        self.spools.jobs().insert(Arc::clone(job), &path);
        if linger.is_some() {
            job.set_lingering(true);
        }
        let (arrived, size, problem) = (note.arrived, note.stamp.size, note.problem.clone());
        let job = NewJob { id, path, arrived, size, problem, linger, has_bytes, next };
        self.spools.tell(JobNews::New(job));
    }

    /// Makes a job of a file that has lost its name in the inbox, and lies hidden in `from`.
    pub fn adopt(
        &self,
        from: &Folder,
        hidden: &OsStr,
        path: &InputPath,
        old_claim: Option<OldClaim>,
    ) -> Result<(), Abort> {
        let inbox = &self.inbox;
        let spool = self.spools.for_folder(inbox, path.folder()).map_err(spool_error)?;
        let (file, stat) = from.open_file(hidden).map_err(spool_error)?;
        let (stamp, free) =
            (Stamp::of(&file).map_err(spool_error)?, self.free_number(inbox, &spool)?);
        let readers = inbox
            .folder(path.folder())
            .and_then(|home| Readers::of_input(path.as_path(), &home, (&file, &stat)));
        let readers = readers.unwrap_or_else(|_| Readers::only(stat.owner()));
        let note = Note::new(free.number, spool.below_home(path), (&stat, stamp), readers);
        let note =
            Note { was_closed: old_claim.is_some(), old_claim: old_claim.map(Box::new), ..note };
        self.add_claimed_job(inbox, (free, note), (from, hidden))
    }

    /// Makes a job of a note, and moves its input in.
    pub(super) fn add_claimed_job(
        &self,
        inbox: &Tree,
        (free, note): (FreeNumber, Note),
        (from, name): (&Folder, &OsStr),
    ) -> Result<(), Abort> {
        let job = self.add_job(inbox, free, note)?;
        let move_in = || {
            let (folder, input, path) = (job.folder(inbox)?, job.name(Part::Input), job.path());
            job.flush(inbox)?;
            from.move_to_own_name(name, &folder, &input)
                .map_err(|error| Step::Claim.failed(error))?;
            // An uploader may have put something else under the name.
            let moved = folder.open_file(&input).and_then(|(file, _)| Stamp::of(&file));
            if !moved.is_ok_and(|moved| moved.matches(job.state().note.stamp, folder.is_local())) {
                return self.give_back(&folder, &input, &path).and(Err(Abort::Changed));
            }
            _ = Flusher::flush_moves(
                inbox,
                &[job.group.path().into(), path.folder().into()].into(),
            );
            Ok(())
        };
        let moved = move_in();
        moved.inspect_err(|_| self.leave_group(inbox, &job.group))?;
        self.admit(&job, None, true, JobStep::Read);
        Ok(())
    }

    /// Forgets a job that has no input in the spool any more.
    pub(super) fn forget(&self, inbox: &Tree, job: &Job) {
        job.set_lingering(false);
        // Without this note, the next start finds that the job has no files, and forgets it then.
        let revision = job.state().note.revision;
        _ = job.update(inbox, revision, |note| {
            (note.stage, note.results) = (Stage::Forgotten, Vec::new())
        });
        let path = job.path();
        if self.spools.jobs().remove(job.id, &path) {
            self.leave_group(inbox, &job.group);
        }
    }

    pub(super) fn leave_group(&self, inbox: &Tree, group: &Group) {
        let contents = &mut *group.spool.contents();
        let Some((_, jobs)) = contents.groups.get_mut(&group.id) else { return };
        *jobs -= 1;
        if *jobs == 0 {
            contents.groups.remove(&group.id);
            // What cannot be removed now is found by the next listing.
            _ = group.remove(inbox);
            group.spool.unlock_if_idle(contents, self.is_queue());
        }
    }

    /// The job with this ID. One whose folder someone has removed is forgotten, and fails as
    /// `Gone`.
    pub(super) fn open_job(
        &self,
        inbox: &Tree,
        id: super::JobId,
    ) -> Result<(Arc<Job>, Arc<Folder>), Abort> {
        let job = self.job(inbox, id)?.ok_or(Abort::Gone)?;
        let folder = job.folder(inbox).inspect_err(|abort| {
            if matches!(abort, Abort::Gone) {
                log::warn!(
                    "{}: job {id} is no longer in the spool: someone has moved or removed it",
                    job.path()
                );
                self.forget(inbox, &job);
            }
        })?;
        Ok((job, folder))
    }

    pub fn is_queue(&self) -> bool {
        self.config.after != After::Keep
    }
}
