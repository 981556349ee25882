//! Derives column lineage from a job's SQL. Anything uncertain is left unknown.

mod expression;
mod query;
mod scope;
mod statement;
mod summary;

pub use summary::{Summary, summarize};

use std::collections::BTreeSet;

use sqlparser::dialect::{Dialect, GenericDialect, dialect_from_str};
use sqlparser::parser::Parser;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::Field;

/// Together with `STACK_BYTES`, keeps a long chain of operators from overflowing the stack.
const MAX_TOKENS: usize = 100_000;
const STACK_BYTES: usize = 256 << 20;

/// A table that the SQL may name.
#[derive(Debug, Clone, Default)]
pub struct Table {
    /// Each of its names, as parts in lower case.
    pub names: Vec<Vec<String>>,
    /// Its columns in order and in lower case, if they are known.
    pub columns: Option<Vec<String>>,
    /// Whether it may have more columns than those.
    pub is_partial: bool,
    /// Whether one of its names says which database it is in.
    pub has_database: bool,
}

/// A column's inputs: empty for a constant, and `None` if unknown.
pub type Sources = Option<BTreeSet<Field>>;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct Derived {
    pub columns: Vec<(String, Sources)>,
    /// Whether it writes no other columns.
    pub is_exhaustive: bool,
    /// Whether these are all the table's columns, in order.
    pub is_schema: bool,
    /// Whether it adds no rows.
    pub only_changes: bool,
}

/// What `sql` writes to `tables[target]`. If `takes_query`, a bare query counts as a write to that table.
pub fn derive(sql: &str, dialect: Option<&str>, tables: &[Table], target: usize, takes_query: bool) -> Option<Derived> {
    with_deep_stack(|| statement::derive(&parse_any(sql, dialect)?, tables, target, takes_query))
}

fn with_deep_stack<T: Send>(work: impl FnOnce() -> Option<T> + Send) -> Option<T> {
    std::thread::scope(|scope| {
        std::thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()?.join().ok()?
    })
}

/// Tries the named dialect first.
fn parse_any(sql: &str, dialect: Option<&str>) -> Option<Vec<sqlparser::ast::Statement>> {
    let others = ["databricks", "duckdb", "snowflake", "bigquery", "postgres"].into_iter().filter_map(dialect_from_str);
    let mut dialects =
        dialect.and_then(dialect_from_str).into_iter().chain([Box::new(GenericDialect) as _]).chain(others);
    dialects.find_map(|dialect| parse(sql, dialect.as_ref()))
}

fn parse(sql: &str, dialect: &dyn Dialect) -> Option<Vec<sqlparser::ast::Statement>> {
    let tokens = Tokenizer::new(dialect, sql).tokenize_with_location().ok()?;
    let is_short = tokens.iter().filter(|token| !matches!(token.token, Token::Whitespace(_))).count() <= MAX_TOKENS;
    is_short.then(|| Parser::new(dialect).with_tokens_with_locations(tokens).parse_statements().ok())?
}

fn union(left: Sources, right: Sources) -> Sources {
    let mut all = left?;
    all.extend(right?);
    Some(all)
}

fn union_of(all: impl IntoIterator<Item = Sources>) -> Sources {
    all.into_iter().fold(Some(BTreeSet::new()), union)
}
