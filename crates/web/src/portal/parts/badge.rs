//! Labels, icons and colours of badges and stages.

use askama::Template;
use hallmark_governance::{Badge, BadgeState, Certification, Pillar, Reason, ReasonCode, Stage};
use hallmark_service::{DatasetSummary, Detail};

use super::{Markup, capitalised, icon, unique};
use crate::{Picture, Tone};

pub struct BadgeStyle {
    pub icon: &'static str,
    pub tone: &'static str,
    pub label: String,
    /// What it means for someone who would use the table.
    pub meaning: &'static str,
    pub state: BadgeState,
    causes: Vec<&'static str>,
}

#[derive(Template)]
#[template(path = "parts/badge.html")]
struct Pill<'a> {
    style: &'a BadgeStyle,
    /// `None` for a superseded certification.
    table: Option<&'a str>,
}

impl BadgeStyle {
    pub fn of(badge: &Badge, stage: Stage) -> Self {
        let style = Self::of_state(badge.state, badge.measured);
        let (label, meaning) = match (badge.state, stage) {
            (BadgeState::Certified, _) if badge.imported => (
                "Imported, not measured",
                "It was certified in another system. Nothing has been measured or reviewed here.",
            ),
            (BadgeState::Certified, _) if badge.measured && badge.reported_by.is_some() => (
                "Certified, as reported",
                "A person approved it, and its own pipeline reports that it passes. The server cannot measure it.",
            ),
            _ if badge.is_green() && badge.changed == Some(true) => (
                style.label.as_str(),
                "A person approved it, and it passed its checks. Its latest changes have not been checked.",
            ),
            (_, Stage::Recommended) => {
                (style.label.as_str(), "It is not certified now. Check it yourself until its owner has decided.")
            }
            _ => (style.label.as_str(), style.meaning),
        };
        Self { label: label.to_owned(), meaning, causes: badge.reasons.iter().map(cause).collect(), ..style }
    }

    pub fn of_summary(summary: &DatasetSummary) -> Self {
        Self::of(&summary.badge, summary.stage).unless_renamed(&summary.dataset)
    }

    pub fn of_detail(detail: &Detail) -> Self {
        Self::of(&detail.standing.badge, detail.standing.stage).unless_renamed(&detail.facts.dataset)
    }

    fn unless_renamed(self, dataset: &hallmark_governance::Dataset) -> Self {
        let meaning = if dataset.renamed_to.is_some() { "It was renamed. Use its new name." } else { self.meaning };
        Self { meaning, ..self }
    }

    pub fn of_earlier(certification: &Certification) -> Self {
        Self {
            meaning: "This certification has ended. The table has a newer one.",
            ..Self::of_state(certification.status.into(), false)
        }
    }

    /// Why it is at risk, if it is, and the last sentence of its meaning, which says whether to use it.
    pub fn advice(&self) -> String {
        let (mut causes, last) = (self.causes.clone(), self.meaning.rsplit(". ").next().unwrap_or_default());
        causes.dedup();
        causes.iter().map(|cause| format!("{cause}. ")).collect::<String>() + last
    }

    pub fn emblem(&self) -> Markup {
        Markup(format!(
            r#"<span class="emblem {}" role="img" aria-label="{}">{}</span>"#,
            self.tone,
            self.label,
            icon(self.icon)
        ))
    }

    pub fn pill(&self, table: Option<&str>) -> Markup {
        Markup::of(Pill { style: self, table })
    }

    fn of_state(state: BadgeState, is_measured: bool) -> Self {
        let (words, tone) = Picture::words(state, is_measured);
        let (icon, meaning) = match state {
            BadgeState::Certified if tone == Tone::Green => {
                ("seal", "A person approved it, and it passes its checks now. You can rely on it.")
            }
            BadgeState::Certified => (
                "pen",
                "A person signed it off, but no check stands behind that. Check it yourself before you rely on it.",
            ),
            BadgeState::AtRisk => {
                ("alert", "It was approved, but something has gone wrong since. Do not rely on it for now.")
            }
            BadgeState::PendingReview => {
                ("clock", "Nobody has approved it yet. Check it yourself before you rely on it.")
            }
            BadgeState::Draft => {
                ("draft", "It is not approved, and no request is waiting. Check it yourself before you rely on it.")
            }
            BadgeState::Deprecated => ("archive", "It is being retired. Build nothing new on it."),
            BadgeState::Revoked => ("cross", "Its owner has withdrawn its certification. Stop relying on it."),
            BadgeState::Uncertified => ("dash", "Nobody has vouched for it. Check it yourself before you rely on it."),
        };
        let tone = if state == BadgeState::PendingReview { "violet" } else { tone.name() };
        Self { icon, tone, label: capitalised(words), meaning, state, causes: Vec::new() }
    }
}

pub fn pill(summary: &DatasetSummary) -> Markup {
    BadgeStyle::of_summary(summary).pill(Some(&summary.name))
}

/// A reason in a few words.
pub fn cause(reason: &Reason) -> &'static str {
    reason.code.summary()
}

/// A reason's message, without the words that [`cause`] has said.
pub fn detail(reason: &Reason) -> &str {
    let repeats = [
        "a review is open: ",
        "in the latest run, a check failed: ",
        "it could not be measured: ",
        "the latest run could not measure it: ",
    ];
    repeats.into_iter().find_map(|words| reason.message.strip_prefix(words)).unwrap_or(&reason.message)
}

pub fn has_run_error(badge: &Badge) -> bool {
    badge.reasons.iter().any(|reason| matches!(reason.code, ReasonCode::RunError | ReasonCode::LoadFailing))
}

/// A badge's reasons. A lapsed SLA gets the short form, since the minutes in its cached message would be stale.
pub fn causes(summary: &DatasetSummary) -> Vec<&str> {
    summary
        .badge
        .reasons
        .iter()
        .map(|reason| if reason.code == ReasonCode::SlaLapsed { cause(reason) } else { &reason.message })
        .collect()
}

/// The stage `certified` has another name here, since a table in it may be at risk.
pub fn stage_name(stage: &Stage) -> &'static str {
    match stage {
        Stage::Certified => "Approved",
        Stage::Recommended => "Awaiting decision",
        Stage::Validated => "Validated",
        Stage::Raw => "Raw",
    }
}

/// The name of a table's stage, and what that means for it.
pub fn stage(stage: &Stage, dataset: &hallmark_governance::Dataset) -> (&'static str, &'static str) {
    let meaning = match stage {
        Stage::Certified => "Its approval stands. Its badge says whether to use it now.",
        Stage::Recommended if dataset.live().is_some_and(|cert| cert.downgraded) => {
            "It lost its certification, and waits for a new decision."
        }
        Stage::Recommended => "Its steward recommends it, and its owner has yet to decide.",
        Stage::Validated => "Its latest run passed, but nobody has approved it.",
        Stage::Raw if dataset.contract.is_none() => {
            return ("Not assessed", "It has no contract, so nothing is checked.");
        }
        Stage::Raw => "It has no approval, and no passing run that counts.",
    };
    (stage_name(stage), meaning)
}

/// A pillar's icon and tone.
pub fn pillar(pillar: &Pillar) -> (Markup, &'static str) {
    match pillar {
        Pillar::Met => (icon("tick"), "green"),
        Pillar::NotMet => (icon("cross"), "red"),
        Pillar::NotMeasured => (icon("dash"), "grey"),
    }
}
