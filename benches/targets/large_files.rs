//! Single large files, where the solvers set the pace.

use std::fs;
use std::path::Path;
use std::process::Stdio;
use std::time::{Duration, Instant};

use crate::bursts::ARCHIVING_AT_ONCE;
use crate::daemon::Daemon;
use crate::inputs::{self, Input, Recipe, blanks, blinds, fingers, tetris};
use crate::{command, medians, peak_memory, table, timed};

const MIB: usize = 1 << 20;

/// What is solved, with the highest ratio to `cat` that meets its target. A scale of 1 is 256 MiB.
type Case = (&'static str, Recipe, Option<f64>);

const USUAL: [Case; 3] = [
    ("`fingers`, one line", |scale| fingers(1, MIB, 256 * scale, " !"), Some(1.3)),
    ("`blinds`, 1,000 windows wide", |scale| blinds(1, 40, 1000, 268 * scale), Some(1.3)),
    ("`tetris`, 5,000 wide, dense", |scale| tetris(1, 200, 5000, 268 * scale), Some(2.5)),
];
const UNUSUAL: [Case; 10] = [
    ("`fingers`, CRLF lines", |scale| fingers(1, MIB, 252 * scale, "      \n").with_crlf(), None),
    ("`blinds`, CRLF", |scale| blinds(1, 40, 1000, 268 * scale).with_crlf(), None),
    ("`tetris`, CRLF", |scale| tetris(1, 200, 5000, 268 * scale).with_crlf(), None),
    ("`fingers`, one line with accents", |scale| fingers(1, MIB, 256 * scale, " čé"), None),
    ("`blinds`, 1 window wide", |scale| blinds(1, 29_959, 1, 256 * scale), Some(4.0)),
    ("`blinds`, 2 windows wide", |scale| blinds(1, 17_476, 2, 256 * scale), Some(4.0)),
    ("`blinds`, 199,999 windows wide", |scale| blinds(1, 1, 199_999, 54 * scale), Some(4.0)),
    ("`tetris`, 1 wide", |scale| tetris(1, MIB / 2, 1, 256 * scale), Some(4.0)),
    ("`tetris`, 10 wide", |scale| tetris(1, 95_325, 10, 256 * scale), Some(4.0)),
    ("`tetris`, 1,000,000 wide", |scale| tetris(1, 6, 1_000_000, 45 * scale), Some(4.0)),
];
const BLANKS: [(&str, &str); 4] = [
    ("LF", "\n"),
    ("CRLF", "\r\n"),
    ("spaces", " "),
    ("blanks and line ends of every kind", " \t\u{a0}\r\n\n \r"),
];

/// Saves `input`, and gives its path.
fn save(folder: &Path, stem: &str, input: &Input) -> String {
    let name = input.name(stem);
    input.save(&folder.join(&name));
    rustix::fs::sync();
    name
}

fn time_solve(folder: &Path, arguments: &str, input: &Input) -> Duration {
    let (took, answer) = timed(&mut command(folder, &format!("dropsolve solve {arguments}")));
    assert_eq!(answer, input.answer());
    took
}

fn time_cat(folder: &Path, name: &str) -> Duration {
    timed(command(folder, &format!("cat {name}")).stdout(Stdio::null())).0
}

pub fn solve(folder: &Path) {
    fs::create_dir(folder.join("inbox")).unwrap();
    let mut peak: f64 = 0.0;
    for (index, (what, make, target)) in USUAL.into_iter().chain(UNUSUAL).enumerate() {
        let input = make(2);
        let name = save(folder, "inbox/large", &input);
        let [solve, cat, alone] = medians(21, |_| {
            let (solve, cat) = (time_solve(folder, &name, &input), time_cat(folder, &name));
            [solve, cat, time_solve(folder, &format!("-j1 {name}"), &input)]
        });
        table::compare(&format!("`solve`, 512 MiB of {what}"), solve, ("`cat`", cat), target);

        let daemon = Daemon::start(folder, "watch.settle = '10ms'");
        daemon.await_answer(&input.name("large"), &input.answer());
        peak = peak.max(peak_memory(daemon.id()).unwrap());
        drop(daemon);
        fs::remove_file(folder.join(name)).unwrap();
        fs::remove_dir_all(folder.join("outbox")).unwrap();

        if index < USUAL.len() {
            table::compare("the same on one thread", alone, ("`cat`", cat), None);
            ten_times_the_bytes(folder, make);
        }
    }
    table::amount("peak memory of the daemon on any one of those", peak, " MiB", 32.0);
    nothing_but_blanks(folder);
}

pub fn archived(folder: &Path) {
    let config = format!(
        "{ARCHIVING_AT_ONCE}\ninput.archive = 'archive'
         [problems.piped]\ncommand = ['sh', '-c', 'cat | wc -c']
         [problems.copied]\ncommand = ['sh', '-c', 'cat $0 | wc -c', '{{input}}']"
    );
    let daemon = Daemon::start(folder, &config);
    // Gives the time until the file is archived, and moves it back.
    let deliver = |saved: &str, name: &str, answer: &str| {
        let (archived, started) = (folder.join("archive").join(name), Instant::now());
        fs::rename(folder.join(saved), folder.join("inbox").join(name)).unwrap();
        while !archived.exists() {
            assert!(started.elapsed() < Duration::from_secs(300), "{name} was not archived");
            std::thread::sleep(Duration::from_millis(1));
        }
        let took = started.elapsed();
        daemon.await_answer(name, answer);
        daemon.await_no_jobs();
        fs::rename(archived, folder.join(saved)).unwrap();
        took
    };
    for (what, make, _) in USUAL {
        let input = make(2);
        let saved = save(folder, "large", &input);
        let [ours, cat] = medians(21, |round| {
            [deliver(&saved, &input.name(round), &input.answer()), time_cat(folder, &saved)]
        });
        let work = format!("512 MiB of {what}, moved in under `archive`, until it is archived");
        table::compare(&work, ours, ("`cat`", cat), Some(2.0));
        fs::rename(folder.join(saved), folder.join("last")).unwrap();
    }
    let size = folder.join("last").metadata().unwrap().len();
    for (name, how) in [("a.piped", "on standard input"), ("a.copied", "as `{input}`")] {
        let before = daemon.bytes_read();
        deliver("last", name, &format!("{size}\n"));
        let work =
            format!("bytes of such a file that the daemon reads, if a program gets it {how}");
        // `cat` and `wc` each read all of it.
        let read = daemon.bytes_read() - before - 2 * size;
        table::amount(&work, read as f64 / size as f64, "×", 1.1);
    }
    fs::remove_file(folder.join("last")).unwrap();
}

fn ten_times_the_bytes(folder: &Path, make: Recipe) {
    let [larger, small] = time_in_turns(folder, [&make(10), &make(1)]);
    table::compare("the same, 2.5 GiB", larger, ("ten times 256 MiB", small * 10), Some(1.3));
}

fn nothing_but_blanks(folder: &Path) {
    let text = fingers(1, MIB, 512, " !");
    for (what, pattern) in BLANKS {
        let [blank, text] = time_in_turns(folder, [&blanks(pattern, 512), &text]);
        let work = format!("`solve`, 512 MiB of {what}");
        table::compare(&work, blank, ("as much text", text), Some(3.0));
    }
}

fn time_in_turns(folder: &Path, inputs: [&Input; 2]) -> [Duration; 2] {
    let saved =
        [0, 1].map(|index| (save(folder, &index.to_string(), inputs[index]), inputs[index]));
    let times =
        medians(21, |_| saved.each_ref().map(|(name, input)| time_solve(folder, name, input)));
    saved.iter().for_each(|(name, _)| fs::remove_file(folder.join(name)).unwrap());
    times
}

pub fn large_output(folder: &Path) {
    ["keep", "archive"]
        .into_iter()
        .for_each(|after| large_output_under(&folder.join(after), after));
}

fn large_output_under(folder: &Path, after: &str) {
    const BYTES: u64 = 300_000_000;
    let config = format!(
        "input.after = '{after}'
         [problems.zeros]\ncommand = ['head', '-c', '{BYTES}', '/dev/zero']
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
        &format!("peak memory of the daemon while a program prints 300 MB, under `{after}`"),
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
