//! `[retention]`

use std::fs::File;
use std::os::unix::fs::chown;
use std::time::SystemTime;

use crate::harness::*;

const FOLDERS: &str = "input.archive = 'archive'\ninput.failed = 'failed'";
const ALL: &str = "retention = { archive = '1s', failed = '1s', outbox = '1s' }";

fn write_old(site: &Site, path: &str, content: &str) {
    site.write(path, content);
    File::open(site.path(path)).unwrap().set_modified(SystemTime::UNIX_EPOCH).unwrap();
}

/// Returns when a later input has come and gone, so all earlier ones have had their turn.
fn await_pass(site: &Site, daemon: &Daemon, name: &str) {
    site.deliver(format!("inbox/{name}.tetris"), TETRIS);
    for folder in ["archive", "outbox"] {
        daemon.logs(&format!(
            "{folder}/{name}.tetris{} (retention.{folder})",
            if folder == "outbox" { ".out" } else { "" }
        ));
    }
}

#[test]
fn it_removes_what_the_daemon_put_there_and_nothing_else() {
    let site = Site::with_config(&queue_config(
        "archive",
        &format!("{FOLDERS}\n{ALL}\ninput.prune = true"),
    ));
    let foreign = ["archive/mine.tetris", "failed/mine.tetris", "outbox/mine.tetris.out"];
    foreign.iter().for_each(|path| write_old(&site, path, TETRIS));
    site.write("day/1/good.tetris", TETRIS);
    site.write("day/1/bad.tetris", BAD_TETRIS);
    let daemon = site.watch();
    site.rename("day", "inbox/day");
    daemon.logs("failed/day/1/bad.tetris (retention.failed)");
    await_pass(&site, &daemon, "last");
    for (folder, path) in ["archive", "failed", "outbox"].into_iter().zip(foreign) {
        daemon.removes(&format!("{folder}/day"));
        assert_eq!(site.files(folder), [&path[folder.len() + 1..]]);
    }
    assert_eq!(site.run("history --format json").exits(0).stdout.lines().count(), 3);
}

#[test]
fn the_age_counts_from_the_move_and_lasts_through_a_restart_without_a_history() {
    let config = |age| {
        queue_config(
            "archive",
            &format!("{FOLDERS}\nwatch.history_size = 0\nretention.archive = '{age}'"),
        )
    };
    let site = Site::with_config(&config("1h"));
    write_old(&site, "inbox/old.tetris", TETRIS);
    site.write("inbox/bad.tetris", BAD_TETRIS);
    site.run("watch --once").exits(1);
    site.run("watch --once").exits(0);
    assert_eq!(site.files("archive"), ["old.tetris"]);
    site.write("config.toml", config("1ms"));
    site.run("watch --once").exits(0);
    assert_eq!(site.files("archive"), [""; 0]);
    assert_eq!((site.files("failed").len(), site.files("outbox").len()), (1, 2));
}

#[test]
fn what_someone_has_changed_or_replaced_stays_whenever_retention_was_turned_on() {
    for before in ["", "retention = { archive = '1h', outbox = '1h' }"] {
        let keys = format!("{FOLDERS}\ninput.marker = '{{name}}.sum'");
        let site = Site::with_file_program(
            "folder",
            "cp $1 $2/copy",
            &queue_config("archive", &format!("{keys}\n{before}")),
        );
        for name in ["a", "b", "c"] {
            site.write(format!("inbox/{name}.own"), name);
            site.write(format!("inbox/{name}.own.sum"), "sum");
        }
        site.run("watch --once").exits(0);
        site.write("archive/a.own", "edited");
        site.write("outbox/a.own.out/copy", "edited");
        site.write("precious/copy", "b");
        std::fs::remove_dir_all(site.path("outbox/b.own.out")).unwrap();
        site.link("outbox/b.own.out", "../precious");
        site.set_file_program(
            "folder",
            &queue_config("archive", &format!("{keys}\n{}", ALL.replace("1s", "1ms"))),
        );
        site.run("watch --once").exits(0);
        let mut archived = site.files("archive");
        archived.retain(|name| name != "a.own.sum");
        assert_eq!(archived, ["a.own"]);
        assert_eq!(site.files("outbox"), ["a.own.out/copy", "b.own.out"]);
        assert_eq!(site.files("precious"), ["copy"]);
    }
}

