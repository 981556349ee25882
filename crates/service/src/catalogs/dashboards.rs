//! Lists the dashboards, each with a badge of its own: the worst of its tables.

use std::collections::{BTreeSet, HashMap};

use hallmark_catalogs::severity;
use hallmark_governance::TrustLevel;
use hallmark_text::names;
use serde::Serialize;
use utoipa::ToSchema;

use super::Catalogs;
use crate::{Page, Result};

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DashboardView {
    /// Its name in lineage.
    pub name: String,
    pub title: String,
    /// Its page in its own tool.
    pub url: Option<String>,
    pub owners: Vec<String>,
    /// `certified`, `signed_off`, `recommended`, `uncertified`, `at_risk`, `deprecated` or `revoked`.
    #[schema(value_type = String)]
    pub badge: TrustLevel,
    /// What it reads, the worst first.
    pub tables: Vec<DashboardTable>,
}

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct DashboardTable {
    pub name: String,
    /// False for something that is no table of a source. It counts as uncertified.
    pub known: bool,
    #[schema(value_type = String)]
    pub badge: TrustLevel,
    /// Why it is at risk.
    pub reasons: Vec<&'static str>,
}

impl Catalogs {
    /// The worst first. Each word of `search` must be in the title, an owner's email or a table's name.
    pub async fn dashboards(&self, search: &str) -> Result<Page<DashboardView>> {
        self.must_be_trusted()?;
        let graph = self.tables.map.get().graph;
        let read: BTreeSet<_> = graph.dashboards().flat_map(|dashboard| graph.inputs_of(dashboard.label)).collect();
        let summaries = self.search.summaries_of(read).await?;
        let summaries: HashMap<_, _> = summaries.iter().map(|summary| (&summary.key, summary)).collect();
        let table = |name: &str| {
            let summary = summaries.get(&names::fold(name));
            DashboardTable {
                name: summary.map_or(name, |summary| &summary.name).to_owned(),
                known: summary.is_some(),
                badge: summary.map_or(TrustLevel::Uncertified, |summary| summary.trust),
                reasons: summary
                    .iter()
                    .flat_map(|summary| &summary.badge.reasons)
                    .map(|reason| reason.code.summary())
                    .collect(),
            }
        };
        let (mut views, search) = (Vec::new(), names::fold(search));
        for dashboard in graph.dashboards() {
            let mut tables: Vec<_> = graph.inputs_of(dashboard.label).into_iter().map(table).collect();
            tables.sort_by_key(|table| std::cmp::Reverse(severity(table.badge)));
            let texts = tables.iter().map(|table| &*table.name).chain(dashboard.owners.iter().map(String::as_str));
            let text = names::fold(&texts.chain([dashboard.title]).collect::<Vec<_>>().join(" "));
            views.extend(search.split_whitespace().all(|word| text.contains(word)).then(|| DashboardView {
                name: dashboard.label.to_owned(),
                title: dashboard.title.to_owned(),
                url: dashboard.link.map(str::to_owned),
                owners: dashboard.owners,
                badge: tables.first().map_or(TrustLevel::Uncertified, |worst| worst.badge),
                tables,
            }));
        }
        views.sort_by_cached_key(|view| (std::cmp::Reverse(severity(view.badge)), names::fold(&view.title)));
        Ok(Page::whole(views))
    }
}
