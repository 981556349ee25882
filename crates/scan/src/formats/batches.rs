//! Reads a format whose files are a stream of Arrow batches, such as Avro.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{ArrayRef, RecordBatch};
use arrow::compute::cast;
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef};

use super::parquet::conform::Mapping;
use super::{Chunk, Contents, Opened, Part, Parts, catch_panics, positions, types};
use crate::batch::{Places, Raw};
use crate::{Result, unreadable};

/// A file's schema, and its batches in order.
pub(super) type Batches = (SchemaRef, Box<dyn Iterator<Item = Result<RecordBatch>> + Send>);

type Open = dyn Fn(&Path) -> Result<Batches> + Send + Sync;

struct BatchFile {
    path: PathBuf,
    open: Arc<Open>,
    names: Vec<String>,
    /// The columns of all the table's files.
    schema: SchemaRef,
}

pub(super) fn open_all(
    paths: &[PathBuf],
    open: impl Fn(&Path) -> Result<Batches> + Send + Sync + 'static,
) -> Result<Opened> {
    let open: Arc<Open> = Arc::new(open);
    let (mut merged, mut each) = (Fields::empty(), Vec::new());
    for path in paths {
        let schema = catch_panics(path, || open(path))?.0;
        let fields: Fields = schema.fields().iter().map(|field| types::relaxed(&plain(field))).collect();
        merged = types::merge(&merged, &fields).map_err(|clash| unreadable(path, clash))?;
        each.push(fields.iter().map(|field| field.name().clone()).collect());
    }
    let schema = Arc::new(Schema::new(merged));
    let file = |(path, names): (&PathBuf, _)| -> Box<dyn Contents> {
        Box::new(BatchFile { path: path.clone(), open: open.clone(), names, schema: schema.clone() })
    };
    Ok((paths.iter().zip(each).map(file).collect(), Some(schema)))
}

impl Contents for BatchFile {
    fn lacks(&self, column: &str) -> bool {
        positions(&[column.to_owned()], &self.names)[0].is_none() && self.schema.field_with_name(column).is_ok()
    }

    fn identity(&self) -> Option<String> {
        Some(String::new())
    }

    fn parts<'a>(&'a self, wanted: &'a [String], _: usize) -> Result<Parts<'a>> {
        let (mut batches, mut next_row) = (catch_panics(&self.path, || (self.open)(&self.path))?.1, 1);
        let (found, mut has_failed) = (Arc::new(positions(wanted, &self.names)), false);
        Ok(Box::new(std::iter::from_fn(move || {
            let batch = (!has_failed).then(|| catch_panics(&self.path, || batches.next().transpose()))?.transpose()?;
            has_failed = batch.is_err();
            Some(batch.map(|batch| {
                let (found, places) = (found.clone(), Places::RowsFrom(next_row));
                next_row += batch.num_rows() as u64;
                Part::plain(0, move |sink| {
                    let column = |(name, at): (&String, &Option<usize>)| {
                        at.map(|at| self.column(name, batch.column(at))).transpose()
                    };
                    let columns = wanted.iter().zip(&*found).map(column).collect::<Result<_>>()?;
                    sink(Chunk { rows: batch.num_rows(), columns, places, blank_rows: 0 })
                })
            }))
        })))
    }
}

impl BatchFile {
    fn column(&self, name: &str, values: &ArrayRef) -> Result<Raw> {
        let conform = || {
            let values = match values.data_type() {
                // Views share the text that is there.
                DataType::Utf8View | DataType::LargeUtf8 => cast(values, &DataType::Utf8View)?,
                other => cast(values, plain(&Field::new(name, other.clone(), true)).data_type())?,
            };
            Mapping::Names.column(&values, self.schema.field_with_name(name)?.data_type())
        };
        conform().map(Raw::Stored).map_err(|error| unreadable(&self.path, error))
    }
}

/// The field with the types that Parquet's reader would give. Arrow has several layouts for text, lists and dates.
fn plain(field: &Field) -> Field {
    let inner = |field: &Field| Arc::new(plain(field));
    let data_type = match field.data_type() {
        DataType::LargeUtf8 | DataType::Utf8View => DataType::Utf8,
        DataType::LargeBinary | DataType::BinaryView => DataType::Binary,
        DataType::Date64 => DataType::Date32,
        DataType::Float16 => DataType::Float32,
        DataType::Dictionary(_, values) => return plain(&field.clone().with_data_type(*values.clone())),
        DataType::RunEndEncoded(_, values) => plain(values).data_type().clone(),
        DataType::List(item)
        | DataType::LargeList(item)
        | DataType::ListView(item)
        | DataType::LargeListView(item)
        | DataType::FixedSizeList(item, _) => DataType::List(inner(item)),
        DataType::Struct(members) => DataType::Struct(members.iter().map(|member| inner(member)).collect()),
        DataType::Map(entry, is_sorted) => DataType::Map(inner(entry), *is_sorted),
        other => other.clone(),
    };
    field.clone().with_data_type(data_type)
}

/// The decoder's own message may quote a cell.
pub(super) fn damaged(path: &Path, format: &str) -> hallmark_measure::SourceError {
    unreadable(path, format!("it is truncated, corrupt or not {format}"))
}
