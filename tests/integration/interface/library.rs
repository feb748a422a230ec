//! The public Rust items: whose doing an error is, and what it tells.

use std::error::Error as _;
use std::io::{self, Read};

use dropsolve::ErrorKind;

use crate::harness::*;

struct Reader<F>(F);

impl<F: FnMut(&mut [u8]) -> io::Result<usize>> Read for Reader<F> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0(buffer)
    }
}

#[test]
fn an_error_in_the_input_has_its_kind_and_place() {
    let error = dropsolve::solve("tetris", BAD_TETRIS.as_bytes()).unwrap_err();
    assert_eq!(
        (error.kind(), error.line(), error.column()),
        (ErrorKind::Malformed, Some(2), Some(1))
    );
    assert!(error.is_input_at_fault() && error.source().is_none());
    assert_eq!(
        dropsolve::solve("tetris", &b"2 2\naa\n"[..]).unwrap_err().kind(),
        ErrorKind::Truncated
    );
    assert_eq!(dropsolve::solve("chess", io::empty()).unwrap_err().kind(), ErrorKind::Usage);
}

#[test]
fn a_reader_that_fails_or_panics_is_not_the_inputs_doing() {
    let failing = Reader(|_: &mut [u8]| Err(io::ErrorKind::ConnectionReset.into()));
    let error = dropsolve::solve("fingers", failing).unwrap_err();
    let source = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(source.map(io::Error::kind), Some(io::ErrorKind::ConnectionReset));

    let panicking = Reader(|_: &mut [u8]| panic!("the caller's bug"));
    for error in [error, dropsolve::solve("fingers", panicking).unwrap_err()] {
        assert_eq!((error.kind(), error.is_input_at_fault()), (ErrorKind::Environment, false));
    }
}

#[test]
fn a_reader_may_itself_call_solve() {
    let inner = Reader(|_: &mut [u8]| {
        let answer = dropsolve::solve("tetris", TETRIS.as_bytes()).map_err(io::Error::other)?;
        assert_eq!(answer.as_bytes(), TETRIS_ANSWER.as_bytes());
        Ok(0)
    });
    let answer = dropsolve::solve("fingers", FINGERS.as_bytes().chain(inner)).unwrap();
    assert_eq!(answer.as_bytes(), FINGERS_ANSWER.as_bytes());
}

#[test]
fn it_needs_no_current_folder() {
    const SITE: &str = "LIBRARY_TEST_SITE";
    if let Some(site) = std::env::var_os(SITE).map(std::path::PathBuf::from) {
        assert!(std::env::current_dir().is_err());
        dropsolve::solve("tetris", TETRIS.as_bytes()).unwrap();
        dropsolve::batch(site.join("inbox"), site.join("out")).unwrap();
        return;
    }
    // The current folder is the whole process's, so this test runs again in another.
    let site = Site::new();
    site.write("inbox/a.tetris", TETRIS);
    let script =
        "mkdir gone; cd gone; rmdir ../gone; exec \"$TESTS\" library::it_needs_no_current_folder";
    tool(
        site.shell(script).env("TESTS", std::env::current_exe().unwrap()).env(SITE, site.path("")),
    );
    assert_eq!(site.read("out/a.tetris.out").unwrap(), TETRIS_ANSWER);
}
