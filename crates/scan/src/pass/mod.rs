//! A pass: one parallel read of a table that computes all its metrics.

mod cache;
mod groups;
mod job;
mod record;
mod statistics;
mod totals;

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use cache::Cache;
pub(crate) use cache::{file_digests, read as read_state};
use hallmark_measure::SourceError;
pub(crate) use job::{Job, State};
use rayon::prelude::*;
use statistics::StatisticsEvaluator;

use crate::batch::Batch;
use crate::eval::{Projection, View};
use crate::keys::SpillPool;
use crate::table::{Share, Table, Work};
use crate::{Options, Progress, Result, survey};

/// In a row group with fewer rows, testing every row costs next to nothing, so its statistics are not used.
const TRUSTED_ROWS: u64 = 50_000;

/// What a pass needs beside its table and its jobs.
pub(crate) struct PassContext<'a> {
    pub options: &'a Options,
    pub pool: &'a SpillPool,
    /// The file that caches states between runs.
    pub cache: Option<&'a Path>,
    /// Whether another table of the run has a masked column.
    pub neighbour_masks: bool,
    /// Whether an earlier pass of this run has already decoded the contract's columns.
    pub is_repeat: bool,
    /// How each file is read, if the pass is about only some.
    pub files: Option<&'a [Reading]>,
    /// Says which parts of those files are left unread.
    pub skips: Option<&'a (dyn Fn(&Work) -> bool + Sync)>,
    /// The keys whose searches an earlier run has answered. Their columns count as read.
    pub answered: &'a [&'a hallmark_measure::Key],
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reading {
    Not,
    /// An earlier run has decoded it, so what statistics answer is not decoded.
    Again,
    Whole,
}

struct Pass<'a> {
    table: &'a Table,
    jobs: &'a [Job<'a>],
    setting: &'a PassContext<'a>,
    projection: Projection,
    cache: Option<Cache<'a>>,
    /// For each file, the jobs that have no cached result and so must read it. Most files share one list.
    open: Vec<Arc<[usize]>>,
    is_in_doubt: &'a AtomicBool,
}

/// One worker's states: by job for the whole table, and by file and job for those that will be cached.
struct States {
    whole: Vec<State>,
    apart: BTreeMap<(usize, usize), State>,
    /// By file, for those that have any.
    blank_rows: BTreeMap<usize, u64>,
}

/// Returns each job's final state, or an error for a job whose cells are ambiguous.
pub(crate) fn run(table: &Table, jobs: &[Job], setting: &PassContext) -> Result<Vec<Result<State>>> {
    let progress = setting.options.progress.as_ref();
    // Semicolon files come from locales where 1.234 may mean 1234. It parses either way, so detect formats first.
    if table.files.iter().any(|file| file.contents.delimiter() == Some(b';')) {
        survey::of(table, progress)?;
    }
    let is_in_doubt = AtomicBool::new(false);
    let first = attempt(table, jobs, setting, &is_in_doubt);
    if !is_in_doubt.load(Ordering::Relaxed) {
        return first;
    }
    survey::of(table, progress)?;
    attempt(table, jobs, setting, &is_in_doubt)
}

fn attempt(table: &Table, jobs: &[Job], setting: &PassContext, is_in_doubt: &AtomicBool) -> Result<Vec<Result<State>>> {
    let mut projection = Projection::default();
    table.named.iter().filter(|_| !setting.is_repeat).for_each(|name| projection.add(name));
    setting.answered.iter().for_each(|key| key.visit_fields(&mut |field| projection.add(&field.column)));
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
    let jobs: Vec<_> = jobs.iter().zip(&states).filter(|(_, state)| state.is_ok()).map(|(job, _)| *job).collect();
    // With detected formats, how one file is parsed depends on the other files, so nothing is cached.
    let cache = setting.cache.filter(|_| table.survey.get().is_none());
    let cache = cache.map(|path| Cache::open(path, table, &jobs, &projection, setting));
    let merged = Pass { table, jobs: &jobs, setting, projection, cache, open: Vec::new(), is_in_doubt }.run()?;
    states.iter_mut().flatten().zip(merged).for_each(|(state, merged)| *state = merged);
    Ok(states)
}

