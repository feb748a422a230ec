//! Solving a tree and comparing each answer with the expected ones.
//!
//! `operands` resolves the paths on the command line, and `walk` lists their folders. `pairing`
//! matches inputs with answers by the rule in `names` and `words`. The [`Suite`] classifies each
//! file, using `patterns` for a file with no partner. The `judge` gives each test its status, by a
//! checker or by `compare`, which reads `tokens`. `hints` collects the remarks for the summary.

mod compare;
mod hints;
mod judge;
mod names;
mod operands;
mod pairing;
mod patterns;
mod suite;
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
use self::suite::{Finding, Test};
use crate::batch::{Item, Pass};
use crate::error::Fatal;
use crate::input::Rules;
use crate::pipeline::Reply;
use crate::report::{Remarks, Row, RowStatus};
use crate::sys::locked;

pub(crate) struct Check {
    pub suite: Arc<Suite>,
    pub match_rule: MatchRule,
    /// Whether each row carries the start of its expected answer.
    pub keeps_expected: bool,
    /// The rules of a config that was found and not named. They only give a hint.
    pub unused_rules: Option<Rules>,
}

impl Check {
    /// Calls `each` with every row. Returns the remarks, and whether any shard has a test.
    pub fn run(self, pass: Pass, mut each: impl FnMut(Row)) -> Result<(Remarks, bool), Fatal> {
        let Self { suite, match_rule, keeps_expected, unused_rules } = self;
        let root = suite.operands.root.clone();
        let root_if_exact = match_rule.is_exact().then(|| root.clone());
        let (hints, mut has_inputs) =
            (RefCell::new(Hints::new(root_if_exact, unused_rules)), false);
        let judge = Arc::new(Judge { root, match_rule, keeps_expected, tests: Default::default() });

        let cancel = pass.cancel.clone();
        let findings = suite.findings().take_while(|_| !cancel.is_raised()).flatten();
        let items = findings.filter_map(|(path, finding)| {
            has_inputs |= matches!(finding, Finding::Test(_));
            hints.borrow_mut().note_finding(&path, &finding);
            let (status, note) = match finding {
                _ if !suite.has_row(&path, &finding) => return None,
                Finding::Exempt | Finding::NoTest => return None,
                Finding::Test(Test { unusable: Some(why), .. }) => {
                    (RowStatus::Skipped, why.to_string())
                }
                Finding::Test(test) => {
                    locked(&judge.tests).insert(path.clone(), test);
                    return Some(Item::Input(path));
                }
                Finding::LoneAnswer(answer) => (RowStatus::Missing, judge.lone(&path, &answer)),
                Finding::Unreachable(why) => (RowStatus::Blocked, why),
            };
            Some(Item::NotRun(path, status, note))
        });
        let worker = Arc::clone(&judge);
        let work = move |task, reply: Reply<_>| reply.send(worker.read_and_judge(&task));
        pass.run(items, work, |mut row| {
            // A test that `batch` would skip, such as a file that was removed meanwhile, must not
            // let the check pass.
            if row.status == RowStatus::Skipped {
                let note = format!("the test cannot be run: {}", row.note);
                row = Row::unsolved(row.path, RowStatus::Blocked, note);
            }
            // A lone answer in another tree may have the path of a test that is under way.
            let test = row.solved().and_then(|_| locked(&judge.tests).remove(&row.path));
            hints.borrow_mut().note_row(&row, test.as_ref());
            each(row);
        })?;
        Ok((hints.into_inner().into_remarks(), has_inputs))
    }
}
