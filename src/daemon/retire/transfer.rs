//! Moving answered inputs to another file system, exactly once, whenever the power fails.
//!
//! The inputs of one inbox folder go into a hidden folder there, the transfer, with a plan that tells
//! the next start how far they have got. docs/architecture.md has the steps, under "Transfer".

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::{OsStr, OsString};
use std::fs::{File, TryLockError};
use std::io::{self, Read, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::archive::{ArchiveDir, ArchiveSlot};
use super::claim::{Claim, give_back};
use super::{Disposal, InUse};
use crate::activity;
use crate::cancel::Cancel;
use crate::history::{Departures, History};
use crate::sys::{EntryKind, Flusher, Folder, first_free_name, if_found, name_hash, unique_id};

const TO_ARCHIVE: &str = ".dropsolve-transfer-archive-";
const TO_FAILED_FOLDER: &str = ".dropsolve-transfer-failed-";
const PLAN: &str = ".plan";
const NEXT_PLAN: &str = ".next-plan";
/// Room for the largest group, with the longest names.
const LARGEST_PLAN: u64 = 4 << 20;

pub(super) struct Transfer<'a> {
    home: &'a Folder,
    name: OsString,
    folder: Folder,
    pub disposal: Disposal,
    /// These tell other daemons, and other tasks where there are no locks, that it is in use.
    _lock: File,
    _in_use: InUse,
    /// A copy could not be removed, and only this transfer's name leads to it.
    has_stray_copies: Cell<bool>,
}

/// The files that could not be moved, each with its error. They are still in the transfer.
pub(super) type Errors = BTreeMap<OsString, io::Error>;

impl<'a> Transfer<'a> {
    /// Whether the inbox has room for a transfer and its plan.
    pub fn fits_in(home: &Folder) -> io::Result<bool> {
        Ok(home.free_bytes()?.is_none_or(|free| free >= 256 << 10))
    }

    pub fn start(home: &'a Folder, disposal: Disposal) -> io::Result<Self> {
        let prefix = if disposal == Disposal::FailedFolder { TO_FAILED_FOLDER } else { TO_ARCHIVE };
        let name = OsString::from(format!("{prefix}{}", unique_id()));
        let _in_use = InUse::take(name.as_ref()).ok_or(io::ErrorKind::AlreadyExists)?;
        let folder = home.make_child(&name)?;
        let _lock = lock(home, &name)?.ok_or(io::ErrorKind::ResourceBusy)?;
        Ok(Self { home, folder, name, disposal, _lock, has_stray_copies: false.into(), _in_use })
    }

    /// The transfer that has this hidden name, if it is one that no task is working on.
    pub fn find(home: &'a Folder, name: &OsStr) -> io::Result<Option<Self>> {
        let has = |prefix: &str| name.as_bytes().starts_with(prefix.as_bytes());
        let disposal = if has(TO_ARCHIVE) { Disposal::Archive } else { Disposal::FailedFolder };
        let in_use =
            InUse::take(name.as_ref()).filter(|_| has(TO_ARCHIVE) || has(TO_FAILED_FOLDER));
        match in_use {
            Some(_in_use) if home.stat(name)?.is_some_and(|stat| stat.is_folder()) => {
                let (folder, name) = (home.child(name)?, name.to_owned());
                Ok(lock(home, &name)?.map(|_lock| Self {
                    home,
                    name,
                    folder,
                    disposal,
                    _lock,
                    has_stray_copies: false.into(),
                    _in_use,
                }))
            }
            _ => Ok(None),
        }
    }

    pub fn add(&self, claim: &Claim) -> io::Result<()> {
        claim.folder().move_new(&claim.name, &self.folder, &claim.input)
    }

    /// Puts a file that could not be moved back in the inbox, unless a newer one has its name, or
    /// its copy may have been renamed or is still to be removed. Then it stays, for a later try.
    pub fn give_back(&self, name: &OsStr) -> io::Result<bool> {
        let is_planned = self.read_plan()?.is_some_and(|(_, targets)| targets.contains_key(name));
        Ok(!is_planned
            && !self.has_stray_copies.get()
            && give_back(&self.folder, name, self.home, name)?)
    }

