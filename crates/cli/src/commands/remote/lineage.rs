//! `hallmark lineage`: loads lineage, and shows coverage, gaps (where a column cannot be traced) and impact.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_contract::import;
use hallmark_service as api;
use serde_json::json;

use super::{IntoRequest, ListLimit, Request};
use crate::args::FormatArg;
use crate::client::Call;
use crate::exit::Exit;
use crate::lineage_files;
use crate::render::remote::lineage as view;
use crate::render::remote::onboarding;

#[derive(Args)]
pub struct Lineage {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    out: FormatArg,
}

#[derive(Subcommand)]
enum Command {
    /// Send OpenLineage events and dbt artifacts; exits 1 if an event is refused
    Load {
        /// Files of events (JSON or JSON Lines, also gzipped), folders of them, or dbt's target folder
        #[arg(required = true)]
        paths: Vec<PathBuf>,
        /// The Hallmark source that holds the dbt project's models
        #[arg(long, value_name = "NAME")]
        source: Option<String>,
    },
    /// Print a contract made of a dbt model's columns and tests; needs no server
    Contract {
        /// dbt's target folder, or its manifest.json
        target: PathBuf,
        model: String,
    },
    #[command(flatten)]
    Other(Other),
}

#[derive(Subcommand)]
enum Other {
    /// Derive lineage from a folder of SQL files, which replace those last sent from a folder of that name
    Sql {
        folder: PathBuf,
        /// The source whose tables the SQL names
        #[arg(long, value_name = "NAME")]
        source: String,
        /// The schema of the names that have none; by default, such a name must fit only one table
        #[arg(long, value_name = "NAME")]
        schema: Option<String>,
    },
    /// Show each column's path upstream to an origin, or to the gap where its lineage stops
    Coverage(Subject),
    /// List the gaps in a table's lineage, with their owners and due dates; exits 1 if there are any
    Gaps(Subject),
    /// List everything downstream, with its owners
    Impact {
        #[command(flatten)]
        subject: Subject,
        /// List only what is derived from this column
        #[arg(long)]
        column: Option<String>,
    },
    /// Print the graph in DOT: all of it, or what is upstream and downstream of one dataset
    #[command(alias = "dot")]
    Graph {
        fqn: Option<String>,
        #[arg(long, value_name = "TIME")]
        as_of: Option<String>,
    },
    /// List the dataset names in the lineage that match no table of any source
    Unmatched(ListLimit),
    /// List the origins (datasets where lineage may start), or mark more datasets as origins
    Origins {
        /// What to mark as an origin: an FQN, a source, or the URL or URL prefix of other datasets
        names: Vec<String>,
        /// Mark every source and seed of the dbt projects as an origin
        #[arg(long)]
        offered: bool,
        /// Unmark the named origins instead
        #[arg(long, requires = "names")]
        remove: bool,
    },
    /// Declare that a source system was replaced, which opens a review of each certified table downstream
    Migrated {
        /// An FQN, a source or a URL
        name: String,
        #[arg(long)]
        reason: String,
    },
    /// Remove a job that no longer runs from the lineage graph
    Forget {
        job: String,
        #[arg(long)]
        reason: String,
    },
}

#[derive(Args)]
struct Subject {
    /// An FQN, or the URL of a dataset outside the sources
    fqn: String,
    /// Show the lineage as it was at a time, or at the end of a date
    #[arg(long, value_name = "TIME")]
    as_of: Option<String>,
}

impl Lineage {
    pub fn run(self) -> Result<Exit> {
        match self.command {
            Command::Load { paths, source } => {
                let loaded = lineage_files::load(&paths, source)?;
                self.out.show(&loaded, view::loaded)?;
                Ok(if loaded["refused"] == json!([]) { Exit::Passed } else { Exit::Failed })
            }
            Command::Contract { target, model } => {
                let dbt = lineage_files::dbt_artifacts(&target)?;
                let table = import::dbt_model(&dbt.manifest, &dbt.catalog, &model).map_err(anyhow::Error::msg)?;
                table.left_out.iter().for_each(crate::commands::import::note);
                self.out.contract(&import::contract(&[table])).map(|()| Exit::Passed)
            }
            Command::Other(command) => self.out.run(command),
        }
    }
}

impl IntoRequest for Other {
    fn into_request(self) -> Result<Request> {
        let about =
            |subject: Subject, route| Call::get(&["datasets", &subject.fqn, route]).with("as_of", subject.as_of);
        Ok(match self {
            Self::Sql { folder, source, schema } => {
                lineage_files::sql_call(&folder, source, schema)?.view(onboarding::derived)
            }
            Self::Coverage(subject) => about(subject, "lineage").view(view::coverage),
            Self::Gaps(subject) => {
                about(subject, "lineage").view(view::gaps).failing_if(|answer| answer["gaps"] != json!([]))
            }
            Self::Impact { subject, column } => about(subject, "impact").with("column", column).view(view::impact),
            Self::Graph { fqn, as_of } => {
                Call::get(&["lineage", "links"]).with("dataset", fqn).with("as_of", as_of).view(view::dot)
            }
            Self::Unmatched(limit) => Call::get(&["lineage", "unmatched"]).listed(limit, view::unmatched),
            Self::Origins { names, offered: false, .. } if names.is_empty() => {
                Call::get(&["lineage", "origins"]).view(view::origins)
            }
            Self::Origins { names, offered, remove } => {
                Call::post(&["lineage", "origins"], api::OriginChange { names, offered, origin: Some(!remove) })
                    .view(view::origins)
            }
            Self::Migrated { name, reason } => {
                Call::post(&["lineage", "migrations"], api::Migration { name, reason }).view(view::reviewed)
            }
            Self::Forget { job, reason } => {
                Call::post(&["lineage", "forget"], api::Forgetting { job, reason }).view(view::forgotten)
            }
        })
    }
}
