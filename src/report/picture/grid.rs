//! The building with its blinds, and the board with its figures.

use std::io::{Read, Seek};
use std::iter;

use super::crop::{Crop, Position, Room, SolvedInput};
use super::{Bar, Ink, NoPicture, Picture, Scene, bars};
use crate::outcome::{Counts, Place};
use crate::solvers::{BOARD, BUILDING, Layout, PITCH, Shape, Shapes, flood};

const MEANINGS: [(Ink, &str); 6] = [
    (Ink::Frame, "frame"),
    (Ink::Blind, "blind"),
    (Ink::Glass, "glass"),
    (Ink::Empty, "empty"),
    (Ink::Misshapen, "no allowed shape"),
    (Ink::Stray, "stray character"),
];

/// A row as long as it is in the file, so the rows of an invalid grid may differ in length.
pub(crate) struct GridRow {
    /// `None` for a row that the file lacks.
    pub line: Option<u64>,
    pub cells: Vec<Cell>,
}

/// How one cell of a grid is drawn.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Cell {
    pub ink: Ink,
    /// Whether its figure goes on that way. This tells apart neighbours of the same shape.
    pub joins_right: bool,
    pub joins_down: bool,
    /// It is the first of its figure in reading order.
    pub starts_figure: bool,
}

impl From<Ink> for Cell {
    fn from(ink: Ink) -> Self {
        Self { ink, joins_right: false, joins_down: false, starts_figure: false }
    }
}

pub(super) fn building(
    input: SolvedInput<impl Read + Seek>,
    room: Room,
    counts: &Counts,
    error: Option<Place>,
) -> Result<Picture, NoPicture> {
    let crop = Crop::read(input, &BUILDING, PITCH, room, error)?;
    let rows = paint(&crop, &BUILDING, |_, character| match character {
        b'#' => Ink::Frame.into(),
        b'*' => Ink::Blind.into(),
        _ => Ink::Glass.into(),
    });
    Ok(picture(&crop, rows, bars(counts, iter::repeat(Ink::Blind)), error))
}

pub(super) fn board(
    input: SolvedInput<impl Read + Seek>,
    room: Room,
    shapes: &Shapes,
    counts: &Counts,
    error: Option<Place>,
) -> Result<Picture, NoPicture> {
    let crop = Crop::read(input, &BOARD, 1, room, error)?;
    let colour = |at| crop.cell(at).filter(|_| is_inside(&crop, at)).unwrap_or(b'.');
    let rows = paint(&crop, &BOARD, |(row, column), character| {
        if character == b'.' {
            return Ink::Empty.into();
        }
        let mut figure = Vec::new();
        flood(colour, (row, column), &mut figure);
        let shape = Shape::of(&figure).filter(|&shape| shapes.contains(shape));
        Cell {
            ink: shape.map_or(Ink::Misshapen, Ink::Figure),
            joins_right: colour((row, column + 1)) == character,
            joins_down: colour((row + 1, column)) == character,
            starts_figure: figure.iter().min() == Some(&(row, column)),
        }
    });
    Ok(picture(&crop, rows, bars(counts, shapes.iter().map(Ink::Figure)), error))
}

/// The rows in sight. `valid_cell` paints the characters that belong where they are.
fn paint(crop: &Crop, layout: &Layout, valid_cell: impl Fn(Position, u8) -> Cell) -> Vec<GridRow> {
    let cell = |at @ (row, column): Position| {
        if crop.error == Some(at) {
            return Some(Ink::Error.into());
        }
        let character = crop.cell(at)?;
        let belongs = is_inside(crop, at) && (layout.check_cell)(row, column, character).is_ok();
        Some(if belongs { valid_cell(at, character) } else { Ink::Stray.into() })
    };
    let rows = crop.rows.clone().map(|row| GridRow {
        line: crop.line(row),
        cells: crop.columns.clone().map_while(|column| cell((row, column))).collect(),
    });
    rows.filter(|row| row.line.is_some() || !row.cells.is_empty()).collect()
}

fn is_inside(crop: &Crop, (row, column): Position) -> bool {
    row < crop.height && column < crop.width
}

fn picture(crop: &Crop, rows: Vec<GridRow>, bars: Vec<Bar>, error: Option<Place>) -> Picture {
    // Where there are bars, they name the shapes.
    let shapes = Shape::ALL.into_iter().filter(|_| bars.is_empty());
    let legend = error
        .map(|at| (Ink::Error, format!("error at line {}, column {}", at.line, at.column)))
        .into_iter()
        .chain(shapes.map(|shape| (Ink::Figure(shape), format!("shape {}", shape.letter()))))
        .chain(MEANINGS.map(|(ink, meaning)| (ink, meaning.into())))
        .filter(|(ink, _)| rows.iter().flat_map(|row| &row.cells).any(|cell| cell.ink == *ink))
        .collect();
    let crop_note = crop.hides_something().then(|| crop_note(crop, &rows));
    Picture { scene: Scene::Grid(rows), bars, legend, crop_note }
}

fn crop_note(crop: &Crop, rows: &[GridRow]) -> String {
    let (top, left) = (crop.rows.start, crop.columns.start);
    let widest = rows.iter().map(|row| row.cells.len()).max().unwrap_or(0);
    format!(
        "cropped to rows {}-{} of {} and columns {}-{} of {}{}",
        top + 1,
        top + rows.len(),
        crop.height,
        left + 1,
        left + widest,
        crop.width,
        if crop.error.is_some() { ", around the error" } else { "; the counts cover it all" }
    )
}
