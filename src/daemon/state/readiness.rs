//! Whether an upload is finished, so that its file may have its verdict. The task supplies the
//! facts that only the file can tell.

use std::time::Duration;

use crate::pipeline::Verdict;
use crate::sys::{Stat, Version, Writer};

/// What events last told of a file's writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastWriterEvent {
    None,
    Written,
    Closed,
    Renamed,
}

/// Why a file cannot have its verdict yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitReason {
    Marker,
    Empty,
    OpenForWriting,
    /// No lease can tell, but it was written to and no close followed.
    NeverClosed,
    Settling(SettleReason),
}

/// Why a file has to stay unchanged for `settle`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum SettleReason {
    NotEager,
    MayBeOpen,
    MayBeUnfinished,
    Fails,
}

/// What was known of an upload when its task started.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Readiness {
    pub eager: bool,
    pub settle: Duration,
    pub last_writer: LastWriterEvent,
    /// A version that has been unchanged for `settle`.
    pub settled: Option<Version>,
    /// Its marker is there, so it may be empty.
    pub is_marked: bool,
}

impl Readiness {
    /// A marker says that the file is complete, unless the file has changed since.
    pub fn with_marker(self, file: &Stat, marker: &Stat) -> Self {
        if marker.changed() < file.changed() {
            return Self { is_marked: true, ..self };
        }
        Self {
            is_marked: true,
            settled: Some(file.version()),
            last_writer: LastWriterEvent::Closed,
            ..self
        }
    }

    /// `writer` is asked only if its answer matters, because asking can disturb an uploader.
    pub fn before_reading(
        self,
        version: Version,
        size: u64,
        writer: impl FnOnce() -> Writer,
    ) -> Option<WaitReason> {
        let is_settled = self.settled == Some(version);
        if size == 0 && !self.is_marked {
            return Some(WaitReason::Empty);
        } else if !self.eager && !is_settled {
            return Some(WaitReason::Settling(SettleReason::NotEager));
        }
        match (writer(), self.last_writer) {
            (Writer::Present, _) => Some(WaitReason::OpenForWriting),
            (Writer::Unknown, LastWriterEvent::Written) => Some(WaitReason::NeverClosed),
            (Writer::Unknown, LastWriterEvent::None) if !is_settled => {
                Some(WaitReason::Settling(SettleReason::MayBeOpen))
            }
            _ => None,
        }
    }

    /// Nothing in a program's input shows that it is complete.
    pub fn before_running(self, version: Version) -> Option<WaitReason> {
        let is_finished =
            self.settled == Some(version) || self.last_writer == LastWriterEvent::Renamed;
        (!is_finished).then_some(WaitReason::Settling(SettleReason::MayBeUnfinished))
    }

    pub fn before_publishing(self, verdict: &Verdict) -> Option<WaitReason> {
        let version = verdict.input.version;
        // A file that stayed the same through a long solve has settled meanwhile.
        if self.settled == Some(version) || verdict.took >= self.settle {
            None
        } else if verdict.solved.outcome.is_err() {
            Some(WaitReason::Settling(SettleReason::Fails))
        } else {
            self.before_running(version).filter(|_| !verdict.solved.is_whole)
        }
    }
}
