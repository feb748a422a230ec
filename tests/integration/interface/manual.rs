//! The manual's worked examples, run as they are printed.

use std::path::Path;

use crate::harness::*;

const PROGRAMS: &str = include_str!("../../../docs/reference/programs.md");
const ARCHITECTURE: &str = include_str!("../../../docs/developers/architecture.md");

fn code_block(page: &'static str, language: &str) -> &'static str {
    let (_, from_block) = page.split_once(&format!("```{language}\n")).unwrap();
    from_block.split_once("```").unwrap().0
}

#[test]
fn a_command_in_the_config() {
    let site = Site::with_config(code_block(PROGRAMS, "toml"));
    site.write("sum.sh", code_block(PROGRAMS, "sh"));
    site.write("inbox/x.sum", "2 3\n");
    site.watch().gives("x.sum.out", "5\n");
    site.run("check inbox --answers outbox -- sh sum.sh").exits(0);
}

#[test]
#[ignore = "builds a copy of the crate, which takes a minute"]
fn a_solver_in_the_source() {
    let site = Site::new();
    let copy =
        "cp -r \"$CRATE\"/Cargo.* \"$CRATE\"/config.toml \"$CRATE\"/src \"$CRATE\"/benches .";
    tool(site.shell(copy).env("CRATE", env!("CARGO_MANIFEST_DIR")));
    site.write("src/solvers/vowels.rs", code_block(ARCHITECTURE, "rust"));
    for change in code_block(ARCHITECTURE, "diff").split("--- ").skip(1) {
        let (file, hunks) = change.split_once('\n').unwrap();
        for hunk in hunks.split("@@\n") {
            let (context, added) = hunk[1..].split_once("\n+").unwrap();
            let source = site.read(file).unwrap();
            assert_eq!(source.matches(context).count(), 1, "{context:?} in {file}");
            site.write(file, source.replace(context, &format!("{context}\n{}", added.trim_end())));
        }
    }
    site.write("x.vowels", "Education\n");
    let mut cargo = site.other_command(env!("CARGO"));
    cargo.args(["run", "--quiet", "--offline", "--", "solve", "x.vowels"]);
    cargo.env("CARGO_TARGET_DIR", Path::new(env!("CARGO_TARGET_TMPDIR")).join("manual"));
    assert_eq!(tool(&mut cargo), "1 1 1 1 1\n");
}
