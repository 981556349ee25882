//! Compares two tables, or two versions of one: their columns, their rows by key, and a profile of each column.
//!
//! It uses the same metrics as rules do, so the engine that holds the tables does the work.

use std::collections::{HashMap, HashSet};

use hallmark_measure::{
    Column, DataType, Field, Key, Kind, Mask, Measured, Metric, Predicate, Request, Source, SourceError, TableId,
    TableInfo, TableRequest, Term, Value,
};
use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::ColumnReport;

/// A text column with more values than this is not compared by category.
const MAX_CATEGORIES: usize = 50;
/// The most categories of one column that are reported.
const SHOWN_CATEGORIES: usize = 3;

type Result<T> = std::result::Result<T, SourceError>;

/// How a table differs from another, or from an earlier version of itself.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Diff {
    pub rows_before: u64,
    pub rows_after: u64,
    /// The columns that were added, removed or given another type.
    pub schema: Vec<ColumnChange>,
    /// Null without a key.
    pub rows: Option<RowChanges>,
    /// Each figure of a column that differs.
    pub shifts: Vec<Shift>,
    /// What could not be compared.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct ColumnChange {
    pub column: String,
    /// Its earlier type; null if it was added.
    pub before: Option<String>,
    /// Its later type; null if it was removed.
    pub after: Option<String>,
}

/// The rows that differ, matched by key.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct RowChanges {
    pub key: Vec<String>,
    pub added: u64,
    pub removed: u64,
    /// The rows that kept their key, and differ in another column.
    pub changed: u64,
    /// Each column in which rows differ, with the number of those rows.
    pub changed_by_column: std::collections::BTreeMap<String, u64>,
}

/// One figure of one column, before and after.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Shift {
    pub column: String,
    /// `NULL rate`, `minimum`, `maximum`, `mean`, or `share of` a value.
    pub figure: String,
    pub before: String,
    pub after: String,
}

/// One of the two tables.
struct Side {
    info: TableInfo,
    /// With inferred types where the table has none.
    columns: Vec<Column>,
    places: Places,
    /// The columns whose cells are text that can be read as any type.
    untyped: HashSet<String>,
}

/// The position of the first column with each name, in any case.
struct Places(HashMap<String, usize>);

/// A column of both tables, as each is read.
type Pair = [Field; 2];

/// Compares the two `tables`. It shows no value of a column that `mask` hides.
///
/// Engines spell one type differently, so stored types are compared only if `is_same_engine`.
pub fn diff(
    source: &mut dyn Source,
    tables: [&TableRequest; 2],
    is_same_engine: bool,
    key: &[String],
    mask: &Mask,
) -> Result<Diff> {
    let mut open = |request| {
        let info = source.open(request)?;
        let columns = source.typed_columns(info.id)?;
        let untyped = info.columns.iter().filter(|column| column.data_type == DataType::Untyped);
        let untyped = untyped.map(|column| column.name.clone()).collect();
        let places = Places::of(columns.iter().map(|column| &column.name));
        Ok::<_, SourceError>(Side { places, untyped, columns, info })
    };
    let sides = [open(tables[0])?, open(tables[1])?];
    let ids = [sides[0].info.id, sides[1].info.id];
    let rows = counts(source, ids.map(|table| (table, Metric::Count(Predicate::Always))).into())?;
    let [mut before, mut after] = sides.each_ref().map(|side| ColumnReport::of_table(&side.info));
    before.iter_mut().chain(&mut after).filter(|_| !is_same_engine).for_each(|column| column.physical_type = None);
    let mut diff = Diff { rows_before: rows[0], rows_after: rows[1], ..Diff::of_columns(&before, &after) };

    let shared = sides[1].columns.iter().filter_map(|after| Some([sides[0].column(&after.name)?, after]));
    let (mut pairs, mut skipped) = (Vec::new(), Vec::new());
    for columns in shared {
        pair(&sides, columns).map_or_else(|| skipped.push(&columns[1].name), |pair| pairs.push(pair));
    }
    if !skipped.is_empty() {
        diff.notes.push(format!(
            "the values of {} were not compared: they are nested, or their types differ",
            words::quoted(skipped)
        ));
    }
    let is_doubtful = |pair: &&Pair, side: usize| {
        pair[side].kind == Kind::Number
            && sides[side].column(&pair[side].column).is_some_and(|column| column.data_type.kind() == Some(Kind::Text))
    };
    let doubtful: Vec<_> = [0, 1]
        .into_iter()
        .flat_map(|side| pairs.iter().filter(move |pair| is_doubtful(pair, side)).map(move |pair| (side, &pair[side])))
        .collect();
    let malformed =
        doubtful.iter().map(|(side, field)| (ids[*side], Metric::Count(Predicate::IsMalformed((*field).clone()))));
    for ((side, field), cells) in
        doubtful.iter().zip(counts(source, malformed.collect())?).filter(|(_, cells)| *cells > 0)
    {
        let (table, rows) = (["earlier", "later"][*side], words::counted(cells, "row"));
        diff.notes.push(format!(
            "in the {table} table, `{}` is not a number in {rows}, where it counts as NULL",
            field.column
        ));
    }
    match key {
        [] => diff.notes.push("rows were not matched, since there is no key".to_owned()),
        key => diff.rows = Some(row_changes(source, ids, key, &pairs, &mut diff.notes)?),
    }
    diff.shifts = shifts(source, ids, &pairs, [rows[0], rows[1]], mask)?;
    Ok(diff)
}

