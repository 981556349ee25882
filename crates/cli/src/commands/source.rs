//! `hallmark source`: tests a source from this machine. Its other commands go to the server.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::Value;

use super::remote;
use crate::args::FormatArg;
use crate::exit::Exit;

#[derive(Args)]
pub struct Source {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    out: FormatArg,
}

#[derive(Subcommand)]
enum Command {
    /// Try a source's sign-in, its rights and a set of known answers, and say what to grant; writes nothing, needs no
    /// server, and exits 1 if a step fails
    Test {
        /// A folder, or the URL of a bucket, a catalog or a database
        #[arg(value_name = "PATH|URL")]
        data: String,
        /// A table to try; may repeat. By default, the first 20
        #[arg(long = "table", value_name = "NAME")]
        tables: Vec<String>,
        /// Attest that no row filter or column mask applies to the account, where the engine cannot show that
        #[arg(long)]
        exempt: bool,
    },
    #[command(flatten)]
    Remote(remote::source::Source),
}

impl Source {
    pub fn run(self) -> Result<Exit> {
        match self.command {
            Command::Remote(command) => self.out.run(command),
            Command::Test { data, tables, exempt } => {
                let trial = hallmark_sources::test_source(&hallmark_sources::parse_unchecked(&data)?, &tables, exempt);
                self.out.show(&serde_json::to_value(&trial)?, view)?;
                Ok(if trial.passed() { Exit::Passed } else { Exit::Failed })
            }
        }
    }
}

pub(super) fn view(trial: &Value) -> String {
    let text = |value: &Value| crate::output::printable(value.as_str().unwrap_or_default());
    let line = |step: &Value| {
        let outcome = if step["passed"] == true { "passed" } else { "FAILED" };
        format!("{outcome}  {}: {}\n", text(&step["name"]), text(&step["message"]))
    };
    let grants =
        trial["grants"].as_str().map(|grants| format!("\nIf rights are the cause, these are enough:\n{grants}\n"));
    trial["steps"].as_array().into_iter().flatten().map(line).chain(grants).collect()
}
