//! The file that `--report` names.

use std::io;
use std::path::{Path, PathBuf};

use crate::error::Fatal;
use crate::sys::{Folder, Links, Stat, if_found, real_path, replace_file};

const ACTION: &str = "write the report";

pub(super) struct PageFile<'a> {
    as_given: &'a Path,
    /// With links resolved, so that the page replaces a link's target and not the link.
    real: PathBuf,
}

impl<'a> PageFile<'a> {
    /// Refuses a path that cannot be written now, rather than after a long run.
    pub fn prepare(path: &'a Path) -> Result<Self, Fatal> {
        let file = Self { as_given: path, real: real_path(path) };
        file.probe().map_err(Fatal::at(ACTION, path))?;
        Ok(file)
    }

    pub fn save(&self, html: &str) -> Result<(), Fatal> {
        let name = self.real.file_name().unwrap_or_default();
        Folder::open(self.folder(), Links::Refuse)
            .and_then(|folder| replace_file(&folder, name, html.as_bytes()))
            .map_err(Fatal::at(ACTION, self.as_given))
    }

    fn probe(&self) -> io::Result<()> {
        if if_found(Stat::at(self.as_given))?.is_some_and(|stat| !stat.is_file()) {
            return Err(io::Error::other("it is a folder or a special file"));
        }
        tempfile::tempfile_in(self.folder()).map(drop)
    }

    fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }
}
