//! The files of a run whose program takes `{input}` or `{output}`, or is confined.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};

use super::scratch::Scratch;
use super::{InputMode, OutputMode, Program, RunNames, SolveOptions, placeholders};
use crate::error::Step;
use crate::outcome::SolveError;
use crate::sys::{Access, Folder, FolderCopy, Links, copy_with_holes};

/// A scratch folder, and the names in it that the program is given.
pub(super) struct RunFiles {
    pub scratch: Scratch,
    input: Option<OsString>,
    pub output: Option<OsString>,
}

impl RunFiles {
    /// Makes the scratch folder and copies the input's `bytes` there if needed. Returns `None` for
    /// a program that has only its standard streams, and can use the common `TMPDIR`.
    pub fn prepare(
        program: &Program,
        names: &RunNames,
        bytes: impl Read,
        options: SolveOptions,
    ) -> Result<Option<Self>, SolveError> {
        let input = match program.input {
            InputMode::Stdin => None,
            InputMode::File => Some(file_name("input", names.input_extension)),
            InputMode::Folder => Some("input".into()),
        };
        let output = match program.output {
            OutputMode::Stdout | OutputMode::None => {
                if input.is_none() && program.confinement.is_none() {
                    return Ok(None);
                }
                None
            }
            OutputMode::File => Some(file_name("output", names.output_extension)),
            OutputMode::Folder => Some("output".into()),
        };
        let scratch = Scratch::new().map_err(scratch_error)?;
        if program.output == OutputMode::Folder {
            fs::create_dir(scratch.path.join("output")).map_err(scratch_error)?;
        }
        let (go_on, access) = (&|| options.cancel.go_on(), &Access::Usual);
        let place = || Folder::open(&scratch.path, Links::Refuse);
        if let Some((name, folder)) = input.as_ref().zip(options.folder) {
            let copy = FolderCopy { access, breaks_outward_links: true, each: &|_| Ok(()), go_on };
            place().and_then(|place| copy.make(folder, (&place, name))).map_err(scratch_error)?;
        } else if let Some(name) = &input {
            let copy = File::create_new(scratch.path.join(name)).map_err(scratch_error)?;
            copy_input(bytes, options.file, &copy)?;
            // Not every file system keeps times.
            _ = options.modified.map(|time| copy.set_modified(time));
            for (companion, file) in names.companions.iter().zip(options.companions) {
                let copy =
                    |place| copy_with_holes(file, (&place, &companion.expand(name)), access, go_on);
                place().and_then(copy).map_err(scratch_error)?;
            }
        }
        Ok(Some(Self { scratch, input, output }))
    }

    pub fn has_paths(&self) -> bool {
        self.input.is_some() || self.output.is_some()
    }

    /// An argument with each placeholder replaced that the settings ask for.
    pub fn fill_in(&self, argument: &OsStr) -> OsString {
        placeholders::fill_in(argument, |word| {
            let name = match word {
                "input" => &self.input,
                "output" => &self.output,
                _ => &None,
            };
            name.as_ref().map(|name| self.scratch.path.join(name))
        })
    }

    /// Removes the scratch folder's path from a message. The path is random, and equal inputs
    /// should give equal failures.
    pub fn without_scratch_path(&self, mut line: &[u8]) -> Vec<u8> {
        let path = [self.scratch.path.as_os_str().as_bytes(), b"/"].concat();
        let mut kept = Vec::new();
        while let Some(start) = memchr::memmem::find(line, &path) {
            kept.extend(&line[..start]);
            line = &line[start + path.len()..];
        }
        [&kept, line].concat()
    }

    /// Fails if the scratch folder's disk is full, since a program's failure then says nothing of
    /// its input.
    pub fn check_space(&self) -> io::Result<()> {
        let free =
            Folder::open(&self.scratch.path, Links::Refuse).and_then(|folder| folder.free_bytes());
        match free {
            Ok(Some(0..65_536)) => Err(scratch_error(io::ErrorKind::StorageFull.into())),
            _ => Ok(()),
        }
    }
}

/// Fills an empty file with `bytes`. `original` is a file with the same bytes, whose blocks the
/// copy shares if it can.
pub(super) fn copy_input(
    mut bytes: impl Read,
    original: Option<&File>,
    copy: &File,
) -> io::Result<()> {
    if original.is_some_and(|file| rustix::fs::ioctl_ficlone(copy, file).is_ok()) {
        return Ok(());
    }
    let mut writer = io::BufWriter::with_capacity(128 << 10, ScratchWriter(copy));
    io::copy(&mut bytes, &mut writer).and_then(|_| writer.flush())
}

/// An uploader chooses the extension, so only plain ones are passed on.
fn file_name(stem: &str, extension: &[u8]) -> OsString {
    let is_plain = |part: &[u8]| !part.is_empty() && part.iter().all(u8::is_ascii_alphanumeric);
    match extension.len() <= 16 && extension.split(|&byte| byte == b'.').all(is_plain) {
        true => OsString::from_vec([stem.as_bytes(), b".", extension].concat()),
        false => stem.into(),
    }
}

/// Sets an error of the scratch folder apart from one of reading the input.
pub(super) fn scratch_error(error: io::Error) -> io::Error {
    io::Error::other(Step::UseScratch.failed(error))
}

/// A file whose errors are the scratch folder's.
struct ScratchWriter<'a>(&'a File);

impl Write for ScratchWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(scratch_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
