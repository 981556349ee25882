//! What the worker does for each kind of job.

use std::path::PathBuf;

use chrono::{DateTime, Utc};
use hallmark_contract::draft::{Draft, draft};
use hallmark_contract::{ColumnReport, Context, Contract, Server};
use hallmark_governance::Fqn;
use hallmark_measure::{At, Commit, Limits, Mask, Source, SourceError, TableName, TableRequest};
use hallmark_pushdown::Database;
use hallmark_scan::{Format, Options, Place};
use hallmark_text::names;
use hallmark_warehouse::{Certified, DatabaseSpec, Job, Measure, Measured, Pinned, Target};
use serde_json::to_string;

use super::tags;
use crate::discovery::place_of;
use crate::draft::contract_server;
use crate::federation::Route;
use crate::spec::{connect, root};
use crate::{Federation, Result, SourceSpec, failure};

/// The job's answer, as JSON.
pub(super) fn answer(job: Job, limits: Limits) -> Result<String> {
    let json = match job {
        Job::Measure(job) => to_string(&measure(&job, limits)?),
        Job::Snapshot(job) => {
            let (contract, mut source) = open(&job, limits)?;
            to_string(&hallmark_contract::snapshots(&contract, &mut source, job.position, job.now)?)
        }
        Job::Pin { target, contract, version } => to_string(&pin(&target, contract, version, limits)?),
        Job::Keep { target, version, digest, folder } => {
            let place = Place { at: version.map(At::Version).unwrap_or_default(), ..place_of(&target)? };
            to_string(&hallmark_scan::copy_snapshot(&place, &digest, &folder, &digesting(limits))?)
        }
        Job::Diff { target, since, contract, mask } => to_string(&diff(&target, since, contract, &mask, limits)?),
        Job::Columns { target } => {
            let table = only(&target, At::Latest, Options { limits, ..Options::default() }).open(&wanted(&target))?;
            to_string(&ColumnReport::of_table(&table))
        }
        Job::Profile { target, now, mask } => to_string(&profile(target, now, &mask, limits)?),
        Job::Survey { source, step } => return crate::survey::answer(&source, step, limits, true),
        Job::Versions { target, since } => {
            let commits = commits(&target, since, limits)?;
            to_string(&commits.iter().rev().map(|commit| (commit.at, commit.version)).collect::<Vec<_>>())
        }
        Job::Rewrite { target, since, after, last } => {
            let mut changes = commits(&target, since, limits)?;
            changes.retain(|commit| commit.changes_rows && commit.version <= last);
            let (new, old): (Vec<Commit>, Vec<_>) = changes.into_iter().partition(|commit| commit.version > after);
            let is_usual = old.first().is_some_and(|commit| commit.rewrites_rows);
            to_string(&new.iter().find(|commit| commit.rewrites_rows && !is_usual).map(|commit| commit.version))
        }
        Job::Tags { source, names } => to_string(&tags::read(&source, &names, limits)?),
        Job::Retag { source, changes, is_dry_run } => to_string(&tags::write(&source, &changes, is_dry_run, limits)?),
        #[cfg(feature = "sql")]
        Job::Tables { sql } => to_string(&hallmark_query::WithSql::tables_in(&sql)?),
        #[cfg(feature = "sql")]
        Job::Query { sql, tables, now } => to_string(&crate::query::for_server(&sql, tables, now, limits)?),
        #[cfg(not(feature = "sql"))]
        Job::Tables { .. } | Job::Query { .. } => {
            return Err(SourceError::Unsupported("this Hallmark was built without SQL".to_owned()));
        }
    };
    json.map_err(failure)
}

