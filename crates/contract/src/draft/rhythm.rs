//! Finds how often a table gains rows, and how many, from the dates in one of its columns.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_measure::{Comparison, Kind, Metric, Predicate, Term, Value};
use serde::{Deserialize, Serialize};

use super::naming::has_word;
use super::profile::{Pass, Seen, TableProfile};

/// How far back from its newest row a table's loads are looked at.
const WINDOW_DAYS: i64 = 120;
/// The days whose row counts set the volume rule, and the fewest that are enough.
const VOLUME_DAYS: i64 = 56;
const ENOUGH_DAYS: i64 = 21;
/// The change in percent that a volume rule always allows, since a holiday can bring it, and the most that it may.
const CHANGES: std::ops::RangeInclusive<u32> = 45..=80;
const LOADED: &str = "loaded ingested synced load etl";
const UPDATED: &str = "updated update modified changed";

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Rhythm {
    /// The position of the column that dates the rows.
    pub column: usize,
    pub age_seconds: i64,
    /// The number of days that have rows, and the longest wait from one to the next.
    pub days: u64,
    pub longest_gap: i64,
    /// The greatest age to allow, in days; `None` if nothing shows that the table is being loaded.
    pub latency: Option<i64>,
    pub volume: Option<Volume>,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Volume {
    /// The most by which a day differed from its weekday's median, and the change to allow, in percent.
    pub seen: u32,
    pub allowed: u32,
    pub days: i64,
    /// Whether yesterday's rows have not all arrived.
    pub is_late: bool,
}

pub(super) fn ask(pass: &mut Pass<TableProfile>, table: &TableProfile, seen: &[Seen], now: DateTime<Utc>) {
    let name = |position: usize| &table.columns[position].column.name;
    let newest = |(position, seen): (usize, &Seen)| {
        // An SLA's `element` is split at commas, so a name with a comma cannot be used.
        let is_usable =
            table.columns[position].sensitive.is_none() && !name(position).contains(',') && !table.name.contains(',');
        Some((position, seen.greatest.as_instant().filter(|newest| is_usable && *newest <= now)?))
    };
    let dated: Vec<_> = seen.iter().enumerate().filter_map(newest).collect();
    let Some(latest) = dated.iter().map(|(_, newest)| *newest).max() else { return };
    let merit = |(position, newest): &(usize, DateTime<Utc>)| {
        let is = |words| has_word(name(*position), words);
        (
            latest - *newest < TimeDelta::days(2),
            is(LOADED),
            is("created inserted"),
            !is(UPDATED),
            seen[*position].filled,
            *newest,
        )
    };
    let Some((column, newest)) = dated.into_iter().max_by_key(merit) else { return };
    let field = seen[column].field.read_as(Kind::Timestamp);
    let recent = Predicate::Compare(field.clone(), Comparison::AtLeast, (newest - TimeDelta::days(WINDOW_DAYS)).into());
    let (is_load_time, is_rewritten) = (has_word(name(column), LOADED), has_word(name(column), UPDATED));
    pass.ask(Metric::value_counts(Term::Day(field), recent, WINDOW_DAYS as usize + 2), move |table, answer| {
        let day = |value: &Value| if let Value::Date(day) = value { Some(*day) } else { None };
        let counts: BTreeMap<_, _> =
            answer.groups.iter().filter_map(|group| Some((day(&group.values[0])?, group.rows))).collect();
        let longest_gap = counts.keys().zip(counts.keys().skip(1)).map(|(day, next)| next - day).max().unwrap_or(0);
        let age = (now - newest).num_days();
        let is_live = (counts.len() >= 4 || is_load_time) && age <= longest_gap.max(30);
        table.rhythm = Some(Rhythm {
            column,
            age_seconds: (now - newest).num_seconds(),
            days: counts.len() as u64,
            longest_gap,
            latency: is_live.then(|| (2 * (age + 1)).max(longest_gap * 3 / 2 + age + 1)),
            // An update moves a row to a later day, so such a column does not show what each day brought.
            volume: volume(&counts, now.date_naive().to_epoch_days().into()).filter(|_| is_live && !is_rewritten),
        });
    });
}

fn volume(counts: &BTreeMap<i64, u64>, today: i64) -> Option<Volume> {
    let (first, newest) = (*counts.keys().next()?, *counts.keys().next_back()?);
    // The first and the newest day may be incomplete.
    let days = (first + 1).max(newest - VOLUME_DAYS)..newest;
    let rows = |day: i64| counts.get(&day).copied().unwrap_or(0);
    let change = |day: i64| {
        let mut alike: Vec<_> = days.clone().filter(|other| (other - day) % 7 == 0).map(rows).collect();
        alike.sort_unstable();
        let usual = *alike.get(alike.len() / 2)?;
        // Chance alone moves a small count by more than the rule would allow.
        (usual >= 50 || (usual == 0 && rows(day) == 0))
            .then(|| (rows(day).abs_diff(usual) * 100).div_ceil(usual.max(1)))
    };
    let seen = u32::try_from(days.clone().map(change).collect::<Option<Vec<_>>>()?.into_iter().max()?).ok()?;
    let allowed = (seen.saturating_mul(3) / 2).next_multiple_of(5).max(*CHANGES.start());
    let is_short = newest < today && change(newest)? > allowed.into();
    let is_steady =
        days.end - days.start >= ENOUGH_DAYS && CHANGES.contains(&allowed) && days.clone().any(|day| rows(day) > 0);
    (is_steady && !(is_short && newest < today - 1)).then_some(Volume {
        seen,
        allowed,
        days: days.end - days.start,
        is_late: is_short,
    })
}
