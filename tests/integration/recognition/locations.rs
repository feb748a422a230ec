//! One file gets one answer, by whatever command and path it is reached.

use crate::harness::*;

const AS_STROJOPIS: &str = "0\n0\n0\n0\n3\n0\n0\n0\n";

/// Reaches `top/middle/1.in` in every way, and expects the answer of `strojopis` each time.
fn assert_one_answer(site: &Site, top: &str, middle: &str) {
    let folder = format!("{top}/{middle}");
    site.write(format!("{folder}/1.in"), "UJM\n");
    site.link("link", &folder);
    let run_in = |here: &str, arguments: &str| {
        let mut command = site.command(arguments);
        tool(command.current_dir(site.path(here)).env("DROPSOLVE_CONFIG", site.path("config.toml")))
    };
    let full = site.path(&folder).display().to_string();
    for (here, path) in [("", &*folder), ("", &full), ("", "link"), (top, middle), (&folder, ".")] {
        assert_eq!(run_in(here, &format!("solve {path}/1.in")), AS_STROJOPIS, "{path}");
        let out = tempfile::tempdir().unwrap();
        run_in(here, &format!("batch {path} --out {}", out.path().display()));
        assert_eq!(site.read(out.path().join("1.in.out")).unwrap(), AS_STROJOPIS, "{path}");
    }
    site.run(&format!("batch {top} --out all")).exits(0);
    assert_eq!(site.read(format!("all/{middle}/1.in.out")).unwrap(), AS_STROJOPIS);
    site.write(format!("{folder}/1.out"), AS_STROJOPIS);
    site.run(&format!("check {folder}")).exits(0);
}

#[test]
fn a_folders_name_counts_wherever_the_command_starts() {
    assert_one_answer(&Site::with_config(""), "tests", "strojopis");
    assert_one_answer(&Site::with_config(""), "strojopis", "week-1");

    let site = Site::new();
    site.write("strojopis/1.in", "UJM\n");
    site.run("watch --once --inbox strojopis").exits(0);
    assert_eq!(site.read("outbox/1.in.out").unwrap(), AS_STROJOPIS);
}

#[test]
fn a_glob_counts_wherever_the_command_starts() {
    for top in ["inbox", "inbox/.done", "copies/of"] {
        let site = Site::with_config("problems.strojopis.paths = ['class-b/**']");
        assert_one_answer(&site, top, "class-b");
    }
}

#[test]
fn a_glob_starts_neither_inside_the_inbox_nor_above_the_config() {
    let site = Site::new();
    site.write("class-b/config.toml", "problems.strojopis.paths = ['class-b/**']");
    for path in ["class-b/inbox/x/class-b/1.in", "class-b/other/1.in"] {
        site.write(path, FINGERS);
        let run = site.run(&format!("solve --config class-b/config.toml {path}"));
        assert_eq!(run.stdout, FINGERS_ANSWER, "{path}");
    }
}

#[test]
fn the_archives_number_does_not_change_the_problem() {
    let problems = "problems.orders = { paths = ['orders.csv'], command = ['echo', 'orders'] }
                    problems.csv.command = ['echo', 'csv']";
    let site = Site::with_config(&queue_config("archive", problems));
    for _ in 0..2 {
        site.write("inbox/orders.csv", "1");
        site.run("watch --once").exits(0);
    }
    site.run("batch --config config.toml inbox/.done --out again").exits(0);
    assert_eq!(site.contents("again"), ["orders\n", "orders\n"]);
    site.write("inbox/orders.7.csv", "1");
    site.run("watch --once").exits(0);
    assert_eq!(site.read("outbox/orders.7.csv.out").unwrap(), "csv\n");
}
