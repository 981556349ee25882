//! The child process: reads one job from the server on standard input, and writes its answer.
//!
//! Exit 0 comes with the answer as JSON, and exit 1 with the cause of why there is none.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result};
use chrono::{DateTime, Utc};
use hallmark_contract::{ColumnReport, Context, Contract, Draft, Server};
use hallmark_governance::Fqn;
use hallmark_measure::{Limits, Mask, Source, SourceError, Wanted, names};
use hallmark_pushdown::{Database, Name};
use hallmark_scan::{At, Format, Options, Place, commits_since, is_delta, kept_until};
use hallmark_service::{Job, Listed, Measure, Measured, Pinned, Target};
use serde_json::to_string;

use crate::federation::{Federation, Route, connect};
use crate::folders::{database_url, place_of, root};
use crate::{Exit, interrupt, output};

pub fn run() -> Result<Exit> {
    interrupt::ignore();
    let mut line = String::new();
    std::io::stdin().read_line(&mut line)?;
    let (job, limits): (Job, Limits) = serde_json::from_str(&line)?;
    std::thread::spawn(|| {
        let _ = std::io::copy(&mut std::io::stdin(), &mut std::io::sink());
        interrupt::exit();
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
        Job::Snapshot(job) => {
            let (contract, mut source) = open(&job, limits)?;
            to_string(&hallmark_contract::snapshots(&contract, &mut source, job.position, job.now)?)?
        }
        Job::Pin { target, contract, version } => to_string(&pin(target, contract, version, limits)?)?,
        Job::Columns { target } => {
            let table = only(&target, At::Latest, Options { limits, ..Options::default() }).open(&wanted(&target))?;
            to_string(&ColumnReport::of_table(&table))?
        }
        Job::Profile { target, now, mask } => to_string(&profile(target, now, &mask, limits)?)?,
        Job::Versions { target, since } => to_string(&versions(&target, since, limits)?)?,
        Job::Tags { source, names } => to_string(&confined(&source, limits, false)?.tagged(&names)?)?,
        Job::Retag { source, changes, is_dry_run } => {
            let mut database = confined(&source, limits, !is_dry_run)?;
            to_string(&changes.iter().map(|change| database.retag(change)).collect::<Vec<_>>())?
        }
        #[cfg(feature = "sql")]
        Job::Tables { sql } => to_string(&hallmark_query::WithSql::tables_in(&sql)?)?,
        #[cfg(feature = "sql")]
        Job::Query { sql, tables, now } => to_string(&super::query::for_server(&sql, tables, now, limits)?)?,
        #[cfg(not(feature = "sql"))]
        Job::Tables { .. } | Job::Query { .. } => anyhow::bail!("this Hallmark was built without SQL"),
    })
}

/// A run's contract, and the source of its tables.
fn open(job: &Measure, limits: Limits) -> Result<(Contract, Federation)> {
    let (contract, target, sources) =
        (Contract::load(&job.contract, &limits)?, job.target.clone(), job.sources.clone());
    let (own_name, now) = (contract.tables[job.position].physical_name.clone(), job.now);
    let (at, then) = job.version.map_or_else(Default::default, |version| (At::Version(version), At::Time(now)));
    // The contract's `servers` are never looked at: its other tables are this one's neighbours, or are named in full.
    let router = move |wanted: &Wanted| {
        if wanted.name == own_name {
            return vec![route(&target, at, true)];
        }
        let at = |source: &Path, schema: &str, table: &str| {
            let table = Listed { schema: schema.to_owned(), table: table.to_owned() };
            route(&Target { source: source.to_owned(), table }, then, false)
        };
        let in_schema = wanted.name.split_once('.').map(|(schema, table)| at(&target.source, schema, table));
        let in_source = wanted.name.parse::<Fqn>().ok().and_then(|fqn| {
            let (_, source) = sources.iter().find(|(name, _)| names::fold(name) == names::fold(&fqn.source))?;
            Some(at(source, &fqn.schema, &fqn.table))
        });
        [at(&target.source, &target.table.schema, &wanted.name)].into_iter().chain(in_schema).chain(in_source).collect()
    };
    let limits = Limits { keys_mib: limits.keys_mib.min(limits.run_mib / 4), ..limits };
    let mut source =
        Federation::new(Box::new(router), Options { state: job.state.clone(), ..digesting(limits) }, true, now);
    let attested = job.attested.clone();
    source.is_attested = Box::new(move |url| attested.iter().any(|source| source.as_os_str() == url));
    Ok((contract, source))
}

