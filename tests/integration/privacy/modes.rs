//! With one user: the modes of results, folders and copies, and what records hold.

use super::*;

const WAYS: [&str; 3] = ["-v batch", "-v watch --once", "-v watch --once --after archive"];

fn drop_each_kind(site: &Site, folder: &str, mode: u32) {
    for name in ["a.echo", "b.fail", "c.tree", "d.tetris"] {
        drop_with_mode(site, &format!("{folder}/{name}"), SECRET, mode);
    }
    drop_with_mode(site, &format!("{folder}/e.tetris"), TETRIS, mode);
}

fn modes_of_results(site: &Site, folder: &str) -> Vec<u32> {
    let files = site.files(folder);
    assert_eq!(files.len(), 5, "{files:?}");
    let mut modes =
        Vec::from_iter(files.iter().map(|name| mode(site, &format!("{folder}/{name}"))));
    modes.dedup();
    [modes, vec![mode(site, &format!("{folder}/c.tree.out")), mode(site, folder)]].concat()
}

fn quick(more: &str) -> String {
    format!("watch.linger = '0s'\nwatch.settle = '0s'\n{PROGRAMS}{more}")
}

#[test]
fn results_and_their_folders_are_as_readable_as_the_input() {
    for (file, folder, expected) in [
        (0o644, 0o755, [0o644, 0o755, 0o755]),
        (0o600, 0o755, [0o600, 0o700, 0o700]),
        (0o640, 0o755, [0o640, 0o750, 0o750]),
        (0o604, 0o755, [0o600, 0o700, 0o700]),
        (0o644, 0o700, [0o600, 0o700, 0o700]),
        (0o644, 0o750, [0o640, 0o750, 0o750]),
    ] {
        for way in WAYS {
            let site = site(&quick(""));
            drop_each_kind(&site, "inbox/top/below", file);
            site.set_mode("inbox/top/below", 0o755);
            site.set_mode("inbox/top", folder);
            let printed = run(&site, way);
            assert_eq!(
                modes_of_results(&site, "outbox/top/below"),
                expected,
                "{way}: {file:o} in {folder:o}"
            );
            let mut told = printed + &site.run("history --format json").stdout;
            told += &site.read("outbox/.dropsolve/status.json").unwrap_or_default();
            let is_ordinary = expected[0] == 0o644;
            for content in ["SECRET", "1 1 1 1 1"] {
                assert_eq!(
                    told.contains(content),
                    is_ordinary,
                    "{way}: {file:o} in {folder:o}: {told}"
                );
            }
        }
    }
}

#[test]
fn a_private_inputs_record_still_says_what_became_of_it() {
    let site = site(&quick(""));
    drop_each_kind(&site, "inbox", 0o600);
    run(&site, "watch --once");
    let history = site.run("history").stdout;
    assert_has(&history, "b.fail: error: the program exited with status 1");
    assert_has(
        &history,
        "d.tetris: error: the input is private, so only its result has the details",
    );
    assert_has(&history, "e.tetris: tetris: e.tetris.out, 10 B");
    assert_eq!(site.run("history --format json").stdout.matches("\"private\":true").count(), 5);
    assert_has(&site.read("outbox/d.tetris.err").unwrap(), "SECRET");
}

#[test]
fn the_inbox_and_the_folders_above_it_count_unless_they_guard_the_outbox_too() {
    for (closed, expected) in [("home/inbox", 0o600), ("home", 0o600), ("", 0o644)] {
        let site = site("inbox = 'home/inbox'");
        drop_with_mode(&site, "home/inbox/a.tetris", TETRIS, 0o644);
        drop_with_mode(&site, "home/inbox/b.tetris", TETRIS, 0o640);
        site.set_mode(closed, 0o700);
        run(&site, "watch --once");
        assert_eq!(mode(&site, "outbox/a.tetris.out"), expected, "{closed}");
        assert_eq!(mode(&site, "outbox/b.tetris.out"), expected & 0o640, "{closed}");
    }
}

