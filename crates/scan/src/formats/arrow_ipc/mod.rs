//! Reads Arrow IPC files, which are also called Feather, and Arrow IPC streams.

use std::io::{Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use arrow::record_batch::RecordBatchReader;
use arrow_ipc::reader::{FileReader, StreamReader};
use hallmark_measure::TableRequest;

use super::batches::{self, Batches, damaged};
use super::open_file;
use crate::layout::with_head;
use crate::table::Notes;
use crate::{Result, unreadable};

const MAGIC: &[u8] = b"ARROW1";
const END_OF_STREAM: [u8; 8] = [0xFF, 0xFF, 0xFF, 0xFF, 0, 0, 0, 0];

pub(super) struct ArrowFormat;

impl super::TableFormat for ArrowFormat {
    fn names(&self) -> &'static [&'static str] {
        &["arrow", "feather", "arrows", "ipc"]
    }

    fn magic(&self) -> Option<&'static [u8]> {
        Some(MAGIC)
    }

    fn open_files(&self, files: &[PathBuf], _: &TableRequest, _: &crate::Options, _: &Notes) -> Result<super::Opened> {
        batches::open_all(files, batches)
    }
}

fn batches(path: &Path) -> Result<Batches> {
    let (head, mut file) = with_head(path)?;
    let (damaged_file, mut last) = (|_| damaged(path, "Arrow IPC"), [0; 8]);
    let reader: Box<dyn RecordBatchReader + Send> = if head.starts_with(MAGIC) {
        Box::new(FileReader::try_new_buffered(open_file(path)?, None).map_err(damaged_file)?)
    } else if file.seek(SeekFrom::End(-8)).and_then(|_| file.read_exact(&mut last)).is_ok() && last == END_OF_STREAM {
        Box::new(StreamReader::try_new_buffered(open_file(path)?, None).map_err(damaged_file)?)
    } else {
        return Err(unreadable(path, "it is truncated, or is not Arrow IPC or version 2 of Feather"));
    };
    let path = path.to_owned();
    Ok((reader.schema(), Box::new(reader.map(move |batch| batch.map_err(|_| damaged(&path, "Arrow IPC"))))))
}
