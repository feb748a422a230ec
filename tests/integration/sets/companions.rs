//! A file that needs others beside it.

use std::fs::File;
use std::io::Write;

use crate::harness::*;

const PROBLEM: &str = "[problems.shp]\ninput = 'file'\nwith = ['{stem}.dbf', '{stem}.shx']
command = ['sh', '-c', 'echo >>runs; cd $(dirname $0); cat input.??? && ! grep -q bad input.*', '{input}']";

fn site(after: &str, linger: &str) -> Site {
    let config = queue_config(
        after,
        &format!("input.archive = 'archive'\ninput.failed = 'failed'\n{PROBLEM}"),
    );
    Site::with_config(&config.replace("linger = '0s'", &format!("linger = '{linger}'")))
}

/// The program's answer to it is `set(mark)`.
fn write_set(site: &Site, stem: &str, mark: &str) {
    ["dbf", "shp", "shx"]
        .iter()
        .for_each(|it| site.write(format!("{stem}.{it}"), format!("{it} {mark}\n")));
}

fn set(mark: &str) -> String {
    format!("dbf {mark}\nshp {mark}\nshx {mark}\n")
}

#[test]
fn a_file_waits_for_its_companions_and_they_travel_with_it() {
    for events in [true, false] {
        let site = site("archive", "0s");
        site.write(
            "config.toml",
            format!("watch.events = {events}\n{}", site.read("config.toml").unwrap()),
        );
        let daemon = site.watch();
        site.write("inbox/d/a.shp", "shp 1\n");
        site.write("inbox/alone.dbf", "dbf\n");
        daemon.holds("d/a.shp", "companions: a.dbf, a.shx");
        site.write("inbox/d/a.shx", "shx 1\n");
        daemon.until("one is left", || site.run("status").stdout.contains("companions: a.dbf\n"));
        let mut upload = File::create(site.path("inbox/d/a.dbf")).unwrap();
        upload.write_all(b"dbf").unwrap();
        daemon.holds("d/a.shp", "a companion that is open");
        upload.write_all(b" 1\n").unwrap();
        drop(upload);
        daemon.gives("d/a.shp.out", &set("1"));
        daemon.leaves_in_inbox(&["alone.dbf"]);
        assert_has(&site.run("status").stdout, "alone.dbf: it is a companion");
        assert_eq!(site.files("archive"), ["d/a.dbf", "d/a.shp", "d/a.shx"]);
        assert_eq!((site.files("outbox").len(), site.lines("runs").len()), (1, 1));
    }
}

#[test]
fn a_set_is_numbered_failed_and_deleted_as_one() {
    let site = site("archive", "0s");
    site.write("archive/a.shx", "somebody's\n");
    write_set(&site, "inbox/a", "1");
    write_set(&site, "inbox/b", "bad");
    ["SHP", "DBF", "SHX"].iter().for_each(|it| site.write(format!("inbox/C.{it}"), "capitals\n"));
    site.run("watch --once").exits(1);
    assert_eq!(
        site.files("archive"),
        ["C.DBF", "C.SHP", "C.SHX", "a.1.dbf", "a.1.shp", "a.1.shx", "a.shx"]
    );
    assert_eq!(site.files("failed"), ["b.dbf", "b.shp", "b.shx"]);
    write_set(&site, "inbox/e", "2");
    site.run("watch --once --after delete").exits(0);
    assert_eq!((site.files("inbox").len(), site.files("archive").len()), (0, 7));
}

#[test]
fn the_next_delivery_gets_none_of_the_last_ones_companions() {
    let site = site("archive", "1h");
    let daemon = site.watch();
    write_set(&site, "inbox/a", "1");
    daemon.gives("a.shp.out", &set("1"));
    site.write("inbox/a.shp", "shp 2\n");
    tool(&mut site.shell("chmod g+w inbox/a.*"));
    daemon.holds("a.shp", "companions: a.dbf, a.shx");
    site.write("inbox/a.dbf", "dbf 2\n");
    // Sent again, but the same.
    site.write("inbox/a.shx", "shx 1\n");
    daemon.gives("a.shp.1.out", "dbf 2\nshp 2\nshx 1\n");
    drop(daemon);
    site.write("config.toml", site.read("config.toml").unwrap().replace("'1h'", "'0s'"));
    site.run("watch --once").exits(0);
    let archived = |stem| {
        ["dbf", "shp", "shx"].map(|it| site.read(format!("archive/{stem}.{it}")).unwrap()).concat()
    };
    let mut sets = [archived("a"), archived("a.1")];
    sets.sort();
    assert_eq!(sets, [set("1"), "dbf 2\nshp 2\nshx 1\n".into()]);
    assert_eq!((site.files("inbox").len(), site.lines("runs").len()), (0, 2));
}