impl Pass<'_> {
    fn run(mut self) -> Result<Vec<State>> {
        let (table, mut all) = (self.table, self.start().whole);
        for file in 0..table.files.len() {
            let is_open = |job: &usize| {
                let recalled = self.cache.as_ref().and_then(|cache| cache.get(file, *job));
                recalled.map(|state| all[*job].merge(state)).is_none()
            };
            let pending: Arc<[_]> = (0..self.jobs.len()).filter(is_open).collect();
            self.open.push(self.open.last().filter(|last| **last == pending).unwrap_or(&pending).clone());
        }
        let is_read = |file: usize| match self.setting.files {
            Some(files) => files[file] != Reading::Not,
            None => !self.open[file].is_empty() || !self.was_decoded(file),
        };
        let (is_read, notes): (Vec<_>, _) = ((0..table.files.len()).map(is_read).collect(), table.notes.len());
        let work = table.shares_of(|file| is_read[file], &self.projection.names, rayon::current_num_threads());
        let (progress, read) = (self.setting.options.progress.as_ref(), |states: &mut _, work| self.read(states, work));
        let States { whole, mut apart, blank_rows } =
            fold(table, work, progress, || self.start(), read, States::merge)?;

        all.iter_mut().zip(whole).for_each(|(state, read)| state.merge(read));
        table.has_late_note.fetch_or(table.stored.is_none() && table.notes.len() > notes, Ordering::Relaxed);
        if self.setting.files.is_none() {
            let of_file = |file: usize| {
                let counted = is_read[file].then(|| blank_rows.get(&file).copied().unwrap_or(0));
                self.cache.as_mut().map_or(counted.unwrap_or(0), |cache| cache.blank_rows(file, counted))
            };
            table.blank_rows.store((0..table.files.len()).map(of_file).sum(), Ordering::Relaxed);
        }
        if let Some(mut cache) = self.cache {
            for (file, job) in
                self.open.iter().enumerate().flat_map(|(file, jobs)| jobs.iter().map(move |job| (file, *job)))
            {
                if cache.keeps(file, job) {
                    let state = apart.remove(&(file, job)).unwrap_or_else(|| self.jobs[job].start());
                    cache.note(file, job, &state);
                    all[job].merge(state);
                }
            }
            cache.save();
        }
        Ok(all)
    }

    fn start(&self) -> States {
        States {
            whole: self.jobs.iter().map(Job::start).collect(),
            apart: BTreeMap::new(),
            blank_rows: BTreeMap::new(),
        }
    }

    /// Whether an earlier run has decoded every column of this pass in this very file.
    fn was_decoded(&self, file: usize) -> bool {
        self.setting.files.is_some_and(|files| files[file] == Reading::Again)
            || self.cache.as_ref().is_some_and(|cache| cache.has_decoded(file))
    }

    /// Reads one part. Statistics may answer a job, but only decoding shows that a column's pages are not corrupt.
    fn read(&self, states: &mut States, work: Work) -> Result<()> {
        if self.setting.skips.is_some_and(|skips| skips(&work)) {
            return Ok(());
        }
        let (file, projection, was_decoded) = (work.file, &self.projection, self.was_decoded(work.file));
        let is_trusted = was_decoded
            || work.rows().end - work.rows().start >= self.setting.options.trusted_rows.unwrap_or(TRUSTED_ROWS);
        let (mut unproven, mut needed) = (Vec::new(), vec![!was_decoded; projection.names.len()]);
        for (number, job) in self.open[file].iter().map(|number| (*number, &self.jobs[*number])) {
            let state = self.state(states, file, number);
            match is_trusted.then(|| StatisticsEvaluator { work: &work, projection }.state(job, state)).flatten() {
                Some(proven) => state.merge(proven),
                None => {
                    let mut need = |field: &hallmark_measure::Field| needed[projection.position(&field.column)] = true;
                    job.visit_fields(&mut need);
                    job.shown().iter().for_each(need);
                    unproven.push(number);
                }
            }
        }
        let blank_rows = work.read(&needed, &mut |batch: &Batch| {
            let mut view = View::new(self.table, projection, batch);
            for job in &unproven {
                self.jobs[*job].update(self.state(states, file, *job), &mut view, self.setting.pool)?;
            }
            if view.is_in_doubt && self.table.survey.get().is_none() {
                self.is_in_doubt.store(true, Ordering::Relaxed);
                return Err(SourceError::Unreadable("the table's conventions are in doubt".to_owned()));
            }
            Ok(())
        })?;
        if blank_rows > 0 {
            *states.blank_rows.entry(file).or_default() += blank_rows;
        }
        Ok(())
    }

    fn state<'s>(&self, states: &'s mut States, file: usize, job: usize) -> &'s mut State {
        match self.cache.as_ref().is_some_and(|cache| cache.keeps(file, job)) {
            true => states.apart.entry((file, job)).or_insert_with(|| self.jobs[job].start()),
            false => &mut states.whole[job],
        }
    }
}

impl States {
    fn merge(&mut self, other: Self) {
        self.whole.iter_mut().zip(other.whole).for_each(|(state, other)| state.merge(other));
        other.blank_rows.into_iter().for_each(|(file, count)| *self.blank_rows.entry(file).or_default() += count);
        for (place, other) in other.apart {
            match self.apart.get_mut(&place) {
                Some(state) => state.merge(other),
                None => drop(self.apart.insert(place, other)),
            }
        }
    }
}

/// Reads parts on every core, each with a state of its own, and merges the states.
pub(crate) fn fold<'a, S: Send>(
    table: &Table,
    shares: impl Iterator<Item = Share<'a>> + Send,
    progress: Option<&Progress>,
    start: impl Fn() -> S + Sync,
    read: impl Fn(&mut S, Work<'a>) -> Result<()> + Sync,
    merge: impl Fn(&mut S, S) + Sync,
) -> Result<S> {
    let (done, total) = (AtomicU64::new(0), table.bytes());
    let step = |state: Option<S>, work: Result<Work<'a>>| {
        let (mut state, work) = (state.unwrap_or_else(&start), work?);
        let bytes = work.bytes();
        read(&mut state, work)?;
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
    let share = |state, mut share: Share<'a>| share.try_fold(state, &step);
    let merged: Result<_> = crate::storage::in_threads(&table.path, || {
        shares.par_bridge().try_fold(|| None, share).try_reduce(|| None, combine)
    });
    // A file that is being rewritten also looks corrupt, so check for a change before reporting a read error.
    table.verify_unchanged()?;

    Ok(merged?.unwrap_or_else(start))
}
