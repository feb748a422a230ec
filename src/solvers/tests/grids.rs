//! What all grids share: the size line, the rows and what follows them.

use super::*;
use crate::outcome::InputErrorKind::{Limit, Malformed, Truncated};
use crate::text::testing::Encoding;

fn tetris(text: &str) -> Verdict {
    solve_every_way(&Solver::Tetris(Shapes::standard()), text.replace('/', "\n").as_bytes(), 3)
}

#[test]
fn the_size_line_has_many_forms() {
    let ten_titles = "title/".repeat(10) + "2 2";
    for top in [
        "2\t \u{a0}2",
        "2,2",
        "2 ; 2",
        "02x2",
        "Board 7 x 8/# by Ana//2 2",
        "2024 12/2 2",
        "2024 12/My board/2 2",
        &ten_titles,
    ] {
        assert_eq!(tetris(&format!("{top}/aa/aa")), Ok(vec![1, 0, 0, 0, 0]), "{top}");
    }
}

#[test]
fn an_error_has_a_kind_a_place_and_words() {
    let eleven_titles = "title/".repeat(11) + "1 1/.";
    for (text, kind, at, words) in [
        ("", Truncated, (1, 1), "expected a size line"),
        ("Title/2 2 2/aa/aa", Malformed, (2, 1), "found `2 2 2`"),
        ("-1 2/..", Malformed, (1, 1), "found `-1 2`"),
        (&eleven_titles, Malformed, (1, 1), "expected a size line"),
        ("2 0/", Malformed, (1, 3), "1 or more columns"),
        ("1 1000001/.", Limit, (1, 3), "1,000,000 characters"),
        ("12345678901234567890123 2/..", Limit, (1, 1), "12345678901234567890123"),
        ("4000000000 900000/../", Malformed, (2, 3), "900000 characters, found one of 2"),
        ("3 2/../../", Truncated, (4, 1), "3 rows, found the end of the file after 2"),
        ("2 2/../.", Truncated, (3, 2), "the end of the file after 1"),
        ("4 3/..././././.../...", Malformed, (3, 2), "found one of 1"),
        ("2 2/../ .../", Malformed, (3, 4), "found one of 3"),
        ("2 2/../.. note/", Malformed, (3, 3), "the end of the row"),
        ("2 2/../.é/", Malformed, (3, 2), "`é` (U+00E9)"),
        ("2 2/../à/", Malformed, (3, 1), "`à`"),
        ("2 3/.../.\u{a0}./", Malformed, (3, 2), "a no-break space"),
        ("1 2/..\x1a/", Malformed, (2, 3), "Ctrl-Z"),
        ("2\0 \x002\0", Malformed, (1, 2), "UTF-16 without a BOM"),
        ("2 3/../../../", Malformed, (2, 3), "swapped"),
        ("1 2/../../", Malformed, (3, 1), "surplus row"),
        ("2 2/aa/aa//1 0 0 0 0/", Malformed, (5, 1), "pasted answer"),
        ("2 2/aa/aa/2 2/bb/bb/", Malformed, (4, 1), "another grid"),
    ] {
        let error = tetris(text).unwrap_err();
        assert_eq!((error.kind, place(&error)), (kind, at), "{text}");
        assert!(error.message.contains(words), "{text}: {}", error.message);
    }
    assert!(!tetris("2 3/../../").unwrap_err().message.contains("swapped"));
}

#[test]
fn a_grid_cut_at_any_byte_is_truncated() {
    let solver = Solver::Tetris(Shapes::standard());
    let saved = Encoding::Utf16Little.encode("2 2\r\naa\r\naa");
    for length in 8..saved.len() {
        assert_eq!(solve(&solver, &saved[..length]).unwrap_err().kind, Truncated, "{length}");
    }
    assert_eq!(solve(&solver, [&saved[..], b"\n"].concat()).unwrap_err().kind, Malformed);
}

#[test]
fn an_excerpt_is_cropped_around_its_caret() {
    let dots = |count| ".".repeat(count);
    let error = tetris(&format!("1 101/{}\x1b{}", dots(50), dots(50))).unwrap_err();
    let expected = format!("…{}\\x1b{}…\n{}^", dots(36), dots(35), " ".repeat(37));
    assert_eq!(error.excerpt, Some(expected));
}

#[test]
fn a_line_of_any_length_is_read_in_bounded_memory() {
    let solver = Solver::Tetris(Shapes::standard());
    for (before, filler, after, expected) in [
        ("", b't', "\n1 4\naaaa", Ok(("I", 1))),
        ("1", b' ', ", 4\naaaa", Ok(("I", 1))),
        ("1 4\naaaa", b' ', "\n", Ok(("I", 1))),
        ("1 4\naaaa", b' ', "a\n", Err(Limit)),
        ("1 4\n", b'.', "\n", Err(Limit)),
    ] {
        let bytes = [before.as_bytes(), &vec![filler; 1_500_000], after.as_bytes()].concat();
        let mut reader = &bytes[..];
        let mut text = Text::open(&mut reader, None).unwrap();
        let verdict = match solver.solve(&mut text) {
            Err(SolveError::Input(error)) => Err(error.kind),
            counts => Ok(counts.unwrap()[1]),
        };
        assert_eq!(verdict, expected, "{before:?}, {after:?}");
        assert!(text.buffer_size() < 1_300_000);
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    /// Rows taken the quick way are not searched for line ends, which must never show.
    #[test]
    fn ragged_rows_get_one_verdict(
        rows in prop::collection::vec("[.]{5}|[.]{5}|[.]{5}|[.]{5}|[.]{2}|[.a ]{1,7}", 1..40),
        form in Form::any(),
        piece in 2..40usize,
    ) {
        let lines = [vec![format!("{} 5", rows.len())], rows].concat();
        let solver = Solver::Tetris(Shapes::standard());
        if solve_every_way(&solver, &form.save(&lines).0, piece).is_ok() {
            prop_assert!(lines[1..].iter().all(|row| row.trim().len() == 5));
        }
    }
}
