//! Files and Delta or Iceberg tables as a [`Source`].

mod state;

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hallmark_measure::{
    At, Column, DataType, Field, Key, Limits, Measured, Metric, Predicate, ReadNotes, Request, Sample, Source,
    SourceError, TableId, TableInfo, TableRequest, Value,
};
use hallmark_text::words;

use crate::keys::{self, Found, KeyMultiset, Parents, Sieve, SpillPool};
use crate::pass::{self, Job, PassContext};
use crate::table::Table;
use crate::{Export, Place, Result, listing, survey};

/// Resolves a table to its location.
pub type Locator = Box<dyn Fn(&TableRequest) -> Result<Place> + Send + Sync>;
/// A callback that takes a table's path, the bytes read so far, and the total bytes.
pub type Progress = Arc<dyn Fn(&Path, u64, u64) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    pub limits: Limits,
    /// Whether to digest the contents of files, which reads them once more.
    pub digests: bool,
    /// Nothing outside this folder is read, even through a symlink.
    pub within: Option<PathBuf>,
    pub progress: Option<Progress>,
    /// A folder that caches the measurements of each file, for later runs of the same contract.
    pub state: Option<PathBuf>,
    /// Overrides the row count from which a row group's statistics may answer a rule.
    pub trusted_rows: Option<u64>,
    /// Setting it ends the reading with an error.
    pub stop: Arc<std::sync::atomic::AtomicBool>,
}

pub struct Files {
    locator: Locator,
    options: Options,
    tables: Vec<Arc<Table>>,
    /// The tables whose next pass is a follow-up question, which must not replace what the cache holds.
    passed: HashSet<usize>,
}

/// A job's table, and its position among that table's jobs.
type Slot = (usize, usize);

/// A job's result.
enum Finished {
    Value(Measured),
    Keys(KeyMultiset),
}

/// The jobs of each table.
#[derive(Default)]
struct Plan<'a> {
    jobs: Vec<Vec<Job<'a>>>,
    /// For each job that collects a child table's keys to find orphans, the job that collects the parent's keys.
    parents: HashMap<Slot, Slot>,
    /// The jobs that collect all values of a key, by the table and the key as text.
    keys: HashMap<(usize, String), Slot>,
    /// By table, the keys that need no job, since an earlier run's result has been brought up to date.
    answered: HashMap<usize, Vec<&'a Key>>,
}

impl Files {
    pub fn new(locator: Locator, options: Options) -> Self {
        Self { locator, options, tables: Vec::new(), passed: Default::default() }
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    pub fn columns(&self, table: TableId) -> &[Column] {
        &self.tables[table.0].columns
    }

    /// Opens a table at the version `at` or, if that is `None`, at the locator's.
    pub fn open_at(&mut self, wanted: &TableRequest, at: Option<At>) -> Result<TableInfo> {
        let place = (self.locator)(wanted)?;
        self.open_place(Place { at: at.unwrap_or(place.at), ..place }, wanted)
    }

    /// Opens a table without calling the locator.
    pub fn open_place(&mut self, place: Place, wanted: &TableRequest) -> Result<TableInfo> {
        let options = Options { within: place.within.clone().or(self.options.within.clone()), ..self.options.clone() };
        let table = Table::open(&place, wanted, &options)?;
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: table.columns.clone(),
            partial: table.partial_columns(),
            version: table.version,
            snapshot: table.snapshot.clone(),
            last_change: table.last_change,
            physical_types: table.physical_types(),
            definition: None,
            exemption: None,
        };
        self.tables.push(Arc::new(table));
        Ok(info)
    }

    /// The rows of an opened table that pass `filter`. An untyped column is read as `declared`, or else as inferred.
    ///
    /// `declared` is `None` without a contract. With one, an undeclared column that mixes numbers and text is refused.
    pub fn export(&self, table: TableId, declared: Option<&[Field]>, filter: &Predicate) -> Result<Export> {
        Export::new(self.tables[table.0].clone(), declared, filter)
    }

