//! Jobs that wait only on disk. `daemon/queue/lines` says which, and their next step loads them.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::group::Group;
use super::job::Job;
use super::{JobId, JobNews, JobSteps, Spools, spool_error};
use crate::pipeline::Abort;
use crate::sys::{Tree, locked};

/// By group: the numbers of its jobs that are not in memory.
pub(super) type UnloadedJobs = BTreeMap<u64, (Arc<Group>, Vec<u32>)>;

impl Spools {
    /// Drops a job from memory. It must be claimed, with no outcome and no task under way. This
    /// touches no file.
    pub fn unload(&self, id: JobId) {
        let mut unloaded = locked(&self.unloaded);
        if let Some(job) = locked(&self.jobs).remove(&id) {
            job.group.forget_offsets();
            let new = || (Arc::clone(&job.group), Vec::new());
            unloaded.entry(id.group).or_insert_with(new).1.push(id.number);
        }
    }
}

impl JobSteps {
    /// Reads an unloaded job back from its note. Fails as `Gone` if there is no such job.
    pub(super) fn load(&self, inbox: &Tree, id: JobId) -> Result<Arc<Job>, Abort> {
        let spools = &self.spools;
        let group = (locked(&spools.unloaded).get(&id.group))
            .and_then(|(group, numbers)| numbers.contains(&id.number).then(|| Arc::clone(group)))
            .ok_or(Abort::Gone)?;
        let note = match group.folder(inbox) {
            Err(Abort::Gone) => None,
            folder => group.note_of(&*folder?, id.number).map_err(spool_error)?,
        };
        let job = note.map(|note| Job::found(Arc::clone(&group), note));
        let mut unloaded = locked(&spools.unloaded);
        locked(&spools.jobs).extend(job.clone().map(|job| (id, job)));
        if let Some((_, numbers)) = unloaded.get_mut(&id.group) {
            numbers.retain(|&number| number != id.number);
            if numbers.is_empty() {
                unloaded.remove(&id.group);
            }
        }
        drop(unloaded);
        let Some(job) = job else {
            log::warn!("job {id} is no longer in the spool: someone has moved or removed it");
            self.leave_group(inbox, &group);
            return Err(Abort::Gone);
        };
        spools.tell(JobNews::Changed { id, path: job.path(), starts_again: false });
        Ok(job)
    }
}
