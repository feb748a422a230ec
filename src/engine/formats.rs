//! Naming files that are not plain text, so that their error says what to do.

use infer::MatcherType;
use memchr::memmem;

use crate::outcome::{InputError, InputErrorKind, SolveError};
use crate::text::{Text, lines};

const LOOKAHEAD: usize = 2 << 10;
const SAVE_AS_TEXT: &str = "open it, and save or copy its content as plain text (.txt)";

/// Fails if the rest of `text` is an RTF or PDF document. These can be all printable, and would
/// then be counted as typing. A text that merely starts with their signature passes.
pub(super) fn refuse_document(text: &mut Text, kind: InputErrorKind) -> Result<(), SolveError> {
    let place = Some(text.place());
    match document(text)? {
        Some(name) => {
            let error = InputError { place, ..InputError::new(kind, "") };
            Err(not_text(error, name, SAVE_AS_TEXT).into())
        }
        None => Ok(()),
    }
}

fn document(text: &mut Text) -> Result<Option<&'static str>, SolveError> {
    let goes_on = !text.ends_within(LOOKAHEAD)?;
    let ahead = text.peek(LOOKAHEAD)?;
    if !matches!(ahead, [b'{' | b'%', ..]) {
        return Ok(None);
    }
    let first = lines(ahead).next().unwrap_or_default();
    let is_rtf = match first.strip_prefix(b"{\\rtf") {
        Some([b'\\', ..] | [b'1'] | [b'1', b'\\' | b'{', ..] | [b'1', b' ', b'\\', ..]) => true,
        Some(_) => goes_on || ahead.trim_ascii_end().ends_with(b"}"),
        None => false,
    };
    let is_pdf = match first.strip_prefix(b"%PDF-") {
        Some([b'1'..=b'9', b'.', b'0'..=b'9', rest @ ..]) => {
            matches!(rest.trim_ascii(), [] | [b'%', ..]) || memmem::find(ahead, b" 0 obj").is_some()
        }
        _ => false,
    };
    Ok(is_rtf.then_some("an RTF document").or(is_pdf.then_some("a PDF document")))
}

/// Rewords the error of a file that is in a known binary format. Its kind and place stay.
pub(super) fn name_format(error: SolveError, text: &Text) -> SolveError {
    match (error, binary_format(&text.first_bytes())) {
        (SolveError::Input(error), Some((name, remedy))) => not_text(*error, &name, remedy).into(),
        (error, _) => error,
    }
}

/// The name of the format and the remedy.
fn binary_format(start: &[u8]) -> Option<(String, &'static str)> {
    // Some signatures are ordinary letters, such as `BM`, so the file must also look binary.
    let is_binary =
        start.iter().any(|&byte| byte < b'\t') && encoding_rs::Encoding::for_bom(start).is_none();
    let format = infer::get(start).filter(|_| is_binary)?;
    let extension = format.extension();
    // The library knows an Office file only if its parts come in Word's own order.
    let is_office = memmem::find(start, b"[Content_Types].xml").is_some();
    let unpack = "unpack it, and use the files in it";
    Some(match (format.matcher_type(), extension) {
        (MatcherType::Text, _) => return None,
        (_, "zip") if is_office => ("an Office document (docx, xlsx or pptx)".into(), SAVE_AS_TEXT),
        (_, "doc") => ("an Office document (doc, xls or ppt)".into(), SAVE_AS_TEXT),
        (_, "pdf") => ("a PDF document".into(), SAVE_AS_TEXT),
        (MatcherType::Doc | MatcherType::Book, _) => {
            (format!("a document ({extension})"), SAVE_AS_TEXT)
        }
        (_, "gz") => ("a gzip archive".into(), unpack),
        (_, "zip" | "tar" | "rar" | "7z" | "bz2" | "xz" | "zst" | "lz4") => {
            (format!("an archive ({extension})"), unpack)
        }
        (MatcherType::Image, _) => {
            (format!("an image ({extension})"), "use the text itself, not a picture of it")
        }
        _ => (format!("a binary file ({extension})"), "only plain text can be solved"),
    })
}

fn not_text(error: InputError, format: &str, remedy: &str) -> InputError {
    let message = format!("expected plain text, found {format}");
    InputError { message, excerpt: None, ..error }.with_hint(remedy)
}
