//! The settings: as written (`file`), and as resolved from the file and the flags (`Config`).

mod error;
mod file;
mod problems;
mod values;

use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::time::SystemTime;

use toml::Spanned;

pub(crate) use file::WatchSection;
pub(crate) use values::{LogLevel, MAX_THREADS};

use self::error::{ConfigError, nearest};
use self::file::ConfigFile;
use crate::cancel::Cancel;
use crate::engine::Engine;
use crate::engine::{Catalogue, Globs};
use crate::error::Fatal;
use crate::input::{After, Retirement, Rules, ignore_globs};
use crate::outbox::{Format, Naming, Style};
use crate::sys::{Stat, real_path};
use crate::text::{escape, escape_path};

/// The commented default file.
pub(crate) const DEFAULT_TEXT: &str = include_str!("../../config.toml");
const LARGEST_FILE: u64 = 1 << 20;

/// What the command line says. It wins over the file.
#[derive(Clone, Default)]
pub(crate) struct Overrides {
    pub inbox: Option<PathBuf>,
    pub outbox: Option<PathBuf>,
    pub threads: Option<usize>,
    pub after: Option<After>,
    pub format: Option<Format>,
    pub naming: Option<Naming>,
    pub ignore: Vec<String>,
    pub problem: Option<String>,
}

/// The settings in force. Every path is absolute.
pub(crate) struct Config {
    pub source: Option<PathBuf>,
    pub inbox: PathBuf,
    pub outbox: PathBuf,
    pub archive: PathBuf,
    pub failed: PathBuf,
    pub threads: usize,
    pub log: LogLevel,
    pub after: After,
    pub output: Style,
    pub watch: WatchSection,
    pub catalogue: Catalogue,
    ignore: Globs,
    /// The same settings in the file's own shape, with every default filled in.
    written: ConfigFile,
}

impl Config {
    /// With no `source`, the defaults.
    pub fn load(source: Option<&Path>, overrides: &Overrides) -> Result<Self, Fatal> {
        let here = || std::env::current_dir().map_err(Fatal::to("find the current folder"));
        let origin = match source {
            Some(path) => Origin::read(path)?,
            None => Origin { path: None, folder: here()?, text: String::new(), changed: None },
        };
        let mut file = toml::from_str(&origin.text).map_err(|error| origin.refuse(error.into()))?;
        apply(&mut file, overrides)?;
        let mut config = Self::resolve(file, &origin).map_err(|error| origin.refuse(error))?;
        if let Some(name) = &overrides.problem {
            config.force_problem(name)?;
        }
        Ok(config)
    }

    fn resolve(mut file: ConfigFile, origin: &Origin) -> Result<Self, ConfigError> {
        let anchor = |path: &mut Spanned<PathBuf>| -> Result<PathBuf, ConfigError> {
            if path.get_ref().as_os_str().is_empty() {
                return Err(ConfigError::about(path, "a path cannot be empty"));
            }
            *path.get_mut() = origin.folder.join(path.get_ref()).components().collect();
            Ok(path.get_ref().clone())
        };
        let (inbox, outbox) = (anchor(&mut file.inbox)?, anchor(&mut file.outbox)?);
        let archive =
            anchor(file.input.archive.get_or_insert_with(|| unplaced(inbox.join(".done"))))?;
        let failed =
            anchor(file.input.failed.get_or_insert_with(|| unplaced(inbox.join(".failed"))))?;
        file.watch.metrics = file.watch.metrics.map(|metrics| origin.folder.join(metrics));
        check_folders(&file)?;
        let ignore = &file.input.ignore;
        let ignore = ignore_globs(ignore.get_ref().iter().map(String::as_str))
            .map_err(|error| ConfigError::about(ignore, error))?;
        Ok(Self {
            source: origin.path.clone(),
            inbox,
            outbox,
            archive,
            failed,
            threads: file.threads.0,
            log: file.log,
            after: file.input.after,
            output: file.output,
            watch: file.watch.clone(),
            catalogue: Catalogue::new(problems::resolve(&mut file.problems, origin)?),
            ignore,
            written: file,
        })
    }

    fn force_problem(&mut self, name: &str) -> Result<(), Fatal> {
        let problem = self.catalogue.find(name).cloned().ok_or_else(|| {
            let names = self.catalogue.names();
            let guess = nearest(name, &names).unwrap_or_default();
            let (name, names) = (escape(name.as_bytes()), names.join(", "));
            Fatal::Refused(format!(
                "unknown problem `{name}`; did you mean `{guess}`? The problems are {names}"
            ))
        })?;
        self.catalogue = self.catalogue.forcing(problem);
        Ok(())
    }

