//! Opening a table: pinning its snapshot where the engine can, and telling one snapshot from another.

use std::collections::BTreeSet;

use hallmark_measure::{Covers, LastChange, Snapshot, TableId, TableInfo};
use sha2::{Digest, Sha256};

use crate::catalog::Table;
use crate::dialect::Raw;
use crate::link::Fault;
use crate::{At, Database, Engine, Name, Result, failure, stored};

const UNPINNED: &str =
    "the engine pins no snapshot of this table, so a write during the run may be seen by only some checks";
/// Why Databricks tells no history of such a table. Whether the account is exempt is for the policy's function to say.
const GUARDED: &str = "ROW_LEVEL_SECURITY_COLUMN_MASK_FEATURE_NOT_SUPPORTED";
const MAY_CONCEAL: &str = "it has a row filter or a column mask, so the checks saw only what this account is shown";

/// Of the table `{}`: its columns as they are defined, and those that may not be read. It `tells_writers` if its rows say which
/// transaction wrote them, and cannot change without one, as they do when an enum's label is renamed.
const ABOUT: &str = "SELECT current_setting('server_encoding') AS encoding, EXISTS (SELECT FROM pg_locks \
    JOIN pg_foreign_table ON ftrelid = relation WHERE pid = pg_backend_pid()) AS is_foreign, \
    relkind <> 'v' AND has_table_privilege(c.oid, 'SELECT') AND is_plain AS tells_writers, defined, withheld \
    FROM pg_class c, LATERAL (SELECT bool_and(atttypid < 16384 AND attgenerated <> 'v') AS is_plain, \
    string_agg(concat_ws(' ', attnum, format_type(atttypid, atttypmod)), ',' ORDER BY attnum) AS defined, \
    json_agg(attname) FILTER (WHERE NOT has_column_privilege(attrelid, attnum, 'SELECT')) AS withheld \
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) columns WHERE c.oid = {}::regclass";

/// What is known of a table before its rows are read.
#[derive(Default)]
struct Pin {
    /// What follows its name in FROM.
    clause: String,
    /// Of a Delta table.
    version: Option<u64>,
    last_change: Option<LastChange>,
    /// What tells this snapshot from any other of the table.
    identity: Option<String>,
    /// Aggregates that do so more cheaply than a checksum of its rows.
    fingerprint: Option<String>,
    /// The columns that the account may not read.
    withheld: Vec<String>,
    is_stable: bool,
    has_foreign_encoding: bool,
    note: Option<&'static str>,
}

