//! API routes to ingest and query lineage.

use axum::Json;
use axum::extract::State;
use axum::http::StatusCode;
use hallmark_governance::ErrorCode;
use hallmark_lineage::dbt::Artifacts;
use hallmark_lineage::{Link, Unmatched};
use hallmark_service::{
    App, BatchView, DbtView, Forgetting, ImpactView, LineageView, Migration, OriginChange, OriginsView, Page, Paging,
    TableList,
};
use serde::Deserialize;
use serde_json::value::RawValue;
use utoipa::IntoParams;

use super::ApiResult;
use super::input::{Body, Name, Params};
use super::large_json::LargeJson;
use crate::caller::Caller;
use crate::problem::Problem;
use hallmark_service::{SqlFolder, SqlView};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AsOf {
    /// A time, or a date, which means the end of that day.
    as_of: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct ColumnFilter {
    /// Only what is derived from this column.
    column: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct DatasetFilter {
    /// Only the links upstream and downstream of this FQN or URL.
    dataset: Option<String>,
}

/// Ingest one OpenLineage event, optionally gzipped
#[utoipa::path(post, path = "/api/v1/lineage", request_body = Object, responses((status = 200, body = BatchView)))]
pub(super) async fn take_event(
    State(app): State<App>,
    Caller(actor): Caller,
    LargeJson(event): LargeJson<Box<RawValue>>,
) -> ApiResult<BatchView> {
    if event.get().starts_with('[') {
        return Err(invalid_event("this route takes one event; send a list to /api/v1/lineage/batch"));
    }
    let taken = app.lineage.take_events(&actor, vec![event]).await?;
    taken.failed_events.first().map(|failed| invalid_event(&failed.reason)).map_or(Ok(Json(taken)), Err)
}

/// Ingest a list of OpenLineage events, optionally gzipped
///
/// An event that cannot be read is listed in `failed_events`, and does not affect the others.
#[utoipa::path(post, path = "/api/v1/lineage/batch", request_body = Vec<Object>, responses((status = 200, body = BatchView)))]
pub(super) async fn take_events(
    State(app): State<App>,
    Caller(actor): Caller,
    LargeJson(events): LargeJson<Vec<Box<RawValue>>>,
) -> ApiResult<BatchView> {
    Ok(Json(app.lineage.take_events(&actor, events).await?))
}

/// Ingest the artifacts of a dbt project, optionally gzipped
#[utoipa::path(post, path = "/api/v1/lineage/dbt", request_body = Artifacts, responses((status = 200, body = DbtView)))]
pub(super) async fn take_dbt(
    State(app): State<App>,
    Caller(actor): Caller,
    LargeJson(artifacts): LargeJson<Artifacts>,
) -> ApiResult<DbtView> {
    let taken = app.lineage.take_dbt(&actor, artifacts).await?;
    app.surveys.follow_lineage().await?;
    Ok(Json(taken))
}

/// List the origins (datasets at which lineage may start), and the dbt sources and seeds that could be marked as such
#[utoipa::path(get, path = "/api/v1/lineage/origins", responses((status = 200, body = OriginsView)))]
pub(super) async fn origins(State(app): State<App>, _: Caller) -> Json<OriginsView> {
    Json(app.lineage.origins())
}

/// List the dataset names in lineage that match no table in any source
#[utoipa::path(get, path = "/api/v1/lineage/unmatched", params(Paging), responses((status = 200, body = Page<Unmatched>)))]
pub(super) async fn unmatched(
    State(app): State<App>,
    _: Caller,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<Unmatched>> {
    Ok(Json(app.lineage.unmatched(&paging)?))
}

/// Get a table's lineage coverage, the path of each column, and the gaps where a column cannot be traced
///
/// `fqn` may also be the URL of a dataset outside the sources.
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/lineage", params(("fqn" = String, Path), AsOf), responses((status = 200, body = LineageView)))]
pub(super) async fn lineage(
    State(app): State<App>,
    _: Caller,
    Name(fqn): Name,
    Params(past): Params<AsOf>,
) -> ApiResult<LineageView> {
    Ok(Json(app.lineage.lineage(&fqn, past.as_of.as_deref()).await?))
}

/// List everything downstream of a table or column, with owners
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/impact", params(("fqn" = String, Path), ColumnFilter, AsOf), responses((status = 200, body = ImpactView)))]
pub(super) async fn impact(
    State(app): State<App>,
    _: Caller,
    Name(fqn): Name,
    Params(only): Params<ColumnFilter>,
    Params(past): Params<AsOf>,
) -> ApiResult<ImpactView> {
    Ok(Json(app.lineage.impact_of(&fqn, only.column.as_deref(), past.as_of.as_deref()).await?))
}

/// List the links between datasets
#[utoipa::path(get, path = "/api/v1/lineage/links", params(DatasetFilter, AsOf), responses((status = 200, body = Page<Link>)))]
pub(super) async fn links(
    State(app): State<App>,
    _: Caller,
    Params(focus): Params<DatasetFilter>,
    Params(past): Params<AsOf>,
) -> ApiResult<Page<Link>> {
    Ok(Json(app.lineage.links(focus.dataset.as_deref(), past.as_of.as_deref()).await?))
}

/// Mark or unmark datasets as origins, at which lineage may start
#[utoipa::path(post, path = "/api/v1/lineage/origins", request_body = OriginChange, responses((status = 200, body = OriginsView)))]
pub(super) async fn mark_origins(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<OriginChange>,
) -> ApiResult<OriginsView> {
    Ok(Json(app.lineage.mark_origins(&actor, body).await?))
}

/// Declare that a source system was replaced, which opens a review of each certified table downstream
#[utoipa::path(post, path = "/api/v1/lineage/migrations", request_body = Migration, responses((status = 200, body = TableList)))]
pub(super) async fn declare_migration(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<Migration>,
) -> ApiResult<TableList> {
    Ok(Json(app.lineage.declare_migration(&actor, body).await?))
}

/// Remove the edges of a job that no longer runs from the lineage graph
#[utoipa::path(post, path = "/api/v1/lineage/forget", request_body = Forgetting, responses((status = 200, body = TableList)))]
pub(super) async fn forget_job(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<Forgetting>,
) -> ApiResult<TableList> {
    Ok(Json(app.lineage.forget_job(&actor, body).await?))
}

fn invalid_event(cause: &str) -> Problem {
    Problem::new(StatusCode::UNPROCESSABLE_ENTITY, ErrorCode::InvalidEvent, cause)
}

/// Derive lineage from a folder of SQL files
#[utoipa::path(post, path = "/api/v1/lineage/sql", request_body = SqlFolder, responses((status = 200, body = SqlView)))]
pub(super) async fn take_sql(
    State(app): State<App>,
    Caller(actor): Caller,
    LargeJson(folder): LargeJson<SqlFolder>,
) -> ApiResult<SqlView> {
    let taken = app.lineage.take_sql(&actor, folder).await?;
    app.surveys.follow_lineage().await?;
    Ok(Json(taken))
}
