//! `hallmark gate` and `exception`.

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_service as api;
use reqwest::Method;

use super::{IntoRequest, Request};
use crate::client::Call;
use crate::render::remote::tables as view;

#[derive(Args)]
pub struct Gate {
    #[arg(required = true, value_name = "FQN")]
    tables: Vec<String>,
    /// First run the checks on each certified table that would not otherwise pass the gate, and on the failing tables upstream of it
    #[arg(long)]
    measure: bool,
    /// Also pass: process (amber only for reasons of the class `process`) or unmeasured (an unmeasured snapshot)
    #[arg(long, value_delimiter = ',', value_parser = ["process", "unmeasured"])]
    allow: Vec<String>,
    /// The name that an exception was granted to; your account's email by default
    #[arg(long, value_name = "NAME")]
    consumer: Option<String>,
    /// Pass only a table that was certified under this policy, or under a stricter one
    #[arg(long, value_name = "NAME")]
    policy: Option<String>,
}

#[derive(Subcommand)]
pub enum Exception {
    /// Let one consumer through the gate, up to a date
    Grant {
        fqn: String,
        #[command(flatten)]
        terms: Terms,
    },
    /// End an exception early
    End { fqn: String, consumer: String },
}

#[derive(Args)]
pub struct Terms {
    /// An account's email, or the name that a pipeline gives with --consumer
    consumer: String,
    #[arg(long)]
    reason: String,
    /// The last day on which the exception applies, at most a year ahead
    #[arg(long, value_name = "DATE")]
    expires: String,
    /// The only account that may use the exception; required unless CONSUMER is that account's email
    #[arg(long, value_name = "EMAIL")]
    account: Option<String>,
}

impl IntoRequest for Gate {
    fn into_request(self) -> Result<Request> {
        let Self { tables, measure, allow, consumer, policy } = self;
        Ok(Call::post(&["gate"], api::GateRequest { tables, measure, allow, consumer, policy })
            .view(view::gate)
            .failing_if(|answer| answer["passed"] != true))
    }
}

impl IntoRequest for Exception {
    fn into_request(self) -> Result<Request> {
        let call = match self {
            Self::Grant { fqn, terms: Terms { consumer, reason, expires, account } } => {
                Call::post(&["datasets", &fqn, "exceptions"], api::NewException { consumer, account, reason, expires })
            }
            Self::End { fqn, consumer } => Call::new(Method::DELETE, &["datasets", &fqn, "exceptions", &consumer]),
        };
        Ok(call.view(view::dataset))
    }
}
