//! Keeps each partition's row counts between runs, so that a run counts only in the partitions that have changed.
//!
//! Counts add up exactly and show no cell. Every other aggregate is computed on the whole table each time.

use std::collections::HashMap;

use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use crate::Database;
use crate::fused::count;
use crate::tables::Table;

/// What earlier runs counted in a database, by each table's name in SQL.
#[derive(Default, PartialEq, Clone, Serialize, Deserialize)]
pub struct PartitionCounts(HashMap<String, TableCounts>);

#[derive(Default, PartialEq, Clone, Serialize, Deserialize)]
struct TableCounts {
    /// The digest of each aggregate's SQL.
    aggregates: Vec<String>,
    /// A count for each aggregate, by the digest of a partition's marker.
    partitions: HashMap<String, Vec<u64>>,
}

/// The partitions of a table that have rows.
pub(crate) struct Partitions {
    /// The SQL for the id of the partition that a row of `t` is in.
    pub id: &'static str,
    pub all: Vec<Partition>,
}

pub(crate) struct Partition {
    pub id: String,
    /// Text that is certain to change when its rows do, and that no other partition has.
    pub marker: String,
    /// The SQL condition that selects its rows of `t`.
    pub condition: String,
}

impl Database {
    /// The table's total of each `count` aggregate. `None` if they must be computed on the whole table.
    pub(crate) fn count_by_partition(&mut self, table: &Table, aggregates: &[&str]) -> Option<Vec<u64>> {
        let earlier = self.partition_counts.as_ref()?.0.get(&table.from).cloned().unwrap_or_default();
        let partitions = self.engine.partitions(self, table).ok().flatten().filter(|found| found.all.len() > 1)?;
        let markers: Vec<_> = partitions.all.iter().map(|partition| digest(&partition.marker)).collect();
        let digests: Vec<_> = aggregates.iter().map(|sql| digest(sql)).collect();
        let places: HashMap<_, _> = earlier.aggregates.iter().zip(0usize..).collect();
        let known = |marker: &String| {
            let counts = earlier.partitions.get(marker);
            digests.iter().map(|aggregate| counts?.get(*places.get(aggregate)?).copied()).collect()
        };
        let mut counts: Vec<Vec<Option<u64>>> = markers.iter().map(known).collect();

        // A rule that is new, or that depends on the time, is counted in every partition.
        let (old, new): (Vec<_>, Vec<_>) =
            (0..digests.len()).partition(|column| places.contains_key(&digests[*column]));
        let (unchanged, changed): (Vec<_>, Vec<_>) =
            (0..markers.len()).partition(|row| earlier.partitions.contains_key(&markers[*row]));
        for (rows, columns) in [(changed, [old, new.clone()].concat()), (unchanged, new)] {
            let wanted: Vec<_> = columns.iter().map(|column| aggregates[*column]).collect();
            for (row, found) in rows.iter().zip(self.count_in(table, &partitions, &rows, &wanted)?) {
                columns.iter().zip(found).for_each(|(column, found)| counts[*row][*column] = Some(found));
            }
        }

        let counts: Vec<Vec<_>> = counts.into_iter().map(|row| row.into_iter().collect()).collect::<Option<_>>()?;
        let totals = (0..digests.len()).map(|column| counts.iter().map(|row| row[column]).sum()).collect();
        let kept = TableCounts { aggregates: digests, partitions: markers.into_iter().zip(counts).collect() };
        self.partition_counts.as_mut()?.0.insert(table.from.clone(), kept);
        Some(totals)
    }

    /// The aggregates of each of the partitions at these positions. `None` if the engine does not give them.
    fn count_in(
        &mut self,
        table: &Table,
        partitions: &Partitions,
        positions: &[usize],
        aggregates: &[&str],
    ) -> Option<Vec<Vec<u64>>> {
        if positions.is_empty() || aggregates.is_empty() {
            return Some(Vec::new());
        }
        let chosen = || positions.iter().map(|position| &partitions.all[*position]);
        // Naming most of the partitions would save little, and may make the statement too long.
        let filter = match positions.len() * 2 > partitions.all.len() {
            true => String::new(),
            false => format!(
                " WHERE ({})",
                chosen().map(|partition| &*partition.condition).collect::<Vec<_>>().join(") OR (")
            ),
        };
        let (id, (entries, bytes)) = (partitions.id, self.dialect.statement_limits());
        let sql = format!("SELECT {id}, {} FROM {} t{filter} GROUP BY {id}", aggregates.join(", "), table.from);
        if aggregates.len() >= entries || sql.len() > bytes {
            return None;
        }
        let answer = self.fetch(&sql);
        let rows = self.confirmed(answer).ok()?.rows;
        let found: HashMap<_, _> = rows.iter().filter_map(|row| Some((row.first()?.as_ref()?, &row[1..]))).collect();
        // A partition that is missing has been emptied or dropped since it was listed.
        chosen().map(|partition| found.get(&partition.id)?.iter().map(|cell| count(cell).ok()).collect()).collect()
    }
}

fn digest(text: &str) -> String {
    hex::encode(&Sha256::digest(text)[..16])
}
