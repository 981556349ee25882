//! Proposes bounds for a column, wide enough to hold next month's values and to show none of this month's.

use chrono::Datelike;
use hallmark_measure::Kind;
use serde::{Deserialize, Serialize};

use super::naming::{has_word, is_key, words_of};
use super::profile::{ColumnProfile, ENOUGH_ROWS, Seen};

/// Words in a column's name that suggest an amount which cannot be negative.
const UNSIGNED: &str =
    "count quantity qty price cost amount total age distance duration weight size tax discount rate seats year";
/// Words that suggest an amount which can be negative, even if none is so far.
const SIGNED: &str = "lat latitude lon lng longitude alt altitude balance delay temp temperature delta diff change profit margin net offset";
/// The last words of names whose values have bounds by their nature.
const NATURAL: [(&str, i32, i32); 8] = [
    ("month", 1, 12),
    ("day", 0, 366),
    ("quarter", 1, 4),
    ("week", 0, 53),
    ("hour", 0, 24),
    ("minute", 0, 59),
    ("lat latitude", -90, 90),
    ("lon lng longitude", -180, 180),
];
/// A bound is at least this many times as far from 0 as any value that was seen.
const MARGIN: f64 = 5.0;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub(super) struct Range {
    /// Each as YAML.
    pub minimum: Option<String>,
    pub maximum: Option<String>,
    pub evidence: String,
}

pub(super) fn of(column: &ColumnProfile, seen: &Seen) -> Range {
    match seen.field.kind {
        _ if seen.filled < ENOUGH_ROWS || seen.has_nan => None,
        Kind::Date | Kind::Timestamp => of_times(seen),
        _ => of_numbers(column, seen),
    }
    .unwrap_or_default()
}

/// Catches the placeholders that stand for a lost date, such as 1900 and 1970.
fn of_times(seen: &Seen) -> Option<Range> {
    let is_recent = seen.filled >= 50 * ENOUGH_ROWS && seen.least.as_instant()?.year() >= 2000;
    let evidence = "None is from before 2000, so an earlier date would be a placeholder.".to_owned();
    is_recent.then(|| Range { minimum: Some("\"1971-01-01\"".to_owned()), maximum: None, evidence })
}

fn of_numbers(column: &ColumnProfile, seen: &Seen) -> Option<Range> {
    let (name, least, greatest) = (&column.column.name, seen.least.approximate()?, seen.greatest.approximate()?);
    let range = |minimum: Option<f64>, maximum: Option<f64>, evidence: &str| {
        let [minimum, maximum] = [minimum, maximum].map(|bound| bound.map(|bound| bound.to_string()));
        Some(Range { minimum, maximum, evidence: evidence.to_owned() })
    };
    // In `orders_per_day` the day is a unit, so only a name of one or two words counts.
    let last =
        Some(words_of(name)).filter(|words| words.len() <= 2).and_then(|mut words| words.pop()).unwrap_or_default();
    let natural = NATURAL.into_iter().find(|(words, ..)| words.split(' ').any(|word| word == last));
    let bounds = natural.map(|(_, low, high)| (f64::from(low), f64::from(high)));
    if let Some((low, high)) = bounds.filter(|(low, high)| *low <= least && greatest <= *high) {
        return range(Some(low), Some(high), "Its name suggests these bounds, and every value is within them.");
    }
    let is_ample = seen.filled >= 50 * ENOUGH_ROWS;
    let is_unsigned = least >= 0.0 && !has_word(name, SIGNED) && (has_word(name, UNSIGNED) || is_key(name) || is_ample);
    let is_counter = is_key(name) || name.to_lowercase().ends_with("id") || column.distinct == Some(seen.filled);
    let reach = least.abs().max(greatest.abs());
    match Some(rounded_up(reach * MARGIN)).filter(|_| is_ample && !is_counter && (0.01..1e12).contains(&reach)) {
        Some(bound) if is_unsigned => {
            range(Some(0.0), Some(bound), "None is negative, or above a fifth of the maximum.")
        }
        Some(bound) => range(Some(-bound), Some(bound), "Every value is within a fifth of these bounds."),
        None => range(Some(0.0), None, "None is negative.").filter(|_| is_unsigned),
    }
}

/// The next of 1, 2, 5, 10, 20, 50 and so on.
fn rounded_up(number: f64) -> f64 {
    let exponent = number.log10().floor();
    let steps = [1, 2, 5, 10].into_iter().filter_map(|step| format!("{step}e{exponent}").parse().ok());
    steps.into_iter().find(|step| *step >= number).unwrap_or(number)
}
