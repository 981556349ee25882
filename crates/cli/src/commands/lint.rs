//! `hallmark lint`: says what is wrong with contracts, without reading any data.

use std::path::PathBuf;

use anyhow::Result;
use clap::Args;
use hallmark_contract::Contract;
use serde_json::json;

use super::check::read_contract;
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
            let (file, mut linked) =
                (path.to_string_lossy(), |file: &str| read_contract(&path.with_file_name(file), &limits));
            match read_contract(path, &limits).map(|text| (Contract::load_linked(&text, &limits, &mut linked), text)) {
                Ok((Ok(_), _)) => {}
                Ok((Err(problem), text)) => {
                    anstream::eprintln!("{}", problem.render(&file, &text, true));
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
