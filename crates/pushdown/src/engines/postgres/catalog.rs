//! Comments, owners and sizes from PostgreSQL's catalog, and query history from `pg_stat_statements`.

use hallmark_measure::SourceError;

use crate::catalog::MAX_QUERIES;
use crate::{Database, Result};

/// Redshift has these catalog tables too.
pub(in crate::engines) fn comments(database: &Database, schema: &str) -> String {
    format!(
        "SELECT relname AS table_name, attname AS column_name, description AS remark, pg_get_userbyid(relowner) AS owner_name \
        FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace \
        LEFT JOIN pg_description d ON objoid = c.oid AND classoid = 'pg_class'::regclass \
        LEFT JOIN pg_attribute a ON attrelid = c.oid AND attnum = objsubid WHERE nspname = {}",
        database.string(schema)
    )
}

/// The planner's estimates, which take no lock. A partitioned table has the size of its partitions.
pub(super) fn sizes(database: &Database, schema: &str) -> String {
    format!(
        "SELECT c.relname AS table_name, sum(p.reltuples::float8) AS row_count, \
        sum(p.relpages::bigint) * current_setting('block_size')::bigint AS byte_count \
        FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace \
        JOIN pg_class p ON coalesce(pg_partition_root(p.oid), p.oid) = c.oid AND p.relkind IN ('r', 'm') AND p.reltuples >= 0 \
        WHERE nspname = {} GROUP BY c.relname",
        database.string(schema)
    )
}

pub(super) fn history(database: &mut Database) -> Result<String> {
    let sql = "SELECT extnamespace::regnamespace::text AS place, pg_has_role('pg_read_all_stats', 'USAGE')::int AS sees_all \
        FROM pg_extension WHERE extname = 'pg_stat_statements'";
    let found = database.fetch(sql)?;
    match (found.column(&["place"]).pop(), found.column(&["sees_all"]).concat().as_str()) {
        (Some(schema), "1") => Ok(format!(
            "SELECT query AS query_text, calls AS runs, pg_get_userbyid(userid) AS user_name, \
            (pg_get_userbyid(userid) = current_user)::int AS is_own FROM {schema}.pg_stat_statements \
            WHERE dbid = (SELECT oid FROM pg_database WHERE datname = current_database()) ORDER BY calls DESC LIMIT {MAX_QUERIES}"
        )),
        (Some(_), _) => Err(SourceError::Denied("the account needs the role pg_read_all_stats".to_owned())),
        (None, _) => Err(SourceError::Unsupported("the database lacks the extension pg_stat_statements".to_owned())),
    }
}