    /// Moves every file. `inbox_folder` is where the transfer lies below the inbox.
    pub fn complete(
        &self,
        archive: &ArchiveDir,
        inbox_folder: &Path,
        history: &History,
        cancel: &Cancel,
    ) -> io::Result<Errors> {
        let departures = &mut history.departures(inbox_folder);
        let slot = match self.read_plan()? {
            Some((path, targets)) => {
                let path = archive.prefix.join(path);
                let slot = archive.slot(path.clone(), archive.tree.make_folder(&path)?);
                self.finish_arrived(archive, &slot, &targets, departures)?;
                slot
            }
            None => archive.make_slot(inbox_folder)?,
        };
        self.copy_and_rename(archive, &slot, departures, cancel).inspect_err(|_| {
            self.files().iter().flatten().for_each(|name| self.remove_copy(&slot, name));
        })
    }

    fn copy_and_rename(
        &self,
        archive: &ArchiveDir,
        slot: &ArchiveSlot,
        departures: &mut Departures,
        cancel: &Cancel,
    ) -> io::Result<Errors> {
        let below_archive = slot.path.strip_prefix(&archive.prefix).unwrap_or(&slot.path);
        self.home.flush_moves()?;
        self.save_plan(below_archive, &BTreeMap::new())?;
        self.home.flush()?;

        let mut errors = Errors::new();
        let mut copied = self.copy_all(slot, cancel, &mut errors)?;
        let mut targets = BTreeMap::new();
        while !copied.is_empty() {
            let mut taken = BTreeSet::new();
            for name in &copied {
                let target = first_free_name(&slot.folder, name, |free| taken.contains(free))?;
                taken.insert(target.clone());
                targets.insert(name.clone(), target);
            }
            self.save_plan(below_archive, &targets)?;
            // What is left has lost its name to another writer, and gets the next.
            copied.retain(|name| {
                activity::note_progress();
                match slot.folder.move_new(&self.copy_name(name), &slot.folder, &targets[name]) {
                    Err(error) if error.kind() == io::ErrorKind::AlreadyExists => return true,
                    Err(error) => _ = errors.insert(name.clone(), error),
                    Ok(()) => {}
                }
                false
            });
        }
        errors.keys().for_each(|name| self.remove_copy(slot, name));
        let planned = targets.len();
        targets.retain(|name, _| !errors.contains_key(name));
        if targets.len() < planned {
            self.save_plan(below_archive, &targets)?;
        }
        archive.flush(slot)?;
        self.remove_arrived(slot, &Vec::from_iter(&targets), departures)?;
        Ok(errors)
    }

    /// Unlinks files, given with the names that their copies have.
    fn remove_arrived(
        &self,
        slot: &ArchiveSlot,
        arrived: &[(&OsString, &OsString)],
        departures: &mut Departures,
    ) -> io::Result<()> {
        let moves = arrived.iter().filter_map(|&(name, target)| {
            let inode = self.folder.stat(name).ok()??.inode();
            Some((name.as_os_str(), inode, Some(slot.full_path.join(target))))
        });
        // Collected first, so that a share that hangs does not hold the history's lock.
        departures.announce(Vec::from_iter(moves));
        arrived
            .iter()
            .try_for_each(|(name, _)| self.folder.remove(name).map(|()| departures.confirm(name)))
    }

    /// Unlinks the files whose copies were renamed before a crash.
    fn finish_arrived(
        &self,
        archive: &ArchiveDir,
        slot: &ArchiveSlot,
        targets: &BTreeMap<OsString, OsString>,
        departures: &mut Departures,
    ) -> io::Result<()> {
        archive.flush(slot)?;
        for (name, target) in targets {
            let Some((file, _)) = if_found(self.folder.open_file(name))? else { continue };
            // The copy and the target are one file if the crash came between a link and its unlink.
            let (copy, renamed) =
                (slot.folder.stat(&self.copy_name(name))?, slot.folder.stat(target)?);
            let is_renamed =
                copy.is_none_or(|copy| renamed.is_some_and(|file| file.is_same_file(&copy)));
            if is_renamed && slot.holds_copy(target, &file)? {
                slot.folder.remove(&self.copy_name(name))?;
                self.remove_arrived(slot, &[(name, target)], departures)?;
            }
        }
        Ok(())
    }

