//! Opening a table: pinning its snapshot where the engine can, and telling one snapshot from another.

use std::collections::BTreeSet;

use hallmark_measure::{Covers, LastChange, Mask, Snapshot, TableId, TableInfo};
use sha2::{Digest, Sha256};

use crate::catalog::Table;
use crate::dialect::Raw;
use crate::link::Fault;
use crate::{At, Database, Engine, Name, Result, failure, stored};

const UNPINNED: &str =
    "the engine pins no snapshot of this table, so a write during the run may be seen by only some checks";
/// Parts of the error classes with which Databricks refuses the history of a table that has a row filter, a mask or both.
const GUARDED: [&str; 3] = ["ROW_LEVEL_SECURITY", "COLUMN_MASK", "FGAC_"];

/// Of the table `{}`: its columns as they are defined, and those that may not be read. It `tells_writers` if its rows say which
/// transaction wrote them, and cannot change without one, as they do when an enum's label is renamed.
const ABOUT: &str = "SELECT current_setting('server_encoding') AS encoding, EXISTS (SELECT FROM pg_locks \
    JOIN pg_foreign_table ON ftrelid = relation WHERE pid = pg_backend_pid()) AS is_foreign, \
    relkind <> 'v' AND has_table_privilege(c.oid, 'SELECT') AND is_plain AS tells_writers, defined, withheld, \
    CASE WHEN relkind IN ('v', 'm') THEN pg_get_viewdef(c.oid) END AS definition \
    FROM pg_class c, LATERAL (SELECT bool_and(atttypid < 16384 AND attgenerated <> 'v') AS is_plain, \
    string_agg(concat_ws(' ', attnum, format_type(atttypid, atttypmod)), ',' ORDER BY attnum) AS defined, \
    json_agg(attname) FILTER (WHERE NOT has_column_privilege(attrelid, attnum, 'SELECT')) AS withheld \
    FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped) columns WHERE c.oid = {}::regclass";

/// What is known of a table before its rows are read.
#[derive(Default)]
pub(crate) struct Pin {
    /// What follows its name in FROM.
    clause: String,
    /// Of a Delta table.
    pub version: Option<u64>,
    last_change: Option<LastChange>,
    /// What tells this snapshot from any other of the table.
    identity: Option<String>,
    /// Aggregates that do so more cheaply than a checksum of its rows.
    fingerprint: Option<String>,
    /// The columns that the account may not read.
    withheld: Vec<String>,
    is_stable: bool,
    has_foreign_encoding: bool,
    /// Whether the engine has said that it has a row filter or a column mask.
    pub is_guarded: bool,
    /// Of a view, its query.
    pub definition: Option<String>,
}

