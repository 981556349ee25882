//! Splits text into rows and cells.
//!
//! Quoting is strict, since a lenient reader lets one stray quote silently swallow the rows after it.

use std::borrow::Cow;

use arrow::buffer::ScalarBuffer;

use crate::cells::bits;
use crate::formats::text::{count_lines, last_line_end};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) struct Dialect {
    /// A line feed where the file has only one column.
    pub delimiter: u8,
    /// Whether a space follows each delimiter, and is no part of the cell.
    pub is_padded: bool,
    /// Whether cells may be quoted, if the contract sets this.
    pub quoting: Option<bool>,
    /// Whether a backslash escapes a quote or backslash inside a quoted cell, as in Spark's output.
    pub has_backslashes: bool,
}

pub(super) struct Records<'a> {
    text: &'a str,
    dialect: Dialect,
    /// A bit for each byte that is a delimiter or a line end.
    separators: ScalarBuffer<u64>,
    at: usize,
    line: u64,
    /// Whether the last row had a cell in quotes.
    pub had_quotes: bool,
}

impl Dialect {
    /// The end of the last whole row. This must agree with [`Records`] on where quoted cells are.
    pub fn boundary(self, text: &str) -> Option<usize> {
        let bytes = text.as_bytes();
        let (mut at, mut boundary) = (0, None);
        loop {
            let quote =
                memchr::memchr(b'"', &bytes[at..]).map(|offset| at + offset).filter(|_| self.quoting != Some(false));
            boundary = last_line_end(&bytes[at..quote.unwrap_or(bytes.len())]).map(|end| at + end).or(boundary);
            let Some(quote) = quote else { return boundary };
            let before = bytes[..quote].iter().rfind(|byte| **byte != b' ' || self.delimiter == b' ');
            at = quote + 1;
            if before.is_none_or(|byte| [self.delimiter, b'\n', b'\r'].contains(byte)) {
                let Some(close) = self.closing_quote(bytes, at) else { return boundary };
                at = close + 1;
            }
        }
    }

    fn closing_quote(self, bytes: &[u8], mut at: usize) -> Option<usize> {
        let escape = if self.has_backslashes { b'\\' } else { b'"' };
        loop {
            at += memchr::memchr2(b'"', escape, bytes.get(at..)?)?;
            if bytes[at] == b'"' && bytes.get(at + 1) != Some(&b'"') {
                return Some(at);
            }
            at += 2;
        }
    }

    /// The text of a quoted cell.
    fn unescaped(self, inner: &str) -> String {
        if !self.has_backslashes {
            return inner.replace("\"\"", "\"");
        }
        let (mut text, mut characters) = (String::new(), inner.chars().peekable());
        while let Some(c) = characters.next() {
            let escaped = characters.next_if(|next| matches!((c, next), ('\\', '"' | '\\') | ('"', '"')));
            text.push(escaped.unwrap_or(c));
        }
        text
    }
}

impl<'a> Records<'a> {
    pub fn new(text: &'a str, dialect: Dialect, first_line: u64) -> Self {
        let separators = bits(text.as_bytes(), |byte| (byte == dialect.delimiter) | (byte == b'\n') | (byte == b'\r'));
        Self { text, dialect, separators: separators.into_inner().into(), at: 0, line: first_line, had_quotes: false }
    }

    pub fn has_more_text(&self) -> bool {
        self.text.get(self.at..).is_some_and(|rest| !rest.trim_start().is_empty())
    }

    /// Reads the next row into `cells`, and gives its first line.
    pub fn next(&mut self, cells: &mut Vec<Cow<'a, str>>) -> Result<Option<u64>, String> {
        let (bytes, delimiter, line) = (self.text.as_bytes(), self.dialect.delimiter, self.line);
        cells.clear();
        self.had_quotes = false;
        if self.at >= bytes.len() {
            return Ok(None);
        }
        loop {
            let first = self.after_spaces(self.at);
            if bytes.get(first) == Some(&b'"') && self.dialect.quoting != Some(false) {
                cells.push(self.quoted(first + 1)?);
                self.had_quotes = true;
            } else {
                let start = if self.dialect.is_padded && !cells.is_empty() { first } else { self.at };
                self.at = self.next_separator(first);
                cells.push(Cow::Borrowed(&self.text[start..self.at]));
            }
            let ending = bytes.get(self.at).copied();
            self.at += 1;
            match ending {
                None | Some(b'\n') => break,
                Some(b'\r') => {
                    self.at += usize::from(bytes.get(self.at) == Some(&b'\n'));
                    break;
                }
                Some(byte) if byte == delimiter => {}
                Some(_) => {
                    return Err(format!(
                        "a quoted cell in the row at line {line} has text after its closing quote; inside a cell, a quote is written twice, unless the setting `escape` is `backslash` or `quoting` is false"
                    ));
                }
            }
        }
        self.line += 1;
        Ok(Some(line))
    }

