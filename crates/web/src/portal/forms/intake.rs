//! Forms to import certifications and lineage, declare a migration and forget a job.

use askama::Template;
use axum::response::Response;
use hallmark_governance::{Refusal, Right, Role, authorize};
use hallmark_lineage::dbt::Artifacts;
use hallmark_service::{Error, Forgetting, ImportView, Migration, Result};
use hallmark_text::words;
use serde_json::Value;

use super::or_none;
use crate::portal::form::{Field, Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, sentence};
use crate::portal::viewer::Viewer;

const CERTIFICATIONS: &str = "/governance/certifications";
const CATALOG: &str = "/data-quality/catalog-browser";

#[derive(Template)]
#[template(path = "parts/rehearsal.html")]
struct ImportPreview(ImportView);

pub async fn certifications(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "import")?;
    let mut evidence = None;
    if viewer.input.is_on("preview") {
        let previewed = viewer.app.certification.import(&viewer.actor, viewer.input.get("body").as_bytes(), true).await;
        evidence = Some(previewed.map_or_else(super::refusal, |view| Markup::of(ImportPreview(view))));
    }
    let help = "It needs the column `table_fqn`, and may have `status`, `owner`, `steward`, `domain`, `policy`, `certified_by`, \
                `certified_on`, `review_frequency`, `next_review_date`, `expiry_date` and `notes`.";
    let intro = "Every row is imported, or none. Nothing that was decided here is overwritten.";
    let form = Form::new(
        "Import certifications",
        intro,
        "Import",
        CERTIFICATIONS.to_owned(),
        vec![Kind::File.field("body", "CSV").help(help)],
    );
    Ok(Form { evidence, preview: Some("Try it first"), ..form })
}

pub async fn import(viewer: Viewer) -> Result<Response> {
    let view = viewer.app.certification.import(&viewer.actor, viewer.input.get("body").as_bytes(), false).await?;
    let changed = words::counted(view.rows.iter().filter(|row| row.changes).count() as u64, "table");
    Ok(Notice::done(format!("The import changed {changed}.")).then(CERTIFICATIONS))
}

pub async fn lineage(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::BuildAny, "send lineage")?;
    let sources = viewer.app.settings().sources.iter().map(|source| source.name.clone()).collect::<Vec<_>>();
    let fields = vec![
        Kind::File.field("body", "OpenLineage events, or dbt's manifest.json"),
        Kind::Select
            .field("source", "For dbt: the source that its models are in")
            .options(or_none("Go by their names", sources)),
    ];
    Ok(Form::new(
        "Upload lineage",
        "For a start. Lineage stays true only if pipelines send it themselves.",
        "Upload",
        CATALOG.to_owned(),
        fields,
    ))
}

pub async fn upload(viewer: Viewer) -> Result<Response> {
    let values =
        serde_json::Deserializer::from_str(viewer.input.get("body")).into_iter().collect::<Result<Vec<Value>, _>>();
    let mut values = values.map_err(|error| {
        Error::invalid(
            "body",
            match error.is_eof() {
                true => "this JSON ends too early, so a part of it may be missing".to_owned(),
                false => format!("this is not JSON, from line {} on", error.line()),
            },
        )
    })?;
    let notice = if let Some(manifest) = values.pop_if(|value| value.get("nodes").is_some()) {
        let artifacts = Artifacts { manifest, source: viewer.input.filled("source"), ..Artifacts::default() };
        let view = viewer.app.lineage.take_dbt(&viewer.actor, artifacts).await?;
        viewer.app.surveys.follow_lineage().await?;
        Notice::done(format!("Took the lineage of {}.", words::counted(view.tables.len() as u64, "table")))
            .with_warnings(view.warnings)
    } else {
        let events =
            values.into_iter().flat_map(|value| if let Value::Array(events) = value { events } else { vec![value] });
        let events = events.map(|event| serde_json::value::to_raw_value(&event)).collect::<Result<_, _>>()?;
        let view = viewer.app.lineage.take_events(&viewer.actor, events).await?;
        let faults: Vec<_> =
            view.failed_events.iter().map(|failed| format!("event {}: {}", failed.index + 1, failed.reason)).collect();
        if view.summary.successful == 0 {
            return Err(Error::invalid("body", faults.first().map_or("there is no event here", String::as_str)));
        }
        Notice::done(format!(
            "Took {} of {}.",
            view.summary.successful,
            words::counted(view.summary.received as u64, "event")
        ))
        .with_warnings(faults)
    };
    Ok(notice.then(&viewer.back_or(CATALOG)))
}

pub async fn migration(viewer: Viewer) -> Result<Form> {
    let (actor, summaries) = (&viewer.actor, viewer.app.search.summaries().await?);
    if !actor.has(Role::Steward)
        && !actor.has(Role::Owner)
        && !summaries.iter().any(|summary| actor.is_named_on(&summary.dataset))
    {
        return Err(Refusal::forbidden("only a steward or an owner may declare a migration").into());
    }
    let fields = vec![
        Kind::Text
            .field("name", "What was replaced")
            .suggests(viewer.app.lineage.origins().origins.into_iter().take(500))
            .required()
            .help("A table, a source, or a URL as lineage has it."),
        Kind::Area.field("reason", "Reason").required(),
    ];
    let intro = "A review opens on each certified table below it, and its badge is amber until it is renewed.";
    Ok(Form::new("A source system was replaced", intro, "Open the reviews", CATALOG.to_owned(), fields).destructive())
}

pub async fn declare_migration(viewer: Viewer) -> Result<Response> {
    let body = Migration { name: viewer.input.text("name"), reason: viewer.input.text("reason") };
    let reviews =
        words::counted(viewer.app.lineage.declare_migration(&viewer.actor, body).await?.tables.len() as u64, "review");
    Ok(Notice::done(format!("Opened {reviews}.")).then("/governance/approvals"))
}

pub async fn forgetting(viewer: Viewer) -> Result<Form> {
    authorize(&viewer.actor, Right::Administer, "forget a job")?;
    let (job, intro) =
        (viewer.input.text("job"), "For a job that no longer runs. Its edges leave the lineage until it runs again.");
    let fields = vec![Field::hidden("job", &job), Kind::Area.field("reason", "Reason").required()];
    Ok(Form { subject: job, ..Form::new("Forget the job", intro, "Forget", CATALOG.to_owned(), fields) }.destructive())
}

pub async fn forget_job(viewer: Viewer) -> Result<Response> {
    let body = Forgetting { job: viewer.input.text("job"), reason: viewer.input.text("reason") };
    viewer.app.lineage.forget_job(&viewer.actor, body).await?;
    Ok(Notice::done("The job is forgotten.").then(&viewer.back_or(CATALOG)))
}
