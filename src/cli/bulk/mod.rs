//! What `batch` and `check` share: the run with its progress, its listing and its summary.

pub(super) mod args;
mod output_file;
mod progress;
mod report_and_table;
mod summary;

use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use self::progress::Progress;
use self::report_and_table::ReportAndTable;
use self::summary::Summary;
use super::settings::Settings;
use super::{Exit, signals, stdout};
use crate::batch::{Pass, Selection, Tally};
use crate::cancel::Cancel;
use crate::config::Config;
use crate::error::Fatal;
use crate::report::{NaturalOrder, Remarks, Row, RowStatus};
use crate::shortlist::Shortlist;
use crate::sys::{Links, process};

/// How many changed or differing inputs the JSON summary names.
const LISTED_IN_JSON: usize = 1000;

/// What sets one command's summary apart.
pub(super) struct Wording {
    pub title: String,
    /// The counts besides `total` and `skipped`.
    pub counts: &'static [RowStatus],
    /// The JSON key for the inputs whose results changed or differed.
    pub listed_as: &'static str,
    /// The end of the last line.
    pub closing: String,
    /// The folder that failures are written to, if any.
    pub failure_files: Option<String>,
    /// The advice on how to finish an interrupted run.
    pub to_finish: &'static str,
    /// The flags that say how answers are judged, if any.
    pub judged_by: Option<String>,
}

pub(super) struct BulkRun<'a> {
    pub arguments: &'a args::Bulk,
    pub settings: &'a Settings,
    pub config: &'a Config,
    /// The trees that hold expected answers.
    pub answer_roots: Vec<PathBuf>,
    pub wording: Wording,
}

impl BulkRun<'_> {
    pub fn run(
        self,
        selection: &Selection,
        work: impl FnOnce(Pass, &Progress, &mut dyn FnMut(Row)) -> Result<Remarks, Fatal>,
    ) -> Result<Exit, Fatal> {
        let started = Instant::now();
        let cancel = Cancel::default();
        let signal = signals::cancel_on_interrupt(&cancel)?;
        if !self.arguments.solver.program.is_empty() {
            process::raise_stack_limit();
        }
        let pass = Pass {
            config: self.config,
            engine: self.config.engine_for(&selection.root),
            selection,
            cancel: cancel.clone(),
        };
        let mut files = ReportAndTable::prepare(&self, selection)?;
        let progress = Progress::start(&self.settings.logging.progress);
        let bar = Some(&progress.0).filter(|bar| !bar.is_hidden());

        let (mut tally, mut printed) = (Tally::default(), Ok(true));
        let mut listed = Shortlist::<_, _, LISTED_IN_JSON>::default();
        let worked = work(pass, &progress, &mut |row| {
            bar.inspect(|bar| bar.inc(1));
            log::debug!("{}", row.log_line());
            tally.add(&row);
            files.add(&row);
            if row.was().is_some() || row.status == RowStatus::Differed {
                listed.offer(NaturalOrder(row.path.clone()), || ());
            }
            let Some(line) = change(&row) else { return };
            if self.arguments.json {
                log::info!("{line}");
            } else if matches!(printed, Ok(true)) {
                printed = progress.0.suspend(|| stdout::write(line + "\n"));
            }
        });
        progress.0.finish_and_clear();
        let remarks = worked?;
        printed?;

        let signal = cancel.is_raised().then(|| signal.recv().ok()).flatten();
        let summary = Summary {
            tally: &tally,
            wording: &self.wording,
            program: &self.arguments.solver.program,
            remarks,
            left_alone: selection.left_alone.load(Relaxed),
            took: started.elapsed(),
            is_interrupted: signal.is_some(),
        };
        // The files are saved even if the summary cannot be printed, and the other way round.
        let saved = files.save(&summary.overview());
        if self.arguments.json {
            summary.details().lines().for_each(|line| log::warn!("{line}"));
            stdout::write_json(&summary.to_json(listed.keys().map(|path| &path.0)))?;
        } else {
            stdout::write(summary.details() + &summary.last_line() + "\n")?;
        }
        saved?;
        let has_failures = [RowStatus::Failed, RowStatus::Differed, RowStatus::Missing]
            .into_iter()
            .any(|status| tally.count(status) > 0);
        Ok(Exit::of_run(signal, tally.count(RowStatus::Blocked) > 0, has_failures))
    }

    /// Selects the inputs of `tree`. `out` is a folder of answers, which holds no inputs even if it
    /// lies in the tree.
    pub fn selection(&self, tree: &Path, out: Option<&Path>) -> Result<Selection, Fatal> {
        let files = [&self.arguments.report, &self.arguments.table].map(Option::as_deref);
        let written: Vec<_> = files.into_iter().chain([out]).flatten().collect();
        let mut selection = Selection::new(self.config, tree, &written)?;
        selection.shard = self.arguments.shard;
        selection.links = if self.arguments.follow { Links::Follow } else { Links::Refuse };
        Ok(selection)
    }
}

/// The line for a changed result. These are printed at once and without a limit, since no later run
/// could show them again.
fn change(row: &Row) -> Option<String> {
    let (was, effect) = (row.was()?, row.effect.as_ref()?);
    if row.is_private {
        return Some(format!("changed {}", row.path));
    }
    let now = match row.answer() {
        None => "a failure".into(),
        // A program's answer may be anyone's secret, or no text at all.
        Some(_) if effect.solved.is_by_program() => "the program's new answer".into(),
        Some(answer) => answer,
    };
    Some(format!("changed {}: was {was}, now {now}", row.path))
}
