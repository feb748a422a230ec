//! A few lines of a text of any size.

use std::io::{self, BufRead, BufReader, Read};

use serde::Serialize;

use crate::sys::utf8_prefix;
use crate::text::{decoded, escape};

const LINES: usize = 6;
const LINES_BEFORE_MARK: usize = 2;
const LINE_BYTES: usize = 72;
/// How much of a long line is shown before the marked place.
const LEAD_BYTES: usize = 24;
/// How many bytes are read on each side of the marked place.
const REACH: u64 = 2048;

#[derive(Clone, Serialize)]
pub(crate) struct Excerpt {
    lines: Vec<Line>,
    /// More lines follow.
    is_cut: bool,
}

#[derive(Clone, Serialize)]
pub(super) struct Line {
    pub number: u64,
    /// Escaped.
    pub text: String,
    is_marked: bool,
}

impl Excerpt {
    /// The lines around the byte at `mark` in the [`decoded`] text, or else the first ones.
    pub fn read(text: impl Read, mark: Option<u64>) -> io::Result<Self> {
        let skipped = mark.unwrap_or(0).saturating_sub(REACH);
        let mut text = BufReader::new(decoded(text));
        let first_number = 1 + count_lines((&mut text).take(skipped))?;
        let mut window = Vec::new();
        (&mut text).take(2 * REACH).read_to_end(&mut window)?;
        let goes_on = !text.fill_buf()?.is_empty();

        let (mut lines, mut start) = (Vec::new(), 0);
        for (number, line) in (first_number..).zip(window.split_inclusive(|&byte| byte == b'\n')) {
            let end = start + line.len();
            // The end of a text with no final line end is in its last line.
            let range = start..end + usize::from(!line.ends_with(b"\n"));
            let place = mark.map(|mark| (mark - skipped) as usize).filter(|at| range.contains(at));
            let cuts = [
                start == 0 && skipped > 0,
                end == window.len() && goes_on && !line.ends_with(b"\n"),
            ];
            let text = shorten(line, place.map_or(0, |at| at - start), cuts);
            lines.push(Line { number, text, is_marked: place.is_some() });
            start = end;
        }
        let marked = lines.iter().position(|line| line.is_marked).unwrap_or(0);
        lines.drain(..marked.saturating_sub(LINES_BEFORE_MARK));
        let is_cut = lines.len() > LINES || goes_on;
        lines.truncate(LINES);
        Ok(Self { lines, is_cut })
    }

    pub(super) fn marked_line(&self) -> Option<&Line> {
        self.lines.iter().find(|line| line.is_marked)
    }
}

fn count_lines(mut text: impl BufRead) -> io::Result<u64> {
    let mut count = 0;
    while let buffer @ [_, ..] = text.fill_buf()? {
        count += memchr::memchr_iter(b'\n', buffer).count() as u64;
        let length = buffer.len();
        text.consume(length);
    }
    Ok(count)
}

/// The part of a line that shows `place`. `cuts` says whether its start and its end are missing.
fn shorten(line: &[u8], place: usize, cuts: [bool; 2]) -> String {
    let line = line.trim_ascii_end();
    let is_in_view = line.len() <= LINE_BYTES || place + LEAD_BYTES <= LINE_BYTES;
    let start = if is_in_view { 0 } else { utf8_prefix(line, place - LEAD_BYTES).len() };
    let shown = utf8_prefix(&line[start..], LINE_BYTES);
    let dots = |is_cut| if is_cut { "…" } else { "" };
    let (before, after) =
        (dots(cuts[0] || start > 0), dots(cuts[1] || start + shown.len() < line.len()));
    format!("{before}{}{after}", escape(shown))
}
