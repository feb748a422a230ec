//! The real state machine and the real tasks on a temporary folder, with a virtual clock and one
//! task at a time. A random list of moves says when users act, which task runs, which result or
//! event arrives, what fails, and when the daemon reloads or crashes. The daemon's promises must
//! hold for every list.
//!
//! `daemon` stands in for the event loop, `workers` for the threads, `programs` for the scheduler
//! and the programs, and `events` for the watcher. `users` upload files and take results, and
//! `checks` has the promises. For a longer run, set `PROPTEST_CASES` and `PROPTEST_RNG_SEED`.

mod checks;
mod daemon;
mod events;
mod examples;
mod moves;
mod programs;
mod users;
mod workers;

use std::fs;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use proptest::prelude::*;
use rustix::fs::{XattrFlags, setxattr};
use tempfile::TempDir;
use walkdir::WalkDir;

use self::checks::Observed;
use self::daemon::Daemon;
use self::events::Events;
use self::moves::{Move, Settings, Slow, moves, moves_for_order, settings};
use self::users::Users;
use super::watcher::Watcher;
use crate::text::testing::seeded;

const SETTLE: Duration = Duration::from_secs(1);
const LINGER: Duration = Duration::from_secs(3);
/// Longer than any wait of the daemon's, other than for the safety scan.
const QUIET: Duration = Duration::from_secs(9);

struct World {
    settings: Settings,
    is_paused: bool,
    now: Instant,
    daemon: Daemon,
    events: Events,
    /// A listing needs a watcher, although the simulation sets its own watches.
    unused_watcher: Watcher,
    users: Users,
    observed: Observed,
    root: TempDir,
}

impl World {
    fn new(settings: Settings) -> Self {
        let (root, now) = (temporary_folder(), Instant::now());
        let daemon = Daemon::start(root.path(), &settings, now);
        let (events, users) = (Events::default(), Users::new(root.path(), &settings));
        let (unused_watcher, observed) =
            (Watcher::new(daemon.folder.inbox.clone()), Observed::default());
        Self {
            settings,
            is_paused: false,
            now,
            daemon,
            events,
            unused_watcher,
            users,
            observed,
            root,
        }
    }

    fn play(&mut self, next: Move) {
        match next {
            Move::User(action) => self.users.act(action, self.now),
            Move::MakeStandingFolder => {
                if self.users.make_standing_folder() {
                    self.work_until(self.now + 3 * SETTLE, Slow::Nothing);
                }
            }
            Move::DeliverEvent => _ = self.deliver_event(),
            Move::LoseEvents => {
                self.events.lose();
                self.daemon.state.handle_lost_events(self.now);
            }
            Move::Work(pick) => self.work(pick),
            Move::Fail(pick) => self.fail(pick),
            Move::RunProgram(pick) => _ = self.advance_program(pick),
            Move::DeliverMessage(pick) => self.deliver_message(pick),
            Move::Wait(milliseconds) => self.now += Duration::from_millis(milliseconds),
            Move::WorkFor(milliseconds, slow) => {
                self.work_until(self.now + Duration::from_millis(milliseconds), slow)
            }
            Move::Reload { changes_command } => self.reload(changes_command),
            Move::SetPaused(is_paused) => self.is_paused = is_paused,
            Move::Crash => self.crash(),
            Move::CrashWhilePublishing => self.crash_while_publishing(),
        }
        self.start_tasks();
    }

    /// Does one thing that needs no waiting, if there is any.
    fn step(&mut self, slow: Slow) -> bool {
        self.start_tasks();
        if slow != Slow::Events && self.deliver_event() {
        } else if slow != Slow::Messages && !self.daemon.messages.is_empty() {
            self.deliver_message(0);
        } else if let Some(index) = self.daemon.tasks.iter().position(|task| !task.is(slow)) {
            let fails = slow == Slow::FullOutbox && self.daemon.tasks[index].is(Slow::Results);
            if fails { self.fail(index) } else { self.work(index) }
        } else {
            return slow != Slow::Programs && self.advance_program(0);
        }
        true
    }

