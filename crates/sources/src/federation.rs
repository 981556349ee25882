//! Presents the tables of one run as one [`Source`]. They may be in several "backends": the files, and each database.

use std::collections::HashMap;

use chrono::{DateTime, Utc};
use hallmark_measure::{
    At, Column, Key, Measured, Metric, Predicate, ReadNotes, Request, Sample, Source, SourceError, Step, TableId,
    TableInfo, TableName, TableRequest,
};
use hallmark_pushdown::Database;
use hallmark_scan::{Files, Options, Place, state};
use hallmark_warehouse::DatabaseSpec;

use crate::anti_join::CrossSourceAntiJoin;
use crate::spec::{connect, root};
use crate::{Result, SourceSpec};

/// Lists the places where a table may be. The first one that has it is used.
pub(crate) type Router = Box<dyn Fn(&TableRequest) -> Vec<Result<Route>>>;

#[derive(Clone)]
pub(crate) enum Route {
    Files(Place),
    Database {
        spec: DatabaseSpec,
        /// The schema that it is in, unless its name has one.
        home: Option<String>,
        name: String,
        at: At,
        /// Whether the run checks this table, and does not merely refer to it.
        is_primary: bool,
    },
}

#[cfg(feature = "sql")]
type Local = hallmark_query::WithSql;
#[cfg(not(feature = "sql"))]
type Local = Files;

pub struct Federation {
    router: Router,
    options: hallmark_pushdown::Options,
    files: Local,
    databases: Vec<Database>,
    /// The folder that keeps what earlier runs measured.
    state: Option<std::path::PathBuf>,
    /// The position of each database, or its connection error.
    connected: HashMap<DatabaseSpec, Result<usize>>,
    tables: Vec<(Backend, TableId)>,
    /// Where the run's own table is in its database.
    pub(crate) found: Option<TableName>,
    /// Says whether a database's account is attested to be exempt from row filters and masks.
    pub(crate) is_attested: Box<dyn Fn(&DatabaseSpec) -> bool>,
}

/// A database by its position, or else the files.
type Backend = Option<usize>;

impl Federation {
    /// A source for one table, with a digest of its snapshot. A path matches any name; `schema` is for a database.
    pub fn of_table(source: SourceSpec, schema: Option<String>, at: At) -> Self {
        let route = move |wanted: &TableRequest| match source.database() {
            Some(spec) => Ok(Route::Database {
                spec: spec.clone(),
                home: schema.clone(),
                name: wanted.name.clone(),
                at,
                is_primary: true,
            }),
            None => Ok(Route::Files(Place { at, ..Place::at(root(&source)?) })),
        };
        let options = Options { digests: true, ..Options::default() };
        Self::new(Box::new(move |wanted| vec![route(wanted)]), options, false, Utc::now()).attested(true)
    }

    /// Sets whether the accounts of all its databases are attested to be exempt from row filters and masks.
    pub fn attested(self, is_attested: bool) -> Self {
        Self { is_attested: Box::new(move |_| is_attested), ..self }
    }

    /// Sets whether statements are only priced, and not run. A source that cannot do that is then an error.
    pub fn dry_run(mut self, is_dry_run: bool) -> Self {
        self.options.is_dry_run = is_dry_run;
        self
    }

    /// Puts other places before its own.
    pub(crate) fn rerouted(self, change: impl FnOnce(Router) -> Router) -> Self {
        Self { router: change(self.router), ..self }
    }

    /// For each database that bills by it, what has been scanned so far.
    pub fn costs(&self) -> Vec<String> {
        self.databases.iter().filter_map(Database::cost).collect()
    }

    pub(crate) fn new(router: Router, options: Options, is_confined: bool, now: DateTime<Utc>) -> Self {
        let pushdown = hallmark_pushdown::Options {
            limits: options.limits,
            digests: options.digests,
            is_confined,
            ..Default::default()
        };
        let nowhere =
            |wanted: &TableRequest| Err(SourceError::NotFound(format!("there is no table `{}`", wanted.name)));
        let state = options.state.clone();
        let files = Files::new(Box::new(nowhere), options);
        #[cfg(feature = "sql")]
        let files = Local::new(files, now);
        #[cfg(not(feature = "sql"))]
        let _ = now;
        let (databases, connected, tables, found) = Default::default();
        Self {
            router,
            options: pushdown,
            files,
            databases,
            state,
            connected,
            tables,
            found,
            is_attested: Box::new(|_| false),
        }
    }