fn measure(job: Measure, limits: Limits) -> Result<Measured> {
    let ((contract, mut source), now) = (open(&job, limits)?, job.now);
    let (history, only, days_off) = (Some(&job.history[..]), Some(job.position), job.days_off.as_ref());
    let context = Context { now, history, only, days_off, anomaly_tolerance: job.anomaly_tolerance };
    let path = database_url(&job.target.source).is_none().then(|| within_source(&job.target).ok()).flatten();
    let report = hallmark_contract::check(&contract, &mut source, context).report;
    let path = path.map(|path| path.to_string_lossy().into_owned());
    Ok(Measured { report, path: path.or(source.found.take().map(|own| format!("{}.{}", own.schema, own.table))) })
}

fn pin(target: Target, contract: Option<(String, usize)>, version: Option<u64>, limits: Limits) -> Result<Pinned> {
    let wanted = match contract {
        Some((text, position)) => Contract::load(&text, &limits)?.tables[position].wanted(),
        None => wanted(&target),
    };
    let place = database_url(&target.source).is_none().then(|| place_of(&target)).transpose()?;
    let has_versions = place.as_ref().is_none_or(|place| is_delta(&place.path));
    anyhow::ensure!(version.is_none() || has_versions, "it is not a Delta table, so it has no versions");
    let table = only(&target, version.map(At::Version).unwrap_or_default(), digesting(limits)).open(&wanted)?;
    let kept_until = match (version, place) {
        (Some(version), Some(place)) => {
            kept_until(&place.path, version, &Options { within: place.within, ..digesting(limits) })?
        }
        (Some(version), None) => {
            in_database(&target, limits).and_then(|(mut database, name)| database.kept_until(&name, version))?
        }
        (None, _) => None,
    };
    Ok(Pinned { snapshot: table.snapshot.context("the table has no digest")?, version: table.version, kept_until })
}

fn profile(target: Target, now: DateTime<Utc>, mask: &Mask, limits: Limits) -> Result<String> {
    // Within its source, since the server's own folders and hosts are nothing to those who read the contract.
    let server = match database_url(&target.source) {
        Some(_) => Server { path: None, ..super::init::remote_server("", None) },
        None => super::init::local_server(&within_source(&target)?, Format::of_table(&place_of(&target)?.path)?),
    };
    let (mut source, tables) =
        (only(&target, At::Latest, Options { limits, ..Options::default() }), [target.table.table]);
    Ok(hallmark_contract::draft(&mut source, &Draft { name: &tables[0], tables: &tables, server: &server, now, mask })?)
}

/// Those after `since` and the last one before, oldest first.
fn versions(target: &Target, since: DateTime<Utc>, limits: Limits) -> Result<Vec<(DateTime<Utc>, u64)>> {
    if database_url(&target.source).is_none() {
        return Ok(commits_since(&place_of(target)?.path, since)?
            .iter()
            .rev()
            .map(|own| (own.at, own.version))
            .collect());
    }
    let (mut database, name) = in_database(target, limits)?;
    let commits = database.readable_history(&name, since)?.context("its database tells no Delta versions of it")?;
    Ok(commits.iter().rev().map(|own| (own.at, own.version)).collect())
}

/// A source of this one table, by whatever name. It is for jobs that give no verdict, and so need no attestation.
fn only(target: &Target, at: At, options: Options) -> Federation {
    let target = target.clone();
    let mut source =
        Federation::new(Box::new(move |_| vec![route(&target, at, true)]), options, true, DateTime::UNIX_EPOCH);
    source.is_attested = Box::new(|_| true);
    source
}

fn route(target: &Target, at: At, is_own: bool) -> Result<Route, SourceError> {
    if let Some(url) = database_url(&target.source) {
        let Listed { schema, table } = target.table.clone();
        return Ok(Route::Database { url: url.to_owned(), home: Some(schema), name: table, at, is_own });
    }
    let place = place_of(target)?;
    Ok(Route::Files(if let At::Time(then) = at { as_it_was(place, then)? } else { Place { at, ..place } }))
}

fn in_database(target: &Target, limits: Limits) -> Result<(Database, Name), SourceError> {
    let mut database = confined(&target.source, limits, false)?;
    database.find(&target.table.schema, &target.table.table).map(|name| (database, name))
}

fn confined(source: &Path, limits: Limits, writes: bool) -> Result<Database, SourceError> {
    connect(
        &source.to_string_lossy(),
        hallmark_pushdown::Options { writes, ..hallmark_pushdown::Options::confined(limits) },
    )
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

fn within_source(target: &Target) -> Result<PathBuf> {
    Ok(place_of(target)?.path.strip_prefix(root(&target.source)?)?.to_owned())
}

fn wanted(target: &Target) -> Wanted {
    Wanted { name: target.table.table.clone(), ..Wanted::default() }
}

fn digesting(limits: Limits) -> Options {
    Options { limits, digests: true, ..Options::default() }
}