    fn work_until(&mut self, end: Instant, slow: Slow) {
        for _ in 0..20_000 {
            if !self.step(slow) {
                match self.daemon.state.poll_timeout().filter(|&timeout| timeout < end) {
                    Some(timeout) => self.now = self.now.max(timeout),
                    None => return self.now = self.now.max(end),
                }
            }
        }
        panic!("the daemon is busy without end");
    }

    /// Runs until nothing is left to do. With events on, it must get there without a timed scan.
    fn come_to_rest(&mut self) {
        self.users.close();
        for _ in 0..20 {
            let before = self.observed.tasks_on_files;
            self.work_until(self.now + QUIET, Slow::Nothing);
            if self.observed.tasks_on_files == before {
                return;
            }
        }
        panic!("the daemon never comes to rest");
    }

    fn path(&self, below_root: &str) -> PathBuf {
        self.root.path().join(below_root)
    }
}

/// A folder in memory if labels work there, since on a disk flushes would take most of the time.
fn temporary_folder() -> TempDir {
    let takes_labels =
        |folder: &TempDir| setxattr(folder.path(), "user.probe", b"", XattrFlags::empty()).is_ok();
    let in_memory = tempfile::tempdir_in("/dev/shm").ok().filter(takes_labels);
    in_memory.unwrap_or_else(|| tempfile::tempdir().unwrap())
}

/// The paths below a folder and the texts of its files, apart from those in hidden folders.
fn files_in(folder: &Path) -> std::collections::BTreeMap<PathBuf, String> {
    let is_visible = |entry: &walkdir::DirEntry| {
        entry.depth() == 0
            || entry.file_type().is_file()
            || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let entries = WalkDir::new(folder).into_iter().filter_entry(is_visible).flatten();
    let read = |entry: walkdir::DirEntry| {
        let text = fs::read_to_string(entry.path()).unwrap();
        (entry.path().strip_prefix(folder).unwrap().to_owned(), text)
    };
    entries.filter(|entry| entry.file_type().is_file()).map(read).collect()
}

fn simulate(settings: Settings, moves: Vec<Move>) -> World {
    let mut world = World::new(settings);
    moves.into_iter().for_each(|next| world.play(next));
    if world.is_paused {
        world.come_to_rest();
        assert_eq!(world.daemon.state.work_under_way(), 0);
        world.play(Move::SetPaused(false));
    }
    if world.settings.ends_with_once {
        world.users.close();
        (world.settings.once, world.settings.events) = (true, false);
        world.crash();
    }
    world.come_to_rest();
    // A shared marker that stays for a later file gives no event, so a scan has to find it.
    if world.daemon.folder.config.has_shared_markers() {
        world.play(Move::LoseEvents);
        world.come_to_rest();
    }
    world.check_rest();
    world
}

proptest! {
    #![proptest_config(seeded(60))]

    #[test]
    fn a_queue_gives_each_delivery_one_run_result_record_and_place(
        settings in settings(&["archive", "archive", "delete"]),
        moves in moves(),
    ) {
        simulate(settings, moves).check_queue();
    }
}

proptest! {
    #![proptest_config(seeded(40))]

    #[test]
    fn results_keep_the_order_of_arrival(settings in settings(&["archive"]), moves in moves_for_order()) {
        // Only one of the two ordering rules is on, since either would hide a fault in the other.
        let replaces = !settings.one_at_a_time;
        simulate(Settings { marker: None, replaces, ..settings }, moves).check_queue();
    }
}

proptest! {
    #![proptest_config(seeded(20))]

    #[test]
    fn a_mirror_ends_as_a_function_of_the_inbox(settings in settings(&["keep"]), moves in moves()) {
        simulate(settings, moves).check_mirror();
    }
}
