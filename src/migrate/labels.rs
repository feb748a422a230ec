//! The labels that versions 1 and 2 gave to results. Each hash is made as that version made it.

use std::ffi::{OsStr, OsString};
use std::fs::File;
use std::io::{self, Seek};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use rustix::io::Errno;
use xxhash_rust::xxh3::{Xxh3Default, xxh3_64};

use crate::cancel::Cancel;
use crate::engine::{Digest, Problem};
use crate::input::Input;
use crate::outbox::{Format, FoundResult, Label, Outbox, STATE_FOLDER};
use crate::program::Program;
use crate::sys::{Folder, Stamp, Stat, hash_numbers, is_visible_name, name_hash};

const SOURCE: Label = Label("source");
pub(super) const CACHE: Label = Label("cache");
const DELIVERY: Label = Label("delivery");
/// This file is made when this version first uses an outbox without extended attributes. Only an
/// older result can be version 1's.
const FIRST_USE: &str = ".dropsolve/labels/first-use";
/// The defaults of version 2.
const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_OUTPUT: u64 = 64 << 20;
const DEEPEST_RESULT: usize = 256;

/// Creates the [`FIRST_USE`] file if it is needed. Call it before the first result is written.
pub(crate) fn note_first_use(outbox: &Outbox) {
    let path = Path::new(FIRST_USE);
    if let Some((folder, name)) = path.parent().zip(path.file_name())
        && File::open(outbox.tree.root().join(STATE_FOLDER)).is_ok_and(|it| lacks_attributes(&it))
    {
        _ = outbox.tree.make_folder(folder).and_then(|folder| folder.create(name));
    }
}

/// Whether version 1 wrote this result where it could give it no label.
pub(super) fn is_unlabelled(outbox: &Outbox, result: &FoundResult) -> bool {
    // The file may be missing, since a dry run does not create it.
    let is_older = |it: Option<Stat>| it.is_none_or(|it| result.stat.changed() < it.changed());
    lacks_attributes(&result.file)
        && outbox.tree.folder(STATE_FOLDER.as_ref()).is_ok()
        && outbox.tree.stat(FIRST_USE.as_ref()).is_ok_and(is_older)
}

fn lacks_attributes(file: &File) -> bool {
    SOURCE.get_from(file) == Err(Errno::NOTSUP)
}

/// Whether version 1's label names this problem and this very input.
pub(super) fn fits_version_1(result: &FoundResult, problem: &Problem, input: &Input) -> bool {
    let wanted = format!("{} {:016x}", problem.name, portable_version(&input.stat));
    SOURCE.get_from(&result.file).is_ok_and(|label| label == wanted.as_bytes())
}

/// The name of the numbered result that version 2 gave to this very file, and whether it is an
/// answer.
pub(super) fn numbered_result(outbox: &Outbox, input: &Input) -> Option<(OsString, bool)> {
    let label = outbox.read_label_file(&DELIVERY, input.path.as_path()).ok()?;
    let [identity, verdict, name] = Vec::from_iter(label.split(|&byte| byte == b'/'))[..] else {
        return None;
    };
    let name = OsStr::from_bytes(name);
    let is_its = identity == Stamp::of(&input.file).ok()?.identity.to_string().as_bytes();
    (is_its && is_visible_name(name)).then(|| (name.into(), verdict == b"solved"))
}

