//! Finds foreign keys. Integers often match by chance, so an integer column's name must point at its parent too.

use std::collections::HashMap;

use hallmark_measure::{Column, Key, Kind, Metric, Predicate, Request, Source, SourceError, TableId, TableName};
use serde::{Deserialize, Serialize};

use super::naming;
use super::profile::{ColumnProfile, ENOUGH_ROWS, TableProfile, count, field_of};

/// The most parents that are tried for one column, so that the work grows with the columns and not with their pairs.
const MAX_TRIED: usize = 3;
/// What a column is called if it refers to another row of its own table.
const OWN_ROWS: [&str; 4] = ["parent", "manager", "reportsto", "supervisor"];

/// A column, and a primary key that it may refer to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Link {
    pub column: Column,
    pub parent: TableName,
    pub key: Column,
    pub is_named: bool,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Parent {
    pub table: TableName,
    pub column: String,
    /// The number of rows whose value the parent lacks.
    pub orphans: u64,
}

/// The positions of the tables that have a key of one column, by what other columns might call it.
#[derive(Default)]
struct Parents {
    by_table: HashMap<String, Vec<usize>>,
    by_key: HashMap<String, Vec<usize>>,
    /// Only those whose key is text.
    by_form: HashMap<Option<String>, Vec<usize>>,
}

/// The links worth measuring, each with the position of its child. A column's likeliest link comes first.
pub fn candidates(tables: &[&TableProfile]) -> Vec<(usize, Link)> {
    let (mut parents, mut links) = (Parents::default(), Vec::new());
    for (position, table) in tables.iter().enumerate().filter(|(_, table)| table.key.len() == 1 && !table.is_view) {
        let key = &table.columns[table.key[0]];
        naming::singulars(&table.name)
            .into_iter()
            .for_each(|name| parents.by_table.entry(name).or_default().push(position));
        parents.by_key.entry(naming::unprefixed(&key.column.name)).or_default().push(position);
        if key.field().kind == Kind::Text {
            parents.by_form.entry(form(key)).or_default().push(position);
        }
    }
    parents.by_key.remove("id");
    for (child, table) in tables.iter().enumerate() {
        for (position, column) in table.columns.iter().enumerate().filter(|(_, column)| column.nulls < table.rows) {
            let tried = parents.of(tables, child, position).into_iter().map(|(parent, is_named)| {
                let parent = tables[parent];
                let (name, key) = (
                    TableName { schema: parent.schema.clone(), table: parent.name.clone() },
                    &parent.columns[parent.key[0]],
                );
                (child, Link { column: column.column.clone(), parent: name, key: key.column.clone(), is_named })
            });
            links.extend(tried);
        }
    }
    links
}

/// Each link comes after its child and its parent.
pub fn count_orphans(source: &mut dyn Source, links: &[(TableId, TableId, &Link)]) -> Vec<Result<u64, SourceError>> {
    let key = |column: &Column| Key::new(vec![field_of(column)], Predicate::Always);
    let request = |(table, parent, link): &(TableId, TableId, &Link)| {
        let metric = Metric::Orphans { key: key(&link.column), parent: *parent, parent_key: key(&link.key) };
        Request { table: *table, metric, show: Vec::new() }
    };
    source
        .measure(&links.iter().map(request).collect::<Vec<_>>())
        .into_iter()
        .map(|answer| Ok(count(&answer?)))
        .collect()
}

impl TableProfile {
    /// Keeps a link if few of its rows are orphans, and fewer than with the column's parent so far.
    pub fn relate(&mut self, link: &Link, orphans: Option<u64>) {
        let Some((column, orphans)) = self.columns.iter_mut().find(|column| column.column == link.column).zip(orphans)
        else {
            return;
        };
        let is_likely = orphans * if link.is_named { 2 } else { 10 } < self.rows - column.nulls;
        if is_likely && column.parent.as_ref().is_none_or(|known| orphans < known.orphans) {
            column.parent = Some(Parent { table: link.parent.clone(), column: link.key.name.clone(), orphans });
        }
    }
}

impl Parents {
    /// The tables that a column may refer to, each with whether its name says so.
    fn of(&self, tables: &[&TableProfile], child: usize, position: usize) -> Vec<(usize, bool)> {
        let (table, column) = (tables[child], &tables[child].columns[position]);
        let (name, kind, subjects) = (&column.column.name, column.field().kind, naming::subjects(&column.column.name));
        let is_own_key = table.key == [position];
        if is_own_key && naming::identifies(name, &table.name) {
            return Vec::new();
        }
        // Nearer tables come first: those in the same schema, and then those with the plainest names.
        let nearest = |found: Option<&Vec<usize>>| {
            let fits = |parent: &&usize| tables[**parent].columns[tables[**parent].key[0]].field().kind == kind;
            let mut found: Vec<_> = found.into_iter().flatten().filter(fits).copied().collect();
            found.sort_by_key(|parent| (tables[*parent].schema != table.schema, tables[*parent].name.len()));
            found
        };
        let is_reference = |parent: &usize| *parent != child || !is_own_key && naming::is_key(name);
        let by_table = subjects.iter().flat_map(|subject| nearest(self.by_table.get(subject)));
        let mut named: Vec<_> =
            by_table.filter(is_reference).filter(|_| kind == Kind::Text || is_identifier(column, table)).collect();
        let is_recursive =
            !is_own_key && table.key.len() == 1 && subjects.iter().any(|subject| OWN_ROWS.contains(&subject.as_str()));
        named.extend(
            (is_recursive && !table.is_view && table.columns[table.key[0]].field().kind == kind).then_some(child),
        );
        if named.is_empty() && !is_own_key {
            named = nearest(self.by_key.get(&naming::unprefixed(name)));
            named.retain(|parent| *parent != child && matches!(kind, Kind::Text | Kind::Integer));
        }
        let is_code =
            named.is_empty() && kind == Kind::Text && !is_own_key && table.rows - column.nulls >= 5 * ENOUGH_ROWS;
        let alike = if is_code { nearest(self.by_form.get(&form(column))) } else { Vec::new() };
        let alike =
            alike.into_iter().filter(|parent| *parent != child && Some(tables[*parent].rows * 2) >= column.distinct);
        named.dedup();
        named
            .into_iter()
            .map(|parent| (parent, true))
            .chain(alike.map(|parent| (parent, false)))
            .take(MAX_TRIED)
            .collect()
    }
}

/// `customer` may hold a customer's id, but `total_orders` is a count.
fn is_identifier(column: &ColumnProfile, table: &TableProfile) -> bool {
    let name = &column.column.name;
    let is_bare = naming::words_of(name).len() == 1 && !name.ends_with('s') && !table.is_view;
    naming::is_key(name) || name.to_lowercase().ends_with("id") || is_bare
}

/// What a text key and the columns that refer to it must have in common.
fn form(column: &ColumnProfile) -> Option<String> {
    column.texts.format.clone()
}
