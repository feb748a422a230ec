//! Whether an input that is several files is finished: a folder, or a file with companions.

use std::time::Duration;

use crate::daemon::hot_folder::HotFolder;
use crate::daemon::uploads::{FolderWait, LastWriterEvent, Readiness, WaitReason};
use crate::engine::Problem;
use crate::input::{FolderContents, Input};
use crate::pipeline::Abort;
use crate::spool::{Taking, is_labelled_as_whole};
use crate::sys::{Stamp, Stat, Writer, hash_numbers, writer_of};

/// Decides whether a folder input is finished. The inner `Ok` says whether its writers are known to
/// have closed it, and the inner error is why it waits.
pub(super) fn folder_is_finished(
    HotFolder { engine, policy, .. }: &HotFolder,
    (input, contents): (&Input, &FolderContents),
    readiness: Readiness,
) -> Result<Result<bool, FolderWait>, Abort> {
    let problem = engine.catalogue.by_folder_path(input.path.as_path()).ok_or(Abort::IsFolder)?;
    let is_quiet_for = |time| match readiness.unchanged {
        Some((version, since)) => version == input.stat.version() && since >= time,
        None => age(input, &input.stat) >= time,
    };
    Ok(match &problem.marker {
        _ if contents.entries == 0 => Err(FolderWait::Empty),
        _ if contents.writer == Writer::Present => Err(FolderWait::OpenForWriting),
        // `submit` or `retry` has delivered it whole, perhaps while no daemon could see the rename.
        _ if Stamp::of(&input.file).is_ok_and(|it| is_labelled_as_whole(&input.file, it)) => {
            Ok(true)
        }
        _ if readiness.last_writer == LastWriterEvent::Renamed
            && readiness.unchanged.is_none_or(|(version, _)| version == input.stat.version()) =>
        {
            Ok(true)
        }
        Some(marker) if !input.has_entry(marker.as_ref()).map_err(Abort::unreadable)? => {
            Err(FolderWait::Marker(policy.index_of(problem)))
        }
        // A copy of a finished folder may bring the marker before the rest.
        Some(_) => {
            is_quiet_for(policy.settle).then_some(true).ok_or(FolderWait::Quiet(policy.settle))
        }
        None => (is_quiet_for(policy.linger).then_some(contents.writer == Writer::Absent))
            .ok_or(FolderWait::Quiet(policy.linger)),
    })
}

/// Opens the companions of a finished file, and gives why it has to wait for them, if it does.
pub(super) fn await_companions(
    folder: &HotFolder,
    (input, problem): (&Input, &Problem),
    taking: &Taking,
    readiness: Readiness,
) -> Result<Option<WaitReason>, Abort> {
    let missing = input.find_companions(problem, |companion| taking.has_taken(companion))?;
    let companions = input.companions().iter();
    if missing != 0 {
        return Ok(Some(WaitReason::Companions {
            problem: folder.policy.index_of(problem),
            missing,
        }));
    } else if companions.clone().any(|it| writer_of(&it.file) == Writer::Present) {
        return Ok(Some(WaitReason::CompanionOpenForWriting));
    }
    let versions =
        companions.clone().fold(0, |hash, it| hash_numbers([hash, it.stat.version().file]));
    let have_settled = readiness.settled_companions == Some(versions)
        || companions.clone().all(|it| age(input, &it.stat) >= folder.policy.settle);
    Ok((!have_settled).then_some(WaitReason::CompanionsSettling(versions)))
}

/// The time since the file changed. On a share it counts as zero, since the clocks may differ.
fn age(input: &Input, stat: &Stat) -> Duration {
    stat.changed().elapsed().ok().filter(|_| input.folder.is_local()).unwrap_or_default()
}
