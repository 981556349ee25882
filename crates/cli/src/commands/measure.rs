//! Reads one job from the server on standard input, and writes its report.

use anyhow::Result;
use hallmark_contract::{Context, Contract};
use hallmark_measure::{SourceError, Wanted};
use hallmark_scan::{Options, Place};
use hallmark_service::Job;

use crate::folders::{confined, locate};
use crate::{Exit, data, output};

pub fn run() -> Result<Exit> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line)?;
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(Exit::CouldNotRun as i32);
    });
    #[cfg(unix)]
    {
        let (_, most) = rlimit::Resource::DATA.get()?;
        rlimit::Resource::DATA.set(most.min(hallmark_measure::Limits::bytes(job.limits.run_mib) as u64), most)?;
        rlimit::Resource::CORE.set(0, 0)?;
    }

    let contract = Contract::load(&job.contract, &job.limits)?;
    let (own_name, source, table) =
        (contract.tables[job.position].physical_name.clone(), job.source.clone(), job.table);
    // The contract's `servers` are never looked at: its other tables are this one's neighbours.
    let locator = move |wanted: &Wanted| {
        let found = match wanted.name.split_once('.') {
            _ if wanted.name == own_name => locate(&source, &table.schema, &table.table),
            Some((schema, name)) => {
                locate(&source, &table.schema, &wanted.name).or_else(|_: SourceError| locate(&source, schema, name))
            }
            None => locate(&source, &table.schema, &wanted.name),
        };
        found.map(Place::at)
    };
    let options = Options { limits: job.limits, digests: true, ..confined(&job.source) };
    let mut source = data::source(Box::new(locator), options, job.now);
    let context = Context { history: Some(&job.history), only: Some(job.position), ..Context::at(job.now) };
    output::document(&serde_json::to_string(&hallmark_contract::check(&contract, source.as_mut(), context).report)?)?;
    Ok(Exit::Passed)
}
