//! Which files are never inputs.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use crate::engine::{Catalogue, Globs, NameTemplate};
use crate::sys::real_path;

/// Files and folders that are still being written, or are an editor's copy.
const TEMPORARY: &str = "*~|~$*|#*#|*.tmp|*.part|*.partial|*.filepart|*.crdownload|*.download|\
    *.opdownload|*.!qB|*.!sync|*.!ut|*.swp|*.crswap|*_.gstmp|_temporary|*._COPYING_|*.ytdl|\
    *.part-Frag*|*.aria2|*.aria2__temp|*.lftp-pget-status";
/// Files that Windows, macOS and NAS systems leave behind.
const SYSTEM_FILES: &str = "Thumbs.db|Thumbs.db:encryptable|ehthumbs.db|ehthumbs_vista.db|\
    desktop.ini|Icon\r|*[:\u{f03a}\u{f022}]{Zone.Identifier,com.apple.*,AFP_AfpInfo,AFP_Resource}|\
    *@SynoEAStream|*@SynoResource";
/// The recycle bins, snapshots and indexes of those systems.
const SYSTEM_FOLDERS: &str = "$RECYCLE.BIN|RECYCLER|System Volume Information|DfsrPrivate|\
    FOUND.[0-9][0-9][0-9]|__MACOSX|Network Trash Folder|Temporary Items|TheVolumeSettingsFolder|\
    TheFindByContentFolder|#recycle|#snapshot|@Recycle|@Recently-Snapshot|@Transcode|@__thumb|\
    @eaDir|@tmp|@sharebin|~snapshot|lost+found";

/// Hidden copies of files and folders that tools keep, in which `check` looks for no tests.
const HIDDEN_COPIES: &str = "._*|.[#]*|.*.sw[a-p]|.git|.hg|.svn|.jj|.bzr|.dropsolve*|.snapshot|\
    .snapshots|.zfs|.Trash*|.recycle|.AppleDouble|.stversions|.history|.ipynb_checkpoints";

static SKIPPED_FILES: LazyLock<Globs> = LazyLock::new(|| built_in(&[TEMPORARY, SYSTEM_FILES]));
static SKIPPED_FOLDERS: LazyLock<Globs> = LazyLock::new(|| built_in(&[TEMPORARY, SYSTEM_FOLDERS]));
static LITTER: LazyLock<Globs> =
    LazyLock::new(|| built_in(&[TEMPORARY, SYSTEM_FILES, HIDDEN_COPIES]));
static BINS_AND_SNAPSHOTS: LazyLock<Globs> =
    LazyLock::new(|| built_in(&[SYSTEM_FOLDERS, HIDDEN_COPIES]));
static ANSWERS_AND_NOTES: LazyLock<Globs> = LazyLock::new(|| {
    built_in(&["*.out|*.out.*|*.ans|*.ans.*|*.a|*.err|*.err.*|output[0-9]*.txt|README*"])
});
/// The names that `output.naming` and `output.format` give to results.
static RESULTS: LazyLock<Globs> =
    LazyLock::new(|| built_in(&["*.{out,ans,err}|*.{out,ans,err}.json"]));

fn built_in(lists: &[&str]) -> Globs {
    Globs::new(lists.iter().flat_map(|list| list.split('|'))).expect("the built-in globs are valid")
}

/// A user's `only` globs. With none, every file is taken.
#[derive(Clone)]
pub(crate) struct OnlyGlobs {
    all: Globs,
    /// The globs that end in a literal. They select a file even if it is named like an answer.
    explicit: Globs,
}

impl OnlyGlobs {
    pub fn new(patterns: &[String]) -> Result<Self, String> {
        let explicit = patterns.iter().filter(|pattern| ends_in_literal(pattern));
        Ok(Self { all: Globs::at_any_depth(patterns)?, explicit: Globs::at_any_depth(explicit)? })
    }

    /// Whether a glob matches the file, or a folder above it.
    pub fn take(&self, path: &Path) -> bool {
        self.all.is_empty() || matches_at_or_above(&self.all, path)
    }
}

