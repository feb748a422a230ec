//! Several files as one job, and the other things that only a queue or a batch can do.

mod companions;
mod folders;
mod results;

use crate::harness::*;

#[test]
fn keep_refuses_what_needs_a_queue_and_says_what_to_do() {
    for keys in [
        "command = ['ls', '{input}']\ninput = 'folder'\npaths = ['a/*']",
        "command = ['ls', '{input}']\ninput = 'file'\nwith = ['{stem}.b']",
        "command = ['true']\noutput = 'none'",
        "command = ['cat']\nresult = '{date}.txt'",
    ] {
        let site = Site::with_config(&format!("[problems.own]\n{keys}"));
        assert_has(&site.run("watch --once").exits(2).stderr, "set `after = \"archive\"`");
        site.run("watch --once --after archive").exits(0);
        site.run("batch").exits(0);
        // What `config` prints is the same config.
        let printed = site.run("config").exits(0).stdout;
        site.write("config.toml", &printed);
        assert_eq!(site.run("config").exits(0).stdout, printed);
    }
}

#[test]
fn keys_that_cannot_work_are_refused() {
    let (file, folder) = (
        "command = ['ls', '{input}']\ninput = 'file'",
        "command = ['ls', '{input}']\ninput = 'folder'",
    );
    for (keys, message) in [
        (folder.into(), "needs `paths`"),
        (format!("{folder}\npaths = ['*']\nextensions = ['x']"), "chosen by `paths`"),
        (format!("{folder}\npaths = ['*']\nwith = ['{{stem}}.b']"), "has no companions"),
        (format!("{folder}\npaths = ['*']\nmarker = 'a/b'"), "the name of a file in the folder"),
        (format!("{file}\nmarker = 'DONE'"), "under [input]"),
        (format!("{file}\nwith = ['{{name}}']"), "and more text"),
        (format!("{file}\nwith = ['{{date}}.b']"), "and more text"),
        (format!("{file}\nwith = ['{{stem}}.b', '{{stem}}.b']"), "each once"),
        (format!("{file}\nwith = ['{{stem}}.tetris']"), "none would reach the problem `tetris`"),
        ("command = ['cat']\nwith = ['{stem}.b']".into(), "needs a `command` that has {input}"),
        ("command = ['cat']\nresult = '{day}.txt'".into(), "no other braces"),
    ] {
        let site = Site::with_config(&format!("[problems.own]\n{keys}"));
        assert_has(&site.run("config").exits(2).stderr, message);
    }
}
