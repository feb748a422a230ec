//! The bytes of a result, as text or JSON.

use std::borrow::Cow;
use std::io::{self, Read, Write};
use std::path::Path;

use serde::{Deserialize, Serialize, Serializer};

use crate::outcome::{Answer, Counts, InputError, Outcome};
use crate::text::{escape, escape_path, spell_path, unicode};

const PREVIEW_BYTES: usize = 120;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, clap::ValueEnum)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Format {
    Text,
    Json,
}

pub(super) fn render<'a>(
    format: Format,
    input: &Path,
    problem: Option<&str>,
    outcome: &'a Outcome,
) -> Cow<'a, [u8]> {
    match (format, outcome) {
        (Format::Text, Ok(answer)) => answer.as_bytes().into(),
        (Format::Text, Err(failure)) => failure.in_full(escape_path(input)).into_bytes().into(),
        (Format::Json, _) => json(input, problem, outcome).into(),
    }
}

/// The start of an answer on one line, for logs and summaries.
pub(crate) fn preview(answer: &[u8]) -> String {
    let start = crate::sys::utf8_prefix(answer, PREVIEW_BYTES);
    let words: Vec<_> =
        start.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty()).collect();
    escape(&words.join(&b' ')) + if start.len() < answer.len() { "…" } else { "" }
}

#[derive(Serialize)]
struct JsonResult<'a> {
    input: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    problem: Option<&'a str>,
    #[serde(flatten)]
    verdict: JsonVerdict<'a>,
}

#[derive(Serialize)]
#[serde(untagged)]
enum JsonVerdict<'a> {
    Answer {
        answer: String,
        #[serde(skip_serializing_if = "Vec::is_empty", serialize_with = "in_answer_order")]
        counts: &'a Counts,
    },
    Failure {
        error: &'a InputError,
    },
}

fn json(input: &Path, problem: Option<&str>, outcome: &Outcome) -> Vec<u8> {
    let verdict = match outcome {
        Ok(answer) => {
            JsonVerdict::Answer { answer: unicode(answer.as_line()), counts: &answer.counts }
        }
        Err(error) => JsonVerdict::Failure { error },
    };
    let result = JsonResult { input: spell_path(input), problem, verdict };
    let mut line = serde_json::to_vec(&result).expect("every key is a string");
    line.push(b'\n');
    line
}

/// Streams the JSON that [`render`] would give, for an answer too long to hold in memory.
pub(super) fn write_json_answer(
    out: &mut impl Write,
    input: &Path,
    problem: Option<&str>,
    answer: impl Read,
    size: u64,
) -> io::Result<()> {
    const END: &[u8] = b"\"}\n";
    let empty = json(input, problem, &Ok(Answer { bytes: Vec::new(), counts: Vec::new() }));
    out.write_all(&empty[..empty.len() - END.len()])?;
    let (mut answer, mut held) = (answer.take(size), Vec::new());
    while answer.by_ref().take(64 << 10).read_to_end(&mut held)? > 0 {
        let piece = match answer.limit() {
            0 => held.strip_suffix(b"\n").unwrap_or(&held),
            // The last character may go on in the next piece.
            _ => crate::sys::utf8_prefix(&held, held.len() - 1),
        };
        let quoted = serde_json::to_vec(&unicode(piece))?;
        out.write_all(&quoted[1..quoted.len() - 1])?;
        held.drain(..piece.len());
    }
    out.write_all(END)
}

fn in_answer_order<S: Serializer>(counts: &Counts, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_map(counts.iter().copied())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_answer_has_the_same_json_in_pieces() {
        for shift in 0..4 {
            let line = [
                "x".repeat(shift).as_bytes(),
                "é€😀\"\n".repeat(9000).as_bytes(),
                b"\xff\xe2\x82\n",
            ]
            .concat();
            let (bytes, mut streamed) = (line.repeat(3), Vec::new());
            write_json_answer(
                &mut streamed,
                "a".as_ref(),
                Some("own"),
                &bytes[..],
                bytes.len() as u64,
            )
            .unwrap();
            assert!(
                streamed
                    == json("a".as_ref(), Some("own"), &Ok(Answer { bytes, counts: Vec::new() }))
            );
        }
    }
}
