//! A large text in slices. It splits anywhere but inside a CRLF or a character, or after a Ctrl-Z.

use std::io;

use super::counter::Counter;
use crate::outcome::Place;
use crate::solvers::split::{CACHE_LINE, LargeFile};
use crate::text::{Chunk, Text, complete_prefix};

/// How many bytes before an edge tell whether it must move back.
const OVERLAP: usize = 3;

/// Counts as much of `text` as can be counted in slices, and moves past that.
pub(super) fn skip_slices(
    text: &mut Text,
    file: &LargeFile,
    counter: &mut Counter,
) -> io::Result<()> {
    let Some(start) = text.offset() else { return Ok(()) };
    let slices = file.length.saturating_sub(start + text.tail_length()) / file.slice_bytes as u64;
    let (requires_one_line, settings) = (text.requires_one_line(), *counter);
    let solve = |buffer: &mut Vec<u8>, index| {
        let slice = Chunk::whole(read_slice(file, start, index, buffer)?)
            .filter(|slice| slice.end.line == Place::START.line || !requires_one_line)?;
        settings.count_slice(&slice)
    };
    let (mut offset, mut place) = (start, text.place());
    file.solve_slices(slices, solve, |slice| {
        counter.join(&slice, place);
        (offset, place) = (offset + slice.length as u64, place.then(slice.end));
    });
    if offset > start {
        file.skip_to(text, offset, place)?;
    }
    Ok(())
}

/// Reads one slice. The two slices at an edge both read the bytes before it, so they agree on how
/// far the edge moves back.
fn read_slice<'b>(
    file: &LargeFile,
    start: u64,
    index: u64,
    buffer: &'b mut Vec<u8>,
) -> Option<&'b [u8]> {
    let overlap = if index == 0 { 0 } else { OVERLAP };
    let offset = start + index * file.slice_bytes as u64 - overlap as u64;
    buffer.resize(CACHE_LINE + OVERLAP + file.slice_bytes, 0);
    let first = file.aligned_index(buffer, offset);
    let bytes = &mut buffer[first..][..overlap + file.slice_bytes];
    file.read_at(offset, bytes)?;
    Some(&complete_prefix(bytes)[complete_prefix(&bytes[..overlap]).len()..])
}