fn matches_at_or_above(globs: &Globs, path: &Path) -> bool {
    let mut paths = path.ancestors().filter(|path| !path.as_os_str().is_empty());
    !globs.is_empty() && paths.any(|path| globs.matches(path))
}

fn ends_in_literal(pattern: &str) -> bool {
    match pattern.strip_suffix('}').and_then(|rest| rest.rsplit_once('{')) {
        Some((_, choices)) => choices.split(',').all(ends_in_literal),
        None => pattern.ends_with(|last| !matches!(last, '*' | '?' | ']' | '/')),
    }
}

/// Why a visible file is left alone.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum NotInput {
    /// A temporary file, or one that an operating system leaves behind.
    Temporary,
    IgnoreGlob,
    NoOnlyGlob,
    AnswerOrNote,
    OwnFile,
    Marker,
    Companion,
    /// The input's marker is missing. Only a batch reports this and the next three: the daemon
    /// waits.
    LacksMarker,
    /// A folder input lacks the marker that its problem expects inside it.
    LacksOwnMarker,
    /// A download's control file lies beside it or its folder.
    Downloading,
    OpenForWriting,
    Link,
    LinkLoop,
    BrokenLink,
    Special,
    TooDeep,
}

impl NotInput {
    /// Whether the name alone decided. Such files are not part of the total of a summary.
    pub fn is_by_name(self) -> bool {
        matches!(
            self,
            Self::Temporary
                | Self::IgnoreGlob
                | Self::NoOnlyGlob
                | Self::AnswerOrNote
                | Self::OwnFile
                | Self::Marker
                | Self::Companion
        )
    }

    /// Whether the file's owner may expect a result, so that the reason is worth logging.
    pub fn may_surprise(self) -> bool {
        !matches!(
            self,
            Self::Temporary | Self::IgnoreGlob | Self::NoOnlyGlob | Self::Marker | Self::Companion
        )
    }
}

