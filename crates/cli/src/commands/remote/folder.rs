//! `hallmark plan` and `apply`: keep a folder of contracts and the server in step.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hallmark_service::ContractFolder;
use serde_json::{Value, json};

use crate::args::FormatArg;
use crate::client::{Call, Client};
use crate::exit::Exit;
use crate::folders;
use crate::render::remote::plan;

#[derive(Args)]
pub struct Folder {
    /// A folder of contracts, whose .yaml and .yml files are read, or one contract
    #[arg(default_value = "contracts")]
    folder: PathBuf,
    /// The source of the tables, where their names do not say
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    #[command(flatten)]
    out: FormatArg,
}

#[derive(Args)]
pub struct Plan {
    #[command(flatten)]
    folder: Folder,
    /// Also exit 1 if a change breaks or weakens a contract
    #[arg(long)]
    strict: bool,
}

impl Folder {
    pub fn apply(self) -> Result<Exit> {
        Ok(Exit::of(self.send(false)?["applied"] == true))
    }

    fn send(self, is_dry_run: bool) -> Result<Value> {
        let body = ContractFolder { files: folders::read(&self.folder, &["yaml", "yml"])?, source: self.source };
        let answer = Client::from_environment()?
            .send(&Call::post(&["contracts", "apply"], body).with("dry_run", Some(is_dry_run)))?;
        self.out.show(&answer, plan::markdown).map(|()| answer)
    }
}

impl Plan {
    pub fn run(self) -> Result<Exit> {
        let answer = self.folder.send(true)?;
        let has_risk = answer["tables"].as_array().into_iter().flatten().any(plan::is_risky);
        Ok(Exit::of(answer["errors"] == json!([]) && !(self.strict && has_risk)))
    }
}
