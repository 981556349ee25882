//! Routes of the portal's pages. Each module loads a page's data and renders its template.

mod administration;
mod approvals;
mod assistant;
mod audit;
mod catalog;
mod certifications;
mod changes;
mod contracts;
mod dashboards;
mod dataset;
mod diff;
mod editor;
mod explore;
mod health;
mod incidents;
pub(super) mod onboarding;
mod outcomes;
mod overview;
mod personal;
mod query;
mod search;
mod sla;
mod verify;

use std::sync::Arc;

use axum::Router;
use axum::routing::{get, post};
use hallmark_service::{App, DatasetSummary, Result};
use hallmark_text::names;

use super::parts::{Markup, badge};
use super::viewer::Viewer;

pub(super) fn routes() -> Router<App> {
    Router::new()
        .route("/governance", get(overview::page))
        .route("/governance/signs", get(overview::signs))
        .route("/governance/outcomes", get(outcomes::page))
        .route("/governance/outcomes.csv", get(outcomes::export))
        .route("/governance/onboarding", get(onboarding::board))
        .route("/governance/onboarding/tables", get(onboarding::tables))
        .route("/governance/certifications", get(certifications::page))
        .route("/governance/approvals", get(approvals::page))
        .route("/portal/decide", post(approvals::decide))
        .route("/governance/changes", get(changes::page))
        .route("/governance/contracts", get(contracts::list))
        .route("/governance/contracts/{fqn}", get(contracts::versions))
        .route("/governance/contracts/{fqn}/edit", get(editor::page).post(editor::submit))
        .route("/governance/sla", get(sla::page))
        .route("/governance/search", get(search::page))
        .route("/ai-assistant", get(assistant::page).post(assistant::ask))
        .route("/explore", get(explore::page))
        .route("/data-quality/catalog-browser", get(catalog::page))
        .route("/datasets/{fqn}", get(dataset::page))
        .route("/datasets/{fqn}/diff", get(diff::page))
        .route("/datasets/{fqn}/reads", get(audit::reads))
        .route("/runs/{id}", get(dataset::run))
        .route("/query", get(query::page).post(query::run))
        .route("/incidents", get(incidents::list))
        .route("/incidents/{id}", get(incidents::page))
        .route("/inbox", get(personal::inbox))
        .route("/tasks", get(personal::tasks))
        .route("/tokens", get(personal::tokens))
        .route("/audit", get(audit::page))
        .route("/audit/past", get(audit::standing))
        .route("/audit/reports/{id}", get(audit::report))
        .route("/verify", get(verify::page).post(verify::check))
        .route("/policies", get(administration::policies))
        .route("/admin/people", get(administration::people))
        .route("/admin/sources", get(administration::sources))
        .route("/dashboards", get(dashboards::page))
        .route("/admin/health", get(health::page))
        .route("/admin/outbox", get(administration::outbox))
}

/// The badges of the tables that a page mentions.
struct Badges(Vec<Arc<DatasetSummary>>);

impl Badges {
    async fn of(viewer: &Viewer, tables: Vec<String>) -> Result<Self> {
        viewer.app.search.summaries_of(tables).await.map(Self)
    }

    fn pill(&self, table: impl ToString) -> Markup {
        let key = names::fold(&table.to_string());
        self.0
            .iter()
            .find(|summary| names::fold(&summary.name) == key)
            .map(|summary| badge::pill(summary))
            .unwrap_or_default()
    }
}
