//! Taking an answered input out of the inbox: only the very version that was answered.

use std::io;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::claim::Claim;
use super::shelf::Shelf;
use super::{Digest, InputPath, Metered};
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
        if claim.exists()? {
            self.release(&claim, path)?;
        }
        let Some(before) = home.stat(path.name())? else { return Ok(Retired::Gone) };
        // Looking first spares a file in use from vanishing for a moment.
        if before.version() != receipt.version
            || writer_of(&home.open_file(path.name())?.0) == Writer::Present
        {
            return Ok(Retired::Changed);
        }
        if !claim.take()? {
            return Ok(Retired::Gone);
        }
        let retired = self.dispose(&claim, path, before, receipt, cancel);
        if !matches!(retired, Ok(Retired::Done)) && claim.exists()? {
            self.release(&claim, path)?;
        }
        retired
    }

    /// Undoes a claim that a crash left, if there is one.
    pub fn recover(&self, home: &Folder, path: &InputPath) -> io::Result<()> {
        let claim = Claim::prepare(home, path.name())?;
        if claim.exists()? { self.release(&claim, path) } else { Ok(()) }
    }

    fn dispose(
        &self,
        claim: &Claim,
        path: &InputPath,
        before: Stat,
        receipt: Receipt,
        cancel: &Cancel,
    ) -> io::Result<Retired> {
        if !is_what_was_answered(claim, before, receipt, cancel)? {
            return Ok(Retired::Changed);
        }
        match (receipt.failed, self.after) {
            (true, _) => self.failed.store(claim, path, cancel)?,
            (false, After::Delete) => claim.folder().remove(&claim.name)?,
            (false, _) => self.archive.store(claim, path, cancel)?,
        }
        Ok(Retired::Done)
    }

    /// Moves a claim back, or to the failed folder if its name is taken. Never deletes it.
    fn release(&self, claim: &Claim, path: &InputPath) -> io::Result<()> {
        if !claim.give_back()? {
            self.failed.store(claim, path, &Cancel::default())?;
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
    if receipt.digest.is_some()
        && Metered::new(&file, u64::MAX, cancel).hashing().digest()? != receipt.digest
    {
        return Ok(false);
    }
    Ok(writer_of(&file) != Writer::Present && Stat::of(&file)?.version() == claimed.version())
}
