//! `dropsolve check`

use super::bulk::{self, Wording};
use super::settings::Settings;
use super::{Exit, args};
use crate::batch::Selection;
use crate::check;
use crate::error::Fatal;
use crate::report::Status;
use crate::text::escape_path;

pub(super) fn run(arguments: &args::Check, settings: &Settings) -> Result<Exit, Fatal> {
    let config = settings.adopt(arguments.settings.overrides())?;
    let (tree, answers) = (&arguments.tree, arguments.answers.as_deref());
    let wording = Wording {
        title: format!("check {}", escape_path(tree)),
        counts: &[
            ("matched", Status::Matched),
            ("differed", Status::Differed),
            ("missing", Status::Missing),
            ("failed", Status::Failed),
        ],
        listed_as: "differences",
        closing: String::new(),
        rest_of_failures: "-v logs them all".into(),
    };
    let job = bulk::Job {
        arguments: &arguments.bulk,
        settings,
        config: &config,
        tree,
        out: answers,
        wording,
    };
    let (exit, tally) = job.run(|pass, each| check::run(pass, answers, each))?;
    // A check that checked nothing must not pass, unless the inputs fell to other shards.
    let tree_has_files =
        || Selection::new(&config, tree, &[]).is_ok_and(|all| all.walk().next().is_some());
    let is_idle_shard = || arguments.bulk.shard.is_some() && tree_has_files();
    if exit == Exit::Success && tally.count(Status::Matched) == 0 && !is_idle_shard() {
        log::error!("found no input to check in {}", escape_path(tree));
        return Ok(Exit::Failure);
    }
    Ok(exit)
}
