//! Logs and progress, both on standard error.

use std::io::{self, Write};
use std::os::fd::AsFd;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use env_logger::WriteStyle;
use env_logger::fmt::Formatter;
use indicatif::{MultiProgress, ProgressDrawTarget};
use indicatif_log_bridge::LogWrapper;
use log::{Level, LevelFilter};

use crate::config::Config;
use crate::daemon::log_queue::LogQueue;
use crate::error::Fatal;

#[derive(Clone)]
pub(super) struct Logging {
    /// A flag or `RUST_LOG` has set the level, and wins over the config.
    is_fixed: bool,
    /// Bars added here make room for log lines.
    pub progress: MultiProgress,
}

impl Logging {
    /// Installs the logger. With a `queue`, lines go there instead of straight to standard error.
    pub fn start(verbose: u8, quiet: bool, queue: Option<LogQueue>) -> Self {
        let from_flags = match verbose {
            0 => quiet.then_some(LevelFilter::Error),
            1 => Some(LevelFilter::Debug),
            _ => Some(LevelFilter::Trace),
        };
        let from_environment = std::env::var("RUST_LOG")
            .ok()
            .filter(|filters| from_flags.is_none() && !filters.is_empty());
        let mut builder = env_logger::Builder::new();
        match &from_environment {
            Some(filters) => builder.parse_filters(filters),
            // The level in force is `log`'s own maximum, which a reload can change.
            None => builder
                .filter_level(LevelFilter::Warn)
                .filter_module("dropsolve", LevelFilter::Trace),
        };
        if is_under_journal() {
            builder.format(|out, record| {
                write_for_journal(out, record.level(), &record.args().to_string())
            });
        } else {
            builder.format(write_with_time);
        }
        if let Some(queue) = queue {
            builder.target(env_logger::Target::Pipe(Box::new(queue)));
            std::panic::set_hook(Box::new(|panic| log::error!("{panic}")));
        }
        let colours =
            if console::colors_enabled_stderr() { WriteStyle::Always } else { WriteStyle::Never };
        let logger = builder.write_style(colours).build();
        let level = from_flags.or(from_environment.map(|_| logger.filter()));

        let target =
            if quiet { ProgressDrawTarget::hidden() } else { ProgressDrawTarget::stderr() };
        let progress = MultiProgress::with_draw_target(target);
        _ = LogWrapper::new(progress.clone(), logger).try_init();
        log::set_max_level(level.unwrap_or(LevelFilter::Info));
        Self { is_fixed: level.is_some(), progress }
    }

    pub fn follow(&self, config: &Config) {
        if !self.is_fixed {
            log::set_max_level(config.log.into());
        }
    }
}

/// Reports the error that ends the process, whatever the log level.
pub(super) fn last_words(error: &Fatal) {
    _ = if is_under_journal() {
        write_for_journal(&mut io::stderr(), Level::Error, &error.to_string())
    } else {
        writeln!(io::stderr(), "dropsolve: error: {error}")
    };
}

fn write_with_time(out: &mut Formatter, record: &log::Record) -> io::Result<()> {
    let (time, level) = (humantime::format_rfc3339_seconds(SystemTime::now()), record.level());
    let (style, message) = (out.default_level_style(level), record.args().to_string());
    writeln!(out, "[{time} {style}{level:<5}{style:#}] {}", message.replace('\n', "\n    "))
}

/// Whether standard error goes to the journal. Children inherit `JOURNAL_STREAM`, so it counts only
/// if it names our own standard error.
fn is_under_journal() -> bool {
    let Ok(stream) = std::env::var("JOURNAL_STREAM") else { return false };
    let stderr = io::stderr()
        .as_fd()
        .try_clone_to_owned()
        .and_then(|stderr| std::fs::File::from(stderr).metadata());
    stderr.is_ok_and(|stderr| stream == format!("{}:{}", stderr.dev(), stderr.ino()))
}

/// The journal stamps the time itself, and reads each line's priority from a prefix.
fn write_for_journal(out: &mut impl Write, level: Level, message: &str) -> io::Result<()> {
    let priority = match level {
        Level::Error => 3,
        Level::Warn => 4,
        Level::Info => 6,
        Level::Debug | Level::Trace => 7,
    };
    message.lines().try_for_each(|line| writeln!(out, "<{priority}>{line}"))
}