#[test]
fn a_group_that_has_both_folders_to_itself_shares_its_files() {
    let site = site("");
    site.make_folder("outbox");
    ["inbox", "outbox"].iter().for_each(|folder| site.set_mode(folder, 0o770));
    drop_with_mode(&site, "inbox/a.tetris", TETRIS, 0o660);
    assert_has(&run(&site, "watch --once"), "1 1 1 1 1");
}

#[test]
fn a_link_does_not_open_a_private_folder() {
    let site = site("");
    drop_with_mode(&site, "closed/a.tetris", TETRIS, 0o644);
    drop_with_mode(&site, "open/a.tetris", TETRIS, 0o644);
    site.set_mode("closed", 0o700);
    site.link("inbox/file.tetris", "../closed/a.tetris");
    site.link("inbox/folder", "../closed");
    site.link("inbox/open", "../open");
    run(&site, "batch --follow");
    let results =
        ["file", "folder/a", "open/a"].map(|it| mode(&site, &format!("outbox/{it}.tetris.out")));
    assert_eq!(results, [0o600, 0o600, 0o644]);
}

#[test]
fn the_archive_does_not_open_what_only_a_folder_kept_private() {
    let site = site(&queue_config(
        "archive",
        "input.archive = 'archive'\ninput.failed = 'failed'\ninput.marker = '{name}.md5'",
    ));
    for (name, content) in [("a.tetris", TETRIS), ("b.tetris", SECRET), ("linked.tetris", TETRIS)] {
        drop_with_mode(&site, &format!("inbox/closed/{name}"), content, 0o644);
        drop_with_mode(&site, &format!("inbox/closed/{name}.md5"), "sum", 0o644);
    }
    std::fs::hard_link(site.path("inbox/closed/linked.tetris"), site.path("other-name")).unwrap();
    site.set_mode("inbox/closed", 0o700);
    run(&site, "watch --once");
    for folder in ["archive/closed", "failed/closed"] {
        assert_eq!(mode(&site, folder), 0o700);
        site.files(folder)
            .iter()
            .for_each(|name| assert_eq!(mode(&site, &format!("{folder}/{name}")), 0o600, "{name}"));
    }
    assert_eq!((site.files("archive").len(), mode(&site, "other-name")), (4, 0o644));

    // A later, open folder of the same name opens the mirrored ones, but not what is in them.
    site.set_mode("inbox/closed", 0o755);
    drop_with_mode(&site, "inbox/closed/c.tetris", TETRIS, 0o644);
    site.write("inbox/closed/c.tetris.md5", "");
    run(&site, "watch --once");
    let modes = [
        "archive/closed",
        "archive/closed/a.tetris",
        "archive/closed/c.tetris",
        "outbox/closed",
        "outbox/closed/a.tetris.out",
    ];
    assert_eq!(modes.map(|path| mode(&site, path)), [0o755, 0o600, 0o644, 0o755, 0o600]);
}

#[test]
fn a_result_follows_a_later_change_of_its_inputs_mode_without_another_run() {
    for after in ["keep", "archive"] {
        let counting = "problems.count.command = ['sh', '-c', 'echo >>runs; cat']";
        let site = site(&format!(
            "input.after = '{after}'\nwatch.linger = '1h'\nwatch.settle = '0s'\n{PROGRAMS}{counting}"
        ));
        let daemon = watch(&site);
        let inputs = [("a.tetris", ""), ("b.count", ""), ("c.tree", "/d/copy")];
        for (round, mode_of_input) in [0o644, 0o600, 0o644].into_iter().enumerate() {
            for (name, below) in inputs {
                match round {
                    0 => drop_with_mode(&site, &format!("inbox/{name}"), TETRIS, mode_of_input),
                    _ => site.set_mode(&format!("inbox/{name}"), mode_of_input),
                }
                let result = format!("outbox/{name}.out{below}");
                daemon.until(&format!("{result} follows"), || {
                    site.exists(&result) && mode(&site, &result) == mode_of_input
                });
            }
        }
        daemon.stop();
        assert_eq!((site.lines("runs").len(), site.files("outbox").len()), (1, 3), "{after}");
    }
}

