//! The look at one file: whether its upload is finished, and if so, taking it or answering it in
//! place.

use std::cell::LazyCell;
use std::io::ErrorKind;
use std::sync::{Arc, OnceLock};

use super::{kept, sets};
use crate::activity;
use crate::cancel::Cancel;
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::messages::{LookTask, Looked};
use crate::daemon::uploads::{LastWriterEvent, WaitReason};
use crate::error::Step;
use crate::input::{Found, Input, InputPath, classify};
use crate::outbox::Staged;
use crate::pipeline::{Abort, Pool, Reading, Reply};
use crate::spool::{Content, Spool, Taking};
use crate::sys::{Readers, Route, Tree, Version, writer_of};

/// One folder of the inbox, its mirror in the outbox and its spool, for the tasks that start there
/// together. The first of them opens each, and the last one closes it.
pub(in crate::daemon) struct OpenFolders {
    first: InputPath,
    inbox: Tree,
    pub(super) outbox: Tree,
    pub(super) route: Route,
    spool: OnceLock<Arc<Spool>>,
}

impl OpenFolders {
    pub fn new(folder: &HotFolder, first: &InputPath) -> Self {
        let [inbox, outbox] =
            [&folder.inbox, &folder.writer.outbox.tree].map(|tree| tree.clone().cached());
        Self {
            first: first.clone(),
            inbox,
            outbox,
            route: folder.config.route_to_outbox(),
            spool: OnceLock::new(),
        }
    }

    pub fn serves(&self, path: &InputPath) -> bool {
        self.first.is_beside(path)
    }

    fn spool(&self, folder: &HotFolder) -> Result<Arc<Spool>, Abort> {
        if self.spool.get().is_none() {
            let found = folder.jobs.spool_for(&self.inbox, self.first.folder());
            _ = self.spool.set(found.map_err(|error| match error.kind() {
                ErrorKind::ResourceBusy => Step::UseSpool.failed(error).into(),
                _ => Abort::unreadable(error),
            })?);
        }
        self.spool.get().cloned().ok_or(Abort::Changed)
    }
}

pub(in crate::daemon) fn look(
    folder: &HotFolder,
    open_folders: &OpenFolders,
    path: &InputPath,
    task: &LookTask,
    reply: Reply<(Version, Looked)>,
) {
    let _activity = activity::begin(Step::Read, path.as_path());
    let looked =
        open(folder, &open_folders.inbox, path, task.pool, &task.cancel).and_then(|input| {
            Ok((input.stat.version(), deal_with(folder, open_folders, &input, task)?))
        });
    match looked {
        Ok((version, (looked, Some(staged)))) => {
            folder.committer.submit(staged, (version, looked), task.pool == Pool::Backlog, reply)
        }
        ended => reply.send(ended.map(|(version, (looked, _))| (version, looked))),
    }
}

