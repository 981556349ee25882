//! Finds a table's primary key.

use hallmark_measure::{DataType, Key, Kind, Metric, Predicate};

use super::naming;
use super::profile::{ColumnProfile, ENOUGH_ROWS, Pass, TableProfile, count};

/// The words that name a row's position within a group, such as its line in an order.
const COUNTERS: &str = "line linenumber seq sequence number position day date month week version";
/// The most columns that are compared to find rows which were loaded twice.
const MAX_COMPARED: usize = 16;

/// Sets the key if one column is it, and asks about the sets of columns that might be a better one.
pub(super) fn ask(pass: &mut Pass<TableProfile>, table: &mut TableProfile) {
    let (rows, columns) = (table.rows, &table.columns);
    let whole = || columns.iter().enumerate().filter(|(_, column)| column.nulls == 0 && column.is_unique(rows));
    if let Some((position, _)) = whole().find(|(_, column)| naming::identifies(&column.column.name, &table.name)) {
        table.key = vec![position];
        return;
    }
    let is_key = |(position, column): &(usize, &ColumnProfile)| match naming::is_key(&column.column.name) {
        true => rows > 1 && (*position < 3 || rows >= ENOUGH_ROWS),
        false => *position == 0 && rows >= 10,
    };
    let single = whole().find(is_key).map(|(position, _)| vec![position]);
    let composites = if single.is_some() { Vec::new() } else { composites(table) };
    // The best comes last, so that it replaces the others.
    for parts in junction(table).into_iter().chain(composites).rev() {
        pass.ask(duplicates(table, &parts), move |table, answer| {
            if count(&answer) == 0 {
                table.key = parts;
            }
        });
    }
    table.key = single.unwrap_or_default();
}

/// A table without a key can still show that a load was repeated, if no two of its rows are the same today.
pub(super) fn ask_of_whole_rows(pass: &mut Pass<TableProfile>, table: &TableProfile) {
    let is_compared = |column: &ColumnProfile| {
        column.nulls == 0 && column.field().kind.is_scalar() && column.column.data_type != DataType::Binary
    };
    let all = (0..table.columns.len()).filter(|position| is_compared(&table.columns[*position]));
    let parts: Vec<_> = all.take(MAX_COMPARED).collect();
    if table.key.is_empty() && table.rows >= 50 * ENOUGH_ROWS && parts.len() > 2 {
        pass.ask(duplicates(table, &parts), move |table, answer| {
            if count(&answer) == 0 {
                table.distinguishing = parts;
            }
        });
    }
}

/// The two columns that a table such as `film_category` is named for. Both are its key, even if one is unique so far.
fn junction(table: &TableProfile) -> Option<Vec<usize>> {
    let subject = |position: usize| {
        let column =
            Some(&table.columns[position]).filter(|column| column.nulls == 0 && naming::is_key(&column.column.name))?;
        Some((position, naming::subjects(&column.column.name).into_iter().next()?))
    };
    let (subjects, names): (Vec<_>, _) =
        ((0..table.columns.len().min(5)).filter_map(subject).collect(), naming::singulars(&table.name));
    let mut pairs = subjects.iter().flat_map(|first| subjects.iter().map(move |second| (first, second)));
    let (first, second) =
        pairs.find(|(first, second)| first.0 != second.0 && names.contains(&format!("{}{}", first.1, second.1)))?;
    (table.rows > 1).then(|| vec![first.0.min(second.0), first.0.max(second.0)])
}

/// Sets of leading columns, best first.
fn composites(table: &TableProfile) -> Vec<Vec<usize>> {
    let column = |position: &usize| &table.columns[*position];
    let could_be_part = |position: &usize| {
        let column = column(position);
        column.nulls == 0
            && !column.is_unique(table.rows)
            && matches!(column.field().kind, Kind::Integer | Kind::Text | Kind::Date)
    };
    let parts: Vec<_> = (0..table.columns.len().min(5)).filter(could_be_part).collect();
    let Some((first, others)) = parts.split_first().filter(|_| table.rows >= 5 * ENOUGH_ROWS) else {
        return Vec::new();
    };
    let mut all: Vec<_> = others.iter().map(|other| vec![*first, *other]).collect();
    all.extend((parts.len() > 2).then(|| parts[..3].to_vec()));
    // Where the columns could form far more combinations than there are rows, chance alone keeps the rows apart.
    let combinations =
        |parts: &Vec<usize>| parts.iter().map(|part| column(part).distinct.unwrap_or(0) as f64).product::<f64>();
    all.retain(|parts| combinations(parts) <= (table.rows as f64).powi(2) / 10.0);
    all.sort_by_key(|parts| (parts.len(), !naming::has_word(&column(&parts[1]).column.name, COUNTERS)));
    all
}

fn duplicates(table: &TableProfile, parts: &[usize]) -> Metric {
    Metric::DuplicateCount(Key::new(parts.iter().map(|part| table.columns[*part].field()).collect(), Predicate::Always))
}