    fn follow(&mut self, route: Route, wanted: &TableRequest) -> Result<(Backend, TableInfo)> {
        let (spec, home, name, at, is_primary) = match route {
            Route::Files(_) if self.options.is_dry_run => {
                return Err(SourceError::Unsupported("reading files is not billed, so it has no dry run".to_owned()));
            }
            Route::Files(place) => return Ok((None, self.files.as_mut().open_place(place, wanted)?)),
            Route::Database { spec, home, name, at, is_primary } => (spec, home, name, at, is_primary),
        };
        if !self.connected.contains_key(&spec) {
            let options = hallmark_pushdown::Options { is_attested: (self.is_attested)(&spec), ..self.options };
            let position = connect(&spec, options).map(|mut database| {
                database.partition_counts =
                    self.counts_file(&database).map(|path| state::read(&path).unwrap_or_default());
                self.databases.push(database);
                self.databases.len() - 1
            });
            self.connected.insert(spec.clone(), position);
        }
        let position = self.connected[&spec].clone()?;
        let database = &mut self.databases[position];
        database.home = home;
        let name = database.locate(&name)?;
        let at = match at {
            At::Version(version) => At::Version(version),
            // A table that is only referred to, and has no versions, is read as it is now.
            At::Time(time) if is_primary || database.history(&name)?.is_some() => At::Time(time),
            _ => At::Latest,
        };
        let info = database.open_table(&name, at, self.options.digests)?;
        self.found = self.found.take().or(is_primary.then_some(name));
        Ok((Some(position), info))
    }

    /// The file that keeps the counts of a database's partitions.
    fn counts_file(&self, database: &Database) -> Option<std::path::PathBuf> {
        Some(self.state.as_ref()?.join(state::digest(&database.address().to_string())).with_extension("partitions"))
    }

    /// A failure costs only time.
    fn save_counts(&self) {
        for database in &self.databases {
            let counts = database.partition_counts.as_ref().filter(|counts| **counts != Default::default());
            counts.zip(self.counts_file(database)).inspect(|(counts, path)| _ = state::write(path, counts));
        }
    }

    fn backend(&mut self, backend: Backend) -> &mut dyn Source {
        match backend {
            Some(position) => &mut self.databases[position],
            None => &mut self.files,
        }
    }

    fn of(&self, table: TableId) -> (&dyn Source, TableId) {
        let (backend, id) = self.tables[table.0];
        (backend.map_or(&self.files as &dyn Source, |position| &self.databases[position]), id)
    }

    /// The request with its backend's table ids; `None` if it involves another backend too.
    fn localised(&self, request: &Request) -> Option<Request> {
        let (backend, table) = self.tables[request.table.0];
        let mut request = Request { table, ..request.clone() };
        let localise = |id: &mut TableId| {
            let (other, local_id) = self.tables[id.0];
            *id = local_id;
            other == backend
        };
        match &mut request.metric {
            Metric::Orphans { parent, .. } => localise(parent).then_some(())?,
            // Drop other backends' tables. The query may merely mention one; if it reads one, it gets an error.
            Metric::Sql(sql) => sql.tables.retain_mut(|table| localise(&mut table.id)),
            _ => {}
        }
        Some(request)
    }

    /// Each backend's requests, with their positions.
    fn split_by_backend(&self, requests: &[Request]) -> Vec<(Backend, Vec<usize>, Vec<Request>)> {
        let share = |backend: Backend| {
            let local = requests.iter().enumerate().filter(|(_, request)| self.tables[request.table.0].0 == backend);
            let (positions, local): (Vec<_>, _) =
                local.filter_map(|(position, request)| Some((position, self.localised(request)?))).unzip();
            (!positions.is_empty()).then_some((backend, positions, local))
        };
        [None].into_iter().chain((0..self.databases.len()).map(Some)).filter_map(share).collect()
    }

