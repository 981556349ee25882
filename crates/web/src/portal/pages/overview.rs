//! `/governance`: the overview of certification status, tasks and warning signs.

use std::sync::Arc;

use askama::Template;
use chrono::{Days, NaiveDate};
use hallmark_governance::{BadgeState, Stage, Status, TrustLevel, WarningSign};
use hallmark_service::{Announcement, DatasetSummary};
use hallmark_text::words;

use super::{outcomes, personal};
use crate::portal::PageResult;
use crate::portal::address::link;
use crate::portal::parts::remedies::{certify_path, review_path};
use crate::portal::parts::{Markup, badge, charts, count, empty, icon, lists, sentence, table_link, table_path, terms};
use crate::portal::viewer::Viewer;

const MAX_LISTED: usize = 5;
const SIGNS: [(WarningSign, &str, &str, &str); 4] = [
    (WarningSign::Early, "early", "Early", "Certified on under two weeks of measured history, or on none."),
    (WarningSign::Ownerless, "ownerless", "Ownerless", "Certified, and nobody answers for it."),
    (
        WarningSign::Neglected,
        "neglected",
        "Neglected",
        "Overdue for review, amber for two weeks, or with an ignored incident.",
    ),
    (WarningSign::Needless, "needless", "Needless", "Certified, and not used through Hallmark in 90 days."),
];

#[derive(Template)]
#[template(path = "pages/overview.html")]
struct Overview<'a> {
    viewer: &'a Viewer,
    /// Until the first table is certified: each step's title, advice, link, and whether it is done.
    steps: Vec<(&'static str, &'static str, String, bool)>,
    /// For each kind of badge, its colour, its name, what to do about it, and how many tables have it.
    badges: [(&'static str, &'static str, &'static str, usize); 4],
    stages: [(Stage, usize); 4],
    at_risk: Vec<&'a Arc<DatasetSummary>>,
    reviews: Vec<(NaiveDate, &'a Arc<DatasetSummary>)>,
    tasks: (usize, Markup),
    outcomes: Markup,
    signs: Vec<(WarningSign, Arc<DatasetSummary>, String)>,
    announcements: Vec<Announcement>,
}

#[derive(Template)]
#[template(path = "pages/signs.html")]
struct Signs {
    filters: Markup,
    meaning: &'static str,
    found: Vec<(WarningSign, Arc<DatasetSummary>, String)>,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, summaries, soon) =
        (&viewer.app, viewer.app.search.summaries().await?, viewer.moment.today() + Days::new(30));
    let due = |summary: &DatasetSummary| {
        summary.due.or_else(|| summary.dataset.certified()?.next_review_date.filter(|day| *day <= soon))
    };
    let mut reviews: Vec<_> = summaries.iter().filter_map(|summary| Some((due(summary)?, summary))).collect();
    reviews.sort_by_key(|(due, _)| *due);
    let mut at_risk: Vec<_> = summaries.iter().filter(|summary| summary.badge.state == BadgeState::AtRisk).collect();
    // Tables with a problem of their own come before those at risk only from upstream.
    at_risk.sort_by_key(|summary| summary.badge.reasons.iter().all(|reason| !reason.path.is_empty()));
    let tasks = app.datasets.tasks(&viewer.actor).await?.items;
    let with = |levels: &[TrustLevel]| summaries.iter().filter(|summary| levels.contains(&summary.trust)).count();
    let overview = Overview {
        badges: [
            ("green", "Certified", "Rely on these.", with(&[TrustLevel::Certified])),
            ("amber", "At risk", "Do not rely on these for now.", at_risk.len()),
            ("red", "Revoked or deprecated", "Move off these.", with(&[TrustLevel::Revoked, TrustLevel::Deprecated])),
            (
                "grey",
                "Any other badge",
                "Check these yourself.",
                with(&[TrustLevel::SignedOff, TrustLevel::Recommended, TrustLevel::Uncertified]),
            ),
        ],
        viewer: &viewer,
        steps: first_steps(&viewer, &summaries),
        stages: Stage::ALL.map(|stage| (stage, summaries.iter().filter(|summary| summary.stage == stage).count())),
        at_risk,
        reviews,
        tasks: (tasks.len(), personal::task_list(&viewer, &tasks[..MAX_LISTED.min(tasks.len())])),
        outcomes: outcomes::tiles(&viewer).await?,
        signs: app.insights.signs(&summaries).await?,
        announcements: app.admin.announcements()?,
    };
    viewer.page("Overview", &overview)
}

pub(super) async fn signs(viewer: Viewer) -> PageResult {
    let (address, mut all) = (&viewer.address, viewer.app.insights.signs(&viewer.app.search.summaries().await?).await?);
    let choices =
        SIGNS.map(|(sign, name, words, _)| (name, words, Some(all.iter().filter(|found| found.0 == sign).count())));
    let (chosen, .., meaning) =
        SIGNS.into_iter().find(|(_, name, ..)| *name == address.get("sign")).unwrap_or(SIGNS[0]);
    all.retain(|(sign, ..)| *sign == chosen);
    let (found, pager) = lists::page_of(address, all, lists::ROWS);
    viewer.page(
        "Warning signs",
        &Signs { filters: lists::filters(address, "sign", "Sign", choices), meaning, found, pager },
    )
}

fn first_steps(viewer: &Viewer, summaries: &[Arc<DatasetSummary>]) -> Vec<(&'static str, &'static str, String, bool)> {
    if summaries.iter().any(|summary| summary.dataset.was_certified) {
        return Vec::new();
    }
    let first = |is_wanted: fn(&DatasetSummary) -> bool| {
        summaries.iter().find(|summary| is_wanted(summary)).map(|summary| summary.name.as_str())
    };
    let (contracted, validated) =
        (first(|summary| summary.dataset.contract.is_some()), first(|summary| summary.stage == Stage::Validated));
    let (pending, explore) =
        (first(|summary| summary.dataset.status() == Some(Status::PendingReview)), || "/explore".to_owned());
    let source = match viewer.is_admin() {
        true => (
            "Add a source",
            "A folder that holds your tables.",
            "/admin/sources/edit".to_owned(),
            !summaries.is_empty(),
        ),
        false => ("Have an admin add a source", "A folder that holds your tables.", explore(), !summaries.is_empty()),
    };
    vec![
        source,
        (
            "Give a table a contract",
            "Pick a table. Hallmark drafts the contract from its data.",
            link("/governance/contracts", [("show", "without")]),
            contracted.is_some(),
        ),
        (
            "Run its checks",
            "Each rule is measured on the whole table.",
            contracted.map_or_else(explore, table_path),
            validated.is_some(),
        ),
        (
            "Certify it",
            "Ask a colleague, or approve it alone as its owner.",
            pending.map(review_path).or(validated.map(certify_path)).unwrap_or_else(explore),
            false,
        ),
    ]
}

impl Overview<'_> {
    fn shares(&self) -> Markup {
        charts::shares(&self.stages.map(|(stage, count)| (stage.name(), badge::stage_name(&stage), count)))
    }

    fn showing(&self, sign: &WarningSign) -> usize {
        self.signs.iter().filter(|(other, ..)| other == sign).count()
    }

    fn awaits(summary: &DatasetSummary) -> &'static str {
        if summary.dataset.certified().is_some() { "Recertification" } else { "Decision" }
    }
}
