//! `hallmark cert`: requests, reviews, ends and imports certifications.

use std::path::PathBuf;

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_service as api;
use reqwest::Method;
use serde::Serialize;
use serde_json::json;

use super::{IntoRequest, ListLimit, Request, pair, read};
use crate::client::Call;
use crate::render::remote::certifications as view;

#[derive(Subcommand)]
pub enum Cert {
    /// List certifications, newest first
    List {
        /// List only this status: draft, pending_review, certified, deprecated or revoked
        #[arg(long)]
        status: Option<String>,
        #[command(flatten)]
        limit: ListLimit,
    },
    /// Show a certification, and what its reviewers are asked
    Show { cert_id: String },
    /// Submit a table for review
    Request(Submission),
    /// Take the next step: recommend, certify or, during a recertification, renew
    Approve(Decision),
    /// Return a request to draft, or fail a recertification
    Reject(Decision),
    /// Renew a certification on current evidence, and reset its next review date
    Renew(Decision),
    /// Take a pending request back to draft
    Withdraw { cert_id: String },
    /// Open a recertification, for example after a source system was replaced
    Review(Reasoned),
    /// Correct a certified table's known limitations or pipeline notes, on the record
    Correct {
        #[command(flatten)]
        why: Reasoned,
        /// The new text
        #[arg(long)]
        known_limitations: Option<String>,
        /// The new text on how the table is produced
        #[arg(long)]
        pipeline_notes: Option<String>,
    },
    /// Revoke at once, and tell every known consumer
    Revoke {
        #[command(flatten)]
        why: Reasoned,
        /// What will be done to fix the table, and by when
        #[arg(long)]
        expected_resolution: Option<String>,
        /// The table to use instead
        #[arg(long, value_name = "FQN")]
        replaced_by: Option<String>,
    },
    /// Deprecate a table; if it has no certification, use `request --status deprecated`
    Deprecate {
        #[command(flatten)]
        why: Reasoned,
        #[arg(long, value_name = "FQN")]
        replaced_by: Option<String>,
    },
    /// Run a query, or compare two, and keep the result as evidence; exits 1 if the two differ
    Exhibit {
        cert_id: String,
        sql: String,
        /// A second query, which should give the same rows
        #[arg(long, value_name = "SQL")]
        compare_with: Option<String>,
        #[arg(long)]
        note: Option<String>,
    },
    /// Show the queries that were kept as evidence
    Exhibits { cert_id: String },
    /// Import certifications and people from CSV: every row, or none
    Import {
        file: PathBuf,
        /// Say what each row would do, and change nothing; exits 1 if a row is faulty
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct Submission {
    #[arg(value_name = "FQN")]
    table_fqn: String,
    /// The status to request: pending_review, draft, deprecated or, for an owner who acts alone, certified
    #[arg(long, default_value = "pending_review")]
    status: String,
    /// How often the table is reviewed: monthly, quarterly, semiannual or yearly (the default)
    #[arg(long, value_name = "FREQUENCY")]
    review_frequency: Option<String>,
    #[arg(long)]
    notes: Option<String>,
    /// The last day on which the certification is valid
    #[arg(long, value_name = "DATE")]
    expiry_date: Option<String>,
    /// How the table is produced
    #[arg(long, value_name = "TEXT")]
    pipeline_notes: Option<String>,
    #[arg(long, value_name = "TEXT")]
    known_limitations: Option<String>,
    /// An ad-hoc table that certifying this one deprecates; may repeat
    #[arg(long, value_name = "FQN")]
    replaces: Option<Vec<String>>,
}

#[derive(Args)]
pub struct Decision {
    cert_id: String,
    #[arg(long = "notes", value_name = "NOTES")]
    reviewer_notes: Option<String>,
    /// An answer to one of the policy's questions; may repeat
    #[arg(long = "answer", value_name = "NAME=TEXT", value_parser = pair)]
    answers: Vec<(String, String)>,
    /// The revision of the certification that you reviewed; the decision is refused if it has changed since
    #[arg(long, value_name = "N")]
    revision: Option<u64>,
    /// The date of the next review, if earlier than the review frequency requires
    #[arg(long, value_name = "DATE")]
    next_review_date: Option<String>,
    #[arg(long, value_name = "DATE")]
    expiry_date: Option<String>,
}

#[derive(Args)]
pub struct Reasoned {
    cert_id: String,
    #[arg(long)]
    reason: String,
}

impl IntoRequest for Cert {
    fn into_request(self) -> Result<Request> {
        let call = match self {
            Self::List { status, limit } => {
                return Ok(Call::get(&["certifications"]).with("status", status).listed(limit, view::list));
            }
            Self::Exhibit { cert_id, sql, compare_with, note } => {
                let call = act(&cert_id, "exhibits", api::NewExhibit { sql, compare_with, note });
                return Ok(call.view(view::exhibit).failing_if(|exhibit| exhibit["matches"] == false));
            }
            Self::Exhibits { cert_id } => {
                return Ok(Call::get(&["certifications", &cert_id, "exhibits"]).view(view::exhibits));
            }
            Self::Import { file, dry_run } => {
                let call = Call::new(Method::POST, &["imports"]).with("dry_run", Some(dry_run)).body(read(&file)?);
                return Ok(call.view(view::import).failing_if(|import| super::source::has_error(&import["rows"])));
            }
            Self::Show { cert_id } => Call::get(&["certifications", &cert_id]),
            Self::Request(submission) => Call::post(&["certifications"], submission.body()),
            Self::Approve(decision) => decision.call("approve"),
            Self::Reject(decision) => decision.call("reject"),
            Self::Renew(decision) => decision.call("renew"),
            Self::Withdraw { cert_id } => act(&cert_id, "withdraw", json!({})),
            Self::Correct { why, known_limitations, pipeline_notes } => {
                act(&why.cert_id, "notes", api::Correction { known_limitations, pipeline_notes, reason: why.reason })
            }
            Self::Review(why) => act(&why.cert_id, "review", api::Reasoned { reason: why.reason }),
            Self::Revoke { why, expected_resolution, replaced_by } => {
                act(&why.cert_id, "revoke", api::Revocation { reason: why.reason, expected_resolution, replaced_by })
            }
            Self::Deprecate { why, replaced_by } => {
                act(&why.cert_id, "deprecate", api::Deprecation { reason: why.reason, replaced_by })
            }
        };
        Ok(call.view(view::certification))
    }
}

impl Submission {
    fn body(self) -> api::NewCertification {
        api::NewCertification {
            table_fqn: self.table_fqn,
            status: Some(self.status),
            review_frequency: self.review_frequency,
            notes: self.notes.map(Some),
            expiry_date: self.expiry_date.map(Some),
            pipeline_notes: self.pipeline_notes.map(Some),
            known_limitations: self.known_limitations.map(Some),
            replaces: self.replaces,
            evidence: None,
        }
    }
}

impl Decision {
    /// `action` is `approve`, `reject` or `renew`.
    fn call(self, action: &str) -> Call {
        let Self { cert_id, reviewer_notes, answers, revision, next_review_date, expiry_date } = self;
        let (answers, action, evidence) = (answers.into_iter().collect(), action.to_owned(), None);
        if action == "renew" {
            return act(
                &cert_id,
                "renew",
                api::Renewal { reviewer_notes, answers, revision, evidence, next_review_date, expiry_date },
            );
        }
        let body = api::Decision {
            cert_id,
            action,
            reviewer_notes,
            answers,
            revision,
            evidence,
            next_review_date,
            expiry_date,
        };
        Call::post(&["certifications", "approve"], body)
    }
}

fn act(cert_id: &str, action: &str, body: impl Serialize) -> Call {
    Call::post(&["certifications", cert_id, action], body)
}
