//! Parses submitted form data, and rejects cross-site submissions.

use hallmark_governance::ErrorCode;
use std::str::FromStr;

use axum::extract::{FromRequest, Multipart, Request};
use axum::http::{HeaderMap, StatusCode, header};
use hallmark_service::{App, Error, Result};
use hallmark_text::encoding;

use super::ErrorPage;
use crate::api::input::Raw;
use crate::problem::Problem;

/// Each field's name and value, where a file's value is its text. An audit pack is not text, and comes beside them.
#[derive(Debug, Clone, Default)]
pub(super) struct FormData(Vec<(String, String)>, Option<axum::body::Bytes>);

impl FormData {
    pub fn of_pairs(encoded: &[u8]) -> Self {
        Self(serde_urlencoded::from_bytes(encoded).unwrap_or_default(), None)
    }

    pub fn pack(&self) -> Option<&[u8]> {
        self.1.as_deref()
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.0.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    pub fn all<'a>(&'a self, name: &'a str) -> impl Iterator<Item = &'a str> {
        self.pairs().filter(move |(key, _)| *key == name).map(|(_, value)| value)
    }

    /// `None` if the form has no such field.
    pub fn given(&self, name: &str) -> Option<&str> {
        self.pairs().find(|(key, _)| *key == name).map(|(_, value)| value)
    }

    pub fn get(&self, name: &str) -> &str {
        self.given(name).unwrap_or_default()
    }

    pub fn text(&self, name: &str) -> String {
        self.get(name).replace("\r\n", "\n")
    }

    /// `None` if it is blank.
    pub fn filled(&self, name: &str) -> Option<String> {
        Some(self.text(name)).filter(|text| !text.trim().is_empty())
    }

    pub fn is_on(&self, name: &str) -> bool {
        !["", "false", "0", "off"].contains(&self.get(name))
    }

    /// Items between commas, or on lines of their own.
    pub fn list(&self, name: &str) -> Vec<String> {
        self.get(name).split([',', '\n']).map(str::trim).filter(|item| !item.is_empty()).map(str::to_owned).collect()
    }

    /// The lines that are not blank.
    pub fn lines(&self, name: &str) -> Vec<String> {
        self.get(name).lines().map(str::trim).filter(|line| !line.is_empty()).map(str::to_owned).collect()
    }

    pub fn number<T: FromStr>(&self, name: &'static str) -> Result<T> {
        self.get(name)
            .trim()
            .parse()
            .map_err(|_| Error::invalid(name, format!("`{name}` must be a whole number in its range")))
    }

    /// A field's value, if it differs from the initial value.
    pub fn changed(&self, name: &str) -> Option<Option<String>> {
        let [now, was] =
            [name, &format!("was.{name}")].map(|name| self.all(name).collect::<Vec<_>>().join(",").replace('\r', ""));
        (now.trim() != was.trim()).then(|| self.filled(name))
    }
}

impl FromRequest<App> for FormData {
    type Rejection = ErrorPage;

    async fn from_request(request: Request, app: &App) -> Result<Self, ErrorPage> {
        if is_cross_site(request.headers()) {
            return Err(foreign_form());
        }
        if !request.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind.as_bytes().starts_with(b"multipart/")) {
            return Ok(Self::of_pairs(&Raw::from_request(request, app).await.map_err(ErrorPage)?.0));
        }
        let malformed = |status, cause| {
            ErrorPage(Problem::new(status, ErrorCode::MalformedForm, format!("the form cannot be read: {cause}")))
        };
        let broken = |error: axum::extract::multipart::MultipartError| malformed(error.status(), error.body_text());
        let (mut parts, mut pairs) = (
            Multipart::from_request(request, app)
                .await
                .map_err(|error| malformed(error.status(), error.body_text()))?,
            Vec::new(),
        );
        let mut pack = None;
        while let Some(part) = parts.next_field().await.map_err(broken)? {
            let name = part.name().unwrap_or_default().to_owned();
            let bytes = part.bytes().await.map_err(broken)?;
            if name == "bundle.file" && hallmark_service::is_pack(&bytes) {
                pack = Some(bytes);
                continue;
            }
            let text = encoding::decode(&bytes);
            pairs.push((name, text.map_err(|cause| malformed(StatusCode::UNPROCESSABLE_ENTITY, cause))?));
        }
        // An uploaded file overrides the text field beside it, so that its text can be shown again after an error.
        let files = pairs.iter().filter(|(_, text)| !text.is_empty());
        let files = files.filter_map(|(name, text)| Some((name.strip_suffix(".file")?.to_owned(), text.clone())));
        Ok(Self(files.collect::<Vec<_>>().into_iter().chain(pairs).collect(), pack))
    }
}

fn is_cross_site(headers: &HeaderMap) -> bool {
    let text = |name: &str| headers.get(name).and_then(|value| value.to_str().ok());
    match (text("sec-fetch-site"), text("origin")) {
        (Some(site), _) => !matches!(site, "same-origin" | "none"),
        (None, Some(origin)) => {
            origin.split_once("://").map(|(_, host)| host) != text("x-forwarded-host").or(text("host"))
        }
        (None, None) => false,
    }
}

pub(super) fn foreign_form() -> ErrorPage {
    ErrorPage(Problem::new(
        StatusCode::FORBIDDEN,
        ErrorCode::ForeignForm,
        "this form did not come from a page of your session; open the page again",
    ))
}
