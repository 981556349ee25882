//! `/governance/search`, and `/ai-assistant`, which answers a question from the same search.

use askama::Template;
use hallmark_contract::Outcome;
use hallmark_governance::BadgeState;
use hallmark_measure::words;
use hallmark_service::{Card, Hit, Matching, Place};

use super::Badges;
use crate::portal::Shown;
use crate::portal::parts::{Markup, badge, count, empty, icon, lists, sentence, table_link};
use crate::portal::viewer::Viewer;

const HITS: usize = 25;
const ANSWERS: usize = 6;
const MOST_SUGGESTED: usize = 3;

#[derive(Template)]
#[template(path = "pages/search.html")]
struct Search<'a> {
    viewer: &'a Viewer,
    total: usize,
    hits: Vec<Hit>,
    pager: Markup,
}

#[derive(Template)]
#[template(path = "pages/assistant.html")]
struct Assistant<'a> {
    viewer: &'a Viewer,
    question: &'a str,
    hits: Vec<Hit>,
    /// Those of the tables that replace any of the hits.
    replacements: Badges,
    suggestions: Vec<String>,
}

pub(super) async fn page(viewer: Viewer) -> Shown {
    let (address, skip) = (&viewer.address, lists::skipped(&viewer.address, HITS));
    let (total, hits) = viewer
        .app
        .search(address.get("q"), Matching::EveryWord, address.query.is_on("certified"), (skip, HITS))
        .await?;
    viewer.page(
        "Search",
        &Search { viewer: &viewer, total, hits, pager: lists::pager(address, total, skip.min(total), HITS) },
    )
}

pub(super) async fn assistant(viewer: Viewer) -> Shown {
    let question = viewer.address.get("q").trim();
    let (_, hits) = viewer.app.search(question, Matching::BestOfQuestion, false, (0, ANSWERS)).await?;
    let mut suggestions = Vec::new();
    if question.is_empty() {
        let cards = viewer.app.cards().await?;
        let green = cards.iter().filter(|card| card.rank() == 0).take(MOST_SUGGESTED);
        suggestions.extend(
            green.map(|card| format!("Which table should I use for {}?", card.dataset.fqn.table.replace('_', " "))),
        );
    }
    let replacements = Badges::of(&viewer, hits.iter().filter_map(|hit| replacement(&hit.card)).collect()).await?;
    viewer.page("Assistant", &Assistant { viewer: &viewer, question, hits, replacements, suggestions })
}

fn replacement(card: &Card) -> Option<String> {
    card.dataset.certification.as_ref()?.replaced_by.as_ref().map(ToString::to_string)
}

/// Where the words of a search were found.
fn found_in(hit: &Hit) -> String {
    let mut places: Vec<_> = hit.matches.iter().map(|(_, place)| *place).collect();
    places.sort();
    places.dedup();
    let of_place = |place: Place| {
        let found = hit.matches.iter().filter(|(_, own)| *own == place).map(|(word, _)| format!("“{word}”"));
        let place = match place {
            Place::Name => "its name",
            Place::Tag => "its tags",
            Place::Schema => "its source or schema",
            Place::Column => "a column's name",
            Place::Description => "its description or purpose",
            Place::Notes => "its certification's notes",
            Place::ColumnDescription => "a column's description",
        };
        format!("{} in {place}", words::listed(found))
    };
    places.into_iter().map(of_place).collect::<Vec<_>>().join("; ")
}

impl Assistant<'_> {
    /// What the first hit is worth.
    fn verdict(card: &Card) -> &'static str {
        match card.badge.state {
            BadgeState::Certified if card.badge.measured => "Use this one. It is certified, and passes its checks now.",
            BadgeState::Certified => "This one is signed off, but nothing about it has been measured.",
            BadgeState::AtRisk => "No table with a green badge fits. This one is certified, but at risk now.",
            BadgeState::Deprecated | BadgeState::Revoked => "Only tables that should no longer be used fit.",
            _ => "No certified table fits. This is the nearest, and nobody has vouched for it.",
        }
    }

    fn reasons(&self, hit: &Hit) -> Vec<String> {
        let (card, newest) = (&hit.card, hit.card.dataset.certification.as_ref());
        let approval = card.dataset.certified().and_then(|own| {
            Some(format!(
                "{} approved it on {}, under `{}`",
                own.certified_by.as_ref()?,
                self.viewer.on(&own.certified_at?),
                card.badge.policy
            ))
        });
        let run = match card.checked {
            Some((at, Outcome::Error)) => format!("it could not be measured at {}", self.viewer.at(&at)),
            Some((at, outcome)) => format!("its checks {} at {}", outcome.name(), self.viewer.at(&at)),
            None => "it has never been measured".to_owned(),
        };
        let ended = newest
            .filter(|own| own.status.has_ended())
            .and_then(|own| Some(format!("it was {}: {}", own.status.name(), own.reason.as_ref()?)));
        let given = card.dataset.live().and_then(|own| own.terms.known_limitations.as_ref());
        let limitations = given
            .or(card.outline.as_ref().and_then(|own| own.limitations.as_ref()))
            .map(|text| format!("known limitations: {text}"));
        let causes = badge::causes(card).into_iter().map(str::to_owned);
        [format!("it has {}", found_in(hit))]
            .into_iter()
            .chain(ended)
            .chain(causes)
            .chain(approval)
            .chain([run])
            .chain(limitations)
            .collect()
    }
}
