//! How states and messages appear on a page.

use hallmark_governance::{BadgeState, Pillar, Stage};
use hallmark_service::CertificationView;

use crate::{Picture, Tone};

/// A certification's status, as its icon and its pill.
pub(super) struct Look {
    pub icon: &'static str,
    pub tone: &'static str,
    pub label: String,
}

impl Look {
    pub fn of(view: &CertificationView) -> Self {
        let (state, is_measured) = view
            .badge
            .as_ref()
            .map_or((view.certification.status.into(), false), |badge| (badge.state, badge.measured));
        let (words, tone) = Picture::words(state, is_measured);
        let (icon, tone) = match state {
            BadgeState::Certified if is_measured => ("seal", tone.name()),
            BadgeState::Certified => ("pen", Tone::Blue.name()),
            BadgeState::AtRisk => ("alert", tone.name()),
            BadgeState::PendingReview => ("clock", "violet"),
            BadgeState::Deprecated => ("archive", tone.name()),
            BadgeState::Revoked => ("cross", tone.name()),
            BadgeState::Draft | BadgeState::Uncertified => ("draft", tone.name()),
        };
        let words = match &view.badge {
            Some(badge) if badge.imported && state == BadgeState::Certified => "imported, not measured",
            Some(badge) if badge.reported_by.is_some() && state == BadgeState::Certified && is_measured => {
                "certified, as reported"
            }
            _ if view.stage == Some(Stage::Recommended) => "recommended",
            _ => words,
        };
        Self { icon, tone, label: capitalised(words) }
    }
}

/// A pillar's icon and tone.
pub(super) fn pillar(pillar: &Pillar) -> (&'static str, &'static str) {
    match pillar {
        Pillar::Met => ("tick", "green"),
        Pillar::NotMet => ("cross", "red"),
        Pillar::NotMeasured => ("dash", "grey"),
    }
}

/// A message as a sentence.
pub(super) fn sentence(text: impl AsRef<str>) -> String {
    let text = text.as_ref();
    // A name keeps its own letter case.
    let starts_with_name = text.split(' ').next().is_some_and(|word| word.contains(['.', '_', '@']));
    (if starts_with_name { text.to_owned() } else { capitalised(text) })
        + if text.ends_with(['.', '?']) { "" } else { "." }
}

pub(super) fn capitalised(text: impl AsRef<str>) -> String {
    let mut chars = text.as_ref().chars();
    chars.next().into_iter().flat_map(char::to_uppercase).chain(chars).collect::<String>()
}
