//! Whether an upload is finished, so that its file may have its result. The task supplies the
//! facts that only the file can tell.

use std::time::Duration;

use crate::engine::Solved;
use crate::sys::{Stat, Version, Writer};

/// What events last told of a file's writer.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum LastWriterEvent {
    None,
    Written,
    Closed,
    Renamed,
}

/// Why a file cannot have its result yet.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum WaitReason {
    Marker,
    MarkerOpenForWriting,
    /// The control file of a download lies beside it or its folder.
    Download,
    Empty,
    /// It lies in a private folder that is still being filled.
    NewFolder,
    OpenForWriting,
    /// No lease can tell, but it was written to and no close followed.
    NeverClosed,
    Settling(SettleReason),
    /// Companions are missing. `problem` indexes the policy's problems, and `missing` has a bit for
    /// each missing companion.
    Companions {
        problem: u16,
        missing: u32,
    },
    CompanionOpenForWriting,
    /// The companions have to settle. The number is a hash of their versions.
    CompanionsSettling(u64),
    Folder(FolderWait),
}

/// Why a folder that is one input is not finished.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum FolderWait {
    Empty,
    OpenForWriting,
    /// The folder lacks its marker. The number indexes the policy's problems.
    Marker(u16),
    /// It has to stay unchanged for so long.
    Quiet(Duration),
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
    pub marker_writer: LastWriterEvent,
    /// A version that has been unchanged for `settle`.
    pub settled: Option<Version>,
    /// The version that was seen last, and how long it has lasted.
    pub unchanged: Option<(Version, Duration)>,
    /// The hash of the companions' versions, if that has been unchanged for `settle`.
    pub settled_companions: Option<u64>,
    /// Its marker is there, so it may be empty.
    pub is_marked: bool,
}

impl Readiness {
    /// A marker says that the file is complete, unless the file has changed since. The error is why
    /// the marker itself is not finished.
    pub fn with_marker(
        self,
        file: &Stat,
        marker: &Stat,
        its_writer: Writer,
    ) -> Result<Self, WaitReason> {
        match (its_writer, self.marker_writer) {
            (Writer::Present, _) | (Writer::Unknown, LastWriterEvent::Written) => {
                Err(WaitReason::MarkerOpenForWriting)
            }
            (Writer::Unknown, LastWriterEvent::None) if self.settled != Some(file.version()) => {
                Err(WaitReason::Settling(SettleReason::MayBeOpen))
            }
            _ if marker.changed() < file.changed() => Ok(Self { is_marked: true, ..self }),
            _ => Ok(Self {
                is_marked: true,
                settled: Some(file.version()),
                last_writer: LastWriterEvent::Closed,
                ..self
            }),
        }
    }

    /// Whether the marker was written after this file. When `cp -p` sends the same marker again, it
    /// keeps its stamp, so only its event tells.
    pub fn has_new_marker(self, file: &Stat, marker: &Stat) -> bool {
        self.marker_writer == LastWriterEvent::Closed && marker.changed() >= file.changed()
    }

    /// Whether something shows that the writer has finished, other than that the file is quiet.
    pub fn was_closed(self, writer: Writer) -> bool {
        writer == Writer::Absent
            || matches!(self.last_writer, LastWriterEvent::Closed | LastWriterEvent::Renamed)
    }

    /// Why the file may not be read yet, if so. `writer` is called only if its answer matters,
    /// because trying a lease can disturb an uploader.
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

    /// Why a program may not run yet, if so. Nothing in a program's input shows that it is
    /// complete, so the file must have settled or arrived by a rename.
    pub fn before_running(self, version: Version) -> Option<WaitReason> {
        let is_finished =
            self.settled == Some(version) || self.last_writer == LastWriterEvent::Renamed;
        (!is_finished).then_some(WaitReason::Settling(SettleReason::MayBeUnfinished))
    }

    pub fn before_publishing(self, version: Version, solved: &Solved) -> Option<WaitReason> {
        // A file that stayed the same through a long solve has settled meanwhile.
        if self.settled == Some(version) || solved.work.took >= self.settle {
            None
        } else if solved.outcome.is_err() {
            Some(WaitReason::Settling(SettleReason::Fails))
        } else {
            self.before_running(version).filter(|_| !solved.is_whole)
        }
    }
}
