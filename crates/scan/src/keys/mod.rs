//! Collects the values of key columns in bags (multisets), to find duplicates and orphans exactly.

mod bag;
mod encode;
mod parents;
mod recheck;
mod search;
mod sets;
mod spill_pool;
mod zone_map;

use std::rc::Rc;

use arrow::buffer::BooleanBuffer;
pub(crate) use bag::KeyMultiset;
pub(crate) use encode::{Encoded, decode, encode_cell};
use hallmark_measure::Key;
pub(crate) use parents::{Parents, Sieve};
pub(crate) use recheck::{Search, Searched, Searches, Side};
pub(crate) use search::{Found, duplicates, orphans};
pub(crate) use sets::Counts;
use sets::Dense;
pub(crate) use spill_pool::SpillPool;

use crate::Result;
use crate::cells::Cells;
use crate::eval::View;

/// A key's cells in one batch.
struct Keyed {
    cells: Vec<Rc<Cells>>,
    /// The rows, or items, that have a key.
    places: BooleanBuffer,
    /// For a key inside a list, the row that each item belongs to.
    rows: Option<Vec<Option<usize>>>,
}

impl View<'_> {
    /// Calls `each` with the key of every row, or item, that has one, and with its row.
    pub fn each_key(&mut self, key: &Key, mut each: impl FnMut(Encoded, usize)) -> Result<()> {
        let (Keyed { cells, places, rows }, mut scratch) = (self.keyed(key)?, Vec::new());
        for place in places.set_indices() {
            let row = rows.as_ref().and_then(|rows| rows[place]).unwrap_or(place);
            each(encode::encode(&cells, place, &mut scratch), row);
        }
        Ok(())
    }

    /// Adds to a bag the batch's keys that the sieve lets through.
    pub fn gather_keys(&mut self, key: &Key, sieve: Sieve, bag: &mut KeyMultiset) -> Result<()> {
        let Keyed { cells, places, rows } = self.keyed(key)?;
        let (whole, texts) = encode::encode_all(&cells, &places);
        match sieve {
            Sieve::Except(index) | Sieve::Among(index) => {
                let is_wanted_there = matches!(sieve, Sieve::Among(_));
                index.sift(whole.into_iter().map(Encoded::Packed), is_wanted_there, bag);
                index.sift(bag::spelled(&texts).map(|(key, _)| key), is_wanted_there, bag);
            }
            Sieve::All => {
                bag.add_packed(whole.into_iter());
                bag.add_spelled(&texts);
                if rows.is_none() {
                    bag.zone_maps.add(&cells[0], self.batch);
                }
            }
        }
        Ok(())
    }

    fn keyed(&mut self, key: &Key) -> Result<Keyed> {
        let cells: Vec<_> =
            key.parts.iter().chain(&key.payload).map(|field| self.cells(field)).collect::<Result<_>>()?;
        let (in_scope, rows) = (self.rows(&key.filter)?, self.rows_of(&key.parts[0])?);
        let in_scope = match &rows {
            Some(rows) => rows.iter().map(|row| row.is_some_and(|row| in_scope.value(row))).collect(),
            None => in_scope,
        };
        let places = cells[..key.parts.len()].iter().fold(in_scope, |keyed, part| &keyed & &part.present);
        Ok(Keyed { cells, places, rows })
    }
}
