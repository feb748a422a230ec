//! From a `[problems]` table with a `command` to a program, and back. The command line can give one
//! too.

use std::collections::BTreeSet;
use std::ffi::OsString;
use std::time::Duration;

use toml::Spanned;

use super::file::{ConfigFile, Delay, ProblemTable, Timeout, WatchSection};
use super::paths::expand_home;
use super::problems::refuse;
use super::values::Size;
use super::{ConfigError, MAX_THREADS, Origin, Trust, unplaced};
use crate::engine::{Method, NameTemplate, Problem};
use crate::program::{DefaultLimits, InputMode, OutputMode, Program};

const MOST_RETRIES: i64 = 1000;

/// The program after `--` on the command line, which takes every input.
#[derive(Clone)]
pub(crate) struct GivenProgram {
    /// Never empty.
    pub arguments: Vec<OsString>,
    pub timeout: Option<Duration>,
    pub result: Option<NameTemplate>,
}

impl GivenProgram {
    /// The problem for this program. It runs in the current folder, wherever the config lies.
    pub(super) fn problem(&self, limits: DefaultLimits) -> Result<Problem, ConfigError> {
        let refused = |message| ConfigError::about(&unplaced(()), message);
        let here = std::env::current_dir()
            .map_err(|error| refused(format!("cannot find the current folder: {error}")))?;
        let program = Program {
            timeout: self.timeout.unwrap_or(limits.timeout),
            max_output: limits.max_output,
            is_from_config: false,
            ..Program::new(self.arguments.clone(), here).with_implied_modes()
        };
        program.check_placeholders().map_err(refused)?;
        Ok(Problem {
            result: self.result.clone(),
            ..Problem::new("command", Method::Program(program))
        })
    }
}

/// Gives each `command` the limits that its table does not set.
pub(super) fn fill_in_limits(file: &mut ConfigFile, limits: DefaultLimits) {
    for table in file.problems.values_mut().filter(|table| table.command.is_some()) {
        table.timeout.get_or_insert(unplaced(Timeout(limits.timeout)));
        table.max_output.get_or_insert(unplaced(Size(limits.max_output)));
    }
}

pub(super) fn resolve(
    command: &Spanned<Vec<String>>,
    table: &ProblemTable,
    origin: &Origin,
) -> Result<Program, ConfigError> {
    refuse(&table.solver, "a problem has a `solver` or a `command`, not both")?;
    refuse(&table.keys, "`keys` is an option of the fingers solver, not of a `command`")?;
    refuse(&table.shapes, "`shapes` is an option of the tetris solver, not of a `command`")?;
    refuse(
        &table.separator,
        "`separator` is an option of the built-in solvers, not of a `command`",
    )?;
    let defaults = with_defaults(command, origin)?.with_implied_modes();
    defaults.check_placeholders().map_err(|message| ConfigError::about(command, message))?;
    let input = value(&table.input).copied().unwrap_or(defaults.input);
    let output = value(&table.output).copied().unwrap_or(defaults.output);
    let takes_path = [
        ("input", input != InputMode::Stdin),
        ("output", matches!(output, OutputMode::File | OutputMode::Folder)),
    ];
    if let Some((key, _)) =
        takes_path.iter().find(|(key, takes)| *takes && !defaults.has_placeholder(key))
    {
        let message = format!("`{key}` asks for a path, but no argument has {{{key}}}");
        return Err(ConfigError::about(command, message));
    } else if output == OutputMode::None && defaults.has_placeholder("output") {
        refuse(&table.output, "the command has {output}, but with \"none\" there is no such path")?;
    }
    Ok(Program {
        timeout: value(&table.timeout).map_or(defaults.timeout, |timeout| timeout.0),
        max_output: value(&table.max_output).map_or(defaults.max_output, |size| size.0),
        success: table.success.as_ref().map_or(Ok(defaults.success.clone()), exit_statuses)?,
        input,
        output,
        jobs: number(&table.jobs, 1, MAX_THREADS as i64)?.map(|jobs| jobs as usize),
        retries: number(&table.retries, 0, MOST_RETRIES)?.unwrap_or(defaults.retries),
        retry_delay: value(&table.retry_delay).map_or(defaults.retry_delay, |delay| delay.0),
        confine: value(&table.confine).copied(),
        ..defaults
    })
}

