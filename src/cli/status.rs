//! `dropsolve status`

use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use humantime::format_duration;
use serde::Serialize;

use super::hot_folder::no_daemon;
use super::settings::Settings;
use super::{Exit, args, service, stdout};
use crate::config::Overrides;
use crate::daemon::{Status, pause_id, unix_seconds};
use crate::error::Fatal;
use crate::sys::{Links, Tree};
use crate::text::{escape, escape_path};
use crate::threads::within;

/// An operator must get an answer even if the outbox hangs.
const LONGEST_WAIT: Duration = Duration::from_millis(2500);
const LONGEST_LOOK: Duration = Duration::from_millis(400);
/// The most entries that are printed in each section. `--json` lists more.
const LISTED: usize = 50;

#[derive(Serialize)]
struct WithUptime<'a> {
    #[serde(flatten)]
    status: &'a Status,
    uptime_seconds: u64,
}

pub(super) fn run(arguments: &args::Status, settings: &Settings) -> Result<Exit, Fatal> {
    let (named, settings) = (arguments.outbox.clone(), settings.clone());
    let read = move || {
        let outbox = named.map_or_else(|| find_outbox(&settings), Ok)?;
        let mut status = Status::read(&outbox)?;
        if !status.running {
            status.paused =
                pause_id(&Tree::new(&outbox, Links::Refuse)).is_ok_and(|id| id.is_some());
        }
        Ok::<_, Fatal>((status, outbox))
    };
    let hangs =
        "cannot read the status: the outbox or the config file is stuck; check its disk or share";
    let (mut status, outbox) = match within(LONGEST_WAIT, read)? {
        Some(read) => read?,
        None if arguments.check => {
            return stdout::write(format!("error: {hangs}\n")).map(|_| Exit::Failure);
        }
        None => return Err(Fatal::Refused(hangs.into())),
    };
    // An inbox that hangs must not hold back the status that says so.
    let inbox = status.inbox.clone();
    status.errors.extend(within(LONGEST_LOOK, move || service::lockout(&inbox))?.flatten());
    let now = unix_seconds(SystemTime::now());
    if arguments.json {
        let uptime_seconds = if status.running { now.saturating_sub(status.started) } else { 0 };
        stdout::write_json(&WithUptime { status: &status, uptime_seconds })?;
    } else if status.running && arguments.check {
        let is_well = status.errors.is_empty();
        let verdict = if is_well { "ok" } else { "error" };
        stdout::write(format!("{verdict}: {}\n", escape(status.summary().as_bytes())))?;
        return Ok(if is_well { Exit::Success } else { Exit::Failure });
    } else if status.running {
        // Escape each line, since whoever can write to the outbox can edit the status file.
        stdout::write(
            describe(&status, &outbox, now)
                .iter()
                .map(|line| escape(line.as_bytes()) + "\n")
                .collect::<String>(),
        )?;
    } else {
        let paused = if status.paused { "; one that starts will be paused" } else { "" };
        stdout::write(format!("not running: {}{paused}\n", no_daemon(&outbox)))?;
    }
    Ok(if status.running { Exit::Success } else { Exit::NotRunning })
}

fn find_outbox(settings: &Settings) -> Result<PathBuf, Fatal> {
    let has_daemon = |outbox: &Path| Status::read(outbox).is_ok_and(|status| status.running);
    Ok(settings.of_daemon(Overrides::default(), has_daemon)?.outbox)
}

fn describe(status: &Status, outbox: &Path, now: u64) -> Vec<String> {
    let between =
        |from: u64, to: u64| format_duration(Duration::from_secs(to.saturating_sub(from)));
    let mode_reason =
        status.mode_reason.as_ref().map(|reason| format!(" ({reason})")).unwrap_or_default();
    let stale = if status.stale { "; what follows is out of date" } else { "" };
    let mut lines = vec![
        format!("running for {}, process {}{stale}", between(status.started, now), status.pid),
        format!("inbox   {}", status.inbox),
        format!("outbox  {}", escape_path(outbox)),
        format!("mode    {}{mode_reason}", status.mode),
        format!(
            "{} solved, {} failed, {} waiting",
            status.solved, status.failed, status.waiting_count
        ),
    ];
    if status.paused {
        lines.insert(1, status.pause_line());
    }
    let problems = status.problems.iter();
    lines.extend(problems.map(|(name, counts)| {
        format!("  {name}: {} solved, {} failed", counts.solved, counts.failed)
    }));
    lines.extend(
        (status.dropped_log_lines > 0)
            .then(|| format!("{} log lines dropped", status.dropped_log_lines)),
    );
    lines.extend(
        status
            .hook
            .map(|hook| format!("hook: {} records behind, {} missed", hook.behind, hook.missed)),
    );

    let mut section = |heading: &str, total: usize, items: &mut dyn Iterator<Item = String>| {
        let items: Vec<_> = items.take(LISTED).map(|item| format!("  {item}")).collect();
        let more = total.saturating_sub(items.len());
        lines.extend((total > 0).then(|| [String::new(), heading.into()]).into_iter().flatten());
        lines.extend(
            items
                .into_iter()
                .chain((more > 0).then(|| format!("  and {more} more; --json lists more of them"))),
        );
    };
    section(
        "environment errors (retried by themselves):",
        status.errors.len(),
        &mut status.errors.iter().cloned(),
    );
    let mut waiting = status.waiting.iter().map(|file| {
        let left =
            file.until.map(|until| format!(", {} to go", between(now, until))).unwrap_or_default();
        format!("{} ({}{left}): {}", file.path, between(file.since, now), file.reason)
    });
    section("waiting, oldest first:", status.waiting_count, &mut waiting);
    let mut ignored = status.ignored.iter().map(|file| format!("{}: {}", file.path, file.reason));
    section("ignored:", status.ignored_count, &mut ignored);
    let mut failures = status
        .latest_failures
        .iter()
        .map(|failure| format!("{} ago: {}", between(failure.at, now), failure.message));
    section("latest failures:", status.latest_failures.len(), &mut failures);
    lines
}
