//! Profiles a table: measures the statistics that a draft is based on.
//!
//! One pass measures every column. A second confirms what those figures suggest, such as a format or a list of values.

use chrono::{DateTime, Utc};
use hallmark_measure::{
    Column, Comparison, DataType, Field, Key, Kind, Measured, Metric, Predicate, Request, Source, SourceError, TableId,
    TableInfo, Value,
};
use serde::{Deserialize, Serialize};

use super::ranges::Range;
use super::relationships::Parent;
use super::rhythm::Rhythm;
use super::sensitive::{self, Sensitive};
use super::texts::Texts;
use super::{keys, ranges, rhythm, texts};

/// The number of rows needed before a pattern in a column is taken to be more than chance.
pub(super) const ENOUGH_ROWS: u64 = 20;

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct TableProfile {
    pub name: String,
    /// Empty if `name` says all that is needed to find it.
    pub schema: String,
    pub is_view: bool,
    pub rows: u64,
    pub columns: Vec<ColumnProfile>,
    /// The positions of the columns of its primary key.
    pub key: Vec<usize>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// Its likely owner, and why.
    pub owner: Option<(String, String)>,
    /// For a table without a key, the positions of the columns that no two rows share.
    pub(super) distinguishing: Vec<usize>,
    pub(super) rhythm: Option<Rhythm>,
    /// Notes for whoever reads the draft.
    pub(super) notes: Vec<String>,
}

/// It holds no cell of a sensitive column.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct ColumnProfile {
    pub column: Column,
    pub nulls: u64,
    /// The number of different values, where it was counted.
    pub distinct: Option<u64>,
    pub sensitive: Option<Sensitive>,
    pub parent: Option<Parent>,
    pub description: Option<String>,
    pub tags: Vec<String>,
    /// The columns that it is made from, each as `schema.table.column`.
    pub sources: Vec<String>,
    /// A digest of its least value, by which a copy of its table can be recognised.
    pub signature: Option<String>,
    pub(super) range: Range,
    pub(super) texts: Texts,
}

/// What the first pass found of a column. It is not kept, since it holds cells.
pub(super) struct Seen {
    pub field: Field,
    /// The rows that have a value.
    pub filled: u64,
    pub least: Value,
    pub greatest: Value,
    pub has_nan: bool,
    /// The rows that have the form of any kind of sensitive value.
    pub suspects: u64,
}

/// Takes a metric's answer. It is not called for a metric that the source cannot measure.
type Learn<'a, T> = Box<dyn FnOnce(&mut T, Measured) + 'a>;

/// Metrics that are measured together, each with what its answer adds to a `T`.
pub(super) struct Pass<'a, T>(Vec<(Metric, Learn<'a, T>)>);

/// The rules that a source cannot support, such as a pattern where it has no regular expressions, are left out.
pub fn profile(
    source: &mut dyn Source,
    info: &TableInfo,
    name: &str,
    now: DateTime<Utc>,
) -> Result<TableProfile, SourceError> {
    let mut table =
        TableProfile { name: name.to_owned(), is_view: info.definition.is_some(), ..TableProfile::default() };
    let all = source.typed_columns(info.id)?;
    let mut copies = std::collections::HashMap::<_, usize>::new();
    all.iter().for_each(|column| *copies.entry(column.name.as_str()).or_default() += 1);
    for column in &all {
        match copies[column.name.as_str()] {
            1 => table.columns.push(ColumnProfile::new(column.clone())),
            _ => table.notes.push(format!("`{}` is left out: more than one column has that name", column.name)),
        }
    }
    table.notes.dedup();

    let seen = first_pass(source, info.id, &mut table)?;
    let mut pass = Pass::new();
    for (position, seen) in seen.iter().enumerate() {
        sensitive::ask(&mut pass, &mut table, position, seen);
        texts::ask(&mut pass, &table, position, seen);
    }
    keys::ask(&mut pass, &mut table);
    rhythm::ask(&mut pass, &table, &seen, now);
    let unmeasured = pass.run(source, info.id, &mut table)?;
    table.notes.extend(unmeasured);
    let mut pass = Pass::new();
    keys::ask_of_whole_rows(&mut pass, &table);
    pass.run(source, info.id, &mut table)?;

    for (column, seen) in table.columns.iter_mut().zip(&seen) {
        column.range = ranges::of(column, seen);
        column.signature = (seen.filled > 0).then(|| crate::odcs::sha256(&seen.least.to_string())[..8].to_owned());
        column.sensitive.clone().into_iter().for_each(|sensitive| column.classify(sensitive));
    }
    table.notes.extend(source.remarks(info.id).notes);
    Ok(table)
}

