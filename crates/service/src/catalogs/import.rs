//! Takes in what a catalog knows.
//!
//! Each sync stores its dashboards, descriptions and classifications as lineage claims. Owners and domains decide who
//! approves a table and under which policy, so only an admin's import sets those.

use std::collections::BTreeMap;

use hallmark_catalogs::{Asset, AssetKind, ColumnFacts};
use hallmark_governance::{Actor, Entry, Fqn, Right, authorize};
use hallmark_lineage::{Claim, ColumnNote, DASHBOARD, Description, Job, Name, Output};
use hallmark_text::names;
use serde::Serialize;
use utoipa::ToSchema;

use super::Catalogs;
use super::matching::Matched;
use crate::{DatasetChange, Error, Result};

/// The claims or tables in one write: few enough that no request waits long behind it.
const AT_ONCE: usize = 200;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct CatalogImport {
    pub dry_run: bool,
    pub tables: Vec<ImportedTable>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct ImportedTable {
    pub table_fqn: String,
    /// The owner that it gets; null if it keeps what it has.
    pub owner: Option<String>,
    pub domain: Option<String>,
    /// What was not imported, and why.
    pub note: Option<String>,
}

impl Catalogs {
    /// Gives each table the catalog's owner and domain, where it has none.
    pub async fn import(&self, admin: &Actor, name: &str, dry_run: bool) -> Result<CatalogImport> {
        authorize(admin, Right::Administer, "import from a catalog")?;
        self.named(name)?;
        let (name, people) = (&names::fold(name), self.identity.people().await?);
        let listed = self.listed(name);
        let _only_session = listed.lock().await;
        let (assets, matcher) = self.list(name, &mut self.session(name).await?).await?;
        let (mut tables, mut changes) = (Vec::new(), Vec::new());
        for (fqn, asset) in described(&assets).into_values().filter(|(fqn, _)| matcher.is_known(fqn)) {
            let stored = self.store.read().await?.dataset(fqn).await?;
            let (had_owner, had_domain) =
                stored.map(|dataset| (dataset.owner, dataset.settings.domain)).unwrap_or_default();
            let owners: Vec<_> =
                asset.owners.iter().map(|owner| names::fold(owner)).filter(|_| had_owner.is_none()).collect();
            let owner = owners.iter().find(|owner| people.contains(owner)).cloned();
            let domain = asset.domain.as_deref().map(names::fold).filter(|_| had_domain.is_none());
            let note =
                owners.first().filter(|_| owner.is_none()).map(|first| format!("its owner {first} has no account"));
            if owner.is_some() || domain.is_some() {
                let change = DatasetChange {
                    owner: owner.clone().map(Some),
                    domain: domain.clone().map(Some),
                    ..DatasetChange::default()
                };
                changes.push((tables.len(), fqn, change));
            } else if note.is_none() {
                continue;
            }
            tables.push(ImportedTable { table_fqn: fqn.to_string(), owner, domain, note });
        }
        if !dry_run {
            self.learn(name, &assets).await?;
            for some in changes.chunks(AT_ONCE) {
                let mut write = self.writes.begin().await?;
                for (position, fqn, change) in some {
                    match self.datasets.apply_change(&mut write, admin, fqn, change.clone()).await {
                        Err(refusal @ Error::Refused(_)) => tables[*position].note = Some(refusal.to_string()),
                        applied => _ = applied?,
                    }
                }
                write.commit().await?;
            }
        }
        Ok(CatalogImport { dry_run, tables })
    }

    /// Replaces the catalog's claims.
    pub(super) async fn learn(&self, name: &str, assets: &[Matched]) -> Result<()> {
        let (graph, prefix) = (self.tables.map.get().graph, format!("catalog {name} "));
        let earlier = graph.subjects().filter(|subject| subject.starts_with(&prefix));
        let mut claims: BTreeMap<_, _> = earlier.map(|subject| (subject.to_owned(), Claim::default())).collect();
        for (key, (fqn, asset)) in described(assets) {
            claims.insert(format!("{prefix}table {key}"), of_table(fqn, asset));
        }
        for one in assets.iter().filter(|one| one.asset.kind == AssetKind::Dashboard && !one.asset.reads.is_empty()) {
            claims.insert(format!("{prefix}dashboard {}", one.asset.id), of_dashboard(name, one));
        }
        claims.retain(|subject, claim| {
            graph.claim(subject).cloned().unwrap_or_default().fingerprint() != claim.fingerprint()
        });
        let has_columns = claims.values().flat_map(|claim| &claim.datasets).any(|table| !table.column_notes.is_empty());
        self.assert_all(claims.into_iter().collect()).await?;
        if has_columns { self.surveys.follow_lineage().await } else { Ok(()) }
    }

    /// Drops the dashboards of the catalogs that have left the settings. Their classifications go on masking.
    pub(super) async fn forget_removed_catalogs(&self) -> Result<()> {
        let is_left_over = |subject: &&str| matches!(subject.split(' ').collect::<Vec<_>>()[..], ["catalog", name, "dashboard", ..] if !self.config.catalogs.contains_key(name));
        let graph = self.tables.map.get().graph;
        let left_over =
            graph.subjects().filter(is_left_over).map(|subject| (subject.to_owned(), Claim::default())).collect();
        self.assert_all(left_over).await
    }

    async fn assert_all(&self, claims: Vec<(String, Claim)>) -> Result<()> {
        for some in claims.chunks(AT_ONCE) {
            let mut write = self.writes.begin().await?;
            for (subject, claim) in some {
                write.assert(subject, Entry::SYSTEM, claim.clone()).await?;
            }
            write.commit().await?;
        }
        Ok(())
    }
}

/// The tables about which the catalog says anything, by key. Where several assets stand for one, the fullest counts.
fn described(assets: &[Matched]) -> BTreeMap<String, (&Fqn, &Asset)> {
    let said =
        |asset: &Asset| (asset.columns.len(), asset.owners.len(), asset.description.is_some(), asset.domain.is_some());
    let mut tables: Vec<_> = assets
        .iter()
        .filter(|one| one.asset.kind == AssetKind::Table && said(&one.asset) != Default::default())
        .collect();
    tables.sort_by_key(|one| said(&one.asset));
    tables.into_iter().filter_map(|one| one.tables.first().map(|fqn| (fqn.key(), (fqn, &one.asset)))).collect()
}

fn of_table(fqn: &Fqn, asset: &Asset) -> Claim {
    let note = |column: &ColumnFacts| ColumnNote {
        name: column.name.clone(),
        text: column.description.clone(),
        classification: column.classification.map(str::to_owned),
        ..ColumnNote::default()
    };
    let table = Description {
        name: Name::of_table(fqn),
        text: asset.description.clone(),
        owners: owners(asset),
        column_notes: asset.columns.iter().map(note).collect(),
        ..Description::default()
    };
    Claim { datasets: vec![table], ..Claim::default() }
}

fn of_dashboard(catalog: &str, Matched { asset, tables, others }: &Matched) -> Claim {
    // In a name, `=` would start a partition.
    let named = |scheme: &str, rest: &str| Name::new(&format!("{scheme}://{catalog}"), &rest.replace('=', " "));
    let name = named(DASHBOARD, &format!("{}/{}", asset.id, asset.title));
    let job = Job {
        name: format!("{catalog}/{}", asset.id),
        is_declared: true,
        is_documented: true,
        inputs: tables.iter().map(Name::of_table).chain(others.iter().map(|other| named("catalog", other))).collect(),
        outputs: vec![Output { name: name.clone(), ..Output::default() }],
        ..Job::default()
    };
    let (kind, title, link) = (Some(DASHBOARD.to_owned()), Some(asset.title.clone()), asset.link.clone());
    let dashboard = Description { name, kind, title, link, owners: owners(asset), ..Description::default() };
    Claim { job: Some(job), datasets: vec![dashboard], ..Claim::default() }
}

fn owners(asset: &Asset) -> Vec<String> {
    asset.owners.iter().map(|owner| names::fold(owner)).collect()
}
