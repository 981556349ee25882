//! The web portal. Its pages are rendered on the server and need no JavaScript.

mod address;
mod form;
mod form_data;
mod forms;
mod frame;
mod oidc;
mod pages;
mod parts;
mod sign_in;
mod unsent;
mod viewer;

use askama::Template;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::{get, post};
use hallmark_governance::ErrorCode;
use hallmark_service::{App, Error};
pub(crate) use parts::entries::detail;
pub(crate) use parts::past::summary;
use parts::{sentence, table_link};

use crate::problem::Problem;

const HOME: &str = "/governance";
const STYLES: &str = concat!(
    include_str!("../../assets/base.css"),
    include_str!("../../assets/frame.css"),
    include_str!("../../assets/forms.css"),
    include_str!("../../assets/parts.css"),
    include_str!("../../assets/pages.css"),
);

type PageResult = Result<Response, ErrorPage>;

pub(crate) fn routes() -> Router<App> {
    let asset = |kind: &'static str, body: &'static str| {
        get(async move || ([(header::CONTENT_TYPE, kind), (header::CACHE_CONTROL, "max-age=300")], body))
    };
    pages::routes()
        .merge(forms::routes())
        .route("/", get(async || Redirect::to(HOME)))
        .route("/sign-in", get(sign_in::page).post(sign_in::submit))
        .route("/sign-in/oidc", get(oidc::start))
        .route("/sign-in/oidc/callback", get(oidc::callback))
        .route("/sign-out", post(sign_in::sign_out))
        .route("/join/{code}", get(sign_in::join_page).post(sign_in::join))
        .route("/assets/portal.css", asset("text/css; charset=utf-8", STYLES))
        .route("/assets/mark.svg", asset("image/svg+xml", include_str!("../../assets/mark.svg")))
}

pub(crate) fn no_such_page() -> Response {
    ErrorPage(Problem::new(StatusCode::NOT_FOUND, ErrorCode::NotFound, "there is no page at this address"))
        .into_response()
}

/// A standalone page for an error that cannot be shown on the requested page.
#[derive(Template)]
#[template(path = "failure.html")]
struct ErrorPage(Problem);

impl From<Error> for ErrorPage {
    fn from(error: Error) -> Self {
        Self(error.into())
    }
}

impl IntoResponse for ErrorPage {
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
