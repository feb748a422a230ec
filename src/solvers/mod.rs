//! The built-in solvers: a text goes in, and counts or an error come out.
//!
//! Each has a vector kernel that checks and counts a stretch of input. If the kernel rejects
//! it, scalar code finds the error and describes it. In a large file the kernels run on several
//! threads: see [`split`].

mod blinds;
mod fingers;
mod grid;
mod sniff;
mod split;
#[cfg(test)]
mod tests;
mod tetris;

use fearless_simd::Level;

pub(crate) use self::blinds::{LAYOUT as BUILDING, PITCH};
pub(crate) use self::fingers::Keys;
pub(crate) use self::grid::Layout;
pub(crate) use self::sniff::{Content, refuse_binary, sniff};
pub(crate) use self::split::{LARGE_FILE, LargeFile};
pub(crate) use self::tetris::{LAYOUT as BOARD, Shape, Shapes, flood};
use crate::outcome::{Counts, SolveError};
use crate::text::Text;

/// A solver with its options.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Solver {
    Fingers(Keys),
    Blinds,
    Tetris(Shapes),
}

impl Solver {
    /// What the config's `solver` key calls it.
    pub fn name(&self) -> &'static str {
        match self {
            Self::Fingers(_) => "fingers",
            Self::Blinds => "blinds",
            Self::Tetris(_) => "tetris",
        }
    }

    /// Reads `text` to its end, or to an error.
    pub fn solve(&self, text: &mut Text) -> Result<Counts, SolveError> {
        self.solve_with(Level::new(), text, None)
    }

    /// Like [`Self::solve`], but on several threads. `file` is the file that `text` reads.
    pub fn solve_large(&self, text: &mut Text, file: &LargeFile) -> Result<Counts, SolveError> {
        self.solve_with(Level::new(), text, Some(file))
    }

    /// `level` is the set of vector instructions to use.
    fn solve_with(
        &self,
        level: Level,
        text: &mut Text,
        file: Option<&LargeFile>,
    ) -> Result<Counts, SolveError> {
        match self {
            Self::Fingers(keys) => fingers::solve(level, text, file, keys),
            Self::Blinds => blinds::solve(level, text, file),
            Self::Tetris(shapes) => tetris::solve(level, text, file, shapes),
        }
    }
}

fn add<const N: usize>(counts: [u64; N], more: [u64; N]) -> [u64; N] {
    std::array::from_fn(|index| counts[index] + more[index])
}
