//! A stand-in for a network share: a FUSE server that can hang or be slow. Needs root and bindfs.

use std::path::PathBuf;
use std::process::Child;

use super::mount::detach;
use super::process::is_asleep;
use super::{Site, Suspended, wait_until};

pub struct Share {
    server: Child,
    point: PathBuf,
}

impl Share {
    /// Shows the folder `behind` at `point`. Tests look at `behind`, which never hangs.
    pub fn new(site: &Site, behind: &str, point: &str) -> Self {
        Self::with_options(site, "", behind, point)
    }

    /// Reads and writes one MiB a second.
    pub fn slow(site: &Site, behind: &str, point: &str) -> Self {
        Self::with_options(site, "--read-rate=1M --write-rate=1M", behind, point)
    }

    fn with_options(site: &Site, options: &str, behind: &str, point: &str) -> Self {
        site.make_folder(behind);
        site.make_folder(point);
        let server = site.shell(&format!("exec bindfs -f {options} {behind} {point}")).spawn();
        let share = Self { server: server.unwrap(), point: site.path(point) };
        let entry = format!(" {} ", share.point.canonicalize().unwrap().display());
        wait_until("the share is mounted", || {
            std::fs::read_to_string("/proc/self/mounts").unwrap().contains(&entry)
        });
        share
    }

    /// Every operation on the share blocks until the guard is dropped.
    pub fn hang(&self) -> Suspended {
        // A request that the server has already read makes its sender unkillable, so the server is
        // caught asleep, and must have read nothing since.
        let server = self.server.id();
        let bytes_read = || {
            let counters = std::fs::read_to_string(format!("/proc/{server}/io")).unwrap();
            counters.lines().next().unwrap().to_owned()
        };
        let mut hang = None;
        wait_until("the server is caught between requests", || {
            let before = bytes_read();
            hang = is_asleep(server).then(|| Suspended::new(server));
            hang.take_if(|_| bytes_read() != before);
            hang.is_some()
        });
        hang.unwrap()
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        detach(&self.point);
        _ = self.server.kill();
        _ = self.server.wait();
    }
}
