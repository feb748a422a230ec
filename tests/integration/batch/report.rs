//! `--report FILE.html`

use std::fs;
use std::os::unix::fs::MetadataExt;
use std::process::Stdio;

use serde_json::{Value, json};

use crate::harness::{
    BAD_TETRIS, BLINDS, BLINDS_ANSWER, FINGERS, Run, Site, TETRIS, assert_has, tool, wait_until,
};

const HOSTILE: &str = "<img src=x onerror=a()>.tetris";

/// Checks a tree with one input of each status, and returns the page.
fn check_mixed_tree(site: &Site) -> String {
    for (name, content) in [
        ("a.blinds", BLINDS),
        ("a.blinds.out", BLINDS_ANSWER),
        ("b.fingers", "u\n"),
        ("b.fingers.out", "0 0 0 0 1 0 0 0\n"),
        ("c.tetris", TETRIS),
        ("d.tetris", "1 3\n<b>\n"),
        (HOSTILE, BAD_TETRIS),
    ] {
        site.write(format!("<i>/{name}"), content);
    }
    site.run("check <i> --report page.html").exits(1);
    page(site)
}

fn page(site: &Site) -> String {
    site.read("page.html").expect("the page is written")
}

fn table_rows(page: &str) -> Vec<&str> {
    page.lines().filter(|line| line.starts_with("<tr class")).collect()
}

#[test]
fn troubles_come_first_with_their_messages_and_pictures() {
    let page = check_mixed_tree(&Site::new());
    let mut rest = page.as_str();
    for part in [
        "default-src 'none'",
        "<dt>total</dt><dd>5</dd>",
        "2 failed, 1 missing",
        "1 of these would match with <code>--problem strojopis</code>",
        "line 2, column 1: expected one of the shapes",
        "<samp>aa\n^</samp>",
        "hint: cells of one colour",
        "<path class=\"fault\"",
        "right_index: expected 1, got 0",
        "The input as a keyboard",
        "Some answers",
        "<path class=\"blind\"",
        "<tr class=\"failed\">",
        "<tr class=\"differed\">",
        "<tr class=\"missing\">",
        "<tr class=\"matched\">",
    ] {
        assert_has(rest, part);
        rest = rest.split_once(part).unwrap().1;
    }
}

#[test]
fn it_opens_with_a_cell_for_each_test_that_leads_to_its_card_or_row() {
    let site = Site::new();
    for number in 1..=30 {
        site.write(format!("t/{number}.in"), "1");
        site.write(format!("t/{number}.ans"), (number % 2).to_string());
    }
    site.run("check t --report page.html -- cat").exits(1);
    let page = page(&site);
    let cells: Vec<_> = page.split_once("<dl").unwrap().0.split("<a class=").skip(1).collect();
    assert_eq!(cells.len(), 30);
    for (number, cell) in (1..).zip(cells) {
        let status = ["differed", "matched"][number % 2];
        assert_has(cell, &format!("title=\"{number}.in: {status}\""));
        let id = cell.split_once("href=\"#").unwrap().1.split_once('"').unwrap().0;
        let target = page.split_once(&format!(" id=\"{id}\"")).unwrap().1;
        assert!(target.split_once(".in<").unwrap().0.ends_with(&format!(">{number}")), "{id}");
    }
}

#[test]
fn messages_have_code_in_place_of_backticks_and_each_hint_comes_once() {
    let site = Site::new();
    for (name, content) in [("a", BAD_TETRIS), ("b", BAD_TETRIS), ("c", "1 3\n<b>\n")] {
        site.write(format!("inbox/{name}.tetris"), content);
    }
    site.run("batch --report page.html").exits(1);
    let page = page(&site);
    let body = page.split_once("<script>").unwrap().0;
    assert_has(body, "<code>&lt;</code>");
    assert!(!body.contains('`'), "{body}");
    assert_eq!(body.matches("hint: cells of one colour").count(), 1);
}

#[test]
fn names_and_content_are_escaped() {
    let page = check_mixed_tree(&Site::new());
    assert_has(&page, "&lt;img src=x onerror=a()&gt;.tetris");
    assert_has(&page, "<samp>&lt;b&gt;");
    assert!(!page.contains("<img") && !page.contains("check <i>"));
}

#[test]
fn a_dry_run_says_so_and_shows_changed_results_first() {
    let site = Site::new();
    site.write("inbox/z.fingers", FINGERS);
    site.run("batch --report page.html").exits(0);
    let inode = || fs::metadata(site.path("page.html")).unwrap().ino();
    let first_inode = inode();

    site.write("inbox/a.fingers", FINGERS);
    site.write("inbox/z.fingers", "q\n");
    site.run("batch --dry-run --report page.html").exits(0);
    let page = page(&site);
    assert_has(&page, "a dry run, so nothing was written");
    assert_has(table_rows(&page)[0], "1 0 0 0 0 0 0 0 <small>changed: was 4 2 0 0 0 0 0 0");
    assert_ne!(inode(), first_inode, "the page is replaced, not rewritten in place");
}

