use anyhow::{Context, Result};
use chrono::{DateTime, Utc};
use clap::{Args, ValueEnum};
use hallmark_query::WithSql;
use hallmark_scan::{Files, Options};

use super::{LimitArgs, time};
use crate::data::{self, Home};
use crate::render::rows;
use crate::{Exit, output};

#[derive(Args)]
pub struct Query {
    /// One SELECT
    sql: String,
    /// A folder that holds the tables by name, or one table, which the query may call anything
    #[arg(long, value_name = "PATH")]
    data: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// The time that now() gives
    #[arg(long, value_name = "TIME", value_parser = time)]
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
        let path =
            data::path(self.data.as_deref().context("name the tables with --data: the server does not run queries")?)?;
        let options = Options { limits: self.limits.limits()?, ..Options::default() };
        let (home, own_options) = (Home::at(&path, WithSql::tables_in(&self.sql)?), options.clone());
        let files = Files::new(Box::new(move |wanted| home.find(wanted, true, &own_options)), options);
        let answer = WithSql::new(files, self.now.unwrap_or_else(Utc::now)).query(&self.sql)?;
        answer.notes.iter().for_each(|note| output::note(note));
        match self.format {
            Format::Text => output::styled(&rows::text(&answer))?,
            Format::Csv => output::document(&rows::csv(&answer))?,
            Format::Json => output::document(&rows::json(&answer))?,
        }
        Ok(Exit::Passed)
    }
}