impl Diff {
    /// Compares only the columns that two runs reported.
    pub fn of_columns(before: &[ColumnReport], after: &[ColumnReport]) -> Self {
        Self { schema: schema_changes(before, after), ..Self::default() }
    }

    /// Whether anything that was compared differs.
    pub fn differs(&self) -> bool {
        let rows = self.rows.as_ref().map_or(0, |rows| rows.added + rows.removed + rows.changed);
        self.rows_before != self.rows_after || rows > 0 || !self.schema.is_empty() || !self.shifts.is_empty()
    }
}

impl Places {
    fn of<'a>(names: impl DoubleEndedIterator<Item = &'a String> + ExactSizeIterator) -> Self {
        Self(names.enumerate().rev().map(|(place, name)| (names::fold(name), place)).collect())
    }

    fn get(&self, name: &str) -> Option<usize> {
        self.0.get(&*names::fold(name)).copied()
    }
}

impl Side {
    fn column(&self, name: &str) -> Option<&Column> {
        self.columns.get(self.places.get(name)?)
    }
}

fn schema_changes(before: &[ColumnReport], after: &[ColumnReport]) -> Vec<ColumnChange> {
    let [old_places, new_places] = [before, after].map(|all| Places::of(all.iter().map(|column| &column.name)));
    let spelled = |column: &ColumnReport| {
        column.physical_type.clone().filter(|name| !name.is_empty()).unwrap_or(column.data_type.clone())
    };
    let is_same = |old: &ColumnReport, new: &ColumnReport| match (&old.physical_type, &new.physical_type) {
        (Some(old_type), Some(new_type)) => old_type == new_type && old.data_type == new.data_type,
        // A text file has no types that could change.
        _ => {
            old.data_type == new.data_type
                || [old, new].iter().any(|column| column.data_type == DataType::Untyped.to_string())
        }
    };
    let named = |name: &str| (old_places.get(name).map(|at| &before[at]), new_places.get(name).map(|at| &after[at]));
    let change = |name: &String| match named(name) {
        (Some(old), Some(new)) if is_same(old, new) => None,
        (old, new) => Some(ColumnChange { column: name.clone(), before: old.map(spelled), after: new.map(spelled) }),
    };
    let removed = before.iter().filter(|old| new_places.get(&old.name).is_none());
    removed.chain(after).filter_map(|column| change(&column.name)).collect()
}

