//! Bringing in certifications and lineage from elsewhere, and saying what has changed there.

use askama::Template;
use axum::response::Response;
use hallmark_governance::{Right, authorize};
use hallmark_lineage::dbt::Artifacts;
use hallmark_service::{Error, Forgetting, ImportView, Migration, Result};
use hallmark_text::words;
use serde_json::Value;

use super::or_none;
use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, sentence};
use crate::portal::sheet::{Field, Kind, Sheet};
use crate::portal::viewer::Viewer;

const CERTIFICATIONS: &str = "/governance/certifications";
const CATALOG: &str = "/data-quality/catalog-browser";

#[derive(Template)]
#[template(path = "parts/rehearsal.html")]
struct Rehearsal(ImportView);

pub async fn certifications(viewer: Viewer) -> Result<Sheet> {
    authorize(&viewer.actor, Right::Administer, "import")?;
    let mut evidence = None;
    if viewer.typed.is_on("preview") {
        let rehearsed = viewer.app.certification.import(&viewer.actor, viewer.typed.get("body").as_bytes(), true).await;
        evidence = Some(rehearsed.map_or_else(super::refusal, |view| Markup::of(Rehearsal(view))));
    }
    let help = "It needs the column `table_fqn`, and may have `status`, `owner`, `steward`, `domain`, `policy`, `certified_by`, \
                `certified_on`, `review_frequency`, `next_review_date`, `expiry_date` and `notes`.";
    let intro = "Every row is imported, or none. Nothing that was decided here is overwritten.";
    let sheet = Sheet::new(
        "Import certifications",
        intro,
        "Import",
        CERTIFICATIONS.to_owned(),
        vec![Kind::File.field("body", "CSV").help(help)],
    );
    Ok(Sheet { evidence, preview: Some("Try it first"), ..sheet })
}

pub async fn import(viewer: Viewer) -> Result<Response> {
    let view = viewer.app.certification.import(&viewer.actor, viewer.typed.get("body").as_bytes(), false).await?;
    let changed = words::counted(view.rows.iter().filter(|row| row.changes).count() as u64, "table");
    Ok(Notice::done(format!("The import changed {changed}.")).then(CERTIFICATIONS))
}

pub async fn lineage(viewer: Viewer) -> Result<Sheet> {
    let sources = viewer.app.settings().sources.iter().map(|source| source.name.clone()).collect::<Vec<_>>();
    let fields = vec![
        Kind::File.field("body", "OpenLineage events, or dbt's manifest.json"),
        Kind::Select
            .field("source", "For dbt: the source that its models are in")
            .options(or_none("Go by their names", sources)),
    ];
    Ok(Sheet::new(
        "Upload lineage",
        "For a start. Lineage stays true only if pipelines send it themselves.",
        "Upload",
        CATALOG.to_owned(),
        fields,
    ))
}

pub async fn upload(viewer: Viewer) -> Result<Response> {
    let values =
        serde_json::Deserializer::from_str(viewer.typed.get("body")).into_iter().collect::<Result<Vec<Value>, _>>();
    let mut values = values.map_err(|error| Error::invalid("body", format!("this is not JSON: {error}")))?;
    let notice = if let Some(manifest) = values.pop_if(|value| value.get("nodes").is_some()) {
        let artifacts = Artifacts { manifest, source: viewer.typed.filled("source"), ..Artifacts::default() };
        let view = viewer.app.lineage.take_dbt(&viewer.actor, artifacts).await?;
        Notice::done(format!("Took the lineage of {}.", words::counted(view.tables.len() as u64, "table")))
            .with_warnings(view.warnings)
    } else {
        let events =
            values.into_iter().flat_map(|value| if let Value::Array(events) = value { events } else { vec![value] });
        let events = events.map(|event| serde_json::value::to_raw_value(&event)).collect::<Result<_, _>>()?;
        let view = viewer.app.lineage.take_events(&viewer.actor, events).await?;
        let faults: Vec<_> =
            view.failed_events.iter().map(|own| format!("event {}: {}", own.index + 1, own.reason)).collect();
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

pub async fn migration(viewer: Viewer) -> Result<Sheet> {
    let fields = vec![
        Kind::Text
            .field("name", "What was replaced")
            .suggests(viewer.app.lineage.origins().origins.into_iter().take(500))
            .required()
            .help("A table, a source, or a URL as lineage has it."),
        Kind::Area.field("reason", "Reason").required(),
    ];
    let intro = "A review opens on each certified table below it, and its badge is amber until it is renewed.";
    Ok(Sheet::new("A source system was replaced", intro, "Open the reviews", CATALOG.to_owned(), fields).grave())
}

pub async fn declare_migration(viewer: Viewer) -> Result<Response> {
    let body = Migration { name: viewer.typed.text("name"), reason: viewer.typed.text("reason") };
    let reviews =
        words::counted(viewer.app.lineage.declare_migration(&viewer.actor, body).await?.tables.len() as u64, "review");
    Ok(Notice::done(format!("Opened {reviews}.")).then("/governance/approvals"))
}

pub async fn forgetting(viewer: Viewer) -> Result<Sheet> {
    authorize(&viewer.actor, Right::Administer, "forget a job")?;
    let (job, intro) =
        (viewer.typed.text("job"), "For a job that no longer runs. Its edges leave the lineage until it runs again.");
    let fields = vec![Field::hidden("job", &job), Kind::Area.field("reason", "Reason").required()];
    Ok(Sheet { subject: job, ..Sheet::new("Forget the job", intro, "Forget", CATALOG.to_owned(), fields) }.grave())
}

pub async fn forget_job(viewer: Viewer) -> Result<Response> {
    viewer
        .app
        .lineage
        .forget_job(&viewer.actor, Forgetting { job: viewer.typed.text("job"), reason: viewer.typed.text("reason") })
        .await?;
    Ok(Notice::done("The job is forgotten.").then(&viewer.back_or(CATALOG)))
}
