//! The files of a run whose program takes `{input}` or `{output}`.

use std::ffi::{OsStr, OsString};
use std::fs::{self, File};
use std::io::{self, Read, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::Path;

use super::scratch::Scratch;
use super::{InputMode, OutputMode, Program};
use crate::engine::{Problem, SolveOptions};
use crate::error::Step;
use crate::outcome::SolveError;
use crate::sys::{Folder, Links};

pub(crate) const INPUT_PLACEHOLDER: &str = "{input}";
pub(crate) const OUTPUT_PLACEHOLDER: &str = "{output}";

/// A scratch folder, and the names in it that the program is given.
pub(super) struct RunFiles {
    pub scratch: Scratch,
    input: Option<OsString>,
    pub output: Option<OsString>,
}

impl RunFiles {
    /// `None` for a program that has only its standard streams. `bytes` is read to its end if the
    /// program takes a file.
    pub fn prepare(
        program: &Program,
        problem: &Problem,
        bytes: &mut impl Read,
        options: SolveOptions,
    ) -> Result<Option<Self>, SolveError> {
        let name = options.path.and_then(Path::file_name).unwrap_or_default();
        let input = (program.input == InputMode::File)
            .then(|| file_name("input", problem.extension_of(name)));
        let output = match program.output {
            OutputMode::Stdout if input.is_none() => return Ok(None),
            OutputMode::Stdout => None,
            OutputMode::File => {
                let extension =
                    problem.chosen_name(name).map_or(b"out".into(), |(_, extension)| extension);
                Some(file_name("output", &extension))
            }
            OutputMode::Folder => Some("output".into()),
        };
        let scratch = Scratch::new().map_err(scratch_error)?;
        if program.output == OutputMode::Folder {
            fs::create_dir(scratch.path.join("output")).map_err(scratch_error)?;
        }
        if let Some(name) = &input {
            let copy = File::create_new(scratch.path.join(name)).map_err(scratch_error)?;
            let is_cloned =
                options.file.is_some_and(|file| rustix::fs::ioctl_ficlone(&copy, file).is_ok());
            if !is_cloned {
                let mut writer = io::BufWriter::with_capacity(128 << 10, ScratchWriter(copy));
                io::copy(bytes, &mut writer).and_then(|_| writer.flush())?;
            }
        }
        Ok(Some(Self { scratch, input, output }))
    }

    /// An argument with each placeholder replaced that the settings ask for.
    pub fn fill_in(&self, argument: &OsStr) -> OsString {
        let places = [(INPUT_PLACEHOLDER, &self.input), (OUTPUT_PLACEHOLDER, &self.output)];
        let (mut filled, mut rest) = (Vec::new(), argument.as_bytes());
        while let [first, after_first @ ..] = rest {
            let found = places.iter().find_map(|(placeholder, name)| {
                name.as_ref().zip(rest.strip_prefix(placeholder.as_bytes()))
            });
            match found {
                Some((name, _)) => {
                    filled.extend(self.scratch.path.join(name).as_os_str().as_bytes())
                }
                None => filled.push(*first),
            }
            rest = found.map_or(after_first, |(_, after)| after);
        }
        OsString::from_vec(filled)
    }

    /// The path is random, and equal inputs are to give equal failures.
    pub fn without_scratch_path(&self, mut line: &[u8]) -> Vec<u8> {
        let path = [self.scratch.path.as_os_str().as_bytes(), b"/"].concat();
        let mut kept = Vec::new();
        while let Some(start) = memchr::memmem::find(line, &path) {
            kept.extend(&line[..start]);
            line = &line[start + path.len()..];
        }
        [&kept, line].concat()
    }

    /// A program that fails on a full disk says nothing of its input.
    pub fn check_space(&self) -> io::Result<()> {
        let free =
            Folder::open(&self.scratch.path, Links::Refuse).and_then(|folder| folder.free_bytes());
        match free {
            Ok(Some(0..65_536)) => Err(scratch_error(io::ErrorKind::StorageFull.into())),
            _ => Ok(()),
        }
    }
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
struct ScratchWriter(File);

impl Write for ScratchWriter {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.write(bytes).map_err(scratch_error)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
