//! What is chosen at random: the settings, and the moves.

use proptest::prelude::*;
use proptest::sample::select;

use super::{LINGER, SETTLE};
use crate::daemon::policy::Limits;

/// A `.cat` file is for the program, and a `.key` file for a built-in solver. A case uses one of
/// these sets, since few names make many clashes.
const FILES: [&[&str]; 4] = [
    &["a.cat", "a.cat", "b.cat"],
    &["a.cat", "a.key"],
    &["a.cat", "b.cat", "c.cat", "d.cat", "e.cat", "f.cat"],
    &["a.cat", "standing/a.cat", "one/a.cat", "one/deep/b.key"],
];

#[derive(Clone, Debug)]
pub(super) struct Settings {
    pub after: &'static str,
    pub marker: Option<&'static str>,
    pub replaces: bool,
    pub one_at_a_time: bool,
    /// Whether `linger` is above zero. If not, jobs have no snapshots.
    pub lingers: bool,
    pub events: bool,
    pub limits: Limits,
    /// Users also rename and remove things, which voids some promises about markers and folders.
    pub rearranges: bool,
    pub ends_with_once: bool,
    pub once: bool,
    /// An argument of the program.
    pub edition: u32,
}

/// One step of a simulation. A move's number picks one of the things that are waiting.
#[derive(Clone, Copy, Debug)]
pub(super) enum Move {
    User(UserAction),
    MakeStandingFolder,
    DeliverEvent,
    LoseEvents,
    Work(usize),
    /// A task meets an environment error.
    Fail(usize),
    /// A program starts or ends.
    RunProgram(usize),
    DeliverMessage(usize),
    /// So many milliseconds pass, and the daemon gets no turn.
    Wait(u64),
    /// So many milliseconds pass, and the daemon keeps up with all but one kind of work.
    WorkFor(u64, Slow),
    Reload {
        changes_command: bool,
    },
    SetPaused(bool),
    Crash,
    CrashWhilePublishing,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Slow {
    Nothing,
    Events,
    Reading,
    Programs,
    Claims,
    Results,
    Retirements,
    Messages,
    /// Results are not late, but fail.
    FullOutbox,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum UserAction {
    Upload(&'static str, Method, Kind, Marking),
    /// The writer that has a file open adds to it, and closes it.
    Close,
    Append(&'static str),
    Touch(&'static str),
    Mark(&'static str),
    Rename(&'static str, &'static str),
    Remove(&'static str),
    /// With two files, and their markers.
    MoveFolderIn,
    RenameFolder,
    TakeResults {
        with_folders: bool,
    },
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Method {
    Rename,
    InPlace,
    LeaveOpen,
}

/// What the program does with a delivery. It is the first letter of its text.
#[derive(Clone, Copy, Debug, PartialEq)]
#[repr(u8)]
pub(super) enum Kind {
    Plain = b'P',
    LongAnswer = b'L',
    FailsOnce = b'O',
    Fails = b'F',
}

/// When a delivery's marker is written, where there are markers.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Marking {
    Before,
    After,
    Later,
}

impl Settings {
    pub fn is_queue(&self) -> bool {
        self.after != "keep"
    }

    /// The simulation has its own watches, so the daemon's tasks are told to set none.
    pub fn to_toml(&self) -> String {
        let Self { after, edition, .. } = self;
        let marker = self.marker.map(|it| format!("marker = {it:?}")).unwrap_or_default();
        let existing = if self.replaces || !self.is_queue() { "replace" } else { "number" };
        let (settle, linger) = (SETTLE.as_secs(), if self.lingers { LINGER.as_secs() } else { 0 });
        let jobs = if self.one_at_a_time { 1 } else { 4 };
        format!(
            r#"threads = 1
            [input]
            after = "{after}"
            archive = "archive"
            failed = "failed"
            prune = true
            {marker}
            [output]
            existing = "{existing}"
            sync = false
            [watch]
            settle = "{settle}s"
            linger = "{linger}s"
            rescan = "1h"
            events = false
            [problems.fingers]
            extensions = ["key"]
            [problems.cat]
            command = ["/bin/cat", "{edition}"]
            jobs = {jobs}
            "#
        )
    }
}

pub(super) fn settings(afters: &'static [&'static str]) -> impl Strategy<Value = Settings> {
    let chance = prop::bool::weighted;
    let markers = select(&[None, None, Some("{name}.done"), Some("{stem}.done")][..]);
    let flags = (chance(0.35), chance(0.5), chance(0.1), chance(0.2), chance(0.5), chance(0.15));
    (select(afters), markers, limits(), flags).prop_map(|(after, marker, limits, flags)| {
        let (replaces, one_at_a_time, never_lingers, only_scans, rearranges, ends_with_once) =
            flags;
        Settings {
            after,
            marker,
            replaces,
            one_at_a_time,
            lingers: !never_lingers,
            events: !only_scans,
            limits,
            rearranges,
            ends_with_once,
            once: false,
            edition: 0,
        }
    })
}

/// Mostly so small that a few files fill the backlog, and have to share their retries.
fn limits() -> impl Strategy<Value = Limits> {
    let small = (0..2_usize, 0..2_usize, 1..3_usize, 1..3_usize, 1..4_usize).prop_map(
        |(fresh_tasks, fresh_finds, backlog_tasks, portion, admitted_jobs)| Limits {
            fresh_tasks,
            fresh_finds,
            backlog_tasks,
            portion,
            retries: 1,
            admitted_jobs,
        },
    );
    prop_oneof![Just(Limits::default()), small]
}

pub(super) fn moves() -> impl Strategy<Value = Vec<Move>> {
    prop::strategy::Union::new(FILES.map(|files| prop::collection::vec(one_move(files), 0..120)))
}

/// With many more plain drops, so that several are under way at a time.
pub(super) fn moves_for_order() -> impl Strategy<Value = Vec<Move>> {
    let drop =
        |file| Move::User(UserAction::Upload(file, Method::Rename, Kind::Plain, Marking::Later));
    let one = prop_oneof![
        2 => select(FILES[0]).prop_map(drop),
        3 => (0..6_usize).prop_map(Move::Work),
        3 => (0..6_usize).prop_map(Move::RunProgram),
        3 => (0..6_usize).prop_map(Move::DeliverMessage),
        2 => Just(Move::DeliverEvent),
        5 => one_move(FILES[0]),
    ];
    prop::collection::vec(one, 0..150)
}

fn one_move(files: &'static [&str]) -> impl Strategy<Value = Move> {
    use Slow::*;
    let pick = || 0..6_usize;
    let slow = select(
        &[Nothing, Events, Reading, Programs, Claims, Results, Retirements, Messages, FullOutbox][..],
    );
    prop_oneof![
        50 => user_action(files).prop_map(Move::User),
        2 => Just(Move::MakeStandingFolder),
        15 => Just(Move::DeliverEvent),
        1 => Just(Move::LoseEvents),
        25 => pick().prop_map(Move::Work),
        5 => pick().prop_map(Move::Fail),
        8 => pick().prop_map(Move::RunProgram),
        20 => pick().prop_map(Move::DeliverMessage),
        6 => (0..3000_u64).prop_map(Move::Wait),
        25 => (0..2000_u64, slow).prop_map(|(time, slow)| Move::WorkFor(time, slow)),
        2 => any::<bool>().prop_map(|changes_command| Move::Reload { changes_command }),
        4 => any::<bool>().prop_map(Move::SetPaused),
        3 => Just(Move::Crash),
        4 => Just(Move::CrashWhilePublishing),
    ]
}

fn user_action(files: &'static [&str]) -> impl Strategy<Value = UserAction> {
    use {Kind::*, Marking::*, Method::*};
    let file = || select(files);
    let upload = (
        file(),
        select(&[Rename, Rename, Rename, InPlace, InPlace, LeaveOpen][..]),
        select(&[Plain, Plain, Plain, LongAnswer, FailsOnce, Fails][..]),
        select(&[After, After, Before, Later][..]),
    );
    prop_oneof![
        16 => upload.prop_map(|(file, method, kind, marking)| UserAction::Upload(file, method, kind, marking)),
        3 => Just(UserAction::Close),
        4 => file().prop_map(UserAction::Append),
        2 => file().prop_map(UserAction::Touch),
        2 => file().prop_map(UserAction::Mark),
        4 => (file(), file()).prop_map(|(from, to)| UserAction::Rename(from, to)),
        2 => file().prop_map(UserAction::Remove),
        1 => Just(UserAction::MoveFolderIn),
        1 => Just(UserAction::RenameFolder),
        1 => any::<bool>().prop_map(|with_folders| UserAction::TakeResults { with_folders }),
    ]
}
