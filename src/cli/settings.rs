//! Finding and loading the config, and the `config` command.

use std::path::{Path, PathBuf};

use super::args::{Globals, ShowConfig};
use super::logging::Logging;
use super::{Exit, service, stdout};
use crate::config::service::config_with_outbox;
use crate::config::{Config, DEFAULT_TEXT, Overrides, Trust};
use crate::error::Fatal;

/// Where the config comes from, and the flags that every command has.
#[derive(Clone)]
pub(super) struct Settings {
    /// The config file. With `None`, the defaults apply.
    pub source: Option<PathBuf>,
    /// A flag or the environment names the source. Otherwise it was only found in the current
    /// folder.
    pub is_named: bool,
    threads: Option<usize>,
    pub logging: Logging,
}

impl Settings {
    pub fn new(globals: Globals, logging: Logging) -> Result<Self, Fatal> {
        let named = match (globals.config, globals.instance) {
            // clap misses this conflict when the command stands between the two.
            (Some(_), Some(_)) => {
                return Err(Fatal::Refused("give either --config or --instance, not both".into()));
            }
            (_, Some(name)) => Some(service::instance_config(&name)?),
            (config, None) => config,
        };
        let from_environment = std::env::var_os("DROPSOLVE_CONFIG").filter(|path| !path.is_empty());
        let named = named.or(from_environment.map(PathBuf::from));
        // A dangling link counts as there, so that it is an error and not silently the defaults.
        let local =
            || Some(PathBuf::from("config.toml")).filter(|path| path.symlink_metadata().is_ok());
        Ok(Self {
            logging,
            is_named: named.is_some(),
            source: named.or_else(local),
            threads: globals.threads,
        })
    }

    /// Loads the config and lets it set the log level.
    pub fn adopt(&self, overrides: Overrides) -> Result<Config, Fatal> {
        self.load(overrides).inspect(|config| self.logging.follow(config))
    }

    /// Like `adopt`, for a command that is given its files, and so is not about this hot folder.
    pub fn adopt_in_passing(&self, overrides: Overrides) -> Result<Config, Fatal> {
        self.adopt(Overrides { trust: Trust::FoundInPassing, ..overrides })
    }

    /// The settings of the daemon that a command is about. A config or a folder that is named or
    /// found decides. Otherwise it is the service or instance whose folder is the current one, or
    /// else the service, unless the default outbox `is_in_use`.
    pub fn of_daemon(
        &self,
        overrides: Overrides,
        is_in_use: impl FnOnce(&Path) -> bool,
    ) -> Result<Config, Fatal> {
        let is_named =
            self.source.is_some() || overrides.inbox.is_some() || overrides.outbox.is_some();
        let config = self.adopt(overrides)?;
        if is_named {
            return Ok(config);
        }
        let service = || (!is_in_use(&config.outbox)).then(|| service::CONFIG.into());
        let Some(source) =
            config_with_outbox(&config.outbox).or_else(service).filter(|it| it.exists())
        else {
            return Ok(config);
        };
        Self { source: Some(source), is_named: true, ..self.clone() }.load(Overrides::default())
    }

    pub fn load(&self, overrides: Overrides) -> Result<Config, Fatal> {
        let trust = if self.is_named { Trust::Named } else { overrides.trust.max(Trust::Found) };
        Config::load(
            self.source.as_deref(),
            &Overrides { threads: self.threads, trust, ..overrides },
        )
    }
}

pub(super) fn show(arguments: &ShowConfig, settings: &Settings) -> Result<Exit, Fatal> {
    let text = if arguments.default {
        DEFAULT_TEXT.to_owned()
    } else {
        let config = settings.adopt(arguments.settings.overrides())?;
        service::note_if_unused(settings.source.as_deref());
        config.log_warnings();
        config.to_toml()?
    };
    stdout::write(text).map(|_| Exit::Success)
}