#[test]
fn a_companion_that_changes_while_it_lingers() {
    for (change, answer, left, runs) in [
        ("echo more >>inbox/a.shx", set("1") + "more\n", &[][..], 2),
        ("touch inbox/a.shx", set("1"), &[], 1),
        ("rm inbox/a.shx", set("1"), &[], 1),
        ("echo next >inbox/a.shx", set("1"), &["a.shx"], 1),
        ("touch -d 2001-01-01 inbox/a.shp; echo next >inbox/a.shx", set("1"), &["a.shx"], 1),
        ("chmod g+w inbox/a.shp; echo next >inbox/a.shx", set("1"), &["a.shx"], 1),
    ] {
        let site = site("archive", "1h");
        let daemon = site.watch();
        write_set(&site, "inbox/a", "1");
        daemon.gives("a.shp.out", &set("1"));
        tool(&mut site.shell(change));
        site.write("config.toml", site.read("config.toml").unwrap().replace("'1h'", "'0s'"));
        daemon.reload();
        daemon.leaves_in_inbox(left);
        assert_eq!(
            (site.contents("outbox"), site.lines("runs").len()),
            (vec![answer.clone()], runs),
            "{change}"
        );
        assert_eq!(site.contents("archive").concat(), answer, "{change}");
    }
}

#[test]
fn batch_and_solve_give_the_same_answer_and_name_what_is_missing() {
    let site = site("archive", "0s");
    write_set(&site, "maps/a", "1");
    site.write("maps/b.shp", "shp\n");
    let batch = "batch maps --out out --config config.toml";
    let run = site.run(batch).exits(2);
    assert_has(&run.stdout, "b.shp: it lacks its companions: b.dbf, b.shx");
    assert_eq!(site.contents("out"), [set("1")]);
    assert_eq!(site.run("solve --config config.toml maps/a.shp").exits(0).stdout, set("1"));
    assert_has(&site.run("solve --config config.toml maps/b.shp").exits(1).stderr, "b.dbf, b.shx");

    std::fs::remove_file(site.path("maps/b.shp")).unwrap();
    site.run(&format!("{batch} --resume")).exits(0);
    assert_eq!(site.lines("runs").len(), 2);
    site.write("maps/a.dbf", "dbf 2\n");
    site.run(&format!("{batch} --resume")).exits(0);
    assert_eq!(site.contents("out"), ["dbf 2\nshp 1\nshx 1\n"]);
}

#[test]
fn a_private_companion_makes_the_result_private_and_all_count_towards_the_size() {
    let site = site("archive", "0s");
    site.write(
        "config.toml",
        format!("input.max_size = '20 B'\n{}", site.read("config.toml").unwrap()),
    );
    write_set(&site, "inbox/a", "1");
    write_set(&site, "inbox/b", "long");
    site.set_mode("inbox/a.dbf", 0o600);
    site.run("watch --once").exits(1);
    assert_eq!(tool(&mut site.shell("stat -c %a outbox/a.shp.out")), "600\n");
    assert_has(&site.read("outbox/b.shp.err").unwrap(), "input.max_size");
}

#[test]
#[ignore = "needs root"]
fn a_set_is_copied_to_an_archive_on_another_disk() {
    let site = site("archive", "0s");
    let _mount = Mount::new(&site, "mount -t tmpfs tmpfs", "archive");
    write_set(&site, "inbox/a", "1");
    site.run("watch --once").exits(0);
    assert_eq!((site.contents("archive").concat(), site.files("inbox").len()), (set("1"), 0));
}

#[test]
fn retry_brings_a_set_back_as_one_or_not_at_all() {
    let site = site("archive", "0s");
    for mark in ["bad 1", "bad 2"] {
        write_set(&site, "inbox/a", mark);
        site.run("watch --once").exits(1);
    }
    site.write("inbox/a.shx", "of the next delivery");
    assert_has(&site.run("retry").exits(1).stdout, "the inbox already has a.shx");
    assert_eq!(site.files("failed").len(), 6);
    std::fs::remove_file(site.path("inbox/a.shx")).unwrap();
    write_set(&site, "failed/a.1", "mended");
    site.run("retry a.1.shp").exits(0);
    site.run("watch --once").exits(0);
    assert_eq!(site.read("outbox/a.shp.out").unwrap(), set("mended"));
    assert_eq!(site.files("failed"), ["a.dbf", "a.shp", "a.shx"]);
}

#[test]
fn submit_delivers_whole_sets_only() {
    let site = site("archive", "1h");
    let daemon = site.watch();
    write_set(&site, "one/a", "1");
    write_set(&site, "two/a", "2");
    assert_has(
        &site.run("submit one/a.shp one/a.dbf two/a.shx").exits(2).stderr,
        "it needs one/a.shx too",
    );
    assert_has(&site.run("submit one/a.dbf").exits(2).stderr, "it is a companion");
    let files = "one/a.dbf one/a.shp one/a.shx two/a.shp two/a.shx two/a.dbf";
    let printed = site.run(&format!("submit --wait {files}")).exits(0).stdout;
    let results = Vec::from_iter(printed.lines().map(|path| site.read(path).unwrap()));
    assert_eq!(results, [set("1"), set("2")]);
    daemon.leaves_in_inbox(&[]);
}

