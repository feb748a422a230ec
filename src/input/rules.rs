//! Which files are never inputs.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::engine::Globs;
use crate::sys::real_path;

static TEMPORARY: LazyLock<Globs> = LazyLock::new(|| {
    built_in(
        "*~ ~$* *.tmp *.part *.partial *.filepart *.crdownload *.download *.swp \
         Thumbs.db desktop.ini *:Zone.Identifier",
    )
});
static ANSWERS_AND_NOTES: LazyLock<Globs> = LazyLock::new(|| {
    built_in("*.out *.out.* *.ans *.ans.* *.a *.err *.err.* output[0-9]*.txt README*")
});
const SYSTEM_FOLDERS: [&str; 3] = ["@eaDir", "__MACOSX", "lost+found"];

fn built_in(patterns: &str) -> Globs {
    Globs::new(patterns.split(' ')).expect("the built-in globs are valid")
}

/// A user's `ignore` globs. One with no slash matches at any depth.
pub(crate) fn ignore_globs<'a>(
    patterns: impl IntoIterator<Item = &'a str>,
) -> Result<Globs, globset::Error> {
    Globs::new(patterns.into_iter().map(|pattern| match pattern.trim_end_matches('/') {
        anchored if anchored.contains('/') => anchored.to_owned(),
        anywhere => format!("**/{anywhere}"),
    }))
}

/// Why a visible file is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotInput {
    Temporary,
    IgnoreGlob,
    AnswerOrNote,
    OwnFile,
    Link,
    LinkLoop,
    BrokenLink,
    Special,
    TooDeep,
}

impl NotInput {
    /// Whether the name alone decided. Summaries do not count such files.
    pub fn is_by_name(self) -> bool {
        matches!(self, Self::Temporary | Self::IgnoreGlob | Self::AnswerOrNote | Self::OwnFile)
    }

    /// Whether its owner may wonder, so that it is worth a line in the log.
    pub fn may_surprise(self) -> bool {
        !matches!(self, Self::Temporary | Self::IgnoreGlob)
    }
}

impl fmt::Display for NotInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Temporary => "it has a temporary name; it counts once it is renamed",
            Self::IgnoreGlob => "it matches an `ignore` glob",
            Self::AnswerOrNote => {
                "it is named like an answer or a note; rename it to have it solved"
            }
            Self::OwnFile => "it is dropsolve's own config, metrics or report file",
            Self::Link => "it is a symbolic link",
            Self::LinkLoop => "it is a link that leads in a loop",
            Self::BrokenLink => "it is a link to nothing",
            Self::Special => "it is not a regular file",
            Self::TooDeep => "the folder lies too deep to enter",
        })
    }
}

/// The rules for one root. Only the path below the root counts.
#[derive(Clone)]
pub(crate) struct Rules {
    ignore: Globs,
    own_paths: Vec<PathBuf>,
}

impl Rules {
    /// `own_paths` are files and folders of dropsolve's, left out if they lie below `root`.
    pub fn new<'a>(
        root: &Path,
        ignore: Globs,
        own_paths: impl IntoIterator<Item = &'a Path>,
    ) -> Self {
        let root = real_path(root);
        let below_root = |path| real_path(path).strip_prefix(&root).ok().map(Path::to_owned);
        Self { ignore, own_paths: own_paths.into_iter().filter_map(below_root).collect() }
    }

    /// Whether to enter a folder whose parent was entered.
    pub fn admits_folder(&self, path: &Path) -> bool {
        let Some(name) = path.file_name() else { return true };
        !(is_hidden(name)
            || SYSTEM_FOLDERS.iter().any(|system| name.eq_ignore_ascii_case(system))
            || self.is_own(path)
            || self.ignore.matches(path))
    }

    /// Whether a walk would come across this path, and it is not hidden.
    pub fn reaches(&self, path: &Path) -> bool {
        !path.file_name().is_some_and(is_hidden)
            && path.ancestors().skip(1).all(|folder| self.admits_folder(folder))
    }

    /// Judges, by name, a file that the rules reach.
    pub fn excludes_file(&self, path: &Path) -> Option<NotInput> {
        let name = Path::new(path.file_name()?);
        if TEMPORARY.matches(name) {
            Some(NotInput::Temporary)
        } else if self.ignore.matches(path) {
            Some(NotInput::IgnoreGlob)
        } else if ANSWERS_AND_NOTES.matches(name) {
            Some(NotInput::AnswerOrNote)
        } else {
            self.is_own(path).then_some(NotInput::OwnFile)
        }
    }

    fn is_own(&self, path: &Path) -> bool {
        self.own_paths.iter().any(|own| own.as_os_str() == path.as_os_str())
    }
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
