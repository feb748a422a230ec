//! The daemon when many files come at once.

use std::fs::{self, File};
use std::path::Path;
use std::thread::sleep;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustix::fs::{renameat, syncfs};

use crate::daemon::Daemon;
use crate::inputs::{self, Tree};
use crate::small_files::{FILES, time_floor};
use crate::{medians, table};

const ARCHIVING: &str = "input.after = 'archive'";
pub const ARCHIVING_AT_ONCE: &str = "input.after = 'archive'\nwatch.linger = '0s'";

fn names_in(folder: &Path) -> Vec<String> {
    let entries = folder.read_dir().unwrap();
    entries.map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect()
}

/// Moves each file to the same place below `to` on all cores, with two flushes for 2,000 files: of
/// their bytes before, and of their names after.
fn time_bare_moves(from: &Path, to: &Path) -> Duration {
    let started = Instant::now();
    for group in names_in(from).chunks(2) {
        syncfs(File::open(from).unwrap()).unwrap();
        group.par_iter().for_each(|name| {
            let (from, to) = (from.join(name), to.join(name));
            fs::create_dir_all(&to).unwrap();
            let [source, target] = [&from, &to].map(|folder| File::open(folder).unwrap());
            names_in(&from).iter().for_each(|name| renameat(&source, name, &target, name).unwrap());
            target.sync_all().unwrap();
        });
    }
    started.elapsed()
}

/// Moves the files one by one, as `mv` does, to folders that are there already.
fn time_renames(tree: &Tree, from: &Path, to: &Path) -> Duration {
    let started = Instant::now();
    tree.0.iter().for_each(|(name, _)| fs::rename(from.join(name), to.join(name)).unwrap());
    started.elapsed()
}

fn make_folders_like(model: &Path, root: &Path) {
    names_in(model).iter().for_each(|name| fs::create_dir_all(root.join(name)).unwrap());
}

/// Gives `drop_and_wait` a running daemon and the folder `all` of its inbox. The inputs are in `in`
/// before and after.
pub fn time_daemon(
    site: &Path,
    tree: &Tree,
    config: &str,
    drop_and_wait: impl FnOnce(&Daemon, &Path),
) -> Duration {
    let (daemon, all) = (Daemon::start(site, config), site.join("inbox/all"));
    rustix::fs::sync();
    let started = Instant::now();
    drop_and_wait(&daemon, &all);
    let took = started.elapsed();
    let mut inputs = all;
    if config.starts_with(ARCHIVING) {
        daemon.await_no_jobs();
        inputs = site.join("inbox/.done/all");
    }
    drop(daemon);
    tree.check(&site.join("outbox/all"));
    let source = site.with_file_name("in");
    _ = fs::remove_dir_all(&source);
    fs::rename(inputs, &source).unwrap();
    assert!(tree.0.par_iter().all(|(name, _)| source.join(name).exists()));
    took
}

pub fn burst(folder: &Path) {
    let source = folder.join("in");
    let tree = Tree::make(&source, FILES, inputs::small);
    let [floor, at_once, no_history, renames, one_by_one, lingering, moves, archived] =
        medians(5, |round| {
            let place = |name: &str| folder.join(format!("{name}{round}"));
            let floor = time_floor(folder, &format!("floor{round}"));
            let settings = [("at-once", ""), ("no-history", "watch.history_size = 0")];
            let [at_once, no_history] = settings.map(|(name, config)| {
                time_daemon(&place(name), &tree, config, |daemon, all| {
                    fs::rename(&source, all).unwrap();
                    daemon.await_logged(FILES);
                })
            });

            // A rename makes a file new, so under `archive` each gets a snapshot and lingers.
            let settings = [("one-by-one", ""), ("lingering", ARCHIVING)];
            let [(renames, one_by_one), (_, lingering)] = settings.map(|(name, config)| {
                let renamed = place(&format!("{name}-renamed"));
                make_folders_like(&source, &renamed);
                let renames = time_renames(&tree, &source, &renamed);
                make_folders_like(&source, &place(name).join("inbox/all"));
                let took = time_daemon(&place(name), &tree, config, |daemon, all| {
                    time_renames(&tree, &renamed, all);
                    daemon.await_logged(FILES);
                });
                (renames, took)
            });

            rustix::fs::sync();
            let moves = time_bare_moves(&source, &place("moved"));
            let archived =
                time_daemon(&place("archived"), &tree, ARCHIVING_AT_ONCE, |daemon, all| {
                    fs::rename(place("moved"), all).unwrap();
                    daemon.await_logged(FILES);
                    daemon.await_no_jobs();
                });
            [floor, at_once, no_history, renames, one_by_one, lingering, moves, archived]
        });
    table::compare(
        "20,000 small files moved into the daemon's inbox, until the last result",
        at_once,
        ("the floor", floor),
        Some(1.25),
    );
    table::compare("the same", at_once, ("with no history", no_history), Some(1.05));
    table::compare(
        "the same, moved one by one",
        one_by_one,
        ("the floor and those moves", floor + renames),
        None,
    );
    table::compare("the same under `archive`", lingering, ("under `keep`", one_by_one), None);
    table::compare(
        "the same at once under `archive` with no `linger`, until the last input is archived",
        archived,
        ("the floor and bare moves", floor + moves),
        Some(1.25),
    );
}

/// A file has the name of the results' folder. Like a full disk, that fails every write, and it
/// needs no root.
pub fn held_up(folder: &Path) {
    const HELD: usize = 50_000;
    let tree = Tree::make(&folder.join("staged"), HELD, inputs::small);
    let (daemon, obstacle) = (Daemon::start(folder, ""), folder.join("outbox/all"));
    fs::write(&obstacle, "").unwrap();
    fs::rename(folder.join("staged"), folder.join("inbox/all")).unwrap();
    daemon
        .await_status(|status| status["waiting_count"] == HELD && status["faults"][0].is_string());
    sleep(Duration::from_secs(3));
    let load = daemon.load_over(Duration::from_secs(20));
    table::amount("50,000 files held up by one environment error, share of a core", load, "%", 5.0);

    let started = Instant::now();
    fs::remove_file(&obstacle).unwrap();
    daemon.await_logged(HELD);
    let took = started.elapsed();
    tree.check(&obstacle);
    fs::rename(folder.join("inbox/all"), folder.join("in")).unwrap();
    drop(daemon);
    let floor = ("the floor", time_floor(folder, "floor"));
    table::compare("from the end of that error to the last result", took, floor, None);
}
