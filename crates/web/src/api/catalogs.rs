//! API routes for catalogs, dashboards, and tests of the settings.

use axum::Json;
use axum::extract::State;
use hallmark_service::{
    App, CatalogImport, CatalogView, DashboardView, Diagnosis, Examined, Page, SyncView, TestMessage,
};
use serde::Deserialize;
use utoipa::IntoParams;

use super::ApiResult;
use super::input::{Body, DryRun, Name, Params};
use crate::caller::Caller;

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Words {
    /// Words that must each be in the title, an owner's email or a table's name.
    search: Option<String>,
}

/// List the catalogs and dashboard tools, each with its latest sync
#[utoipa::path(get, path = "/api/v1/catalogs", responses((status = 200, body = Page<CatalogView>)))]
pub(super) async fn catalogs(State(app): State<App>, Caller(actor): Caller) -> ApiResult<Page<CatalogView>> {
    Ok(Json(app.catalogs.catalogs(&actor).await?))
}

/// Read a catalog now, and write each badge that it does not show
#[utoipa::path(post, path = "/api/v1/catalogs/{name}/sync", params(("name" = String, Path), DryRun), responses((status = 200, body = SyncView)))]
pub(super) async fn sync_catalog(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
    Params(params): Params<DryRun>,
) -> ApiResult<SyncView> {
    Ok(Json(app.catalogs.sync_now(&actor, &name, params.dry_run == Some(true)).await?))
}

/// Give each table a catalog's owner and domain, where it has none
#[utoipa::path(post, path = "/api/v1/catalogs/{name}/import", params(("name" = String, Path), DryRun), responses((status = 200, body = CatalogImport)))]
pub(super) async fn import_catalog(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
    Params(params): Params<DryRun>,
) -> ApiResult<CatalogImport> {
    Ok(Json(app.catalogs.import(&actor, &name, params.dry_run == Some(true)).await?))
}

/// List the dashboards, each with the worst badge of its tables
#[utoipa::path(get, path = "/api/v1/dashboards", params(Words), responses((status = 200, body = Page<DashboardView>)))]
pub(super) async fn dashboards(
    State(app): State<App>,
    _: Caller,
    Params(words): Params<Words>,
) -> ApiResult<Page<DashboardView>> {
    Ok(Json(app.catalogs.dashboards(&words.search.unwrap_or_default()).await?))
}

/// Test the settings, the sources, mail, sign-on and the catalogs
#[utoipa::path(get, path = "/api/v1/doctor", responses((status = 200, body = Diagnosis)))]
pub(super) async fn doctor(State(app): State<App>, Caller(actor): Caller) -> ApiResult<Diagnosis> {
    Ok(Json(app.admin.doctor(&actor)?.examine().await))
}

/// Send a test message by mail or to a webhook
#[utoipa::path(post, path = "/api/v1/doctor/messages", request_body = TestMessage, responses((status = 200, body = Examined)))]
pub(super) async fn send_test(
    State(app): State<App>,
    Caller(actor): Caller,
    Body(body): Body<TestMessage>,
) -> ApiResult<Examined> {
    Ok(Json(app.admin.doctor(&actor)?.send_test(body).await?))
}
