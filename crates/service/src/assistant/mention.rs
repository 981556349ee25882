//! A mention: the description of a table that an assistant gets, always with its badge and advice on using it.

use std::sync::Arc;

use hallmark_governance::{Actor, Badge, BadgeState, Fqn, Stage};
use serde::Serialize;
use utoipa::ToSchema;

use crate::Result;
use crate::assistant::AssistantService;
use crate::search::summary::DatasetSummary;

/// How far replacements of replacements are followed.
const MAX_HOPS: usize = 10;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Mention {
    #[serde(flatten)]
    pub table: Badged,
    pub description: Option<String>,
    /// For a deprecated or revoked table, its replacement. If that was replaced too, the chain is followed.
    pub replaced_by: Option<Badged>,
    /// Green tables with all of its columns, if the table is at risk, deprecated or revoked with no green replacement.
    pub alternatives: Vec<Badged>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Badged {
    pub fqn: String,
    pub stage: Stage,
    pub badge: Badge,
    /// Whether the table is certified on measured evidence, and is not at risk.
    pub green: bool,
    /// What the table's badge means, in a sentence.
    pub advice: String,
    /// Whether the caller may query the table's rows in Hallmark.
    pub may_query: bool,
}

impl AssistantService {
    pub(crate) async fn mention(&self, actor: &Actor, summary: &Arc<DatasetSummary>) -> Result<Mention> {
        let mut last = summary.clone();
        for _ in 0..MAX_HOPS {
            let Some(next) = last.replacement().filter(|next| next.key() != summary.key) else { break };
            last = self.search.summary_of(next).await?;
        }
        let replaced_by = (last.key != summary.key).then(|| self.badged(actor, &last));
        let is_troubled =
            summary.dataset.is_revoked || matches!(summary.badge.state, BadgeState::AtRisk | BadgeState::Deprecated);
        let others = match is_troubled && !last.is_green() {
            true => self.search.alternatives(actor, &summary.dataset.fqn).await?,
            false => Vec::new(),
        };
        let mut table = self.badged(actor, summary);
        table.advice.extend(replaced_by.as_ref().map(|other| match other.green {
            true => format!(" It is replaced by {}.", other.fqn),
            false => format!(" It is replaced by {}, but {}", other.fqn, other.advice),
        }));
        Ok(Mention {
            table,
            description: summary.description.clone(),
            replaced_by,
            alternatives: others.iter().map(|other| self.badged(actor, other)).collect(),
        })
    }

    /// One mention for each distinct table.
    pub(crate) async fn mentions(&self, actor: &Actor, tables: Vec<Fqn>) -> Result<Vec<Mention>> {
        let mut all: Vec<Mention> = Vec::new();
        for fqn in tables {
            let summary = self.search.summary_of(&fqn).await?;
            if all.iter().all(|known| known.table.fqn != summary.name) {
                all.push(self.mention(actor, &summary).await?);
            }
        }
        Ok(all)
    }

    pub(crate) fn badged(&self, actor: &Actor, summary: &DatasetSummary) -> Badged {
        Badged {
            fqn: summary.name.clone(),
            stage: summary.stage,
            badge: summary.badge.clone(),
            green: summary.is_green(),
            advice: format!("{} {}.", summary.name, advice(summary).trim_end().trim_end_matches('.')),
            may_query: summary.is_in_source && self.search.may_query(actor, summary),
        }
    }
}

fn advice(summary: &DatasetSummary) -> String {
    let (badge, newest) = (&summary.badge, summary.dataset.certification.as_ref());
    let why = newest.filter(|cert| cert.status.has_ended()).and_then(|cert| cert.reason.as_ref());
    let why = why.map(|reason| format!(": {reason}")).unwrap_or_default();
    match (badge.state, &badge.reported_by) {
        (BadgeState::Certified, _) if badge.imported => {
            "was certified in another system, and nothing has been measured here".to_owned()
        }
        (BadgeState::Certified, _) if !badge.measured => {
            "is signed off, but nothing about it has been measured".to_owned()
        }
        (BadgeState::Certified, Some(reporter)) => {
            format!("is certified, and {reporter} reports that it passes its checks")
        }
        (BadgeState::Certified, None) => "is certified, and passes its checks".to_owned(),
        (BadgeState::AtRisk, _) => {
            let reasons: Vec<_> = badge.reasons.iter().map(|reason| reason.message.as_str()).collect();
            format!("is at risk: {}", reasons.join("; "))
        }
        _ if summary.dataset.is_revoked => format!("is revoked, and must not be relied on{why}"),
        (BadgeState::Deprecated, _) => format!("is deprecated{why}"),
        _ if summary.dataset.is_failing => "is not certified, and fails its checks".to_owned(),
        _ if summary.stage == Stage::Recommended => "is not certified: it waits for a final decision".to_owned(),
        _ => "is not certified: nobody has vouched for it".to_owned(),
    }
}
