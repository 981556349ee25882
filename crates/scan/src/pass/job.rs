//! Jobs: the work for one metric, with a state that each worker updates and that merges across workers.

use std::cmp::Ordering;

use hallmark_measure::{Field, Key, Measured, Predicate, SAMPLE_LIMIT, Sample, Value};

use super::groups::Groups;
use super::totals::{Sum, extreme};
use crate::Result;
use crate::eval::View;
use crate::keys::{KeyMultiset, Sieve, SpillPool};
use hallmark_measure::Grouping;

#[derive(Debug, Clone, Copy)]
pub(crate) enum Job<'a> {
    Count(&'a Predicate, &'a [Field]),
    /// The minimum for `Less`, or the maximum for `Greater`.
    Extreme(&'a Field, &'a Predicate, Ordering),
    Sum(&'a Field, &'a Predicate),
    ValueCounts(&'a Grouping),
    Keys(&'a Key, Sieve<'a>),
}

/// A row's position in its table: its file, and its number.
type Order = (usize, u64);

pub(crate) enum State {
    Count(u64, Vec<(Order, Sample)>),
    Extreme(Value, Ordering),
    Sum(Sum),
    /// The row count of each value, until there are more than `most` values.
    ValueCounts(Groups),
    Keys(KeyMultiset),
}

impl<'a> Job<'a> {
    pub fn start(&self) -> State {
        match self {
            Self::Count(..) => State::Count(0, Vec::new()),
            Self::Extreme(.., order) => State::Extreme(Value::Null, *order),
            Self::Sum(..) => State::Sum(Sum::default()),
            Self::ValueCounts(grouping) => State::ValueCounts(Groups::new(grouping)),
            Self::Keys(..) => State::Keys(KeyMultiset::default()),
        }
    }

    /// Calls `visit` with each field whose values the job depends on.
    pub fn visit_fields(&self, visit: &mut impl FnMut(&'a Field)) {
        match self {
            Self::Count(filter, _) => filter.visit_fields(visit),
            Self::Extreme(field, filter, _) | Self::Sum(field, filter) => {
                visit(field);
                filter.visit_fields(visit);
            }
            Self::ValueCounts(grouping) => grouping.visit_fields(visit),
            Self::Keys(key, _) => key.visit_fields(visit),
        }
    }

    pub fn shown(&self) -> &'a [Field] {
        if let Self::Count(_, shown) = self { shown } else { &[] }
    }

    pub fn update(&self, state: &mut State, view: &mut View, pool: &SpillPool) -> Result<()> {
        match (*self, state) {
            (Self::Count(predicate, shown), State::Count(count, samples)) => {
                let (hits, batch) = (view.rows(predicate)?, view.batch);
                *count += hits.count_set_bits() as u64;
                // A worker takes its parts in order, so its first samples are its earliest.
                for row in hits.set_indices().take(if shown.is_empty() { 0 } else { SAMPLE_LIMIT - samples.len() }) {
                    let sample = Sample { place: batch.place(row), values: view.show(shown, row)? };
                    samples.push(((batch.order, batch.number(row)), sample));
                }
            }
            (Self::Extreme(field, filter, order), state) => {
                let found = extreme(&*view.cells(field)?, &view.rows(filter)?, order);
                state.merge(State::Extreme(found, order));
            }
            (Self::Sum(field, filter), State::Sum(sum)) => {
                let cells = view.cells(field)?;
                sum.add(&cells, (&view.rows(filter)? & &cells.present).set_indices());
            }
            (Self::ValueCounts(grouping), State::ValueCounts(groups)) => groups.update(grouping, view)?,
            (Self::Keys(key, sieve), State::Keys(bag)) => {
                view.gather_keys(key, sieve, bag)?;
                bag.seal(pool, pool.staged)?;
            }
            _ => {}
        }
        Ok(())
    }
}

impl State {
    pub fn merge(&mut self, other: Self) {
        match (self, other) {
            (Self::Count(count, samples), Self::Count(more, others)) => {
                *count += more;
                samples.extend(others);
                samples.sort_by_key(|(order, _)| *order);
                samples.truncate(SAMPLE_LIMIT);
            }
            (Self::Extreme(best, order), Self::Extreme(rival, _))
                if *best == Value::Null || rival.compare(best) == Some(*order) =>
            {
                *best = rival
            }
            (Self::Sum(sum), Self::Sum(other)) => sum.merge(other),
            (Self::ValueCounts(groups), Self::ValueCounts(other)) => groups.merge(other),
            (Self::Keys(bag), Self::Keys(other)) => bag.merge(other),
            _ => {}
        }
    }

    /// The metric's value or, for a key job, the collected keys, which have yet to be searched.
    pub fn finish(self) -> Result<Measured, KeyMultiset> {
        Ok(match self {
            Self::Count(count, samples) => Measured {
                samples: samples.into_iter().map(|(_, sample)| sample).collect(),
                ..Value::count(count).into()
            },
            Self::Extreme(value, _) => value.into(),
            Self::Sum(sum) => sum.value().into(),
            Self::ValueCounts(groups) => groups.finish(),
            Self::Keys(bag) => return Err(bag),
        })
    }
}
