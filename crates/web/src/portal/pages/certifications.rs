//! `/governance/certifications`: every certification, past ones too.

use std::cmp::Reverse;

use askama::Template;
use axum::http::StatusCode;
use hallmark_governance::{Action, BadgeState, Certification, Status};
use hallmark_service::DatasetSummary;

use crate::portal::PageResult;
use crate::portal::forms::certify;
use crate::portal::parts::badge::{self, BadgeStyle};
use crate::portal::parts::{Markup, capitalised, empty, icon, lists, offers, segment, sentence, table_link, terms};
use crate::portal::viewer::Viewer;

const FILTERS: [(&str, &str); 7] = [
    ("all", "All"),
    ("certified", "Approved"),
    ("at_risk", "At risk"),
    ("pending_review", "Pending review"),
    ("draft", "Draft"),
    ("deprecated", "Deprecated"),
    ("revoked", "Revoked"),
];

#[derive(Template)]
#[template(path = "pages/certifications.html")]
struct Certifications<'a> {
    viewer: &'a Viewer,
    filters: Markup,
    rows: Vec<Row<'a>>,
    pager: Markup,
    has_any: bool,
}

struct Row<'a> {
    summary: &'a DatasetSummary,
    cert: &'a Certification,
    is_newest: bool,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (address, summaries, matches) =
        (&viewer.address, viewer.app.search.summaries().await?, lists::matcher(&viewer.address));
    let mut rows = Vec::new();
    for summary in &summaries {
        let all = summary
            .dataset
            .certification
            .iter()
            .map(|cert| (cert, true))
            .chain(summary.earlier.iter().map(|cert| (cert, false)));
        rows.extend(all.map(|(cert, is_newest)| Row { summary, cert, is_newest }));
    }
    let has_any = !rows.is_empty();
    rows.retain(|Row { summary, cert, .. }| {
        let [notes, certifier, requester] =
            [&cert.terms.notes, &cert.certified_by, &cert.requested_by].map(|text| text.as_deref().unwrap_or_default());
        matches(&[&summary.name, &cert.cert_id, notes, certifier, requester])
    });
    let choices = FILTERS.map(|(name, words)| (name, words, Some(rows.iter().filter(|row| row.is(name)).count())));
    let chosen =
        FILTERS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(address.get("status"))).unwrap_or(FILTERS[0]).0;
    rows.retain(|row| row.is(chosen));
    // An id is a date and then a counter, which may exceed three digits.
    rows.sort_unstable_by_key(|row| Reverse((row.cert.cert_id.get(..16), row.cert.cert_id.len(), &row.cert.cert_id)));
    lists::sort(address, &mut rows, |key, left, right| {
        let (dated, (one, other)) = (|day: Option<_>| (day.is_none(), day), (left.cert, right.cert));
        Some(match key {
            "table" => left.summary.key.cmp(&right.summary.key),
            "status" => (!left.is_newest, left.summary.rank()).cmp(&(!right.is_newest, right.summary.rank())),
            "certified_by" => (one.certified_by.is_none(), &one.certified_by)
                .cmp(&(other.certified_by.is_none(), &other.certified_by)),
            "review" => dated(left.next_review()).cmp(&dated(right.next_review())),
            "expiry" => dated(one.terms.expiry_date).cmp(&dated(other.terms.expiry_date)),
            _ => return None,
        })
    });
    let mut dialog = None;
    if let Some(wanted) = address.query.given("certify") {
        // For a draft, the form opens filled in with the draft's values.
        let draft = viewer
            .app
            .certification
            .certification(wanted)
            .await
            .ok()
            .map(|view| view.certification.table_fqn.to_string());
        let query = serde_urlencoded::to_string([("table_fqn", draft.unwrap_or_default())]).unwrap_or_default();
        let input = crate::portal::form_data::FormData::of_pairs(query.as_bytes());
        dialog = Some(certify::form(Viewer { input, ..viewer.clone() }).await?.dialog(&viewer));
    }
    let ((rows, pager), filters) =
        (lists::page_of(address, rows, lists::ROWS), lists::filters(address, "status", "Status filter", choices));
    viewer.page_as(
        StatusCode::OK,
        "Certifications",
        &Certifications { viewer: &viewer, filters, rows, pager, has_any },
        dialog,
    )
}

impl Row<'_> {
    fn is(&self, filter: &str) -> bool {
        let is_at_risk = self.is_newest && self.summary.badge.state == BadgeState::AtRisk;
        filter == "all" || filter == self.cert.status.name() || (filter == "at_risk" && is_at_risk)
    }

    fn next_review(&self) -> Option<chrono::NaiveDate> {
        self.cert.next_review_date.filter(|_| self.cert.status == Status::Certified)
    }

    fn style(&self) -> BadgeStyle {
        if self.is_newest { BadgeStyle::of_summary(self.summary) } else { BadgeStyle::of_earlier(self.cert) }
    }

    fn pill(&self) -> Markup {
        self.style().pill(self.is_newest.then_some(&self.summary.name))
    }

    fn menu(&self, viewer: &Viewer) -> Markup {
        let mut actions = self.summary.actions(&viewer.actor);
        actions.retain(|action| self.is_newest && *action <= Action::Revoke);
        offers::menu(&self.summary.name, &offers::offers(&actions, &self.summary.dataset))
    }
}