#[test]
fn retention_removes_the_companions_too() {
    let site = site("archive", "0s");
    write_set(&site, "inbox/a", "1");
    site.run("watch --once").exits(0);
    site.write(
        "config.toml",
        format!("retention.archive = '100ms'\n{}", site.read("config.toml").unwrap()),
    );
    write_set(&site, "inbox/b", "2");
    let daemon = site.watch();
    daemon.gives("b.shp.out", &set("2"));
    daemon.logs("archive/b.shp (retention.archive)");
    daemon.until("the archive is empty", || site.files("archive").is_empty());
}

#[test]
fn submit_gives_no_companions_to_an_earlier_file_that_waits_for_its_own() {
    let site = site("archive", "0s");
    site.write("inbox/a.shp", "broken upload");
    write_set(&site, "new/a", "1");
    site.run("submit new/a.shp new/a.dbf new/a.shx").exits(3);
    assert_eq!(site.files("inbox"), ["a.shp"]);
    let daemon = site.watch();
    let mut submit = site.start("submit new/a.shp new/a.dbf new/a.shx");
    submit.logs("waiting for the file of that name");
    assert!(!site.exists("inbox/a.dbf") && !site.exists("runs"));
    std::fs::remove_file(site.path("inbox/a.shp")).unwrap();
    assert_eq!(submit.ends(), Some(0));
    daemon.gives("a.shp.out", &set("1"));
}

#[test]
fn a_file_that_gets_its_right_name_late_waits_for_its_companions() {
    let site = site("archive", "1h");
    let daemon = site.watch();
    site.write("inbox/a.dat", "shp 1\n");
    daemon.makes("outbox/a.dat.err");
    site.rename("inbox/a.dat", "inbox/a.shp");
    daemon.holds("a.shp", "companions: a.dbf, a.shx");
    site.write("inbox/a.dbf", "dbf 1\n");
    site.write("inbox/a.shx", "shx 1\n");
    daemon.gives("a.shp.out", &set("1"));
}

#[test]
fn a_waiting_job_outlasts_a_torn_snapshot_and_another_order_of_its_companions() {
    let site = site("archive", "1h");
    site.run("pause").exits(0);
    let daemon = site.watch();
    write_set(&site, "inbox/a", "1");
    daemon.until("it is a job", || daemon.status()["waiting"][0]["job"].is_string());
    daemon.stop();
    let snapshot = site.files("inbox").into_iter().find(|it| it.ends_with(".with-0-snapshot"));
    site.write(format!("inbox/{}", snapshot.unwrap()), "d");
    let config = site.read("config.toml").unwrap();
    site.write("config.toml", config.replace("dbf', '{stem}.shx", "shx', '{stem}.dbf"));
    site.run("resume").exits(0);
    site.watch().gives("a.shp.out", &set("1"));
}

#[test]
fn a_set_that_is_sent_again_with_only_some_files_changed_is_a_job_of_its_own() {
    for changed in ["dbf", "shp", "shx"] {
        let site = site("archive", "1h");
        let daemon = site.watch();
        let send = || tool(&mut site.shell("cp new/a.* inbox/"));
        write_set(&site, "new/a", "1");
        send();
        daemon.gives("a.shp.out", &set("1"));
        site.write(format!("new/a.{changed}"), format!("{changed} 2\n"));
        send();
        site.write("config.toml", site.read("config.toml").unwrap().replace("'1h'", "'0s'"));
        daemon.reload();
        let second = set("1").replace(&format!("{changed} 1"), &format!("{changed} 2"));
        daemon.gives("a.shp.1.out", &second);
        daemon.leaves_in_inbox(&[]);
        assert_eq!((site.files("archive").len(), site.lines("runs").len()), (6, 2), "{changed}");
    }
}

#[test]
fn a_set_with_no_extension_is_archived_and_retried_whole() {
    let problem =
        "problems.sets = { paths = ['data'], with = ['{stem}.sum'], command = ['cat', '{input}'] }";
    let site = Site::with_config(&queue_config("archive", problem));
    for number in ["1", "2"] {
        site.write("inbox/data", number);
        site.write("inbox/data.sum", format!("sum {number}"));
        site.run("watch --once").exits(0);
    }
    assert_eq!(site.files("inbox/.done"), ["data", "data.1", "data.1.sum", "data.sum"]);
    site.run("retry --solved data.1").exits(0);
    assert_eq!(site.read("inbox/data.sum").unwrap(), "sum 2");
}

#[test]
fn a_longer_file_with_other_companions_is_the_next_set() {
    let site = site("archive", "1h");
    let daemon = site.watch();
    write_set(&site, "inbox/a", "1");
    daemon.gives("a.shp.out", &set("1"));
    site.write("inbox/a.dbf", "dbf 2\n");
    site.write("inbox/a.shx", "shx 2\n");
    site.write("inbox/a.shp", "shp 1\nshp 2\n");
    daemon.gives("a.shp.1.out", "dbf 2\nshp 1\nshp 2\nshx 2\n");
    assert_eq!((site.read("outbox/a.shp.out").unwrap(), site.lines("runs").len()), (set("1"), 2));
}
