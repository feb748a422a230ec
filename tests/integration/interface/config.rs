//! The config file: where it is found, what it refuses, and what it changes.

use crate::harness::*;

#[test]
fn the_default_file_is_the_shipped_one_and_holds_the_defaults() {
    let site = Site::new();
    let defaults = site.run("config").exits(0).stdout;
    let file = site.run("config --default").exits(0).stdout;
    assert_eq!(file, include_str!("../../../config.toml"));
    site.write("config.toml", &file);
    assert_eq!(site.run("config").stdout, defaults);

    let (_, examples) = file.split_once("#\n").unwrap();
    site.write("config.toml", examples.replace("\n# ", "\n").trim_start_matches("# "));
    let printed = site.run("config").exits(0).stdout;
    assert_has(&printed, "[problems.sum]");
    site.write("config.toml", &printed);
    assert_eq!(site.run("config").stdout, printed, "what is printed reads back the same");
}

#[test]
fn the_flag_beats_the_environment_which_beats_the_local_file() {
    let site = Site::with_config("threads = 1");
    site.write("etc/env.toml", "threads = 2");
    site.write("etc/flag.toml", "threads = 3");
    let with_environment =
        |arguments| tool(site.command(arguments).env("DROPSOLVE_CONFIG", "etc/env.toml"));
    assert_has(&site.run("config").stdout, "threads = 1");
    assert_has(&with_environment("config"), "threads = 2");
    assert_has(&with_environment("config"), "/etc/inbox\"");
    assert_has(&with_environment("--config etc/flag.toml config"), "threads = 3");
    assert_has(&with_environment("config --config etc/flag.toml -j 4"), "threads = 4");
    assert_has(&site.run("config --config nowhere.toml").exits(2).stderr, "nowhere.toml");
}

#[test]
fn a_folder_named_in_passing_never_inherits_delete() {
    let site = Site::with_config("input.after = 'delete'");
    assert_has(&site.run("config --inbox other").stdout, "after = \"keep\"");
    assert_has(&site.run("config --inbox other --after archive").stdout, "after = \"archive\"");
}

#[test]
fn a_bad_setting_is_refused_with_its_line_and_a_way_out() {
    for (text, line, advice) in [
        ("inbx = 'a'", 1, "did you mean `inbox`?"),
        ("[watch]\nsetle = '1s'", 2, "did you mean `settle`?"),
        ("[input]\n\nafter = 'archve'", 3, "`keep`, `archive`, `delete`"),
        ("settle = '1s'", 1, "`settle` belongs under [watch]"),
        ("[watch]\nthreads = 1", 2, "`threads` belongs at the top"),
        ("[watch]\nretention = '30d'", 2, "write [retention] on a line"),
        ("log = 'warning'", 1, "`error`, `warn`, `info`"),
        ("[watch]\nsettle = 5", 2, "such as \"500ms\""),
        ("[watch]\nrescan = '0s'", 2, "above zero"),
        ("[watch]\nlinger = '9999years'", 2, "at most a year"),
        ("[watch]\nlinger = '18446744073709551615s 1000ms'", 2, "expected a duration"),
        ("problems.x = { comand = ['a'] }", 1, "unknown key `comand`; did you mean `command`?"),
        ("[wach]", 1, "did you mean `watch`?"),
        ("timeout = '1s'", 1, "`timeout` belongs under [problems.NAME]"),
        ("[input]\nmax_size = 'big'", 2, "such as \"64 MiB\""),
        ("[input]\nignore = ['[']", 2, "glob"),
        ("threads = -1", 1, "from 0"),
        ("= 1", 1, "key"),
        ("\noutbox = 'inbox'", 2, "is the inbox or holds it"),
        ("outbox = 'nowhere/..'", 1, "is the inbox or holds it"),
        ("inbox = 'outbox/in'", 1, "is the inbox or holds it"),
        ("[input]\narchive = 'inbox'", 2, "is the inbox or holds it"),
        ("[problems.tetrsi]\nshapes = ['O']", 1, "did you mean `tetris`?"),
        ("[problems.x]\nsolver = 'blind'", 2, "did you mean `blinds`?"),
        ("[problems.tetris]\nshapes = ['Q']", 2, "Q"),
        ("[problems.tetris]\nkeys = ['a']", 2, "option of the fingers solver"),
        ("[problems.fingers]\nkeys = ['a']", 2, "expected 8 strings"),
        ("[problems.blinds]\nseparator = ''", 2, "apart"),
        ("[problems.blinds]\ntimeout = '1s'", 2, "option of a `command`"),
        ("[problems.x]\ncommand = []", 2, "expected a program"),
        ("[problems.x]\ncommand = ['a']\nsolver = 'blinds'", 3, "not both"),
        (
            "[problems.x]\nsolver = 'blinds'\nextensions = ['Y']\n[problems.y]\nsolver = 'blinds'",
            3,
            "both have the extension `y`",
        ),
        ("[problems.x]\nsolver = 'blinds'\nextensions = ['txt']", 3, "use a glob in `paths`"),
        ("[problems.'a\"b']\nsolver = 'blinds'", 1, "a problem's name"),
    ] {
        let error = Site::with_config(text).run("config").exits(2).stderr;
        assert_has(&error, &format!("config.toml:{line}: "));
        assert_has(&error, advice);
    }
}

