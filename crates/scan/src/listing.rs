//! Every row that a metric counts, in the order of the table.

use hallmark_measure::{Key, Metric, Request, Sample};

use crate::Result;
use crate::eval::{Projection, View};
use crate::keys::{Counts, Encoded};
use crate::table::Table;

/// Lists the rows of `requests`, which are all of one table and each come with their position.
pub(crate) fn list(
    table: &Table,
    tables: &[std::sync::Arc<Table>],
    requests: &[(usize, &Request)],
    each: &mut dyn FnMut(usize, Sample),
) -> Result<()> {
    let (mut projection, mut sets) = (Projection::default(), Vec::new());
    for (_, request) in requests {
        let mut add = |field: &hallmark_measure::Field| projection.add(&field.column);
        request.show.iter().for_each(&mut add);
        match &request.metric {
            Metric::Count(predicate) => predicate.visit_fields(&mut add),
            Metric::DuplicateCount(key) | Metric::Orphans { key, .. } => key.visit_fields(&mut add),
            _ => {}
        }
        sets.push(match &request.metric {
            Metric::Orphans { parent, parent_key, .. } => keys_of(&tables[parent.0], parent_key)?,
            _ => Counts::default(),
        });
    }
    table.each_batch(&projection.names, &mut |batch| {
        let (mut view, mut hits) = (View::new(table, &projection, batch), Vec::new());
        for (slot, ((_, request), set)) in requests.iter().zip(&mut sets).enumerate() {
            match &request.metric {
                Metric::Count(predicate) => hits.extend(view.rows(predicate)?.set_indices().map(|row| (row, slot))),
                Metric::DuplicateCount(key) => {
                    view.each_key(key, |key, row| hits.extend((!set.add(key)).then_some((row, slot))))?
                }
                Metric::Orphans { key, .. } => {
                    view.each_key(key, |key, row| hits.extend((!set.contains(key)).then_some((row, slot))))?
                }
                _ => {}
            }
        }
        hits.sort_unstable();
        hits.dedup();
        for (row, slot) in hits {
            let (position, request) = requests[slot];
            each(position, Sample { place: batch.place(row), values: view.show(&request.show, row)? });
        }
        Ok(())
    })
}

fn keys_of(table: &Table, key: &Key) -> Result<Counts> {
    let mut set = Counts::default();
    each_key(table, key, |key| _ = set.add(key)).map(|()| set)
}

pub(crate) fn each_key(table: &Table, key: &Key, mut each: impl FnMut(Encoded)) -> Result<()> {
    let mut projection = Projection::default();
    key.visit_fields(&mut |field| projection.add(&field.column));
    table.each_batch(&projection.names, &mut |batch| {
        View::new(table, &projection, batch).each_key(key, |key, _| each(key))
    })
}
