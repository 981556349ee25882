//! `hallmark lineage`: loads lineage, and shows coverage, gaps and impact.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_service as api;
use serde_json::json;

use super::{IntoRequest, ListLimit, Request};
use crate::args::FormatArg;
use crate::client::Call;
use crate::exit::Exit;
use crate::lineage_files;
use crate::render::remote::lineage as view;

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
        /// The source that the dbt project's database is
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
    /// Show each column's path to an origin, or to its gap
    Coverage(Subject),
    /// List the gaps, with their owners and due dates; exits 1 if there are any
    Gaps(Subject),
    /// List everything downstream, with its owners
    Impact {
        #[command(flatten)]
        subject: Subject,
        /// Only what is made from this column
        #[arg(long)]
        column: Option<String>,
    },
    /// Print the graph in DOT: all of it, or what is above and below one dataset
    #[command(alias = "dot")]
    Graph {
        fqn: Option<String>,
        #[arg(long, value_name = "TIME")]
        as_of: Option<String>,
    },
    /// List the names that are tables of no source
    Unmatched(ListLimit),
    /// List the origins, or mark more
    Origins {
        /// An FQN, a source, or a URL that is or starts the names of other datasets
        names: Vec<String>,
        /// Mark every source and seed of the dbt projects
        #[arg(long)]
        offered: bool,
        /// Take the marks away
        #[arg(long, requires = "names")]
        remove: bool,
    },
    /// Declare that a source system was replaced, which opens a review of each certified table below it
    Migrated {
        /// An FQN, a source or a URL
        name: String,
        #[arg(long)]
        reason: String,
    },
    /// Take the edges of a job that no longer runs out of the graph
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
    /// A time, or a date for its end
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
                self.out.contract(&lineage_files::contract(&target, &model)?).map(|()| Exit::Passed)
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
