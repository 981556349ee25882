//! One file for each command.

mod check;
mod demo;
mod init;
mod measure;
#[cfg(feature = "sql")]
mod query;
mod serve;
mod user;
mod verify;

use anyhow::Result;
use chrono::{DateTime, Utc};
use clap::{Args, Subcommand};
use hallmark_measure::{Limits, names, spelling};

use crate::Exit;

#[derive(Subcommand)]
pub enum Command {
    /// Certify sample tables for real, then serve the portal on them
    Demo(demo::Demo),
    /// Profile a table, or each table of a folder, and print a contract that the data passes
    Init(init::Init),
    /// Measure tables against their contract; needs no server
    Check(check::Check),
    /// Run read-only SQL, with VERSION AS OF and TIMESTAMP AS OF on Delta tables
    #[cfg(feature = "sql")]
    Query(query::Query),
    /// Serve the portal and the API
    Serve(serve::Serve),
    /// Add accounts, and give them tokens
    #[command(subcommand)]
    User(user::User),
    /// Verify a certificate's bundle, offline
    Verify(verify::Verify),
    /// The child process in which the server measures one table
    #[command(hide = true)]
    Measure,
}

impl Command {
    pub fn run(self) -> Result<Exit> {
        match self {
            Self::Demo(command) => command.run(),
            Self::Serve(command) => command.run(),
            Self::User(command) => command.run(),
            Self::Verify(command) => command.run(),
            Self::Measure => measure::run(),
            Self::Init(command) => command.run(),
            Self::Check(command) => command.run(),
            #[cfg(feature = "sql")]
            Self::Query(command) => command.run(),
        }
    }

    pub fn is_server(&self) -> bool {
        matches!(self, Self::Demo(_) | Self::Serve(_) | Self::Measure)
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

#[derive(Args)]
struct HomeArg {
    /// The server's folder: hallmark.toml (optional), hallmark.db and the key
    #[arg(long = "home", value_name = "DIR", env = "HALLMARK_HOME", default_value = ".hallmark")]
    folder: std::path::PathBuf,
}
