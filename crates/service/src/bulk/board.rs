//! Shows each domain's way to certification, and ranks the tables to certify next.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use hallmark_governance::{Actor, NextStep, Progress};
use hallmark_survey::Finding;
use hallmark_text::names;
use serde::{Deserialize, Serialize};
use utoipa::{IntoParams, ToSchema};

use super::Bulk;
use crate::{DatasetSummary, Page, Paging, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BoardView {
    pub domains: Vec<DomainProgress>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DomainProgress {
    /// A domain or, for the tables that have none, their `source.schema`.
    pub domain: String,
    pub tables: u64,
    /// How many tables wait for each step.
    pub steps: BTreeMap<NextStep, u64>,
    /// The step of the tables that are nearest to a green badge, and do not have it yet.
    pub next_step: Option<NextStep>,
    /// How many tables wait for each person, and how many for nobody in particular.
    pub waiting_for: BTreeMap<String, u64>,
    pub unassigned: u64,
}

#[derive(Debug, Clone, Default, Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub struct RankedFilter {
    pub source: Option<String>,
    pub schema: Option<String>,
    /// A domain, as the board names it.
    pub domain: Option<String>,
    #[param(inline)]
    pub next_step: Option<NextStep>,
    pub waits_for: Option<String>,
    /// Text that the table's FQN must hold.
    pub q: Option<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct BoardRow {
    pub table_fqn: String,
    #[serde(flatten)]
    pub progress: Progress,
    pub owner: Option<String>,
    /// What the table lacks for a certificate, or for a green badge.
    pub lacks: Vec<String>,
    /// Null if no survey has seen the table, or if the caller may not survey its source.
    pub survey: Option<Finding>,
    /// The survey's findings in a few words each.
    pub remarks: Vec<String>,
    /// The columns that a proposed classification masks until the contract classifies them.
    pub undecided_masks: Vec<String>,
}

impl Bulk {
    pub async fn board(&self) -> Result<BoardView> {
        let mut domains = BTreeMap::new();
        for summary in self.search.summaries().await? {
            let Some(Progress { next_step, waits_for }) = summary.progress.clone() else { continue };
            let row = domains.entry(domain_of(&summary)).or_insert_with_key(|domain: &String| DomainProgress {
                domain: domain.clone(),
                tables: 0,
                steps: BTreeMap::new(),
                next_step: None,
                waiting_for: BTreeMap::new(),
                unassigned: 0,
            });
            row.tables += 1;
            *row.steps.entry(next_step).or_default() += 1;
            if next_step != NextStep::Done {
                row.next_step = row.next_step.max(Some(next_step));
                *waits_for.map_or(&mut row.unassigned, |person| row.waiting_for.entry(person).or_default()) += 1;
            }
        }
        Ok(BoardView { domains: domains.into_values().collect() })
    }

    /// The tables that are not deprecated, the highest score first, and how many there are.
    pub async fn ranked(
        &self,
        actor: &Actor,
        filter: &RankedFilter,
        paging: &Paging,
    ) -> Result<(Page<BoardRow>, usize)> {
        let mut summaries = self.search.summaries().await?;
        summaries.retain(|summary| filter.admits(summary));
        let (mut findings, mut transaction) = (HashMap::new(), self.store.read().await?);
        let sources: std::collections::BTreeSet<_> =
            summaries.iter().map(|summary| &summary.dataset.fqn.source).collect();
        for source in sources.into_iter().filter(|source| self.surveys.authorize_survey(actor, source).is_ok()) {
            findings.extend(
                transaction
                    .survey_findings::<Finding>(source)
                    .await?
                    .into_iter()
                    .map(|finding| (finding.table_fqn.key(), finding)),
            );
        }
        let score = |summary: &Arc<DatasetSummary>| findings.get(&summary.key).map_or(0.0, |finding| finding.score);
        summaries.sort_by(|left, right| score(right).total_cmp(&score(left)));
        let skipped = Some(paging.before()?).filter(|position| *position != u64::MAX).unwrap_or(0);
        let (mut rows, moment) = (Vec::new(), self.moment());
        for (position, summary) in (1..).zip(&summaries).skip(skipped as usize).take(paging.size() as usize + 1) {
            let facts =
                self.tables.facts_of(&mut transaction, &summary.dataset.fqn, moment).await?.on(moment).into_owned();
            let Some(progress) = summary.progress.clone() else { continue };
            let lacks = match progress.next_step {
                NextStep::Repair | NextStep::Done => {
                    summary.badge.reasons.iter().map(|reason| reason.message.clone()).collect()
                }
                _ => facts.unmet(facts.next_step(), moment).into_iter().map(|unmet| unmet.message).collect(),
            };
            // Use through Hallmark's queries and gates is not in the engine's history.
            let is_used_here = summary.reliance.last_used_at.is_some();
            let survey = findings
                .remove(&summary.key)
                .map(|finding| Finding { is_unread: finding.is_unread && !is_used_here, ..finding });
            let row = BoardRow {
                table_fqn: summary.name.clone(),
                progress,
                owner: summary.dataset.owner.clone(),
                lacks,
                remarks: survey.as_ref().map(Finding::remarks).unwrap_or_default(),
                survey,
                undecided_masks: facts.undecided_masks().map(str::to_owned).collect(),
            };
            rows.push((position, row));
        }
        Ok((paging.page(rows), summaries.len()))
    }
}

impl RankedFilter {
    fn admits(&self, summary: &DatasetSummary) -> bool {
        let (fqn, Some(progress)) = (&summary.dataset.fqn, &summary.progress) else { return false };
        let is = |wanted: &Option<String>, found: &str| {
            wanted.as_ref().is_none_or(|wanted| names::fold(wanted) == names::fold(found))
        };
        is(&self.source, &fqn.source)
            && is(&self.schema, &fqn.schema)
            && (self.domain.is_none() || is(&self.domain, &domain_of(summary)))
            && is(&self.waits_for, progress.waits_for.as_deref().unwrap_or_default())
            && self.next_step.is_none_or(|step| step == progress.next_step)
            && self.q.as_ref().is_none_or(|text| summary.key.contains(&names::fold(text)))
    }
}

fn domain_of(summary: &DatasetSummary) -> String {
    let fqn = &summary.dataset.fqn;
    summary.dataset.settings.domain.clone().unwrap_or_else(|| names::fold(&format!("{}.{}", fqn.source, fqn.schema)))
}
