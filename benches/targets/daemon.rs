//! The daemon: starting it, watching it, and how soon it answers.

use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::mem::MaybeUninit;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::thread::sleep;
use std::time::{Duration, Instant};

use rustix::fs::inotify::{self, CreateFlags, WatchFlags};
use rustix::process::{Pid, Signal, kill_process, kill_process_group};
use serde_json::Value;

use crate::inputs::{self, Input};
use crate::{DROPSOLVE, command, medians, processor_time, table};

/// It does less than the daemon: no temporary file, no rename and no flush.
const SHELL_LOOP: &str = r#"inotifywait -qm -e close_write --format %f inbox |
    while read -r name; do "$0" solve "inbox/$name" > "outbox/$name.out"; done"#;

const TIME_TO_START: Duration = Duration::from_millis(300);

/// Something that answers what is dropped in a folder's `inbox`.
pub struct Daemon {
    folder: PathBuf,
    child: Child,
    outbox_events: OwnedFd,
}

impl Daemon {
    pub fn start(folder: &Path, config: &str) -> Self {
        let daemon = Self::launch(folder, config);
        sleep(TIME_TO_START);
        daemon
    }

    /// Does not wait until it is ready. Its log is in the file `log`.
    pub fn launch(folder: &Path, config: &str) -> Self {
        fs::create_dir_all(folder).unwrap();
        fs::write(folder.join("config.toml"), config).unwrap();
        let log = File::create(folder.join("log")).unwrap();
        Self::spawn(folder, command(folder, "dropsolve watch").stderr(log))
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
        let child = command.process_group(0).spawn().unwrap();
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

    /// Its status, unless none has been written yet.
    pub fn status(&self) -> Value {
        let text = fs::read(self.folder.join("outbox/.dropsolve/status.json")).unwrap_or_default();
        serde_json::from_slice(&text).unwrap_or_default()
    }

    pub fn await_status(&self, is_it: impl Fn(&Value) -> bool) {
        let started = Instant::now();
        while !is_it(&self.status()) {
            assert!(started.elapsed() < Duration::from_secs(600), "{}", self.status());
            sleep(Duration::from_millis(50));
        }
    }

    /// Waits until its log tells of so many answers, which it does once each is on disk.
    pub fn await_logged(&self, answers: usize) {
        let mut log = BufReader::new(File::open(self.folder.join("log")).unwrap());
        let (mut line, mut found, started) = (String::new(), 0, Instant::now());
        while found < answers {
            log.read_line(&mut line).unwrap();
            if line.ends_with('\n') {
                found += usize::from(line.matches(": ").count() == 2);
                line.clear();
            } else {
                assert!(started.elapsed() < Duration::from_secs(300), "{found} answers");
                sleep(Duration::from_millis(2));
            }
        }
    }

    /// Waits until the spool has no job. Once every answer is logged, each input is then in the
    /// archive.
    pub fn await_no_jobs(&self) {
        let (spool, started) = (self.folder.join("inbox/.dropsolve-spool"), Instant::now());
        // Jobs lie in numbered folders, each of which goes with its last job.
        let holds_jobs = |entry: fs::DirEntry| {
            u64::from_str_radix(&entry.file_name().to_string_lossy(), 16).is_ok()
        };
        while spool.read_dir().unwrap().map(Result::unwrap).any(holds_jobs) {
            assert!(started.elapsed() < Duration::from_secs(600), "{}", self.status());
            sleep(Duration::from_millis(5));
        }
    }

    /// The percentage of a core that it takes over this time.
    pub fn load_over(&self, time: Duration) -> f64 {
        let (started, before) = (Instant::now(), processor_time(self.id()));
        sleep(time);
        100.0 * (processor_time(self.id()) - before).div_duration_f64(started.elapsed())
    }

    /// It includes what its programs have read, once they have ended.
    pub fn bytes_read(&self) -> u64 {
        let counts = fs::read_to_string(format!("/proc/{}/io", self.id())).unwrap();
        counts.lines().find_map(|line| line.strip_prefix("rchar: ")?.parse().ok()).unwrap()
    }

    /// Unlike dropping it, this ends its programs too.
    pub fn stop(mut self) {
        kill_process(Pid::from_child(&self.child), Signal::TERM).unwrap();
        self.child.wait().unwrap();
    }

    pub fn reload(&self) {
        kill_process(Pid::from_child(&self.child), Signal::HUP).unwrap();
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
    latency_under(folder, "keep", |_, _| {});
    // Each drop finds the spool empty, as a lone one does. That costs the most, since it shares no
    // flush.
    latency_under(folder, "archive", |daemon, name| {
        daemon.await_no_jobs();
        assert!(daemon.folder.join("inbox/.done").join(name).exists(), "{name}");
    });
}

/// `after_drop` gets dropsolve's daemon and the name that it has answered, and is not timed.
fn latency_under(folder: &Path, after: &str, after_drop: impl Fn(&Daemon, &str)) {
    let work = format!("close of a dropped file to its answer under `{after}`, `sync = false`");
    if Command::new("inotifywait").arg("--help").output().is_err() {
        return table::skipped(&work, "needs `inotifywait`, from inotify-tools");
    }
    let (folder, looping) = (folder.join(after), folder.join(after).join("loop"));
    let shell_loop =
        Daemon::spawn(&looping, command(&looping, "sh -c").args([SHELL_LOOP, DROPSOLVE]));
    let daemons = [false, true].map(|sync| {
        // The file is taken well within `linger`, so it gets a snapshot as it does by default.
        let config =
            format!("input.after = '{after}'\noutput.sync = {sync}\nwatch.linger = '50ms'");
        Daemon::start(&folder.join(format!("sync-{sync}")), &config)
    });
    // Long enough for every thread to fall asleep, as between real drops.
    let pause = || sleep(Duration::from_millis(5));
    let [shell_loop, unsynced, synced, fsync] = medians(301, |number| {
        let input = inputs::small(number);
        pause();
        let shell_loop = shell_loop.time_drop(number, &input);
        let [unsynced, synced] = daemons.each_ref().map(|daemon| {
            pause();
            let took = daemon.time_drop(number, &input);
            after_drop(daemon, &input.name(number));
            took
        });
        pause();
        [shell_loop, unsynced, synced, time_fsync(&folder.join(number.to_string()))]
    });
    table::compare(&work, unsynced, ("an `inotifywait` loop", shell_loop), Some(0.5));
    table::compare(
        "the same, `sync = true`",
        synced,
        ("the row above and two fsyncs", unsynced + 2 * fsync),
        Some(1.0),
    );
}