/// Checks version 2's label. `None` unless it matches this command, this input and the result's
/// bytes. `Some(true)` if the input's ctime and the config file are unchanged too.
pub(super) fn fits_version_2(
    (outbox, result): (&Outbox, &FoundResult),
    problem: &Problem,
    input: &Input,
    (configured, cancel): (SystemTime, &Cancel),
) -> Option<bool> {
    let label = outbox.read_label(&CACHE, &result.file, input.path.as_path())?;
    let (program, identity) = (problem.program()?, Stamp::of(&input.file).ok()?.identity);
    let digest = (&input.file).rewind().and_then(|()| Digest::of(&input.file, cancel)).ok()?.0;
    let result_digest = digest_of_entry(&result.folder, &result.name, 0, cancel).ok()?;
    let is_word = |key| {
        let word = hash_numbers([key, (outbox.style.format == Format::Json).into(), result_digest]);
        label.split(|&byte| byte == b' ').any(|it| it == format!("{word:016x}").as_bytes())
    };
    let [name, path] = [problem.name.as_ref(), input.path.as_path().as_os_str()].map(name_hash);
    let (files, version) = (files_hash(program), portable_version(&input.stat));
    // Limits are no longer part of a run's key, so try each with its current value and old default.
    [program.timeout, TIMEOUT]
        .into_iter()
        .flat_map(|timeout| [program.max_output, MAX_OUTPUT].map(|size| (timeout, size)))
        .flat_map(|limits| [0, 1].map(|has_header| (settings_hash(program, limits), has_header)))
        .map(|(it, has_header)| hash_numbers([name, it, files, path, identity, digest, has_header]))
        .find(|&key| is_word(key))
        .map(|key| is_word(hash_numbers([key, version, nanoseconds(configured) as u64])))
}

/// A hash of a file's inode, size and ctime.
pub(super) fn portable_version(stat: &Stat) -> u64 {
    let ctime = nanoseconds(stat.changed()) as i128;
    let fields =
        [stat.inode().into(), stat.size().into(), ctime / 1_000_000_000, ctime % 1_000_000_000];
    xxh3_64(fields.map(i128::to_le_bytes).as_flattened())
}

fn nanoseconds(time: SystemTime) -> u128 {
    time.duration_since(SystemTime::UNIX_EPOCH).unwrap_or_default().as_nanos()
}

fn settings_hash(program: &Program, (timeout, max_output): (Duration, u64)) -> u64 {
    let mut hash = Xxh3Default::new();
    for text in program.arguments.iter().map(Path::new).chain([&*program.folder]) {
        hash.update(text.as_os_str().as_bytes());
        hash.update(b"\0");
    }
    hash.update(&timeout.as_nanos().to_le_bytes());
    hash.update(&max_output.to_le_bytes());
    hash.update(&[program.input as u8, program.output as u8]);
    hash.digest()
}

/// A hash of the versions of the arguments that are files, and of the program that `PATH` finds.
fn files_hash(program: &Program) -> u64 {
    let file_at = |path: PathBuf| Stat::at(&program.folder.join(path)).ok().filter(Stat::is_file);
    let (name, search_path) = (&program.arguments[0], std::env::var_os("PATH").unwrap_or_default());
    let executable =
        if name.as_bytes().contains(&b'/') { program.folder.join(name) } else { name.into() };
    let on_path = std::env::split_paths(&search_path)
        .filter_map(|folder| file_at(folder.join(&executable)))
        .find(Stat::is_executable);
    let files = program.arguments.iter().filter_map(|it| file_at(it.into())).chain(on_path);
    xxh3_64(&Vec::from_iter(files.flat_map(|stat| portable_version(&stat).to_le_bytes())))
}

/// The digest of a file's bytes, or of a folder's contents in any order.
fn digest_of_entry(
    parent: &Folder,
    name: &OsStr,
    depth: usize,
    cancel: &Cancel,
) -> io::Result<u64> {
    let (file, stat) = parent.open_file(name)?;
    if !stat.is_folder() || depth == DEEPEST_RESULT {
        return Ok(Digest::of(file, cancel)?.0);
    }
    let folder = parent.child(name)?;
    folder.entries()?.try_fold(1_u64, |sum, entry| {
        let (name, _) = entry?;
        let digest = digest_of_entry(&folder, &name, depth + 1, cancel)?;
        Ok(sum.wrapping_add(hash_numbers([name_hash(&name), digest])))
    })
}
