//! A table's partitions, with markers from the system tables. No row is read for them.

use crate::partitions::{Partition, Partitions};
use crate::tables::Table;
use crate::{Database, Result};

const ID: &str = "_partition_id";

/// A part never changes, so a partition with the same parts has the same rows. That does not hold while a mutation or a
/// patch is applied as rows are read, or for a column that is computed as it is read.
pub(super) fn of(database: &mut Database, table: &Table) -> Result<Option<Partitions>> {
    let (schema, name) = (database.string(&table.name.schema), database.string(&table.name.table));
    let own = format!("database = {schema} AND table = {name}");
    let sql = format!(
        "SELECT partition_id, toString(tuple(version(), timezone(), partition_id, arraySort(groupArray((name, hash_of_all_files))), \
         (SELECT any(tuple(uuid, create_table_query)) FROM system.tables WHERE database = {schema} AND name = {name}))) \
         FROM system.parts WHERE {own} AND active AND rows > 0 \
         AND engine IN ('MergeTree', 'ReplicatedMergeTree', 'SharedMergeTree') \
         AND (SELECT count() FROM system.mutations WHERE {own} AND NOT is_done) = 0 \
         AND (SELECT count() FROM system.columns WHERE {own} \
         AND (default_kind = 'ALIAS' OR position(default_expression, '(') > 0 OR name = '{ID}')) = 0 \
         GROUP BY partition_id"
    );
    let Some(answer) = database.try_fetch(&sql)? else { return Ok(None) };
    let partition = |row: Vec<Option<String>>| {
        let [Some(id), Some(marker)] = <[_; 2]>::try_from(row).ok()? else { return None };
        (!id.starts_with("patch-")).then(|| Partition {
            condition: format!("{ID} = {}", database.string(&id)),
            id,
            marker,
        })
    };
    Ok(answer.rows.into_iter().map(partition).collect::<Option<_>>().map(|all| Partitions { id: ID, all }))
}
