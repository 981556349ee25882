//! `hallmark contract` and `schedule`: set a table's rules and load times, and decide on proposals.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_service as api;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use super::{IntoRequest, Request, dataset, read};
use crate::client::{Call, non_null};
use crate::render::remote::tables as view;

#[derive(Subcommand)]
pub enum Contract {
    /// Print the contract in force
    Show { fqn: String },
    /// Print the contract that a survey has drafted
    Draft { fqn: String },
    /// Set a table's contract; on a certified table, a change to the rules becomes a proposal
    Put { fqn: String, file: PathBuf },
    /// Show the rules that the proposal adds, removes or changes
    Diff { fqn: String },
    /// Measure the table under the proposal, and record nothing; exits 1 unless it passes
    Try { fqn: String },
    /// Accept the proposal, run the checks with it, and renew the certificate if the table passes
    Accept {
        fqn: String,
        /// The digest that `diff` showed; the command is refused if the proposal has changed since
        #[arg(long)]
        digest: Option<String>,
        #[arg(long)]
        notes: Option<String>,
    },
    /// Reject the proposal or, as its author, withdraw it
    Reject {
        #[command(flatten)]
        rejection: Rejection,
        /// The digest that `diff` showed; the command is refused if the proposal has changed since
        #[arg(long)]
        digest: Option<String>,
    },
}

#[derive(Subcommand)]
pub enum Schedule {
    /// Set when a table's loads are due; on a certified table, this becomes a proposal
    Set {
        fqn: String,
        #[command(flatten)]
        refresh: Refresh,
    },
    /// Remove the schedule, so that each day counts as one refresh cycle
    Clear { fqn: String },
    /// Accept the proposal, run the checks with it, and renew the certificate if the table passes
    Accept {
        fqn: String,
        #[arg(long)]
        notes: Option<String>,
    },
    /// Reject the proposal or, as its author, withdraw it
    Reject(Rejection),
}

#[derive(Args, Serialize)]
pub struct Refresh {
    /// A five-field cron expression, such as '0 6 * * 1-5'
    cron: String,
    /// The schedule's time zone; the server's by default
    #[arg(long, value_name = "ZONE")]
    time_zone: Option<String>,
    /// How late a load may be, such as 90min
    #[arg(long)]
    grace: Option<String>,
    /// A day on which no load is due: a weekday, such as sat, or a date; may repeat
    #[arg(long = "day-off", value_name = "DAY", value_delimiter = ',')]
    days_off: Vec<String>,
}

#[derive(Args)]
pub struct Rejection {
    fqn: String,
    #[arg(long)]
    reason: Option<String>,
}

impl IntoRequest for Contract {
    fn into_request(self) -> Result<Request> {
        Ok(match self {
            Self::Show { fqn } => Call::get(&["datasets", &fqn, "contract"]).view(text),
            Self::Draft { fqn } => Call::get(&["datasets", &fqn, "draft"]).view(text),
            Self::Put { fqn, file } => {
                Call::new(Method::PUT, &["datasets", &fqn, "contract"]).body(read(&file)?).view(view::contract)
            }
            Self::Diff { fqn } => Call::get(&["datasets", &fqn, "contract"]).view(view::contract),
            Self::Try { fqn } => Call::post(&["datasets", &fqn, "contract", "try"], json!({}))
                .view(crate::render::remote::evidence::run)
                .failing_if(|answer| answer["outcome"] != "passed"),
            Self::Accept { fqn, digest, notes } => Call::post(
                &["datasets", &fqn, "contract", "accept"],
                api::Acceptance { digest, reviewer_notes: notes, ..Default::default() },
            )
            .view(view::dataset),
            Self::Reject { rejection, digest } => rejection.of("contract", digest),
        })
    }
}

impl IntoRequest for Schedule {
    fn into_request(self) -> Result<Request> {
        Ok(match self {
            Self::Set { fqn, refresh } => dataset::change(&fqn, &json!({"refresh": non_null(refresh)})),
            Self::Clear { fqn } => dataset::change(&fqn, &json!({"refresh": null})),
            Self::Accept { fqn, notes } => Call::post(
                &["datasets", &fqn, "refresh", "accept"],
                api::Acceptance { reviewer_notes: notes, ..Default::default() },
            )
            .view(view::dataset),
            Self::Reject(rejection) => rejection.of("refresh", None),
        })
    }
}

impl Rejection {
    fn of(self, subject: &str, digest: Option<String>) -> Request {
        Call::post(
            &["datasets", &self.fqn, subject, "reject"],
            api::Rejection { reason: self.reason, digest, ..Default::default() },
        )
        .view(view::dataset)
    }
}

fn text(contract: &serde_json::Value) -> String {
    contract["text"].as_str().unwrap_or_default().to_owned()
}