impl fmt::Display for NotInput {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(match self {
            Self::Temporary => {
                "it has a temporary name, or a system file's; it counts once it is renamed"
            }
            Self::IgnoreGlob => "it matches an `ignore` glob",
            Self::NoOnlyGlob => "it matches no `only` glob",
            Self::AnswerOrNote => {
                "it is named like an answer or a note; rename it to have it solved"
            }
            Self::OwnFile => "it is dropsolve's own config, metrics or report file",
            Self::Marker => "it is a marker, which says that another file is complete",
            Self::Companion => "it is a companion, and goes with the file that it is named for",
            Self::LacksOwnMarker => "its problem's marker is not in it",
            Self::LacksMarker => "its marker is not there (input.marker)",
            Self::OpenForWriting => "it is open for writing",
            Self::Downloading => {
                "its download is not finished: a control file lies beside it or its folder"
            }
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
    only: OnlyGlobs,
    marker: Option<NameTemplate>,
    catalogue: Catalogue,
    /// Results are written beside the inputs, so each could become an input in turn.
    holds_results: bool,
    own_paths: Vec<PathBuf>,
    own_paths_below_root: Vec<PathBuf>,
}

impl Rules {
    /// `own_paths` are files and folders of dropsolve's, left out if they lie below `root`. All
    /// are real paths.
    pub fn new(
        root: &Path,
        ignore: Globs,
        only: OnlyGlobs,
        marker: Option<NameTemplate>,
        catalogue: Catalogue,
        own_paths: impl IntoIterator<Item = PathBuf>,
    ) -> Self {
        let own_paths = Vec::from_iter(own_paths);
        let below_root = |path: &PathBuf| path.strip_prefix(root).ok().map(Path::to_owned);
        let own_paths_below_root: Vec<_> = own_paths.iter().filter_map(below_root).collect();
        let holds_results = own_paths_below_root.iter().any(|own| own.as_os_str().is_empty());
        Self { ignore, only, marker, catalogue, holds_results, own_paths, own_paths_below_root }
    }

    /// Whether to enter a folder whose parent was entered.
    pub fn admits_folder(&self, path: &Path) -> bool {
        path.file_name().is_none()
            || !(self.skips_folder(path) || self.catalogue.by_folder_path(path).is_some())
    }

    /// Whether this folder is taken whole, as one input. Its parent must have been admitted.
    pub fn takes_folder(&self, path: &Path) -> bool {
        let holds_own = || self.own_paths_below_root.iter().any(|own| own.starts_with(path));
        self.catalogue.by_folder_path(path).is_some()
            && !self.skips_folder(path)
            && self.only.take(path)
            && !holds_own()
    }

    fn skips_folder(&self, path: &Path) -> bool {
        let name = path.file_name().unwrap_or_default();
        is_hidden(name)
            || SKIPPED_FOLDERS.matches(Path::new(name))
            || self.is_own(path)
            || self.ignore.matches(path)
    }

    /// Whether a walk would come across this path, and it is not hidden.
    pub fn reaches(&self, path: &Path) -> bool {
        !path.file_name().is_some_and(is_hidden)
            && path.ancestors().skip(1).all(|folder| self.admits_folder(folder))
    }

    /// Why this file's name rules it out as an input, if it does. The rules must reach the file.
    pub fn excludes_file(&self, path: &Path) -> Option<NotInput> {
        let name = Path::new(path.file_name()?);
        if self
            .marker
            .as_ref()
            .is_some_and(|marker| marker.placeholder_in(name.as_os_str()).is_some())
        {
            Some(NotInput::Marker)
        } else if SKIPPED_FILES.matches(name) {
            Some(NotInput::Temporary)
        } else if self.catalogue.is_companion(name.as_os_str()) {
            Some(NotInput::Companion)
        } else if self.ignore.matches(path) {
            Some(NotInput::IgnoreGlob)
        } else if !self.only.take(path) {
            Some(NotInput::NoOnlyGlob)
        } else if ANSWERS_AND_NOTES.matches(name) && !self.is_asked_for(path, name) {
            Some(NotInput::AnswerOrNote)
        } else {
            self.is_own(path).then_some(NotInput::OwnFile)
        }
    }

    /// Whether an extension or an `only` glob asks for a file that is named like an answer or a
    /// note.
    fn is_asked_for(&self, path: &Path, name: &Path) -> bool {
        match self.holds_results {
            true => self.catalogue.claims_extension(name) && !RESULTS.matches(name),
            false => self.catalogue.claims_extension(name) || self.only.explicit.matches(path),
        }
    }

    /// Whether an `ignore` glob matches the path or a folder above it.
    pub fn ignores(&self, path: &Path) -> bool {
        matches_at_or_above(&self.ignore, path)
    }

    /// Whether the user's own globs take this file.
    pub fn selects(&self, path: &Path) -> bool {
        self.only.take(path) && !self.ignores(path)
    }

    /// Whether the file is temporary, or a by-product of a system or an editor.
    pub fn is_litter(name: &OsStr) -> bool {
        LITTER.matches(Path::new(name))
    }

    /// Whether the folder is a recycle bin, a snapshot or the like, which holds copies or waste.
    pub fn is_system_folder(name: &OsStr) -> bool {
        BINS_AND_SNAPSHOTS.matches(Path::new(name))
    }

    /// Whether the name of a file or folder is hidden or temporary.
    pub fn is_out_of_sight(name: &OsStr) -> bool {
        is_hidden(name) || SKIPPED_FILES.matches(Path::new(name))
    }

    pub fn is_own(&self, path: &Path) -> bool {
        self.own_paths_below_root.iter().any(|own| own.as_os_str() == path.as_os_str())
    }

    /// Like `is_own`, for a full path that need not lie below the root.
    pub fn is_own_anywhere(&self, path: &Path) -> bool {
        let mut namesakes = self.own_paths.iter().filter(|own| own.file_name() == path.file_name());
        namesakes.any(|own| *own == real_path(path))
    }
}

pub(super) fn is_hidden(name: &OsStr) -> bool {
    name.as_encoded_bytes().starts_with(b".")
}
