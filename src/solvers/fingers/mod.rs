//! Counting the presses of each finger that typing a text takes.

mod accents;
mod counter;
mod encoding;
mod kernel;
mod split;

use std::sync::Arc;

use fearless_simd::Level;

use self::counter::Counter;
use self::kernel::Tables;
use super::LargeFile;
use crate::outcome::{Counts, SolveError};
use crate::text::{Text, escape};

const LABELS: [&str; 8] = [
    "left_pinky",
    "left_ring",
    "left_middle",
    "left_index",
    "right_index",
    "right_middle",
    "right_ring",
    "right_pinky",
];

/// Which finger presses which keys.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Keys {
    fingers: Vec<String>,
    tables: Arc<Tables>,
}

impl Keys {
    /// Takes the keys of each finger, from the left pinky to the right.
    pub fn new(fingers: &[String]) -> Result<Self, String> {
        if fingers.len() != LABELS.len() {
            return Err(format!(
                "expected 8 strings, one for each finger from the left pinky to the right, found {}",
                fingers.len()
            ));
        }
        let mut owners = [None; 128];
        for (keys, finger) in fingers.iter().zip(LABELS) {
            for key in keys.chars() {
                // Line ends and Ctrl-Z must not count, or the answer would depend on the editor.
                if !matches!(key, ' '..='~') {
                    let key = escape(key.to_string().as_bytes());
                    return Err(format!("the key `{key}` of {finger} is not printable ASCII"));
                }
                let owner = *owners[key.to_ascii_uppercase() as usize].get_or_insert(finger);
                if owner != finger {
                    return Err(format!("the key `{key}` is under both {owner} and {finger}"));
                }
            }
        }
        Ok(Self::from_checked(fingers.to_vec()))
    }

    /// The table of the problem `fingers`. Its right hand is not the one that courses teach, and
    /// that is intended.
    pub fn standard() -> Self {
        let keys = ["1QAZ", "2WSX", "3EDC", "45RTFGVB", "6YHN", "7UJM", "8IK,", "90OPL;./"];
        Self::from_checked(keys.map(String::from).into())
    }

    pub fn touch_typing() -> Self {
        let keys = ["1QAZ", "2WSX", "3EDC", "45RTFGVB", "67YUHJNM", "8IK,", "9OL.", "0-=P[];'/"];
        Self::from_checked(keys.map(String::from).into())
    }

    pub fn to_strings(&self) -> Vec<String> {
        self.fingers.clone()
    }

    fn from_checked(fingers: Vec<String>) -> Self {
        Self { tables: Arc::new(Tables::new(&fingers)), fingers }
    }
}

pub(super) fn solve(
    level: Level,
    text: &mut Text,
    file: Option<&LargeFile>,
    keys: &Keys,
) -> Result<Counts, SolveError> {
    let mut counter = Counter::new(level, &keys.tables, text);
    if let Some(file) = file {
        split::skip_slices(text, file, &mut counter)?;
    }
    while let Some(chunk) = text.next_chunk()? {
        counter.read(&chunk);
    }
    let mut presses = counter.finish()?;
    if let Some(finger) = keys.fingers.iter().position(|keys| keys.contains(' ')) {
        presses[finger] += text.skipped_spaces();
    }
    Ok(LABELS.into_iter().zip(presses).collect())
}
