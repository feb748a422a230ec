//! The config file as it is written.

use std::path::PathBuf;
use std::time::Duration;

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use toml::Spanned;

use super::values::{EncodingLabel, LogLevel, Size, Threads, duration, period};
use super::{RetentionAges, unplaced};
use crate::engine::{Detect, NameTemplate};
use crate::input::After;
use crate::outbox::Style;
use crate::program::{InputMode, OutputMode};

/// The problems' tables in the file's order, which is the order in which `paths` are tried.
pub(super) type ProblemTables = IndexMap<Spanned<String>, ProblemTable>;

/// The top level of the file.
#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct ConfigFile {
    pub inbox: Spanned<PathBuf>,
    pub outbox: Spanned<PathBuf>,
    pub threads: Threads,
    pub log: LogLevel,
    pub input: InputSection,
    pub output: Style,
    pub watch: WatchSection,
    pub retention: RetentionAges,
    pub problems: ProblemTables,
}

impl Default for ConfigFile {
    fn default() -> Self {
        Self {
            inbox: unplaced("inbox".into()),
            outbox: unplaced("outbox".into()),
            threads: Threads(0),
            log: LogLevel::Info,
            input: InputSection::default(),
            output: Style::default(),
            watch: WatchSection::default(),
            retention: RetentionAges::default(),
            problems: ProblemTables::new(),
        }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(super) struct InputSection {
    pub ignore: Spanned<Vec<String>>,
    pub only: Spanned<Vec<String>>,
    /// `None` puts every problem in force.
    pub problems: Option<Spanned<Vec<String>>>,
    /// `None` is every rule, but without `content` if a program is in force.
    pub detect: Option<Vec<Detect>>,
    pub encoding: Option<EncodingLabel>,
    pub max_size: Size,
    pub marker: Option<Spanned<NameTemplate>>,
    pub after: After,
    pub prune: bool,
    pub archive: Option<Spanned<PathBuf>>,
    pub failed: Option<Spanned<PathBuf>>,
}

impl Default for InputSection {
    fn default() -> Self {
        Self {
            ignore: unplaced(Vec::new()),
            only: unplaced(Vec::new()),
            problems: None,
            detect: None,
            encoding: None,
            max_size: Size(4 << 30),
            marker: None,
            after: After::Keep,
            prune: false,
            archive: None,
            failed: None,
        }
    }
}

#[derive(Clone, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct WatchSection {
    pub eager: bool,
    #[serde(with = "duration")]
    pub settle: Duration,
    #[serde(with = "duration")]
    pub linger: Duration,
    #[serde(with = "period")]
    pub rescan: Duration,
    pub events: bool,
    pub metrics: Option<PathBuf>,
    pub history_size: Size<0>,
    /// Empty for no hook.
    pub on_result: Spanned<Vec<String>>,
    #[serde(with = "period")]
    pub on_result_timeout: Duration,
}

impl Default for WatchSection {
    fn default() -> Self {
        Self {
            eager: true,
            settle: Duration::from_secs(1),
            linger: Duration::from_secs(10),
            rescan: Duration::from_secs(10),
            events: true,
            metrics: None,
            history_size: Size(64 << 20),
            on_result: unplaced(Vec::new()),
            on_result_timeout: Duration::from_secs(10),
        }
    }
}

/// One `[problems.NAME]` table.
#[derive(Default, Serialize, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(super) struct ProblemTable {
    pub solver: Option<Spanned<String>>,
    pub keys: Option<Spanned<Vec<String>>>,
    pub shapes: Option<Spanned<Vec<String>>>,
    pub separator: Option<Spanned<String>>,
    pub command: Option<Spanned<Vec<String>>>,
    pub timeout: Option<Spanned<Timeout>>,
    pub max_output: Option<Spanned<Size>>,
    pub success: Option<Spanned<Vec<i64>>>,
    pub input: Option<Spanned<InputMode>>,
    pub output: Option<Spanned<OutputMode>>,
    pub jobs: Option<Spanned<i64>>,
    pub retries: Option<Spanned<i64>>,
    pub retry_delay: Option<Spanned<Delay>>,
    pub confine: Option<Spanned<bool>>,
    pub result: Option<NameTemplate>,
    pub extensions: Option<Spanned<Vec<String>>>,
    pub paths: Option<Spanned<Vec<String>>>,
    pub with: Option<Spanned<Vec<NameTemplate>>>,
    pub marker: Option<Spanned<String>>,
}

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Timeout(#[serde(with = "period")] pub Duration);

#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Delay(#[serde(with = "duration")] pub Duration);
