use axum::Json;
use axum::extract::State;
use hallmark_service::{App, Change, ChangeFilter, Page, Paging};

use super::Answer;
use super::input::Params;
use crate::caller::Caller;
use crate::problem::Problem;

/// List the log's entries, newest first
#[utoipa::path(get, path = "/api/v1/changes", params(ChangeFilter, Paging), responses((status = 200, body = Page<Change>)))]
pub(super) async fn changes(
    State(app): State<App>,
    _: Caller,
    Params(filter): Params<ChangeFilter>,
    Params(paging): Params<Paging>,
) -> Answer<Page<Change>> {
    Ok(Json(app.changes_where(&filter, &paging).await?))
}

/// Get the C2SP verifier key of all that the server signs
#[utoipa::path(get, path = "/api/v1/log/key", security(()), responses((status = 200, body = String)))]
pub(super) async fn key(State(app): State<App>) -> String {
    app.verifier_key() + "\n"
}

/// Get the log's latest signed checkpoint
#[utoipa::path(get, path = "/api/v1/log/checkpoint", security(()), responses((status = 200, body = String)))]
pub(super) async fn checkpoint(State(app): State<App>) -> Result<String, Problem> {
    Ok(app.checkpoint()?)
}
