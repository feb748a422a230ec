//! Writing a result under a hidden name, and renaming it into place.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Write};
use std::path::Path;
use std::sync::Arc;
use std::time::SystemTime;

use super::compare::{Plan, Source};
use super::{CacheKey, CachedResult, Change, Effect, Outbox, Run, Style};
use crate::activity;
use crate::engine::Solved;
use crate::error::{EnvError, Step};
use crate::input::{After, InputPath};
use crate::outcome::InputErrorKind;
use crate::sys::{Flusher, Folder, Tree, Unflushed};

/// Which results must be on disk before they count as published.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Durability {
    None,
    /// Those that are written now.
    Written,
    /// Also those that had the right bytes already.
    All,
}

impl Durability {
    /// An input leaves the inbox only when its result is on disk, whatever `sync` says.
    pub fn required(style: Style, after: After) -> Self {
        match (after, style.sync) {
            (After::Archive | After::Delete, _) => Self::All,
            (After::Keep, true) => Self::Written,
            (After::Keep, false) => Self::None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct StageOptions<'a> {
    /// Labels a program's result, so that the program need not run again.
    pub cache_key: Option<&'a CacheKey>,
    /// Write even equal bytes: after a failed flush, their name may be only in memory.
    pub rewrite: bool,
}

/// Writes to an outbox.
pub(crate) struct OutboxWriter {
    pub outbox: Outbox,
    pub run: Arc<Run>,
    durability: Durability,
    flusher: Flusher,
}

impl OutboxWriter {
    pub fn new(outbox: Outbox, run: Arc<Run>, durability: Durability) -> Arc<Self> {
        Arc::new(Self { outbox, run, durability, flusher: Flusher::default() })
    }

    /// Compares a verdict with the outbox, and writes its result under a hidden name if needed.
    pub fn stage(
        self: &Arc<Self>,
        input: &InputPath,
        solved: &Solved,
        options: StageOptions,
    ) -> Result<(Staged, Effect), EnvError> {
        let _activity = activity::begin(Step::Write, input.as_path());
        let source =
            if self.durability == Durability::All { Source::Disk } else { Source::PageCache };
        let stage = || {
            let folder = self.outbox.tree.make_folder(input.folder())?;
            let (effect, plan) = self.outbox.plan(&folder, input, solved, source)?;
            let is_conflict = effect.solved.fails_as(InputErrorKind::Conflict);
            let cache_key = options.cache_key.filter(|_| !is_conflict);
            let mut staged = self.nothing_staged(input);
            if let Some(plan) = plan {
                self.carry_out(plan, &folder, StageOptions { cache_key, ..options }, &mut staged)?;
            }
            Ok((staged, effect))
        };
        stage().map_err(|error| Step::Write.failed(error))
    }

    /// Like `stage`, for a program's result that is in place.
    pub fn stage_cached(
        self: &Arc<Self>,
        input: &InputPath,
        CachedResult { solved, folder, file }: CachedResult,
    ) -> Result<(Staged, Effect), EnvError> {
        let mut staged = self.nothing_staged(input);
        self.keep_existing(&folder, file, &mut staged)
            .map_err(|error| Step::Flush.failed(error))?;
        Ok((staged, Effect { solved, change: Change::Unchanged }))
    }

    fn nothing_staged(self: &Arc<Self>, input: &InputPath) -> Staged {
        let (writer, input) = (Arc::clone(self), input.clone());
        Staged { writer, input, rename: None, opposite: None, unflushed: None }
    }

    fn carry_out(
        &self,
        Plan { name, bytes, equal, opposite }: Plan,
        folder: &Folder,
        options: StageOptions,
        staged: &mut Staged,
    ) -> io::Result<()> {
        staged.opposite = opposite;
        let label = |file: &File, input: &InputPath| {
            options.cache_key.inspect(|key| self.outbox.label(file, input, key, &bytes));
        };
        if let Some(file) = equal.filter(|_| !options.rewrite) {
            label(&file, &staged.input);
            if options.cache_key.is_some() {
                // Shows that the program ran again.
                _ = file.set_modified(SystemTime::now());
            }
            return self.keep_existing(folder, file, staged);
        }
        let unflushed =
            (self.durability != Durability::None).then(|| self.flusher.register(folder));
        let (unflushed, temporary) = (unflushed.transpose()?, self.run.next_name());
        let mut file = folder.create(&temporary)?;
        staged.rename = Some((temporary, name));
        file.write_all(&bytes)?;
        label(&file, &staged.input);
        match unflushed {
            Some(unflushed) => staged.unflushed = Some(unflushed.finish_writing(file)?),
            // A share may report a full disk only on close, where Rust drops the error.
            None if !folder.is_local() => file.sync_data()?,
            None => {}
        }
        Ok(())
    }

    fn keep_existing(&self, folder: &Folder, file: File, staged: &mut Staged) -> io::Result<()> {
        let changes_a_name = self.durability == Durability::Written && staged.opposite.is_some();
        if self.durability == Durability::All || changes_a_name {
            staged.unflushed = Some(self.flusher.adopt(folder, file)?);
        }
        Ok(())
    }
}

/// A result that is ready to be published. Dropping it removes its temporary file.
pub(crate) struct Staged {
    writer: Arc<OutboxWriter>,
    input: InputPath,
    /// The temporary file's name and the result's. `None` if the result has the right bytes.
    rename: Option<(OsString, OsString)>,
    /// The opposite verdict's file, which has to go.
    opposite: Option<OsString>,
    unflushed: Option<Unflushed>,
}

impl Staged {
    /// The write that has to be flushed before the result is published.
    pub fn unflushed(&self) -> Option<&Unflushed> {
        self.unflushed.as_ref()
    }

    pub fn tree(&self) -> &Tree {
        &self.writer.outbox.tree
    }

    pub fn folder(&self) -> &Path {
        self.input.folder()
    }

    /// Makes the result visible in place of the input's earlier verdict.
    pub fn publish(&mut self) -> Result<(), EnvError> {
        if self.rename.is_none() && self.opposite.is_none() {
            return Ok(());
        }
        let renamed = self.tree().folder(self.folder()).and_then(|folder| {
            self.opposite.iter().try_for_each(|opposite| folder.remove(opposite))?;
            match &self.rename {
                Some((from, to)) if self.writer.outbox.spares_existing => {
                    folder.move_new(from, &folder, to)
                }
                Some((from, to)) => folder.rename(from, to),
                None => Ok(()),
            }
        });
        renamed.map(|()| self.rename = None).map_err(|error| Step::Write.failed(error))
    }
}

impl Drop for Staged {
    fn drop(&mut self) {
        if let Some((temporary, _)) = &self.rename {
            // What cannot be removed now is swept at the next start.
            _ = self.tree().folder(self.folder()).and_then(|folder| folder.remove(temporary));
        }
    }
}
