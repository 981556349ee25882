//! Parses a query, finds the tables that it reads, and rewrites what DataFusion would silently get wrong.

use std::collections::HashSet;
use std::ops::ControlFlow;

use chrono_tz::Tz;
use datafusion::sql::sqlparser::ast::{self, Expr, Ident, ObjectName, Statement, TableFactor, VisitMut, VisitorMut};
use datafusion::sql::sqlparser::dialect::GenericDialect;
use datafusion::sql::sqlparser::keywords::Keyword;
use datafusion::sql::sqlparser::parser::Parser;
use datafusion::sql::sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, Word};
use hallmark_measure::{At, SourceError, spelling};
use hallmark_text::names;

use crate::{arithmetic, failure};

/// Keeps the recursion over a long chain of operators inside the stack of the engine's thread.
const MAX_TOKENS: usize = 20_000;
/// Separates a table's name from the index of its `AS OF` clause. Queries that contain it are refused.
const PIN: char = '\u{1}';

pub(crate) struct Query {
    pub statement: Statement,
    /// The tables that it reads, each once.
    pub tables: Vec<TableRef>,
}

pub(crate) struct TableRef {
    /// Its name in the statement.
    pub key: String,
    /// Its name as it was written, in lower case.
    pub name: String,
    pub at: Option<At>,
}

impl Query {
    /// Lower-cases every name except those in `exact`, which differ from another name only by case.
    pub fn parse(sql: &str, exact: &[&str]) -> Result<Self, SourceError> {
        let invalid = |error: &dyn std::fmt::Display| {
            failure(format!(
                "the query is not valid SQL: {}",
                error.to_string().trim_start_matches("sql parser error: ")
            ))
        };
        let mut tokens =
            Tokenizer::new(&GenericDialect, sql).tokenize_with_location().map_err(|error| invalid(&error))?;
        tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
        if tokens.len() > MAX_TOKENS || sql.contains(PIN) {
            return Err(failure("the query is over 20,000 tokens long, or holds a control character"));
        }
        for token in &mut tokens {
            if let Token::Word(word) = &mut token.token {
                if exact.contains(&word.value.as_str()) {
                    word.quote_style = Some('"');
                } else {
                    word.value = names::fold(&word.value);
                }
            }
        }
        let pins = take_pins(&mut tokens)?;
        let statements = Parser::new(&GenericDialect).with_tokens_with_locations(tokens).parse_statements();
        let Ok([mut statement @ Statement::Query(_)]) =
            <[_; 1]>::try_from(statements.map_err(|error| invalid(&error))?)
        else {
            return Err(failure("only one read-only query is allowed: a SELECT"));
        };
        if let Statement::Query(query) = &mut statement {
            arithmetic::name_columns(query);
        }
        let mut rewriter = Rewriter::default();
        let _ = statement.visit(&mut rewriter);
        let table = |key: String| {
            let (name, pin) =
                key.split_once(PIN).map_or((key.as_str(), None), |(name, pin)| (name, pin.parse::<usize>().ok()));
            TableRef { name: name.to_owned(), at: pin.map(|pin| pins[pin]), key }
        };
        let tables: Vec<_> = rewriter.tables.into_iter().map(table).collect();
        if tables.iter().filter(|table| table.at.is_some()).count() != pins.len() {
            return Err(failure("AS OF must follow the name of a stored table"));
        }
        Ok(Self { statement, tables })
    }
}

