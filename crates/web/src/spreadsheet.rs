//! File downloads, and CSV that is safe to open in a spreadsheet.

use axum::http::header;
use axum::response::{IntoResponse, Response};
use hallmark_text::spreadsheet::QuoteStyle;

/// The byte order mark makes Excel read it as UTF-8.
pub(crate) const START: &[u8] = b"\xEF\xBB\xBF";

pub(crate) fn download(name: &str, kind: &'static str, body: impl IntoResponse) -> Response {
    let name: String =
        name.chars().map(|c| if c.is_ascii_alphanumeric() || "._-".contains(c) { c } else { '_' }).collect();
    let headers = [
        (header::CONTENT_TYPE, kind.to_owned()),
        (header::CONTENT_DISPOSITION, format!("attachment; filename=\"{name}\"")),
    ];
    (headers, body).into_response()
}

pub(crate) fn file(name: &str, rows: impl IntoIterator<Item = Vec<String>>) -> Response {
    download(name, "text/csv; charset=utf-8", [START, &lines(rows)].concat())
}

pub(crate) fn lines(rows: impl IntoIterator<Item = Vec<String>>) -> Vec<u8> {
    // Text is always quoted, or a spreadsheet that splits on semicolons would start a new cell inside it.
    hallmark_text::spreadsheet::csv(rows, QuoteStyle::NonNumeric, |_| false)
}
