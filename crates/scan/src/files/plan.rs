//! Turns requests into the jobs of each table's pass.

use std::cmp::Ordering;
use std::collections::{BTreeMap, HashMap, HashSet};

use hallmark_measure::{Field, Key, Metric, Request, TableId};

use crate::keys::Sieve;
use crate::pass::Job;

/// A job's table, and its position among that table's jobs.
pub(super) type Slot = (usize, usize);
/// A table's position, and the parts of one of its keys.
type KeyParts<'a> = (usize, &'a [Field]);

#[derive(Default)]
pub(super) struct Plan<'a> {
    /// By the position of each table that needs a pass.
    pub tables: BTreeMap<usize, TablePlan<'a>>,
    /// For each job that collects a child table's keys to find orphans, the job that collects the parent's keys.
    pub parents: HashMap<Slot, Slot>,
    /// The jobs that collect all values of a key, by the table and the key's parts.
    keys: HashMap<KeyParts<'a>, Vec<(&'a Key, Slot)>>,
}

#[derive(Default)]
pub(super) struct TablePlan<'a> {
    pub jobs: Vec<Job<'a>>,
    /// The keys that need no job, since an earlier run's result has been brought up to date.
    pub answered: Vec<&'a Key>,
}

impl<'a> Plan<'a> {
    /// Adds the jobs that a request needs.
    pub fn add(&mut self, request: &'a Request) -> Vec<Slot> {
        let table = request.table;
        let job = match &request.metric {
            Metric::Count(predicate) => Job::Count(predicate, &request.show),
            Metric::Min(field, filter) => Job::Extreme(field, filter, Ordering::Less),
            Metric::Max(field, filter) => Job::Extreme(field, filter, Ordering::Greater),
            Metric::Sum(field, filter) => Job::Sum(field, filter),
            Metric::ValueCounts(grouping) => Job::ValueCounts(grouping),
            Metric::DuplicateCount(key) => return vec![self.all_keys(table, key)],
            Metric::Orphans { key, parent, parent_key } if *parent == table => {
                return vec![self.all_keys(table, key), self.all_keys(table, parent_key)];
            }
            Metric::Orphans { key, parent, parent_key } => {
                let (child, parent) =
                    (self.push(table, Job::Keys(key, Sieve::All)), self.all_keys(*parent, parent_key));
                self.parents.insert(child, parent);
                return vec![child, parent];
            }
            Metric::Sql(_) => return Vec::new(),
        };
        vec![self.push(table, job)]
    }

    /// Notes a request that an earlier run's search answers.
    pub fn add_answered(&mut self, request: &'a Request) {
        for (table, key) in keys_of(request) {
            self.tables.entry(table.0).or_default().answered.push(key);
        }
    }

    /// The tables to read, with parents before their children.
    pub fn order(&self) -> Vec<usize> {
        let children: HashSet<_> = self.parents.keys().map(|(child, _)| *child).collect();
        let mut order: Vec<_> = self.tables.keys().copied().collect();
        order.sort_by_key(|table| children.contains(table));
        order
    }

    /// The most jobs that collect keys in one pass.
    pub fn most_key_jobs(&self) -> usize {
        let count = |table: &TablePlan| table.jobs.iter().filter(|job| matches!(job, Job::Keys(..))).count();
        self.tables.values().map(count).max().unwrap_or(0)
    }

    /// The job that collects all values of a key. Requests for the same key share one job.
    fn all_keys(&mut self, table: TableId, key: &'a Key) -> Slot {
        let name = (table.0, &key.parts[..]);
        if let Some((_, slot)) = self.keys.get(&name).into_iter().flatten().find(|(other, _)| *other == key) {
            return *slot;
        }
        let slot = self.push(table, Job::Keys(key, Sieve::All));
        self.keys.entry(name).or_default().push((key, slot));
        slot
    }

    fn push(&mut self, TableId(table): TableId, job: Job<'a>) -> Slot {
        let jobs = &mut self.tables.entry(table).or_default().jobs;
        jobs.push(job);
        (table, jobs.len() - 1)
    }
}

/// The key that a request searches and then its parent key, each with its table.
pub(super) fn keys_of(request: &Request) -> impl Iterator<Item = (TableId, &Key)> {
    let (own, parent) = match &request.metric {
        Metric::DuplicateCount(key) => (Some(key), None),
        Metric::Orphans { key, parent, parent_key } => (Some(key), Some((*parent, parent_key))),
        _ => (None, None),
    };
    own.map(|key| (request.table, key)).into_iter().chain(parent)
}
