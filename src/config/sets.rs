//! The keys of a problem whose input is several files: a folder, or a file with companions.

use super::ConfigError;
use super::file::{ProblemTable, ProblemTables};
use super::problems::refuse;
use crate::engine::{NameTemplate, Problem};
use crate::program::InputMode;

/// Missing companions are noted as the bits of a `u32`.
const MOST_COMPANIONS: usize = u32::BITS as usize;

/// Adds `marker` and `with` to a problem that has the rest of its table.
pub(super) fn resolve(mut problem: Problem, table: &ProblemTable) -> Result<Problem, ConfigError> {
    match &table.input {
        Some(input) if problem.takes_folders() => {
            refuse(
                &table.with,
                "a folder has no companions, since all that is in it goes with it",
            )?;
            if table.extensions.as_ref().is_some_and(|given| !given.get_ref().is_empty()) {
                refuse(&table.extensions, "folders are chosen by `paths`, not by `extensions`")?;
            } else if problem.paths.is_empty() {
                let message = "this needs `paths` that match the folders, such as [\"homework/*\"]";
                return Err(ConfigError::about(input, message));
            }
            problem.extensions.clear();
        }
        _ => refuse(
            &table.marker,
            "a problem's `marker` is for `input = \"folder\"`; for files, set `marker` under [input]",
        )?,
    }
    if let Some(marker) = &table.marker {
        let name = marker.get_ref();
        if ["", ".", ".."].contains(&&**name) || name.contains(['/', '\0', '{', '}']) {
            return Err(ConfigError::about(
                marker,
                "expected the name of a file in the folder, such as \"_SUCCESS\"",
            ));
        }
        problem.marker = Some(name.clone());
    }
    if let Some(with) = table.with.as_ref().filter(|with| !with.get_ref().is_empty()) {
        let names = with.get_ref();
        let is_repeated = |(index, name)| names[..index].contains(name);
        let message = if problem.program().is_none_or(|program| program.input != InputMode::File) {
            "companions lie beside {input}, so `with` needs a `command` that has {input}".into()
        } else if !names.iter().all(|name| name.can_be_marker()) {
            "expected names with {name} or {stem} once, and more text, such as \"{stem}.dbf\""
                .into()
        } else if names.len() > MOST_COMPANIONS || names.iter().enumerate().any(is_repeated) {
            format!("expected at most {MOST_COMPANIONS} names, each once")
        } else {
            problem.with.clone_from(names);
            return Ok(problem);
        };
        return Err(ConfigError::about(with, message));
    }
    Ok(problem)
}

/// Refuses a `with` name that matches every file of some problem, since a companion is never an
/// input. `problems` starts with those of `tables`, in the same order.
pub(super) fn check_companions(
    problems: &[Problem],
    tables: &ProblemTables,
) -> Result<(), ConfigError> {
    for with in tables.values().filter_map(|table| table.with.as_ref()) {
        for (problem, extension) in
            problems.iter().flat_map(|it| it.extensions.iter().map(move |own| (it, own)))
        {
            let sample = format!("a.{extension}");
            let takes_it = |name: &&NameTemplate| {
                name.spellings().any(|it| it.placeholder_in(sample.as_ref()).is_some())
            };
            if let Some(name) = with.get_ref().iter().find(takes_it) {
                let message = format!(
                    "`{}` makes every .{extension} file a companion, so none would reach the problem `{}`",
                    name.as_str(),
                    problem.name
                );
                return Err(ConfigError::about(with, message));
            }
        }
    }
    Ok(())
}
