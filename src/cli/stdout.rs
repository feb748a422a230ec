//! Standard output, where a closed pipe is no error.

use std::io::{self, Write};

use crate::error::Fatal;

/// Returns whether anyone is still reading.
pub(super) fn write(bytes: impl AsRef<[u8]>) -> Result<bool, Fatal> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(bytes.as_ref()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(true),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Ok(false),
        Err(error) => Err(Fatal::to("write to standard output")(error)),
    }
}

pub(super) fn write_json(value: &impl serde::Serialize) -> Result<bool, Fatal> {
    write(serde_json::to_string(value).expect("every key is a string") + "\n")
}