#[test]
fn a_file_that_has_taken_a_results_place_stays_even_with_its_size_and_an_old_mtime() {
    let site = Site::with_config(&queue_config("archive", FOLDERS));
    write_old(&site, "inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    let make_old =
        r#"sed -i -E 's/"time":"[0-9]{4}/"time":"2001/' outbox/.dropsolve/history/*.jsonl"#;
    tool(&mut site.shell(make_old));
    write_old(&site, "outbox/a.tetris.out", TETRIS_ANSWER);
    let at_once = ALL.replace("1s", "1ms");
    site.write("config.toml", queue_config("archive", &format!("{FOLDERS}\n{at_once}")));
    site.run("watch --once").exits(0);
    assert_eq!((site.files("archive").len(), site.files("outbox").len()), (0, 1));
}

#[test]
fn the_result_of_a_job_that_lingers_stays() {
    let config = queue_config("archive", &format!("{FOLDERS}\n{ALL}"))
        .replace("linger = '0s'", "linger = '1h'");
    let site = Site::with_config(&config);
    let daemon = site.watch();
    site.write("inbox/young.tetris", TETRIS);
    daemon.gives("young.tetris.out", TETRIS_ANSWER);
    site.write("later.tetris", TETRIS);
    site.run("submit later.tetris").exits(0);
    daemon.logs("outbox/later.tetris.out (retention.outbox)");
    assert_eq!(site.files("outbox"), ["young.tetris.out"]);
}

#[test]
fn under_keep_a_result_stays_as_long_as_its_input() {
    let site = Site::with_program("cat", &format!("{PATIENT}\nretention.outbox = '300ms'"));
    let daemon = site.watch();
    for name in ["stays", "goes"] {
        site.deliver(format!("inbox/{name}.own"), name);
        daemon.gives(format!("{name}.own.out"), name);
    }
    std::fs::remove_file(site.path("inbox/goes.own")).unwrap();
    daemon.removes("outbox/goes.own.out");
    daemon.stop();
    site.run("watch --once").exits(0);
    assert_eq!((site.files("outbox"), site.runs().len()), (vec!["stays.own.out".into()], 2));
}

#[test]
fn an_input_that_comes_back_starts_its_age_again() {
    let config = |age| queue_config("archive", &format!("{FOLDERS}\nretention.failed = '{age}'"));
    let site = Site::with_config(&config("1h"));
    site.write("inbox/bad.tetris", BAD_TETRIS);
    site.run("watch --once").exits(1);
    // As if that had been long ago.
    let lists = "outbox/.dropsolve/retention";
    for name in site.names(lists).into_iter().filter(|name| name.starts_with("failed-")) {
        let mut item: serde_json::Value =
            serde_json::from_str(&site.lines(&format!("{lists}/{name}"))[0]).unwrap();
        item["time"]["secs_since_epoch"] = 1.into();
        site.write(format!("{lists}/failed-1-old"), item.to_string());
    }
    site.run("watch --once").exits(0);
    assert_eq!(site.files("failed"), ["bad.tetris"]);
    assert!(!site.exists(format!("{lists}/failed-1-old")));
}

#[test]
fn nothing_is_removed_during_a_pause() {
    let config = |more| queue_config("archive", &format!("{FOLDERS}\n{more}"));
    let site = Site::with_config(&config(""));
    site.write("inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    site.write("config.toml", config("retention.archive = '1ms'"));
    for (command, left) in [("pause", 1), ("resume", 0)] {
        site.run(command).exits(0);
        site.run("watch --once").exits(0);
        assert_eq!(site.files("archive").len(), left);
    }
}

#[test]
#[ignore = "needs root"]
fn a_list_of_another_user_is_not_trusted() {
    let config = |age| queue_config("archive", &format!("{FOLDERS}\nretention.archive = '{age}'"));
    let site = Site::with_config(&config("1h"));
    site.write("inbox/a.tetris", TETRIS);
    site.run("watch --once").exits(0);
    chown(site.path("outbox/.dropsolve/retention"), Some(65534), None).unwrap();
    site.write("config.toml", config("1ms"));
    assert_has(&site.run("watch --once").stderr, "belongs to another user");
    assert_eq!(site.files("archive"), ["a.tetris"]);
}

#[test]
fn a_subfolder_that_has_become_a_link_holds_up_nothing() {
    for before in ["", "retention.archive = '1h'"] {
        let config = |more| queue_config("archive", &format!("{FOLDERS}\n{more}"));
        let site = Site::with_config(&config(before));
        site.write("inbox/old/a.tetris", TETRIS);
        site.write("inbox/b.tetris", TETRIS);
        site.run("watch --once").exits(0);
        site.rename("archive/old", "elsewhere");
        site.link("archive/old", "../elsewhere");
        site.write("config.toml", config("retention.archive = '1ms'"));
        assert!(!site.run("watch --once").exits(0).stderr.contains("cannot"));
        assert_eq!([site.files("archive"), site.files("elsewhere")], [["old"], ["a.tetris"]]);
    }
}
