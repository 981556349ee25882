//! `/ai-assistant`: a GET answers from search, and a POST asks the model if one is configured.

use askama::Template;
use hallmark_contract::Outcome;
use hallmark_governance::BadgeState;
use hallmark_service::{AnswerView, DatasetSummary, Hit, MAX_OFFERED, Matching, Question};

use super::Badges;
use super::search::found_in;
use crate::portal::PageResult;
use crate::portal::parts::{badge, checks, count, empty, icon, prose, sentence, table_link};
use crate::portal::viewer::{Submitter, Viewer};

const MAX_SUGGESTED: usize = 3;

#[derive(Template)]
#[template(path = "pages/assistant.html")]
struct Assistant<'a> {
    viewer: &'a Viewer,
    question: &'a str,
    answer: Option<AnswerView>,
    /// Empty if the model has answered.
    hits: Vec<Hit>,
    /// Badges of the answer's tables and of their replacements.
    badges: Badges,
    suggestions: Vec<String>,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    show(&viewer, None).await
}

/// Asks the model. Its queries are recorded and may cost money, so this needs a POST and not just a link.
pub(super) async fn ask(Submitter(viewer): Submitter) -> PageResult {
    let Some(question) = viewer.input.filled("q") else { return show(&viewer, None).await };
    show(&viewer, Some(viewer.app.assistant.assist(&viewer.actor, Question { question }).await?)).await
}

async fn show(viewer: &Viewer, answer: Option<AnswerView>) -> PageResult {
    let (question, mut hits, mut suggestions) = (viewer.input.get("q").trim(), Vec::new(), Vec::new());
    if question.is_empty() {
        let summaries = viewer.app.search.summaries().await?;
        let green = summaries.iter().filter(|summary| summary.is_green()).take(MAX_SUGGESTED);
        suggestions.extend(
            green.map(|summary| {
                format!("Which table should I use for {}?", summary.dataset.fqn.table.replace('_', " "))
            }),
        );
    } else if answer.as_ref().is_none_or(|answer| answer.model.is_none()) {
        (_, hits) = viewer.app.search.search(question, Matching::BestOfQuestion, false, (0, MAX_OFFERED)).await?;
    }
    let mentioned =
        answer.iter().flat_map(|view| &view.tables).flat_map(|hit| hit.replaced_by.iter().chain([&hit.table]));
    let names = mentioned.map(|table| table.fqn.clone()).chain(hits.iter().filter_map(|hit| replacement(&hit.summary)));
    let badges = Badges::of(viewer, names.collect()).await?;
    viewer.page("Assistant", &Assistant { viewer, question, answer, hits, badges, suggestions })
}

fn replacement(summary: &DatasetSummary) -> Option<String> {
    summary.replacement().map(ToString::to_string)
}

impl Assistant<'_> {
    fn is_answered_by_model(&self) -> bool {
        self.answer.as_ref().is_some_and(|answer| answer.model.is_some())
    }

    /// Grey where the table's colour would answer another question than the one that was asked.
    fn tone(&self, hit: &Hit, style: &badge::BadgeStyle) -> &'static str {
        let is_among_named = self.hits.iter().filter(|hit| hit.is_asked_about).count() > 1;
        if is_among_named || !(hit.is_asked_about || hit.missing.is_empty()) { "grey" } else { style.tone }
    }

    /// A sentence on whether the first hit can be trusted.
    fn verdict(&self, Hit { summary, is_asked_about, missing, .. }: &Hit) -> &'static str {
        match summary.badge.state {
            _ if self.hits.iter().filter(|hit| hit.is_asked_about).count() > 1 => {
                "You named several tables. Each has its own badge."
            }
            _ if !is_asked_about && !missing.is_empty() => "No table fits all of that. This is the nearest.",
            _ if *is_asked_about && !summary.is_green() => "The table that you named has no green badge.",
            BadgeState::Certified if summary.badge.measured => {
                "Use this one. It is certified, and passes its checks now."
            }
            BadgeState::Certified => "This one is signed off, but nothing about it has been measured.",
            BadgeState::AtRisk => "No table with a green badge fits. This one is certified, but at risk now.",
            BadgeState::Deprecated | BadgeState::Revoked => "Only tables that should no longer be used fit.",
            _ => "No certified table fits. This is the nearest, and nobody has vouched for it.",
        }
    }

    fn reasons(&self, hit: &Hit) -> Vec<String> {
        let (summary, newest) = (&hit.summary, hit.summary.dataset.certification.as_ref());
        let approval = summary.dataset.certified().and_then(|cert| {
            Some(format!(
                "{} approved it on {}, under `{}`",
                cert.certified_by.as_ref()?,
                self.viewer.on(&cert.certified_at?),
                summary.badge.policy
            ))
        });
        let run = match summary.checked {
            Some((at, Outcome::Error)) => format!("it could not be measured at {}", self.viewer.at(&at)),
            Some((at, outcome)) => format!("its checks {} at {}", outcome.name(), self.viewer.at(&at)),
            None => "it has never been measured".to_owned(),
        };
        let ended = newest
            .filter(|cert| cert.status.has_ended())
            .and_then(|cert| Some(format!("it was {}: {}", cert.status.name(), cert.reason.as_ref()?)));
        let given = summary.dataset.live().and_then(|cert| cert.terms.known_limitations.as_ref());
        let limitations = given
            .or(summary.outline.as_ref().and_then(|outline| outline.limitations.as_ref()))
            .map(|text| format!("known limitations: {text}"));
        let causes = badge::causes(summary).into_iter().map(str::to_owned);
        (!hit.is_asked_about)
            .then(|| format!("it has {}", found_in(hit)))
            .into_iter()
            .chain(
                (!hit.is_asked_about && !hit.missing.is_empty())
                    .then(|| format!("it does not mention {}", hallmark_text::words::quoted(&hit.missing))),
            )
            .chain(ended)
            .chain(causes)
            .chain(approval)
            .chain([run])
            .chain(limitations)
            .collect()
    }
}
