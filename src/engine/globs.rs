//! Glob patterns, as `paths` and `ignore` use them.

use std::path::Path;

use globset::{GlobBuilder, GlobSet};

/// Patterns for relative paths: letter case is ignored, `*` stops at `/`, and `a/` is all below
/// `a`.
#[derive(Clone, Default)]
pub(crate) struct Globs(GlobSet);

impl Globs {
    pub fn new(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, globset::Error> {
        let mut set = GlobSet::builder();
        for pattern in patterns {
            // The glob library folds the case of ASCII letters only.
            let mut pattern =
                pattern.as_ref().trim_start_matches("./").trim_start_matches('/').to_lowercase();
            if pattern.ends_with('/') {
                pattern += "**";
            }
            set.add(
                GlobBuilder::new(&pattern)
                    .case_insensitive(true)
                    .literal_separator(true)
                    .build()?,
            );
        }
        set.build().map(Self)
    }

    pub fn matches(&self, path: &Path) -> bool {
        if self.0.is_empty() {
            return false;
        }
        match path.to_str() {
            Some(text) if !text.is_ascii() => self.0.is_match(text.to_lowercase()),
            _ => self.0.is_match(path),
        }
    }
}
