//! A program's result as a folder: `output = "folder"`.

use std::fs;
use std::os::unix::fs::MetadataExt;

use crate::harness::*;

/// Each input is a script, which runs in the output folder.
fn with_scripts_as_inputs(config: &str) -> Site {
    let config = format!("{PATIENT}\nproblems.own.result = '{{stem}}'\n{config}");
    Site::with_file_program("folder", r#"set -e; site=$PWD; cd "$2"; . "$1""#, &config)
}

#[test]
fn the_folder_starts_empty_and_all_of_it_is_published() {
    for arguments in BATCH_AND_DAEMON {
        let site = with_scripts_as_inputs("");
        site.write(
            "inbox/sub/a.own",
            r#"test -z "$(ls -A)"; test "${2##*/}" = output
               mkdir -p deep/er hollow; echo 1 > top; echo 2 > deep/er/file; echo 3 > .hidden"#,
        );
        site.write("inbox/nothing.own", "true");
        site.run(arguments).exits(0);
        assert_eq!(site.files("outbox"), ["sub/a/.hidden", "sub/a/deep/er/file", "sub/a/top"]);
        assert_eq!(site.contents("outbox"), ["1\n", "2\n", "3\n"]);
        assert!(site.path("outbox/sub/a/hollow").is_dir() && site.path("outbox/nothing").is_dir());
    }
}

#[test]
fn nothing_of_it_is_visible_before_the_program_ends() {
    let site = with_scripts_as_inputs("");
    let daemon = site.watch();
    site.deliver("inbox/a.own", r#": > one; cd "$site"; : > half; await go; : > "$2/two""#);
    daemon.makes("half");
    daemon.settles();
    assert!(!site.exists("outbox/a"));
    site.write("go", "");
    daemon.makes("outbox/a");
    assert_eq!(site.files("outbox/a"), ["one", "two"]);
}

#[test]
fn a_later_result_or_failure_replaces_all_of_it() {
    for arguments in BATCH_AND_DAEMON {
        let site = with_scripts_as_inputs("");
        for (script, code, results) in [
            ("mkdir sub; : > sub/old; : > both", 0, &["a/both", "a/sub/old"][..]),
            (": > sub; : > both", 0, &["a/both", "a/sub"]),
            (": > half; false", 1, &["a.own.err"]),
            (": > again", 0, &["a/again"]),
        ] {
            site.deliver("inbox/a.own", script);
            site.run(arguments).exits(code);
            assert_eq!(site.files("outbox"), results, "{arguments}: {script}");
            assert_eq!(site.names("outbox").len(), 1, "{arguments}: {script}");
        }
    }
}

#[test]
fn a_reader_never_finds_it_missing_or_partial_while_it_is_replaced() {
    let site = with_scripts_as_inputs("");
    let version =
        |number| format!("for name in $(seq 20); do : > $name; done; echo {number} > version");
    let daemon = site.watch();
    site.deliver("inbox/a.own", version(0));
    daemon.gives("a/version", "0\n");
    let inode = || site.path("outbox/a").metadata().expect("the folder is missing").ino();
    for number in 1..6 {
        site.deliver("inbox/a.own", version(number));
        daemon.until("it is replaced", || {
            // Many looks, since a gap would be short.
            for _ in 0..200 {
                let (before, names, after) = (inode(), site.names("outbox/a"), inode());
                assert!(before != after || names.len() == 21, "{names:?}");
            }
            site.read("outbox/a/version") == Some(format!("{number}\n"))
        });
    }
}

#[test]
fn a_link_a_special_file_or_too_much_in_it_fails_the_input() {
    let cases = [
        ("link", "mkdir sub; : > sub/file; ln -s file sub/link"),
        ("link-out", r#"ln -s "$site/precious" link"#),
        ("pipe", "mkfifo pipe"),
        ("missing", r#"rmdir "$2""#),
        ("file", r#"rmdir "$2"; : > "$2""#),
        ("itself-a-link", r#"rmdir "$2"; ln -s "$site/precious" "$2""#),
        ("sum", "mkdir sub; head -c 40000 /dev/zero | tee one > sub/two"),
    ];
    for arguments in BATCH_AND_DAEMON {
        let site =
            with_scripts_as_inputs("output.format = 'json'\nproblems.own.max_output = '64 KiB'");
        site.write("precious/file", "kept");
        cases.iter().for_each(|(name, script)| site.write(format!("inbox/{name}.own"), script));
        site.run(arguments).exits(1);
        for (name, _) in cases {
            assert_eq!(site.failure_kind(&format!("{name}.own")), "command", "{name}");
        }
        assert_eq!(site.names("outbox").len(), cases.len());
        assert_eq!(site.files("precious"), ["file"]);
    }
}

#[test]
fn read_only_parts_as_archives_have_them_are_published_and_replaced() {
    let site = with_scripts_as_inputs("").unprivileged();
    for name in ["first", "second"] {
        let script = format!("mkdir sub; : > sub/{name}; chmod 400 sub/{name}; chmod 500 sub .");
        site.deliver("inbox/a.own", script);
        site.run("batch").exits(0);
        assert_eq!(site.files("outbox"), [format!("a/sub/{name}")]);
    }
}

#[test]
fn a_folder_that_is_no_result_is_never_replaced_or_removed() {
    for arguments in ["batch", "batch --force", "watch --once"] {
        let site = with_scripts_as_inputs("output.format = 'json'");
        for (name, script) in [("good", ": > new"), ("bad", "false")] {
            site.write(format!("outbox/{name}/mine"), "kept");
            site.write(format!("inbox/{name}.own"), script);
        }
        site.run(arguments).exits(1);
        assert_eq!(site.failure_kind("good.own"), "conflict");
        assert_eq!([site.files("outbox/good"), site.files("outbox/bad")], [["mine"]; 2]);
    }
}

#[test]
fn the_results_of_an_input_folder_of_the_same_name_are_safe() {
    let site = with_scripts_as_inputs("");
    let daemon = site.watch();
    site.deliver("inbox/a/b.tetris", TETRIS);
    daemon.gives("a/b.tetris.out", TETRIS_ANSWER);
    site.deliver("inbox/a.own", ": > new");
    daemon.makes("outbox/a.own.err");
    assert_eq!(site.files("outbox/a"), ["b.tetris.out"]);
}

#[test]
fn replacing_it_does_not_take_another_inputs_result_with_it() {
    let site = with_scripts_as_inputs("");
    site.write("inbox/a.own", ": > first");
    site.run("batch").exits(0);
    site.write("inbox/a/b.tetris", TETRIS);
    site.run("batch");
    let had_result = site.exists("outbox/a/b.tetris.out");
    site.deliver("inbox/a.own", ": > second");
    // Either of the two may be the one that fails.
    let run = site.run("batch --ignore b.tetris");
    assert_eq!(site.exists("outbox/a/b.tetris.out"), had_result, "{}", run.stdout);
}

#[test]
fn it_is_cached_like_any_result_and_comes_back_if_removed() {
    let site = with_scripts_as_inputs("");
    site.write("inbox/a.own", ": > file");
    for arguments in ["batch", "batch --resume", "watch --once"] {
        site.run(arguments).exits(0);
    }
    assert_eq!(site.runs().len(), 1);
    fs::remove_dir_all(site.path("outbox/a")).unwrap();
    assert_eq!(site.run("batch --dry-run --json").exits(0).counts(["written"]), [1]);
    assert_eq!(site.names("outbox"), [""; 0]);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("outbox"), ["a/file"]);
}

#[test]
fn its_input_is_retired_and_the_next_delivery_can_replace_it() {
    let site = with_scripts_as_inputs(
        "input.after = 'delete'\nwatch.linger = '0s'\noutput.existing = 'replace'",
    );
    for name in ["first", "second"] {
        site.deliver("inbox/a.own", format!("echo text > {name}"));
        site.run("watch --once").exits(0);
        assert_eq!(site.files("inbox"), [""; 0]);
        assert_eq!(site.files("outbox"), [format!("a/{name}")]);
    }
}

#[test]
fn solve_refuses_it() {
    let site = with_scripts_as_inputs("");
    site.write("inbox/a.own", ": > file");
    let run = site.run("solve inbox/a.own").exits(2);
    assert_has(&run.stderr, "folder");
    assert_eq!(run.stdout, "");
}

#[test]
fn a_folder_that_grows_too_deep_fails_as_such() {
    let site = with_scripts_as_inputs("");
    site.write("inbox/a.own", format!("mkdir -p {}; sleep 100", "d/".repeat(70)));
    site.run("batch").exits(1);
    assert_has(&site.read("outbox/a.own.err").unwrap(), "folders over 64 deep");
}
