//! Reads Avro container files.

use std::io::{BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use arrow::datatypes::{DataType, Field, Schema};
use arrow_avro::reader::ReaderBuilder;
use hallmark_measure::TableRequest;

use super::batches::{self, Batches, damaged};
use super::open_file;
use crate::Result;
use crate::table::Notes;

const BATCH_ROWS: usize = 8192;

pub(super) struct AvroFormat;

impl super::TableFormat for AvroFormat {
    fn names(&self) -> &'static [&'static str] {
        &["avro"]
    }

    fn tested_against(&self) -> &'static str {
        "fastavro"
    }

    fn magic(&self) -> Option<&'static [u8]> {
        Some(b"Obj\x01")
    }

    fn open_files(&self, files: &[PathBuf], _: &TableRequest, _: &crate::Options, _: &Notes) -> Result<super::Opened> {
        batches::open_all(files, |path| {
            let (schema, batches) = batches(path)?;
            let fields: Vec<_> = schema.fields().iter().map(|field| uuid_as_text(field)).collect();
            Ok((Arc::new(Schema::new(fields)), batches))
        })
    }
}

pub(super) fn batches(path: &Path) -> Result<Batches> {
    let input = BufReader::with_capacity(1 << 20, open_file(path)?);
    let reader = ReaderBuilder::new().with_batch_size(BATCH_ROWS).build(input).map_err(|_| damaged(path, "Avro"))?;
    if reader.avro_header().get("avro.codec") == Some(b"xz") {
        return Err(crate::unreadable(path, "it is compressed with xz; use deflate, snappy, zstd or bzip2"));
    }
    // The header and every block end with the file's marker. The reader would pass over a last block that is cut off.
    let (mut file, mut last) = (open_file(path)?, [0; 16]);
    if file.seek(SeekFrom::End(-16)).and_then(|_| file.read_exact(&mut last)).is_err()
        || last != reader.avro_header().sync()
    {
        return Err(damaged(path, "Avro"));
    }
    let path = path.to_owned();
    Ok((reader.schema(), Box::new(reader.map(move |batch| batch.map_err(|_| damaged(&path, "Avro"))))))
}

fn uuid_as_text(field: &Field) -> Field {
    let is_uuid = *field.data_type() == DataType::FixedSizeBinary(16)
        && field.metadata().values().any(|value| value.contains("uuid"));
    if is_uuid { Field::new(field.name(), DataType::Utf8, true) } else { field.clone() }
}
