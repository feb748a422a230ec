//! Answering a file that is kept, and giving its result a record.

use std::io;
use std::sync::Arc;

use super::look::{OpenFolders, open};
use crate::activity;
use crate::cancel::Cancel;
use crate::daemon::hot_folder::HotFolder;
use crate::daemon::messages::{KeptResult, LookTask, Looked};
use crate::engine::Solved;
use crate::error::Step;
use crate::history::{History, Record, Subject};
use crate::input::Input;
use crate::outbox::{Change, StageOptions, Staged};
use crate::pipeline::{Abort, Moment, Pool, ProgramRun, Reading, ResultSource, Reuse};
use crate::retention::{Destination, Item, Retention};
use crate::sys::{Stamp, Version, if_found};

/// Stages the result, unless a program has to run first.
pub(super) fn answer(
    HotFolder { config, writer, history, jobs, .. }: &HotFolder,
    open_folders: &OpenFolders,
    input: &Input,
    reading: Reading,
    task: &LookTask,
) -> Result<(Looked, Option<Staged>), Abort> {
    let reuse = if task.rewrite { Reuse::Nothing } else { Reuse::AnswersAndFailures };
    let source =
        input.result_source(reading, task.run.as_deref(), (&writer.outbox, reuse), &task.cancel)?;
    let source = jobs.earlier.reuse(
        source,
        (input, task.is_from_start),
        (&writer.outbox, reuse, true),
        &task.cancel,
    );
    let is_cached = matches!(source, ResultSource::Cached(_));
    let access = &input.access(&open_folders.route)?;
    let (staged, effect, has_run) = match source {
        ResultSource::Run(run) => return Ok((Looked::NeedsRun(run), None)),
        ResultSource::Cached(effect) => {
            writer.update_access(input.path, &effect, access)?;
            (writer.nothing_staged(input.path), *effect, false)
        }
        ResultSource::Solved(solved, run_key) => {
            let options = StageOptions {
                access,
                run_key,
                rewrite: task.rewrite,
                tree: Some(&open_folders.outbox),
            };
            let (staged, effect) = writer.stage(input, &solved, options)?;
            (staged, effect, run_key.is_some())
        }
    };
    let (version, subject) = (input.stat.version(), Subject::of_kept_file(input));
    let is_unchanged = effect.change == Change::Unchanged;
    // With the same size and mtime, only the result can show that a file has other bytes.
    let has_changed = task.handled.is_none_or(|handled| {
        handled.file != version.file
            || (handled != version && matches!(effect.change, Change::Replaced { .. }))
    });
    let is_recorded = has_run
        || !is_unchanged
        || (has_changed && !task.is_from_start && !is_cached)
        || history.lacks_record(subject);
    let record = Record::in_outbox(&config.outbox, input.path, &effect).for_access(access);
    let stamp = is_recorded.then(|| Stamp::of(&input.file).ok()).flatten();
    let result = KeptResult {
        record: Record { stamp, ..record },
        subject: (is_recorded && history.is_on()).then_some(subject),
        is_unchanged,
        written: effect
            .result
            .map(|(name, _)| name)
            .filter(|_| (has_run || !is_unchanged) && jobs.retention.is_on(Destination::Outbox)),
        is_new: has_run || has_changed,
        displaced: config.output.naming.input_displaced_by(input.path),
    };
    Ok((Looked::Published(Box::new(result)), Some(staged)))
}

/// Removes the results of a file that has been emptied, since they no longer describe it.
pub(super) fn remove_results(folder: &HotFolder, input: &Input) -> Result<(), Abort> {
    let removed = folder.writer.remove_results(input, folder.config.catalogue.in_force());
    Ok(removed.map_err(|error| Step::Write.failed(error))?)
}

pub(in crate::daemon) fn run_on_kept_file(
    folder: &HotFolder,
    run: &ProgramRun,
    cancel: &Cancel,
) -> Result<Arc<Solved>, Abort> {
    let _activity = activity::begin(Step::RunProgram, run.path.as_path());
    open(folder, &folder.inbox, &run.path, Pool::Large, cancel)?.run_program_in_place(
        &folder.engine,
        run,
        cancel,
    )
}

/// The committer's observer, which records a mirror's results. It notes each in the history before
/// it appears, so that a crash loses no record.
pub(in crate::daemon) fn record_kept_results(
    (history, retention): (&History, &Retention),
    moment: Moment,
    looks: &mut dyn Iterator<Item = &mut (Version, Looked)>,
) {
    let results = Vec::from_iter(looks.filter_map(|(_, looked)| match looked {
        Looked::Published(result) => Some(&mut **result),
        _ => None,
    }));
    if matches!(moment, Moment::BeforeReplying)
        && let Err(error) = list_for_retention(retention, &results)
    {
        log::warn!("retention.outbox: cannot use its list, so some results will stay: {error}");
    }
    let records = results.into_iter().filter_map(|it| Some((it.subject?, None, &mut it.record)));
    let mut records = records.peekable();
    match moment {
        _ if records.peek().is_none() => {}
        Moment::BeforePublishing => history.announce(records.map(|(subject, ..)| subject)),
        Moment::BeforeReplying => _ = history.add(records),
    }
}

fn list_for_retention(retention: &Retention, results: &[&mut KeptResult]) -> io::Result<()> {
    let outbox = retention.outbox.clone().cached();
    let written = results.iter().filter_map(|it| Some((&it.record, it.written.as_ref()?)));
    let mut items = Vec::new();
    for (Record { input, time, .. }, name) in written {
        let item = |folder: Arc<_>| Item::of((&folder, name), input.sibling(name), *time);
        let item = if_found(outbox.folder(input.folder()).and_then(item))?;
        items.extend(item.map(|item| item.result_of_kept(input.clone())));
    }
    retention.add(Destination::Outbox, &items)
}
