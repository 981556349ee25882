//! Errors in a contract, with their line and column.

use std::fmt;
use std::ops::Range;

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};

/// An error in a contract, and where it is.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub struct Problem {
    pub message: String,
    pub hint: String,
    pub line: usize,
    pub column: usize,
    /// How many characters of the line are at fault.
    width: usize,
}

/// Where a node is written. Lines and columns count from 1.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Position {
    pub line: usize,
    pub column: usize,
    pub width: usize,
}

impl Position {
    pub const START: Self = Self { line: 1, column: 1, width: 1 };

    pub fn problem(self, message: impl Into<String>, hint: impl Into<String>) -> Problem {
        Problem { message: message.into(), hint: hint.into(), line: self.line, column: self.column, width: self.width }
    }
}

impl Problem {
    /// Renders the problem under its line of `text`, as a compiler would.
    pub fn render(&self, path: &str, text: &str, is_coloured: bool) -> String {
        let line = text.lines().nth(self.line.saturating_sub(1)).unwrap_or_default();
        let source = format!("{line} ");
        let snippet = Snippet::source(&source)
            .line_start(self.line)
            .path(path)
            .annotation(AnnotationKind::Primary.span(self.span_in(line)));
        let groups = [
            Level::ERROR.primary_title(&self.message).element(snippet),
            Group::with_title(Level::HELP.with_name("hint").primary_title(&self.hint)),
        ];
        if is_coloured { Renderer::styled() } else { Renderer::plain() }.render(&groups)
    }

    fn span_in(&self, line: &str) -> Range<usize> {
        let byte = |character: usize| line.char_indices().nth(character).map_or(line.len(), |(byte, _)| byte);
        let start = self.column.saturating_sub(1);
        byte(start)..byte(start + self.width).max(byte(start + 1))
    }
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} (line {}, column {}); {}", self.message, self.line, self.column, self.hint)
    }
}
