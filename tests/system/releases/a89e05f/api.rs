//! Uses every public item that this release added. Run it in an empty folder.

use std::error::Error as _;
use std::fmt::Debug;
use std::hash::Hash;
use std::io;

use dropsolve::{ErrorKind, batch, solve};

fn is_plain_value<T: Copy + Debug + Eq + Hash + Send + Sync + 'static>() {}

fn main() {
    is_plain_value::<ErrorKind>();
    let malformed = solve("tetris", &b"2 2\naa\na.\n"[..]).unwrap_err();
    let place: (Option<u64>, Option<u64>) = (malformed.line(), malformed.column());
    assert_eq!((malformed.kind(), place), (ErrorKind::Malformed, (Some(2), Some(1))));
    assert_eq!(solve("tetris", &b"2 2\naa\n"[..]).unwrap_err().kind(), ErrorKind::Truncated);
    assert_eq!(solve("chess", io::empty()).unwrap_err().kind(), ErrorKind::Usage);
    let missing = batch("missing", "unused").unwrap_err();
    assert_eq!(missing.kind(), ErrorKind::Environment);
    assert!(missing.source().is_some_and(|source| source.is::<io::Error>()));
    let _ = [ErrorKind::Unrecognised, ErrorKind::Limit, ErrorKind::Internal];
}
