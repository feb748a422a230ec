//! Listings of the folders that a burst of results goes to.
//!
//! Each new result would first look for an earlier answer and an earlier failure. Looking for an
//! absent name is slow, and makes the threads that write to the folder wait. So a busy folder is
//! listed, and every result that this process publishes there is added to the listing. Any other
//! new entry is missed, for a second at most.

use std::collections::{HashMap, HashSet};
use std::ffi::{OsStr, OsString};
use std::io;
use std::path::Path;
use std::sync::Mutex;
use std::time::{Duration, Instant};

use crate::sys::{Folder, Stat, locked, name_hash};

const TRUSTED_FOR: Duration = Duration::from_secs(1);
/// In bytes. A larger folder would take too long to list, and too much memory.
const LARGEST_FOLDER: u64 = 4 << 20;

#[derive(Default)]
pub(super) struct Listings(Mutex<Period>);

/// What is known of the folders, by their paths below the outbox, since `started`.
#[derive(Default)]
struct Period {
    started: Option<Instant>,
    folders: HashMap<OsString, Listing>,
}

#[derive(Default)]
struct Listing {
    lookups: u64,
    /// The folder that was listed. `None` until the listing is complete.
    listed: Option<Stat>,
    name_hashes: HashSet<u64>,
}

impl Listings {
    /// Whether the folder is known to have nothing of this name.
    pub fn lacks(&self, (folder, path): (&Folder, &Path), name: &OsStr) -> io::Result<bool> {
        let stat = folder.is_local().then(|| Stat::of(folder)).transpose()?;
        let Some(stat) = stat.filter(|stat| stat.size() <= LARGEST_FOLDER) else {
            return Ok(false);
        };
        let path = path.as_os_str();
        let mut period = locked(&self.0);
        if period.started.is_none_or(|started| started.elapsed() > TRUSTED_FOR) {
            *period = Period { started: Some(Instant::now()), folders: HashMap::new() };
        }
        let started = period.started;
        let listing = period.folders.entry(path.into()).or_default();
        if listing.listed.is_some_and(|listed| listed.is_same_file(&stat)) {
            return Ok(!listing.name_hashes.contains(&name_hash(name)));
        }
        listing.lookups += 1;
        if listing.lookups == stat.lookups_worth_a_listing() {
            drop(period);
            let hashes = folder.entries()?.map(|entry| Ok(name_hash(&entry?.0)));
            let hashes = hashes.collect::<io::Result<Vec<_>>>()?;
            let mut period = locked(&self.0);
            // If the period has ended meanwhile, so has the record of the results that were
            // published during the listing.
            if period.started == started
                && let Some(listing) = period.folders.get_mut(path)
            {
                listing.name_hashes.extend(hashes);
                listing.listed = Some(stat);
            }
        }
        Ok(false)
    }

    /// Adds a result. Call it after the rename, since a listing that starts later then finds it.
    pub fn add(&self, folder: &Path, name: &OsStr) {
        if let Some(listing) = locked(&self.0).folders.get_mut(folder.as_os_str()) {
            listing.name_hashes.insert(name_hash(name));
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::sys::Links;

    #[test]
    fn a_listing_lacks_neither_earlier_nor_later_results() {
        let root = tempfile::tempdir().unwrap();
        let folder = Folder::open(root.path(), Links::Refuse).unwrap();
        let (listings, path) = (Listings::default(), Path::new(""));
        let lacks = |name: &str| listings.lacks((&folder, path), name.as_ref()).unwrap();
        folder.create("earlier".as_ref()).unwrap();
        assert_eq!((0..1000).any(|_| lacks("later")), folder.is_local());
        folder.create("later".as_ref()).unwrap();
        listings.add(path, "later".as_ref());
        assert!(!lacks("earlier") && !lacks("later"));
    }
}