/// A run's contract, and the source of its tables.
fn open(job: &Measure, limits: Limits) -> Result<(Contract, Federation)> {
    let contract = Contract::load(&job.contract, &limits).map_err(failure)?;
    let (target, sources, attested) = (job.target.clone(), job.sources.clone(), job.attested.clone());
    let (name, scopes) = (contract.tables[job.position].physical_name.clone(), job.scopes.clone());
    let (at, then) = job.version.map_or_else(Default::default, |version| (At::Version(version), At::Time(job.now)));
    // The contract's `servers` are never used: its other tables are in the same source, or are named in full.
    let router = move |wanted: &TableRequest| {
        if wanted.name == name {
            return vec![route(&target, at, true)];
        }
        let at = |source: &SourceSpec, schema: &str, table: &str| {
            let parts = [schema, table].map(names::fold);
            let covering = scopes.iter().filter(|scope| scope.source == *source && parts.starts_with(&scope.name));
            if covering
                .max_by_key(|scope| (scope.name.len(), !scope.is_readable))
                .is_some_and(|scope| !scope.is_readable)
            {
                return Err(SourceError::Denied(format!(
                    "the rules may not read `{}`, since not every reader of this table may see it",
                    wanted.name
                )));
            }
            let table = TableName { schema: schema.to_owned(), table: table.to_owned() };
            route(&Target { source: source.clone(), table }, then, false)
        };
        let in_schema = wanted.name.split_once('.').map(|(schema, table)| at(&target.source, schema, table));
        let in_source = wanted.name.parse::<Fqn>().ok().and_then(|fqn| {
            let (_, source) = sources.iter().find(|(name, _)| names::fold(name) == names::fold(&fqn.source))?;
            Some(at(source, &fqn.schema, &fqn.table))
        });
        [at(&target.source, &target.table.schema, &wanted.name)].into_iter().chain(in_schema).chain(in_source).collect()
    };
    let limits = Limits { keys_mib: limits.keys_mib.min(limits.run_mib / 4), ..limits };
    let options = Options { state: job.state.clone(), ..digesting(limits) };
    let mut source = Federation::new(Box::new(router), options, true, job.now);
    source.is_attested = Box::new(move |spec| attested.iter().any(|source| source.database() == Some(spec)));
    Ok((contract, source))
}

fn measure(job: &Measure, limits: Limits) -> Result<Measured> {
    let (contract, mut source) = open(job, limits)?;
    let (history, only, days_off) = (Some(&job.history[..]), Some(job.position), job.days_off.as_ref());
    let context = Context {
        now: job.now,
        history,
        only,
        days_off,
        anomaly_tolerance: job.anomaly_tolerance,
        zone: job.zone,
        holidays: &job.holidays,
        dismissed: &job.dismissed,
        // A replay would explain the same failure once for each version.
        explain_seconds: if job.version.is_some() { 0 } else { limits.explain_seconds },
    };
    let path = path_in_source(&job.target).ok().map(|path| path.to_string_lossy().into_owned());
    let hallmark_contract::Checked { report, observations, .. } =
        hallmark_contract::check(&contract, &mut source, context);
    Ok(Measured {
        report,
        observations,
        path: path.or(source.found.map(|name| format!("{}.{}", name.schema, name.table))),
    })
}

fn pin(target: &Target, contract: Option<(String, usize)>, version: Option<u64>, limits: Limits) -> Result<Pinned> {
    let wanted = match contract {
        Some((text, position)) => Contract::load(&text, &limits).map_err(failure)?.tables[position].wanted(),
        None => wanted(target),
    };
    if version.is_some() && target.source.database().is_none() && Format::with_log(&place_of(target)?.path).is_none() {
        return Err(SourceError::Unsupported(
            "it is not a Delta table or an Iceberg table, so it has no versions".to_owned(),
        ));
    }
    let table = only(target, version.map(At::Version).unwrap_or_default(), digesting(limits)).open(&wanted)?;
    let kept_until = match (version, target.source.database()) {
        (None, _) => None,
        (Some(version), Some(spec)) => {
            let (mut database, name) = in_database(spec, &target.table, limits)?;
            database.kept_until(&name, version)?
        }
        (Some(version), None) => {
            let Place { path, within, .. } = place_of(target)?;
            Format::of_table(&path)?.kept_until(&path, version, &Options { within, ..digesting(limits) })?
        }
    };
    Ok(Pinned {
        snapshot: table.snapshot.ok_or_else(|| failure("the table has no digest"))?,
        version: table.version,
        kept_until,
    })
}

