//! Whether an input has been answered already: by an earlier release, or under `keep` before the
//! config changed to a queue. In doubt it has not, since a second run is better than a wrong
//! result.

use std::collections::HashMap;
use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use super::records::{self, EarlierRecord, verdict};
use super::{OldClaim, labels};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::engine::{Problem, Solved};
use crate::history::{Record, RecordOutcome, Segments, Subject};
use crate::input::{After, Input};
use crate::outbox::{Body, Format, FoundResult, Origin, Outbox, STATE_FOLDER};
use crate::outcome::{Answer, InputError, InputErrorKind};
use crate::pipeline::{ProgramRun, Reading, ResultSource, Reuse};
use crate::spool::JobSteps;
use crate::sys::{Stamp, Stat};
use crate::text::spell_path;

/// In the state folder. No result that is older than this file is a job's.
const QUEUE_SINCE: &str = "queue-since";

/// Finds earlier results under one set of settings.
pub(crate) struct EarlierResults {
    /// When the config file last changed.
    configured: SystemTime,
    /// When the outbox became a queue's. An input that came later has no earlier result.
    queue_since: Option<SystemTime>,
    /// Read when they are first needed.
    records: OnceLock<HashMap<Subject, EarlierRecord>>,
}

/// What makes a new job one that is published already.
pub(crate) struct EarlierAnswer {
    pub record: Record,
    /// Where the history has that record, if it needs no new one.
    pub recorded: Option<(Subject, u64)>,
    pub keeps_input: bool,
    /// Unless a consumer has taken it.
    pub result: Option<(FoundResult, Stamp)>,
}

impl EarlierResults {
    pub fn new(config: &Config) -> Self {
        let file = config.source.as_ref().and_then(|path| Stat::at(path).ok());
        let configured = file.map_or_else(SystemTime::now, |it| it.changed().max(it.modified()));
        Self { configured, queue_since: None, records: OnceLock::new() }
    }

    /// `before` is from before a reload that has kept the outbox. Unless that has also turned
    /// `keep` on or off, the outbox is then not touched.
    pub fn for_daemon(config: &Config, outbox: &Outbox, before: Option<&Self>) -> Self {
        let (is_queue, name) = (config.after != After::Keep, QUEUE_SINCE.as_ref());
        let queue_since = match before {
            Some(before) if before.queue_since.is_some() == is_queue => before.queue_since,
            _ => {
                labels::note_first_use(outbox);
                let noted = outbox.tree.folder(STATE_FOLDER.as_ref()).and_then(|state| {
                    // In a new outbox no input has an earlier result, so none is looked for.
                    let backdate = |file: File| match is_unused(outbox) {
                        Ok(true) => file.set_modified(SystemTime::UNIX_EPOCH),
                        _ => Ok(()),
                    };
                    _ = if is_queue {
                        state.create(name).and_then(backdate)
                    } else {
                        state.remove(name)
                    };
                    state.stat(name)
                });
                let since = noted.ok().flatten().map_or_else(SystemTime::now, |it| it.modified());
                is_queue.then_some(since)
            }
        };
        Self { queue_since, ..Self::new(config) }
    }

    /// For an input that stays: puts a result with an old label in the place of a run.
    /// `trusts_times` says that the input's tree has been there all along; a folder that is moved
    /// in brings older files.
    pub fn reuse(
        &self,
        source: ResultSource,
        (input, trusts_times): (&Input, bool),
        (outbox, reuse, may_write): (&Outbox, Reuse, bool),
        cancel: &Cancel,
    ) -> ResultSource {
        let cached = |run: &ProgramRun| {
            let result = outbox.find_result(input, Some(&run.problem))?;
            let is_wanted = result.is_answer || reuse == Reuse::AnswersAndFailures;
            if !is_wanted
                || !self.holds((outbox, &result), &run.problem, input, trusts_times, cancel)
            {
                return None;
            } else if may_write {
                outbox.label_as_run(&result, input, run.key?);
                outbox.remove_label_file(&labels::CACHE, input.path.as_path());
            }
            result.effect(input, &run.problem).map(Box::new)
        };
        match &source {
            ResultSource::Run(run) if reuse != Reuse::Nothing => {
                cached(run).map_or(source, ResultSource::Cached)
            }
            _ => source,
        }
    }

