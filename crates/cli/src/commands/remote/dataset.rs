//! `hallmark dataset`: shows, configures and measures the server's tables.

use anyhow::{Result, ensure};
use clap::{Args, Subcommand};
use hallmark_service as api;
use reqwest::Method;
use serde::Serialize;
use serde_json::{Value, json};

use super::{IntoRequest, ListLimit, Request};
use crate::client::{Call, non_null};
use crate::render::remote::{audit, evidence, messages, tables};

#[derive(Subcommand)]
pub enum Dataset {
    /// List tables, with their stages and badges
    List {
        /// Words that the FQN must contain
        search: Vec<String>,
        /// List only certified tables
        #[arg(long)]
        certified: bool,
        /// List the tables as they were at a time, or at the end of a date
        #[arg(long, value_name = "TIME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        as_of: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a table's stage, badge and people
    Show {
        fqn: String,
        /// Show the table as it was at a time, or at the end of a date
        #[arg(long, value_name = "TIME", value_parser = clap::builder::NonEmptyStringValueParser::new())]
        as_of: Option<String>,
    },
    /// Set a table's people, domain and policy
    Set {
        fqn: String,
        #[command(flatten)]
        settings: Settings,
    },
    /// Show the evidence that approval requires, and what the table lacks; exits 1 if it lacks anything
    Checklist { fqn: String },
    /// Show a table's score, and how it is calculated
    Score { fqn: String },
    /// Compare a table with the snapshot that its certificate covers
    Diff { fqn: String },
    /// Have the server measure a table now; the exit codes are those of `check`
    Run { fqn: String },
    /// List a table's runs, the latest first
    Runs {
        fqn: String,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show one run, with its report
    ShowRun {
        /// The run's id, from `dataset runs`
        run: String,
    },
    /// Show only a table's badge; the JSON also has the fields that shields.io needs
    Badge { fqn: String },
    /// Measure a Delta or Iceberg table's past versions, so that they count towards its streak of passing cycles
    Replay {
        fqn: String,
        /// How many days to go back; 30 by default
        #[arg(long)]
        days: Option<u16>,
    },
    /// Dismiss a failed run as a false alarm
    Dismiss {
        run: String,
        #[arg(long)]
        reason: String,
    },
    /// List the consumers that subscribe to a table, have run the gate on it or have queried it
    Consumers { fqn: String },
    /// List who read a table through the gate or a query, day by day
    Reads {
        fqn: String,
        /// Only the reads from this day on
        #[arg(long, value_name = "DATE")]
        from: Option<String>,
        /// Only the reads up to and including this day
        #[arg(long, value_name = "DATE")]
        to: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Carry a table's contract, people, policy, history and followers over to its new name, and open a review
    Rename {
        old: String,
        /// Without it, lists the tables that have the columns of the one that is gone
        new: Option<String>,
        #[arg(long, requires = "new")]
        reason: Option<String>,
    },
    /// Log a rewrite of past data, and tell those who recorded a report on the earlier data
    Backfill {
        fqn: String,
        #[arg(long)]
        reason: String,
        /// The first day that the rewritten rows are about
        #[arg(long, value_name = "DATE")]
        from: Option<String>,
        /// The last such day
        #[arg(long, value_name = "DATE")]
        to: Option<String>,
    },
    /// Remove a name that was entered by mistake: one in no source, and never measured or certified
    Remove { fqn: String },
    /// List the log's entries, newest first
    Changes {
        #[command(flatten)]
        filter: ChangeFilter,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Print the bundle that `hallmark verify` checks
    Certificate { fqn: String },
}

#[derive(Args)]
pub struct ChangeFilter {
    /// Only the entries about this table
    fqn: Option<String>,
    /// Only the entries made by this person, or by `hallmark`
    #[arg(long, value_name = "EMAIL")]
    actor: Option<String>,
    /// Only the entries of this kind, such as revoked
    #[arg(long)]
    kind: Option<String>,
    /// Only the entries from this day on
    #[arg(long, value_name = "DATE")]
    from: Option<String>,
    /// Only the entries up to and including this day
    #[arg(long, value_name = "DATE")]
    to: Option<String>,
}

impl ChangeFilter {
    pub fn on(self, call: Call) -> Call {
        call.with("table_fqn", self.fqn)
            .with("actor", self.actor)
            .with("kind", self.kind)
            .with("from", self.from)
            .with("to", self.to)
    }
}

#[derive(Args, Serialize)]
pub struct Settings {
    #[arg(long, value_name = "EMAIL")]
    owner: Option<String>,
    #[arg(long, value_name = "EMAIL")]
    steward: Option<String>,
    #[arg(long, value_name = "NAME")]
    domain: Option<String>,
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
    /// The name of the `reprocess` webhook that the table's incidents call
    #[arg(long, value_name = "NAME")]
    reprocessing: Option<String>,
    /// Unset a setting; may repeat
    #[arg(long, value_delimiter = ',', value_parser = ["owner", "steward", "domain", "policy", "reprocessing"])]
    #[serde(skip)]
    clear: Vec<String>,
}

impl Settings {
    /// The fields of a request that changes them.
    pub fn change(&self) -> Result<Value> {
        let mut body = non_null(self);
        for name in &self.clear {
            ensure!(body[name].is_null(), "--{name} and --clear {name} contradict each other");
            body[name] = Value::Null;
        }
        Ok(body)
    }
}

impl IntoRequest for Dataset {
    fn into_request(self) -> Result<Request> {
        Ok(match self {
            Self::List { search, certified, as_of, limit } => {
                let call = Call::get(&["datasets"]).with("as_of", as_of).with("q", Some(search.join(" ")));
                call.with("certified", certified.then_some(true)).listed(limit, tables::datasets)
            }
            Self::Show { fqn, as_of: None } => Call::get(&["datasets", &fqn]).view(tables::dataset),
            Self::Show { fqn, as_of } => Call::get(&["datasets", &fqn]).with("as_of", as_of).view(audit::standing),
            Self::Set { fqn, settings } => {
                let body = settings.change()?;
                ensure!(body != json!({}), "name something to set, such as --owner EMAIL");
                change(&fqn, &body)
            }
            Self::Checklist { fqn } => Call::get(&["datasets", &fqn, "checklist"])
                .view(evidence::checklist)
                .failing_if(|answer| answer["met"] != true),
            Self::Score { fqn } => Call::get(&["datasets", &fqn, "score"]).view(evidence::score),
            Self::Diff { fqn } => Call::get(&["datasets", &fqn, "diff"]).view(tables::diff),
            Self::Run { fqn } => {
                let call = Call::post(&["datasets", &fqn, "runs"], json!({})).with("wait", Some(true));
                call.view(evidence::run).failing_if(|answer| answer["outcome"] != "passed")
            }
            Self::Runs { fqn, limit } => Call::get(&["datasets", &fqn, "runs"]).listed(limit, evidence::runs),
            Self::ShowRun { run } => Call::get(&["runs", &run]).view(evidence::run),
            Self::Badge { fqn } => Call::get(&["badges", &format!("{fqn}.json")]).at_root().view(tables::badge_of),
            Self::Replay { fqn, days } => {
                Call::post(&["datasets", &fqn, "replay"], api::Replay { days }).view(evidence::replay)
            }
            Self::Dismiss { run, reason } => {
                Call::post(&["runs", &run, "dismiss"], api::Reasoned { reason }).view(tables::dataset)
            }
            Self::Consumers { fqn } => Call::get(&["datasets", &fqn, "consumers"]).view(messages::consumers),
            Self::Reads { fqn, from, to, limit } => {
                Call::get(&["datasets", &fqn, "reads"]).with("from", from).with("to", to).listed(limit, messages::reads)
            }
            Self::Rename { old, new: Some(to), reason } => {
                Call::post(&["datasets", &old, "rename"], api::Rename { to, reason }).view(tables::dataset)
            }
            Self::Rename { old, .. } => Call::get(&["datasets", &old, "twins"]).view(tables::twins),
            Self::Backfill { fqn, reason, from, to } => {
                Call::post(&["datasets", &fqn, "backfills"], api::Backfill { reason, from, to })
                    .view(tables::backfilled)
            }
            Self::Remove { fqn } => Call::new(Method::DELETE, &["datasets", &fqn]).view(tables::removed),
            Self::Changes { filter, limit } => filter.on(Call::get(&["changes"])).listed(limit, messages::changes),
            Self::Certificate { fqn } => {
                Call::get(&["datasets", &fqn, "certificate"]).view(|bundle| format!("{bundle:#}\n"))
            }
        })
    }
}

pub(super) fn change(fqn: &str, body: &Value) -> Request {
    Call::new(Method::PATCH, &["datasets", fqn]).body(body.to_string()).view(tables::dataset)
}
