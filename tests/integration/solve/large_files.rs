//! Files that are solved in slices. A pipe never is, so it shows what the result must be.

use std::fs::File;
use std::io::{Seek, SeekFrom};

use crate::harness::*;

/// What `-v` logs for a file of which any part was solved in slices.
const IN_SLICES: &str = "in slices";

/// An input of about 5 MB, its problem, and its answer.
struct Large {
    problem: &'static str,
    text: String,
    answer: String,
}

fn text() -> Large {
    let answer = "1200000 600000 0 0 0 0 0 0\n".into();
    Large { problem: "fingers", text: "qé€Aw\n".repeat(600_000), answer }
}

fn building(floors: usize, pairs: usize) -> Large {
    let row = |pair: &str| pair.repeat(pairs) + "#\n";
    let frame = row("##########");
    let floor = row("#****#****") + &row("#....#****").repeat(3) + &frame;
    let text = format!("{floors} {}\n{frame}{}", 2 * pairs, floor.repeat(floors));
    Large { problem: "blinds", text, answer: format!("0 {0} 0 0 {0}\n", floors * pairs) }
}

/// Blocks of seven rows and seven columns, so that the edges of slices cut them everywhere.
fn board(down: usize, across: usize) -> Large {
    let block = ["aab.ccc", "aab..c.", "..b.d..", "..b.d..", "ee..dd.", ".ee....", "......."];
    let rows: String = block.iter().map(|row| row.repeat(across) + "\n").collect();
    let text = format!("{} {}\n{}", 7 * down, 7 * across, rows.repeat(down));
    Large { problem: "tetris", text, answer: format!("{0} {0} {0} {0} {0}\n", down * across) }
}

fn one_of_each() -> [Large; 3] {
    [text(), building(1000, 100), board(1000, 100)]
}

#[test]
fn every_shape_and_line_end_gives_the_answer() {
    let site = Site::new();
    let unusual = [building(80_000, 1), building(9, 12_000), board(80_000, 1), board(12, 8000)];
    let inputs = one_of_each().into_iter().chain(unusual);
    for (input, line_end) in inputs.zip(["\n", "\r\n", " \r"].into_iter().cycle()) {
        site.write("a", format!("\u{feff}{}\x1a", input.text.replace('\n', line_end)));
        let run = site.run(&format!("solve -v -j3 --problem {} a", input.problem)).exits(0);
        assert_eq!(run.stdout, input.answer);
        assert_has(&run.stderr, "in slices, on up to 3 threads");
    }
}

#[test]
fn an_error_is_the_one_that_a_pipe_gives() {
    let site = Site::new();
    for Large { problem, text, .. } in one_of_each() {
        let arguments = format!("solve --format json --problem {problem}");
        let mut bytes = text.into_bytes();
        // The second flaw comes first in the file.
        for at in [bytes.len() - 2, bytes.len() / 2] {
            bytes[at] = 0;
            site.write("a", &bytes);
            let file = File::open(site.path("a")).unwrap();
            let split = Run::from(site.command(&arguments).stdin(file).output().unwrap());
            assert_eq!(split.exits(1).json(), site.pipe(&arguments, &bytes).exits(1).json());
        }
    }
}

#[test]
fn standard_input_is_solved_from_its_offset_to_its_end() {
    let (site, input, before) = (Site::new(), board(1000, 100), "not\0this\n");
    site.write("a", before.to_owned() + &input.text);
    let mut file = File::open(site.path("a")).unwrap();
    file.seek(SeekFrom::Start(before.len() as u64)).unwrap();
    let run =
        Run::from(site.command("solve -v").stdin(file.try_clone().unwrap()).output().unwrap());
    assert_eq!(run.stdout, input.answer);
    assert_has(&run.stderr, IN_SLICES);
    assert_eq!(file.stream_position().unwrap(), file.metadata().unwrap().len());
}

#[test]
fn the_largest_size_holds_for_standard_input() {
    let input = text();
    for (max_size, exit) in [(input.text.len(), 0), (input.text.len() - 1, 1)] {
        let site = Site::with_config(&format!("input.max_size = '{max_size} B'"));
        site.write("a", &input.text);
        let mut command = site.command("solve --problem fingers");
        let run = Run::from(command.stdin(File::open(site.path("a")).unwrap()).output().unwrap());
        assert_eq!(run.exits(exit).stderr.contains("larger than input.max_size"), exit == 1);
    }
}

#[test]
fn a_file_that_must_be_decoded_is_read_in_order() {
    let site = Site::new();
    // After each `q` comes a character whose second byte is `A`.
    site.write("wide.fingers", [&b"\xff\xfe"[..], &b"q\0\x30\x41".repeat(1_200_000)].concat());
    site.write("japanese.fingers", b"q\x83\x41".repeat(1_500_000));
    assert_eq!(site.run("solve wide.fingers").stdout, "1200000 0 0 0 0 0 0 0\n");
    let run = site.run("solve --encoding shift_jis japanese.fingers");
    assert_eq!(run.stdout, "1500000 0 0 0 0 0 0 0\n");
}

#[test]
fn batch_check_and_the_daemon_split_too() {
    let inputs = one_of_each();
    for command in ["batch", "check inbox", "watch --once"] {
        let site = Site::with_config("watch.settle = '10ms'\nwatch.metrics = 'metrics.prom'");
        for Large { problem, text, answer } in &inputs {
            site.write(format!("inbox/a.{problem}"), text);
            if command.starts_with("check") {
                site.write(format!("inbox/a.{problem}.out"), answer);
            }
        }
        let run = site.run(&format!("{command} -v -j2")).exits(0);
        assert_eq!(run.stderr.matches("in slices, on up to 2 threads").count(), 3, "{command}");
        for Large { problem, answer, .. } in inputs.iter().filter(|_| !command.starts_with("check"))
        {
            assert_eq!(site.read(format!("outbox/a.{problem}.out")).as_ref(), Some(answer));
        }
        if command.starts_with("watch") {
            let bytes: usize = inputs.iter().map(|input| input.text.len()).sum();
            let series = site
                .lines("metrics.prom")
                .into_iter()
                .find(|it| it.starts_with("dropsolve_read_bytes"));
            assert!(series.unwrap().ends_with(&format!("}} {bytes}")));
        }
    }
}

#[test]
fn a_job_is_solved_in_slices_too() {
    let (site, input) = (Site::with_config(&queue_config("archive", "")), board(1000, 100));
    site.write("inbox/a.tetris", &input.text);
    let run = site.run("watch --once -v").exits(0);
    assert_has(&run.stderr, IN_SLICES);
    assert_eq!(site.read("outbox/a.tetris.out"), Some(input.answer));
    assert!(site.contents("inbox/.done") == [input.text]);
}
