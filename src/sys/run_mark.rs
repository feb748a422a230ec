//! Finding every process of a program's run, also after the daemon that started it was killed.
//!
//! A process id can be reused, and a child can leave its group, clear its environment and close its
//! descriptors. But it keeps its resource limits. So each run gets a number, its *mark*, as its
//! soft limit on file locks, which Linux has not enforced since 2.4. The mark is set before the
//! program starts, every descendant inherits it, and `/proc` shows it. Nothing is stored, so
//! nothing can be out of date after a reboot.

use std::fs::{self, File};
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::sync::LazyLock;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};
use std::time::{Duration, Instant};

use rustix::fs::{Mode, OFlags, openat};
use rustix::process::{
    Pid, Resource, Rlimit, Signal, getrlimit, pidfd_send_signal, prlimit, setrlimit,
};

use super::{name_hash, real_path, unique_id};

const RUN_BITS: u32 = 30;
/// This bit makes a mark far larger than any real limit, and still positive as a signed number.
const MARK_BIT: u64 = 1 << 62;

/// The part that this process's marks have in common. It is random until an outbox is claimed.
static OWNER: LazyLock<AtomicU32> =
    LazyLock::new(|| AtomicU32::new(name_hash(unique_id().as_ref()) as u32));
static HAS_OUTBOX: AtomicBool = AtomicBool::new(false);
static RUNS: AtomicU32 = AtomicU32::new(0);

/// Tells the processes of one run from all others.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct RunMark(u64);

impl RunMark {
    pub fn next() -> Self {
        let run = RUNS.fetch_add(1, Ordering::Relaxed) % (1 << RUN_BITS);
        let owner = u64::from(OWNER.load(Ordering::SeqCst));
        Self(MARK_BIT | owner << RUN_BITS | u64::from(run))
    }

    pub fn as_limit(self) -> (Resource, Rlimit) {
        (Resource::Locks, Rlimit { current: Some(self.0), maximum: None })
    }

    /// Whether the mark is from this process, or from an earlier daemon on the same outbox.
    pub fn is_ours(self) -> bool {
        (self.0 ^ MARK_BIT) >> RUN_BITS == u64::from(OWNER.load(Ordering::SeqCst))
    }
}

/// From now on, marks are those of this outbox. Fails if the system does not let us set any.
pub(super) fn claim(outbox: &Path) -> io::Result<()> {
    // In a container or a chroot, the same path is another outbox.
    let inode = |path| fs::metadata(path).map_or(0, |found| found.ino());
    let mut name = real_path(outbox).into_os_string();
    name.push(format!(" {} {}", inode("/proc/self/ns/mnt"), inode("/")));
    OWNER.store(name_hash(&name) as u32, Ordering::SeqCst);
    HAS_OUTBOX.store(true, Ordering::SeqCst);
    // A program may have started this daemon, which must not kill itself.
    let inherited = getrlimit(Resource::Locks);
    setrlimit(Resource::Locks, Rlimit { current: inherited.maximum, ..inherited })?;
    match inherited.maximum {
        None => fs::metadata("/proc/self/limits").map(drop),
        Some(_) => Err(io::Error::other("file locks have a hard limit (`ulimit -Hx`)")),
    }
}

/// Kills the processes with these marks, and waits until they have ended, or for `longest`.
/// Returns whether there were any.
pub(super) fn kill_marked(is_wanted: impl Fn(RunMark) -> bool, longest: Duration) -> bool {
    let (started, mut found_any) = (Instant::now(), false);
    // A process may have forked just before it was killed, so look until none is left.
    while marked(&is_wanted).filter(|(_, process)| kill(process) && is_alive(process)).count() > 0 {
        found_any = true;
        if started.elapsed() >= longest {
            break;
        }
        std::thread::sleep(Duration::from_millis(5));
    }
    found_any
}

/// Takes these marks off their processes, so that the next daemon on the outbox spares them.
pub(super) fn unmark(is_wanted: impl Fn(RunMark) -> bool) {
    if HAS_OUTBOX.load(Ordering::SeqCst) {
        let unlimited = Rlimit { current: None, maximum: None };
        marked(is_wanted).for_each(|(id, _)| _ = prlimit(Some(id), Resource::Locks, unlimited));
    }
}

/// The processes with these marks. Each comes with its open folder in `/proc`, which never stands
/// for a later process with that id.
fn marked(is_wanted: impl Fn(RunMark) -> bool) -> impl Iterator<Item = (Pid, File)> {
    fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(move |entry| {
        let id = Pid::from_raw(entry.file_name().to_str()?.parse().ok()?)?;
        let process = File::open(entry.path()).ok()?;
        let limits = read(&process, "limits")?;
        let (_, values) = limits.split_once("Max file locks")?;
        let mark = RunMark(values.split_whitespace().next()?.parse().ok()?);
        is_wanted(mark).then_some((id, process))
    })
}

/// Fails for a process that has become another user's.
fn kill(process: &File) -> bool {
    pidfd_send_signal(process, Signal::KILL).is_ok()
}

/// Whether the process still runs. A zombie has ended, unless other threads of it are left.
fn is_alive(process: &File) -> bool {
    read(process, "status").is_some_and(|status| {
        !(status.contains("\nState:\tZ") && status.contains("\nThreads:\t1\n"))
    })
}

fn read(process: &File, name: &str) -> Option<String> {
    let file = openat(process, name, OFlags::CLOEXEC, Mode::empty()).ok()?;
    let mut bytes = Vec::with_capacity(4096);
    io::Read::read_to_end(&mut File::from(file), &mut bytes).ok()?;
    // A process's name may be any bytes.
    Some(String::from_utf8_lossy(&bytes).into_owned())
}
