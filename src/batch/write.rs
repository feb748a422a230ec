//! `batch`: each input's result is written, or in a dry run only compared.

use std::path::Path;
use std::sync::Arc;

use super::task::{Task, TaskResult};
use super::{Destination, Pass};
use crate::error::Fatal;
use crate::input::Input;
use crate::migrate::EarlierResults;
use crate::outbox::{Change, Effect, Outbox, OutboxWriter, StageOptions, Staged};
use crate::pipeline::{Abort, Committer, Reply, ResultSource, Reuse};
use crate::report::{Row, RowStatus};
use crate::sys::{Route, real_path};

/// Solves every input and writes its result.
pub(crate) fn write_results(
    pass: Pass,
    destination: &Destination,
    mut each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let (writer, _lock) = destination.open_for_writing(&pass)?;
    let unfinished = destination.unfinished_batch(&pass);
    if pass.engine.catalogue.has_programs() && destination.reuse == Reuse::Nothing {
        unfinished.begin().map_err(Fatal::at("write to", &destination.root))?;
    }
    let (committer, reuse, run) = (Committer::new(), destination.reuse, Arc::clone(&writer.run));
    let old = EarlierResults::new(pass.config);
    let route = Route::new(&real_path(&pass.selection.root), &real_path(&destination.root));
    let work = move |task: Task, reply: Reply<_>| match read_and_stage(
        &task,
        (&writer, &route),
        (reuse, &old),
    ) {
        Ok((progress, Some(staged))) => committer.submit(staged, progress, true, reply),
        ended => reply.send(ended.map(|(progress, _)| progress)),
    };
    let (cancel, mut is_any_blocked) = (pass.cancel.clone(), false);
    let passed = run_into(destination, pass, work, |row| {
        is_any_blocked |= row.status == RowStatus::Blocked;
        each(row);
    });
    run.end();
    if passed.is_ok() && !cancel.is_raised() && !is_any_blocked {
        unfinished.finish();
    }
    passed
}

/// Solves every input, and tells what writing its result would change.
pub(crate) fn preview_results(
    pass: Pass,
    destination: &Destination,
    each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let (outbox, reuse) = (destination.forced(destination.open(&pass)), destination.reuse);
    let old = EarlierResults::new(pass.config);
    let work =
        move |task, reply: Reply<_>| reply.send(read_and_compare(&task, &outbox, (reuse, &old)));
    run_into(destination, pass, work, each)
}

fn run_into(
    destination: &Destination,
    pass: Pass,
    work: impl Fn(Task, Reply<TaskResult>) + Send + Sync + 'static,
    mut each: impl FnMut(Row),
) -> Result<(), Fatal> {
    let outbox: Arc<Path> = real_path(&destination.root).into();
    let items = pass.selection.items();
    pass.run(items, work, |mut row| {
        row.outbox = Some(Arc::clone(&outbox));
        each(row);
    })
}

fn read_and_stage(
    task: &Task,
    (writer, route): (&Arc<OutboxWriter>, &Route),
    reuse: (Reuse, &EarlierResults),
) -> Result<(TaskResult, Option<Staged>), Abort> {
    Ok(match read(task, &writer.outbox, reuse, true)? {
        (input, ResultSource::Solved(solved, run_key)) => {
            let access = &input.access(route)?;
            let options = StageOptions { access, run_key, rewrite: false, tree: None };
            let (staged, effect) = writer.stage(&input, &solved, options)?;
            (done(task, effect, access.is_private()), Some(staged))
        }
        (input, ResultSource::Cached(effect)) => {
            let access = input.access(route)?;
            writer.update_access(input.path, &effect, &access)?;
            (done(task, *effect, access.is_private()), None)
        }
        (_, ResultSource::Run(run)) => (TaskResult::NeedsProgram(run), None),
    })
}

fn read_and_compare(
    task: &Task,
    outbox: &Outbox,
    reuse: (Reuse, &EarlierResults),
) -> Result<TaskResult, Abort> {
    let mut effect = match read(task, outbox, reuse, false)? {
        (input, ResultSource::Solved(solved, _)) => outbox.preview(&input, &solved)?,
        (_, ResultSource::Cached(effect)) => *effect,
        (_, ResultSource::Run(run)) => return Ok(TaskResult::NeedsProgram(run)),
    };
    // A row names only a result that is there.
    effect.result.take_if(|_| effect.change != Change::Unchanged);
    Ok(done(task, effect, false))
}

fn read<'a>(
    task: &'a Task,
    outbox: &Outbox,
    (reuse, old): (Reuse, &EarlierResults),
    may_write: bool,
) -> Result<(Input<'a>, ResultSource), Abort> {
    let (input, reading) = task.read()?;
    let earlier = task.finished_run.as_deref();
    let source = input.result_source(reading, earlier, (outbox, reuse), &task.tree.cancel)?;
    let source = old.reuse(source, (&input, true), (outbox, reuse, may_write), &task.tree.cancel);
    // Otherwise an input that changes during each run would be run for ever.
    if earlier.is_some() && matches!(source, ResultSource::Run(_)) {
        return Err(Abort::Changed);
    }
    Ok((input, source))
}

fn done(task: &Task, effect: Effect, is_private: bool) -> TaskResult {
    let status = match (&effect.solved.outcome, &effect.change) {
        (Err(_), _) => RowStatus::Failed,
        (Ok(_), Change::Unchanged) => RowStatus::Unchanged,
        (Ok(_), _) => RowStatus::Written,
    };
    TaskResult::Done(Box::new(Row { is_private, ..Row::new(task.path.clone(), status, effect) }))
}