/// `None` if the two columns' values cannot be compared.
fn pair(sides: &[Side; 2], columns: [&Column; 2]) -> Option<Pair> {
    let kinds = match columns.map(|column| column.data_type.kind()) {
        [Some(old), Some(new)] if old.is_comparable_with(new) && (old == new || old.is_numeric()) => [old, new],
        [Some(only), None] | [None, Some(only)] => [only; 2],
        [None, None] => [Kind::Text; 2],
        // One cell that is not a number makes a whole column of a text file look like text.
        [Some(old), Some(new)]
            if let Some(side) = [old, new].iter().position(|kind| *kind == Kind::Text)
                && sides[side].untyped.contains(&columns[side].name)
                && [new, old][side].is_numeric() =>
        {
            [Kind::Number; 2]
        }
        kinds => {
            let is_text =
                |side: usize| kinds[side] == Some(Kind::Text) || sides[side].untyped.contains(&columns[side].name);
            (is_text(0) && is_text(1)).then_some([Kind::Text; 2])?
        }
    };
    kinds[0].is_scalar().then(|| [0, 1].map(|side| Field::new(&columns[side].name, kinds[side])))
}

fn row_changes(
    source: &mut dyn Source,
    ids: [TableId; 2],
    key: &[String],
    pairs: &[Pair],
    notes: &mut Vec<String>,
) -> Result<RowChanges> {
    let part = |name: &String| {
        let found = pairs.iter().find(|pair| names::fold(&pair[1].column) == names::fold(name));
        let hint = || names::hint(name, pairs.iter().map(|pair| pair[1].column.as_str()));
        found.ok_or_else(|| {
            SourceError::NotFound(format!(
                "the key `{name}` is not a column that both tables have with one type: {}",
                hint()
            ))
        })
    };
    let parts: Vec<_> = key.iter().map(part).collect::<Result<_>>()?;
    let others: Vec<_> = pairs.iter().filter(|pair| !parts.contains(pair)).collect();
    let key_of = |side: usize, payload: &[&Pair]| Key {
        parts: parts.iter().map(|pair| pair[side].clone()).collect(),
        payload: payload.iter().map(|pair| pair[side].clone()).collect(),
        filter: Predicate::Always,
    };
    let only_in = |side: usize, payload: &[&Pair]| {
        (
            ids[side],
            Metric::Orphans {
                key: key_of(side, payload),
                parent: ids[1 - side],
                parent_key: key_of(1 - side, payload),
            },
        )
    };
    let mut metrics = vec![only_in(1, &[]), only_in(0, &[]), only_in(1, &others)];
    for side in [0, 1] {
        let lacks_key = Predicate::Or(parts.iter().map(|pair| !Predicate::HasValue(pair[side].clone())).collect());
        metrics.extend([(ids[side], Metric::DuplicateCount(key_of(side, &[]))), (ids[side], Metric::Count(lacks_key))]);
    }
    let found = counts(source, metrics)?;
    let (added, changed) = (found[0], found[2].saturating_sub(found[0]));
    for (rows, fault) in [
        (found[3] + found[5], "repeat a key, so a row may be matched with the wrong one"),
        (found[4] + found[6], "have no key, and were not matched"),
    ] {
        notes.extend((rows > 0).then(|| format!("{} of the two tables' rows {fault}", words::grouped(rows))));
    }
    let by_column = counts(source, others.iter().filter(|_| changed > 0).map(|pair| only_in(1, &[pair])).collect())?;
    let by_column = others
        .iter()
        .zip(by_column)
        .filter(|(_, rows)| *rows > added)
        .map(|(pair, rows)| (pair[1].column.clone(), rows - added));
    let key = parts.iter().map(|pair| pair[1].column.clone()).collect();
    Ok(RowChanges { key, added, removed: found[1], changed, changed_by_column: by_column.collect() })
}

