//! Where the results in a folder come from: a tree of inputs that stay, or a queue.
//!
//! A state folder has a note that names one origin, the *host*. The results in its folder and below
//! are the host's unless their labels say otherwise, so the usual result needs no label. Any other
//! origin is a *guest* there, and labels each of its results.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::os::unix::ffi::OsStrExt;
use std::path::{Component, Path, PathBuf};

use super::STATE_FOLDER;
use super::compare::read_start;
use super::run::{is_temporary_name, unowned_temporary_name};
use crate::config::Config;
use crate::input::After;
use crate::sys::{Folder, Links, if_found, name_hash};

const NOTE: &str = "origin";
const LONGEST_NOTE: usize = 16 << 10;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    /// The real path of the folder that the inputs lie in.
    Tree(PathBuf),
    Queue,
}

impl Origin {
    pub fn of_inbox(config: &Config) -> Self {
        match config.after {
            After::Keep => Self::Tree(config.real_folders()[0].to_owned()),
            _ => Self::Queue,
        }
    }

    /// The host that is noted in a folder of results. `results` must have its links resolved.
    pub fn noted_for(results: &Path) -> Option<Self> {
        let state = Folder::open(&results.join(STATE_FOLDER), Links::Refuse).ok()?;
        Self::read_note(&state, results).ok()?
    }

    /// Notes this origin as the folder's host, unless it has one. Returns the host that it has
    /// then.
    pub fn claim(&self, results: &Path) -> io::Result<Option<Self>> {
        let state = Folder::open(results, Links::Refuse)?.make_child(STATE_FOLDER.as_ref())?;
        self.write_note(&state, results, false)?;
        Self::read_note(&state, results)
    }

    /// The origin of the results in a subfolder.
    pub fn below(&self, path: &Path) -> Self {
        match self {
            Self::Tree(tree) => Self::Tree(tree.join(path)),
            Self::Queue => Self::Queue,
        }
    }

    /// Whether this origin becomes the host in place of `host`. A queue displaces any host, since
    /// the inputs of the earlier results leave. A tree displaces only a tree that no longer exists,
    /// such as one that was moved.
    pub(super) fn displaces(&self, host: &Self) -> bool {
        match (self, host) {
            (Self::Queue, _) => true,
            (_, Self::Queue) => false,
            (_, Self::Tree(tree)) => self != host && tree.try_exists().is_ok_and(|exists| !exists),
        }
    }

    /// What a guest's labels in the folder `results` start with.
    pub(super) fn label_prefix(&self, results: &Path) -> String {
        format!("/{:016x}/", name_hash(OsStr::from_bytes(&self.spelled_for(results))))
    }

    /// Reads the host from the note in `state`, which is the state folder of `results`.
    pub(super) fn read_note(state: &Folder, results: &Path) -> io::Result<Option<Self>> {
        let Some((file, _)) = if_found(state.open_file(NOTE.as_ref()))? else { return Ok(None) };
        let note = read_start(&file, LONGEST_NOTE)?;
        let tree = note.strip_prefix(b"tree ").and_then(|rest| rest.strip_suffix(b"\n"));
        let tree = tree.map(|tree| Self::Tree(resolved(results, OsStr::from_bytes(tree).as_ref())));
        Ok(tree.or((note == b"queue\n").then_some(Self::Queue)))
    }

    /// Notes this origin as the host. Without `replaces`, the first of several writers wins.
    pub(super) fn write_note(
        &self,
        state: &Folder,
        results: &Path,
        replaces: bool,
    ) -> io::Result<()> {
        let temporary = unowned_temporary_name();
        let written = state.create(&temporary).and_then(|mut file| {
            file.write_all(&self.spelled_for(results))?;
            file.sync_data()?;
            match replaces {
                true => state.rename(&temporary, NOTE.as_ref()),
                false => state.move_new(&temporary, state, NOTE.as_ref()),
            }
        });
        // With the note in place, no temporary file is needed: not this one, nor one that a crash
        // has left, nor that of a writer who has lost.
        let has_lost = || !replaces && state.stat(NOTE.as_ref()).is_ok_and(|note| note.is_some());
        if written.is_err() && !has_lost() {
            return written.inspect_err(|_| _ = state.remove(&temporary));
        }
        let names = state.entries()?.flatten().map(|(name, _)| name);
        names.filter(|name| is_temporary_name(name)).for_each(|name| _ = state.remove(&name));
        state.flush()
    }

    /// The text of the note. Its path is relative to `results`, so that it stays right when both
    /// folders are copied or mounted elsewhere.
    fn spelled_for(&self, results: &Path) -> Vec<u8> {
        let Self::Tree(tree) = self else { return b"queue\n".into() };
        let common = results.iter().zip(tree).take_while(|(one, other)| one == other).count();
        let up = results.iter().skip(common).map(|_| OsStr::new(".."));
        let relative = PathBuf::from_iter(up.chain(tree.iter().skip(common)));
        [b"tree ", relative.as_os_str().as_bytes(), b"\n"].concat()
    }
}

fn resolved(start: &Path, relative: &Path) -> PathBuf {
    let mut path = start.to_owned();
    for part in relative.components() {
        match part {
            Component::ParentDir => _ = path.pop(),
            part => path.push(part),
        }
    }
    path
}