fn first_pass(source: &mut dyn Source, id: TableId, table: &mut TableProfile) -> Result<Vec<Seen>, SourceError> {
    let unseen = |column: &ColumnProfile| Seen {
        field: column.field(),
        filled: 0,
        least: Value::Null,
        greatest: Value::Null,
        has_nan: false,
        suspects: 0,
    };
    let (seen, mut pass): (Vec<_>, _) =
        (table.columns.iter().map(unseen).collect(), Pass::<(&mut TableProfile, Vec<Seen>)>::new());
    pass.count(Predicate::Always, |(table, _), rows| table.rows = rows);
    for (position, (column, Seen { field, .. })) in table.columns.iter().zip(&seen).enumerate() {
        pass.count(Predicate::IsNull(field.clone()), move |(table, seen), nulls| {
            (table.columns[position].nulls, seen[position].filled) = (nulls, table.rows.saturating_sub(nulls));
        });
        if matches!(field.kind, Kind::Integer | Kind::Text | Kind::Date) {
            pass.ask(
                Metric::DuplicateCount(Key::new(vec![field.clone()], Predicate::Always)),
                move |(table, seen), answer| {
                    table.columns[position].distinct = Some(seen[position].filled.saturating_sub(count(&answer)));
                },
            );
        }
        let data_type = &column.column.data_type;
        if field.kind.is_numeric() || matches!(data_type, DataType::Text | DataType::Date | DataType::Timestamp) {
            let ordered = if field.kind == Kind::Date { field.read_as(Kind::Timestamp) } else { field.clone() };
            pass.ask(Metric::Min(ordered.clone(), Predicate::Always), move |(_, seen), least| {
                seen[position].least = least.value
            });
            pass.ask(Metric::Max(ordered, Predicate::Always), move |(_, seen), most| {
                seen[position].greatest = most.value
            });
        }
        if field.kind == Kind::Number {
            let sides = [Comparison::Less, Comparison::AtLeast]
                .map(|side| Predicate::Compare(field.clone(), side, Value::count(0)));
            pass.count(Predicate::breaks(field, Predicate::Or(sides.into())), move |(_, seen), rows| {
                seen[position].has_nan = rows > 0
            });
        }
        if let Some(is_suspect) = sensitive::is_suspect(&column.column) {
            pass.count(is_suspect, move |(_, seen), rows| seen[position].suspects = rows);
        }
    }
    let mut found = (table, seen);
    let unmeasured = pass.run(source, id, &mut found)?;
    found.0.notes.extend(unmeasured);
    Ok(found.1)
}

impl<'a, T> Pass<'a, T> {
    fn new() -> Self {
        Self(Vec::new())
    }

    pub fn ask(&mut self, metric: Metric, learn: impl FnOnce(&mut T, Measured) + 'a) {
        self.0.push((metric, Box::new(learn)));
    }

    pub fn count(&mut self, predicate: Predicate, learn: impl FnOnce(&mut T, u64) + 'a) {
        self.ask(Metric::Count(predicate), |found, answer| learn(found, count(&answer)));
    }

    /// Answers are learnt in the order of asking. A count of rows or of NULLs is the only metric that must succeed.
    /// Returns a note if another did not.
    fn run(self, source: &mut dyn Source, table: TableId, found: &mut T) -> Result<Option<String>, SourceError> {
        let mut note = None;
        let (requests, learners): (Vec<_>, Vec<_>) =
            self.0.into_iter().map(|(metric, learn)| (Request { table, metric, show: Vec::new() }, learn)).unzip();
        let answers = if requests.is_empty() { Vec::new() } else { source.measure(&requests) };
        for ((request, learn), answer) in requests.iter().zip(learners).zip(answers) {
            let is_needed = matches!(request.metric, Metric::Count(Predicate::Always | Predicate::IsNull(_)));
            match answer {
                Ok(answer) => learn(found, answer),
                Err(SourceError::Unsupported(cause) | SourceError::Unreadable(cause)) if !is_needed => {
                    note.get_or_insert(format!("Some rules and classifications may be missing: {cause}"));
                }
                Err(error) => return Err(error),
            }
        }
        Ok(note)
    }
}

impl TableProfile {
    pub fn in_schema(self, schema: &str) -> Self {
        Self { schema: schema.to_owned(), ..self }
    }
}

impl ColumnProfile {
    fn new(column: Column) -> Self {
        let (nulls, distinct, sensitive, parent, description, tags, sources, signature, range, texts) =
            Default::default();
        Self { column, nulls, distinct, sensitive, parent, description, tags, sources, signature, range, texts }
    }

    /// Marks it as sensitive, and forgets all that shows its cells.
    pub fn classify(&mut self, sensitive: Sensitive) {
        self.texts = Texts { format: self.texts.format.take(), ..Texts::default() };
        (self.sensitive, self.signature, self.range) = (Some(sensitive), None, Range::default());
    }

    pub(super) fn field(&self) -> Field {
        field_of(&self.column)
    }

    /// Whether no value repeats, in a table of this many rows.
    pub(super) fn is_unique(&self, rows: u64) -> bool {
        self.nulls < rows && self.distinct == Some(rows - self.nulls)
    }
}

pub(super) fn field_of(column: &Column) -> Field {
    Field::new(&column.name, column.data_type.kind().unwrap_or(Kind::Text))
}

pub(super) fn count(measured: &Measured) -> u64 {
    measured.value.as_count().unwrap_or(0)
}