    /// Runs one table's jobs. If its parent table has been scanned, only the keys missing from that are collected.
    fn run(
        &self,
        table: usize,
        plan: &Plan,
        finished: &[Vec<Result<Finished>>],
        pool: &SpillPool,
    ) -> Result<Vec<Result<Finished>>> {
        let known = |job| match plan.parents.get(&(table, job)).and_then(|(table, job)| finished[*table].get(*job)) {
            Some(Ok(Finished::Keys(parent))) => Parents::of(parent, pool),
            _ => None,
        };
        let known: Vec<_> = (0..plan.jobs[table].len()).map(known).collect();
        let jobs = plan.jobs[table].iter().zip(&known).map(|(job, known)| match job {
            Job::Keys(key, _) => Job::Keys(key, known.as_ref().map_or(Sieve::All, Sieve::Except)),
            other => *other,
        });
        let is_repeat = self.passed.contains(&table);
        let cache = self.cache_path(table).filter(|_| !is_repeat);
        let neighbour_masks = cache.is_some() && self.has_masked_neighbour(table);
        let setting = PassContext {
            options: &self.options,
            pool,
            cache: cache.as_deref(),
            neighbour_masks,
            is_repeat,
            files: None,
            answered: plan.answered.get(&table).map_or(&[], Vec::as_slice),
        };
        let finish = |state: pass::State| {
            state.finish().map_or_else(|bag| bag.closed(pool).map(Finished::Keys), |value| Ok(Finished::Value(value)))
        };
        let states = pass::run(&self.tables[table], &jobs.collect::<Vec<_>>(), &setting)?;
        Ok(states.into_iter().map(|state| state.and_then(finish)).collect())
    }

    /// Measures the requests that are not `found` yet. A search's result is put there too.
    fn measure_rest(&mut self, requests: &[Request], found: &mut [Option<Found>]) -> Vec<Result<Measured>> {
        let mut plan = Plan { jobs: vec![Vec::new(); self.tables.len()], ..Plan::default() };
        for (request, _) in requests.iter().zip(&*found).filter(|(_, found)| found.is_some()) {
            if let Metric::DuplicateCount(key) | Metric::Orphans { key, .. } = &request.metric {
                plan.answered.entry(request.table.0).or_default().push(key);
            }
            if let Metric::Orphans { parent, parent_key, .. } = &request.metric {
                plan.answered.entry(parent.0).or_default().push(parent_key);
            }
        }
        let add = |(request, found): (_, &Option<Found>)| if found.is_some() { Vec::new() } else { plan.add(request) };
        let slots: Vec<_> = requests.iter().zip(&*found).map(add).collect();
        let bags = plan.jobs.iter().map(|jobs| jobs.iter().filter(|job| matches!(job, Job::Keys(..))).count());
        let pool = SpillPool::new(self.limits(), bags.max().unwrap_or(0));
        let children: HashSet<_> = plan.parents.keys().map(|(child, _)| *child).collect();
        let mut order: Vec<_> = (0..self.tables.len())
            .filter(|table| !plan.jobs[*table].is_empty() || plan.answered.contains_key(table))
            .collect();
        order.sort_by_key(|table| children.contains(table));
        let mut finished: Vec<_> = self.tables.iter().map(|_| Vec::new()).collect();
        for table in order {
            let failed = |error: SourceError| plan.jobs[table].iter().map(|_| Err(error.clone())).collect();
            finished[table] = self.run(table, &plan, &finished, &pool).unwrap_or_else(failed);
            self.passed.insert(table);
        }
        let answer = |((request, slots), found): ((&Request, Vec<Slot>), &mut Option<Found>)| {
            let parts: Vec<_> = slots
                .iter()
                .map(|(table, job)| finished[*table][*job].as_ref().map_err(Clone::clone))
                .collect::<Result<_>>()?;
            match &parts[..] {
                [Finished::Value(measured)] => return Ok(measured.clone()),
                [Finished::Keys(bag)] => *found = Some(keys::duplicates(bag, &pool)?),
                [Finished::Keys(bag), Finished::Keys(parent)] => *found = Some(keys::orphans(bag, parent, &pool)?),
                _ => {}
            }
            let measured =
                found.as_ref().zip(self.search(request)).map(|(found, search)| of_keys(found, search.own.key));
            measured.ok_or_else(|| SourceError::Unreadable("this build of Hallmark has no SQL engine".to_owned()))
        };
        requests.iter().zip(slots).zip(found).map(answer).collect()
    }
}

