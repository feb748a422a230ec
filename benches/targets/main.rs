//! Measures dropsolve against its baselines in one run, on inputs it makes, checking every answer.
//!
//! `cargo bench` runs the usual sections; `cargo bench -- NAME...` runs the named ones.

mod bursts;
mod daemon;
mod inputs;
mod jobs;
mod kept_files;
mod large_files;
mod one_folder;
mod programs;
mod small_files;
mod table;

use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

type Section = fn(&Path);

const USUAL: [(&str, Section); 14] = [
    ("batch", small_files::batch),
    ("programs", programs::quick),
    ("contest", small_files::contest_sizes),
    ("scale", small_files::ten_times_the_files),
    ("solve", large_files::solve),
    ("output", large_files::large_output),
    ("behind", large_files::small_behind_huge),
    ("latency", daemon::latency),
    ("archived", large_files::archived),
    ("folder", one_folder::burst),
    ("burst", bursts::burst),
    ("held", bursts::held_up),
    ("idle", kept_files::many),
    ("jobs", jobs::many),
];
/// Each takes several minutes and 8 GiB: the first in memory, the second on disk.
const ON_REQUEST: [(&str, Section); 2] =
    [("million", a_million_files), ("waiting", jobs::a_million)];

fn main() {
    let named: Vec<_> = std::env::args().skip(1).filter(|word| !word.starts_with('-')).collect();
    let find = |name: &String| {
        *USUAL.iter().chain(&ON_REQUEST).find(|(known, _)| known == name).expect("no such section")
    };
    let sections = if named.is_empty() { USUAL.to_vec() } else { named.iter().map(find).collect() };
    // Under `target`, since the system's temporary folder may be in memory. Nothing is deleted
    // before the end: freeing files slows the making of others.
    let scratch = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    table::heading();
    for (name, section) in sections {
        let folder = scratch.path().join(name);
        std::fs::create_dir(&folder).unwrap();
        section(&folder);
    }
}

/// The daemon starts on the inputs and results of the batch.
fn a_million_files(_: &Path) {
    // On a disk, the kernel's own work would hide that of the daemon.
    let scratch = tempfile::tempdir_in("/dev/shm").unwrap();
    let folder = scratch.path();
    let tree = inputs::Tree::make(&folder.join("in"), 1_000_000, inputs::small);
    small_files::reports_of_a_million(folder);
    kept_files::a_million(folder, &tree);
}

const DROPSOLVE: &str = env!("CARGO_BIN_EXE_dropsolve");

fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

/// A command in `folder`, from words split at spaces; `dropsolve` stands for the program.
fn command(folder: &Path, line: &str) -> Command {
    let mut words = line.split(' ').map(|word| if word == "dropsolve" { DROPSOLVE } else { word });
    let mut command = Command::new(words.next().unwrap());
    // Cargo's library path makes every program start slower.
    command.args(words).current_dir(folder).env_remove("LD_LIBRARY_PATH").stdin(Stdio::null());
    command
}

/// How long a command takes, and what it prints.
fn timed(command: &mut Command) -> (Duration, String) {
    let started = Instant::now();
    let output = command.output().unwrap();
    let took = started.elapsed();
    assert!(output.status.success(), "{command:?}: {output:?}");
    (took, String::from_utf8(output.stdout).unwrap())
}

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

/// The median of each time over several rounds. Taking turns spreads the machine's noise evenly.
fn medians<const N: usize>(
    rounds: usize,
    round: impl FnMut(usize) -> [Duration; N],
) -> [Duration; N] {
    let rounds: Vec<_> = (0..rounds).map(round).collect();
    std::array::from_fn(|column| median(rounds.iter().map(|round| round[column]).collect()))
}

/// The most memory that a live process has held, in MiB.
fn peak_memory(process: u32) -> Option<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).ok()?;
    let line = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    Some(line.trim().strip_suffix(" kB")?.parse::<f64>().ok()? / 1024.0)
}

/// The processor time of a process so far, over all its threads, those that have ended too.
fn processor_time(process: u32) -> Duration {
    const TICK: Duration = Duration::from_millis(10);
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = stat.rsplit(") ").next().unwrap().split(' ').skip(11).take(2);
    user_and_system.map(|ticks| TICK * ticks.parse().unwrap()).sum()
}
