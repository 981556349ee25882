//! Reads Parquet files, with each row group as one or more parts.

pub(crate) mod conform;
mod statistics;

use std::collections::HashMap;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::array::{BooleanArray, RecordBatch};
use arrow::datatypes::{DataType, Field, Fields, Schema, SchemaRef, TimeUnit};
use conform::Mapping;
use hallmark_measure::{SourceError, TableRequest};
use hallmark_text::names;
use parquet::arrow::ProjectionMask;
use parquet::arrow::arrow_reader::{ArrowReaderMetadata, ArrowReaderOptions, ParquetRecordBatchReaderBuilder};
use parquet::basic::{LogicalType, Type as Physical};
use parquet::file::metadata::{ColumnChunkMetaData, ParquetMetaData};
use parquet::file::reader::{ChunkReader, Length};
use sha2::{Digest, Sha256};

use super::{Bounds, Chunk, Contents, Part, Parts, Sink, catch_panics, open_file, types};
use crate::batch::{Places, Raw};
use crate::storage::Opened;
use crate::table::Notes;
use crate::{Result, unreadable};

/// How many bytes to fetch from the end of an object. This usually covers the whole footer.
const USUAL_FOOTER: u64 = 64 << 10;
const BATCH_ROWS: usize = 8192;
const LEAST_BATCH_ROWS: usize = 2048;
/// The target number of cells in a batch, so that a wide table's batches have fewer rows.
const BATCH_CELLS: usize = 1 << 20;
/// With too few row groups for the cores, each is split into slices of at least this many rows and cells.
const LEAST_SHARE: (u64, u64) = (10_000, 250_000);

pub(crate) struct ParquetFile {
    pub path: PathBuf,
    /// The table's columns that files hold.
    pub schema: SchemaRef,
    pub mapping: Mapping,
    /// The rows that a deletion vector removes, in order, counting from 0.
    pub deleted: Vec<u64>,
    /// The file's columns, if the table has no log that gives its schema.
    pub file_fields: Option<Fields>,
    /// The number of rows that the table's log says it has.
    pub listed_rows: Option<u64>,
}

/// Where a file has a wanted column.
struct Source<'a> {
    root: usize,
    /// `None` for a nested column.
    leaf: Option<usize>,
    /// Its type in the table.
    target: &'a DataType,
}

/// A row group, or a slice of one.
struct Span<'a> {
    file: &'a ParquetFile,
    footer: ArrowReaderMetadata,
    sources: Arc<[Option<Source<'a>>]>,
    group: usize,
    /// The position in the file of the group's first row.
    first_row: u64,
    /// Its rows, in the group.
    rows: Range<u64>,
}

/// The SHA-256 of the deleted rows' numbers, each as eight big-endian bytes.
pub(crate) fn deletions_digest(deleted: &[u64]) -> [u8; 32] {
    deleted.iter().fold(Sha256::new(), |digest, row| digest.chain_update(row.to_be_bytes())).finalize().into()
}

/// The files, with a schema that holds the columns of them all.
fn open_all(paths: &[PathBuf]) -> Result<(Vec<Box<dyn Contents>>, SchemaRef)> {
    let (mut merged, mut each) = (None::<Fields>, Vec::<Fields>::new());
    // In rounds, so that only one copy is kept of the columns that the files share.
    for some in paths.chunks(256) {
        for (path, fields) in
            some.iter().zip(crate::storage::open_each(some, |path| Ok(logical_fields(&footer(path)?)))?)
        {
            each.push(each.last().filter(|last| **last == fields).unwrap_or(&fields).clone());
            merged = Some(match merged {
                Some(known) if known != fields => {
                    types::merge(&known, &fields).map_err(|clash| unreadable(path, clash))?
                }
                _ => fields,
            });
        }
    }
    let schema = Arc::new(Schema::new(merged.unwrap_or_default()));
    let file = |(path, fields): (&PathBuf, Fields)| -> Box<dyn Contents> {
        Box::new(ParquetFile {
            path: path.clone(),
            schema: schema.clone(),
            mapping: Mapping::Names,
            deleted: Vec::new(),
            file_fields: Some(fields),
            listed_rows: None,
        })
    };
    Ok((paths.iter().zip(each).map(file).collect(), schema))
}

impl Contents for ParquetFile {
    fn lacks(&self, column: &str) -> bool {
        let Some(fields) = self.file_fields.as_ref().filter(|fields| fields.len() < self.schema.fields().len()) else {
            return false;
        };
        names::find(column, fields.iter().map(|field| field.name().as_str())) == names::Match::None
            && self.schema.field_with_name(column).is_ok()
    }

