//! API routes for policies, accounts and bulk import.

use axum::Json;
use axum::extract::State;
use hallmark_service::{
    AccountChange, AccountView, Amendment, App, Handover, Impact, ImportView, NewDeputy, Page, PolicyView, Succession,
};

use super::ApiResult;
use super::input::{Body, DryRun, Name, Params, Raw};
use crate::caller::Caller;

/// List the policies, with their announced changes
#[utoipa::path(get, path = "/api/v1/policies", responses((status = 200, body = Page<PolicyView>)))]
pub(super) async fn policies(State(app): State<App>, _: Caller) -> ApiResult<Page<PolicyView>> {
    Ok(Json(app.admin.policies().await?))
}

/// Preview which tables a change to a policy would affect
#[utoipa::path(post, path = "/api/v1/policies/{name}/preview", params(("name" = String, Path)), request_body = Amendment, responses((status = 200, body = Impact)))]
pub(super) async fn preview_policy(
    State(app): State<App>,
    _: Caller,
    Name(name): Name,
    Body(body): Body<Amendment>,
) -> ApiResult<Impact> {
    Ok(Json(app.admin.preview_policy(&name, body).await?))
}

/// List the accounts
#[utoipa::path(get, path = "/api/v1/accounts", responses((status = 200, body = Page<AccountView>)))]
pub(super) async fn accounts(State(app): State<App>, Caller(actor): Caller) -> ApiResult<Page<AccountView>> {
    Ok(Json(app.identity.accounts(&actor).await?))
}

/// Set an account's roles and groups, or disable it
#[utoipa::path(patch, path = "/api/v1/accounts/{email}", params(("email" = String, Path)), request_body = AccountChange, responses((status = 200, body = AccountView)))]
pub(super) async fn change_account(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(email): Name,
    Body(body): Body<AccountChange>,
) -> ApiResult<AccountView> {
    Ok(Json(app.identity.change_account(&actor, &email, body).await?))
}

/// Name a deputy, who decides in a person's place for a period
#[utoipa::path(post, path = "/api/v1/accounts/{email}/deputy", params(("email" = String, Path), DryRun), request_body = NewDeputy, responses((status = 200, body = Handover)))]
pub(super) async fn name_deputy(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(email): Name,
    Params(params): Params<DryRun>,
    Body(body): Body<NewDeputy>,
) -> ApiResult<Handover> {
    Ok(Json(app.identity.name_deputy(&actor, &email, body, params.dry_run == Some(true)).await?))
}

/// Hand a person's tables to a successor
#[utoipa::path(post, path = "/api/v1/accounts/{email}/reassign", params(("email" = String, Path), DryRun), request_body = Succession, responses((status = 200, body = Handover)))]
pub(super) async fn reassign(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(email): Name,
    Params(params): Params<DryRun>,
    Body(body): Body<Succession>,
) -> ApiResult<Handover> {
    Ok(Json(app.admin.reassign(&actor, &email, body, params.dry_run == Some(true)).await?))
}

/// Close the account of a person who has left, and hand their tables and policies to a successor if one is named
#[utoipa::path(post, path = "/api/v1/accounts/{email}/leave", params(("email" = String, Path), DryRun), request_body = Succession, responses((status = 200, body = Handover)))]
pub(super) async fn leave(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(email): Name,
    Params(params): Params<DryRun>,
    Body(body): Body<Succession>,
) -> ApiResult<Handover> {
    Ok(Json(app.admin.leave(&actor, &email, body, params.dry_run == Some(true)).await?))
}

/// Import certifications and people from CSV: every row, or none
#[utoipa::path(post, path = "/api/v1/imports", params(DryRun), request_body(content = String, content_type = "text/csv"), responses((status = 200, body = ImportView)))]
pub(super) async fn import(
    State(app): State<App>,
    Caller(actor): Caller,
    Params(params): Params<DryRun>,
    Raw(body): Raw,
) -> ApiResult<ImportView> {
    Ok(Json(app.certification.import(&actor, &body, params.dry_run == Some(true)).await?))
}
