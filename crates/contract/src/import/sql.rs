//! The pieces of SQL that imported checks are made of.

use hallmark_measure::spelling;
use hallmark_text::names::quote;
use serde_json::Value;

use super::{Translated, written};

/// Text that spells a number is a number, since YAML's scalars are read without their quotes.
pub(super) fn literal(value: &Value) -> Translated<String> {
    match written(value).ok_or("one of its values is not a single value")? {
        text if !value.is_string() || is_number(&text) => Ok(text),
        text => Ok(string(&text)),
    }
}

pub(super) fn string(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

/// `007` is a code, and not a number.
pub(super) fn is_number(text: &str) -> bool {
    let has_leading_zero = text.strip_prefix('0').is_some_and(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
    spelling::number(text).is_some() && !has_leading_zero
}

/// The condition that a column has one of these values.
pub(super) fn one_of(column: &str, values: &[Value]) -> Translated<String> {
    let mut literals: Vec<_> = values.iter().map(literal).collect::<Result<_, _>>()?;
    if literals.iter().any(|literal| literal.starts_with('\'')) {
        literals = values.iter().filter_map(written).map(|text| string(&text)).collect();
    }
    match literals.is_empty() {
        true => Err("its list of values is empty".to_owned()),
        false => Ok(format!("{} IN ({})", quote(column), literals.join(", "))),
    }
}

pub(super) fn matches(column: &str, pattern: &str) -> String {
    format!("{} ~ {}", quote(column), string(pattern))
}

pub(super) fn not(condition: &str) -> String {
    format!("NOT ({condition})")
}

/// Joins conditions with `AND` or `OR`. `None` if there are none.
pub(super) fn joined(conditions: impl IntoIterator<Item = String>, word: &str) -> Option<String> {
    match &conditions.into_iter().collect::<Vec<_>>()[..] {
        [] => None,
        [only] => Some(only.clone()),
        several => Some(format!("({})", several.join(&format!(") {word} (")))),
    }
}

/// The condition that `term` is within two optional bounds, each with whether it is exclusive.
pub(super) fn between(term: &str, [low, high]: [(Option<String>, bool); 2]) -> Translated<String> {
    let side = |(bound, is_strict): (Option<String>, bool), sign| {
        Some(format!("{term} {sign}{} {}", if is_strict { "" } else { "=" }, bound?))
    };
    let sides: Vec<_> = side(low, '>').into_iter().chain(side(high, '<')).collect();
    if sides.is_empty() { Err("it has no bound".to_owned()) } else { Ok(sides.join(" AND ")) }
}

/// The query for the number of values of these SQL terms that occur more than once.
pub(super) fn repeated_values(terms: &[String], skips_nulls: bool) -> String {
    let filled = terms.iter().filter(|_| skips_nulls).map(|term| format!("{term} IS NOT NULL"));
    let filter = joined(filled, "AND").map(|filled| format!(" WHERE {filled}")).unwrap_or_default();
    let terms = terms.join(", ");
    format!(
        "SELECT COUNT(*) FROM (SELECT {terms} FROM {{object}}{filter} GROUP BY {terms} HAVING COUNT(*) > 1) repeated"
    )
}

/// The query for the number of rows that another query returns.
pub(super) fn rows_of(query: &str) -> String {
    format!("SELECT COUNT(*) FROM (\n{}\n) failing", query.trim().trim_end_matches(';'))
}

/// The aggregate of a rule's column that one of the tools calls `name`.
pub(super) fn aggregate(name: &str) -> Option<&'static str> {
    Some(match name {
        "min" => "MIN({property})",
        "max" => "MAX({property})",
        "sum" => "SUM({property})",
        "avg" | "mean" => "AVG({property})",
        "stddev" | "stddev_samp" | "stdev" => "STDDEV_SAMP({property})",
        "stddev_pop" => "STDDEV_POP({property})",
        "variance" | "var_samp" => "VAR_SAMP({property})",
        "var_pop" => "VAR_POP({property})",
        "min_length" => "MIN(LENGTH({property}))",
        "max_length" => "MAX(LENGTH({property}))",
        "avg_length" => "AVG(LENGTH({property}))",
        "unique_value_count" => "COUNT(DISTINCT {property})",
        "proportion_of_unique_values" => "1.0 * COUNT(DISTINCT {property}) / NULLIF(COUNT({property}), 0)",
        _ => return None,
    })
}
