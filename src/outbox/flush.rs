//! Making a group of results durable: a lone file by itself, a burst in one call.

use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::Path;

use super::{Outbox, Staged};
use crate::input::InputPath;
use crate::sys::if_found;

/// Up to here, flushing one by one beats flushing a whole file system with others' data in it.
const FEW: usize = 8;

impl Outbox {
    /// Flushes the bytes of staged results: the temporary files, and the equal results too.
    pub fn flush_files<'a>(
        &self,
        group: impl Iterator<Item = (&'a InputPath, &'a Staged)>,
    ) -> io::Result<()> {
        let mut by_folder = BTreeMap::<_, Vec<_>>::new();
        let mut count = 0;
        for (input, staged) in group {
            by_folder.entry(input.folder().as_os_str()).or_default().push(staged);
            count += 1;
        }
        let mut flushed_devices = BTreeSet::new();
        for (path, results) in by_folder {
            let folder = self.tree.folder(path.as_ref())?;
            if count > FEW && folder.is_on_local_disk() {
                if flushed_devices.insert(folder.device()?) {
                    folder.flush_file_system()?;
                }
                continue;
            }
            for staged in results {
                // A consumer may have taken an equal result already.
                let opened =
                    if_found(folder.open_file(staged.temporary.as_ref().unwrap_or(&staged.name)))?;
                opened.map_or(Ok(()), |(file, _)| file.sync_all())?;
            }
        }
        Ok(())
    }

    /// Flushes the names of published results, and of the folders above them, which may be new.
    pub fn flush_folders<'a>(&self, group: impl Iterator<Item = &'a InputPath>) -> io::Result<()> {
        let touched: BTreeSet<_> = group.map(|input| input.folder().as_os_str()).collect();
        let paths: BTreeSet<_> =
            touched.into_iter().flat_map(|path| Path::new(path).ancestors()).collect();
        let mut flushed_devices = BTreeSet::new();
        for path in &paths {
            let Some(folder) = if_found(self.tree.folder(path))? else { continue };
            if paths.len() <= FEW || !folder.is_on_local_disk() {
                folder.flush()?;
            } else if flushed_devices.insert(folder.device()?) {
                folder.flush_file_system()?;
            }
        }
        Ok(())
    }
}
