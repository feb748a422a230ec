//! What a program is given: `{input}`, `{output}` and the `DROPSOLVE_` variables.

use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use crate::harness::*;

fn with_command(command: &str, config: &str) -> Site {
    Site::with_config(&format!("{PATIENT}\nproblems.own.command = {command}\n{config}"))
}

#[test]
fn the_input_is_a_file_without_its_header_and_standard_input_is_empty() {
    for arguments in BATCH_AND_DAEMON {
        let command = r#"['sh', '-c', 'test -f "$0" && cat - "$0"', '{input}']"#;
        let site = with_command(command, "");
        site.write("inbox/a.own", "by name\0\r\n");
        site.write("inbox/b.txt", "# problem: own\nby header\n");
        site.run(arguments).exits(0);
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "by name\0\r\n");
        assert_eq!(site.read("outbox/b.txt.out").unwrap(), "by header\n");
    }
}

#[test]
fn solve_copies_a_pipe_to_a_file() {
    let site = with_command("['cat', '{input}']", "problems.own.input = 'file'");
    assert_eq!(
        site.pipe("solve --config config.toml --problem own", "piped").exits(0).stdout,
        "piped"
    );
}

#[test]
fn a_program_cannot_harm_the_original() {
    for arguments in BATCH_AND_DAEMON {
        let script = r#"chmod 600 "$1"; echo harmed > "$1"; mv "$1" "$2""#;
        let site = Site::with_file_program("file", script, PATIENT);
        site.write("inbox/a.own", "original");
        let permissions = || site.path("inbox/a.own").metadata().unwrap().permissions();
        let before = permissions();
        site.run(arguments).exits(0);
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "harmed\n");
        assert_eq!(site.read("inbox/a.own").unwrap(), "original");
        assert_eq!(permissions(), before);
    }
}

