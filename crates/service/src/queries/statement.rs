//! Inspects a query's tokens without parsing it, so that any dialect works.

use sqlparser::dialect::GenericDialect;
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer};

/// Whether the query may read a past version of a table.
pub(crate) fn reads_past(sql: &str) -> bool {
    let is = |token: &TokenWithSpan, word: &str| token.token.to_string().eq_ignore_ascii_case(word);
    tokens(sql).is_none_or(|all| all.windows(2).any(|pair| is(&pair[0], "as") && is(&pair[1], "of")))
}

/// Strips the final semicolon and what follows it, so that the query can be a subquery.
pub(crate) fn without_semicolon(sql: &str) -> &str {
    let last = tokens(sql).and_then(|mut all| all.pop()).filter(|token| token.token == Token::SemiColon);
    let end = last.and_then(|token| {
        let (line, column) = (token.span.start.line as usize - 1, token.span.start.column as usize - 1);
        let start: usize = sql.split_inclusive('\n').take(line).map(str::len).sum();
        Some(start + sql[start..].char_indices().nth(column)?.0)
    });
    &sql[..end.unwrap_or(sql.len())]
}

fn tokens(sql: &str) -> Option<Vec<TokenWithSpan>> {
    let all = Tokenizer::new(&GenericDialect, sql).tokenize_with_location().ok()?;
    Some(all.into_iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn comments_and_texts_are_not_taken_for_words() {
        assert!(reads_past("SELECT * FROM t VERSION as /* then */\nOF 3"));
        assert!(!reads_past("SELECT 'as of', 1 AS \"of\" FROM t -- as of today"));
        assert_eq!(without_semicolon("SELECT 'é;'\nFROM tø; -- a; b"), "SELECT 'é;'\nFROM tø");
        assert_eq!(without_semicolon("SELECT 1 -- a;"), "SELECT 1 -- a;");
    }
}
