//! PostgreSQL plans a statement by the newest catalog, and reads rows by the transaction's snapshot. So a table that was
//! replaced in between looks empty. A lock holds that off, and these statements find what came before the lock.
//!
//! In them, a catalog's rows are those of the snapshot, and the `pg_` functions tell what is so now.

use crate::{Database, Engine, Result, failure};

/// The tables in use that have another name, other files or fewer children than in the snapshot, and the views that have
/// another query. A table that the snapshot lacks is one of them if it has taken another's name, or if `{is_any_new}`.
const REPLACED: &str = "SELECT 1 FROM pg_locks LEFT JOIN pg_class c ON c.oid = relation \
    LEFT JOIN pg_namespace n ON n.oid = relnamespace, pg_identify_object_as_address('pg_class'::regclass, relation, 0) now \
    WHERE pid = pg_backend_pid() AND locktype = 'relation' AND relation >= 16384 AND now.type <> 'index' AND ( \
    (c.oid IS NULL AND ({is_any_new} OR EXISTS (SELECT FROM pg_class old JOIN pg_namespace own ON own.oid = old.relnamespace \
    WHERE own.nspname = object_names[1]::name AND old.relname = object_names[2]::name))) \
    OR (c.oid IS NOT NULL AND object_names <> ARRAY[nspname, relname]::text[]) \
    OR (relkind IN ('r', 'm') AND relfilenode <> pg_relation_filenode(c.oid)) \
    OR (relkind = 'v' AND EXISTS (SELECT FROM pg_rewrite own WHERE ev_class = c.oid AND ev_type = '1' AND {is_outdated})) \
    OR (relkind = 'r' AND EXISTS (SELECT FROM pg_inherits own WHERE inhparent = c.oid AND {is_outdated})) \
    OR (relkind = 'p' AND EXISTS (SELECT FROM pg_inherits i WHERE inhparent = c.oid \
    AND to_jsonb(i) -> 'inhdetachpending' IS DISTINCT FROM 'true' \
    AND inhrelid NOT IN (SELECT relid::oid FROM pg_partition_tree(c.oid)))))";

/// Whether the row `own` has been changed or deleted since the snapshot. `xmax` has only the last 32 bits of that
/// transaction's number, and is also set by one that was rolled back.
const IS_OUTDATED: &str = "CASE WHEN own.xmax::text <> '0' THEN (SELECT txid_status(first + later) = 'committed' \
    FROM txid_snapshot_xmin(txid_current_snapshot()) first, LATERAL (SELECT (own.xmax::text::bigint - first) & 4294967295) \
    AS distance(later) WHERE later < 2147483648) END";

/// A parallel worker's locks end with it. So there are none where a view in use calls a function that may read a table.
const WITHOUT_WORKERS: &str = "SELECT set_config('max_parallel_workers_per_gather', '0', true) FROM pg_locks \
    JOIN pg_rewrite r ON ev_class = relation JOIN pg_depend d ON d.classid = 'pg_rewrite'::regclass AND d.objid = r.oid \
    JOIN pg_proc p ON refclassid = 'pg_proc'::regclass AND refobjid = p.oid JOIN pg_language l ON l.oid = prolang \
    WHERE pid = pg_backend_pid() AND proparallel = 's' AND provolatile <> 'i' AND lanname NOT IN ('internal', 'c')";

impl Database {
    /// Locks a table and all that is planned with it, for the rest of the run.
    pub(crate) fn hold(&mut self, name: &str, qualified: &str) -> Result<()> {
        self.ask(&format!("SELECT FROM {qualified} LIMIT 0"))?;
        self.refuse_replaced(&format!("`{name}`"), true)?;
        self.ask(WITHOUT_WORKERS).map(drop)
    }

    /// What has just been read, unless that took a table which was replaced. A function locks one only when it is called.
    pub(crate) fn vouched<T>(&mut self, read: Result<T>) -> Result<T> {
        let read = read?;
        if self.address.engine == Engine::Postgres {
            // A partition or a child may be added meanwhile. Its rows are all later than the snapshot.
            self.refuse_replaced("a table that is read", false)?;
        }
        Ok(read)
    }

    fn refuse_replaced(&mut self, table: &str, is_any_new: bool) -> Result<()> {
        let sql = REPLACED.replace("{is_outdated}", IS_OUTDATED).replace("{is_any_new}", &is_any_new.to_string());
        let what = "was replaced or truncated, or lost a partition, as the run began; run again";
        if self.ask_briefly(&sql)?.rows.is_empty() { Ok(()) } else { Err(failure(format!("{table} {what}"))) }
    }
}
