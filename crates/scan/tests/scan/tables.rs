//! Random tables, and the files that hold them.

use std::path::Path;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, Date32Array, Decimal128Array, Float64Array, Int64Array, RecordBatch, StringArray};
use arrow::compute::cast;
use arrow::datatypes::DataType;
use bigdecimal::BigDecimal;
use parquet::arrow::ArrowWriter;
use parquet::file::properties::WriterProperties;
use proptest::prelude::*;
use proptest::sample::select;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Type {
    Integer,
    Decimal,
    Float,
    Text,
    Date,
}

#[derive(Debug, Clone)]
pub enum Cell {
    Integer(i64),
    /// In thousandths.
    Decimal(i128),
    Float(f64),
    Text(String),
    Date(i32),
}

/// A cell for each of [`Type::ALL`].
pub type Row = Vec<Option<Cell>>;

#[derive(Debug, Clone, Copy)]
pub enum Saved {
    Csv,
    JsonLines,
    Parquet { rows_in_group: usize, has_dictionary: bool },
}

impl Type {
    pub const ALL: [Self; 5] = [Self::Integer, Self::Decimal, Self::Float, Self::Text, Self::Date];

    pub fn column(self) -> &'static str {
        ["i", "d", "f", "s", "day"][self as usize]
    }

    pub fn logical(self) -> &'static str {
        ["integer", "number", "number", "string", "date"][self as usize]
    }

    /// Mostly from a few values, so that equal ones meet.
    pub fn cells(self) -> BoxedStrategy<Cell> {
        const WIDEST: i128 = 10i128.pow(38) - 1;
        match self {
            Self::Integer => {
                let edges = select(vec![i64::MIN, i64::MAX, i64::MAX - 1, 1 << 53, (1 << 53) + 1, -(1 << 31), 1 << 32]);
                prop_oneof![3 => -3..4i64, 2 => edges, 1 => any::<i64>()].prop_map(Cell::Integer).boxed()
            }
            Self::Decimal => {
                let edges = select(vec![WIDEST, -WIDEST, WIDEST - 1, 70, 100, 1000, 2000, -1, 0]);
                prop_oneof![3 => edges, 1 => -5000..5000i128].prop_map(Cell::Decimal).boxed()
            }
            Self::Float => {
                let edges = vec![
                    f64::NAN,
                    -f64::NAN,
                    f64::INFINITY,
                    f64::NEG_INFINITY,
                    f64::MAX,
                    5e-324,
                    0.0,
                    -0.0,
                    0.1,
                    0.1 + 0.2,
                    0.3,
                    1.0,
                    2.0,
                ];
                prop_oneof![4 => select(edges), 1 => -9.0..9.0].prop_map(Cell::Float).boxed()
            }
            Self::Text => {
                let edges = select(vec![
                    "a",
                    "A",
                    "a ",
                    "NA",
                    "007",
                    "7",
                    "é",
                    "e\u{301}",
                    "٣",
                    "😀",
                    "a,b",
                    "\"",
                    "x\ny",
                    "a long text, of over twelve bytes",
                ]);
                prop_oneof![3 => edges.prop_map(str::to_owned), 1 => "[a-c1ß日]{1,4}"].prop_map(Cell::Text).boxed()
            }
            Self::Date => {
                prop_oneof![3 => -1..3, 1 => select(vec![-719_162, 2_932_896, 19_782])].prop_map(Cell::Date).boxed()
            }
        }
    }
}

impl Cell {
    pub fn text(&self) -> String {
        match self {
            Self::Integer(value) => value.to_string(),
            Self::Decimal(units) => BigDecimal::new((*units).into(), 3).to_plain_string(),
            Self::Float(value) => format!("{value:?}"),
            Self::Text(text) => text.clone(),
            Self::Date(days) => chrono::NaiveDate::from_epoch_days(*days).unwrap().to_string(),
        }
    }

    /// As JSON, which YAML reads too.
    pub fn literal(&self) -> String {
        match self {
            Self::Text(_) | Self::Date(_) => serde_json::to_string(&self.text()).unwrap(),
            _ => self.text(),
        }
    }
}

pub fn rows() -> impl Strategy<Value = Vec<Row>> {
    let rows =
        |most| prop::collection::vec(Type::ALL.map(|ty| prop::option::weighted(0.8, ty.cells())).to_vec(), 0..most);
    // Without their widest values, columns take the narrow forms that most real ones have.
    let is_narrow = |cell: &Cell| match cell {
        Cell::Integer(value) => i32::try_from(*value).is_ok(),
        Cell::Decimal(units) => units.abs() < 10_000,
        Cell::Float(value) => value.abs() < 9.0 && value.to_string().len() < 9,
        _ => true,
    };
    let narrowed = move |mut rows: Vec<Row>| {
        rows.iter_mut().flatten().for_each(|cell| *cell = cell.take().filter(is_narrow));
        rows
    };
    prop_oneof![3 => rows(8), 3 => rows(40), 3 => rows(12).prop_map(narrowed), 1 => rows(200).prop_map(narrowed)]
}

