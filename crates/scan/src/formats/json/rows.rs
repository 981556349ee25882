//! Splits JSON text into rows.
//!
//! Most lines differ from the one before only in their values. Such a line is matched against that one, which is several
//! times quicker than parsing it. Any other line, and so every invalid one, goes to the parser.

use std::borrow::Cow;

use super::array;
use super::value::Members;
use crate::Result;
use crate::formats::text::{Block, Blocks, TextFile, last_line_end};

#[derive(Default)]
pub(super) struct Row<'a> {
    pub line: u64,
    pub keys: Vec<Cow<'a, str>>,
    /// The JSON text of each key's value.
    pub values: Vec<&'a str>,
    /// Whether its keys are not those of the row before.
    pub has_new_keys: bool,
    /// The text before each value in the last line that was parsed, and then the text after the last value.
    between: Vec<&'a str>,
}

pub(super) fn next_block(blocks: &mut Blocks, is_array: bool) -> Option<Result<Block>> {
    let is_first = !blocks.has_started;
    blocks.next(|text| if is_array { array::last_item_end(text, is_first) } else { last_line_end(text.as_bytes()) })
}

/// Calls `visit` with each row of a block, and returns the number of blank lines.
pub(super) fn each<'a>(
    file: &TextFile,
    block: &'a Block,
    is_array: bool,
    mut visit: impl FnMut(&Row<'a>) -> Result<()>,
) -> Result<u64> {
    let (mut row, mut rest, mut blank_lines) = (Row::default(), block.text.as_str(), 0);
    if is_array {
        for (line, members) in array::rows(file, block)? {
            row.line = line;
            row.set(members);
            visit(&row)?;
        }
        return Ok(0);
    }
    row.line = block.first_line;
    while !rest.is_empty() {
        if let Some(after) = row.match_line(rest) {
            (rest, row.has_new_keys) = (after, false);
            visit(&row)?;
        } else {
            let line;
            (line, rest) = rest.split_at(memchr::memchr2(b'\n', b'\r', rest.as_bytes()).unwrap_or(rest.len()));
            if line.trim().is_empty() {
                blank_lines += 1;
            } else {
                row.parse(line).map_err(|cause| file.error(format!("line {} is not a row: {cause}", row.line)))?;
                visit(&row)?;
            }
        }
        rest = rest.strip_prefix("\r\n").or(rest.get(1..)).unwrap_or_default();
        row.line += 1;
    }
    Ok(blank_lines)
}

impl<'a> Row<'a> {
    fn set(&mut self, Members(members): Members<'a>) {
        self.has_new_keys = !members.iter().map(|(key, _)| key).eq(&self.keys);
        (self.keys, self.values) = members.into_iter().map(|(key, value)| (key, value.get())).unzip();
    }

    fn parse(&mut self, line: &'a str) -> Result<(), String> {
        self.set(serde_json::from_str(line.trim()).map_err(|error| cause(line.trim(), &error))?);
        self.between.clear();
        let mut start = 0;
        for value in &self.values {
            let offset = value.as_ptr().addr() - line.as_ptr().addr();
            self.between.push(&line[start..offset]);
            start = offset + value.len();
        }
        self.between.push(&line[start..]);
        Ok(())
    }

    /// Takes the values of the first line of `text`, if all else in it is as in the last parsed line. Returns the text
    /// from the line's end on.
    fn match_line(&mut self, mut text: &'a str) -> Option<&'a str> {
        for (before, value) in self.between.iter().zip(&mut self.values) {
            text = text.strip_prefix(before)?;
            (*value, text) = text.split_at(plain_length(text.as_bytes()).or_else(|| parsed_length(text))?);
        }
        text.strip_prefix(self.between.last()?).filter(|rest| matches!(rest.as_bytes(), [] | [b'\n' | b'\r', ..]))
    }
}

/// The length of the value that `bytes` start with, if it is null, a string with no escape or a number with no exponent.
#[inline]
fn plain_length(bytes: &[u8]) -> Option<usize> {
    let after_digits = |start: usize| {
        bytes[start..]
            .iter()
            .position(|byte| !byte.is_ascii_digit())
            .filter(|count| *count > 0)
            .map(|count| start + count)
    };
    match bytes {
        [b'"', inner @ ..] => {
            let end = inner.iter().position(|byte| matches!(byte, b'"' | b'\\' | ..0x20))?;
            (inner[end] == b'"').then_some(end + 2)
        }
        [b'n', b'u', b'l', b'l', ..] => Some(4),
        _ => {
            let start = usize::from(bytes.first()? == &b'-');
            let whole = after_digits(start).filter(|end| bytes[start] != b'0' || *end == start + 1)?;
            let end = if bytes[whole] == b'.' { after_digits(whole + 1)? } else { whole };
            (!matches!(bytes[end], b'e' | b'E')).then_some(end)
        }
    }
}

/// The length of any value that `text` starts with, unless it has spaces before it or goes on to another line.
fn parsed_length(text: &str) -> Option<usize> {
    let (value, end) = array::item(text, 0)?;
    (value.get().len() == end && memchr::memchr2(b'\n', b'\r', value.get().as_bytes()).is_none()).then_some(end)
}

fn cause(line: &str, error: &serde_json::Error) -> String {
    match (error.is_eof(), line.as_bytes()[0]) {
        (_, b'[') => "it starts an array, and JSON Lines has one object on each line".to_owned(),
        (true, b'{') => "the object does not end on its line; the file may be truncated, or indented".to_owned(),
        (false, b'{') if matches!(line.as_bytes().get(error.column().saturating_sub(1)), Some(b'N' | b'I')) => {
            format!("JSON has no NaN, Infinity or None, as at column {}; write null", error.column())
        }
        (false, b'{') => format!("the JSON goes wrong at column {}", error.column()),
        _ => "each line must hold one object".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, TestRng, TestRunner};

    use super::*;

    #[test]
    fn a_line_matches_the_one_before_only_if_the_parser_gives_the_same_values() {
        let value = r#"[-019.eE+ ]{0,5}|"[aé\\"u0\t]{0,4}"|nul{1,3}|true|\[[1,\n ]{0,3}\]|\{"k":[1"]{0,2}\}"#;
        let (config, matched) = (Config { cases: 20_000, ..Config::default() }, std::cell::Cell::new(0));
        let agrees = |(first, second): (String, String)| {
            let (text, mut row, mut parsed) =
                (format!(r#"{{"a": {first},"b":{second}}}"#), Row::default(), Row::default());
            row.parse(r#"{"a": 1,"b":"x"}"#).unwrap();
            if let Some(rest) = row.match_line(&text) {
                prop_assert!(rest.is_empty() && !text.contains('\n') && parsed.parse(&text).is_ok());
                prop_assert_eq!((row.keys, row.values), (parsed.keys, parsed.values));
                matched.set(matched.get() + 1);
            }
            Ok(())
        };
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(Default::default()))
            .run(&(value, value), agrees)
            .unwrap();
        assert!(matched.get() > 1000);
    }
}
