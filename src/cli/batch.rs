//! `dropsolve batch`

use super::Exit;
use super::bulk::{self, Wording, args};
use super::settings::Settings;
use crate::batch::{Destination, preview_results, write_results};
use crate::error::Fatal;
use crate::pipeline::Reuse;
use crate::report::{Remarks, RowStatus};
use crate::sys::make_last_part;
use crate::text::escape_path;

pub(super) fn run(arguments: &args::Batch, settings: &Settings) -> Result<Exit, Fatal> {
    let config = settings.adopt(arguments.settings.overrides())?;
    let args::Batch { dry_run, force, resume, .. } = *arguments;
    if arguments.tree.is_none() && !dry_run {
        make_last_part(&config.inbox).map_err(Fatal::at("make the inbox", &config.inbox))?;
    }
    let tree = arguments.tree.as_ref().unwrap_or(&config.inbox);
    let default_root = || Destination::default_root(&config, tree, !dry_run && tree.is_dir());
    let root = arguments.out.clone().map_or_else(default_root, Ok)?;
    let destination =
        Destination { root, force, reuse: if resume { Reuse::Answers } else { Reuse::Nothing } };

    let out = escape_path(&destination.root);
    let wording = Wording {
        title: format!("batch {}", escape_path(tree)),
        counts: &[RowStatus::Written, RowStatus::Unchanged, RowStatus::Failed],
        listed_as: "changed",
        closing: if dry_run {
            format!("; a dry run, so nothing was written to {out}")
        } else {
            format!("; results in {out}")
        },
        failure_files: (!dry_run).then_some(out),
        to_finish: if dry_run { "run it again" } else { "run it again with --resume" },
        judged_by: None,
    };
    let run = bulk::BulkRun {
        arguments: &arguments.bulk,
        settings,
        config: &config,
        answer_roots: Vec::new(),
        wording,
    };
    let selection = run.selection(tree, Some(&destination.root))?;
    run.run(&selection, |pass, progress, each| {
        let counted = selection.clone();
        progress.count(move || counted.walk().count())?;
        match dry_run {
            true => preview_results(pass, &destination, each)?,
            false => write_results(pass, &destination, each)?,
        }
        Ok(Remarks::default())
    })
}
