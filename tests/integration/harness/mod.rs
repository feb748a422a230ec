//! Runs the real program in a scratch folder.

mod daemon;
mod disk;
mod mount;
mod process;
mod share;

use std::ffi::OsStr;
use std::fs;
use std::io::Write;
use std::os::unix::fs::{MetadataExt, PermissionsExt};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

pub use daemon::Daemon;
pub use disk::{Disk, FailingDisk};
pub use mount::Mount;
pub use process::{PATIENT, Suspended, children_of, has_ended, pid};
use serde_json::Value;
pub use share::Share;

pub const TETRIS: &str = include_str!("../../../inbox/one-of-each.tetris");
pub const TETRIS_ANSWER: &str = "1 1 1 1 1\n";
pub const BLINDS: &str = include_str!("../../../inbox/two-floors.blinds");
pub const BLINDS_ANSWER: &str = "1 1 2 1 1\n";
pub const FINGERS: &str = "QAZ 1ws\n";
pub const FINGERS_ANSWER: &str = "4 2 0 0 0 0 0 0\n";
pub const BAD_TETRIS: &str = "2 2\naa\na.\n";

/// The two commands that do what is in the inbox, and then exit.
pub const BATCH_AND_DAEMON: [&str; 2] = ["batch", "watch --once"];

pub const DEADLINE: Duration = Duration::from_secs(60);
pub const SPOOL: &str = ".dropsolve-spool";
const NOBODY: u32 = 65534;

/// A typing text that is told from others by its answer, and that answer.
pub fn typed(number: usize) -> (String, String) {
    let (high, low) = (number / 100, number % 100);
    (format!("{}{}e\n", "q".repeat(high), "w".repeat(low)), format!("{high} {low} 1 0 0 0 0 0\n"))
}

/// A typing text of this many MiB that is told from others by its bytes.
pub fn large_text(number: usize, mebibytes: usize) -> String {
    format!("{number:063}\n").repeat(mebibytes << 14)
}

/// A config under which answered inputs leave at once, and failed ones soon. `more` is dotted keys.
pub fn queue_config(after: &str, more: &str) -> String {
    format!("input.after = '{after}'\nwatch.linger = '0s'\nwatch.settle = '100ms'\n{more}\n")
}

pub fn holds_in_time(mut condition: impl FnMut() -> bool) -> bool {
    let started = Instant::now();
    while !condition() {
        if started.elapsed() > DEADLINE {
            return false;
        }
        // Many conditions start a process, which would take the cores from the work itself.
        let (shortest, longest) = (Duration::from_millis(10), Duration::from_millis(100));
        std::thread::sleep((started.elapsed() / 8).clamp(shortest, longest));
    }
    true
}

