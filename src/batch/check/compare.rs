//! Comparing by tokens, so that blanks, line ends and a BOM do not matter.

use std::io::{self, BufRead, BufReader, Read};

use encoding_rs_io::DecodeReaderBytesBuilder;

use crate::outbox::preview;
use crate::outcome::Answer;

const MOST_DIFFERENCES: usize = 8;
const BOM: &[u8] = "\u{feff}".as_bytes();
const CTRL_Z: u8 = 0x1a;

/// How the answer differs from the expected one, if it does.
pub(super) fn difference(answer: &Answer, expected: impl Read) -> io::Result<Option<String>> {
    let mut scratch = [0; 512];
    let decoded = DecodeReaderBytesBuilder::new()
        .strip_bom(true)
        .build_with_buffer(expected, &mut scratch[..])?;
    let mut expected = BufReader::with_capacity(1024, decoded);
    let bytes = answer.as_bytes();
    // An expected token is read only as far as it could still match, or be shown.
    let longest = bytes.len() + 256;
    let mut actual = bytes.strip_prefix(BOM).unwrap_or(bytes);
    let labels_fit =
        actual.split(is_blank).filter(|token| !token.is_empty()).count() == answer.counts.len();

    let mut differences = Vec::new();
    for index in 0.. {
        let (wanted, got) =
            (next_token(&mut expected, longest)?, next_token(&mut actual, longest)?);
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

fn next_token(text: &mut impl BufRead, longest: usize) -> io::Result<Option<Vec<u8>>> {
    let mut token = Vec::new();
    for byte in text.bytes() {
        match byte? {
            byte if !is_blank(&byte) && token.len() < longest => token.push(byte),
            _ if token.is_empty() => {}
            _ => break,
        }
    }
    Ok((!token.is_empty()).then_some(token))
}
