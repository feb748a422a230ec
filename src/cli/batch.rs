//! `dropsolve batch`

use std::path::Path;

use super::Exit;
use super::bulk::{self, Wording, args};
use super::settings::Settings;
use crate::batch::{Destination, preview_results, write_results};
use crate::config::{Config, Overrides, Trust, refuse_placeholder};
use crate::error::{Fatal, NAME_THE_CONFIG};
use crate::pipeline::Reuse;
use crate::report::{Remarks, RowStatus};
use crate::sys::{make_last_part, real_path};
use crate::text::escape_path;

pub(super) fn run(arguments: &args::Batch, settings: &Settings) -> Result<Exit, Fatal> {
    let program = arguments.bulk.solver.given(arguments.name.result.as_ref());
    let overrides = Overrides { program, ..arguments.settings.overrides() };
    let names_outbox = overrides.outbox.is_some();
    let config = match arguments.tree.is_some() || overrides.inbox.is_some() {
        true => settings.adopt_in_passing(overrides)?,
        false => settings.adopt(overrides)?,
    };
    let args::Batch { dry_run, force, resume, .. } = *arguments;
    if arguments.tree.is_none() && !dry_run {
        make_last_part(&config.inbox).map_err(Fatal::at("make the inbox", &config.inbox))?;
    }
    let tree = arguments.tree.as_ref().unwrap_or(&config.inbox);
    let choose_root = |claims| match &arguments.out {
        Some(out) => refuse_placeholder(out).map(|()| out.clone()).map_err(Fatal::Refused),
        None => Destination::default_root(&config, tree, claims),
    };
    if config.trust == Trust::FoundInPassing && !names_outbox {
        check_found_outbox(&config, &choose_root(false)?, arguments.out.is_some())?;
    }
    let root = choose_root(!dry_run && tree.is_dir())?;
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

/// Refuses to write outside the current folder under a config that was only found in passing. A
/// config chooses the names of results and much of their text, and files in its outbox are replaced
/// without asking.
fn check_found_outbox(config: &Config, root: &Path, is_root_named: bool) -> Result<(), Fatal> {
    let (here, outbox, root) = (real_path(".".as_ref()), config.real_folders()[1], real_path(root));
    let has_say = !is_root_named || root.starts_with(outbox);
    match [outbox, &root].into_iter().find(|folder| has_say && !folder.starts_with(&here)) {
        None => Ok(()),
        Some(outside) => Err(Fatal::Refused(format!(
            "a config.toml that was only found in this folder puts results outside it, in {}; \
             {NAME_THE_CONFIG}, or choose another folder with --out",
            escape_path(outside)
        ))),
    }
}
