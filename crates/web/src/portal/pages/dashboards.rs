//! The page that lists dashboards, each with the worst badge of its tables.

use askama::Template;
use hallmark_governance::TrustLevel;
use hallmark_service::DashboardView;

use super::Badges;
use crate::portal::PageResult;
use crate::portal::parts::{Markup, empty, icon, lists, table_link};
use crate::portal::viewer::Viewer;

const MAX_TABLES: usize = 5;

#[derive(Template)]
#[template(path = "pages/dashboards.html")]
struct Dashboards<'a> {
    viewer: &'a Viewer,
    dashboards: Vec<DashboardView>,
    badges: Badges,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let all = viewer.app.catalogs.dashboards(viewer.address.get("q")).await?.items;
    let (dashboards, pager) = lists::page_of(&viewer.address, all, lists::ROWS);
    let shown = dashboards.iter().flat_map(|dashboard| dashboard.tables.iter().take(MAX_TABLES));
    let badges = Badges::of(&viewer, shown.map(|table| table.name.clone()).collect()).await?;
    viewer.page("Dashboards", &Dashboards { viewer: &viewer, dashboards, badges, pager })
}

/// A dashboard's tone, icon, label and advice.
fn words(badge: &TrustLevel) -> [&'static str; 4] {
    match badge {
        TrustLevel::Certified => ["green", "seal", "Certified", "Each table that it reads is certified."],
        TrustLevel::SignedOff => {
            ["blue", "pen", "Signed off, not measured", "It reads a table that no check stands behind."]
        }
        TrustLevel::Recommended | TrustLevel::Uncertified => {
            ["grey", "dash", "Uncertified", "It reads data that is not certified."]
        }
        TrustLevel::AtRisk => ["amber", "alert", "At risk", "Read why before you use it."],
        TrustLevel::Deprecated => ["grey", "archive", "Deprecated", "It reads a table that should no longer be used."],
        TrustLevel::Revoked => ["red", "cross", "Revoked", "Do not rely on it."],
    }
}
