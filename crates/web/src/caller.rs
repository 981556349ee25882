//! Authenticates a request by its bearer token or session cookie.

use axum::extract::FromRequestParts;
use axum::http::request::Parts;
use axum::http::{HeaderMap, header};
use hallmark_governance::Actor;
use hallmark_service::{App, Error};

use crate::problem::Problem;

pub(crate) const SESSION_COOKIE: &str = "hallmark_session";

/// An authenticated API caller. A session cookie is accepted for reads only, which prevents cross-site writes.
pub(crate) struct Caller(pub Actor);

impl FromRequestParts<App> for Caller {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        Ok(Self(identify(app, &parts.headers, parts.method.is_safe()).await?.0))
    }
}

/// A caller of a route that needs no sign-in.
pub(crate) struct Anyone;

impl FromRequestParts<App> for Anyone {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        match identify(app, &parts.headers, true).await {
            Err(error @ Error::TooManyRequests { .. }) => Err(error.into()),
            _ => Ok(Self),
        }
    }
}

/// Returns the actor and their token or session id, and counts the request against the rate limit.
pub(crate) async fn identify<'a>(
    app: &App,
    headers: &'a HeaderMap,
    takes_session: bool,
) -> Result<(Actor, &'a str), Error> {
    let found = match (bearer(headers), crate::cookies::get(headers, SESSION_COOKIE).filter(|_| takes_session)) {
        (Some(token), _) => app.identity.actor_of_token(token).await.map(|actor| (actor, token)),
        (None, Some(session)) => app.identity.actor_of_session(session).await.map(|actor| (actor, session)),
        (None, None) => Err(Error::Unauthenticated("this needs a token")),
    };
    app.count_request(found.as_ref().ok().map(|(actor, _)| actor.email.as_str())).and(found)
}

pub(crate) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.trim().split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}
