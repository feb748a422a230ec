//! The folders and files that the settings name: making them absolute, and checking them.

use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use toml::Spanned;

use super::file::ConfigFile;
use super::{ConfigError, Origin, service, unplaced};
use crate::program::placeholders;
use crate::sys::real_paths_in_time;
use crate::text::escape_path;

/// The four folders, all absolute.
pub(super) struct Folders {
    pub inbox: PathBuf,
    pub outbox: PathBuf,
    pub archive: PathBuf,
    pub failed: PathBuf,
    /// The same four folders, in that order, with every link resolved.
    pub real: [PathBuf; 4],
}

impl Folders {
    /// Resolves the four folders, and writes every path back into `file` in full.
    pub fn resolve(file: &mut ConfigFile, origin: &Origin) -> Result<Self, ConfigError> {
        if origin.home.is_none() {
            refuse_tilde(file)?;
        }
        let folders = Self::checked(file, origin)?;
        file.inbox = unplaced(folders.inbox.clone());
        file.outbox = unplaced(folders.outbox.clone());
        file.input.archive = Some(unplaced(folders.archive.clone()));
        file.input.failed = Some(unplaced(folders.failed.clone()));
        if let Some(metrics) = &mut file.watch.metrics {
            *metrics = origin.folder.join(expand_home(metrics, origin.home.as_deref()));
            refuse_placeholder(metrics)
                .map_err(|message| ConfigError::about(&unplaced(()), message))?;
        }
        Ok(folders)
    }

    /// Refuses an outbox, archive or failed folder whose files would be taken for new inputs.
    fn checked(file: &ConfigFile, origin: &Origin) -> Result<Self, ConfigError> {
        let home = origin.home.as_deref();
        let absolute = |path: &Spanned<PathBuf>| -> Result<PathBuf, ConfigError> {
            if path.get_ref().as_os_str().is_empty() {
                return Err(ConfigError::about(path, "a path cannot be empty"));
            }
            let full: PathBuf =
                origin.folder.join(expand_home(path.get_ref(), home)).components().collect();
            refuse_placeholder(&full).map_err(|message| ConfigError::about(path, message))?;
            Ok(full)
        };
        let inbox = absolute(&file.inbox)?;
        let or_in_inbox = |written: &Option<_>, name| {
            written.clone().unwrap_or_else(|| unplaced(inbox.join(name)))
        };
        let written = [
            ("outbox", &file.outbox),
            ("archive", &or_in_inbox(&file.input.archive, ".done")),
            ("failed folder", &or_in_inbox(&file.input.failed, ".failed")),
        ];
        let [outbox, archive, failed] = written.map(|(_, path)| absolute(path));
        let (outbox, archive, failed) = (outbox?, archive?, failed?);
        let real = real_paths_in_time(&[&inbox, &outbox, &archive, &failed]);
        if let Some(((role, written), _)) =
            written.iter().zip(&real[1..]).find(|(_, folder)| real[0].starts_with(folder))
        {
            let path = escape_path(&absolute(written)?);
            let message = format!(
                "the {role} {path} is the inbox or holds it; choose a folder beside the inbox"
            );
            let blamed = if written.span().is_empty() { &file.inbox } else { written };
            return Err(ConfigError::about(blamed, message));
        }
        Ok(Self {
            inbox,
            outbox,
            archive,
            failed,
            real: std::array::from_fn(|index| real[index].clone()),
        })
    }
}

/// Refuses a path such as `outbox/{date}`, which would make a folder of that very name. An existing
/// folder is taken as meant.
pub(crate) fn refuse_placeholder(path: &Path) -> Result<(), String> {
    for part in path.ancestors() {
        let name = part.file_name().unwrap_or_default();
        if let Some((word, _)) = placeholders(name.as_encoded_bytes()).next()
            && part.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound)
        {
            return Err(format!(
                "{{{word}}} is not replaced in the path {}; only a result's name has placeholders, \
                 as in `result = \"{{date}}_{{name}}\"`",
                escape_path(path)
            ));
        }
    }
    Ok(())
}

/// What a leading `~` stands for in a config in `folder`. A service's config must mean the same to
/// the service and to whoever asks for its status, so there it does not depend on `HOME`.
pub(super) fn home_folder(folder: &Path) -> Option<PathBuf> {
    let is_ambiguous = folder.join("~").symlink_metadata().is_ok();
    let home = service::spool_of(folder).or_else(std::env::home_dir);
    home.filter(|home| home.is_absolute() && !is_ambiguous)
}

/// Refuses a leading `~` whose meaning is unclear. A wrong guess would strand files, or take other
/// people's.
fn refuse_tilde(file: &ConfigFile) -> Result<(), ConfigError> {
    let message = "a leading `~` is unclear, because something named `~` lies beside the config \
                   file or no home folder is set; write the full path, or `./~` for that folder";
    let metrics = file.watch.metrics.clone().map(unplaced);
    let optional = [&file.input.archive, &file.input.failed, &metrics].into_iter().flatten();
    let mut paths = [&file.inbox, &file.outbox].into_iter().chain(optional);
    if let Some(path) = paths.find(|path| path.get_ref().starts_with("~")) {
        return Err(ConfigError::about(path, message));
    }
    let commands = file.problems.values().filter_map(|table| table.command.as_ref());
    let in_home = commands
        .chain([&file.watch.on_result])
        .find(|command| command.get_ref().first().is_some_and(|program| program.starts_with("~/")));
    in_home.map_or(Ok(()), |command| Err(ConfigError::about(command, message)))
}

pub(super) fn expand_home(path: &Path, home: Option<&Path>) -> PathBuf {
    match (home, path.strip_prefix("~")) {
        (Some(home), Ok(below)) => home.join(below),
        _ => path.to_owned(),
    }
}
