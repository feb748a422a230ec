//! Glob patterns, as `paths`, `ignore` and `only` use them.
//!
//! Glob libraries match bytes, where `?` or `[čć]` matches half a letter, or lack braces. So each
//! glob becomes a regular expression that matches characters.

use std::path::Path;
use std::sync::Arc;

use regex_automata::meta::Regex;

use super::glob_syntax::to_regex;
use super::names::fold;

/// Patterns for relative paths. Letter case and composed or decomposed spelling do not matter,
/// `*` stops at `/`, and `a/` is all below `a`.
#[derive(Clone, Default)]
pub(crate) struct Globs(Option<Arc<Regex>>);

impl Globs {
    pub fn new(patterns: impl IntoIterator<Item = impl AsRef<str>>) -> Result<Self, String> {
        let expressions = patterns.into_iter().map(|pattern| expression(pattern.as_ref()));
        let expressions: Vec<_> = expressions.collect::<Result<_, _>>()?;
        if expressions.is_empty() {
            return Ok(Self(None));
        }
        // The size of the config file bounds the size of the automaton.
        let config = Regex::config().nfa_size_limit(None).onepass(false).auto_prefilter(false);
        let config = config.hybrid_cache_capacity(10 << 20);
        let regex = Regex::builder().configure(config).build_many(&expressions);
        Ok(Self(Some(Arc::new(regex.map_err(|error| format!("cannot use the globs: {error}"))?))))
    }

    /// Globs as `ignore` and `only` take them: one with no slash matches at any depth.
    pub fn at_any_depth(
        patterns: impl IntoIterator<Item = impl AsRef<str>>,
    ) -> Result<Self, String> {
        Self::new(patterns.into_iter().map(
            |pattern| match pattern.as_ref().trim_end_matches('/') {
                anchored if anchored.contains('/') => anchored.to_owned(),
                anywhere => format!("**/{anywhere}"),
            },
        ))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn matches(&self, path: &Path) -> bool {
        self.0.as_ref().is_some_and(|regex| regex.is_match(&*fold(&path.to_string_lossy())))
    }
}

/// Whether the leading parts of a glob have no wildcard, and are this folder. Braces and
/// backslashes spell names out too: `{a,b}/**` starts with both `a` and `b`.
pub(crate) fn starts_with_folder(glob: &str, folder: &Path) -> bool {
    let glob = glob.trim_start_matches("./").trim_start_matches('/');
    let ends = glob.match_indices('/').map(|(slash, _)| slash).chain([glob.len()]);
    let starts = ends.map(|end| &glob[..end]).take_while(|start| !start.contains(['*', '?', '[']));
    starts.filter_map(|start| Globs::new([start]).ok()).any(|start| start.matches(folder))
}

/// The regular expression for one glob, to be matched against folded paths.
fn expression(pattern: &str) -> Result<String, String> {
    let mut pattern = pattern.trim_start_matches("./").trim_start_matches('/').to_owned();
    if pattern.ends_with('/') {
        pattern += "**";
    }
    let translate = |glob: &str| to_regex(&glob.replace("[:upper:]", "[:lower:]"));
    // Composing can reverse the ends of a range, which must not make a valid glob invalid.
    translate(&fold(&pattern))
        .or_else(|_| translate(&pattern.to_lowercase()))
        .map_err(|mistake| format!("the glob `{pattern}` has {mistake}"))
}
