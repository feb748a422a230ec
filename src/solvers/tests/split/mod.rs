//! A file in tiny slices gives the sequential reader's verdict, whatever lies on their edges.

mod inputs;

use std::collections::BTreeSet;
use std::io::{Read, Seek, SeekFrom, Write};

use prop::collection::vec;

use self::inputs::*;
use super::blinds::building;
use super::tetris::all_shapes;
use super::*;
use crate::cancel::Cancel;
use crate::outcome::Place;
use crate::text::testing::below_header;

/// How a file is split.
#[derive(Clone, Copy, Debug)]
struct Split {
    slice_bytes: usize,
    threads: usize,
    level: Level,
    /// How many other bytes precede the input in its file.
    start: usize,
}

impl Split {
    fn by(slice_bytes: usize) -> Self {
        Self { slice_bytes, threads: 1, level: Level::new(), start: 0 }
    }

    fn any() -> impl Strategy<Value = Self> {
        // Other tests have large files open meanwhile, and those count against the threads.
        (prop_oneof![3..40usize, 40..600usize], select(&[1, 8][..]), select(levels()), 0..70usize)
            .prop_map(|(slice_bytes, threads, level, start)| Self {
                slice_bytes,
                threads,
                level,
                start,
            })
    }
}

/// All that the engine learns from a solver: the counts, and the place where the text ends.
type Ending = Result<(Counts, Place), Box<InputError>>;

/// Holds the split to the sequential reader. Gives the verdict, and the length of the slices used.
fn compare(solver: &Solver, bytes: &[u8], split: Split, one_line: bool) -> (Ending, usize) {
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&[&vec![0; split.start], bytes].concat()).unwrap();
    let (start, length, cancel) = (split.start as u64, bytes.len() as u64, Cancel::default());
    file.seek(SeekFrom::Start(start)).unwrap();
    let large =
        LargeFile::with_slices(&file, start, length, split.slice_bytes, split.threads, &cancel);

    let solve = |reader: &mut dyn Read, large| {
        below_header(reader, |mut text| {
            text.enter_fence()?;
            if one_line {
                text.require_one_line(InputError::new(InputErrorKind::Unrecognised, "two lines"));
            }
            Ok((solver.solve_with(split.level, &mut text, large)?, text.place()))
        })
    };
    let mut reader = Recorder { file: &file, position: start, passed_over: 0 };
    let ending = solve(&mut reader, Some(&large));
    assert_eq!(ending, solve(&mut &bytes[..], None), "{}", bytes.escape_ascii());
    (ending, reader.passed_over as usize)
}

/// Notes how many bytes the sequential reader passes over. It reads little ahead, to show that.
struct Recorder<'f> {
    file: &'f std::fs::File,
    position: u64,
    passed_over: u64,
}

impl Read for Recorder<'_> {
    fn read(&mut self, room: &mut [u8]) -> std::io::Result<usize> {
        let position = self.file.stream_position()?;
        let length = self.file.take(500).read(room)?;
        self.passed_over += position.saturating_sub(self.position);
        self.position = position + length as u64;
        Ok(length)
    }
}

/// A stray character is reported before a bad figure only if both are in one band.
#[test]
fn of_two_errors_the_same_is_reported() {
    let (solver, mut messages) = (Solver::Tetris(Shapes::standard()), BTreeSet::new());
    for (figure, stray) in
        (0..50).flat_map(|row| (row + 1..60).step_by(3).map(move |below| (row, below)))
    {
        let mut cells = vec![vec![b'.'; 15]; 62];
        (cells[figure][3], cells[stray][9]) = (b'a', b'?');
        let (ending, _) =
            compare(&solver, &Saving::even("\n").save(&cells, 1), Split::by(200), false);
        messages.insert(ending.unwrap_err().message);
    }
    assert_eq!(messages.len(), 2);
}

#[test]
fn most_of_an_even_file_is_left_to_the_slices() {
    let tetris = Solver::Tetris(Shapes::standard());
    for gap in ["\n", "\r\n", "\r", " \n\n\t"] {
        let saving = Saving::even(gap);
        let odd_row = |bytes: Vec<u8>| {
            let at = bytes.len() / 5;
            let end = at + bytes[at..].iter().position(|byte| b"\r\n".contains(byte)).unwrap();
            [&bytes[..end], b" ", &bytes[end..]].concat()
        };
        for (solver, bytes) in [
            (
                &Solver::Fingers(Keys::standard()),
                format!("\u{feff}{}", format!("qé{gap}").repeat(9000)).into(),
            ),
            (&Solver::Blinds, saving.save(&building(&vec![vec![3]; 1500]), PITCH)),
            (&Solver::Blinds, saving.save(&building(&vec![vec![1; 70]; 40]), PITCH)),
            (&tetris, saving.save(&bars(15_000, 3), 1)),
            (&tetris, saving.save(&bars(200, 300), 1)),
            (&tetris, saving.save(&transposed(&bars(300, 200)), 1)),
            (&tetris, odd_row(saving.save(&bars(1000, 70), 1))),
        ] {
            let (ending, passed_over) = compare(solver, &bytes, Split::by(64), false);
            assert!(ending.is_ok() && passed_over > bytes.len() * 3 / 4, "{gap:?}: {passed_over}");
        }
    }
}

