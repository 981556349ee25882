//! Finds what a text column's values have in common: a format, a pattern, a length, or a short list.

use hallmark_measure::{Comparison, DataType, Limits, Metric, Pattern, Predicate, Term, Value};
use serde::{Deserialize, Serialize};

use super::profile::{ENOUGH_ROWS, Pass, Seen, TableProfile};
use crate::rules::string_format;

/// The maximum length of a drafted list of valid values.
const MAX_VALUES: u64 = 12;
/// The last words of columns that gain values as time passes.
const GROWING: [&str; 9] = ["month", "quarter", "week", "year", "period", "season", "batch", "version", "release"];
const SEPARATORS: [char; 4] = ['-', '_', '/', ':'];

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Texts {
    pub format: Option<String>,
    pub pattern: Option<String>,
    /// The length that all values share, for a fixed-width code.
    pub length: Option<u64>,
    /// Every value, where there are few and each is common.
    pub values: Vec<String>,
    /// The number of rows that have the rarest of them.
    pub rarest: u64,
}

/// Guesses from the column's least and greatest value, and asks whether every other value agrees.
pub(super) fn ask(pass: &mut Pass<TableProfile>, table: &TableProfile, position: usize, seen: &Seen) {
    let (column, field, filled) = (&table.columns[position], &seen.field, seen.filled);
    let (Value::Text(least), Value::Text(greatest), DataType::Text) =
        (&seen.least, &seen.greatest, &column.column.data_type)
    else {
        return;
    };
    let mut confirm = |requirement, learn: Box<dyn FnOnce(&mut Texts)>| {
        pass.count(Predicate::breaks(field, requirement), move |table, others| {
            if others == 0 {
                learn(&mut table.columns[position].texts);
            }
        });
    };
    if let Some((name, fits)) = format_of(greatest, filled).and_then(|name| Some((name, string_format(name, field)?))) {
        return confirm(fits, Box::new(move |texts| texts.format = Some(name.to_owned())));
    }
    let (length, has_digit) = (greatest.chars().count() as u64, greatest.contains(|c: char| c.is_ascii_digit()));
    let is_fixed = least.chars().count() as u64 == length;
    if filled >= 5 * ENOUGH_ROWS {
        // A code with a digit in it is often a counter, which will outgrow its width.
        if is_fixed && !has_digit {
            confirm(
                Predicate::Length(field.clone(), Comparison::Equal, length),
                Box::new(move |texts| texts.length = Some(length)),
            );
        }
        let source = pattern_of(least, greatest).filter(|_| has_digit || (is_fixed && length <= 4));
        if let Some(pattern) = source.and_then(|source| Pattern::new(&source, &Limits::default()).ok()) {
            let source = pattern.source().to_owned();
            confirm(Predicate::Matches(field.clone(), pattern), Box::new(move |texts| texts.pattern = Some(source)));
        }
    }
    let grows =
        super::naming::words_of(&column.column.name).last().is_some_and(|last| GROWING.contains(&last.as_str()));
    if !grows && column.distinct.is_some_and(|distinct| (2..=MAX_VALUES).contains(&distinct) && filled >= 15 * distinct)
    {
        let counts = Metric::value_counts(Term::Field(field.clone()), Predicate::Always, MAX_VALUES as usize);
        pass.ask(counts, move |table, answer| {
            let values: Vec<_> = answer.groups.iter().map(|group| group.values[0].to_string()).collect();
            let rarest = answer.groups.iter().map(|group| group.rows).min().unwrap_or(0);
            let is_plain = |text: &String| text.len() <= 40 && !text.contains(char::REPLACEMENT_CHARACTER);
            // A rare value suggests that the column has other values which were not seen.
            if rarest >= 5 && values.iter().all(is_plain) && !is_sequence(&values) {
                let texts = &mut table.columns[position].texts;
                (texts.values, texts.rarest) = (values, rarest);
            }
        });
    }
}

/// Whether the values differ only in their digits, as `2026-06` and `2026-07` do, so that more will follow.
fn is_sequence(values: &[String]) -> bool {
    let shape = |text: &String| text.replace(|c: char| c.is_ascii_digit(), "");
    values.iter().all(|text| shape(text) == shape(&values[0])) && values.iter().any(|text| text.len() > 1)
}

fn format_of(value: &str, filled: u64) -> Option<&'static str> {
    Some(match () {
        () if filled < 2 || value.contains(' ') => return None,
        () if value.len() == 36 && value.matches('-').count() == 4 => "uuid",
        () if value.parse::<std::net::Ipv4Addr>().is_ok() => "ipv4",
        () if value.contains("://") && filled >= ENOUGH_ROWS => "uri",
        () if value.contains('@') => "email",
        () => return None,
    })
}

/// The pattern of a code such as `ORD-00017`: its separators, and which characters stand between them.
fn pattern_of(least: &str, greatest: &str) -> Option<String> {
    let separators = |text: &str| text.chars().filter(|c| SEPARATORS.contains(c)).collect::<Vec<_>>();
    let class = |(low, high): (&str, &str)| {
        let all = |test: fn(&char) -> bool| {
            !low.is_empty() && low.chars().chain(high.chars()).all(|c| c.is_ascii_digit() || test(&c))
        };
        match () {
            () if all(|_| false) => Some("[0-9]+"),
            () if all(char::is_ascii_uppercase) => Some("[A-Z0-9]+"),
            () if all(char::is_ascii_lowercase) => Some("[a-z0-9]+"),
            () => None,
        }
    };
    let between = Some(separators(greatest)).filter(|between| between.len() <= 4 && *between == separators(least))?;
    let classes: Vec<_> = least.split(SEPARATORS).zip(greatest.split(SEPARATORS)).map(class).collect::<Option<_>>()?;
    let ends = between.into_iter().chain(['$']);
    Some(classes.into_iter().zip(ends).fold("^".to_owned(), |pattern, (class, end)| format!("{pattern}{class}{end}")))
}