impl Database {
    /// Only a table that is asked to be `digested` may be read for that.
    pub fn open_table(&mut self, name: &Name, at: At, digested: bool) -> Result<TableInfo> {
        let (mut table, mut pin) = self.pinned(name, at)?;
        if !pin.is_stable && table.engine != Engine::Postgres {
            pin.definition = self.view_definition(name)?;
        }
        let exemption = self.exemption(&mut table, name, &pin)?;
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: stored::columns(&table.columns),
            partial: Vec::new(),
            exemption,
            physical_types: table.physical_types.clone(),
            definition: pin.definition.as_ref().map(|query| hex::encode(Sha256::digest(query))),
            version: pin.version,
            snapshot: (digested || pin.identity.is_some()).then(|| self.digest(&table, &pin)).transpose()?,
            last_change: pin.last_change.or(pin.version.is_none().then_some(LastChange::Unrecorded)),
        };
        self.tables.push(table.into());
        Ok(info)
    }

    /// What stands for a table in a query: whatever the account is shown, behind `mask`. With it, a note of what that hides.
    pub(crate) fn as_shown(&mut self, name: &Name, at: At, mask: &Mask) -> Result<(String, Option<String>)> {
        let (table, pin) = self.pinned(name, at)?;
        let readable = || {
            table
                .columns
                .iter()
                .map(|(column, _)| column.as_str())
                .filter(|column| !pin.withheld.iter().any(|other| other == column))
        };
        let Some(note) = mask.note(&name.table, readable()) else { return Ok((table.from.clone(), None)) };
        let shown = |column: &str| match (self.dialect.quote(column), mask.hides(column)) {
            (quoted, true) => {
                format!("CASE WHEN {quoted} IS NOT NULL THEN {} END AS {quoted}", self.dialect.string(Mask::TEXT))
            }
            (quoted, false) => quoted,
        };
        Ok((
            format!("(SELECT {} FROM {})", readable().map(shown).collect::<Vec<_>>().join(", "), table.from),
            Some(note),
        ))
    }

    /// The query of a view on Spark, Databricks or Trino. `None` for a table.
    fn view_definition(&mut self, name: &Name) -> Result<Option<String>> {
        let (table, is_trino) = (self.qualified(&[&name.schema, &name.table]), self.address.engine == Engine::Trino);
        let sql =
            if is_trino { format!("SHOW CREATE VIEW {table}") } else { format!("DESCRIBE TABLE EXTENDED {table}") };
        let rows = match self.session.ask(&sql, self.patience()) {
            Err(Fault::Refused { .. }) => return Ok(None),
            answer => answer?.rows,
        };
        Ok(rows.into_iter().find_map(|row| match &row[..] {
            // What stands before the query has the view's comment.
            [Some(statement)] if is_trino => {
                Some(statement.split_once(" AS\n").map_or(&**statement, |(_, query)| query).to_owned())
            }
            [Some(label), query, ..] if label == "View Text" => query.clone(),
            _ => None,
        }))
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
        let described = self.columns_of(name, &from)?.into_iter();
        let (columns, physical_types): (Vec<_>, _) =
            described.map(|(name, stored, physical)| ((name.clone(), stored), (name, physical))).unzip();
        let table = Table {
            physical_types,
            engine,
            schema: name.schema.clone(),
            from,
            positions: columns.iter().enumerate().map(|(position, (name, _))| (name.clone(), position)).collect(),
            columns,
            masked: BTreeSet::new(),
            is_unicode: !pin.has_foreign_encoding,
            notes: (!pin.is_stable).then_some(UNPINNED).into_iter().map(str::to_owned).collect(),
        };
        Ok((table, pin))
    }

    fn pin_postgres(&mut self, own: &str) -> Result<Pin> {
        self.hold(own)?;
        let about = self.ask(&ABOUT.replace("{}", &self.dialect.string(own)))?;
        let [encoding, is_foreign, tells_writers, defined, withheld, definition] =
            ["encoding", "is_foreign", "tells_writers", "defined", "withheld", "definition"]
                .map(|own| about.column(&[own]).concat());
        // A column that is dropped and added again has other values, and no row was written.
        let defined = self.dialect.string(&defined);
        let writers = format!("{defined}, count(*), sum(hashtextextended(t.xmin::text, t.tableoid::bigint))");
        Ok(Pin {
            fingerprint: (tells_writers == "t" && is_foreign == "f").then_some(writers),
            withheld: serde_json::from_str(&withheld).unwrap_or_default(),
            is_stable: is_foreign == "f",
            definition: Some(definition).filter(|query| !query.is_empty()),
            has_foreign_encoding: encoding != "UTF8",
            ..Pin::default()
        })
    }

    fn pin_delta(&mut self, name: &Name, at: At) -> Result<Pin> {
        let commits = match self.commits(name)? {
            Ok(commits) if !commits.is_empty() => commits,
            Err(cause) if GUARDED.iter().any(|class| cause.contains(class)) => {
                return Ok(Pin { is_guarded: true, ..Pin::default() });
            }
            _ => return Ok(Pin::default()),
        };
        let commits = &commits[at.among(&commits, &name.table)?..];
        Ok(Pin {
            clause: format!(" VERSION AS OF {}", commits[0].version),
            version: Some(commits[0].version),
            last_change: commits
                .iter()
                .find(|commit| commit.changes_rows)
                .map(
                    |commit| if commit.is_copy { LastChange::Before(commit.at) } else { LastChange::Commit(commit.at) },
                )
                .or(commits.last().filter(|oldest| oldest.version > 0).map(|oldest| LastChange::Before(oldest.at))),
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
                let checksum = self.dialect.checksum(&readable.map(raw).collect::<Vec<_>>());
                let select = |aggregates: &str| format!("SELECT {aggregates} FROM {} t", table.from);
                let answer = match pin
                    .fingerprint
                    .as_ref()
                    .map(|fingerprint| self.session.ask(&select(fingerprint), self.patience()))
                {
                    // The compressed chunks of TimescaleDB do not tell which transaction wrote a row.
                    None | Some(Err(Fault::Refused { .. })) => self.ask(&select(&checksum)),
                    Some(answer) => answer.map_err(Into::into),
                };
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
