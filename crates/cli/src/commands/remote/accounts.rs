//! `hallmark account`: changes accounts on a running server.

use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_governance::Role;
use hallmark_service as api;
use reqwest::Method;
use serde_json::json;

use super::{IntoRequest, Request};
use crate::client::{Call, non_null};
use crate::commands::user::role;
use crate::render::remote::organisation as view;

#[derive(Subcommand)]
pub enum Account {
    /// List the accounts
    List,
    /// Replace an account's roles, its groups, or both
    #[command(group = clap::ArgGroup::new("change").required(true).multiple(true))]
    Set {
        email: String,
        /// A role for the account; may repeat
        #[arg(long = "role", value_name = "ROLE", group = "change", value_delimiter = ',', value_parser = role())]
        roles: Option<Vec<Role>>,
        /// A group for the account; may repeat. With no name, removes the account from all groups
        #[arg(long = "group", value_name = "NAME", group = "change", value_delimiter = ',', num_args = 0..=1)]
        groups: Option<Vec<String>>,
    },
    /// Disable an account temporarily; it keeps its tables
    Disable { email: String },
    /// Enable a disabled account, with the tokens that it had
    Enable { email: String },
    /// Name a deputy, who decides in a person's place for a period
    Deputy {
        email: String,
        /// The deputy
        #[arg(long, value_name = "EMAIL", required_unless_present = "end", requires = "until")]
        to: Option<String>,
        /// The first day; today by default
        #[arg(long, value_name = "DATE")]
        from: Option<String>,
        /// The last day
        #[arg(long, value_name = "DATE")]
        until: Option<String>,
        /// End the deputy's period now
        #[arg(long, conflicts_with_all = ["to", "from", "until"])]
        end: bool,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Hand a person's tables to a successor
    Reassign {
        email: String,
        #[arg(long, value_name = "EMAIL")]
        to: String,
        #[command(flatten)]
        chosen: Chosen,
    },
    /// Close the account of someone who leaves, and hand their tables and policies to a successor
    Leave {
        email: String,
        /// The successor. Without one, each certified table that the person owns is at risk
        #[arg(long, value_name = "EMAIL")]
        to: Option<String>,
        /// Show what would be handed over, and change nothing
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct Chosen {
    /// Only this table, and not all of the person's; may repeat
    #[arg(long = "table", value_name = "FQN")]
    tables: Vec<String>,
    /// Show which tables that is about, and change nothing
    #[arg(long)]
    dry_run: bool,
}

impl IntoRequest for Account {
    fn into_request(self) -> Result<Request> {
        let change = |email: &str, body| {
            Call::new(Method::PATCH, &["accounts", email]).body(non_null(body).to_string()).view(view::accounts)
        };
        Ok(match self {
            Self::List => Call::get(&["accounts"]).view(view::accounts),
            Self::Set { email, roles, groups } => change(&email, json!({"roles": roles, "groups": groups})),
            Self::Disable { email } => change(&email, json!({"disabled": true})),
            Self::Enable { email } => change(&email, json!({"disabled": false})),
            Self::Deputy { email, to, from, until, end, chosen: Chosen { tables, dry_run } } => {
                let call =
                    Call::post(&["accounts", &email, "deputy"], api::NewDeputy { deputy: to, from, until, tables });
                call.with("dry_run", dry_run.then_some(true)).view(if end { view::no_deputy } else { view::deputy })
            }
            Self::Reassign { email, to, chosen: Chosen { tables, dry_run } } => {
                let call =
                    Call::post(&["accounts", &email, "reassign"], api::Succession { successor: Some(to), tables });
                call.with("dry_run", dry_run.then_some(true)).view(view::handover)
            }
            Self::Leave { email, to, dry_run } => {
                let call =
                    Call::post(&["accounts", &email, "leave"], api::Succession { successor: to, tables: Vec::new() });
                call.with("dry_run", dry_run.then_some(true)).view(view::handover)
            }
        })
    }
}
