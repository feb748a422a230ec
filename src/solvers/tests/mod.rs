//! Each solver is held to a naive one, on every back end, saved form and size of read.

mod blinds;
mod fingers;
mod grids;
mod split;
mod tetris;

use fearless_simd::Level;
use proptest::prelude::*;
use proptest::sample::{Index, select};

use super::*;
use crate::outcome::{InputError, InputErrorKind};
use crate::text::testing::{Form, WHOLE, awkward_bytes, levels, seeded, with_text};

/// Letters, and accents that join some of them, block each other or stand for several.
const ACCENTED: &str =
    "[aeqg= \néṩ한\u{301}\u{302}\u{305}\u{323}\u{329}\u{338}\u{344}\u{34f}\u{5b0}\u{f73}]{0,40}";

type Verdict = Result<Vec<u64>, Box<InputError>>;

fn solve_in_pieces(solver: &Solver, level: Level, bytes: &[u8], piece: usize) -> Verdict {
    let counts = with_text(bytes, piece, |mut text| solver.solve_with(level, &mut text, None))?;
    Ok(counts.into_iter().map(|(_, count)| count).collect())
}

fn solve(solver: &Solver, bytes: impl AsRef<[u8]>) -> Verdict {
    solve_in_pieces(solver, Level::new(), bytes.as_ref(), WHOLE)
}

/// The one verdict that every back end must give, whole and in pieces.
fn solve_every_way(solver: &Solver, bytes: &[u8], piece: usize) -> Verdict {
    let verdict = solve_in_pieces(solver, Level::new(), bytes, 1);
    for (level, piece) in levels().into_iter().zip([WHOLE, piece].into_iter().cycle()) {
        assert_eq!(solve_in_pieces(solver, level, bytes, piece), verdict, "{level:?} by {piece}");
    }
    verdict
}

fn place(error: &InputError) -> (u64, u64) {
    error.place.map(|place| (place.line, place.column)).expect("the error has a place")
}

fn strings(words: &str) -> Vec<String> {
    words.split_terminator('|').map(String::from).collect()
}

type Cells = Vec<Vec<u8>>;

/// Up to two cells to overwrite, each with one of `alphabet`.
fn damage(alphabet: &'static [u8]) -> impl Strategy<Value = Vec<(Index, Index, u8)>> {
    prop::collection::vec((any::<Index>(), any::<Index>(), select(alphabet)), 0..=2)
}

fn damaged(mut cells: Cells, damage: &[(Index, Index, u8)]) -> Cells {
    for (row, column, byte) in damage {
        *column.get_mut(row.get_mut(&mut cells).as_mut_slice()) = *byte;
    }
    cells
}

/// Saves a grid in `form`, and holds the solver to `expected`: counts, or the invalid cells of
/// which it must point at one.
fn assert_grid(
    solver: &Solver,
    (size, cells): (String, &Cells),
    (form, piece): (Form, usize),
    expected: Result<Vec<u64>, Vec<(usize, usize)>>,
) {
    let rows = cells.iter().map(|row| String::from_utf8_lossy(row).into_owned());
    let (bytes, starts) = form.save(&[size].into_iter().chain(rows).collect::<Vec<_>>());
    match (solve_every_way(solver, &bytes, piece), expected) {
        (Ok(counts), Ok(expected)) => assert_eq!(counts, expected),
        (Err(error), Err(errors)) => {
            let as_saved = |(row, column): (usize, usize)| {
                (starts[row + 1].0, starts[row + 1].1 + column as u64)
            };
            assert!(errors.into_iter().map(as_saved).any(|at| at == place(&error)), "{error:?}");
        }
        (verdict, expected) => panic!("expected {expected:?}, found {verdict:?}"),
    }
}

fn content(bytes: impl AsRef<[u8]>) -> Result<Content, Box<InputError>> {
    with_text(bytes.as_ref(), 1, |mut text| sniff(&mut text))
}

#[test]
fn content_is_recognised() {
    for (text, expected) in [
        ("1 1\n######\n", Content::Blinds),
        ("Title\n\n 2x2 \r\r aa. \r", Content::Tetris),
        ("\n some text \n\n", Content::OneLine),
        ("1 2 3", Content::OneLine),
        ("3 4\n", Content::SizeLineOnly),
        ("Title\n3;4", Content::SizeLineOnly),
        ("two\nlines", Content::Other),
        ("3 4\n1 2 3 4\n", Content::Other),
        (" \n\t", Content::Other),
        ("", Content::Other),
    ] {
        assert_eq!(content(text).unwrap(), expected, "{text:?}");
    }
    assert_eq!(place(&content("a\nb\0").unwrap_err()), (2, 2));
}

#[test]
fn sniffing_takes_nothing_from_the_solver() {
    for (solver, text) in [
        (Solver::Blinds, include_str!("../../../inbox/two-floors.blinds")),
        (Solver::Tetris(Shapes::standard()), "Title\n2 2\naa\naa"),
        (Solver::Fingers(Keys::standard()), "QAZ 1ws"),
    ] {
        let counts = with_text(text.as_bytes(), 1, |mut text| {
            sniff(&mut text)?;
            Ok(solver.solve(&mut text)?.into_iter().map(|(_, count)| count).collect())
        });
        assert_eq!(counts, Ok(solve(&solver, text).unwrap()));
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_bytes_get_one_verdict(bytes in awkward_bytes(), piece in 2..9usize) {
        let solvers =
            [Solver::Fingers(Keys::standard()), Solver::Blinds, Solver::Tetris(Shapes::standard())];
        for solver in solvers {
            if let Err(error) = solve_every_way(&solver, &bytes, piece) {
                prop_assert!(error.place.is_some() && error.kind != InputErrorKind::Internal);
                prop_assert!(!error.message.contains(char::is_control));
            }
        }
        prop_assert_eq!(with_text(&bytes, WHOLE, |mut text| sniff(&mut text)), content(&bytes));
    }
}