#[test]
fn an_unwritable_path_is_refused_before_the_run() {
    let site = Site::new().unprivileged();
    site.write("inbox/a.fingers", FINGERS);
    site.make_folder("locked");
    site.set_mode("locked", 0o555);
    for path in ["nowhere/page.html", "locked/page.html", "inbox", &"n".repeat(300)] {
        let run = site.run(&format!("batch --report {path}")).exits(2);
        assert_has(&run.stderr, &format!("cannot write the report {path}"));
        assert!(!site.exists("outbox"));
    }
}

#[test]
fn an_interrupted_run_still_gets_its_page() {
    let site = Site::new();
    site.write("inbox/a.in", "");
    site.write("slow.sh", "touch started; sleep 60");
    let mut command = site.command("batch --report page.html -- sh slow.sh");
    let child = command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    wait_until("the program runs", || site.exists("started"));
    let pid = rustix::process::Pid::from_child(&child);
    rustix::process::kill_process(pid, rustix::process::Signal::TERM).unwrap();
    Run::from(child.wait_with_output().unwrap()).exits(143);
    assert_has(&page(&site), "The run was interrupted");
}

#[test]
fn an_input_that_changed_after_its_verdict_is_not_drawn() {
    let site = Site::with_config("[problems.edit]\ncommand = ['sh', 'edit.sh']\n");
    site.write(
        "edit.sh",
        "until [ -e outbox/a.tetris.out ]; do sleep 0.1; done; sleep 0.1; echo x >inbox/a.tetris",
    );
    site.write("inbox/a.tetris", TETRIS);
    site.write("inbox/b.edit", "");
    site.run("batch --report page.html").exits(0);
    assert_has(&page(&site), "no picture: the file has changed");
}

#[test]
fn the_page_stays_small_whatever_the_names_and_says_what_it_left_out() {
    let site = Site::new();
    // Each quote takes six bytes in HTML, so all these rows would take 7 MB.
    let folder = format!("inbox{}", format!("/{}", "\"".repeat(255)).repeat(8));
    for number in 0..500 {
        site.write(format!("{folder}/{number:\"<248}.tetris"), BAD_TETRIS);
    }
    site.write("inbox/z.fingers", FINGERS);
    let pages = [1, 4].map(|threads| {
        site.run(&format!("check inbox -j {threads} --report page.html")).exits(1);
        page(&site)
    });
    let rows = table_rows(&pages[0]);
    assert!(pages[0].len() < 1_000_000);
    assert_has(&pages[0], &format!("{} of the 500 failed files", 500 - (rows.len() - 1)));
    assert_has(&pages[0], "the first 12 of 500");
    assert_has(rows.last().unwrap(), "z.fingers");
    assert_eq!(rows, table_rows(&pages[1]));
}

/// Uses the page in a frame as a reader would, and leaves what it saw in its own body.
const DRIVER: &str = r#"<!doctype html>
<iframe src="page.html" height="800" onload="drive(this)"></iframe>
<script>
function drive(frame) {
  const page = frame.contentDocument;
  const filtered = (text, status) => {
    for (const [id, value] of Object.entries({ text, status })) {
      page.getElementById(id).value = value;
      page.getElementById(id).dispatchEvent(new Event("input"));
    }
    const shown = [...page.querySelectorAll("tbody tr")].filter(row => row.checkVisibility());
    return shown.map(row => row.cells[1].textContent);
  };
  const overflows = width => {
    frame.width = width;
    return page.documentElement.scrollWidth > page.documentElement.clientWidth;
  };
  const seen = {
    overflows: [1280, 360].map(overflows),
    images: page.images.length,
    card: page.querySelector("article code").textContent,
    by_text: filtered("ONERROR", ""),
    by_status: filtered("", "differed"),
    by_both: filtered("d.tetris", "failed"),
    unfiltered: filtered("", "").length,
  };
  document.body.innerHTML = '<script type="application/json" id="seen">';
  document.getElementById("seen").textContent = JSON.stringify(seen);
}
</script>"#;

#[test]
#[ignore = "needs chromium"]
fn in_a_browser_a_hostile_name_is_text_and_the_filter_works() {
    let site = Site::new();
    check_mixed_tree(&site);
    site.write("driver.html", DRIVER);
    let flags = "--headless --disable-gpu --disable-quic --no-first-run --disable-sync \
                 --disable-background-networking --disable-component-update \
                 --allow-file-access-from-files --user-data-dir=profile --dump-dom";
    let dom = tool(
        site.other_command("chromium")
            .args(flags.split_whitespace())
            .args(rustix::process::geteuid().is_root().then_some("--no-sandbox"))
            .arg(format!("file://{}", site.path("driver.html").display())),
    );
    let seen = dom.split_once("id=\"seen\">").and_then(|(_, rest)| rest.split_once("</script>"));
    let seen: Value = serde_json::from_str(seen.expect(&dom).0).expect(&dom);
    let expected = json!({
        "overflows": [false, false],
        "images": 0,
        "card": HOSTILE,
        "by_text": [HOSTILE],
        "by_status": ["b.fingers"],
        "by_both": ["d.tetris"],
        "unfiltered": 5,
    });
    assert_eq!(seen, expected);
}
