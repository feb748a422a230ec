//! Uses every public item of the release. Run it in an empty folder.

use std::fmt::Debug;
use std::fs;
use std::io::{self, Read};
use std::panic::{RefUnwindSafe, UnwindSafe};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::rc::Rc;

use dropsolve::{Answer, Error, Summary, batch, solve};

// Callers rely on auto traits too, and a new private field can take one away.
fn has_auto_traits<T: Send + Sync + Unpin + UnwindSafe + RefUnwindSafe + 'static>() {}
fn is_value<T: Clone + Debug + Eq>() {}
fn is_copy<T: Copy>() {}

/// Neither `Send` nor `'static`, which `solve` must not come to demand.
struct LocalReader<'a>(&'a [u8], #[allow(dead_code)] Rc<()>);

impl Read for LocalReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

fn answers() -> Result<(), Error> {
    let text = String::from("QAZ 1ws");
    let answer: Answer = solve("fingers", LocalReader(text.as_bytes(), Rc::new(())))?;
    let bytes: &[u8] = answer.as_bytes();
    assert_eq!(bytes, b"4 2 0 0 0 0 0 0\n");
    assert_eq!(answer.counts().next(), Some(("left_pinky", 4)));

    let square = solve("tetris", &b"2 2\naa\naa\n"[..])?;
    let counts: Vec<(&str, u64)> = square.counts().collect();
    assert_eq!(counts, [("O", 1), ("I", 0), ("T", 0), ("L", 0), ("Z", 0)]);
    assert_ne!(square, answer);
    Ok(())
}

fn errors() {
    let bad_input: Error = solve("tetris", &b"2 2\naa\na.\n"[..]).unwrap_err();
    assert!(bad_input.is_input_at_fault());
    assert!(!solve("chess", io::empty()).unwrap_err().is_input_at_fault());
    assert!(!batch("missing", "unused").unwrap_err().is_input_at_fault());
    let boxed: Box<dyn std::error::Error + Send + Sync> = bad_input.into();
    assert!(!boxed.to_string().is_empty());
}

fn batches() -> Result<(), Box<dyn std::error::Error>> {
    fs::create_dir("tree")?;
    fs::write("tree/good.tetris", "2 2\naa\naa\n")?;
    fs::write("tree/bad.tetris", "2 2\naa\na.\n")?;
    std::os::unix::fs::symlink("good.tetris", "tree/link.tetris")?;

    let Summary { written, unchanged, failed, skipped, .. } = batch("tree", Path::new("out"))?;
    assert_eq!([written, unchanged, failed, skipped], [1u64, 0, 1, 1]);
    assert_eq!(fs::read_to_string("out/good.tetris.out")?, "1 0 0 0 0\n");
    let again = batch(PathBuf::from("tree"), String::from("out"))?;
    assert_eq!((again.written, again.unchanged), (0, 1));
    Ok(())
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    has_auto_traits::<(Answer, Error, Summary)>();
    is_value::<(Answer, Summary)>();
    is_copy::<Summary>();
    let _: fn() -> ExitCode = dropsolve::run;
    answers()?;
    errors();
    batches()
}