impl Database {
    /// Only a table that is asked to be `digested` may be read for that.
    pub fn open_table(&mut self, name: &Name, at: At, digested: bool) -> Result<TableInfo> {
        let (mut table, pin) = self.pinned(name, at)?;
        if table.engine == Engine::Trino {
            self.find_concealed(&mut table)?;
        }
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: stored::columns(&table.columns),
            partial: Vec::new(),
            version: pin.version,
            snapshot: (digested || pin.identity.is_some()).then(|| self.digest(&table, &pin)).transpose()?,
            last_change: pin.last_change.or(pin.version.is_none().then_some(LastChange::Unrecorded)),
        };
        self.tables.push(table.into());
        Ok(info)
    }

    /// What stands for a table in a query, which shows whatever the account is shown.
    pub(crate) fn as_shown(&mut self, name: &Name, at: At) -> Result<String> {
        Ok(self.pinned(name, at)?.0.from)
    }

    fn pinned(&mut self, name: &Name, at: At) -> Result<(Table, Pin)> {
        let (own, engine) = (self.qualified(&[&name.schema, &name.table]), self.address.engine);
        let pin = match engine {
            Engine::Postgres => self.pin_postgres(&own)?,
            Engine::Spark | Engine::Databricks => self.pin_delta(name, at)?,
            Engine::Trino => self.pin_iceberg(name, &own)?,
        };
        if at != At::Latest && pin.version.is_none() {
            return Err(failure(format!("{} tells no Delta versions of `{}`", engine.name(), name.table)));
        }
        let from = own + &pin.clause;
        let columns = self.columns_of(name, &from)?;
        let table = Table {
            engine,
            schema: name.schema.clone(),
            from,
            positions: columns.iter().enumerate().map(|(position, (name, _))| (name.clone(), position)).collect(),
            columns,
            masked: BTreeSet::new(),
            is_unicode: !pin.has_foreign_encoding,
            notes: (!pin.is_stable).then_some(UNPINNED).into_iter().chain(pin.note).map(str::to_owned).collect(),
        };
        Ok((table, pin))
    }

    fn pin_postgres(&mut self, own: &str) -> Result<Pin> {
        self.hold(own)?;
        let about = self.ask(&ABOUT.replace("{}", &self.dialect.string(own)))?;
        let [encoding, is_foreign, tells_writers, defined, withheld] =
            ["encoding", "is_foreign", "tells_writers", "defined", "withheld"].map(|own| about.column(&[own]).concat());
        // A column that is dropped and added again has other values, and no row was written.
        let defined = self.dialect.string(&defined);
        let writers = format!("{defined}, count(*), sum(hashtextextended(t.xmin::text, t.tableoid::bigint))");
        Ok(Pin {
            fingerprint: (tells_writers == "t" && is_foreign == "f").then_some(writers),
            withheld: serde_json::from_str(&withheld).unwrap_or_default(),
            is_stable: is_foreign == "f",
            has_foreign_encoding: encoding != "UTF8",
            ..Pin::default()
        })
    }

    fn pin_delta(&mut self, name: &Name, at: At) -> Result<Pin> {
        let commits = match self.commits(name)? {
            Ok(commits) if !commits.is_empty() => commits,
            Err(cause) if cause.contains(GUARDED) => return Ok(Pin { note: Some(MAY_CONCEAL), ..Pin::default() }),
            _ => return Ok(Pin::default()),
        };
        let commits = &commits[at.among(&commits, &name.table)?..];
        Ok(Pin {
            clause: format!(" VERSION AS OF {}", commits[0].version),
            version: Some(commits[0].version),
            last_change: commits.iter().find(|commit| commit.changes_rows).map(|commit| LastChange::Commit(commit.at)),
            identity: Some(format!("{} {}", commits[0].version, commits[0].at.timestamp_millis())),
            is_stable: true,
            ..Pin::default()
        })
    }

    fn pin_iceberg(&mut self, name: &Name, own: &str) -> Result<Pin> {
        let references = self.qualified(&[&name.schema, &format!("{}$refs", name.table)]);
        let sql = format!("SELECT snapshot_id FROM {references} WHERE name = 'main'");
        let id = match self.session.ask(&sql, self.patience()) {
            Err(Fault::Refused { .. }) => None,
            answer => answer?.column(&["snapshot_id"]).concat().parse::<i64>().ok(),
        };
        let Some(id) = id else { return Ok(Pin::default()) };
        let clause = format!(" FOR VERSION AS OF {id}");
        // A snapshot is read with the columns that it was written with, and a change of columns makes no new one.
        let now = self.planned_columns(own)?;
        if now.is_none() || now != self.planned_columns(&format!("{own}{clause}"))? {
            return Ok(Pin::default());
        }
        Ok(Pin { clause, identity: Some(format!("{id}")), is_stable: true, ..Pin::default() })
    }

    /// The lines of Trino's plan that give each column's name, type and Iceberg id. One that was added again has another id.
    fn planned_columns(&mut self, from: &str) -> Result<Option<BTreeSet<String>>> {
        let plan = match self.session.ask(&format!("EXPLAIN SELECT * FROM {from}"), self.patience()) {
            // A grant may cover only some columns.
            Err(Fault::Refused { .. }) => return Ok(None),
            answer => answer?.column(&["Query Plan"]).concat(),
        };
        let lines = plan.lines().filter(|line| line.contains(" := ") || line.contains("Layout: "));
        Ok(Some(lines.map(str::to_owned).collect()))
    }

    fn digest(&mut self, table: &Table, pin: &Pin) -> Result<Snapshot> {
        let identity = match &pin.identity {
            Some(identity) => identity.clone(),
            None => {
                let raw = |(name, stored): &(String, stored::Stored)| Raw {
                    sql: format!("t.{}", self.dialect.quote(name)),
                    stored: stored.clone(),
                };
                let readable = table.columns.iter().filter(|(name, _)| !pin.withheld.contains(name));
                let checksum = || self.dialect.checksum(&readable.map(raw).collect::<Vec<_>>());
                let aggregates = pin.fingerprint.clone().unwrap_or_else(checksum);
                let answer = self.ask(&format!("SELECT {aggregates} FROM {} t", table.from));
                let cells = self.vouched(answer)?.rows.concat();
                cells.into_iter().map(Option::unwrap_or_default).collect::<Vec<_>>().join(" ")
            }
        };
        let columns: Vec<_> =
            table.columns.iter().map(|(name, stored)| [name.clone(), stored.data_type().to_string()]).collect();
        let digest = Sha256::digest(serde_json::json!([columns, identity]).to_string());
        Ok(Snapshot { digest: hex::encode(digest), covers: Covers::Observed })
    }
}
