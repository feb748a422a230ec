//! `result`: the name of a problem's answer.

use crate::harness::*;

fn with_result(template: &str, config: &str) -> Site {
    let config = format!("{PATIENT}\nproblems.own.result = '{template}'\n{config}");
    Site::with_program("grep -v bad", &config)
}

#[test]
fn name_and_stem_are_filled_in() {
    for arguments in BATCH_AND_DAEMON {
        let site = with_result(
            "{stem}+{name}.x",
            "problems.own.extensions = ['own', 'tar.gz']\nproblems.own.paths = ['any/**']",
        );
        for name in ["a.b.own", "c.tar.gz", "D.TAR.GZ", "any/bare", "any/e.f.g", "{name}{stem}.own"]
        {
            site.write(format!("inbox/{name}"), "text\n");
        }
        site.run(arguments).exits(0);
        assert_eq!(
            site.files("outbox"),
            [
                "D+D.TAR.GZ.x",
                "a.b+a.b.own.x",
                "any/bare+bare.x",
                "any/e.f+e.f.g.x",
                "c+c.tar.gz.x",
                "{name}{stem}+{name}{stem}.own.x"
            ]
        );
    }
}

#[test]
fn it_names_a_built_in_answer_too_whatever_format_and_naming_say() {
    for arguments in BATCH_AND_DAEMON {
        let site = with_result(
            "{stem}.txt",
            "problems.tetris.result = '{stem}.counts'
             output = { format = 'json', naming = 'ans' }",
        );
        site.write("inbox/a.own", "text\n");
        site.write("inbox/b.tetris", TETRIS);
        site.write("inbox/c.blinds", BLINDS);
        site.write("inbox/d.own", "bad\n");
        site.run(arguments).exits(1);
        assert_eq!(
            site.files("outbox"),
            ["a.txt", "b.counts", "c.blinds.ans.json", "d.own.err.json"]
        );
        assert_eq!(site.read("outbox/a.txt").unwrap(), "text\n");
        assert_eq!(site.read("outbox/b.counts").unwrap(), TETRIS_ANSWER);
    }
}

#[test]
fn an_input_has_an_answer_or_a_failure_never_both() {
    for arguments in BATCH_AND_DAEMON {
        let site = with_result("{stem}.txt", "");
        for (text, code, result) in
            [("one", 0, "a.txt"), ("bad", 1, "a.own.err"), ("two", 0, "a.txt")]
        {
            site.deliver("inbox/a.own", text);
            site.run(arguments).exits(code);
            assert_eq!(site.files("outbox"), [result], "{arguments}");
        }
    }
}

#[test]
fn a_name_that_is_too_long_is_cut_and_keeps_its_extension() {
    let site = with_result("{name}.thumbnail.png", "");
    for last in ["a", "b"] {
        site.write(format!("inbox/{}{last}.own", "x".repeat(248)), last);
    }
    site.run("batch").exits(0);
    assert_eq!(site.contents("outbox"), ["a\n", "b\n"]);
    assert!(site.files("outbox").iter().all(|name| name.ends_with(".png")));
}

#[test]
fn a_result_under_its_own_name_is_reused() {
    let site = with_result("{stem}.txt", "");
    site.write("inbox/a.own", "text\n");
    for arguments in ["batch", "batch --resume", "watch --once"] {
        site.run(arguments).exits(0);
    }
    assert_eq!(site.runs().len(), 1);
}

#[test]
fn a_bad_template_is_refused() {
    for template in ["", "fixed.txt", "sub/{name}", "../{name}", ".{name}", "{stem}.{ext}", "{name"]
    {
        assert_has(&with_result(template, "").run("config").exits(2).stderr, "result");
    }
}

#[test]
fn the_printed_settings_hold_every_key_of_a_job_and_load_again() {
    let keys = "input.after = 'delete'\ninput.marker = '{name}.done'\ninput.prune = true
                output.existing = 'number'\nproblems.own.result = '{stem}.png'
                problems.own.jobs = 2\nproblems.own.retries = 3\nproblems.own.retry_delay = '7m'";
    let site = Site::with_file_program("folder", "", keys);
    let printed = site.run("config").exits(0).stdout;
    for line in [
        "marker = \"{name}.done\"",
        "prune = true",
        "existing = \"number\"",
        "input = \"file\"",
        "output = \"folder\"",
        "result = \"{stem}.png\"",
        "jobs = 2",
        "retries = 3",
        "retry_delay = \"7m\"",
    ] {
        assert_has(&printed, line);
    }
    site.write("config.toml", &printed);
    assert_eq!(site.run("config").exits(0).stdout, printed);
}
