//! The daemon as it is mostly used: every file comes into one folder.

use std::fs::{self, File};
use std::path::Path;
use std::time::{Duration, Instant};

use rustix::fs::{renameat, syncfs};

use crate::bursts::{ARCHIVING_AT_ONCE, time_daemon};
use crate::daemon::Daemon;
use crate::inputs::{self, Tree};
use crate::small_files::{FILES, time_floor};
use crate::{medians, table};

const PACKAGED: &str = include_str!("../../packaging/config.toml");

pub fn burst(folder: &Path) {
    let source = folder.join("in");
    let tree = Tree::make_in_folders_of(FILES, &source, FILES, inputs::small);
    let files = Vec::from_iter((0..FILES).map(|number| {
        let name = inputs::small(number).name(number);
        let content = fs::read(source.join("0").join(&name)).unwrap();
        (name, content)
    }));
    let [floor, kept, moves, archived, writing, packaged] = medians(5, |round| {
        let place = |name: &str| folder.join(format!("{name}{round}"));
        let floor = time_floor(folder, &format!("floor{round}"));
        let kept = time_daemon(&place("kept"), &tree, "", |daemon, all| {
            fs::rename(&source, all).unwrap();
            daemon.await_logged(FILES);
        });
        let moves = time_moves(&files, &source.join("0"), &place("moved").join("0"));
        let archived = time_daemon(&place("archived"), &tree, ARCHIVING_AT_ONCE, |daemon, all| {
            fs::rename(place("moved"), all).unwrap();
            daemon.await_logged(FILES);
            daemon.await_no_jobs();
        });
        let writing = time_writing(&files, &place("written"), || {});
        let site = place("packaged");
        let daemon = Daemon::start(&site, &PACKAGED.replace("/var/spool/dropsolve/", ""));
        let packaged = time_writing(&files, &site.join("inbox"), || daemon.await_logged(FILES));
        drop(daemon);
        fs::create_dir(site.join("results")).unwrap();
        fs::rename(site.join("outbox"), site.join("results/0")).unwrap();
        tree.check(&site.join("results"));
        [floor, kept, moves, archived, writing, packaged]
    });
    table::compare(
        "20,000 small files in one folder, moved in under `keep`, until the last result",
        kept,
        ("the floor", floor),
        Some(1.25),
    );
    table::compare(
        "the same under `archive` with no `linger`, until all are archived",
        archived,
        ("the floor and a move of each", floor + moves),
        Some(1.25),
    );
    table::compare(
        "the same files written one by one, with the packaged config, until the last result",
        packaged,
        ("writing them and the floor", writing + floor),
        Some(1.5),
    );
}

/// On one thread, with a flush of the bytes before and of the names after.
fn time_moves(files: &[(String, Vec<u8>)], from: &Path, to: &Path) -> Duration {
    fs::create_dir_all(to).unwrap();
    rustix::fs::sync();
    let (started, [from, to]) = (Instant::now(), [from, to].map(|it| File::open(it).unwrap()));
    syncfs(&from).unwrap();
    files.iter().for_each(|(name, _)| renameat(&from, name, &to, name).unwrap());
    to.sync_all().unwrap();
    started.elapsed()
}

fn time_writing(files: &[(String, Vec<u8>)], to: &Path, wait: impl FnOnce()) -> Duration {
    fs::create_dir_all(to).unwrap();
    rustix::fs::sync();
    let started = Instant::now();
    files.iter().for_each(|(name, content)| fs::write(to.join(name), content).unwrap());
    wait();
    started.elapsed()
}
