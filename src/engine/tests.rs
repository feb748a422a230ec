//! Headers, fences and encodings give the same result for every size of read.

use std::io::Read;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::select;

use super::SolveOptions;
use super::{Catalogue, Detect, Globs, presets};
use crate::cancel::Cancel;
use crate::outcome::{InputError, SolveError};
use crate::text::testing::{Encoding, Pieces, WHOLE, awkward_bytes, seeded};

const STARTS: &[&str] =
    &["", "```\n", "# a\n#tetris\n", "fingers\n", "{\\rtf", "%PDF-", "PK\x03\x04", "BM", "1 2 a"];
const GLOB_PART: &str =
    r"\*\*|(a|b|,|\\a|\*|\?|\[!a\]|\[\]a-b-\]|\[[\[]:digit:\]\]|\{a,b/\*\*,\{1,\*b\}\}){1,2}";
const BOARD: &str = "2 3\naaa\n.a.";

fn catalogue(encoding: Option<&'static encoding_rs::Encoding>) -> Catalogue {
    Catalogue::new(presets(), Vec::new(), &Detect::ALL, encoding)
}

/// The answer on one line.
fn solve(
    catalogue: &Catalogue,
    name: &str,
    bytes: &[u8],
    piece: usize,
) -> Result<String, Box<InputError>> {
    let mut reader = Pieces { bytes, piece };
    let recognised = catalogue.recognise(Some(Path::new(name)), &mut reader);
    match recognised
        .and_then(|recognised| recognised.solve(SolveOptions::new(None, &Cancel::default())))
    {
        Ok(solved) => Ok(String::from_utf8_lossy(&solved.outcome?.bytes).trim().replace('\n', " ")),
        Err(SolveError::Input(error)) => Err(error),
        Err(SolveError::Env(error)) => panic!("bytes in memory failed to read: {error}"),
    }
}

/// The lines that name `problem`, alone or in a block.
fn header(problem: &'static str) -> impl Strategy<Value = String> {
    let mark = select(&["", "#", "# ", "#! ", "//", "; ", "%\t"][..]);
    let word = select(&["", "problem: ", "Type=", "TASK ", "task\u{a0}: "][..]);
    (mark, word, 0..5usize, 0..6usize).prop_map(move |(mark, word, above, below)| {
        let notes = |count| "# class 4b\n".repeat(if mark.starts_with('#') { count } else { 0 });
        format!("{}{mark}{word}{problem}\n{}", notes(above), notes(below))
    })
}

/// `input` below a header, perhaps with a fence around it or around both, as saved by an editor.
fn saved(problem: &'static str, input: &'static str) -> impl Strategy<Value = Vec<u8>> {
    let fence = select(&[("", ""), ("```\n", "\n```"), ("~~~ text\n", "\n\n ~~~~ ")][..]);
    let end = select(&["", "\n", "\n \n", "\n\x1a"][..]);
    let form = (select(&["\n", "\r\n", "\r"][..]), select(&Encoding::ALL[..]));
    (header(problem), fence, any::<bool>(), end, form).prop_map(
        move |(header, (open, close), is_inside, end, (line_end, encoding))| {
            let top = if is_inside { format!("{open}{header}") } else { format!("{header}{open}") };
            encoding.encode(&format!("{top}{input}{close}{end}").replace('\n', line_end))
        },
    )
}

#[test]
fn a_long_text_is_fenced_only_if_its_last_line_closes_the_fence() {
    for length in [4090, 9000, 1_100_000] {
        let text = format!("```aw\n{}\n", "q".repeat(length));
        for piece in [1000, 4096, WHOLE] {
            let counts = |end: &str| {
                solve(&catalogue(None), "a.fingers", (text.clone() + end).as_bytes(), piece)
            };
            assert_eq!(counts("```\n"), Ok(format!("{length} 0 0 0 0 0 0 0")));
            assert_eq!(counts(""), Ok(format!("{} 1 0 0 0 0 0 0", length + 1)));
            assert_eq!(counts("```\ne"), Ok(format!("{} 1 1 0 0 0 0 0", length + 1)));
        }
    }
}

