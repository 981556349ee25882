//! Runs one query, within the limits of time and memory.

use std::collections::HashMap;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use arrow::array::RecordBatch;
use chrono::{DateTime, Utc};
use datafusion::common::TableReference;
use datafusion::error::DataFusionError;
use datafusion::execution::context::SQLOptions;
use datafusion::execution::disk_manager::{DiskManagerBuilder, DiskManagerMode};
use datafusion::execution::object_store::ObjectStoreUrl;
use datafusion::execution::runtime_env::RuntimeEnvBuilder;
use datafusion::physical_plan::execute_stream;
use datafusion::prelude::{SessionConfig, SessionContext};
use datafusion::sql::parser::Statement;
use futures::StreamExt;
use hallmark_measure::{Limits, SourceError};
use hallmark_scan::Export;
use hallmark_text::names;

use crate::provider::Provider;
use crate::statement::Query;
use crate::widening::Widening;
use crate::{amplifying, exact_sum, failure, microseconds};

const STACK_BYTES: usize = 64 << 20;

pub(crate) struct QueryResult {
    pub columns: Vec<String>,
    pub batches: Vec<RecordBatch>,
    /// Whether the result had more rows than the limit.
    pub is_truncated: bool,
}

pub(crate) fn run(
    sql: &str,
    tables: Vec<(String, Export)>,
    now: DateTime<Utc>,
    limits: Limits,
    max_rows: u64,
) -> Result<QueryResult, SourceError> {
    let mut builder = tokio::runtime::Builder::new_multi_thread();
    let runtime = builder
        .thread_stack_size(STACK_BYTES)
        .build()
        .map_err(|error| failure(format!("the SQL engine cannot start: {error}")))?;
    let ((sender, receiver), sql) = (mpsc::channel(), sql.to_owned());
    runtime.spawn(async move {
        sender.send(answer(&sql, tables, now, limits, max_rows).await.map_err(|error| explain(&error, &limits)))
    });
    // The wait is outside the runtime, since a busy operator might never let a timer inside it fire.
    let outcome = receiver.recv_timeout(Duration::from_secs(limits.query_seconds));
    runtime.shutdown_background();
    outcome.unwrap_or_else(|error| match error {
        mpsc::RecvTimeoutError::Timeout => Err(SourceError::OverLimit(format!(
            "the query took over {} s (the limit `query_seconds`)",
            limits.query_seconds
        ))),
        mpsc::RecvTimeoutError::Disconnected => Err(failure("the SQL engine gave up on the query")),
    })
}

async fn answer(
    sql: &str,
    tables: Vec<(String, Export)>,
    now: DateTime<Utc>,
    limits: Limits,
    max_rows: u64,
) -> Result<QueryResult, DataFusionError> {
    let context = context(&limits)?;
    let providers: Vec<_> = tables.into_iter().map(|(key, export)| (key, Arc::new(Provider::new(export)))).collect();
    let mut column_names = HashMap::new();
    for (key, provider) in &providers {
        context.register_table(TableReference::bare(key.as_str()), provider.clone())?;
        column_names.extend(provider.column_names());
    }
    let exact: Vec<_> = column_names.keys().copied().filter(|name| names::fold(name) != *name).collect();
    let statement = Query::parse(sql, &exact).map_err(|error| DataFusionError::External(error.into()))?.statement;

    let mut state = context.state();
    state.execution_props_mut().query_execution_start_time = Some(now);
    let plan = state.statement_to_plan(Statement::Statement(Box::new(statement))).await?;
    SQLOptions::new().with_allow_ddl(false).with_allow_dml(false).with_allow_statements(false).verify_plan(&plan)?;
    let columns = plan
        .schema()
        .fields()
        .iter()
        .map(|field| column_names.get(field.name().as_str()).map_or(field.name().clone(), |&name| name.to_owned()))
        .collect();
    let plan = microseconds::narrow(state.analyzer().execute_and_check(plan, state.config_options(), |_, _| {})?)?;
    let mut stream = execute_stream(state.create_physical_plan(&plan).await?, state.task_ctx())?;
    let (mut batches, mut rows) = (Vec::new(), 0);
    while rows <= max_rows
        && let Some(batch) = stream.next().await.transpose()?
    {
        rows += batch.num_rows() as u64;
        batches.extend((batch.num_rows() > 0).then_some(batch));
    }
    Ok(QueryResult { columns, batches, is_truncated: rows > max_rows })
}

fn context(limits: &Limits) -> Result<SessionContext, DataFusionError> {
    let runtime = RuntimeEnvBuilder::new()
        .with_memory_limit(Limits::bytes(limits.query_mib), 1.0)
        .with_disk_manager_builder(DiskManagerBuilder::default().with_mode(DiskManagerMode::Disabled))
        .build_arc()?;
    runtime.deregister_object_store(ObjectStoreUrl::local_filesystem().as_ref())?;
    let mut config = SessionConfig::new();
    config.options_mut().sql_parser.parse_float_as_decimal = true;
    config.options_mut().set("datafusion.execution.time_zone", "UTC")?;
    let context = SessionContext::new_with_config_rt(config, runtime);
    context.register_udaf(exact_sum::function());
    context.register_udf(Widening::Averaged.function());
    context.register_udf(Widening::Factor.function());
    amplifying::bound(&context, limits)?;
    Ok(context)
}

fn explain(error: &DataFusionError, limits: &Limits) -> SourceError {
    let cause = match error.find_root() {
        DataFusionError::External(inner) if inner.is::<SourceError>() => return failure(inner.to_string()),
        DataFusionError::ResourcesExhausted(_) => {
            return SourceError::OverLimit(format!(
                "the query needs over {} MiB of memory (the limit `query_mib`)",
                limits.query_mib
            ));
        }
        // These errors quote a cell's value, which must not leak into a message.
        DataFusionError::ArrowError(inner, _) => without_values(&inner.to_string()),
        DataFusionError::Execution(message) => without_values(message),
        other => other.message().lines().take(2).collect::<Vec<_>>().join(" "),
    };
    failure(format!("the query cannot run: {}", cause.chars().take(500).collect::<String>()))
}

/// Removes everything from the first quotation mark or digit to the last.
fn without_values(message: &str) -> String {
    let quotes = ['\'', '"', '`'];
    let is_value = |(at, c): &(usize, char)| {
        quotes.contains(c) || (c.is_ascii_digit() && !message[..*at].ends_with(char::is_alphanumeric))
    };
    let mut marks = message.char_indices().filter(is_value).map(|(at, _)| at);
    let Some(first) = marks.next() else { return message.to_owned() };
    let rest = message[marks.next_back().unwrap_or(first)..].trim_start_matches(|c: char| !c.is_whitespace());
    format!("{}…{rest}", &message[..first])
}
