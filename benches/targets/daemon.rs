//! The daemon: how soon it answers, and what it costs while it does nothing.

use std::fs::{self, File};
use std::io::Write;
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::process::{Pid, Signal, kill_process_group};

use crate::inputs::{self, Input, Tree};
use crate::{DROPSOLVE, command, medians, peak_memory, table};

/// It does less than the daemon: no temporary file, no rename and no flush.
const SHELL_LOOP: &str = r#"inotifywait -qm -e close_write --format %f inbox |
    while read -r name; do "$0" solve "inbox/$name" > "outbox/$name.out"; done"#;

/// Something that answers what is dropped in a folder's `inbox`.
pub struct Daemon {
    folder: PathBuf,
    child: Child,
    outbox_events: OwnedFd,
}

impl Daemon {
    pub fn start(folder: &Path, config: &str) -> Self {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("config.toml"), config).unwrap();
        Self::spawn(folder, &mut command(folder, "dropsolve watch"))
    }

    fn spawn(folder: &Path, command: &mut Command) -> Self {
        ["inbox", "outbox"].iter().for_each(|name| fs::create_dir_all(folder.join(name)).unwrap());
        let outbox_events = inotify::init(CreateFlags::CLOEXEC).unwrap();
        inotify::add_watch(
            &outbox_events,
            folder.join("outbox"),
            WatchFlags::MOVED_TO | WatchFlags::CLOSE_WRITE,
        )
        .unwrap();
        let child = command.process_group(0).stderr(Stdio::null()).spawn().unwrap();
        sleep(Duration::from_millis(300));
        Self { folder: folder.to_owned(), child, outbox_events }
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    /// From the close of a dropped file to the event of its answer.
    pub fn time_drop(&self, number: usize, input: &Input) -> Duration {
        let name = input.name(number);
        let result = format!("{name}.out");
        let file = File::create(self.folder.join("inbox").join(&name)).unwrap();
        input.write(&file);
        let started = Instant::now();
        drop(file);
        let mut buffer = [MaybeUninit::uninit(); 4096];
        let mut events = inotify::Reader::new(&self.outbox_events, &mut buffer);
        while events
            .next()
            .unwrap()
            .file_name()
            .is_none_or(|name| name.to_bytes() != result.as_bytes())
        {}
        let took = started.elapsed();
        self.await_answer(&name, &input.answer());
        took
    }

    pub fn await_answer(&self, name: &str, answer: &str) {
        let (result, started) = (self.folder.join(format!("outbox/{name}.out")), Instant::now());
        while !result.exists() {
            assert!(started.elapsed() < Duration::from_secs(300), "no answer for {name}");
            sleep(Duration::from_millis(2));
        }
        assert_eq!(fs::read_to_string(result).unwrap(), answer, "{name}");
    }

    /// Waits for a burst of work, and for its end.
    fn await_scan(&self) {
        let is_busy = || {
            let before = self.processor_time();
            sleep(Duration::from_millis(250));
            self.processor_time() - before > Duration::from_millis(20)
        };
        while !is_busy() {}
        while is_busy() {}
    }

    /// Over all its threads, those that have ended too.
    fn processor_time(&self) -> Duration {
        const TICK: Duration = Duration::from_millis(10);
        let stat = fs::read_to_string(format!("/proc/{}/stat", self.id())).unwrap();
        let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
        user_and_system.map(|ticks| TICK * ticks.parse().unwrap()).sum()
    }
}

impl Drop for Daemon {
    fn drop(&mut self) {
        _ = kill_process_group(Pid::from_child(&self.child), Signal::KILL);
        _ = self.child.wait();
    }
}

fn time_fsync(path: &Path) -> Duration {
    let mut file = File::create(path).unwrap();
    file.write_all(b"1 1 1 1 1\n").unwrap();
    let started = Instant::now();
    file.sync_all().unwrap();
    started.elapsed()
}

pub fn latency(folder: &Path) {
    let work = "close of a dropped file to its answer, `sync = false`";
    if Command::new("inotifywait").arg("--help").output().is_err() {
        return table::skipped(work, "needs `inotifywait`, from inotify-tools");
    }
    let looping = folder.join("loop");
    let daemons = [
        Daemon::spawn(&looping, command(&looping, "sh -c").args([SHELL_LOOP, DROPSOLVE])),
        Daemon::start(&folder.join("unsynced"), "output.sync = false"),
        Daemon::start(&folder.join("synced"), "output.sync = true"),
    ];
    // Long enough for every thread to fall asleep, as between real drops.
    let pause = || sleep(Duration::from_millis(5));
    let [shell_loop, unsynced, synced, fsync] = medians(301, |number| {
        let [shell_loop, unsynced, synced] = daemons.each_ref().map(|daemon| {
            pause();
            daemon.time_drop(number, &inputs::small(number))
        });
        pause();
        [shell_loop, unsynced, synced, time_fsync(&folder.join(number.to_string()))]
    });
    table::compare(work, unsynced, ("an `inotifywait` loop", shell_loop), Some(0.5));
    table::compare(
        "the same, `sync = true`",
        synced,
        ("the row above and two fsyncs", unsynced + 2 * fsync),
        Some(1.0),
    );
}

pub fn many_kept_files(folder: &Path) {
    let tree = Tree::make(&folder.join("staged"), 100_000, inputs::small);
    let daemon = Daemon::start(folder, "");
    // All at once, which queues the most.
    fs::rename(folder.join("staged"), folder.join("inbox/all")).unwrap();
    tree.0.iter().for_each(|(name, answer)| daemon.await_answer(&format!("all/{name}"), answer));

    // From the end of one safety scan to the end of a later one, so that none is counted in part.
    sleep(Duration::from_secs(2));
    daemon.await_scan();
    let (started, before) = (Instant::now(), daemon.processor_time());
    (0..2).for_each(|_| daemon.await_scan());
    let share = (daemon.processor_time() - before).div_duration_f64(started.elapsed());
    table::amount(
        "peak memory, 100,000 files dropped under `keep`",
        peak_memory(daemon.id()).unwrap(),
        " MiB",
        64.0,
    );
    table::amount("idle with those files, share of a core", share * 100.0, "%", 1.1);
}
