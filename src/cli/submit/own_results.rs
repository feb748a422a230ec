//! Waiting for the results of exactly the files that were submitted.
//!
//! A name proves nothing, since an earlier file may have had it. So a copy's record is the one with
//! its stamp. Across a share, a file's identity proves nothing either, so the copy gets a unique
//! mtime. The status shows when no record is coming.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, IsTerminal};
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::Receiver;

use crate::cli::hot_folder::{PATIENCE, no_daemon};
use crate::cli::{Exit, stdout};
use crate::config::Config;
use crate::daemon::Status;
use crate::error::Fatal;
use crate::history::{Follower, Record, RecordOutcome, Segments};
use crate::input::InputPath;
use crate::sys::{Links, Stamp, Tree, is_visible_name};
use crate::text::{escape, escape_path, spell_path};

const RECORD_POLL: Duration = Duration::from_millis(10);
const STATUS_POLL: Duration = Duration::from_millis(250);

/// A file that has been put into the inbox.
#[derive(Clone)]
pub(super) struct Delivery {
    pub input: InputPath,
    stamp: Stamp,
    /// It was given a unique mtime, which the file system has kept to the microsecond.
    has_own_time: bool,
}

impl Delivery {
    pub fn of(file: &File, input: InputPath) -> io::Result<Self> {
        Ok(Self { input, stamp: Stamp::of(file)?, has_own_time: false })
    }

    /// Like `of`, but first gives the file a unique mtime.
    pub fn stamp(file: &File, input: InputPath) -> io::Result<Self> {
        // A share keeps either microseconds or nothing below a hundredth of a second. An odd number
        // of microseconds shows which.
        let now = SystemTime::UNIX_EPOCH.elapsed().unwrap_or_default().as_micros() as u64 | 1;
        _ = file.set_modified(SystemTime::UNIX_EPOCH + Duration::from_micros(now));
        let stamp = Stamp::of(file)?;
        Ok(Self { input, stamp, has_own_time: stamp.modified == now * 1000 })
    }

    /// Whether this is the delivered file's stamp. A daemon on another machine may see another
    /// identity, so the identity is compared only if the mtime is not unique.
    fn has_stamp(&self, stamp: Stamp) -> bool {
        self.stamp.matches(stamp, !self.has_own_time)
    }
}

struct Expected {
    delivery: Delivery,
    /// Set once the wait is over: the result's path, if there is one, and the exit status.
    end: Option<(Option<PathBuf>, Exit)>,
    /// When the daemon last seemed to know of it.
    last_listed: Instant,
    has_been_touched: bool,
    told_reason: String,
}

pub(super) struct OwnResults<'a> {
    config: &'a Config,
    keeps: bool,
    records: Follower,
    expected: Vec<Expected>,
    /// Indexes into `expected`, by the name as records and the status spell it.
    indexes: HashMap<String, Vec<usize>>,
}

impl<'a> OwnResults<'a> {
    /// Starts following the history. Call it before anything is delivered.
    pub fn from_now(config: &'a Config, keeps: bool) -> Result<Self, Fatal> {
        if config.watch.history_size.0 == 0 {
            let message = "nothing was submitted: --wait finds results through the history, \
                           so `watch.history_size` must not be 0";
            return Err(Fatal::Refused(message.into()));
        }
        let segments = Segments::of(Tree::new(&config.outbox, Links::Refuse));
        let records = Follower::from_now(segments).map_err(unreadable(config))?;
        Ok(Self { config, keeps, records, expected: Vec::new(), indexes: HashMap::new() })
    }

    pub fn expect(&mut self, delivery: Delivery) {
        let indexes = self.indexes.entry(spell_path(delivery.input.as_path())).or_default();
        indexes.push(self.expected.len());
        let (end, has_been_touched, told_reason) = Default::default();
        let last_listed = Instant::now();
        self.expected.push(Expected { delivery, end, last_listed, has_been_touched, told_reason });
    }

    /// Waits for each result and prints its path, in the order of delivery.
    pub fn print_all(mut self, interrupts: &Receiver<i32>) -> Result<Exit, Fatal> {
        let (mut exit, mut printed) = (Exit::Success, 0);
        let (mut last_running, mut next_status) = (Instant::now(), Instant::now() + STATUS_POLL);
        self.expected.iter_mut().for_each(|it| it.last_listed = last_running);
        loop {
            // The status comes first: a file that it no longer lists has its record by then.
            let status = (Instant::now() >= next_status).then(|| Status::read(&self.config.outbox));
            while let Some(record) = self.records.next().map_err(unreadable(self.config))? {
                self.take_record(&record);
            }
            if let Some(status) = status.transpose()? {
                next_status = Instant::now() + STATUS_POLL;
                last_running = if status.running { Instant::now() } else { last_running };
                // A daemon counts as stopped only after a while, so that the wait outlasts a
                // restart.
                self.take_status(&status, last_running.elapsed() > Status::STALE_AFTER);
            }
            while let Some((result, its_exit)) =
                self.expected.get(printed).and_then(|it| it.end.as_ref())
            {
                result.as_deref().map(print_path).transpose()?;
                (exit, printed) = (exit.max(*its_exit), printed + 1);
            }
            if printed == self.expected.len() {
                return Ok(exit);
            } else if let Ok(signal) = interrupts.recv_timeout(RECORD_POLL) {
                return Ok(Exit::Signal(signal));
            }
        }
    }

