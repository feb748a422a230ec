//! A folder that is one input.

use std::fs::File;
use std::io::Write;

use crate::harness::*;

/// It lists the folder with the content of each file, and fails if one says "bad".
const PROBLEM: &str = r#"[problems.work]
input = 'folder'
paths = ['work/*']
command = ['sh', '-c', 'echo >>runs; cd $0; grep -r . | LC_ALL=C sort; ! grep -rq bad', '{input}']
"#;
const LISTING: &str = ".hidden:1\nREADME:2\nsrc/a.tmp:3\n";

fn site(after: &str, linger: &str, more: &str) -> Site {
    let keys = format!(
        "input.archive = 'archive'\ninput.failed = 'failed'\nwatch.rescan = '50ms'\n{PROBLEM}{more}"
    );
    let site = Site::with_config(
        &queue_config(after, &keys).replace("linger = '0s'", &format!("linger = '{linger}'")),
    );
    site.make_folder("inbox/work");
    site
}

fn fill(site: &Site, folder: &str) {
    for (name, content) in [(".hidden", "1\n"), ("README", "2\n"), ("src/a.tmp", "3\n")] {
        site.write(format!("{folder}/{name}"), content);
    }
}

#[test]
fn a_folder_that_is_moved_in_is_one_job_at_once_and_each_time() {
    let site = site("archive", "1h", "marker = '_SUCCESS'");
    let daemon = site.watch();
    for (result, archived) in [("a.out", "a"), ("a.1.out", "a.1")] {
        fill(&site, "upload");
        site.rename("upload", "inbox/work/a");
        daemon.gives(format!("work/{result}"), LISTING);
        daemon.makes(&format!("archive/work/{archived}/src/a.tmp"));
    }
    daemon.leaves_in_inbox(&[]);
    assert_eq!((site.run("history").stdout.lines().count(), site.lines("runs").len()), (2, 2));
    assert_eq!(daemon.status()["mode"], "events");
}

#[test]
fn a_folder_that_is_filled_in_place_waits_for_its_marker() {
    let site = site("archive", "0s", "marker = '_SUCCESS'");
    let daemon = site.watch();
    site.make_folder("inbox/work/a");
    daemon.holds("work/a", "empty");
    fill(&site, "inbox/work/a");
    daemon.holds("work/a", "its marker, _SUCCESS");
    site.write("inbox/work/a/_SUCCESS", "");
    daemon.gives("work/a.out", LISTING);
    daemon.makes("archive/work/a/_SUCCESS");
    assert_eq!(daemon.status()["mode"], "events");
}

#[test]
fn with_no_marker_it_waits_until_nothing_has_changed_or_been_open_for_linger() {
    for events in [true, false] {
        let site = site("archive", "1h", "");
        let config = format!("watch.events = {events}\n{}", site.read("config.toml").unwrap());
        site.write("config.toml", &config);
        let daemon = site.watch();
        fill(&site, "inbox/work/a");
        daemon.holds("work/a", "nothing in it has changed for 1h");
        let mut upload = File::create(site.path("inbox/work/a/src/late")).unwrap();
        site.write("config.toml", config.replace("'1h'", "'300ms'"));
        daemon.reload();
        daemon.holds("work/a", "open for writing");
        upload.write_all(b"4\n").unwrap();
        drop(upload);
        daemon.gives("work/a.out", &format!("{LISTING}src/late:4\n"));
        daemon.leaves_in_inbox(&[]);
        assert_eq!(site.lines("runs").len(), 1);
    }
}

#[test]
fn a_folder_is_failed_or_deleted_whole_and_a_file_beside_it_is_not_its_problems() {
    let site = site("delete", "0s", "").unprivileged();
    fill(&site, "inbox/work/good");
    fill(&site, "inbox/work/poor");
    site.write("inbox/work/poor/x", "bad\n");
    site.write("inbox/work/loose.tetris", TETRIS);
    tool(&mut site.shell("chmod -R a-w inbox/work/*/; chown -R 65534 inbox 2>/dev/null || true"));
    site.run("watch --once").exits(1);
    assert_eq!(site.files("outbox/work"), ["good.out", "loose.tetris.out", "poor.err"]);
    assert_eq!((site.files("failed/work/poor").len(), site.names("inbox/work").len()), (4, 0));
    assert_eq!((site.files("inbox").len(), site.files("archive").len()), (0, 0));
    tool(&mut site.shell("chmod -R u+w failed"));
}

