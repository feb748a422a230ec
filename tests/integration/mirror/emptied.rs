//! An input that has been emptied loses its result.

use crate::harness::*;

/// Nothing but its header tells the problem of `by-header.txt`, and so the name of its result.
const INPUTS: [(&str, &str); 4] = [
    ("a.fingers", FINGERS),
    ("bad.tetris", BAD_TETRIS),
    ("by-header.txt", "# problem: own\ntext\n"),
    ("sub/b.own", "text\n"),
];

fn answered_site() -> Site {
    let config = format!("{PATIENT}\nproblems.own.result = '{{stem}}.pages'");
    let site = Site::with_file_program("folder", r#"cp "$1" "$2/copy""#, &config);
    INPUTS.iter().for_each(|(name, text)| site.write(format!("inbox/{name}"), text));
    site.run("watch --once").exits(1);
    assert_eq!(site.files("outbox").len(), INPUTS.len());
    site
}

#[test]
fn under_a_running_daemon_until_it_is_filled_again() {
    let site = answered_site();
    let daemon = site.watch();
    daemon.settles();
    INPUTS.iter().for_each(|(name, _)| site.write(format!("inbox/{name}"), ""));
    daemon.until("no result is left", || site.files("outbox").is_empty());
    site.write("inbox/a.fingers", FINGERS);
    daemon.gives("a.fingers.out", FINGERS_ANSWER);
}

#[test]
fn while_no_daemon_runs() {
    let site = answered_site();
    INPUTS.iter().for_each(|(name, _)| site.deliver(format!("inbox/{name}"), ""));
    site.run("watch --once");
    assert_eq!(site.files("outbox"), [""; 0]);
}

#[test]
fn but_no_other_input_does() {
    let site = answered_site();
    site.write("inbox/by-header.own", "");
    site.run("watch --once");
    assert_eq!(site.files("outbox").len(), INPUTS.len());
}