#[test]
fn a_named_encoding_yields_to_a_byte_order_mark() {
    let catalogue = catalogue(Some(encoding_rs::SHIFT_JIS));
    let text = "# fingers\nカードQAZ 1ws";
    let unmarked = encoding_rs::SHIFT_JIS.encode(text).0.into_owned();
    let marked = [Encoding::Utf8WithMark, Encoding::Utf16Little, Encoding::Utf16Big];
    for bytes in marked.map(|encoding| encoding.encode(text)).into_iter().chain([unmarked]) {
        for piece in 1..=bytes.len() {
            assert_eq!(solve(&catalogue, "a", &bytes, piece).unwrap(), "4 2 0 0 0 0 0 0");
        }
    }
}

#[test]
fn globs_match_characters() {
    for (glob, name, matches) in [
        ("?", "č", true),
        ("??", "č", false),
        ("?", "c\u{30c}", true),
        ("[c\u{30c}ć]", "Č", true),
        ("[čć]*", "đ", false),
        ("[!č]", "ć", true),
        ("[а-я]", "Ж", true),
        ("ΟΔΟΣ*", "οδοσα", true),
        ("[[:upper:]]", "A", true),
        (r"\\x41é", r"\x41é", true),
        ("**/a", "line\nend/a", true),
        ("a[/]b", "a/b", false),
        ("a?b", "a/b", false),
        ("a[!x]b", "a/b", false),
        ("*.csv{,.gz}", "a.csv", true),
        ("[\u{f900}-\u{f901}]", "a", false),
    ] {
        assert_eq!(Globs::new([glob]).unwrap().matches(Path::new(name)), matches, "{glob} {name}");
    }
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn headers_and_fences_are_not_input(
        typed in saved("strojopis", "UJM é"),
        board in saved("tetris-coci", BOARD),
    ) {
        let catalogue = catalogue(None);
        for (bytes, answer) in [(typed, "0 0 0 0 3 0 0 0"), (board, "0 0 0 0 1")] {
            for piece in 1..=bytes.len() {
                prop_assert_eq!(solve(&catalogue, "a.txt", &bytes, piece), Ok(answer.into()));
            }
        }
    }
}

proptest! {
    #![proptest_config(seeded(1000))]

    #[test]
    fn any_bytes_get_one_result(
        start in select(STARTS),
        rest in awkward_bytes(),
        end in select(&["", "\n```\n"][..]),
        name in select(&["a", "a.fingers", "a.tetris"][..]),
        piece in 1..9usize,
    ) {
        let bytes = [start.as_bytes(), &rest, end.as_bytes()].concat();
        let result = |piece| solve(&catalogue(None), name, &bytes, piece);
        prop_assert_eq!(result(piece), result(WHOLE));
    }

    #[test]
    fn the_raw_bytes_survive_recognition(bytes in awkward_bytes(), piece in 1..9usize) {
        let mut reader = Pieces { bytes: &bytes, piece };
        let mut text = crate::text::Text::open(&mut reader, None).unwrap();
        text.possible_headers().unwrap();
        let mut raw = Vec::new();
        text.into_raw(None).unwrap().read_to_end(&mut raw).unwrap();
        prop_assert_eq!(raw, bytes);
    }

    #[test]
    fn a_glob_is_refused_for_its_syntax_or_can_be_matched(glob in r"[]\[ač/*?!^&~\\x{},\u{30c}-]{0,8}") {
        prop_assert!(Globs::new([&glob]).err().is_none_or(|error| error.starts_with("the glob")));
    }

    #[test]
    fn on_ascii_a_glob_matches_what_globset_matches(
        parts in prop::collection::vec(GLOB_PART, 1..4),
        paths in prop::collection::vec("[ab1,-]{1,2}(/[ab1]{1,2}){0,3}", 30),
    ) {
        let glob = parts.join("/");
        let theirs = globset::GlobBuilder::new(&glob).literal_separator(true).build().unwrap();
        let (ours, theirs) = (Globs::new([&glob]).unwrap(), theirs.compile_matcher());
        for path in paths {
            prop_assert_eq!(ours.matches(Path::new(&path)), theirs.is_match(&path), "{} {}", glob, path);
        }
    }
}
