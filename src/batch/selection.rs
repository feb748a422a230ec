//! Which files a pass takes.

use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::pass::Item;
use crate::config::Config;
use crate::error::{EnvError, Fatal};
use crate::input::{Found, InputPath, NotInput, Rules, walk};
use crate::report::RowStatus;
use crate::sys::{Links, name_hash};

/// A tree, and the rules for what in it counts.
#[derive(Clone)]
pub(crate) struct Selection {
    pub root: PathBuf,
    pub links: Links,
    pub shard: Option<Shard>,
    pub rules: Rules,
    /// How many visible files [`Selection::items`] has passed over because of their names.
    pub left_alone: Arc<AtomicU64>,
}

impl Selection {
    /// Selects the whole tree at `root`, except `written`: the paths that this batch writes.
    pub fn new(config: &Config, root: &Path, written: &[&Path]) -> Result<Self, Fatal> {
        root.read_dir().map_err(Fatal::at("read the folder", root))?;
        Ok(Self {
            root: root.to_owned(),
            links: Links::Refuse,
            shard: None,
            rules: config.rules(root, written),
            left_alone: Arc::default(),
        })
    }

    /// The entries that count towards the summary's total.
    pub fn walk(&self) -> impl Iterator<Item = (InputPath, Result<Found, EnvError>)> {
        self.files()
            .filter(|(_, found)| !matches!(found, Ok(Found::NotInput(why)) if why.is_by_name()))
    }

    /// The files of this run's shard, inputs or not.
    fn files(&self) -> impl Iterator<Item = (InputPath, Result<Found, EnvError>)> {
        walk(&self.root, &self.rules, self.links).filter(|(path, found)| match found {
            Ok(
                Found::Folder
                | Found::NotInput(NotInput::OwnFile | NotInput::Marker | NotInput::Companion),
            ) => false,
            // The folder may hold inputs of any shard.
            Err(_) => true,
            _ => self.holds(path),
        })
    }

    /// The tree's entries as the items of a pass.
    pub(crate) fn items(&self) -> impl Iterator<Item = Item> {
        self.files().filter_map(|(path, found)| match found {
            Ok(Found::Input | Found::FolderInput) => Some(Item::Input(path)),
            Ok(Found::NotInput(why)) if why.is_by_name() => {
                log::debug!("{path}: left alone: {why}");
                self.left_alone.fetch_add(1, Relaxed);
                None
            }
            Ok(Found::NotInput(why)) => {
                Some(Item::NotRun(path, RowStatus::Skipped, why.to_string()))
            }
            Ok(Found::Claims) => {
                log::warn!("{path}: the daemon was retiring an input; its next start sees to it");
                None
            }
            Ok(Found::Folder) => None,
            Err(error) => Some(Item::NotRun(path, RowStatus::Blocked, error.to_string())),
        })
    }

    /// Whether the path falls to this run's shard.
    pub(crate) fn holds(&self, path: &InputPath) -> bool {
        self.shard.is_none_or(|shard| shard.holds(path))
    }
}

/// Part `index`, from 1, of a tree split `count` ways.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Shard {
    pub(super) index: u64,
    pub(super) count: u64,
}

impl Shard {
    fn holds(self, path: &InputPath) -> bool {
        name_hash(path.as_path().as_os_str()) % self.count == self.index - 1
    }
}

impl FromStr for Shard {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parse = |(index, count): (&str, &str)| {
            Some(Self { index: index.parse().ok()?, count: count.parse().ok()? })
        };
        let shard = text
            .split_once('/')
            .and_then(parse)
            .filter(|shard| (1..=shard.count).contains(&shard.index));
        shard.ok_or("expected I/N with I from 1 to N, such as 1/4")
    }
}
