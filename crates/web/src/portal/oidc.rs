//! The way to the identity provider, and back.

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use hallmark_service::App;

use super::HOME;
use super::address::{
    Address, {self},
};
use super::sign_in::form;
use super::typed::Typed;
use crate::caller::{Anyone, SESSION_COOKIE};
use crate::cookies;
use crate::problem::Problem;

/// Holds the sign-in's secret, and the page to go on to.
const COOKIE: &str = "hallmark_sign_in";

pub(super) async fn depart(State(app): State<App>, _: Anyone, uri: Uri) -> Response {
    let address = Address::of(&uri);
    match app.identity.begin_sign_in().await {
        Ok(own) => {
            let kept = serde_urlencoded::to_string([("secret", own.secret.as_str()), ("next", address.get("next"))])
                .unwrap_or_default();
            ([cookies::set(COOKIE, &kept.to_string(), Some(900), is_secure(&app))], Redirect::to(&own.address))
                .into_response()
        }
        Err(error) => form(&app, address.query, Some(error.into())),
    }
}

pub(super) async fn arrive(State(app): State<App>, _: Anyone, uri: Uri, headers: HeaderMap) -> Response {
    let (told, kept) =
        (Address::of(&uri), Typed::of_pairs(cookies::get(&headers, COOKIE).unwrap_or_default().as_bytes()));
    let finished = match told.query.filled("error") {
        // Only its code, since anyone can write a link that would put words on this page.
        Some(error) => {
            let code: String = error.chars().take_while(|c| c.is_ascii_lowercase() || *c == '_').take(40).collect();
            Err(Problem::new(
                StatusCode::FORBIDDEN,
                "sign_in_refused",
                format!("the identity provider refused the sign-in (`{code}`)"),
            ))
        }
        None => app
            .identity
            .finish_sign_in(kept.get("secret"), told.get("state"), told.get("code"))
            .await
            .map_err(Problem::from),
    };
    match finished {
        Ok(session) => {
            let cookies = [(SESSION_COOKIE, session.as_str(), None), (COOKIE, "", Some(0))];
            let cookies = cookies.map(|(name, value, seconds)| cookies::set(name, value, seconds, is_secure(&app)));
            (AppendHeaders(cookies), Redirect::to(address::ours(kept.get("next")).unwrap_or(HOME))).into_response()
        }
        Err(problem) => form(&app, kept, Some(problem)),
    }
}

fn is_secure(app: &App) -> bool {
    app.config.public_url.as_ref().is_some_and(|url| url.starts_with("https://"))
}
