//! Where `batch` writes, and what it may replace there.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Pass;
use crate::config::Config;
use crate::error::Fatal;
use crate::input::After;
use crate::outbox::{
    Holder, Lock, Outbox, OutboxWriter, Run, STATE_FOLDER, has_state_folder, sweep,
};
use crate::pipeline::Reuse;
use crate::sys::{Links, MountGuard, Tree, make_last_part, real_path};
use crate::text::escape_path;

/// The folder that a batch's results go to.
pub(crate) struct Destination {
    pub root: PathBuf,
    /// Replace people's own files.
    pub force: bool,
    pub reuse: Reuse,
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

    /// Makes nothing.
    pub(super) fn open(&self, pass: &Pass) -> Outbox {
        let real = real_path(&self.root);
        // In this order: another shard marks the folder before it writes its first result.
        let is_ours =
            self.is_in_outbox(pass.config) || self.is_empty() || has_state_folder(&self.root);
        // Results beside their inputs have to pass through the same links.
        let is_beside_inputs = real == real_path(&pass.selection.root);
        let links = if is_beside_inputs { pass.selection.links } else { Links::Refuse };
        let tree = Tree::new(&self.root, links).guarded_by(MountGuard::new(&real)).cached();
        let mut outbox = Outbox::new(
            tree,
            pass.config.output,
            After::Keep,
            &pass.engine.catalogue,
            pass.selection.rules.clone(),
        );
        outbox.spares_existing = !is_ours;
        outbox.input_tree =
            real_path(&pass.selection.root).strip_prefix(&real).ok().map(Path::to_owned);
        outbox.marks_results = !is_ours || outbox.input_tree.is_some();
        outbox
    }

    /// The lock, if there is one, keeps a daemon off the outbox for as long as it lives.
    pub(super) fn open_for_writing(
        &self,
        pass: &Pass,
    ) -> Result<(Arc<OutboxWriter>, Option<Lock>), Fatal> {
        let (config, real) = (pass.config, real_path(&self.root));
        if self.is_in_outbox(config) {
            make_last_part(&config.outbox).map_err(Fatal::at("make the outbox", &config.outbox))?;
        }
        real.parent()
            .map_or(Ok(()), std::fs::create_dir_all)
            .and_then(|()| make_last_part(&real))
            .map_err(Fatal::at("make the folder", &self.root))?;

        let (outbox, unwritable) = (self.open(pass), || Fatal::at("write to", &self.root));
        if self.is_empty() {
            outbox.tree.note_empty().map_err(unwritable())?;
        }
        if !outbox.spares_existing {
            outbox.tree.make_folder(STATE_FOLDER.as_ref()).map_err(unwritable())?;
        }
        let is_outbox = real == real_path(&config.outbox);
        let lock = is_outbox.then(|| Lock::take(&outbox.tree, Holder::Batch)).transpose()?;
        if Run::any_crashed(&real) {
            sweep(&real, &pass.cancel);
        }
        let run = Arc::new(Run::start(&real).map_err(unwritable())?);
        Ok((OutboxWriter::new(self.forced(outbox), run), lock))
    }

    /// With `--force`, even people's own files are replaced.
    pub(super) fn forced(&self, mut outbox: Outbox) -> Outbox {
        outbox.spares_existing &= !self.force;
        outbox
    }

    fn is_in_outbox(&self, config: &Config) -> bool {
        real_path(&self.root).starts_with(real_path(&config.outbox))
    }

    fn is_empty(&self) -> bool {
        self.root.read_dir().is_ok_and(|mut entries| entries.next().is_none())
    }
}
