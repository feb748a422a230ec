//! Retiring published jobs, several at a time: each input is archived or deleted exactly once, and
//! the job is forgotten.
//!
//! 1. The job has its record, and its input is still as it was answered.
//! 2. Its folder in the inbox is pruned, if that is asked for.
//! 3. It gets a free name in the archive. It is copied there under a hidden name if that is on
//!    another mount, or if it is another user's and only its folder has kept it private.
//! 4. The copies are flushed, the job notes the name, and the history is told of it and flushed.
//! 5. The marker and the input, or their copies, are renamed, and the archive is flushed.
//! 6. What is left in the spool is removed, and the job is forgotten.
//!
//! After a crash, an input has arrived if it is no longer in the spool, or if the noted name holds
//! its bytes and its hidden copy has gone. Any other starts at step 1 again.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::SystemTime;

use super::archive_names::ArchiveNames;
use super::job::{Job, Note, Part, RecordState, Stage};
use super::publish::find_own;
use super::{Disposal, JobStep, JobSteps, JobTask, Progress, spool_error};
use crate::activity;
use crate::archive::ArchiveDir;
use crate::error::Step;
use crate::input::{After, InputPath};
use crate::pipeline::{Abort, Reply};
use crate::retention::{Destination, Item};
use crate::sys::hidden;
use crate::sys::{Access, Flusher, Folder, Readers, Route, Stat, Tree, Unflushed, if_found};

/// What the jobs share that are retired together.
struct Retiring<'a> {
    inbox: Tree,
    /// `None` if the inputs are deleted.
    archive: Option<ArchiveDir>,
    destination: Destination,
    route: Route,
    steps: &'a JobSteps,
    flusher: Flusher,
    /// For each folder of the inbox, the path of the one that mirrors it.
    folders: HashMap<PathBuf, PathBuf>,
    /// The paths that the inputs planned so far will get.
    reserved: HashSet<PathBuf>,
    pruned: HashSet<PathBuf>,
}

/// A job on its way out.
struct Leaving {
    job: Arc<Job>,
    revision: u32,
    /// The input's path below the archive. `None` if it is deleted, or has arrived already.
    target: Option<InputPath>,
    /// The input comes last, so that `retry` never finds it without its marker and companions.
    moves: Vec<Move>,
}

struct Move {
    part: Part,
    name: OsString,
    /// The hidden name of its copy, if it cannot be moved as it is.
    copy: Option<(OsString, Unflushed)>,
}

impl Move {
    /// Where the file lies until it is renamed: in the job's folder, or as a copy in the archive's.
    fn source<'a>(
        &self,
        job: &Job,
        (spool, archive): (&'a Folder, &'a Folder),
    ) -> (&'a Folder, OsString) {
        match &self.copy {
            Some((hidden, _)) => (archive, hidden.clone()),
            None => (spool, job.name(self.part)),
        }
    }
}

impl JobSteps {
    /// Retires a group of jobs, which must all have the same disposal.
    pub fn retire(&self, tasks: Vec<JobTask<Disposal>>) {
        let Some(disposal) = tasks.first().map(|task| task.input) else { return };
        let archive = match disposal {
            Disposal::Archive => Some(self.archive.cached()),
            Disposal::FailedFolder => Some(self.failed.cached()),
            Disposal::Delete => None,
        };
        let (inbox, (flusher, folders, reserved, pruned)) =
            (self.inbox.clone().cached(), Default::default());
        let [from, _, answered, failed] = self.config.real_folders();
        let (route, destination) = match disposal {
            Disposal::FailedFolder => (Route::new(from, failed), Destination::Failed),
            _ => (Route::new(from, answered), Destination::Archive),
        };
        let mut retiring = Retiring {
            inbox,
            archive,
            destination,
            route,
            steps: self,
            flusher,
            folders,
            reserved,
            pruned,
        };
        let mut jobs = Vec::new();
        for JobTask { id, reply, .. } in tasks {
            match self.open_job(&retiring.inbox, id) {
                Ok((job, _)) => {
                    let reply = job.retrying_refused_name(Step::Retire, reply);
                    jobs.push((job, reply));
                }
                Err(abort) => reply.send(Err(abort)),
            }
        }
        let recorded = self.record(&Vec::from_iter(jobs.iter().map(|(job, _)| job)));
        let mut leaving = Vec::new();
        for (job, reply) in jobs {
            match recorded.clone().and_then(|()| retiring.prepare(job, disposal)) {
                Ok(Ok(prepared)) => leaving.push((prepared, reply)),
                Ok(Err(progress)) => reply.send(Ok(progress)),
                Err(abort) => reply.send(Err(abort)),
            }
        }
        retiring.finish(leaving);
    }
}

