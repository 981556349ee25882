//! All that one table's page shows of it, from one reading.

use hallmark_contract::Report;
use hallmark_governance::{Action, Actor, Facts, Moment, Refusal, Standing, standing};
use hallmark_proof::sha256;

use crate::Result;
use crate::datasets::Datasets;
use crate::datasets::views::DatasetView;
use crate::tables::facts::SUBSCRIBER;

/// The runs that a check's trend is drawn from.
const TREND_RUNS: u64 = 30;

pub struct Detail {
    /// Those of `moment`.
    pub facts: Facts,
    pub moment: Moment,
    pub standing: Standing,
    pub view: DatasetView,
    /// What the viewer could do with it.
    pub actions: Vec<Action>,
    /// Why the viewer may not see its rows, if so.
    pub rows_refusal: Option<Refusal>,
    pub is_subscribed: bool,
    /// The digest of the evidence, for a decision to name.
    pub evidence: String,
}

impl Datasets {
    /// A name outside every source stands for a table that the server cannot see, if `admits_unknown`.
    pub async fn detail(&self, viewer: &Actor, name: &str, admits_unknown: bool) -> Result<Detail> {
        let fqn = if admits_unknown {
            self.sources.resolve_or_admit("fqn", name).await?
        } else {
            self.sources.resolve("fqn", name).await?
        };
        let (facts, moment) = self.tables.present(&fqn).await?;
        let (standing, consumers) = (standing(&facts, moment), self.store.read().await?.consumers(&fqn).await?);
        Ok(Detail {
            view: self.dataset_view(&facts, moment),
            actions: viewer.actions(&facts.dataset, facts.is_in_source),
            rows_refusal: viewer.may_see_rows(&facts.dataset, standing.stage, self.settings().readers(&fqn)).err(),
            is_subscribed: consumers.iter().any(|own| own.account == viewer.email && own.how == SUBSCRIBER),
            evidence: sha256(facts.as_reviewed()),
            standing,
            facts,
            moment,
        })
    }

    /// The reports of a table's latest runs, oldest first, without their samples.
    pub async fn recent_reports(&self, viewer: &Actor, detail: &Detail) -> Result<Vec<Report>> {
        let fqn = &detail.facts.dataset.fqn;
        let mut reports = self.store.read().await?.reports(fqn, TREND_RUNS).await?;
        reports.reverse();
        self.redact(viewer, fqn, &mut reports).await.map(|()| reports)
    }
}
