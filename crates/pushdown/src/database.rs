//! A database as a [`Source`].

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use hallmark_measure::{
    At, Column, DataType, Exemption, Key, Limits, Measured, Metric, ReadNotes, Request, Sample, Source, SourceError,
    Step, TableId, TableInfo, TableName, TableRequest, Value,
};

use crate::dialect::Dialect;
use crate::engine::Engine;
use crate::session::{Answer, Deadline, Fault, Session};
use crate::stored::{self, Stored};
use crate::tables::Table;
use crate::{Address, Result, failure};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub limits: Limits,
    /// Whether to digest each table that is opened, which may read it once more.
    pub digests: bool,
    /// Set on a server, whose users do not own the credentials. Their SQL may call only allow-listed functions, only
    /// the address's schema is visible, and only the secret that the address names is used.
    pub is_confined: bool,
    /// Whether tags are to be written. No user's SQL may run on such a connection.
    pub writes: bool,
    /// Whether a person has attested that no row filter or mask applies to the account. Used if the engine cannot tell.
    pub is_attested: bool,
    /// Whether statements are only priced, and not run.
    pub is_dry_run: bool,
}

impl Options {
    pub fn confined(limits: Limits) -> Self {
        Self { limits, is_confined: true, ..Self::default() }
    }
}

pub struct Database {
    /// The schema for names that have none. It overrides the address's schema.
    pub home: Option<String>,
    /// If set, a table's first measuring counts only in the partitions that this lacks, and brings it up to date.
    pub partition_counts: Option<crate::PartitionCounts>,
    /// The tables that have been measured. Later requests are follow-up questions.
    pub(crate) measured: std::collections::HashSet<usize>,
    pub(crate) address: Address,
    pub(crate) options: Options,
    pub(crate) session: Session,
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) tables: Vec<Arc<Table>>,
    pub(crate) engine: &'static dyn Engine,
    /// The answers to metadata queries, by their SQL.
    pub(crate) cache: HashMap<String, Result<Answer, Fault>>,
    opened: Instant,
}

impl Database {
    pub fn connect(address: Address, options: Options) -> Result<Self> {
        if options.is_dry_run && !address.engine().bills_by_scan {
            return Err(SourceError::Unsupported(format!("{} cannot price a statement", address.engine().name)));
        }
        Ok(Self::on(Session::open(&address, options)?, address, options))
    }

    pub(crate) fn on(session: Session, address: Address, options: Options) -> Self {
        let (engine, dialect, opened) = (address.engine, address.engine.dialect(), Instant::now());
        Self {
            home: None,
            partition_counts: None,
            measured: Default::default(),
            address,
            options,
            session,
            engine,
            dialect,
            tables: Vec::new(),
            cache: HashMap::new(),
            opened,
        }
    }

    pub fn address(&self) -> &Address {
        &self.address
    }

    /// Runs a statement that reads no rows of a table, so that the engine's whole error message may be shown.
    pub fn run_metadata(&mut self, sql: &str) -> Result<Answer> {
        self.session
            .fetch(sql, self.deadline())
            .map_err(|fault| SourceError::from(fault.clone()).reworded(|_| fault.message(true)))
    }

    /// What the statements so far have scanned, for an engine that bills by it.
    pub fn cost(&self) -> Option<String> {
        self.session.cost()
    }

    pub fn commit(&mut self) -> Result<()> {
        Ok(self.session.end_transaction("COMMIT")?)
    }

    /// Text as an SQL literal.
    pub fn string(&self, text: &str) -> String {
        self.dialect.string(text)
    }

    /// Fails once the connection has been lost.
    pub fn must_be_connected(&self) -> Result<()> {
        Ok(self.session.must_be_open()?)
    }

    /// One deadline covers all the statements of a run.
    pub(crate) fn deadline(&self) -> Deadline {
        Deadline { since: self.opened, seconds: self.options.limits.run_seconds, limit: "run_seconds" }
    }

    pub(crate) fn query_deadline(&self) -> Deadline {
        Deadline { since: Instant::now(), seconds: self.options.limits.query_seconds, limit: "query_seconds" }
    }

    pub(crate) fn fetch(&mut self, sql: &str) -> Result<Answer> {
        Ok(self.session.fetch(sql, self.deadline())?)
    }

    pub(crate) fn fetch_short(&mut self, sql: &str) -> Result<Answer> {
        Ok(self.session.fetch(sql, self.query_deadline())?)
    }

    /// `None` if the engine refuses the statement.
    pub(crate) fn try_fetch(&mut self, sql: &str) -> Result<Option<Answer>> {
        match self.session.fetch(sql, self.deadline()) {
            Err(Fault::Refused { .. }) => Ok(None),
            answer => Ok(Some(answer?)),
        }
    }

