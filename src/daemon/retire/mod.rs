//! Taking answered inputs out of the inbox: only the very version that was answered, and each
//! exactly once.
//!
//! The inputs of a group are flushed together, since their uploaders may not have done so. Each is
//! then claimed (`claim`), compared with what was answered (`leave`), and unlinked or renamed into
//! the archive or the failed folder (`archive`). One that has to be copied joins a `transfer`.
//! `recover` deals with the claims and transfers that a crash left, and `retry` brings failed inputs
//! back.

mod archive;
mod claim;
mod leave;
mod recover;
mod retry;
mod transfer;

use std::collections::BTreeSet;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

pub(crate) use retry::{FailedInput, FailedInputs};

use self::archive::ArchiveDir;
use self::leave::Moved;
use self::transfer::Transfer;
use super::state::{Disposal, RetireTask};
use crate::activity;
use crate::cancel::Cancel;
use crate::error::Step;
use crate::history::History;
use crate::input::{Fingerprint, InputPath};
use crate::outbox::OutboxWriter;
use crate::pipeline::{Abort, Reply};
use crate::sys::{Flusher, Folder, Links, MountGuard, Stat, Tree, Unflushed, locked};

/// One input to retire.
pub(super) struct Retiree {
    pub path: InputPath,
    pub task: RetireTask,
    /// Its marker, as it was just before the claim.
    pub marker: Option<Fingerprint>,
    pub reply: Reply<Option<Fingerprint>>,
}

/// The folders that retiring works with.
pub(super) struct Retirer {
    inbox: Tree,
    archive: ArchiveDir,
    failed: ArchiveDir,
    outbox: Arc<OutboxWriter>,
    history: History,
    /// An input leaves only once its record is written, since the hook is told from there.
    has_hook: bool,
    stop: Cancel,
}

impl Retirer {
    /// The archive and the failed folder each come with the guard of their mounts.
    pub fn new(
        inbox: Tree,
        [archive, failed]: [(&Path, Arc<MountGuard>); 2],
        outbox: Arc<OutboxWriter>,
        history: History,
        has_hook: bool,
        stop: Cancel,
    ) -> Self {
        let open = |(path, guard)| {
            ArchiveDir::new(&inbox, path, || Tree::new(path, Links::Refuse).guarded_by(guard))
        };
        Self {
            archive: open(archive),
            failed: open(failed),
            inbox,
            outbox,
            history,
            has_hook,
            stop,
        }
    }

    /// All of a group have one disposal.
    pub fn retire(&self, group: Vec<Retiree>) {
        if let Some(error) = self.history.last_error().filter(|_| self.has_hook) {
            let cause = io::Error::new(error.kind(), "the history cannot be written");
            let abort = cannot_retire(cause);
            return group.into_iter().for_each(|retiree| retiree.reply.send(Err(abort.clone())));
        }
        let mut group = self.flush_inputs(group);
        group.sort_by(|one, other| {
            one.path.folder().as_os_str().cmp(other.path.folder().as_os_str())
        });
        let mut group = group.into_iter().peekable();
        while let Some(first) = group.next() {
            let folder = first.path.folder().to_owned();
            let neighbours =
                std::iter::from_fn(|| group.next_if(|next| next.path.folder() == folder));
            self.retire_from(&folder, [first].into_iter().chain(neighbours).collect());
        }
    }

    /// Returns the inputs that can go on: those whose bytes are on disk, or need not be.
    fn flush_inputs(&self, group: Vec<Retiree>) -> Vec<Retiree> {
        let (flusher, mut ready, mut written) = (Flusher::default(), Vec::new(), Vec::new());
        let inbox = self.inbox.clone().cached();
        for retiree in group {
            let _activity = activity::begin(Step::Retire, retiree.path.as_path());
            match Self::register(&inbox, &retiree, &flusher) {
                Ok(Some(unflushed)) => written.push((retiree, unflushed)),
                Ok(None) => ready.push(retiree),
                Err(abort) => retiree.reply.send(Err(abort)),
            }
        }
        let _activity = activity::begin(Step::FlushInput, self.inbox.root());
        let flushed = Flusher::flush_files(&Vec::from_iter(written.iter().map(|(_, write)| write)));
        for ((retiree, _), flushed) in written.into_iter().zip(flushed) {
            match flushed {
                Ok(()) => ready.push(retiree),
                Err(error) => retiree.reply.send(Err(Step::FlushInput.failed(error).into())),
            }
        }
        ready
    }

    fn register(
        inbox: &Tree,
        Retiree { path, task, .. }: &Retiree,
        flusher: &Flusher,
    ) -> Result<Option<Unflushed>, Abort> {
        if task.disposal == Disposal::Deleted || task.copy {
            return Ok(None);
        }
        let home = inbox.folder(path.folder()).map_err(Abort::unreadable)?;
        stat_if_unchanged(&home, path, task)?;
        let (file, _) = home.open_file(path.name()).map_err(Abort::unreadable)?;
        Ok(Some(flusher.adopt(&home, file).map_err(|error| Step::FlushInput.failed(error))?))
    }

