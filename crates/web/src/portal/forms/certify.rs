//! The Certify Table form, which saves a draft, a request or an owner's self-approval, and the form that corrects its notes.

use axum::response::Response;
use hallmark_governance::{Fqn, ReviewFrequency, Right, Status, authorize};
use hallmark_service::{CertificationView, Correction, Error, NewCertification, Result};
use hallmark_text::names;

use crate::portal::form::{Form, Kind};
use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, capitalised, evidence, table_path};
use crate::portal::viewer::Viewer;

const LIST: &str = "/governance/certifications";
const MAX_SUGGESTED: usize = 1000;

/// When opened for one table, the form shows that table's evidence and is filled in from its draft.
pub async fn form(viewer: Viewer) -> Result<Form> {
    let name = viewer.input.filled("table_fqn").filter(|_| !viewer.has_sent || viewer.input.is_on("evidence"));
    let table = match name {
        Some(name) => Some(viewer.app.datasets.detail(&viewer.actor, &name, true).await?),
        None => None,
    };
    let right = table.as_ref().map_or(Right::BuildAny, |table| Right::Build(&table.facts));
    authorize(&viewer.actor, right, "ask for a certification")?;
    let terms =
        table.as_ref().and_then(|table| table.facts.dataset.live()).map(|live| live.terms.clone()).unwrap_or_default();
    let (name, may_act_alone) = match &table {
        Some(detail) => (
            Kind::Fixed.field("table_fqn", "Table name").value(&detail.view.fqn),
            viewer.actor.owns(&detail.facts.dataset) && detail.facts.policy.owner_alone,
        ),
        None => {
            let summaries = viewer.app.search.summaries().await?;
            let open = summaries
                .iter()
                .filter(|summary| !matches!(summary.dataset.status(), Some(Status::Certified | Status::PendingReview)));
            let field = Kind::Text
                .field("table_fqn", "Table name")
                .suggests(open.take(MAX_SUGGESTED).map(|summary| &summary.name));
            (field.required().help("As `source.schema.table`. Start typing to pick one."), true)
        }
    };
    // Default to self-approval if there is only one person, since nobody could review a request.
    let is_alone = may_act_alone && table.is_some() && viewer.app.identity.people().await?.len() == 1;
    let mut statuses = vec![("draft", "Save a draft"), ("pending_review", "Ask for approval")];
    if may_act_alone {
        statuses.insert(if is_alone { 2 } else { 1 }, ("certified", "Certify it alone"));
    }
    let frequencies = ReviewFrequency::ALL.map(|choice| (choice.name(), capitalised(choice.name())));
    let frequency = Kind::Select.field("review_frequency", "Review frequency");
    let frequency = match &table {
        Some(_) => frequency.options(frequencies).value(terms.review_frequency.name()),
        // The table is not known yet, and may have a draft.
        None => frequency.options([("", "As its draft says, or yearly".to_owned())].into_iter().chain(frequencies)),
    };
    let mut fields = vec![
        name,
        Kind::Current.field("evidence", "").values(table.iter().map(|table| &table.evidence)),
        frequency.half(),
        Kind::Date.field("expiry_date", "Expiry date").values(terms.expiry_date).half(),
        Kind::Area
            .field("notes", "Notes")
            .values(terms.notes)
            .help("What the table is for, and what a reviewer should know."),
        Kind::Area.field("pipeline_notes", "How it is produced").values(terms.pipeline_notes).half(),
        Kind::Area.field("known_limitations", "Known limitations").values(terms.known_limitations).half(),
        Kind::Text
            .field("replaces", "Replaces")
            .value(terms.replaces.iter().map(ToString::to_string).collect::<Vec<_>>().join(", "))
            .help("Ad-hoc tables that are deprecated once this one is certified, with commas between."),
    ];
    if let Some(source) = unknown_source(&viewer).await {
        let help = format!("The server has no source `{source}`, so it could not measure the table.");
        fields.insert(
            1,
            Kind::Check.field("is_external", "The name is right: the table is outside the server's sources").help(help),
        );
    }
    let back = table.as_ref().map_or(LIST.to_owned(), |table| table_path(&table.view.fqn));
    Ok(Form {
        evidence: table.as_ref().map(|table| Markup(evidence::pillars(table).0 + &evidence::checklist(table).0)),
        action: Some("/portal/certify"),
        statuses,
        ..Form::new(
            "Certify Table",
            "A steward or an owner approves it on its evidence, and it gets a signed badge.",
            "",
            back,
            fields,
        )
    })
}

