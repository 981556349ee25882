//! Health, readiness and metrics routes, and the middleware that every request passes through.

use std::io::ErrorKind;
use std::time::{Duration, Instant};

use axum::Router;
use axum::body::{Body, HttpBody};
use axum::extract::{MatchedPath, Request, State};
use axum::http::header;
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use futures::StreamExt;
use hallmark_service::App;

use crate::caller::Caller;
use crate::problem::Problem;

pub(crate) fn routes() -> Router<App> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready)).route("/metrics", get(metrics))
}

/// Catches up with other servers' writes, runs the request and records its metrics. Logs the route and never the URL,
/// which may hold a secret.
pub(crate) async fn track_request(State(app): State<App>, request: Request, next: Next) -> Response {
    let (started, method, route) =
        (Instant::now(), request.method().clone(), request.extensions().get::<MatchedPath>().cloned());
    let route = route.as_ref().map_or("none", MatchedPath::as_str);
    let request = request.map(|body| with_idle_timeout(body, Duration::from_secs(app.config.limits.idle_seconds)));
    let is_static = route == "/healthz" || route.starts_with("/assets/");
    let response = match if is_static { Ok(()) } else { app.writes.catch_up().await } {
        Ok(()) => next.run(request).await,
        Err(error) => Problem::from(error).into_response(),
    };
    let (status, took) = (response.status().as_u16(), started.elapsed());
    app.count_response(route, status, took);
    tracing::debug!(%method, route, status, seconds = took.as_secs_f64(), "a request was answered");
    response
}

/// Wraps a body so that it fails if no data arrives for `idle`.
fn with_idle_timeout(body: Body, idle: Duration) -> Body {
    if body.is_end_stream() {
        return body;
    }
    Body::from_stream(futures::stream::try_unfold(body.into_data_stream(), move |mut chunks| async move {
        let silent = |_| axum::Error::new(std::io::Error::from(ErrorKind::TimedOut));
        let chunk = tokio::time::timeout(idle, chunks.next()).await.map_err(silent)?.transpose()?;
        Ok::<_, axum::Error>(chunk.map(|chunk| (chunk, chunks)))
    }))
}

async fn ready(State(app): State<App>) -> Result<&'static str, Problem> {
    app.admin.must_be_ready().await.map(|()| "ready\n").map_err(|error| Problem::from(error).redacted())
}

async fn metrics(State(app): State<App>, _: Caller) -> Result<impl IntoResponse, Problem> {
    Ok((
        [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")],
        app.admin.metrics().await?,
    ))
}
