//! Writing a result under a hidden name.

use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::compare::{Place, Plan, Source};
use super::label::OWNER;
use super::mark::mark_as_result;
use super::staged::Rename;
use super::{Body, CacheKey, CachedResult, Change, Effect, Existing, Outbox, Run, Staged};
use crate::activity;
use crate::engine::Solved;
use crate::error::{EnvError, Step};
use crate::input::{Input, InputPath};
use crate::outcome::InputErrorKind;
use crate::sys::{Flusher, Folder, Tree};

/// Which results must be on disk before they count as published.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Durability {
    None,
    /// Those that are written now.
    Written,
    /// Also those that had the right bytes already.
    All,
}

impl Durability {
    /// An input leaves the inbox only when its result is on disk, whatever `sync` says.
    fn required(outbox: &Outbox) -> Self {
        match (outbox.inputs_leave, outbox.style.sync) {
            (true, _) => Self::All,
            (false, true) => Self::Written,
            (false, false) => Self::None,
        }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct StageOptions<'a> {
    /// Labels a program's result, so that the program need not run again.
    pub cache_key: Option<&'a CacheKey>,
    /// Write even equal bytes: after a failed flush, their name may be only in memory.
    pub rewrite: bool,
    /// An earlier version of the file has been published since it came.
    pub is_known_delivery: bool,
    /// A copy of the outbox's tree that may have the result's folder open already.
    pub tree: Option<&'a Tree>,
}

/// Writes to an outbox.
pub(crate) struct OutboxWriter {
    pub outbox: Outbox,
    pub run: Arc<Run>,
    durability: Durability,
    flusher: Flusher,
    pub(super) publishing: Mutex<()>,
}

impl OutboxWriter {
    pub fn new(outbox: Outbox, run: Arc<Run>) -> Arc<Self> {
        let (durability, (flusher, publishing)) =
            (Durability::required(&outbox), Default::default());
        Arc::new(Self { outbox, run, durability, flusher, publishing })
    }

    /// Compares a verdict with the outbox, and writes its result under a hidden name if needed.
    pub fn stage(
        self: &Arc<Self>,
        input: &Input,
        solved: &Solved,
        options: StageOptions,
    ) -> Result<(Staged, Effect), EnvError> {
        let _activity = activity::begin(Step::Write, input.path.as_path());
        let source =
            if self.durability == Durability::All { Source::Disk } else { Source::PageCache };
        let stage = || {
            let folder =
                options.tree.unwrap_or(&self.outbox.tree).make_folder(input.path.folder())?;
            let place = Place {
                outbox: &self.outbox,
                folder: &folder,
                input,
                source,
                is_known_delivery: options.is_known_delivery,
            };
            let (effect, plan) = place.plan(solved)?;
            // A consumer may have taken the whole folder since it was opened.
            if options.tree.is_some()
                && (effect.change != Change::Unchanged || options.rewrite)
                && !self.outbox.tree.leads_to(input.path.folder(), &folder)
            {
                return Ok(None);
            }
            let is_conflict = effect.solved.fails_as(InputErrorKind::Conflict);
            let options =
                StageOptions { cache_key: options.cache_key.filter(|_| !is_conflict), ..options };
            let mut staged = self.nothing_staged(input.path);
            if let Some(plan) = plan {
                self.carry_out(plan, &place, effect.solved.outcome.is_err(), options, &mut staged)?;
            }
            staged.open_folder = staged.unflushed.is_none().then_some(folder);
            Ok(Some((staged, effect)))
        };
        match stage().map_err(|error| Step::Write.failed(error))? {
            Some(staged) => Ok(staged),
            None => self.stage(input, solved, StageOptions { tree: None, ..options }),
        }
    }

    /// Like `stage`, for a program's result that is in place.
    pub fn stage_cached(
        self: &Arc<Self>,
        input: &InputPath,
        CachedResult { effect, folder, file }: CachedResult,
    ) -> Result<(Staged, Effect), EnvError> {
        let mut staged = self.nothing_staged(input);
        self.keep_existing(&folder, file, &mut staged)
            .map_err(|error| Step::Flush.failed(error))?;
        Ok((staged, effect))
    }

    fn nothing_staged(self: &Arc<Self>, input: &InputPath) -> Staged {
        let (writer, input) = (Arc::clone(self), input.clone());
        Staged {
            writer,
            input,
            rename: None,
            opposite: None,
            unflushed: None,
            open_folder: None,
            temporaries: Vec::new(),
        }
    }

    fn carry_out(
        &self,
        plan: Plan,
        place: &Place,
        failed: bool,
        options: StageOptions,
        staged: &mut Staged,
    ) -> io::Result<()> {
        let Plan { name, body, occupant, equal, opposite, .. } = plan;
        let (outbox, folder, input) = (&self.outbox, place.folder, place.input.path);
        let owner = Some(input.name().as_encoded_bytes()).filter(|_| outbox.labels_owners);
        staged.opposite = opposite;
        if let Some(file) = equal.filter(|_| !options.rewrite) {
            let is_new_owner = |owner: &&[u8]| {
                outbox.read_label(&OWNER, &file, &input.sibling(&name)).as_deref() != Some(owner)
            };
            if let Some(owner) = owner.filter(is_new_owner) {
                outbox.write_label(&OWNER, &file, &input.sibling(&name), owner);
            }
            if let Some(key) = options.cache_key {
                outbox.label_as_cached(&file, input, key, body.digest()?);
                // Shows that the program ran again.
                _ = file.set_modified(SystemTime::now());
            }
            return self.keep_existing(folder, file, staged);
        }

        let unflushed = (self.durability != Durability::None)
            .then(|| self.flusher.register(folder))
            .transpose()?;
        let (temporary, is_folder) = (self.run.next_name(), matches!(body, Body::Folder(..)));
        staged.temporaries.push(temporary.clone());
        let file = body.write(folder, &temporary, unflushed.as_ref())?;
        if let Some(key) = options.cache_key {
            outbox.label_as_cached(&file, input, key, body.digest()?);
        }
        if outbox.marks_results && !failed && !is_folder {
            mark_as_result(&file, folder, &name, body.digest()?)?;
        }
        let lacks_owner = owner.is_some_and(|owner| !OWNER.set_on(&file, owner));
        let delivery_note = (outbox.style.existing == Existing::Number)
            .then(|| Outbox::delivery_note(place.input, &name, failed));
        staged.rename =
            Some(Rename { temporary, name, is_folder, occupant, lacks_owner, delivery_note });
        match unflushed {
            Some(unflushed) if is_folder => staged.unflushed = Some(unflushed.finish_including()),
            Some(unflushed) => staged.unflushed = Some(unflushed.finish_writing(file)?),
            // A share may report a full disk only on close, where Rust drops the error.
            None if !folder.is_local() && !is_folder => file.sync_data()?,
            None => {}
        }
        Ok(())
    }

    fn keep_existing(&self, folder: &Folder, file: File, staged: &mut Staged) -> io::Result<()> {
        let changes_a_name = self.durability == Durability::Written && staged.opposite.is_some();
        if self.durability == Durability::All || changes_a_name {
            staged.unflushed = Some(match file.metadata()?.is_dir() {
                // Comparing it has flushed what it holds.
                true => self.flusher.register(folder)?.finish_including(),
                false => self.flusher.adopt(folder, file)?,
            });
        }
        Ok(())
    }
}
