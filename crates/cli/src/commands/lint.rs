//! `hallmark lint`: says what is wrong with contracts, without reading any data.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;

use serde_json::json;

use super::check::load_file;
use crate::args::{FormatArg, LimitArgs};
use crate::exit::Exit;
use crate::output;

#[derive(Args)]
pub struct Lint {
    /// The contracts' files
    #[arg(required = true, value_name = "CONTRACT")]
    contracts: Vec<PathBuf>,
    #[command(flatten)]
    limits: LimitArgs,
    #[command(flatten)]
    out: FormatArg,
}

impl Lint {
    pub fn run(self) -> Result<Exit> {
        let (limits, mut errors) = (self.limits.limits()?, Vec::new());
        for path in &self.contracts {
            let file = path.to_string_lossy();
            match load_file(path, &limits) {
                Ok((Ok(_), _)) => {}
                Ok((Err(problem), _)) => {
                    let (line, column) = (problem.line, problem.column);
                    errors.push(json!({"file": file, "line": line, "column": column, "message": problem.message, "hint": problem.hint}));
                }
                Err(cause) => {
                    output::error(&format!("{file} cannot be read: {cause}"));
                    errors.push(json!({"file": file, "message": format!("it cannot be read: {cause}")}));
                }
            }
        }
        self.out.print("", &json!({"errors": errors}))?;
        Ok(Exit::of(errors.is_empty()))
    }
}
