//! A program's result as a file: `output = "file"`, and standard output that is large.

use std::os::unix::fs::MetadataExt;

use crate::harness::*;

const COPY: &str = r#"cp "$1" "$2""#;

#[test]
fn the_file_is_the_result_and_standard_output_is_not() {
    for arguments in BATCH_AND_DAEMON {
        let script = r#"test ! -e "$2" && echo chatter && tr -d x < "$1" > "$2""#;
        let site = Site::with_file_program("file", script, PATIENT);
        site.write("inbox/sub/a.own", "one\0\r\n");
        site.write("inbox/empty.own", "x");
        site.run(arguments).exits(0);
        assert_eq!(site.files("outbox"), ["empty.own.out", "sub/a.own.out"]);
        assert_eq!(site.contents("outbox"), ["", "one\0\r\n"]);
    }
}

#[test]
fn the_old_result_stays_until_the_new_one_is_whole() {
    for arguments in BATCH_AND_DAEMON {
        let script = r#"printf 'first ' > "$2"; : > half; await go; cat "$1" >> "$2""#;
        let site = Site::with_file_program("file", script, PATIENT);
        site.write("outbox/a.own.out", "old");
        site.write_in_order([("outbox/.clock", ""), ("inbox/a.own", "new")]);
        let mut process = site.start(arguments);
        process.makes("half");
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "old");
        let opened_before = std::fs::File::open(site.path("outbox/a.own.out")).unwrap();
        site.write("go", "");
        assert_eq!(process.ends(), Some(0));
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "first new");
        assert_eq!(std::io::read_to_string(opened_before).unwrap(), "old");
    }
}

