//! Parquet, one row group to a part.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use hallmark_measure::SourceError;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};

use super::conform::Mapping;
use super::{Chunk, Contents, Part, Parts, Sink, open_file, surviving_panics, types};
use crate::batch::{Places, Raw};
use crate::{Result, unreadable};

const BATCH_ROWS: usize = 16_384;

pub(super) struct ParquetFile {
    pub path: PathBuf,
    /// The table's columns that files hold.
    pub schema: SchemaRef,
    pub mapping: Mapping,
    /// The rows that a deletion vector removes, in order, counting from 0.
    pub deleted: Vec<u64>,
    /// The columns that the file has, where no log says what its table's are.
    pub own: Option<Fields>,
}

/// A wanted column's position in the file, and its type in the table.
type Source<'a> = Option<(usize, &'a DataType)>;

/// The files, with a schema that holds the columns of them all.
pub(super) fn open_all(paths: &[PathBuf]) -> Result<(Vec<Box<dyn Contents>>, SchemaRef)> {
    let (mut merged, mut each) = (None::<Fields>, Vec::<Fields>::new());
    for path in paths {
        let own = logical_fields(&footer(path)?);
        each.push(each.last().filter(|last| **last == own).unwrap_or(&own).clone());
        merged = Some(match merged {
            Some(known) if known != own => types::merge(&known, &own).map_err(|clash| unreadable(path, clash))?,
            _ => own,
        });
    }
    let schema = Arc::new(Schema::new(merged.unwrap_or_default()));
    let file = |(path, own): (&PathBuf, Fields)| -> Box<dyn Contents> {
        Box::new(ParquetFile {
            path: path.clone(),
            schema: schema.clone(),
            mapping: Mapping::Names,
            deleted: Vec::new(),
            own: Some(own),
        })
    };
    Ok((paths.iter().zip(each).map(file).collect(), schema))
}

impl Contents for ParquetFile {
    fn lacks(&self, column: &str) -> bool {
        let (Some(own), Ok(field)) = (&self.own, self.schema.field_with_name(column)) else { return false };
        self.mapping.find(field, own).is_none()
    }

    fn parts<'a>(&'a self, wanted: &'a [String]) -> Result<Parts<'a>> {
        let footer = for_speed(footer(&self.path)?);
        let source = |name: &String| {
            let field = self.schema.field_with_name(name).ok()?;
            Some((self.mapping.find(field, footer.schema().fields())?, field.data_type()))
        };
        let sources: Arc<[_]> = wanted.iter().map(source).collect();
        let mut next_row = 0u64;
        Ok(Box::new((0..footer.metadata().num_row_groups()).map(move |group| {
            let metadata = footer.metadata().row_group(group);
            let bytes = metadata
                .columns()
                .iter()
                .fold(0u64, |sum, chunk| sum.saturating_add(chunk.compressed_size().unsigned_abs()));
            let (first_row, footer, sources) = (next_row, footer.clone(), sources.clone());
            next_row = next_row.saturating_add(metadata.num_rows().unsigned_abs());
            Ok(Part { bytes, read: Box::new(move |sink| self.read(footer, group, first_row, &sources, sink)) })
        })))
    }
}

impl ParquetFile {
    fn read(
        &self,
        footer: ArrowReaderMetadata,
        group: usize,
        first_row: u64,
        sources: &[Source],
        sink: &mut Sink,
    ) -> Result<()> {
        let mut roots: Vec<_> = sources.iter().flatten().map(|(root, _)| *root).collect();
        roots.sort_unstable();
        roots.dedup();
        let promised = footer.metadata().row_group(group).num_rows();
        let projection = ProjectionMask::roots(footer.parquet_schema(), roots.iter().copied());
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(open_file(&self.path)?, footer);
        let builder = builder.with_row_groups(vec![group]).with_projection(projection).with_batch_size(BATCH_ROWS);
        let mut row = first_row;
        for batch in builder.build().map_err(|error| damaged(&self.path, error))? {
            let batch = batch.map_err(|error| damaged(&self.path, error))?;
            let read = batch.num_rows() as u64;
            let (batch, places) = self.without_deleted(batch, row)?;
            let column = |source: &Source| {
                let conform = |(root, target)| {
                    self.mapping.column(batch.column(roots.partition_point(|other| *other < root)), target)
                };
                source
                    .map(conform)
                    .transpose()
                    .map(|array| array.map(Raw::Stored))
                    .map_err(|error| unreadable(&self.path, error))
            };
            sink(Chunk {
                rows: batch.num_rows(),
                columns: sources.iter().map(column).collect::<Result<_>>()?,
                places,
                blank_rows: 0,
            })?;
            row += read;
        }
        if i64::try_from(row - first_row) != Ok(promised) {
            return Err(damaged(
                &self.path,
                format!("a row group promises {promised} rows and holds {}", row - first_row),
            ));
        }
        Ok(())
    }