fn deal_with(
    folder: &HotFolder,
    open_folders: &OpenFolders,
    input: &Input,
    task: &LookTask,
) -> Result<(Looked, Option<Staged>), Abort> {
    let HotFolder { config, engine, jobs, policy, .. } = folder;
    let (version, size, cancel) = (input.stat.version(), input.stat.size(), &task.cancel);
    let (waits, writer) =
        (|reason| Ok((Looked::Waits(reason), None)), LazyCell::new(|| writer_of(&input.file)));
    let mut readiness = task.readiness;

    let is_being_downloaded =
        || input.is_being_downloaded(&open_folders.inbox).map_err(Abort::unreadable);
    if let Some(contents) = &input.contents {
        if is_being_downloaded()? {
            return waits(WaitReason::Download);
        }
        return match sets::folder_is_finished(folder, (input, contents), readiness)? {
            Ok(was_closed) => {
                jobs.take_folder(
                    (&open_folders.inbox, &open_folders.spool(folder)?),
                    input,
                    was_closed,
                )?;
                Ok((Looked::Taken, None))
            }
            Err(wait) => waits(WaitReason::Folder(wait)),
        };
    }
    // Under `keep`, a file can still be that of a job from before a change of the config.
    let spool = (policy.is_queue || jobs.spools.has_jobs())
        .then(|| open_folders.spool(folder))
        .transpose()?;
    let mut taking = spool
        .clone()
        .map(|spool| Taking::begin(jobs, (&open_folders.inbox, spool), input))
        .transpose()?;
    let mut content = Content::Other;
    if let Some(taking) = taking.as_mut().filter(|taking| taking.has_job()) {
        if let Some(reason) = readiness.before_reading(version, size, || *writer) {
            return waits(reason);
        }
        content = taking.compare(cancel)?;
    }
    if content == Content::Same {
        return Ok((Looked::Taken, None));
    }
    taking.take_if(|_| !policy.is_queue && content == Content::Other);

    let mut marker = None;
    if let Some(name) = config.marker_name(input.path.name()).filter(|_| content == Content::Other)
    {
        let is_spent = |marker| taking.as_ref().map_or(Ok(false), |taking| taking.is_spent(marker));
        let found = input.open_marker(name).map_err(Abort::unreadable)?;
        let Some(file) = found.as_ref() else { return waits(WaitReason::Marker) };
        if !readiness.has_new_marker(&input.stat, &file.stat) && is_spent(file)? {
            return waits(WaitReason::Marker);
        }
        match readiness.with_marker(&input.stat, &file.stat, writer_of(&file.file)) {
            Ok(marked) => (readiness, marker) = (marked, found),
            Err(reason) => return waits(reason),
        }
    }
    if is_being_downloaded()? {
        return waits(WaitReason::Download);
    } else if let Some(reason) = readiness.before_reading(version, size, || *writer) {
        if reason == WaitReason::Empty && !policy.is_queue && readiness.settled == Some(version) {
            kept::remove_results(folder, input)?;
        }
        return waits(reason);
    }
    if task.is_in_new_folder && is_in_closed_folder(input)? {
        return waits(WaitReason::NewFolder);
    }
    let settling_copy = task.settling_copy.as_ref().filter(|_| content == Content::Other);
    if let Some((copy, spool)) = settling_copy.zip(spool.as_ref()) {
        let was_renamed = readiness.last_writer == LastWriterEvent::Renamed;
        jobs.take_if_overwritten((&open_folders.inbox, spool), copy, input, was_renamed)?;
    }
    let reading = input.read(engine, cancel)?;
    let reason = match &reading {
        Reading::Solved(solved) => readiness.before_publishing(version, solved),
        Reading::NeedsProgram(_) => readiness.before_running(version),
    };
    let has_companions =
        matches!(&reading, Reading::NeedsProgram(run) if !run.problem.with.is_empty());
    if let (None, Reading::NeedsProgram(run), Some(taking)) = (reason, &reading, &taking)
        && has_companions
        && !taking.has_job()
        && let Some(reason) =
            sets::await_companions(folder, (input, &run.problem), taking, readiness)?
    {
        return waits(reason);
    }
    match (reason, taking) {
        (Some(reason), _) => {
            // With markers or companions, a closed file alone is not a finished input, so it gets
            // no copy.
            let is_delivery = marker.is_none() && !has_companions && readiness.was_closed(*writer);
            settling_copy.filter(|_| is_delivery).map_or(Ok(()), |copy| copy.keep(input))?;
            waits(reason)
        }
        (None, Some(taking)) => {
            let reading = (Some(reading), task.is_paused);
            taking.finish(reading, marker, readiness.was_closed(*writer), cancel)?;
            Ok((Looked::Taken, None))
        }
        (None, None) => kept::answer(folder, open_folders, input, reading, task),
    }
}

fn is_in_closed_folder(input: &Input) -> Result<bool, Abort> {
    let readers =
        Readers::of_folders(input.path.as_path(), &input.folder).map_err(Abort::unreadable)?;
    Ok(readers.is_some_and(|readers| !readers.is_everyone() && !readers.has_groups()))
}

/// Opens an input. It repeats the scanner's checks, because paths from events have not had them,
/// and a device must not be opened.
pub(super) fn open<'a>(
    folder: &HotFolder,
    inbox: &Tree,
    path: &'a InputPath,
    pool: Pool,
    cancel: &Cancel,
) -> Result<Input<'a>, Abort> {
    if cancel.is_raised() {
        return Err(Abort::Cancelled);
    } else if !folder.rules.reaches(path.as_path()) {
        return Err(Abort::Gone);
    }
    let home = inbox.folder(path.folder()).map_err(Abort::unreadable)?;
    let stat = home.stat(path.name()).map_err(Abort::unreadable)?.ok_or(Abort::Gone)?;
    match classify(path, stat.kind(), &folder.rules) {
        Some(Found::Input) => Input::open(&home, path, pool),
        Some(Found::FolderInput) => Input::open_folder(&home, path, pool),
        Some(Found::Folder) => Err(Abort::IsFolder),
        Some(Found::NotInput(reason)) => Err(Abort::NotInput(reason)),
        Some(Found::Claims) | None => Err(Abort::Gone),
    }
}
