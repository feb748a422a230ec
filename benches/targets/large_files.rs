//! Single large files, where the solvers set the pace.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::daemon::Daemon;
use crate::inputs::{self, Input, Recipe, blinds, fingers, tetris};
use crate::{command, medians, peak_memory, table, timed};

const MIB: usize = 1 << 20;

/// Times `solve` and `cat` of a cached file, and leaves it in `inbox`.
fn time_solve(folder: &Path, input: &Input) -> [Duration; 2] {
    let name = input.name("inbox/large");
    input.save(&folder.join(&name));
    rustix::fs::sync();
    medians(21, |_| {
        let (solve, answer) = timed(&mut command(folder, &format!("dropsolve solve {name}")));
        assert_eq!(answer, input.answer());
        [solve, timed(command(folder, &format!("cat {name}")).stdout(Stdio::null())).0]
    })
}

pub fn solve(folder: &Path) {
    // Each is 256 MiB times `scale`.
    let cases: [(&str, Recipe, Option<f64>); 10] = [
        ("`fingers`, one line", |scale| fingers(1, MIB, 256 * scale, " !"), Some(2.5)),
        ("`blinds`, 1,000 windows wide", |scale| blinds(1, 40, 1000, 268 * scale), Some(2.5)),
        ("`tetris`, 5,000 wide, dense", |scale| tetris(1, 200, 5000, 268 * scale), Some(5.0)),
        ("`fingers`, CRLF lines", |_| fingers(1, MIB, 252, "      \n").with_crlf(), None),
        ("`blinds`, CRLF", |_| blinds(1, 40, 1000, 268).with_crlf(), None),
        ("`tetris`, CRLF", |_| tetris(1, 200, 5000, 268).with_crlf(), None),
        ("`fingers`, one line with accents", |_| fingers(1, MIB, 256, " čé"), None),
        ("`blinds`, 2 windows wide", |_| blinds(1, 17_476, 2, 256), None),
        ("`tetris`, 10 wide", |_| tetris(1, 95_325, 10, 256), None),
        ("`tetris`, 1,000,000 wide", |_| tetris(1, 6, 1_000_000, 45), None),
    ];
    fs::create_dir(folder.join("inbox")).unwrap();
    let mut peak: f64 = 0.0;
    for (name, make, target) in cases {
        let input = make(1);
        let [solve, cat] = time_solve(folder, &input);
        table::compare(&format!("`solve`, 256 MiB of {name}"), solve, ("`cat`", cat), target);

        let daemon = Daemon::start(folder, "watch.settle = '10ms'");
        daemon.await_answer(&input.name("large"), &input.answer());
        peak = peak.max(peak_memory(daemon.id()).unwrap());
        drop(daemon);

        if target.is_some() {
            let [larger, _] = time_solve(folder, &make(10));
            table::compare(
                "the same, ten times the bytes",
                larger,
                ("ten times 256 MiB", solve * 10),
                Some(1.3),
            );
        }
        fs::remove_file(folder.join(input.name("inbox/large"))).unwrap();
        fs::remove_dir_all(folder.join("outbox")).unwrap();
    }
    table::amount("peak memory of the daemon on any one of those", peak, " MiB", 32.0);
}

pub fn large_output(folder: &Path) {
    const BYTES: u64 = 300_000_000;
    let config = format!(
        "[problems.zeros]\ncommand = ['head', '-c', '{BYTES}', '/dev/zero']
         timeout = '10m'\nmax_output = '1 GiB'"
    );
    let daemon = Daemon::start(folder, &config);
    fs::write(folder.join("input"), "x").unwrap();
    fs::rename(folder.join("input"), folder.join("inbox/a.zeros")).unwrap();
    let (result, started) = (folder.join("outbox/a.zeros.out"), Instant::now());
    while !result.exists() {
        assert!(started.elapsed() < Duration::from_secs(600), "no result came");
        std::thread::sleep(Duration::from_millis(10));
    }
    assert_eq!(result.metadata().unwrap().len(), BYTES);
    table::amount(
        "peak memory of the daemon while a program prints 300 MB",
        peak_memory(daemon.id()).unwrap(),
        " MiB",
        32.0,
    );
    fs::remove_file(result).unwrap();
}

pub fn small_behind_huge(folder: &Path) {
    let huge = tetris(1, 200, 5000, 4290);
    huge.save(&folder.join("huge"));
    rustix::fs::sync();
    let daemon = Daemon::start(folder, "threads = 1");
    let started = Instant::now();
    fs::rename(folder.join("huge"), folder.join("inbox/huge.tetris")).unwrap();
    std::thread::sleep(Duration::from_millis(20));
    let small = daemon.time_drop(0, &inputs::small(0));
    daemon.await_answer("huge.tetris", &huge.answer());
    table::compare(
        "a small file dropped behind a 4 GiB one, one thread",
        small,
        ("the large one", started.elapsed()),
        None,
    );
    fs::remove_file(folder.join("inbox/huge.tetris")).unwrap();
}
