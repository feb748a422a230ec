//! Where `batch` writes, and what it may replace there.

use std::path::{Path, PathBuf};

use super::Selection;
use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::Fatal;
use crate::outbox::{Holder, Lock, Outbox, Run, STATE_FOLDER, sweep};
use crate::sys::{Links, Tree, make_last_part, real_path};
use crate::text::escape_path;

pub(crate) struct Destination {
    pub root: PathBuf,
    pub dry_run: bool,
    /// Replace people's own files, and run programs again.
    pub force: bool,
}

impl Destination {
    /// The inbox goes to the outbox, and another tree to a folder of its own name in there.
    pub fn default_root(config: &Config, tree: &Path) -> Result<PathBuf, Fatal> {
        let real = real_path(tree);
        if real == real_path(&config.inbox) {
            return Ok(config.outbox.clone());
        }
        let name = tree.file_name().or(real.file_name());
        let unnamed = || {
            Fatal::Refused(format!(
                "{} has no name to give its results' folder; use --out",
                escape_path(tree)
            ))
        };
        Ok(config.outbox.join(name.ok_or_else(unnamed)?))
    }

    /// The lock, if there is one, keeps a daemon off the outbox for as long as it lives.
    pub(super) fn open(
        &self,
        config: &Config,
        selection: &Selection,
        cancel: &Cancel,
    ) -> Result<(Outbox, Option<Lock>), Fatal> {
        let (real, outbox) = (real_path(&self.root), real_path(&config.outbox));
        let is_in_outbox = real.starts_with(&outbox);
        if !self.dry_run {
            if is_in_outbox {
                make_last_part(&config.outbox)
                    .map_err(Fatal::at("make the outbox", &config.outbox))?;
            }
            real.parent()
                .map_or(Ok(()), std::fs::create_dir_all)
                .and_then(|()| make_last_part(&real))
                .map_err(Fatal::at("make the folder", &self.root))?;
        }
        // In this order: another shard marks the folder before it writes its first result.
        let is_empty = self.root.read_dir().is_ok_and(|mut entries| entries.next().is_none());
        let is_ours = is_in_outbox || is_empty || self.root.join(STATE_FOLDER).is_dir();

        // Results beside their inputs have to pass through the same links.
        let links =
            if real == real_path(&selection.root) { selection.links } else { Links::Refuse };
        let tree = Tree::new(&self.root, links).remembering();
        let (mut run, mut lock) = (None, None);
        if !self.dry_run {
            let unwritable = || Fatal::at("write to", &self.root);
            if is_empty {
                tree.note_empty().map_err(unwritable())?;
            }
            if is_ours {
                tree.make_folder(STATE_FOLDER.as_ref()).map_err(unwritable())?;
            }
            lock = (real == outbox).then(|| Lock::take(&tree, Holder::Batch)).transpose()?;
            if Run::any_crashed(&real) {
                sweep(&real, cancel);
            }
            run = Some(Run::start(&real).map_err(unwritable())?);
        }
        Ok((
            Outbox { tree, style: config.output, run, spares_existing: !is_ours && !self.force },
            lock,
        ))
    }
}