impl Retiring<'_> {
    /// Steps 1 to 3. The inner error is what the job has to do first.
    fn prepare(
        &mut self,
        job: Arc<Job>,
        disposal: Disposal,
    ) -> Result<Result<Leaving, Progress>, Abort> {
        let (note, path, folder) = (job.note(), job.path(), job.folder(&self.inbox)?);
        let _activity = activity::begin(Step::Retire, path.as_path());
        let (Stage::Published { target, .. }, Some(due)) =
            (&note.stage, note.disposal(self.steps.config.after == After::Delete))
        else {
            return Ok(Err(Progress::Next(JobStep::Read)));
        };
        if due != disposal {
            return Ok(Err(Progress::Next(JobStep::Retire(due))));
        }
        let input = job.open(&folder, Part::Input).map_err(spool_error)?.map(|(file, _)| file);
        if input.as_ref().map(|file| job.is_at_rest(&self.inbox, &folder, file)).transpose()?
            == Some(false)
        {
            return Ok(Err(Progress::NOT_YET));
        }
        if self.pruned.insert(path.folder().to_owned()) {
            self.steps.prune(&path);
        }
        let mut leaving = Leaving { job, revision: note.revision, target: None, moves: Vec::new() };
        if let (Some(archive), Some(target), None) = (&self.archive, target, &input)
            && let Ok(to) = archive.open(target.folder())
        {
            to.folder.clear_reservation(target.name());
            if to.folder.stat(target.name()).is_ok_and(|found| found.is_some()) {
                self.tell_of_arrival(&leaving, target);
            }
        }
        let Some((archive, input)) = self.archive.clone().zip(input) else {
            return Ok(Ok(leaving));
        };
        let access = self.route.access(&note.readers);
        if let Some(claim) = &note.old_claim {
            leaving.target =
                claim.find_copy((&archive, &access), &path, &input).map_err(cannot_retire)?;
            if leaving.target.is_some() {
                return Ok(Ok(leaving));
            }
        }
        if let Some(target) = target {
            if has_arrived(
                &archive,
                target,
                (&folder, &input, &access),
                &copy_name(&leaving.job, Part::Input),
            )
            .map_err(cannot_retire)?
            {
                self.tell_of_arrival(&leaving, target);
                return Ok(Ok(leaving));
            }
            // This clears the noted target. A missing hidden copy would otherwise count as renamed.
            self.note_target(&leaving)?;
            leaving.job.flush(&self.inbox)?;
        }
        let path = InputPath::new(leaving.job.usable_path(Step::Retire, path.as_path()));
        let planned =
            self.plan(&archive, &mut leaving, (&folder, &input, &access), (&path, target.as_ref()));
        planned.map_err(|error| {
            if self.steps.stop.is_raised() { Abort::Cancelled } else { cannot_retire(error) }
        })?;
        Ok(Ok(leaving))
    }

    fn plan(
        &mut self,
        archive: &ArchiveDir,
        leaving: &mut Leaving,
        (folder, input, access): (&Folder, &File, &Access),
        (path, earlier_target): (&InputPath, Option<&InputPath>),
    ) -> io::Result<()> {
        let (job, config) = (&leaving.job, &self.steps.config);
        let to = match self.folders.get(path.folder()) {
            Some(known) => archive.open_for(known, access)?,
            None => archive.make_mirror(path.folder(), access)?,
        };
        self.folders.insert(path.folder().to_owned(), to.path.clone());
        // An empty marker says nothing that its file does not.
        let mut marker = None;
        for part in [Part::Marker, Part::MarkerSnapshot]
            .into_iter()
            .filter(|_| job.state().note.marker.is_some())
        {
            if let Some((file, stat)) = job.open(folder, part)? {
                marker = (stat.size() > 0).then_some((part, file));
                break;
            }
        }
        let companions = job.open_companions(folder)?;
        let names = ArchiveNames {
            config,
            to: &to,
            wanted: path.name(),
            reserved: &self.reserved,
            marker: marker.as_ref().map(|(_, file)| file),
            companions: &companions,
        };
        let name = names.of_input(earlier_target)?;
        let parts = marker.as_ref().map(|(part, file)| (*part, file, names.of_marker(&name)));
        let companions =
            companions.iter().map(|(part, it)| (*part, &it.file, names.of_companion(it, &name)));
        for (part, file, name) in
            parts.into_iter().chain(companions).chain([(Part::Input, input, name.clone())])
        {
            let mut copy = None;
            let access = match part {
                Part::Marker | Part::MarkerSnapshot => self.access_of_marker(job, file)?,
                _ => access.clone(),
            };
            if !folder.can_move_to(&to.folder)? || !access.fit_for_moving(&to.folder, file)? {
                let hidden = copy_name(job, part);
                to.check_name(&name)?;
                copy = Some((
                    hidden.clone(),
                    to.copy_in((folder, file, &access), &hidden, &self.flusher, &self.steps.stop)?,
                ));
            }
            leaving.moves.push(Move { part, name, copy });
        }
        self.reserved.extend(
            leaving
                .moves
                .iter()
                .filter(|it| !matches!(it.part, Part::Marker | Part::MarkerSnapshot))
                .map(|it| to.path.join(&it.name)),
        );
        leaving.target = Some(InputPath::new(to.path.join(name)));
        Ok(())
    }

    /// The access for an archived marker. The marker may be more private than its file, and lay in
    /// the same folders, so both limits apply.
    fn access_of_marker(&self, job: &Job, marker: &File) -> io::Result<Access> {
        let own = Readers::of_file((marker, &Stat::of(marker)?))?;
        Ok(self.route.access(&own.and(&job.note().readers)))
    }

    /// Steps 4 to 6. A job that fails one is left out of the rest.
    fn finish(&self, mut jobs: Vec<(Leaving, Reply<Progress>)>) {
        let (history, inbox) = (&self.steps.history, &self.inbox);
        let root =
            self.archive.as_ref().map_or_else(|| inbox.root().to_owned(), ArchiveDir::full_path);
        let _activity = activity::begin(Step::Retire, &root);
        let copies =
            |leaving: &Leaving| leaving.moves.iter().filter(|it| it.copy.is_some()).count();
        let writes = jobs
            .iter()
            .flat_map(|(leaving, _)| &leaving.moves)
            .filter_map(|it| Some(&it.copy.as_ref()?.1));
        let mut flushed = Flusher::flush_files(&Vec::from_iter(writes)).into_iter();
        let copies_are_named =
            self.flush_archive(jobs.iter().map(|it| &it.0).filter(|it| copies(it) > 0));
        retain(&mut jobs, |leaving| {
            let flushed = Vec::from_iter(flushed.by_ref().take(copies(leaving)));
            flushed.into_iter().collect::<io::Result<()>>().map_err(cannot_retire)?;
            copies_are_named.clone()?;
            leaving.target.as_ref().map_or(Ok(()), |_| self.note_target(leaving))
        });
        // After a power cut only the noted target tells where a copy, a marker or a companion has
        // gone.
        retain(&mut jobs, |leaving| match copies(leaving) > 0 || leaving.moves.len() > 1 {
            true => leaving.job.flush(inbox),
            false => Ok(()),
        });

        let listed = self.list_for_retention(jobs.iter().map(|it| &it.0)).map_err(cannot_retire);
        retain(&mut jobs, |_| listed.clone());
        self.tell_history(jobs.iter().map(|it| &it.0), true);
        let recorded = if history.is_on() { history.flush() } else { Ok(()) };
        retain(&mut jobs, |leaving| {
            let moved = recorded.clone().map_err(Abort::from).and_then(|()| self.rename(leaving));
            if moved.is_err() {
                self.tell_history([leaving].into_iter(), false);
            }
            if recorded.is_err() && history.last_error().is_none() {
                leaving.job.state().unsaved.record = RecordState::Unknown;
            }
            moved
        });

        let groups = BTreeSet::from_iter(
            jobs.iter().map(|(leaving, _)| leaving.job.group.path().to_owned()),
        );
        let has_renamed = jobs.iter().any(|(leaving, _)| leaving.moves.len() > copies(leaving));
        let renames_are_flushed =
            if has_renamed { Flusher::flush_moves(inbox, &groups) } else { Ok(()) };
        let arrived = renames_are_flushed
            .map_err(cannot_retire)
            .and_then(|()| self.flush_archive(jobs.iter().map(|it| &it.0)));
        retain(&mut jobs, |Leaving { job, moves, .. }| {
            arrived.clone()?;
            let (folder, has_marker) = (job.folder(inbox)?, job.state().note.marker.is_some());
            let markers = [Part::Marker, Part::MarkerSnapshot].into_iter().filter(|_| has_marker);
            let is_left = moves.last().is_none_or(|input| input.copy.is_some());
            let (companions, is_folder, is_built_in) = {
                let note = &job.state().note;
                let is_built_in = matches!(&note.stage, Stage::Published { record, .. } if record.answer.is_some());
                (0..note.companions.len(), note.contents.is_some(), is_built_in)
            };
            let companions =
                companions.flat_map(|it| [Part::Companion(it), Part::CompanionSnapshot(it)]);
            let mut input = is_left.then_some(Part::Input);
            // Rename a folder before removing it: one that a crash left half removed would count as
            // a changed input.
            if is_folder && is_left {
                if_found(folder.rename(&job.name(Part::Input), &job.name(Part::Copy)))
                    .map_err(spool_error)?;
                input = Some(Part::Copy);
            }
            let result = (!is_built_in).then_some(Part::Result);
            let mut parts = markers.chain(result).chain(input).chain(companions);
            parts.try_for_each(|part| folder.remove_tree(&job.name(part))).map_err(spool_error)
        });
        // An input that a power cut brought back must still have its note.
        let has_removed = jobs.iter().any(|(leaving, _)| leaving.moves.len() == copies(leaving));
        let removed = if has_removed {
            Flusher::flush_moves(inbox, &groups).map_err(spool_error)
        } else {
            Ok(())
        };
        for (leaving, reply) in jobs {
            let forget = |()| self.steps.forget(inbox, &leaving.job);
            reply.send(removed.clone().map(forget).map(|()| Progress::Forgotten));
        }
    }

    fn note_target(&self, Leaving { job, revision, target, .. }: &Leaving) -> Result<(), Abort> {
        job.update(&self.inbox, *revision, |note| {
            if let Stage::Published { target: noted, .. } = &mut note.stage {
                noted.clone_from(target);
            }
        })
    }

    /// Adds the inputs and results to retention's lists. This comes before the renames, so that a
    /// crash leaves nothing unlisted. A result is listed only now, because its job could have
    /// replaced it until now.
    fn list_for_retention<'a>(&self, jobs: impl Iterator<Item = &'a Leaving>) -> io::Result<()> {
        let (retention, now) = (&self.steps.retention, SystemTime::now());
        let outbox = self.steps.writer.outbox.tree.clone().cached();
        let (mut results, mut inputs) = (Vec::new(), Vec::new());
        for Leaving { job, target, moves, .. } in jobs {
            if retention.is_on(Destination::Outbox)
                && let Note { stage: Stage::Published { record, .. }, results: own, .. } =
                    &*job.note()
                && let Some(result) = own.first()
                && let Some((folder, _)) = find_own(&outbox, result)?
            {
                let item =
                    Item::of((&folder, result.path.name()), result.path.clone(), record.time);
                results.extend(if_found(item)?);
            }
            let archive = self.archive.as_ref().filter(|_| retention.is_on(self.destination));
            let Some((archive, target)) = archive.zip(target.as_ref()) else { continue };
            let (spool, to) =
                (self.inbox.folder(job.group.path())?, archive.open(target.folder())?);
            for step in moves {
                let (folder, name) = step.source(job, (&spool, &to.folder));
                inputs.push(Item::of((folder, &name), target.sibling(&step.name), now)?);
            }
        }
        retention.add(Destination::Outbox, &results)?;
        retention.add(self.destination, &inputs)
    }

    /// Notes in the history where these inputs are about to go, or that their move has failed.
    fn tell_history<'a>(&self, jobs: impl Iterator<Item = &'a Leaving>, are_going: bool) {
        let Some(root) = self.archive.as_ref().map(ArchiveDir::full_path) else { return };
        let moves = jobs.filter_map(|Leaving { job, revision, target, .. }| {
            let RecordState::Added { number, .. } = job.state().unsaved.record else { return None };
            let target = root.join(target.as_ref()?.as_path());
            Some((number, job.subject(*revision), are_going.then_some(target)))
        });
        let moves = Vec::from_iter(moves);
        if self.steps.history.is_on() && !moves.is_empty() {
            self.steps.history.note_moves(moves.into_iter());
        }
    }

    /// Notes in the history where an input has arrived already. A share may have reported its move
    /// as failed, and made it all the same.
    fn tell_of_arrival(&self, Leaving { job, revision, .. }: &Leaving, target: &InputPath) {
        let (job, target) = (Arc::clone(job), Some(target.clone()));
        let arrived = Leaving { job, revision: *revision, target, moves: Vec::new() };
        self.tell_history([&arrived].into_iter(), true);
    }

    fn rename(&self, Leaving { job, target, moves, .. }: &Leaving) -> Result<(), Abort> {
        let Some((archive, target)) = self.archive.as_ref().zip(target.as_ref()) else {
            return Ok(());
        };
        activity::note_progress();
        let (folder, to) =
            (job.folder(&self.inbox)?, archive.open(target.folder()).map_err(cannot_retire)?);
        for step @ Move { name, .. } in moves {
            let (from, from_name) = step.source(job, (&folder, &to.folder));
            match from.move_new(&from_name, &to.folder, name) {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                    let is_marker = matches!(step.part, Part::Marker | Part::MarkerSnapshot);
                    let is_equal = || to.holds_copy(name, &from.open_file(&from_name)?.0);
                    if !is_marker || !is_equal().map_err(cannot_retire)? {
                        return Err(Abort::NameTaken);
                    }
                    from.remove(&from_name)
                }
                moved => moved,
            }
            .map_err(cannot_retire)?;
        }
        Ok(())
    }

    fn flush_archive<'a>(&self, jobs: impl Iterator<Item = &'a Leaving>) -> Result<(), Abort> {
        let folders =
            BTreeSet::from_iter(jobs.filter_map(|leaving| Some(leaving.target.as_ref()?.folder())));
        self.archive
            .as_ref()
            .map_or(Ok(()), |archive| archive.flush(folders))
            .map_err(cannot_retire)
    }
}