fn diff(
    target: &Target,
    since: Certified,
    contract: Option<(String, usize)>,
    mask: &Mask,
    limits: Limits,
) -> Result<hallmark_contract::Diff> {
    let load = |(text, position): (String, usize)| {
        Contract::load(&text, &limits).map(|mut contract| contract.tables.swap_remove(position)).map_err(failure)
    };
    let table = contract.map(load).transpose()?.unwrap_or_default();
    let before = match since {
        Certified::Copy(path) => Route::Files(Place::at(path)),
        Certified::Version(version, digest) if pin(target, None, Some(version), limits)?.snapshot.digest == digest => {
            route(target, At::Version(version), true)?
        }
        Certified::Version(version, _) => {
            return Err(failure(format!("the table has been replaced, and version {version} now holds other data")));
        }
    };
    let options = Options { limits, ..Options::default() };
    crate::diff::of_routes(
        [before, route(target, At::Latest, true)?],
        &table.wanted(),
        &table.primary_key(),
        mask,
        options,
        true,
    )
}

fn profile(target: Target, now: DateTime<Utc>, mask: &Mask, limits: Limits) -> Result<String> {
    // The path is relative to the source, since the server's folders and hosts mean nothing to a contract's readers.
    let server = match target.source.database() {
        Some(_) => Server { path: None, ..contract_server(&target.source, None) },
        None => contract_server(
            &SourceSpec::Files(path_in_source(&target)?),
            Some(Format::of_table(&place_of(&target)?.path)?),
        ),
    };
    let (mut source, tables) =
        (only(&target, At::Latest, Options { limits, ..Options::default() }), [target.table.table]);
    Ok(draft(&mut source, &Draft { name: &tables[0], server: Some(&server), mask, home: "" }, &tables, now)?.0)
}

/// The commits after `since` and the last one before it, newest first.
fn commits(target: &Target, since: DateTime<Utc>, limits: Limits) -> Result<Vec<Commit>> {
    let unversioned = |cause: &str| SourceError::Unsupported(cause.to_owned());
    let Some(spec) = target.source.database() else {
        let path = place_of(target)?.path;
        let format = Format::with_log(&path).ok_or_else(|| {
            unversioned("it is not a Delta table or an Iceberg table, so it has no log and no versions")
        })?;
        return format.commits_since(&path, since);
    };
    let (mut database, name) = in_database(spec, &target.table, limits)?;
    database.readable_history(&name, since)?.ok_or_else(|| unversioned("its database gives no earlier versions of it"))
}

/// A source of this one table, under any name. It is for jobs that give no verdict, and so need no attestation.
fn only(target: &Target, at: At, options: Options) -> Federation {
    let target = target.clone();
    Federation::new(Box::new(move |_| vec![route(&target, at, true)]), options, true, DateTime::UNIX_EPOCH)
        .attested(true)
}

fn route(target: &Target, at: At, is_primary: bool) -> Result<Route> {
    if let Some(spec) = target.source.database() {
        let TableName { schema, table } = target.table.clone();
        return Ok(Route::Database { spec: spec.clone(), home: Some(schema), name: table, at, is_primary });
    }
    let place = place_of(target)?;
    Ok(Route::Files(if let At::Time(then) = at { as_it_was(place, then)? } else { Place { at, ..place } }))
}

fn in_database(spec: &DatabaseSpec, name: &TableName, limits: Limits) -> Result<(Database, TableName)> {
    let mut database = connect(spec, hallmark_pushdown::Options::confined(limits))?;
    database.find(&name.schema, &name.table).map(|name| (database, name))
}

/// Pins another table of a replayed run to the time `then`. A table without versions is read as it is now.
fn as_it_was(place: Place, then: DateTime<Utc>) -> Result<Place> {
    let Some(format) = Format::with_log(&place.path) else { return Ok(place) };
    let commit = format.commits_since(&place.path, then)?.pop().filter(|commit| commit.at <= then);
    let commit =
        commit.ok_or_else(|| failure(format!("the log of {} does not go back to {then}", place.path.display())))?;
    Ok(Place { at: At::Version(commit.version), ..place })
}

fn path_in_source(target: &Target) -> Result<PathBuf> {
    Ok(place_of(target)?.path.strip_prefix(root(&target.source)?).map_err(failure)?.to_owned())
}

fn wanted(target: &Target) -> TableRequest {
    TableRequest { name: target.table.table.clone(), ..TableRequest::default() }
}

fn digesting(limits: Limits) -> Options {
    Options { limits, digests: true, ..Options::default() }
}
