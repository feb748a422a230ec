//! `solve --explain`

use crate::harness::{BAD_TETRIS, BLINDS, FINGERS, Run, Site, TETRIS, TETRIS_ANSWER, assert_has};

fn explain(input: impl AsRef<[u8]>) -> Run {
    Site::new().pipe("solve --explain", input)
}

/// A board of 300 by 300 that is empty but for these pieces of rows, at their row and column.
fn large_board(pieces: &[(usize, usize, &str)]) -> String {
    let mut rows = vec![".".repeat(300); 300];
    for &(row, column, piece) in pieces {
        rows[row].replace_range(column..column + piece.len(), piece);
    }
    format!("300 300\n{}\n", rows.join("\n"))
}

#[test]
fn a_board_names_each_figure_by_its_shape() {
    let expected = "\
<stdin> (tetris)

  2 O─O · I · · · ·
  3 O─O · I · · · ·
  4 · · · I · L · ·
  5 · · · I · L · ·
  6 T─T─T · · L─L ·
  7 · T · · Z─Z · ·
  8 · · · · · Z─Z ·

  ·  empty

  O  1  ■■■■■■■■■■■■■■■■■■■■■■■■■■■■■■
";
    let run = explain(TETRIS).exits(0);
    assert_has(&run.stdout, expected);
    assert!(run.stdout.ends_with(TETRIS_ANSWER));
}

#[test]
fn a_building_shows_its_blinds() {
    let run = explain(BLINDS).exits(0);
    assert_has(&run.stdout, "   5 ██▒▒▒▒▒▒▒▒██· · · · ██▒▒▒▒▒▒▒▒██\n");
    assert_has(&run.stdout, "  ▒▒ blind\n");
    assert_has(&run.stdout, &format!("  half            2  {}\n", "■".repeat(30)));
    assert_has(&run.stdout, &format!("  three_quarters  1  {}\n", "■".repeat(15)));
}

#[test]
fn the_keyboard_follows_the_keys_of_the_problem() {
    assert_has(&explain(FINGERS).exits(0).stdout, "Y⁵  U⁶  I⁷  O⁸  P⁸  [·");

    let site =
        Site::with_config("[problems.fingers]\nkeys = ['p', '', '', '', '', '', '!', 'q ']\n");
    let run = site.pipe("solve --explain", "q q!\n").exits(0);
    for part in ["Q⁸  W·", "O·  P¹", "␣⁸  !⁷", "⁸ right_pinky   3  ■"] {
        assert_has(&run.stdout, part);
    }
}

#[test]
fn a_fault_is_marked_and_reported_as_without_a_picture() {
    let input = "A title\n2 3\n\n  ...\n\n  .é.\n";
    let site = Site::new();
    let run = site.pipe("solve --explain --problem tetris", input).exits(1);
    assert_has(&run.stdout, "  4 · · ·\n> 6 · !!·\n      ^^\n\n  !! error at line 6, column 4\n");
    assert_eq!(run.stderr, site.pipe("solve --problem tetris", input).exits(1).stderr);
}

#[test]
fn what_is_missing_or_surplus_is_marked() {
    for (input, marked) in [
        ("2 2\n..\n.\n", "> 3 · !!\n"),
        ("2 2\n..\n....\n", "> 3 · · !!??\n"),
        ("2 2\n..\n", "  2 · ·\n>   !!\n"),
        ("2 2\n..  ", "> 2 · · !!\n"),
        ("1 2\n..\nTT\n", "> 3 !!??\n"),
    ] {
        assert_has(&explain(input).exits(1).stdout, marked);
    }
}

#[test]
fn a_large_board_is_cropped_and_a_cut_figure_keeps_its_shape() {
    let run = explain(large_board(&[(0, 44, "aaaa"), (299, 0, "bbbb")])).exits(0);
    assert_has(&run.stdout, "· · I─\n");
    assert_has(&run.stdout, "cropped to rows 1-41 of 300 and columns 1-45 of 300");
    assert_has(&run.stdout, "  I  2  ■");
}

#[test]
fn the_crop_goes_to_a_far_fault() {
    let run = explain(large_board(&[(200, 250, "aaa")])).exits(1);
    assert_has(&run.stdout, &format!("> 202 {}!!x─x ·", "· ".repeat(22)));
    assert_has(&run.stdout, "rows 181-221 of 300 and columns 229-273 of 300, around the error");
}

#[test]
fn colour_adds_to_the_same_characters() {
    let site = Site::new();
    site.write("a.tetris", TETRIS);
    let mut command = site.command("solve --explain a.tetris");
    let coloured = Run::from(command.env("CLICOLOR_FORCE", "1").output().unwrap()).stdout;
    let plain = site.run("solve --explain a.tetris").stdout;
    assert!(coloured.contains('\x1b') && !plain.contains('\x1b'));
    assert!(console::strip_ansi_codes(&coloured).split_whitespace().eq(plain.split_whitespace()));
}

#[test]
fn each_of_several_inputs_gets_a_picture_or_a_reason() {
    let site = Site::with_config(
        "input.detect = ['name', 'content']\n[output]\nformat = 'json'\n[problems.echo]\ncommand = ['cat']\n",
    );
    site.write("a.tetris", TETRIS);
    site.write("b.echo", "hello\n");
    site.write("c.csv", "1,2,3\n");
    site.write("d.tetris", "0 0\n");
    let run = site.pipe(
        "solve --config config.toml --explain a.tetris b.echo c.csv d.tetris /dev/stdin",
        BAD_TETRIS,
    );
    let run = run.exits(1);
    for part in [
        "a.tetris (tetris)\n\n  2 O─O",
        "b.echo (echo)\n\nno picture: a program of your own solves this problem\n\nb.echo: hello\n",
        "c.csv\n\nno picture: the input is not recognised",
        "d.tetris (tetris)\n\nno picture: there is nothing to draw",
        "/dev/stdin (tetris)\n\n> 2 !!x\n",
    ] {
        assert_has(&run.stdout, part);
    }
    assert_has(&run.stderr, "c.csv: error: unrecognised");
}

#[test]
fn an_endless_pipe_ends_at_the_size_limit() {
    let site = Site::with_config("[input]\nmax_size = '1 MiB'\n");
    let mut shell = site.shell("yes | \"$DROPSOLVE\" solve --explain --problem fingers");
    let run = Run::from(shell.output().unwrap()).exits(1);
    assert_has(&run.stderr, "larger than input.max_size");
}
