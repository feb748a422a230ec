//! Finger counts, compared with a naive solver.

use unicode_normalization::UnicodeNormalization;

use super::*;

fn naive(keys: &Keys, text: &[u8]) -> Vec<u64> {
    let presses = |keys: String| {
        text.iter().filter(|byte| keys.bytes().any(|key| key.eq_ignore_ascii_case(byte))).count()
    };
    keys.to_strings().into_iter().map(|keys| presses(keys) as u64).collect()
}

/// Shares out all of printable ASCII, leaving about one key in nine to no finger.
fn any_keys() -> impl Strategy<Value = Keys> {
    prop::collection::vec(0..9usize, 95).prop_map(|owners| {
        let mut fingers = vec![String::new(); 9];
        for (key, owner) in (' '..='~').filter(|key| !key.is_lowercase()).zip(owners) {
            fingers[owner].push(key);
        }
        Keys::new(&fingers[..8]).unwrap()
    })
}

#[test]
fn the_two_tables_differ_in_the_right_hand() {
    let presses = |keys, text| solve(&Solver::Fingers(keys), text).unwrap();
    assert_eq!(presses(Keys::standard(), "QAZ 1ws"), [4, 2, 0, 0, 0, 0, 0, 0]);
    assert_eq!(presses(Keys::standard(), "7ujo-!:é"), [0, 0, 0, 0, 0, 3, 0, 1]);
    assert_eq!(presses(Keys::touch_typing(), "7ujo-!:é"), [0, 0, 0, 0, 3, 0, 1, 1]);
    assert_eq!(presses(Keys::standard(), ""), [0; 8]);
    assert_eq!(presses(Keys::standard(), "# problem: fingers\n"), [0; 8]);
}

#[test]
fn only_accents_of_one_block_join_an_ascii_letter() {
    use unicode_normalization::char::{compose, decompose_canonical};
    let joins = |accent| (' '..='~').any(|letter| compose(letter, accent).is_some());
    for character in '\u{80}'..'\u{1ffff}' {
        let is_accent = unicode_normalization::char::is_combining_mark(character);
        if is_accent && !('\u{300}'..='\u{37f}').contains(&character) {
            decompose_canonical(character, |part| assert!(!joins(part), "{character:?}"));
        }
    }
}

#[test]
fn an_invalid_byte_is_refused_only_if_a_key_may_be_half_a_character() {
    let solver = Solver::Fingers(Keys::standard());
    assert_eq!(solve(&solver, b"q\xe9 q\xe9, \xe9\xe9\nq").unwrap(), [3, 0, 0, 0, 0, 0, 1, 0]);
    for (bytes, first_invalid) in [
        (&b"q\nna\xefve"[..], (2, 3)),
        (b" \xa0A", (1, 2)),
        (b"\x81\x30\x81\x30", (1, 1)),
        // In Shift-JIS, the `A` is the fourth byte of two characters.
        (b"\xe3\x81\x82A \x83\x80", (1, 4)),
    ] {
        assert_eq!(place(&solve_every_way(&solver, bytes, 2).unwrap_err()), first_invalid);
    }
}

#[test]
fn a_bad_layout_is_refused() {
    let refusal = |keys| Keys::new(&strings(keys)).unwrap_err();
    assert!(refusal("a|b").contains("found 2"));
    assert!(refusal("a|b|c|d|e|f|g|é").contains("`é` of right_pinky"));
    assert!(refusal("a|b|c|d|e|f|g|\n").contains(r"`\n`"));
    assert!(refusal("a|b|c|d|e|f|g|A").contains("both left_pinky and right_pinky"));
    assert_eq!(Keys::new(&Keys::standard().to_strings()), Ok(Keys::standard()));
}

#[test]
fn a_space_can_be_a_key() {
    let solver = Solver::Fingers(Keys::new(&strings(" |a|||||||")[..8]).unwrap());
    assert_eq!(solve(&solver, " \n # problem: x \n a a \n ").unwrap()[..2], [5, 2]);
}

#[test]
fn no_narrow_counter_overflows() {
    for level in levels() {
        let counts =
            solve_in_pieces(&Solver::Fingers(Keys::standard()), level, &[b'p'; 300_000], WHOLE);
        assert_eq!(counts.unwrap()[7], 300_000);
    }
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn every_back_end_agrees_with_the_naive_count(
        keys in any_keys(),
        text in "a[\x01-\u{ff}€𝄞]{0,1000}",
        piece in 100..600usize,
    ) {
        let bytes = text.into_bytes();
        let expected = naive(&keys, &bytes);
        prop_assert_eq!(solve_every_way(&Solver::Fingers(keys), &bytes, piece), Ok(expected));
    }

    #[test]
    fn every_saved_form_gives_the_same_counts(
        lines in prop::collection::vec("[$-~ é]{0,100}", 0..5),
        form in Form::any(),
        piece in 2..100usize,
    ) {
        let expected = naive(&Keys::standard(), lines.concat().as_bytes());
        let solver = Solver::Fingers(Keys::standard());
        let bytes = form.save(&lines).0;
        let is_in_doubt = encoding_rs::Encoding::for_bom(&bytes).is_none()
            && str::from_utf8(&bytes).is_err()
            && bytes.windows(2).any(|pair| pair[0] > 127 && pair[1] >= b'0');
        match solve_every_way(&solver, &bytes, piece) {
            Err(error) => prop_assert!(is_in_doubt && error.message.contains("--encoding")),
            Ok(counts) => prop_assert_eq!(counts, expected),
        }
    }
}

proptest! {
    #![proptest_config(seeded(500))]

    #[test]
    fn every_spelling_counts_as_the_composed_one(text in ACCENTED, piece in 2..20usize) {
        let keys = Keys::touch_typing();
        let expected = naive(&keys, text.nfc().collect::<String>().as_bytes());
        for spelling in [text.nfd().collect(), text] {
            let counts = solve_every_way(&Solver::Fingers(keys.clone()), spelling.as_bytes(), piece);
            prop_assert_eq!(counts, Ok(expected.clone()));
        }
    }

    #[test]
    fn a_text_in_another_encoding_is_counted_rightly_or_refused(
        text in "[a-z0-9 .テスト表ソ똠방각丂功許𠀀é\u{a0}]{1,12}",
        encoding in select(&["shift_jis", "euc-kr", "gbk", "gb18030", "big5", "latin1"][..]),
        piece in 2..9usize,
    ) {
        let encoding = encoding_rs::Encoding::for_label(encoding.as_bytes()).unwrap();
        let bytes = encoding.encode(&text).0;
        let expected = naive(&Keys::standard(), encoding.decode(&bytes).0.as_bytes());
        match solve_every_way(&Solver::Fingers(Keys::standard()), &bytes, piece) {
            Err(error) => prop_assert!(error.message.contains("--encoding")),
            Ok(counts) => prop_assert_eq!(counts, expected),
        }
    }
}
