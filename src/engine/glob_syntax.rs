//! The syntax of a glob, and the regular expression that means the same.

use std::str::Chars;

/// The regular expression's parser limits how deep groups can nest.
const DEEPEST_BRACES: usize = 64;
const NAMED_CLASSES: &str =
    "alnum alpha blank cntrl digit graph lower print punct space upper xdigit";

/// Translates a glob. The error completes the sentence "the glob has …".
pub(super) fn to_regex(glob: &str) -> Result<String, &'static str> {
    let (mut regex, mut rest) = (String::from("(?s)^"), glob.chars());
    let (mut depth, mut starts_part) = (0, true);
    while let Some(character) = rest.next() {
        let after_two_stars = rest.as_str().strip_prefix('*').filter(|_| starts_part);
        starts_part = character == '/' || character == '{' || character == ',' && depth > 0;
        match character {
            '*' if let Some(below) = after_two_stars.and_then(|after| after.strip_prefix('/')) => {
                regex += if below.is_empty() { ".*" } else { "(?:.*/)?" };
                (rest, starts_part) = (below.chars(), true);
            }
            '*' if let Some(after) = after_two_stars
                && (after.is_empty() || depth > 0 && after.starts_with([',', '}'])) =>
            {
                regex += ".*";
                rest = after.chars();
            }
            '*' => regex += "[^/]*",
            '?' => regex += "[^/]",
            '[' => regex += &class(&mut rest)?,
            '{' if depth == DEEPEST_BRACES => return Err("too many braces inside each other"),
            '{' => (regex, depth) = (regex + "(?:", depth + 1),
            '}' if depth == 0 => return Err("a `}` with no `{`"),
            '}' => (regex, depth) = (regex + ")", depth - 1),
            ',' if depth > 0 => regex += "|",
            '\\' => regex += &literal(rest.next().ok_or("a `\\` at its end")?),
            _ => regex += &literal(character),
        }
    }
    if depth > 0 { Err("a `{` with no `}`") } else { Ok(regex + "$") }
}

/// Reads what follows a `[`. No class matches `/`, and a `]` that comes first is a member.
fn class(rest: &mut Chars) -> Result<String, &'static str> {
    let negated = rest.as_str().strip_prefix(['!', '^']);
    *rest = negated.unwrap_or(rest.as_str()).chars();
    let mut members = String::new();
    loop {
        let named = rest.as_str().strip_prefix("[:").and_then(|after| after.split_once(":]"));
        if let Some((name, after)) =
            named.filter(|(name, _)| NAMED_CLASSES.split(' ').any(|known| known == *name))
        {
            members += &format!("[:{name}:]");
            *rest = after.chars();
            continue;
        }
        let first = rest.next().ok_or("a `[` with no `]`")?;
        if first == ']' && !members.is_empty() {
            return Ok(format!("[[{}{members}]&&[^/]]", if negated.is_some() { "^" } else { "" }));
        }
        let (mut ahead, mut last) = (rest.clone(), first);
        if let (Some('-'), Some(end)) = (ahead.next(), ahead.next().filter(|&end| end != ']')) {
            (*rest, last) = (ahead, end);
        }
        if last < first {
            return Err("a range that ends before it starts");
        }
        members += &format!("{}-{}", literal(first), literal(last));
    }
}

fn literal(character: char) -> String {
    character.escape_unicode().to_string()
}
