//! Taking an answered input out of the inbox: only the very version that was answered.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::shelf::Shelf;
use super::{Digest, InputPath};
use crate::cancel::Cancel;
use crate::sys::{Folder, Stat, Version, Writer, writer_of};

/// What the daemon does with an answered input.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum After {
    #[default]
    Keep,
    Archive,
    Delete,
}

/// What is known of the input that a result on disk belongs to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Receipt {
    pub version: Version,
    /// `None` under `keep`, and for an input that failed without being read.
    pub digest: Option<Digest>,
    pub failed: bool,
}

impl Receipt {
    /// Retiring one hard link moves the ctime of the others, so the digest decides where there is
    /// one.
    fn may_be_for(&self, version: Version) -> bool {
        self.version == version || (self.digest.is_some() && self.version.file == version.file)
    }

    /// Whether the two are for the same bytes of the same file, as far as is known.
    pub fn repeats(&self, earlier: &Self) -> bool {
        (self.version.file, self.digest) == (earlier.version.file, earlier.digest)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Retired {
    Done,
    /// It is not the version that was answered, and is still in the inbox.
    Changed,
    Gone,
}

pub(crate) struct Retirement {
    after: After,
    archive: Shelf,
    failed: Shelf,
}

impl Retirement {
    pub fn new(after: After, inbox: &Path, archive: &Path, failed: &Path) -> Self {
        Self { after, archive: Shelf::new(archive, inbox), failed: Shelf::new(failed, inbox) }
    }

    /// Whether answered inputs leave the inbox.
    pub fn takes_inputs(&self) -> bool {
        self.after != After::Keep
    }

    pub fn retire(
        &self,
        home: &Folder,
        path: &InputPath,
        receipt: Receipt,
        cancel: &Cancel,
    ) -> io::Result<Retired> {
        let claim = Claim::prepare(home, path.name())?;
        self.clear(&claim, path)?;
        // A claim makes the file vanish for a moment, and giving it back makes a new version. So
        // whatever can be checked without one comes first.
        let Some(before) = home.stat(path.name())? else { return Ok(Retired::Gone) };
        if !receipt.may_be_for(before.version())
            || writer_of(&home.open_file(path.name())?.0) == Writer::Present
        {
            return Ok(Retired::Changed);
        }
        let room = match (receipt.failed, self.after) {
            (true, _) => Some(self.failed.make_room(path)?),
            (false, After::Delete) => None,
            (false, _) => Some(self.archive.make_room(path)?),
        };
        if !claim.take()? {
            return Ok(Retired::Gone);
        }
        let retired =
            is_what_was_answered(&claim, before, receipt, cancel).and_then(|is_it| match room {
                _ if !is_it => Ok(Retired::Changed),
                Some(room) => room.store(&claim, cancel).map(|()| Retired::Done),
                None => claim.folder().remove(&claim.name).map(|()| Retired::Done),
            });
        if !matches!(retired, Ok(Retired::Done)) && claim.exists()? {
            self.release(&claim, path)?;
        }
        retired
    }

    /// Deals with a claim that a crash left, if there is one.
    pub fn recover(&self, home: &Folder, path: &InputPath) -> io::Result<()> {
        self.clear(&Claim::prepare(home, path.name())?, path)
    }

    fn clear(&self, claim: &Claim, path: &InputPath) -> io::Result<()> {
        // A shelf that cannot be read must not keep the claim from going back.
        let is_finished_on = |shelf: &Shelf| shelf.finish_copy(claim, path).unwrap_or(false);
        if !claim.exists()? || is_finished_on(&self.archive) || is_finished_on(&self.failed) {
            return Ok(());
        }
        self.release(claim, path)
    }

    /// Moves a claim back, or to the failed folder if its name is taken. Never deletes it.
    fn release(&self, claim: &Claim, path: &InputPath) -> io::Result<()> {
        if !claim.give_back()? {
            self.failed.make_room(path)?.store(claim, &Cancel::default())?;
            log::warn!(
                "{path}: a newer file took its name; the earlier one is in the failed folder"
            );
        }
        Ok(())
    }
}

/// The rename changed the ctime, so the bytes decide.
fn is_what_was_answered(
    claim: &Claim,
    before: Stat,
    receipt: Receipt,
    cancel: &Cancel,
) -> io::Result<bool> {
    if !claim.folder().stat(&claim.name)?.is_some_and(|claimed| claimed.is_file_like(&before)) {
        return Ok(false);
    }
    let (file, claimed) = claim.folder().open_file(&claim.name)?;
    if receipt.digest.is_some() && Digest::of(&file, cancel)? != receipt.digest {
        return Ok(false);
    }
    Ok(writer_of(&file) != Writer::Present && Stat::of(&file)?.version() == claimed.version())
}
