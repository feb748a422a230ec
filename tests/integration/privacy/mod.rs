//! Nobody is shown an input's content who could not read that input where it was dropped.

mod modes;
mod other_users;

use std::os::unix::fs::MetadataExt;

use crate::harness::*;

const SECRET: &str = "password=SECRET\n";
/// Programs that give their input away in each manner.
const PROGRAMS: &str = "\
problems.echo.command = ['sh', '-c', 'tee /dev/stderr']
problems.fail.command = ['sh', '-c', 'cat >&2; exit 1']
problems.tree.command = ['sh', '-c', 'mkdir $0/d; cat >$0/d/copy', '{output}']
problems.tree.output = 'folder'
";

/// A site that others can enter, whatever the umask.
fn site(config: &str) -> Site {
    let site = Site::with_config(config);
    ["", "inbox"].iter().for_each(|folder| site.set_mode(folder, 0o755));
    site
}

/// It has its mode before it has its name.
fn drop_with_mode(site: &Site, path: &str, content: &str, mode: u32) {
    site.write(".upload", content);
    site.set_mode(".upload", mode);
    site.make_folder(std::path::Path::new(path).parent().unwrap());
    site.rename(".upload", path);
}

fn mode(site: &Site, path: &str) -> u32 {
    site.path(path).metadata().unwrap_or_else(|_| panic!("no {path}")).mode() & 0o777
}

/// Runs under the usual umask, and gives all that was printed.
fn run(site: &Site, arguments: &str) -> String {
    let run =
        Run::from(site.shell(&format!("umask 022; $DROPSOLVE {arguments}")).output().unwrap());
    assert!(matches!(run.code, Some(0 | 1)), "{}{}", run.stdout, run.stderr);
    run.stdout + &run.stderr
}

fn watch(site: &Site) -> Daemon<'_> {
    Daemon::start(site, site.shell("umask 022; exec $DROPSOLVE")).ready()
}