    fn identity(&self) -> Option<String> {
        Some(format!("{:?} {}", self.mapping, hex::encode(deletions_digest(&self.deleted))))
    }

    fn parts<'a>(&'a self, wanted: &'a [String], workers: usize) -> Result<Parts<'a>> {
        let footer = for_speed(footer(&self.path)?);
        let rows = footer.metadata().file_metadata().num_rows().unsigned_abs();
        if let Some(listed) = self.listed_rows.filter(|listed| *listed != rows) {
            return Err(unreadable(&self.path, format!("it has {rows} rows, and its table's metadata says {listed}")));
        }
        let (schema, groups) = (footer.parquet_schema(), footer.metadata().num_row_groups());
        let is_flat =
            |leaf: &usize| schema.get_column_root(*leaf).is_primitive() && schema.column(*leaf).max_rep_level() == 0;
        let leaves: HashMap<_, _> =
            (0..schema.num_columns()).filter(is_flat).map(|leaf| (schema.get_column_root_idx(leaf), leaf)).collect();
        let fields: HashMap<_, _> = self.schema.fields().iter().rev().map(|field| (field.name(), field)).collect();
        let find = self.mapping.finder(footer.schema().fields());
        let source = |name: &String| {
            let (field, root) = fields.get(name).and_then(|field| Some((field, find(field)?)))?;
            Some(Source { root, leaf: leaves.get(&root).copied(), target: field.data_type() })
        };
        let sources: Arc<[_]> = wanted.iter().map(source).collect();
        drop(find);
        let may_split = groups < 2 * workers && sources.iter().flatten().all(|source| source.leaf.is_some());
        let (mut first_row, mut parts) = (0u64, Vec::new());
        for (group, metadata) in footer.metadata().row_groups().iter().enumerate() {
            let rows = metadata.num_rows().unsigned_abs();
            let sizes = metadata.columns().iter().map(|chunk| chunk.compressed_size().unsigned_abs());
            let bytes = sizes.fold(0, u64::saturating_add);
            let shares = (rows / LEAST_SHARE.0).min(rows.saturating_mul(wanted.len() as u64) / LEAST_SHARE.1);
            let cuts = if may_split { shares.clamp(1, workers as u64) } else { 1 };
            for cut in 0..cuts {
                let end = if cut + 1 == cuts { rows } else { rows / cuts * (cut + 1) };
                let (footer, sources) = (footer.clone(), sources.clone());
                let span =
                    Arc::new(Span { file: self, footer, sources, group, first_row, rows: rows / cuts * cut..end });
                let same = span.clone();
                let (bounds, read) = (
                    move |column| same.bounds(column),
                    move |needed: &[bool], sink: &mut Sink| span.read(needed, sink),
                );
                let rows = first_row.saturating_add(1)..first_row.saturating_add(1).saturating_add(rows);
                parts.push(Ok(Part { bytes: bytes / cuts, rows, bounds: Box::new(bounds), read: Box::new(read) }));
            }
            first_row = first_row.saturating_add(rows);
        }
        Ok(Box::new(parts.into_iter()))
    }
}

