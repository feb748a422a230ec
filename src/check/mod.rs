//! Solving a tree and holding each answer against the expected ones.
//!
//! `words` and `names` have the rule by which an answer is named, and `pairing` applies it on disk.
//! A [`Suite`] surveys the tree once, then tells what each file is. The `judge` gives one input its
//! status, by `compare` or by a checker.

mod compare;
mod hints;
mod judge;
mod names;
mod operands;
mod pairing;
mod suite;
mod survey;
mod tokens;
mod walk;
mod words;

use std::cell::RefCell;
use std::sync::Arc;

pub(crate) use judge::MatchRule;
pub(crate) use operands::Operands;
pub(crate) use suite::Suite;

use self::hints::Hints;
use self::judge::Judge;
use self::suite::Finding;
use crate::batch::{Item, Pass};
use crate::error::Fatal;
use crate::pipeline::Reply;
use crate::report::{Row, RowStatus};

/// What a check has to say beside its rows.
pub(crate) struct Remarks {
    /// In any shard.
    pub has_inputs: bool,
    pub hints: Vec<String>,
}

/// With `keeps_expected`, each row has the start of its expected answer.
pub(crate) fn run(
    pass: Pass,
    suite: &Arc<Suite>,
    match_rule: MatchRule,
    keeps_expected: bool,
    mut each: impl FnMut(Row),
) -> Result<Remarks, Fatal> {
    let (hints, mut has_inputs) = (RefCell::new(Hints::default()), false);
    let cancel = pass.cancel.clone();
    let findings = suite.findings().take_while(|_| !cancel.is_raised()).flatten();
    let items = findings.filter_map(|(path, finding)| {
        has_inputs |= matches!(finding, Finding::Input);
        hints.borrow_mut().note_finding(&path, &finding);
        match finding {
            _ if !suite.holds(&path, &finding) => None,
            Finding::Input => Some(Item::Input(path)),
            Finding::NotRun(status, note) => Some(Item::NotRun(path, status, note)),
            Finding::Unreadable(error) => {
                Some(Item::NotRun(path, RowStatus::Blocked, error.to_string()))
            }
            Finding::LeftOut | Finding::OldResult => None,
        }
    });
    let judge = Judge { suite: Arc::clone(suite), match_rule, keeps_expected };
    let work = move |task, reply: Reply<_>| reply.send(judge.read_and_judge(&task));
    pass.run(items, work, |mut row| {
        // A test that was removed meanwhile, say, or that lacks its marker.
        if row.status == RowStatus::Skipped && suite.is_test(&row.path).unwrap_or(true) {
            row = Row::unsolved(row.path, RowStatus::Blocked, cannot_run(row.note));
        }
        hints.borrow_mut().note_row(&row);
        each(row);
    })?;
    Ok(Remarks { has_inputs, hints: hints.into_inner().into_lines() })
}

fn cannot_run(reason: impl std::fmt::Display) -> String {
    format!("the test cannot be run: {reason}")
}
