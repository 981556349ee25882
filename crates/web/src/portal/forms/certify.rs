//! Certify Table: a draft, a request, an owner's own approval or a deprecation.

use axum::response::Response;
use hallmark_governance::{ReviewFrequency, Status};
use hallmark_service::{CertificationView, NewCertification, Result};

use crate::portal::frame::Notice;
use crate::portal::parts::{Markup, capitalised, evidence, table_path};
use crate::portal::sheet::{Kind, Sheet};
use crate::portal::viewer::Viewer;

const LIST: &str = "/governance/certifications";
const MOST_SUGGESTED: usize = 1000;
const STATUSES: [(&str, &str); 4] = [
    ("draft", "Draft: save it for later"),
    ("pending_review", "Pending review: ask for approval"),
    ("certified", "Certified: approve it alone, as its owner"),
    ("deprecated", "Deprecated: warn people off it"),
];

/// Opened for one table, it has that table's evidence and what its draft says.
pub async fn sheet(viewer: Viewer) -> Result<Sheet> {
    let name = viewer.typed.filled("table_fqn").filter(|_| !viewer.has_sent || viewer.typed.is_on("evidence"));
    let table = match name {
        Some(name) => Some(viewer.app.datasets.detail(&viewer.actor, &name, true).await?),
        None => None,
    };
    let terms =
        table.as_ref().and_then(|table| table.facts.dataset.live()).map(|own| own.terms.clone()).unwrap_or_default();
    let (name, may_act_alone) = match &table {
        Some(own) => (
            Kind::Fixed.field("table_fqn", "Table FQN").value(&own.view.fqn),
            viewer.actor.owns(&own.facts.dataset) && own.facts.policy.owner_alone,
        ),
        None => {
            let cards = viewer.app.search.cards().await?;
            let open = cards
                .iter()
                .filter(|card| !matches!(card.dataset.status(), Some(Status::Certified | Status::PendingReview)));
            let field =
                Kind::Text.field("table_fqn", "Table FQN").suggests(open.take(MOST_SUGGESTED).map(|card| &card.name));
            (field.required().help("As `source.schema.table`. Start typing to pick one."), true)
        }
    };
    // With nobody else to ask, a request would wait for ever.
    let is_alone = may_act_alone && table.is_some() && viewer.app.identity.people().await?.len() == 1;
    let statuses = STATUSES.into_iter().filter(|(status, _)| may_act_alone || *status != "certified");
    let frequencies = ReviewFrequency::ALL.map(|own| (own.name(), capitalised(own.name())));
    let frequency = Kind::Select.field("review_frequency", "Review frequency");
    let frequency = match &table {
        Some(_) => frequency.options(frequencies).value(terms.review_frequency.name()),
        // The table is not known yet, and may have a draft.
        None => frequency.options([("", "As its draft says, or yearly".to_owned())].into_iter().chain(frequencies)),
    };
    let fields = vec![
        name,
        Kind::Shown.field("evidence", "").values(table.iter().map(|table| &table.evidence)),
        Kind::Select.field("status", "Status").options(statuses).value(if is_alone {
            "certified"
        } else {
            "pending_review"
        }),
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
    let back = table.as_ref().map_or(LIST.to_owned(), |table| table_path(&table.view.fqn));
    Ok(Sheet {
        evidence: table.as_ref().map(|table| Markup(evidence::pillars(table).0 + &evidence::checklist(table).0)),
        action: Some("/portal/certify"),
        ..Sheet::new(
            "Certify Table",
            "A steward or an owner approves it on its evidence, and it gets a signed badge.",
            "Save",
            back,
            fields,
        )
    })
}

pub async fn send(viewer: Viewer) -> Result<Response> {
    let (typed, is_of_table) = (&viewer.typed, viewer.typed.is_on("evidence"));
    // A blank clears what a draft has only if the form showed it.
    let text = |name| typed.filled(name).map(Some).or(is_of_table.then_some(None));
    let mut request = NewCertification {
        table_fqn: typed.text("table_fqn"),
        status: typed.filled("status"),
        review_frequency: typed.filled("review_frequency"),
        notes: text("notes"),
        expiry_date: text("expiry_date"),
        pipeline_notes: text("pipeline_notes"),
        known_limitations: text("known_limitations"),
        replaces: text("replaces").map(|_| typed.list("replaces")),
        evidence: typed.filled("evidence"),
    };
    if !is_of_table {
        keep_drafted_text(&viewer, &mut request).await;
    }
    let view = viewer.app.certification.request_certification(&viewer.actor, request).await?;
    Ok(notice(&view).then(&if is_of_table { table_path(&view.certification.table_fqn) } else { LIST.to_owned() }))
}

/// The form did not show the draft's text, so what was typed is added to it. An unknown table is refused afterwards.
async fn keep_drafted_text(viewer: &Viewer, request: &mut NewCertification) {
    let Ok(table) = viewer.app.datasets.dataset(&request.table_fqn).await else { return };
    let Some(draft) = table.certification.filter(|certification| certification.status == Status::Draft) else { return };
    let pairs = [
        (&mut request.notes, draft.terms.notes),
        (&mut request.pipeline_notes, draft.terms.pipeline_notes),
        (&mut request.known_limitations, draft.terms.known_limitations),
    ];
    for (typed, drafted) in pairs {
        if let (Some(Some(typed)), Some(drafted)) = (typed, drafted)
            && !typed.contains(&drafted)
        {
            *typed = format!("{drafted}\n\n{typed}");
        }
    }
}

/// Tells of a certification as it now stands.
pub fn notice(view: &CertificationView) -> Notice {
    let own = &view.certification;
    let state = match own.status {
        Status::Draft if own.requested_by.is_some() => "is back in draft",
        Status::Draft => "is saved as a draft",
        Status::PendingReview if own.downgraded && own.recommendation.is_none() => {
            "is no longer certified, and waits for review"
        }
        Status::PendingReview if own.recommendation.is_some() => "is recommended, and waits for its owner",
        Status::PendingReview => "is waiting for review",
        Status::Certified if !own.review.is_empty() => "has a review open",
        Status::Certified if view.badge.as_ref().is_some_and(|badge| !badge.measured) => "is signed off",
        Status::Certified if own.renewed_by.is_some() => "is renewed",
        Status::Certified => "is certified",
        Status::Deprecated => "is deprecated",
        Status::Revoked => "is revoked",
    };
    let reasons = view
        .badge
        .iter()
        .flat_map(|badge| &badge.reasons)
        .map(|reason| format!("its badge is amber: {}", reason.message));
    Notice::done(format!("{} {state}.", own.table_fqn))
        .with_warnings(view.warnings.iter().cloned().chain(reasons).collect())
}
