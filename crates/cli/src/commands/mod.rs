//! One file for each command.

mod check;
mod init;
#[cfg(feature = "sql")]
mod query;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::{Args, Subcommand};
use hallmark_measure::{Limits, names, spelling};

use crate::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Profile a table, or each table of a folder, and print a contract that the data passes
    Init(init::Init),
    /// Measure tables against their contract; needs no server
    Check(check::Check),
    /// Run read-only SQL, with VERSION AS OF and TIMESTAMP AS OF on Delta tables
    #[cfg(feature = "sql")]
    Query(query::Query),
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Init(command) => command.run(),
            Self::Check(command) => command.run(),
            #[cfg(feature = "sql")]
            Self::Query(command) => command.run(),
        }
    }

    pub fn is_server(&self) -> bool {
        false
    }
}

#[derive(Args)]
struct LimitArgs {
    /// Change a limit, such as query_seconds=600; may repeat
    #[arg(long = "limit", value_name = "NAME=VALUE")]
    changes: Vec<String>,
}

impl LimitArgs {
    fn limits(&self) -> Result<Limits> {
        let serde_json::Value::Object(mut limits) = serde_json::to_value(Limits::default())? else {
            return Ok(Limits::default());
        };
        for change in &self.changes {
            let (name, value) = change.split_once('=').unwrap_or((change, ""));
            anyhow::ensure!(
                limits.contains_key(name),
                "there is no limit `{name}`: {}",
                names::hint(name, limits.keys().map(String::as_str))
            );
            let value: u64 =
                value.parse().map_err(|_| anyhow::anyhow!("write --limit {name}=N, with a whole number"))?;
            limits.insert(name.to_owned(), value.into());
        }
        Ok(serde_json::from_value(limits.into())?)
    }
}

/// Reads a time on the command line. One without an offset is in UTC.
fn time(text: &str) -> Result<DateTime<Utc>, String> {
    spelling::timestamp(text.trim(), None, Default::default())
        .ok_or_else(|| "write it as 2026-03-31T09:00:00Z, or 2026-03-31".to_owned())
}
