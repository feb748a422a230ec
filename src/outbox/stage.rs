//! Writing a result under a hidden name.

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::Path;
use std::sync::{Arc, Mutex};
use std::time::SystemTime;

use super::compare::Plan;
use super::label::{OWNER, RUN};
use super::mark::mark_as_result;
use super::owner::ResultFolder;
use super::{Body, Change, Effect, Origin, Outbox, Run, RunKey, Staged, Target};
use crate::activity;
use crate::engine::{Problem, Solved};
use crate::error::{EnvError, Step};
use crate::input::{Input, InputPath};
use crate::outcome::InputErrorKind;
use crate::sys::{Access, Flusher, Folder, Stamp, Stat, Tree, check_written, if_found, pin_mtime};

#[derive(Clone, Copy)]
pub(crate) struct StageOptions<'a> {
    /// What the input's permissions ask for.
    pub access: &'a Access,
    /// Labels a program's result, so that the program need not run again.
    pub run_key: Option<RunKey>,
    /// Write the result even if it is unchanged: after a failed flush, its name may not be on disk.
    pub rewrite: bool,
    /// A copy of the outbox's tree that may have the result's folder open already.
    pub tree: Option<&'a Tree>,
}

/// Writes to an outbox.
pub(crate) struct OutboxWriter {
    pub outbox: Outbox,
    pub run: Arc<Run>,
    flusher: Flusher,
    /// Locks under which contested names are published. Each mount has its own, so that a hung
    /// share delays only its own results.
    pub(super) publishing: Mutex<HashMap<u64, Arc<Mutex<()>>>>,
}

impl OutboxWriter {
    pub fn new(outbox: Outbox, run: Arc<Run>) -> Arc<Self> {
        let outbox = Outbox { is_written_to: true, listings: Arc::clone(&run.listings), ..outbox };
        Arc::new(Self { outbox, run, flusher: Flusher::default(), publishing: Mutex::default() })
    }

    /// Stages the result of an input that stays. It compares the outcome with the outbox, and
    /// writes under a hidden name only if needed.
    pub fn stage(
        self: &Arc<Self>,
        input: &Input,
        solved: &Solved,
        options: StageOptions,
    ) -> Result<(Staged, Effect), EnvError> {
        let _activity = activity::begin(Step::Write, input.path.as_path());
        let (path, access) = (input.path.folder(), &self.outbox.style.access(options.access));
        let stage = || {
            if solved.has_no_result() {
                let removed = if self.outbox.spares_existing {
                    Ok(())
                } else {
                    self.remove_results(input, &[])
                };
                return removed.map(|()| {
                    Some((self.nothing_staged(input.path), Effect::without_result(solved)))
                });
            }
            let folder = options.tree.unwrap_or(&self.outbox.tree).make_folder_for(path, access)?;
            let (effect, plan) = self.outbox.plan(&folder, input, solved)?;
            // A consumer may have taken the whole folder since it was opened.
            if options.tree.is_some()
                && (effect.change != Change::Unchanged || options.rewrite)
                && !self.outbox.tree.leads_to(path, &folder)
            {
                return Ok(None);
            }
            let is_conflict = effect.solved.fails_as(InputErrorKind::Conflict);
            let options = StageOptions {
                run_key: options.run_key.filter(|_| !is_conflict),
                access,
                ..options
            };
            let mut staged = Staged::new(self, input.path, path);
            if let Some(plan) = plan {
                let results = self.outbox.result_folder((&folder, path), &self.outbox.origin)?;
                staged.is_contested = results.labels_owners;
                self.carry_out(plan, &results, options, &mut staged)?;
            }
            staged.open_folder = staged.unflushed.is_none().then_some(folder);
            Ok(Some((staged, effect)))
        };
        match stage().map_err(|error| Step::Write.failed(error))? {
            Some(staged) => Ok(staged),
            None => self.stage(input, solved, StageOptions { tree: None, ..options }),
        }
    }

    /// Stages a job's result in `folder`, which lies at `path`. The result is always flushed, since
    /// the input then leaves the inbox. `opposite` is removed when the result is published.
    pub fn stage_for_job(
        self: &Arc<Self>,
        (folder, path): (&Folder, &Path),
        input: &InputPath,
        (target, opposite): (Target, Option<OsString>),
        body: (&Body, &Access),
    ) -> io::Result<(Staged, Stamp)> {
        let mut staged = Staged::new(self, input, path);
        (staged.opposite, staged.is_contested) = (opposite, true);
        let results = self.outbox.result_folder((folder, path), &Origin::Queue)?;
        let stamp =
            self.write(&results, target, body, true, &mut staged, |file, _| Stamp::of(file))?;
        Ok((staged, stamp))
    }

    /// Makes a cached result follow its input's permissions, which may have changed since the run.
    pub fn update_access(
        &self,
        input: &InputPath,
        effect: &Effect,
        access: &Access,
    ) -> Result<(), EnvError> {
        let update = |(name, _): &(OsString, u64)| {
            let access = self.outbox.style.access(access);
            let folder = self.outbox.tree.make_folder_for(input.folder(), &access)?;
            let found = if_found(folder.open_file(name))?;
            found.map_or(Ok(()), |(file, stat)| access.update(&folder, name, (&file, &stat)))
        };
        effect.result.as_ref().map_or(Ok(()), update).map_err(|error| Step::Write.failed(error))
    }

