//! What the picture of one input shows, whether it is drawn in a terminal or as SVG.
//!
//! A picture checks nothing itself: its counts and its error come from the solver's outcome.

mod crop;
mod grid;
mod keyboard;
#[cfg(test)]
mod tests;

use std::io::{Read, Seek};

pub(super) use self::crop::Room;
use self::crop::SolvedInput;
pub(super) use self::grid::{Cell, GridRow};
pub(super) use self::keyboard::KeyRow;
use crate::engine::Catalogue;
use crate::engine::Solved;
use crate::outcome::{Counts, InputErrorKind, SolveError};
use crate::solvers::{Shape, Solver};

/// A scene with its bar chart and legend.
pub(crate) struct Picture {
    pub(super) scene: Scene,
    /// The counts in answer order. An invalid input has none.
    pub(super) bars: Vec<Bar>,
    /// The inks in the scene that no bar explains.
    pub(super) legend: Vec<(Ink, String)>,
    /// What was cropped, if anything.
    pub(super) crop_note: Option<String>,
}

/// The main drawing.
pub(super) enum Scene {
    Keyboard(Vec<KeyRow>),
    Grid(Vec<GridRow>),
}

/// One count in the bar chart.
pub(super) struct Bar {
    pub ink: Ink,
    pub label: &'static str,
    pub count: u64,
    /// Its length as a part of the longest bar's.
    pub share: f64,
}

/// What a key or a cell stands for. Each way of drawing has its own look for it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Ink {
    /// A finger, numbered from 0 for the left pinky.
    Finger(usize),
    IdleKey,
    Frame,
    Blind,
    Glass,
    Figure(Shape),
    Misshapen,
    Empty,
    Stray,
    Error,
}

/// Why an input cannot be drawn.
#[derive(Debug, thiserror::Error)]
pub(crate) enum NoPicture {
    #[error("no picture: the input is not recognised as any problem")]
    Unrecognised,
    #[error("no picture: a program of your own solves this problem")]
    Program,
    #[error("no picture: there is nothing to draw")]
    NothingToDraw,
    #[error("no picture: the file has changed since the run began")]
    Changed,
    #[error("no picture: the input could not be read again: {0}")]
    Unreadable(#[from] std::io::Error),
}

impl From<SolveError> for NoPicture {
    fn from(error: SolveError) -> Self {
        match error {
            SolveError::Input(_) => Self::NothingToDraw,
            SolveError::Env(error) => Self::Unreadable(error),
        }
    }
}

impl Picture {
    /// Draws an input that was solved with `catalogue`. `reader` holds it, and is rewound first.
    pub fn of(
        solved: &Solved,
        catalogue: &Catalogue,
        reader: impl Read + Seek,
        room: Room,
    ) -> Result<Self, NoPicture> {
        if solved.fails_as(InputErrorKind::Unrecognised) {
            return Err(NoPicture::Unrecognised);
        }
        let problem = solved.problem.as_ref().ok_or(NoPicture::NothingToDraw)?;
        let solver = problem.solver().ok_or(NoPicture::Program)?;
        let (counts, error) = match &solved.outcome {
            Ok(answer) => (&answer.counts, None),
            Err(failure) => (&Counts::new(), Some(failure.place.ok_or(NoPicture::NothingToDraw)?)),
        };
        let input = SolvedInput { reader, catalogue, problem };
        match solver {
            Solver::Fingers(keys) if error.is_none() => Ok(keyboard::picture(keys, counts)),
            Solver::Blinds => grid::building(input, room, counts, error),
            Solver::Tetris(shapes) => grid::board(input, room, shapes, counts, error),
            _ => Err(NoPicture::NothingToDraw),
        }
    }
}

fn bars(counts: &Counts, inks: impl Iterator<Item = Ink>) -> Vec<Bar> {
    let most = counts.iter().map(|&(_, count)| count).fold(1, u64::max);
    let bar = |(&(label, count), ink)| Bar { ink, label, count, share: count as f64 / most as f64 };
    counts.iter().zip(inks).map(bar).collect()
}
