//! A keyboard, shaded by the finger that presses each key.

use super::{Ink, Picture, Scene, bars};
use crate::outcome::Counts;
use crate::solvers::Keys;

/// The rows of a US keyboard, each with its indent.
const ROWS: [(usize, &str); 4] =
    [(0, "`1234567890-="), (6, "QWERTYUIOP[]\\"), (7, "ASDFGHJKL;'"), (9, "ZXCVBNM,./")];
const EXTRA_KEYS_IN_A_ROW: usize = 13;

pub(crate) struct KeyRow {
    /// In quarters of a key.
    pub indent: usize,
    pub keys: Vec<Key>,
}

/// A key with the character on its cap.
pub(crate) struct Key {
    pub cap: char,
    pub ink: Ink,
}

pub(super) fn picture(keys: &Keys, counts: &Counts) -> Picture {
    let fingers: Vec<_> = keys.to_strings().iter().map(|keys| keys.to_ascii_uppercase()).collect();
    let finger_of = |cap| fingers.iter().position(|keys| keys.contains(cap));
    let key = |cap| Key {
        cap: if cap == ' ' { '␣' } else { cap },
        ink: finger_of(cap).map_or(Ink::IdleKey, Ink::Finger),
    };
    let mut rows = Vec::from(
        ROWS.map(|(indent, caps)| KeyRow { indent, keys: caps.chars().map(key).collect() }),
    );

    // A layout of the user's own may count the space or shifted symbols.
    let is_drawn = |cap| ROWS.iter().any(|(_, caps)| caps.contains(cap));
    let extra: Vec<_> =
        (' '..='~').filter(|&cap| finger_of(cap).is_some() && !is_drawn(cap)).collect();
    rows.extend(
        extra
            .chunks(EXTRA_KEYS_IN_A_ROW)
            .map(|caps| KeyRow { indent: 0, keys: caps.iter().copied().map(key).collect() }),
    );

    let has_idle_keys = rows.iter().flat_map(|row| &row.keys).any(|key| key.ink == Ink::IdleKey);
    let idle = has_idle_keys.then(|| (Ink::IdleKey, "a key that counts for nothing".into()));
    Picture {
        scene: Scene::Keyboard(rows),
        bars: bars(counts, (0..).map(Ink::Finger)),
        legend: idle.into_iter().collect(),
        crop_note: None,
    }
}
