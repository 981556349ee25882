//! Finding tables, and what is known of each.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use hallmark_governance::{
    Actor, Badge, Certification, Checklist, Command, ContractVersion, Dataset, Exception, Facts, Fqn, Moment, Refresh,
    RefreshProposal, RunSummary, Score, Stage, Status, standing,
};
use hallmark_measure::{SourceError, names, words};
use hallmark_proof::sha256;
use serde::Serialize;
use utoipa::ToSchema;

use crate::ledger::Ledger;
use crate::{App, Error, Page, Paging, Result, Then, input, page};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DatasetView {
    pub fqn: String,
    pub stage: Stage,
    /// The status of its newest certification.
    pub status: Option<Status>,
    pub badge: Badge,
    /// The badge's picture, with the token that lets anyone who has this address see it.
    pub badge_url: String,
    pub owner: Option<String>,
    pub steward: Option<String>,
    pub domain: Option<String>,
    /// The policy that applies to its next approval.
    pub policy: String,
    pub certification: Option<Certification>,
    pub contract: Option<ContractVersion>,
    pub proposal: Option<ContractVersion>,
    pub refresh: Option<Refresh>,
    pub refresh_proposal: Option<RefreshProposal>,
    pub reprocessing: Option<String>,
    pub latest_run: Option<RunSummary>,
    /// When the server will next run its checks.
    pub next_check: Option<DateTime<Utc>>,
    /// From 0 to 100; null if it has no contract.
    pub score: Option<f64>,
    /// The share of its columns that are traced; null if it has no lineage.
    pub coverage: Option<f64>,
    pub origin: bool,
    /// The id of its open incident.
    pub incident: Option<String>,
    /// Those that have not expired.
    pub exceptions: Vec<Exception>,
    pub warnings: Vec<String>,
    /// Only with `as_of`, when all else is of that time too.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub then: Option<Box<Then>>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ScoreView {
    #[serde(flatten)]
    pub score: Score,
    /// How much wider than usual its anomaly ranges are, by its source's record of false alarms.
    pub anomaly_tolerance: f64,
}

impl App {
    pub async fn dataset(&self, name: &str) -> Result<DatasetView> {
        let (facts, moment) = self.present(&self.resolve("fqn", name).await?).await?;
        Ok(self.dataset_view(&facts, moment))
    }

    /// With the table's FQN. It comes from the table's card, and so seldom needs the database.
    pub async fn badge(&self, name: &str) -> Result<(String, Badge)> {
        let key = input::fqn("fqn", name)?.key();
        let is_stored = self.map.is_sure() && self.map.get().table(&key).is_some();
        match self.cards_of(is_stored.then_some(key)).await?.pop() {
            Some(card) => Ok((card.name.clone(), card.badge.clone())),
            None => self.dataset(name).await.map(|own| (own.fqn, own.badge)),
        }
    }

    pub async fn checklist(&self, name: &str) -> Result<Checklist> {
        let (facts, moment) = self.present(&self.resolve("fqn", name).await?).await?;
        Ok(facts.checklist(moment))
    }

    pub async fn score(&self, name: &str) -> Result<ScoreView> {
        let (facts, moment) = self.present(&self.resolve("fqn", name).await?).await?;
        let anomaly_tolerance =
            self.anomaly_tolerance(&mut self.store.read().await?, &facts.dataset.fqn.source).await?;
        Ok(ScoreView { score: facts.score(moment), anomaly_tolerance })
    }