pub async fn send(viewer: Viewer) -> Result<Response> {
    let (input, is_of_table) = (&viewer.input, viewer.input.is_on("evidence"));
    // A blank field clears the draft's value only if the form showed that value.
    let text = |name| input.filled(name).map(Some).or(is_of_table.then_some(None));
    let mut request = NewCertification {
        table_fqn: input.text("table_fqn"),
        status: input.filled("status"),
        review_frequency: input.filled("review_frequency"),
        notes: text("notes"),
        expiry_date: text("expiry_date"),
        pipeline_notes: text("pipeline_notes"),
        known_limitations: text("known_limitations"),
        replaces: text("replaces").map(|_| input.list("replaces")),
        evidence: input.filled("evidence"),
    };
    if let Some(source) = unknown_source(&viewer).await.filter(|_| !input.is_on("is_external")) {
        authorize(&viewer.actor, Right::BuildAny, "ask for a certification")?;
        let hint = names::hint(&source, viewer.app.settings().sources.iter().map(|source| source.name.as_str()));
        return Err(Error::invalid(
            "table_fqn",
            format!("correct the name, or confirm it below. There is no source `{source}`; {hint}"),
        ));
    }
    if !is_of_table {
        keep_drafted_text(&viewer, &mut request).await;
    }
    let view = viewer.app.certification.request_certification(&viewer.actor, request).await?;
    Ok(notice(&view).then(&if is_of_table { table_path(&view.certification.table_fqn) } else { LIST.to_owned() }))
}

pub async fn correction(viewer: Viewer) -> Result<Form> {
    let table = viewer.table_for(|facts| Right::Review(facts), "correct its notes").await?;
    let terms = table.facts.dataset.live().map(|live| live.terms.clone()).unwrap_or_default();
    let fields = vec![
        super::seen_certification(&table),
        Kind::Area.field("known_limitations", "Known limitations").values(terms.known_limitations),
        Kind::Area.field("pipeline_notes", "How it is produced").values(terms.pipeline_notes),
        Kind::Area.field("reason", "Reason").required(),
    ];
    let intro =
        "The badge stays as it is. The change is logged, and those who use the table are told of new limitations.";
    Ok(Form::on(&table, "Correct its notes", intro, "Correct the notes", fields))
}

pub async fn correct_notes(viewer: Viewer) -> Result<Response> {
    let input = &viewer.input;
    let body = Correction {
        known_limitations: input.filled("known_limitations"),
        pipeline_notes: input.filled("pipeline_notes"),
        reason: input.text("reason"),
    };
    viewer.app.certification.correct_notes(&viewer.actor, input.get("cert_id"), body).await?;
    viewer.done(Notice::done("Its notes are corrected."))
}

/// The source in the name that was given, if the server has no table of it. That is more often a typo than not.
async fn unknown_source(viewer: &Viewer) -> Option<String> {
    let fqn: Fqn = viewer.input.get("table_fqn").parse().ok()?;
    if viewer.app.settings().source(&fqn.source).is_some() {
        return None;
    }
    let summaries = viewer.app.search.summaries().await.ok()?;
    summaries
        .iter()
        .all(|summary| names::fold(&summary.dataset.fqn.source) != names::fold(&fqn.source))
        .then_some(fqn.source)
}

/// Appends the input to the draft's text, which the form did not show. An unknown table is refused later.
async fn keep_drafted_text(viewer: &Viewer, request: &mut NewCertification) {
    let Ok(table) = viewer.app.datasets.dataset(&request.table_fqn).await else { return };
    let Some(draft) = table.certification.filter(|certification| certification.status == Status::Draft) else { return };
    let pairs = [
        (&mut request.notes, draft.terms.notes),
        (&mut request.pipeline_notes, draft.terms.pipeline_notes),
        (&mut request.known_limitations, draft.terms.known_limitations),
    ];
    for (input, drafted) in pairs {
        if let (Some(Some(input)), Some(drafted)) = (input, drafted)
            && !input.contains(&drafted)
        {
            *input = format!("{drafted}\n\n{input}");
        }
    }
}

/// A notice that states a certification's current status.
pub fn notice(view: &CertificationView) -> Notice {
    let cert = &view.certification;
    let state = match cert.status {
        Status::Draft if cert.requested_by.is_some() => "is back in draft",
        Status::Draft => "is saved as a draft",
        Status::PendingReview if cert.downgraded && cert.recommendation.is_none() => {
            "is no longer certified, and waits for review"
        }
        Status::PendingReview if cert.recommendation.is_some() => "is recommended, and waits for its owner",
        Status::PendingReview => "is waiting for review",
        Status::Certified if !cert.review.is_empty() => "has a review open",
        Status::Certified if view.badge.as_ref().is_some_and(|badge| !badge.measured) => "is signed off",
        Status::Certified if cert.renewed_by.is_some() => "is renewed",
        Status::Certified => "is certified",
        Status::Deprecated => "is deprecated",
        Status::Revoked => "is revoked",
    };
    let reasons = view
        .badge
        .iter()
        .flat_map(|badge| &badge.reasons)
        .map(|reason| format!("its badge is amber: {}", reason.message));
    Notice::done(format!("{} {state}.", cert.table_fqn))
        .with_warnings(view.warnings.iter().cloned().chain(reasons).collect())
}
