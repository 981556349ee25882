//! A page's own address, from which its filters, sorting and paging make their links.

use std::borrow::Borrow;

use axum::http::Uri;

use super::typed::Typed;

#[derive(Clone)]
pub(super) struct Address {
    pub path: String,
    pub query: Typed,
}

impl Address {
    pub fn of(uri: &Uri) -> Self {
        Self { path: uri.path().to_owned(), query: Typed::of_pairs(uri.query().unwrap_or_default().as_bytes()) }
    }

    pub fn get(&self, key: &str) -> &str {
        self.query.get(key)
    }

    /// This address with a parameter changed, or taken out if `value` is empty. Any other change goes to the first page.
    pub fn with(&self, key: &str, value: impl ToString) -> String {
        let (value, is_passing) = (value.to_string(), |own: &str| ["page", "cursor", "certify"].contains(&own));
        let kept = self.query.pairs().filter(|(own, _)| *own != key && !is_passing(own));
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

/// A path with those of these parameters that have a value.
pub(super) fn link<'a>(path: &str, parameters: impl IntoIterator<Item = impl Borrow<(&'a str, &'a str)>>) -> String {
    let given: Vec<_> =
        parameters.into_iter().map(|pair| *pair.borrow()).filter(|(_, value)| !value.is_empty()).collect();
    let query = serde_urlencoded::to_string(given).unwrap_or_default();
    if query.is_empty() { path.to_owned() } else { format!("{path}?{query}") }
}

/// `target` if it is a page of ours. Any other could send someone who trusts this site to another.
pub(super) fn ours(target: &str) -> Option<&str> {
    let is_plain = target.bytes().all(|byte| byte.is_ascii_graphic() && byte != b'\\');
    (is_plain && target.strip_prefix('/')?.starts_with(|c: char| c.is_ascii_alphabetic())).then_some(target)
}
