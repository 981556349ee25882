//! A job's version: a hash of its text, less spacing, comments and date literals.

use std::sync::LazyLock;

use regex::Regex;

const QUOTED: &str = r#"'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*"|`[^`]*`"#;

static DATE: LazyLock<Regex> = LazyLock::new(|| {
    let time = r"(?:[ T]\d\d:\d\d(?::\d\d(?:\.\d+)?)?(?:Z| ?[+-]\d\d(?::?\d\d)?)?)?";
    let day = r"(?:19|20)\d\d(?:-(?:0\d|1[0-2])-[0-3]\d|/(?:0\d|1[0-2])/[0-3]\d|(?:0[1-9]|1[0-2])[0-3]\d(?:T\d{6})?\b)";
    regex(&format!(r"(?-u:\b{day}{time})"))
});
static SQL: LazyLock<Regex> = LazyLock::new(|| tokens(r"--[^\n]*|/\*.*?\*/"));
static SCRIPT: LazyLock<Regex> = LazyLock::new(|| tokens(r"#[^\n]*"));
static BRACED: LazyLock<Regex> = LazyLock::new(|| tokens(r"//[^\n]*|/\*.*?\*/"));

pub fn of_sql(text: &str) -> String {
    hash(text.trim_end_matches(|c: char| c == ';' || c.is_whitespace()), &SQL, true)
}

pub(crate) fn of_source(text: &str, language: &str) -> String {
    match language.to_lowercase().as_str() {
        "sql" => of_sql(text),
        "java" | "scala" | "kotlin" | "javascript" | "typescript" | "go" | "rust" => hash(text, &BRACED, false),
        _ => hash(text, &SCRIPT, false),
    }
}

fn hash(text: &str, tokens: &Regex, ignores_case: bool) -> String {
    let mut plain = String::new();
    for token in tokens.find_iter(&DATE.replace_all(text, "DATE")).map(|token| token.as_str()) {
        let is_quoted = token.starts_with(['\'', '"', '`']);
        let is_comment =
            token.starts_with('#') && !ignores_case || ["--", "/*", "//"].iter().any(|start| token.starts_with(start));
        if !is_comment {
            plain.extend(
                token
                    .chars()
                    .map(|c| if ignores_case && !is_quoted { c.to_ascii_lowercase() } else { c })
                    .chain(['\0']),
            );
        }
    }
    crate::sha256(&plain)[..16].to_owned()
}

fn tokens(comments: &str) -> Regex {
    regex(&format!(r"(?s){QUOTED}|{comments}|\w+|\S"))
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
    fn any_other_change_does() {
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
