//! The inputs that versions 1 and 2 were taking out of the inbox when they crashed. Each becomes a
//! job.
//!
//! A listing only moves them into the spool. The job's own steps look at the outbox and the
//! archive, which may hang.

use std::collections::HashMap;
use std::ffi::OsStr;
use std::fs::{File, TryLockError};
use std::io::{self, Read};
use std::os::unix::ffi::OsStrExt;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::labels::portable_version;
use crate::activity;
use crate::archive::ArchiveDir;
use crate::error::{EnvError, Step};
use crate::input::InputPath;
use crate::pipeline::Abort;
use crate::spool::JobSteps;
use crate::sys::{
    Access, EntryKind, Folder, Stat, if_found, is_numbered, is_visible_name, name_hash,
};

const CLAIM: &str = ".dropsolve-claim.";
const CLAIM_BOX: &str = ".dropsolve-claim-";
const TO_ARCHIVE: &str = ".dropsolve-transfer-archive-";
const TO_FAILED_FOLDER: &str = ".dropsolve-transfer-failed-";
const PLAN: &str = ".plan";
const NEXT_PLAN: &str = ".next-plan";
const LARGEST_PLAN: u64 = 4 << 20;

/// What a job's note keeps of the claim or the transfer that its input came from.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct OldClaim {
    /// The claim's ctime, before the move into the spool changed it.
    pub(super) claimed: SystemTime,
    /// Set for a transfer: whether the input was bound for the failed folder.
    pub(super) has_failed: Option<bool>,
    /// The hidden names that a half-made copy can have.
    copies: Vec<String>,
    /// From a plan: the copy's folder below the archive, and its name if it had been given one.
    folder: Option<InputPath>,
    target: Option<InputPath>,
}

/// Whether this name in the inbox may hide inputs.
pub(crate) fn is_claim_name(name: &OsStr) -> bool {
    [CLAIM, CLAIM_BOX, TO_ARCHIVE, TO_FAILED_FOLDER].iter().any(|it| after(it, name).is_some())
}

/// Makes jobs of the inputs behind the hidden name at `path`, which lies in `home`.
pub(crate) fn adopt_claims(
    steps: &JobSteps,
    home: &Folder,
    path: &InputPath,
) -> Result<(), EnvError> {
    let adopted = match after(CLAIM, path.name()) {
        Some(name) if is_visible_name(name) => {
            adopt(steps, (home, path.name()), &path.sibling(name), |_| {})
        }
        Some(_) => Ok(()),
        None => adopt_folder(steps, home, path),
    };
    // A concurrent listing may have adopted the claim already.
    if_found(adopted).map(drop).map_err(|error| Step::Claim.failed(error))
}

/// Adopts the files in a claim box or a transfer folder, where inputs keep their own names.
fn adopt_folder(steps: &JobSteps, home: &Folder, path: &InputPath) -> io::Result<()> {
    let hidden = path.name();
    if !home.stat(hidden)?.is_some_and(|stat| stat.is_folder()) {
        return Ok(());
    }
    let (folder, (lock, _)) = (home.child(hidden)?, home.open_file(hidden)?);
    // A daemon of version 2 is still at work on it.
    if matches!(lock.try_lock(), Err(TryLockError::WouldBlock)) {
        return Ok(());
    }
    let mut plan = Vec::new();
    if folder.stat(PLAN.as_ref())?.is_some_and(|stat| stat.is_file()) {
        folder.open_file(PLAN.as_ref())?.0.take(LARGEST_PLAN).read_to_end(&mut plan)?;
    }
    let fields = Vec::from_iter(plan.split(|&byte| byte == 0).map(OsStr::from_bytes));
    let targets: HashMap<_, _> = fields[1..].as_chunks().0.iter().map(|&[a, b]| (a, b)).collect();
    let planned_folder = (!plan.is_empty()).then(|| InputPath::new(fields[0]));
    let add_plan = |name: &OsStr, claim: &mut OldClaim| {
        let copy = format!(".dropsolve-copy-{:016x}-{:016x}", name_hash(hidden), name_hash(name));
        claim.copies.push(copy);
        claim.has_failed = Some(after(TO_FAILED_FOLDER, hidden).is_some());
        claim.target = planned_folder.as_ref().zip(targets.get(name)).map(|(it, to)| it.child(to));
        claim.folder.clone_from(&planned_folder);
    };
    let is_transfer = after(CLAIM_BOX, hidden).is_none();
    // An input that cannot be adopted must not keep the others hidden.
    let mut adopted = Ok(());
    for entry in folder.entries()? {
        let (name, EntryKind::File) = entry? else { continue };
        if is_visible_name(&name) {
            adopted = adopted.and(adopt(steps, (&folder, &name), &path.sibling(&name), |claim| {
                if is_transfer {
                    add_plan(&name, claim);
                }
            }));
        }
    }
    // Flush the moves before removing the plan. A file that a power cut brought back without its
    // plan would be copied again.
    adopted.and_then(|()| folder.flush())?;
    [PLAN, NEXT_PLAN].iter().for_each(|name| _ = folder.remove(name.as_ref()));
    // Whatever is still inside is not ours.
    _ = home.remove_empty_child(hidden);
    Ok(())
}

