//! Lists tables, and builds each table's API view, badge and score.

use std::collections::BTreeMap;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_contract::Check;
use hallmark_governance::{
    Actor, Badge, Certification, Checklist, Command, ContractVersion, Dataset, Exception, Facts, Fqn, Moment, Policy,
    Refresh, RefreshProposal, RunSummary, Score, Stage, Status, standing,
};
use hallmark_lineage::{ColumnPath, Producer};
use hallmark_proof::sha256;
use hallmark_store::Transaction;
use hallmark_text::{names, words};
use serde::Serialize;
use utoipa::ToSchema;

use crate::datasets::Datasets;
use crate::writes::transaction::WriteTransaction;
use crate::{Page, Paging, Result, input, page};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DatasetView {
    pub fqn: String,
    pub stage: Stage,
    /// The status of the table's newest certification.
    pub status: Option<Status>,
    pub badge: Badge,
    /// The URL of the badge's image. It includes a share token, so anyone who has the URL can see the badge.
    pub badge_url: String,
    pub owner: Option<String>,
    pub steward: Option<String>,
    /// The deputies of its owner and steward, who act now or will.
    pub deputies: Vec<hallmark_governance::Deputy>,
    /// The names that it had before, the latest first.
    pub former_names: Vec<String>,
    /// Its new name, if it was renamed.
    pub renamed_to: Option<String>,
    pub domain: Option<String>,
    /// The policy that applies to the table's next approval.
    pub policy: String,
    pub certification: Option<Certification>,
    pub contract: Option<ContractVersion>,
    pub proposal: Option<ContractVersion>,
    pub refresh: Option<Refresh>,
    pub refresh_proposal: Option<RefreshProposal>,
    pub reprocessing: Option<String>,
    pub latest_run: Option<RunSummary>,
    /// When the server will next run the table's checks.
    pub next_check: Option<DateTime<Utc>>,
    pub watch: hallmark_governance::Watch,
    /// The path, within the server's `archive` folder, of the copy of its certified snapshot.
    pub kept_snapshot: Option<String>,
    /// The overall score, from 0 to 100; null if the table has no contract.
    pub score: Option<f64>,
    /// The share of the table's columns that are traced to origins; null if it has no lineage.
    pub coverage: Option<f64>,
    pub origin: bool,
    /// The id of the table's open incident.
    pub incident: Option<String>,
    /// The gate exceptions that have not expired.
    pub exceptions: Vec<Exception>,
    pub warnings: Vec<String>,
    /// The evidence at the time `as_of`, if that was given. All the other fields then describe that time too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then: Option<Box<Then>>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ScoreView {
    #[serde(flatten)]
    pub score: Score,
    /// The factor that widens the table's anomaly ranges, based on its source's share of false alarms.
    pub anomaly_tolerance: f64,
}

impl Datasets {
    pub async fn dataset(&self, name: &str) -> Result<DatasetView> {
        let (facts, moment) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        Ok(self.dataset_view(&facts, moment))
    }

    /// The table's FQN and badge. Uses the cached summary, so it seldom needs the database.
    pub async fn badge(&self, name: &str) -> Result<(String, Badge)> {
        let key = input::fqn("fqn", name)?.key();
        let is_stored = self.tables.map.is_current() && self.tables.map.get().table(&key).is_some();
        match self.search.summaries_of(is_stored.then_some(key)).await?.pop() {
            Some(summary) => Ok((summary.name.clone(), summary.badge.clone())),
            None => self.dataset(name).await.map(|view| (view.fqn, view.badge)),
        }
    }

    pub async fn checklist(&self, name: &str) -> Result<Checklist> {
        let (facts, moment) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        Ok(facts.checklist(moment))
    }

    pub async fn score(&self, name: &str) -> Result<ScoreView> {
        let (facts, moment) = self.tables.current_facts(&self.sources.resolve("fqn", name).await?).await?;
        let anomaly_tolerance =
            self.anomaly_tolerance(&mut self.store.read().await?, &facts.dataset.fqn.source).await?;
        Ok(ScoreView { score: facts.score(moment), anomaly_tolerance })
    }

    /// The tables whose names contain every word of `search`, sorted by name.
    pub async fn datasets(&self, search: &str, certified: Option<bool>, paging: &Paging) -> Result<Page<DatasetView>> {
        let cursor = hex::decode(paging.cursor.as_deref().unwrap_or_default()).map_err(|_| page::foreign_cursor())?;
        let (listed, search) = (self.sources.listed().await?, names::fold(search));
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        let mut namesakes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        listed.iter().for_each(|fqn| namesakes.entry(fqn.key()).or_default().push(fqn));
        let all = listed.iter().cloned().map(Dataset::new).chain(transaction.datasets().await?);
        let all: BTreeMap<_, _> = all.map(|dataset| (dataset.fqn.key(), dataset)).collect();
        let could_be = |(key, dataset): &(String, Dataset)| {
            key.as_bytes() > &cursor[..]
                && !dataset.is_removed
                && search.split_whitespace().all(|word| key.contains(word))
                && (certified != Some(true) || dataset.certified().is_some())
        };
        let mut views = Vec::new();
        for (key, dataset) in all.into_iter().filter(could_be).collect::<Vec<_>>() {
            let mut view = self.dataset_view(&self.tables.facts(&mut transaction, dataset, moment).await?, moment);
            if let Some(all @ [_, _, ..]) = namesakes.get(&key).map(Vec::as_slice) {
                view.warnings.push(format!(
                    "its source has {} tables of this name ({}), so it cannot be measured",
                    all.len(),
                    words::listed(all)
                ));
            }
            views.extend(
                certified
                    .is_none_or(|wanted| wanted == (view.stage == Stage::Certified))
                    .then_some((hex::encode(key), view)),
            );
            if views.len() as u64 > paging.size() {
                break;
            }
        }
        Ok(paging.page(views))
    }

