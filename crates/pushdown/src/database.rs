//! A database as a [`Source`].

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use hallmark_measure::{
    Column, DataType, Key, Limits, Measured, Metric, Remarks, Request, Sample, Source, Step, TableId, TableInfo, Value,
    Wanted,
};

use crate::catalog::Table;
use crate::concealed::Guarded;
use crate::dialect::{self, Dialect};
use crate::link::{Answer, Patience, Session};
use crate::replaced::Locks;
use crate::stored::{self, Stored};
use crate::{Address, At, Result, failure};

#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    pub limits: Limits,
    /// Whether to digest each table that is opened, which may read it once more.
    pub digests: bool,
    /// For a server, whose users do not hold the credentials: their SQL calls only harmless functions, the address's
    /// schema is the only one, and the only secret is the one that the address names.
    pub is_confined: bool,
    /// Whether tags are to be written. No user's SQL may run on such a connection.
    pub writes: bool,
    /// Whether a person has attested that no row filter or mask applies to the account, where the engine cannot show it.
    pub is_attested: bool,
}

impl Options {
    pub fn confined(limits: Limits) -> Self {
        Self { limits, is_confined: true, ..Self::default() }
    }
}

pub struct Database {
    /// The schema in which a name without one is looked for, in the place of the address's.
    pub home: Option<String>,
    pub(crate) address: Address,
    pub(crate) options: Options,
    pub(crate) session: Session,
    pub(crate) dialect: &'static dyn Dialect,
    pub(crate) tables: Vec<Arc<Table>>,
    /// The names that each statement has listed.
    pub(crate) listings: HashMap<String, Vec<String>>,
    pub(crate) locks: Locks,
    /// Once it has been asked for, what Unity Catalog tells of row filters and masks.
    pub(crate) guarded: Option<Guarded>,
    opened: Instant,
}

impl Database {
    pub fn connect(address: Address, options: Options) -> Result<Self> {
        let (session, dialect) =
            (Session::open(&address, !options.is_confined, options.writes)?, dialect::of(address.engine));
        let (home, tables, listings, locks) = Default::default();
        Ok(Self {
            home,
            address,
            options,
            session,
            dialect,
            tables,
            listings,
            locks,
            guarded: None,
            opened: Instant::now(),
        })
    }

    /// Fails once the connection has been lost.
    pub fn must_be_connected(&self) -> Result<()> {
        Ok(self.session.must_be_open()?)
    }

    /// All of a run's statements share its time.
    pub(crate) fn patience(&self) -> Patience {
        Patience { since: self.opened, seconds: self.options.limits.run_seconds, limit: "run_seconds" }
    }

    pub(crate) fn brief_patience(&self) -> Patience {
        Patience { since: Instant::now(), seconds: self.options.limits.query_seconds, limit: "query_seconds" }
    }

    pub(crate) fn ask(&mut self, sql: &str) -> Result<Answer> {
        Ok(self.session.ask(sql, self.patience())?)
    }

    pub(crate) fn ask_briefly(&mut self, sql: &str) -> Result<Answer> {
        Ok(self.session.ask(sql, self.brief_patience())?)
    }

    pub(crate) fn table(&self, id: TableId) -> Arc<Table> {
        self.tables[id.0].clone()
    }

    fn measure_alone(&mut self, request: &Request) -> Result<Measured> {
        let measured = match &request.metric {
            Metric::Tally { term, filter, most } => self.tally(request.table, term, filter, *most),
            Metric::Sql(sql) => self.rule(sql),
            _ => self.of_keys(request),
        };
        self.vouched(measured)
    }
}

impl Source for Database {
    fn open(&mut self, wanted: &Wanted) -> Result<TableInfo> {
        let name = self.locate(&wanted.name)?;
        self.open_table(&name, At::Latest, self.options.digests)
    }

    fn measure(&mut self, requests: &[Request]) -> Vec<Result<Measured>> {
        let mut answers = self.measure_together(requests);
        for (position, request) in requests.iter().enumerate() {
            if answers[position].is_some() {
                continue;
            }
            let twin = (0..position)
                .find(|other| requests[*other].table == request.table && requests[*other].metric == request.metric);
            answers[position] =
                twin.and_then(|twin| answers[twin].clone()).or_else(|| Some(self.measure_alone(request)));
        }
        let mut answers: Vec<_> = answers.into_iter().flatten().collect();
        self.add_samples(requests, &mut answers);
        answers
    }

    fn list_rows(&mut self, requests: &[Request], each: &mut dyn FnMut(usize, Sample)) -> Result<()> {
        let list = |(position, request)| self.each_row(request, &mut |row| each(position, row));
        let listed = requests.iter().enumerate().try_for_each(list);
        self.vouched(listed)
    }

    fn each_key(&mut self, table: TableId, key: &Key, each: &mut dyn FnMut(&[Value])) -> Result<()> {
        let listed = self.list_keys(table, key, each);
        self.vouched(listed)
    }

    fn typed_columns(&mut self, table: TableId) -> Result<Vec<Column>> {
        let table = self.table(table);
        let mut columns = stored::columns(&table.columns);
        for (column, _) in columns.iter_mut().zip(&table.columns).filter(|(_, (_, stored))| *stored == Stored::Json) {
            let sql = format!(
                "SELECT DISTINCT jsonb_typeof({}::jsonb) AS type FROM {}",
                self.dialect.quote(&column.name),
                table.from
            );
            let mut types = self.ask(&sql)?.column(&["type"]);
            types.retain(|own| !matches!(own.as_str(), "" | "null"));
            column.data_type = match types.join(" ").as_str() {
                "object" => DataType::Struct(Vec::new()),
                "array" => DataType::List(DataType::Untyped.into()),
                _ => DataType::Other("jsonb".to_owned()),
            };
        }
        columns.retain(|column| !table.masked.contains(&column.name));
        Ok(columns)
    }

    fn remarks(&self, table: TableId) -> Remarks {
        Remarks { blank_rows: 0, notes: self.tables[table.0].notes.clone() }
    }

    fn sql_name(&self, table: TableId, name: &str, steps: &[Step]) -> Result<String> {
        let mut stored = self.tables[table.0].column(name);
        let mut sql = self.dialect.quote(name);
        for member in steps.iter().map_while(|step| if let Step::Member(name) = step { Some(name) } else { None }) {
            match stored {
                Some(Stored::Struct(members)) => {
                    sql = format!("{sql}.{}", self.dialect.quote(member));
                    stored = members.iter().find(|(own, _)| own == member).map(|(_, own)| own);
                }
                Some(Stored::Json) => sql = format!("({sql} -> {})", self.dialect.string(member)),
                _ => return Err(failure(format!("SQL has no name for `{member}` in `{name}`"))),
            }
        }
        Ok(sql)
    }
}
