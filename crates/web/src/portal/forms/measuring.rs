//! Forms to run checks, replay history, save queries as evidence (exhibits), dismiss false alarms and handle incidents.

use axum::response::Response;
use hallmark_contract::Outcome;
use hallmark_governance::{Right, authorize};
use hallmark_service::{Acknowledgement, Backfill, Fix, NewExhibit, Reasoned, Replay, Result, RunView};
use hallmark_text::{names, words};

use super::seen_certification;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::parts::remedies::review_path;
use crate::portal::parts::{segment, table_path};
use crate::portal::viewer::Viewer;

pub async fn run(viewer: Viewer) -> Result<Notice> {
    Ok(Notice::of_run(viewer.app.runs.run_and_wait(&viewer.actor, &viewer.name).await?))
}

impl Notice {
    pub fn of_run(run: RunView) -> Self {
        let tally = run.report.map(|report| report.tally()).unwrap_or_default();
        let tone = if tally.outcome() == Outcome::Passed { "green" } else { "amber" };
        Self { tone, ..Self::done(format!("{} was measured: {tally}.", run.table_fqn)) }
    }
}

pub async fn history(viewer: Viewer) -> Result<Form> {
    let intro = "Measures this Delta or Iceberg table's past versions, so that a table which has been good need not wait for its streak.";
    let fields = vec![Kind::Number.field("days", "Days to go back").value(30).required()];
    Ok(Form::on(
        &viewer.table_for(|facts| Right::Build(facts), "run checks").await?,
        "Replay its history",
        intro,
        "Replay",
        fields,
    ))
}

pub async fn backfill(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Build(facts), "declare a backfill").await?;
    let fields = vec![
        Kind::Area.field("reason", "What was rewritten, and why").required(),
        Kind::Date.field("from", "Rows from").half().help("A report from before this day is not affected."),
        Kind::Date.field("to", "Rows up to").half(),
    ];
    let intro = "For a rewrite of past data. It is logged, the checks run again, and those who recorded a report on the earlier data are told.";
    Ok(Form::on(&table, "Declare a backfill", intro, "Log the backfill", fields))
}

pub async fn declare_backfill(viewer: Viewer) -> Result<Response> {
    let body = Backfill {
        reason: viewer.input.text("reason"),
        from: viewer.input.filled("from"),
        to: viewer.input.filled("to"),
    };
    viewer.app.datasets.declare_backfill(&viewer.actor, &viewer.name, body).await?;
    viewer.done(Notice::done("The backfill is logged."))
}

pub async fn replay(viewer: Viewer) -> Result<Response> {
    let view = viewer
        .app
        .runs
        .replay(&viewer.actor, &viewer.name, Replay { days: Some(viewer.input.number("days")?) })
        .await?;
    let (runs, streak) =
        (words::counted(view.runs.len() as u64, "past run"), words::counted(view.streak.cycles, "cycle"));
    viewer.done(Notice::done(format!("Added {runs}. The streak is {streak}.")).with_warnings(view.warnings))
}

pub async fn exhibit(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Review(facts), "add evidence to a review").await?;
    let fqn = &table.facts.dataset.fqn;
    let sql = format!(
        "SELECT COUNT(*) FROM {}",
        [&fqn.source, &fqn.schema, &fqn.table].map(|part| names::quote(part)).join(".")
    );
    let fields = vec![
        seen_certification(&table),
        Kind::Code.field("sql", "Query").value(sql).required(),
        Kind::Code.field("compare_with", "Compare with").help("A second query, which should give the same rows."),
        Kind::Text.field("note", "What it shows"),
    ];
    let form = Form::on(
        &table,
        "Keep a query as evidence",
        "Its first 100 rows are kept, and the certificate cites it.",
        "Run and keep",
        fields,
    );
    Ok(Form { back: review_path(&table.view.fqn), ..form })
}

pub async fn add_exhibit(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let body =
        NewExhibit { sql: input.text("sql"), compare_with: input.filled("compare_with"), note: input.filled("note") };
    let differs =
        viewer.app.queries.add_exhibit(&viewer.actor, input.get("cert_id"), body).await?.exhibit.matches == Some(false);
    let warnings = differs.then(|| "the two queries gave different rows".to_owned()).into_iter().collect();
    Ok(Notice::done("It is kept as evidence.").with_warnings(warnings).then(&review_path(&viewer.name)))
}

pub async fn dismissal(viewer: Viewer) -> Result<Form> {
    let run = viewer.app.runs.run(&viewer.actor, &viewer.name).await?;
    let table = viewer.app.datasets.detail(&viewer.actor, &run.table_fqn, false).await?;
    authorize(&viewer.actor, Right::Review(&table.facts), "dismiss a false alarm")?;
    let intro = "The run is left out of the streak, and the next certificate shows your reason. The badge still waits for a run that passes.";
    let (back, fields) =
        (format!("/runs/{}", run.id), vec![Kind::Area.field("reason", "Why it is a false alarm").required()]);
    Ok(Form { subject: run.table_fqn, ..Form::new("Dismiss a false alarm", intro, "Dismiss", back, fields) })
}

pub async fn dismiss(viewer: Viewer) -> Result<Response> {
    let view =
        viewer.app.runs.dismiss(&viewer.actor, &viewer.name, Reasoned { reason: viewer.input.text("reason") }).await?;
    Ok(Notice::done("The alarm is dismissed.").then(&table_path(view.fqn)))
}

pub async fn taking(viewer: Viewer) -> Result<Form> {
    on_incident(
        &viewer,
        "Take the incident on",
        "Take it on",
        "It becomes your task, and stops escalating.",
        Kind::Area.field("note", "Note"),
    )
    .await
}

pub async fn take_incident(viewer: Viewer) -> Result<Response> {
    let body = Acknowledgement { note: viewer.input.filled("note") };
    viewer.app.datasets.acknowledge(&viewer.actor, &viewer.name, body).await?;
    Ok(Notice::done("The incident is yours.").then(&incident_path(&viewer)))
}

pub async fn fix(viewer: Viewer) -> Result<Form> {
    let intro = "For whoever meets this again. The incident closes by itself, when a run passes.";
    on_incident(&viewer, "Record the fix", "Record the fix", intro, Kind::Area.field("fix", "What was done").required())
        .await
}

pub async fn record_fix(viewer: Viewer) -> Result<Response> {
    viewer.app.datasets.record_fix(&viewer.actor, &viewer.name, Fix { fix: viewer.input.text("fix") }).await?;
    Ok(Notice::done("The fix is recorded.").then(&incident_path(&viewer)))
}

async fn on_incident(viewer: &Viewer, title: &str, button: &'static str, intro: &str, field: Field) -> Result<Form> {
    let subject = viewer.app.datasets.incident(&viewer.actor, &viewer.name).await?.incident.table_fqn.to_string();
    let table = viewer.app.datasets.detail(&viewer.actor, &subject, false).await?;
    authorize(&viewer.actor, Right::Build(&table.facts), "work on an incident")?;
    Ok(Form { subject, ..Form::new(title, intro, button, incident_path(viewer), vec![field]) })
}

fn incident_path(viewer: &Viewer) -> String {
    format!("/incidents/{}", segment(&viewer.name))
}
