//! A file that `--report` or `--table` names.

use std::fs::{File, Permissions};
use std::io::{self, BufWriter, Read, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::error::Fatal;
use crate::report::Row;
use crate::sys::hidden::REPLACEMENT;
use crate::sys::{Readers, Route, Stat, Tree, if_found, real_path};

pub(super) struct OutputFile<'a> {
    /// The action for error messages, such as "write the report".
    action: &'static str,
    as_given: &'a Path,
    /// With links resolved, so that a link's target is replaced and not the link.
    real: PathBuf,
    /// The route from the tree of inputs to this file's folder.
    route: Route,
    /// The file describes an input or an answer that not all its readers could read, so only its
    /// owner may read it.
    is_private: bool,
}

impl<'a> OutputFile<'a> {
    /// Refuses a path that cannot be written now, rather than after a long run.
    pub fn prepare(action: &'static str, path: &'a Path, tree: &Path) -> Result<Self, Fatal> {
        let real = real_path(path);
        let route = Route::new(&real_path(tree), real.parent().unwrap_or(&real));
        let file = Self { action, as_given: path, real, route, is_private: false };
        file.probe().map_err(|error| file.failed(error))?;
        Ok(file)
    }

    /// Refuses to replace a file below `tree`, unless it is empty or starts with `signature`.
    pub fn spare_inputs(&self, tree: &Path, signature: &str) -> Result<(), Fatal> {
        let mut start = Vec::new();
        if self.real.starts_with(real_path(tree)) {
            let read = |file: File| file.take(signature.len() as u64).read_to_end(&mut start);
            if_found(File::open(&self.real).and_then(read)).map_err(|error| self.failed(error))?;
        }
        if start.is_empty() || start == signature.as_bytes() {
            return Ok(());
        }
        Err(self.failed(io::Error::other(
            "it would replace an input or an answer; choose another name",
        )))
    }

    /// Makes the file private if this row's input or expected answer is. Call it for each row.
    pub fn note_sources(&mut self, row: &Row, inputs: &Tree) {
        let of_input = || {
            let folder = inputs.folder(row.path.folder())?;
            let (file, stat) = folder.open_file(row.path.name())?;
            self.route.readers_of(row.path.as_path(), &folder, (&file, &stat)).map(Some)
        };
        let of_expected = |path: &Path| {
            let (real, stat) = (path.canonicalize()?, Stat::at(path)?);
            let file = stat.is_file().then(|| File::open(&real)).transpose()?;
            file.map(|it| self.route.readers_by_real_path(&real, (&it, &stat))).transpose()
        };
        let is_private = |readers: io::Result<Option<Readers>>| {
            readers.map_or(true, |it| it.is_some_and(|it| self.route.access(&it).is_private()))
        };
        let expected = row.comparison.as_ref().filter(|it| it.expected.is_some());
        let expected = expected.and_then(|it| it.expected_file.as_deref());
        self.is_private = self.is_private
            || row.is_private
            || (row.effect.is_some() && is_private(of_input()))
            || expected.is_some_and(|path| is_private(of_expected(path)));
    }

    /// The file appears whole, or not at all.
    pub fn save(&self, write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<(), Fatal> {
        let save = || {
            let mut hidden = tempfile::Builder::new();
            let mode = if self.is_private { 0o600 } else { 0o666 };
            hidden.prefix(REPLACEMENT).permissions(Permissions::from_mode(mode));
            let hidden = hidden.tempfile_in(self.folder())?;
            let mut out = BufWriter::with_capacity(64 << 10, hidden.as_file());
            write(&mut out)?;
            out.into_inner()?.sync_data()?;
            hidden.persist(&self.real).map(drop).map_err(io::Error::from)
        };
        save().map_err(|error| self.failed(error))
    }

    pub fn failed(&self, error: io::Error) -> Fatal {
        Fatal::at(self.action, self.as_given)(error)
    }

    pub fn folder(&self) -> &Path {
        self.real.parent().unwrap_or(&self.real)
    }

    fn probe(&self) -> io::Result<()> {
        if if_found(Stat::at(self.as_given))?.is_some_and(|stat| !stat.is_file()) {
            return Err(io::Error::other("it is a folder or a special file"));
        }
        tempfile::tempfile_in(self.folder()).map(drop)
    }
}
