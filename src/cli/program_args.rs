//! The arguments that give a program on the command line.

use std::ffi::OsString;
use std::time::Duration;

use clap::Args;

use crate::config::{GivenProgram, parse_duration};
use crate::engine::NameTemplate;

#[derive(Args, Default)]
pub(super) struct ProgramArguments {
    /// How long PROGRAM may run on one input, such as 2s or 500ms [default: 1h; in check, 10s]
    #[arg(long, value_name = "TIME", value_parser = time_limit, requires = "program")]
    timeout: Option<Duration>,
    /// Solve every input with this program. It reads standard input, or the file {input}, and
    /// writes standard output, or the file {output}
    #[arg(last = true, value_name = "PROGRAM", conflicts_with = "problem")]
    pub program: Vec<OsString>,
}

/// For the commands that write results.
#[derive(Args, Default)]
pub(super) struct ResultArgument {
    /// The name of PROGRAM's result, from {name}, {stem}, {date} and {time}, such as '{stem}.png'
    #[arg(long, value_name = "NAME", requires = "program", conflicts_with = "naming")]
    #[arg(value_parser = |text: &str| NameTemplate::try_from(text.to_owned()))]
    pub result: Option<NameTemplate>,
}

impl ProgramArguments {
    pub fn given(&self, result: Option<&NameTemplate>) -> Option<GivenProgram> {
        (!self.program.is_empty()).then(|| GivenProgram {
            arguments: self.program.clone(),
            timeout: self.timeout,
            result: result.cloned(),
        })
    }
}

/// Parses a time limit. A bare number means seconds, as contests give their limits.
pub(super) fn time_limit(text: &str) -> Result<Duration, &'static str> {
    const LONGEST: Duration = Duration::from_secs(366 * 24 * 3600);
    let in_seconds =
        text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    let limit = in_seconds.or_else(|| parse_duration(text));
    limit
        .filter(|limit| !limit.is_zero() && *limit <= LONGEST)
        .ok_or("expected a time above zero and within a year, such as 2s or 500ms")
}
