//! What the Python package shares with the command line, so that both read and say the same.

use std::path::Path;

use hallmark_contract::Report;
use hallmark_measure::Limits;

pub use crate::commands::check::read_contract;
pub use crate::render::{failing_row, html};

/// Each change is `NAME=VALUE`.
pub fn limits(changes: Vec<String>) -> anyhow::Result<Limits> {
    crate::args::LimitArgs { changes }.limits()
}

pub fn plain_text(report: &Report, contract: &Path) -> String {
    anstream::adapter::strip_str(&crate::render::text(report, contract)).to_string()
}
