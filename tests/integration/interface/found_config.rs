//! A `config.toml` that no one named.

use std::os::unix::fs::{chown, lchown};

use rustix::process::Signal;

use crate::harness::*;

const RUNS: &str = "problems.x = { paths = ['**/*.in'], command = ['touch', 'ran'], retries = 3 }";
const NAME_IT: &str = "--config config.toml";
const STRANGER: Option<u32> = Some(4321);

fn with_tests(config: &str) -> Site {
    let site = Site::with_config(config);
    for number in 1..=3 {
        site.write(format!("cases/{number}.in"), FINGERS);
        site.write(format!("cases/{number}.out"), "");
    }
    site
}

#[test]
fn a_command_that_is_given_its_files_stops_where_it_would_start_a_program() {
    for command in [
        "check cases",
        "check cases --problem x",
        "solve cases/1.in cases/2.in",
        "solve --problem x",
        "batch cases",
        "batch cases --dry-run",
        "batch --inbox cases",
    ] {
        let site = with_tests(&format!("log = 'off'\n{RUNS}"));
        let run = site.run(command).exits(2);
        assert_eq!(run.stderr.matches(NAME_IT).count(), 1, "{command}: {}", run.stderr);
        assert!(!site.exists("ran") && site.files("outbox").is_empty(), "{command}");
        site.run(&format!("{command} {NAME_IT}")).exits(0);
        assert!(site.exists("ran"), "{command}");
    }
}

#[test]
fn its_other_settings_apply_and_the_hot_folder_runs_its_programs() {
    let hook = "watch.on_result = ['touch', 'ran']";
    let site = with_tests(&format!("{RUNS}\n{hook}\nproblems.fingers.separator = ','"));
    site.write("typed/a.fingers", FINGERS);
    let answer = FINGERS_ANSWER.replace(' ', ",");
    assert_eq!(site.run("solve typed/a.fingers").exits(0).stdout, answer);
    site.run("batch typed").exits(0);
    assert_eq!(site.read("outbox/typed/a.fingers.out"), Some(answer));
    site.run("check cases -- true").exits(0);
    assert!(!site.exists("ran"));

    for command in BATCH_AND_DAEMON {
        let site = Site::with_config(RUNS);
        site.write("inbox/1.in", FINGERS);
        site.run(command).exits(0);
        assert!(site.exists("ran"), "{command}");
    }
}

#[test]
fn it_cannot_send_the_results_of_another_tree_out_of_its_folder() {
    let home = Site::new();
    home.write("keys/a", "mine");
    let (top, keys) = (home.path(""), home.path("keys"));
    let [top, keys] = [&top, &keys].map(|path| path.to_str().unwrap());
    for (folders, link, flags) in [
        (format!("inbox = 'keys'\noutbox = '{keys}'"), None, String::new()),
        (format!("outbox = '{top}'"), None, format!("--out {keys}")),
        ("inbox = 'keys'".into(), Some("outbox"), String::new()),
        ("outbox = 'out'".into(), Some("out/keys"), String::new()),
    ] {
        let site = Site::with_config(&format!("{folders}\nproblems.fingers.result = '{{stem}}'"));
        site.write("keys/a.fingers", FINGERS);
        site.make_folder("out");
        if let Some(link) = link {
            // A folder with other files is not chosen in the first place.
            site.link(link, &format!("{top}/inbox"));
        }
        assert_has(&site.run(&format!("batch keys {flags}")).exits(2).stderr, NAME_IT);
        assert_eq!(home.contents(""), ["mine"], "{folders}");
        site.run("batch keys --out done").exits(0);
        site.run("batch keys --outbox done-too").exits(0);
    }
}

#[test]
fn another_tools_file_is_passed_over_unless_it_is_named_or_the_hot_folders() {
    let site = Site::with_config("title = 'My site'\n[log]\nlevel = 'info'");
    site.write("cases/a.fingers", FINGERS);
    site.write("cases/a.fingers.out", FINGERS_ANSWER);
    for command in ["solve cases/a.fingers", "check cases", "batch cases"] {
        assert_has(&site.run(command).exits(0).stderr, "none of dropsolve's keys");
        assert_has(&site.run(&format!("{command} {NAME_IT}")).exits(2).stderr, "config.toml:");
    }
    site.run("watch --once").exits(2);
    for ours in ["title = 'x'\nthreads = 1", "[input]\nencodng = 'x'", "[problems.x]", "= 1"] {
        site.write("config.toml", ours);
        assert_has(&site.run("solve cases/a.fingers").exits(2).stderr, "config.toml:");
    }
}

#[test]
fn a_pipe_of_that_name_is_not_waited_for() {
    let site = Site::new();
    tool(site.other_command("mkfifo").arg("config.toml"));
    assert_has(&site.run("solve").exits(2).stderr, "not a regular file");
}

#[test]
#[ignore = "needs root"]
fn another_users_file_or_link_is_refused_by_every_command() {
    for owned in ["config.toml", "real.toml"] {
        let site = Site::new();
        site.write("real.toml", RUNS);
        site.link("config.toml", "real.toml");
        site.write("inbox/1.in", FINGERS);
        lchown(site.path(owned), STRANGER, None).unwrap();
        let commands = ["solve", "check inbox", "config", "status", "history", "retry"];
        for command in commands.into_iter().chain(BATCH_AND_DAEMON) {
            assert_has(&site.run(command).exits(2).stderr, "belongs to another user, 4321");
        }
        site.run("batch --config /dev/null --outbox outbox --inbox inbox").exits(0);
        assert!(!site.exists("ran"));
        site.run(&format!("batch {NAME_IT}")).exits(0);
        assert!(site.exists("ran"));
    }
    let site = Site::with_config(include_str!("../../../config.toml"));
    chown(site.path("config.toml"), STRANGER, None).unwrap();
    site.run("watch --once").exits(0);
    Site::with_config(RUNS).unprivileged().run("config").exits(0);
}

#[test]
#[ignore = "needs root"]
fn a_reload_refuses_a_file_that_another_user_has_put_in_its_place() {
    let site = Site::with_config("");
    let daemon = site.watch();
    site.write("theirs", RUNS);
    chown(site.path("theirs"), STRANGER, None).unwrap();
    site.rename("theirs", "config.toml");
    daemon.signal(Signal::HUP);
    daemon.logs("belongs to another user");
    site.deliver("inbox/1.in", FINGERS);
    daemon.gives("1.in.out", FINGERS_ANSWER);
    assert!(!site.exists("ran"));
}
