//! The jobs that the daemon knows. Only the latest few thousand are in memory whole, so that a
//! million can wait. Of any other it keeps where its note is, and reads that when a task needs it.

use std::collections::{BTreeMap, HashMap, VecDeque};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::group::Group;
use super::job::{Job, Unsaved};
use super::{JobId, JobSteps, spool_error};
use crate::input::InputPath;
use crate::pipeline::Abort;
use crate::sys::Tree;

/// About as many jobs as a burst has under way at once.
const MOST_LOADED: usize = 8192;

#[derive(Default)]
pub(crate) struct KnownJobs {
    loaded: HashMap<JobId, Arc<Job>>,
    /// The IDs in the order of their loading. Some of their jobs may have been removed since.
    order: VecDeque<JobId>,
    /// By group ID, and sorted by number.
    unloaded: BTreeMap<u64, (Arc<Group>, Vec<UnloadedJob>)>,
    /// How many jobs have come from each folder of the inbox.
    by_folder: BTreeMap<PathBuf, usize>,
}

#[derive(Clone, PartialEq)]
struct UnloadedJob {
    number: u32,
    /// Where its last note starts in the group's file.
    offset: u32,
    /// `None` if it equals what [`Unsaved::after_restart`] makes of the note.
    unsaved: Option<Box<Unsaved>>,
}

impl KnownJobs {
    pub fn is_empty(&self) -> bool {
        self.loaded.is_empty() && self.unloaded.is_empty()
    }

    pub(super) fn has_any_from(&self, folder: &Path) -> bool {
        let mut following = self.by_folder.range(folder.to_owned()..);
        !self.is_empty() && following.next().is_some_and(|(path, _)| path.starts_with(folder))
    }

    pub(super) fn insert(&mut self, job: Arc<Job>, path: &InputPath) {
        // A job whose note someone has removed stays in the counts, since its folder is not known.
        if self.is_empty() {
            self.by_folder.clear();
        }
        self.count(path, true);
        self.keep_loaded(job);
    }

    /// Returns false if the job was not known.
    pub(super) fn remove(&mut self, id: JobId, path: &InputPath) -> bool {
        self.loaded.remove(&id).inspect(|_| self.count(path, false)).is_some()
    }

    pub(super) fn count(&mut self, path: &InputPath, is_added: bool) {
        match (self.by_folder.get_mut(path.folder()), is_added) {
            (Some(count), true) => *count += 1,
            (None, true) => _ = self.by_folder.insert(path.folder().into(), 1),
            (Some(count @ 2..), false) => *count -= 1,
            (_, false) => _ = self.by_folder.remove(path.folder()),
        }
    }

    fn keep_loaded(&mut self, job: Arc<Job>) {
        self.order.push_back(job.id);
        self.loaded.insert(job.id, job);
        if self.order.len() > 2 * self.loaded.len().max(MOST_LOADED) {
            self.order.retain(|id| self.loaded.contains_key(id));
        }
        // Up to two jobs are unloaded for each new one, since some tries find a job that must stay.
        for _ in 0..self.loaded.len().saturating_sub(MOST_LOADED).min(2) {
            self.unload_oldest();
        }
    }

    /// Unloads the job that has been in memory longest, unless a task is using it or it has an
    /// outcome that is not saved. Such a job goes to the back.
    pub fn unload_oldest(&mut self) {
        let mut ids = std::iter::from_fn(|| self.order.pop_front());
        let Some(job) = ids.find_map(|id| self.loaded.get(&id)) else { return };
        let (id, group) = (job.id, Arc::clone(&job.group));
        let parts = (Arc::strong_count(job) == 1).then(|| job.parts_to_keep()).flatten();
        let Some((offset, unsaved)) = parts else { return self.order.push_back(id) };
        self.loaded.remove(&id);
        let (_, jobs) = self.unloaded.entry(id.group).or_insert((group, Vec::new()));
        let index = jobs.partition_point(|other| other.number < id.number);
        jobs.insert(index, UnloadedJob { number: id.number, offset, unsaved });
    }

    fn unloaded(&self, id: JobId) -> Option<(&Arc<Group>, usize, &UnloadedJob)> {
        let (group, jobs) = self.unloaded.get(&id.group)?;
        let index = jobs.binary_search_by_key(&id.number, |job| job.number).ok()?;
        Some((group, index, &jobs[index]))
    }

    /// Removes the entry of an unloaded job, unless that has changed since it was `seen`.
    fn remove_unloaded(&mut self, id: JobId, seen: &UnloadedJob) -> bool {
        let found = self.unloaded(id).filter(|(.., job)| *job == seen).map(|(_, index, _)| index);
        let Some((index, (_, jobs))) = found.zip(self.unloaded.get_mut(&id.group)) else {
            return false;
        };
        jobs.remove(index);
        if jobs.is_empty() {
            self.unloaded.remove(&id.group);
        }
        true
    }
}

impl JobSteps {
    pub(super) fn jobs(&self, inbox: &Tree, ids: Vec<JobId>) -> Result<Vec<Arc<Job>>, Abort> {
        ids.into_iter().filter_map(|id| self.job(inbox, id).transpose()).collect()
    }

    /// The job with this ID, whose note is read if need be. `None` if there is no such job.
    pub(super) fn job(&self, inbox: &Tree, id: JobId) -> Result<Option<Arc<Job>>, Abort> {
        let known = self.spools.jobs();
        if let Some(job) = known.loaded.get(&id) {
            return Ok(Some(Arc::clone(job)));
        }
        let Some((group, _, entry)) = known.unloaded(id) else { return Ok(None) };
        let (group, entry) = (Arc::clone(group), entry.clone());
        drop(known);
        let note = match group.folder(inbox) {
            Err(Abort::Gone) => None,
            folder => Group::note_at(&*folder?, entry.offset.into()).map_err(spool_error)?,
        };
        let mut known = self.spools.jobs();
        if !known.remove_unloaded(id, &entry) {
            // Another task has loaded it meanwhile.
            drop(known);
            return self.job(inbox, id);
        }
        let Some(note) = note.filter(|note| note.number == id.number) else {
            drop(known);
            log::warn!("job {id} is no longer in the spool: someone has moved or removed it");
            self.leave_group(inbox, &group);
            return Ok(None);
        };
        let unsaved = entry.unsaved.map_or_else(|| Unsaved::after_restart(&note), |it| *it);
        let job = Job::new(group, (note, Some(entry.offset.into())), unsaved);
        known.keep_loaded(Arc::clone(&job));
        Ok(Some(job))
    }
}
