//! Moving failed inputs back to the inbox, for `dropsolve retry`. It needs no daemon and no lock,
//! since it only delivers files as any uploader would.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::ControlFlow;
use std::os::unix::fs::{MetadataExt, fchown};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use walkdir::WalkDir;

use super::archive::{ArchiveDir, ArchiveFolder};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::Fatal;
use crate::history::{RecordOutcome, Segments};
use crate::input::InputPath;
use crate::sys::hidden;
use crate::sys::{Access, Flusher, Folder, Links, Readers, Tree, if_found, is_numbered, unique_id};
use crate::text::{spell_path, unspell_path};

/// A file in the failed folder.
pub(crate) struct FailedInput {
    /// Below the failed folder.
    pub kept_as: InputPath,
    /// Below the inbox. The same as `kept_as` where the history does not know.
    pub delivered_as: InputPath,
    /// Its record's place in the history.
    position: Option<usize>,
}

/// The failed folder, and the way from there to the inbox.
pub(crate) struct FailedInputs<'a> {
    config: &'a Config,
    inbox: Tree,
    failed: ArchiveDir,
}

impl<'a> FailedInputs<'a> {
    pub fn new(config: &'a Config) -> Self {
        let inbox = Tree::new(&config.inbox, Links::Refuse);
        let failed =
            ArchiveDir::new(&inbox, &config.failed, || Tree::new(&config.failed, Links::Refuse));
        Self { config, inbox, failed }
    }

    /// The one that failed longest ago comes first.
    pub fn list(&self) -> Result<Vec<FailedInput>, Fatal> {
        let mut inputs = self.walk().map_err(Fatal::at("list", &self.config.failed))?;
        let [_, outbox, archive, failed] = self.config.real_folders();
        let is_shared = failed == archive || failed == outbox;
        if !inputs.is_empty()
            && let Err(error) = self.look_up(&mut inputs, is_shared)
        {
            log::warn!("cannot read the history, so files keep their names: {error}");
        }
        // Markers and an editor's backups lie here too. In a folder that has other uses, only the
        // history tells which files have failed.
        let rules = self.config.rules(&self.config.inbox, &[]);
        inputs.retain(|input| {
            input.position.is_some()
                || !(is_shared || rules.excludes_file(input.kept_as.as_path()).is_some())
        });
        inputs.sort_by_key(|input| input.position);
        Ok(inputs)
    }

    fn walk(&self) -> io::Result<Vec<FailedInput>> {
        if if_found(self.failed.open(Path::new("")))?.is_none() {
            return Ok(Vec::new());
        }
        let [_, outbox, archive, failed] = self.config.real_folders();
        let entries = WalkDir::new(failed).min_depth(1).sort_by_file_name().into_iter();
        let entries = entries
            .filter_entry(|entry| !entry.is_hidden() && ![outbox, archive].contains(&entry.path()));
        let mut inputs = Vec::new();
        for entry in entries {
            let entry = entry?;
            let path = InputPath::new(entry.relative_path());
            if entry.file_type().is_file() {
                inputs.push(FailedInput {
                    kept_as: path.clone(),
                    delivered_as: path,
                    position: None,
                });
            }
        }
        Ok(inputs)
    }

    /// The latest record of a name in the failed folder counts.
    fn look_up(&self, inputs: &mut [FailedInput], has_answered_ones: bool) -> io::Result<()> {
        let mut by_path: HashMap<PathBuf, _> = inputs
            .iter_mut()
            .map(|input| (spell_path(input.kept_as.as_path()).into(), input))
            .collect();
        let mut positions = 0..;
        Segments::of(Tree::new(&self.config.outbox, Links::Refuse)).for_each_record(|record| {
            // The failed folder itself may have been moved since, or be reached another way.
            let below_folder = |moved_to: String| {
                let parts: Vec<_> = Path::new(&moved_to).iter().collect();
                PathBuf::from_iter(&parts[parts.len().saturating_sub(record.input.depth() + 1)..])
            };
            if (record.outcome == RecordOutcome::Failed || has_answered_ones)
                && let Some(input) =
                    record.moved_to.and_then(|to| by_path.get_mut(&below_folder(to)))
            {
                let candidates =
                    [InputPath::new(unspell_path(record.input.as_bytes())), record.input];
                let delivered_as =
                    candidates.into_iter().find(|path| self.can_be_kept_as(path, &input.kept_as));
                input.delivered_as = delivered_as.unwrap_or_else(|| input.kept_as.clone());
                input.position =
                    positions.next().filter(|_| record.outcome == RecordOutcome::Failed);
            }
            ControlFlow::Continue(())
        })
    }

