//! The cached form of a job's state for one file. It holds no cell of a masked column.

use hallmark_measure::{Field, Sample, Step, Value};
use hallmark_text::names;
use serde::{Deserialize, Serialize};

use super::totals::Sum;
use super::{Job, State};
use crate::batch::place;
use crate::table::Table;

/// Value counts with more values than this are not cached.
const MAX_VALUES: usize = 4096;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Record {
    /// With the number and the cells of each sample row.
    Count(u64, Vec<(u64, Vec<Cell>)>),
    Extreme(Cell),
    Sum(Cell),
    /// Each value's encoded key in hex, with its row count.
    Tally(Vec<(String, u64)>),
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) enum Cell {
    Null,
    Boolean(bool),
    /// Its digits, and the places after its point.
    Number(String, i64),
    /// Its bits.
    Float(u64),
    Text(String),
    Date(i64),
    Timestamp(i128),
    Time(i64),
}

impl Record {
    /// Whether a job's states can be cached.
    pub fn is_cacheable(job: &Job, table: &Table, neighbour_masks: bool) -> bool {
        match job {
            Job::Keys(..) => false,
            // Samples may show a member of a masked struct in the clear or masked, so such a count is not cached.
            Job::Count(_, shown) => shown
                .iter()
                .all(|field| field.steps.is_empty() || field.steps.contains(&Step::Item) || !is_masked(field, table)),
            _ => {
                // A table that is reconciled with a masked column holds the same values, so it is not cached either.
                let mut is_open = !neighbour_masks;
                job.visit_fields(&mut |field| is_open &= !is_masked(field, table));
                is_open
            }
        }
    }

    pub fn of(state: &State, job: &Job, table: &Table) -> Option<Self> {
        let shown = |(value, field): (&Value, &Field)| match value {
            _ if *value != Value::Null && is_masked(field, table) => Cell::Text("***".to_owned()),
            _ => value.into(),
        };
        Some(match state {
            State::Count(count, samples) => {
                let cells = |sample: &Sample| sample.values.iter().zip(job.shown()).map(shown).collect();
                Self::Count(*count, samples.iter().map(|((_, row), sample)| (*row, cells(sample))).collect())
            }
            State::Extreme(value, _) => Self::Extreme(value.into()),
            State::Sum(sum) => Self::Sum((&sum.value()).into()),
            State::ValueCounts(super::groups::Groups { rows, sums: None, .. }) if rows.len() <= MAX_VALUES => {
                Self::Tally(rows.iter().map(|(key, rows)| (hex::encode(key), *rows)).collect())
            }
            _ => return None,
        })
    }

    /// The state, for the file at this position of its table.
    pub fn state(&self, job: &Job, table: &Table, file: usize) -> Option<State> {
        Some(match (self, job.start()) {
            (Self::Count(count, samples), State::Count(..)) => {
                let sample = |(row, cells): &(u64, Vec<Cell>)| {
                    let values = cells.iter().map(Cell::value).collect::<Option<_>>()?;
                    Some((
                        (file, *row),
                        Sample {
                            place: place(table.files[file].contents.unit(), *row, table.name_of(file).as_deref()),
                            values,
                        },
                    ))
                };
                State::Count(*count, samples.iter().map(sample).collect::<Option<_>>()?)
            }
            (Self::Extreme(cell), State::Extreme(_, order)) => State::Extreme(cell.value()?, order),
            (Self::Sum(cell), State::Sum(_)) => State::Sum(Sum::of(cell.value()?)),
            (Self::Tally(values), State::ValueCounts(mut groups)) => {
                let rows = values.iter().map(|(key, rows)| Some((hex::decode(key).ok()?, *rows)));
                groups.rows = rows.collect::<Option<_>>()?;
                State::ValueCounts(groups)
            }
            _ => return None,
        })
    }
}

impl Cell {
    fn value(&self) -> Option<Value> {
        Some(match self {
            Self::Null => Value::Null,
            Self::Boolean(flag) => Value::Boolean(*flag),
            Self::Number(digits, places) => Value::Number(bigdecimal::BigDecimal::new(digits.parse().ok()?, *places)),
            Self::Float(bits) => Value::Float(f64::from_bits(*bits)),
            Self::Text(text) => Value::Text(text.clone()),
            Self::Date(days) => Value::Date(*days),
            Self::Timestamp(nanos) => Value::Timestamp(*nanos),
            Self::Time(nanos) => Value::Time(*nanos),
        })
    }
}

impl From<&Value> for Cell {
    fn from(value: &Value) -> Self {
        match value {
            Value::Null => Self::Null,
            Value::Boolean(flag) => Self::Boolean(*flag),
            Value::Number(number) => {
                let (digits, places) = number.as_bigint_and_exponent();
                Self::Number(digits.to_string(), places)
            }
            Value::Float(float) => Self::Float(float.to_bits()),
            Value::Text(text) => Self::Text(text.clone()),
            Value::Date(days) => Self::Date(*days),
            Value::Timestamp(nanos) => Self::Timestamp(*nanos),
            Value::Time(nanos) => Self::Time(*nanos),
        }
    }
}

fn is_masked(field: &Field, table: &Table) -> bool {
    !table.masked.is_empty() && table.masked.contains(&names::fold(&field.column))
}
