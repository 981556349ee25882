//! The layout around every page: the menu, the search box, and the notice with the last form's result.

use askama::Template;
use axum::http::{HeaderMap, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};

use super::form_data::FormData;
use super::parts::{Markup, icon, remedies, sentence};
use super::viewer::Viewer;
use super::{ErrorPage, PageResult, address, show};
use crate::cookies;
use crate::problem::Problem;

const NOTICE_COOKIE: &str = "hallmark_notice";
/// A cookie holds at most 4,096 bytes.
const MAX_BYTES: usize = 3500;

/// A menu link's path, icon and label.
type Entry = (&'static str, &'static str, &'static str);

const MENU: [(&str, &[Entry]); 4] = [
    (
        "Find",
        &[
            ("/explore", "folder", "Explore"),
            ("/data-quality/catalog-browser", "grid", "Catalog"),
            ("/dashboards", "chart", "Dashboards"),
            ("/governance/search", "search", "Search"),
            ("/ai-assistant", "spark", "Assistant"),
        ],
    ),
    (
        "Govern",
        &[
            ("/governance", "home", "Overview"),
            ("/governance/onboarding", "play", "Onboarding"),
            ("/governance/certifications", "seal", "Certifications"),
            ("/governance/approvals", "tick", "Approvals"),
            ("/governance/contracts", "draft", "Contracts"),
            ("/governance/sla", "clock", "Freshness"),
            ("/incidents", "alert", "Incidents"),
        ],
    ),
    (
        "Prove",
        &[
            ("/governance/changes", "history", "Change History"),
            ("/audit", "tasks", "Audit"),
            ("/verify", "key", "Verify a bundle"),
            ("/policies", "book", "Policies"),
        ],
    ),
    (
        "Administer",
        &[
            ("/admin/people", "people", "People"),
            ("/admin/sources", "source", "Sources"),
            ("/admin/outbox", "send", "Deliveries"),
            ("/admin/health", "check", "Health"),
        ],
    ),
];

/// A message at the top of a page.
#[derive(Clone)]
pub(super) struct Notice {
    pub tone: &'static str,
    pub text: String,
    pub details: Vec<String>,
}

#[derive(Template)]
#[template(path = "frame.html")]
struct Frame<'a> {
    viewer: &'a Viewer,
    title: &'a str,
    body: Markup,
    dialog: Option<Markup>,
}

impl Viewer {
    pub fn page(&self, title: &str, body: &impl Template) -> PageResult {
        self.page_as(StatusCode::OK, title, body, None)
    }

    /// `dialog` is shown as a modal over the page.
    pub fn page_as(&self, status: StatusCode, title: &str, body: &impl Template, dialog: Option<Markup>) -> PageResult {
        let body = Markup(
            body.render().map_err(|error| ErrorPage::from(hallmark_service::Error::Internal(error.to_string())))?,
        );
        let mut response = show(status, &Frame { viewer: self, title, body, dialog });
        if self.notice.is_some() {
            response.headers_mut().extend(notice_cookie("", 0));
        }
        Ok(response)
    }
}

impl Frame<'_> {
    fn menu(&self) -> impl Iterator<Item = (&'static str, &'static [Entry])> {
        MENU.into_iter().filter(|(heading, _)| *heading != "Administer" || self.viewer.is_admin())
    }

    /// The path of the menu entry that this page is under.
    fn current(&self) -> &'static str {
        let path =
            if self.viewer.address.path.starts_with("/datasets/") { "/explore" } else { &self.viewer.address.path };
        let all = MENU.into_iter().flat_map(|(_, entries)| entries).map(|(link, ..)| *link);
        all.filter(|link| path.starts_with(link)).max_by_key(|link| link.len()).unwrap_or_default()
    }
}

impl Notice {
    pub fn done(text: impl Into<String>) -> Self {
        Self { tone: "green", text: text.into(), details: Vec::new() }
    }

    /// Adds warnings, and turns the notice amber if there are any.
    pub fn with_warnings(self, details: Vec<String>) -> Self {
        Self { tone: if details.is_empty() { self.tone } else { "amber" }, details, ..self }
    }

    pub fn refused(problem: &Problem) -> Self {
        let unmet =
            problem.unmet().iter().map(|unmet| format!("{}; {}", unmet.message, remedies::of_unmet(unmet, "").words));
        let details = if problem.unmet().is_empty() { vec![problem.detail.clone()] } else { unmet.collect() };
        Self { tone: "red", text: "Nothing was changed.".to_owned(), details }
    }

    /// Redirects to `path`, whose page shows this notice once.
    pub fn then(self, path: &str) -> Response {
        let cut = |text: &'_ str| text.chars().take(300).collect::<String>();
        let mut pairs = vec![("tone", self.tone.to_owned()), ("text", cut(&self.text))];
        pairs.extend(self.details.iter().take(5).map(|detail| ("detail", cut(detail))));
        let encoded = (1..=pairs.len()).rev().filter_map(|count| serde_urlencoded::to_string(&pairs[..count]).ok());
        let value = encoded.into_iter().find(|value| value.len() <= MAX_BYTES).unwrap_or_default();
        (notice_cookie(&value, 60), Redirect::to(address::local_path(path).unwrap_or(super::HOME))).into_response()
    }

    pub fn from_cookie(headers: &HeaderMap) -> Option<Self> {
        let data = FormData::of_pairs(cookies::get(headers, NOTICE_COOKIE)?.as_bytes());
        let tone = ["green", "amber", "red"].into_iter().find(|tone| *tone == data.get("tone"))?;
        Some(Self { tone, text: data.text("text"), details: data.all("detail").map(str::to_owned).collect() })
    }

    fn icon(&self) -> Markup {
        icon(if self.tone == "green" { "tick" } else { "alert" })
    }
}

fn notice_cookie(value: &str, seconds: i64) -> HeaderMap {
    let (name, cookie) = cookies::set(NOTICE_COOKIE, value, Some(seconds), false);
    HeaderValue::try_from(cookie).into_iter().map(|cookie| (name.clone(), cookie)).collect()
}
