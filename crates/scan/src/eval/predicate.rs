//! Predicates, as one bit for each row.

use arrow::buffer::BooleanBuffer;
use hallmark_measure::{Kind, Predicate};

use super::{View, compare, matching};
use crate::Result;
use crate::batch::Raw;
use crate::formats::json;
use crate::keys::encode_cell;

impl View<'_> {
    /// The rows of the batch for which `predicate` holds.
    pub fn rows(&mut self, predicate: &Predicate) -> Result<BooleanBuffer> {
        self.test(predicate, self.batch.rows)
    }

    /// Tests `length` rows or, inside a list, that many items.
    fn test(&mut self, predicate: &Predicate, length: usize) -> Result<BooleanBuffer> {
        Ok(match predicate {
            Predicate::Always => BooleanBuffer::new_set(length),
            Predicate::IsNull(field) => self.cells(field)?.nulls(),
            Predicate::IsMalformed(field) => {
                self.cells(field)?.malformed.clone().unwrap_or_else(|| BooleanBuffer::new_unset(length))
            }
            Predicate::HasValue(field) => self.cells(field)?.present.clone(),
            Predicate::Compare(field, comparison, literal) => {
                compare::with_literal(&*self.cells(field)?, *comparison, literal)
            }
            Predicate::Relate(left, comparison, right) => {
                compare::pairwise(&*self.term(left, length)?, *comparison, &*self.term(right, length)?)
            }
            Predicate::OneOf(field, literals) => compare::one_of(&*self.cells(field)?, literals),
            Predicate::MultipleOf(field, step) => compare::multiple_of(&*self.cells(field)?, step),
            Predicate::Matches(field, pattern) => matching::matches(&*self.cells(field)?, pattern),
            Predicate::Length(field, comparison, limit) => compare::length(&*self.cells(field)?, *comparison, *limit),
            Predicate::AnyItem(list, inner) => {
                let items = self.items(list)?;
                let hits = self.test(inner, items.raw.len())?;
                items.ranges.iter().map(|range| range.clone().any(|item| hits.value(item))).collect()
            }
            Predicate::RepeatsItem { list, item } => {
                let (items, cells) = (self.items(list)?, self.cells(item)?);
                let repeats = |range: &std::ops::Range<usize>| {
                    let mut seen = foldhash::HashSet::default();
                    range.clone().filter(|item| cells.present.value(*item)).any(|item| {
                        let mut key = Vec::new();
                        match &items.raw {
                            Raw::Text(texts) if !cells.kind.is_scalar() || cells.kind == Kind::Text => {
                                key = json::canonical(texts.get(item), 0).into_bytes();
                            }
                            _ => encode_cell(&cells, item, &mut key),
                        }
                        !seen.insert(key)
                    })
                };
                items.ranges.iter().map(repeats).collect()
            }
            Predicate::Not(inner) => !&self.test(inner, length)?,
            Predicate::And(parts) => parts
                .iter()
                .try_fold(BooleanBuffer::new_set(length), |all, part| self.test(part, length).map(|one| &all & &one))?,
            Predicate::Or(parts) => parts.iter().try_fold(BooleanBuffer::new_unset(length), |any, part| {
                self.test(part, length).map(|one| &any | &one)
            })?,
        })
    }
}
