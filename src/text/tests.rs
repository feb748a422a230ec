//! The text layer gives the same bytes and places for every encoding and size of read.

use std::io::{self, Read};

use fearless_simd::dispatch;
use proptest::prelude::*;

use super::blanks::{Reach, Run};
use super::testing::{Encoding, Pieces, WHOLE, levels, seeded, with_text};
use super::*;

const BLANKS: &[&[u8]] = &[b" ", b"\t", b"\xa0", b"\xc2\xa0", b"\n", b"\r", b"\r\n"];

fn drain(text: &mut Text) -> Result<Vec<u8>, SolveError> {
    let mut all = Vec::new();
    while let Some(chunk) = text.next_chunk()? {
        all.extend(chunk.bytes);
    }
    Ok(all)
}

fn raw(bytes: &[u8], piece: usize) -> Result<Vec<u8>, SolveError> {
    let (mut reader, mut all) = (Pieces { bytes, piece }, Vec::new());
    let mut text = Text::open(&mut reader, None)?;
    let line = text.possible_headers()?[0].place.line;
    text.into_raw(Some(line))?.read_to_end(&mut all)?;
    Ok(all)
}

fn header(mut bytes: &[u8]) -> Option<(String, u64, u64)> {
    let header = Text::open(&mut bytes, None).unwrap().possible_headers().unwrap().remove(0);
    let Header { name, place, form, .. } = header;
    (form == HeaderForm::Strict).then_some((name, place.line, place.column))
}

fn error_of(bytes: &[u8], piece: usize) -> InputError {
    *with_text(bytes, piece, |mut text| drain(&mut text)).unwrap_err()
}

#[test]
fn a_header_is_the_first_line_that_is_not_blank() {
    for encoding in Encoding::ALL {
        let header = |text| header(&encoding.encode(text));
        assert_eq!(header("# problem: tetris\n1 1"), Some(("tetris".into(), 1, 12)));
        assert_eq!(header("\r\n\u{a0}\r\t#PROBLEM :A.b \r"), Some(("A.b".into(), 3, 12)));
        assert_eq!(header("#problem:x\x1a"), Some(("x".into(), 1, 10)));
        assert_eq!(header("title\n# problem: tetris"), None);
        assert_eq!(header("# problems: tetris"), None);
    }
    let long = format!("# problem: {}", "n".repeat(5000));
    assert_eq!(header(long.as_bytes()).unwrap().0.len(), 100);
}

#[test]
fn raw_bytes_lose_only_the_header_line() {
    for encoding in Encoding::ALL {
        for piece in [1, 3, WHOLE] {
            let saved = encoding.encode(" \r\n # problem: sum \r\n\n 1 \0 é\r\x1a");
            assert_eq!(raw(&saved, piece).unwrap(), encoding.encode(" \r\n\n 1 \0 é\r\x1a"));
        }
        let long = "1 2\n".repeat(50_000);
        let saved = encoding.encode(&format!("#problem:sum\n{long}"));
        assert!(raw(&saved, WHOLE).unwrap() == encoding.encode(&long));
    }
}

#[test]
fn endless_leading_blanks_are_not_kept() {
    let saved = [&vec![b' '; 4_500_000][..], b"\n# problem: p\nab"].concat();
    let refusal = raw(&saved, WHOLE);
    assert!(
        matches!(refusal, Err(SolveError::Input(error)) if error.kind == InputErrorKind::Limit)
    );
    let read = with_text(&saved, WHOLE, |mut text| Ok((drain(&mut text)?, text.place())));
    assert_eq!(read.unwrap(), (b"ab".into(), Place { line: 3, column: 3 }));
}

#[test]
fn only_a_final_ctrl_z_is_dropped() {
    for piece in [1, WHOLE] {
        let read = with_text(b"a\x1ab\x1a\x1a", piece, |mut text| drain(&mut text));
        assert_eq!(read.unwrap(), b"a\x1ab\x1a");
    }
}

#[test]
fn the_final_line_end_is_noticed() {
    for (saved, expected) in
        [("", false), ("a", false), ("a\n", true), ("a\r\x1a", true), ("a\n ", false), ("\n", true)]
    {
        for encoding in Encoding::ALL {
            let ends = with_text(&encoding.encode(saved), 1, |mut text| {
                drain(&mut text).map(|_| text.ends_with_line_end())
            });
            assert_eq!(ends.unwrap(), expected, "{saved:?} in {encoding:?}");
        }
    }
}

#[test]
fn utf16_without_a_mark_and_utf32_are_refused() {
    for saved in [&b"a\0b\0"[..], b"\xff\xfe\0\0a\0\0\0", b"\0\0\xfe\xff\0\0\0a"] {
        assert!(error_of(saved, 1).message.contains("binary data, or UTF-16 without a BOM"));
    }
}

#[test]
fn half_a_utf16_unit_is_refused() {
    for piece in [1, WHOLE] {
        let error = error_of(b"\xff\xfea\0\n\0b", piece);
        assert!(error.message.contains("expected a whole character"));
        assert_eq!(error.place, Some(Place { line: 2, column: 1 }));
    }
}

