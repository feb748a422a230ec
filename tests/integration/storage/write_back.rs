//! A disk that accepts writes, and then fails to write them back.

use std::time::Duration;

use crate::harness::*;

const COUNT: usize = 300;
/// The folder on the disk, and the same one through the overlay.
const ON_DISK: &str = "disk/upper/files";
const IN_OVERLAY: &str = "overlay/files";

fn site_with_inputs(config: &str) -> Site {
    let site = Site::with_config(config);
    (0..COUNT).for_each(|number| site.write(format!("inbox/{number}.fingers"), typed(number).0));
    site
}

/// As in a container. `syncfs` on it reports no error of the disk below.
fn overlay(site: &Site) -> Mount {
    site.make_folder("lower");
    let layers = "lowerdir=lower,upperdir=disk/upper,workdir=disk/work";
    Mount::new(site, &format!("mount -t overlay -o {layers} overlay"), "overlay")
}

/// Runs the daemon through a spell of failures, until it has emptied the inbox.
fn watch_through_failures(site: &Site, disk: &FailingDisk) {
    disk.start_failing();
    let daemon = site.start("watch");
    daemon.until("it meets the failure, or misses it", || {
        daemon.log().contains("WARN") || site.files("inbox").is_empty()
    });
    // The error is reported once, so the groups and retries after it are the ones at risk.
    std::thread::sleep(Duration::from_millis(1500));
    disk.stop_failing();
    daemon.until("the inbox is empty", || site.files("inbox").is_empty());
    daemon.stop();
}

/// The inputs whose result is missing from the disk, or wrong.
fn unanswered(site: &Site) -> Vec<usize> {
    let result = |number| site.read(format!("{ON_DISK}/{number}.fingers.out"));
    (0..COUNT).filter(|&number| result(number) != Some(typed(number).1)).collect()
}

fn deletes_only_what_is_on_disk(outbox: &str) {
    let site = site_with_inputs(&queue_config("delete", &format!("outbox = '{outbox}'")));
    let disk = FailingDisk::new(&site);
    let overlay = (outbox == IN_OVERLAY).then(|| overlay(&site));
    watch_through_failures(&site, &disk);
    drop(overlay);
    disk.disk.remount();
    assert_eq!(unanswered(&site).len(), 0, "inputs were deleted without a result on disk");
}

#[test]
#[ignore = "needs root"]
fn an_input_is_deleted_only_once_its_result_is_on_disk() {
    deletes_only_what_is_on_disk(ON_DISK);
}

#[test]
#[ignore = "needs root"]
fn an_input_is_deleted_only_once_its_result_is_on_the_disk_below_an_overlay() {
    deletes_only_what_is_on_disk(IN_OVERLAY);
}

fn batch_publishes_only_what_is_on_disk(outbox: &str) {
    let site = site_with_inputs(&format!("outbox = '{outbox}'"));
    let disk = FailingDisk::new(&site);
    let overlay = (outbox == IN_OVERLAY).then(|| overlay(&site));
    disk.start_failing();
    let run = site.run("batch --json");
    drop(overlay);
    disk.disk.remount();
    disk.stop_failing();

    let [written, failed] = run.exits(2).counts(["written", "failed"]);
    let whole = COUNT - unanswered(&site).len();
    let visible = site.files(ON_DISK).iter().filter(|name| !name.starts_with('.')).count();
    assert_eq!((visible, written as usize, failed), (whole, whole, 0));
}

#[test]
#[ignore = "needs root"]
fn a_batch_reports_the_failure_and_leaves_no_torn_result() {
    batch_publishes_only_what_is_on_disk(ON_DISK);
}

#[test]
#[ignore = "needs root"]
fn a_batch_reports_the_failure_of_the_disk_below_an_overlay() {
    batch_publishes_only_what_is_on_disk(IN_OVERLAY);
}

#[test]
#[ignore = "needs root"]
fn an_input_leaves_only_once_its_copy_is_on_the_archives_disk() {
    for archive in [ON_DISK, IN_OVERLAY] {
        let site =
            site_with_inputs(&queue_config("archive", &format!("input.archive = '{archive}'")));
        let inputs = site.contents("inbox");
        let disk = FailingDisk::new(&site);
        let overlay = (archive == IN_OVERLAY).then(|| overlay(&site));
        watch_through_failures(&site, &disk);
        drop(overlay);
        disk.disk.remount();
        assert!(site.contents(ON_DISK) == inputs, "{archive} does not hold each input once");
    }
}
