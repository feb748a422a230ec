//! File systems that hold shorter names, or fewer characters, than the inbox's.

use crate::harness::*;

/// It holds names of up to 175 bytes.
fn encfs(site: &Site, point: &str) -> Mount {
    site.make_folder("encrypted");
    site.make_folder(point);
    let command = "mount_at() { encfs --standard --extpass='echo test' $PWD/encrypted $PWD/$1; }";
    Mount::new(site, &format!("{command}; mount_at"), point)
}

fn name_of_length(length: usize) -> String {
    "n".repeat(length - ".tetris".len()) + ".tetris"
}

#[test]
#[ignore = "needs root and encfs"]
fn a_results_name_is_cut_to_what_the_outbox_holds() {
    for command in ["batch", "watch --once"] {
        let site = Site::new();
        let _mount = encfs(&site, "outbox");
        for length in [171, 172, 180, 250] {
            site.write(format!("inbox/{}", name_of_length(length)), TETRIS);
        }
        site.run(command).exits(0);
        assert_eq!(site.contents("outbox"), [TETRIS_ANSWER; 4]);
        assert!(site.exists(format!("outbox/{}.out", name_of_length(171))), "this one fits");
        assert!(site.files("outbox").iter().all(|name| name.ends_with(".out")));
    }
}

#[test]
#[ignore = "needs root and encfs"]
fn an_input_with_the_longest_name_that_the_inbox_holds_is_claimed_and_numbered() {
    let site = Site::with_config(&queue_config("archive", ""));
    let _mount = encfs(&site, "inbox");
    for _ in 0..2 {
        site.write(format!("inbox/{}", name_of_length(175)), TETRIS);
        site.run("watch --once").exits(0);
    }
    assert_eq!(site.contents("inbox/.done"), [TETRIS; 2]);
    assert_eq!(site.files("inbox").len(), 2);
}

#[test]
#[ignore = "needs root and encfs"]
fn an_inputs_name_is_cut_to_what_the_archive_holds() {
    let site = Site::with_config(&queue_config("archive", "input.archive = 'archive'"));
    let _mount = encfs(&site, "archive");
    site.write(format!("inbox/{}", name_of_length(200)), TETRIS);
    site.run("watch --once").exits(0);
    assert_eq!(site.contents("archive"), [TETRIS]);
}

#[test]
#[ignore = "needs root, exfatprogs and exfat-fuse"]
fn a_name_that_cannot_be_held_stops_a_batch_and_is_made_plain_in_a_queue() {
    let folders = "outbox = 'disk/outbox'\ninput.archive = 'disk/archive'";
    let site = Site::with_config(&queue_config("archive", folders));
    tool(&mut site.shell("truncate -s 16M exfat.img; mkfs.exfat exfat.img"));
    let _mount = Mount::new(&site, "mount -t exfat-fuse -o loop exfat.img", "disk");
    let refused = ["12:30.tetris", "what?/a.tetris"];
    refused.iter().for_each(|name| site.write(format!("inbox/{name}"), TETRIS));
    site.write("inbox/plain.tetris", TETRIS);
    assert_has(&site.run("batch").exits(2).stdout, "cannot hold this name");
    std::fs::remove_file(site.path("disk/outbox/plain.tetris.out")).unwrap();

    site.run("watch --once").exits(0);
    assert_eq!(site.files("inbox"), [""; 0]);
    let names = ["12_30.tetris", "plain.tetris", "what_/a.tetris"];
    assert_eq!(site.files("disk/outbox"), names.map(|name| format!("{name}.out")));
    assert_eq!(site.files("disk/archive"), names);
}
