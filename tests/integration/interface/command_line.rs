//! Help, the manual page, completions, logging and pipes.

use crate::harness::*;

#[test]
fn help_never_reads_the_config() {
    let site = Site::with_config("not toml");
    for command in ["", "watch", "batch", "check", "solve"] {
        assert_has(&site.run(&format!("{command} --help")).exits(0).stdout, "Examples:");
    }
}

/// The long flags that a command's help defines, without their dashes.
fn flags_of(site: &Site, command: &str) -> Vec<String> {
    let help = site.run(&format!("{command} --help")).exits(0).stdout;
    let definitions = help.lines().filter(|line| line.trim_start().starts_with('-'));
    let flags = definitions.filter_map(|line| words(line).find_map(|word| word.strip_prefix("--")));
    flags.filter(|flag| !flag.is_empty()).map(String::from).collect()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|letter: char| !letter.is_ascii_alphanumeric() && letter != '-')
}

#[test]
fn the_manual_page_and_the_completions_know_every_flag() {
    let site = Site::new();
    let help = site.run("--help").exits(0).stdout;
    let list = help.lines().skip_while(|line| *line != "Commands:").skip(1);
    let commands: Vec<_> = list
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("  ")?.split(' ').next())
        .filter(|command| *command != "help")
        .collect();
    let flags: Vec<_> = commands.iter().flat_map(|command| flags_of(&site, command)).collect();
    for known in ["once", "dry-run", "answers", "explain", "default", "threads"] {
        assert!(flags.iter().any(|flag| flag == known), "the help was misread: {flags:?}");
    }

    for source in ["man", "completions bash", "completions zsh", "completions fish"] {
        // Plain `--flag`, from the manual page's and fish's own spellings.
        let text = site.run(source).exits(0).stdout.replace("\\fB", " ").replace("\\-", "-");
        let text = text.replace(" -l ", " --");
        for flag in &flags {
            let is_it = |word: &str| word.strip_prefix("--") == Some(flag);
            assert!(words(&text).any(is_it), "`{source}` lacks --{flag}");
        }
    }
}

#[test]
fn with_no_command_the_flags_are_those_of_watch() {
    let site = Site::new();
    site.write("in/a.fingers", FINGERS);
    site.run("--once --inbox in -q --outbox out").exits(0);
    assert_eq!(site.read("out/a.fingers.out").unwrap(), FINGERS_ANSWER);
}

#[test]
fn a_usage_error_exits_2_and_names_the_argument() {
    let site = Site::new();
    for (arguments, named) in [
        ("--after never", "never"),
        ("--bogus", "--bogus"),
        ("batch --shard 0/2", "1/4"),
        ("batch --shard 3/2", "1/4"),
        ("batch --ignore [", "--ignore"),
        ("batch nowhere", "nowhere"),
        ("solve --problem tetrs", "did you mean `tetris`?"),
        ("solve - -", "only once"),
    ] {
        assert_has(&site.run(arguments).exits(2).stderr, named);
    }
}

#[test]
fn the_log_level_follows_flags_then_the_environment_then_the_config() {
    let site = Site::with_config("log = 'warn'");
    site.write("inbox/a.fingers", FINGERS);
    let logs = |arguments, level| {
        let run = Run::from(site.command(arguments).env("RUST_LOG", level).output().unwrap());
        run.exits(0).stderr.contains("a.fingers")
    };
    assert!(!logs("watch --once", ""));
    assert!(logs("watch --once", "info"));
    assert!(!logs("watch --once -q", "info"));
    assert!(logs("watch --once -v", "off"));
}

#[test]
fn a_closed_pipe_ends_quietly() {
    let site = Site::new();
    site.write("inbox/a.fingers", FINGERS);
    for arguments in ["solve inbox/a.fingers", "batch", "config", "man", "completions bash"] {
        let (reader, writer) = std::io::pipe().unwrap();
        drop(reader);
        let run = Run::from(site.command(arguments).stdout(writer).output().unwrap());
        assert_eq!(run.exits(0).stderr, "", "{arguments}");
    }
}

#[test]
fn the_library_solves_a_reader_and_a_tree() {
    assert_eq!(
        dropsolve::solve("blinds", BLINDS.as_bytes()).unwrap().as_bytes(),
        BLINDS_ANSWER.as_bytes()
    );
    assert!(dropsolve::solve("tetris", BAD_TETRIS.as_bytes()).unwrap_err().is_input_at_fault());
    assert!(!dropsolve::solve("chess", TETRIS.as_bytes()).unwrap_err().is_input_at_fault());

    let site = Site::new();
    site.write("tree/a.tetris", TETRIS);
    site.write("tree/b.tetris", BAD_TETRIS);
    let summary = dropsolve::batch(site.path("tree"), site.path("out")).unwrap();
    assert_eq!((summary.written, summary.unchanged, summary.failed, summary.skipped), (1, 0, 1, 0));
    assert_eq!(site.read("out/a.tetris.out").unwrap(), TETRIS_ANSWER);
}
