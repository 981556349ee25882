//! `/governance/approvals`: a card for each pending request.

use askama::Template;
use axum::extract::State;
use axum::http::StatusCode;
use axum::response::{IntoResponse, Redirect, Response};
use chrono::{DateTime, Utc};
use hallmark_contract::{Check, Outcome, Report};
use hallmark_governance::Moment;
use hallmark_measure::words;
use hallmark_service::{App, Decision, Review};
use serde::Deserialize;

use super::look::{self, Look};
use super::viewer::{Form, Viewer};
use super::{Failure, Notice, certifications, show};
use crate::api::input::Params;
use crate::problem::Problem;

#[derive(Deserialize)]
pub(super) struct Query {
    /// The certification that was just decided.
    decided: Option<String>,
}

#[derive(Default, Deserialize)]
pub(super) struct Fields {
    form_token: String,
    cert_id: String,
    revision: u64,
    /// `approve`, `reject`, or `run` for new evidence.
    action: String,
    reviewer_notes: String,
}

#[derive(Template)]
#[template(path = "approvals.html")]
struct Approvals<'a> {
    viewer: &'a Viewer,
    notice: Option<Notice>,
    reviews: Vec<Review>,
    /// What the reviewer had typed, which a refusal or a run must not lose.
    typed: &'a Fields,
    moment: Moment,
}

pub(super) async fn page(
    State(app): State<App>,
    viewer: Viewer,
    Params(query): Params<Query>,
) -> Result<Response, Failure> {
    let notice = certifications::notice(&app, query.decided.as_deref()).await;
    render(&app, &viewer, StatusCode::OK, notice, &Fields::default()).await
}

pub(super) async fn submit(
    State(app): State<App>,
    viewer: Viewer,
    Form(fields): Form<Fields>,
) -> Result<Response, Failure> {
    viewer.sent(&fields.form_token)?;
    let error = if fields.action == "run" {
        let fqn = app.certification(&fields.cert_id).await?.certification.table_fqn.to_string();
        match app.run_and_wait(&viewer.actor, &fqn).await {
            Ok(run) => {
                let tally = run.report.map(|report| report.tally()).unwrap_or_default();
                let tone = if tally.outcome() == Outcome::Passed { "green" } else { "amber" };
                let notice = Notice { tone, text: format!("{fqn} was measured: {tally}."), details: Vec::new() };
                return render(&app, &viewer, StatusCode::OK, Some(notice), &fields).await;
            }
            Err(error) => error,
        }
    } else {
        let (cert_id, action, reviewer_notes) =
            (fields.cert_id.clone(), fields.action.clone(), Some(fields.reviewer_notes.clone()));
        match app
            .decide(
                &viewer.actor,
                Decision { cert_id, action, reviewer_notes, revision: Some(fields.revision), ..Decision::default() },
            )
            .await
        {
            Ok(view) => {
                return Ok(Redirect::to(&format!("/governance/approvals?decided={}", view.certification.cert_id))
                    .into_response());
            }
            Err(error) => error,
        }
    };
    let problem = Problem::from(error);
    let notice =
        Notice { tone: "red", text: "Nothing was changed.".to_owned(), details: vec![look::sentence(&problem.detail)] };
    render(&app, &viewer, problem.status(), Some(notice), &fields).await
}

async fn render(
    app: &App,
    viewer: &Viewer,
    status: StatusCode,
    notice: Option<Notice>,
    typed: &Fields,
) -> Result<Response, Failure> {
    Ok(show(
        status,
        &Approvals { viewer, notice, reviews: app.reviews(&viewer.actor).await?, typed, moment: app.moment() },
    ))
}

impl Approvals<'_> {
    fn when(&self, at: &DateTime<Utc>) -> String {
        at.with_timezone(&self.moment.zone).format("%-d %b %Y, %H:%M %Z").to_string()
    }

    fn size(report: &Report) -> String {
        report
            .tables
            .first()
            .and_then(|table| table.rows)
            .map_or_else(|| "Not read".to_owned(), |rows| words::counted(rows, "row"))
    }

    /// The checks that did not pass, with each cause of an error once.
    fn findings(report: &Report) -> Vec<&Check> {
        let mut findings: Vec<_> = report.checks.iter().filter(|check| check.outcome != Outcome::Passed).collect();
        findings.sort_by_key(|check| {
            [Outcome::Failed, Outcome::Error, Outcome::Warned, Outcome::Skipped]
                .iter()
                .position(|worse| *worse == check.outcome)
        });
        findings.dedup_by(|next, first| next.outcome == Outcome::Error && next.message == first.message);
        findings
    }

    fn tone(outcome: &Outcome) -> &'static str {
        match outcome {
            Outcome::Passed => "green",
            Outcome::Warned => "amber",
            Outcome::Failed | Outcome::Error => "red",
            Outcome::Skipped => "grey",
        }
    }
}
