//! A result under its hidden name, and renaming it into place.

use std::ffi::{OsStr, OsString};
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::label::{OWNER, RUN};
use super::{OutboxWriter, Target};
use crate::error::{EnvError, Step};
use crate::input::InputPath;
use crate::sys::{Folder, Tree, Unflushed, if_found, locked};

/// A result that is ready to be published. Dropping it removes its temporary files.
pub(crate) struct Staged {
    writer: Arc<OutboxWriter>,
    pub(super) input: InputPath,
    /// The result's folder, relative to the outbox.
    folder: PathBuf,
    /// Its hidden name, and the one that it gets. `None` if the result has the right content
    /// already.
    pub(super) target: Option<(OsString, Target)>,
    pub(super) is_folder: bool,
    /// Another input may take its name before it is published.
    pub(super) is_contested: bool,
    /// The result of the opposite outcome, which has to go.
    pub(super) opposite: Option<OsString>,
    /// The file system has no extended attributes, so these two labels are still to be written.
    pub(super) owner_label: Option<Vec<u8>>,
    pub(super) run_label: Option<Vec<u8>>,
    pub(super) unflushed: Option<Unflushed>,
    /// The open folder, kept only if there is no flush to wait for. A queue of results that wait
    /// for a flush would hold too many descriptors.
    pub(super) open_folder: Option<Arc<Folder>>,
    /// The hidden names that are in use: the result's until it is published, then what it replaced.
    pub(super) temporaries: Vec<OsString>,
}

impl Staged {
    /// A result with nothing to write or remove yet.
    pub(super) fn new(writer: &Arc<OutboxWriter>, input: &InputPath, folder: &Path) -> Self {
        Self {
            writer: Arc::clone(writer),
            input: input.clone(),
            folder: folder.to_owned(),
            target: None,
            is_folder: false,
            is_contested: false,
            opposite: None,
            owner_label: None,
            run_label: None,
            unflushed: None,
            open_folder: None,
            temporaries: Vec::new(),
        }
    }

    /// The write that has to be flushed before the result is published.
    pub fn unflushed(&self) -> Option<&Unflushed> {
        self.unflushed.as_ref()
    }

    pub fn tree(&self) -> &Tree {
        &self.writer.outbox.tree
    }

    pub fn folder(&self) -> &Path {
        &self.folder
    }

    /// Makes the result visible. Returns false if it has to be staged again, because another input
    /// has taken its name, or a consumer its folder. `tree` is a copy of the outbox's that may have
    /// the folder open already.
    pub fn publish(&mut self, tree: Option<&Tree>) -> Result<bool, EnvError> {
        if self.target.is_none() && self.opposite.is_none() {
            return Ok(true);
        }
        let mut publish = || {
            let open = self.open_folder.take();
            let open = open.map_or_else(|| tree.unwrap_or(self.tree()).folder(&self.folder), Ok);
            let Some(folder) = if_found(open)? else { return Ok(false) };
            let target = self.target.as_ref().filter(|_| folder.is_on_network());
            let paths = target
                .map(|(temporary, it)| [temporary, &it.name].map(|name| self.folder.join(name)));
            // A result counts only if its folder is still in the outbox once the result is in it.
            let is_published = if_found(self.publish_in(&folder))? == Some(true)
                && self.tree().leads_to(&self.folder, &folder);
            if !is_published {
                // A server that went away may have renamed the result after all, and then the
                // result must not get a second name.
                if let Some([temporary, result]) = paths
                    && self.tree().stat(&temporary)?.is_none()
                    && self.tree().stat(&result)?.is_some()
                {
                    return Err(io::Error::other("the share did not confirm it"));
                }
                self.temporaries.drain(..).for_each(|name| _ = folder.remove_tree(&name));
            }
            Ok(is_published)
        };
        publish().map_err(|error| Step::Write.failed(error))
    }

    fn publish_in(&mut self, folder: &Folder) -> io::Result<bool> {
        let writer = Arc::clone(&self.writer);
        let outbox = &writer.outbox;
        let mount = self.is_contested.then(|| folder.mount_id()).transpose()?;
        let turn =
            mount.map(|mount| Arc::clone(locked(&writer.publishing).entry(mount).or_default()));
        let _one_at_a_time = turn.as_deref().map(locked);
        let mut reserved = None;
        if let Some((temporary, target)) = &mut self.target {
            // The folder may have been replaced since the result was staged in it.
            if (target.occupant.is_some() || self.opposite.is_some())
                && folder.stat(temporary)?.is_none()
            {
                return Ok(false);
            }
            if self.is_contested && (target.occupant.is_some() || self.owner_label.is_some()) {
                let (then, now) = (target.occupant, folder.stat(&target.name)?);
                if now.is_some_and(|now| {
                    then.is_none_or(|then| then.version().file != now.version().file)
                }) {
                    return Ok(false);
                }
                target.occupant = now;
            }
            if let Some(owner) = &self.owner_label {
                // Another process that wants the name must not put its label on this result.
                if self.is_contested && target.occupant.is_none() {
                    match folder.reserve_name(&target.name) {
                        Err(error) if error.kind() == io::ErrorKind::AlreadyExists => {
                            return Ok(false);
                        }
                        reservation => reserved = Some(reservation?),
                    }
                }
                outbox.write_label_file(&OWNER, &self.folder.join(&target.name), owner);
            }
        }
        if let Some(opposite) = self.opposite.take() {
            writer.remove_result(folder, &opposite)?;
        }
        let Some((temporary, Target { name, occupant })) = self.target.take() else {
            return Ok(true);
        };
        // A plain rename cannot replace a folder, or put one in a file's place.
        let swaps = occupant.is_some_and(|occupant| self.is_folder || occupant.is_folder());
        if !swaps || !folder.exchange(&temporary, &name)? {
            if swaps {
                self.temporaries.push(writer.hide_result(folder, &name)?);
            }
            let renamed = match outbox.spares_existing || (self.is_contested && occupant.is_none())
            {
                true if reserved.is_some() => folder.move_to_own_name(&temporary, folder, &name),
                true => folder.move_new(&temporary, folder, &name),
                false => folder.rename(&temporary, &name),
            };
            match renamed {
                Err(error) if error.kind() == io::ErrorKind::AlreadyExists && self.is_contested => {
                    return Ok(false);
                }
                renamed => renamed?,
            }
            self.temporaries.retain(|other| *other != temporary);
        }
        outbox.listings.add(&self.folder, &name);
        if let Some(label) = &self.run_label {
            outbox.write_label_file(&RUN, self.input.as_path(), label);
        }
        Ok(true)
    }
}

impl OutboxWriter {
    /// Gives a result a hidden name, so that nobody sees it half removed. Returns that name.
    pub(super) fn hide_result(&self, folder: &Folder, name: &OsStr) -> io::Result<OsString> {
        let hidden = self.run.next_name();
        match if_found(folder.rename(name, &hidden)) {
            // overlayfs cannot rename a folder of its lower layer, so that is removed where it is.
            Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
                // If a crash interrupts the removal, the rest must not pass for a cached result.
                RUN.set_on(&folder.open_file(name)?.0, b"");
                folder.remove_tree(name)?;
            }
            renamed => _ = renamed?,
        }
        Ok(hidden)
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        // What cannot be removed now is swept at the next start.
        for temporary in &self.temporaries {
            _ = self.tree().folder(&self.folder).and_then(|folder| folder.remove_tree(temporary));
        }
    }
}