#[test]
fn a_bad_output_fails_the_input() {
    let config = format!("{PATIENT}\noutput.format = 'json'\nproblems.own.max_output = '64 KiB'");
    let cases = [
        ("missing", "true"),
        ("link", r#"ln -s "$PWD/config.toml" "$2""#),
        ("link-to-input", r#"ln -s "$1" "$2""#),
        ("pipe", r#"mkfifo "$2""#),
        ("folder", r#"mkdir "$2""#),
        ("large", r#"head -c 65537 /dev/zero > "$2""#),
        ("sparse", r#"truncate -s 1G "$2""#),
        ("exit", r#"echo whole > "$2"; exit 1"#),
    ];
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_file_program("file", r#". "$1""#, &config);
        cases.iter().for_each(|(name, script)| site.write(format!("inbox/{name}.own"), script));
        site.run(arguments).exits(1);
        for (name, _) in cases {
            assert_eq!(site.failure_kind(&format!("{name}.own")), "command", "{name}");
        }
        assert_eq!(site.names("outbox").len(), cases.len());
        assert_has(&site.read("outbox/large.own.err.json").unwrap(), "max_output");
    }
}

#[test]
fn exactly_max_output_is_allowed() {
    let config = format!("{PATIENT}\nproblems.own.max_output = '1 MiB'");
    for site in [Site::with_file_program("file", COPY, &config), Site::with_program("cat", &config)]
    {
        site.write("inbox/fits.own", large_text(1, 1));
        site.write("inbox/over.own", large_text(1, 1) + "x");
        site.run("batch").exits(1);
        assert_eq!(site.files("outbox"), ["fits.own.out", "over.own.err"]);
    }
}

#[test]
fn it_is_as_readable_as_the_umask_allows_whatever_mode_the_program_chose() {
    let script = r#"cp "$1" "$2"; chmod 4700 "$2""#;
    let site = Site::with_file_program("file", script, PATIENT);
    site.write("inbox/a.own", "text");
    tool(&mut site.shell("umask 027; $DROPSOLVE batch"));
    let mode = site.path("outbox/a.own.out").metadata().unwrap().mode();
    assert_eq!(mode & 0o7666, 0o640, "{mode:o}");
}

#[test]
fn a_hard_link_as_the_output_does_not_tie_the_result_to_another_file() {
    let site = Site::with_file_program("file", r#"ln template "$2""#, PATIENT);
    site.write("template", "first");
    site.write("inbox/a.own", "x");
    site.run("batch").exits(0);
    site.write("template", "second");
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "first");
}

#[test]
fn solve_prints_it_and_check_compares_it() {
    let site = Site::with_file_program("file", COPY, PATIENT);
    for (name, expected) in [("same", "1 2\n"), ("other", "1 3\n")] {
        site.write(format!("inbox/{name}.own"), "1 2");
        site.write(format!("answers/{name}.own.out"), expected);
    }
    assert_eq!(site.run("solve --config config.toml inbox/same.own").exits(0).stdout, "1 2");
    let run = site.run("check --config config.toml inbox --answers answers --json").exits(1);
    assert_eq!(run.counts(["matched", "differed"]), [1, 1]);
}

#[test]
fn a_large_result_is_rewritten_only_if_it_differs() {
    for site in [Site::with_file_program("file", COPY, PATIENT), Site::with_program("cat", PATIENT)]
    {
        let counts =
            |arguments: &str| site.run(arguments).exits(0).counts(["written", "unchanged"]);
        let [first, second] = ["a", "b"].map(|last| large_text(1, 6) + last);
        site.write("inbox/a.own", &first);
        assert_eq!(counts("batch --json"), [1, 0]);
        assert_eq!(counts("batch --json --force"), [0, 1]);
        site.write("inbox/a.own", &second);
        assert_eq!(counts("batch --json --force --dry-run"), [1, 0]);
        assert!(site.contents("outbox") == [first]);
        site.run("watch --once").exits(0);
        assert!(site.contents("outbox") == [second.as_str()]);
        assert!(site.run("solve --config config.toml inbox/a.own").exits(0).stdout == second);
    }
}

#[test]
fn large_standard_output_is_whole_in_json_too() {
    let site = Site::with_program("cat", &format!("{PATIENT}\noutput.format = 'json'"));
    // Letters of three bytes straddle the end of any buffer.
    let text = "€\"€\n".repeat(300_000) + "end";
    site.write("inbox/a.own", format!("x{text}\n"));
    site.run("batch").exits(0);
    let result: serde_json::Value =
        serde_json::from_str(&site.read("outbox/a.own.out.json").unwrap()).unwrap();
    assert!(result["answer"] == format!("x{text}"));
}

#[test]
fn large_standard_output_of_a_failed_run_leaves_nothing() {
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program("head -c 6000000 /dev/zero; exit 1", PATIENT);
        site.write("inbox/a.own", "x");
        site.run(arguments).exits(1);
        assert_eq!(site.files("outbox"), ["a.own.err"]);
    }
}

#[test]
#[ignore = "needs root, perl and xfsprogs"]
fn a_visible_file_or_folder_result_outlasts_a_power_cut() {
    for (output, script, result) in [
        ("file", COPY, "disk/outbox/a.own.out"),
        ("folder", r#"mkdir "$2/sub"; cp "$1" "$2/sub/copy""#, "disk/outbox/a.own.out/sub/copy"),
    ] {
        // On the outbox's disk the output can be renamed into place, and elsewhere it is copied.
        for tmpdir in ["disk/tmp", "tmp"] {
            let config = format!("outbox = 'disk/outbox'\n{PATIENT}");
            let site = Site::with_file_program(output, script, &config);
            let disk = Disk::new(&site, "xfs", "disk");
            site.make_folder(tmpdir);
            site.write("inbox/a.own", large_text(1, 1));
            let mut command = site.command("watch");
            command.env("TMPDIR", site.path(tmpdir));
            let daemon = Daemon::start(&site, command);
            daemon.makes(result);
            disk.flush_names();
            disk.cut_power();
            drop(daemon);
            disk.remount();
            assert!(site.read(result) == Some(large_text(1, 1)), "{output} from {tmpdir}");
        }
    }
}
