//! What a program starts with: its standard input, its limits, and no terminal.

use std::os::unix::fs::MetadataExt;

use crate::harness::*;

/// Tells the kind, the size and the inode of standard input, and reads it twice.
const INSPECT: &str =
    "stat -L -c '%F %s' /dev/stdin; stat -L -c %i /dev/stdin > inode; cat; cat /dev/stdin";

fn was_given_the_file(site: &Site, path: &str) -> bool {
    site.lines("inode") == [site.path(path).metadata().unwrap().ino().to_string()]
}

#[test]
fn standard_input_is_the_input_itself_and_cannot_be_written() {
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_program(&format!("{INSPECT}; ! echo harm >&0"), PATIENT);
        site.write("inbox/a.own", "text\n");
        site.run(arguments).exits(0);
        assert_eq!(site.read("outbox/a.own.out").unwrap(), "regular file 5\ntext\ntext\n");
        assert!(was_given_the_file(&site, "inbox/a.own"), "{arguments}");
        assert_eq!(site.read("inbox/a.own").unwrap(), "text\n");
    }
}

#[test]
fn check_gives_a_program_the_test_file_itself() {
    let site = Site::with_program(INSPECT, "");
    site.write("cases/1.in", "text\n");
    site.write("cases/1.out", "regular file 5\ntext\ntext\n");
    site.run("check cases -- sh own.sh").exits(0);
    assert!(was_given_the_file(&site, "cases/1.in"));
}

#[test]
fn a_pipe_or_an_input_without_its_header_is_a_regular_file_too() {
    let site = Site::with_program(INSPECT, "");
    for text in ["text\n".into(), large_text(1, 5)] {
        let expected = format!("regular file {}\n{text}{text}", text.len());
        assert!(
            site.pipe("solve --config config.toml --problem own", &text).exits(0).stdout
                == expected
        );
        site.write("inbox/a.own", format!("# problem: own\n{text}"));
        site.run("batch").exits(0);
        assert!(site.read("outbox/a.own.out").unwrap() == expected);
    }
}

#[test]
fn solve_needs_no_tmpdir_for_a_file_and_leaves_out_what_was_read_before() {
    let site = Site::with_program("wc -c", "");
    site.write("small.own", "text");
    site.write("large.own", large_text(1, 5));
    let script = "export DROPSOLVE_CONFIG=config.toml
                  for name in small large; do TMPDIR=missing $DROPSOLVE solve $name.own; done
                  { read -r line; $DROPSOLVE solve --problem own; } < large.own";
    assert_eq!(tool(&mut site.shell(script)), "4\n5242880\n5242816\n");
}

#[test]
#[ignore = "needs root"]
fn an_input_that_only_a_capability_opens_can_be_read_as_dev_stdin() {
    let site = Site::with_program("cat /dev/stdin", PATIENT).unprivileged();
    site.write("inbox/a.own", "text");
    let script = "chown nobody inbox/a.own; chmod 0 inbox/a.own
        setpriv --reuid nobody --regid nogroup --clear-groups --inh-caps +dac_override \
          --ambient-caps +dac_override $DROPSOLVE watch --once";
    tool(&mut site.shell(script));
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "text");
}

#[test]
#[ignore = "needs script, from bsdutils"]
fn it_has_no_terminal_to_ask_for_a_password() {
    let site = Site::with_program("read -r password < /dev/tty", "problems.own.timeout = '1m'");
    site.write("inbox/a.own", "text");
    let run = site.shell("script -qec ': < /dev/tty && $DROPSOLVE batch' /dev/null").output();
    Run::from(run.unwrap()).exits(1);
    assert_has(&site.read("outbox/a.own.err").unwrap(), "/dev/tty");
}

#[test]
fn its_descriptor_limit_is_set_before_it_starts() {
    let site = Site::with_program("ulimit -Sn; ulimit -Sn 300; sleep 0.02; ulimit -Sn", "");
    (0..100).for_each(|number| site.write(format!("inbox/{number}.own"), "text"));
    tool(&mut site.shell("ulimit -Sn 200; ulimit -Hn 900; $DROPSOLVE batch -q -j 30"));
    assert_eq!(site.contents("outbox"), ["200\n300\n"; 100]);
}

#[test]
fn it_inherits_no_descriptor_of_dropsolves_and_no_ignored_sigpipe() {
    let site = Site::with_program("ls /proc/self/fd; { yes; echo $? > status; } | :", PATIENT);
    site.write("inbox/a.own", "text");
    let without_dropsolve = tool(&mut site.shell("sh own.sh"));
    site.run("watch --once").exits(0);
    assert_eq!(site.read("outbox/a.own.out").unwrap(), without_dropsolve);
    assert_eq!(site.lines("status"), ["141"]);
}

#[test]
fn a_jobs_id_is_not_inherited() {
    let site = Site::with_program("echo ${DROPSOLVE_JOB-none}", "");
    site.write("a.own", "text");
    assert_eq!(
        tool(site.command("solve --config config.toml a.own").env("DROPSOLVE_JOB", "outer")),
        "none\n"
    );
}

#[test]
fn a_relative_folder_on_path_counts_from_the_config_files_folder() {
    let site = Site::new();
    site.write("etc/config.toml", "problems.own.command = ['show']");
    site.write("etc/first/show", "not executable");
    site.make_folder("etc/second");
    site.link("etc/second/show", "/bin/cat");
    site.write("a.own", "text");
    let run = |arguments: &str, path: &str| {
        let mut command = site.command(&format!("{arguments} --config etc/config.toml"));
        Run::from(command.env("PATH", path).output().unwrap())
    };
    assert_eq!(run("config", "first:second").stderr, "");
    assert_eq!(run("solve a.own", "first:second").stdout, "text");
    assert_has(&run("config", "first").stderr, "not found or not executable");
    assert_has(&run("solve a.own", "first").exits(2).stderr, "show: No such file");
}

#[test]
fn running_out_of_descriptors_is_not_blamed_on_the_command_or_the_input() {
    let site = Site::with_file_program("file", r#"cp "$1" "$2""#, "");
    site.write("a.own", "text");
    site.make_folder("tmp");
    let mut complaints = String::new();
    let is_enough = |limit| {
        let script = format!(
            "ulimit -n {limit}; TMPDIR=tmp exec $DROPSOLVE solve --config config.toml a.own"
        );
        let run = Run::from(site.shell(&script).output().unwrap());
        complaints += &run.stderr;
        run.code == Some(0)
    };
    assert!((4..40).any(is_enough), "{complaints}");
    for step in ["use the program's scratch folder", "run the program"] {
        let remedy = "Too many open files (os error 24); raise the limit on open files";
        assert_has(&complaints, &format!("cannot {step}: {remedy}"));
    }
    assert!(!complaints.contains("check the command"), "{complaints}");
    assert_eq!(site.names("tmp"), [""; 0]);
}
