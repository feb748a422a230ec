//! Trees of small files, where the file system sets the pace.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rayon::prelude::*;
use rustix::fs::{Mode, OFlags, openat, renameat, syncfs};

use crate::inputs::{self, Recipe, Tree};
use crate::{command, cores, medians, peak_memory, table, timed};

pub const FILES: usize = 20_000;

/// Times `batch` of the folder `in`, and checks its results.
pub fn time_batch(folder: &Path, tree: &Tree, out: &str, flags: &str) -> Duration {
    rustix::fs::sync();
    let (took, _) =
        timed(&mut command(folder, format!("dropsolve batch in --out {out} {flags}").trim_end()));
    tree.check(&folder.join(out));
    took
}

/// The same reads, temporary files, grouped flushes and renames on all cores, with no solving.
pub fn time_floor(folder: &Path, out: &str) -> Duration {
    rustix::fs::sync();
    let started = Instant::now();
    let names_in = |path: &Path| {
        path.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap())
    };
    let subfolders: Vec<_> = names_in(&folder.join("in")).collect();
    // Groups of 2,000 files, with each core in a folder of its own where it can be.
    for group in subfolders.chunks(2) {
        let open = |name: &String| {
            let (from, to) = (folder.join("in").join(name), folder.join(out).join(name));
            fs::create_dir_all(&to).unwrap();
            (
                File::open(&from).unwrap(),
                File::open(to).unwrap(),
                names_in(&from).collect::<Vec<_>>(),
            )
        };
        let group: Vec<_> = group.par_iter().map(open).collect();
        let share = 2000 / group.len();
        for part in 0..group.iter().map(|it| it.2.len().div_ceil(share)).max().unwrap() {
            let files = || {
                group.par_iter().flat_map(|(from, to, names)| {
                    let names = names.chunks(share).nth(part).unwrap_or_default();
                    names.par_iter().map(move |name| (from, to, name))
                })
            };
            files().for_each(|(from, to, name)| {
                let mut content = [0; 4096];
                let mut input =
                    File::from(openat(from, name, OFlags::RDONLY, Mode::empty()).unwrap());
                while input.read(&mut content).unwrap() > 0 {}
                let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL;
                let temporary =
                    openat(to, format!(".{name}.tmp"), flags, Mode::from_raw_mode(0o666)).unwrap();
                File::from(temporary).write_all(&content[..12]).unwrap();
            });
            syncfs(&group[0].1).unwrap();
            files().for_each(|(_, to, name)| {
                renameat(to, format!(".{name}.tmp"), to, format!("{name}.out")).unwrap()
            });
            group.iter().for_each(|(_, to, _)| to.sync_all().unwrap());
        }
    }
    started.elapsed()
}

/// Times `xargs -P` starting a program for each file. Gives what they print, as sorted lines.
pub fn time_xargs(folder: &Path, tree: &Tree, program: &str) -> (Duration, Vec<String>) {
    let list: String = tree.0.iter().map(|(name, _)| format!("in/{name}\n")).collect();
    fs::write(folder.join("list"), list).unwrap();
    let (took, printed) =
        timed(&mut command(folder, &format!("xargs -a list -n 1 -P {} {program}", cores())));
    let mut lines: Vec<_> = printed.split_inclusive('\n').map(String::from).collect();
    lines.sort();
    (took, lines)
}

pub fn sorted_answers(tree: &Tree) -> Vec<String> {
    let mut answers: Vec<_> = tree.0.iter().map(|(_, answer)| answer.clone()).collect();
    answers.sort();
    answers
}

pub fn batch(folder: &Path) {
    let tree = Tree::make(&folder.join("in"), FILES, inputs::small);
    let [floor, first, again, one_thread, check] = medians(5, |round| {
        let out = format!("out{round}");
        [
            time_floor(folder, &format!("floor{round}")),
            time_batch(folder, &tree, &out, ""),
            time_batch(folder, &tree, &out, ""),
            time_batch(folder, &tree, &format!("single{round}"), "-j 1"),
            timed(&mut command(folder, &format!("dropsolve check in --answers {out}"))).0,
        ]
    });
    let (xargs, answers) = time_xargs(folder, &tree, "dropsolve solve");
    assert!(answers == sorted_answers(&tree));
    table::compare(
        "`batch`, 20,000 small files, `sync = true`",
        first,
        ("the floor", floor),
        Some(1.25),
    );
    table::compare("the same", first, ("`xargs -P`, a solver for each file", xargs), Some(0.16));
    table::compare("the same again, nothing changed", again, ("the first run", first), Some(0.35));
    table::compare("the same on one thread", one_thread, ("all threads", first), None);
    table::compare("`check` of the same", check, ("`batch`", first), None);
}

pub fn contest_sizes(folder: &Path) {
    let kinds: [(&str, Recipe); 2] = [
        ("100×100 buildings", |seed| inputs::blinds(seed, 100, 100, 1)),
        ("10×10 boards", |seed| inputs::tetris(seed, 10, 10, 1)),
    ];
    for (kind, input) in kinds {
        let folder = folder.join(kind);
        let tree = Tree::make(&folder.join("in"), 2000, input);
        let [floor, all, one] = medians(5, |round| {
            [
                time_floor(&folder, &format!("floor{round}")),
                time_batch(&folder, &tree, &format!("all{round}"), ""),
                time_batch(&folder, &tree, &format!("one{round}"), "-j 1"),
            ]
        });
        table::compare(&format!("`batch`, 2,000 {kind}"), all, ("the floor", floor), None);
        table::compare("the same on one thread", one, ("all threads", all), None);
    }
}

pub fn ten_times_the_files(folder: &Path) {
    let sizes = [("usual", FILES), ("large", 10 * FILES)].map(|(name, count)| {
        let folder = folder.join(name);
        let tree = Tree::make(&folder.join("in"), count, inputs::small);
        (folder, tree)
    });
    let [usual, large] = medians(3, |round| {
        sizes.each_ref().map(|(folder, tree)| time_batch(folder, tree, &format!("out{round}"), ""))
    });
    table::compare(
        "`batch`, 200,000 small files",
        large,
        ("ten times 20,000", usual * 10),
        Some(1.3),
    );
}

/// Answers the folder `in` in `out`.
pub fn reports_of_a_million(folder: &Path) {
    for (name, arguments) in [("batch", "--out out"), ("check", "--answers out")] {
        let line =
            format!("dropsolve {name} in {arguments} --report {name}.html --table {name}.csv");
        let mut child = command(folder, &line).stdout(Stdio::null()).spawn().unwrap();
        let mut peak = 0.0;
        while let Some(so_far) = peak_memory(child.id()) {
            peak = so_far;
            std::thread::sleep(Duration::from_millis(2));
        }
        assert!(child.wait().unwrap().success());
        table::amount(
            &format!("peak memory, `{name} --report --table` of a million files"),
            peak,
            " MiB",
            128.0,
        );
    }
}
