//! The one pass over a table that serves all its metrics.

mod job;
mod totals;

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use hallmark_measure::SourceError;
pub(crate) use job::{Job, State};
use rayon::prelude::*;

use crate::batch::Batch;
use crate::eval::{Projection, View};
use crate::table::Table;
use crate::{Progress, Result, survey};

/// Gives the final state of each job, or the cause of why its cells have no one meaning.
pub(crate) fn run(table: &Table, jobs: &[Job], progress: Option<&Progress>) -> Result<Vec<Result<State>>> {
    // Files with semicolons come from places where 1.234 may be a thousand and more, and that is not malformed.
    if table.files.iter().any(|file| file.contents.delimiter() == Some(b';')) {
        survey::of(table, progress)?;
    }
    let must_restart = AtomicBool::new(false);
    let first = attempt(table, jobs, progress, &must_restart);
    if !must_restart.load(Ordering::Relaxed) {
        return first;
    }
    survey::of(table, progress)?;
    attempt(table, jobs, progress, &must_restart)
}

fn attempt(
    table: &Table,
    jobs: &[Job],
    progress: Option<&Progress>,
    must_restart: &AtomicBool,
) -> Result<Vec<Result<State>>> {
    let mut projection = Projection::default();
    let mut states: Vec<Result<State>> = Vec::new();
    for job in jobs {
        let mut state = Ok(job.start());
        job.visit_fields(&mut |field| {
            projection.add(&field.column);
            if let Some(Err(ambiguity)) = table.survey.get().map(|survey| survey.note(field, &table.notes)) {
                state = Err(ambiguity);
            }
        });
        job.shown().iter().for_each(|field| projection.add(&field.column));
        states.push(state);
    }
    let live: Vec<_> = jobs.iter().zip(&states).filter(|(_, state)| state.is_ok()).map(|(job, _)| job).collect();
    let update = |states: &mut Vec<State>, batch: &Batch| {
        let mut view = View::new(table, &projection, batch);
        live.iter().zip(states).try_for_each(|(job, state)| job.update(state, &mut view))?;
        if view.is_in_doubt && table.survey.get().is_none() {
            must_restart.store(true, Ordering::Relaxed);
            return Err(SourceError::Unreadable("the table's conventions are in doubt".to_owned()));
        }
        Ok(())
    };
    let merge = |all: &mut Vec<State>, other: Vec<State>| {
        all.iter_mut().zip(other).for_each(|(state, other)| state.merge(other))
    };
    let merged =
        fold(table, &projection.names, progress, || live.iter().map(|job| job.start()).collect(), update, merge)?;
    states.iter_mut().flatten().zip(merged).for_each(|(state, merged)| *state = merged);
    Ok(states)
}

/// Reads the table on every core, each with a state of its own, and merges the states.
pub(crate) fn fold<S: Send>(
    table: &Table,
    columns: &[String],
    progress: Option<&Progress>,
    start: impl Fn() -> S + Sync,
    update: impl Fn(&mut S, &Batch) -> Result<()> + Sync,
    merge: impl Fn(&mut S, S) + Sync,
) -> Result<S> {
    let (done, blank_rows, total) = (AtomicU64::new(0), AtomicU64::new(0), table.bytes());
    let read = |state: Option<S>, work: Result<crate::table::Work>| {
        let (mut state, work) = (state.unwrap_or_else(&start), work?);
        let bytes = work.bytes();
        blank_rows.fetch_add(work.read(&mut |batch| update(&mut state, batch))?, Ordering::Relaxed);
        let done = done.fetch_add(bytes, Ordering::Relaxed).saturating_add(bytes);
        progress.inspect(|progress| progress(&table.path, done.min(total), total));
        Ok(Some(state))
    };
    let combine = |left: Option<S>, right: Option<S>| match (left, right) {
        (Some(mut left), Some(right)) => {
            merge(&mut left, right);
            Ok(Some(left))
        }
        (left, right) => Ok(left.or(right)),
    };
    let merged: Result<_> = table.work(columns).par_bridge().try_fold(|| None, read).try_reduce(|| None, combine);
    // A file that is being rewritten also looks corrupt, and the rewrite is the better explanation.
    table.verify_unchanged()?;
    table.blank_rows.store(blank_rows.into_inner(), Ordering::Relaxed);
    Ok(merged?.unwrap_or_else(start))
}