impl AsMut<Self> for Files {
    fn as_mut(&mut self) -> &mut Self {
        self
    }
}

impl Source for Files {
    fn open(&mut self, wanted: &TableRequest) -> Result<TableInfo> {
        self.open_at(wanted, None)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured>> {
        self.drop_state_with_other_masks();
        let files = self.search_files(requests);
        let mut found = self.updated(requests, &files);
        let updated: Vec<_> =
            requests.iter().zip(&found).filter(|(_, found)| found.is_some()).map(|(request, _)| request).collect();
        let mut answers = self.measure_rest(requests, &mut found);
        // A new file has put the formats of numbers or dates in doubt, so the earlier files may read differently now.
        if !updated.into_iter().filter_map(|request| self.search(request)).all(|search| search.is_plain()) {
            found.fill(None);
            answers = self.measure_rest(requests, &mut found);
        }
        self.keep_searches(requests, &found, &files);
        answers
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<()> {
        for (position, table) in self.tables.iter().enumerate() {
            let of_table: Vec<_> =
                requests.iter().enumerate().filter(|(_, request)| request.table.0 == position).collect();
            if !of_table.is_empty() {
                listing::list(table, &self.tables, &of_table, each)?;
            }
        }
        Ok(())
    }

    fn each_key(&mut self, table: TableId, key: &Key, each: &mut dyn FnMut(&[Value])) -> Result<()> {
        let kinds: Vec<_> = key.parts.iter().chain(&key.payload).map(|field| field.kind).collect();
        listing::each_key(&self.tables[table.0], key, |key| each(&keys::decode(key, &kinds)))
    }

    fn commits(&mut self, table: TableId, since: chrono::DateTime<chrono::Utc>) -> Vec<hallmark_measure::Commit> {
        let table = &self.tables[table.0];
        let format = table.version.and_then(|_| crate::Format::with_log(&table.path));
        format.and_then(|format| format.commits_since(&table.path, since).ok()).unwrap_or_default()
    }

    fn open_version(&mut self, table: TableId, version: u64) -> Result<TableId> {
        let table = &self.tables[table.0];
        let place = Place { at: At::Version(version), within: table.within.clone(), ..Place::at(&table.path) };
        let id = self.open_place(place, &TableRequest::default())?.id;
        self.passed.insert(id.0);
        Ok(id)
    }

    fn typed_columns(&mut self, table: TableId) -> Result<Vec<Column>> {
        let table = &self.tables[table.0];
        let survey = survey::of(table, self.options.progress.as_ref())?;
        let typed = |column: &Column| match column.data_type {
            DataType::Untyped => {
                Column { name: column.name.clone(), data_type: survey.infer(&column.name, &table.notes) }
            }
            _ => column.clone(),
        };
        Ok(table.columns.iter().map(typed).collect())
    }

    fn remarks(&self, table: TableId) -> ReadNotes {
        self.tables[table.0].remarks()
    }
}

impl<'a> Plan<'a> {
    /// Adds the jobs that a request needs.
    fn add(&mut self, request: &'a Request) -> Vec<Slot> {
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

    /// The job that collects all values of a key. Requests for the same key share one job.
    fn all_keys(&mut self, table: TableId, key: &'a Key) -> Slot {
        let name = (table.0, format!("{key:?}"));
        let slot = self.keys.get(&name).copied().unwrap_or_else(|| self.push(table, Job::Keys(key, Sieve::All)));
        self.keys.insert(name, slot);
        slot
    }

    fn push(&mut self, TableId(table): TableId, job: Job<'a>) -> Slot {
        self.jobs[table].push(job);
        (table, self.jobs[table].len() - 1)
    }
}

fn of_keys(found: &Found, key: &Key) -> Measured {
    let kinds: Vec<_> = key.parts.iter().chain(&key.payload).map(|field| field.kind).collect();
    let noun = if key.parts[0].enclosing_list().is_some() { "item" } else { "row" };
    let sample = |(key, rows)| Sample { place: words::counted(rows, noun), values: keys::decode(key, &kinds) };
    Measured { samples: found.keys().map(sample).collect(), ..Value::count(found.count).into() }
}
