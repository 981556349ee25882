//! The current page's URL, from which the links for filters, sorting and paging are built.

use std::borrow::Borrow;

use axum::http::Uri;

use super::form_data::FormData;

#[derive(Clone)]
pub(super) struct Address {
    pub path: String,
    pub query: FormData,
}

impl Address {
    pub fn of(uri: &Uri) -> Self {
        Self { path: uri.path().to_owned(), query: FormData::of_pairs(uri.query().unwrap_or_default().as_bytes()) }
    }

    pub fn get(&self, key: &str) -> &str {
        self.query.get(key)
    }

    /// This URL with a parameter set, or removed if `value` is empty. Paging is reset unless it is that parameter.
    pub fn with(&self, key: &str, value: impl ToString) -> String {
        let (value, is_transient) = (value.to_string(), |name: &str| ["page", "cursor", "certify"].contains(&name));
        let kept = self.query.pairs().filter(|(name, _)| *name != key && !is_transient(name));
        link(&self.path, kept.chain([(key, value.as_str())]))
    }

    /// The same filters on another page.
    pub fn at(&self, path: &str) -> String {
        Self { path: path.to_owned(), ..self.clone() }.with("page", "")
    }

    pub fn whole(&self) -> String {
        link(&self.path, self.query.pairs())
    }
}

/// A URL from a path and the non-empty parameters.
pub(super) fn link<'a>(path: &str, parameters: impl IntoIterator<Item = impl Borrow<(&'a str, &'a str)>>) -> String {
    let given: Vec<_> =
        parameters.into_iter().map(|pair| *pair.borrow()).filter(|(_, value)| !value.is_empty()).collect();
    let query = serde_urlencoded::to_string(given).unwrap_or_default();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// `target` if it is a path on this site. Prevents open redirects.
pub(super) fn local_path(target: &str) -> Option<&str> {
    let is_plain = target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    (is_plain && target.strip_prefix('/')?.starts_with(|c: char| c.is_ascii_alphabetic())).then_some(target)
}
