//! Finding tables, and what is known of each.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use hallmark_governance::{
    Actor, Badge, Certification, Command, ContractVersion, Dataset, Facts, Fqn, Moment, RunSummary, Stage, Status,
    standing,
};
use hallmark_measure::{SourceError, names, words};
use hallmark_proof::sha256;
use hallmark_store::Transaction;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::{App, Error, Page, Paging, Result, input, page};

/// The tables that the sources had when they were last listed, and until when that will do.
#[derive(Default)]
pub(crate) struct Listing(tokio::sync::Mutex<Option<(Instant, Vec<Fqn>)>>);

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
    pub certification: Option<Certification>,
    pub contract: Option<ContractVersion>,
    pub proposal: Option<ContractVersion>,
    pub latest_run: Option<RunSummary>,
}

/// People are named by email. A field that is left out keeps its value, and null names nobody.
#[derive(Debug, Clone, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct DatasetChange {
    #[serde(default, deserialize_with = "input::present")]
    pub owner: Option<Option<String>>,
    #[serde(default, deserialize_with = "input::present")]
    pub steward: Option<Option<String>>,
}

impl App {
    pub async fn dataset(&self, name: &str) -> Result<DatasetView> {
        let fqn = self.resolve("fqn", name).await?;
        Ok(self.dataset_view(self.facts_of(&mut self.store.read().await?, &fqn).await?, self.moment()))
    }

    /// The tables whose names hold every word of `search`, in the order of their names.
    pub async fn datasets(&self, search: &str, certified: Option<bool>, paging: &Paging) -> Result<Page<DatasetView>> {
        let cursor = hex::decode(paging.cursor.as_deref().unwrap_or_default()).map_err(|_| page::foreign_cursor())?;
        let (listed, search) = (self.listed().await?, names::fold(search));
        let (mut transaction, moment) = (self.store.read().await?, self.moment());
        let all = listed.into_iter().map(Dataset::new).chain(transaction.datasets().await?);
        let all: BTreeMap<_, _> = all.map(|dataset| (dataset.fqn.key(), dataset)).collect();
        let is_wanted = |(key, dataset): &(String, Dataset)| {
            let is_certified =
                dataset.certification.clone().is_some_and(|own| own.on(moment.today()).status == Status::Certified);
            key.as_bytes() > &cursor[..]
                && search.split_whitespace().all(|word| key.contains(word))
                && certified.is_none_or(|wanted| wanted == is_certified)
        };
        let wanted: Vec<_> = all.into_iter().filter(is_wanted).take(paging.size() as usize + 1).collect();
        let mut views = Vec::new();
        for (key, dataset) in wanted {
            views.push((hex::encode(key), self.dataset_view(self.facts(&mut transaction, dataset).await?, moment)));
        }
        Ok(paging.page(views))
    }

    pub async fn change_dataset(&self, actor: &Actor, name: &str, change: DatasetChange) -> Result<DatasetView> {
        let fqn = self.resolve_or_admit("fqn", name).await?;
        let mut ledger = self.ledger().await?;
        let before = ledger.settled(&fqn).await?.dataset;
        let owner = person(&mut ledger.transaction, "owner", change.owner.unwrap_or(before.owner)).await?;
        let steward = person(&mut ledger.transaction, "steward", change.steward.unwrap_or(before.steward)).await?;
        let (facts, moment) =
            (ledger.command(&fqn, actor, Command::NamePeople { owner, steward }).await?, ledger.moment);
        ledger.commit().await?;
        Ok(self.dataset_view(facts, moment))
    }

    /// Whether `token` is the share token of the table called `name`, which need not exist.
    pub fn is_share_token(&self, name: &str, token: &str) -> bool {
        // Comparing digests keeps the time that it takes from telling how much of a guess is right.
        name.parse().is_ok_and(|fqn| sha256(self.share_token(&fqn)) == sha256(token))
    }