impl Span<'_> {
    fn bounds(&self, column: usize) -> Option<Bounds> {
        let (source, group) = (self.sources[column].as_ref()?, self.footer.metadata().row_group(self.group));
        let (chunk, stored) = (group.columns().get(source.leaf?)?, self.footer.schema().field(source.root).data_type());
        let kind = types::data_type(source.target).kind();
        let kind =
            kind.filter(|_| chunk.num_values() == group.num_rows() && types::data_type(stored).kind() == kind)?;
        let is_kept = self.file.deleted_among(self.first_row, group.num_rows().unsigned_abs()).is_empty();
        let ends = statistics::ends(chunk, stored).and_then(|ends| self.file.mapping.column(&ends, source.target).ok());
        let is_whole = is_kept && self.rows == (0..group.num_rows().unsigned_abs());
        let nulls = statistics::nulls(chunk).filter(|nulls| *nulls == 0 || is_whole);
        Some(Bounds { kind, nulls, ends, are_exact: is_kept })
    }

    fn read(&self, needed: &[bool], sink: &mut Sink) -> Result<()> {
        let (file, sources) = (self.file, || self.sources.iter().zip(needed));
        let mut roots: Vec<_> =
            sources().filter(|(_, needed)| **needed).filter_map(|(source, _)| Some(source.as_ref()?.root)).collect();
        roots.sort_unstable();
        roots.dedup();
        let object = match open_file(&file.path)? {
            Opened::Local(local) => return self.decode(local, &roots, needed, sink),
            Opened::Remote(object) => object,
        };
        let (schema, chunks) = (self.footer.parquet_schema(), self.footer.metadata().row_group(self.group).columns());
        let chunks = chunks
            .iter()
            .enumerate()
            .filter(|(leaf, _)| roots.binary_search(&schema.get_column_root_idx(*leaf)).is_ok());
        let ranges =
            chunks.map(|(_, chunk)| chunk.byte_range()).map(|(start, length)| start..start.saturating_add(length));
        self.decode(
            object.holding(ranges.collect()).map_err(|error| unreadable(&file.path, error))?,
            &roots,
            needed,
            sink,
        )
    }

    /// `roots` are the file's columns that are needed, in order.
    fn decode(
        &self,
        input: impl ChunkReader + 'static,
        roots: &[usize],
        needed: &[bool],
        sink: &mut Sink,
    ) -> Result<()> {
        let (file, sources) = (self.file, || self.sources.iter().zip(needed));
        let (promised, first_row) = (self.rows.end - self.rows.start, self.first_row + self.rows.start);
        let projection = ProjectionMask::roots(self.footer.parquet_schema(), roots.iter().copied());
        let batch_rows = (BATCH_CELLS / roots.len().max(1)).clamp(LEAST_BATCH_ROWS, BATCH_ROWS);
        let builder = ParquetRecordBatchReaderBuilder::new_with_metadata(input, self.footer.clone());
        let mut builder =
            builder.with_row_groups(vec![self.group]).with_projection(projection).with_batch_size(batch_rows);
        if self.footer.metadata().row_group(self.group).num_rows() != promised as i64 {
            builder = builder.with_offset(self.rows.start as usize).with_limit(promised as usize);
        }
        let mut row = first_row;
        for batch in builder.build().map_err(|error| damaged(&file.path, error))? {
            let batch = batch.map_err(|error| damaged(&file.path, error))?;
            let read = batch.num_rows() as u64;
            let (batch, places) = file.without_deleted(batch, row)?;
            let column = |(source, is_needed): (&Option<Source>, &bool)| match source {
                Some(Source { root, target, .. }) if *is_needed => {
                    let array = file.mapping.column(batch.column(roots.partition_point(|other| other < root)), target);
                    array.map(|array| Some(Raw::Stored(array))).map_err(|error| unreadable(&file.path, error))
                }
                _ => Ok(source.as_ref().map(|_| Raw::nulls(0))),
            };
            let columns = sources().map(column).collect::<Result<_>>()?;
            sink(Chunk { rows: batch.num_rows(), columns, places, blank_rows: 0 })?;
            row += read;
        }
        if row - first_row != promised {
            return Err(damaged(
                &file.path,
                format!("a row group promises {promised} rows and holds {}", row - first_row),
            ));
        }
        Ok(())
    }
}

impl ParquetFile {
    fn deleted_among(&self, first_row: u64, rows: u64) -> &[u64] {
        let position = |row: u64| self.deleted.partition_point(|deleted| *deleted < row);
        &self.deleted[position(first_row)..position(first_row.saturating_add(rows))]
    }

    fn without_deleted(&self, batch: RecordBatch, first_row: u64) -> Result<(RecordBatch, Places)> {
        let deleted = self.deleted_among(first_row, batch.num_rows() as u64);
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
    let plain = catch_panics(path, || {
        let loaded = match open_file(path)? {
            Opened::Local(local) => ArrowReaderMetadata::load(&local, options),
            Opened::Remote(object) => {
                let end = object.len().saturating_sub(USUAL_FOOTER)..object.len();
                ArrowReaderMetadata::load(
                    &object.holding([end].into()).map_err(|error| unreadable(path, error))?,
                    options,
                )
            }
        };
        loaded.map_err(|error| damaged(path, error))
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

/// Selects the Arrow types that are quickest to decode and to measure.
fn for_speed(footer: ArrowReaderMetadata) -> ArrowReaderMetadata {
    let metadata: &ParquetMetaData = footer.metadata();
    // Few bytes per row mean that the pages hold dictionary indices, and have not fallen back to plain strings.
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

pub(super) struct ParquetFormat;

impl super::TableFormat for ParquetFormat {
    fn names(&self) -> &'static [&'static str] {
        &["parquet", "parq", "pq"]
    }

    fn magic(&self) -> Option<&'static [u8]> {
        Some(b"PAR1")
    }

    fn open_files(&self, files: &[PathBuf], _: &TableRequest, _: &crate::Options, _: &Notes) -> Result<super::Opened> {
        open_all(files).map(|(contents, schema)| (contents, Some(schema)))
    }
}
