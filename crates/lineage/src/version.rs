//! A job's version: a hash of its code that ignores spacing, comments and date literals.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::{Captures, Regex};

const QUOTED: &str = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"#;

/// Matches a date. Captures the character before it, and any trailing digits, which mean that it is not a date.
static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let (year, month, day) = (r"(?:19|20)\d\d", r"(?:0\d|1[0-2])", r"[0-3]\d");
    let time = r"(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d(?::?\d\d)?)?)?";
    let forms = [
        format!("(?:{year}[-/]{month}[-/]{day}|{day}[/.]{day}[/.]{year}|{day}-[A-Za-z]{{3}}-{year}){time}"),
        format!(r"20[1-9]\d(?:0[1-9]|1[0-2]){day}(?:T?\d\d(?:\d\d){{0,2}})?"),
        format!(r"'{year}-{month}'|(?i:date)\( *{year}, *\d\d?, *\d\d? *\)"),
    ];
    regex(&format!(r"(^|[^0-9])(?-u:{})([0-9]*)", forms.join("|")))
});
static SQL: LazyLock<Regex> = LazyLock::new(|| tokens(r"--[^\n]*|/\*.*?\*/"));
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| tokens(r"#[^\n]*|\n[ \t]*"));
static BRACED: LazyLock<Regex> = LazyLock::new(|| tokens(r"//[^\n]*|/\*.*?\*/"));
static BARE: LazyLock<Regex> = LazyLock::new(|| regex(r"\w+|\S"));

pub fn of_sql(text: &str) -> String {
    let text = without_dates(text.trim_end_matches(|c: char| c == ';' || c.is_whitespace()));
    // Dialects differ on whether these end a string, and so on where comments are. Comments are then hashed too.
    if ["\\'", "\\\"", "$$"].iter().any(|doubtful| text.contains(doubtful)) {
        return hash(BARE.find_iter(&text).map(|token| token.as_str()));
    }
    let words = code(&SQL, &text, &["--", "/*"]);
    hash(words.map(|token| if token.starts_with(['\'', '"', '`']) { token.to_owned() } else { token.to_lowercase() }))
}

pub(crate) fn of_source(text: &str, language: &str) -> String {
    match language.to_lowercase().as_str() {
        "sql" => of_sql(text),
        "java" | "scala" | "kotlin" | "javascript" | "typescript" | "go" | "rust" => {
            hash(code(&BRACED, &without_dates(text), &["//", "/*"]))
        }
        _ => hash(with_blocks(code(&SCRIPT, &without_dates(&format!("\n{text}")), &["#"]))),
    }
}

pub(crate) fn without_dates(text: &str) -> Cow<'_, str> {
    DATE.replace_all(
        text,
        |found: &Captures| if found[2].is_empty() { format!("{}DATE", &found[1]) } else { found[0].to_owned() },
    )
}

fn code<'a>(tokens: &'a Regex, text: &'a str, comments: &'a [&str]) -> impl Iterator<Item = &'a str> {
    tokens
        .find_iter(text)
        .map(|token| token.as_str())
        .filter(|token| !comments.iter().any(|start| token.starts_with(start)))
}

/// Replaces each statement's indentation with its block depth, since indentation is significant in Python.
fn with_blocks<'a>(tokens: impl Iterator<Item = &'a str>) -> Vec<String> {
    let (mut all, mut blocks, mut brackets, mut indent) = (Vec::new(), Vec::new(), 0usize, None);
    for token in tokens {
        if token.starts_with('\n') {
            indent = Some(token.len()).filter(|_| brackets == 0);
            continue;
        }
        if let Some(width) = indent.take() {
            blocks.retain(|outer| *outer < width);
            blocks.push(width);
            all.push(format!("\n{}", blocks.len()));
        }
        brackets = (brackets + usize::from(matches!(token, "(" | "[" | "{")))
            .saturating_sub(usize::from(matches!(token, ")" | "]" | "}")));
        all.push(token.to_owned());
    }
    all
}

fn hash(tokens: impl IntoIterator<Item = impl AsRef<str>>) -> String {
    crate::sha256(&tokens.into_iter().fold(String::new(), |all, token| all + token.as_ref() + "\0"))[..16].to_owned()
}

fn tokens(others: &str) -> Regex {
    regex(&format!(r"(?s){QUOTED}|{others}|\w+|\S"))
}

fn regex(pattern: &str) -> Regex {
    Regex::new(pattern).expect("the pattern is fixed")
}

#[cfg(test)]
mod tests {
    use super::*;

    const NIGHTLY: &str = "SELECT a, 'x -- y' FROM t WHERE day = DATE '2026-03-09' AND at < '2026-03-10 06:00:00+00' AND n > 100 AND dt = 20260309";

    #[test]
    fn spacing_comments_and_dates_make_no_new_version() {
        let next = "-- run 7\nselect a,'x -- y' /* all */\nFROM t WHERE day=DATE '2026-03-10' AND at < '2026-03-11T06:00:00.5Z' AND n>100 AND dt = 20260310;";
        assert_eq!(of_sql(NIGHTLY), of_sql(next));
        assert_eq!(of_source("load('2026-03-09')  # nightly", "python"), of_source("load( '2026-03-10' )", "python"));
    }

    #[test]
    fn a_date_is_known_in_its_usual_spellings() {
        let spellings = [
            "'scheduled__2026-03-0#T00:00:00+00:00'",
            "stg_2026030#_x",
            "'2026-0#'",
            "'2026030#06'",
            "'03/0#/2026'",
            "'0#-MAR-2026'",
            "date(2026, 3, #)",
        ];
        for spelling in spellings {
            assert_eq!(of_sql(&spelling.replace('#', "8")), of_sql(&spelling.replace('#', "9")), "{spelling}");
        }
    }

    #[test]
    fn any_other_change_does() {
        for (old, new) in [
            (r"f('\', '/') <> '--' AND n > 1", r"f('\', '/') <> '--' AND n > 9"),
            ("id <> 20001015", "id <> 20011122"),
            ("202603091", "202603081"),
        ] {
            assert_ne!(of_sql(old), of_sql(new));
        }
        assert_ne!(of_source("if a:\n  b()\n  c()", "python"), of_source("if a:\n  b()\nc()", "python"));
        assert_eq!(of_source("if a:\n  b(1)\n", "python"), of_source("if a:\n\n    b(\n1)", "python"));
        for (old, new) in [
            ("100", "101"),
            ("x -- y", "x -- z"),
            ("x -- y", "X -- y"),
            ("x -- y", "x --  y"),
            (" < ", " <= "),
            ("SELECT a", "SELECT b"),
        ] {
            assert_ne!(of_sql(NIGHTLY), of_sql(&NIGHTLY.replace(old, new)), "{new}");
        }
        assert_ne!(of_source("a = b // 2", "python"), of_source("a = b // 3", "python"));
    }
}
