//! A table that is in memory already, as Arrow batches.

use std::path::Path;
use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;

use super::batches;
use crate::Result;
use crate::data_file::{DataFile, Stamp};
use crate::table::Table;

/// Small enough for a core's cache, and for every core to get a share of one large batch.
const SLICE_ROWS: usize = 32_768;

#[derive(Debug, Clone)]
pub struct Frame {
    pub schema: SchemaRef,
    pub batches: Arc<[RecordBatch]>,
}

impl Frame {
    /// `name` stands where messages have a path.
    pub(crate) fn open(&self, name: &Path) -> Result<Table> {
        let Self { schema, batches } = self.clone();
        let slices = |batch: RecordBatch| {
            let rows = batch.num_rows();
            (0..rows).step_by(SLICE_ROWS).map(move |start| Ok(batch.slice(start, SLICE_ROWS.min(rows - start))))
        };
        let read = move |_: &Path| {
            let batches = batches.clone();
            Ok((schema.clone(), Box::new((0..batches.len()).flat_map(move |at| slices(batches[at].clone()))) as _))
        };
        let (contents, stored) = batches::open_all(&[name.to_owned()], read)?;
        let file = |contents| {
            let (partition, constants, absent) = Default::default();
            DataFile {
                path: name.to_owned(),
                name: "".into(),
                stamp: Stamp::NONE,
                partition,
                constants,
                contents,
                absent,
            }
        };
        let mut table =
            Table { stored, files: contents.into_iter().map(file).collect(), is_in_memory: true, ..Table::empty(name) };
        table.gather_columns();
        Ok(table)
    }
}
