//! The remarks at the end of a check: what was left out, and which flags would help.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use super::suite::{Finding, Test};
use crate::input::{InputPath, Rules};
use crate::report::{Leniency, NaturalOrder, Remarks, Remedy, Row, RowStatus};

/// In an ICPC problem package, `problem.yaml` is this many levels above `data/secret`.
const FOLDERS_UP_TO_PACKAGE: usize = 2;

#[derive(Default)]
pub(super) struct Hints {
    /// The root of the tests, unless the user has said how to judge answers.
    root_if_exact: Option<PathBuf>,
    /// The rules of a config that was found and not named, which leave out no test.
    unused_rules: Option<Rules>,
    /// For each other problem, how many failing tests would match under its rules.
    twins: BTreeMap<String, u64>,
    lenient: (u64, Leniency),
    exempt: Mention,
    no_tests: Mention,
    has_answers: bool,
    lacks_answers: bool,
    has_only_results: bool,
    has_lone_answers: bool,
    differs_in_package: bool,
    config_would_exempt: bool,
}

/// A count of paths, and the first of them as an example.
#[derive(Default)]
struct Mention(u64, Option<NaturalOrder>);

impl Hints {
    pub fn new(root_if_exact: Option<PathBuf>, unused_rules: Option<Rules>) -> Self {
        Self { root_if_exact, unused_rules, ..Self::default() }
    }

    pub fn note_finding(&mut self, path: &InputPath, finding: &Finding) {
        match finding {
            Finding::Exempt => self.exempt.add(path),
            Finding::NoTest => self.no_tests.add(path),
            Finding::Test(test) => self.has_answers |= !test.answers.is_empty(),
            Finding::LoneAnswer(_) | Finding::Unreachable(_) => {}
        }
    }

    /// `test` is `None` for a row without a solved input, such as a lone answer's.
    pub fn note_row(&mut self, row: &Row, test: Option<&Test>) {
        if row.status == RowStatus::Matched {
            return;
        }
        match row.comparison.as_ref().and_then(|comparison| comparison.remedy.as_ref()) {
            Some(Remedy::Problem(twin)) => *self.twins.entry(twin.clone()).or_default() += 1,
            Some(Remedy::Leniency(needed)) => {
                self.lenient = (self.lenient.0 + 1, self.lenient.1.or(*needed));
            }
            None => {}
        }
        let path = row.path.as_path();
        self.config_would_exempt |= self.unused_rules.as_ref().is_some_and(|it| !it.selects(path));
        match (row.status, test) {
            (RowStatus::Missing, None) => self.has_lone_answers = true,
            (RowStatus::Missing, Some(test)) if test.has_result => self.has_only_results = true,
            (RowStatus::Missing, _) => self.lacks_answers = true,
            (RowStatus::Differed, _) if !self.differs_in_package => {
                self.differs_in_package =
                    self.root_if_exact.as_ref().is_some_and(|root| is_in_package(root, path));
            }
            _ => {}
        }
    }

    pub fn into_remarks(self) -> Remarks {
        let mut hints: Vec<_> = self.twins.iter().map(|(twin, count)| {
            format!("{count} of these would match with `--problem {twin}`: the same task circulates under both sets of rules")
        }).collect();
        if let (count @ 1.., flags) = self.lenient {
            hints.push(format!(
                "{count} of these would match with `{flags}`, if the task allows that"
            ));
        }
        let others = [
            (
                self.differs_in_package,
                "this package's problem.yaml may name a validator or a tolerance; give that with \
                 `--validator` or `--tolerance`",
            ),
            (
                self.has_only_results,
                "what dropsolve wrote counts as an expected answer only if `--answers` names its folder",
            ),
            (
                self.lacks_answers && !self.has_answers,
                "the answer of 1.in is 1.ans or 1.out, and that of any file x is x.out; \
                 `--answers` names another folder to look in",
            ),
            (self.has_lone_answers, "`--ignore` leaves out an answer that is no test's"),
            (
                self.config_would_exempt,
                "`ignore` and `only` in config.toml leave out tests only if `--config` names that file",
            ),
        ];
        hints.extend(others.into_iter().filter(|it| it.0).map(|it| it.1.to_owned()));
        let left_out = [
            self.no_tests.line(["file", "files"], "not named like the tests"),
            self.exempt.line(["test or folder", "tests or folders"], "by the ignore or only globs"),
        ];
        Remarks { left_out: left_out.into_iter().flatten().collect(), hints }
    }
}

impl Mention {
    fn add(&mut self, path: &InputPath) {
        self.0 += 1;
        self.1 = self.1.take().into_iter().chain([NaturalOrder(path.clone())]).min();
    }

    fn line(self, [one, several]: [&str; 2], why: &str) -> Option<String> {
        let (count, NaturalOrder(first)) = (self.0, self.1?);
        Some(match count {
            1 => format!("left out 1 {one} {why}: {first}"),
            _ => format!("left out {count} {several} {why}, such as {first}"),
        })
    }
}

fn is_in_package(root: &Path, test: &Path) -> bool {
    let folders = test.iter().count() + FOLDERS_UP_TO_PACKAGE;
    root.join(test).ancestors().skip(1).take(folders).any(|it| it.join("problem.yaml").is_file())
}