#[test]
fn what_someone_else_has_closed_is_not_opened() {
    let site = site("");
    drop_with_mode(&site, "inbox/d/a.tetris", TETRIS, 0o644);
    run(&site, "batch");
    site.set_mode("outbox/d/a.tetris.out", 0o600);
    site.set_mode("outbox/d", 0o700);
    drop_with_mode(&site, "inbox/d/b.tetris", TETRIS, 0o644);
    run(&site, "batch");
    assert_eq!(["outbox/d", "outbox/d/a.tetris.out"].map(|path| mode(&site, path)), [0o700, 0o600]);
}

#[test]
fn a_folder_that_is_private_only_while_it_is_copied_gives_ordinary_results() {
    for after in ["keep", "archive"] {
        let site = site(&format!("input.after = '{after}'\nwatch.settle = '1h'"));
        let daemon = watch(&site);
        tool(&mut site.shell("mkdir -m 700 inbox/copy"));
        drop_with_mode(&site, "inbox/copy/a.tetris", TETRIS, 0o644);
        daemon.holds("copy/a.tetris", "new, private folder");
        assert_eq!(site.files("outbox"), [""; 0]);
    }
    let site = site("");
    drop_with_mode(&site, "tree/below/a.tetris", TETRIS, 0o644);
    let daemon = watch(&site);
    tool(&mut site.shell("chmod 755 tree tree/below; cp -a tree inbox/; mkdir -m 700 inbox/closed; cp tree/below/a.tetris inbox/closed"));
    for (result, expected) in [("tree/below/a.tetris.out", 0o644), ("closed/a.tetris.out", 0o600)] {
        daemon.gives(result, TETRIS_ANSWER);
        assert_eq!(mode(&site, &format!("outbox/{result}")), expected);
    }
}

#[test]
fn a_fixed_mode_opens_results_but_not_records() {
    for way in &WAYS[1..] {
        let site = site(&quick("output.mode = '664'"));
        drop_each_kind(&site, "inbox/d", 0o600);
        assert!(!run(&site, way).contains("SECRET"));
        assert_eq!(modes_of_results(&site, "outbox/d"), [0o664, 0o755, 0o755], "{way}");
    }
    // Kept files' results get it when it is set later.
    let site = site(&quick(""));
    drop_each_kind(&site, "inbox/d", 0o600);
    run(&site, "watch --once");
    site.write("config.toml", quick("output.mode = '644'"));
    run(&site, "watch --once");
    assert_eq!(modes_of_results(&site, "outbox/d"), [0o644, 0o755, 0o755]);
    assert_has(&site.run("config").stdout, "mode = \"644\"");
    for (value, message) in [
        ("644", "in quotes"),
        ("'999'", "in quotes"),
        ("'4755'", "in quotes"),
        ("'444'", "read and write"),
    ] {
        site.write("config.toml", format!("output.mode = {value}"));
        assert_has(&site.run("config").exits(2).stderr, message);
    }
}

#[test]
fn a_report_and_a_table_are_private_if_anything_in_them_is() {
    for (input, answer, expected) in
        [(0o644, 0o644, 0o644), (0o600, 0o644, 0o600), (0o644, 0o600, 0o600)]
    {
        let site = site("");
        drop_with_mode(&site, "inbox/a.tetris", TETRIS, input);
        drop_with_mode(&site, "inbox/a.tetris.out", SECRET, answer);
        run(&site, "check inbox --report r.html --table t.csv");
        assert_eq!(
            [mode(&site, "r.html"), mode(&site, "t.csv")],
            [expected; 2],
            "{input:o} {answer:o}"
        );
    }
}

#[test]
fn a_mirrors_results_follow_a_chmod_of_a_folder_above_their_inputs() {
    let site = site(&quick(""));
    drop_with_mode(&site, "inbox/top/below/a.echo", SECRET, 0o644);
    let daemon = site.watch();
    daemon.makes("outbox/top/below/a.echo.out");
    site.set_mode("inbox/top", 0o700);
    daemon.until("the result follows", || mode(&site, "outbox/top/below/a.echo.out") == 0o600);
}
