//! The mounts that the outbox, the archive and the failed folder have lain on.
//!
//! A daemon that starts while a share is away sees only an empty mount point. What it wrote there
//! would be hidden when the share returns, with its input gone. So the inbox's spool remembers the
//! mounts.

use std::collections::BTreeSet;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use super::{JobSteps, SPOOL_FOLDER, Spools};
use crate::raw_text::RawText;
use crate::sys::{MountTable, Tree, if_found, replace_file};

/// The file in the inbox's spool that lists the mounts. An operator deletes it to go on without a
/// share.
pub(crate) const MOUNTS_FILE: &str = "mounts.json";
const LARGEST_FILE: u64 = 1 << 20;

impl Spools {
    /// Locks the inbox's own spool, so that the queue has one daemon, and gives the mount points
    /// that it remembers. It fails as `ResourceBusy` if another daemon has the lock.
    pub fn remembered_mounts(&self, inbox: &Tree) -> io::Result<BTreeSet<PathBuf>> {
        let spool = self.at(Path::new(""));
        let folder = spool.open(inbox, &mut spool.contents())?;
        let Some((file, _)) = if_found(folder.open_file(MOUNTS_FILE.as_ref()))? else {
            return Ok(BTreeSet::new());
        };
        let points: Vec<RawText> =
            serde_json::from_reader(io::BufReader::new(file.take(LARGEST_FILE)))
                .unwrap_or_default();
        Ok(points.into_iter().map(|point| point.0.into()).collect())
    }
}

impl JobSteps {
    /// Adds the mounts that are there now. Those that the inbox lies on need no remembering.
    pub fn remember_mounts(&self) -> io::Result<()> {
        let (table, [inbox, others @ ..]) = (MountTable::current(), self.config.real_folders());
        let now = others.iter().flat_map(|folder| table.points_around(folder));
        let mut points = self.spools.remembered_mounts(&self.inbox)?;
        let known = points.len();
        points.extend(now.filter(|point| !inbox.starts_with(point)).map(Path::to_owned));
        if points.len() == known {
            return Ok(());
        }
        let points: Vec<_> = points.into_iter().map(|point| RawText(point.into())).collect();
        let folder = self.inbox.folder(SPOOL_FOLDER.as_ref())?;
        replace_file(&folder, MOUNTS_FILE.as_ref(), &serde_json::to_vec(&points)?)?;
        folder.open_file(MOUNTS_FILE.as_ref())?.0.sync_all().and_then(|()| folder.flush())
    }
}