#[test]
fn a_second_line_can_be_forbidden() {
    let refusal = InputError::new(InputErrorKind::Unrecognised, "two lines");
    for piece in [1, WHOLE] {
        let read = |saved: &str| {
            with_text(saved.as_bytes(), piece, |mut text| {
                text.require_one_line(refusal.clone());
                drain(&mut text)
            })
        };
        assert_eq!(read("\n one \r\n\u{a0}\n\x1a").unwrap(), b"one ");
        assert_eq!(*read("one\r\n \n two").unwrap_err(), refusal);
    }
}

/// Gives its results in turn, and panics if it is read once more.
struct Scripted(Vec<io::Result<&'static [u8]>>);

impl Read for Scripted {
    fn read(&mut self, room: &mut [u8]) -> io::Result<usize> {
        self.0.remove(0)?.read(room)
    }
}

#[test]
fn a_tiny_file_takes_two_reads_and_an_interruption_is_retried() {
    let mut reader = Scripted(vec![Err(io::ErrorKind::Interrupted.into()), Ok(b"text\n"), Ok(b"")]);
    let mut text = Text::open(&mut reader, None).unwrap();
    text.refuse_binary(1000).unwrap();
    assert_eq!(drain(&mut text).unwrap(), b"text\n");
}

#[test]
fn a_failing_reader_is_not_blamed_on_the_input() {
    let mut reader = Scripted(vec![Ok(b"text"), Err(io::Error::other("unplugged"))]);
    let read = Text::open(&mut reader, None).and_then(|mut text| drain(&mut text));
    assert!(matches!(read, Err(SolveError::Env(_))));
}

#[test]
fn no_lane_overflows_with_line_ends() {
    for level in levels() {
        assert_eq!(dispatch!(level, simd => place::line_ends(simd, &[b'\n'; 40_000])), 40_000);
    }
}

#[test]
fn escaping_leaves_one_harmless_line() {
    assert_eq!(escape(b"a\n\t\x1b[0m\x7f\xff"), r"a\n\t\x1b[0m\x7f\xff");
    assert_eq!(escape("\u{202e}\u{85}\u{2028}".as_bytes()), r"\u{202e}\u{85}\u{2028}");
    assert_eq!(escape_path("Đurđa's \"žaba\" 𝄞".as_ref()), "Đurđa's \"žaba\" 𝄞");
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn a_nul_is_placed_in_characters(lines in prop::collection::vec("[a é€𝄞]{0,40}", 1..5)) {
        let column = lines.last().unwrap().chars().count() as u64 + 1;
        let place = Some(Place { line: lines.len() as u64, column });
        for line_end in ["\n", "\r", "\r\n"] {
            let text = lines.join(line_end) + "\0z";
            for (encoding, piece) in [(Encoding::Utf8, 1), (Encoding::Utf8, 70), (Encoding::Utf16Big, 3)] {
                prop_assert_eq!(error_of(&encoding.encode(&text), piece).place, place);
            }
        }
    }

    #[test]
    fn every_back_end_counts_lines_and_characters(text in "[a\r\né€𝄞]{0,150}") {
        let ends = text.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
        let continuations = (text.len() - text.chars().count()) as u64;
        for level in levels() {
            let bytes = text.as_bytes();
            prop_assert_eq!(dispatch!(level, simd => place::line_ends(simd, bytes)), ends);
            prop_assert_eq!(dispatch!(level, simd => place::continuations(simd, bytes)), continuations);
        }
    }

    #[test]
    fn every_back_end_measures_a_run_of_blanks(
        blanks in prop::collection::vec(prop::sample::select(BLANKS), 1..4),
        picks in prop::collection::vec(any::<prop::sample::Index>(), 0..300),
        after in prop::sample::select(vec![&b""[..], b"a", b"\xc2", b"\xc2\xa1", b"\n", b"\r\n"]),
        reach in prop::sample::select(&[Reach::OneLine, Reach::ManyLines][..]),
    ) {
        let run: Vec<u8> = picks.iter().flat_map(|pick| *pick.get(&blanks)).copied().collect();
        let bytes = [&run, after, &run].concat();
        let expected = Run::plainly(&bytes, reach, usize::MAX);
        prop_assert_eq!(Run::of(&bytes, reach), expected);
        for level in levels() {
            prop_assert_eq!(Run::by_vectors(level, &bytes, reach), expected);
        }
    }

    #[test]
    fn every_back_end_sees_one_byte_that_is_not_plain(
        length in 1..5000usize,
        at: prop::sample::Index,
        byte in prop::sample::select(&b"\0\n\r\x0e\x7f\x80\xff"[..]),
    ) {
        let mut bytes = vec![b' '; length];
        bytes[at.index(length)] = byte;
        for level in levels() {
            let plain = dispatch!(level, simd => place::all_above(simd, 0x0d, &bytes));
            prop_assert_eq!(plain, matches!(byte, 0x0e | 0x7f));
        }
    }
}
