//! The folder that is private to one run of a program.

use std::path::Path;
use std::process::Command;

use rustix::process::Signal;

use crate::harness::*;

/// The program, with the site's folder `tmp` as its `TMPDIR`.
fn command(site: &Site, arguments: &str) -> Command {
    site.make_folder("tmp");
    site.set_mode("tmp", 0o777);
    let mut command = site.command(arguments);
    command.env("TMPDIR", site.path("tmp"));
    command
}

/// The scratch folder of each run, for a script that starts with `NOTE`.
fn scratch_folders(site: &Site) -> Vec<String> {
    site.lines("scratch")
}

const NOTE: &str = r#"echo litter > "$TMPDIR/litter"; echo "$TMPDIR" >> scratch"#;

#[test]
fn each_run_has_its_own_as_tmpdir_and_home() {
    let script = format!(
        r#"set -e; test ! -e "$TMPDIR/litter"; {NOTE}
           printf '%s\n' "$TMPDIR" "$HOME" "$1" "$2" "$(stat -c %a "$TMPDIR")" > "$2""#
    );
    for arguments in BATCH_AND_DAEMON {
        let site = Site::with_file_program("file", &script, &format!("threads = 1\n{PATIENT}"));
        site.write("inbox/a.own", "x");
        site.write("inbox/b.own", "x");
        tool(&mut command(&site, arguments));
        for result in ["outbox/a.own.out", "outbox/b.own.out"] {
            let [scratch, home, input, output, mode] = &site.lines(result)[..] else { panic!() };
            assert_eq!((home, mode.as_str()), (scratch, "700"));
            assert!(Path::new(scratch).starts_with(site.path("tmp")), "{scratch}");
            assert!([input, output].iter().all(|path| Path::new(path).starts_with(scratch)));
        }
        assert_ne!(scratch_folders(&site)[0], scratch_folders(&site)[1]);
        assert_eq!(site.names("tmp"), [""; 0], "{arguments}");
    }
}

