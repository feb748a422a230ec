//! The names under which contests keep an input's expected answer.

use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStringExt;

use crate::outbox::with_in_replaced;

/// In the order in which they are tried.
pub(super) fn candidates(input: &OsStr) -> impl Iterator<Item = OsString> {
    let bytes = input.as_encoded_bytes();
    let joined = |parts: [&[u8]; 2]| OsString::from_vec(parts.concat());
    let is_number = bytes.iter().all(u8::is_ascii_digit);
    let numbered_input =
        bytes.strip_prefix(b"input").filter(|rest| rest.first().is_some_and(u8::is_ascii_digit));
    [
        // Polygon: 01 and 01.a
        is_number.then(|| joined([bytes, b".a"])),
        // input01.txt and output01.txt
        numbered_input.map(|rest| joined([b"output", rest])),
        // dropsolve's own: x.in and x.in.out
        Some(joined([bytes, b".out"])),
        // ICPC and Kattis: x.in and x.ans
        with_in_replaced(input, "ans"),
        // USACO and COCI: x.in and x.out, x.in.1a and x.out.1a
        with_in_replaced(input, "out"),
        Some(joined([bytes, b".ans"])),
    ]
    .into_iter()
    .flatten()
}
