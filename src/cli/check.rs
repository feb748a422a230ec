//! `dropsolve check`

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;
use std::sync::Arc;

use super::Exit;
use super::bulk::{self, Wording, args};
use super::settings::Settings;
use crate::batch::Selection;
use crate::check::{Check, MatchRule, Operands, Suite};
use crate::config::{Config, Overrides};
use crate::engine::Globs;
use crate::error::Fatal;
use crate::input::{OnlyGlobs, Rules};
use crate::program::{Checker, Convention, DefaultLimits};
use crate::report::{Leniency, RowStatus};
use crate::sys::{Links, real_path};
use crate::text::escape_path;

pub(super) fn run(arguments: &args::Check, settings: &Settings) -> Result<Exit, Fatal> {
    let config = settings.adopt_in_passing(Overrides {
        limits: Some(DefaultLimits::OF_A_JUDGE),
        program: arguments.bulk.solver.given(None),
        ..arguments.settings.overrides()
    })?;
    let answers = arguments.answers.as_deref();
    let operands = Operands::new(&arguments.tests, answers)?;
    let (tests, match_rule) = (name_tests(arguments), match_rule(&arguments.judging)?);
    let wording = Wording {
        title: format!("check {tests}"),
        counts: &[RowStatus::Matched, RowStatus::Differed, RowStatus::Missing, RowStatus::Failed],
        listed_as: "differences",
        closing: String::new(),
        failure_files: None,
        to_finish: "run it again",
        judged_by: judged_by(&arguments.judging, &match_rule),
    };
    let run = bulk::BulkRun {
        arguments: &arguments.bulk,
        settings,
        config: &config,
        answer_roots: operands.answer_roots.clone(),
        wording,
    };
    // Tests are found behind links too, and have to be opened there.
    let mut selection =
        Selection { links: Links::Follow, ..run.selection(&operands.root, answers)? };
    let mut unused_rules = None;
    if !settings.is_named {
        let rules = rules_of_flags(arguments, &config, &operands.root)?;
        unused_rules = Some(std::mem::replace(&mut selection.rules, rules));
    }
    let catalogue = config.catalogue.clone();
    let suite = Arc::new(Suite { operands, selection: selection.clone(), catalogue });
    let keeps_expected = arguments.bulk.table.is_some() || arguments.bulk.report.is_some();
    let check = Check { suite: Arc::clone(&suite), match_rule, keeps_expected, unused_rules };

    let mut has_inputs = false;
    let exit = run.run(&selection, |pass, progress, each| {
        progress.count(move || suite.count())?;
        let remarks;
        (remarks, has_inputs) = check.run(pass, each)?;
        Ok(remarks)
    })?;
    // A check that checked nothing must not pass, unless the inputs fell to other shards.
    if exit <= Exit::Failure && !has_inputs {
        log::error!("found no input to check in {tests}");
        return Ok(Exit::Failure);
    }
    Ok(exit)
}

/// Rules from the flags alone. A config that merely lies in the current folder must not exclude
/// tests by its globs or its folders.
fn rules_of_flags(arguments: &args::Check, config: &Config, root: &Path) -> Result<Rules, Fatal> {
    let flags = arguments.settings.overrides();
    let ignore = Globs::at_any_depth(&flags.ignore).map_err(Fatal::Refused)?;
    let only = OnlyGlobs::new(&flags.only).map_err(Fatal::Refused)?;
    let own = [&config.source, &arguments.answers, &arguments.bulk.report, &arguments.bulk.table];
    let own = own.into_iter().flatten().map(|path| real_path(path));
    Ok(Rules::new(&real_path(root), ignore, only, None, config.catalogue.clone(), own))
}

fn name_tests(arguments: &args::Check) -> String {
    let first = escape_path(&arguments.tests[0]);
    match arguments.tests.len() - 1 {
        0 => first,
        more => format!("{first} and {more} more"),
    }
}

fn match_rule(judging: &args::Judging) -> Result<MatchRule, Fatal> {
    let (command, convention) = match (&judging.checker, &judging.validator) {
        (Some(checker), _) => (checker, Convention::Testlib),
        (_, Some(validator)) => {
            let flags =
                judging.validator_flags.as_deref().map(words).transpose()?.unwrap_or_default();
            (validator, Convention::Icpc { flags })
        }
        _ => {
            let args::Judging { tolerance, ignore_case, .. } = *judging;
            return Ok(MatchRule::Tokens(Leniency { tolerance, ignores_case: ignore_case }));
        }
    };
    let arguments = match Path::new(command).is_file() {
        true => vec![Path::new(".").join(command).into()],
        false => words(command)?,
    };
    if arguments.is_empty() {
        return Err(Fatal::Refused("--checker and --validator need a program".into()));
    }
    let here = std::env::current_dir().map_err(Fatal::to("find the current folder"))?;
    Ok(MatchRule::Checker(
        Checker::new(arguments, here, judging.checker_timeout, convention).into(),
    ))
}

/// Splits as a shell does, but expands nothing.
fn words(text: &OsStr) -> Result<Vec<OsString>, Fatal> {
    let words = shlex::bytes::split(text.as_bytes()).ok_or_else(|| {
        let text = escape_path(text.as_ref());
        Fatal::Refused(format!("a quote is not closed, or a backslash ends the words: {text}"))
    })?;
    Ok(words.into_iter().map(OsString::from_vec).collect())
}

fn judged_by(judging: &args::Judging, match_rule: &MatchRule) -> Option<String> {
    match match_rule {
        MatchRule::Tokens(leniency) => Some(leniency.to_string()).filter(|flags| !flags.is_empty()),
        MatchRule::Checker(checker) => {
            let command = judging.checker.as_ref().or(judging.validator.as_ref())?;
            Some(format!("--{} {}", checker.noun(), escape_path(command.as_ref())))
        }
    }
}
