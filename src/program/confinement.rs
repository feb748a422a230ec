//! Keeping a program away from every input and result but its own.

use std::fs::File;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::PathBuf;
use std::sync::Once;

use super::scratch::Scratch;
use crate::sys::Ruleset;

/// The service's units set it to 1, which confines the programs that do not set `confine`.
pub(super) const DEFAULT_VARIABLE: &str = "DROPSOLVE_CONFINE";

/// What a confined program is denied, besides other runs' scratch folders.
pub(crate) struct Confinement {
    /// The real paths of the four folders. The spools lie in the inbox.
    folders: [PathBuf; 4],
}

impl Confinement {
    /// The confinement, if any, of a problem with this `confine` in a hot folder with these real
    /// folders.
    pub fn of(confine: Option<bool>, folders: &[PathBuf; 4]) -> Option<Self> {
        let by_default = || std::env::var_os(DEFAULT_VARIABLE).is_some_and(|value| value == "1");
        confine.unwrap_or_else(by_default).then(|| Self { folders: folders.clone() })
    }

    /// The rules of one run. They are made anew each time, since files and mounts come and go.
    pub(super) fn ruleset(
        &self,
        scratch: &Scratch,
        stdin: Option<&File>,
    ) -> io::Result<Option<Ruleset>> {
        let Some(ruleset) = Ruleset::new()? else {
            static WARNING: Once = Once::new();
            WARNING.call_once(|| {
                log::warn!(
                    "programs are not confined, and can reach every input and result: that needs \
                     Linux 5.19 with Landlock enabled, and a unit that allows the landlock_* calls"
                )
            });
            return Ok(None);
        };
        let others = other_runs_folder(scratch)?;
        ruleset.allow_all_but(self.folders.iter().chain([&others]).map(PathBuf::as_path))?;
        ruleset.allow(&scratch.path)?;
        // Standard input may be the input itself or its snapshot, and `/dev/stdin` opens that anew.
        stdin.map_or(Ok(()), |stdin| ruleset.allow_reading(stdin))?;
        Ok(Some(ruleset))
    }
}

/// The folder to deny, so that other runs' files are out of reach. That is all of a private
/// `TMPDIR`, since the hook and unconfined programs keep files there too. In a shared one, such as
/// `/tmp`, it is only the parent of our scratch folders.
fn other_runs_folder(scratch: &Scratch) -> io::Result<PathBuf> {
    let mut folder = scratch.path.canonicalize()?;
    folder.pop();
    if folder.join("..").metadata()?.mode() & 0o077 == 0 {
        folder.pop();
    }
    Ok(folder)
}
