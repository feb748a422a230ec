//! Who owns a result's name. Under `naming = "out"` or `"ans"`, the inputs `x` and `x.in` would
//! both be answered in `x.out`. It belongs to `x.in`, and `x` fails while both are there.

use std::ffi::{OsStr, OsString};
use std::io;
use std::os::unix::ffi::OsStrExt;

use super::{Naming, with_in_replaced};
use crate::input::InputPath;
use crate::outcome::{InputError, InputErrorKind};
use crate::sys::Folder;
use crate::text::escape_path;

impl Naming {
    /// The input that takes this one's answer name if it exists: `x.in`, for `x`.
    pub fn colliding_input(self, input: &InputPath) -> Option<InputPath> {
        let may_collide = self != Self::Append && with_in_replaced(input.name(), "").is_none();
        may_collide.then(|| input.sibling(&OsString::from_iter([input.name(), ".in".as_ref()])))
    }

    /// The input that this one takes the answer name from: `x`, for `x.in`.
    pub fn displaced_input(self, input: &InputPath) -> Option<InputPath> {
        let stem = input.name().as_bytes().strip_suffix(b".in").filter(|_| self != Self::Append)?;
        Some(input.sibling(OsStr::from_bytes(stem)))
            .filter(|stem| self.colliding_input(stem).is_some())
    }

    /// The error of an input whose answer name belongs to another input in its folder.
    pub fn conflict(self, folder: &Folder, input: &InputPath) -> io::Result<Option<InputError>> {
        let Some(owner) = self.colliding_input(input) else { return Ok(None) };
        Ok(folder.stat(owner.name())?.is_some_and(|stat| stat.is_file()).then(|| {
            let owner = escape_path(owner.name().as_ref());
            let message = format!("its answer would have the same name as that of {owner}");
            InputError::new(InputErrorKind::Conflict, message)
                .with_hint("rename one of the two, or set naming = \"append\"")
        }))
    }
}
