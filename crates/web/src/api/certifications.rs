//! API routes to request, decide, renew and end certifications.

use axum::Json;
use axum::extract::State;
use hallmark_service::{
    App, CertificationView, Correction, Decision, Deprecation, ExhibitView, NewCertification, NewExhibit, Page, Paging,
    Reasoned, Renewal, Revocation,
};
use serde::Deserialize;
use utoipa::{IntoParams, ToSchema};

use super::ApiResult;
use super::input::{Body, Name, Params};
use crate::caller::Caller;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Filter {
    /// `draft`, `pending_review`, `certified`, `deprecated`, `revoked` or `all`.
    status: Option<String>,
}

#[derive(Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct Withdrawal {}

/// List certifications, newest first
#[utoipa::path(get, path = "/api/v1/certifications", operation_id = "list_certifications", params(Filter, Paging), responses((status = 200, body = Page<CertificationView>)))]
pub(super) async fn list(
    State(app): State<App>,
    _: Caller,
    Params(filter): Params<Filter>,
    Params(paging): Params<Paging>,
) -> ApiResult<Page<CertificationView>> {
    Ok(Json(app.certification.certifications(filter.status.as_deref(), &paging).await?))
}

/// Draft, submit, self-approve or deprecate a certification
///
/// Also at `/governance/certifications`.
#[utoipa::path(post, path = "/api/v1/certifications", request_body = NewCertification, responses((status = 200, body = CertificationView)))]
pub(super) async fn request(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<NewCertification>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.request_certification(&actor, body).await?))
}

/// Approve or reject a pending request
///
/// Also at `/governance/certifications/approve`. On failing or missing evidence, approval gives 409 with `unmet`.
#[utoipa::path(post, path = "/api/v1/certifications/approve", request_body = Decision, responses((status = 200, body = CertificationView)))]
pub(super) async fn decide(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<Decision>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.decide(&actor, body).await?))
}

/// Get a certification
#[utoipa::path(get, path = "/api/v1/certifications/{cert_id}", operation_id = "get_certification", params(("cert_id" = String, Path)), responses((status = 200, body = CertificationView)))]
pub(super) async fn show(State(app): State<App>, _: Caller, Name(cert_id): Name) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.certification(&cert_id).await?))
}

/// Revoke a certification at once
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/revoke", params(("cert_id" = String, Path)), request_body = Revocation, responses((status = 200, body = CertificationView)))]
pub(super) async fn revoke(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<Revocation>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.revoke(&actor, &cert_id, body).await?))
}

/// Deprecate a table
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/deprecate", params(("cert_id" = String, Path)), request_body = Deprecation, responses((status = 200, body = CertificationView)))]
pub(super) async fn deprecate(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<Deprecation>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.deprecate(&actor, &cert_id, body).await?))
}

/// Renew a certification on current evidence, and set its next review date
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/renew", params(("cert_id" = String, Path)), request_body = Renewal, responses((status = 200, body = CertificationView)))]
pub(super) async fn renew(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<Renewal>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.renew(&actor, &cert_id, body).await?))
}

/// Withdraw a pending request, which returns it to draft
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/withdraw", params(("cert_id" = String, Path)), request_body = Withdrawal, responses((status = 200, body = CertificationView)))]
pub(super) async fn withdraw(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    _: Body<Withdrawal>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.withdraw(&actor, &cert_id).await?))
}

/// Open a recertification, for example because a source system was replaced
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/review", params(("cert_id" = String, Path)), request_body = Reasoned, responses((status = 200, body = CertificationView)))]
pub(super) async fn open_review(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<Reasoned>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.open_review(&actor, &cert_id, body).await?))
}

/// Correct a certified table's known limitations or pipeline notes
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/notes", params(("cert_id" = String, Path)), request_body = Correction, responses((status = 200, body = CertificationView)))]
pub(super) async fn correct_notes(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<Correction>,
) -> ApiResult<CertificationView> {
    Ok(Json(app.certification.correct_notes(&actor, &cert_id, body).await?))
}

/// Run a query, or compare two, and save the result as an exhibit (evidence for a certification)
#[utoipa::path(post, path = "/api/v1/certifications/{cert_id}/exhibits", params(("cert_id" = String, Path)), request_body = NewExhibit, responses((status = 200, body = ExhibitView)))]
pub(super) async fn add_exhibit(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
    Body(body): Body<NewExhibit>,
) -> ApiResult<ExhibitView> {
    Ok(Json(app.queries.add_exhibit(&actor, &cert_id, body).await?))
}

/// List a certification's exhibits: the queries that were saved as evidence
#[utoipa::path(get, path = "/api/v1/certifications/{cert_id}/exhibits", params(("cert_id" = String, Path)), responses((status = 200, body = Page<ExhibitView>)))]
pub(super) async fn exhibits(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(cert_id): Name,
) -> ApiResult<Page<ExhibitView>> {
    Ok(Json(app.queries.exhibits(&actor, &cert_id).await?))
}
