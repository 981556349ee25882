//! The commands that talk to a server. Each makes one call of the API, and shows its answer.

pub mod accounts;
pub mod asking;
pub mod cert;
pub mod consuming;
pub mod contract;
pub mod dataset;
pub mod gate;
pub mod incident;
pub mod lineage;
pub mod notices;
pub mod policy;
pub mod reports;
pub mod secrets;
pub mod source;

use std::path::Path;

use anyhow::{Context, Result};
use clap::{Args, Subcommand};
use serde_json::Value;

use crate::args::{Format, FormatArg, print_json};
use crate::client::{Call, Client, Refused};
use crate::exit::Exit;
use crate::output;

/// Text for a terminal, from the server's answer.
type View = fn(&Value) -> String;

/// What a command asks of the server.
pub trait Ask {
    fn ask(self) -> Result<Request>;
}

pub struct Request {
    call: Call,
    view: View,
    /// For a list, the most items to get.
    most: Option<usize>,
    has_failed: fn(&Value) -> bool,
}

/// A command with no subcommands.
#[derive(Args)]
pub struct One<T: Args> {
    #[command(flatten)]
    command: T,
    #[command(flatten)]
    shown: FormatArg,
}

#[derive(Args)]
pub struct Group<T: Subcommand> {
    #[command(subcommand)]
    pub command: T,
    #[command(flatten)]
    pub shown: FormatArg,
}

#[derive(Args)]
pub struct Most {
    /// The most items to list
    #[arg(long, default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    limit: u32,
}

impl<T: Args + Ask> One<T> {
    pub fn run(self) -> Result<Exit> {
        self.shown.run(self.command)
    }
}

impl<T: Subcommand + Ask> Group<T> {
    pub fn run(self) -> Result<Exit> {
        self.shown.run(self.command)
    }
}

impl FormatArg {
    fn show(self, answer: &Value, view: View) -> Result<()> {
        match self.format {
            Format::Text => output::styled(&view(answer))?,
            Format::Json => print_json(answer)?,
        }
        answer["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(output::note);
        Ok(())
    }

    fn run(self, command: impl Ask) -> Result<Exit> {
        let (request, client) = (command.ask()?, Client::from_environment()?);
        let answer = match request
            .most
            .map_or_else(|| client.send(&request.call), |most| client.list(&request.call, most))
        {
            // Here it is the data that has failed, and not the command.
            Err(error) if error.downcast_ref::<Refused>().is_some_and(|refused| refused.code == "evidence_unmet") => {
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
    fn shown(self, view: View) -> Request {
        Request { call: self, view, most: None, has_failed: |_| false }
    }

    fn listed(self, most: Most, view: View) -> Request {
        Request { most: Some(most.limit as usize), ..self.shown(view) }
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
