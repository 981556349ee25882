use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::{Args, ValueEnum};
use hallmark_measure::{Limits, SourceError, names, spelling};
use hallmark_pushdown::{Answer, Engine, Shape};
use hallmark_query::{Cell, Rows, WithSql};
use hallmark_scan::{Files, Options};
use hallmark_service::Target;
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
            return Ok(rows_of(database.query(&self.sql, |database, parts| database.locate(&parts.join(".")))?));
        }
        let options = Options { limits: self.limits.limits()?, ..Options::default() };
        let (home, own_options) = (Home::at(&data::path(data)?, WithSql::tables_in(&self.sql)?), options.clone());
        let files = Files::new(Box::new(move |wanted| home.find(wanted, true, &own_options)), options);
        Ok(WithSql::new(files, self.now.unwrap_or_else(Utc::now)).query(&self.sql)?)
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
    tables: Vec<(String, Target)>,
    now: DateTime<Utc>,
    limits: Limits,
) -> Result<hallmark_service::Rows> {
    let database = tables.iter().find_map(|(_, target)| database_url(&target.source)).map(str::to_owned);
    let is_alone = tables.iter().all(|(_, target)| database_url(&target.source) == database.as_deref());
    anyhow::ensure!(is_alone, "a query runs inside one database, so all its tables must be of that source");
    let target = move |name: &str| {
        let found = tables.iter().find(|(own, _)| own == name).map(|(_, target)| target.clone());
        found.ok_or_else(|| SourceError::NoSuchTable(format!("there is no table `{name}`")))
    };
    let answer = match database {
        Some(url) => {
            let mut database = connect(&url, hallmark_pushdown::Options::confined(limits))?;
            let spell = |part: &String| if part.contains(['.', '"']) { names::quote(part) } else { part.clone() };
            rows_of(database.query(sql, |database, parts| {
                let Target { table, .. } =
                    target(&parts.iter().map(|part| spell(&names::fold(part))).collect::<Vec<_>>().join("."))?;
                database.find(&table.schema, &table.table)
            })?)
        }
        None => {
            let locator = Box::new(move |wanted: &hallmark_measure::Wanted| place_of(&target(&wanted.name)?));
            WithSql::new(Files::new(locator, Options { limits, ..Options::default() }), now).query(sql)?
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

fn rows_of(Answer { columns, rows }: Answer) -> Rows {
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
        notes: Vec::new(),
    }
}
