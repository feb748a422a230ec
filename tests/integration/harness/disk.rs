//! A file system in an image file, which can lose power, freeze or fail to write. Needs root.

use std::fs::{self, File};
use std::process::Command;

use rustix::fs::{FallocateFlags, fallocate};

use super::mount::detach;
use super::{Mount, Site, tool, wait_until};

pub struct Disk<'a> {
    site: &'a Site,
    image: String,
    point: &'a str,
}

impl<'a> Disk<'a> {
    /// `kind` is `ext4`, `xfs` or `btrfs`.
    pub fn new(site: &'a Site, kind: &str, point: &'a str) -> Self {
        let image = format!("{point}.img");
        tool(&mut site.shell(&format!("truncate -s 320M {image}; mkfs.{kind} -q {image}")));
        Self::from_image(site, image, point)
    }

    fn from_image(site: &'a Site, image: String, point: &'a str) -> Self {
        site.make_folder(point);
        let disk = Self { site, image, point };
        disk.mount();
        disk
    }

    fn mount(&self) {
        tool(&mut self.site.shell(&format!("mount -o loop {} {}", self.image, self.point)));
    }

    /// Not lazily, since the caches must go. A child of another test may keep it busy for a moment.
    fn unmount(&self) {
        let mut umount = self.site.shell(&format!("umount {}", self.point));
        wait_until("the disk is unmounted", || umount.output().unwrap().status.success());
        // Another test's mount namespace may have a copy, and a new mount would then share its
        // state.
        let mut devices = self.site.shell(&format!("losetup --associated {}", self.image));
        wait_until("the disk is released", || tool(&mut devices).is_empty());
    }

    /// Afterwards, reads show what is really on the disk.
    pub fn remount(&self) {
        self.unmount();
        self.mount();
    }

    /// Commits the journal, as anyone's flush does: names reach the disk, but not others' bytes.
    pub fn flush_names(&self) {
        tool(&mut self.site.shell(&format!("cd {}; echo > .other; sync .other", self.point)));
    }

    /// FS_IOC_SHUTDOWN with the flag that skips the log flush: what is not on the disk is gone.
    /// Needs perl.
    pub fn cut_power(&self) {
        const SCRIPT: &str = "open(my $disk, '<', $ARGV[0]) or die; my $flag = pack('I', 2); \
                              ioctl($disk, 0x8004587d, $flag) or die $!";
        tool(self.site.other_command("perl").args(["-e", SCRIPT, self.point]));
    }

    /// Every write blocks until the guard is dropped. Declare it after whatever it blocks.
    pub fn freeze(&self) -> Frozen<'_> {
        tool(self.site.other_command("fsfreeze").args(["--freeze", self.point]));
        Frozen(self)
    }
}

impl Drop for Disk<'_> {
    fn drop(&mut self) {
        detach(&self.site.path(self.point));
    }
}

#[must_use]
pub struct Frozen<'a>(&'a Disk<'a>);

impl Drop for Frozen<'_> {
    fn drop(&mut self) {
        _ = Command::new("fsfreeze").arg("--unfreeze").arg(self.0.site.path(self.0.point)).status();
    }
}

/// ext4 at `disk`, whose write-back of file contents can fail while its metadata gets through.
///
/// The image lies on a small tmpfs, and only its free blocks are holes. While the tmpfs is full,
/// they cannot be written.
pub struct FailingDisk<'a> {
    pub disk: Disk<'a>,
    _store: Mount,
}

impl<'a> FailingDisk<'a> {
    /// It has the folders `upper/files` and `work`, so that it can also serve an overlay.
    pub fn new(site: &'a Site) -> Self {
        const BLOCK: u64 = 4096;
        let store = Mount::tmpfs(site, "40m", "store");
        tool(&mut site.shell(
            "truncate -s 32M store/image
             mkfs.ext4 -q -b 4096 -E nodiscard,lazy_itable_init=0,lazy_journal_init=0 store/image
             fallocate -l 32M store/image",
        ));
        let disk = Disk::from_image(site, "store/image".into(), "disk");
        // Folders get all their blocks now: a failed write of one would shut the file system down.
        site.make_folder("disk/work/work");
        site.make_folder("disk/upper/files/.dropsolve");
        tool(&mut site.shell(
            "cd disk/upper/files; seq -f %060g 2000 | xargs touch; seq -f %060g 2000 | xargs rm",
        ));
        disk.unmount();

        let image = File::options().write(true).open(site.path("store/image")).unwrap();
        let layout = tool(&mut site.shell("dumpe2fs store/image"));
        let lists = layout.lines().filter_map(|line| line.strip_prefix("  Free blocks: "));
        for range in lists.flat_map(|list| list.split(", ")) {
            let Some((first, last)) = range.split_once('-') else { continue };
            let [first, last] = [first, last].map(|block| block.parse::<u64>().unwrap());
            let punch = FallocateFlags::PUNCH_HOLE | FallocateFlags::KEEP_SIZE;
            fallocate(&image, punch, first * BLOCK, (last + 1 - first) * BLOCK).unwrap();
        }
        disk.mount();
        Self { disk, _store: store }
    }

    pub fn start_failing(&self) {
        tool(&mut self.disk.site.shell("sync -f disk"));
        assert!(fs::write(self.disk.site.path("store/ballast"), vec![1; 40 << 20]).is_err());
    }

    pub fn stop_failing(&self) {
        // Truncating frees the space even while a child of another test has the file open.
        self.disk.site.write("store/ballast", "");
    }
}
