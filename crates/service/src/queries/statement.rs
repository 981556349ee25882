//! What can be told of a query from its words alone, in any dialect.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Whether it may read a past version of a table.
pub(crate) fn reads_past(sql: &str) -> bool {
    let is = |own: &TokenWithSpan, word: &str| own.token.to_string().eq_ignore_ascii_case(word);
    tokens(sql).is_none_or(|all| all.windows(2).any(|pair| is(&pair[0], "as") && is(&pair[1], "of")))
}

/// Without its last semicolon and what follows that, so that it can stand inside another.
pub(crate) fn unended(sql: &str) -> &str {
    let last = tokens(sql).and_then(|mut all| all.pop()).filter(|own| own.token == Token::SemiColon);
    let end = last.and_then(|own| {
        let (line, column) = (own.span.start.line as usize - 1, own.span.start.column as usize - 1);
        let start: usize = sql.split_inclusive('\n').take(line).map(str::len).sum();
        Some(start + sql[start..].char_indices().nth(column)?.0)
    });
    &sql[..end.unwrap_or(sql.len())]
}

fn tokens(sql: &str) -> Option<Vec<TokenWithSpan>> {
    let all = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().ok()?;
    Some(all.into_iter().filter(|own| !matches!(own.token, Token::Whitespace(_))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_texts_are_not_taken_for_words() {
        assert!(reads_past("SELECT * FROM t VERSION as /* then */\nOF 3"));
        assert!(!reads_past("SELECT 'as of', 1 AS \"of\" FROM t -- as of today"));
        assert_eq!(unended("SELECT 'é;'\nFROM tø; -- a; b"), "SELECT 'é;'\nFROM tø");
        assert_eq!(unended("SELECT 1 -- a;"), "SELECT 1 -- a;");
    }
}
