//! Listing one folder of the inbox. A listing is the truth, and events only make the daemon prompt.

use std::ffi::OsString;
use std::io;
use std::time::Duration;

use crate::activity;
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::messages::{Listed, ScanEntry};
use crate::daemon::mount_points::MountPoints;
use crate::daemon::stopwatch::Stopwatch;
use crate::daemon::uploads::ListReason;
use crate::daemon::watcher::Watcher;
use crate::error::Step;
use crate::input::{Found, InputPath, classify};
use crate::migrate::adopt_claims;
use crate::pipeline::Abort;
use crate::sys::{EntryKind, Stat};

const NO_REMOTE_EVENTS: &str = "a network share gives no events for what other machines do";
const ENTRIES_PER_MESSAGE: usize = 1024;
/// A file that was dropped this long before the settings were loaded still counts as a new drop.
const RECENT: Duration = Duration::from_secs(1);

/// Sets the folder's watch and then lists it, so that every file is found by one or the other.
/// `found` gets the entries in parts, each with the time that it cost.
pub(in crate::daemon) fn list(
    hot_folder: &HotFolder,
    (watcher, mount_points): (&Watcher, &MountPoints),
    path: &InputPath,
    reason: ListReason,
    mut found: impl FnMut(Vec<(InputPath, ScanEntry)>, Duration),
) -> Result<Listed, Abort> {
    let _activity = activity::begin(Step::List, path.as_path());
    let HotFolder { rules, policy, jobs, .. } = hot_folder;
    let is_admitted = rules.reaches(path.as_path())
        && matches!(classify(path, EntryKind::Folder, rules), Some(Found::Folder));
    if !is_admitted && !path.is_root() {
        return Err(Abort::Gone);
    }
    let unlisted = |error: io::Error| match error.kind() {
        io::ErrorKind::NotFound | io::ErrorKind::NotADirectory if !path.is_root() => Abort::Gone,
        _ => Step::List.failed(error).into(),
    };
    let (mut stopwatch, mount) = (Stopwatch::start(), mount_points.of(path));
    let folder = hot_folder.inbox.folder(path.as_path()).map_err(unlisted)?;
    // A folder that cannot be read is reported as that, and gets no watch.
    folder.entries().map(drop).map_err(unlisted)?;
    // Read the spool before any file is found, so that a job's lingering file is not taken again.
    // An empty part of the listing wakes the loop, and waits for it if it is behind.
    let wake_loop = &mut || found(Vec::new(), Duration::ZERO);
    jobs.resume_in(&folder, path.as_path(), wake_loop)
        .map_err(|error| Step::UseSpool.failed(error))?;
    let watch = || {
        let error = watcher.watch(&mount, path).err();
        error.or_else(|| folder.is_on_network().then(|| NO_REMOTE_EVENTS.into()))
    };
    let watch_error = policy.events.then(watch).flatten();
    // Opened after the watch, since btrfs lists only the entries that exist by then.
    let entries = folder.entries().map_err(unlisted)?;
    let permissions = Stat::of(&*folder).ok().map(|it| [it.mode(), it.owner(), it.group()]);
    let (mut watch_cost, mut is_empty) = (cost(&mut stopwatch, false), true);
    let mut claim_error = None;
    let is_recent = |stat: &Stat| stat.changed() + RECENT > hot_folder.loaded;
    let mut describe = |(name, kind): (OsString, EntryKind)| -> io::Result<_> {
        activity::note_progress();
        is_empty = false;
        let path = path.child(&name);
        let entry = match classify(&path, kind, rules) {
            Some(Found::Input) => (folder.stat(&name)?).map(|stat| ScanEntry::Input {
                version: stat.version(),
                is_recent: is_recent(&stat),
            }),
            // Watch a subfolder now: its own listing may be far off, and a file that is dropped
            // there must not wait for that.
            Some(Found::Folder)
                if reason == ListReason::Start
                    && policy.events
                    && mount_points.of(&path) == mount =>
            {
                let stat = folder.stat(&name).ok().flatten().filter(Stat::is_folder);
                stat.inspect(|_| _ = watcher.watch(&mount, &path));
                let stat = folder.stat(&name).ok().flatten();
                Some(ScanEntry::Folder { is_recent: stat.as_ref().is_some_and(is_recent) })
            }
            Some(Found::Folder) => Some(ScanEntry::Folder { is_recent: false }),
            Some(Found::FolderInput) => Some(ScanEntry::FolderInput),
            Some(Found::NotInput(reason)) => Some(ScanEntry::NotInput(reason)),
            Some(Found::Claims) => {
                claim_error = adopt_claims(jobs, &folder, &path).err().or(claim_error.take());
                None
            }
            None => None,
        };
        Ok(entry.map(|entry| (path, entry)))
    };
    let mut entries = entries.filter_map(|entry| entry.and_then(&mut describe).transpose());
    loop {
        let some = entries.by_ref().take(ENTRIES_PER_MESSAGE).collect::<io::Result<Vec<_>>>();
        let some = some.map_err(unlisted)?;
        let is_last = some.len() < ENTRIES_PER_MESSAGE;
        found(some, std::mem::take(&mut watch_cost) + cost(&mut stopwatch, folder.is_local()));
        if is_last {
            break;
        }
    }
    drop(entries);
    let noted = if is_empty {
        jobs.note_empty(&folder, path, reason == ListReason::Start)
    } else {
        Ok(None)
    };
    let again_after = noted.as_ref().ok().copied().flatten();
    Ok(Listed {
        permissions,
        watch_error,
        again_after,
        error: noted.err().map(|error| Step::UseSpool.failed(error)).or(claim_error),
    })
}

/// The time that listing has taken since the last call, without stalls: one slow scan must not
/// postpone the next. Unless this thread has done all the work, up to four times its processor time
/// counts, since `notify` and file servers do part of it.
fn cost(stopwatch: &mut Stopwatch, is_own_work: bool) -> Duration {
    let (wall, processor) = stopwatch.lap();
    if is_own_work { processor } else { wall.min(4 * processor) }
}
