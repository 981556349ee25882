//! `hallmark store`: moves a server's state from SQLite to PostgreSQL.

use anyhow::Result;
use chrono::Utc;
use clap::Subcommand;
use hallmark_service::Home;

use super::backup::refused;
use crate::args::{FormatArg, HomeArg};
use crate::exit::Exit;
use crate::{output, server};

#[derive(Subcommand)]
pub enum Store {
    /// Move a stopped server's SQLite database into the PostgreSQL that `store` names in hallmark.toml
    Move {
        #[command(flatten)]
        home: HomeArg,
    },
}

impl Store {
    pub fn run(self, out: FormatArg) -> Result<Exit> {
        let Self::Move { home: HomeArg { folder } } = self;
        let config = server::load_config(&folder)?;
        let audit =
            server::block_on(async { Ok(hallmark_service::move_to_store(&folder, &config, Utc::now()).await?) })?;
        if !audit.passed {
            let outcome = if Home::awaits_move(&folder, &config) {
                "nothing was moved"
            } else {
                "hallmark.db.moved has it as it was"
            };
            return refused(out, &audit, &format!("the database is not as it was signed; {outcome}"));
        }
        out.print(&format!("Moved a log of {} entries to PostgreSQL, and checked it there.\n", audit.entries), &audit)?;
        output::note("hallmark.db.moved is no longer used, and may be deleted");
        Ok(Exit::Passed)
    }
}
