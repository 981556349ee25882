//! The sources, and their catalogs.

use axum::Json;
use axum::extract::State;
use hallmark_service::{App, ImportView, Page, SourceView, WriteBackView};

use super::Answer;
use super::input::{Name, Params, Rehearsal};
use crate::caller::Caller;

/// List the sources
#[utoipa::path(get, path = "/api/v1/sources", responses((status = 200, body = Page<SourceView>)))]
pub(super) async fn sources(State(app): State<App>, Caller(actor): Caller) -> Answer<Page<SourceView>> {
    Ok(Json(app.sources(&actor).await?))
}

/// Give the SQL that would make a source's catalog show its badges, and have the outbox run it
#[utoipa::path(post, path = "/api/v1/sources/{name}/write-back", params(("name" = String, Path), Rehearsal), responses((status = 200, body = WriteBackView)))]
pub(super) async fn write_back(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
    Params(rehearsal): Params<Rehearsal>,
) -> Answer<WriteBackView> {
    Ok(Json(app.write_back(&actor, &name, rehearsal.dry_run == Some(true)).await?))
}

/// Import the certifications and owners that Unity Catalog's tags tell of
#[utoipa::path(post, path = "/api/v1/sources/{name}/import-tags", params(("name" = String, Path), Rehearsal), responses((status = 200, body = ImportView)))]
pub(super) async fn import_tags(
    State(app): State<App>,
    Caller(actor): Caller,
    Name(name): Name,
    Params(rehearsal): Params<Rehearsal>,
) -> Answer<ImportView> {
    Ok(Json(app.import_tags(&actor, &name, rehearsal.dry_run == Some(true)).await?))
}
