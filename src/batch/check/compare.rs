//! Comparing by tokens, so that blanks, line ends and a BOM do not matter.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::outbox::{Body, preview};
use crate::outcome::Answer;

const MOST_DIFFERENCES: usize = 8;
/// A longer token is compared in pieces of this size.
const LONGEST_TOKEN: usize = 1 << 20;
const BOM: &[u8] = "\u{feff}".as_bytes();
const CTRL_Z: u8 = 0x1a;

/// How the answer differs from the expected one, if it does.
pub(super) fn difference(
    answer: &Answer,
    body: &Body,
    expected: impl Read,
) -> io::Result<Option<String>> {
    let mut scratch = [0; 512];
    let decoded = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build_with_buffer(expected, &mut scratch[..])?;
    let mut expected = BufReader::with_capacity(1024, decoded);
    let mut actual = BufReader::with_capacity(1024, body.reader()?);
    if actual.fill_buf()?.starts_with(BOM) {
        actual.consume(BOM.len());
    }
    let tokens = answer.as_bytes().split(is_blank).filter(|token| !token.is_empty());
    let labels_fit = tokens.count() == answer.counts.len();

    let mut differences = Vec::new();
    for index in 0.. {
        let (wanted, got) = (next_token(&mut expected)?, next_token(&mut actual)?);
        if wanted == got {
            if wanted.is_none() { break } else { continue }
        }
        let label = answer.counts.get(index).filter(|_| labels_fit).map(|&(label, _)| label);
        let show =
            |token: &Option<Vec<u8>>| token.as_deref().map_or("nothing more".into(), preview);
        let name = label.map_or_else(|| format!("token {}", index + 1), Into::into);
        differences.push(format!("{name}: expected {}, got {}", show(&wanted), show(&got)));
        // Without labels, or with one side at its end, what follows is only out of step.
        if label.is_none() || wanted.is_none() || differences.len() == MOST_DIFFERENCES {
            break;
        }
    }
    Ok((!differences.is_empty()).then(|| differences.join("; ")))
}

fn is_blank(byte: &u8) -> bool {
    byte.is_ascii_whitespace() || *byte == CTRL_Z
}

fn next_token(text: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut token = Vec::new();
    while let Some(byte) = text.by_ref().bytes().next() {
        match byte? {
            byte if !is_blank(&byte) => token.push(byte),
            _ if token.is_empty() => {}
            _ => break,
        }
        if token.len() == LONGEST_TOKEN {
            // Marks a piece, so that a blank after it on one side only is a difference.
            token.extend(
                text.fill_buf()?.first().is_some_and(|next| !is_blank(next)).then_some(b' '),
            );
            break;
        }
    }
    Ok((!token.is_empty()).then_some(token))
}