    /// For metadata queries, which are run only once in a run.
    pub(crate) fn fetch_cached(&mut self, sql: &str) -> Result<&Answer, Fault> {
        let deadline = self.query_deadline();
        let answer = self.cache.entry(sql.to_owned()).or_insert_with(|| self.session.fetch(sql, deadline));
        answer.as_ref().map_err(Clone::clone)
    }

    /// Returns `read`, unless a table was replaced while it was being read.
    pub(crate) fn confirmed<T>(&mut self, read: Result<T>) -> Result<T> {
        let read = read?;
        self.engine.confirm_snapshot(self).map(|()| read)
    }

    /// Refuses a table that may have a row filter or mask, citing `reason`, unless the account is attested as exempt.
    pub(crate) fn attested(&self, name: &TableName, reason: &str) -> Result<Option<Exemption>> {
        let remedy = match self.options {
            Options { is_attested: true, .. } => return Ok(Some(Exemption::Attested)),
            Options { is_confined: true, .. } => "an admin can say so with `hallmark source attest`",
            _ => "say so with --exempt",
        };
        let table = &name.table;
        Err(SourceError::Denied(format!(
            "`{table}` may hide data from this account: {reason}. If the account is exempt, {remedy}"
        )))
    }

    pub(crate) fn table(&self, id: TableId) -> Arc<Table> {
        self.tables[id.0].clone()
    }

    fn measure_alone(&mut self, request: &Request) -> Result<Measured> {
        let measured = match &request.metric {
            Metric::ValueCounts(grouping) => self.groups(request.table, grouping),
            Metric::Sql(sql) => self.rule(sql),
            _ => self.measure_keys(request),
        };
        self.confirmed(measured)
    }
}

impl Source for Database {
    fn open(&mut self, wanted: &TableRequest) -> Result<TableInfo> {
        if wanted.name == Self::KNOWN_VALUES && !self.options.is_confined {
            return Ok(self.open_known_values());
        }
        let name = self.locate(&wanted.name)?;
        self.open_table(&name, At::Latest, self.options.digests)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured>> {
        let mut answers = self.measure_together(requests);
        for (position, request) in requests.iter().enumerate() {
            if answers[position].is_some() {
                continue;
            }
            let twin = (0..position)
                .find(|other| requests[*other].table == request.table && requests[*other].metric == request.metric);
            answers[position] =
                twin.and_then(|twin| answers[twin].clone()).or_else(|| Some(self.measure_alone(request)));
        }
        let mut answers: Vec<_> = answers.into_iter().flatten().collect();
        self.add_samples(requests, &mut answers);
        answers
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<()> {
        let list = |(position, request)| self.each_row(request, &mut |row| each(position, row));
        let listed = requests.iter().enumerate().try_for_each(list);
        self.confirmed(listed)
    }

    fn each_key(&mut self, table: TableId, key: &Key, each: &mut dyn FnMut(&[Value])) -> Result<()> {
        let listed = self.list_keys(table, key, each);
        self.confirmed(listed)
    }

    fn commits(&mut self, table: TableId, since: chrono::DateTime<chrono::Utc>) -> Vec<hallmark_measure::Commit> {
        self.readable_history(&self.table(table).name, since).ok().flatten().unwrap_or_default()
    }

    fn open_version(&mut self, table: TableId, version: u64) -> Result<TableId> {
        Ok(self.open_table(&self.table(table).name, hallmark_measure::At::Version(version), false)?.id)
    }

    fn is_in_database(&self, _: TableId) -> bool {
        true
    }

    fn typed_columns(&mut self, table: TableId) -> Result<Vec<Column>> {
        let table = self.table(table);
        let mut columns = stored::columns(&table.columns);
        for column in columns.iter_mut().filter(|column| column.data_type == DataType::Untyped) {
            column.data_type = self.engine.infer_type(self, &table, &column.name)?;
        }
        columns.retain(|column| !table.masked.contains(&column.name));
        Ok(columns)
    }

    fn remarks(&self, table: TableId) -> ReadNotes {
        ReadNotes {
            blank_rows: 0,
            notes: self.tables[table.0].notes.iter().cloned().chain(self.session.notes()).collect(),
        }
    }

    fn sql_name(&self, table: TableId, name: &str, steps: &[Step]) -> Result<String> {
        let mut stored = self.tables[table.0].column(name);
        let mut sql = self.dialect.quote(name);
        for member in steps.iter().map_while(|step| if let Step::Member(name) = step { Some(name) } else { None }) {
            match stored {
                Some(Stored::Struct(members)) => {
                    sql = format!("{sql}.{}", self.dialect.quote(member));
                    stored = members.iter().find(|(key, _)| key == member).map(|(_, stored)| stored);
                }
                Some(Stored::Json) => sql = format!("({sql} -> {})", self.dialect.string(member)),
                _ => return Err(failure(format!("SQL has no name for `{member}` in `{name}`"))),
            }
        }
        Ok(sql)
    }
}
