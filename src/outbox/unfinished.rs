//! The start time of a `batch` that has not finished.
//!
//! That batch was to run every program, perhaps because one had changed. So `--resume` finishes it,
//! and reuses no answer from before it. The time is the mtime of an empty file, one for each shard.

use std::fs::{self, File};
use std::io;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use super::run::marker_folder;
use crate::sys::hidden::UNFINISHED;

pub(crate) struct UnfinishedBatch {
    folder: PathBuf,
    index: u64,
    count: u64,
}

impl UnfinishedBatch {
    /// For shard `index` of `count` of the batches that write to `root`.
    pub fn of(root: &Path, (index, count): (u64, u64)) -> Self {
        Self { folder: marker_folder(root), index, count }
    }

    pub fn begin(&self) -> io::Result<()> {
        self.finish();
        let file = File::create(self.path())?;
        // Labels have the time of our clock, and a share's may differ.
        _ = file.set_modified(SystemTime::now());
        file.sync_all()
    }

    pub fn finish(&self) {
        _ = fs::remove_file(self.path());
    }

    /// The latest start of an unfinished batch that may have covered inputs of this shard.
    pub fn began(&self) -> Option<SystemTime> {
        let began = |entry: fs::DirEntry| {
            let name = entry.file_name();
            let (index, count) = name.to_str()?.strip_prefix(UNFINISHED)?.split_once("-of-")?;
            let overlaps = index.parse() == Ok(self.index) || count.parse() != Ok(self.count);
            entry.metadata().ok().filter(|_| overlaps)?.modified().ok()
        };
        self.folder.read_dir().ok()?.flatten().filter_map(began).max()
    }

    fn path(&self) -> PathBuf {
        self.folder.join(format!("{UNFINISHED}{}-of-{}", self.index, self.count))
    }
}
