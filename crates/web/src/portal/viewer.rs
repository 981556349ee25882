//! Who is looking at a page, and what they have sent from one.

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{DateTime, Utc};
use hallmark_governance::{Actor, Moment, Role};
use hallmark_proof::sha256;
use hallmark_service::{App, Error};
use hallmark_text::words;

use super::address::{
    Address, {self},
};
use super::frame::Notice;
use super::parts::Markup;
use super::typed::{Typed, foreign_form};
use super::{Failure, HOME, unsent};
use crate::caller::{bearer, identify};
use crate::problem::Problem;

#[derive(Clone)]
pub(super) struct Viewer {
    pub app: App,
    pub actor: Actor,
    pub secret: String,
    pub moment: Moment,
    pub address: Address,
    /// The first parameter in the page's path, such as an FQN.
    pub name: String,
    /// The server's address, as others would reach it.
    pub site: String,
    pub unread: u64,
    /// What the last form has to tell.
    pub notice: Option<Notice>,
    /// The form that was sent or, on a page that was only opened, its query.
    pub typed: Typed,
    pub has_sent: bool,
}

/// A viewer who has sent a form from a page of their own session.
pub(super) struct Sender(pub Viewer);

impl Viewer {
    /// The field that each form carries, to show that it was on a page of this sign-in.
    pub fn proof(&self) -> Markup {
        Markup(format!(r#"<input type="hidden" name="form_token" value="{}">"#, self.form_token()))
    }

    pub fn roles(&self) -> String {
        self.actor.roles.iter().map(|role| role.name()).collect::<Vec<_>>().join(", ")
    }

    pub fn is_admin(&self) -> bool {
        self.actor.has(Role::Admin)
    }

    pub fn at(&self, time: &DateTime<Utc>) -> String {
        time.with_timezone(&self.moment.zone).format("%Y-%m-%d %H:%M %Z").to_string()
    }

    pub fn on(&self, time: &DateTime<Utc>) -> String {
        time.with_timezone(&self.moment.zone).date_naive().to_string()
    }

    /// `3 h ago` or `in 2 d`, with the exact time for whoever points at it.
    pub fn ago(&self, time: &DateTime<Utc>) -> Markup {
        let seconds = (self.moment.now - *time).num_seconds();
        let length = words::duration(seconds.abs()).split(' ').take(2).collect::<Vec<_>>().join(" ");
        let words = match seconds {
            0..60 => "just now".to_owned(),
            60.. => format!("{length} ago"),
            _ => format!("in {length}"),
        };
        Markup(format!(
            r#"<time datetime="{}" title="{}">{words}</time>"#,
            time.format("%Y-%m-%dT%H:%M:%SZ"),
            self.at(time)
        ))
    }

    fn form_token(&self) -> String {
        sha256(format!("form\n{}", self.secret))
    }
}

impl FromRequestParts<App> for Viewer {
    type Rejection = Response;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Response> {
        let (address, path) = (Address::of(&parts.uri), RawPathParams::from_request_parts(parts, app).await);
        let header = |name: &str| parts.headers.get(name).and_then(|value| value.to_str().ok());
        let (actor, secret) = match identify(app, &parts.headers, true).await {
            Ok(found) => found,
            Err(Error::Unauthenticated(_)) if bearer(&parts.headers).is_none() => {
                let next = if parts.method.is_safe() { address.whole() } else { HOME.to_owned() };
                return Err(Redirect::to(&address::link("/sign-in", [("next", next.as_str())])).into_response());
            }
            Err(error) => return Err(Problem::from(error).into_response()),
        };
        let host = header("x-forwarded-host").or(header("host")).unwrap_or_default();
        let site = app
            .config
            .public_url
            .clone()
            .unwrap_or_else(|| format!("{}://{host}", header("x-forwarded-proto").unwrap_or("http")));
        Ok(Self {
            unread: app.notifications.unread(&actor).await.map_err(|error| Failure::from(error).into_response())?,
            app: app.clone(),
            actor,
            secret: secret.to_owned(),
            moment: app.moment(),
            name: path
                .map_err(|_| super::no_such_page())?
                .iter()
                .next()
                .map(|(_, name)| name.to_owned())
                .unwrap_or_default(),
            site: site.trim_end_matches('/').to_owned(),
            notice: Notice::carried_by(&parts.headers),
            typed: address.query.clone(),
            address,
            has_sent: false,
        })
    }
}

impl FromRequest<App> for Sender {
    type Rejection = Response;

    async fn from_request(request: Request, app: &App) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut parts, app).await;
        let (path, typed) =
            (parts.uri.path().to_owned(), Typed::from_request(Request::from_parts(parts, body), app).await);
        let viewer = match viewer {
            Err(redirect) if redirect.status().is_redirection() => {
                return Err(typed
                    .ok()
                    .and_then(|typed| unsent::page(StatusCode::UNAUTHORIZED, &path, &typed))
                    .unwrap_or(redirect));
            }
            viewer => viewer?,
        };
        let typed = typed.map_err(IntoResponse::into_response)?;
        if sha256(typed.get("form_token")) != sha256(viewer.form_token()) {
            // As when they have signed in again in another tab.
            return Err(
                unsent::page(StatusCode::FORBIDDEN, &path, &typed).unwrap_or_else(|| foreign_form().into_response())
            );
        }
        Ok(Self(Viewer { typed, has_sent: true, notice: None, ..viewer }))
    }
}