pub fn saved() -> impl Strategy<Value = Saved> {
    let parquet = (1..50usize, any::<bool>())
        .prop_map(|(rows_in_group, has_dictionary)| Saved::Parquet { rows_in_group, has_dictionary });
    prop_oneof![1 => Just(Saved::Csv), 1 => Just(Saved::JsonLines), 2 => parquet]
}

impl Saved {
    /// Writes the rows, each after its number, so that none is blank.
    pub fn write(self, folder: &Path, name: &str, rows: &[Row]) {
        let fits_json = |cell: &Cell| !matches!(cell, Cell::Float(value) if !value.is_finite());
        let (extension, bytes) = match self {
            Self::JsonLines if !rows.is_empty() && rows.iter().flatten().flatten().all(fits_json) => {
                ("jsonl", json_lines(rows).into_bytes())
            }
            Self::Csv | Self::JsonLines => ("csv", csv(rows).into_bytes()),
            Self::Parquet { rows_in_group, has_dictionary } => {
                ("parquet", parquet(rows, rows_in_group, has_dictionary))
            }
        };
        std::fs::write(folder.join(format!("{name}.{extension}")), bytes).unwrap();
    }
}

fn csv(rows: &[Row]) -> String {
    let cell = |cell: &Option<Cell>| match cell {
        Some(Cell::Text(text)) => format!(",\"{}\"", text.replace('"', "\"\"")),
        _ => format!(",{}", cell.as_ref().map(Cell::text).unwrap_or_default()),
    };
    let lines =
        rows.iter().enumerate().map(|(number, row)| format!("{number}{}\n", row.iter().map(cell).collect::<String>()));
    lines.fold(format!("n,{}\n", Type::ALL.map(Type::column).join(",")), |text, line| text + &line)
}

fn json_lines(rows: &[Row]) -> String {
    let member = |(ty, cell): (Type, &Option<Cell>)| {
        format!(", \"{}\": {}", ty.column(), cell.as_ref().map_or("null".to_owned(), Cell::literal))
    };
    let line = |(number, row): (usize, &Row)| {
        format!("{{\"n\": {number}{}}}\n", Type::ALL.into_iter().zip(row).map(member).collect::<String>())
    };
    rows.iter().enumerate().map(line).collect()
}

pub fn parquet(rows: &[Row], rows_in_group: usize, has_dictionary: bool) -> Vec<u8> {
    macro_rules! column {
        ($array:ty, $variant:ident) => {
            <$array>::from_iter(rows.iter().map(|row| match &row[Type::$variant as usize] {
                Some(Cell::$variant(value)) => Some(value.to_owned()),
                _ => None,
            }))
        };
    }
    // As narrow as they fit, since each width has its own loops and its own statistics.
    let (integers, decimals): (ArrayRef, _) =
        (Arc::new(column!(Int64Array, Integer)), column!(Decimal128Array, Decimal));
    let narrow = cast(&integers, &DataType::Int32).unwrap();
    let fits = |digits: &u8| decimals.iter().flatten().all(|units| units.abs() < 10i128.pow((*digits).into()));
    let precision =
        [4, 18].into_iter().find(|digits| fits(digits) && (rows.len().is_multiple_of(2) || *digits > 9)).unwrap_or(38);
    let columns: [ArrayRef; 5] = [
        if narrow.null_count() == integers.null_count() { narrow } else { integers },
        Arc::new(decimals.with_precision_and_scale(precision, 3).unwrap()),
        Arc::new(column!(Float64Array, Float)),
        Arc::new(column!(StringArray, Text)),
        Arc::new(column!(Date32Array, Date)),
    ];
    let properties = WriterProperties::builder()
        .set_max_row_group_row_count(Some(rows_in_group))
        .set_dictionary_enabled(has_dictionary);
    parquet_of(Type::ALL.map(Type::column).into_iter().zip(columns).collect(), properties.build())
}

pub fn parquet_of(columns: Vec<(&str, ArrayRef)>, properties: WriterProperties) -> Vec<u8> {
    let batch = RecordBatch::try_from_iter(columns).unwrap();
    let mut writer = ArrowWriter::try_new(Vec::new(), batch.schema(), Some(properties)).unwrap();
    writer.write(&batch).unwrap();
    writer.into_inner().unwrap()
}
