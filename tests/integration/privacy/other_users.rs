//! With several users: who can really read and take what.

use std::os::unix::fs::chown;

use super::*;

/// Accounts that every system has.
const OWNER: u32 = 1;
const STRANGER: u32 = 2;

fn as_user(site: &Site, user: u32, script: &str) -> Run {
    let script = format!("setpriv --reuid {user} --regid {user} --clear-groups sh -ec '{script}'");
    site.shell(&script).output().unwrap().into()
}

fn readable_by(site: &Site, user: u32) -> Vec<String> {
    let found = as_user(site, user, "grep -rls SECRET outbox archive failed | sort").stdout;
    found.lines().map(String::from).collect()
}

fn config() -> String {
    queue_config(
        "archive",
        &format!("input.archive = 'archive'\ninput.failed = 'failed'\n{PROGRAMS}"),
    )
}

#[test]
#[ignore = "needs root"]
fn the_owner_reads_and_takes_all_and_nobody_else_any() {
    let with_capability = "setpriv --reuid 65534 --regid 1 --clear-groups \
                           --inh-caps +lease,+dac_override --ambient-caps +lease,+dac_override";
    for (daemon, archive_is_elsewhere) in
        [("", false), (with_capability, false), (with_capability, true)]
    {
        let site = site(&config()).unprivileged();
        let _mount =
            archive_is_elsewhere.then(|| Mount::new(&site, "mount -t tmpfs tmpfs", "archive"));
        for (path, mode) in [
            ("own/a.echo", 0o600),
            ("own/b.fail", 0o600),
            ("own/c.tree", 0o600),
            ("closed/d.echo", 0o644),
        ] {
            drop_with_mode(&site, &format!("inbox/{path}"), SECRET, mode);
        }
        tool(&mut site.shell("chown -R 1:1 inbox/*; chmod 700 inbox/closed"));
        let log =
            site.shell(&format!("umask 022; {daemon} $DROPSOLVE watch --once")).output().unwrap();
        assert_has(&Run::from(log).stderr, "3 solved, 1 failed");
        assert_eq!(readable_by(&site, STRANGER), [""; 0]);
        assert_eq!(readable_by(&site, OWNER).len(), 8, "{daemon}: {:?}", readable_by(&site, OWNER));
        as_user(&site, OWNER, "rm -r outbox/*/* archive/*/* failed/*/*").exits(0);
    }
}

#[test]
#[ignore = "needs root"]
fn two_owners_share_a_mirrored_folder_and_not_their_results() {
    let site = site(&config());
    for (user, name) in [(OWNER, "a.echo"), (STRANGER, "b.echo")] {
        drop_with_mode(&site, &format!("inbox/d/{name}"), SECRET, 0o644);
        tool(&mut site.shell(&format!("chown -R {user}:{user} inbox/d; chmod 700 inbox/d")));
        run(&site, "watch --once");
    }
    assert_eq!(readable_by(&site, OWNER), ["archive/d/a.echo", "outbox/d/a.echo.out"]);
    assert_eq!(readable_by(&site, STRANGER), ["archive/d/b.echo", "outbox/d/b.echo.out"]);
    as_user(&site, 3, "ls outbox/d").exits(2);
}

#[test]
#[ignore = "needs root and setfacl"]
fn an_acl_counts_whether_it_allows_or_denies() {
    let site = site(&config());
    drop_with_mode(&site, "inbox/allowed.echo", SECRET, 0o600);
    drop_with_mode(&site, "inbox/denied.echo", SECRET, 0o644);
    // A default ACL in the outbox must not open a private result.
    tool(&mut site.shell("setfacl -m u:1:r inbox/allowed.echo; setfacl -m u:2:- inbox/denied.echo; mkdir -m 755 outbox; setfacl -dm u:2:rwx outbox"));
    run(&site, "watch --once");
    assert_eq!(readable_by(&site, OWNER), ["archive/allowed.echo", "outbox/allowed.echo.out"]);
    assert_eq!(readable_by(&site, STRANGER), [""; 0]);
}

#[test]
#[ignore = "needs root"]
fn an_overwritten_files_copy_is_as_private_as_it_was() {
    let site = site(&config().replace("linger = '0s'", "linger = '2s'"));
    let daemon = watch(&site);
    site.write("upload", SECRET);
    chown(site.path("upload"), Some(OWNER), Some(OWNER)).unwrap();
    site.set_mode("upload", 0o640);
    site.rename("upload", "inbox/a.echo");
    daemon.gives("a.echo.out", SECRET);
    drop_with_mode(&site, "inbox/a.echo", "open\n", 0o644);
    daemon.until("both are archived", || site.files("archive").len() == 2);
    assert_eq!((readable_by(&site, OWNER).len(), readable_by(&site, STRANGER).len()), (2, 0));
}

#[test]
#[ignore = "needs root and bindfs"]
fn an_outbox_without_modes_gets_no_private_result_unless_the_config_says_so() {
    let site = site("");
    site.make_folder("disk");
    let _mount =
        Mount::new(&site, "bindfs --chmod-ignore --perms=a+rD --xattr-none disk", "outbox");
    drop_with_mode(&site, "inbox/open.tetris", TETRIS, 0o644);
    drop_with_mode(&site, "inbox/private.tetris", TETRIS, 0o600);
    let daemon = watch(&site);
    daemon.holds("private.tetris", "`output.mode`");
    daemon.gives("open.tetris.out", TETRIS_ANSWER);
    assert!(!site.exists("outbox/private.tetris.out"));
    site.write("config.toml", "output.mode = '644'");
    daemon.reload();
    daemon.gives("private.tetris.out", TETRIS_ANSWER);
}
