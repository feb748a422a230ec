//! Many quick programs, where starting them sets the pace.

use std::fs;
use std::path::Path;

use crate::bursts::{ARCHIVING_AT_ONCE, time_daemon};
use crate::inputs::Tree;
use crate::small_files::{sorted_answers, time_batch, time_xargs};
use crate::{command, medians, table, timed};

const FILES: usize = 2000;

pub fn quick(folder: &Path) {
    // Each input is its own answer, so that `cat` solves it.
    let tree =
        Tree((0..FILES).map(|number| (format!("{number}.cat"), format!("{number}\n"))).collect());
    let source = folder.join("in");
    fs::create_dir(&source).unwrap();
    tree.0.iter().for_each(|(name, answer)| fs::write(source.join(name), answer).unwrap());
    let queue = format!("{ARCHIVING_AT_ONCE}\nproblems.cat.command = ['cat']");
    let [xargs, batch, check, queued, copies, with_files] = medians(5, |round| {
        let (xargs, answers) = time_xargs(folder, &tree, "cat");
        assert!(answers == sorted_answers(&tree));
        let batch = time_batch(folder, &tree, &format!("out{round}"), "-- cat");
        let check = format!("dropsolve check in --answers out{round} -- cat");
        let check = timed(&mut command(folder, &check)).0;
        let queued =
            time_daemon(&folder.join(format!("queue{round}")), &tree, &queue, |daemon, all| {
                fs::rename(&source, all).unwrap();
                daemon.await_logged(FILES);
            });
        fs::create_dir(folder.join(format!("copies{round}"))).unwrap();
        rustix::fs::sync();
        let copies = time_xargs(folder, &tree, &format!("cp -t copies{round}")).0;
        let with_files =
            time_batch(folder, &tree, &format!("files{round}"), "-- cp {input} {output}");
        [xargs, batch, check, queued, copies, with_files]
    });
    let xargs = ("`xargs -P`", xargs);
    table::compare("starting `cat` for each of 2,000 files, in `check`", check, xargs, Some(1.25));
    table::compare(
        "the same in `batch`, which also writes and flushes results",
        batch,
        xargs,
        Some(1.25),
    );
    table::compare("the same through the daemon's queue", queued, xargs, Some(1.25));
    table::compare(
        "`batch` with `cp {input} {output}`, which takes a scratch folder and two more copies",
        with_files,
        ("`xargs -P` with `cp`", copies),
        Some(1.3),
    );
}
