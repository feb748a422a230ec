//! `{input}` has the input's mtime, and a result has the one that its program gave it.

use std::os::unix::fs::MetadataExt;

use rustix::process::Signal;

use crate::harness::*;

const COMMANDS: [&str; 3] = ["batch", "watch --once", "watch --once --after archive"];
const KEYS: &str = "watch.linger = '0s'\nproblems.own.result = '{stem}'";

fn mtime(site: &Site, path: &str) -> (i64, i64) {
    site.path(path).metadata().map(|found| (found.mtime(), found.mtime_nsec())).unwrap()
}

#[test]
fn a_faithful_copy_of_the_input_has_its_mtime() {
    for command in COMMANDS {
        let site = Site::with_file_program("file", r#"cp -p "$1" "$2""#, KEYS);
        site.write("inbox/short.own", "text");
        site.write("inbox/long.own", large_text(1, 1));
        site.write("inbox/header.own", "# problem: own\ntext");
        tool(&mut site.shell("touch -d @1000000000.25 inbox/*"));
        site.run(command).exits(0);
        for result in ["outbox/short", "outbox/long", "outbox/header"] {
            assert_eq!(mtime(&site, result), (1_000_000_000, 250_000_000), "{command}: {result}");
        }
    }
}

#[test]
fn a_result_that_comes_out_the_same_gets_its_programs_mtime_too() {
    let site = Site::with_file_program("file", r#"cp -p "$1" "$2""#, KEYS);
    site.write("inbox/a.own", "text");
    for time in [1000, 1000, 2000] {
        tool(&mut site.shell(&format!("touch -d @{time} inbox/a.own")));
        site.run("batch").exits(0);
        assert_eq!(mtime(&site, "outbox/a"), (time, 0));
    }
}

#[test]
fn solve_and_check_keep_the_inputs_mtime_too() {
    let site = Site::with_config("problems.own.command = ['stat', '-c%Y', '{input}']");
    site.write("inbox/a.in", "text");
    site.write("inbox/a.out", "1000\n");
    site.write("large", large_text(1, 40));
    tool(&mut site.shell("touch -d @1000 inbox/a.in large"));
    for name in ["inbox/a.in", "large"] {
        let run = site.run(&format!("solve --config config.toml --problem own {name}"));
        assert_eq!(run.exits(0).stdout, "1000\n");
    }
    site.run("check inbox -- stat -c%Y {input}").exits(0);
}

#[test]
fn a_folder_result_keeps_every_mtime() {
    let script = r#"cd "$2"; mkdir sub; echo text > sub/file; touch -d @1000 sub/file sub ."#;
    for command in COMMANDS {
        let site = Site::with_file_program("folder", script, KEYS);
        site.write("inbox/a.own", "text");
        site.run(command).exits(0);
        for path in ["outbox/a", "outbox/a/sub", "outbox/a/sub/file"] {
            assert_eq!(mtime(&site, path), (1000, 0), "{command}: {path}");
        }
    }
}

#[test]
fn resume_goes_by_the_time_of_the_run_whatever_the_results_mtime() {
    for year in [1990, 2090] {
        let script = format!(
            r#"grep -q quick "$1" || await go; cp helper "$2"; touch -d {year}-01-01 "$2""#
        );
        let site = Site::with_file_program("file", &script, KEYS);
        for (name, text) in [("inbox/a.own", "quick"), ("inbox/b.own", "slow"), ("helper", "old")] {
            site.write(name, text);
        }
        site.write("go", "");
        site.run("batch").exits(0);

        site.write("helper", "new");
        site.rename("go", "later");
        let mut batch = site.start("batch -j2");
        batch.gives("a", "new");
        batch.until("both have run again", || site.runs().len() == 4);
        batch.signal(Signal::INT);
        batch.ends();
        site.rename("later", "go");
        site.run("batch --resume").exits(0);
        assert_eq!((site.contents("outbox"), site.runs().len()), (vec!["new".into(); 2], 5));
    }
}

#[test]
#[ignore = "needs root and bindfs"]
fn on_a_share_a_job_leaves_anothers_result_with_the_same_size_and_mtime() {
    let config = "input.after = 'archive'\nwatch.linger = '1h'\nproblems.own.result = '{stem}'
        problems.own.extensions = ['one', 'two']";
    let site = Site::with_file_program("file", r#"cp "$1" "$2"; touch -d @0 "$2""#, config);
    let _share = Share::new(&site, "behind", "outbox");
    let daemon = site.watch();
    site.deliver("inbox/a.one", "1\n");
    daemon.holds("a.one", "answered, and lingering");
    site.rename("outbox/a", "outbox/taken");
    site.deliver("inbox/a.two", "2\n");
    daemon.gives("a", "2\n");
    assert_eq!([mtime(&site, "behind/a"), mtime(&site, "behind/taken")], [(0, 0); 2]);
    tool(&mut site.shell("echo more >> inbox/a.one"));
    let is_new = |name| site.read(name).is_some_and(|text| text == "1\nmore\n");
    daemon.until("it has a new result", || is_new("outbox/a") || is_new("outbox/a.1"));
    assert_eq!(site.read("outbox/a").unwrap(), "2\n");
}
