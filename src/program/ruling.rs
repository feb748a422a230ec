//! What a checker means by its exit status and by what it prints.

/// What interpreters say of a program that is missing or broken. They then exit with 1 or 2, as
/// testlib does for a wrong answer.
const INTERPRETER_ERRORS: [&str; 18] = [
    // Python
    "Traceback (most recent call last):",
    "SyntaxError: ",
    "IndentationError: ",
    // Shells
    ": Syntax error: ",
    ": syntax error",
    " No such file",
    // Node ends the report of any uncaught error with its version.
    "\nNode.js v",
    "node:internal/",
    // Java
    "Exception in thread \"main\"",
    " main class ",
    "Main method ",
    "main(String[])",
    "no main manifest attribute",
    " jarfile ",
    "error: compilation failed",
    "Java Virtual Machine",
    "Error occurred during initialization of ",
    "Java Runtime Environment",
];

/// The start of a checker's standard output and of its standard error, and the end of both.
pub(super) struct Printed {
    pub stdout: String,
    pub stderr: String,
    pub end: String,
}

/// Whether a testlib checker accepts the answer, or else how it broke.
pub(super) fn of_checker(code: i32, printed: &Printed) -> Result<bool, String> {
    let Printed { stdout, stderr, end } = printed;
    let says = |verdicts: &[&str]| {
        [stderr, stdout].iter().any(|text| verdicts.iter().any(|it| starts_with_words(text, it)))
    };
    let texts = [stdout, stderr, end];
    // Debugging output may come before the verdict.
    let has_line = |start| {
        !says(&["ok"]) && texts.iter().flat_map(|it| it.lines()).any(|it| it.starts_with(start))
    };
    let rejects =
        says(&["wrong", "wa", "incorrect", "partially correct", "points", "unexpected eof"])
            || has_line("wrong answer ")
            || has_line("wrong output ");
    let has_interpreter_error =
        texts.iter().any(|text| INTERPRETER_ERRORS.iter().any(|error| text.contains(error)));
    let lines = stdout.trim().lines();
    // Debugging output may come before the score too. `translate:` starts a message for CMS.
    let has_score = lines.clone().next().is_some_and(is_score)
        || (!starts_with_words(stderr, "ok") && lines.last().is_some_and(is_score))
        || says(&["score", "translate"]);
    match code {
        0 if has_score => Err("exited with status 0 and printed a score, as a checker for \
            CMS or the IOI does; only testlib's convention is supported"
            .into()),
        0 if says(&["fail"]) => Err("exited with status 0 after a failure of its own".into()),
        // testlib exits with the partial score, which may be 0.
        _ if has_line("partially correct (") => Ok(false),
        0 => Ok(!rejects),
        // A rejection may quote anything that the program printed.
        1 | 2 if has_interpreter_error && !rejects => {
            Err(format!("exited with status {code} after an error of its own"))
        }
        // A wrong answer, a wrong format, more output than asked for, points, an early end.
        1 | 2 | 4 | 7 | 8 => Ok(false),
        42 | 43 => Err(format!("exited with status {code}, as a validator does; try --validator")),
        _ => Err(format!("exited with status {code}")),
    }
}

/// Whether an ICPC validator accepts the answer, or else how it broke.
pub(super) fn of_validator(code: i32) -> Result<bool, String> {
    match code {
        42 | 43 => Ok(code == 42),
        _ => Err(format!("exited with status {code}, not 42 or 43")),
    }
}

/// Whether the text starts with these whole words, in any letter case.
fn starts_with_words(text: &str, words: &str) -> bool {
    text.trim_start().split_at_checked(words.len()).is_some_and(|(start, rest)| {
        start.eq_ignore_ascii_case(words) && !rest.starts_with(char::is_alphanumeric)
    })
}

/// Whether the line is a number, or starts with one from 0 to 1.
fn is_score(line: &str) -> bool {
    let mut words = line.split_whitespace();
    let number = words.next().and_then(|word| word.parse::<f64>().ok());
    number.is_some_and(|number| (0.0..=1.0).contains(&number) || words.next().is_none())
}
