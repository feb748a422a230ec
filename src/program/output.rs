//! A program's answer that lies on disk: a file or a folder that it wrote, or its standard output
//! once that is long.

use std::ffi::OsStr;
use std::fs::File;
use std::io::{self, Read, Write};
use std::path::{Path, PathBuf};

use super::scratch::Scratch;
use crate::activity;
use crate::outcome::{FailureCause, InputError, SolveError};
use crate::sys::{EntryKind, Folder, Links};
use crate::text::escape_path;

/// Standard output stays in memory up to this size.
const MOST_IN_MEMORY: usize = 1 << 20;
/// If no scratch folder can be made, standard output stays in memory up to this size.
const MOST_WITHOUT_SCRATCH: usize = 64 << 20;
/// How much of an answer on disk is also kept in memory, for reports.
const KEPT_START: usize = 1024;
const MOST_ENTRIES: u64 = 1_000_000;
const MOST_DEPTH: usize = 64;

/// An answer in a scratch folder. It holds only regular files and folders.
pub(crate) struct Output {
    scratch: Scratch,
    name: PathBuf,
    pub is_folder: bool,
    /// The total size of its files.
    pub size: u64,
}

impl Output {
    /// Takes what a program left under this name. An output that is missing or cannot be published
    /// fails the input.
    pub(super) fn collect(
        scratch: Scratch,
        name: &OsStr,
        is_folder: bool,
    ) -> Result<Self, SolveError> {
        let folder = Folder::open(&scratch.path, Links::Refuse)?;
        let (wrong, word) =
            if is_folder { (EntryKind::File, "folder") } else { (EntryKind::Folder, "file") };
        match folder.stat(name)?.map(|stat| stat.kind()) {
            None => {
                return Err(refusal(format!("reported success, but left no output {word}")));
            }
            Some(kind) if kind == wrong => {
                return Err(refusal(format!("left an output that is no {word}")));
            }
            Some(_) => {}
        }
        let size = Survey { entries: 0, is_final: true }.size_of(&folder, name.as_ref())?;
        Ok(Self { scratch, name: name.into(), is_folder, size })
    }

    /// The size so far of what a running program writes under this name. `None` if that has too
    /// many files or levels.
    pub(super) fn size_so_far(scratch: &Scratch, name: &OsStr) -> Option<u64> {
        let size = |folder| Survey { entries: 0, is_final: false }.size_of(&folder, name.as_ref());
        match Folder::open(&scratch.path, Links::Refuse).map(size) {
            Ok(Ok(size)) => Some(size),
            Ok(Err(SolveError::Input(_))) => None,
            _ => Some(0),
        }
    }

    /// The folder that it lies in, and its name. A process that has outlived the run may put a link
    /// there, to a file that only dropsolve can read, so it is never opened by a path.
    pub fn place(&self) -> io::Result<(Folder, &OsStr)> {
        Ok((Folder::open(&self.scratch.path, Links::Refuse)?, self.name.as_ref()))
    }

    pub fn open_file(&self) -> io::Result<File> {
        let (folder, name) = self.place()?;
        Ok(folder.open_file(name)?.0)
    }

    /// A file with no name on the same disk.
    pub fn temporary_file(&self) -> io::Result<File> {
        tempfile::tempfile_in(&self.scratch.path)
    }

    /// The start of the answer, or a description of a folder, to keep in memory.
    pub(super) fn start(&self) -> io::Result<Vec<u8>> {
        let mut start = Vec::new();
        match self.is_folder {
            true => write!(start, "a folder of {}", bytesize::ByteSize(self.size))?,
            false => _ = self.open_file()?.take(KEPT_START as u64).read_to_end(&mut start)?,
        }
        Ok(start)
    }
}

/// A walk over an output.
struct Survey {
    entries: u64,
    /// The program has ended, so what it left must be fit to publish.
    is_final: bool,
}

impl Survey {
    fn size_of(&mut self, folder: &Folder, path: &Path) -> Result<u64, SolveError> {
        activity::note_progress();
        let name = path.file_name().unwrap_or_default();
        let Some(stat) = folder.stat(name)? else { return Ok(0) };
        self.entries += 1;
        if self.entries > MOST_ENTRIES || path.iter().count() > MOST_DEPTH {
            return Err(too_many_files().into());
        }
        let what = match stat.kind() {
            EntryKind::Link => "a symbolic link",
            EntryKind::Special => "a special file",
            kind => {
                if self.is_final {
                    folder.allow_owner(name, &stat)?;
                }
                return if kind == EntryKind::File {
                    Ok(stat.size())
                } else {
                    self.size_below(&folder.child(name)?, path)
                };
            }
        };
        if self.is_final {
            Err(refusal(format!("left {what} in its output: {}", escape_path(path))))
        } else {
            Ok(0)
        }
    }

    fn size_below(&mut self, folder: &Folder, path: &Path) -> Result<u64, SolveError> {
        folder.entries()?.try_fold(0_u64, |size, entry| {
            Ok(size.saturating_add(self.size_of(folder, &path.join(entry?.0))?))
        })
    }
}

pub(super) fn too_many_files() -> InputError {
    let what = format!("left over {MOST_ENTRIES} files, or folders over {MOST_DEPTH} deep");
    InputError::of_program(FailureCause::Output, what)
}

fn refusal(what: String) -> SolveError {
    InputError::of_program(FailureCause::Output, what).into()
}

/// Collects standard output, in memory while it is short.
#[derive(Default)]
pub(super) struct Collector {
    pub bytes: Vec<u8>,
    file: Option<(Scratch, File)>,
    on_disk: u64,
}

impl Collector {
    const NAME: &str = "stdout";

    pub fn size(&self) -> u64 {
        self.on_disk + self.bytes.len() as u64
    }

    /// Moves `bytes` to disk once there are many.
    pub fn spill(&mut self) -> io::Result<()> {
        if self.file.is_none() && self.bytes.len() > MOST_IN_MEMORY {
            let create = |scratch: Scratch| {
                File::create_new(scratch.path.join(Self::NAME)).map(|file| (scratch, file))
            };
            match Scratch::new().and_then(create) {
                Ok(file) => self.file = Some(file),
                Err(error) if self.bytes.len() > MOST_WITHOUT_SCRATCH => return Err(error),
                Err(_) => {}
            }
        }
        if let Some((_, file)) = &mut self.file {
            file.write_all(&self.bytes)?;
            self.on_disk += self.bytes.len() as u64;
            self.bytes.clear();
        }
        Ok(())
    }

    /// The bytes, or the file that has them.
    pub fn finish(self) -> Result<Vec<u8>, Output> {
        match self.file {
            None => Ok(self.bytes),
            Some((scratch, _)) => Err(Output {
                scratch,
                name: Self::NAME.into(),
                is_folder: false,
                size: self.on_disk,
            }),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_link_that_takes_the_place_of_an_output_is_not_followed() {
        let scratch = Scratch::new().unwrap();
        let (path, secret) = (scratch.path.join("output"), scratch.path.join("secret"));
        [&path, &secret].iter().for_each(|path| std::fs::write(path, "text").unwrap());
        let Ok(output) = Output::collect(scratch, "output".as_ref(), false) else { panic!() };
        assert_eq!(output.start().unwrap(), b"text");
        std::fs::remove_file(&path).unwrap();
        std::os::unix::fs::symlink(secret, path).unwrap();
        assert!(output.start().is_err());
    }
}
