use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::{Args, ValueEnum};
use hallmark_contract::Contract;
use hallmark_measure::{Limits, Mask, Reading, SourceError, Wanted, names, spelling};
use hallmark_pushdown::{Answer, Engine, Shape};
use hallmark_query::{Cell, Rows, WithSql};
use hallmark_scan::{Files, Options};
use hallmark_service::Queried;
use serde_json::value::{RawValue, to_raw_value};

use super::{LimitArgs, time};
use crate::client::{Call, Client};
use crate::data::{self, Home};
use crate::federation::connect;
use crate::folders::{database_url, place_of};
use crate::render::rows;
use crate::{Exit, output};

#[derive(Args)]
pub struct Query {
    /// One SELECT
    sql: String,
    /// A folder, bucket or database that holds the tables by name, or one table, which the query may call anything. Without it, the
    /// server runs the query with your rights, on tables named by their FQNs
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Whether CSV files have a header, where that is in doubt. Without one, the columns are column1, column2, …
    #[arg(long, value_name = "true|false", requires = "data")]
    header: Option<bool>,
    /// What stands before a quote inside a quoted CSV cell, if not a second quote
    #[arg(long, value_parser = ["backslash"], requires = "data")]
    escape: Option<String>,
    /// The time that now() gives
    #[arg(long, value_name = "TIME", value_parser = time, requires = "data")]
    now: Option<DateTime<Utc>>,
    #[command(flatten)]
    limits: LimitArgs,
}

#[derive(Clone, Copy, ValueEnum)]
enum Format {
    Text,
    Csv,
    Json,
}

impl Query {
    pub fn run(self) -> Result<Exit> {
        let answer = self.data.as_deref().map_or_else(|| self.on_server(), |data| self.here(data))?;
        answer.notes.iter().for_each(|note| output::note(note));
        match self.format {
            Format::Text => output::styled(&rows::text(&answer))?,
            Format::Csv => output::document(&rows::csv(&answer))?,
            Format::Json => output::document(&rows::json(&answer))?,
        }
        Ok(Exit::Passed)
    }

    fn here(&self, data: &str) -> Result<Rows> {
        if Engine::of(data).is_some() {
            anyhow::ensure!(self.now.is_none(), "--now is for files: a database has its own clock");
            let mut database =
                connect(data, hallmark_pushdown::Options { limits: self.limits.limits()?, ..Default::default() })?;
            let answer = database
                .query(&self.sql, |database, parts| Ok((database.locate(&parts.join("."))?, Mask::default())))?;
            return Ok(rows_of(answer));
        }
        let options = Options { limits: self.limits.limits()?, ..Options::default() };
        let reading =
            Reading { has_header: self.header, escape: self.escape.as_ref().map(|_| b'\\'), ..Reading::default() };
        let (home, own_options) =
            (Home::at(&data::path(data)?, WithSql::tables_in(&self.sql)?, reading), options.clone());
        let files = Files::new(Box::new(move |wanted| home.find(wanted, true, &own_options)), options);
        Ok(WithSql::new(files, self.now.unwrap_or_else(Utc::now)).query(&self.sql, |_| Default::default())?)
    }

    fn on_server(&self) -> Result<Rows> {
        anyhow::ensure!(self.limits.changes.is_empty(), "--limit needs --data: the server has limits of its own");
        let client = Client::from_environment().context("without --data, the server runs the query")?;
        let answer: hallmark_service::Rows =
            client.send(&Call::post(&["query"], serde_json::json!({"sql": self.sql})))?;
        let cell = |raw: &RawValue| match raw.get() {
            "null" => Cell::Null,
            flag @ ("true" | "false") => Cell::Boolean(flag == "true"),
            json => serde_json::from_str(json).map_or_else(|_| Cell::Number(json.to_owned()), Cell::Text),
        };
        let rows = answer.rows.iter().map(|row| row.iter().map(|raw| cell(raw)).collect()).collect();
        Ok(Rows { columns: answer.columns, rows, notes: answer.notes })
    }
}

/// Runs a query for the server, on the tables that its caller may read and no others.
pub(super) fn for_server(
    sql: &str,
    tables: Vec<Queried>,
    now: DateTime<Utc>,
    limits: Limits,
) -> Result<hallmark_service::Rows> {
    let database = tables.iter().find_map(|table| database_url(&table.target.source)).map(str::to_owned);
    let is_alone = tables.iter().all(|table| database_url(&table.target.source) == database.as_deref());
    anyhow::ensure!(is_alone, "a query runs inside one database, so all its tables must be of that source");
    let answer = match database {
        Some(url) => {
            let mut database = connect(&url, hallmark_pushdown::Options::confined(limits))?;
            let spell = |part: &String| if part.contains(['.', '"']) { names::quote(part) } else { part.clone() };
            rows_of(database.query(sql, |database, parts| {
                let Queried { target, mask, .. } =
                    named(&tables, &parts.iter().map(|part| spell(&names::fold(part))).collect::<Vec<_>>().join("."))?;
                Ok((database.find(&target.table.schema, &target.table.table)?, mask.clone()))
            })?)
        }
        None => {
            let known = tables.clone();
            let locator = Box::new(move |wanted: &Wanted| place_of(&named(&known, &wanted.name)?.target));
            let view = |name: &str| {
                let Ok(Queried { contract, mask, .. }) = named(&tables, name) else { return Default::default() };
                let wanted = |(text, position): &(String, usize)| {
                    Some(Contract::load(text, &limits).ok()?.tables[*position].wanted())
                };
                (contract.as_ref().and_then(wanted).unwrap_or_default(), mask.clone())
            };
            WithSql::new(Files::new(locator, Options { limits, ..Options::default() }), now).query(sql, view)?
        }
    };
    let raw = |cell: Cell| match cell {
        Cell::Null => to_raw_value(&()),
        Cell::Boolean(flag) => to_raw_value(&flag),
        Cell::Number(digits) => RawValue::from_string(digits),
        Cell::Text(text) => to_raw_value(&text),
    };
    let rows = answer.rows.into_iter().map(|row| row.into_iter().map(raw).collect()).collect::<Result<_, _>>()?;
    Ok(hallmark_service::Rows { columns: answer.columns, rows, notes: answer.notes })
}

fn named<'a>(tables: &'a [Queried], name: &str) -> Result<&'a Queried, SourceError> {
    tables
        .iter()
        .find(|table| table.name == name)
        .ok_or_else(|| SourceError::NoSuchTable(format!("there is no table `{name}`")))
}

fn rows_of((Answer { columns, rows }, notes): (Answer, Vec<String>)) -> Rows {
    let cell = |(text, shape): (Option<String>, Shape)| match (text, shape) {
        (None, _) => Cell::Null,
        (Some(text), Shape::Boolean) => Cell::Boolean(spelling::boolean(&text) == Some(true)),
        (Some(text), Shape::Exact | Shape::Float) if spelling::number(&text).is_some() => Cell::Number(text),
        (Some(text), _) => Cell::Text(text),
    };
    let row = |row: Vec<Option<String>>| row.into_iter().zip(columns.iter().map(|own| own.shape)).map(cell).collect();
    Rows {
        rows: rows.into_iter().map(row).collect(),
        columns: columns.into_iter().map(|own| own.name).collect(),
        notes,
    }
}
