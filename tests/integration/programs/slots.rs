//! `jobs`, and the order in which waiting inputs get a slot.

use crate::harness::*;

/// The problems `own` and `other` run one script, which notes each start in `started`.
fn two_problems(script: &str, config: &str) -> Site {
    Site::with_program(
        &format!("echo \"$DROPSOLVE_NAME\" >> started\n{script}"),
        &format!(
            "{PATIENT}\nproblems.other = {{ command = ['sh', 'own.sh'], timeout = '1h' }}\n{config}"
        ),
    )
}

const OWN_WAITS: &str = r#"[ "$DROPSOLVE_PROBLEM" = other ] || await go"#;

#[test]
fn jobs_gives_exactly_that_many_slots_apart_from_the_common_ones() {
    for arguments in BATCH_AND_DAEMON {
        for (threads, jobs) in [(1, 3), (4, 1)] {
            let config = format!("threads = {threads}\nproblems.own.jobs = {jobs}");
            let site = two_problems(OWN_WAITS, &config);
            let names = ["1.own", "2.own", "3.own", "4.own", "5.own", "6.other", "7.other"];
            site.write_in_order(names.map(|name| (format!("inbox/{name}"), "x")));
            let mut process = site.start(arguments);
            process.makes("outbox/6.other.out");
            process.makes("outbox/7.other.out");
            process.until("its slots are full", || site.lines("started").len() >= jobs + 2);
            assert_eq!(site.lines("started").len(), jobs + 2, "{arguments}, {config}");
            site.write("go", "");
            assert_eq!(process.ends(), Some(0));
            assert_eq!(site.files("outbox").len(), names.len());
        }
    }
}

#[test]
fn full_common_slots_do_not_hold_up_a_problem_with_its_own() {
    for arguments in ["batch", "watch"] {
        let script = r#"[ "$DROPSOLVE_PROBLEM" = own ] || await never"#;
        let site = two_problems(script, "threads = 1\nproblems.own.jobs = 1");
        site.write_in_order(
            ["inbox/1.other", "inbox/2.other", "inbox/3.own"].map(|path| (path, "x")),
        );
        let process = site.start(arguments);
        process.makes("outbox/3.own.out");
        assert_eq!(site.files("outbox"), ["3.own.out"]);
    }
}

#[test]
fn problems_take_turns_in_the_common_slots() {
    let site = two_problems("await go", "threads = 1");
    let daemon = site.watch();
    (0..10).for_each(|number| site.deliver(format!("inbox/{number}.own"), "x"));
    daemon.until("the slot is taken", || site.lines("started").len() == 1);
    (0..3).for_each(|number| site.deliver(format!("inbox/{number}.other"), "x"));
    daemon.settles();
    site.write("go", "");
    daemon.until("all have started", || site.lines("started").len() == 13);
    let started = site.lines("started");
    let is_other = |name: &String| name.ends_with(".other");
    assert_eq!(started[..7].iter().filter(|name| is_other(name)).count(), 3, "{started:?}");
    assert!(!started.windows(2).any(|pair| pair.iter().all(is_other)), "{started:?}");
}

#[test]
fn a_backlog_found_at_the_start_does_not_hold_up_another_problem() {
    for arguments in BATCH_AND_DAEMON {
        // The pause lets dropsolve find every file while the backlog is still long.
        let site = two_problems("sleep 0.2", "threads = 1");
        (0..200).for_each(|number| site.write(format!("inbox/a{number}.own"), "x"));
        site.write_in_order([("inbox/a.own", "x"), ("inbox/z.other", "x")]);
        let process = site.start(arguments);
        process.until("it has had its turn", || site.lines("started").contains(&"z.other".into()));
        let place = site.lines("started").iter().position(|name| name == "z.other");
        assert!(place < Some(100), "{arguments}: {place:?}");
    }
}

/// In no order of name or folder.
const ARRIVALS: [&str; 8] =
    ["m.own", "z/b.own", "c.own", "a/y.own", "x.own", "z/a.own", "a.own", "n.own"];

#[test]
fn one_job_keeps_the_order_of_files_that_a_scan_finds() {
    for arguments in BATCH_AND_DAEMON {
        let site = two_problems("", "threads = 4\nproblems.own.jobs = 1");
        site.write_in_order(ARRIVALS.map(|name| (format!("inbox/{name}"), "x")));
        site.run(arguments).exits(0);
        assert_eq!(site.lines("started"), ARRIVALS, "{arguments}");
    }
}

#[test]
fn one_job_keeps_the_order_of_arrival_whatever_the_size_or_mtime() {
    let site = two_problems("await go", "threads = 4\nproblems.own.jobs = 1");
    ["inbox/a", "inbox/z"].iter().for_each(|folder| site.make_folder(folder));
    // They were written in the opposite order, and one is large enough for the second pool.
    for (number, name) in ARRIVALS.iter().enumerate().rev() {
        site.write(
            format!("ready/{name}"),
            if number == 2 { large_text(1, 5) } else { "x".into() },
        );
    }
    let daemon = site.watch();
    daemon.settles();
    ARRIVALS.iter().for_each(|name| site.rename(format!("ready/{name}"), format!("inbox/{name}")));
    daemon.settles();
    site.write("go", "");
    daemon.until("all have started", || site.lines("started").len() == ARRIVALS.len());
    assert_eq!(site.lines("started"), ARRIVALS);
}

#[test]
fn no_slots_at_all_is_refused() {
    let site = two_problems("", "problems.own.jobs = 0");
    assert_has(&site.run("config").exits(2).stderr, "jobs");
}