    /// For a file that becomes a job, or a job that has come from a `claim`.
    pub fn answer_to(
        &self,
        steps: &JobSteps,
        (input, reading): (&Input, &Reading),
        claim: Option<&OldClaim>,
        cancel: &Cancel,
    ) -> Option<EarlierAnswer> {
        let is_before_queue = |time| self.queue_since.is_none_or(|since| time < since);
        if claim.is_none() && !is_before_queue(input.stat.changed()) {
            return None;
        }
        let (outbox, solved) = (&steps.writer.outbox, without_running(reading));
        let problem = solved.problem.as_deref();
        // A claim has moved the ctime, but shows by itself that the file had not changed since.
        let written = last_written(input, claim.map_or(input.stat.changed(), |it| it.claimed));
        let changed = if claim.is_some() { written } else { input.stat.changed() };

        let mut record = Record::new(input.path, &solved);
        let its_verdict = verdict(record.problem.as_deref(), record.answer.as_deref());
        let earlier = self.record_of(outbox, input).filter(|it| it.time >= written);
        let is_recorded = earlier.is_some_and(|it| !it.was_leaving && it.verdict == its_verdict);

        let is_its = |result: &FoundResult| {
            // A `chmod` moves the ctime too, and a result that came out the same kept its mtime.
            let made = result.stat.modified();
            let is_new_enough = (made >= changed || is_recorded) && is_before_queue(made);
            match reading {
                Reading::Solved(solved) => {
                    is_new_enough && is_result_for(outbox, result, input, solved)
                }
                Reading::NeedsProgram(_) if claim.is_some() => is_new_enough,
                Reading::NeedsProgram(run) => {
                    let key = || input.run_key(run, cancel).ok();
                    outbox.is_labelled_as_run(result, input, key)
                        || self.holds((outbox, result), &run.problem, input, true, cancel)
                }
            }
        };
        let result = match labels::numbered_result(outbox, input) {
            Some(numbered) => outbox.open_result(input, problem, numbered),
            // In an outbox that was a queue's before, kept files' results are labelled as guests.
            None => outbox.find_result(input, problem).or_else(|| {
                let inbox = Origin::Tree(steps.config.real_folders()[0].to_owned());
                outbox.find_result_from(&inbox, input, problem)
            }),
        };
        let result = result.filter(is_its);

        // Under `keep`, a result that has gone is a reason to run again. Version 2 does not say.
        let proof = earlier
            .filter(|it| it.is_version_2 && it.time >= changed && (is_recorded || claim.is_some()));
        let transferred = claim.and_then(|claim| claim.has_failed);
        let has_failed = transferred
            .or(proof.map(|it| it.has_failed))
            .or(result.as_ref().map(|it| !it.is_answer))?;

        if has_failed != record.error.is_some() {
            let error = InputError::new(InputErrorKind::Command, "it failed in an earlier run");
            let outcome = if has_failed { RecordOutcome::Failed } else { RecordOutcome::Solved };
            let (error, answer, counts) = (has_failed.then(|| error.into()), None, Vec::new());
            record = Record { outcome, error, answer, counts, ..record };
        }
        let folder = steps.config.outbox.join(input.path.folder());
        record.result = result.as_ref().map(|it| spell_path(&folder.join(&it.name)));
        (record.result_bytes, record.bytes) =
            (result.as_ref().map(|it| it.stat.size()), input.stat.size());
        // In JSON, a program's empty answer does not look empty.
        let is_plain = !solved.is_by_program() || outbox.style.format == Format::Text;
        let is_evident = || match &result {
            // A claim may have caught a newer file by mistake, and only a record rules that out.
            Some(_) if claim.is_some() && solved.is_by_program() && proof.is_none() => false,
            Some(result) => is_answer_on_disk(result).unwrap_or(false),
            // With a newer config, the file may have been a kept one whose result someone removed.
            None => proof.is_some_and(|it| it.time > self.configured && it.result_bytes > Some(2)),
        };
        let may_delete =
            steps.config.after == After::Delete && is_plain && !solved.is_guess && is_evident();
        // With neither a result nor a record, there is nothing to tell the history.
        let number = earlier.map(|it| it.number).or(result.is_none().then_some(0));
        Some(EarlierAnswer {
            record,
            recorded: number.map(|number| (Subject::of_kept_file(input), number)),
            keeps_input: !may_delete || transferred.is_some(),
            result: result.and_then(|it| Stamp::of(&it.file).ok().map(|stamp| (it, stamp))),
        })
    }

