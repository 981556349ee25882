//! Keys, for finding duplicates and orphans exactly.

mod bag;
mod encode;

pub(crate) use bag::{Bag, Found, Sorted};
pub(crate) use encode::{Encoded, decode, encode_cell};
use hallmark_measure::Key;

use crate::Result;
use crate::eval::View;

impl View<'_> {
    /// Calls `each` with the key of every row, or item, that has one, and with its row.
    pub fn each_key(&mut self, key: &Key, mut each: impl FnMut(Encoded, usize)) -> Result<()> {
        let cells: Vec<_> =
            key.parts.iter().chain(&key.payload).map(|field| self.cells(field)).collect::<Result<_>>()?;
        let (in_scope, rows) = (self.rows(&key.filter)?, self.rows_of(&key.parts[0])?);
        let in_scope = match &rows {
            Some(rows) => rows.iter().map(|row| row.is_some_and(|row| in_scope.value(row))).collect(),
            None => in_scope,
        };
        let keyed = cells[..key.parts.len()].iter().fold(in_scope, |keyed, part| &keyed & &part.present);
        let mut scratch = Vec::new();
        for position in keyed.set_indices() {
            let row = rows.as_ref().and_then(|rows| rows[position]).unwrap_or(position);
            each(encode::encode(&cells, position, &mut scratch), row);
        }
        Ok(())
    }
}
