//! A DataFusion table provider that streams a table's batches, with only the projected columns.

use std::collections::HashSet;
use std::fmt;
use std::sync::Arc;

use arrow::array::{RecordBatch, RecordBatchOptions};
use arrow::datatypes::{Field, Schema, SchemaRef};
use datafusion::catalog::{Session, TableProvider};
use datafusion::error::{DataFusionError, Result};
use datafusion::execution::{SendableRecordBatchStream, TaskContext};
use datafusion::logical_expr::{Expr, TableType};
use datafusion::physical_plan::ExecutionPlan;
use datafusion::physical_plan::stream::RecordBatchReceiverStreamBuilder;
use datafusion::physical_plan::streaming::{PartitionStream, StreamingTableExec};
use futures::future::BoxFuture;
use hallmark_scan::Export;
use hallmark_text::names;

use crate::failure;

#[derive(Clone)]
pub(crate) struct Provider {
    export: Export,
    /// The columns at `positions`, under the names that a query uses.
    schema: SchemaRef,
    positions: Vec<usize>,
}

impl Provider {
    /// Column names are lower-cased so that queries are case-insensitive, except for names that would then collide.
    pub fn new(export: Export) -> Self {
        let fields = export.schema().fields();
        let (mut folded, mut seen) = (HashSet::new(), HashSet::new());
        let clashing: HashSet<_> =
            fields.iter().map(|field| names::fold(field.name())).filter(|name| !folded.insert(name.clone())).collect();
        let positions: Vec<_> = (0..fields.len()).filter(|position| seen.insert(fields[*position].name())).collect();
        let rename = |field: &Field| {
            let name = Some(names::fold(field.name())).filter(|name| !clashing.contains(name));
            Field::new(name.unwrap_or_else(|| field.name().clone()), field.data_type().clone(), true)
        };
        let schema =
            Arc::new(Schema::new(positions.iter().map(|position| rename(&fields[*position])).collect::<Vec<_>>()));
        Self { export, schema, positions }
    }

    /// Each column's name in a query, and in the table.
    pub fn column_names(&self) -> impl Iterator<Item = (&str, &str)> {
        let stored = self.positions.iter().map(|position| self.export.schema().field(*position).name().as_str());
        self.schema.fields().iter().map(|field| field.name().as_str()).zip(stored)
    }
}

impl TableProvider for Provider {
    fn schema(&self) -> SchemaRef {
        self.schema.clone()
    }

    fn table_type(&self) -> TableType {
        TableType::Base
    }

    fn scan<'a, 'b, 'c, 'd, 'all>(
        &'a self,
        _: &'b dyn Session,
        projection: Option<&'c [usize]>,
        _: &'d [Expr],
        limit: Option<usize>,
    ) -> BoxFuture<'all, Result<Arc<dyn ExecutionPlan>>>
    where
        'a: 'all,
        'b: 'all,
        'c: 'all,
        'd: 'all,
        Self: 'all,
    {
        Box::pin(async move {
            let wanted = projection.map_or_else(|| (0..self.positions.len()).collect(), <[_]>::to_vec);
            let schema = Arc::new(self.schema.project(&wanted)?);
            let positions = wanted.iter().map(|column| self.positions[*column]).collect();
            let narrowed = Arc::new(Self { export: self.export.clone(), schema: schema.clone(), positions });
            Ok(Arc::new(StreamingTableExec::try_new(schema, vec![narrowed], None, [], false, limit)?) as _)
        })
    }
}

impl PartitionStream for Provider {
    fn schema(&self) -> &SchemaRef {
        &self.schema
    }

    fn execute(&self, _: Arc<TaskContext>) -> SendableRecordBatchStream {
        let mut stream = RecordBatchReceiverStreamBuilder::new(self.schema.clone(), 2);
        let (sender, this) = (stream.tx(), self.clone());
        stream.spawn_blocking(move || {
            let read = this.export.read(&this.positions, &mut |batch| {
                let options = RecordBatchOptions::new().with_row_count(Some(batch.num_rows()));
                let renamed =
                    RecordBatch::try_new_with_options(this.schema.clone(), batch.columns().to_vec(), &options);
                sender.blocking_send(renamed.map_err(Into::into)).map_err(|_| failure("the query needs no more rows"))
            });
            if sender.is_closed() { Ok(()) } else { read.map_err(|error| DataFusionError::External(error.into())) }
        });
        stream.build()
    }
}

impl fmt::Debug for Provider {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Provider").field("schema", &self.schema).finish_non_exhaustive()
    }
}
