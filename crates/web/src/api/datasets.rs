//! API routes to list, read and configure datasets.

use axum::Json;
use axum::extract::State;
use hallmark_contract::Diff;
use hallmark_governance::Checklist;
use hallmark_proof::Bundle;
use hallmark_service::{App, Backfill, DatasetChange, DatasetView, Page, Paging, Rename, ScoreView, TableList};
use serde::Deserialize;
use utoipa::IntoParams;

use super::ApiResult;
use super::input::{Body, Name, Params};
use crate::caller::Caller;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Search {
    /// Words that the FQN must contain.
    q: Option<String>,
    /// Only tables whose status is `certified`, or only the others.
    certified: Option<bool>,
    /// A past time, or a date, which means the end of that day. Only tables that had a log entry by then are listed.
    as_of: Option<String>,
}

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct AsOf {
    /// A past time, or a date, which means the end of that day.
    pub as_of: Option<String>,
}

/// List the tables of every source, and all others that have a history
#[utoipa::path(get, path = "/api/v1/datasets", operation_id = "list_datasets", params(Search, Paging), responses((status = 200, body = Page<DatasetView>)))]
pub(super) async fn list(
    State(app): State<App>,
    _: Caller,
    Params(search): Params<Search>,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<DatasetView>> {
    let words = search.q.unwrap_or_default();
    Ok(Json(match search.as_of {
        Some(as_of) => app.exports.datasets_as_of(&words, search.certified, &as_of, &paging).await?,
        None => app.datasets.datasets(&words, search.certified, &paging).await?,
    }))
}

/// Get a table's stage and badge, now or at a past time
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}", operation_id = "get_dataset", params(("fqn" = String, Path), AsOf), responses((status = 200, body = DatasetView)))]
pub(super) async fn show(
    State(app): State<App>,
    _: Caller,
    Name(fqn): Name,
    Params(when): Params<AsOf>,
) -> ApiResult<DatasetView> {
    Ok(Json(match when.as_of {
        Some(as_of) => app.exports.dataset_as_of(&fqn, &as_of).await?,
        None => app.datasets.dataset(&fqn).await?,
    }))
}

/// Set a table's owner, steward, domain, policy and schedule
#[utoipa::path(patch, path = "/api/v1/datasets/{fqn}", params(("fqn" = String, Path)), request_body = DatasetChange, responses((status = 200, body = DatasetView)))]
pub(super) async fn change(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<DatasetChange>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.datasets.change_dataset(&actor, &fqn, body).await?))
}

/// Remove a name that was entered by mistake: one in no source, and never measured or certified
#[utoipa::path(delete, path = "/api/v1/datasets/{fqn}", operation_id = "remove_dataset", params(("fqn" = String, Path)), responses((status = 200, body = DatasetView)))]
pub(super) async fn remove(State(app): State<App>, Caller(actor): Caller, Name(fqn): Name) -> ApiResult<DatasetView> {
    Ok(Json(app.datasets.remove_dataset(&actor, &fqn).await?))
}

/// Carry a table's record over to its new name, and open a review
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/rename", params(("fqn" = String, Path)), request_body = Rename, responses((status = 200, body = DatasetView)))]
pub(super) async fn rename(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Rename>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.renames.rename(&actor, &fqn, body).await?))
}

/// List the tables that have the columns of one that is gone, and no record of their own
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/twins", params(("fqn" = String, Path)), responses((status = 200, body = TableList)))]
pub(super) async fn twins(State(app): State<App>, _: Caller, Name(fqn): Name) -> ApiResult<TableList> {
    Ok(Json(app.renames.twins(&fqn).await?))
}

/// Log a rewrite of past data, and tell those who recorded a report on the earlier data
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/backfills", params(("fqn" = String, Path)), request_body = Backfill, responses((status = 200, body = DatasetView)))]
pub(super) async fn declare_backfill(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Backfill>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.datasets.declare_backfill(&actor, &fqn, body).await?))
}

/// Get a table's certificate with its proof, as the bundle that `hallmark verify` checks
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/certificate", params(("fqn" = String, Path)), responses((status = 200, body = Object)))]
pub(super) async fn certificate(State(app): State<App>, _: Caller, Name(fqn): Name) -> ApiResult<Bundle> {
    Ok(Json(app.certification.bundle(&fqn).await?))
}

/// Get each part of the checklist, what it lacks, and the earliest date on which it could be met
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/checklist", params(("fqn" = String, Path)), responses((status = 200, body = Checklist)))]
pub(super) async fn checklist(State(app): State<App>, _: Caller, Name(fqn): Name) -> ApiResult<Checklist> {
    Ok(Json(app.datasets.checklist(&fqn).await?))
}

/// Get a table's quality, freshness and lineage scores, and how each was calculated
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/score", params(("fqn" = String, Path)), responses((status = 200, body = ScoreView)))]
pub(super) async fn score(State(app): State<App>, _: Caller, Name(fqn): Name) -> ApiResult<ScoreView> {
    Ok(Json(app.datasets.score(&fqn).await?))
}

/// Compare a table with the snapshot that its certificate covers
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/diff", params(("fqn" = String, Path)),
    responses((status = 200, body = Diff)))]
pub(super) async fn diff(State(app): State<App>, Caller(actor): Caller, Name(fqn): Name) -> ApiResult<Diff> {
    Ok(Json(app.datasets.diff(&actor, &fqn).await?))
}