    /// Skips the lines before `line` without parsing them.
    pub fn skip_to(&mut self, line: u64) {
        let bytes = self.text.as_bytes();
        while self.line < line && self.at < bytes.len() {
            self.at += memchr::memchr2(b'\n', b'\r', &bytes[self.at..]).unwrap_or(bytes.len() - self.at);
            self.at += if bytes[self.at..].starts_with(b"\r\n") { 2 } else { 1 };
            self.line += 1;
        }
    }

    fn quoted(&mut self, start: usize) -> Result<Cow<'a, str>, String> {
        let unclosed = || {
            format!(
                "a quote that opens on line {} never closes; the file may be truncated, or need the setting `escape` to be `backslash` or `quoting` to be false",
                self.line
            )
        };
        let close = self.dialect.closing_quote(self.text.as_bytes(), start).ok_or_else(unclosed)?;
        let inner = &self.text[start..close];
        self.at = self.after_spaces(close + 1);
        if memchr::memchr3(b'"', b'\n', b'\r', inner.as_bytes()).is_none() && !self.dialect.has_backslashes {
            return Ok(Cow::Borrowed(inner));
        }
        // Many TSV writers never quote, and two stray quotes would then merge the rows between them into one cell.
        if self.dialect.delimiter == b'\t'
            && self.dialect.quoting.is_none()
            && inner.contains('\t')
            && inner.contains(['\n', '\r'])
        {
            let setting = "the setting `quoting` says which: true for one cell, false for several rows";
            return Err(format!(
                "the quote on line {} may open a cell with tabs and line ends in it, or be plain text; {setting}",
                self.line
            ));
        }
        self.line += count_lines(inner);
        Ok(Cow::Owned(self.dialect.unescaped(inner)))
    }

    /// The first delimiter or line end from `at` on, or else the end of the text.
    #[inline]
    fn next_separator(&self, mut at: usize) -> usize {
        while let Some(word) = self.separators.get(at / 64) {
            match u64::from_le(*word) >> (at % 64) {
                0 => at = (at | 63) + 1,
                rest => return at + rest.trailing_zeros() as usize,
            }
        }
        self.text.len()
    }

    fn after_spaces(&self, mut at: usize) -> usize {
        while self.text.as_bytes().get(at) == Some(&b' ') && self.dialect.delimiter != b' ' {
            at += 1;
        }
        at
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::{Config, TestRng, TestRunner};

    use super::*;

    const COMMAS: Dialect = Dialect { delimiter: b',', is_padded: false, quoting: None, has_backslashes: false };

    fn rows(text: &str, first_line: u64) -> Result<Vec<(u64, Vec<String>)>, String> {
        let (mut records, mut cells, mut rows) = (Records::new(text, COMMAS, first_line), Vec::new(), Vec::new());
        while let Some(line) = records.next(&mut cells)? {
            rows.push((line, cells.iter().map(ToString::to_string).collect()));
        }
        Ok(rows)
    }

    fn runner() -> TestRunner {
        TestRunner::new_with_rng(
            Config { cases: 5000, ..Config::default() },
            TestRng::deterministic_rng(Default::default()),
        )
    }

    #[test]
    fn any_text_reads_the_same_whole_as_cut_at_a_boundary() {
        let agrees = |(text, cut): (String, usize)| {
            let seen = &text[..text.floor_char_boundary(cut)];
            if let Some(end) = COMMAS
                .boundary(seen.strip_suffix('\r').unwrap_or(seen))
                .filter(|end| !text[end - 1..].starts_with("\r\n"))
            {
                let second = || rows(&text[end..], 1 + count_lines(&text[..end]));
                let halves = rows(&text[..end], 1).and_then(|first| Ok([first, second()?].concat()));
                prop_assert_eq!(halves, rows(&text, 1));
            }
            Ok(())
        };
        runner().run(&("[aé, \"\n\r]{0,24}", 0..24usize), agrees).unwrap();
    }

    #[test]
    fn quoted_cells_come_back_as_they_went_in() {
        let table = prop::collection::vec(prop::collection::vec("[aé, \"\n\r]{0,5}", 1..4), 0..5);
        let returns = |table: Vec<Vec<String>>| {
            let quote = |cell: &String| format!("\"{}\"", cell.replace('"', "\"\""));
            let text: String =
                table.iter().map(|row| row.iter().map(quote).collect::<Vec<_>>().join(",") + "\r\n").collect();
            prop_assert_eq!(rows(&text, 1).unwrap().into_iter().map(|(_, cells)| cells).collect::<Vec<_>>(), table);
            Ok(())
        };
        runner().run(&table, returns).unwrap();
    }
}
