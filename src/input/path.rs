//! The name by which an input is known everywhere.

use std::borrow::Borrow;
use std::ffi::OsStr;
use std::fmt;
use std::ops::Bound;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::raw_text::{self, RawText};
use crate::sys::is_visible_name;
use crate::text::escape_path;

/// A path below the inbox or the tree given. Cheap to clone, ordered by its bytes, shown escaped.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(from = "RawText")]
pub(crate) struct InputPath(#[serde(serialize_with = "raw_text::serialize")] Arc<OsStr>);

impl InputPath {
    pub fn new(relative: impl AsRef<Path>) -> Self {
        Self(relative.as_ref().as_os_str().into())
    }

    pub fn as_path(&self) -> &Path {
        Path::new(&self.0)
    }

    pub fn folder(&self) -> &Path {
        Path::new(self.split().0)
    }

    pub fn name(&self) -> &OsStr {
        self.split().1
    }

    pub fn as_bytes(&self) -> &[u8] {
        self.0.as_bytes()
    }

    /// The inbox or the tree itself.
    pub fn root() -> Self {
        Self::new("")
    }

    pub fn is_root(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether the path stays below the root and has no hidden part. Use it to check a path that
    /// was read from a file.
    pub fn is_visible(&self) -> bool {
        self.as_bytes()
            .split(|&byte| byte == b'/')
            .all(|part| is_visible_name(OsStr::from_bytes(part)))
    }

    /// How many folders lie between the root and this.
    pub fn depth(&self) -> usize {
        memchr::memchr_iter(b'/', self.as_bytes()).count()
    }

    /// Whether both paths have the same parent folder.
    pub fn is_beside(&self, other: &Self) -> bool {
        self.split().0 == other.split().0
    }

    pub fn child(&self, name: &OsStr) -> Self {
        Self::new(self.as_path().join(name))
    }

    pub fn sibling(&self, name: &OsStr) -> Self {
        Self::new(self.folder().join(name))
    }

    /// The range that holds every path below this one.
    pub fn descendants(&self) -> (Bound<Self>, Bound<Self>) {
        if self.is_root() {
            return (Bound::Excluded(self.clone()), Bound::Unbounded);
        }
        let followed_by = |byte| Self::new(OsStr::from_bytes(&[self.as_bytes(), &[byte]].concat()));
        (Bound::Included(followed_by(b'/')), Bound::Excluded(followed_by(b'/' + 1)))
    }

    fn split(&self) -> (&OsStr, &OsStr) {
        let bytes = self.0.as_bytes();
        match memchr::memrchr(b'/', bytes) {
            Some(slash) => {
                (OsStr::from_bytes(&bytes[..slash]), OsStr::from_bytes(&bytes[slash + 1..]))
            }
            None => (OsStr::new(""), &self.0),
        }
    }
}

impl From<RawText> for InputPath {
    fn from(text: RawText) -> Self {
        Self::new(text.0)
    }
}

/// Lets a map be searched for a file's folder without making a path of it.
impl Borrow<OsStr> for InputPath {
    fn borrow(&self) -> &OsStr {
        &self.0
    }
}

impl fmt::Display for InputPath {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.pad(&escape_path(self.as_path()))
    }
}
