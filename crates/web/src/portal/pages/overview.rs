//! `/governance`: the overview of certification status, tasks and warning signs.

use std::sync::Arc;

use askama::Template;
use chrono::{Days, NaiveDate};
use hallmark_governance::{BadgeState, Sign, Stage, Status};
use hallmark_service::{Announcement, DatasetSummary};
use hallmark_text::words;

use super::{outcomes, personal};
use crate::portal::PageResult;
use crate::portal::address::link;
use crate::portal::parts::remedies::{certify_path, review_path};
use crate::portal::parts::{
    Markup, badge, charts, count, empty, icon, lists, prose, sentence, table_link, table_path, terms,
};
use crate::portal::viewer::Viewer;

const MAX_LISTED: usize = 5;
const SIGNS: [(Sign, &str, &str, &str); 4] = [
    (Sign::Early, "early", "Early", "Certified on under two weeks of measured history, or on none."),
    (Sign::Ownerless, "ownerless", "Ownerless", "Certified, and nobody answers for it."),
    (
        Sign::Neglected,
        "neglected",
        "Neglected",
        "Overdue for review, amber for two weeks, or with an ignored incident.",
    ),
    (Sign::Needless, "needless", "Needless", "Certified, and not used through Hallmark in 90 days."),
];

#[derive(Template)]
#[template(path = "pages/overview.html")]
struct Overview<'a> {
    viewer: &'a Viewer,
    /// Until the first table is certified: each step's title, advice, link, and whether it is done.
    steps: Vec<(&'static str, &'static str, String, bool)>,
    stages: [(Stage, usize); 4],
    at_risk: Vec<&'a Arc<DatasetSummary>>,
    reviews: Vec<(NaiveDate, &'a Arc<DatasetSummary>)>,
    tasks: (usize, Markup),
    outcomes: Markup,
    signs: Vec<(Sign, Arc<DatasetSummary>, String)>,
    announcements: Vec<Announcement>,
}

#[derive(Template)]
#[template(path = "pages/signs.html")]
struct Signs {
    filters: Markup,
    meaning: &'static str,
    found: Vec<(Sign, Arc<DatasetSummary>, String)>,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, cards, soon) = (&viewer.app, viewer.app.search.summaries().await?, viewer.moment.today() + Days::new(30));
    let due = |card: &DatasetSummary| {
        card.due.or_else(|| card.dataset.certified()?.next_review_date.filter(|day| *day <= soon))
    };
    let mut reviews: Vec<_> = cards.iter().filter_map(|card| Some((due(card)?, card))).collect();
    reviews.sort_by_key(|(due, _)| *due);
    let mut at_risk: Vec<_> = cards.iter().filter(|card| card.badge.state == BadgeState::AtRisk).collect();
    // Tables with a problem of their own come before those at risk only from upstream.
    at_risk.sort_by_key(|card| card.badge.reasons.iter().all(|reason| !reason.path.is_empty()));
    let tasks = app.datasets.tasks(&viewer.actor).await?.items;
    let overview = Overview {
        viewer: &viewer,
        steps: first_steps(&viewer, &cards),
        stages: Stage::ALL.map(|stage| (stage, cards.iter().filter(|card| card.stage == stage).count())),
        at_risk,
        reviews,
        tasks: (tasks.len(), personal::task_list(&viewer, &tasks[..MAX_LISTED.min(tasks.len())])),
        outcomes: outcomes::tiles(&viewer).await?,
        signs: app.insights.signs(&cards).await?,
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

fn first_steps(viewer: &Viewer, cards: &[Arc<DatasetSummary>]) -> Vec<(&'static str, &'static str, String, bool)> {
    if cards.iter().any(|card| card.dataset.was_certified) {
        return Vec::new();
    }
    let first = |is_wanted: fn(&DatasetSummary) -> bool| {
        cards.iter().find(|card| is_wanted(card)).map(|card| card.name.as_str())
    };
    let (contracted, validated) =
        (first(|card| card.dataset.contract.is_some()), first(|card| card.stage == Stage::Validated));
    let (pending, explore) =
        (first(|card| card.dataset.status() == Some(Status::PendingReview)), || "/explore".to_owned());
    let source = match viewer.is_admin() {
        true => {
            ("Add a source", "A folder that holds your tables.", "/admin/sources/edit".to_owned(), !cards.is_empty())
        }
        false => ("Have an admin add a source", "A folder that holds your tables.", explore(), !cards.is_empty()),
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
        charts::shares(&self.stages.map(|(stage, count)| (stage.name(), badge::stage(&stage, true).0, count)))
    }

    fn showing(&self, sign: &Sign) -> usize {
        self.signs.iter().filter(|(other, ..)| other == sign).count()
    }

    fn awaits(card: &DatasetSummary) -> &'static str {
        if card.dataset.certified().is_some() { "Recertification" } else { "Decision" }
    }
}
