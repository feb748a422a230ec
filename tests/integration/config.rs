//! The config file: where it is found, what it refuses, and what it changes.

use crate::harness::*;

#[test]
fn the_default_file_is_the_shipped_one_and_holds_the_defaults() {
    let site = Site::new();
    let defaults = site.run("config").exits(0).stdout;
    let file = site.run("config --default").exits(0).stdout;
    assert_eq!(file, include_str!("../../config.toml"));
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
        ("[input]\n\nafter = 'archve'", 3, "did you mean `archive`?"),
        ("settle = '1s'", 1, "`settle` belongs under [watch]"),
        ("[watch]\nthreads = 1", 2, "`threads` belongs at the top"),
        ("log = 'warning'", 1, "did you mean `warn`?"),
        ("[watch]\nsettle = 5", 2, "such as \"500ms\""),
        ("[watch]\nrescan = '0s'", 2, "above zero"),
        ("[watch]\nlinger = '9999years'", 2, "at most a year"),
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
            "[problems.x]\nsolver = 'blinds'\nextensions = ['Typing']",
            3,
            "both claim the extension `typing`",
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
