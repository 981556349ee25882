//! Who is looking at a page, and whether a form came from one of ours.

use axum::extract::{FromRequest, FromRequestParts, Request};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use hallmark_governance::Actor;
use hallmark_proof::sha256;
use hallmark_service::{App, Error};
use serde::de::DeserializeOwned;

use super::{Failure, HOME};
use crate::api::input::Raw;
use crate::caller::{bearer, identify};
use crate::problem::Problem;

pub(super) struct Viewer {
    pub actor: Actor,
    pub secret: String,
}

/// A form that a browser did not send from another site.
pub(super) struct Form<T>(pub T);

impl Viewer {
    /// What each form carries, to show that it was on a page of this sign-in.
    pub fn form_token(&self) -> String {
        sha256(format!("form\n{}", self.secret))
    }

    pub fn sent(&self, form_token: &str) -> Result<(), Failure> {
        (sha256(form_token) == sha256(self.form_token())).then_some(()).ok_or_else(foreign_form)
    }

    pub fn roles(&self) -> String {
        self.actor.roles.iter().map(|role| role.name()).collect::<Vec<_>>().join(", ")
    }
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        match identify(app, &parts.headers, true).await {
            Ok((actor, secret)) => Ok(Self { actor, secret: secret.to_owned() }),
            Err(Error::Unauthenticated(_)) if bearer(&parts.headers).is_none() => {
                let next = parts
                    .uri
                    .path_and_query()
                    .filter(|_| parts.method.is_safe())
                    .map_or(HOME, |target| target.as_str());
                Err(Redirect::to(&format!(
                    "/sign-in?{}",
                    serde_urlencoded::to_string([("next", next)]).unwrap_or_default()
                ))
                .into_response())
            }
            Err(error) => Err(Problem::from(error).into_response()),
        }
    }
}

impl<T: DeserializeOwned> FromRequest<App> for Form<T> {
    type Rejection = Failure;

    async fn from_request(request: Request, app: &App) -> Result<Self, Failure> {
        if is_cross_site(request.headers()) {
            return Err(foreign_form());
        }
        let Raw(body) = Raw::from_request(request, app).await.map_err(Failure)?;
        let malformed = |error| {
            Failure(Problem::new(
                StatusCode::BAD_REQUEST,
                "malformed_form",
                format!("the form cannot be read: {error}"),
            ))
        };
        serde_urlencoded::from_bytes(&body).map(Self).map_err(malformed)
    }
}

fn is_cross_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != text("x-forwarded-host").or(text("host"))
        }
        (None, None) => false,
    }
}

fn foreign_form() -> Failure {
    Failure(Problem::new(
        StatusCode::FORBIDDEN,
        "foreign_form",
        "this form did not come from a page of your session; open the page again",
    ))
}
