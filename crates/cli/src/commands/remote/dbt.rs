//! `hallmark dbt`: gates a dbt project's sources, sends its lineage, and measures what it built.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;
use hallmark_governance::ErrorCode;
use hallmark_lineage::dbt::Artifacts;
use hallmark_service as api;
use hallmark_text::words;
use serde_json::{Value, json};

use crate::args::FormatArg;
use crate::client::{Call, Client, Refused};
use crate::exit::Exit;
use crate::render::remote::{evidence, tables};
use crate::{lineage_files, output};

#[derive(Args)]
pub struct Dbt {
    /// The project, or its target folder
    #[arg(default_value = ".")]
    project: PathBuf,
    /// The server's source that holds the project's models; by default, the one named as their database
    #[arg(long, value_name = "NAME")]
    source: Option<String>,
    /// Only gate the sources, as after `dbt parse` and before a build
    #[arg(long)]
    before: bool,
    /// Also pass: process or unmeasured, as for `hallmark gate`
    #[arg(long, value_delimiter = ',', value_parser = ["process", "unmeasured"])]
    allow: Vec<String>,
    /// The name that an exception was granted to; your account's email by default
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Pass only a source table that was certified under this policy, or under a stricter one
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    #[command(flatten)]
    out: FormatArg,
}

impl Dbt {
    pub fn run(self) -> Result<Exit> {
        let client = Client::from_environment()?;
        let artifacts = Artifacts { source: self.source.clone(), ..lineage_files::dbt_artifacts(&self.project)? };
        let (read, built) =
            artifacts.read_and_built().map_err(|cause| anyhow!("{}: {cause}", self.project.display()))?;
        let mut runs = Vec::new();
        if !self.before {
            let Artifacts { manifest, catalog, run_results, source } = artifacts;
            let body = json!({"manifest": manifest, "catalog": catalog, "run_results": run_results, "source": source});
            let taken: Value = client.send(&Call::post(&["lineage", "dbt"], body))?;
            taken["warnings"].as_array().into_iter().flatten().filter_map(Value::as_str).for_each(output::note);
            let matched = taken["tables"].as_array().map_or(0, Vec::len);
            output::note(&format!("sent the lineage of {}", words::counted(matched as u64, "table")));
            for fqn in built {
                match client.send::<Value>(&Call::post(&["datasets", &fqn, "runs"], json!({})).with("wait", Some(true)))
                {
                    Ok(run) => runs.push(run),
                    Err(error) => match error.downcast_ref::<Refused>().map(|refused| refused.code) {
                        Some(ErrorCode::NoContract) => {
                            output::note(&format!("{fqn} has no contract, and is not measured"))
                        }
                        // The server knows every table that has a contract.
                        Some(ErrorCode::NotFound) => {
                            output::note(&format!("the server cannot see {fqn}, so it is not measured"))
                        }
                        _ => return Err(error),
                    },
                }
            }
        }
        let request = api::GateRequest {
            tables: read,
            measure: true,
            allow: self.allow,
            consumer: self.consumer,
            policy: self.policy,
        };
        let gate = match request.tables.is_empty() {
            true => json!({"passed": true, "tables": []}),
            false => client.send(&Call::post(&["gate"], request))?,
        };
        let has = |outcome: &str| runs.iter().any(|run| run["outcome"] == outcome);
        let exit = match () {
            () if gate["passed"] != true || has("failed") => Exit::Failed,
            () if has("error") => Exit::CouldNotRun,
            () => Exit::Passed,
        };
        let view = |answer: &Value| {
            let runs = answer["runs"].as_array().into_iter().flatten().map(evidence::run);
            runs.chain([tables::gate(&answer["gate"])]).collect()
        };
        self.out.show(&json!({"gate": gate, "runs": runs}), view).map(|()| exit)
    }
}
