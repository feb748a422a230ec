//! From the `[problems]` tables and the presets to the problems in force.

use std::collections::HashMap;

use toml::Spanned;

use super::file::{ProblemTable, ProblemTables};
use super::{ConfigError, Origin, nearest, program, sets, unplaced};
use crate::engine::{Globs, Method, Problem, is_filler_word, is_number, presets};
use crate::solvers::{Keys, Shapes, Solver};

/// Builds the problems from `tables` and the presets, and rewrites `tables` to describe every
/// problem in full.
pub(super) fn resolve(
    tables: &mut ProblemTables,
    origin: &Origin,
) -> Result<Vec<Problem>, ConfigError> {
    let mut untouched = presets();
    let mut problems = Vec::<Problem>::new();
    for (name, table) in tables.iter() {
        check_name(name, &problems)?;
        let preset =
            untouched.iter().position(|preset| preset.name.eq_ignore_ascii_case(name.get_ref()));
        problems.push(problem(name, table, preset.map(|index| untouched.remove(index)), origin)?);
    }
    problems.extend(untouched);
    yield_extensions(&mut problems, tables);
    check_extensions(&problems, tables)?;
    sets::check_companions(&problems, tables)?;

    let mut paths = std::mem::take(tables).into_values().map(|table| table.paths);
    tables.extend(problems.iter().map(|problem| {
        (unplaced(problem.name.clone()), describe(problem, paths.next().flatten()))
    }));
    Ok(problems)
}

/// Splits the problems into those in force and the others.
pub(super) fn select(
    problems: Vec<Problem>,
    listed: Option<&Spanned<Vec<String>>>,
) -> Result<(Vec<Problem>, Vec<Problem>), ConfigError> {
    let Some(listed) = listed else { return Ok((problems, Vec::new())) };
    if listed.get_ref().is_empty() {
        let message = "expected at least one problem; without this key, all are in force";
        return Err(ConfigError::about(listed, message));
    }
    let is_same = |one: &str, other: &str| one.to_lowercase() == other.to_lowercase();
    let names: Vec<_> = problems.iter().map(|problem| problem.name.as_str()).collect();
    let is_unknown = |given: &&String| !names.iter().any(|name| is_same(name, given));
    if let Some(given) = listed.get_ref().iter().find(is_unknown) {
        return Err(ConfigError::about(listed, unknown_problem(given, &names)));
    }
    let is_listed =
        |problem: &Problem| listed.get_ref().iter().any(|given| is_same(given, &problem.name));
    Ok(problems.into_iter().partition(is_listed))
}

pub(super) fn unknown_problem(given: &str, names: &[&str]) -> String {
    let (guess, names) = (nearest(given, names).unwrap_or_default(), names.join(", "));
    format!("unknown problem `{given}`; did you mean `{guess}`? The problems are {names}")
}

/// Takes from each built-in problem the default extensions that the config gives to another.
/// `problems` starts with those of `tables`, in the same order.
fn yield_extensions(problems: &mut [Problem], tables: &ProblemTables) {
    let presets = presets();
    let (defaulted, configured): (Vec<_>, Vec<_>) =
        problems.iter_mut().enumerate().partition(|(index, problem)| {
            presets.iter().any(|preset| preset.name == problem.name)
                && tables.get_index(*index).is_none_or(|(_, table)| table.extensions.is_none())
        });
    for (_, problem) in defaulted {
        let is_free =
            |own: &String| configured.iter().all(|(_, other)| !other.extensions.contains(own));
        problem.extensions.retain(is_free);
    }
}

fn check_name(name: &Spanned<String>, earlier: &[Problem]) -> Result<(), ConfigError> {
    let text = name.get_ref();
    if !(1..=64).contains(&text.len())
        || !text.chars().all(|char| char.is_alphanumeric() || "-_+".contains(char))
    {
        return Err(ConfigError::about(
            name,
            "a problem's name is 1 to 64 letters, digits, `-`, `_` or `+`",
        ));
    }
    if earlier.iter().any(|problem| problem.name.to_lowercase() == text.to_lowercase()) {
        return Err(ConfigError::about(
            name,
            format!("`{text}` is defined twice; letter case does not matter in names"),
        ));
    }
    Ok(())
}

fn problem(
    name: &Spanned<String>,
    table: &ProblemTable,
    preset: Option<Problem>,
    origin: &Origin,
) -> Result<Problem, ConfigError> {
    let method = match &table.command {
        Some(command) => Method::Program(program::resolve(command, table, origin)?),
        None => built_in(name, table, preset.as_ref())?,
    };
    let paths = match &table.paths {
        Some(paths) => {
            Globs::new(paths.get_ref()).map_err(|error| ConfigError::about(paths, error))?
        }
        None => Globs::default(),
    };
    let (name, default_extensions) = match preset {
        Some(preset) => (preset.name, preset.extensions),
        None => {
            // A problem named `1` must not take the first test case of every other.
            let own_name = Some(name.get_ref().to_lowercase())
                .filter(|name| !is_filler_word(name) && !is_number(name));
            (name.get_ref().clone(), Vec::from_iter(own_name))
        }
    };
    let extensions = table.extensions.as_ref().map_or(Ok(default_extensions), extensions)?;
    let problem =
        Problem { extensions, paths, result: table.result.clone(), ..Problem::new(&name, method) };
    sets::resolve(problem, table)
}

