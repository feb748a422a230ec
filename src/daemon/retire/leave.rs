//! One input's way out of the inbox: the checks, the claim and the move.

use std::io;

use super::archive::ArchiveSlot;
use super::claim::Claim;
use super::transfer::Transfer;
use super::{InUse, Retiree, Retirer, cannot_retire, stat_if_unchanged};
use crate::engine::Digest;
use crate::history::Departures;
use crate::input::Fingerprint;
use crate::pipeline::Abort;
use crate::sys::{Folder, Stat, Writer, check_space_for, writer_of};

pub(super) enum Moved {
    Out,
    IntoTransfer,
}

impl Retirer {
    pub(super) fn claim_and_move<'a>(
        &self,
        home: &'a Folder,
        Retiree { path, task, .. }: &Retiree,
        slot: Option<&ArchiveSlot>,
        transfer: &mut Option<Transfer<'a>>,
        departures: &mut Departures,
    ) -> Result<Moved, Abort> {
        let _in_use = InUse::take(path.as_path()).ok_or(Abort::Changed)?;
        let claim = Claim::prepare(home, path.name()).map_err(cannot_retire)?;
        self.recover_claim(home, &claim, path).map_err(cannot_retire)?;
        // A claim makes the file vanish for a moment, and giving it back makes a new version. So
        // whatever can be checked without one comes first.
        let before = stat_if_unchanged(home, path, task)?;
        if writer_of(&home.open_file(path.name()).map_err(Abort::unreadable)?.0) == Writer::Present
        {
            return Err(Abort::Changed);
        }
        let is_copied =
            slot.is_some_and(|slot| slot.folder.mount_id().ok() != home.mount_id().ok());
        if let Some(slot) = slot.filter(|_| is_copied) {
            check_space_for(&before, &slot.folder)
                .and_then(|()| slot.check_name(path.name()))
                .map_err(cannot_retire)?;
        }
        if !claim.take().map_err(cannot_retire)? {
            return Err(Abort::Gone);
        }
        let announce = &mut |to| departures.announce([(path.name(), task.input.inode, to)]);
        let mut move_on = || {
            if task.cancel.is_raised() || !self.is_what_was_answered(&claim, &before, task.input)? {
                return Ok(None);
            }
            if let Some(problem) = &task.problem {
                self.outbox.outbox.note_leaving(path, problem);
                // A copy may fail or be cut short, and the result is then still needed.
                if !is_copied {
                    self.outbox.outbox.forget_cached_result(path, problem);
                }
            }
            match slot {
                None => {
                    announce(None);
                    claim.remove().map(|()| Some(Moved::Out))
                }
                Some(slot) if let Some(link) = slot.link_to(&before, path.name())? => {
                    announce(Some(link));
                    claim.remove().map(|()| Some(Moved::Out))
                }
                Some(slot) if !task.copy && !is_copied && slot.move_in(&claim, announce)? => {
                    Ok(Some(Moved::Out))
                }
                Some(slot)
                    if let Some(archive) = self.archive_dir(task.disposal)
                        && !Transfer::fits_in(home)? =>
                {
                    archive
                        .copy_claim(slot, &claim, &self.stop, announce)
                        .map(|()| Some(Moved::Out))
                }
                Some(_) => {
                    let started =
                        transfer.take().map_or_else(|| Transfer::start(home, task.disposal), Ok)?;
                    transfer.insert(started).add(&claim).map(|()| Some(Moved::IntoTransfer))
                }
            }
        };
        let moved = move_on()
            .map_err(|error| self.error_or_stop(error))
            .and_then(|moved| moved.ok_or(Abort::Changed));
        if moved.is_err() && claim.exists().map_err(cannot_retire)? {
            self.release(home, &claim, path).map_err(cannot_retire)?;
        }
        moved
    }

    /// Whether the claim has the bytes that were answered, and no writer. Its version cannot tell,
    /// because the rename has changed its ctime.
    fn is_what_was_answered(
        &self,
        claim: &Claim,
        before: &Stat,
        answered: Fingerprint,
    ) -> io::Result<bool> {
        if !claim.folder().stat(&claim.name)?.is_some_and(|claimed| claimed.is_file_like(before)) {
            return Ok(false);
        }
        let (file, claimed) = claim.folder().open_file(&claim.name)?;
        if answered.digest.is_some() && Some(Digest::of(&file, &self.stop)?) != answered.digest {
            return Ok(false);
        }
        Ok(writer_of(&file) != Writer::Present && Stat::of(&file)?.version() == claimed.version())
    }
}