    /// Runs a command as the last step of a write, commits, and returns the updated table.
    pub(crate) async fn commit_command(
        &self,
        mut write: WriteTransaction<'_>,
        fqn: &Fqn,
        actor: &Actor,
        command: Command,
    ) -> Result<DatasetView> {
        let (facts, moment) = (write.command(fqn, actor, command).await?, write.moment);
        write.commit().await?;
        Ok(self.dataset_view(&facts, moment))
    }

    /// Whether `token` is the share token of the table called `name`, which need not exist.
    pub fn is_share_token(&self, name: &str, token: &str) -> bool {
        // Compare digests, so that timing does not reveal how much of a guess is right.
        name.parse().is_ok_and(|fqn| sha256(self.share_token(&fqn)) == sha256(token))
    }

    pub(crate) fn dataset_view(&self, facts: &Facts, moment: Moment) -> DatasetView {
        let (facts, standing) = (&*facts.on(moment), standing(facts, moment));
        let dataset = facts.dataset.clone();
        let lost = dataset.settings.policy.as_ref().filter(|name| **name != facts.policy.name);
        let lost =
            lost.map(|name| format!("its policy `{name}` is no longer defined, so `{}` applies", facts.policy.name));
        let waiting = dataset
            .refresh_proposal
            .as_ref()
            .map(|_| "it stays on its approved schedule until its owner accepts the new one".to_owned());
        DatasetView {
            fqn: dataset.fqn.to_string(),
            stage: standing.stage,
            status: dataset.status(),
            badge: standing.badge,
            badge_url: format!("/badges/{}.svg?token={}", segment(&dataset.fqn), self.share_token(&dataset.fqn)),
            owner: dataset.owner,
            steward: dataset.steward,
            deputies: dataset.deputies,
            former_names: dataset.former_names.iter().map(Fqn::to_string).collect(),
            renamed_to: dataset.renamed_to.map(|fqn| fqn.to_string()),
            domain: dataset.settings.domain,
            policy: facts.policy.name.clone(),
            certification: standing.certification,
            score: dataset.contract.as_ref().map(|_| facts.score(moment).overall),
            coverage: facts.coverage(),
            origin: facts.lineage.basis.coverage.is_some_and(|coverage| coverage.is_origin),
            contract: dataset.contract,
            proposal: dataset.proposal.map(|boxed| *boxed),
            refresh: dataset.refresh,
            refresh_proposal: dataset.refresh_proposal.map(|boxed| *boxed),
            reprocessing: dataset.settings.reprocessing,
            latest_run: facts.evidence.latest.clone().map(RunSummary::without_cells),
            next_check: facts.next_check(),
            watch: facts.watch.clone(),
            kept_snapshot: self
                .sources
                .kept_snapshot(facts)
                .and_then(|path| Some(path.strip_prefix(&self.config.archive).ok()?.to_string_lossy().into_owned())),
            incident: dataset.incident.map(|incident| incident.incident_id),
            exceptions: dataset
                .exceptions
                .into_iter()
                .filter(|exception| exception.expires >= moment.today() && exception.account.is_some())
                .collect(),
            warnings: lost
                .into_iter()
                .chain(waiting)
                .chain(self.retention_warning(facts, moment))
                .chain(self.sources.archive_warning(facts))
                .collect(),
            then: None,
        }
    }

    fn share_token(&self, fqn: &Fqn) -> String {
        sha256(format!("{}\n{}", self.share_secret, fqn.key()))[..32].to_owned()
    }

    /// The factor that widens a source's anomaly ranges: up to 1.25, by its share of false alarms.
    pub(crate) async fn anomaly_tolerance(&self, transaction: &mut Transaction, source: &str) -> Result<f64> {
        let (all, false_ones) = transaction.alarms(source, self.moment().now - ALARM_WINDOW).await?;
        Ok(1.0 + 0.25 * false_ones as f64 / all.max(4) as f64)
    }
}

/// Encodes an FQN as a URL path segment.
pub(crate) fn segment(fqn: &Fqn) -> String {
    url::form_urlencoded::byte_serialize(fqn.to_string().as_bytes()).collect::<String>().replace('+', "%20")
}

/// How far back a source's false alarms are counted.
pub(crate) const ALARM_WINDOW: TimeDelta = TimeDelta::days(90);

/// The evidence for a table's badge at a past time.
#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Then {
    pub as_of: DateTime<Utc>,
    /// The terms of the policy that applied.
    pub policy: Policy,
    /// The text of the contract in force.
    pub contract: Option<String>,
    /// The results of the latest run, without values that reveal cell contents.
    pub checks: Vec<Check>,
    /// The datasets read by the jobs that write the table.
    pub inputs: Vec<String>,
    pub jobs: Vec<Producer>,
    pub columns: Vec<ColumnPath>,
}
