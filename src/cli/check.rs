//! `dropsolve check`

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use super::Exit;
use super::bulk::{self, Wording, args};
use super::settings::Settings;
use crate::batch::Selection;
use crate::check::{self, MatchRule, Operands, Suite};
use crate::error::Fatal;
use crate::program::{Checker, Convention};
use crate::report::{Leniency, RowStatus};
use crate::sys::Links;
use crate::text::escape_path;

pub(super) fn run(arguments: &args::Check, settings: &Settings) -> Result<Exit, Fatal> {
    let config = settings.adopt(arguments.settings.overrides())?;
    let answers = arguments.answers.as_deref();
    let operands = Operands::new(&arguments.tests, answers)?;
    let (tests, match_rule) = (name_tests(arguments), match_rule(&arguments.judging)?);
    let wording = Wording {
        title: format!("check {tests}"),
        counts: &[RowStatus::Matched, RowStatus::Differed, RowStatus::Missing, RowStatus::Failed],
        listed_as: "differences",
        closing: String::new(),
        failure_files: None,
        judged_by: judged_by(&arguments.judging, &match_rule),
    };
    let job = bulk::Job {
        arguments: &arguments.bulk,
        settings,
        config: &config,
        answer_roots: operands.answer_roots.clone(),
        wording,
    };
    let as_asked = job.selection(&operands.root, answers)?;
    // The suite decides which links count, and what it takes has to be opened.
    let selection = Selection { links: Links::Follow, ..as_asked.clone() };
    let keeps_expected = arguments.bulk.table.is_some() || arguments.bulk.report.is_some();

    let mut has_inputs = false;
    let exit = job.run(&selection, |pass, progress, each| {
        let suite = Arc::new(Suite::survey(operands, as_asked, &pass.cancel));
        let counted = Arc::clone(&suite);
        progress.count(move || counted.count())?;
        let remarks = check::run(pass, &suite, match_rule, keeps_expected, each)?;
        has_inputs = remarks.has_inputs;
        Ok(remarks.hints)
    })?;
    // A check that checked nothing must not pass, unless the inputs fell to other shards.
    if exit <= Exit::Failure && !has_inputs {
        log::error!("found no input to check in {tests}");
        return Ok(Exit::Failure);
    }
    Ok(exit)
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
            let flags = judging.validator_flags.as_deref().map(words).unwrap_or_default();
            (validator, Convention::Icpc { flags })
        }
        _ => {
            let args::Judging { tolerance, ignore_case, .. } = *judging;
            return Ok(MatchRule::Tokens(Leniency { tolerance, ignores_case: ignore_case }));
        }
    };
    let arguments = match Path::new(command).is_file() {
        true => vec![Path::new(".").join(command).into()],
        false => words(command),
    };
    if arguments.is_empty() {
        return Err(Fatal::Refused("--checker and --validator need a program".into()));
    }
    let here = std::env::current_dir().map_err(Fatal::to("find the current folder"))?;
    Ok(MatchRule::Checker(Checker::new(arguments, here, judging.checker_timeout, convention)))
}

fn words(text: &OsStr) -> Vec<OsString> {
    let words = text.as_bytes().split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
    words.map(|word| OsStr::from_bytes(word).into()).collect()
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
