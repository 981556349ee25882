//! `/governance/onboarding`: the surveys, each domain's way to certification, and the ranked list of tables.

use askama::Template;
use axum::http::{HeaderValue, header};
use hallmark_governance::NextStep;
use hallmark_service::{BoardRow, BoardView, DomainProgress, Paging, RankedFilter, SurveyStatus, SurveyView};
use hallmark_survey::State;
use hallmark_text::words;

use super::Badges;
use crate::portal::PageResult;
use crate::portal::address::link;
use crate::portal::forms::bulk::ACTIONS;
use crate::portal::parts::{Markup, contract_path, empty, lists, segment, sentence, table_link};
use crate::portal::viewer::Viewer;

pub(in crate::portal) const BOARD: &str = "/governance/onboarding";
pub(in crate::portal) const TABLES: &str = "/governance/onboarding/tables";
/// The most people that the board names for one domain.
const MAX_PEOPLE: usize = 3;

#[derive(Template)]
#[template(path = "pages/onboarding.html")]
struct Board<'a> {
    viewer: &'a Viewer,
    surveys: Vec<(String, Option<SurveyView>)>,
    domains: Vec<DomainProgress>,
    pager: Markup,
}

#[derive(Template)]
#[template(path = "pages/ranked.html")]
struct Ranked<'a> {
    viewer: &'a Viewer,
    filters: Markup,
    rows: Vec<BoardRow>,
    badges: Badges,
    pager: Markup,
}

pub(super) async fn board(viewer: Viewer) -> PageResult {
    let (surveys, BoardView { domains }) =
        (viewer.app.surveys.surveys(&viewer.actor).await?, viewer.app.bulk.board().await?);
    let is_running = surveys.iter().flat_map(|(_, survey)| survey).any(|survey| survey.status == SurveyStatus::Running);
    let (domains, pager) = lists::page_of(&viewer.address, domains, lists::ROWS);
    let mut response = viewer.page("Onboarding", &Board { viewer: &viewer, surveys, domains, pager })?;
    response.headers_mut().extend(is_running.then_some((header::REFRESH, HeaderValue::from_static("3"))));
    Ok(response)
}

pub(super) async fn tables(viewer: Viewer) -> PageResult {
    let (address, skipped) = (&viewer.address, lists::skipped(&viewer.address, lists::ROWS));
    let [source, schema, domain, waits_for, q] =
        ["source", "schema", "domain", "waits_for", "q"].map(|name| address.query.filled(name));
    let next_step = NextStep::ALL.into_iter().find(|step| step.name() == address.get("next_step"));
    let paging = Paging { cursor: Some(skipped.min(usize::MAX / 2).to_string()), limit: Some(lists::ROWS as u64) };
    let (page, total) = viewer
        .app
        .bulk
        .ranked(&viewer.actor, &RankedFilter { source, schema, domain, next_step, waits_for, q }, &paging)
        .await?;
    let steps = NextStep::ALL.map(|step| (step.name(), step.label(), None));
    let ranked = Ranked {
        viewer: &viewer,
        filters: lists::filters(address, "next_step", "Next step", [("", "All", None)].into_iter().chain(steps)),
        badges: Badges::of(&viewer, page.items.iter().map(|row| row.table_fqn.clone()).collect()).await?,
        rows: page.items,
        pager: lists::pager(address, total, skipped, lists::ROWS),
    };
    viewer.page("Tables to certify", &ranked)
}

impl Board<'_> {
    /// The people that most of a domain's tables wait for.
    fn holders<'a>(&self, domain: &'a DomainProgress) -> Vec<(&'a str, u64)> {
        let mut people: Vec<_> = domain.waiting_for.iter().map(|(person, tables)| (person.as_str(), *tables)).collect();
        people.sort_by_key(|(_, tables)| std::cmp::Reverse(*tables));
        people.into_iter().take(MAX_PEOPLE).collect()
    }

    fn green(&self, domain: &DomainProgress) -> u64 {
        domain.steps.get(&NextStep::Done).copied().unwrap_or(0)
    }
}

impl Ranked<'_> {
    /// What narrows the list, other than the step and the search box.
    fn scope(&self) -> String {
        let labels =
            [("source", "in the source"), ("schema", "in the schema"), ("domain", "in"), ("waits_for", "waiting for")];
        let given = labels
            .into_iter()
            .filter_map(|(name, label)| Some(format!("{label} {}", self.viewer.address.query.filled(name)?)));
        given.collect::<Vec<_>>().join(", ")
    }

    fn has_draft(&self, row: &BoardRow) -> bool {
        row.progress.next_step == NextStep::Contract
            && row.survey.as_ref().is_some_and(|finding| finding.state == State::Drafted)
    }

    fn usage(&self, row: &BoardRow) -> Vec<String> {
        let Some(finding) = &row.survey else { return Vec::new() };
        let counts = [
            finding.rows.map(|rows| words::counted(rows, "row")),
            finding.reads.map(|reads| words::counted(reads, "read")),
            (finding.downstream > 0).then(|| format!("{} downstream", words::grouped(finding.downstream))),
            (finding.referrers > 0).then(|| format!("referred to by {}", words::grouped(finding.referrers))),
        ];
        counts.into_iter().flatten().collect()
    }
}
