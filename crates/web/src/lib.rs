//! The REST API, the web portal and the MCP server. All three are thin layers over `hallmark-service`.

mod api;
mod badges;
mod caller;
mod cookies;
mod mcp;
mod operation;
mod picture;
mod portal;
mod problem;
mod scim;
mod spreadsheet;

pub use api::description;
use axum::Router;
use axum::extract::{DefaultBodyLimit, Request};
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::{IntoResponse, Response};
use hallmark_governance::ErrorCode;
use hallmark_measure::Limits;
use hallmark_service::App;
pub use picture::{Picture, Tone};

use crate::problem::Problem;

/// Pages run no script, load nothing from elsewhere, and cannot be framed.
const CONTENT_POLICY: &str =
    "default-src 'none'; style-src 'self'; img-src 'self'; form-action 'self'; frame-ancestors 'none'; base-uri 'none'";

pub fn router(app: App) -> Router {
    let unknown = async |request: Request| {
        let is_browser =
            request.headers().get(header::ACCEPT).is_some_and(|kinds| kinds.as_bytes().starts_with(b"text/html"));
        if is_browser && !request.uri().path().starts_with("/api/") {
            return portal::no_such_page();
        }
        Problem::new(
            StatusCode::NOT_FOUND,
            ErrorCode::NotFound,
            "there is no such route; /api/v1/openapi.json lists them",
        )
        .into_response()
    };
    let wrong_method = async || {
        Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            ErrorCode::MethodNotAllowed,
            "this route does not take that method",
        )
    };
    api::routes()
        .merge(portal::routes())
        .merge(mcp::routes())
        .merge(scim::routes())
        .merge(operation::routes())
        .fallback(unknown)
        .method_not_allowed_fallback(wrong_method)
        .layer(DefaultBodyLimit::max(Limits::bytes(app.config.limits.contract_mib)))
        .layer(middleware::from_fn_with_state(app.clone(), operation::track_request))
        .layer(middleware::from_fn(security_headers))
        .with_state(app)
}

async fn security_headers(request: Request, next: Next) -> Response {
    let mut response = next.run(request).await;
    // Nothing may be cached: a badge that has turned amber must never be shown green.
    let headers = [
        (header::CONTENT_SECURITY_POLICY, CONTENT_POLICY),
        (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (header::REFERRER_POLICY, "same-origin"),
        (header::CACHE_CONTROL, "no-store"),
    ];
    for (name, value) in headers {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}
