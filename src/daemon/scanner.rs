//! Scans, on a thread of their own so that they never hold up events. A scan is the truth.

use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant, SystemTime};

use crossbeam_channel::{Receiver, SendError, Sender};

use super::events::Watch;
use super::schedule::Scan;
use crate::error::{EnvError, Fatal, Step, spawn};
use crate::input::{Found, InputPath, NotInput, Rules, walk};
use crate::sys::{Links, Tree, Version};

const SIGHTINGS_PER_MESSAGE: usize = 256;

pub(super) enum Sighting {
    Input(Version),
    NotInput(NotInput),
    Claim,
    Unreadable(EnvError),
}

pub(super) enum Progress {
    WatchSet(Result<(), String>),
    Sighted(Vec<(InputPath, Sighting)>),
    /// With the time that the scan was at work.
    Ended(Duration),
}

/// The thread ends when this is dropped.
pub(super) struct Scanner {
    requests: Sender<Scan>,
    pub progress: Receiver<Progress>,
}

impl Scanner {
    /// The watch is set by the time this returns.
    pub fn start(inbox: &Path, rules: Rules, watch: Option<Watch>) -> Result<Self, Fatal> {
        let (requests, queue) = crossbeam_channel::unbounded();
        let (sender, progress) = crossbeam_channel::bounded(16);
        let mut worker = Worker { inbox: inbox.to_owned(), rules, watch, watched: None, sender };
        _ = worker.keep_watching(true);
        spawn("scanner", move || queue.iter().try_for_each(|scan| worker.scan(scan)))?;
        Ok(Self { requests, progress })
    }

    pub fn request(&self, scan: Scan) {
        _ = self.requests.send(scan);
    }
}

/// Device, inode and birth time: a folder made anew often gets the inode of the one just deleted.
type Identity = (u64, u64, Option<SystemTime>);

struct Worker {
    inbox: PathBuf,
    rules: Rules,
    watch: Option<Watch>,
    watched: Option<Identity>,
    sender: Sender<Progress>,
}

impl Worker {
    fn scan(&mut self, scan: Scan) -> Result<(), SendError<Progress>> {
        let mut took = Duration::ZERO;
        match scan {
            Scan::Everything { rewatch } => {
                self.keep_watching(rewatch)?;
                took = self.walk(Path::new(""))?;
            }
            Scan::Folders(folders) => {
                self.watch.iter().for_each(Watch::catch_up);
                let is_covered = |folder: &&InputPath| {
                    folder
                        .as_path()
                        .ancestors()
                        .skip(1)
                        .any(|above| folders.contains(&InputPath::new(above)))
                };
                for folder in folders.iter().filter(|folder| !is_covered(folder)) {
                    took += self.walk(folder.as_path())?;
                }
            }
        }
        self.sender.send(Progress::Ended(took))
    }

    /// A watch follows the folder, not its path, so another folder at that path needs a new one.
    fn keep_watching(&mut self, insist: bool) -> Result<(), SendError<Progress>> {
        let Some(watch) = &mut self.watch else { return Ok(()) };
        let identity = self
            .inbox
            .metadata()
            .ok()
            .map(|inbox| (inbox.dev(), inbox.ino(), inbox.created().ok()));
        let is_same = std::mem::replace(&mut self.watched, identity) == identity;
        // The walk reports a missing inbox.
        if identity.is_none() || (is_same && !insist) {
            return Ok(());
        }
        self.sender.send(Progress::WatchSet(watch.renew()))
    }

    /// Returns the time it took, without the time that the loop kept it waiting.
    fn walk(&self, start: &Path) -> Result<Duration, SendError<Progress>> {
        let tree = Tree::new(&self.inbox, Links::Refuse).remembering();
        let mut sightings =
            walk(&self.inbox, start, &self.rules, Links::Refuse).filter_map(|(path, found)| {
                let sighting = match found {
                    Found::Input => match tree.stat(path.as_path()) {
                        Ok(stat) => Sighting::Input(stat?.version()),
                        Err(error) => Sighting::Unreadable(Step::List.failed(error)),
                    },
                    Found::NotInput(reason) => Sighting::NotInput(reason),
                    Found::Claim => Sighting::Claim,
                    Found::Unreadable(fault) => Sighting::Unreadable(fault),
                };
                Some((path, sighting))
            });
        let mut took = Duration::ZERO;
        loop {
            let started = Instant::now();
            let some: Vec<_> = sightings.by_ref().take(SIGHTINGS_PER_MESSAGE).collect();
            took += started.elapsed();
            if some.is_empty() {
                return Ok(took);
            }
            self.sender.send(Progress::Sighted(some))?;
        }
    }
}
