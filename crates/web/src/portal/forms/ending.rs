//! Forms to withdraw a request, and to revoke, deprecate, downgrade or reopen the review of a certification.

use axum::response::Response;
use hallmark_governance::{Right, authorize};
use hallmark_service::{Decision, Deprecation, Detail, Error, NewCertification, Reasoned, Result, Revocation};

use super::certify::notice;
use super::seen_certification;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::viewer::Viewer;

pub async fn withdrawal(viewer: Viewer) -> Result<Form> {
    let table = viewer.table().await?;
    if table.facts.dataset.live().is_none_or(|cert| cert.requested_by.as_ref() != Some(&viewer.actor.email)) {
        authorize(&viewer.actor, Right::Review(&table.facts), "withdraw another's request")?;
    }
    let intro = "It goes back to draft with all that was typed, and can be submitted again.";
    Ok(Form::on(&table, "Withdraw the request", intro, "Withdraw", vec![seen_certification(&table)]))
}

pub async fn withdraw(viewer: Viewer) -> Result<Response> {
    viewer.done(notice(&viewer.app.certification.withdraw(&viewer.actor, viewer.input.get("cert_id")).await?))
}

pub async fn revocation(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Own(facts), "revoke its certification").await?;
    let intro = "The badge turns red at once, certified tables below it turn amber, and everyone who uses it is told. \
                 To be certified again, it needs a new request.";
    let fields = vec![
        seen_certification(&table),
        Kind::Area.field("reason", "Reason").required().help("What is wrong. Its users will read this."),
        Kind::Text.field("expected_resolution", "Expected resolution").help("What will be done, and by when."),
        replacement(&viewer, &table).await?,
    ];
    Ok(Form::on(&table, "Revoke the certification", intro, "Revoke", fields).destructive())
}

pub async fn revoke(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let body = Revocation {
        reason: input.text("reason"),
        expected_resolution: input.filled("expected_resolution"),
        replaced_by: input.filled("replaced_by"),
    };
    viewer.done(notice(&viewer.app.certification.revoke(&viewer.actor, input.get("cert_id"), body).await?))
}

pub async fn deprecation(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Review(facts), "deprecate it").await?;
    let fields = vec![
        seen_certification(&table),
        Kind::Area.field("reason", "Reason").required(),
        replacement(&viewer, &table).await?,
    ];
    Ok(Form::on(
        &table,
        "Deprecate the table",
        "Its checks stop, and those who use it are told to move off it.",
        "Deprecate",
        fields,
    )
    .destructive())
}

pub async fn deprecate(viewer: Viewer) -> Result<Response> {
    let (app, actor, input) = (&viewer.app, &viewer.actor, &viewer.input);
    let body = Deprecation { reason: input.text("reason"), replaced_by: input.filled("replaced_by") };
    let cert_id = match input.filled("cert_id") {
        Some(cert_id) => cert_id,
        // Only a certification can name a replacement, so a table that has none is given a draft first.
        None => {
            let table = viewer.table().await?;
            authorize(actor, Right::Review(&table.facts), "deprecate it")?;
            input.filled("reason").ok_or_else(|| Error::invalid("reason", "`reason` must not be empty"))?;
            if let Some(other) = &body.replaced_by {
                app.datasets
                    .detail(actor, other, true)
                    .await
                    .map_err(|error| Error::invalid("replaced_by", error.to_string()))?;
            }
            let draft = NewCertification { table_fqn: table.view.fqn, ..NewCertification::default() };
            app.certification.request_certification(actor, draft).await?.certification.cert_id
        }
    };
    viewer.done(notice(&app.certification.deprecate(actor, &cert_id, body).await?))
}

pub async fn downgrading(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Review(facts), "fail its review").await?;
    let intro = "It stops being certified at once, the gate stops its pipelines, and those who use it are told. It then waits for a new decision.";
    let fields = vec![
        seen_certification(&table),
        Kind::Area.field("reason", "Reason").required().help("Its users will read this."),
    ];
    Ok(Form::on(&table, "Fail the review", intro, "End the certification", fields).destructive())
}

pub async fn downgrade(viewer: Viewer) -> Result<Response> {
    viewer.table_for(|facts| Right::Review(facts), "fail its review").await?;
    let reason = viewer.input.filled("reason").ok_or_else(|| Error::invalid("reason", "`reason` must not be empty"))?;
    let body = Decision {
        cert_id: viewer.input.text("cert_id"),
        action: "reject".to_owned(),
        reviewer_notes: Some(reason),
        ..Decision::default()
    };
    viewer.done(notice(&viewer.app.certification.decide(&viewer.actor, body).await?))
}

pub async fn review(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Review(facts), "open a review").await?;
    let intro = "For a change that Hallmark cannot see. The badge is amber until the table is renewed.";
    let fields = vec![seen_certification(&table), Kind::Area.field("reason", "Reason").required()];
    Ok(Form::on(&table, "Open a review", intro, "Open the review", fields))
}

pub async fn open_review(viewer: Viewer) -> Result<Response> {
    let body = Reasoned { reason: viewer.input.text("reason") };
    viewer.done(notice(&viewer.app.certification.open_review(&viewer.actor, viewer.input.get("cert_id"), body).await?))
}

async fn replacement(viewer: &Viewer, table: &Detail) -> Result<Field> {
    let summaries = viewer.app.search.summaries().await?;
    let others = summaries
        .iter()
        .filter(|summary| summary.is_green() && summary.name != table.view.fqn)
        .take(500)
        .map(|summary| &summary.name);
    Ok(Kind::Text
        .field("replaced_by", "Replaced by")
        .suggests(others)
        .help("The table to use instead. This one's page will point to it."))
}
