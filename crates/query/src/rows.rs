//! A query's result, as plain values without Arrow types.

use arrow::array::{Array, ArrayRef};
use arrow::datatypes::DataType;
use arrow::util::display::{ArrayFormatter, FormatOptions};
use hallmark_measure::{SourceError, Value, spelling};

use crate::engine::QueryResult;
use crate::failure;
use crate::widening::FINE_SCALE;

#[derive(Debug, Clone, PartialEq)]
pub struct Rows {
    pub columns: Vec<String>,
    pub rows: Vec<Vec<Cell>>,
    /// Notes on choices made in reading the tables that a user might not expect.
    pub notes: Vec<String>,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Boolean(bool),
    /// A finite number, with all its digits.
    Number(String),
    Text(String),
}

impl Rows {
    pub(crate) fn new(answer: &QueryResult, notes: Vec<String>) -> Result<Self, SourceError> {
        let mut rows = Vec::new();
        for batch in &answer.batches {
            let mut columns: Vec<_> =
                batch.columns().iter().map(|column| Ok(cells(column)?.into_iter())).collect::<Result<_, _>>()?;
            rows.extend((0..batch.num_rows()).map(|_| columns.iter_mut().filter_map(Iterator::next).collect()));
        }
        Ok(Self { columns: answer.columns.clone(), rows, notes })
    }
}

/// The value of a query that must give one row of one column.
pub(crate) fn only_value(answer: &QueryResult) -> Result<Value, SourceError> {
    let wrong = |what: &str| {
        Err(failure(format!("the query must give one value, and it gave {what}; to count rows, use SELECT COUNT(*)")))
    };
    let column = match &answer.batches[..] {
        _ if answer.columns.len() != 1 => return wrong(&format!("{} columns", answer.columns.len())),
        [] => return wrong("no rows"),
        [batch] if !answer.is_truncated => batch.column(0),
        _ => return wrong("several rows"),
    };
    Ok(match cells(column)?.remove(0) {
        Cell::Null => Value::Null,
        Cell::Boolean(flag) => Value::Boolean(flag),
        Cell::Number(text) | Cell::Text(text) if column.data_type().is_floating() => {
            Value::Float(text.parse().unwrap_or(f64::NAN))
        }
        Cell::Number(text) | Cell::Text(text) => spelling::number(&text).map_or(Value::Text(text), Value::Number),
    })
}

fn cells(column: &ArrayRef) -> Result<Vec<Cell>, SourceError> {
    let options = FormatOptions::new().with_null("null").with_display_error(false);
    let formatter = ArrayFormatter::try_new(column, &options).map_err(|error| failure(error.to_string()))?;
    let nulls = column.logical_nulls();
    let unshowable = |_| failure("the answer holds a date or time that is out of range; cast it to a number to see it");
    let cell = |row| {
        Ok(match (column.data_type(), formatter.value(row).try_to_string().map_err(unshowable)?) {
            _ if nulls.as_ref().is_some_and(|nulls| nulls.is_null(row)) => Cell::Null,
            (DataType::Boolean, text) => Cell::Boolean(text == "true"),
            (DataType::Decimal256(_, FINE_SCALE..), text) => {
                Cell::Number(text.trim_end_matches('0').trim_end_matches('.').to_owned())
            }
            (data_type, text) if data_type.is_numeric() && spelling::number(&text).is_some() => Cell::Number(text),
            (_, text) => Cell::Text(text),
        })
    };
    (0..column.len()).map(cell).collect()
}