    /// Retires the inputs of one folder.
    fn retire_from(&self, folder: &Path, group: Vec<Retiree>) {
        let _activity = activity::begin(Step::Retire, group[0].path.as_path());
        let archive = self.archive_dir(group[0].task.disposal);
        let opened = self.inbox.folder(folder).map_err(Abort::unreadable).and_then(|home| {
            Ok((
                home,
                archive
                    .map(|archive| archive.make_slot(folder))
                    .transpose()
                    .map_err(cannot_retire)?,
            ))
        });
        let (home, slot) = match opened {
            Ok(opened) => opened,
            Err(abort) => {
                return group
                    .into_iter()
                    .for_each(|retiree| retiree.reply.send(Err(abort.clone())));
            }
        };

        let (mut transfer, mut moved, mut transferred) = (None, Vec::new(), Vec::new());
        let (mut departures, mut failed) = (self.history.departures(folder), Vec::new());
        for mut retiree in group {
            let _activity = activity::begin(Step::Retire, retiree.path.as_path());
            let marker =
                retiree.task.marker.as_ref().and_then(|marker| home.stat(marker).ok().flatten());
            retiree.marker = marker.filter(Stat::is_file).map(|stat| Fingerprint::new(&stat, None));
            match self.claim_and_move(
                &home,
                &retiree,
                slot.as_ref(),
                &mut transfer,
                &mut departures,
            ) {
                Ok(Moved::Out) => {
                    departures.confirm(retiree.path.name());
                    moved.push(retiree);
                }
                Ok(Moved::IntoTransfer) => transferred.push(retiree),
                Err(abort) => failed.push((retiree, abort)),
            }
        }
        // Before any reply, so that the next task finds the history up to date.
        drop(departures);
        failed.into_iter().for_each(|(retiree, abort)| retiree.reply.send(Err(abort)));
        // A rename leaves the input in one place or the other, so nothing depends on this flush.
        if let Some((archive, slot)) = archive.zip(slot.as_ref()).filter(|_| !moved.is_empty()) {
            _ = archive
                .flush(slot)
                .inspect_err(|error| log::warn!("cannot flush the archive: {error}"));
        }
        moved.into_iter().for_each(|retiree| self.reply(retiree, Ok(())));
        if let Some((transfer, archive)) = transfer.zip(archive) {
            self.complete(transfer, archive, folder, transferred);
        }
    }

    fn complete(
        &self,
        transfer: Transfer,
        archive: &ArchiveDir,
        folder: &Path,
        group: Vec<Retiree>,
    ) {
        let mut errors = transfer
            .complete(archive, folder, &self.history, &self.stop)
            .map_err(|error| self.error_or_stop(error));
        let result = |retiree: &Retiree| {
            let name = retiree.path.name();
            let error = match &mut errors {
                Ok(errors) => errors.remove(name).map(|error| self.error_or_stop(error)),
                Err(abort) => Some(abort.clone()),
            };
            error.inspect(|_| _ = transfer.give_back(name)).map_or(Ok(()), Err)
        };
        let results: Vec<_> = group.iter().map(result).collect();
        drop(transfer);
        group.into_iter().zip(results).for_each(|(retiree, result)| self.reply(retiree, result));
    }

    fn reply(&self, Retiree { path, task, marker, reply }: Retiree, result: Result<(), Abort>) {
        // A raised cancel means that a new delivery has the name, and the labels are its own.
        if result.is_ok() && !task.cancel.is_raised() {
            task.problem.inspect(|problem| self.outbox.outbox.forget_cached_result(&path, problem));
            self.outbox.outbox.forget_delivery(&path);
        }
        reply.send(result.map(|()| marker));
    }

    fn archive_dir(&self, disposal: Disposal) -> Option<&ArchiveDir> {
        match disposal {
            Disposal::Archive => Some(&self.archive),
            Disposal::FailedFolder => Some(&self.failed),
            Disposal::Deleted => None,
        }
    }

    fn error_or_stop(&self, error: io::Error) -> Abort {
        if self.stop.is_raised() { Abort::Cancelled } else { cannot_retire(error) }
    }
}

fn stat_if_unchanged(home: &Folder, path: &InputPath, task: &RetireTask) -> Result<Stat, Abort> {
    let stat = home.stat(path.name()).map_err(Abort::unreadable)?.ok_or(Abort::Gone)?;
    let (now, answered) = (stat.version(), task.input);
    // Retiring one hard link moves the ctime of the others, so the digest decides if there is one.
    let may_be_it =
        now == answered.version || (answered.digest.is_some() && now.file == answered.version.file);
    if may_be_it && !task.cancel.is_raised() { Ok(stat) } else { Err(Abort::Changed) }
}

fn cannot_retire(error: io::Error) -> Abort {
    Step::Retire.failed(error).into()
}

/// Marks an input's claim, or a transfer, as one that a task is working on, so that it is not taken
/// for one that a crash left.
struct InUse(PathBuf);

static IN_USE: Mutex<BTreeSet<PathBuf>> = Mutex::new(BTreeSet::new());

impl InUse {
    fn take(name: &Path) -> Option<Self> {
        locked(&IN_USE).insert(name.to_owned()).then(|| Self(name.to_owned()))
    }
}

impl Drop for InUse {
    fn drop(&mut self) {
        locked(&IN_USE).remove(&self.0);
    }
}
