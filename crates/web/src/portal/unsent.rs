//! Shows users the text that they submitted after their session ended, so that it is not lost.

use askama::Template;
use axum::http::StatusCode;
use axum::response::Response;

use super::form_data::FormData;
use super::{HOME, address, show};

/// The fields that hold prose or code. A password is never among them.
const WORTH_KEEPING: [&str; 10] =
    ["text", "sql", "notes", "note", "fix", "reason", "rule", "reviewer_notes", "pipeline_notes", "known_limitations"];

#[derive(Template)]
#[template(path = "unsent.html")]
struct Unsent {
    texts: Vec<String>,
    sign_in: String,
}

/// `None` if the form, which was sent to `path`, holds nothing that would take time to type again.
pub(super) fn page(status: StatusCode, path: &str, input: &FormData) -> Option<Response> {
    let texts: Vec<_> = WORTH_KEEPING.into_iter().filter_map(|name| input.filled(name)).collect();
    let next = if path.starts_with("/portal/") { HOME } else { path };
    (!texts.is_empty()).then(|| show(status, &Unsent { texts, sign_in: address::link("/sign-in", [("next", next)]) }))
}
