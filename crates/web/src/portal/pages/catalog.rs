//! `/data-quality/catalog-browser`: each table's badge beside its scores.

use std::sync::Arc;

use askama::Template;
use hallmark_governance::Stage;
use hallmark_service::DatasetSummary;

use crate::portal::PageResult;
use crate::portal::parts::{Markup, badge, charts, empty, lists, table_link, terms};
use crate::portal::viewer::Viewer;

#[derive(Template)]
#[template(path = "pages/catalog.html")]
struct Catalog<'a> {
    viewer: &'a Viewer,
    filters: Markup,
    summaries: Vec<Arc<DatasetSummary>>,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (address, mut summaries, matches) =
        (&viewer.address, viewer.app.search.summaries().await?, lists::matcher(&viewer.address));
    summaries.retain(|summary| matches(&[&summary.name, summary.dataset.owner.as_deref().unwrap_or_default()]));
    let count = |stage| Some(summaries.iter().filter(|summary| summary.stage == stage).count());
    let choices = Stage::ALL.map(|stage| (stage.name(), badge::stage_name(&stage), count(stage)));
    let filters =
        lists::filters(address, "stage", "Stage", [("", "All", Some(summaries.len()))].into_iter().chain(choices));
    let chosen = Stage::ALL.into_iter().find(|stage| stage.name() == address.get("stage"));
    summaries.retain(|summary| chosen.is_none_or(|stage| summary.stage == stage));
    lists::sort(address, &mut summaries, |key, left, right| match key {
        "table" => Some(left.key.cmp(&right.key)),
        "quality" => left.scores.quality.partial_cmp(&right.scores.quality),
        "freshness" => left.scores.freshness.partial_cmp(&right.scores.freshness),
        "lineage" => left.scores.lineage.partial_cmp(&right.scores.lineage),
        "score" => left.scores.overall.partial_cmp(&right.scores.overall),
        _ => Some(left.rank().cmp(&right.rank())),
    });
    let (summaries, pager) = lists::page_of(address, summaries, lists::ROWS);
    viewer.page("Catalog", &Catalog { viewer: &viewer, filters, summaries, pager })
}
