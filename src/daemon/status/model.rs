//! The status file: written by the daemon, read by `dropsolve status`.

use std::collections::BTreeMap;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use crate::error::Fatal;
use crate::input::After;
use crate::outbox::{STATE_FOLDER, daemon_of};
use crate::sys::{Stat, Tree, open_latest, replace_file};
use crate::text::escape_path;

const FILE_NAME: &str = "status.json";
/// The file is padded to this size, so that it can be overwritten to report a full disk.
const RESERVED_BYTES: usize = 16 << 10;

/// The status file's content. Times are Unix seconds, so the file need not change while nothing
/// happens. Every field has a default, so each release reads the file of any other.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Status {
    pub running: bool,
    /// The daemon has not kept this up to date. Set by the reader.
    pub stale: bool,
    /// The daemon is a process that the reader can see. Set by the reader.
    #[serde(skip)]
    pub is_on_this_machine: bool,
    pub paused: bool,
    /// The ID of the pause that the daemon has seen.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub pause_id: Option<String>,
    /// During a pause: the work that is still under way.
    pub finishing: usize,
    pub pid: u32,
    pub started: u64,
    pub inbox: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<After>,
    /// `events` or `scanning`.
    pub mode: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub mode_reason: Option<String>,
    pub solved: u64,
    pub failed: u64,
    pub problems: BTreeMap<String, ProblemCounts>,
    pub latest_failures: Vec<LatestFailure>,
    /// The environment errors that are active.
    #[serde(rename = "faults")]
    pub errors: Vec<String>,
    pub dropped_log_lines: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub hook: Option<HookStatus>,
    pub waiting_count: usize,
    /// Oldest first.
    pub waiting: Vec<Waiting>,
    pub ignored_count: usize,
    pub ignored: Vec<Ignored>,
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct ProblemCounts {
    pub solved: u64,
    pub failed: u64,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) struct HookStatus {
    /// How many records the hook has yet to take.
    pub behind: u64,
    /// Records since the start that the history dropped before the hook took them.
    pub missed: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct LatestFailure {
    pub path: String,
    /// Text, since a later release may have more kinds.
    pub kind: String,
    pub message: String,
    pub at: u64,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Waiting {
    pub path: String,
    /// The ID of its job, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub job: Option<String>,
    pub reason: String,
    pub since: u64,
    /// When the wait ends if the file stays as it is.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub until: Option<u64>,
    /// The number of its program's last failed attempt, counted from 1.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub attempt: Option<u32>,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Ignored {
    pub path: String,
    pub reason: String,
}

pub(crate) fn unix_seconds(time: SystemTime) -> u64 {
    time.duration_since(SystemTime::UNIX_EPOCH).map_or(0, |since| since.as_secs())
}

fn unreadable_lock(outbox: &Path, error: io::Error) -> Fatal {
    let is_denied = error.kind() == io::ErrorKind::PermissionDenied;
    let remedy = if is_denied { "; ask as root, or as a member of the daemon's group" } else { "" };
    Fatal::Refused(format!("cannot read the lock in {}: {error}{remedy}", escape_path(outbox)))
}

impl Status {
    pub const STALE_AFTER: Duration = Duration::from_secs(5);

    /// Reads an outbox's status. The lock decides whether a daemon runs, since a killed daemon's
    /// file still says that it does.
    pub fn read(outbox: &Path) -> Result<Self, Fatal> {
        let path = outbox.join(STATE_FOLDER).join(FILE_NAME);
        // The file may be about to appear, still be the last daemon's, or be half overwritten.
        let mut tries_left = 20;
        loop {
            let Some(daemon) = daemon_of(outbox).map_err(|error| unreadable_lock(outbox, error))?
            else {
                return Ok(Self::default());
            };
            let status = Self::read_file(&path);
            // A daemon in a container writes another PID, so the last try accepts any.
            let is_its_own =
                status.as_ref().is_ok_and(|status| [0, status.pid].contains(&daemon.pid));
            if is_its_own || tries_left == 0 {
                let status =
                    status.map_err(Fatal::at("read the running daemon's status", &path))?;
                let status = Self { is_on_this_machine: status.pid == daemon.pid, ..status };
                return Ok(status.marked_if_stale(daemon.status_confirmed));
            }
            tries_left -= 1;
            std::thread::sleep(Duration::from_millis(50));
        }
    }

    /// The line that describes a pause.
    pub fn pause_line(&self) -> String {
        match self.finishing {
            0 => "paused until `dropsolve resume`; nothing runs".into(),
            count => format!("paused until `dropsolve resume`; {count} still finishing"),
        }
    }

    /// The counts, and the first environment error.
    pub fn summary(&self) -> String {
        let Self { solved, failed, waiting_count, .. } = self;
        let paused = if self.paused { "paused; " } else { "" };
        let error = self.errors.first().map(|error| format!("; {error}")).unwrap_or_default();
        format!("{paused}{solved} solved, {failed} failed, {waiting_count} waiting{error}")
    }

    fn read_file(path: &Path) -> io::Result<Self> {
        Ok(serde_json::from_str(&io::read_to_string(open_latest(path)?)?)?)
    }

    fn marked_if_stale(mut self, confirmed: Option<u64>) -> Self {
        let age = confirmed.map_or(0, |time| unix_seconds(SystemTime::now()).saturating_sub(time));
        self.stale = age >= Self::STALE_AFTER.as_secs();
        if self.stale {
            let age = humantime::format_duration(Duration::from_secs(age));
            let error = format!(
                "this status is {age} old: the daemon is suspended, or stuck writing to its outbox; \
                 check the disk or share, and the log"
            );
            self.errors.insert(0, error);
        }
        self
    }

    pub(super) fn is_written(outbox: &Tree) -> bool {
        outbox.stat(&Path::new(STATE_FOLDER).join(FILE_NAME)).is_ok_and(|stat| stat.is_some())
    }

    pub(super) fn write(&self, outbox: &Tree) -> io::Result<()> {
        let folder = outbox.folder(STATE_FOLDER.as_ref())?;
        replace_file(&folder, FILE_NAME.as_ref(), &self.padded_to(RESERVED_BYTES)?).or_else(
            |error| {
                // Overwriting the old file needs no new space.
                let file = folder.open_or_create(FILE_NAME.as_ref())?;
                let room = Stat::of(&file)?.size() as usize;
                let mut shortened = self.clone();
                while shortened.padded_to(room)?.len() > room {
                    if shortened.waiting.is_empty() && shortened.ignored.is_empty() {
                        return Err(error);
                    }
                    shortened.waiting.truncate(shortened.waiting.len() / 2);
                    shortened.ignored.truncate(shortened.ignored.len() / 2);
                }
                file.write_all_at(&shortened.padded_to(room)?, 0)
            },
        )
    }

    fn padded_to(&self, length: usize) -> io::Result<Vec<u8>> {
        let mut bytes = serde_json::to_vec(self)?;
        bytes.resize(bytes.len().max(length), b' ');
        Ok(bytes)
    }
}
