//! The settings: as written (`file`), and as resolved from the file and the flags (`Config`).
//!
//! `values` parses single values. `paths`, `problems`, `program` and `sets` each resolve a part of
//! the file. `error` and `warnings` point at mistakes. `found` limits the trust in a config that
//! nobody named, and `service` knows where the package puts its own.

mod error;
mod file;
mod found;
mod paths;
mod problems;
mod program;
mod retention;
pub(crate) mod service;
mod sets;
mod values;
mod warnings;

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use toml::Spanned;

pub(crate) use file::WatchSection;
pub(crate) use found::Trust;
pub(crate) use paths::refuse_placeholder;
pub(crate) use program::GivenProgram;
pub(crate) use retention::RetentionAges;
pub(crate) use values::{EncodingLabel, LogLevel, MAX_THREADS, file_mode, parse_duration};

use self::error::{ConfigError, nearest};
use self::file::ConfigFile;
use self::paths::{Folders, home_folder};
use crate::engine::{
    Catalogue, Detect, Engine, Globs, Locator, Method, NameTemplate, presets, starts_with_folder,
};
use crate::error::Fatal;
use crate::input::{After, OnlyGlobs, Rules};
use crate::outbox::{Existing, Format, Naming, Style};
use crate::program::{Confinement, DefaultLimits, Program};
use crate::sys::{Route, real_path, real_paths_in_time};
use crate::text::{escape, escape_path};

/// The commented default file.
pub(crate) const DEFAULT_TEXT: &str = include_str!("../../config.toml");
const LARGEST_FILE: u64 = 1 << 20;
/// The warnings are limited, since each quotes its line, which may be as long as the file.
const MOST_WARNINGS: usize = 20;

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
    pub only: Vec<String>,
    pub problem: Option<String>,
    pub program: Option<GivenProgram>,
    pub encoding: Option<EncodingLabel>,
    /// Other default limits for programs that set none. `None` leaves those that suit real tools.
    pub limits: Option<DefaultLimits>,
    pub trust: Trust,
}

/// The settings in force. Every path is absolute.
pub(crate) struct Config {
    pub source: Option<PathBuf>,
    /// How far `source` is trusted. With no file there is nothing to distrust.
    pub trust: Trust,
    pub inbox: PathBuf,
    pub outbox: PathBuf,
    pub archive: PathBuf,
    pub failed: PathBuf,
    pub threads: usize,
    pub log: LogLevel,
    pub after: After,
    pub marker: Option<NameTemplate>,
    pub prune: bool,
    pub output: Style,
    pub watch: WatchSection,
    pub retention: RetentionAges,
    pub hook: Option<Arc<Program>>,
    pub catalogue: Catalogue,
    real_folders: [PathBuf; 4],
    /// Settings that are almost surely mistakes, ready to log.
    pub warnings: Vec<String>,
    ignore: Globs,
    only: OnlyGlobs,
    /// The same settings in the file's own shape, with every default filled in.
    written: ConfigFile,
}

impl Config {
    /// Reads the config file, or takes the defaults if there is no `source`, and applies the flags.
    pub fn load(source: Option<&Path>, overrides: &Overrides) -> Result<Self, Fatal> {
        let read = source.map(|path| Origin::read(path, overrides.trust)).transpose()?;
        let origin = match read.flatten() {
            Some(origin) => origin,
            None => {
                Origin::none(std::env::current_dir().map_err(Fatal::to("find the current folder"))?)
            }
        };
        let mut file = toml::from_str(&origin.text)
            .map_err(|error| origin.refuse(ConfigError::of_toml(&error, &origin.text)))?;
        apply(&mut file, overrides)?;
        let mut config =
            Self::resolve(file, &origin, overrides).map_err(|error| origin.refuse(error))?;
        if let Some(name) = &overrides.problem {
            config.catalogue = forcing(&config.catalogue, name)?;
        }
        Ok(config)
    }

    /// The defaults, for a caller that names its own folders. They need no current folder.
    pub fn defaults() -> Result<Self, Fatal> {
        let origin = Origin::none(std::env::current_dir().unwrap_or_else(|_| "/".into()));
        Self::resolve(ConfigFile::default(), &origin, &Overrides::default())
            .map_err(|error| origin.refuse(error))
    }

    /// The default engine, taking every input for this problem. It touches no file.
    pub fn default_engine(problem: &str) -> Result<Engine, Fatal> {
        let input = ConfigFile::default().input;
        let catalogue = Catalogue::new(presets(), Vec::new(), &Detect::ALL, None);
        Ok(Engine { catalogue: forcing(&catalogue, problem)?, max_size: input.max_size.0 })
    }

