//! The names that a job's files get in the archive.
//!
//! The marker and the companions are named after the file, so a name is chosen only if all of
//! theirs are free too.

use std::collections::HashSet;
use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io;
use std::path::PathBuf;

use super::job::Part;
use crate::archive::{ArchiveFolder, name_beside};
use crate::config::Config;
use crate::input::{Companion, InputPath};
use crate::sys::{first_free_name, numbered};

/// What decides the names of one job's files.
pub(super) struct ArchiveNames<'a> {
    pub config: &'a Config,
    pub to: &'a ArchiveFolder,
    /// The input's name, before any numbering.
    pub wanted: &'a OsStr,
    /// The paths that other jobs' files are about to get.
    pub reserved: &'a HashSet<PathBuf>,
    /// The job's marker, if it is archived.
    pub marker: Option<&'a File>,
    pub companions: &'a [(Part, Companion)],
}

impl ArchiveNames<'_> {
    /// The input's name: the one that was `noted` before a crash, or else the first free one.
    pub fn of_input(&self, noted: Option<&InputPath>) -> io::Result<OsString> {
        // Its marker or a companion may have got there already.
        if let Some(noted) = noted.filter(|it| it.folder() == self.to.path)
            && !self.is_taken(noted.name())?
        {
            return Ok(noted.name().into());
        }
        // A crash may have come between another job's marker and its input.
        let avoids_markers = self.marker.is_none()
            && self.config.marker.is_some()
            && !self.config.has_shared_markers();
        first_free_name(&self.to.folder, self.wanted, |name| {
            Ok(self.is_taken(name)? || (avoids_markers && self.is_in_use(&self.of_marker(name))?))
        })
    }

    pub fn of_marker(&self, input: &OsStr) -> OsString {
        match &self.config.marker {
            Some(marker) => name_beside(&self.to.folder, marker, (input, self.wanted)),
            // The config no longer has markers.
            None => {
                let name = OsString::from_iter([input, ".marker".as_ref()]);
                numbered(&name, 0, self.to.folder.name_limit_for(&name))
            }
        }
    }

    pub fn of_companion(&self, companion: &Companion, input: &OsStr) -> OsString {
        let template = companion.name.with_extensions(&self.config.catalogue.extensions);
        name_beside(&self.to.folder, &template, (input, self.wanted))
    }

    fn is_taken(&self, input: &OsStr) -> io::Result<bool> {
        let companions = self.companions.iter().map(|(_, it)| self.of_companion(it, input));
        for name in [input.to_owned()].into_iter().chain(companions) {
            if self.is_in_use(&name)? {
                return Ok(true);
            }
        }
        // Equal markers can share a name.
        let Some(marker) = self.marker else { return Ok(false) };
        let name = self.of_marker(input);
        Ok(self.to.folder.stat(&name)?.is_some() && !self.to.holds_copy(&name, marker)?)
    }

    fn is_in_use(&self, name: &OsStr) -> io::Result<bool> {
        Ok(self.reserved.contains(&self.to.path.join(name)) || self.to.folder.stat(name)?.is_some())
    }
}
