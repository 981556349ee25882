//! `/datasets/{fqn}` and `/runs/{id}`: the detail pages of a table and of a run.

use askama::Template;
use hallmark_contract::{Check, ColumnOutline, Outcome, Report, RuleAbout};
use hallmark_governance::{Action, BadgeState, Certification, NextStep, PillarScore, RunSummary, Score, Stage, Status};
use hallmark_lineage::ColumnPath;
use hallmark_service::{ConsumerView, Detail, Feedback, Paging, RunView, Surroundings};
use hallmark_text::{names, words};

use super::{Badges, changes, query};
use crate::portal::PageResult;
use crate::portal::address::link;
use crate::portal::parts::badge::{self, BadgeStyle};
use crate::portal::parts::offers::{self, ActionLink};
use crate::portal::parts::{
    Markup, charts, checks, contract_path, entries, evidence, icon, label, lineage, prose, remedies, segment, sentence,
    table_link, table_path, terms,
};
use crate::portal::viewer::Viewer;

const MAX_CHECKS: usize = 150;
const MAX_LISTED: usize = 8;
const MAX_COLUMNS: usize = 1000;

#[derive(Template)]
#[template(path = "pages/dataset.html")]
struct Dataset<'a> {
    viewer: &'a Viewer,
    table: &'a Detail,
    path: String,
    style: BadgeStyle,
    score: Score,
    offers: Vec<ActionLink>,
    run: Option<RunView>,
    reports: Vec<Report>,
    rules: std::collections::BTreeMap<String, RuleAbout>,
    /// If it is gone, the tables that it may have become.
    twins: Vec<String>,
    runs: Vec<RunSummary>,
    around: Surroundings,
    history: Markup,
    has_history: bool,
    feedback: Vec<Feedback>,
    consumers: Vec<ConsumerView>,
    others: Badges,
    /// For an amber table, the green ones that can stand in for it.
    substitutes: Vec<std::sync::Arc<hallmark_service::DatasetSummary>>,
}

#[derive(Template)]
#[template(path = "pages/run.html")]
struct Run<'a> {
    viewer: &'a Viewer,
    table: Detail,
    run: RunView,
    rules: std::collections::BTreeMap<String, RuleAbout>,
}

/// A column, with its stored type, its description in the contract and its lineage.
struct Column<'a> {
    name: &'a str,
    data_type: &'a str,
    outline: Option<&'a ColumnOutline>,
    path: &'a ColumnPath,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, name) = (&viewer.app, viewer.table().await?.view.fqn);
    // Load the lineage first: that may read the table's columns, and so change its coverage.
    let (around, table) = (app.lineage.surroundings(&name).await?, viewer.table().await?);
    let (few, dataset) = (Paging { cursor: None, limit: Some(MAX_LISTED as u64) }, &table.facts.dataset);
    let run = match &table.facts.evidence.latest {
        Some(run) => Some(app.runs.run(&viewer.actor, &run.id).await?),
        None => None,
    };
    let replacement = dataset.certification.iter().flat_map(|cert| &cert.replaced_by).map(ToString::to_string);
    let latest = app.exports.changes(Some(&name), &few).await?.items;
    let page = Dataset {
        viewer: &viewer,
        table: &table,
        path: table_path(&name),
        style: BadgeStyle::of_detail(&table),
        score: table.facts.score(table.moment),
        offers: offers::offers(&table.actions, dataset),
        run,
        reports: app.datasets.recent_reports(&viewer.actor, &table).await?,
        rules: app.datasets.about_rules(&viewer.actor, &table).await?,
        twins: app.renames.twins(&name).await?.tables.into_iter().take(3).collect(),
        runs: app.runs.runs(&name, &few).await?.items,
        around,
        history: changes::history(&viewer, &latest, false),
        has_history: !latest.is_empty(),
        feedback: app.datasets.feedback(Some(&name), None, &Paging::default()).await?.items,
        consumers: app.datasets.direct_consumers(&table).await?,
        others: Badges::of(&viewer, replacement.collect()).await?,
        substitutes: match table.standing.badge.state {
            BadgeState::AtRisk => app.search.alternatives(&viewer.actor, &dataset.fqn).await?,
            _ => Vec::new(),
        },
    };
    viewer.page(&name, &page)
}

