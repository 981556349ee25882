//! A mark: a badge in words, as a catalog shows it.

use hallmark_governance::TrustLevel;
use hallmark_text::words;

use crate::Listing;

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Mark {
    pub trust: TrustLevel,
    /// The badge and its reasons, such as `at risk: its checks fail`.
    pub headline: String,
    details: Vec<String>,
    link: Option<String>,
}

/// Orders badges from best to worst. A known fault is worse than no certificate.
pub fn severity(trust: TrustLevel) -> u8 {
    match trust {
        TrustLevel::Certified => 0,
        TrustLevel::SignedOff => 1,
        TrustLevel::Recommended => 2,
        TrustLevel::Uncertified => 3,
        TrustLevel::AtRisk => 4,
        TrustLevel::Deprecated => 5,
        TrustLevel::Revoked => 6,
    }
}

impl Mark {
    pub fn of_table(listing: &Listing) -> Self {
        let mut reasons: Vec<_> = listing.reasons.iter().map(|code| code.summary().to_lowercase()).collect();
        reasons.dedup();
        let headline = match listing.trust {
            TrustLevel::SignedOff => "signed off, not measured".to_owned(),
            TrustLevel::AtRisk => format!("at risk: {}", reasons.join(", ")),
            other => other.to_string(),
        };
        let day = listing.approved_on.map(|day| format!(" on {day}")).unwrap_or_default();
        let details = [
            listing.approved_by.as_ref().map(|approver| format!("approved by {approver}{day}")),
            listing.review_due.map(|day| format!("review due {day}")),
            listing.replaced_by.as_ref().map(|other| format!("use {other} instead")),
            listing.dataset.owner.as_ref().map(|owner| format!("owner {owner}")),
        ];
        let details = details.into_iter().flatten().collect();
        Self { trust: listing.trust, headline, details, link: listing.link.clone() }
    }

    /// The worst mark of the tables that something reads, by their names. A table with no mark is uncertified.
    pub fn of_reader(tables: &[(String, Option<Self>)], link: Option<String>) -> Option<Self> {
        let trust = |mark: &Option<Self>| mark.as_ref().map_or(TrustLevel::Uncertified, |mark| mark.trust);
        let (name, worst) = tables.iter().max_by_key(|(_, mark)| severity(trust(mark)))?;
        let Self { trust, headline, .. } = worst.clone()?;
        let detail = match tables.len() as u64 {
            1 => format!("it reads {name}"),
            count if trust == TrustLevel::Certified => format!("all its {} are", words::counted(count, "table")),
            count => format!("of its {}, the worst is {name}", words::counted(count, "table")),
        };
        Some(Self { trust, headline, details: vec![detail], link })
    }

    pub fn is_green(&self) -> bool {
        self.trust == TrustLevel::Certified
    }

    /// Whether it tells people not to rely on the data.
    pub fn warns(&self) -> bool {
        severity(self.trust) >= severity(TrustLevel::AtRisk)
    }

    /// One line, without the characters that could end a note, or make a link or a tag in Markdown.
    pub(crate) fn text(&self) -> String {
        let parts: Vec<_> = [&self.headline].into_iter().chain(&self.details).chain(&self.link).cloned().collect();
        parts.join("; ").replace(|c: char| c.is_control() || "[]<>".contains(c), " ")
    }

    /// Leaves out the details, and then the link, until it has at most this many characters.
    pub(crate) fn text_within(&self, characters: usize) -> String {
        let short = Self { details: Vec::new(), ..self.clone() };
        let mut texts = [self.text(), short.text()].into_iter();
        let cut = || self.headline.chars().take(characters).collect();
        texts.find(|text| text.chars().count() <= characters).unwrap_or_else(cut)
    }
}