    fn without_deleted(&self, batch: RecordBatch, first_row: u64) -> Result<(RecordBatch, Places)> {
        let position = |row: u64| self.deleted.partition_point(|deleted| *deleted < row);
        let deleted = &self.deleted[position(first_row)..position(first_row + batch.num_rows() as u64)];
        if deleted.is_empty() {
            return Ok((batch, Places::RowsFrom(first_row + 1)));
        }
        let mut keep = vec![true; batch.num_rows()];
        deleted.iter().for_each(|row| keep[(row - first_row) as usize] = false);
        let numbers = (first_row + 1..).zip(&keep).filter(|(_, is_kept)| **is_kept).map(|(number, _)| number).collect();
        let kept = arrow::compute::filter_record_batch(&batch, &BooleanArray::from(keep));
        Ok((kept.map_err(|error| unreadable(&self.path, error))?, Places::Rows(numbers)))
    }
}

/// The footer, with types from Parquet's own schema, which every writer has, and not from Arrow's copy of it.
fn footer(path: &Path) -> Result<ArrowReaderMetadata> {
    let options = ArrowReaderOptions::new().with_skip_arrow_metadata(true);
    let plain = surviving_panics(path, || {
        ArrowReaderMetadata::load(&open_file(path)?, options).map_err(|error| damaged(path, error))
    })?;
    // Spark's old timestamps are instants, and their range overflows nanoseconds.
    let instant = DataType::Timestamp(TimeUnit::Microsecond, Some("UTC".into()));
    let is_int96 = |leaf: usize| plain.parquet_schema().column(leaf).physical_type() == Physical::INT96;
    Ok(retyped(&plain, |leaf, _| is_int96(leaf).then(|| instant.clone())).unwrap_or(plain))
}

fn logical_fields(footer: &ArrowReaderMetadata) -> Fields {
    let roots = footer.parquet_schema().root_schema().get_fields();
    let logical = |(field, root): (&Arc<Field>, &Arc<parquet::schema::types::Type>)| match root
        .get_basic_info()
        .logical_type_ref()
    {
        Some(LogicalType::Uuid) if root.is_primitive() => Field::new(field.name(), DataType::Utf8, true),
        _ => types::relaxed(field),
    };
    footer.schema().fields().iter().zip(roots).map(logical).collect()
}

/// Asks for the forms that are quickest to decode and to measure.
fn for_speed(footer: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let metadata: &ParquetMetaData = footer.metadata();
    // Few bytes a row means that the pages hold codes, and have not fallen back to plain strings.
    let is_coded = |chunk: &ColumnChunkMetaData| {
        chunk.dictionary_page_offset().is_some() && chunk.uncompressed_size() / 2 < chunk.num_values()
    };
    let quicker = |leaf: usize, stored: &DataType| match stored {
        DataType::Utf8 if metadata.row_groups().first().is_some_and(|group| is_coded(group.column(leaf))) => {
            Some(DataType::Dictionary(Box::new(DataType::Int32), Box::new(DataType::Utf8)))
        }
        DataType::Utf8 => Some(DataType::Utf8View),
        DataType::Decimal128(precision, scale)
            if footer.parquet_schema().column(leaf).physical_type() == Physical::INT64 =>
        {
            Some(DataType::Decimal64(*precision, *scale))
        }
        _ => None,
    };
    retyped(&footer, quicker).unwrap_or(footer)
}

/// The footer with new types for some top-level columns, each given by its leaf. `None` if nothing changes.
fn retyped(
    footer: &ArrowReaderMetadata,
    retype: impl Fn(usize, &DataType) -> Option<DataType>,
) -> Option<ArrowReaderMetadata> {
    let (mut fields, schema) = (footer.schema().fields().to_vec(), footer.parquet_schema());
    for leaf in 0..schema.num_columns() {
        let field = fields.get_mut(schema.get_column_root_idx(leaf))?;
        if let Some(new) = retype(leaf, field.data_type()).filter(|_| !field.data_type().is_nested()) {
            *field = Arc::new(field.as_ref().clone().with_data_type(new));
        }
    }
    let schema = Some(Schema::new(fields)).filter(|schema| schema.fields() != footer.schema().fields())?;
    ArrowReaderMetadata::try_new(footer.metadata().clone(), ArrowReaderOptions::new().with_schema(Arc::new(schema)))
        .ok()
}

fn damaged(path: &Path, cause: impl std::fmt::Display) -> SourceError {
    let cause = cause.to_string();
    unreadable(
        path,
        format!("it is truncated, corrupt or not Parquet ({})", cause.rsplit("error: ").next().unwrap_or_default()),
    )
}