    fn take_record(&mut self, record: &Record) {
        let indexes = self.indexes.get(&spell_path(record.input.as_path())).into_iter().flatten();
        let is_its_own = |index: &&usize| {
            let Expected { delivery, end, .. } = &self.expected[**index];
            end.is_none() && record.stamp.is_some_and(|stamp| delivery.has_stamp(stamp))
        };
        let Some(&index) = indexes.into_iter().find(is_its_own) else { return };
        // Whoever can write to the outbox can edit the history, and the daemon may reach the outbox
        // by another path. So only the name is taken from it.
        let outbox = &self.config.outbox;
        let name = record.result_name(|name| outbox.join(name).symlink_metadata().is_ok());
        let result = name.filter(|name| is_visible_name(name)).map(|name| outbox.join(name));
        let has_failed = record.outcome == RecordOutcome::Failed;
        if has_failed {
            log::warn!("{}", escape(record.log_line().as_bytes()));
        }
        self.expected[index].end =
            Some((result, if has_failed { Exit::Failure } else { Exit::Success }));
    }

    fn take_status(&mut self, status: &Status, has_stopped: bool) {
        let (config, keeps) = (self.config, self.keeps);
        let lists_all = status.running && status.waiting.len() == status.waiting_count;
        let waiting: HashMap<_, _> =
            status.waiting.iter().map(|it| (&it.path, &it.reason)).collect();
        for expected in self.expected.iter_mut().filter(|it| it.end.is_none()) {
            let input = expected.delivery.input.clone();
            let spelled = spell_path(input.as_path());
            if let Some(&reason) = waiting.get(&spelled)
                && ["cannot", "paused"].iter().any(|start| reason.starts_with(start))
                && std::mem::replace(&mut expected.told_reason, reason.clone()) != *reason
            {
                log::info!("{input}: {}", escape(reason.as_bytes()));
            }
            // An error may be what keeps its record out of the history.
            if waiting.contains_key(&spelled) || !lists_all || !status.errors.is_empty() {
                expected.last_listed = Instant::now();
            }
            let (why, exit) = if has_stopped {
                (
                    format!("it waits for the next start: {}", no_daemon(&config.outbox)),
                    Exit::NotRunning,
                )
            } else if let Some(ignored) = status.ignored.iter().find(|it| it.path == spelled) {
                (format!("the daemon ignores it: {}", ignored.reason), Exit::Trouble)
            } else if let Some(why) = expected.why_lost(config, keeps) {
                (why.into(), Exit::Trouble)
            } else {
                continue;
            };
            log::error!("{input}: no result: {}", escape(why.as_bytes()));
            expected.end = Some((None, exit));
        }
    }
}

impl Expected {
    fn why_lost(&mut self, config: &Config, keeps: bool) -> Option<&'static str> {
        if self.last_listed.elapsed() < Status::STALE_AFTER {
            return None;
        }
        let Delivery { input, .. } = &self.delivery;
        let inbox = Tree::new(&config.inbox, Links::Refuse);
        let found = inbox.folder(input.folder()).and_then(|folder| folder.open_file(input.name()));
        let is_it = |file: &File| Stamp::of(file).is_ok_and(|it| self.delivery.has_stamp(it));
        let Some(file) = found.ok().map(|(file, _)| file).filter(is_it) else {
            return Some("it was changed, replaced or removed before it was answered");
        };
        // A mirror's file that is first seen at a start or a reload gets no record if its result is
        // already right. A changed file does get one, so touch it.
        if keeps && !std::mem::replace(&mut self.has_been_touched, true) {
            self.delivery = Delivery::stamp(&file, input.clone()).unwrap_or(self.delivery.clone());
        }
        (self.last_listed.elapsed() > config.watch.rescan + PATIENCE)
            .then_some("the daemon has not noticed it; `dropsolve status` names its inbox")
    }
}

/// Prints a path: as raw bytes for a script, and escaped for a terminal.
fn print_path(path: &Path) -> Result<bool, Fatal> {
    match io::stdout().is_terminal() {
        true => stdout::write(escape_path(path) + "\n"),
        false => stdout::write([path.as_os_str().as_encoded_bytes(), b"\n"].concat()),
    }
}

fn unreadable(config: &Config) -> impl FnOnce(io::Error) -> Fatal {
    Fatal::at("read the history in", &config.outbox)
}
