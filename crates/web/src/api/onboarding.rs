//! API routes for surveys, the board, and actions on many tables.

use axum::Json;
use axum::extract::State;
use hallmark_service::{App, BoardRow, BoardView, BulkRequest, BulkView, Page, Paging, RankedFilter, SurveyView};
use hallmark_survey::SurveyOptions;
use serde::Serialize;
use utoipa::ToSchema;

use super::ApiResult;
use super::input::{Body, DryRun, Name, Params};
use crate::caller::Caller;

#[derive(Serialize, ToSchema)]
pub(super) struct DraftView {
    /// The contract, as YAML.
    text: String,
}

/// Get the progress of a source's latest survey
#[utoipa::path(get, path = "/api/v1/sources/{name}/survey", params(("name" = String, Path)), responses((status = 200, body = SurveyView)))]
pub(super) async fn survey(State(app): State<App>, Caller(actor): Caller, Name(name): Name) -> ApiResult<SurveyView> {
    Ok(Json(app.surveys.survey(&actor, &name).await?))
}

/// Start or resume a survey of a source or, in a dry run, say what it would read
#[utoipa::path(post, path = "/api/v1/sources/{name}/survey", params(("name" = String, Path), DryRun), request_body = SurveyOptions,
    responses((status = 200, body = SurveyView)))]
pub(super) async fn start_survey(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
    Params(params): Params<DryRun>,
    Body(options): Body<SurveyOptions>,
) -> ApiResult<SurveyView> {
    Ok(Json(app.surveys.start_survey(&actor, &name, options, params.dry_run == Some(true)).await?))
}

/// Stop a source's survey, and keep what it has found
#[utoipa::path(delete, path = "/api/v1/sources/{name}/survey", params(("name" = String, Path)), responses((status = 200, body = SurveyView)))]
pub(super) async fn stop_survey(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
) -> ApiResult<SurveyView> {
    Ok(Json(app.surveys.stop_survey(&actor, &name).await?))
}

/// Get the contract that a survey drafted for a table
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/draft", params(("fqn" = String, Path)), responses((status = 200, body = DraftView)))]
pub(super) async fn draft(State(app): State<App>, Caller(actor): Caller, Name(fqn): Name) -> ApiResult<DraftView> {
    Ok(Json(DraftView { text: app.surveys.surveyed_draft(&actor, &fqn).await? }))
}

/// Get each domain's way to certification
#[utoipa::path(get, path = "/api/v1/board", responses((status = 200, body = BoardView)))]
pub(super) async fn board(State(app): State<App>, _: Caller) -> ApiResult<BoardView> {
    Ok(Json(app.bulk.board().await?))
}

/// List tables in the order in which to certify them, with what each lacks and what a survey found
#[utoipa::path(get, path = "/api/v1/board/tables", params(RankedFilter, Paging), responses((status = 200, body = Page<BoardRow>)))]
pub(super) async fn ranked(
    State(app): State<App>,
    Caller(actor): Caller,
    Params(filter): Params<RankedFilter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<BoardRow>> {
    Ok(Json(app.bulk.ranked(&actor, &filter, &paging).await?.0))
}

/// Take one action on many tables
///
/// Each table is decided by itself, under the caller's rights on it. The response says which were refused, and why.
#[utoipa::path(post, path = "/api/v1/bulk", params(DryRun), request_body = BulkRequest, responses((status = 200, body = BulkView)))]
pub(super) async fn act(
    State(app): State<App>,
    Caller(actor): Caller,
    Params(params): Params<DryRun>,
    Body(request): Body<BulkRequest>,
) -> ApiResult<BulkView> {
    Ok(Json(app.bulk.act(&actor, request, params.dry_run == Some(true)).await?))
}
