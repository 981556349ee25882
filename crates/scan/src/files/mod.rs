//! Files and Delta or Iceberg tables as a [`Source`].

mod plan;
mod state;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hallmark_measure::{
    At, Column, DataType, Field, Key, Limits, Measured, Predicate, ReadNotes, Request, Sample, Source, SourceError,
    TableId, TableInfo, TableRequest, Value,
};
use hallmark_text::words;

use self::plan::{Plan, Slot};
use crate::keys::{self, Found, KeyMultiset, Parents, Searched, Sieve, SpillPool};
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
    /// How many of the tables have a masked column.
    masked_tables: usize,
    /// The name in the state folder of each table that has one, and how many tables have been opened at each path.
    state_names: Vec<Option<String>>,
    opened: HashMap<PathBuf, usize>,
}

/// The results of each table's jobs.
type Results = HashMap<usize, Vec<Result<Finished>>>;

/// A job's result.
enum Finished {
    Value(Measured),
    Keys(KeyMultiset),
}

impl Files {
    pub fn new(locator: Locator, options: Options) -> Self {
        let (tables, passed, masked_tables, state_names, opened) = Default::default();
        Self { locator, options, tables, passed, masked_tables, state_names, opened }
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
        self.name_in_state(&table);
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
    fn run(&self, table: usize, plan: &Plan, finished: &Results, pool: &SpillPool) -> Result<Vec<Result<Finished>>> {
        let known = |job| match plan.parents.get(&(table, job)).and_then(|(table, job)| finished.get(table)?.get(*job))
        {
            Some(Ok(Finished::Keys(parent))) => Parents::of(parent, pool),
            _ => None,
        };
        let planned = &plan.tables[&table];
        let known: Vec<_> = (0..planned.jobs.len()).map(known).collect();
        let jobs = planned.jobs.iter().zip(&known).map(|(job, known)| match job {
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
            skips: None,
            answered: &planned.answered,
        };
        let finish = |state: pass::State| {
            state.finish().map_or_else(|bag| bag.closed(pool).map(Finished::Keys), |value| Ok(Finished::Value(value)))
        };
        let states = pass::run(&self.tables[table], &jobs.collect::<Vec<_>>(), &setting)?;
        Ok(states.into_iter().map(|state| state.and_then(finish)).collect())
    }

    /// Measures the requests that are not `searched` yet. A search's result is put there too.
    fn measure_rest(&mut self, requests: &[Request], searched: &mut [Option<Searched>]) -> Vec<Result<Measured>> {
        let (mut plan, mut slots) = (Plan::default(), Vec::new());
        for (request, searched) in requests.iter().zip(&*searched) {
            searched.iter().for_each(|_| plan.add_answered(request));
            slots.push(if searched.is_some() { Vec::new() } else { plan.add(request) });
        }
        let (pool, mut finished) = (SpillPool::new(self.limits(), plan.most_key_jobs()), Results::new());
        for table in plan.order() {
            let failed = |error: SourceError| plan.tables[&table].jobs.iter().map(|_| Err(error.clone())).collect();
            finished.insert(table, self.run(table, &plan, &finished, &pool).unwrap_or_else(failed));
            self.passed.insert(table);
        }
        let answer = |((request, slots), searched): ((_, Vec<Slot>), _)| {
            let results = slots.iter().map(|(table, job)| finished[table][*job].as_ref().map_err(Clone::clone));
            self.answer(request, &results.collect::<Result<Vec<_>>>()?, searched, &pool)
        };
        requests.iter().zip(slots).zip(searched).map(answer).collect()
    }

    /// A request's answer, from the results of its jobs or from what is `searched` already.
    fn answer(
        &self,
        request: &Request,
        results: &[&Finished],
        searched: &mut Option<Searched>,
        pool: &SpillPool,
    ) -> Result<Measured> {
        let search = self.search(request);
        match (results, &search) {
            ([Finished::Value(measured)], _) => return Ok(measured.clone()),
            ([Finished::Keys(keys)], Some(search)) => *searched = Some(search.run(keys, None, pool)?),
            ([Finished::Keys(keys), Finished::Keys(parents)], Some(search)) => {
                *searched = Some(search.run(keys, Some(parents), pool)?)
            }
            _ => {}
        }
        let measured = searched.as_ref().zip(search).map(|(searched, search)| of_keys(&searched.found, search.own.key));
        measured.ok_or_else(|| SourceError::Unreadable("this build of Hallmark has no SQL engine".to_owned()))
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

fn of_keys(found: &Found, key: &Key) -> Measured {
    let kinds: Vec<_> = key.parts.iter().chain(&key.payload).map(|field| field.kind).collect();
    let noun = if key.parts[0].enclosing_list().is_some() { "item" } else { "row" };
    let sample = |(key, rows)| Sample { place: words::counted(rows, noun), values: keys::decode(key, &kinds) };
    Measured { samples: found.keys().map(sample).collect(), ..Value::count(found.count).into() }
}
