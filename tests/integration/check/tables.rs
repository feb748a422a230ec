//! `--table`, in `batch` and in `check`.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;

use serde_json::{Value, json};

use super::site_with;
use crate::harness::*;

/// The cells of these columns, joined by `|`, for each row.
fn csv_rows(site: &Site, name: &str, columns: &[&str]) -> Vec<String> {
    let mut table = csv::Reader::from_path(site.path(name)).unwrap();
    let rows = table.deserialize().map(|row| {
        let row: BTreeMap<String, String> = row.unwrap();
        columns.iter().map(|&column| &*row[column]).collect::<Vec<_>>().join("|")
    });
    rows.collect()
}

fn json_rows(site: &Site, name: &str) -> Vec<Value> {
    site.lines(name).iter().map(|line| serde_json::from_str(line).unwrap()).collect()
}

#[test]
fn batch_gives_each_input_a_row_in_path_order_also_in_a_dry_run() {
    let site = site_with(&["z.fingers=q"]);
    site.write("t/=cmd().fingers", FINGERS);
    site.write("t/b/bad.tetris", BAD_TETRIS);
    site.write(OsStr::from_bytes(b"t/c,\"\n\xff.tetris"), TETRIS);
    site.link("t/link", "z.fingers");
    let columns = ["input", "status", "answer", "error_kind", "note"];
    let rows = [
        "'=cmd().fingers|written|'4 2 0 0 0 0 0 0||",
        "'b/bad.tetris|failed||malformed|",
        "'c,\"\\n\\xff.tetris|written|'1 1 1 1 1||",
        "'link|skipped|||'it is a symbolic link",
        "'z.fingers|written|'1 0 0 0 0 0 0 0||",
    ];
    site.run("batch t --out done --dry-run --table rows.csv").exits(1);
    assert_eq!(csv_rows(&site, "rows.csv", &columns), rows);
    assert_eq!(csv_rows(&site, "rows.csv", &["result"]), [""; 5]);
    site.run("batch t --out done --table rows.csv").exits(1);
    assert_eq!(csv_rows(&site, "rows.csv", &columns), rows);

    site.write("t/z.fingers", "w");
    site.run("batch t --out done --table rows.jsonl").exits(1);
    let rows = json_rows(&site, "rows.jsonl");
    assert_eq!(
        (&rows[0]["input"], &rows[0]["status"]),
        (&json!("=cmd().fingers"), &json!("unchanged"))
    );
    assert_eq!((&rows[0]["bytes"], &rows[0]["counts"]["left_pinky"]), (&json!(8), &json!(4)));
    assert_eq!(site.read(rows[0]["result"].as_str().unwrap()).unwrap(), FINGERS_ANSWER);
    assert_eq!(rows[1]["error"]["line"], 2);
    assert_eq!(
        rows[3],
        json!({"input": "link", "status": "skipped", "note": "it is a symbolic link"})
    );
    assert_eq!(rows[4]["note"], "changed: was 1 0 0 0 0 0 0 0");
}

#[test]
fn check_adds_the_expected_answer() {
    let long = format!("4.ans={}", "é".repeat(5000));
    let site = site_with(&[
        "1.in=echo 1 2; echo note >&2",
        "1.ans=\u{feff}1\r\n2\r\n",
        "2.in=exit 1",
        "3.in=echo 1",
        "4.in=",
        &long,
    ]);
    site.write("t/2.ans", "=1+1");
    site.run("check t --table rows.CSV -- sh").exits(1);
    let rows =
        csv_rows(&site, "rows.CSV", &["input", "status", "expected", "error_cause", "stderr"]);
    assert_eq!(
        rows[..3],
        ["'1.in|matched|'1\n2||'note", "'2.in|failed|'=1+1|exit|", "'3.in|missing|||"]
    );
    assert_eq!(rows[3], format!("'4.in|differed|'{}…||", "é".repeat(512)));
    site.run("check t --table rows.jsonl -- sh").exits(1);
    assert_eq!(json_rows(&site, "rows.jsonl")[1]["expected"], "=1+1");
}

