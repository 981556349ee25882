//! How PostgreSQL shows that a table, or a partition of it, has changed.

use hallmark_measure::TableName;

use crate::partitions::{Partition, Partitions};
use crate::tables::Table;
use crate::{Database, Result};

/// A table's marker covers its partitions and, for a view, the tables below it. `TRUNCATE` changes `relfilenode`, and
/// DDL rewrites catalog rows. There is no marker on a standby, whose counters stand still, or above a foreign table.
const MARKERS: &str = "WITH RECURSIVE edges(parent, child) AS (SELECT inhparent, inhrelid FROM pg_inherits UNION \
    SELECT ev_class, refobjid FROM pg_rewrite r JOIN pg_class v ON v.oid = ev_class AND v.relkind = 'v' \
    JOIN pg_depend ON classid = 'pg_rewrite'::regclass AND objid = r.oid AND refclassid = 'pg_class'::regclass), \
    reached(place, oid) AS (SELECT place, c.oid FROM unnest(ARRAY[{schemas}]::text[], ARRAY[{tables}]::text[]) \
    WITH ORDINALITY wanted(schema_name, table_name, place) JOIN pg_namespace n ON lower(nspname) = lower(schema_name) \
    JOIN pg_class c ON relnamespace = n.oid AND lower(relname) = lower(table_name) \
    UNION SELECT place, child FROM reached JOIN edges ON parent = oid) \
    SELECT place, CASE WHEN current_setting('track_counts')::boolean AND NOT pg_is_in_recovery() \
    AND NOT bool_or(relkind = 'f') AND NOT bool_and(relkind = 'v') THEN string_agg(concat_ws(' ', c.oid, relfilenode, \
    pg_stat_get_tuples_inserted(c.oid), pg_stat_get_tuples_updated(c.oid), pg_stat_get_tuples_deleted(c.oid), \
    (SELECT sum(a.xmin::text::bigint) FROM pg_attribute a WHERE attrelid = c.oid AND attnum > 0), \
    (SELECT max(r.xmin::text) FROM pg_rewrite r WHERE ev_class = c.oid)), ',' ORDER BY c.oid) END \
    FROM reached JOIN pg_class c USING (oid) GROUP BY place";

/// The write counters lag behind commits. The snapshot does not: it changes when any transaction of the server that
/// wrote anything ends. A standby's snapshot does not show all of that, and a view or a foreign table needs no write.
const EXACT_MARKERS: &str = "WITH RECURSIVE reached(place, oid) AS (SELECT place, c.oid \
    FROM unnest(ARRAY[{schemas}]::text[], ARRAY[{tables}]::text[]) WITH ORDINALITY wanted(schema_name, table_name, place) \
    JOIN pg_namespace n ON lower(nspname) = lower(schema_name) \
    JOIN pg_class c ON relnamespace = n.oid AND lower(relname) = lower(table_name) \
    UNION SELECT place, inhrelid FROM reached JOIN pg_inherits ON inhparent = oid) \
    SELECT place, CASE WHEN NOT pg_is_in_recovery() AND bool_and(relkind IN ('r', 'p', 'm')) \
    THEN concat_ws(' ', pg_postmaster_start_time(), txid_current_snapshot()) END \
    FROM reached JOIN pg_class USING (oid) GROUP BY place";

pub(super) fn markers(database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
    of_each(database, MARKERS, tables, Some("absent"))
}

pub(super) fn exact_markers(database: &mut Database, tables: &[TableName]) -> Result<Vec<Option<String>>> {
    of_each(database, EXACT_MARKERS, tables, None)
}

/// A partition's marker is the table's fingerprint on its rows. That takes a scan, but of the rows' headers alone.
pub(super) fn partitions(database: &mut Database, table: &Table) -> Result<Option<Partitions>> {
    let Some(fingerprint) = &table.fingerprint else { return Ok(None) };
    let (from, name) = (&table.from, database.string(&table.from));
    // Another server, set up by the same script, may have the same numbers for its tables and transactions.
    let sql = format!(
        "SELECT oid, concat_ws(' ', pg_postmaster_start_time(), oid, writers), pg_get_partition_constraintdef(oid) \
         FROM (SELECT t.tableoid AS oid, concat_ws(' ', {fingerprint}) AS writers FROM {from} t \
         WHERE (SELECT relkind = 'p' FROM pg_class WHERE oid = {name}::regclass) GROUP BY 1) partitions"
    );
    let names: Vec<_> = table.columns.iter().map(|(name, _)| name).collect();
    let partition = |row: Vec<Option<String>>| {
        let [Some(id), Some(marker), bounds] = <[_; 3]>::try_from(row).ok()? else { return None };
        // The bounds let the planner leave the other partitions out.
        let condition = format!("t.tableoid = {id} AND {}", bounds.as_deref().unwrap_or("true"));
        Some(Partition { id, marker: format!("{marker} {names:?}"), condition })
    };
    let all = database.fetch(&sql)?.rows.into_iter().map(partition).collect::<Option<_>>();
    Ok(all.map(|all| Partitions { id: "t.tableoid", all }))
}

/// Runs a query for any number of tables in one statement. `absent` is the marker of a table that does not exist.
fn of_each(
    database: &mut Database,
    query: &str,
    tables: &[TableName],
    absent: Option<&str>,
) -> Result<Vec<Option<String>>> {
    let list = |part: fn(&TableName) -> &String| {
        tables.iter().map(|name| database.string(part(name))).collect::<Vec<_>>().join(", ")
    };
    // One pass fills both places, so that a name which looks like a placeholder stays a name.
    let parts: Vec<_> = query.split(['{', '}']).collect();
    let sql = [parts[0], &list(|name| &name.schema), parts[2], &list(|name| &name.table), parts[4]].concat();
    let mut markers = vec![absent.map(str::to_owned); tables.len()];
    for row in database.fetch_short(&sql)?.rows {
        markers[crate::fused::count(&row[0])? as usize - 1] = row[1].clone();
    }
    Ok(markers)
}