#[track_caller]
pub fn wait_until(what: &str, condition: impl FnMut() -> bool) {
    assert!(holds_in_time(condition), "gave up waiting until {what}");
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

/// Runs another tool, which must succeed.
#[track_caller]
pub fn tool(command: &mut Command) -> String {
    let output = command.output().unwrap_or_else(|error| panic!("cannot run {command:?}: {error}"));
    let run = Run::from(output);
    assert_eq!(run.code, Some(0), "{command:?}: {}{}", run.stdout, run.stderr);
    run.stdout
}

/// Whether a path leads to the lock or the status, or to what a spool holds even with no jobs.
fn is_lasting_state(path: &str) -> bool {
    let in_spool = path.split_once(&format!("{SPOOL}/")).map(|(_, rest)| rest);
    path.split('/').any(|part| part == ".dropsolve")
        || in_spool.is_some_and(|rest| !rest.contains('/') || rest.starts_with("standing/"))
}

/// A scratch folder, which is the program's current one.
pub struct Site {
    folder: tempfile::TempDir,
    program: PathBuf,
    user: Option<u32>,
}

impl Site {
    pub fn new() -> Self {
        let site = Self {
            folder: tempfile::tempdir().unwrap(),
            program: env!("CARGO_BIN_EXE_dropsolve").into(),
            user: None,
        };
        site.make_folder("inbox");
        site
    }

    pub fn with_config(config: &str) -> Self {
        let site = Self::new();
        site.write("config.toml", config);
        site
    }

    /// Makes permissions count even when the tests run as root.
    pub fn unprivileged(mut self) -> Self {
        if rustix::process::geteuid().is_root() {
            let copy = self.path(".program");
            // Another process copies it: a descriptor of ours could leak into a child and make it
            // busy.
            tool(Command::new("cp").arg(&self.program).arg(&copy));
            (self.program, self.user) = (copy, Some(NOBODY));
            self.set_mode("", 0o777);
            self.set_mode("inbox", 0o777);
        }
        self
    }

    pub fn path(&self, relative: impl AsRef<Path>) -> PathBuf {
        self.folder.path().join(relative)
    }

    pub fn make_folder(&self, relative: impl AsRef<Path>) {
        fs::create_dir_all(self.path(relative)).unwrap();
    }

    pub fn write(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        self.make_folder(relative.as_ref().parent().unwrap());
        fs::write(self.path(relative), content).unwrap();
    }

    /// Writes under a hidden name, then renames.
    pub fn deliver(&self, relative: impl AsRef<Path>, content: impl AsRef<[u8]>) {
        let hidden = relative.as_ref().with_file_name(".upload");
        self.write(&hidden, content);
        self.rename(hidden, relative);
    }

    pub fn rename(&self, from: impl AsRef<Path>, to: impl AsRef<Path>) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub fn link(&self, relative: &str, target: &str) {
        std::os::unix::fs::symlink(target, self.path(relative)).unwrap();
    }

    pub fn set_mode(&self, relative: &str, mode: u32) {
        fs::set_permissions(self.path(relative), fs::Permissions::from_mode(mode)).unwrap();
    }

    pub fn exists(&self, relative: impl AsRef<Path>) -> bool {
        self.path(relative).symlink_metadata().is_ok()
    }

    pub fn read(&self, relative: impl AsRef<Path>) -> Option<String> {
        fs::read(self.path(relative)).ok().map(|bytes| String::from_utf8_lossy(&bytes).into_owned())
    }

    /// Everything but folders below a folder, sorted, hidden files too, without the lock and
    /// status.
    pub fn files(&self, relative: &str) -> Vec<String> {
        let entries = walkdir::WalkDir::new(self.path(relative)).min_depth(1).into_iter().flatten();
        let files = entries.filter(|entry| !entry.file_type().is_dir());
        let mut names: Vec<_> =
            files.map(|entry| entry.relative_path().to_string_lossy().into_owned()).collect();
        names.retain(|name| !is_lasting_state(name));
        names.sort();
        names
    }

    /// The contents of `files`, sorted.
    pub fn contents(&self, relative: &str) -> Vec<String> {
        let read = |name| self.read(Path::new(relative).join(name));
        let mut contents: Vec<_> = self.files(relative).into_iter().filter_map(read).collect();
        contents.sort();
        contents
    }

    /// How many files below a folder have this content. Those in a spool count too.
    pub fn copies_in(&self, relative: &str, content: &str) -> usize {
        self.contents(relative).iter().filter(|found| *found == content).count()
    }

    /// The names directly in a folder, sorted, without the folder of the lock and status.
    pub fn names(&self, relative: &str) -> Vec<String> {
        let entries = fs::read_dir(self.path(relative)).into_iter().flatten().flatten();
        let mut names: Vec<_> =
            entries.map(|entry| entry.file_name().to_string_lossy().into_owned()).collect();
        let has_jobs = !self.jobs_in(&format!("{relative}/{SPOOL}")).is_empty();
        names.retain(|name| name != ".dropsolve" && (name != SPOOL || has_jobs));
        names.sort();
        names
    }

    /// The files of the jobs in a spool.
    fn jobs_in(&self, spool: &str) -> Vec<String> {
        let mut files = self.files(spool);
        files.retain(|name| !is_lasting_state(&format!("{SPOOL}/{name}")));
        files
    }

    /// The lines of a file, or none if it is missing.
    pub fn lines(&self, relative: &str) -> Vec<String> {
        self.read(relative).unwrap_or_default().lines().map(String::from).collect()
    }

    /// The kind of an input's failure in the outbox, under `format = "json"`.
    #[track_caller]
    pub fn failure_kind(&self, input: &str) -> String {
        let failure = self.read(format!("outbox/{input}.err.json"));
        let failure = failure.unwrap_or_else(|| panic!("{input}: {:?}", self.files("outbox")));
        serde_json::from_str::<Value>(&failure).unwrap()["error"]["kind"].as_str().unwrap().into()
    }

    /// Writes files in this order, each in a later tick of the clock that stamps them.
    pub fn write_in_order(
        &self,
        files: impl IntoIterator<Item = (impl AsRef<Path>, impl AsRef<[u8]>)>,
    ) {
        let mut latest = (0, 0);
        for (path, content) in files {
            wait_until("the clock has ticked", || {
                self.write(&path, &content);
                let file = self.path(&path).metadata().unwrap();
                let changed = (file.ctime(), file.ctime_nsec());
                changed > std::mem::replace(&mut latest, changed)
            });
        }
    }

    /// Another program, run in this folder.
    pub fn other_command(&self, program: impl AsRef<OsStr>) -> Command {
        let mut command = Command::new(program);
        command.current_dir(self.path("")).stdin(Stdio::null());
        for name in
            ["DROPSOLVE_CONFIG", "RUST_LOG", "NOTIFY_SOCKET", "JOURNAL_STREAM", "CLICOLOR_FORCE"]
        {
            command.env_remove(name);
        }
        command
    }

    /// A shell command, in which `$DROPSOLVE` is the program.
    pub fn shell(&self, script: &str) -> Command {
        let mut command = self.other_command("sh");
        command.args(["-ec", script]).env("DROPSOLVE", &self.program);
        command
    }

    /// The program, with arguments split at spaces.
    pub fn command(&self, arguments: &str) -> Command {
        let mut command = self.other_command(&self.program);
        command.args(arguments.split_whitespace());
        if let Some(user) = self.user {
            command.uid(user).gid(user);
        }
        command
    }

    pub fn run(&self, arguments: &str) -> Run {
        self.command(arguments).output().unwrap().into()
    }

    /// Runs with this on standard input.
    pub fn pipe(&self, arguments: &str, input: impl AsRef<[u8]>) -> Run {
        let mut command = self.command(arguments);
        let mut child = command
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped())
            .spawn()
            .unwrap();
        // The program may stop reading at a fault.
        _ = child.stdin.take().unwrap().write_all(input.as_ref());
        child.wait_with_output().unwrap().into()
    }

    /// Starts the program, and leaves it running.
    pub fn start(&self, arguments: &str) -> Daemon<'_> {
        Daemon::start(self, self.command(arguments))
    }

    /// Starts the daemon, and waits until it watches.
    pub fn watch(&self) -> Daemon<'_> {
        Daemon::start(self, self.command("watch")).ready()
    }
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8_lossy(bytes).into_owned();
        // It comes on a machine where the package is installed.
        let is_kept = |line: &&str| !line.contains("the service's config is not in use");
        Self {
            code: output.status.code(),
            stdout: text(&output.stdout),
            stderr: text(&output.stderr).split_inclusive('\n').filter(is_kept).collect(),
        }
    }
}

impl Run {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "stdout:\n{}\nstderr:\n{}", self.stdout, self.stderr);
        self
    }

    pub fn json(&self) -> Value {
        serde_json::from_str(&self.stdout)
            .unwrap_or_else(|_| panic!("not JSON: {}\n{}", self.stdout, self.stderr))
    }

    /// These numbers of a JSON summary.
    pub fn counts<const N: usize>(&self, keys: [&str; N]) -> [u64; N] {
        let json = self.json();
        keys.map(|key| json[key].as_u64().unwrap())
    }
}
