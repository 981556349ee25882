//! `/governance/certifications`: every certification, past ones too.

use std::cmp::Reverse;

use askama::Template;
use axum::http::StatusCode;
use hallmark_governance::{Action, BadgeState, Certification, Status};
use hallmark_service::DatasetSummary;

use crate::portal::Shown;
use crate::portal::forms::certify;
use crate::portal::parts::badge::{
    Look, {self},
};
use crate::portal::parts::{Markup, capitalised, empty, icon, lists, offers, segment, sentence, table_link, terms};
use crate::portal::viewer::Viewer;

const FILTERS: [(&str, &str); 7] = [
    ("all", "All"),
    ("certified", "Certified"),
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
    card: &'a DatasetSummary,
    own: &'a Certification,
    is_newest: bool,
}

pub(super) async fn page(viewer: Viewer) -> Shown {
    let (address, cards, matches) =
        (&viewer.address, viewer.app.search.cards().await?, lists::matcher(&viewer.address));
    let mut rows = Vec::new();
    for card in &cards {
        let all =
            card.dataset.certification.iter().map(|own| (own, true)).chain(card.earlier.iter().map(|own| (own, false)));
        rows.extend(all.map(|(own, is_newest)| Row { card, own, is_newest }));
    }
    let has_any = !rows.is_empty();
    rows.retain(|Row { card, own, .. }| {
        let [notes, certifier, requester] =
            [&own.terms.notes, &own.certified_by, &own.requested_by].map(|text| text.as_deref().unwrap_or_default());
        matches(&[&card.name, &own.cert_id, notes, certifier, requester])
    });
    let choices = FILTERS.map(|(name, words)| (name, words, Some(rows.iter().filter(|row| row.is(name)).count())));
    let chosen =
        FILTERS.into_iter().find(|(name, _)| name.eq_ignore_ascii_case(address.get("status"))).unwrap_or(FILTERS[0]).0;
    rows.retain(|row| row.is(chosen));
    // An id is its day and then a number, which may outgrow its three digits.
    rows.sort_unstable_by_key(|row| Reverse((row.own.cert_id.get(..16), row.own.cert_id.len(), &row.own.cert_id)));
    lists::sort(address, &mut rows, |key, left, right| {
        let (dated, (one, other)) = (|day: Option<_>| (day.is_none(), day), (left.own, right.own));
        Some(match key {
            "table" => left.card.key.cmp(&right.card.key),
            "status" => (!left.is_newest, left.card.rank()).cmp(&(!right.is_newest, right.card.rank())),
            "certified_by" => (one.certified_by.is_none(), &one.certified_by)
                .cmp(&(other.certified_by.is_none(), &other.certified_by)),
            "review" => dated(left.next_review()).cmp(&dated(right.next_review())),
            "expiry" => dated(one.terms.expiry_date).cmp(&dated(other.terms.expiry_date)),
            _ => return None,
        })
    });
    let mut dialog = None;
    if let Some(wanted) = address.query.given("certify") {
        // The form of a draft opens with what the draft has.
        let draft = viewer
            .app
            .certification
            .certification(wanted)
            .await
            .ok()
            .map(|view| view.certification.table_fqn.to_string());
        let query = serde_urlencoded::to_string([("table_fqn", draft.unwrap_or_default())]).unwrap_or_default();
        let typed = crate::portal::typed::Typed::of_pairs(query.as_bytes());
        dialog = Some(certify::sheet(Viewer { typed, ..viewer.clone() }).await?.dialog(&viewer));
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
        let is_at_risk = self.is_newest && self.card.badge.state == BadgeState::AtRisk;
        filter == "all" || filter == self.own.status.name() || (filter == "at_risk" && is_at_risk)
    }

    fn next_review(&self) -> Option<chrono::NaiveDate> {
        self.own.next_review_date.filter(|_| self.own.status == Status::Certified)
    }

    fn look(&self) -> Look {
        if self.is_newest { Look::of_card(self.card) } else { Look::of_earlier(self.own) }
    }

    fn pill(&self) -> Markup {
        self.look().pill(self.is_newest.then_some(&self.card.name))
    }

    fn menu(&self, viewer: &Viewer) -> Markup {
        let mut actions = self.card.actions(&viewer.actor);
        actions.retain(|action| self.is_newest && *action <= Action::Revoke);
        offers::menu(&self.card.name, &offers::offers(&actions, &self.card.dataset))
    }
}
