//! The archive and the failed folder: they mirror the inbox's paths and never overwrite.

use std::ffi::{OsStr, OsString};
use std::fs::{File, Permissions};
use std::io::{self, Read};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::path::{Path, PathBuf};

use super::claim::Claim;
use super::{InputPath, Metered};
use crate::cancel::Cancel;
use crate::sys::{Folder, Links, NAME_MAX, Tree, cut_name, name_hash};

pub(super) struct Shelf {
    tree: Tree,
    /// The shelf's own path below the tree's root.
    prefix: PathBuf,
}

impl Shelf {
    pub fn new(path: &Path, inbox: &Path) -> Self {
        // Uploaders can plant links in the inbox, so a shelf in there is reached without following any.
        let below_inbox =
            path.strip_prefix(inbox).ok().filter(|below| !below.iter().any(|part| part == ".."));
        let (root, prefix) = below_inbox.map_or((path, Path::new("")), |below| (inbox, below));
        Self { tree: Tree::new(root, Links::Refuse), prefix: prefix.to_owned() }
    }

    /// Moves a claimed input onto the shelf.
    pub fn store(&self, claim: &Claim, path: &InputPath, cancel: &Cancel) -> io::Result<()> {
        let relative = self.prefix.join(path.folder());
        let target = self.tree.make_folder(&relative)?;
        // Two bind mounts of one device refuse a rename too, so only trying tells.
        match move_numbered(claim.folder(), &claim.name, &target, path.name()) {
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {}
            moved => return moved,
        }
        copy_numbered(claim, &target, path.name(), cancel)?;
        for folder in relative.ancestors() {
            self.tree.folder(folder)?.flush()?;
        }
        claim.folder().remove(&claim.name)
    }
}

fn move_numbered(from: &Folder, name: &OsStr, target: &Folder, wanted: &OsStr) -> io::Result<()> {
    loop {
        let free = numbered(wanted, first_free_number(target, wanted)?);
        match from.move_new(name, target, &free) {
            Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {}
            moved => return moved,
        }
    }
}

fn copy_numbered(
    claim: &Claim,
    target: &Folder,
    wanted: &OsStr,
    cancel: &Cancel,
) -> io::Result<()> {
    // The same name at each try, so that the retry after a crash clears a half-made copy.
    let temporary = OsString::from(format!(".dropsolve-copy-{:016x}", name_hash(wanted)));
    target.remove(&temporary)?;
    if is_copied(claim, target, wanted, cancel)? {
        return Ok(());
    }
    let (source, _) = claim.folder().open_file(&claim.name)?;
    copy(&source, &target.create(&temporary)?, cancel)
        .and_then(|()| move_numbered(target, &temporary, target, wanted))
        .inspect_err(|_| _ = target.remove(&temporary))
}

fn copy(source: &File, mut copy: &File, cancel: &Cancel) -> io::Result<()> {
    let metadata = source.metadata()?;
    // Not every file system keeps modes and times; the bytes are what must not be lost.
    _ = copy.set_permissions(Permissions::from_mode(metadata.mode() & 0o777));
    io::copy(
        &mut io::BufReader::with_capacity(1 << 17, Metered::new(source, u64::MAX, cancel)),
        &mut copy,
    )?;
    _ = copy.set_modified(metadata.modified()?);
    copy.sync_all()
}

/// Whether the newest file of this name is the claim's own copy, from a run that crashed before
/// it could unlink the claim.
fn is_copied(claim: &Claim, target: &Folder, wanted: &OsStr, cancel: &Cancel) -> io::Result<bool> {
    let Some(newest) = first_free_number(target, wanted)?.checked_sub(1) else { return Ok(false) };
    let newest = numbered(wanted, newest);
    let (source, stat) = claim.folder().open_file(&claim.name)?;
    if !target.stat(&newest)?.is_some_and(|copy| copy.is_file_like(&stat)) {
        return Ok(false);
    }
    let digest = |file: &mut dyn Read| Metered::new(file, u64::MAX, cancel).hashing().digest();
    Ok(digest(&mut &source)? == digest(&mut target.open_file(&newest)?.0)?)
}

/// Doubles, then halves, so a name that comes every minute does not cost a look at each old copy.
fn first_free_number(folder: &Folder, name: &OsStr) -> io::Result<u64> {
    let is_taken = |number| folder.stat(&numbered(name, number)).map(|stat| stat.is_some());
    let (mut low, mut free) = (0, 0);
    while free < u64::MAX / 2 && is_taken(free)? {
        (low, free) = (free + 1, free * 2 + 1);
    }
    while low < free {
        let middle = low.midpoint(free);
        if is_taken(middle)? { low = middle + 1 } else { free = middle }
    }
    Ok(free)
}

/// `a.tetris`, `a.1.tetris`, `a.2.tetris`: recognition reads the number as a case number.
fn numbered(name: &OsStr, number: u64) -> OsString {
    if number == 0 {
        return name.to_owned();
    }
    let name = name.as_encoded_bytes();
    let (stem, extension) = name.split_at(memchr::memrchr(b'.', name).unwrap_or(name.len()));
    let mut parts: Vec<_> = stem.split(|&byte| byte == b'.').collect();
    let number = number.to_string();
    parts.push(number.as_bytes());
    parts.extend(extension.get(1..));
    // The longest part is the least likely to be the one that tells the problem.
    let excess = (name.len() + 1 + number.len()).saturating_sub(NAME_MAX);
    if let Some(longest) =
        parts.iter_mut().max_by_key(|part| part.len()).filter(|part| part.len() > excess)
    {
        *longest = cut_name(longest, longest.len() - excess);
    }
    let whole = parts.join(&b'.');
    let start = whole.len().saturating_sub(NAME_MAX);
    OsString::from_vec(whole[start..].to_vec())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_number_goes_before_the_last_part_and_fits() {
        let long = format!("{}.tetris.txt", "n".repeat(244));
        let cut = format!("{}.tetris.12.txt", "n".repeat(241));
        for (name, expected) in [("a.tetris", "a.12.tetris"), ("notes", "notes.12"), (&long, &cut)]
        {
            assert_eq!(numbered(name.as_ref(), 12), expected);
        }
    }

    #[test]
    fn the_first_free_number_follows_the_taken_ones() {
        let scratch = tempfile::tempdir().unwrap();
        let folder = Folder::open(scratch.path(), Links::Refuse).unwrap();
        for taken in 0..40 {
            assert_eq!(first_free_number(&folder, "a.in".as_ref()).unwrap(), taken);
            folder.create(&numbered("a.in".as_ref(), taken)).unwrap();
        }
    }
}
