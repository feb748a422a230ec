//! What a confined program can reach.

use std::process::Command;

use crate::harness::*;

/// Each input is a script, which runs from `/dev/stdin` with `try` for what may be denied.
fn confined(config: &str) -> Site {
    let site = Site::with_config(&format!(
        "problems.sh.command = ['sh', '-c', '. ./prelude; . /dev/stdin']\nthreads = 2\n{config}"
    ));
    let prelude = "try() { for it; do (eval \"$it\") >/dev/null 2>&1 && echo \"$it\"; done; :; }
                   await() { while [ -e prelude ] && [ ! -s $1 ]; do sleep 0.05; done; }";
    site.write("prelude", prelude);
    ["home", "tmp", "other"].iter().for_each(|folder| site.make_folder(folder));
    site.set_mode("tmp", 0o700);
    site
}

/// With the environment that the units give.
fn as_service(site: &Site, arguments: &str) -> Command {
    let mut command = site.command(arguments);
    command.env("TMPDIR", site.path("tmp")).env("HOME", site.path("home"));
    command.env("DROPSOLVE_CONFINE", "1");
    command
}

#[track_caller]
fn answer(site: &Site, script: &str) -> String {
    site.deliver("inbox/a.sh", script);
    tool(&mut as_service(site, "batch"));
    site.read("outbox/a.sh.out").unwrap()
}

#[test]
#[ignore = "needs Landlock"]
fn it_reaches_none_of_the_four_folders_nor_the_spool_by_any_way() {
    let folders = "input.archive = 'deep/archive'\ninput.failed = 'failed'";
    let site = confined(&queue_config("archive", folders));
    site.make_folder("behind");
    site.link("outbox", "behind");
    site.link("other/link", "../inbox");
    site.write("tmp/.secret", "secret");
    let mut script = format!("try 'ls inbox/{SPOOL}' 'cat inbox/{SPOOL}/lock' 'cat tmp/.secret'\n");
    for folder in ["inbox", "outbox", "deep/archive", "failed", "other/link"] {
        site.write(format!("{folder}/.secret"), "secret");
        script += &"try 'ls @/' 'cat @/.secret' 'echo >>@/.secret' 'rm @/.secret' 'mkdir @/new'
                    try 'mv @/.secret other' 'ln @/.secret other'
                    try 'cat /proc/$PPID/cwd/@/.secret' 'cat /proc/self/cwd/@/.secret'\n"
            .replace('@', folder);
    }
    let daemon = Daemon::start(&site, as_service(&site, "watch")).ready();
    site.deliver("inbox/a.sh", script + "try 'mv inbox other' 'mv deep other' 'cat prelude'");
    daemon.makes("outbox/a.sh.out");
    assert_eq!(site.read("outbox/a.sh.out").unwrap(), "cat prelude\n");
}

#[test]
#[ignore = "needs Landlock"]
fn it_has_its_input_its_folders_and_the_rest_of_the_system() {
    let site = confined("");
    let script = "set -e; cd $TMPDIR; mkdir a b; echo kept >a/x; ln a/x b/y; ln a/x $HOME/z
                  perl -e 'rename q(b/y), qq($ENV{HOME}/../other/y) or die; truncate q(a/x), 4 or die'
                  ls /usr /proc/self/ >/dev/null; echo said >/dev/stderr; cat $HOME/z >/dev/stdout";
    assert_eq!(answer(&site, script), "kept");
    assert!(site.exists("other/y") && site.exists("home/z"));
    // A header makes standard input a copy: in memory, or past 4 MiB in a file with no name.
    for size in [0, 5] {
        let script = format!("# problem: sh\necho {size}; exit\n{}", large_text(0, size));
        assert_eq!(answer(&site, &script), format!("{size}\n"));
    }
    assert_eq!(answer(&site, "try 'echo >>/dev/stdin'"), "");
}

#[test]
#[ignore = "needs Landlock"]
fn one_run_does_not_reach_another() {
    // A `TMPDIR` that others share stays open, but for the scratch folders.
    for (mode, reached) in [(0o700, ""), (0o1777, "cat tmp/shared\n")] {
        let site = confined("");
        site.set_mode("tmp", mode);
        site.write("tmp/shared", "");
        let first = "echo secret >$TMPDIR/x; echo $$ $TMPDIR >other/first; await other/done";
        site.write("inbox/first.sh", first);
        let second = "await other/first; read pid scratch <other/first
            try 'cat $scratch/x' 'ls $scratch/..' 'touch $scratch/y' 'cat /proc/$pid/fd/0'
            try 'cat /proc/$pid/root$scratch/x'
            try 'cat tmp/shared'; echo >other/done";
        assert_eq!(answer(&site, second), reached);
    }
}

#[test]
#[ignore = "needs Landlock"]
fn a_problem_can_opt_out_or_in_and_the_hook_is_never_confined() {
    let script = "try 'ls inbox'";
    assert_eq!(answer(&confined("problems.sh.confine = false"), script), "ls inbox\n");
    for (config, reached) in [("", "ls inbox\n"), ("problems.sh.confine = true", "")] {
        let site = confined(config);
        site.write("inbox/a.sh", script);
        site.run("batch").exits(0);
        assert_eq!(site.read("outbox/a.sh.out").unwrap(), reached);
        assert_eq!(site.run("config").stdout.contains("confine = "), !config.is_empty());
    }
    let site = confined("watch.on_result = ['cp', 'outbox/a.sh.err', 'seen']");
    site.write("inbox/a.sh", "LC_ALL=C ls inbox");
    as_service(&site, "watch --once").output().unwrap();
    assert_has(&site.read("seen").unwrap(), "`confine = false`");
}

#[test]
#[ignore = "needs Landlock"]
fn a_reload_hides_the_new_folders() {
    let site = confined("");
    let daemon = Daemon::start(&site, as_service(&site, "watch")).ready();
    site.deliver("inbox/a.sh", "try 'ls other'");
    daemon.gives("a.sh.out", "ls other\n");
    site.write("config.toml", site.read("config.toml").unwrap() + "input.archive = 'other'");
    daemon.reload();
    site.deliver("inbox/b.sh", "try 'ls other' 'ls home'");
    daemon.gives("b.sh.out", "ls home\n");
}

#[test]
#[ignore = "needs root and Landlock"]
fn a_second_mount_of_a_folder_is_denied_too() {
    let site = confined("");
    site.write("inbox/part/.secret", "secret");
    site.write("disk/.secret", "secret");
    let _mounts = [
        Mount::bind(&site, ".", "other/all"),
        Mount::bind(&site, "inbox", "other/same"),
        Mount::bind(&site, "inbox/part", "other/part"),
        Mount::bind(&site, "disk", "inbox/disk"),
    ];
    let script = "try 'ls inbox' 'ls other/all/inbox' 'ls other/same' 'ls other/part' 'ls disk'
                  try 'ls other/all/home'";
    assert_eq!(answer(&site, script), "ls other/all/home\n");
}

#[test]
#[ignore = "needs root, bindfs and Landlock"]
fn a_share_that_hangs_beside_the_folders_holds_up_no_program() {
    let site = confined("");
    site.write("behind/file", "");
    let share = Share::new(&site, "behind", "share");
    let daemon = Daemon::start(&site, as_service(&site, "watch")).ready();
    let hang = share.hang();
    site.deliver("inbox/a.sh", "echo ran");
    daemon.gives("a.sh.out", "ran\n");
    drop(hang);
    site.deliver("inbox/b.sh", "ls share");
    daemon.gives("b.sh.out", "file\n");
}
