//! The pages. They are rendered here, and work without any script.

mod approvals;
mod certifications;
mod look;
mod sign_in;
mod viewer;

use askama::Template;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use hallmark_service::{App, Error};

use crate::problem::Problem;

const HOME: &str = "/governance/certifications";

pub(crate) fn routes() -> Router<App> {
    let asset = |kind: &'static str, body: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], body))
    };
    Router::new()
        .route("/", get(async || Redirect::to(HOME)))
        .route("/governance", get(async || Redirect::to(HOME)))
        .route(HOME, get(certifications::page))
        .route("/governance/approvals", get(approvals::page))
        .route("/portal/certify", post(certifications::submit))
        .route("/portal/decide", post(approvals::submit))
        .route("/sign-in", get(sign_in::page).post(sign_in::submit))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/join/{code}", get(sign_in::join_page).post(sign_in::join))
        .route("/assets/portal.css", asset("text/css", include_str!("../../assets/portal.css")))
        .route("/assets/mark.svg", asset("image/svg+xml", include_str!("../../assets/mark.svg")))
}

/// An error that leaves no page to show it on.
#[derive(Template)]
#[template(path = "failure.html")]
struct Failure(Problem);

/// A message at the top of a page.
struct Notice {
    tone: &'static str,
    text: String,
    details: Vec<String>,
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for Failure {
    fn into_response(self) -> Response {
        show(self.0.status(), &self)
    }
}

fn show(status: StatusCode, page: &impl Template) -> Response {
    match page.render() {
        Ok(html) => (status, Html(html)).into_response(),
        Err(error) => Problem::from(Error::Internal(error.to_string())).into_response(),
    }
}
