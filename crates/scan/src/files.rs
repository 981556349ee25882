//! Files and Delta tables as a [`Source`].

use std::cmp::Ordering;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use hallmark_measure::{
    Column, DataType, Field, Key, Limits, Measured, Metric, Predicate, Remarks, Request, Sample, Source, SourceError,
    TableId, TableInfo, Value, Wanted, words,
};

use crate::keys::{self, Found, Sorted};
use crate::pass::{self, Job};
use crate::table::Table;
use crate::{At, Export, Place, Result, listing, survey};

/// Says where a table is.
pub type Locator = Box<dyn Fn(&Wanted) -> Result<Place> + Send + Sync>;
/// Is told a table's path, the bytes of it that a pass has read, and all its bytes.
pub type Progress = Arc<dyn Fn(&Path, u64, u64) + Send + Sync>;

#[derive(Clone, Default)]
pub struct Options {
    pub limits: Limits,
    /// Whether to digest the contents of files, which reads them once more.
    pub digests: bool,
    /// The folder outside which nothing is read, even by way of a link.
    pub within: Option<PathBuf>,
    pub progress: Option<Progress>,
}

pub struct Files {
    locator: Locator,
    options: Options,
    tables: Vec<Arc<Table>>,
}

/// A job's table, and its position among that table's jobs.
type Slot = (usize, usize);

/// What a job came to.
enum Finished {
    Value(Measured),
    Keys(Sorted),
}

impl Files {
    pub fn new(locator: Locator, options: Options) -> Self {
        Self { locator, options, tables: Vec::new() }
    }

    pub fn limits(&self) -> &Limits {
        &self.options.limits
    }

    /// Opens a table at a version of its own, or else the one that the locator gives.
    pub fn open_at(&mut self, wanted: &Wanted, at: Option<At>) -> Result<TableInfo> {
        let place = (self.locator)(wanted)?;
        let options = Options { within: place.within.clone().or(self.options.within.clone()), ..self.options.clone() };
        let table = Table::open(&Place { at: at.unwrap_or(place.at), ..place }, wanted, &options)?;
        let info = TableInfo {
            id: TableId(self.tables.len()),
            columns: table.columns.clone(),
            partial: table.partial_columns(),
            version: table.version,
            snapshot: table.snapshot.clone(),
            last_change: table.last_change,
        };
        self.tables.push(Arc::new(table));
        Ok(info)
    }

    /// The rows of an opened table that pass `filter`. An untyped column is read as `declared`, or else as its cells allow.
    ///
    /// `declared` is `None` where there is no contract. Where there is one, a column that it should give a type is refused.
    pub fn export(&self, table: TableId, declared: Option<&[Field]>, filter: &Predicate) -> Result<Export> {
        Export::new(self.tables[table.0].clone(), declared, filter)
    }

    fn run(&self, table: &Table, jobs: &[Job]) -> Vec<Result<Finished>> {
        let finish =
            |state: pass::State| state.finish().map_or_else(|bag| Finished::Keys(bag.sorted()), Finished::Value);
        match pass::run(table, jobs, self.options.progress.as_ref()) {
            Ok(states) => states.into_iter().map(|state| state.map(finish)).collect(),
            Err(error) => jobs.iter().map(|_| Err(error.clone())).collect(),
        }
    }
}

impl Source for Files {
    fn open(&mut self, wanted: &Wanted) -> Result<TableInfo> {
        self.open_at(wanted, None)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured>> {
        let mut jobs = vec![Vec::new(); self.tables.len()];
        let slots: Vec<_> = requests.iter().map(|request| plan(request, &mut jobs)).collect();
        let finished: Vec<_> = self
            .tables
            .iter()
            .zip(&jobs)
            .map(|(table, jobs)| if jobs.is_empty() { Vec::new() } else { self.run(table, jobs) })
            .collect();
        let answer = |(request, slots): (&Request, Vec<Slot>)| {
            let parts: Vec<_> = slots
                .iter()
                .map(|(table, job)| finished[*table][*job].as_ref().map_err(Clone::clone))
                .collect::<Result<_>>()?;
            match (&request.metric, &parts[..]) {
                (Metric::Surplus(key), [Finished::Keys(keys)]) => Ok(of_keys(keys.surplus(), key)),
                (Metric::Orphans { key, .. }, [Finished::Keys(keys), Finished::Keys(parent)]) => {
                    Ok(of_keys(keys.orphans(parent), key))
                }
                (_, [Finished::Value(measured)]) => Ok(measured.clone()),
                _ => Err(SourceError::Unreadable("this build of Hallmark has no SQL engine".to_owned())),
            }
        };
        requests.iter().zip(slots).map(answer).collect()
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<()> {
        for (position, table) in self.tables.iter().enumerate() {
            let own: Vec<_> = requests.iter().enumerate().filter(|(_, request)| request.table.0 == position).collect();
            if !own.is_empty() {
                listing::list(table, &self.tables, &own, each)?;
            }
        }
        Ok(())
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

    fn remarks(&self, table: TableId) -> Remarks {
        self.tables[table.0].remarks()
    }
}

/// Adds the jobs that a request needs. Requests about one key share its bag.
fn plan<'a>(request: &'a Request, jobs: &mut [Vec<Job<'a>>]) -> Vec<Slot> {
    let own = request.table;
    let needed = match &request.metric {
        Metric::Count(predicate) => vec![(own, Job::Count(predicate, &request.show))],
        Metric::Min(field, filter) => vec![(own, Job::Extreme(field, filter, Ordering::Less))],
        Metric::Max(field, filter) => vec![(own, Job::Extreme(field, filter, Ordering::Greater))],
        Metric::Sum(field, filter) => vec![(own, Job::Sum(field, filter))],
        Metric::Tally { term, filter, most } => vec![(own, Job::Tally(term, filter, *most))],
        Metric::Surplus(key) => vec![(own, Job::Keys(key))],
        Metric::Orphans { key, parent, parent_key } => vec![(own, Job::Keys(key)), (*parent, Job::Keys(parent_key))],
        Metric::Sql(_) => Vec::new(),
    };
    let place = |(TableId(table), job): (TableId, Job<'a>)| {
        let jobs = &mut jobs[table];
        let shared = matches!(job, Job::Keys(_)).then(|| jobs.iter().position(|other| *other == job)).flatten();
        (
            table,
            shared.unwrap_or_else(|| {
                jobs.push(job);
                jobs.len() - 1
            }),
        )
    };
    needed.into_iter().map(place).collect()
}

fn of_keys(found: Found, key: &Key) -> Measured {
    let kinds: Vec<_> = key.parts.iter().chain(&key.payload).map(|field| field.kind).collect();
    let noun = if key.parts[0].enclosing_list().is_some() { "item" } else { "row" };
    let sample = |(key, rows)| Sample { place: words::counted(rows, noun), values: keys::decode(key, &kinds) };
    Measured { samples: found.keys.into_iter().map(sample).collect(), ..Value::count(found.count).into() }
}