    /// The tables whose names hold every word of `search`, in the order of their names.
    pub async fn datasets(&self, search: &str, certified: Option<bool>, paging: &Paging) -> Result<Page<DatasetView>> {
        let cursor = hex::decode(paging.cursor.as_deref().unwrap_or_default()).map_err(|_| page::foreign_cursor())?;
        let (listed, search) = (self.listed().await?, names::fold(search));
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        let mut namesakes: BTreeMap<_, Vec<_>> = BTreeMap::new();
        listed.iter().for_each(|fqn| namesakes.entry(fqn.key()).or_default().push(fqn));
        let all = listed.iter().cloned().map(Dataset::new).chain(transaction.datasets().await?);
        let all: BTreeMap<_, _> = all.map(|dataset| (dataset.fqn.key(), dataset)).collect();
        let could_be = |(key, dataset): &(String, Dataset)| {
            key.as_bytes() > &cursor[..]
                && search.split_whitespace().all(|word| key.contains(word))
                && (certified != Some(true) || dataset.certified().is_some())
        };
        let mut views = Vec::new();
        for (key, dataset) in all.into_iter().filter(could_be).collect::<Vec<_>>() {
            let mut view = self.dataset_view(&self.facts(&mut transaction, dataset, moment).await?, moment);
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

    /// Gives a command as the last step of a write, and shows the table afterwards.
    pub(crate) async fn conclude(
        &self,
        mut ledger: Ledger<'_>,
        fqn: &Fqn,
        actor: &Actor,
        command: Command,
    ) -> Result<DatasetView> {
        let (facts, moment) = (ledger.command(fqn, actor, command).await?, ledger.moment);
        ledger.commit().await?;
        Ok(self.dataset_view(&facts, moment))
    }

    /// Whether `token` is the share token of the table called `name`, which need not exist.
    pub fn is_share_token(&self, name: &str, token: &str) -> bool {
        // Comparing digests keeps the time that it takes from telling how much of a guess is right.
        name.parse().is_ok_and(|fqn| sha256(self.share_token(&fqn)) == sha256(token))
    }

    /// A table that is stored or that its source has, under the spelling that it is known by.
    pub(crate) async fn resolve(&self, field: &'static str, name: &str) -> Result<Fqn> {
        let fqn = self.resolve_or_admit(field, name).await?;
        if self.settings().source(&fqn.source).is_none() && self.store.read().await?.dataset(&fqn).await?.is_none() {
            return Err(self.no_such_table(&fqn).await?);
        }
        Ok(fqn)
    }

    /// The same, but a name outside every source stands for a table that the server cannot see.
    pub(crate) async fn resolve_or_admit(&self, field: &'static str, name: &str) -> Result<Fqn> {
        let fqn = input::fqn(field, name)?;
        if let Some(stored) = self.store.read().await?.dataset(&fqn).await? {
            return Ok(stored.fqn);
        }
        self.look_up(&fqn).await
    }

    /// The table that a list is to be narrowed to, if any.
    pub(crate) async fn resolve_filter(&self, name: Option<&str>) -> Result<Option<Fqn>> {
        let Some(name) = name else { return Ok(None) };
        self.resolve("table_fqn", name).await.map(Some)
    }

    /// A table as its source spells it, if that is one of the server's.
    pub(crate) async fn look_up(&self, fqn: &Fqn) -> Result<Fqn> {
        let Some(source) = self.settings().source(&fqn.source).cloned() else { return Ok(fqn.clone()) };
        let (warehouse, folder, wanted) = (self.warehouse.clone(), source.folder.clone(), fqn.clone());
        match tokio::task::spawn_blocking(move || warehouse.find(&folder, &wanted.schema, &wanted.table)).await? {
            Ok(found) => Ok(Fqn::new(&source.name, &found.schema, &found.table)),
            Err(SourceError::NoSuchTable(_)) => Err(self.no_such_table(fqn).await?),
            Err(SourceError::Unreadable(cause)) if self.answers(&source.folder).await.is_ok() => {
                Err(Error::conflict("ambiguous_table", self.settings().without_paths(&cause)))
            }
            Err(SourceError::Unreadable(cause)) => Err(Error::SourceUnavailable(self.settings().without_paths(&cause))),
        }
    }

    async fn no_such_table(&self, fqn: &Fqn) -> Result<Error> {
        let mut known: Vec<_> = self.listed().await?.iter().map(Fqn::to_string).collect();
        let map = self.map.get();
        let stored = map.tables().map(|known| &*known.fqn);
        known.extend(stored.filter(|fqn| self.settings().source(&fqn.source).is_none()).map(|fqn| fqn.to_string()));
        let mut ranked = names::by_likeness(&fqn.to_string(), known.iter().map(String::as_str));
        ranked.dedup();
        let nearest: Vec<_> = ranked.into_iter().take(3).map(|(_, name)| name.to_owned()).collect();
        let hint =
            if nearest.is_empty() { String::new() } else { format!("; the nearest: {}", words::listed(&nearest)) };
        Ok(Error::NotFound { message: format!("there is no table {fqn}{hint}"), nearest })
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
            domain: dataset.settings.domain,
            policy: facts.policy.name.clone(),
            certification: standing.certification,
            score: dataset.contract.as_ref().map(|_| facts.score(moment).overall),
            coverage: facts.coverage(),
            origin: facts.lineage.basis.coverage.is_some_and(|own| own.is_origin),
            contract: dataset.contract,
            proposal: dataset.proposal.map(|own| *own),
            refresh: dataset.refresh,
            refresh_proposal: dataset.refresh_proposal.map(|own| *own),
            reprocessing: dataset.settings.reprocessing,
            latest_run: facts.evidence.latest.clone().map(RunSummary::without_cells),
            next_check: facts.next_check(),
            incident: dataset.incident.map(|incident| incident.incident_id),
            exceptions: dataset
                .exceptions
                .into_iter()
                .filter(|exception| exception.expires >= moment.today() && exception.account.is_some())
                .collect(),
            warnings: lost.into_iter().chain(waiting).chain(self.retention_warning(facts, moment)).collect(),
            then: None,
        }
    }

    fn share_token(&self, fqn: &Fqn) -> String {
        sha256(format!("{}\n{}", self.share_secret, fqn.key()))[..32].to_owned()
    }
}

/// As a part of a URL's path.
pub(crate) fn segment(fqn: &Fqn) -> String {
    url::form_urlencoded::byte_serialize(fqn.to_string().as_bytes()).collect::<String>().replace('+', "%20")
}