fn adopt(
    steps: &JobSteps,
    (from, hidden): (&Folder, &OsStr),
    path: &InputPath,
    add_plan: impl FnOnce(&mut OldClaim),
) -> io::Result<()> {
    activity::note_progress();
    let Some(stat) = from.stat(hidden)?.filter(Stat::is_file) else { return Ok(()) };
    let copies = [name_hash(path.name()), portable_version(&stat)];
    let copies = copies.map(|hash| format!(".dropsolve-copy-{hash:016x}")).into();
    let (has_failed, folder, target) = Default::default();
    let mut claim = OldClaim { claimed: stat.changed(), has_failed, copies, folder, target };
    add_plan(&mut claim);
    let home = steps.inbox.folder(path.folder())?;
    let successor = home.stat(path.name())?;
    let adopted = match successor {
        // Without a safe rename, a claim was given back by a link and an unlink. Finish the unlink.
        Some(file) if file.is_same_file(&stat) && !home.is_local() => return from.remove(hidden),
        _ if claim.has_failed.is_none() && steps.rules.excludes_file(path.as_path()).is_some() => {
            steps.give_back(from, hidden, path)
        }
        _ => {
            // Those versions removed a marker after its file. Left here, it would mark the next
            // file of that name as finished.
            if let Some(marker) = steps.config.marker_name(path.name())
                && successor.is_none()
                && !steps.config.has_shared_markers()
                && home
                    .stat(&marker)?
                    .is_some_and(|it| it.is_file() && it.changed() <= stat.changed())
            {
                home.remove(&marker)?;
            }
            steps.adopt(from, hidden, path, Some(claim))
        }
    };
    match adopted {
        Err(Abort::Env(error)) => Err(io::Error::new(error.kind(), error)),
        _ => Ok(()),
    }
}

impl OldClaim {
    /// Where below the archive the input's copy arrived before the crash, if it did. Removes any
    /// copy that was half made.
    pub fn find_copy(
        &self,
        (archive, access): (&ArchiveDir, &Access),
        path: &InputPath,
        input: &File,
    ) -> io::Result<Option<InputPath>> {
        // An uploader can write a plan too, so it must not lead out of the archive.
        let planned = self.folder.as_ref().filter(|it| it.is_root() || it.is_visible());
        let to = match planned.map(|folder| archive.open(folder.as_path())) {
            Some(Ok(to)) => to,
            _ => archive.make_mirror(path.folder(), access)?,
        };
        let mut half_made = Vec::new();
        for name in self.copies.iter().filter(|name| !name.contains('/')).map(OsStr::new) {
            if let Some(copy) = to.folder.stat(name)?.filter(Stat::is_file) {
                half_made.push(copy);
                to.folder.remove(name)?;
            }
        }
        let has_arrived = |name: &OsStr, is_fitting: &dyn Fn(Stat) -> bool| {
            activity::note_progress();
            io::Result::Ok(
                to.folder.stat(name)?.is_some_and(is_fitting) && to.holds_copy(name, input)?,
            )
        };
        if self.has_failed.is_some() {
            let is_here = |it: &&InputPath| it.is_visible() && it.folder() == to.path;
            let Some(target) = self.target.as_ref().filter(is_here) else { return Ok(None) };
            // The copy and the target are one file if the crash came between a link and its unlink.
            let is_renamed = |file: Stat| half_made.iter().all(|copy| copy.is_same_file(&file));
            return Ok(has_arrived(target.name(), &is_renamed)?.then(|| target.clone()));
        }
        let (claim, limit) = (Stat::of(input)?, to.folder.name_limit_for(path.name()));
        // An earlier input may have had the same bytes and mtime, but its copy predates the claim.
        let is_later = |copy: Stat| copy.is_file_like(&claim) && copy.changed() >= self.claimed;
        for entry in to.folder.entries()? {
            let (name, _) = entry?;
            if is_numbered(&name, path.name(), limit) && has_arrived(&name, &is_later)? {
                return Ok(Some(InputPath::new(to.path.join(name))));
            }
        }
        Ok(None)
    }
}

fn after<'a>(prefix: &str, name: &'a OsStr) -> Option<&'a OsStr> {
    name.as_bytes().strip_prefix(prefix.as_bytes()).map(OsStr::from_bytes)
}
