//! The child process: reads one job from the server on standard input, and writes its answer.
//!
//! Exit 0 comes with the answer as JSON, and exit 1 with the cause of why there is none.

use anyhow::{Context as _, Result};
use chrono::{DateTime, Utc};
use hallmark_contract::{ColumnReport, Context, Contract, Draft};
use hallmark_measure::{Limits, Source, SourceError, Wanted};
use hallmark_scan::{At, Files, Format, Options, Place, commits_since, is_delta, kept_until};
use hallmark_service::{Job, Measure, Measured, Pinned, Target};
use serde_json::to_string;

use crate::folders::{confined, locate, path_of};
use crate::{Exit, data, output};

pub fn run() -> Result<Exit> {
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let (job, limits): (Job, Limits) = serde_json::from_str(&line)?;
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        std::process::exit(Exit::CouldNotRun as i32);
    });
    #[cfg(unix)]
    {
        let (_, most) = rlimit::Resource::DATA.get()?;
        rlimit::Resource::DATA.set(most.min(Limits::bytes(limits.run_mib) as u64), most)?;
        rlimit::Resource::CORE.set(0, 0)?;
    }
    let (exit, text) =
        answer(job, limits).map_or_else(|cause| (Exit::Failed, cause.to_string()), |json| (Exit::Passed, json));
    output::document(&text)?;
    Ok(exit)
}

pub fn answer(job: Job, limits: Limits) -> Result<String> {
    Ok(match job {
        Job::Measure(job) => to_string(&measure(*job, limits)?)?,
        Job::Snapshot { target, contract, position } => {
            to_string(&pin(target, Some((contract, position)), None, limits)?.snapshot.digest)?
        }
        Job::Pin { target, contract, version } => to_string(&pin(target, contract, version, limits)?)?,
        Job::Columns { target } => {
            let (wanted, options) = (
                Wanted { name: target.table.table.clone(), ..Wanted::default() },
                Options { limits, ..confined(&target.source) },
            );
            let table = Files::new(Box::new(move |_| path_of(&target).map(Place::at)), options).open(&wanted)?;
            to_string(&table.columns.iter().map(ColumnReport::from).collect::<Vec<_>>())?
        }
        Job::Profile { target, now } => to_string(&profile(target, now, limits)?)?,
        Job::Versions { target, since } => {
            let commits = commits_since(&path_of(&target)?, since)?;
            to_string(&commits.iter().rev().map(|commit| (commit.at, commit.version)).collect::<Vec<_>>())?
        }
        #[cfg(feature = "sql")]
        Job::Tables { sql } => to_string(&hallmark_query::WithSql::tables_in(&sql)?)?,
        #[cfg(feature = "sql")]
        Job::Query { sql, tables, now } => to_string(&super::query::for_server(&sql, tables, now, limits)?)?,
        #[cfg(not(feature = "sql"))]
        Job::Tables { .. } | Job::Query { .. } => anyhow::bail!("this Hallmark was built without SQL"),
    })
}

fn measure(job: Measure, limits: Limits) -> Result<Measured> {
    let (contract, target, version, now) =
        (Contract::load(&job.contract, &limits)?, job.target.clone(), job.version, job.now);
    let own_name = contract.tables[job.position].physical_name.clone();
    // The contract's `servers` are never looked at: its other tables are this one's neighbours.
    let locator = move |wanted: &Wanted| {
        if wanted.name == own_name {
            return Ok(Place { at: version.map(At::Version).unwrap_or_default(), ..Place::at(path_of(&target)?) });
        }
        let beside = locate(&target.source, &target.table.schema, &wanted.name);
        let place = Place::at(match wanted.name.split_once('.') {
            Some((schema, name)) => beside.or_else(|_| locate(&target.source, schema, name))?,
            None => beside?,
        });
        if version.is_some() { as_it_was(place, now) } else { Ok(place) }
    };
    let limits = Limits { keys_mib: limits.keys_mib.min(limits.run_mib / 4), ..limits };
    let options = Options { state: job.state.clone(), ..digesting(&job.target, limits) };
    let mut source = data::source(Box::new(locator), options, now);
    let (history, only, days_off) = (Some(&job.history[..]), Some(job.position), job.days_off.as_ref());
    let context = Context { now, history, only, days_off, anomaly_tolerance: job.anomaly_tolerance };
    let path = path_of(&job.target)
        .ok()
        .and_then(|path| Some(path.strip_prefix(&job.target.source).ok()?.to_string_lossy().into_owned()));
    Ok(Measured { report: hallmark_contract::check(&contract, source.as_mut(), context).report, path })
}

fn pin(target: Target, contract: Option<(String, usize)>, version: Option<u64>, limits: Limits) -> Result<Pinned> {
    let wanted = match contract {
        Some((text, position)) => Contract::load(&text, &limits)?.tables[position].wanted(),
        None => Wanted { name: target.table.table.clone(), ..Wanted::default() },
    };
    let (path, options) = (path_of(&target)?, digesting(&target, limits));
    anyhow::ensure!(version.is_none() || is_delta(&path), "it is not a Delta table, so it has no versions");
    let place = Place { at: version.map(At::Version).unwrap_or_default(), ..Place::at(&path) };
    let table = Files::new(Box::new(move |_| Ok(place.clone())), options.clone()).open(&wanted)?;
    let kept_until = version.map(|version| kept_until(&path, version, &options)).transpose()?.flatten();
    Ok(Pinned { snapshot: table.snapshot.context("the table has no digest")?, version: table.version, kept_until })
}

fn profile(target: Target, now: DateTime<Utc>, limits: Limits) -> Result<String> {
    let (path, tables) = (path_of(&target)?, [target.table.table.clone()]);
    // Within its source, since the server's own folders are nothing to those who read the contract.
    let server = super::init::local_server(path.strip_prefix(&target.source)?, Format::of_table(&path)?);
    let mut files = Files::new(Box::new(move |_| Ok(Place::at(&path))), Options { limits, ..confined(&target.source) });
    Ok(hallmark_contract::draft(&mut files, &Draft { name: &tables[0], tables: &tables, server: &server, now })?)
}

/// A neighbour in a replay. Only a Delta table has a past; any other is read as it is now.
fn as_it_was(place: Place, then: DateTime<Utc>) -> Result<Place, SourceError> {
    if !is_delta(&place.path) {
        return Ok(place);
    }
    let commit = commits_since(&place.path, then)?.pop().filter(|commit| commit.at <= then);
    let too_early =
        || SourceError::Unreadable(format!("the log of {} does not go back to {then}", place.path.display()));
    Ok(Place { at: At::Version(commit.ok_or_else(too_early)?.version), ..place })
}

fn digesting(target: &Target, limits: Limits) -> Options {
    Options { limits, digests: true, ..confined(&target.source) }
}