    fn resolve(
        mut file: ConfigFile,
        origin: &Origin,
        overrides: &Overrides,
    ) -> Result<Self, ConfigError> {
        let limits = overrides.limits.unwrap_or(DefaultLimits::for_tools(file.input.max_size.0));
        program::fill_in_limits(&mut file, limits);
        let mut warnings = warnings::find(&file, origin);
        let Folders { inbox, outbox, archive, failed, real } = Folders::resolve(&mut file, origin)?;
        let (ignore, only) = (&file.input.ignore, &file.input.only);
        let ignore = Globs::at_any_depth(ignore.get_ref())
            .map_err(|error| ConfigError::about(ignore, error))?;
        let only =
            OnlyGlobs::new(only.get_ref()).map_err(|error| ConfigError::about(only, error))?;
        let problems = problems::resolve(&mut file.problems, origin)?;
        let (mut in_force, left_out) = problems::select(problems, file.input.problems.as_ref())?;
        if let Some(given) = &overrides.program {
            in_force.insert(0, given.problem(limits)?);
            warnings.extend(in_force[0].program().and_then(warnings::missing_program));
        }
        for problem in &mut in_force {
            if let Method::Program(program) = &mut problem.method {
                program.confinement = Confinement::of(program.confine, &real);
            }
        }
        if let Some(marker) =
            file.input.marker.as_ref().filter(|marker| !marker.get_ref().can_be_marker())
        {
            let message = "expected {name} or {stem} once, with more text, such as \"{name}.done\"";
            return Err(ConfigError::about(marker, message));
        }
        if file.input.after != After::Keep {
            file.output.existing.get_or_insert(Existing::Number);
        }
        let encoding = file.input.encoding.map(|label| label.0);
        // A folder that has programs gets people's documents, and nothing is guessed about those.
        let has_programs = in_force.iter().any(|problem| problem.program().is_some());
        let detect = file.input.detect.get_or_insert_with(|| {
            Detect::ALL
                .into_iter()
                .filter(|&rule| rule != Detect::Content || !has_programs)
                .collect()
        });
        let mut catalogue = Catalogue::new(in_force, left_out, detect, encoding);
        if overrides.program.is_some() {
            catalogue = catalogue.forcing(Arc::clone(&catalogue.in_force()[0]));
        }
        let config_folder = real_paths_in_time(&[&origin.folder]).remove(0);
        catalogue.locator = Locator::new(&real[0], &real[2], &real[3], config_folder);
        let marker = file.input.marker.as_ref();
        let marker = marker.map(|marker| marker.get_ref().with_extensions(&catalogue.extensions));
        Ok(Self {
            source: origin.path.clone(),
            trust: origin.trust,
            real_folders: real,
            inbox,
            outbox,
            archive,
            failed,
            threads: file.threads.0,
            log: file.log,
            after: file.input.after,
            marker,
            prune: file.input.prune,
            output: file.output,
            watch: file.watch.clone(),
            retention: file.retention,
            hook: program::hook(&file.watch, origin)?.map(Arc::new),
            catalogue,
            warnings: warnings
                .iter()
                .take(MOST_WARNINGS)
                .map(|warning| origin.show(warning))
                .collect(),
            ignore,
            only,
            written: file,
        })
    }

    /// Logs the warnings. Call it when the settings come into force.
    pub fn log_warnings(&self) {
        self.warnings.iter().for_each(|warning| log::warn!("{warning}"));
    }

    pub fn to_toml(&self) -> Result<String, Fatal> {
        toml::to_string(&self.written)
            .map_err(|error| Fatal::Refused(format!("cannot show the settings as TOML: {error}")))
    }

    /// The engine for paths below `tree`.
    pub fn engine_for(&self, tree: &Path) -> Engine {
        let mut engine = self.engine();
        engine.catalogue.locator = self.catalogue.locator.below(&real_path(tree));
        engine
    }

    /// The engine for paths below the inbox.
    pub fn engine(&self) -> Engine {
        Engine { catalogue: self.catalogue.clone(), max_size: self.written.input.max_size.0 }
    }

    /// The ignore rules for a tree. `also_own` are further paths that this run writes.
    pub fn rules(&self, root: &Path, also_own: &[&Path]) -> Rules {
        let files: Vec<_> =
            self.source.iter().chain(&self.watch.metrics).map(PathBuf::as_path).collect();
        let own = (self.real_folders[1..].iter().cloned())
            .chain(real_paths_in_time(&files))
            .chain(also_own.iter().map(|path| real_path(path)));
        let root = if root == self.inbox { self.real_folders[0].clone() } else { real_path(root) };
        let (ignore, only, mut catalogue) =
            (self.ignore.clone(), self.only.clone(), self.catalogue.clone());
        catalogue.locator = catalogue.locator.below(&root);
        Rules::new(&root, ignore, only, self.marker.clone(), catalogue, own)
    }

    /// Whether a `paths` or `only` glob starts with this folder, spelled out. People are meant to
    /// drop files there, so it must not be pruned.
    pub fn names_folder(&self, below_inbox: &Path) -> bool {
        let tables = self.written.problems.values();
        let paths = tables.filter_map(|table| table.paths.as_ref());
        let mut globs = paths.chain([&self.written.input.only]).flat_map(Spanned::get_ref);
        globs.any(|glob| starts_with_folder(glob, below_inbox))
    }