    /// Whether a program's result is this input's, by the labels of version 1 or 2.
    fn holds(
        &self,
        (outbox, result): (&Outbox, &FoundResult),
        problem: &Problem,
        input: &Input,
        trusts_times: bool,
        cancel: &Cancel,
    ) -> bool {
        let is_old_program =
            problem.program().is_some_and(|it| it.is_from_config && it.success == [0]);
        if !is_old_program || outbox.has_run_label(result, input) {
            return false;
        }
        let (made, changed, is_queue) =
            (result.stat.modified(), input.stat.changed(), self.queue_since.is_some());
        if outbox.read_label(&labels::CACHE, &result.file, input.path.as_path()).is_none() {
            // Version 1 did not note the command. For a job, a changed one is no reason to run
            // again.
            let has_same_command = is_queue || made >= self.configured;
            // An empty result that was not flushed may have lost its bytes in a power cut.
            let is_whole = result.stat.size() > 0 || outbox.style.sync || is_queue;
            let is_by_time =
                || trusts_times && made > changed && labels::is_unlabelled(outbox, result);
            return has_same_command
                && is_whole
                && (labels::fits_version_1(result, problem, input) || is_by_time());
        }
        match labels::fits_version_2((outbox, result), problem, input, (self.configured, cancel)) {
            Some(has_same_times) => {
                is_queue || has_same_times || last_written(input, changed) <= made
            }
            // The label is also about the command's files, which an upgrade may have replaced.
            None => self.record_of(outbox, input).is_some_and(|record| {
                let is_as_written =
                    record.result_bytes == Some(result.stat.size()) && made <= record.time;
                record.is_version_2
                    && record.time >= changed
                    && (is_queue || record.time >= self.configured)
                    && record.verdict == verdict(Some(&problem.name), None)
                    && record.has_failed != result.is_answer
                    && (is_as_written || result.stat.is_folder())
            }),
        }
    }

    /// The latest record of a file with this path, inode and size.
    fn record_of(&self, outbox: &Outbox, input: &Input) -> Option<&EarlierRecord> {
        let records =
            self.records.get_or_init(|| records::read(&Segments::of(outbox.tree.clone())));
        records.get(&Subject::of_kept_file(input)).filter(|it| it.bytes == input.stat.size())
    }
}

/// When a file was made or last written to. An mtime after `ctime` has been set by hand.
fn last_written(input: &Input, ctime: SystemTime) -> SystemTime {
    let born = input.file.metadata().and_then(|file| file.created()).ok();
    let times = [born, Some(input.stat.modified())].into_iter().flatten();
    times.filter(|&time| time <= ctime).max().unwrap_or(ctime)
}

/// A built-in solver's outcome, or an empty one for a program.
fn without_running(reading: &Reading) -> Arc<Solved> {
    match reading {
        Reading::Solved(solved) => Arc::clone(solved),
        Reading::NeedsProgram(run) => {
            let answer = Answer { bytes: Vec::new(), counts: Vec::new() };
            Arc::new(Solved::new(Some(Arc::clone(&run.problem)), Ok(answer)))
        }
    }
}

/// For a built-in solver's outcome. The wording of failures has changed, so any failure will do.
fn is_result_for(outbox: &Outbox, result: &FoundResult, input: &Input, solved: &Solved) -> bool {
    let has_its_bytes = || {
        let body = Body::of(outbox.style.format_for(&result.wanted), input.path.as_path(), solved)?;
        body.equals(&result.folder, &result.name, &result.folder.open_file(&result.name)?)
    };
    result.is_answer == solved.outcome.is_ok()
        && (!result.is_answer || has_its_bytes().unwrap_or(false))
}

/// Whether a result holds more than blanks. It flushes it, which `keep` need not have done.
fn is_answer_on_disk(FoundResult { folder, name, stat, .. }: &FoundResult) -> io::Result<bool> {
    let (file, mut start) = (folder.open_file(name)?.0, Vec::new());
    file.sync_all().and_then(|()| folder.flush())?;
    match stat.is_folder() {
        true => Ok(folder.child(name)?.entries()?.next().is_some()),
        false => file.take(1024).read_to_end(&mut start).map(|_| !start.trim_ascii().is_empty()),
    }
}

/// Whether the outbox has neither a result nor a record.
fn is_unused(outbox: &Outbox) -> io::Result<bool> {
    let is_state =
        |entry: io::Result<(OsString, _)>| entry.is_ok_and(|(name, _)| name == STATE_FOLDER);
    Ok(outbox.tree.folder(Path::new(""))?.entries()?.all(is_state)
        && Segments::of(outbox.tree.clone()).is_empty()?)
}
