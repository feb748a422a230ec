//! Moving inputs from the failed folder or the archive back to the inbox, for `dropsolve retry`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::InboxFolder;
use super::archive::{ArchiveDir, ArchiveFolder};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::Fatal;
use crate::history::{RecordOutcome, Segments};
use crate::input::InputPath;
use crate::sys::{Folder, Links, Stat, Tree, if_found, is_numbered};
use crate::text::{escape_path, spell_path, unspell_path};

/// A file in the failed folder or the archive.
pub(crate) struct RetiredInput {
    /// Below that folder.
    pub kept_as: InputPath,
    /// Below the inbox. The same as `kept_as` where the history does not know.
    pub delivered_as: InputPath,
    /// Of its record. Where the history does not know it is the ctime, which the move has set.
    pub time: SystemTime,
    /// Its record's place in the history.
    position: Option<usize>,
}

/// The folder for the inputs with one outcome, and the way from there to the inbox.
pub(crate) struct RetiredInputs<'a> {
    config: &'a Config,
    outcome: RecordOutcome,
    /// Among the config's four folders.
    index: usize,
    inbox: Tree,
    folder: ArchiveDir,
}

impl<'a> RetiredInputs<'a> {
    pub fn new(config: &'a Config, outcome: RecordOutcome) -> Self {
        let index = if outcome == RecordOutcome::Solved { 2 } else { 3 };
        let (inbox, path) = (Tree::new(&config.inbox, Links::Refuse), config.folders()[index]);
        let folder = ArchiveDir::new(&inbox, path, || Tree::new(path, Links::Refuse));
        Self { config, outcome, index, inbox, folder }
    }

    pub fn path(&self) -> &Path {
        self.config.folders()[self.index]
    }

    /// The one that got its result longest ago comes first.
    pub fn list(&self) -> Result<Vec<RetiredInput>, Fatal> {
        let mut inputs = self.walk().map_err(Fatal::at("list", self.path()))?;
        let real = self.config.real_folders();
        let is_shared = real.iter().filter(|&&other| other == real[self.index]).count() > 1;
        if !inputs.is_empty()
            && let Err(error) = self.look_up(&mut inputs, is_shared)
        {
            log::warn!("cannot read the history, so files keep their names: {error}");
        }
        // Markers and an editor's backups lie here too. In a folder that has other uses, only the
        // history tells which files have this outcome.
        let rules = self.config.rules(&self.config.inbox, &[]);
        inputs.retain(|input| {
            input.position.is_some()
                || !(is_shared || rules.excludes_file(input.kept_as.as_path()).is_some())
        });
        inputs.sort_by_key(|input| (input.position, input.time));
        Ok(inputs)
    }

    fn walk(&self) -> io::Result<Vec<RetiredInput>> {
        if if_found(self.folder.open(Path::new("")))?.is_none() {
            return Ok(Vec::new());
        }
        let real = self.config.real_folders();
        let entries = WalkDir::new(real[self.index]).min_depth(1).sort_by_file_name().into_iter();
        let entries = entries.filter_entry(|it| !it.is_hidden() && !real.contains(&it.path()));
        let mut inputs = Vec::new();
        for entry in entries {
            let entry = match entry {
                Err(error) if error.depth() > 0 => {
                    let path = escape_path(error.path().unwrap_or(self.path()));
                    match io::Error::from(error) {
                        error if error.kind() == io::ErrorKind::PermissionDenied => {
                            log::info!("left out {path}: you may not enter it");
                        }
                        error => _ = if_found(Err::<(), _>(error))?,
                    }
                    continue;
                }
                entry => entry?,
            };
            if let Some(stat) = Stat::of_entry(entry.path()).ok().filter(Stat::is_file) {
                let (kept_as, time) = (InputPath::new(entry.relative_path()), stat.changed());
                inputs.push(RetiredInput {
                    delivered_as: kept_as.clone(),
                    kept_as,
                    time,
                    position: None,
                });
            }
        }
        Ok(inputs)
    }

    /// The latest record of a name in the folder counts.
    fn look_up(&self, inputs: &mut [RetiredInput], has_both_outcomes: bool) -> io::Result<()> {
        let mut by_path: HashMap<PathBuf, _> = inputs
            .iter_mut()
            .map(|input| (spell_path(input.kept_as.as_path()).into(), input))
            .collect();
        let mut positions = 0..;
        Segments::of(Tree::new(&self.config.outbox, Links::Refuse)).for_each_record(|record| {
            if (record.outcome == self.outcome || has_both_outcomes)
                && let Some(input) = record.moved_below().and_then(|to| by_path.get_mut(&to))
            {
                let candidates =
                    [InputPath::new(unspell_path(record.input.as_bytes())), record.input];
                let delivered_as =
                    candidates.into_iter().find(|path| self.can_be_kept_as(path, &input.kept_as));
                input.delivered_as = delivered_as.unwrap_or_else(|| input.kept_as.clone());
                input.position = positions.next().filter(|_| record.outcome == self.outcome);
                input.time = record.time;
            }
            ControlFlow::Continue(())
        })
    }

    /// Whoever can write to the outbox can edit the history, so it may only take numbers away.
    fn can_be_kept_as(&self, delivered: &InputPath, kept: &InputPath) -> bool {
        let Ok(ArchiveFolder { folder, .. }) = self.folder.open(Path::new("")) else {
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
    pub fn is_taken(&self, input: &RetiredInput) -> io::Result<bool> {
        Ok(self.inbox.stat(input.delivered_as.as_path())?.is_some())
    }

    /// Fails with `AlreadyExists` if the name is taken.
    pub fn move_back(
        &self,
        RetiredInput { kept_as, delivered_as, .. }: &RetiredInput,
    ) -> io::Result<()> {
        let from = self.folder.open(kept_as.folder())?.folder;
        let home = InboxFolder::make(&self.config.inbox, delivered_as.folder())?;
        home.move_in(&from, kept_as.name(), delivered_as.name())?;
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
        (home, delivered_as): (&InboxFolder, &OsStr),
    ) -> io::Result<()> {
        let config = self.config;
        let Some((kept, name)) = config.marker_name(kept_as).zip(config.marker_name(delivered_as))
        else {
            return Ok(());
        };
        if !from.stat(&kept)?.is_some_and(|stat| stat.is_file()) {
            return home.make_empty_marker(&name);
        }
        let needs_it = |(other, _): (OsString, _)| {
            other != kept && config.marker_name(&other).as_ref() == Some(&kept)
        };
        if config.has_shared_markers() && from.entries()?.flatten().any(needs_it) {
            home.copy_in(&from.open_file(&kept)?.0, &Cancel::default())?.deliver(&name)
        } else if home.holds_copy(&name, &from.open_file(&kept)?.0)? {
            from.remove(&kept)
        } else {
            home.move_in(from, &kept, &name)
        }
    }
}
