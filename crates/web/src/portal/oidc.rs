//! OpenID Connect sign-in: the redirect to the identity provider, and the callback.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use hallmark_governance::ErrorCode;
use hallmark_service::App;

use super::HOME;
use super::address::{self, Address};
use super::form_data::FormData;
use super::sign_in::form;
use crate::caller::{Anyone, SESSION_COOKIE};
use crate::cookies;
use crate::problem::Problem;

/// Holds the sign-in's secret, and the page to go on to.
const COOKIE: &str = "hallmark_sign_in";

pub(super) async fn start(State(app): State<App>, _: Anyone, uri: Uri) -> Response {
    let address = Address::of(&uri);
    match app.identity.begin_sign_in().await {
        Ok(login) => {
            let saved = serde_urlencoded::to_string([("secret", login.secret.as_str()), ("next", address.get("next"))])
                .unwrap_or_default();
            ([cookies::set(COOKIE, &saved.to_string(), Some(900), is_secure(&app))], Redirect::to(&login.address))
                .into_response()
        }
        Err(error) => form(&app, address.query, Some(error.into())),
    }
}

pub(super) async fn callback(State(app): State<App>, _: Anyone, uri: Uri, headers: HeaderMap) -> Response {
    let (reply, saved) =
        (Address::of(&uri), FormData::of_pairs(cookies::get(&headers, COOKIE).unwrap_or_default().as_bytes()));
    let finished = match reply.query.filled("error") {
        // Show only the error code, since anyone can craft a link that would put text on this page.
        Some(error) => {
            let code: String = error.chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').take(40).collect();
            Err(Problem::new(
                StatusCode::FORBIDDEN,
                ErrorCode::SignInRefused,
                format!("the identity provider refused the sign-in (`{code}`)"),
            ))
        }
        None => app
            .identity
            .finish_sign_in(saved.get("secret"), reply.get("state"), reply.get("code"))
            .await
            .map_err(Problem::from),
    };
    match finished {
        Ok(session) => {
            let cookies = [(SESSION_COOKIE, session.as_str(), None), (COOKIE, "", Some(0))];
            let cookies = cookies.map(|(name, value, seconds)| cookies::set(name, value, seconds, is_secure(&app)));
            (AppendHeaders(cookies), Redirect::to(address::local_path(saved.get("next")).unwrap_or(HOME)))
                .into_response()
        }
        Err(problem) => form(&app, saved, Some(problem)),
    }
}

fn is_secure(app: &App) -> bool {
    app.config.public_url.as_ref().is_some_and(|url| url.starts_with("https://"))
}