fn built_in(
    name: &Spanned<String>,
    table: &ProblemTable,
    preset: Option<&Problem>,
) -> Result<Method, ConfigError> {
    program::refuse_options(table)?;
    let (inherited, mut separator) = match preset.map(|preset| &preset.method) {
        Some(Method::BuiltIn { solver, separator }) => (Some(solver), separator.clone()),
        _ => (None, " ".to_owned()),
    };
    let mut solver = match (&table.solver, inherited) {
        (Some(named), Some(inherited)) if named.get_ref() == inherited.name() => inherited.clone(),
        (Some(named), _) => solver_named(named)?,
        (None, Some(inherited)) => inherited.clone(),
        (None, None) => {
            let presets = presets();
            let names: Vec<_> = presets.iter().map(|preset| preset.name.as_str()).collect();
            let guess = nearest(name.get_ref(), &names).unwrap_or_default();
            let message = format!(
                "a new problem needs a `solver` or a `command`; or did you mean `{guess}`?"
            );
            return Err(ConfigError::about(name, message));
        }
    };
    if let Some(keys) = &table.keys {
        let Solver::Fingers(layout) = &mut solver else {
            return Err(ConfigError::about(keys, "`keys` is an option of the fingers solver"));
        };
        *layout = Keys::new(keys.get_ref()).map_err(|message| ConfigError::about(keys, message))?;
    }
    if let Some(shapes) = &table.shapes {
        let Solver::Tetris(counted) = &mut solver else {
            return Err(ConfigError::about(shapes, "`shapes` is an option of the tetris solver"));
        };
        *counted =
            Shapes::new(shapes.get_ref()).map_err(|message| ConfigError::about(shapes, message))?;
    }
    if let Some(given) = &table.separator {
        separator.clone_from(given.get_ref());
        if separator.is_empty() || separator.contains(|char: char| char.is_ascii_digit()) {
            return Err(ConfigError::about(
                given,
                "a separator must keep the counts apart, as \" \" or \"\\n\" does",
            ));
        }
    }
    Ok(Method::BuiltIn { solver, separator })
}

/// The solver of this name with its default options, from the preset of the same name.
fn solver_named(name: &Spanned<String>) -> Result<Solver, ConfigError> {
    let presets = presets();
    let solvers: Vec<_> = presets
        .iter()
        .filter_map(|preset| preset.solver().filter(|solver| solver.name() == preset.name))
        .collect();
    solvers
        .iter()
        .find(|solver| solver.name() == name.get_ref())
        .map(|&solver| solver.clone())
        .ok_or_else(|| {
            let names: Vec<_> = solvers.iter().map(|solver| solver.name()).collect();
            let guess = nearest(name.get_ref(), &names).unwrap_or_default();
            let message = format!(
                "unknown solver `{}`, expected one of {}; did you mean `{guess}`?",
                name.get_ref(),
                names.join(", ")
            );
            ConfigError::about(name, message)
        })
}

pub(super) fn refuse<T>(key: &Option<Spanned<T>>, message: &str) -> Result<(), ConfigError> {
    key.as_ref().map_or(Ok(()), |key| Err(ConfigError::about(key, message)))
}

fn extensions(given: &Spanned<Vec<String>>) -> Result<Vec<String>, ConfigError> {
    let check = |written: &String| {
        let extension = written.strip_prefix('.').unwrap_or(written).to_lowercase();
        if extension.split('.').any(str::is_empty)
            || extension.contains(['/', '*'])
            || extension.split('.').all(is_filler_word)
        {
            let message = format!(
                "no name is ever looked up by `{written}`; use a glob in `paths` for such files"
            );
            return Err(ConfigError::about(given, message));
        }
        Ok(extension)
    };
    given.get_ref().iter().map(check).collect()
}

/// Refuses an extension that two problems have. `problems` starts with those of `tables`, in the
/// same order.
fn check_extensions(problems: &[Problem], tables: &ProblemTables) -> Result<(), ConfigError> {
    // Go backwards, so that of two such problems the one from the file is met second, and is
    // blamed.
    let mut owners = HashMap::new();
    for (index, problem) in problems.iter().enumerate().rev() {
        for extension in &problem.extensions {
            if let Some(other) =
                owners.insert(extension, &problem.name).filter(|other| **other != problem.name)
                && let Some((name, table)) = tables.get_index(index)
            {
                let message = format!(
                    "the problems `{}` and `{other}` both have the extension `{extension}`",
                    problem.name
                );
                return Err(match &table.extensions {
                    Some(extensions) => ConfigError::about(extensions, message),
                    None => ConfigError::about(name, message),
                });
            }
        }
    }
    Ok(())
}

fn describe(problem: &Problem, paths: Option<Spanned<Vec<String>>>) -> ProblemTable {
    let mut table = ProblemTable {
        extensions: Some(unplaced(problem.extensions.clone())),
        paths,
        result: problem.result.clone(),
        with: (!problem.with.is_empty()).then(|| unplaced(problem.with.clone())),
        marker: problem.marker.clone().map(unplaced),
        ..ProblemTable::default()
    };
    match &problem.method {
        Method::BuiltIn { solver, separator } => {
            table.solver = Some(unplaced(solver.name().to_owned()));
            table.separator = Some(unplaced(separator.clone()));
            if let Solver::Fingers(keys) = solver {
                table.keys = Some(unplaced(keys.to_strings()));
            }
            if let Solver::Tetris(shapes) = solver {
                table.shapes = Some(unplaced(shapes.to_strings()));
            }
        }
        Method::Program(program) => program::describe(program, &mut table),
    }
    table
}
