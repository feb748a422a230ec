//! What is said once at the end of a check: flags that would help, and what was not looked at.

use std::collections::{BTreeMap, BTreeSet};

use super::suite::Finding;
use crate::input::InputPath;
use crate::report::{Leniency, Remedy, Row, RowStatus};

/// More kinds of files than this would not fit a hint.
const MOST_EXTENSIONS: usize = 4;

#[derive(Default)]
pub(super) struct Hints {
    /// By the problem under whose rules they would match.
    twins: BTreeMap<String, u64>,
    lenient: (u64, Leniency),
    test_extensions: Extensions,
    /// Those of the inputs that have no expected answer.
    other_extensions: Extensions,
    left_out: Mention,
    old_results: Mention,
}

/// How many there are, and the first by path.
#[derive(Default)]
struct Mention(u64, Option<InputPath>);

/// `None` stands for any that a simple glob cannot name, and for all beyond the first few.
#[derive(Default)]
struct Extensions(BTreeSet<Option<String>>);

impl Hints {
    pub fn note_finding(&mut self, path: &InputPath, finding: &Finding) {
        let Mention(count, first) = match finding {
            Finding::LeftOut => &mut self.left_out,
            Finding::OldResult => &mut self.old_results,
            _ => return,
        };
        *count += 1;
        *first = first.take().into_iter().chain([path.clone()]).min();
    }

    pub fn note_row(&mut self, row: &Row) {
        let Some(comparison) = &row.comparison else { return };
        match &comparison.remedy {
            Some(Remedy::Problem(twin)) => *self.twins.entry(twin.clone()).or_default() += 1,
            Some(Remedy::Leniency(needed)) => {
                self.lenient = (self.lenient.0 + 1, self.lenient.1.or(*needed));
            }
            None => {}
        }
        match row.status {
            _ if comparison.is_test => self.test_extensions.add(&row.path),
            RowStatus::Missing | RowStatus::Failed => self.other_extensions.add(&row.path),
            _ => {}
        }
    }

    pub fn into_lines(self) -> Vec<String> {
        let mut lines: Vec<_> = self.twins.iter().map(|(twin, count)| {
            format!("{count} of these would match with --problem {twin}: the same task circulates under both sets of rules")
        }).collect();
        if let (count @ 1.., flags) = self.lenient {
            lines.push(format!(
                "{count} of these would match with {flags}, if the task allows that"
            ));
        }
        lines.extend(self.selection().map(|flags| {
            format!(
                "if the files with no expected answer are not tests, leave them out with {flags}"
            )
        }));
        if let Mention(count, Some(first)) = self.left_out {
            lines.push(format!(
                "`ignore` or `only` left out tests or folders: {count}, such as {first}"
            ));
        }
        if let Mention(count, Some(first)) = self.old_results {
            lines.push(format!(
                "results that dropsolve wrote have no input now: {count}, such as {first}"
            ));
        }
        lines
    }

    /// Flags that keep every test, and leave out files of other kinds.
    fn selection(&self) -> Option<String> {
        let (tests, others) = (&self.test_extensions.0, &self.other_extensions.0);
        let strays = others.difference(tests);
        let (flag, extensions): (_, Option<Vec<_>>) = match tests.iter().cloned().collect() {
            _ if tests.is_empty() || strays.clone().next().is_none() => return None,
            Some(extensions) => ("only", Some(extensions)),
            None if tests.len() > MOST_EXTENSIONS => return None,
            None => ("ignore", strays.cloned().collect()),
        };
        let flags: Vec<_> =
            extensions?.iter().map(|extension| format!("--{flag} '*.{extension}'")).collect();
        Some(flags.join(" "))
    }
}

impl Extensions {
    fn add(&mut self, path: &InputPath) {
        let extension = path.as_path().extension().and_then(|extension| extension.to_str());
        let is_plain = |extension: &&str| {
            extension.bytes().all(|byte| byte.is_ascii_alphabetic()) && !extension.is_empty()
        };
        let extension = extension.filter(is_plain).map(str::to_ascii_lowercase);
        let has_room = self.0.len() <= MOST_EXTENSIONS || self.0.contains(&extension);
        self.0.insert(extension.filter(|_| has_room));
    }
}
