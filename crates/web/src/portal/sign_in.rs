//! Signing in and out, and the one-time links that set a password.

use askama::Template;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Redirect, Response};
use hallmark_service::{App, Joined};
use serde::Deserialize;

use super::viewer::{Form, Viewer};
use super::{Failure, HOME, look, show};
use crate::api::input::{Name, Params};
use crate::caller::SESSION_COOKIE;
use crate::problem::Problem;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    email: String,
    password: String,
    next: String,
    form_token: String,
}

#[derive(Template)]
#[template(path = "sign_in.html")]
struct SignIn {
    fields: Fields,
    error: Option<String>,
}

#[derive(Template)]
#[template(path = "join.html")]
struct Join {
    /// Absent on the link that makes the first account.
    holder: Option<String>,
    email: String,
    error: Option<String>,
}

#[derive(Template)]
#[template(path = "welcome.html")]
struct Welcome {
    token: String,
}

pub(super) async fn page(Params(fields): Params<Fields>) -> Response {
    show(StatusCode::OK, &SignIn { fields, error: None })
}

pub(super) async fn submit(State(app): State<App>, headers: HeaderMap, Form(fields): Form<Fields>) -> Response {
    match app.sign_in(&fields.email, &fields.password).await.map_err(Problem::from) {
        Ok(session) => {
            // Only a page of ours, or a link could send someone who has just signed in to another site.
            let is_ours =
                fields.next.starts_with("/governance/") && fields.next.bytes().all(|byte| byte.is_ascii_graphic());
            (cookie(&session, &headers), Redirect::to(if is_ours { &fields.next } else { HOME })).into_response()
        }
        Err(problem) => show(problem.status(), &SignIn { fields, error: Some(look::sentence(problem.detail)) }),
    }
}

pub(super) async fn sign_out(
    State(app): State<App>,
    viewer: Viewer,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    viewer.sent(&fields.form_token)?;
    app.sign_out(&viewer.secret).await?;
    Ok((cookie("; Max-Age=0", &headers), Redirect::to("/sign-in")).into_response())
}

pub(super) async fn join_page(State(app): State<App>, Name(code): Name) -> Result<Response, Failure> {
    Ok(show(StatusCode::OK, &Join { holder: app.link_holder(&code).await?, email: String::new(), error: None }))
}

pub(super) async fn join(
    State(app): State<App>,
    Name(code): Name,
    headers: HeaderMap,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    Ok(match app.join(&code, &fields.email, &fields.password).await.map_err(Problem::from) {
        Ok(Joined { session, token: Some(token) }) => {
            (cookie(&session, &headers), show(StatusCode::OK, &Welcome { token })).into_response()
        }
        Ok(Joined { session, token: None }) => (cookie(&session, &headers), Redirect::to(HOME)).into_response(),
        Err(problem) => {
            let page = Join {
                holder: app.link_holder(&code).await?,
                email: fields.email,
                error: Some(look::sentence(&problem.detail)),
            };
            show(problem.status(), &page)
        }
    })
}

fn cookie(value: &str, request: &HeaderMap) -> [(header::HeaderName, String); 1] {
    let is_secure = request.get(header::ORIGIN).is_some_and(|origin| origin.as_bytes().starts_with(b"https://"));
    [(
        header::SET_COOKIE,
        format!("{SESSION_COOKIE}={value}; Path=/; HttpOnly; SameSite=Lax{}", if is_secure { "; Secure" } else { "" }),
    )]
}
