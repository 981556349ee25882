//! `hallmark lint`: says what is wrong with contracts, without reading any data.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use super::check::load_contract;
use crate::args::LimitArgs;
use crate::exit::Exit;
use crate::output;

#[derive(Args)]
pub struct Lint {
    #[arg(required = true, value_name = "CONTRACT")]
    contracts: Vec<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
}

impl Lint {
    pub fn run(self) -> Result<Exit> {
        let limits = self.limits.limits()?;
        let is_faulty = |path: &&PathBuf| {
            let loaded = load_contract(path, &limits).inspect_err(|error| output::error(&format!("{error:#}")));
            !matches!(loaded, Ok(Some(_)))
        };
        Ok(Exit::of(self.contracts.iter().filter(is_faulty).count() == 0))
    }
}
