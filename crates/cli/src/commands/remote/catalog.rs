//! `hallmark catalog` and `hallmark dashboards`.

use anyhow::Result;
use clap::{Args, Subcommand};
use serde_json::json;

use super::{IntoRequest, Request};
use crate::client::Call;
use crate::render::remote::catalogs as view;

#[derive(Subcommand)]
pub enum Catalog {
    /// List the catalogs and dashboard tools, each with its latest sync
    List,
    /// Read a catalog now, and write each badge that it does not show; exits 1 if a write fails
    Sync {
        name: String,
        /// Only say what would change, and which connections belong to no source
        #[arg(long)]
        dry_run: bool,
    },
    /// Give each table the catalog's owner and domain, where it has none
    Import {
        name: String,
        /// Only say what each table would get
        #[arg(long)]
        dry_run: bool,
    },
}

#[derive(Args)]
pub struct Dashboards {
    /// Words that must each be in the title, an owner's email or a table's name
    words: Vec<String>,
}

impl IntoRequest for Catalog {
    fn into_request(self) -> Result<Request> {
        let act = |name: &str, action, dry_run| {
            Call::post(&["catalogs", name, action], json!({})).with("dry_run", Some(dry_run))
        };
        Ok(match self {
            Self::List => Call::get(&["catalogs"]).view(view::catalogs),
            Self::Sync { name, dry_run } => {
                act(&name, "sync", dry_run).view(view::sync).failing_if(|answer| answer["error"].is_string())
            }
            Self::Import { name, dry_run } => act(&name, "import", dry_run).view(view::import),
        })
    }
}

impl IntoRequest for Dashboards {
    fn into_request(self) -> Result<Request> {
        Ok(Call::get(&["dashboards"]).with("search", Some(self.words.join(" "))).view(view::dashboards))
    }
}
