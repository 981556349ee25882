//! Compares a catalog with the badges, and writes what differs.
//!
//! A change of a badge queues a delivery for its table's assets. The whole catalog is read at intervals.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::Ordering;

use chrono::{DateTime, TimeDelta, Utc};
use hallmark_catalogs::{AssetKind, Listing, Mark, Session};
use hallmark_governance::{Actor, Fqn, Right, authorize};
use hallmark_text::{names, words};
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use super::Catalogs;
use super::matching::{Matched, Matcher};
use crate::config::CatalogConfig;
use crate::datasets::views::segment;
use crate::writes::delivery::Channel;
use crate::{Error, Page, Result, locked};

const RETRY: TimeDelta = TimeDelta::minutes(3);
const MAX_NAMES: usize = 20;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CatalogView {
    pub name: String,
    pub kind: String,
    pub url: String,
    /// Null until the catalog has been read.
    pub last_sync: Option<SyncSummary>,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize, ToSchema)]
pub struct SyncSummary {
    pub at: DateTime<Utc>,
    /// How many tables here it lists, or has a dashboard on.
    pub tables: u64,
    pub dashboards: u64,
    pub error: Option<String>,
    pub warnings: Vec<String>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct SyncView {
    #[serde(flatten)]
    pub summary: SyncSummary,
    pub dry_run: bool,
    pub changes: Vec<AssetChange>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct AssetChange {
    /// The name of a table, a saved query or a dashboard in the catalog.
    pub asset: String,
    /// What it is to show; null if Hallmark's mark is to be removed.
    pub badge: Option<String>,
    pub error: Option<String>,
}

impl Catalogs {
    pub async fn catalogs(&self, admin: &Actor) -> Result<Page<CatalogView>> {
        authorize(admin, Right::Administer, "list the catalogs")?;
        let (mut transaction, mut views) = (self.store.read().await?, Vec::new());
        for (name, CatalogConfig { kind, url, .. }) in &self.config.catalogs {
            let last_sync =
                transaction.find_setting(&format!("catalog {name}")).await?.map(|text| serde_json::from_str(&text));
            views.push(CatalogView {
                name: name.clone(),
                kind: kind.clone(),
                url: url.clone(),
                last_sync: last_sync.transpose()?,
            });
        }
        Ok(Page::whole(views))
    }

    pub async fn sync_now(&self, admin: &Actor, name: &str, is_dry_run: bool) -> Result<SyncView> {
        authorize(admin, Right::Administer, "write badges to a catalog")?;
        self.named(name)?;
        self.sync(&names::fold(name), is_dry_run).await
    }

    /// Starts a task for each catalog that is due to be read whole.
    pub fn start_due_syncs(&self) {
        let now = self.moment().now;
        if !self.has_started.swap(true, Ordering::Relaxed) {
            let this = self.clone();
            tokio::spawn(async move { this.forget_removed_catalogs().await });
        }
        for (name, catalog) in &self.config.catalogs {
            let is_mine = self.cluster.is_mine(&Channel::CatalogApi(name.clone()).to_string());
            if !is_mine || locked(&self.due).get(name).is_some_and(|due| now < *due) {
                continue;
            }
            locked(&self.due).insert(name.clone(), DateTime::<Utc>::MAX_UTC);
            let (this, name, interval) = (self.clone(), name.clone(), catalog.interval());
            tokio::spawn(async move {
                let synced = this.sync(&name, false).await.inspect_err(|error| tracing::warn!("{error}"));
                let wait = if synced.is_ok() { interval } else { interval.min(RETRY) };
                locked(&this.due).insert(name, this.moment().now + wait);
            });
        }
    }

    /// Updates the assets that stand for these tables, or read them.
    pub(crate) async fn show_changes(&self, name: &str, tables: &[Fqn]) -> Result<()> {
        let (keys, listed): (BTreeSet<_>, _) = (tables.iter().map(Fqn::key).collect(), self.listed(name));
        let mut listed = listed.lock().await;
        let mut session = self.session(name).await?;
        if listed.is_none() {
            *listed = Some(self.list(name, &mut session).await?.0);
        }
        let concerned = listed.iter().flatten().filter(|one| one.tables.iter().any(|fqn| keys.contains(&fqn.key())));
        let changes = self.show(&mut session, concerned.collect(), false).await?;
        first_failure(&changes).map_or(Ok(()), |cause| Err(Error::SourceUnavailable(cause)))
    }

    async fn sync(&self, name: &str, is_dry_run: bool) -> Result<SyncView> {
        let synced = self.compare(name, is_dry_run).await;
        if !is_dry_run {
            let failed = |error: &Error| SyncSummary {
                at: self.moment().now,
                error: Some(error.to_string()),
                ..SyncSummary::default()
            };
            let summary = synced.as_ref().map_or_else(failed, |view| view.summary.clone());
            let mut transaction = self.store.write().await?;
            transaction.change_setting(&format!("catalog {name}"), &serde_json::to_string(&summary)?).await?;
            transaction.commit().await?;
        }
        synced
    }

    async fn compare(&self, name: &str, dry_run: bool) -> Result<SyncView> {
        let listed = self.listed(name);
        let mut listed = listed.lock().await;
        let mut session = self.session(name).await?;
        let (assets, matcher) = self.list(name, &mut session).await?;
        let (assets, mut marks, mut drifted) = (&*listed.insert(assets), HashMap::new(), Vec::new());
        if !dry_run {
            self.learn(name, assets).await?;
        }
        for one in assets {
            let mark = self.mark(one, &mut marks).await?;
            drifted.extend(
                (!session.shows(&one.asset, mark.as_ref())).then_some((mark.is_some_and(|mark| mark.is_green()), one)),
            );
        }
        // Taking a certification back is more urgent than giving one.
        drifted.sort_by_key(|(is_green, _)| *is_green);
        let changes = self.show(&mut session, drifted.into_iter().map(|(_, one)| one).collect(), dry_run).await?;
        let tables = assets.iter().flat_map(|one| &one.tables).filter(|fqn| matcher.is_known(fqn));
        let tables = tables.map(Fqn::key).collect::<BTreeSet<_>>().len() as u64;
        let summary = SyncSummary {
            at: self.moment().now,
            tables,
            dashboards: assets.iter().filter(|one| one.asset.kind == AssetKind::Dashboard).count() as u64,
            error: first_failure(&changes),
            warnings: self.warnings(name, assets, &matcher).await?,
        };
        Ok(SyncView { summary, dry_run, changes })
    }

    async fn show(&self, session: &mut Session, assets: Vec<&Matched>, is_dry_run: bool) -> Result<Vec<AssetChange>> {
        let mut changes = Vec::new();
        for one in assets {
            let (mut mark, mut fault) = (self.mark(one, &mut HashMap::new()).await?, None);
            // If the badge changes during the write, another server may already have written the newer one.
            while !is_dry_run && fault.is_none() {
                fault = session.show(&one.asset, mark.as_ref()).await.err();
                let now = self.mark(one, &mut HashMap::new()).await?;
                if std::mem::replace(&mut mark, now) == mark {
                    break;
                }
            }
            let is_down = fault.as_ref().is_some_and(|fault| fault.ends_session);
            let (badge, error) = (mark.map(|mark| mark.headline), fault.map(|fault| fault.message));
            changes.push(AssetChange { asset: one.asset.title.clone(), badge, error });
            if is_down {
                break;
            }
        }
        Ok(changes)
    }

    /// `known` keeps the marks of tables, by key.
    async fn mark(&self, one: &Matched, known: &mut HashMap<String, Option<Mark>>) -> Result<Option<Mark>> {
        let mut marks: Vec<_> = one.others.iter().map(|name| (name.clone(), None)).collect();
        for fqn in &one.tables {
            if !known.contains_key(&fqn.key()) && self.tables.map.get().table(&fqn.key()).is_some() {
                let ((facts, moment), link) =
                    (self.tables.current_facts(fqn).await?, self.config.page(&format!("/datasets/{}", segment(fqn))));
                known.insert(fqn.key(), Listing::of(&facts, moment, link).map(|listing| Mark::of_table(&listing)));
            }
            marks.push((fqn.to_string(), known.get(&fqn.key()).cloned().flatten()));
        }
        let search = url::form_urlencoded::Serializer::new(String::new()).append_pair("q", &one.asset.title).finish();
        Ok(match one.asset.kind {
            AssetKind::Table => marks.pop().and_then(|(_, mark)| mark),
            AssetKind::Query => Mark::of_reader(&marks, None).filter(Mark::warns),
            AssetKind::Dashboard => Mark::of_reader(&marks, self.config.page(&format!("/dashboards?{search}"))),
        })
    }

    pub(super) async fn list(&self, name: &str, session: &mut Session) -> Result<(Vec<Matched>, Matcher)> {
        let assets = session.assets().await.map_err(|fault| unusable(name, &fault.message))?;
        let mut tables = self.sources.listed().await?;
        tables.extend(self.tables.map.get().tables().map(|known| Fqn::clone(&known.fqn)));
        let mut matcher = Matcher::new(&self.settings(), self.named(name)?, tables, &assets);
        let matching = move || (assets.into_iter().map(|asset| matcher.matched(asset)).collect(), matcher);
        Ok(tokio::task::spawn_blocking(matching).await?)
    }

    async fn warnings(&self, name: &str, assets: &[Matched], matcher: &Matcher) -> Result<Vec<String>> {
        let (people, settings) = (BTreeSet::from_iter(self.identity.people().await?), self.settings());
        let dashboards = assets.iter().filter(|one| one.asset.kind == AssetKind::Dashboard && !one.tables.is_empty());
        let owners = dashboards.flat_map(|one| &one.asset.owners).map(|owner| names::fold(owner));
        let lists = [
            (
                "its `sources` names what is not a source",
                self.named(name)?.sources.keys().filter(|name| settings.source(name).is_none()).cloned().collect(),
            ),
            (
                "no source in its `sources` has these connections, so their tables get no badge",
                matcher.unmatched.clone(),
            ),
            (
                "these owners of dashboards have no account, so they get no notices",
                owners.filter(|owner| !people.contains(owner)).collect(),
            ),
        ];
        let warning = |(lead, all): (&str, BTreeSet<String>)| {
            let more =
                all.len().checked_sub(MAX_NAMES + 1).map(|over| format!(", and {} more", over + 1)).unwrap_or_default();
            (!all.is_empty()).then(|| format!("{lead}: {}{more}", words::quoted(all.iter().take(MAX_NAMES))))
        };
        Ok(lists.into_iter().filter_map(warning).collect())
    }

    pub(super) async fn session(&self, name: &str) -> Result<Session> {
        // Without the map, every table would look uncertified.
        self.writes.catch_up().await.and_then(|()| self.must_be_trusted())?;
        open(self.named(name)?).await.map_err(|cause| unusable(name, &cause))
    }

    pub(super) fn listed(&self, name: &str) -> super::Listed {
        locked(&self.listed).entry(name.to_owned()).or_default().clone()
    }

    pub(super) fn named(&self, name: &str) -> Result<&CatalogConfig> {
        let hint = || names::hint(name, self.config.catalogs.keys().map(String::as_str));
        self.config
            .catalogs
            .get(&names::fold(name))
            .ok_or_else(|| Error::not_found(format!("the settings have no such catalog; {}", hint())))
    }
}

pub(crate) async fn open(catalog: &CatalogConfig) -> Result<Session, String> {
    Session::open(catalog.catalog()?, &catalog.login()?).await.map_err(|fault| fault.message)
}

fn unusable(name: &str, cause: &str) -> Error {
    Error::SourceUnavailable(format!("the catalog `{name}` cannot be used: {cause}"))
}

fn first_failure(changes: &[AssetChange]) -> Option<String> {
    let failures: Vec<_> = changes.iter().filter_map(|change| Some((&change.asset, change.error.as_ref()?))).collect();
    let (asset, cause) = failures.first()?;
    Some(format!("{} failed; {asset}: {cause}", words::counted(failures.len() as u64, "write")))
}
