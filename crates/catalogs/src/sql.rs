//! What a database's own catalog must do. It is read and written in SQL.

use chrono::NaiveDate;
use hallmark_governance::Fqn;
use hallmark_measure::SourceError;

use crate::{Listing, Retagging, TagSet, Tagged, Tags};

/// The catalog of a source itself, which shows tags next to its tables.
pub trait SqlCatalog: Sync {
    /// The URL scheme of the sources that have this catalog.
    fn scheme(&self) -> &'static str;

    /// The tags that show a table's trust status.
    fn tags(&self, listing: &Listing) -> Tags;

    /// The tags that say whether a table is certified. Hallmark manages these once it publishes the table.
    fn status_tags(&self) -> &'static [&'static str] {
        &[]
    }

    /// The tags that Hallmark may remove from a table even without a record of writing them.
    fn claimed(&self, fqn: &Fqn, found: &Tags, wanted: &Tags) -> TagSet;

    /// The tables with these names, in any schema and letter case. With no names, all tables.
    fn read(&self, session: &mut dyn SqlSession, names: &[String]) -> Result<Vec<Tagged>, SourceError>;

    /// The statements that make a change. It may take locks, unless this is a dry run.
    fn statements(
        &self,
        session: &mut dyn SqlSession,
        change: &Retagging,
        is_dry_run: bool,
    ) -> Result<Vec<String>, SourceError>;

    /// Reads the certification that another tool has left in a table's tags. `None` if the catalog holds none.
    fn importer(&self) -> Option<Importer> {
        None
    }
}

/// Takes a table's tags, the accounts that could own it, and today's date.
pub type Importer = fn(&Tags, &[String], NaiveDate) -> Option<ImportedTags>;

pub struct ImportedTags {
    /// The values, by the column names of an import file.
    pub cells: Vec<(&'static str, Option<String>)>,
    pub warnings: Vec<String>,
}

/// A connection to the database whose catalog is read or written.
pub trait SqlSession {
    fn run(&mut self, sql: &str) -> Result<Vec<Vec<Option<String>>>, SourceError>;

    fn schemas(&mut self) -> Result<Vec<String>, SourceError>;

    /// Text as an SQL literal.
    fn string(&self, text: &str) -> String;

    /// Quotes and joins the parts of a name, prefixed with the database's catalog if it has one.
    fn qualified(&self, parts: &[&str]) -> String;
}

pub fn for_scheme(scheme: &str) -> Option<&'static dyn SqlCatalog> {
    crate::SQL_CATALOGS.iter().copied().find(|catalog| catalog.scheme() == scheme)
}

/// An SQL condition that `column` is one of `names` in any letter case; true if there are none.
pub(crate) fn is_among(session: &dyn SqlSession, column: &str, names: &[String]) -> String {
    let names: Vec<_> = names.iter().map(|name| format!("lower({})", session.string(name))).collect();
    if names.is_empty() { "true".to_owned() } else { format!("lower({column}) IN ({})", names.join(", ")) }
}
