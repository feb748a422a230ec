//! Where `batch` writes, and what it may replace there.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Pass;
use crate::config::Config;
use crate::error::Fatal;
use crate::migrate::note_first_use;
use crate::outbox::{
    Holder, Lock, Origin, Outbox, OutboxWriter, Run, STATE_FOLDER, UnfinishedBatch,
    has_state_folder, sweep,
};
use crate::pipeline::Reuse;
use crate::sys::{Links, MountGuard, Tree, make_last_part, real_path};
use crate::text::escape_path;

/// The folder that a batch's results go to.
pub(crate) struct Destination {
    pub root: PathBuf,
    /// Whether to replace files that may be the user's own.
    pub force: bool,
    pub reuse: Reuse,
}

impl Destination {
    /// The destination if there is no `--out`. The inbox's results go to the outbox. Another tree's
    /// go to a subfolder with the tree's name, numbered if that holds other results. With `claims`
    /// the subfolder is created, so that no other batch picks it.
    pub fn default_root(config: &Config, tree: &Path, claims: bool) -> Result<PathBuf, Fatal> {
        let real = real_path(tree);
        if real == real_path(&config.inbox) {
            return Ok(config.outbox.clone());
        }
        let name = tree.file_name().or(real.file_name()).unwrap_or_default().as_bytes();
        // Results in a hidden folder would not be found.
        let Some(start) = name.iter().position(|&byte| byte != b'.') else {
            return Err(Fatal::Refused(format!(
                "{} has no name to give its results' folder; use --out",
                escape_path(tree)
            )));
        };
        let (name, origin) = (OsStr::from_bytes(&name[start..]), Origin::Tree(real.clone()));
        let is_free = |root: &Path| {
            let real = real_path(root);
            let claim = || {
                make_last_part(&config.outbox).and_then(|()| make_last_part(&real)).ok()?;
                origin.claim(&real).ok()?
            };
            let host = host_in_outbox(config, &real).or_else(|| claims.then(claim)?);
            host.is_none_or(|host| host == origin) && !real.is_file()
        };
        let (mut root, mut number) = (config.outbox.join(name), 1);
        while !is_free(&root) {
            number += 1;
            root = config.outbox.join(name);
            root.as_mut_os_string().push(format!("-{number}"));
        }
        Ok(root)
    }

    /// Opens the destination for reading, without creating anything.
    pub(super) fn open(&self, pass: &Pass) -> Outbox {
        let real = real_path(&self.root);
        // The order of these tests matters: another shard makes the state folder before it writes
        // its first result.
        let is_ours =
            self.is_in_outbox(pass.config) || is_empty(&self.root) || has_state_folder(&self.root);
        // Results beside their inputs have to pass through the same links.
        let is_beside_inputs = real == real_path(&pass.selection.root);
        let links = if is_beside_inputs { pass.selection.links } else { Links::Refuse };
        let tree = Tree::new(&self.root, links).guarded_by(MountGuard::new(&real)).cached();
        let origin = Origin::Tree(real_path(&pass.selection.root));
        let mut outbox =
            Outbox::new((tree, &real), origin, pass.config, pass.selection.rules.clone());
        if let Some(host) = host_in_outbox(pass.config, &real) {
            outbox.presumed_host = host;
        }
        if self.reuse != Reuse::Nothing {
            outbox.reuses_since = self.unfinished_batch(pass).began();
        }
        outbox.spares_existing = !is_ours;
        outbox.input_tree =
            real_path(&pass.selection.root).strip_prefix(&real).ok().map(Path::to_owned);
        outbox.marks_results = !is_ours || outbox.input_tree.is_some();
        outbox
    }

    /// Creates the destination and opens it for writing. If it is the outbox, the returned lock
    /// keeps a daemon out until it is dropped.
    pub(super) fn open_for_writing(
        &self,
        pass: &Pass,
    ) -> Result<(Arc<OutboxWriter>, Option<Lock>), Fatal> {
        let (config, real) = (pass.config, real_path(&self.root));
        if self.is_in_outbox(config) {
            make_last_part(&config.outbox).map_err(Fatal::at("make the outbox", &config.outbox))?;
        }
        real.parent()
            .map_or(Ok(()), fs::create_dir_all)
            .and_then(|()| make_last_part(&real))
            .map_err(Fatal::at("make the folder", &self.root))?;

        let (outbox, unwritable) = (self.open(pass), || Fatal::at("write to", &self.root));
        if !outbox.spares_existing {
            outbox.tree.make_folder(STATE_FOLDER.as_ref()).map_err(unwritable())?;
        }
        let is_outbox = real == real_path(&config.outbox);
        let lock = is_outbox.then(|| Lock::take(&outbox.tree, Holder::Batch)).transpose()?;
        note_first_use(&outbox);
        if Run::any_crashed(&real) {
            sweep(&real, &pass.cancel);
        }
        let run = Arc::new(Run::start(&real).map_err(unwritable())?);
        let writer = OutboxWriter::new(self.forced(outbox), run);
        writer.outbox.note_origin();
        Ok((writer, lock))
    }

    pub(super) fn unfinished_batch(&self, pass: &Pass) -> UnfinishedBatch {
        let shard = pass.selection.shard.map_or((1, 1), |shard| (shard.index, shard.count));
        UnfinishedBatch::of(&self.root, shard)
    }

    /// Applies `--force`, under which even the user's own files are replaced.
    pub(super) fn forced(&self, mut outbox: Outbox) -> Outbox {
        outbox.spares_existing &= !self.force;
        outbox
    }

    fn is_in_outbox(&self, config: &Config) -> bool {
        real_path(&self.root).starts_with(real_path(&config.outbox))
    }
}

/// The host of a folder in the outbox, if it is known. `results` must have its links resolved.
fn host_in_outbox(config: &Config, results: &Path) -> Option<Origin> {
    let outbox = real_path(&config.outbox);
    if !results.starts_with(&outbox) {
        return None;
    } else if let Some(noted) = Origin::noted_for(results) {
        return Some(noted);
    } else if is_empty(results) || !results.is_dir() {
        return None;
    } else if results == outbox {
        // With no note, any tree may have been solved into the outbox. Only under a queue's config
        // is the host presumed.
        return Some(Origin::of_inbox(config)).filter(|origin| *origin == Origin::Queue);
    } else if has_state_folder(results) {
        // A batch made this folder, for a tree that is not known.
        return None;
    }
    let mut above = results.ancestors().take_while(|folder| folder.starts_with(&outbox));
    let noted = above.find_map(|folder| Some((Origin::noted_for(folder)?, folder)));
    let (host, folder) = noted.unwrap_or_else(|| (Origin::of_inbox(config), &outbox));
    Some(host.below(results.strip_prefix(folder).ok()?))
}

/// Whether it is a folder with nothing but a state folder in it.
fn is_empty(folder: &Path) -> bool {
    let is_state = |entry: fs::DirEntry| entry.file_name() == STATE_FOLDER;
    folder.read_dir().is_ok_and(|mut entries| entries.all(|entry| entry.is_ok_and(is_state)))
}