    /// Returns the files whose copies are on disk.
    fn copy_all(
        &self,
        slot: &ArchiveSlot,
        cancel: &Cancel,
        errors: &mut Errors,
    ) -> io::Result<Vec<OsString>> {
        let flusher = Flusher::default();
        let mut written = Vec::new();
        for name in self.files()? {
            let source = self.folder.open_file(&name);
            match source
                .and_then(|(file, _)| slot.copy_in(&file, &self.copy_name(&name), &flusher, cancel))
            {
                Ok(unflushed) => written.push((name, unflushed)),
                Err(error) => _ = errors.insert(name, error),
            }
        }
        let flushed = Flusher::flush_files(&Vec::from_iter(written.iter().map(|(_, write)| write)));
        let mut copied = Vec::new();
        for ((name, _), flushed) in written.into_iter().zip(flushed) {
            match flushed {
                Ok(()) => copied.push(name),
                Err(error) => _ = errors.insert(name, error),
            }
        }
        Ok(copied)
    }

    fn remove_copy(&self, slot: &ArchiveSlot, name: &OsStr) {
        if slot.folder.remove(&self.copy_name(name)).and_then(|()| slot.folder.flush()).is_err() {
            self.has_stray_copies.set(true);
        }
    }

    fn copy_name(&self, name: &OsStr) -> OsString {
        format!(".dropsolve-copy-{:016x}-{:016x}", name_hash(&self.name), name_hash(name)).into()
    }

    fn files(&self) -> io::Result<Vec<OsString>> {
        let is_input =
            |(name, kind): &(OsString, _)| *kind == EntryKind::File && is_plain_name(name);
        let entries: Vec<_> = self.folder.entries()?.collect::<io::Result<_>>()?;
        Ok(entries.into_iter().filter(is_input).map(|(name, _)| name).collect())
    }

    /// The folder below the archive, then each file's name and its copy's, each ended by a NUL.
    fn save_plan(&self, folder: &Path, targets: &BTreeMap<OsString, OsString>) -> io::Result<()> {
        let names = targets.iter().flat_map(|(name, target)| [name.as_os_str(), target]);
        let fields = [folder.as_os_str()].into_iter().chain(names);
        let bytes: Vec<u8> =
            fields.flat_map(|field| field.as_bytes().iter().copied().chain([0])).collect();
        self.folder.remove(NEXT_PLAN.as_ref())?;
        let mut file = self.folder.create(NEXT_PLAN.as_ref())?;
        file.write_all(&bytes).and_then(|()| file.sync_data())?;
        self.folder.rename(NEXT_PLAN.as_ref(), PLAN.as_ref())?;
        self.folder.flush()
    }

    fn read_plan(&self) -> io::Result<Option<(PathBuf, BTreeMap<OsString, OsString>)>> {
        let Some((file, _)) = if_found(self.folder.open_file(PLAN.as_ref()))? else {
            return Ok(None);
        };
        let mut bytes = Vec::new();
        File::take(file, LARGEST_PLAN).read_to_end(&mut bytes)?;
        let fields: Vec<_> = bytes.split(|&byte| byte == 0).map(OsStr::from_bytes).collect();
        let folder = PathBuf::from(fields[0]);
        let pairs =
            fields[1..].as_chunks().0.iter().map(|&[name, target]| (name.into(), target.into()));
        let targets: BTreeMap<OsString, OsString> = pairs.collect();
        // An uploader can write a plan too, so it must not lead out of the archive.
        let is_safe = folder
            .components()
            .all(|part| matches!(part, Component::Normal(name) if is_plain_name(name)))
            && targets.iter().all(|(name, target)| is_plain_name(name) && is_plain_name(target));
        Ok(is_safe.then_some((folder, targets)))
    }
}

impl Drop for Transfer<'_> {
    fn drop(&mut self) {
        // The plan must outlast the files: one that a power cut brought back would be copied again.
        if self.files().is_ok_and(|files| files.is_empty()) && self.folder.flush().is_ok() {
            [PLAN, NEXT_PLAN].iter().for_each(|name| _ = self.folder.remove(name.as_ref()));
            _ = self.home.remove_empty_child(&self.name);
        }
    }
}

/// `None` if another process has the folder locked.
fn lock(home: &Folder, name: &OsStr) -> io::Result<Option<File>> {
    let (folder, _) = home.open_file(name)?;
    Ok((!matches!(folder.try_lock(), Err(TryLockError::WouldBlock))).then_some(folder))
}

/// Whether an input could have this name.
fn is_plain_name(name: &OsStr) -> bool {
    name.as_bytes().first().is_some_and(|&first| first != b'.') && !name.as_bytes().contains(&b'/')
}