fn shifts(
    source: &mut dyn Source,
    ids: [TableId; 2],
    pairs: &[Pair],
    rows: [u64; 2],
    mask: &Mask,
) -> Result<Vec<Shift>> {
    let profile = |field: &Field| {
        let mut metrics = vec![Metric::Count(Predicate::HasValue(field.clone()))];
        match field.kind {
            _ if mask.hides(&field.column) => {}
            Kind::Text | Kind::Boolean => {
                metrics.push(Metric::value_counts(Term::Field(field.clone()), Predicate::Always, MAX_CATEGORIES))
            }
            kind => {
                metrics.extend([
                    Metric::Min(field.clone(), Predicate::Always),
                    Metric::Max(field.clone(), Predicate::Always),
                ]);
                metrics.extend(kind.is_numeric().then(|| Metric::Sum(field.clone(), Predicate::Always)));
            }
        }
        metrics
    };
    let metrics = pairs
        .iter()
        .flat_map(|pair| [0, 1].map(|side| profile(&pair[side]).into_iter().map(move |metric| (ids[side], metric))))
        .flatten();
    let (mut measured, mut shifts) = (measure(source, metrics.collect())?.into_iter(), Vec::new());
    for pair in pairs {
        let found: [Vec<_>; 2] = [0, 1].map(|side| measured.by_ref().take(profile(&pair[side]).len()).collect());
        let filled = [0, 1].map(|side| found[side][0].value.as_count().unwrap_or(0));
        let percent = |side: usize, count: u64| 100.0 * count as f64 / rows[side].max(1) as f64;
        let mut figures = vec![(
            "NULL rate".to_owned(),
            [0, 1].map(|side| format!("{}%", rounded(percent(side, rows[side].saturating_sub(filled[side]))))),
        )];
        match found[0].len() {
            2 if found.iter().all(|side| side[1].value != Value::Null) => {
                let mut shares = std::collections::BTreeMap::<_, [f64; 2]>::new();
                for (side, group) in
                    [0, 1].into_iter().flat_map(|side| found[side][1].groups.iter().map(move |group| (side, group)))
                {
                    shares.entry(group.values[0].to_string()).or_default()[side] = percent(side, group.rows);
                }
                let mut shares: Vec<_> = shares.into_iter().collect();
                shares
                    .sort_by(|(_, left), (_, right)| (right[1] - right[0]).abs().total_cmp(&(left[1] - left[0]).abs()));
                let figure = |(value, shares): (String, [f64; 2])| {
                    (format!("share of {value:.60}"), shares.map(|share| format!("{}%", rounded(share))))
                };
                figures.extend(shares.into_iter().take(SHOWN_CATEGORIES).map(figure));
            }
            3.. => {
                let text = |value: &Value| {
                    if let Value::Number(_) | Value::Float(_) = value
                        && let Some(exact) = value.exact()
                    {
                        exact.normalized().to_plain_string()
                    } else {
                        value.to_string()
                    }
                };
                figures.extend(
                    [("minimum", 1), ("maximum", 2)]
                        .map(|(name, at)| (name.to_owned(), [0, 1].map(|side| text(&found[side][at].value)))),
                );
                let mean = |side: usize| {
                    found[side]
                        .get(3)?
                        .value
                        .approximate()
                        .filter(|_| filled[side] > 0)
                        .map(|sum| rounded(sum / filled[side] as f64))
                };
                figures.push(("mean".to_owned(), [0, 1].map(|side| mean(side).unwrap_or("NULL".to_owned()))));
            }
            _ => {}
        }
        let shift = |(figure, [before, after]): (String, [String; 2])| Shift {
            column: pair[1].column.clone(),
            figure,
            before,
            after,
        };
        shifts.extend(figures.into_iter().map(shift).filter(|shift| shift.before != shift.after));
    }
    Ok(shifts)
}

/// To two decimal places or, for a number below 1, to three significant digits.
fn rounded(number: f64) -> String {
    let text = if number.abs() < 1.0 { format!("{number:.2e}") } else { format!("{number:.2}") };
    text.parse::<f64>().unwrap_or(number).to_string()
}

fn measure(source: &mut dyn Source, metrics: Vec<(TableId, Metric)>) -> Result<Vec<Measured>> {
    let requests: Vec<_> =
        metrics.into_iter().map(|(table, metric)| Request { table, metric, show: Vec::new() }).collect();
    source.measure(&requests).into_iter().collect()
}

fn counts(source: &mut dyn Source, metrics: Vec<(TableId, Metric)>) -> Result<Vec<u64>> {
    Ok(measure(source, metrics)?.iter().map(|found| found.value.as_count().unwrap_or(0)).collect())
}
