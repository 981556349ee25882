use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::{Args, ValueEnum};
use hallmark_measure::{Limits, SourceError};
use hallmark_query::{Cell, Rows, WithSql};
use hallmark_scan::{Files, Options, Place};
use hallmark_service::Target;
use serde_json::value::{RawValue, to_raw_value};

use super::{LimitArgs, time};
use crate::client::{Call, Client};
use crate::data::{self, Home};
use crate::folders::path_of;
use crate::render::rows;
use crate::{Exit, output};

#[derive(Args)]
pub struct Query {
    /// One SELECT
    sql: String,
    /// A folder that holds the tables by name, or one table, which the query may call anything. Without it, the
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
    let locator = move |wanted: &hallmark_measure::Wanted| {
        let found = tables.iter().find(|(name, _)| *name == wanted.name);
        let (_, target) =
            found.ok_or_else(|| SourceError::NoSuchTable(format!("there is no table `{}`", wanted.name)))?;
        Ok(Place { within: Some(target.source.clone()), ..Place::at(path_of(target)?) })
    };
    let answer =
        WithSql::new(Files::new(Box::new(locator), Options { limits, ..Options::default() }), now).query(sql)?;
    let raw = |cell: Cell| match cell {
        Cell::Null => to_raw_value(&()),
        Cell::Boolean(flag) => to_raw_value(&flag),
        Cell::Number(digits) => RawValue::from_string(digits),
        Cell::Text(text) => to_raw_value(&text),
    };
    let rows = answer.rows.into_iter().map(|row| row.into_iter().map(raw).collect()).collect::<Result<_, _>>()?;
    Ok(hallmark_service::Rows { columns: answer.columns, rows, notes: answer.notes })
}
