//! Extractors for the signed-in user of a page, and for a form that they submitted.

use axum::extract::{FromRequest, FromRequestParts, RawPathParams, Request};
use axum::http::StatusCode;
use axum::http::request::Parts;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{DateTime, Utc};
use hallmark_governance::{Actor, Moment, Role};
use hallmark_proof::sha256;
use hallmark_service::{App, Error};
use hallmark_text::words;

use super::address::{self, Address};
use super::form_data::{FormData, foreign_form};
use super::frame::Notice;
use super::parts::Markup;
use super::{ErrorPage, HOME, unsent};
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
    /// The server's public URL.
    pub site: String,
    pub unread: u64,
    /// The result of the last form.
    pub notice: Option<Notice>,
    /// The submitted form or, on a GET, the query string.
    pub input: FormData,
    pub has_sent: bool,
}

/// A viewer who has submitted a form with a valid CSRF token.
pub(super) struct Submitter(pub Viewer);

impl Viewer {
    /// The hidden CSRF field that every form carries.
    pub fn csrf_field(&self) -> Markup {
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

    /// `3 h ago` or `in 2 d`, with the exact time as a tooltip.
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
            unread: app.notifications.unread(&actor).await.map_err(|error| ErrorPage::from(error).into_response())?,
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
            notice: Notice::from_cookie(&parts.headers),
            input: address.query.clone(),
            address,
            has_sent: false,
        })
    }
}

impl FromRequest<App> for Submitter {
    type Rejection = Response;

    async fn from_request(request: Request, app: &App) -> Result<Self, Response> {
        let (mut parts, body) = request.into_parts();
        let viewer = Viewer::from_request_parts(&mut parts, app).await;
        let (path, input) =
            (parts.uri.path().to_owned(), FormData::from_request(Request::from_parts(parts, body), app).await);
        let viewer = match viewer {
            Err(redirect) if redirect.status().is_redirection() => {
                return Err(input
                    .ok()
                    .and_then(|input| unsent::page(StatusCode::UNAUTHORIZED, &path, &input))
                    .unwrap_or(redirect));
            }
            viewer => viewer?,
        };
        let input = input.map_err(IntoResponse::into_response)?;
        if sha256(input.get("form_token")) != sha256(viewer.form_token()) {
            // This happens when the user has signed in again in another tab.
            return Err(
                unsent::page(StatusCode::FORBIDDEN, &path, &input).unwrap_or_else(|| foreign_form().into_response())
            );
        }
        Ok(Self(Viewer { input, has_sent: true, notice: None, ..viewer }))
    }
}
