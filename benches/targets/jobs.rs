//! What the jobs of a queue cost the daemon in memory.

use std::fs;
use std::path::Path;

use crate::daemon::Daemon;
use crate::inputs::{self, Tree};
use crate::{peak_memory, table};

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
}