    /// An empty [`Staged`], for an input whose result is already in place.
    pub fn nothing_staged(self: &Arc<Self>, input: &InputPath) -> Staged {
        Staged::new(self, input, input.folder())
    }

    /// Removes the result of an input that stays, whichever of these problems it was for.
    pub fn remove_results(&self, input: &Input, problems: &[Arc<Problem>]) -> io::Result<()> {
        let (outbox, path, name) = (&self.outbox, input.path.folder(), input.path.name());
        let Some(folder) = if_found(outbox.tree.folder(path))? else { return Ok(()) };
        let answers =
            problems.iter().map(|problem| outbox.style.answer_name(input.naming(), Some(problem)));
        for wanted in answers.chain([outbox.style.failure_name(name)]) {
            if let Some(result) = outbox.removable_result((&folder, path), &wanted, input)? {
                self.remove_result(&folder, &result).and_then(|()| folder.flush())?;
            }
        }
        Ok(())
    }

    /// Removes a result in one step, so that nobody sees it half removed.
    pub fn remove_result(&self, folder: &Folder, name: &OsStr) -> io::Result<()> {
        folder.remove_tree(&self.hide_result(folder, name)?)
    }

    fn carry_out(
        &self,
        Plan { target, body, equal, opposite, is_answer, .. }: Plan,
        results: &ResultFolder,
        options: StageOptions,
        staged: &mut Staged,
    ) -> io::Result<()> {
        let (outbox, folder, input) = (&self.outbox, results.folder, staged.input.clone());
        let run_label = options.run_key.map(|key| body.digest().map(|digest| key.label(digest)));
        let run_label = run_label.transpose()?;
        staged.opposite = opposite;
        // An equal result that is too open, and cannot be changed, is written again.
        let has_access = |file: &File| {
            let update = |stat| options.access.update(folder, &target.name, (file, &stat));
            outbox.spares_existing || Stat::of(file).and_then(update).is_ok()
        };
        let Some(file) = equal.filter(|file| !options.rewrite && has_access(file)) else {
            let (flushes, name) = (outbox.style.sync || body.is_folder(), target.name.clone());
            return self.write(
                results,
                target,
                (&body, options.access),
                flushes,
                staged,
                |file, staged| {
                    staged.run_label = run_label.filter(|label| !RUN.set_on(file, label));
                    let digest =
                        if outbox.marks_results && is_answer { body.digest()? } else { None };
                    digest.map_or(Ok(()), |digest| mark_as_result(file, folder, &name, digest))
                },
            );
        };
        if results.labels_owners && !outbox.spares_existing {
            let (result, owner) =
                (results.path.join(&target.name), results.label_to_write(input.name())?);
            if outbox.read_label(&OWNER, &file, &result).as_ref() != Some(&owner) {
                outbox.write_label(&OWNER, &file, &result, &owner);
            }
        }
        if let Some(label) = run_label {
            outbox.write_label(&RUN, &file, input.as_path(), &label);
            // Shows that the program ran again, unless the program chose the time.
            _ = file.set_modified(body.given_mtime().unwrap_or_else(SystemTime::now));
        }
        // The removal of the opposite result has to be flushed.
        if outbox.style.sync && staged.opposite.is_some() {
            staged.unflushed = Some(self.flusher.register(folder)?.finish_including());
        }
        Ok(())
    }

    /// Writes the body under a hidden name, and calls `finish` while that file or folder is still
    /// open.
    fn write<T>(
        &self,
        results: &ResultFolder,
        target: Target,
        (body, access): (&Body, &Access),
        flushes: bool,
        staged: &mut Staged,
        finish: impl FnOnce(&File, &mut Staged) -> io::Result<T>,
    ) -> io::Result<T> {
        let folder = results.folder;
        let unflushed = flushes.then(|| self.flusher.register(folder)).transpose()?;
        let (temporary, is_folder) = (self.run.next_name(), body.is_folder());
        staged.temporaries.push(temporary.clone());
        let file = body.write((folder, &temporary), access, unflushed.as_ref())?;
        pin_mtime(&file, folder);
        let finished = finish(&file, staged)?;
        // Only its label tells a folder result from a folder that holds results.
        if results.labels_owners || is_folder {
            let owner = results.label_to_write(staged.input.name())?;
            staged.owner_label = (!OWNER.set_on(&file, &owner)).then_some(owner);
        }
        (staged.target, staged.is_folder) = (Some((temporary, target)), is_folder);
        match unflushed {
            Some(unflushed) if is_folder => staged.unflushed = Some(unflushed.finish_including()),
            Some(unflushed) => staged.unflushed = Some(unflushed.finish_writing(file)?),
            // The folder knows its file system, which spares each local result a system call.
            None if !folder.is_local() => check_written(&file)?,
            None => {}
        }
        Ok(finished)
    }
}
