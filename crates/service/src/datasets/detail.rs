//! Loads the data for a table's page.

use std::collections::BTreeMap;

use hallmark_contract::{Report, RuleAbout};
use hallmark_governance::{Action, Actor, Facts, Moment, Refusal, Right, Standing, authorize, standing};
use hallmark_proof::sha256;

use crate::Result;
use crate::datasets::Datasets;
use crate::datasets::views::DatasetView;
use crate::tables::facts::SUBSCRIBER;

/// How many runs a check's trend covers.
const TREND_RUNS: u64 = 30;

pub struct Detail {
    /// As of `moment`.
    pub facts: Facts,
    pub moment: Moment,
    pub standing: Standing,
    pub view: DatasetView,
    /// The actions available to the viewer.
    pub actions: Vec<Action>,
    /// Set if the viewer may not see the table's rows.
    pub rows_refusal: Option<Refusal>,
    pub is_subscribed: bool,
    /// The digest of the evidence, which a decision quotes to show what was reviewed.
    pub evidence: String,
}

impl Datasets {
    /// With `admits_unknown`, a name outside every source is accepted as an external table.
    pub async fn detail(&self, viewer: &Actor, name: &str, admits_unknown: bool) -> Result<Detail> {
        let fqn = if admits_unknown {
            self.sources.resolve_or_external("fqn", name).await?
        } else {
            self.sources.resolve("fqn", name).await?
        };
        let (facts, moment) = self.tables.current_facts(&fqn).await?;
        let (standing, consumers) = (standing(&facts, moment), self.store.read().await?.consumers(&fqn).await?);
        Ok(Detail {
            view: self.dataset_view(&facts, moment),
            actions: viewer.actions(&facts.dataset, facts.is_in_source),
            rows_refusal: viewer.may_see_rows(&facts.dataset, standing.stage, self.settings().readers(&fqn)).err(),
            is_subscribed: consumers.iter().any(|user| user.account == viewer.email && user.how == SUBSCRIBER),
            evidence: sha256(facts.as_reviewed()),
            standing,
            facts,
            moment,
        })
    }

    /// What the table's contract says of each rule, by the id of its check. A query may quote values, so it is only for
    /// those who see all of the table.
    pub async fn about_rules(&self, viewer: &Actor, detail: &Detail) -> Result<BTreeMap<String, RuleAbout>> {
        let Some((text, _)) = self.tables.contract_of(&detail.facts).await? else { return Ok(BTreeMap::new()) };
        let (contract, position) = self.tables.load_contract(&text, &detail.facts.dataset.fqn).await?;
        let mut all = contract.about_rules(position);
        let sees_all = detail.rows_refusal.is_none() && self.mask_for(viewer, &detail.facts).hides_nothing();
        if !sees_all && !viewer.exports() && authorize(viewer, Right::WriteRules(&detail.facts), "").is_err() {
            all.values_mut().for_each(|about| about.query = None);
        }
        Ok(all)
    }

    /// The reports of a table's latest runs, oldest first, without their samples.
    pub async fn recent_reports(&self, viewer: &Actor, detail: &Detail) -> Result<Vec<Report>> {
        let fqn = &detail.facts.dataset.fqn;
        let mut reports = self.store.read().await?.reports(fqn, TREND_RUNS).await?;
        reports.reverse();
        self.redact(viewer, fqn, &mut reports).await.map(|()| reports)
    }
}
