//! Read-only SQL over the tables that `hallmark-scan` opens. This is the only user of DataFusion.
//!
//! A query sees only the tables that are handed to it: the engine has no file store, no catalog and no disk.

mod arithmetic;
mod engine;
mod exact_sum;
mod provider;
mod rows;
mod statement;
mod widening;

use chrono::{DateTime, Utc};
use hallmark_measure::{
    Column, Measured, Metric, Predicate, Remarks, Request, Sample, Source, SourceError, Sql, TableId, TableInfo,
    Wanted, names,
};
use hallmark_scan::Files;
pub use rows::{Cell, Rows};

use crate::statement::{Query, TableRef};

/// Files, with SQL as one more metric that they can measure.
pub struct WithSql {
    files: Files,
    now: DateTime<Utc>,
}

impl WithSql {
    /// `now` is what `now()` and `current_date` give.
    pub fn new(files: Files, now: DateTime<Utc>) -> Self {
        Self { files, now }
    }

    /// The names of the tables that a query reads, each once.
    pub fn tables_in(sql: &str) -> Result<Vec<String>, SourceError> {
        let mut names: Vec<_> = Query::parse(sql, &[])?.tables.into_iter().map(|table| table.name).collect();
        names.sort();
        names.dedup();
        Ok(names)
    }

    /// Runs a query on whichever tables it names, at the versions that it asks for.
    pub fn query(&mut self, sql: &str) -> Result<Rows, SourceError> {
        let (mut tables, mut opened) = (Vec::new(), Vec::new());
        for table in Query::parse(sql, &[])?.tables {
            let id = self.files.open_at(&Wanted { name: table.name.clone(), ..Wanted::default() }, table.at)?.id;
            tables.push((table.key, self.files.export(id, None, &Predicate::Always)?));
            opened.push(id);
        }
        let limits = *self.files.limits();
        let result = engine::run(sql, tables, self.now, limits, limits.query_rows)?;
        if result.is_cut {
            let most = hallmark_measure::words::counted(limits.query_rows, "row");
            return Err(failure(format!(
                "the query gives more than {most}; add LIMIT, or raise the limit `query_rows`"
            )));
        }
        Rows::new(&result, opened.into_iter().flat_map(|id| self.files.remarks(id).notes).collect())
    }

    fn scalar(&self, sql: &Sql) -> Result<Measured, SourceError> {
        let export = |table: TableRef| {
            if table.at.is_some() {
                return Err(failure("a rule cannot use AS OF: all the checks of a run see one snapshot"));
            }
            let is_named = |name: &str| sql.tables.iter().find(|known| names::fold(&known.name) == name);
            // A warehouse's query names the schema too, which files do not have.
            let known = is_named(&table.name).or_else(|| is_named(table.name.rsplit('.').next()?));
            let known = known.ok_or_else(|| {
                failure(format!("the query reads `{}`, which is not one of the contract's tables", table.name))
            })?;
            Ok((table.key, self.files.export(known.id, Some(&known.fields), &known.filter)?))
        };
        let tables = Query::parse(&sql.query, &[])?.tables.into_iter().map(export).collect::<Result<_, _>>()?;
        rows::only_value(&engine::run(&sql.query, tables, self.now, *self.files.limits(), 1)?).map(Measured::from)
    }
}

impl Source for WithSql {
    fn open(&mut self, wanted: &Wanted) -> Result<TableInfo, SourceError> {
        self.files.open(wanted)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured, SourceError>> {
        let answer = |(request, scanned): (&Request, _), this: &Self| match &request.metric {
            Metric::Sql(sql) => this.scalar(sql),
            _ => scanned,
        };
        let scanned = self.files.measure(requests);
        requests.iter().zip(scanned).map(|pair| answer(pair, self)).collect()
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<(), SourceError> {
        self.files.list_rows(requests, each)
    }

    fn typed_columns(&mut self, table: TableId) -> Result<Vec<Column>, SourceError> {
        self.files.typed_columns(table)
    }

    fn remarks(&self, table: TableId) -> Remarks {
        self.files.remarks(table)
    }
}

fn failure(message: impl Into<String>) -> SourceError {
    SourceError::Unreadable(message.into())
}
