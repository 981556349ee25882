//! Splits a script into statements, takes out their literals and comments, and finds the tables that each names.

use std::collections::BTreeSet;
use std::ops::ControlFlow;

use hallmark_text::names;
use serde::{Deserialize, Serialize};
use sqlparser::ast::{ObjectName, Query, Visit, Visitor};
use sqlparser::dialect::{GenericDialect, dialect_from_str};
use sqlparser::tokenizer::{Token, Tokenizer};

use super::scope::{parts, word};

/// One statement. A table's name is its parts, in lower case.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Summary {
    /// The statement, with `''` for each string or parameter and `0` for each number.
    pub text: String,
    /// A hash of the statement as it was written.
    pub version: String,
    /// Empty if it cannot be parsed.
    pub reads: BTreeSet<Vec<String>>,
    /// The table that it puts values in.
    pub writes: Option<Vec<String>>,
    pub is_parsed: bool,
}

impl Summary {
    /// Whether it could write to any table.
    pub fn is_opaque(&self) -> bool {
        let verb = self.text.split([' ', '(']).next().unwrap_or_default();
        !self.is_parsed || ["call", "exec", "execute", "do"].contains(&&*names::fold(verb))
    }
}

#[derive(Default)]
struct Relations {
    named: BTreeSet<Vec<String>>,
    defined: BTreeSet<Vec<String>>,
}

/// `None` if a quote or a comment never closes.
pub fn summarize(script: &str, dialect: Option<&str>) -> Option<Vec<Summary>> {
    super::with_deep_stack(|| {
        let grammar = dialect.and_then(dialect_from_str).unwrap_or_else(|| Box::new(GenericDialect));
        let tokens = Tokenizer::new(&*grammar, script).with_unescape(false).tokenize().ok()?;
        let statements = tokens.split(|token| *token == Token::SemiColon);
        Some(statements.filter(|tokens| tokens.iter().any(is_code)).map(|tokens| summary(tokens, dialect)).collect())
    })
}

fn summary(tokens: &[Token], dialect: Option<&str>) -> Summary {
    let text = tokens.iter().map(without_literal).collect::<String>().split_whitespace().collect::<Vec<_>>().join(" ");
    let (writes, parsed) = (target(tokens).or_else(|| nested_target(tokens)), super::parse_any(&text, dialect));
    let mut relations = Relations::default();
    let _ = parsed.visit(&mut relations);
    relations.named.retain(|name| !relations.defined.contains(name) && Some(name) != writes.as_ref());
    let version = crate::version::of_sql(&tokens.iter().map(Token::to_string).collect::<String>());
    Summary { text, version, reads: relations.named, writes, is_parsed: parsed.is_some() }
}

/// Only names, keywords and operators are kept, so a kind of literal that is not known here is taken out too.
fn without_literal(token: &Token) -> String {
    match token {
        Token::Word(_) => token.to_string(),
        Token::Whitespace(_) => " ".to_owned(),
        Token::Number(..) => "0".to_owned(),
        Token::Placeholder(_) => "''".to_owned(),
        other => Some(other.to_string())
            .filter(|text| text.len() <= 3 && !text.contains(|c: char| c.is_alphanumeric() || "'\"$".contains(c)))
            .unwrap_or("''".to_owned()),
    }
}

/// Read from the tokens, so that a write which cannot be parsed still leaves a gap in its table's lineage.
fn target(tokens: &[Token]) -> Option<Vec<String>> {
    let mut depth = 0;
    let is_outermost = |token: &&Token| {
        depth += i32::from(**token == Token::LParen) - i32::from(**token == Token::RParen);
        depth == 0 && is_code(token)
    };
    let tokens: Vec<_> = tokens.iter().filter(is_outermost).collect();
    let is = |token: &Token, keywords: &str| matches!(token, Token::Word(word) if word.quote_style.is_none() && keywords.split(' ').any(|keyword| word.value.eq_ignore_ascii_case(keyword)));
    let find = |keywords: &str| tokens.iter().position(|token| is(token, keywords));
    let verb = find("select delete insert merge update replace copy create load grant revoke alter explain drop")?;
    let start = match () {
        () if is(tokens[verb], "insert merge update replace") => verb,
        () if is(tokens[verb], "copy") && find("to").is_none() => verb,
        () if is(tokens[verb], "load") => find("into")?,
        () if is(tokens[verb], "create") => {
            find("table view").filter(|noun| find("as").is_some_and(|query| query > *noun))?
        }
        () => return None,
    };
    let mut rest = tokens[start + 1..]
        .iter()
        .skip_while(|token| is(token, "into overwrite table only if not exists ignore or replace"));
    let mut name = Vec::new();
    while let Some(Token::Word(part)) = rest.next() {
        name.extend(part.value.split('.').map(names::fold));
        if rest.next() != Some(&&Token::Period) {
            break;
        }
    }
    Some(name).filter(|name| !name.is_empty())
}

/// The table that a CTE writes, as in `WITH added AS (INSERT …)`.
fn nested_target(tokens: &[Token]) -> Option<Vec<String>> {
    let code: Vec<_> = tokens.iter().filter(|token| is_code(token)).cloned().collect();
    let is_write = |token: &Token| ["insert", "update", "merge"].contains(&&*names::fold(&token.to_string()));
    let start =
        code.windows(3).position(|run| run[0] == Token::LParen && is_write(&run[1]) && run[2] != Token::LParen)?;
    target(&code[start + 1..])
}

fn is_code(token: &Token) -> bool {
    !matches!(token, Token::Whitespace(_))
}

impl Visitor for Relations {
    type Break = ();

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<()> {
        self.defined.extend(query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| vec![word(&cte.alias.name)]));
        ControlFlow::Continue(())
    }

    fn pre_visit_relation(&mut self, name: &ObjectName) -> ControlFlow<()> {
        self.named.insert(parts(name));
        ControlFlow::Continue(())
    }
}
