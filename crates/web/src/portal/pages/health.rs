//! The page that tests what the settings name, and shows each catalog's latest sync.

use askama::Template;
use hallmark_service::{CatalogView, Diagnosis};
use hallmark_text::words;

use crate::portal::PageResult;
use crate::portal::parts::{capitalised, icon, sentence};
use crate::portal::viewer::Viewer;

#[derive(Template)]
#[template(path = "pages/health.html")]
struct Health<'a> {
    viewer: &'a Viewer,
    diagnosis: Diagnosis,
    catalogs: Vec<CatalogView>,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let diagnosis = viewer.app.admin.doctor(&viewer.actor)?.examine().await;
    let catalogs = viewer.app.catalogs.catalogs(&viewer.actor).await?.items;
    viewer.page("Health", &Health { viewer: &viewer, diagnosis, catalogs })
}
