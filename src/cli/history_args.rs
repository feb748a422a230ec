//! The arguments that `history` and `retry` have in common.

use std::time::SystemTime;

use clap::Args;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

use crate::error::Fatal;
use crate::input::OnlyGlobs;
use crate::text::escape;

#[derive(Args)]
pub(super) struct Period {
    /// Only from this long ago (90m, 2d), or from this local time (2026-03-31, "2026-03-31 14:00")
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    since: Option<SystemTime>,
    /// Only from before this long ago, or before this local time
    #[arg(long, value_name = "WHEN", value_parser = parse_time)]
    until: Option<SystemTime>,
}

impl Period {
    /// Refuses swapped ends, which would look like a period in which nothing happened.
    pub fn check(&self) -> Result<(), Fatal> {
        if self.since.zip(self.until).is_some_and(|(since, until)| since >= until) {
            let message =
                "--since must be earlier than --until; a date alone means the start of that day";
            return Err(Fatal::Refused(message.into()));
        }
        Ok(())
    }

    pub fn is_given(&self) -> bool {
        self.since.or(self.until).is_some()
    }

    pub fn contains(&self, time: SystemTime) -> bool {
        self.since.is_none_or(|since| time >= since) && self.until.is_none_or(|until| time < until)
    }
}

fn parse_time(text: &str) -> Result<SystemTime, &'static str> {
    if let Some(age) = crate::config::parse_duration(text) {
        return Ok(SystemTime::now().checked_sub(age).unwrap_or(SystemTime::UNIX_EPOCH));
    }
    let local = |_| TimeZone::system().to_timestamp(text.parse::<DateTime>()?);
    text.parse::<Timestamp>().or_else(local).and_then(SystemTime::try_from).map_err(|_| {
        "expected an age such as 90m or 2d, or a time such as 2026-03-31 or \"2026-03-31 14:00\""
    })
}

/// Compiles the GLOB argument, which matches as a glob of `input.only` does.
pub(super) fn only_glob(glob: &Option<String>) -> Result<OnlyGlobs, Fatal> {
    OnlyGlobs::new(glob.as_slice()).map_err(|error| Fatal::Refused(escape(error.as_bytes())))
}
