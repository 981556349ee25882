//! Reading and setting cookies. Scripts cannot read them, and other sites' forms do not send them.

use axum::http::{HeaderMap, HeaderName, header};
use cookie::time::Duration;
use cookie::{Cookie, SameSite};

pub(crate) fn get<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    let lines = headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok());
    lines.flat_map(Cookie::split_parse).flatten().find(|cookie| cookie.name() == name)?.value_raw()
}

/// Without `seconds`, it lasts until the browser closes. With 0, it is removed.
pub(crate) fn set(name: &str, value: &str, seconds: Option<i64>, is_secure: bool) -> (HeaderName, String) {
    let mut cookie =
        Cookie::build((name, value)).path("/").http_only(true).same_site(SameSite::Lax).secure(is_secure).build();
    cookie.set_max_age(seconds.map(Duration::seconds));
    (header::SET_COOKIE, cookie.to_string())
}
