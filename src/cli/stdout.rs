//! Standard output, where a closed pipe is no error.

use std::io::{self, Read, Write};

use crate::error::Fatal;

/// Writes and flushes. Returns whether anyone is still reading.
pub(super) fn write(bytes: impl AsRef<[u8]>) -> Result<bool, Fatal> {
    let mut stdout = io::stdout().lock();
    is_read(stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()))
}

/// Takes the result of a write, and returns whether anyone is still reading.
pub(super) fn is_read(written: io::Result<()>) -> Result<bool, Fatal> {
    match written {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Fatal::to("write to standard output")(error)),
    }
}

/// Like `write`, for bytes that may not fit in memory.
pub(super) fn copy(bytes: impl Read) -> Result<bool, Fatal> {
    copy_to_end(bytes).map(|last| last.is_some())
}

/// Like `copy`, but adds a final line end if there is none.
pub(super) fn copy_as_line(bytes: impl Read) -> Result<bool, Fatal> {
    copy_to_end(bytes)?.map_or(Ok(false), |last| if last == b'\n' { Ok(true) } else { write("\n") })
}

/// Returns the last byte, or `None` if nobody is reading.
fn copy_to_end(mut bytes: impl Read) -> Result<Option<u8>, Fatal> {
    let (mut piece, mut last) = (Vec::new(), 0);
    while bytes
        .by_ref()
        .take(64 << 10)
        .read_to_end(&mut piece)
        .map_err(Fatal::to("read the answer"))?
        > 0
    {
        last = piece[piece.len() - 1];
        if !write(piece.drain(..).as_slice())? {
            return Ok(None);
        }
    }
    Ok(Some(last))
}

pub(super) fn write_json(value: &impl serde::Serialize) -> Result<bool, Fatal> {
    write(serde_json::to_string(value).expect("every key is a string") + "\n")
}
