//! The commands that talk to a server. Each makes one API call and prints the response.

pub mod accounts;
pub mod asking;
pub mod bulk;
pub mod catalog;
pub mod cert;
pub mod consuming;
pub mod contract;
pub mod dataset;
pub mod dbt;
pub mod folder;
pub mod gate;
pub mod incident;
pub mod lineage;
pub mod notices;
pub mod policy;
pub mod reports;
pub mod secrets;
pub mod source;

use hallmark_governance::ErrorCode;
use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::Value;

use crate::args::{Format, FormatArg, print_json};
use crate::client::{Call, Client, Refused};
use crate::exit::Exit;
use crate::output;

/// Renders a response for a terminal.
type View = fn(&Value) -> String;

/// A command that maps to one API request.
pub trait IntoRequest {
    fn into_request(self) -> Result<Request>;
}

pub struct Request {
    call: Call,
    view: View,
    /// For a paged list, the maximum number of items to fetch.
    limit: Option<usize>,
    has_failed: fn(&Value) -> bool,
}

/// A command with no subcommands.
#[derive(Args)]
pub struct Single<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    out: FormatArg,
}

#[derive(Args)]
pub struct Group<T: Subcommand> {
    #[command(subcommand)]
    pub command: T,
    #[command(flatten)]
    pub out: FormatArg,
}

#[derive(Args)]
pub struct ListLimit {
    /// The maximum number of items to list
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl<T: Args + IntoRequest> Single<T> {
    pub fn run(self) -> Result<Exit> {
        self.out.run(self.command)
    }
}

impl<T: Subcommand + IntoRequest> Group<T> {
    pub fn run(self) -> Result<Exit> {
        self.out.run(self.command)
    }
}

impl FormatArg {
    pub fn show(self, answer: &Value, view: View) -> Result<()> {
        match self.format {
            Format::Text => output::styled(&view(answer))?,
            Format::Json => print_json(answer)?,
        }
        answer["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(output::note);
        Ok(())
    }

    pub(super) fn run(self, command: impl IntoRequest) -> Result<Exit> {
        let (request, client) = (command.into_request()?, Client::from_environment()?);
        let answer = match request
            .limit
            .map_or_else(|| client.send(&request.call), |limit| client.list(&request.call, limit))
        {
            // The data failed, not the command, so the exit code is 1.
            Err(error)
                if error.downcast_ref::<Refused>().is_some_and(|refused| refused.code == ErrorCode::EvidenceUnmet) =>
            {
                output::error(&error.to_string());
                return Ok(Exit::Failed);
            }
            answer => answer?,
        };
        self.show(&answer, request.view)?;
        if answer["next"].is_string() {
            output::note("there are more; raise --limit to see them");
        }
        Ok(match (request.has_failed)(&answer) {
            true if answer["outcome"] == "error" => Exit::CouldNotRun,
            true => Exit::Failed,
            false => Exit::Passed,
        })
    }
}

impl Call {
    fn view(self, view: View) -> Request {
        Request { call: self, view, limit: None, has_failed: |_| false }
    }

    fn listed(self, limit: ListLimit, view: View) -> Request {
        Request { limit: Some(limit.limit as usize), ..self.view(view) }
    }
}

impl Request {
    fn failing_if(self, has_failed: fn(&Value) -> bool) -> Self {
        Self { has_failed, ..self }
    }
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).with_context(|| format!("{} cannot be read", path.display()))
}

/// Reads `NAME=VALUE`.
fn pair(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=').map(|(name, value)| (name.trim().to_owned(), value.to_owned())).ok_or("write NAME=VALUE")
}