#[test]
fn options_change_a_problem_or_make_a_new_one() {
    let site = Site::with_config(
        "[problems.strojopis]\nseparator = ','\n\
         [problems.home-row]\nsolver = 'fingers'\nkeys = ['a', 's', 'd', 'f', 'j', 'k', 'l', ';']\n\
         [problems.mirrored]\nsolver = 'tetris'\nshapes = ['S', 'J']\nextensions = ['tet7']",
    );
    site.write("a.strojopis", "7\n");
    site.write("a.home-row", "AAq;\n");
    site.write("a.tet7", "3 2\n.a\n.a\naa\n");
    let expected = "a.strojopis: 0,0,0,0,1,0,0,0\na.home-row: 2 0 0 0 0 0 0 1\na.tet7: 0 1\n";
    assert_eq!(site.run("solve a.strojopis a.home-row a.tet7").stdout, expected);
}

#[test]
fn a_bad_choice_of_inputs_is_refused() {
    for (text, advice) in [
        ("input.problems = ['tetrsi']", "did you mean `tetris`?"),
        ("input.problems = []", "at least one"),
        ("input.detect = ['names']", "`path`, `name`"),
        ("input.encoding = 'ansi'", "windows-1250"),
        ("input.only = ['[']", "glob"),
    ] {
        let error = Site::with_config(text).run("config").exits(2).stderr;
        assert_has(&error, "config.toml:1: ");
        assert_has(&error, advice);
    }
}

#[test]
fn a_likely_mistake_is_accepted_with_a_warning() {
    for (text, warning) in [
        ("problems.x.command = ['no-such-program']", "`no-such-program` is not found"),
        ("problems.x.command = ['sh x.sh']", "a string of its own"),
        ("problems.x.command = ['sh', '~/x.sh']", "give its full path"),
        ("input.ignore = ['']", "every file is ignored"),
        ("problems.blinds.paths = ['!a']", "does not negate"),
        ("outbox = '$HOME/out'", "write `~`"),
    ] {
        let said = Site::with_config(text).run("config").exits(0).stderr;
        assert_has(&said, "config.toml:1: ");
        assert_has(&said, warning);
    }
    let sound = "problems.x.command = ['sh', '-c', '$HOME/x']";
    assert_eq!(Site::with_config(sound).run("config").exits(0).stderr, "");
    assert_has(&Site::with_config("input.only = ['!a']").run("watch --once").stderr, "negate");
}

#[test]
fn a_leading_tilde_is_the_home_folder_and_is_refused_where_that_is_unclear() {
    let site = Site::with_config("outbox = '~/out'\nproblems.x.command = ['~/x']");
    let with_home =
        |home| Run::from(site.command("config").env("HOME", site.path(home)).output().unwrap());
    assert_has(&with_home("home").stdout, "/home/out\"");
    assert_has(&with_home("home").stdout, "/home/x\"");

    site.write("config.toml", "outbox = '~'");
    assert_has(&with_home("").exits(2).stderr, "is the inbox or holds it");
    site.make_folder("~");
    for config in ["outbox = '~'", "watch.metrics = '~/m'", "problems.x.command = ['~/x']"] {
        site.write("config.toml", config);
        assert_has(&with_home("home").exits(2).stderr, "write the full path, or `./~`");
    }
    site.write("config.toml", "outbox = './~'");
    assert_has(&with_home("home").exits(0).stdout, "/~\"");
}

#[test]
fn a_problem_of_the_config_takes_an_extension_from_a_built_in_one() {
    let site = Site::with_config(
        "problems.coci_prozori.solver = 'tetris'\n\
         problems.x = { solver = 'tetris', extensions = ['Typing'] }",
    );
    for name in ["a.coci_prozori", "a.typing"] {
        site.write(name, TETRIS);
        assert_eq!(site.run(&format!("solve {name}")).stdout, TETRIS_ANSWER);
    }
}

#[test]
fn a_duration_may_have_several_terms_and_no_sum_is_too_large_to_refuse() {
    let site = Site::with_config("watch.linger = ' 1h30m 1.5 s '");
    assert_has(&site.run("config").stdout, "linger = \"1h 30m 1s 500ms\"");
    for command in ["history --since", "check inbox --timeout"] {
        let run = site.run(&format!("{command} 18446744073709551615s1000ms")).exits(2);
        assert_has(&run.stderr, "expected a");
    }
}

#[test]
fn a_config_in_another_encoding_gets_a_remedy() {
    let site = Site::new();
    for bytes in [&b"# caf\xe9"[..], b"\xff\xfe#\0", b"#\0"] {
        site.write("config.toml", bytes);
        assert_has(&site.run("config").exits(2).stderr, "save it as UTF-8");
    }
    site.write("config.toml", "\u{feff}threads = 3");
    assert_has(&site.run("config").exits(0).stdout, "threads = 3");
}