#[test]
fn it_is_no_input_and_replaces_none() {
    for (command, table) in [("batch t --out done", "t/rows.csv"), ("check t", "t/rows.jsonl")] {
        let site = site_with(&["a.fingers=q", "a.fingers.out=1 0 0 0 0 0 0 0"]);
        for _ in 0..2 {
            assert_eq!(
                site.run(&format!("{command} --table {table} --json")).exits(0).counts(["total"]),
                [1]
            );
        }
        assert_eq!(site.names("t").len(), 3);
        site.write(table, "orders");
        assert_has(
            &site.run(&format!("{command} --table {table}")).exits(2).stderr,
            "would replace an input",
        );
        assert_eq!(site.read(table).unwrap(), "orders");
    }
}

#[test]
fn neither_it_nor_the_report_replaces_an_answer() {
    let site = site_with(&["input/1.csv=1", "output/1.csv=1"]);
    for flags in
        ["--table t/output/1.csv", "--report t/output/1.csv", "--table x.csv --report x.csv"]
    {
        site.run(&format!("check t/input {flags} -- cat")).exits(2);
    }
    (0..2).for_each(|_| _ = site.run("check t/input --report t/input/page.html -- cat").exits(0));
}

#[test]
fn one_among_the_answers_is_no_answer() {
    let site = site_with(&["i/1.csv=1", "o/1.csv=1"]);
    (0..2).for_each(|_| _ = site.run("check t/i --answers t/o --table t/o/t.csv -- cat").exits(0));
}

#[test]
fn a_bad_name_is_refused_before_the_run() {
    let site = site_with(&["a.fingers=q"]);
    for (table, words) in
        [("rows.xlsx", ".csv or .jsonl"), ("nowhere/rows.csv", "cannot write the table")]
    {
        assert_has(
            &site.run(&format!("batch t --out done --table {table}")).exits(2).stderr,
            words,
        );
        assert!(!site.exists("done"));
    }
}

#[test]
#[ignore = "needs Gnumeric"]
fn a_spreadsheet_shows_text_as_it_is_wherever_it_ends_cells() {
    let site = Site::new();
    let mut texts =
        ["true", "Jan 5", "1e5", "$5", "(5)", "5 pm", "MARCH1", "007", "1.jan", "=1+1", "'a", "5%"];
    texts.sort_unstable();
    for text in texts {
        [text, &format!("{text}.out")]
            .iter()
            .for_each(|name| site.write(format!("t/{name}"), text));
    }
    site.run("check t --table rows.csv -- cat").exits(0);
    tool(site.other_command("ssconvert").args(["rows.csv", "back.csv"]));
    let shown = csv_rows(&site, "back.csv", &["input", "expected"]);
    assert_eq!(shown, texts.map(|text| format!("{text}|{text}")));

    // Gnumeric guesses the separator, so it gets the pieces between semicolons one on each line.
    site.write("u/a;=6*7;.in", "x");
    site.write("u/a;=6*7;.ans", "x\n=6*7;y; =6*7");
    site.run("check u --table rows.csv -- cat").exits(1);
    let pieces = site.read("rows.csv").unwrap().replace(['"', ',', '\r'], "").replace(';', "\n");
    site.write("pieces.csv", pieces);
    tool(site.other_command("ssconvert").args(["pieces.csv", "back.csv"]));
    let shown = site.lines("back.csv");
    assert!(shown.iter().any(|cell| cell == "=6*7") && !shown.contains(&"42".into()), "{shown:?}");
}

#[test]
#[ignore = "needs root"]
fn on_a_full_disk_the_earlier_table_stays_whole() {
    let site = Site::new();
    (0..500).for_each(|number| site.write(format!("inbox/{number}.fingers"), FINGERS));
    site.make_folder("small");
    let script = "mount -t tmpfs -o size=16k none small; echo earlier >small/rows.csv
        $DROPSOLVE batch --dry-run --table small/rows.csv 2>&1 || echo status $?; cat small/rows.csv; ls -A small";
    let said = tool(
        site.other_command("unshare")
            .args(["-m", "sh", "-ec", script])
            .env("DROPSOLVE", env!("CARGO_BIN_EXE_dropsolve")),
    );
    assert_has(&said, "cannot write the table small/rows.csv: No space left");
    assert!(said.ends_with("status 2\nearlier\nrows.csv\n"), "{said}");
}
