//! Results that are named for the arrival, and jobs that have none.

use serde_json::Value;

use crate::harness::*;

const LOADER: &str = "[problems.load]\noutput = 'none'
command = ['sh', '-c', 'echo noise; echo $DROPSOLVE_NAME >>runs; grep -q good']";

#[test]
fn a_program_with_no_output_leaves_a_record_alone_and_that_is_enough_to_delete() {
    let site = Site::with_config(&queue_config("delete", LOADER));
    site.write("inbox/d/a.load", "good\n");
    site.write("inbox/b.load", "bad\n");
    site.run("watch --once").exits(1);
    assert_eq!(
        (site.names("outbox"), site.files("inbox")),
        (vec!["b.load.err".into()], vec![".failed/b.load".into()])
    );
    let record: Value =
        serde_json::from_str(&site.run("history a.load --format json").stdout).unwrap();
    assert_eq!(
        (&record["outcome"], &record["result"], &record["stderr"]),
        (&"solved".into(), &Value::Null, &"noise".into())
    );
    assert_eq!(site.lines("runs").len(), 2);
}

#[test]
fn such_a_program_is_not_run_again_after_a_kill() {
    let site = Site::with_config(
        &queue_config("archive", LOADER).replace("linger = '0s'", "linger = '1h'"),
    );
    let daemon = site.watch();
    site.deliver("inbox/a.load", "good\n");
    daemon.holds("a.load", "answered, and lingering");
    drop(daemon);
    site.write("config.toml", queue_config("archive", LOADER));
    site.run("watch --once").exits(0);
    assert_eq!((site.lines("runs").len(), site.run("history").stdout.lines().count()), (1, 1));
    assert_eq!(site.files("inbox"), [".done/a.load"]);
}

#[test]
fn its_success_removes_an_earlier_failure_where_results_replace_each_other() {
    for command in ["batch", "watch --once"] {
        let site = Site::with_config(&queue_config(
            "archive",
            &format!("output.existing = 'replace'\n{LOADER}"),
        ));
        for (content, results) in [("bad\n", 1), ("good\n", 0)] {
            site.write("inbox/a.load", content);
            site.run(command).exits(results);
            assert_eq!(site.files("outbox").len() as i32, results, "{command}");
        }
    }
}

#[test]
fn a_result_is_named_for_the_local_date_and_time_of_the_arrival() {
    let config =
        "[problems.scan]\ncommand = ['sh', '-c', 'sleep 2; cat']\nresult = '{date}_{time}.txt'";
    let site = Site::with_config(&queue_config("archive", config));
    site.write("inbox/a.scan", "page\n");
    let script = "export TZ=EAST-9:30; date -d @$(stat -c %Z inbox/a.scan) +%F_%H-%M-%S.txt; $DROPSOLVE --once";
    assert_eq!(tool(&mut site.shell(script)).trim(), site.files("outbox").concat());

    // A batch cannot know the arrival, but the archive has kept the mtime.
    tool(&mut site.shell(
        "export TZ=UTC; touch -d '2020-02-29 23:59:01' inbox/.done/a.scan
        $DROPSOLVE batch inbox/.done --out again --config config.toml",
    ));
    assert_eq!(site.files("again"), ["2020-02-29_23-59-01.txt"]);
}