    /// Refuses a problem that needs a queue if the daemon is to be a mirror.
    pub fn check_for_daemon(&self) -> Result<(), Fatal> {
        let problems = self.catalogue.in_force().iter().filter(|_| self.after == After::Keep);
        let Some((problem, setting)) =
            problems.filter_map(|it| Some((it, it.needs_queue()?))).next()
        else {
            return Ok(());
        };
        Err(Fatal::Refused(format!(
            "the problem `{}` has {setting}, which needs a queue; set `after = \"archive\"` or `\"delete\"` under [input], or pass `--after archive`",
            problem.name
        )))
    }

    /// The name of an input's marker, if markers are in use.
    pub fn marker_name(&self, input: &OsStr) -> Option<OsString> {
        self.marker.as_ref().map(|marker| marker.expand(input))
    }

    /// Whether several inputs may have one marker.
    pub fn has_shared_markers(&self) -> bool {
        self.marker.is_some()
            && self.marker_name("a.b".as_ref()) == self.marker_name("a.c".as_ref())
    }

    /// The inbox, the outbox, the archive and the failed folder.
    pub fn folders(&self) -> [&Path; 4] {
        [&self.inbox, &self.outbox, &self.archive, &self.failed]
    }

    /// The way from the inbox to the outbox.
    pub fn route_to_outbox(&self) -> Route {
        Route::new(&self.real_folders[0], &self.real_folders[1])
    }

    /// The four folders, with every link resolved.
    pub fn real_folders(&self) -> [&Path; 4] {
        self.real_folders.each_ref().map(PathBuf::as_path)
    }
}

fn forcing(catalogue: &Catalogue, name: &str) -> Result<Catalogue, Fatal> {
    let problem = catalogue.find(name).cloned().ok_or_else(|| {
        Fatal::Refused(escape(problems::unknown_problem(name, &catalogue.names()).as_bytes()))
    })?;
    Ok(catalogue.forcing(problem))
}

/// Where the settings come from.
struct Origin {
    path: Option<PathBuf>,
    folder: PathBuf,
    /// What a leading `~` stands for. `None` if that is not known, or not clear.
    home: Option<PathBuf>,
    text: String,
    trust: Trust,
}

impl Origin {
    /// No file, so that every setting has its default.
    fn none(folder: PathBuf) -> Self {
        Self { path: None, folder, home: None, text: String::new(), trust: Trust::Named }
    }

    /// Reads the file. Returns `None` if it was found in passing and is another tool's.
    fn read(named: &Path, trust: Trust) -> Result<Option<Self>, Fatal> {
        let read = || {
            let file = if trust == Trust::Named { File::open(named) } else { found::open(named) }?;
            let mut bytes = Vec::new();
            if (&file).take(LARGEST_FILE + 1).read_to_end(&mut bytes)? as u64 > LARGEST_FILE {
                return Err(std::io::ErrorKind::FileTooLarge.into());
            }
            Ok((std::path::absolute(named)?, file, bytes))
        };
        let (path, file, bytes) = read().map_err(Fatal::at("read the config file", named))?;
        let text = utf8_text(&bytes).map_err(|line| {
            Fatal::Refused(format!(
                "{}:{line}: the config file is not in UTF-8; in an editor, save it as UTF-8",
                escape_path(&path)
            ))
        })?;
        if trust == Trust::FoundInPassing && found::is_another_tools(&text) {
            log::info!("{} has none of dropsolve's keys, and is not used", escape_path(named));
            return Ok(None);
        }
        let folder = path.parent().unwrap_or(&path).to_owned();
        let origin = Self { path: Some(path), home: home_folder(&folder), folder, text, trust };
        if trust != Trust::Named {
            found::check_owner(named, &file, &origin)?;
        }
        Ok(Some(origin))
    }

    fn refuse(&self, error: ConfigError) -> Fatal {
        Fatal::Refused(self.show(&error))
    }

    fn show(&self, error: &ConfigError) -> String {
        error.show(self.path.as_deref(), &self.text)
    }
}

/// The file as text, or the number of the first line that is not UTF-8. A NUL counts as invalid,
/// since it is a sign of UTF-16.
fn utf8_text(bytes: &[u8]) -> Result<String, usize> {
    let is_bad = |line: &[u8]| line.contains(&0) || str::from_utf8(line).is_err();
    match bytes.split(|&byte| byte == b'\n').position(is_bad) {
        Some(index) => Err(index + 1),
        None => Ok(String::from_utf8_lossy(bytes).into_owned()),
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
    file.input.encoding = overrides.encoding.or(file.input.encoding);
    for (flag, globs) in [("--ignore", &overrides.ignore), ("--only", &overrides.only)] {
        Globs::at_any_depth(globs).map_err(|error| Fatal::Refused(format!("{flag}: {error}")))?;
    }
    file.input.ignore.get_mut().extend_from_slice(&overrides.ignore);
    if !overrides.only.is_empty() {
        file.input.only = unplaced(overrides.only.clone());
    }
    Ok(())
}
