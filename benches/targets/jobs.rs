//! What the jobs of a queue cost the daemon in memory.

use std::fs;
use std::path::Path;

use crate::bursts::ARCHIVING_AT_ONCE;
use crate::daemon::Daemon;
use crate::inputs::{self, Tree};
use crate::{command, peak_memory, table, timed};

const JOBS: usize = 100_000;

pub fn many(folder: &Path) {
    let tree = Tree::make(&folder.join("staged"), JOBS, inputs::small);
    // All at once, which queues the most.
    let answer_all = |name: &str, inputs: &str, config: &str| {
        let site = folder.join(name);
        let daemon = Daemon::start(&site, &format!("input.after = 'archive'\n{config}"));
        fs::rename(folder.join(inputs), site.join("inbox/all")).unwrap();
        daemon.await_logged(JOBS);
        tree.check(&site.join("outbox/all"));
        daemon
    };
    let report = |work: &str, daemon: Daemon| {
        table::amount(work, peak_memory(daemon.id()).unwrap(), " MiB", 64.0);
    };

    let daemon = answer_all("passing", "staged", "");
    daemon.await_no_jobs();
    report("peak memory, 100,000 files dropped under `archive`", daemon);

    let daemon = answer_all("lingering", "passing/inbox/.done/all", "watch.linger = '1h'");
    report("the same, if all of them linger at once", daemon);

    let site = folder.join("paused");
    let daemon = Daemon::start(&site, ARCHIVING_AT_ONCE);
    timed(&mut command(&site, "dropsolve pause --wait"));
    fs::rename(folder.join("lingering/inbox/all"), site.join("inbox/all")).unwrap();
    await_claimed(&daemon, &site.join("inbox/all"), JOBS);
    report("the same with no `linger`, if all of them wait through a pause", daemon);
}

/// Their program never ends, so all but the first few wait.
pub fn a_million(folder: &Path) {
    const JOBS: usize = 1_000_000;
    Tree::make(&folder.join("staged"), JOBS, inputs::small);
    let config = format!(
        "{ARCHIVING_AT_ONCE}\n[problems.slow]\ncommand = ['sleep', '1h']\ntimeout = '2h'\npaths = ['all/**']"
    );
    let daemon = Daemon::start(folder, &config);
    let all = folder.join("inbox/all");
    fs::rename(folder.join("staged"), &all).unwrap();
    await_claimed(&daemon, &all, JOBS);
    let peak = peak_memory(daemon.id()).unwrap();
    table::amount("peak memory with a million jobs waiting in the queue", peak, " MiB", 128.0);
    drop(daemon);
    let daemon = Daemon::launch(folder, &config);
    daemon.await_status(|status| status["pid"] == daemon.id() && status["waiting_count"] == JOBS);
    table::amount("the same after a restart", peak_memory(daemon.id()).unwrap(), " MiB", 128.0);
    daemon.stop();
}

/// Waits until so many jobs wait, and the folders in `all` hold none of their files any more.
fn await_claimed(daemon: &Daemon, all: &Path, jobs: usize) {
    let is_empty = |entry: fs::DirEntry| entry.path().read_dir().unwrap().next().is_none();
    daemon.await_status(|status| {
        status["waiting_count"] == jobs && all.read_dir().unwrap().flatten().all(is_empty)
    });
}