#[test]
fn a_relative_tmpdir_still_gives_absolute_paths() {
    let site = Site::with_file_program("file", r#"cd / && cp "$1" "$2""#, PATIENT);
    site.write("inbox/a.own", "text");
    tool(command(&site, "batch").env("TMPDIR", "tmp"));
    assert_eq!(site.read("outbox/a.own.out").unwrap(), "text");
}

#[test]
fn a_program_on_pipes_inherits_tmpdir_and_home() {
    let site = Site::with_program(r#"echo "$TMPDIR"; echo "$HOME""#, PATIENT);
    site.write("inbox/a.own", "x");
    tool(command(&site, "batch").env("HOME", site.path("home")));
    let expected = ["tmp", "home"].map(|name| site.path(name).display().to_string());
    assert_eq!(site.lines("outbox/a.own.out"), expected);
}

#[test]
fn it_is_removed_after_an_answer_a_failure_and_a_cancelled_run() {
    let script = format!(r#"{NOTE}; grep -q stuck "$1" && await never; grep good "$1" > "$2""#);
    let site = Site::with_file_program("file", &script, PATIENT);
    let daemon = Daemon::start(&site, command(&site, "watch")).ready();
    for word in ["good", "bad", "stuck"] {
        site.deliver(format!("inbox/{word}.own"), word);
    }
    daemon.gives("good.own.out", "good\n");
    daemon.makes("outbox/bad.own.err");
    daemon.until("all have started", || scratch_folders(&site).len() == 3);
    site.rename("inbox/stuck.own", "gone");
    scratch_folders(&site).iter().for_each(|folder| daemon.removes(folder));
}

#[test]
fn a_stop_removes_it() {
    for arguments in ["watch", "batch"] {
        let site = Site::with_file_program("file", &format!("{NOTE}; await never"), PATIENT);
        site.write("inbox/a.own", "x");
        let mut process = Daemon::start(&site, command(&site, arguments));
        process.until("the program runs", || scratch_folders(&site).len() == 1);
        process.signal(Signal::TERM);
        process.ends();
        assert_eq!(site.names("tmp"), [""; 0], "{arguments}");
    }
}

#[test]
fn locked_folders_in_it_are_removed_and_links_are_not_followed() {
    let script = r#"set -e; cp "$1" "$2"; ln -s "$PWD/precious" "$HOME/link"; cd "$HOME"
                    mkdir -p cache/deep; : > cache/deep/file; chmod 0 cache/deep; chmod 500 cache"#;
    let site = Site::with_file_program("file", script, PATIENT).unprivileged();
    site.write("precious/file", "kept");
    site.set_mode("precious", 0o777);
    site.write("inbox/a.own", "x");
    tool(&mut command(&site, "batch"));
    assert_eq!(site.names("tmp"), [""; 0]);
    assert_eq!(site.files("precious"), ["file"]);
}

#[test]
fn a_very_deep_one_is_removed() {
    let script = r#"set -e; cp "$1" "$2"; cd "$HOME"; levels=$(printf 'd/%.0s' $(seq 100))
                    for round in $(seq 30); do mkdir -p "new/$levels"; chmod 500 new/d/d
                        if [ -e old ]; then mv old "new/$levels"; fi; mv new old; done"#;
    let site = Site::with_file_program("file", script, PATIENT).unprivileged();
    site.write("inbox/a.own", "x");
    let daemon = Daemon::start(&site, command(&site, "watch")).ready();
    daemon.gives("a.own.out", "x");
    daemon.until("it is removed", || site.names("tmp").is_empty());
}

#[test]
fn the_next_dropsolve_removes_a_crashed_runs_but_not_a_live_ones() {
    for next in BATCH_AND_DAEMON {
        let script = format!(r#"{NOTE}; await go; cp "$1" "$2""#);
        let site = Site::with_file_program("file", &script, PATIENT);
        site.write("inbox/a.own", "crashed");
        site.write("live/a.own", "live");
        site.write("tmp/someone-elses/file", "kept");
        let mut live = Daemon::start(
            &site,
            command(&site, "batch --config config.toml live --out live-results"),
        );
        live.until("its program runs", || scratch_folders(&site).len() == 1);
        let mut crashed = Daemon::start(&site, command(&site, "watch"));
        crashed.until("its program runs", || scratch_folders(&site).len() == 2);
        crashed.signal(Signal::KILL);
        crashed.ends();
        wait_until("the orphan has ended", || has_ended(site.runs()[1]));

        let mut next = Daemon::start(&site, command(&site, next));
        next.removes(&scratch_folders(&site)[1]);
        site.write("go", "");
        assert_eq!([live.ends(), next.ends()], [Some(0); 2]);
        assert_eq!(site.read("live-results/a.own.out").unwrap(), "live");
        assert_eq!(site.names("tmp"), ["someone-elses"]);
    }
}

#[test]
fn a_missing_tmpdir_blames_no_input() {
    let site = Site::with_file_program("file", r#"cp "$1" "$2""#, PATIENT);
    site.write("inbox/a.own", "text");
    let without_tmpdir = |arguments| {
        let mut command = site.command(arguments);
        command.env("TMPDIR", site.path("missing/tmp"));
        command
    };
    Run::from(without_tmpdir("batch").output().unwrap()).exits(2);
    let daemon = Daemon::start(&site, without_tmpdir("watch")).ready();
    daemon.reports("TMPDIR");
    assert_eq!(site.files("outbox"), [""; 0]);
    site.make_folder("missing/tmp");
    daemon.gives("a.own.out", "text");
}

#[test]
#[ignore = "needs root"]
fn a_tmpdir_too_small_for_the_copy_blames_no_input() {
    let site = Site::with_file_program("file", r#"wc -c < "$1" > "$2""#, PATIENT);
    let _mount = Mount::tmpfs(&site, "256k", "tmp");
    site.write("inbox/a.own", large_text(1, 1));
    let daemon = Daemon::start(&site, command(&site, "watch")).ready();
    daemon.reports("space");
    assert_eq!(site.files("outbox"), [""; 0]);
    tool(&mut site.shell("mount -o remount,size=8m tmp"));
    daemon.gives("a.own.out", "1048576\n");
}

#[test]
fn a_failure_does_not_quote_its_random_path() {
    let site = Site::with_file_program("file", r#"echo "bad $1, no $2" >&2; exit 1"#, "");
    site.write("inbox/a.own", "text");
    site.run("batch").exits(1);
    assert_has(&site.read("outbox/a.own.err").unwrap(), "bad input.own, no output.out");
}