    /// A table that is stored or that its source has, under the spelling that it is known by.
    pub(crate) async fn resolve(&self, field: &'static str, name: &str) -> Result<Fqn> {
        let fqn = self.resolve_or_admit(field, name).await?;
        if self.config.source(&fqn.source).is_none() && self.store.read().await?.dataset(&fqn).await?.is_none() {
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
        let Some(source) = self.config.source(&fqn.source) else { return Ok(fqn) };
        let (warehouse, folder, wanted) = (self.warehouse.clone(), source.folder.clone(), fqn.clone());
        match tokio::task::spawn_blocking(move || warehouse.find(&folder, &wanted.schema, &wanted.table)).await? {
            Ok(found) => Ok(Fqn::new(&source.name, &found.schema, &found.table)),
            Err(SourceError::NoSuchTable(_)) => Err(self.no_such_table(&fqn).await?),
            Err(SourceError::Unreadable(cause)) if source.folder.is_dir() => {
                Err(Error::conflict("ambiguous_table", cause))
            }
            Err(SourceError::Unreadable(cause)) => Err(Error::SourceUnavailable(cause)),
        }
    }

    /// The tables of all the sources. One that cannot be listed has none.
    pub async fn listed(&self) -> Result<Vec<Fqn>> {
        let mut cached = self.listing.0.lock().await;
        if let Some((_, tables)) = cached.as_ref().filter(|(until, _)| Instant::now() < *until) {
            return Ok(tables.clone());
        }
        let (started, warehouse, sources) = (Instant::now(), self.warehouse.clone(), self.config.sources.clone());
        let list = move || {
            let mut tables = Vec::new();
            for source in sources {
                match warehouse.list(&source.folder) {
                    Ok(found) => {
                        tables.extend(found.iter().map(|found| Fqn::new(&source.name, &found.schema, &found.table)))
                    }
                    Err(error) => tracing::warn!("the source `{}` cannot be listed: {error}", source.name),
                }
            }
            tables
        };
        let tables = tokio::task::spawn_blocking(list).await?;
        // A small lake is listed afresh each time, and a large one takes at most a twentieth of the time.
        let keep = Some(started.elapsed()).filter(|took| *took > Duration::from_millis(50)).unwrap_or_default() * 20;
        Ok(cached.insert((Instant::now() + keep, tables)).1.clone())
    }

    async fn no_such_table(&self, fqn: &Fqn) -> Result<Error> {
        let mut known: Vec<_> = self.listed().await?.iter().map(Fqn::to_string).collect();
        known.extend(self.store.read().await?.datasets().await?.iter().map(|dataset| dataset.fqn.to_string()));
        let mut ranked = names::by_likeness(&fqn.to_string(), known.iter().map(String::as_str));
        ranked.dedup();
        let nearest: Vec<_> = ranked.into_iter().take(3).map(|(_, name)| name.to_owned()).collect();
        let hint =
            if nearest.is_empty() { String::new() } else { format!("; the nearest: {}", words::listed(&nearest)) };
        Ok(Error::NotFound { message: format!("there is no table {fqn}{hint}"), nearest })
    }

    pub(crate) fn dataset_view(&self, facts: Facts, moment: Moment) -> DatasetView {
        let (standing, Facts { dataset, evidence, .. }) = (standing(&facts, moment), facts);
        let path: String = url::form_urlencoded::byte_serialize(dataset.fqn.to_string().as_bytes()).collect();
        DatasetView {
            fqn: dataset.fqn.to_string(),
            stage: standing.stage,
            status: standing.certification.as_ref().map(|own| own.status),
            badge: standing.badge,
            badge_url: format!("/badges/{}.svg?token={}", path.replace('+', "%20"), self.share_token(&dataset.fqn)),
            owner: dataset.owner,
            steward: dataset.steward,
            certification: standing.certification,
            contract: dataset.contract,
            proposal: dataset.proposal,
            latest_run: evidence.latest,
        }
    }

    fn share_token(&self, fqn: &Fqn) -> String {
        sha256(format!("{}\n{}", self.share_secret, fqn.key()))[..32].to_owned()
    }
}

async fn person(transaction: &mut Transaction, field: &'static str, email: Option<String>) -> Result<Option<String>> {
    let Some(email) = email.map(|email| input::email(field, &email)).transpose()? else { return Ok(None) };
    match transaction.account(&email).await? {
        None => Err(Error::invalid(field, format!("{email} has no account"))),
        Some(account) if account.actor.is_service => {
            Err(Error::invalid(field, format!("{email} is a service, and a table's {field} is a person")))
        }
        Some(_) => Ok(Some(email)),
    }
}
