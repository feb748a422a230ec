//! Finger counts, compared with a naive solver.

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
        mut bytes in prop::collection::vec(1..=255u8, 1..1500),
        piece in 100..600usize,
    ) {
        // No byte order mark.
        bytes[0] = b'a';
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
        prop_assert_eq!(solve_every_way(&solver, &form.save(&lines).0, piece), Ok(expected));
    }
}