/// The program of `watch.on_result`.
pub(super) fn hook(watch: &WatchSection, origin: &Origin) -> Result<Option<Program>, ConfigError> {
    if watch.on_result.get_ref().is_empty() {
        return Ok(None);
    } else if watch.history_size.0 == 0 {
        let message = "the hook follows the history, so `history_size` cannot be 0";
        return Err(ConfigError::about(&watch.on_result, message));
    }
    Ok(Some(Program {
        timeout: watch.on_result_timeout,
        max_output: u64::MAX,
        ..with_defaults(&watch.on_result, origin)?
    }))
}

fn with_defaults(command: &Spanned<Vec<String>>, origin: &Origin) -> Result<Program, ConfigError> {
    let words = command.get_ref();
    if words.first().is_none_or(String::is_empty) || words.iter().any(|word| word.contains('\0')) {
        let message = "expected a program and its arguments, such as [\"./solve\", \"-q\"]";
        return Err(ConfigError::about(command, message));
    }
    let mut arguments: Vec<OsString> = words.iter().map(Into::into).collect();
    if words[0].contains('/') {
        arguments[0] = expand_home(words[0].as_ref(), origin.home.as_deref()).into();
    }
    let may_start = origin.trust != Trust::FoundInPassing;
    Ok(Program { may_start, ..Program::new(arguments, origin.folder.clone()) })
}

/// Refuses a program's options in a table that has no `command`.
pub(super) fn refuse_options(table: &ProblemTable) -> Result<(), ConfigError> {
    let message = |key| format!("`{key}` is an option of a `command`");
    refuse(&table.timeout, &message("timeout"))?;
    refuse(&table.max_output, &message("max_output"))?;
    refuse(&table.success, &message("success"))?;
    refuse(&table.input, &message("input"))?;
    refuse(&table.output, &message("output"))?;
    refuse(&table.jobs, &message("jobs"))?;
    refuse(&table.confine, &message("confine"))?;
    refuse(&table.retries, &message("retries"))?;
    refuse(&table.retry_delay, &message("retry_delay"))
}

pub(super) fn describe(program: &Program, table: &mut ProblemTable) {
    let arguments =
        program.arguments.iter().map(|argument| argument.to_string_lossy().into_owned());
    table.command = Some(unplaced(arguments.collect()));
    table.timeout = Some(unplaced(Timeout(program.timeout)));
    table.max_output = Some(unplaced(Size(program.max_output)));
    table.success = Some(unplaced(program.success.iter().map(|&status| status.into()).collect()));
    table.input = Some(unplaced(program.input));
    table.output = Some(unplaced(program.output));
    table.jobs = program.jobs.map(|jobs| unplaced(jobs as i64));
    table.confine = program.confine.map(unplaced);
    table.retries = Some(unplaced(program.retries.into()));
    table.retry_delay = Some(unplaced(Delay(program.retry_delay)));
}

fn exit_statuses(key: &Spanned<Vec<i64>>) -> Result<Vec<u8>, ConfigError> {
    let statuses: Result<BTreeSet<u8>, _> = key.get_ref().iter().map(|&it| it.try_into()).collect();
    match statuses {
        Ok(statuses) if !statuses.is_empty() => Ok(statuses.into_iter().collect()),
        _ => Err(ConfigError::about(key, "expected exit statuses from 0 to 255, such as [0, 1]")),
    }
}

fn value<T>(key: &Option<Spanned<T>>) -> Option<&T> {
    key.as_ref().map(Spanned::get_ref)
}

fn number(key: &Option<Spanned<i64>>, least: i64, most: i64) -> Result<Option<u32>, ConfigError> {
    let check = |key: &Spanned<i64>| match *key.get_ref() {
        number if (least..=most).contains(&number) => Ok(number as u32),
        _ => Err(ConfigError::about(key, format!("expected a number from {least} to {most}"))),
    };
    key.as_ref().map(check).transpose()
}
