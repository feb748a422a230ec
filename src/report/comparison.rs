//! What `check` adds to a row.

use std::fmt;

use std::path::PathBuf;

use super::Excerpt;

#[derive(Default)]
pub(crate) struct Comparison {
    /// The start of the expected answer, not escaped, if a table or a report wants it.
    pub expected: Option<String>,
    pub expected_excerpt: Option<Excerpt>,
    pub actual_excerpt: Option<Excerpt>,
    /// A checker's message, if it is too long for the row's note.
    pub message: Option<String>,
    /// The file that `expected` is from.
    pub expected_file: Option<PathBuf>,
    pub remedy: Option<Remedy>,
}

/// What would have made an answer match.
pub(crate) enum Remedy {
    /// The name of a problem that is the same task under other rules.
    Problem(String),
    Leniency(Leniency),
}

/// What may differ between two tokens that match.
#[derive(Clone, Copy, Default)]
pub(crate) struct Leniency {
    /// The largest absolute or relative error of a number.
    pub tolerance: Option<f64>,
    pub ignores_case: bool,
}

impl Comparison {
    /// For the terminal: the checker's message, or the line of each side that differs first.
    pub(super) fn lines(&self) -> Vec<String> {
        let message = self.message.iter().flat_map(|message| message.lines());
        let mut lines: Vec<_> = message.map(|line| format!("  | {line}")).collect();
        let sides = [("expected", &self.expected_excerpt), ("actual", &self.actual_excerpt)];
        let sides =
            sides.map(|(side, excerpt)| (side, excerpt.as_ref().and_then(Excerpt::marked_line)));
        if sides.iter().any(|(_, line)| line.is_some()) {
            lines.extend(sides.map(|(side, line)| match line {
                Some(line) => format!("  {side:8} line {}: {}", line.number, line.text),
                None => format!("  {side:8} is empty"),
            }));
        }
        lines
    }
}

impl Leniency {
    /// The leniency that allows whatever either of the two allows.
    pub fn or(self, other: Self) -> Self {
        Self {
            tolerance: self.tolerance.into_iter().chain(other.tolerance).reduce(f64::max),
            ignores_case: self.ignores_case || other.ignores_case,
        }
    }
}

/// Shows the leniency as command-line flags.
impl fmt::Display for Leniency {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        let tolerance = self.tolerance.map(|tolerance| format!("--tolerance {tolerance:e}"));
        let case = self.ignores_case.then(|| "--ignore-case".to_owned());
        formatter.write_str(&Vec::from_iter(tolerance.into_iter().chain(case)).join(" "))
    }
}