    /// Counts orphans whose parent is in another source, by reading both tables' keys into this process.
    fn measure_across(&mut self, request: &Request) -> Result<Measured> {
        let Metric::Orphans { key, parent, parent_key } = &request.metric else {
            return Err(SourceError::Unreadable("only keys can be compared across sources".to_owned()));
        };
        let mut join = CrossSourceAntiJoin::new()?;
        for (table, key, is_parent) in [(*parent, parent_key, true), (request.table, key, false)] {
            let (backend, table) = self.tables[table.0];
            if backend.is_none() {
                self.detect_formats(table, key)?;
            }
            self.backend(backend).each_key(table, key, &mut |values| join.add(values, is_parent))?;
        }
        join.orphans(if key.parts[0].enclosing_list().is_some() { "item" } else { "row" })
    }

    /// Makes the file reader detect the key's number and date formats, which it does while measuring them.
    fn detect_formats(&mut self, table: TableId, key: &Key) -> Result<()> {
        let fields = key.parts.iter().chain(&key.payload).filter(|field| field.enclosing_list().is_none());
        let request = |field: &hallmark_measure::Field| Request {
            table,
            metric: Metric::Count(Predicate::IsMalformed(field.clone())),
            show: Vec::new(),
        };
        self.files.measure(&fields.map(request).collect::<Vec<_>>()).into_iter().try_for_each(|answer| answer.map(drop))
    }
}

impl Source for Federation {
    fn open(&mut self, wanted: &TableRequest) -> Result<TableInfo> {
        let mut missing = SourceError::NotFound(format!("there is no table `{}`", wanted.name));
        for route in (self.router)(wanted) {
            match route.and_then(|route| self.follow(route, wanted)) {
                Ok((backend, info)) => {
                    self.tables.push((backend, info.id));
                    return Ok(TableInfo { id: TableId(self.tables.len() - 1), ..info });
                }
                Err(error @ SourceError::NotFound(_)) => missing = error,
                Err(error) => return Err(error),
            }
        }
        Err(missing)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured>> {
        let mut answers = vec![None; requests.len()];
        for (backend, positions, local) in self.split_by_backend(requests) {
            positions
                .into_iter()
                .zip(self.backend(backend).measure(&local))
                .for_each(|(position, answer)| answers[position] = Some(answer));
        }
        self.save_counts();
        answers
            .into_iter()
            .zip(requests)
            .map(|(answer, request)| answer.unwrap_or_else(|| self.measure_across(request)))
            .collect()
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<()> {
        if requests.iter().any(|request| self.localised(request).is_none()) {
            return Err(SourceError::Unreadable(
                "the rows that fail a comparison with another source cannot be listed".to_owned(),
            ));
        }
        self.split_by_backend(requests).into_iter().try_for_each(|(backend, positions, local)| {
            self.backend(backend).list_rows(&local, &mut |position, row| each(positions[position], row))
        })
    }

    fn commits(&mut self, table: TableId, since: DateTime<Utc>) -> Vec<hallmark_measure::Commit> {
        let (backend, id) = self.tables[table.0];
        self.backend(backend).commits(id, since)
    }

    fn open_version(&mut self, table: TableId, version: u64) -> Result<TableId> {
        let (backend, id) = self.tables[table.0];
        let opened = self.backend(backend).open_version(id, version)?;
        self.tables.push((backend, opened));
        Ok(TableId(self.tables.len() - 1))
    }

    fn is_in_database(&self, table: TableId) -> bool {
        self.tables[table.0].0.is_some()
    }

    fn typed_columns(&mut self, table: TableId) -> Result<Vec<Column>> {
        let (backend, id) = self.tables[table.0];
        self.backend(backend).typed_columns(id)
    }

    fn remarks(&self, table: TableId) -> ReadNotes {
        let (backend, id) = self.of(table);
        backend.remarks(id)
    }

    fn sql_name(&self, table: TableId, column: &str, steps: &[Step]) -> Result<String> {
        let (backend, id) = self.of(table);
        backend.sql_name(id, column, steps)
    }
}