    /// Whoever can write to the outbox can edit the history, so it may only take numbers away.
    fn can_be_kept_as(&self, delivered: &InputPath, kept: &InputPath) -> bool {
        let Ok(ArchiveFolder { folder, .. }) = self.failed.open(Path::new("")) else {
            return false;
        };
        let (delivered, kept) = (delivered.as_path(), kept.as_path());
        let fits = |(delivered, kept): (&OsStr, &OsStr)| {
            !delivered.as_encoded_bytes().starts_with(b".")
                && is_numbered(kept, delivered, folder.name_limit_for(delivered))
        };
        delivered.iter().count() == kept.iter().count() && delivered.iter().zip(kept).all(fits)
    }

    /// Whether something in the inbox has the input's name.
    pub fn is_taken(&self, input: &FailedInput) -> io::Result<bool> {
        Ok(self.inbox.stat(input.delivered_as.as_path())?.is_some())
    }

    /// Fails with `AlreadyExists` if the name is taken.
    pub fn move_back(
        &self,
        FailedInput { kept_as, delivered_as, .. }: &FailedInput,
    ) -> io::Result<()> {
        let from = self.failed.open(kept_as.folder())?.folder;
        let folder = self.make_home(delivered_as.folder())?;
        let home = ArchiveFolder { path: delivered_as.folder().into(), folder };
        move_file(&from, kept_as.name(), &home, delivered_as.name())?;
        match self.bring_marker((&from, kept_as.name()), (&home, delivered_as.name())) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                log::warn!("{delivered_as}: cannot give it its marker: {error}");
            }
            _ => {}
        }
        Ok(())
    }

    /// Without a marker the input would wait for ever. An empty one was not kept, and is made anew.
    fn bring_marker(
        &self,
        (from, kept_as): (&Folder, &OsStr),
        (home, delivered_as): (&ArchiveFolder, &OsStr),
    ) -> io::Result<()> {
        let config = self.config;
        let Some((kept, name)) = config.marker_name(kept_as).zip(config.marker_name(delivered_as))
        else {
            return Ok(());
        };
        if !from.stat(&kept)?.is_some_and(|stat| stat.is_file()) {
            return home.folder.create(&name).map(drop);
        }
        let needs_it = |(other, _): (OsString, _)| {
            other != kept && config.marker_name(&other).as_ref() == Some(&kept)
        };
        if config.has_shared_markers() && from.entries()?.flatten().any(needs_it) {
            copy_file(from, &kept, home, &name)
        } else if home.holds_copy(&name, &from.open_file(&kept)?.0)? {
            from.remove(&kept)
        } else {
            move_file(from, &kept, home, &name)
        }
    }

    /// A folder that was pruned is made again, for the inbox's owner: root's would shut the daemon out.
    fn make_home(&self, path: &Path) -> io::Result<Arc<Folder>> {
        let mut folder = self.inbox.folder(Path::new(""))?;
        let owner = self.config.inbox.metadata()?;
        for name in path {
            let child = folder.make_child(name)?;
            if child.is_just_made() {
                folder.flush()?;
                _ = fchown(child.open_file(".".as_ref())?.0, Some(owner.uid()), Some(owner.gid()));
            }
            folder = Arc::new(child);
        }
        Ok(folder)
    }
}

fn move_file(
    from: &Folder,
    name: &OsStr,
    home: &ArchiveFolder,
    new_name: &OsStr,
) -> io::Result<()> {
    match from.move_new(name, &home.folder, new_name) {
        // The original goes only once the copy is on disk, so a crash can leave both, never neither.
        Err(error) if error.kind() == io::ErrorKind::CrossesDevices => {
            copy_file(from, name, home, new_name).and_then(|()| from.remove(name))
        }
        moved => moved,
    }
}

fn copy_file(
    from: &Folder,
    name: &OsStr,
    home: &ArchiveFolder,
    new_name: &OsStr,
) -> io::Result<()> {
    let (source, stat) = from.open_file(name)?;
    let readers = Readers::of_file((&source, &stat))?;
    let access = if readers.is_everyone() { Access::Usual } else { Access::Private(readers) };
    let copy = OsString::from(format!("{}{}", hidden::COPY, unique_id()));
    let unflushed =
        home.copy_in((&source, &access), &copy, &Flusher::default(), &Cancel::default())?;
    let publish = || {
        let (owner, (file, _)) = (source.metadata()?, home.folder.open_file(&copy)?);
        // Only root can, and root's own copy might be closed to the daemon.
        _ = fchown(file, Some(owner.uid()), Some(owner.gid()));
        Flusher::flush_files(&[&unflushed]).into_iter().collect::<io::Result<()>>()?;
        home.folder.move_new(&copy, &home.folder, new_name)
    };
    publish().inspect_err(|_| _ = home.folder.remove(&copy))?;
    home.folder.flush()
}
