//! This process and its children: limits, inherited signal settings, process groups and orphans.

use std::collections::BTreeMap;
use std::ffi::{CString, OsStr, OsString};
use std::fs::File;
use std::io::{self, PipeReader};
use std::os::fd::AsFd;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::sync::{LazyLock, Mutex, OnceLock, PoisonError, RwLock};
use std::time::{Duration, Instant};

use nix::sys::signal::SigSet;
use nix::sys::signal::Signal::{SIGHUP, SIGPIPE};
use rustix::io::retry_on_intr;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, WaitOptions, getrlimit, kill_process_group, setrlimit,
    test_kill_process_group, waitpid,
};

use super::run_mark::{self, RunMark};
use super::{Ruleset, locked, raw};

/// The time between SIGTERM and SIGKILL.
pub(crate) const TIME_TO_CLEAN_UP: Duration = Duration::from_secs(1);
/// The longest wait for killed processes. One that takes longer hangs in the kernel, and will run
/// none of its own code again.
const TIME_TO_DIE: Duration = Duration::from_secs(4);

static INHERITED_DESCRIPTOR_LIMIT: OnceLock<Rlimit> = OnceLock::new();
/// The leaders and the marks of the live [`ProcessGroup`]s.
static GROUPS: Mutex<Vec<(Pid, RunMark)>> = Mutex::new(Vec::new());
/// Read-locked while a child exists that is not in `GROUPS` yet.
static STARTING: RwLock<()> = RwLock::new(());

/// Undoes what the parent process may have passed on. Call it before any thread starts.
pub(crate) fn reset_inherited_settings() {
    _ = SigSet::empty().thread_set_mask();
    // With SIGCHLD ignored, no exit status could be read. An ignored SIGHUP is `nohup`'s wish, and
    // Rust ignores SIGPIPE itself.
    for signal in nix::sys::signal::Signal::iterator() {
        if ![SIGHUP, SIGPIPE].contains(&signal) && raw::is_signal_ignored(signal as i32) {
            raw::restore_default_action(signal);
        }
    }
    let limit = getrlimit(Resource::Nofile);
    if limit.current != limit.maximum
        && setrlimit(Resource::Nofile, Rlimit { current: limit.maximum, ..limit }).is_ok()
    {
        _ = INHERITED_DESCRIPTOR_LIMIT.set(limit);
    }
}

/// Gives the programs that start from now on the largest stack allowed. They must inherit it, since
/// the kernel leaves room for a stack at `exec`.
pub(crate) fn raise_stack_limit() {
    let limit = getrlimit(Resource::Stack);
    _ = setrlimit(Resource::Stack, Rlimit { current: limit.maximum, ..limit });
}

/// How many descriptors may be open. Caches and pools each take a fixed share of them.
pub(crate) fn descriptor_limit() -> usize {
    static LIMIT: LazyLock<u64> =
        LazyLock::new(|| getrlimit(Resource::Nofile).current.unwrap_or(u64::MAX));
    (*LIMIT).min(1 << 20) as usize
}

/// Reaps the orphans that process 1 inherits, and leaves our own children to their owners.
pub(crate) fn reap_orphans() -> ! {
    loop {
        let orphan = raw::await_ended_child().filter(|child| {
            let _none_is_starting = STARTING.write().unwrap_or_else(PoisonError::into_inner);
            !locked(&GROUPS).iter().any(|(leader, _)| leader == child)
        });
        match orphan {
            Some(orphan) => _ = waitpid(Some(orphan), WaitOptions::NOHANG),
            None => std::thread::sleep(Duration::from_millis(200)),
        }
    }
}

/// Waits until the programs of cancelled tasks have ended, or have had their time.
pub(crate) fn await_all_groups() {
    let started = Instant::now();
    while !locked(&GROUPS).is_empty() && started.elapsed() < TIME_TO_CLEAN_UP * 5 / 4 {
        std::thread::sleep(Duration::from_millis(2));
    }
}

/// Kills every program before the process exits. No program can start after this.
pub(crate) fn kill_all_groups() {
    // Wait for a program that is starting and not listed yet, but not long: its start may hang on a
    // share.
    let started = Instant::now();
    while STARTING.try_write().map(std::mem::forget).is_err()
        && started.elapsed() < TIME_TO_CLEAN_UP / 4
    {
        std::thread::sleep(Duration::from_millis(1));
    }
    let groups = locked(&GROUPS).clone();
    groups.iter().for_each(|&(group, _)| _ = kill_process_group(group, Signal::KILL));
    if !groups.is_empty() {
        run_mark::kill_marked(is_running, Duration::ZERO);
    }
    run_mark::unmark(is_left_over);
}

/// Kills what the programs of an earlier daemon on this outbox have left running, unless that
/// daemon stopped cleanly. Call it with the outbox's lock held, before any program starts.
pub(crate) fn end_earlier_runs(outbox: &Path) {
    // After a reload to another outbox, release the processes that bear the old outbox's marks.
    run_mark::unmark(is_left_over);
    if let Err(error) = run_mark::claim(outbox) {
        log::warn!("the processes of a run that is cut short cannot all be found: {error}");
    }
    if run_mark::kill_marked(is_left_over, TIME_TO_DIE) {
        log::warn!("killed the processes that an earlier daemon's programs had left running");
    }
}

