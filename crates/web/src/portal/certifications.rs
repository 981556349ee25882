//! `/governance/certifications`: the list, and the Certify Table form.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use hallmark_governance::{ReviewFrequency, Status};
use hallmark_service::{App, CertificationView, NewCertification, Page, Paging};
use serde::Deserialize;

use super::look::{self, Look};
use super::viewer::{Form, Viewer};
use super::{Failure, HOME, Notice, show};
use crate::api::input::Params;
use crate::problem::Problem;

const FILTERS: [(&str, &str); 5] = [
    ("all", "All"),
    ("certified", "Certified"),
    ("deprecated", "Deprecated"),
    ("draft", "Draft"),
    ("pending_review", "Pending review"),
];
const STATUSES: [(&str, &str); 4] = [
    ("draft", "Draft: save it for later"),
    ("pending_review", "Pending review: ask for approval"),
    ("certified", "Certified: approve it alone, as its owner"),
    ("deprecated", "Deprecated: warn people off it"),
];

#[derive(Default, Deserialize)]
pub(super) struct Query {
    status: Option<String>,
    cursor: Option<String>,
    /// Opens the form.
    certify: Option<String>,
    /// The certification that was just saved.
    saved: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Fields {
    form_token: String,
    table_fqn: String,
    status: String,
    review_frequency: String,
    notes: String,
    expiry_date: String,
}

#[derive(Template)]
#[template(path = "certifications.html")]
struct Certifications<'a> {
    viewer: &'a Viewer,
    notice: Option<Notice>,
    filter: String,
    page: Page<CertificationView>,
    dialog: Option<Dialog>,
}

struct Dialog {
    fields: Fields,
    error: Option<String>,
    tables: Vec<String>,
}

pub(super) async fn page(
    State(app): State<App>,
    viewer: Viewer,
    Params(query): Params<Query>,
) -> Result<Response, Failure> {
    let mut fields = Fields {
        status: "pending_review".to_owned(),
        review_frequency: ReviewFrequency::default().name().to_owned(),
        ..Fields::default()
    };
    // The form of a draft opens with what the draft has.
    if let Ok(CertificationView { certification: own, .. }) =
        app.certification(query.certify.as_deref().unwrap_or_default()).await
    {
        (fields.table_fqn, fields.review_frequency) =
            (own.table_fqn.to_string(), own.terms.review_frequency.name().to_owned());
        (fields.notes, fields.expiry_date) = (
            own.terms.notes.unwrap_or_default(),
            own.terms.expiry_date.map(|date| date.to_string()).unwrap_or_default(),
        );
    }
    let form = query.certify.is_some().then_some((fields, None));
    render(&app, &viewer, query, form).await
}

pub(super) async fn submit(
    State(app): State<App>,
    viewer: Viewer,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    viewer.sent(&fields.form_token)?;
    let request = NewCertification {
        table_fqn: fields.table_fqn.clone(),
        status: Some(fields.status.clone()),
        review_frequency: Some(fields.review_frequency.clone()),
        notes: Some(Some(fields.notes.clone())),
        expiry_date: Some(Some(fields.expiry_date.clone())),
        ..NewCertification::default()
    };
    match app.request_certification(&viewer.actor, request).await {
        Ok(view) => Ok(Redirect::to(&format!("{HOME}?saved={}", view.certification.cert_id)).into_response()),
        Err(error) => render(&app, &viewer, Query::default(), Some((fields, Some(error.into())))).await,
    }
}

/// Tells of a certification as it now stands.
pub(super) async fn notice(app: &App, cert_id: Option<&str>) -> Option<Notice> {
    let view = app.certification(cert_id?).await.ok()?;
    let state = match view.certification.status {
        Status::Draft if view.certification.requested_by.is_some() => "is back in draft",
        Status::Draft => "is saved as a draft",
        Status::PendingReview if view.certification.recommendation.is_some() && !view.certification.downgraded => {
            "is recommended, and waits for its owner"
        }
        Status::PendingReview => "is waiting for review",
        Status::Certified if view.badge.as_ref().is_some_and(|badge| !badge.measured) => "is signed off",
        Status::Certified => "is certified",
        Status::Deprecated => "is deprecated",
        Status::Revoked => "is revoked",
    };
    let tone = if view.warnings.is_empty() { "green" } else { "amber" };
    Some(Notice {
        tone,
        text: format!("{} {state}.", view.certification.table_fqn),
        details: view.warnings.iter().map(look::sentence).collect(),
    })
}

async fn render(
    app: &App,
    viewer: &Viewer,
    query: Query,
    form: Option<(Fields, Option<Problem>)>,
) -> Result<Response, Failure> {
    let status = form.as_ref().and_then(|(_, problem)| problem.as_ref()).map_or(StatusCode::OK, Problem::status);
    let dialog = match form {
        Some((fields, problem)) => {
            let tables = app.listed().await?.iter().take(2000).map(ToString::to_string).collect();
            Some(Dialog { fields, error: problem.map(|problem| look::sentence(problem.detail)), tables })
        }
        None => None,
    };
    let page = app.certifications(query.status.as_deref(), &Paging { cursor: query.cursor, limit: None }).await?;
    let (notice, filter) =
        (notice(app, query.saved.as_deref()).await, query.status.unwrap_or_else(|| "all".to_owned()));
    Ok(show(status, &Certifications { viewer, notice, filter, page, dialog }))
}