#[test]
fn no_link_leads_a_program_out_of_its_copy() {
    let script = "cd $0; for link in inside up absolute sub/back sub/sneaky; do cat $link 2>/dev/null || echo broken; done";
    let site = site("archive", "0s", "");
    site.write(
        "config.toml",
        site.read("config.toml")
            .unwrap()
            .replace("echo >>runs; cd $0; grep -r . | LC_ALL=C sort; ! grep -rq bad", script),
    );
    site.write("secret", "SECRET\n");
    site.write("inbox/work/a/sub/file", "own\n");
    let (secret, climb) = (site.path("secret").display().to_string(), "../".repeat(30));
    for (link, target) in [
        ("inside", "sub/file".into()),
        ("up", format!("{climb}{secret}")),
        ("absolute", secret.clone()),
        ("sub/back", "../inside".into()),
        ("sub/top", "..".into()),
        ("sub/sneaky", format!("top/{climb}{secret}")),
    ] {
        site.link(&format!("inbox/work/a/{link}"), &target);
    }
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("outbox"), ["own\nbroken\nbroken\nown\nbroken\n"]);
    assert_eq!(
        std::fs::read_link(site.path("archive/work/a/absolute")).unwrap(),
        site.path("secret")
    );
}

#[test]
fn a_folder_beyond_a_limit_fails_with_the_reason_and_is_kept() {
    let site = site("archive", "0s", "");
    site.write(
        "config.toml",
        format!("input.max_size = '5 B'\n{}", site.read("config.toml").unwrap()),
    );
    fill(&site, "inbox/work/large");
    site.make_folder(format!("inbox/work/deep{}", "/d".repeat(70)));
    tool(&mut site.shell("mkdir inbox/work/pipe; mkfifo inbox/work/pipe/p"));
    site.run("watch --once").exits(1);
    for (name, reason) in
        [("large", "input.max_size"), ("deep", "64 levels"), ("pipe", "p in the folder is a pipe")]
    {
        assert_has(&site.read(format!("outbox/work/{name}.err")).unwrap(), reason);
        assert!(site.exists(format!("failed/work/{name}")));
    }
    assert!(!site.exists("runs"));
}

#[test]
#[ignore = "makes 100,000 files"]
fn a_folder_with_too_many_entries_fails() {
    let site = site("archive", "0s", "");
    tool(&mut site.shell("mkdir inbox/work/a; cd inbox/work/a; seq 100001 | xargs touch"));
    site.run("watch --once").exits(1);
    assert_has(&site.read("outbox/work/a.err").unwrap(), "more than 100000 entries");
}

#[test]
fn a_run_that_a_kill_cut_short_is_repeated_from_the_spool() {
    let site = site("archive", "0s", "");
    let config = site.read("config.toml").unwrap();
    site.write("config.toml", config.replace("echo >>runs;", "echo >>runs; sleep 600;"));
    fill(&site, "inbox/work/a");
    let daemon = site.watch();
    daemon.makes("runs");
    drop(daemon);
    assert_eq!(site.names("inbox/work"), [""; 0]);
    site.write("config.toml", config);
    site.run("watch --once").exits(0);
    assert_eq!(
        (site.contents("outbox"), site.files("archive/work/a").len()),
        (vec![LISTING.into()], 3)
    );
}

