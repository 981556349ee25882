//! API routes for a table's contract, and for proposals to change its rules or schedule.

use axum::Json;
use axum::extract::State;
use hallmark_governance::Subject;
use hallmark_service::{Acceptance, App, ContractView, DatasetView, Rejection, Trial};

use super::ApiResult;
use super::input::{Body, Name, Raw};
use super::input::{DryRun, Params};
use super::large_json::LargeJson;
use crate::caller::Caller;
use hallmark_service::{ContractFolder, FolderPlan};

/// Get the contract in force, and any proposal
#[utoipa::path(get, path = "/api/v1/datasets/{fqn}/contract", params(("fqn" = String, Path)), responses((status = 200, body = ContractView)))]
pub(super) async fn contract(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
) -> ApiResult<ContractView> {
    Ok(Json(app.contracts.contract(&actor, &fqn).await?))
}

/// Set a table's contract
///
/// The body is ODCS, in YAML or JSON. On a certified table, a change to the rules becomes a proposal.
#[utoipa::path(put, path = "/api/v1/datasets/{fqn}/contract", params(("fqn" = String, Path)), request_body(content = String, content_type = "application/yaml"), responses((status = 200, body = ContractView)))]
pub(super) async fn put_contract(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Raw(body): Raw,
) -> ApiResult<ContractView> {
    Ok(Json(app.contracts.put_contract(&actor, &fqn, &body).await?))
}

/// Measure a table under its proposed rules, and record nothing
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/contract/try", params(("fqn" = String, Path)), responses((status = 200, body = Trial)))]
pub(super) async fn try_contract(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    _: Raw,
) -> ApiResult<Trial> {
    Ok(Json(app.contracts.try_proposal(&actor, &fqn).await?))
}

/// Accept the proposed rules, measure under them, and issue a new certificate if the table passes
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/contract/accept", params(("fqn" = String, Path)), request_body = Acceptance, responses((status = 200, body = DatasetView)))]
pub(super) async fn accept_contract(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Acceptance>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.contracts.accept(&actor, &fqn, Subject::Contract, body).await?))
}

/// Reject the proposed rules or, as their author, withdraw them
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/contract/reject", params(("fqn" = String, Path)), request_body = Rejection, responses((status = 200, body = DatasetView)))]
pub(super) async fn reject_contract(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Rejection>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.contracts.drop_proposal(&actor, &fqn, Subject::Contract, body).await?))
}

/// Accept the proposed schedule, measure under it, and issue a new certificate if the table passes
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/refresh/accept", params(("fqn" = String, Path)), request_body = Acceptance, responses((status = 200, body = DatasetView)))]
pub(super) async fn accept_refresh(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Acceptance>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.contracts.accept(&actor, &fqn, Subject::Refresh, body).await?))
}

/// Reject the proposed schedule or, as its author, withdraw it
#[utoipa::path(post, path = "/api/v1/datasets/{fqn}/refresh/reject", params(("fqn" = String, Path)), request_body = Rejection, responses((status = 200, body = DatasetView)))]
pub(super) async fn reject_refresh(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(fqn): Name,
    Body(body): Body<Rejection>,
) -> ApiResult<DatasetView> {
    Ok(Json(app.contracts.drop_proposal(&actor, &fqn, Subject::Refresh, body).await?))
}

/// Apply a folder of contracts or, in a dry run, say what that would change
///
/// Every contract is saved, or none. On a certified table, a change to the rules becomes a proposal.
#[utoipa::path(post, path = "/api/v1/contracts/apply", params(DryRun), request_body = ContractFolder, responses((status = 200, body = FolderPlan)))]
pub(super) async fn apply(
    State(app): State<App>,
    Caller(actor): Caller,
    Params(params): Params<DryRun>,
    LargeJson(folder): LargeJson<ContractFolder>,
) -> ApiResult<FolderPlan> {
    Ok(Json(app.contracts.apply_folder(&actor, folder, params.dry_run == Some(true)).await?))
}
