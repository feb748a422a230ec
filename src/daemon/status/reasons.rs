//! The answers to "why is my file still here?".

use humantime::format_duration;

use crate::daemon::messages::{Wait, Waiter};
use crate::daemon::policy::Policy;
use crate::daemon::uploads::{FolderWait, PollingReason, SettleReason, WaitReason};
use crate::input::InputPath;
use crate::spool::Disposal;
use crate::text::escape_path;

/// `is_running` says that a thread is at work on the file.
pub(super) fn explain_wait(
    Waiter { path, wait, failed_attempts, .. }: &Waiter,
    is_running: bool,
    is_paused: bool,
    policy: &Policy,
) -> String {
    let describe = |disposal| match disposal {
        Disposal::FailedFolder => ("failed", "moved to the failed folder"),
        Disposal::Delete => ("answered", "deleted"),
        Disposal::Archive => ("answered", "archived"),
    };
    match *wait {
        Wait::Task if is_running => "running: it is being solved".into(),
        Wait::Task if is_paused => "paused: it waits for `dropsolve resume`".into(),
        Wait::Claim => {
            "queued: there is no room for a snapshot, so its job starts when it has lingered".into()
        }
        Wait::Order => "queued: its result waits for that of an earlier job".into(),
        Wait::Task => "queued: it waits for a free thread or slot, or for the next flush".into(),
        Wait::Upload(reason) => explain_upload(path, reason, policy),
        Wait::NextAttempt => format!(
            "attempt {failed_attempts} of its program failed, and it waits for attempt {}",
            failed_attempts + 1
        ),
        Wait::Error(error) => error.to_string(),
        Wait::Lingering(disposal) => {
            let ((outcome, fate), linger) = (describe(disposal), format_duration(policy.linger));
            format!(
                "{outcome}, and lingering: it is {fate} when unchanged for {linger} (watch.linger)"
            )
        }
        Wait::Leaving(disposal) => {
            let (outcome, fate) = describe(disposal);
            format!("{outcome}, and leaving: it is being {fate}")
        }
    }
}

fn explain_upload(path: &InputPath, reason: WaitReason, policy: &Policy) -> String {
    let why = match reason {
        WaitReason::Marker => {
            let marker = policy.marker.as_ref().map(|marker| marker.expand(path.name()));
            return format!(
                "it waits for its marker, {} (input.marker)",
                escape_path(marker.unwrap_or_default().as_ref())
            );
        }
        WaitReason::MarkerOpenForWriting => {
            return "it waits for its marker, which is open for writing".into();
        }
        WaitReason::Companions { problem, missing } => {
            let names = policy
                .problems
                .get(usize::from(problem))
                .map(|it| it.name_companions(path.name(), missing));
            return format!("it waits for its companions: {}", names.unwrap_or_default());
        }
        WaitReason::CompanionOpenForWriting => {
            return "it waits for a companion that is open for writing".into();
        }
        WaitReason::CompanionsSettling(_) => "its companions may be unfinished",
        WaitReason::Folder(wait) => return explain_folder(wait, policy),
        WaitReason::Download => {
            return "it waits for its download, whose control file lies beside it or its folder"
                .into();
        }
        WaitReason::Empty => return "empty: taken for a placeholder until it has content".into(),
        WaitReason::OpenForWriting => {
            return "open for writing: it is answered once its writer closes it (`fuser` names the writer)".into();
        }
        WaitReason::NeverClosed => {
            return "open for writing, it seems: no close followed the last write; if it is finished, `touch` it".into();
        }
        WaitReason::NewFolder => {
            return "it waits until its new, private folder is filled, since `cp -a` and `tar` open a folder only then".into();
        }
        WaitReason::Settling(SettleReason::NotEager) => "watch.eager is off",
        WaitReason::Settling(SettleReason::MayBeOpen) => {
            "nothing tells that its writer has closed it"
        }
        WaitReason::Settling(SettleReason::MayBeUnfinished) => {
            "its writer may come back to add more"
        }
        WaitReason::Settling(SettleReason::Fails) => {
            "as it stands it fails, so it may be unfinished"
        }
    };
    let settle = format_duration(policy.settle);
    format!("settling: {why}; it gets its result when unchanged for {settle} (watch.settle)")
}

fn explain_folder(wait: FolderWait, policy: &Policy) -> String {
    match wait {
        FolderWait::Empty => "empty: the folder waits until it has content".into(),
        FolderWait::OpenForWriting => "a file in the folder is open for writing".into(),
        FolderWait::Marker(problem) => {
            let marker =
                policy.problems.get(usize::from(problem)).and_then(|it| it.marker.as_ref());
            format!(
                "the folder waits for its marker, {}",
                escape_path(marker.map_or("", |it| it).as_ref())
            )
        }
        FolderWait::Quiet(time) => {
            format!(
                "the folder is taken when nothing in it has changed for {}",
                format_duration(time)
            )
        }
    }
}

pub(super) fn explain_polling(reason: &PollingReason) -> String {
    match reason {
        PollingReason::Configured => "watch.events is off".into(),
        PollingReason::NoWatch(reason) => format!("cannot watch the inbox: {reason}"),
        PollingReason::EventsDoNotArrive => {
            "events do not arrive, as on network shares, FUSE and some container mounts".into()
        }
    }
}
