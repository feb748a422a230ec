//! Counting the windows of a building by how far their blinds are drawn.

use fearless_simd::{Level, dispatch, prelude::*, u8x64};

use super::grid::{Band, Grid, Layout, Pace, Tile, kernel_mismatch};
use super::{LargeFile, add};
use crate::outcome::{Counts, SolveError};
use crate::text::{Text, sum_lanes};

const LABELS: [&str; 5] = ["open", "quarter", "half", "three_quarters", "closed"];
/// A window and the frame on one side of it, across or down.
pub(crate) const PITCH: usize = 5;
/// About how much of the building is looked at in one go: it should stay in the nearest cache.
/// Tests use tiny bands, so that small buildings cross many of their edges.
const BAND_BYTES: usize = if cfg!(test) { 1 << 8 } else { 16 << 10 };
/// The bit that `.` has and `*` lacks. They differ in no other.
const DOT: u8 = b'.' ^ b'*';

pub(crate) static LAYOUT: Layout = Layout {
    units: ["floors", "windows"],
    cells_for: |windows| windows.checked_mul(PITCH as u64)?.checked_add(1),
    check_cell,
};

/// How many windows have at least 0, 1, 2, 3 and 4 rows of blind.
type AtLeast = [u64; 5];

pub(super) fn solve(
    level: Level,
    text: &mut Text,
    file: Option<&LargeFile>,
) -> Result<Counts, SolveError> {
    let mut grid = Grid::open(text, file, &LAYOUT)?;
    let floors = BAND_BYTES.div_ceil(PITCH * grid.band.stride());
    // A band is whole floors below a row of frame that has been checked.
    let pace = Pace { step: floors * PITCH, kept: 1, uncounted: 0, reach: 0 };
    let count = |(): &mut (), tile: Tile| dispatch!(level, simd => count_floors(simd, tile));
    let mut at_least = AtLeast::default();

    grid.read_rows(1)?;
    if grid.band.line(0).bytes.iter().any(|&cell| cell != b'#') {
        grid.check_cells()?;
    }
    while !grid.is_read() {
        let skipped = grid.next_band(level, pace, count)?;
        let Some(counts) = count(&mut (), grid.band.tile(1..grid.band.height())) else {
            grid.check_cells()?;
            return Err(broken_blind(&grid.band).unwrap_or_else(kernel_mismatch));
        };
        at_least = add(at_least, add(skipped, counts));
    }
    grid.finish()?;

    let exactly = |rows: usize| at_least[rows] - at_least.get(rows + 1).unwrap_or(&0);
    Ok(LABELS.into_iter().enumerate().map(|(rows, label)| (label, exactly(rows))).collect())
}

/// Counts the windows of whole floors, or gives `None` if anything is out of place.
///
/// Plainly: every cell of the frame is `#`; each row of a window is `****` or `....`; and `****`
/// is never below `....`. Then a window has at least k rows of blind if its k-th row has stars.
///
/// Here twelve windows are taken at a time. That is 60 columns, so the frame is at the same
/// places in every step, and a fixed vector says which rule applies to each column. A cell of
/// a window must be `.` in all bits but [`DOT`]. That bit must be the same across the window, so
/// the first column alone is compared with the row above, and counted.
#[inline(always)]
fn count_floors<S: Simd>(simd: S, tile: Tile) -> Option<AtLeast> {
    const STEP: usize = 12 * PITCH;
    /// How many times a lane can add `DOT` without overflowing.
    const STEPS_IN_LANE: u8 = u8::MAX / DOT;
    const LIVE: [[u8; 64]; 2] = [[u8::MAX; 64], [0; 64]];

    let expected = by_column(simd, *b"#....");
    let fixed_bits = by_column(simd, [u8::MAX, !DOT, !DOT, !DOT, !DOT]);
    let like_right = by_column(simd, [0, DOT, DOT, DOT, 0]);
    let first_column = by_column(simd, [0, DOT, 0, 0, 0]);
    let zero = u8x64::splat(simd, 0);

    let (cells, stride) = (&tile.cells[tile.start..], tile.stride);
    let windows = tile.width / PITCH;
    let mut at_least = [(tile.height / PITCH * windows) as u64, 0, 0, 0, 0];
    let (mut wrong, mut stars, mut steps) = (zero, [zero; 4], 0);
    for top in (0..tile.height).step_by(PITCH) {
        for left in (0..windows * PITCH).step_by(STEP) {
            // The columns of this step, with the frame on both sides.
            let columns = (windows * PITCH - left).min(STEP) + 1;
            let live = u8x64::from_slice(simd, &LIVE.as_flattened()[64 - columns..][..64]);
            let floor = &cells[top * stride + left..][..4 * stride + 65];

            let mut broken = u8x64::from_slice(simd, &floor[4 * stride..][..64]) ^ b'#';
            let mut above = zero;
            for (down, stars) in stars.iter_mut().enumerate() {
                let row = &floor[down * stride..][..65];
                let here = u8x64::from_slice(simd, &row[..64]);
                let right = u8x64::from_slice(simd, &row[1..]);
                broken |= (here ^ expected) & fixed_bits | (here ^ right) & like_right;
                broken |= above & !here & first_column;
                *stars += !here & first_column & live;
                above = here;
            }
            wrong |= broken & live;
            steps += 1;
            if steps == STEPS_IN_LANE {
                empty_lanes(&mut stars, &mut at_least);
                steps = 0;
            }
        }
    }
    empty_lanes(&mut stars, &mut at_least);
    wrong.simd_eq(0).all_true().then_some(at_least)
}

/// A vector with these bytes for the frame and the four columns of each window.
#[inline(always)]
fn by_column<S: Simd>(simd: S, bytes: [u8; PITCH]) -> u8x64<S> {
    u8x64::from_slice(simd, &[bytes; 13].as_flattened()[..64])
}

/// Moves the stars that lanes have counted, for each row of a window, into `at_least`.
#[inline(always)]
fn empty_lanes<S: Simd>(stars: &mut [u8x64<S>; 4], at_least: &mut AtLeast) {
    for (lanes, count) in stars.iter_mut().zip(&mut at_least[1..]) {
        *count += sum_lanes(lanes.as_slice()) / u64::from(DOT);
        *lanes = u8x64::splat(lanes.simd, 0);
    }
}

fn check_cell(row: usize, column: usize, cell: u8) -> Result<(), &'static str> {
    let in_frame = row.is_multiple_of(PITCH) || column.is_multiple_of(PITCH);
    match (in_frame, cell) {
        (true, b'#') | (false, b'*' | b'.') => Ok(()),
        (true, _) => Err("`#` in the frame"),
        (false, _) => Err("`*` or `.` in a window"),
    }
}

/// The first cell that breaks the form of its blind, in a band whose characters all belong.
fn broken_blind(band: &Band) -> Option<SolveError> {
    let (cells, stride) = (band.cells(), band.stride());
    (1..band.height()).find_map(|row| {
        (1..band.width()).find_map(|column| {
            let at = row * stride + column;
            let expected = match (cells[at - stride], cells[at - 1], cells[at]) {
                (_, b'*', b'.') => "`*` like the cell to its left",
                (_, b'.', b'*') => "`.` like the cell to its left",
                (b'.', _, b'*') => "`.` like the cell above",
                _ => return None,
            };
            let hint = "a window is rows of `****` from the top, then rows of `....`";
            Some(band.line(row).unexpected(column, expected).with_hint(hint).into())
        })
    })
}
