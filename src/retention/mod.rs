//! `[retention]`: removing results and archived inputs once they have reached an age.
//!
//! Other people keep files in these folders too, so no folder is searched. Whatever the daemon puts
//! into one goes on a `list`, and `removal` takes only what is listed and unchanged. When retention
//! is turned on, the list starts with what the history tells of (`from_history`).

mod from_history;
mod list;
mod removal;

use std::io;
use std::sync::{Arc, Mutex};
use std::time::{Duration, SystemTime};

pub(crate) use list::Item;

use self::list::ListFolder;
use crate::archive::ArchiveDir;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::sys::{Tree, locked};

/// A folder that retention can be set for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Destination {
    Archive,
    Failed,
    Outbox,
}

impl Destination {
    const ALL: [Self; 3] = [Self::Archive, Self::Failed, Self::Outbox];

    /// Its key in `[retention]`.
    fn key(self) -> &'static str {
        match self {
            Self::Archive => "archive",
            Self::Failed => "failed",
            Self::Outbox => "outbox",
        }
    }
}

/// The state of the lists. It survives a reload, as long as the outbox stays the same.
#[derive(Default)]
pub(crate) struct Lists {
    /// For each destination, the file that new items are added to, and how many it has.
    growing: Mutex<[Option<(String, usize)>; 3]>,
    /// Held during a pass.
    pass: Mutex<()>,
}

/// Retention under one set of settings.
pub(crate) struct Retention {
    pub config: Arc<Config>,
    pub lists: Arc<Lists>,
    pub inbox: Tree,
    pub outbox: Tree,
    pub archive: ArchiveDir,
    pub failed: ArchiveDir,
}

impl Retention {
    pub fn is_on(&self, destination: Destination) -> bool {
        self.age(destination).is_some()
    }

    /// How long to wait between passes. `None` if nothing is ever removed.
    pub fn period(&self) -> Option<Duration> {
        let shortest = Destination::ALL.into_iter().filter_map(|it| self.age(it)).min()?;
        Some((shortest / 100).clamp(Duration::from_millis(200), Duration::from_secs(60)))
    }

    /// Adds items to a destination's list. They are on disk when this returns.
    pub fn add(&self, destination: Destination, items: &[Item]) -> io::Result<()> {
        if items.is_empty() {
            return Ok(());
        }
        let folder = ListFolder::make(&self.outbox)?;
        folder.append(destination, &mut locked(&self.lists.growing)[destination as usize], items)
    }

    /// Removes all that is due. An error is logged, and the next pass tries again.
    pub fn pass(&self, cancel: &Cancel) {
        let _one_at_a_time = locked(&self.lists.pass);
        for destination in Destination::ALL {
            let passed = match self.age(destination) {
                Some(age) => self.remove_older_than(age, destination, cancel),
                None => {
                    ListFolder::note_off(&self.outbox, destination);
                    continue;
                }
            };
            if let Some(error) = passed.err().filter(|_| !cancel.is_raised()) {
                log::warn!("retention.{}: cannot use its list: {error}", destination.key());
            }
        }
    }

    fn remove_older_than(
        &self,
        age: Duration,
        destination: Destination,
        cancel: &Cancel,
    ) -> io::Result<()> {
        let lists = ListFolder::make(&self.outbox)?;
        if !lists.was_on(destination)? {
            self.list_from_history(destination, cancel)?;
            lists.note_on(destination)?;
        }
        let limit = SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH);
        for name in lists.files_from_before(destination, limit)? {
            locked(&self.lists.growing)[destination as usize].take_if(|it| it.0 == name);
            let mut left = Vec::new();
            for item in lists.read(&name)? {
                cancel.check()?;
                left.extend(match item.time <= limit {
                    true => self.remove(destination, item, (limit, age)),
                    false => Some(item),
                });
            }
            lists.append(destination, &mut None, &left)?;
            lists.remove(&name)?;
        }
        Ok(())
    }

    fn age(&self, destination: Destination) -> Option<Duration> {
        let ages = self.config.retention;
        match destination {
            Destination::Archive => ages.archive,
            Destination::Failed => ages.failed,
            Destination::Outbox => ages.outbox,
        }
    }
}
