//! What those who run the server need of it, and what every request goes through.

use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use hallmark_service::App;

use crate::caller::Caller;
use crate::problem::Problem;

pub(crate) fn routes() -> Router<App> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics))
}

/// Takes in the other servers' writes first, and counts the answer. The log has the route and never the address, which
/// may hold a secret.
pub(crate) async fn around(State(app): State<App>, request: Request, next: Next) -> Response {
    let (started, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let is_static = route == "/healthz" || route.starts_with("/assets/");
    let response = match if is_static { Ok(()) } else { app.catch_up().await } {
        Ok(()) => next.run(request).await,
        Err(error) => Problem::from(error).into_response(),
    };
    let (status, took) = (response.status().as_u16(), started.elapsed());
    app.count_answer(route, status, took);
    tracing::debug!(%method, route, status, seconds = took.as_secs_f64(), "a request was answered");
    response
}

async fn ready(State(app): State<App>) -> Result<&'static str, Problem> {
    app.must_be_ready().await.map(|()| "ready\n").map_err(|error| Problem::from(error).reticent())
}

async fn metrics(State(app): State<App>, _: Caller) -> Result<impl IntoResponse, Problem> {
    Ok(([(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")], app.metrics().await?))
}
