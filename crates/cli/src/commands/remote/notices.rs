use anyhow::Result;
use clap::{Args, Subcommand};
use hallmark_service as api;
use serde_json::json;

use super::{Ask, Most, Request};
use crate::client::Call;
use crate::render::remote::messages as view;

#[derive(Args)]
pub struct Inbox {
    /// Only the notices that have not been read
    #[arg(long)]
    unread: bool,
    /// Mark one notice as read or, with no ID, all of them
    #[arg(long, value_name = "ID", conflicts_with = "unread")]
    mark_read: Option<Option<u64>>,
    #[command(flatten)]
    most: Most,
}

#[derive(Args)]
pub struct Tasks {}

#[derive(Subcommand)]
pub enum Outbox {
    /// List the deliveries, newest first
    List(Most),
    /// Try a delivery that failed again now
    Retry { id: String },
}

impl Ask for Inbox {
    fn ask(self) -> Result<Request> {
        Ok(match self.mark_read {
            Some(id) => Call::post(&["inbox", "read"], api::Reading { id })
                .shown(|answer| format!("Marked as read: {}\n", answer["marked"])),
            None => Call::get(&["inbox"]).with("unread", Some(self.unread)).listed(self.most, view::inbox),
        })
    }
}

impl Ask for Tasks {
    fn ask(self) -> Result<Request> {
        Ok(Call::get(&["tasks"]).shown(view::tasks))
    }
}

impl Ask for Outbox {
    fn ask(self) -> Result<Request> {
        Ok(match self {
            Self::List(most) => Call::get(&["outbox"]).listed(most, view::deliveries),
            Self::Retry { id } => Call::post(&["outbox", &id, "retry"], json!({})).shown(view::deliveries),
        })
    }
}