#[test]
fn no_byte_of_a_grid_can_change_unnoticed() {
    let saving = Saving::even("\r\n");
    for (solver, sound, others) in [
        (Solver::Tetris(Shapes::standard()), saving.save(&bars(24, 16), 1), b".a\n"),
        (Solver::Blinds, saving.save(&building(&vec![vec![0, 2, 3, 4]; 6]), PITCH), b".*\n"),
    ] {
        for (at, &other) in
            (0..sound.len()).flat_map(|at| others.iter().map(move |other| (at, other)))
        {
            let mut bytes = sound.clone();
            bytes[at] = other;
            _ = compare(&solver, &bytes, Split::by(16), false);
        }
    }
}

#[test]
fn blank_lines_as_long_as_a_row_do_not_cut_a_figure_short() {
    for above in 100..200 {
        let rows = "../".repeat(above) + "a./a./a./a.////a./" + &"../".repeat(100);
        let text = format!("{} 2/{rows}", above + 105).replace('/', "\n");
        let split = Split::by(3);
        let (ending, _) =
            compare(&Solver::Tetris(Shapes::standard()), text.as_bytes(), split, false);
        assert!(ending.unwrap_err().message.contains("more than 4 cells"));
    }
}

#[test]
fn no_slice_is_read_once_the_task_is_cancelled() {
    let (mut file, cancel, mut accepted) =
        (tempfile::tempfile().unwrap(), Cancel::default(), Vec::new());
    file.write_all(b"abcdefgh").unwrap();
    let large = LargeFile::with_slices(&file, 0, 8, 1, 1, &cancel);
    let solve = |byte: &mut [u8; 1], index| {
        large.read_at(index, byte)?;
        if byte == b"c" {
            cancel.raise();
        }
        Some(byte[0])
    };
    large.solve_slices(8, solve, |byte| accepted.push(byte));
    assert_eq!(accepted, b"abc");
}

proptest! {
    #![proptest_config(seeded(400))]

    #[test]
    fn a_text_splits_anywhere(
        body in prop_oneof!["[qw1 é€𝄞\r\n\x1a`]{0,300}", "[qw1 é€𝄞]{0,300}"],
        // Enough to reach past the end that a fence holds back.
        repeats in select(&[1, 1, 30][..]),
        (above, below) in wrapping(),
        edits in edits(),
        split in Split::any(),
        one_line: bool,
    ) {
        let solver = Solver::Fingers(Keys::new(&strings("q|w|1| |`|~|t|e")).unwrap());
        let bytes = edited(format!("{above}{}{below}", body.repeat(repeats)).into(), &edits);
        _ = compare(&solver, &bytes, split, one_line);
    }

    #[test]
    fn accents_split_from_their_letters(text in ACCENTED, slice_bytes in 3..12usize) {
        let (solver, bytes) = (Solver::Fingers(Keys::touch_typing()), text.repeat(30).into_bytes());
        prop_assert!(compare(&solver, &bytes, Split::by(slice_bytes), false).0.is_ok());
    }

    #[test]
    fn any_bytes_split(parts in vec(awkward_bytes(), 1..9), split in Split::any()) {
        _ = compare(&Solver::Fingers(Keys::standard()), &parts.concat(), split, false);
        let mut bytes = parts.concat();
        bytes.retain(|&byte| byte != 0);
        _ = compare(&Solver::Fingers(Keys::standard()), &bytes, split, false);
    }

    #[test]
    fn a_building_splits(cells in any_building(), saving in Saving::any(), split in Split::any()) {
        _ = compare(&Solver::Blinds, &saving.save(&cells, PITCH), split, false);
    }

    #[test]
    fn a_board_splits(
        cells in any_board(),
        shapes in select(vec![all_shapes(), all_shapes(), all_shapes(), Shapes::standard()]),
        saving in Saving::any(),
        split in Split::any(),
    ) {
        _ = compare(&Solver::Tetris(shapes), &saving.save(&cells, 1), split, false);
    }
}
