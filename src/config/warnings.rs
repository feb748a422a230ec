//! Settings that are valid, but almost surely a mistake.

use std::path::Path;

use toml::Spanned;

use super::file::ConfigFile;
use super::paths::expand_home;
use super::{ConfigError, Origin, unplaced};
use crate::input::After;
use crate::outbox::Existing;
use crate::program::{Program, find_executable};

/// Looks at `file` as it was written, before anything in it is resolved.
pub(super) fn find(file: &ConfigFile, origin: &Origin) -> Vec<ConfigError> {
    let mut warnings = Vec::new();
    let metrics = file.watch.metrics.clone().map(unplaced);
    let optional = [&file.input.archive, &file.input.failed, &metrics].into_iter().flatten();
    for path in [&file.inbox, &file.outbox].into_iter().chain(optional) {
        let mistake = path_mistake(path.get_ref());
        warnings.extend(mistake.map(|mistake| ConfigError::about(path, mistake)));
    }
    warnings.extend(glob_mistakes(&file.input.ignore, "every file is ignored"));
    warnings.extend(glob_mistakes(&file.input.only, "every file is taken"));
    let is_in_force = |name: &str| {
        let listed = file.input.problems.as_ref().map(Spanned::get_ref);
        listed.is_none_or(|all| all.iter().any(|one| one.to_lowercase() == name.to_lowercase()))
    };
    for (_, table) in file.problems.iter().filter(|(name, _)| is_in_force(name.get_ref())) {
        let paths = table.paths.iter();
        warnings.extend(paths.flat_map(|paths| glob_mistakes(paths, "it matches no file")));
        if let Some(command) = &table.command {
            let mistake = command_mistake(command.get_ref(), origin);
            warnings.extend(mistake.map(|mistake| ConfigError::about(command, mistake)));
        }
    }
    let hook = &file.watch.on_result;
    let mistake = command_mistake(hook.get_ref(), origin);
    warnings.extend(mistake.map(|mistake| ConfigError::about(hook, mistake)));
    if (1..64 << 10).contains(&file.watch.history_size.0) {
        let message = "`watch.history_size` holds only a few records; a size looks like \"64 MiB\"";
        warnings.push(ConfigError::about(&unplaced(()), message));
    }
    let for_queues = [
        ("output.existing = \"number\"", file.output.existing == Some(Existing::Number)),
        ("input.prune", file.input.prune),
    ];
    for (key, _) in
        for_queues.iter().filter(|(_, is_set)| *is_set && file.input.after == After::Keep)
    {
        warnings.push(ConfigError::about(
            &unplaced(()),
            format!("`{key}` has no effect under `after = \"keep\"`"),
        ));
    }
    warnings
}

/// A warning if the program cannot be found. A daemon would otherwise report that only when the
/// first file comes.
pub(super) fn missing_program(program: &Program) -> Option<ConfigError> {
    let name = &program.arguments[0];
    let is_one_string = name.as_encoded_bytes().contains(&b' ');
    let advice = if is_one_string { "; leave out the quotes around the command" } else { "" };
    let message =
        format!("the program `{}` is not found or not executable{advice}", name.display());
    find_executable(name, &program.folder)
        .is_none()
        .then(|| ConfigError::about(&unplaced(()), message))
}

fn path_mistake(path: &Path) -> Option<String> {
    let text = path.to_string_lossy();
    if has_variable(&text) {
        Some(format!("variables are not expanded in `{text}`; write `~` for the home folder"))
    } else {
        let is_users_home = text.starts_with('~') && !path.starts_with("~");
        is_users_home.then(|| format!("only `~/` is expanded, so `{text}` is a relative path"))
    }
}

/// Whether a part of the path is written like `$HOME` or `${HOME}`.
fn has_variable(path: &str) -> bool {
    let is_name = |name: &str| {
        name.starts_with(|first: char| first.is_ascii_uppercase())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    };
    path.contains("${") || path.split('/').filter_map(|part| part.strip_prefix('$')).any(is_name)
}

fn glob_mistakes<'a>(
    globs: &'a Spanned<Vec<String>>,
    if_empty: &'a str,
) -> impl Iterator<Item = ConfigError> + 'a {
    let mistake = move |glob: &String| match glob.as_str() {
        "" => Some(format!("a glob is empty, so {if_empty}")),
        _ if glob.trim().is_empty() => Some("a glob is empty but for blanks".into()),
        _ if glob.starts_with('!') => Some(format!(
            "`!` does not negate a glob, so `{glob}` matches names that start with `!`; \
             use `input.only` and `input.ignore` to choose files"
        )),
        _ if glob.starts_with("~/") || has_variable(glob) => {
            Some(format!("`{glob}` is not expanded: a glob is relative to the inbox or the tree"))
        }
        _ => None,
    };
    globs.get_ref().iter().filter_map(mistake).map(|mistake| ConfigError::about(globs, mistake))
}

fn command_mistake(command: &[String], origin: &Origin) -> Option<String> {
    let name = command.first()?;
    let path = match name.contains('/') {
        true => expand_home(Path::new(name), origin.home.as_deref()),
        false => name.into(),
    };
    if find_executable(path.as_ref(), &origin.folder).is_none() {
        let advice = match name.contains(' ') {
            true => "give each argument as a string of its own",
            false => "a name without `/` is looked for on PATH, any other from the config's folder",
        };
        let advice = path_mistake(Path::new(name)).unwrap_or(advice.into());
        return Some(format!("the command `{name}` is not found or not executable; {advice}"));
    }
    // After `-c` comes a script, which the shell expands.
    let arguments =
        command.iter().take_while(|word| !(word.starts_with('-') && word.ends_with('c')));
    let is_in_home =
        |word: &&String| ["~/", "$HOME/", "${HOME}/"].iter().any(|home| word.starts_with(home));
    let argument = arguments.skip(1).find(is_in_home)?;
    Some(format!("the argument `{argument}` is passed as it is written; give its full path"))
}
