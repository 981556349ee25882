//! Renders a table's three pillars (quality, freshness and lineage) and its checklist.

use askama::Template;
use hallmark_governance::{Action, Checklist, Part, PartStanding, Pillar, PillarScore, Unmet};
use hallmark_service::Detail;
use hallmark_text::words;

use super::terms::{self, Term};
use super::{Markup, badge, icon, label, remedies, sentence};

#[derive(Template)]
#[template(path = "parts/pillars.html")]
struct Pillars {
    pillars: [(&'static str, Pillar, PillarScore, Term); 3],
}

#[derive(Template)]
#[template(path = "parts/checklist.html")]
struct ChecklistView<'a> {
    table: &'a str,
    checklist: Checklist,
    today: chrono::NaiveDate,
    /// Whether the viewer could follow a remedy's link.
    has_links: bool,
    is_measurable: bool,
}

pub fn pillars(detail: &Detail) -> Markup {
    let (states, score) = (detail.standing.badge.pillars, detail.facts.score(detail.moment));
    Markup::of(Pillars {
        pillars: [
            ("Quality", states.quality, score.quality, terms::QUALITY),
            ("Freshness", states.freshness, score.freshness, terms::FRESHNESS),
            ("Lineage", states.lineage, score.lineage, terms::LINEAGE),
        ],
    })
}

pub fn checklist(detail: &Detail) -> Markup {
    let (checklist, today) = (detail.facts.checklist(detail.moment), detail.moment.today());
    Markup::of(ChecklistView {
        table: &detail.view.fqn,
        checklist,
        today,
        has_links: detail.actions.contains(&Action::WriteContract),
        is_measurable: detail.facts.is_measurable(),
    })
}

impl ChecklistView<'_> {
    /// What a checklist part requires.
    fn asks(&self, item: &PartStanding) -> String {
        match item.part {
            Part::Quality if !item.required => "Every check passed".to_owned(),
            Part::Quality => {
                let rate = self
                    .checklist
                    .success_rate
                    .map(|rate| format!("; {} of the past 30 days' cycles passed", words::percent(rate)));
                format!("Its rules keep passing{}", rate.unwrap_or_default())
            }
            Part::Freshness => "An SLA is declared and met".to_owned(),
            Part::Lineage => "Its columns are traced to their origins".to_owned(),
            Part::Documentation => "Its purpose, columns, pipeline and limitations are described".to_owned(),
            Part::Ownership => "It has an owner and a steward".to_owned(),
            Part::Classification => "Every column is classified".to_owned(),
        }
    }

    /// The parts that the policy asks for, each with what it lacks for approval. Any policy asks for a current pass.
    fn asked(&self) -> Vec<(&PartStanding, Vec<&Unmet>)> {
        let lacks = |part: Part| self.checklist.unmet.iter().filter(|unmet| unmet.part == part).collect::<Vec<_>>();
        let all = self.checklist.parts.iter().map(|item| (item, lacks(item.part)));
        all.filter(|(item, _)| item.required || (item.part == Part::Quality && self.is_measurable)).collect()
    }
}
