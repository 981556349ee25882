//! Reads ORC files. The reader has an older version of Arrow, so each batch crosses over in Arrow's own IPC format.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};
use std::sync::Mutex;

use arrow::array::RecordBatch;
use bytes::Bytes;
use hallmark_measure::TableRequest;
use orc_rust::ArrowReaderBuilder;
use orc_rust::reader::ChunkReader;
use orc_rust::schema::TimestampPrecision;

use super::batches::{self, Batches, damaged};
use super::open_file;
use crate::Result;
use crate::table::Notes;

pub(super) struct OrcFormat;

/// A file on a disk or in a bucket, with its size.
struct Input<R>(Mutex<R>, u64);

impl super::TableFormat for OrcFormat {
    fn names(&self) -> &'static [&'static str] {
        &["orc"]
    }

    fn open_files(&self, files: &[PathBuf], _: &TableRequest, _: &crate::Options, _: &Notes) -> Result<super::Opened> {
        batches::open_all(files, batches)
    }
}

fn batches(path: &Path) -> Result<Batches> {
    let mut file = open_file(path)?;
    let size = file.seek(SeekFrom::End(0)).map_err(|error| crate::unreadable(path, error))?;
    let builder = ArrowReaderBuilder::try_new(Input(Mutex::new(file), size)).map_err(|_| damaged(path, "ORC"))?;
    // In nanoseconds, a date such as 9999-12-31 would not fit.
    let builder = builder.with_timestamp_precision(TimestampPrecision::Microsecond);
    let empty = crossed(&orc_arrow::array::RecordBatch::new_empty(builder.schema()));
    let (schema, path) = (empty.ok_or_else(|| damaged(path, "ORC"))?.schema(), path.to_owned());
    if schema.fields().iter().map(|field| field.name()).take(2).eq(["operation", "originalTransaction"]) {
        return Err(crate::unreadable(&path, "it is a part of a Hive ACID table; check that through Trino or Spark"));
    }
    let read = move |batch| match batch {
        Err(error) if format!("{error:?}").contains("DecodeTimestamp") => {
            Err(crate::unreadable(&path, "it has a timestamp that is finer than a microsecond, or is out of range"))
        }
        batch => batch.ok().as_ref().and_then(crossed).ok_or_else(|| damaged(&path, "ORC")),
    };
    Ok((schema, Box::new(builder.build().map(read))))
}

fn crossed(batch: &orc_arrow::array::RecordBatch) -> Option<RecordBatch> {
    let mut writer = orc_arrow::ipc::writer::StreamWriter::try_new(Vec::new(), &batch.schema()).ok()?;
    writer.write(batch).ok()?;
    let bytes = writer.into_inner().ok()?;
    arrow_ipc::reader::StreamReader::try_new(&bytes[..], None).ok()?.next()?.ok()
}

impl<R: Read + Seek> ChunkReader for Input<R> {
    type T = std::io::Cursor<Bytes>;

    fn len(&self) -> u64 {
        self.1
    }

    fn get_read(&self, start: u64) -> std::io::Result<Self::T> {
        self.get_bytes(start, self.1.saturating_sub(start)).map(std::io::Cursor::new)
    }

    fn get_bytes(&self, start: u64, length: u64) -> std::io::Result<Bytes> {
        if start.saturating_add(length) > self.1 {
            return Err(std::io::ErrorKind::UnexpectedEof.into());
        }
        let (mut file, mut bytes) = (self.0.lock().unwrap_or_else(|held| held.into_inner()), vec![0; length as usize]);
        file.seek(SeekFrom::Start(start))?;
        file.read_exact(&mut bytes).map(|()| bytes.into())
    }
}
