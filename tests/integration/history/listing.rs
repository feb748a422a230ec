//! `dropsolve history`

use std::fs;

use super::*;

fn inputs(site: &Site, arguments: &str) -> Vec<String> {
    let mut command = site.command("history --format json");
    command.args(arguments.split('|').filter(|word| !word.is_empty())).env("TZ", "XXX-9");
    column(&json_lines(&tool(&mut command)), "input")
}

#[test]
fn a_glob_takes_an_input_by_any_of_its_names() {
    let site = Site::with_config(&queue_config("archive", ""));
    for input in [("day/Orders.fingers", FINGERS), ("b.tetris", BAD_TETRIS)] {
        process(&site, &[input]);
        process(&site, &[input]);
    }
    for (arguments, expected) in [
        ("orders.*", &["day/Orders.fingers"; 2][..]),
        ("day", &["day/Orders.fingers"; 2]),
        ("orders.1.fingers", &["day/Orders.fingers"]),
        ("inbox/.done/day/Orders.1.fingers", &["day/Orders.fingers"]),
        ("*.err", &["b.tetris"; 2]),
        ("--failed", &["b.tetris"; 2]),
        ("--failed|*.fingers", &[]),
        ("outbox", &[]),
    ] {
        assert_eq!(inputs(&site, arguments), expected, "{arguments}");
    }
    assert_has(&site.run("history x").exits(0).stderr, "no record");
    site.run("history --outbox typo").exits(2);
    site.run("retry --inbox typo").exits(2);
    assert_has(&site.run("history [a").exits(2).stderr, "[a");
}

#[test]
fn since_takes_an_age_or_a_local_time() {
    let site = Site::new();
    process(&site, &[("old.tetris", TETRIS)]);
    let (path, time) = (&segments(&site)[0], &column(&records(&site), "time")[0]);
    let edited = fs::read_to_string(path).unwrap().replace(time, "2020-03-30T20:00:00.000Z");
    fs::write(path, edited).unwrap();
    process(&site, &[("new.tetris", TETRIS)]);
    for (since, count) in [
        ("2d", 1),
        ("9999999999years", 2),
        ("2020-03-31", 2),
        ("2020-04-01", 1),
        ("2020-03-31 05:00", 2),
        ("2020-03-31T05:00:01", 1),
        ("2020-03-30T20:00:01Z", 1),
        ("2020-03-30T21:00:00+02:00", 2),
        ("2999-01-01", 0),
    ] {
        assert_eq!(inputs(&site, &format!("--since|{since}")).len(), count, "{since}");
    }
    assert_has(&site.run("history --since tuesday").exits(2).stderr, "expected an age");
    assert_eq!(
        tool(site.command("history old.*").env("TZ", "XXX-9")),
        "2020-03-31 05:00:00  solved  old.tetris: tetris: 1 1 1 1 1; result outbox/old.tetris.out\n"
    );
}

#[test]
fn names_stay_text_in_a_terminal_and_in_a_spreadsheet() {
    let site = Site::with_config("watch.settle = '10ms'");
    let names = ["=cmd().fingers", "a,\"b\";č.fingers", "two\nlines\x1b[2J.fingers", "007"];
    names.iter().for_each(|name| process(&site, &[(name, FINGERS)]));
    assert_eq!(column(&records(&site), "input"), names);
    let text = site.run("history").exits(0).stdout;
    assert!(text.lines().count() == 4 && !text.contains('\x1b'), "{text}");

    let table = site.run("history --format csv").exits(0).stdout;
    let mut table = csv::Reader::from_reader(table.strip_prefix('\u{feff}').unwrap().as_bytes());
    let answer = table.headers().unwrap().iter().position(|name| name == "answer").unwrap();
    let rows: Vec<_> = table.records().map(Result::unwrap).collect();
    let shown = ["'=cmd().fingers", "'a,\"b\";č.fingers", "'two\\nlines\\x1b[2J.fingers", "'007"];
    assert_eq!(Vec::from_iter(rows.iter().map(|row| &row[0])), shown);
    assert!(rows.iter().all(|row| row[answer] == format!("'{}", FINGERS_ANSWER.trim_end())));
}

#[test]
fn a_closed_pipe_ends_it_quietly() {
    let site = Site::new();
    (0..1000).for_each(|number| site.write(format!("inbox/{number}.fingers"), FINGERS));
    process(&site, &[]);
    for format in ["text", "json", "csv"] {
        let script =
            format!("{{ $DROPSOLVE history --format {format} 2>&1; echo $? >&2; }} | true");
        assert_eq!(Run::from(site.shell(&script).output().unwrap()).stderr, "0\n");
    }
}