fn is_running(mark: RunMark) -> bool {
    locked(&GROUPS).iter().any(|&(_, running)| running == mark)
}

/// Whether the processes with this mark have outlived their run.
fn is_left_over(mark: RunMark) -> bool {
    mark.is_ours() && !is_running(mark)
}

/// What a program is started with.
pub(crate) struct Launch<'a> {
    /// The arguments, starting with the program's own name.
    pub arguments: Vec<OsString>,
    pub folder: &'a Path,
    /// Changes to our own environment, in order. `None` removes a variable.
    pub variables: Vec<(&'static str, Option<OsString>)>,
    /// `None` is an empty input.
    pub stdin: Option<File>,
    /// The Landlock rules. With `None`, the program can reach all that we can.
    pub ruleset: Option<Ruleset>,
}

impl Launch<'_> {
    fn environment(&self) -> io::Result<Vec<CString>> {
        let mut variables: BTreeMap<_, _> = std::env::vars_os().collect();
        for (name, value) in &self.variables {
            match value {
                Some(value) => variables.insert(name.into(), value.clone()),
                None => variables.remove(OsStr::new(name)),
            };
        }
        let join = |(name, value): (OsString, OsString)| {
            Ok(CString::new([name.into_vec(), value.into_vec()].join(&b'='))?)
        };
        variables.into_iter().map(join).collect()
    }
}

/// A program in a session and a process group of its own. It must stay on the thread that started
/// it. The whole group is killed when this is dropped.
pub(crate) struct ProcessGroup {
    id: Pid,
    mark: RunMark,
    /// The leader's exit status, once it has been reaped.
    status: Option<ExitStatus>,
    /// The group is known to be empty, so its id may pass to another process.
    has_ended: bool,
}

impl ProcessGroup {
    /// Starts a program. Also returns the pipes of its standard output and its standard error.
    pub fn start(executable: &Path, mut launch: Launch) -> io::Result<(Self, [PipeReader; 2])> {
        let c_string = |text: &OsStr| CString::new(text.as_bytes());
        let arguments: Result<Vec<_>, _> = launch.arguments.iter().map(|it| c_string(it)).collect();
        let stdin = launch.stdin.take().map_or_else(|| File::open("/dev/null"), Ok)?;
        let ((stdout, stdout_end), (stderr, stderr_end)) = (io::pipe()?, io::pipe()?);
        let mark = RunMark::next();
        let mut limits = vec![mark.as_limit()];
        // Programs that use `select` break under a high limit.
        limits.extend(INHERITED_DESCRIPTOR_LIMIT.get().map(|&limit| (Resource::Nofile, limit)));
        let process = raw::NewProcess {
            executable: &c_string(executable.as_ref())?,
            arguments: &arguments?,
            environment: &launch.environment()?,
            folder: &c_string(launch.folder.as_ref())?,
            streams: [stdin.as_fd(), stdout_end.as_fd(), stderr_end.as_fd()],
            limits: &limits,
            ruleset: launch.ruleset.as_ref().map(AsFd::as_fd),
        };
        let _starting = STARTING.read().unwrap_or_else(PoisonError::into_inner);
        let id = process.spawn()?;
        locked(&GROUPS).push((id, mark));
        Ok((Self { id, mark, status: None, has_ended: false }, [stdout, stderr]))
    }

    pub fn id(&self) -> Pid {
        self.id
    }

    pub fn signal(&self, signal: Signal) {
        if !self.has_ended {
            // It fails only if nothing is left that we may signal.
            _ = kill_process_group(self.id, signal);
        }
    }

    /// Whether every process of the group has ended.
    pub fn has_ended(&mut self) -> bool {
        self.has_ended |= self.reap(WaitOptions::NOHANG).is_ok_and(|status| status.is_some())
            && test_kill_process_group(self.id).is_err();
        self.has_ended
    }

    /// Kills what is left of the group, and tells how its leader ended.
    pub fn kill(&mut self) -> io::Result<ExitStatus> {
        self.signal(Signal::KILL);
        self.has_ended = true;
        Ok(self.reap(WaitOptions::empty())?.expect("a wait that blocks gives a status"))
    }

    /// Kills every process that descends from the program, also outside its group, and waits until
    /// they have ended. That takes a look at each process of the machine.
    pub fn kill_descendants(&self) {
        run_mark::kill_marked(|mark| mark == self.mark, TIME_TO_DIE);
    }

    fn reap(&mut self, options: WaitOptions) -> io::Result<Option<ExitStatus>> {
        if self.status.is_none() {
            let ended = retry_on_intr(|| waitpid(Some(self.id), options))?;
            self.status = ended.map(|(_, status)| ExitStatus::from_raw(status.as_raw()));
        }
        Ok(self.status)
    }
}

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        _ = self.kill();
        locked(&GROUPS).retain(|&(_, mark)| mark != self.mark);
    }
}
