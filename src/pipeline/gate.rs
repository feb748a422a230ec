//! Whether a dropped file may have its verdict yet. Policy only: the facts come from the caller.

use std::time::Duration;

use crate::sys::{Version, Writer};

#[derive(Clone, Copy, Debug)]
pub(crate) struct Patience {
    pub eager: bool,
    pub settle: Duration,
}

/// What events last told of a file's writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    None,
    Writing,
    Closed,
    Renamed,
}

/// What the tracker knew when it issued the task.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Gate {
    pub sign: Sign,
    /// A version that has been unchanged for `settle`.
    pub settled: Option<Version>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hold {
    Empty,
    OpenForWriting,
    /// No lease can tell, but it was written to and no close followed.
    NeverClosed,
    Settling(Doubt),
}

/// Why a file has to settle.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Doubt {
    NotEager,
    MayBeOpen,
    MayBeUnfinished,
    Fails,
}

impl Gate {
    /// What keeps the file from being read.
    pub fn before_reading(
        self,
        patience: Patience,
        version: Version,
        size: u64,
        writer: Writer,
    ) -> Option<Hold> {
        match (writer, self.sign) {
            (Writer::Present, _) => Some(Hold::OpenForWriting),
            _ if size == 0 => Some(Hold::Empty),
            (Writer::Unknown, Sign::Writing) => Some(Hold::NeverClosed),
            _ if self.settled == Some(version) => None,
            _ if !patience.eager => Some(Hold::Settling(Doubt::NotEager)),
            (Writer::Unknown, Sign::None) => Some(Hold::Settling(Doubt::MayBeOpen)),
            _ => None,
        }
    }

    /// What keeps an outcome from being published. `whole` is `None` for a failure, else whether
    /// the content shows that it is complete.
    pub fn before_publishing(self, version: Version, whole: Option<bool>) -> Option<Hold> {
        match whole {
            _ if self.settled == Some(version) => None,
            None => Some(Hold::Settling(Doubt::Fails)),
            Some(false) if self.sign != Sign::Renamed => {
                Some(Hold::Settling(Doubt::MayBeUnfinished))
            }
            Some(_) => None,
        }
    }
}