#[test]
#[ignore = "needs root and btrfs-progs"]
fn a_reflinked_copy_lacks_the_header_and_spares_the_original() {
    let config = format!("inbox = 'disk/inbox'\n{PATIENT}");
    let site = Site::with_file_program("file", r#"cp "$1" "$2"; echo harmed 1<> "$1""#, &config);
    let _disk = Disk::new(&site, "btrfs", "disk");
    let text = large_text(1, 1);
    site.write("disk/inbox/a.own", &text);
    site.write("disk/inbox/b.own", format!("# problem: own\n{text}"));
    site.make_folder("disk/tmp");
    tool(site.command("batch").env("TMPDIR", site.path("disk/tmp")));
    for path in ["disk/inbox/a.own", "outbox/a.own.out", "outbox/b.own.out"] {
        assert!(site.read(path).unwrap() == text, "{path}");
    }
}

#[test]
fn the_paths_have_fixed_names_and_the_extensions_of_the_input_and_the_result() {
    for arguments in BATCH_AND_DAEMON {
        let config = format!(
            "{PATIENT}\nproblems.own.extensions = ['jpg', 'tar.gz']
             problems.own.result = '{{stem}}.png'"
        );
        let site = Site::with_file_program("file", r#"echo "${1##*/} ${2##*/}" > "$2""#, &config);
        site.write("inbox/my.photo.jpg", "x");
        site.write("inbox/backup.tar.gz", "x");
        site.run(arguments).exits(0);
        assert_eq!(site.read("outbox/my.photo.png").unwrap(), "input.jpg output.png\n");
        assert_eq!(site.read("outbox/backup.png").unwrap(), "input.tar.gz output.png\n");
    }
}

#[test]
fn an_uploaders_text_never_reaches_the_arguments() {
    let long = format!("a.{}", "x".repeat(250));
    let names: [&[u8]; 8] = [
        b"-rf",
        b"a.$(touch x)",
        b"a.jpg[0]",
        b"a.b c\nd",
        b"a.\xff\xfe",
        b"{output}.{input}",
        "sub folder/a.čé".as_bytes(),
        long.as_bytes(),
    ];
    for arguments in BATCH_AND_DAEMON {
        let config =
            format!("{PATIENT}\nproblems.own.paths = ['**']\nproblems.own.result = '{{name}}'");
        let site = Site::with_file_program("file", r#"printf '%s\n' "$@" > "$2""#, &config);
        for name in names {
            site.write(Path::new("inbox").join(OsStr::from_bytes(name)), "x");
        }
        site.run(arguments).exits(0);
        for name in names.map(OsStr::from_bytes) {
            let given = site.read(Path::new("outbox").join(name)).unwrap();
            assert_eq!(given.lines().count(), 2, "{given}");
            for (path, fixed) in given.lines().zip(["input", "output"]) {
                let (folder, last) = path.rsplit_once('/').unwrap();
                assert!(folder.starts_with('/') && !folder.contains("sub folder"), "{path}");
                let extension = last.strip_prefix(fixed).unwrap();
                let is_plain = |letter: char| letter.is_ascii_alphanumeric() || letter == '.';
                assert!(extension.chars().all(is_plain), "{name:?} gave {path}");
            }
        }
    }
}

#[test]
fn placeholders_are_replaced_inside_arguments() {
    let config = "problems.own.input = 'file'\nproblems.own.output = 'file'";
    let site = with_command("['dd', 'if={input}', 'of={output}', 'conv=ucase']", config);
    site.write("inbox/a.own", "text");
    site.run("batch").exits(0);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "TEXT");
}

#[test]
fn a_placeholder_implies_its_key_and_other_braces_are_the_programs() {
    for (command, keys, answer) in [
        ("['cp', '{input}', '{output}']", "", "x"),
        ("['echo', '{name}', '{print}', '%{time}', '{}']", "", "{name} {print} %{time} {}\n"),
        ("['sh', '-c', 'input=a output=b; echo ${input}${output}; cat']", "", "ab\nx"),
        ("['sh', '-c', 'input=a; echo ${input}; cat {input}']", "", "a\nx"),
        (
            "['echo', '{input}', '{output}']",
            "problems.own.input = 'stdin'\nproblems.own.output = 'stdout'",
            "{input} {output}\n",
        ),
    ] {
        let site = with_command(command, keys);
        assert_eq!(site.run("config").exits(0).stderr, "");
        let run = site.pipe("solve --config config.toml --problem own", "x");
        assert_eq!(run.exits(0).stdout, answer, "{command}");
    }
}

#[test]
fn a_mistaken_placeholder_is_refused() {
    for (command, keys, complaint) in [
        ("['cp', '{input}', '{ouput}']", "", "did you mean {output}?"),
        ("['dd', 'if={IN}']", "", "did you mean {input}?"),
        ("['cp', '{input}', '{stem}.png']", "", "{stem} is not replaced"),
        ("['cp', '{input}', 'done/{name}']", "", "{name} is not replaced"),
        ("['touch', '{output}']", "problems.own.output = 'none'", "no such path"),
        ("['cat']", "problems.own.result = '{stem}.{ext}'", "no other braces"),
        ("['cat']", "outbox = 'out/{date}'", "{date} is not replaced"),
        ("['cat']", "input.archive = '{year}/done'", "{year} is not replaced"),
        ("['cat']", "watch.metrics = '{name}.prom'", "{name} is not replaced"),
    ] {
        assert_has(&with_command(command, keys).run("config").exits(2).stderr, complaint);
    }
    let site = with_command("['cat']", "");
    assert_has(&site.run("batch --out {date}").exits(2).stderr, "{date} is not replaced");
    site.make_folder("{date}");
    site.run("batch --outbox {date}/out").exits(0);
}

#[test]
fn a_command_in_one_string_is_given_back_as_a_list_that_works() {
    for (line, answer) in [("printf '%s-' a 'b c'", "a-b c-"), ("cat {input} | tr x y", "y")] {
        let error = with_command(&format!("\"{line}\""), "").run("config").exits(2).stderr;
        let list = error.split_once("write `command = ").unwrap().1.split_once('`').unwrap().0;
        let run = with_command(list, "").pipe("solve --config config.toml --problem own", "x");
        assert_eq!(run.exits(0).stdout, answer);
    }
    let site = Site::with_config("[watch]\non_result = 'logger -t done'");
    assert_has(&site.run("config").exits(2).stderr, r#"`on_result = ["logger", "-t", "done"]`"#);
}

#[test]
fn a_key_without_its_placeholder_or_with_a_bad_value_is_refused() {
    for (key, complaint) in [
        ("input = 'file'", "{input}"),
        ("output = 'file'", "{output}"),
        ("output = 'folder'", "{output}"),
        ("input = 'folder'", "{input}"),
        ("input = 'fiel'", "stdin"),
        ("output = 'fodler'", "folder"),
    ] {
        let site = with_command("['cat']", &format!("problems.own.{key}"));
        assert_has(&site.run("config").exits(2).stderr, complaint);
    }
}

#[test]
fn a_built_in_solver_takes_no_key_of_a_program() {
    for (key, value) in [("input", "'file'"), ("output", "'file'"), ("retries", "1")] {
        let site = Site::with_config(&format!("problems.tetris.{key} = {value}"));
        assert_has(&site.run("config").exits(2).stderr, key);
    }
}

#[test]
fn every_program_is_told_the_name_the_problem_and_the_attempt() {
    let tell = r#"echo "$DROPSOLVE_NAME|$DROPSOLVE_PROBLEM|$DROPSOLVE_ATTEMPT""#;
    for arguments in BATCH_AND_DAEMON {
        for site in [
            Site::with_program(tell, PATIENT),
            Site::with_file_program("file", &format!(r#"{tell} > "$2""#), PATIENT),
        ] {
            site.write("inbox/sub/a $b.own", "x");
            tool(site.command(arguments).env("DROPSOLVE_NAME", "inherited"));
            assert_eq!(site.read("outbox/sub/a $b.own.out").unwrap(), "sub/a $b.own|own|1\n");
        }
    }
}