    pub fn to_toml(&self) -> Result<String, Fatal> {
        toml::to_string(&self.written)
            .map_err(|error| Fatal::Refused(format!("cannot show the settings as TOML: {error}")))
    }

    pub fn engine(&self, cancel: &Cancel) -> Engine {
        Engine {
            catalogue: self.catalogue.clone(),
            max_size: self.written.input.max_size.0,
            cancel: cancel.clone(),
        }
    }

    /// The ignore rules for a tree. `also_own` are further paths that this run writes.
    pub fn rules(&self, root: &Path, also_own: &[&Path]) -> Rules {
        let folders = [&self.outbox, &self.archive, &self.failed].into_iter();
        let own = folders.chain(&self.source).chain(&self.watch.metrics).map(PathBuf::as_path);
        Rules::new(root, self.ignore.clone(), own.chain(also_own.iter().copied()))
    }

    pub fn retirement(&self) -> Retirement {
        Retirement::new(self.after, &self.inbox, &self.archive, &self.failed)
    }
}

/// Where the settings come from.
struct Origin {
    path: Option<PathBuf>,
    folder: PathBuf,
    text: String,
    changed: Option<SystemTime>,
}

impl Origin {
    fn read(path: &Path) -> Result<Self, Fatal> {
        let read = || {
            let file = File::open(path)?;
            let changed = Some(Stat::of(&file)?.last_touched());
            let mut text = String::new();
            if file.take(LARGEST_FILE + 1).read_to_string(&mut text)? as u64 > LARGEST_FILE {
                return Err(std::io::ErrorKind::FileTooLarge.into());
            }
            let path = std::path::absolute(path)?;
            let folder = path.parent().unwrap_or(&path).to_owned();
            Ok(Self { path: Some(path), folder, text, changed })
        };
        read().map_err(Fatal::at("read the config file", path))
    }

    fn refuse(&self, error: ConfigError) -> Fatal {
        Fatal::Refused(error.show(self.path.as_deref(), &self.text))
    }
}

/// A value that does not come from the file.
fn unplaced<T>(value: T) -> Spanned<T> {
    Spanned::new(0..0, value)
}

fn apply(file: &mut ConfigFile, overrides: &Overrides) -> Result<(), Fatal> {
    let from_here = |path: &PathBuf| {
        std::path::absolute(path).map(unplaced).map_err(Fatal::at("use the path", path))
    };
    if let Some(inbox) = &overrides.inbox {
        file.inbox = from_here(inbox)?;
        // An inbox given as a flag must not inherit the file's `after = "delete"`.
        file.input.after = After::Keep;
    }
    if let Some(outbox) = &overrides.outbox {
        file.outbox = from_here(outbox)?;
    }
    file.threads.0 = overrides.threads.unwrap_or(file.threads.0);
    file.input.after = overrides.after.unwrap_or(file.input.after);
    file.output.format = overrides.format.unwrap_or(file.output.format);
    file.output.naming = overrides.naming.unwrap_or(file.output.naming);
    ignore_globs(overrides.ignore.iter().map(String::as_str))
        .map_err(|error| Fatal::Refused(format!("--ignore: {error}")))?;
    file.input.ignore.get_mut().extend_from_slice(&overrides.ignore);
    Ok(())
}

/// Refuses an outbox, archive or failed folder whose files would be taken for new inputs.
fn check_folders(file: &ConfigFile) -> Result<(), ConfigError> {
    let inbox = real_path(file.inbox.get_ref());
    let folders = [
        ("outbox", Some(&file.outbox)),
        ("archive", file.input.archive.as_ref()),
        ("failed folder", file.input.failed.as_ref()),
    ];
    for (role, folder) in folders {
        if let Some(folder) = folder.filter(|folder| inbox.starts_with(real_path(folder.get_ref())))
        {
            let path = escape_path(folder.get_ref());
            let message = format!(
                "the {role} {path} is the inbox or holds it; choose a folder beside the inbox"
            );
            return Err(ConfigError::about(
                if folder.span().is_empty() { &file.inbox } else { folder },
                message,
            ));
        }
    }
    Ok(())
}