/// Ends the jobs for which `step` fails.
fn retain(
    jobs: &mut Vec<(Leaving, Reply<Progress>)>,
    mut step: impl FnMut(&Leaving) -> Result<(), Abort>,
) {
    for (leaving, reply) in std::mem::take(jobs) {
        match step(&leaving) {
            Ok(()) => jobs.push((leaving, reply)),
            Err(abort) => reply.send(Err(abort)),
        }
    }
}

/// Whether an input reached its target just before a crash. If so, that is on disk when this
/// returns.
fn has_arrived(
    archive: &ArchiveDir,
    target: &InputPath,
    (from, input, access): (&Folder, &File, &Access),
    hidden: &OsStr,
) -> io::Result<bool> {
    let Some(to) = if_found(archive.open(target.folder()))? else { return Ok(false) };
    let Some(found) = to.folder.stat(target.name())? else { return Ok(false) };

    // A crash can leave both names of a rename, or come between a link and its unlink.
    let original = Stat::of(input)?;
    let may_be_copy = (access.is_private() || !from.can_move_to(&to.folder)?)
        && to.folder.stat(hidden)?.is_none_or(|copy| to.folder.may_be_link(&found, &copy));
    let has_arrived = found.is_same_file(&original)
        || ((may_be_copy || to.folder.may_be_link(&found, &original))
            && (found.is_folder() && original.is_folder()
                || to.holds_copy(target.name(), input)?));
    if has_arrived {
        to.folder.remove(hidden)?;
        archive.flush([target.folder()])?;
    }
    Ok(has_arrived)
}

/// The hidden name of a copy in the archive. It contains the job's ID, so a restart finds the copy
/// again, and no other daemon uses the name.
fn copy_name(job: &Job, part: Part) -> OsString {
    let ending = match part {
        Part::Input => "",
        Part::Companion(index) | Part::CompanionSnapshot(index) => &format!("-with-{index}"),
        _ => "-marker",
    };
    format!("{}{}{ending}", hidden::COPY, job.id).into()
}

fn cannot_retire(error: io::Error) -> Abort {
    Step::Retire.failed(error).into()
}
