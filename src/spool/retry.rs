//! Moving inputs from the failed folder or the archive back to the inbox, for `dropsolve retry`.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::io;
use std::ops::ControlFlow;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use walkdir::WalkDir;

use super::InboxFolder;
use crate::archive::{ArchiveDir, ArchiveFolder, name_beside};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::NameTemplate;
use crate::error::Fatal;
use crate::history::{RecordOutcome, Segments};
use crate::input::InputPath;
use crate::sys::{EntryKind, Folder, Links, Stat, Tree, if_found, is_numbered, without_number};
use crate::text::{escape_path, spell_path, unspell_path};

/// A file, or a folder that is one input, in the failed folder or the archive.
pub(crate) struct RetiredInput {
    /// Its path below the failed folder or the archive.
    pub kept_as: InputPath,
    /// Its original path below the inbox, or `kept_as` if the history does not know it.
    pub delivered_as: InputPath,
    /// The time of its record. Without a record it is the ctime, which the move has set.
    pub time: SystemTime,
    /// Its record's place in the history.
    position: Option<usize>,
    is_folder: bool,
}

/// The folder for the inputs with one outcome, and the way from there to the inbox.
pub(crate) struct RetiredInputs<'a> {
    config: &'a Config,
    outcome: RecordOutcome,
    /// The folder's index in `Config::folders`.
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

    /// Lists the inputs, the one with the oldest result first.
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
                || (!is_shared
                    && (input.is_folder || rules.excludes_file(input.kept_as.as_path()).is_none()))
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
        let mut entries = entries.filter_entry(|it| !it.is_hidden() && !real.contains(&it.path()));
        let mut inputs = Vec::new();
        while let Some(entry) = entries.next() {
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
            let Ok(stat) = Stat::of_entry(entry.path()) else { continue };
            let kept_as = InputPath::new(entry.relative_path());
            let delivered_as = match stat.kind() {
                EntryKind::File => Some(kept_as.clone()),
                EntryKind::Folder => {
                    self.name_as_input(&kept_as).inspect(|_| entries.skip_current_dir())
                }
                EntryKind::Link | EntryKind::Special => None,
            };
            let (time, is_folder) = (stat.changed(), stat.is_folder());
            inputs.extend(delivered_as.map(|delivered_as| RetiredInput {
                kept_as,
                delivered_as,
                time,
                position: None,
                is_folder,
            }));
        }
        Ok(inputs)
    }

    /// The path under which a problem takes this folder as one input, if any does. The number that
    /// archiving added may have to be removed.
    fn name_as_input(&self, kept_as: &InputPath) -> Option<InputPath> {
        let mut paths = without_number(kept_as.name()).map(|name| kept_as.sibling(&name));
        let is_taken =
            |path: &InputPath| self.config.catalogue.by_folder_path(path.as_path()).is_some();
        Some(kept_as.clone()).filter(is_taken).or_else(|| paths.find(is_taken))
    }

    /// Fills in each input's original path and time from the latest record that moved a file there.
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
                input.delivered_as = delivered_as.unwrap_or_else(|| input.delivered_as.clone());
                input.position = positions.next().filter(|_| record.outcome == self.outcome);
                input.time = record.time;
            }
            ControlFlow::Continue(())
        })
    }

    /// Whether `kept` is `delivered`, apart from added numbers. Whoever can write to the outbox can
    /// edit the history, so a record must not send a file anywhere else.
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

    /// The path of something in the inbox that is in the way of the input, its companions or its
    /// marker.
    pub fn taken_path(&self, input: &RetiredInput) -> io::Result<Option<InputPath>> {
        let companions =
            self.companions(input)?.into_iter().map(|it| input.delivered_as.sibling(&it.1));
        for path in [input.delivered_as.clone()].into_iter().chain(companions) {
            if self.inbox.stat(path.as_path())?.is_some() {
                return Ok(Some(path));
            }
        }
        Ok(self.in_the_way_of_marker(input)?.map(|name| input.delivered_as.sibling(&name)))
    }

    /// Another delivery's marker, which the input would take for its own, or else an unfinished
    /// file that the input's marker would release.
    fn in_the_way_of_marker(&self, input: &RetiredInput) -> io::Result<Option<OsString>> {
        let RetiredInput { kept_as, delivered_as, is_folder, .. } = input;
        let marker = self.config.marker.as_ref().filter(|_| !is_folder);
        let Some((marker, home)) = marker.zip(if_found(self.inbox.folder(delivered_as.folder()))?)
        else {
            return Ok(None);
        };
        let name = marker.expand(delivered_as.name());
        if let Some((found, _)) = home.open_if_file(&name)? {
            let from = self.folder.open(kept_as.folder())?;
            let kept = name_beside(&from.folder, marker, (kept_as.name(), delivered_as.name()));
            let differs = from.folder.stat(&kept)?.is_some() && !from.holds_copy(&kept, &found)?;
            return Ok(differs.then_some(name));
        } else if !self.config.has_shared_markers() {
            return Ok(None);
        }
        let rules = self.config.rules(&self.config.inbox, &[]);
        let waits_for_it = |(other, kind): &(OsString, EntryKind)| {
            *kind == EntryKind::File
                && marker.expand(other) == name
                && rules.excludes_file(delivered_as.sibling(other).as_path()).is_none()
        };
        Ok(home.entries()?.flatten().find(waits_for_it).map(|(other, _)| other))
    }

    /// The input's companions: the name that each has here, and the one that it gets in the inbox.
    fn companions(&self, input: &RetiredInput) -> io::Result<Vec<(OsString, OsString)>> {
        let RetiredInput { kept_as, delivered_as, .. } = input;
        if input.is_folder || self.config.catalogue.in_force().iter().all(|it| it.with.is_empty()) {
            return Ok(Vec::new());
        }
        let from = self.folder.open(kept_as.folder())?.folder;
        let file = from.open_file(kept_as.name())?.0;
        let problem = self.config.engine().problem_of(&file, delivered_as.as_path());
        let own_names = (kept_as.name(), delivered_as.name());
        let find = |name: &NameTemplate| {
            let mut names = name
                .spellings()
                .map(|it| (name_beside(&from, &it, own_names), it.expand(delivered_as.name())));
            names.find(|(kept, _)| from.stat(kept).is_ok_and(|found| found.is_some()))
        };
        Ok(problem.iter().flat_map(|problem| &problem.with).filter_map(find).collect())
    }

    /// Moves an input back with its companions and marker. Fails with `AlreadyExists` if a name is
    /// taken.
    pub fn move_back(&self, input: &RetiredInput) -> io::Result<()> {
        let RetiredInput { kept_as, delivered_as, .. } = input;
        let from = self.folder.open(kept_as.folder())?.folder;
        let home = InboxFolder::make(&self.config.inbox, delivered_as.folder())?;
        // The file comes last. If this is cut short, the next `retry` still finds it, and completes
        // the set.
        for (kept, name) in self.companions(input)? {
            home.move_in(&from, &kept, &name)?;
        }
        home.move_in(&from, kept_as.name(), delivered_as.name())?;
        if input.is_folder {
            return Ok(());
        }
        match self.bring_marker((&from, kept_as.name()), (&home, delivered_as.name())) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => {
                log::warn!("{delivered_as}: cannot give it its marker: {error}");
            }
            _ => {}
        }
        Ok(())
    }

    /// Gives the input its marker, without which it would wait for ever. An empty marker was not
    /// archived, so it is made anew.
    fn bring_marker(
        &self,
        (from, kept_as): (&Folder, &OsStr),
        (home, delivered_as): (&InboxFolder, &OsStr),
    ) -> io::Result<()> {
        let config = self.config;
        let Some(marker) = &config.marker else { return Ok(()) };
        let (kept, name) =
            (name_beside(from, marker, (kept_as, delivered_as)), marker.expand(delivered_as));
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