#[test]
fn batch_takes_the_same_folders_and_resume_sees_a_change_in_one() {
    let site = site("archive", "0s", "marker = '_SUCCESS'");
    fill(&site, "inbox/work/a");
    assert_has(&site.run("batch").stdout, "marker is not in it");
    fill(&site, "archive/work/b");
    let batch = "batch archive --out again --resume --config config.toml";
    site.run(batch).exits(0);
    site.run(batch).exits(0);
    assert_eq!(
        (site.read("again/work/b.out").unwrap(), site.lines("runs").len()),
        (LISTING.into(), 1)
    );
    site.write("archive/work/b/src/a.tmp", "changed\n");
    site.run(batch).exits(0);
    assert_has(&site.read("again/work/b.out").unwrap(), "changed");
    tool(&mut site.shell("cd archive/work/b/src; echo altered >$OLDPWD/new; touch -r a.tmp $OLDPWD/new; cp -p $OLDPWD/new a.tmp"));
    site.run(batch).exits(0);
    assert_has(&site.read("again/work/b.out").unwrap(), "altered");
    assert_has(
        &site.run("solve --config config.toml --problem work config.toml").exits(1).stderr,
        "takes a folder",
    );
}

#[test]
fn one_private_file_makes_the_result_private() {
    let site = site("archive", "0s", "");
    fill(&site, "inbox/work/a");
    site.set_mode("inbox/work/a/src/a.tmp", 0o600);
    site.run("watch --once").exits(0);
    assert_eq!(tool(&mut site.shell("stat -c %a outbox/work/a.out")), "600\n");
}

#[test]
#[ignore = "needs root"]
fn a_folder_is_copied_whole_to_an_archive_on_another_disk() {
    let site = site("archive", "0s", "");
    let _mount = Mount::new(&site, "mount -t tmpfs tmpfs", "archive");
    fill(&site, "inbox/work/a");
    site.link("inbox/work/a/link", "/elsewhere");
    tool(&mut site.shell("chmod 755 inbox/work/a/README; touch -d 2020-01-01 inbox/work/a/src; cp -a inbox/work/a before"));
    site.run("watch --once").exits(0);
    let describe = |folder| {
        tool(&mut site.shell(&format!(
            "cd {folder}; find ! -type l -printf '%p %m %T@\\n' -o -printf '%p %l\\n' | sort"
        )))
    };
    assert_eq!((describe("archive/work/a"), site.files("inbox").len()), (describe("before"), 0));
}

#[test]
fn retry_brings_a_folder_back_whole_under_its_own_name() {
    for history in ["1 MiB", "0"] {
        let site = site("archive", "0s", "marker = 'README'");
        let config = site.read("config.toml").unwrap().replace("work/*", "work/a");
        site.write("config.toml", format!("watch.history_size = '{history}'\n{config}"));
        site.write("failed/work/a", "in the way");
        fill(&site, "inbox/work/a");
        site.write("inbox/work/a/verdict", "bad\n");
        site.run("watch --once").exits(1);
        // Like a folder that came by rename, it now has no marker.
        for name in ["work/a", "work/a.1/verdict", "work/a.1/README"] {
            std::fs::remove_file(site.path(format!("failed/{name}"))).unwrap();
        }
        assert_has(&site.run("retry").exits(0).stdout, "moved 1 of 1");
        site.run("watch --once").exits(0);
        assert_eq!(site.read("outbox/work/a.out").unwrap(), LISTING.replace("README:2\n", ""));
        assert_eq!(site.files("archive"), ["work/a/.hidden", "work/a/src/a.tmp"]);
        assert_eq!(site.files("failed"), [""; 0]);
    }
}

#[test]
#[ignore = "needs root"]
fn retry_copies_a_folder_from_another_mount() {
    let site = site("archive", "0s", "");
    let _archive = Mount::tmpfs(&site, "1m", "archive");
    fill(&site, "inbox/work/a");
    site.run("watch --once").exits(0);
    site.run("retry --solved").exits(0);
    assert_eq!(site.files("archive"), [""; 0]);
    site.run("watch --once").exits(0);
    assert_eq!(site.read("outbox/work/a.1.out").unwrap(), LISTING);
}

#[test]
fn retention_removes_a_folder_whole() {
    let site = site("archive", "0s", "[retention]\narchive = '100ms'");
    fill(&site, "inbox/work/a");
    let daemon = site.watch();
    daemon.logs("archive/work/a (retention.archive)");
    assert_eq!(site.names("archive/work"), [""; 0]);
}
