//! Pictures of damaged grids, held to the solver's error and to the picture that crops nothing.

use std::io::Cursor;

use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::{Cell, GridRow, Ink, Room, Scene, SolvedInput, grid};
use crate::engine::{Catalogue, presets};
use crate::outcome::{Counts, Place, SolveError};
use crate::solvers::{Shapes, Solver};
use crate::text::Text;
use crate::text::testing::seeded;

const BOARD: &str = include_str!("../../../inbox/one-of-each.tetris");
const BUILDING: &str = include_str!("../../../inbox/two-floors.blinds");

/// A sample with a few bytes replaced, and perhaps cut short.
fn damaged(sample: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![select(&b"AB.#* \n\r9\0"[..]), any::<u8>()];
    let changes = prop::collection::vec((any::<Index>(), byte), 0..3);
    (changes, any::<Option<Index>>()).prop_map(move |(changes, end)| {
        let mut bytes = sample.as_bytes().to_vec();
        for (at, byte) in changes {
            *at.get_mut(&mut bytes) = byte;
        }
        bytes.truncate(end.map_or(sample.len(), |end| end.index(sample.len())));
        bytes
    })
}

fn error_place(solver: &Solver, mut bytes: &[u8]) -> Option<Place> {
    match solver.solve(&mut Text::open(&mut bytes, None).unwrap()) {
        Err(SolveError::Input(failure)) => failure.place,
        _ => None,
    }
}

fn rows(solver: &Solver, bytes: &[u8], side: usize) -> Option<Vec<GridRow>> {
    let catalogue = &Catalogue::new(presets(), Vec::new(), &[], None);
    let problem = catalogue.find(solver.name()).unwrap();
    let input = SolvedInput { reader: Cursor::new(bytes), catalogue, problem };
    let room = Room { rows: side, columns: side };
    let (counts, error) = (&Counts::new(), error_place(solver, bytes));
    let picture = match solver {
        Solver::Tetris(shapes) => grid::board(input, room, shapes, counts, error),
        _ => grid::building(input, room, counts, error),
    };
    let Scene::Grid(rows) = picture.ok()?.scene else { return None };
    Some(rows)
}

fn mark(rows: &[GridRow]) -> Option<(usize, usize)> {
    let column = |row: &GridRow| row.cells.iter().position(|&Cell { ink, .. }| ink == Ink::Error);
    rows.iter().enumerate().find_map(|(index, row)| Some((index, column(row)?)))
}

fn assert_crop_is_true(solver: &Solver, bytes: &[u8], side: usize) {
    // A damaged size line leaves no grid to draw.
    let Some(whole) = rows(solver, bytes, 200) else { return };
    let cropped = rows(solver, bytes, side).unwrap();
    assert_eq!(mark(&cropped).is_some(), error_place(solver, bytes).is_some());

    let [in_whole, in_crop] = [&whole, &cropped].map(|rows| mark(rows).unwrap_or_default());
    let (top, left) = (in_whole.0 - in_crop.0, in_whole.1 - in_crop.1);
    for (part, row) in cropped.iter().zip(&whole[top..]) {
        assert_eq!(part.line, row.line);
        assert!(row.cells.get(left..).unwrap_or_default().starts_with(&part.cells));
    }
}

proptest! {
    #![proptest_config(seeded(256))]

    #[test]
    fn a_cropped_board_is_part_of_the_whole(bytes in damaged(BOARD), side in 0..8_usize) {
        assert_crop_is_true(&Solver::Tetris(Shapes::standard()), &bytes, side);
    }

    #[test]
    fn a_cropped_building_is_part_of_the_whole(bytes in damaged(BUILDING), side in 0..20_usize) {
        assert_crop_is_true(&Solver::Blinds, &bytes, side);
    }
}