/// Removes each `[FOR] VERSION AS OF 3` and `[FOR] TIMESTAMP AS OF '...'`, and appends its index to the table's name.
fn take_pins(tokens: &mut Vec<TokenWithSpan>) -> Result<Vec<At>, SourceError> {
    let keyword = |tokens: &[TokenWithSpan], at: usize| match tokens.get(at).map(|token| &token.token) {
        Some(Token::Word(word)) if word.quote_style.is_none() => word.keyword,
        _ => Keyword::NoKeyword,
    };
    let mut pins = Vec::new();
    while let Some(at) =
        (2..tokens.len()).find(|at| keyword(tokens, *at) == Keyword::AS && keyword(tokens, at + 1) == Keyword::OF)
    {
        let literal = at + 2 + usize::from(matches!(keyword(tokens, at + 2), Keyword::TIMESTAMP | Keyword::DATE));
        let pin = match (keyword(tokens, at - 1), tokens.get(literal).map(|token| &token.token)) {
            (Keyword::VERSION, Some(Token::Number(digits, _) | Token::SingleQuotedString(digits))) => {
                digits.parse().ok().map(At::Version)
            }
            (
                Keyword::TIMESTAMP | Keyword::SYSTEM_TIME,
                Some(Token::SingleQuotedString(text) | Token::Word(Word { value: text, .. })),
            ) => spelling::timestamp(&text.trim().to_uppercase(), None, Tz::UTC).map(At::Time),
            _ => None,
        };
        let malformed = || failure("write `table VERSION AS OF 3`, or `table TIMESTAMP AS OF '2026-03-31 09:00:00'`");
        let start = at - 1 - usize::from(at > 2 && keyword(tokens, at - 2) == Keyword::FOR);
        let Token::Word(name) = &mut tokens[start - 1].token else { return Err(malformed()) };
        (name.value, name.quote_style, name.keyword) =
            (format!("{}{PIN}{}", name.value, pins.len()), Some('"'), Keyword::NoKeyword);
        pins.push(pin.ok_or_else(malformed)?);
        tokens.drain(start..=literal);
    }
    Ok(pins)
}

/// Joins the parts with dots. Three parts are an FQN, in which a part that contains a dot stays quoted.
fn full_name(parts: &[&str]) -> String {
    let quote = |part: &&str| match part.split_at(part.find(PIN).unwrap_or(part.len())) {
        (name, pin) if parts.len() == 3 && name.contains(['.', '"']) => names::quote(name) + pin,
        _ => (*part).to_owned(),
    };
    parts.iter().map(quote).collect::<Vec<_>>().join(".")
}

#[derive(Default)]
struct Rewriter {
    tables: Vec<String>,
    /// The names that WITH has defined so far.
    defined: HashSet<String>,
    /// For each query being visited, the name that it defines, if any.
    open: Vec<Option<String>>,
    /// The queries of WITH clauses that have not been visited yet, with their names.
    pending: Vec<(*const ast::Query, String)>,
}

impl VisitorMut for Rewriter {
    type Break = ();

    fn pre_visit_query(&mut self, query: &mut ast::Query) -> ControlFlow<()> {
        let index = self.pending.iter().position(|(pending, _)| std::ptr::eq(*pending, query));
        self.open.push(index.map(|position| self.pending.swap_remove(position).1));
        for with in query.with.iter() {
            for table in &with.cte_tables {
                // A non-recursive CTE may have the name of the table that it reads, so it is defined only at its end.
                self.defined.extend(with.recursive.then(|| table.alias.name.value.clone()));
                self.pending.push((&raw const *table.query, table.alias.name.value.clone()));
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_query(&mut self, _: &mut ast::Query) -> ControlFlow<()> {
        self.defined.extend(self.open.pop().flatten());
        ControlFlow::Continue(())
    }

    fn pre_visit_table_factor(&mut self, factor: &mut TableFactor) -> ControlFlow<()> {
        if let TableFactor::Table { name, alias, args: None, .. } = factor {
            let parts: Vec<_> = name.0.iter().filter_map(|part| Some(part.as_ident()?.value.as_str())).collect();
            let key = full_name(&parts);
            if !self.defined.contains(&key) {
                let short =
                    Ident::with_quote('"', parts.last().and_then(|last| last.split(PIN).next()).unwrap_or_default());
                alias.get_or_insert(ast::TableAlias { explicit: true, name: short, columns: Vec::new(), at: None });
                *name = ObjectName::from(vec![Ident::with_quote('"', &key)]);
                self.tables.extend((!self.tables.contains(&key)).then_some(key));
            }
        }
        ControlFlow::Continue(())
    }

    fn post_visit_expr(&mut self, expression: &mut Expr) -> ControlFlow<()> {
        arithmetic::rewrite(expression);
        ControlFlow::Continue(())
    }
}