pub(super) async fn run(viewer: Viewer) -> PageResult {
    let run = viewer.app.runs.run(&viewer.actor, &viewer.name).await?;
    let table = viewer.app.datasets.detail(&viewer.actor, &run.table_fqn, false).await?;
    // An earlier contract may have had another rule under the same id.
    let is_current =
        run.report.as_ref().is_some_and(|report| table.facts.dataset.rules() == Some(&report.rules_digest));
    let rules =
        if is_current { viewer.app.datasets.about_rules(&viewer.actor, &table).await? } else { Default::default() };
    viewer.page(&format!("Run of {}", run.table_fqn), &Run { viewer: &viewer, table, run, rules })
}

impl Dataset<'_> {
    fn may(&self, action: Action) -> bool {
        self.table.actions.contains(&action)
    }

    fn checks(&self, report: &Report) -> Markup {
        let gives_advice = self.viewer.actor.builds(&self.table.facts.dataset);
        let background =
            checks::Background { reports: &self.reports, rules: &self.rules, moment: self.table.moment, gives_advice };
        checks::list(report, Some(&background), MAX_CHECKS)
    }

    fn rename_path(&self, to: &str) -> String {
        link(&format!("{}/rename", self.path), [("to", to)])
    }

    /// The former name that has its latest certificate.
    fn certified_as(&self) -> Option<&String> {
        self.table
            .view
            .former_names
            .first()
            .filter(|_| self.table.facts.dataset.was_certified && self.with_certificate().is_none())
    }

    /// What a table that is neither green nor amber needs next, and from whom.
    fn way_to_green(&self) -> Option<String> {
        let Detail { facts, standing, moment, .. } = self.table;
        let progress = facts.progress(standing, *moment).filter(|_| standing.badge.state != BadgeState::AtRisk)?;
        let has_passed = facts.evidence.conclusive.as_ref().is_some_and(|run| run.outcome == Outcome::Passed);
        let (anyone, step) = match progress.next_step {
            NextStep::Done => return None,
            NextStep::Contract => ("an engineer", "write its contract"),
            NextStep::Checks => ("an engineer", "get its checks to pass"),
            NextStep::Checklist => ("an engineer", "meet its checklist"),
            NextStep::Request if facts.dataset.is_revoked => {
                ("an engineer", "fix what it was revoked for, and then ask for a new certification")
            }
            NextStep::Request => ("an engineer", "ask for its certification"),
            NextStep::Recommendation => ("a steward", "recommend it"),
            NextStep::Approval => ("a steward or an owner", "decide on it"),
            NextStep::Repair if has_passed => {
                let owner = facts.dataset.owner.as_deref().unwrap_or("an owner");
                return Some(format!(
                    "It has passed its checks since it was signed off. It turns green once {owner} renews it."
                ));
            }
            NextStep::Repair => ("an engineer", "get its checks to pass, and have it renewed"),
        };
        Some(format!("Next, {} must {step}.", progress.waits_for.as_deref().unwrap_or(anyone)))
    }

    /// What a green badge or a passing check does not cover, although a reader may take it to.
    fn caveats(&self) -> Vec<&'static str> {
        let (badge, run) = (&self.table.standing.badge, self.table.facts.evidence.conclusive.as_ref());
        if badge.state == BadgeState::Revoked && run.is_some_and(|run| run.outcome == Outcome::Passed) {
            return vec!["Its checks pass, but that does not show that what it was revoked for is fixed."];
        }
        let caveats = [
            (
                badge.pillars.lineage != hallmark_governance::Pillar::Met,
                "Where its columns come from is not fully traced. That is not among the checks behind its badge.",
            ),
            (
                run.is_some_and(|run| run.rows == Some(0)),
                "It has no rows. Its contract allows that; a `rowCount` rule would not.",
            ),
        ];
        caveats.into_iter().filter(|(holds, _)| *holds && badge.is_green()).map(|(_, caveat)| caveat).collect()
    }

    /// The next action towards certification.
    fn next_step(&self) -> Option<&ActionLink> {
        let (dataset, stage) = (&self.table.facts.dataset, self.table.standing.stage);
        let wanted = match dataset.status() {
            Some(Status::PendingReview) => Action::Review,
            Some(Status::Certified) if dataset.live().is_some_and(|cert| !cert.review.is_empty()) => Action::Renew,
            Some(Status::Certified)
                if !self.table.standing.badge.measured && self.table.facts.evidence.conclusive.is_some() =>
            {
                Action::Renew
            }
            Some(Status::Certified | Status::Deprecated) => return None,
            _ if dataset.contract.is_none() && self.table.facts.is_in_source => Action::WriteContract,
            _ if stage == Stage::Raw && self.may(Action::Run) && !dataset.is_revoked => return None,
            _ => Action::Request,
        };
        self.offers.iter().find(|offer| offer.action == wanted)
    }

    fn people(&self) -> [(&'static str, terms::Term, &Option<String>); 2] {
        [("Owner", terms::OWNER, &self.table.view.owner), ("Steward", terms::STEWARD, &self.table.view.steward)]
    }

    fn scores(&self) -> [(&'static str, &PillarScore); 3] {
        [("Quality", &self.score.quality), ("Freshness", &self.score.freshness), ("Lineage", &self.score.lineage)]
    }

    fn with_certificate(&self) -> Option<&Certification> {
        self.table.facts.dataset.certification.as_ref().filter(|cert| cert.certificate.is_some())
    }

    fn limitations(&self) -> Vec<&String> {
        let facts = &self.table.facts;
        let given = facts.dataset.live().and_then(|cert| cert.terms.known_limitations.as_ref());
        let mut all: Vec<_> =
            given.into_iter().chain(facts.outline.iter().flat_map(|outline| &outline.limitations)).collect();
        all.dedup();
        all
    }

    fn columns(&self) -> Vec<Column<'_>> {
        let facts = &self.table.facts;
        let stored = facts.evidence.conclusive.iter().flat_map(|run| &run.columns);
        let types: std::collections::HashMap<_, _> =
            stored.map(|column| (names::fold(&column.name), column.data_type.as_str())).collect();
        let described = facts.outline.iter().flat_map(|outline| &outline.columns);
        let outlines: std::collections::HashMap<_, _> =
            described.map(|column| (names::fold(&column.stored), column)).collect();
        let paths = self.around.lineage.columns.iter().take(MAX_COLUMNS);
        let column = |path| {
            let ColumnPath { column: name, .. }: &ColumnPath = path;
            let outline = outlines.get(&names::fold(name)).copied();
            let known = self.around.types.get(&names::fold(name)).map(String::as_str);
            let data_type = types
                .get(&names::fold(name))
                .copied()
                .or(known)
                .filter(|name| *name != "untyped")
                .or(outline.and_then(|column| column.logical).map(|kind| kind.name()));
            Column { name, data_type: data_type.unwrap_or_default(), outline, path }
        };
        paths.map(column).collect()
    }

    /// Groups the lineage gaps by cause. Each group has its first gap and the names of the affected columns.
    fn gaps(&self) -> Vec<(&hallmark_service::Gap, String)> {
        let all = &self.around.lineage.gaps;
        let same = |left: &hallmark_service::Gap, right: &hallmark_service::Gap| {
            (&left.hop.dataset, &left.hop.job, left.code) == (&right.hop.dataset, &right.hop.job, right.code)
        };
        let firsts = all
            .iter()
            .enumerate()
            .filter(|(place, gap)| !all[..*place].iter().any(|other| same(gap, other)))
            .take(MAX_LISTED);
        firsts
            .map(|(_, gap)| (gap, words::quoted(all.iter().filter(|other| same(gap, other)).map(|gap| &gap.column))))
            .collect()
    }

    /// The badge as Markdown, as HTML and through shields.io, each leading to this page.
    fn embeds(&self) -> [(&'static str, String); 3] {
        let (picture, page) = (
            format!("{}{}", self.viewer.site, self.table.view.badge_url),
            format!("{}{}", self.viewer.site, self.path),
        );
        let endpoint = picture.replace(".svg?", ".json?format=shields&");
        let shield = link("https://img.shields.io/endpoint", [("url", endpoint.as_str())]);
        [
            ("Markdown", format!("[![Hallmark badge]({picture})]({page})")),
            ("HTML", format!(r#"<a href="{page}"><img src="{picture}" alt="Hallmark badge"></a>"#)),
            ("Markdown, through shields.io", format!("[![Hallmark badge]({shield})]({page})")),
        ]
    }

    /// The URL of a form that returns to this page.
    fn form(&self, path: &str, key: &str, value: &str) -> String {
        link(path, [(key, value), ("back", self.path.as_str())])
    }
}

impl Run<'_> {
    fn checks(&self, report: &Report) -> Markup {
        let background =
            checks::Background { reports: &[], rules: &self.rules, moment: self.table.moment, gives_advice: true };
        checks::list(report, Some(&background), usize::MAX)
    }
    fn may_dismiss(&self, report: &Report) -> bool {
        let is_alarm = report.outcome == Outcome::Failed || report.checks.iter().any(Check::is_anomalous);
        is_alarm
            && self.viewer.actor.reviews(&self.table.facts.dataset)
            && !self.table.facts.dataset.is_dismissed(&self.run.id)
    }
}
