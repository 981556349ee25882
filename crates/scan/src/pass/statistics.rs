//! Computes a count, minimum or maximum for one Parquet row group from its statistics, without testing its rows.

use chrono_tz::Tz;
use hallmark_measure::{Comparison, Field, Kind, Predicate, SAMPLE_LIMIT};

use super::totals::extreme;
use super::{Job, State};
use crate::cells::{self, Cells, Values};
use crate::eval::{Projection, with_literal};
use crate::formats::Bounds;
use crate::table::Work;

pub(super) struct StatisticsEvaluator<'a> {
    pub work: &'a Work<'a>,
    pub projection: &'a Projection,
}

impl StatisticsEvaluator<'_> {
    /// What reading the part would add to the job's state `so_far`. `None` if the statistics do not determine it.
    pub fn state(&self, job: &Job, so_far: &State) -> Option<State> {
        let has_samples = matches!(so_far, State::Count(_, samples) if samples.len() == SAMPLE_LIMIT);
        match *job {
            // Sums are left out: even a sum of no rows must have its column's decimal places.
            Job::Count(filter, _)
            | Job::ValueCounts(hallmark_measure::Grouping { filter, .. })
            | Job::Extreme(_, filter, _)
            | Job::Keys(hallmark_measure::Key { filter, .. }, _)
                if self.holds(filter, &[]) == Some(false) =>
            {
                Some(job.start())
            }
            Job::Count(Predicate::IsNull(field), shown) if has_samples || shown.is_empty() => {
                Some(State::Count(self.bounds(field)?.nulls?, Vec::new()))
            }
            Job::Extreme(field, filter, order) if self.holds(filter, &[field]) == Some(true) => {
                let ends = self.bounds(field).filter(|bounds| bounds.are_exact).and(self.ends(field))?;
                Some(State::Extreme(extreme(&ends, &ends.present, order), order))
            }
            _ => None,
        }
    }

    /// Whether a predicate holds for all rows or for none, among the rows in which each of `filled` has a value.
    fn holds(&self, predicate: &Predicate, filled: &[&Field]) -> Option<bool> {
        let is_filled =
            |field: &Field| filled.contains(&field) || self.bounds(field).is_some_and(|bounds| bounds.nulls == Some(0));
        match predicate {
            Predicate::Always => Some(true),
            Predicate::HasValue(field) => is_filled(field).then_some(true),
            Predicate::IsNull(field) => is_filled(field).then_some(false),
            Predicate::IsMalformed(field) => self.bounds(field).map(|_| false),
            Predicate::Compare(field, comparison, literal) => {
                let ends = self.ends(field)?;
                let hits = |comparison| with_literal(&ends, comparison, literal).count_set_bits();
                match hits(*comparison) {
                    2 => is_filled(field).then_some(true),
                    0 if *comparison != Comparison::Equal || hits(Comparison::Less) != 1 => Some(false),
                    _ => None,
                }
            }
            Predicate::Not(inner) => self.holds(inner, filled).map(|holds| !holds),
            Predicate::Or(parts) => Self::decide(true, parts.iter().map(|part| self.holds(part, filled))),
            Predicate::And(parts) => {
                // If a `HasValue` operand is false, so is the AND. Later operands may assume the field has a value.
                let mut assumed = filled.to_vec();
                let verdicts = parts.iter().map(|part| {
                    let verdict = self.holds(part, &assumed);
                    if let Predicate::HasValue(field) = part {
                        assumed.push(field);
                    }
                    verdict
                });
                Self::decide(false, verdicts)
            }
            _ => None,
        }
    }

    /// Three-valued AND or OR: `decisive` if any part has that value, and the opposite if all have the opposite.
    fn decide(decisive: bool, parts: impl Iterator<Item = Option<bool>>) -> Option<bool> {
        let mut whole = Some(!decisive);
        for part in parts {
            if part == Some(decisive) {
                return part;
            }
            whole = whole.and(part);
        }
        whole
    }

    /// Statistics, only for a field that is read as stored, so that no cell is malformed.
    fn bounds(&self, field: &Field) -> Option<Bounds> {
        let bounds = self.work.bounds(self.projection.position(&field.column)).filter(|_| field.steps.is_empty())?;
        let is_natural =
            bounds.kind.is_comparable_with(field.kind) || (bounds.kind, field.kind) == (Kind::Date, Kind::Timestamp);
        is_natural.then_some(bounds)
    }

    /// The min and max. Only UTC timestamps have them, since daylight saving can put local times out of order.
    fn ends(&self, field: &Field) -> Option<Cells> {
        let ends = self.bounds(field)?.ends.filter(|_| field.zone == Tz::UTC || field.kind != Kind::Timestamp)?;
        cells::from_arrow(&ends, field).ok().filter(|cells| matches!(cells.values, Values::Exact { .. }))
    }
}
