//! `/audit`: the state of the log and its keys, a table's past status, and the data that each report used.

use askama::Template;
use axum::http::StatusCode;
use hallmark_service::{Audit, DatasetView, KeyView, Page, ReadsFilter, ReadsView, ReportView};

use crate::portal::PageResult;
use crate::portal::address::link;
use crate::portal::parts::badge::BadgeStyle;
use crate::portal::parts::{Markup, count, empty, icon, label, lists, past, segment, sentence, table_link};
use crate::portal::viewer::Viewer;
use crate::problem::Problem;

#[derive(Template)]
#[template(path = "pages/audit.html")]
struct Overview<'a> {
    viewer: &'a Viewer,
    checkpoint: String,
    audit: Option<Audit>,
    /// Why the server refuses writes, if it does.
    write_refusal: Option<String>,
    keys: Vec<KeyView>,
    reports: Page<ReportView>,
}

#[derive(Template)]
#[template(path = "pages/past.html")]
struct Past<'a> {
    viewer: &'a Viewer,
    found: Option<Result<DatasetView, Problem>>,
    /// With a day and no table, the tables that were certified then.
    certified: Option<Page<DatasetView>>,
}

#[derive(Template)]
#[template(path = "pages/reads.html")]
struct Reads<'a> {
    viewer: &'a Viewer,
    page: Page<ReadsView>,
}

#[derive(Template)]
#[template(path = "pages/report.html")]
struct Report<'a> {
    viewer: &'a Viewer,
    report: &'a ReportView,
    tables: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, table) = (&viewer.app, viewer.address.query.filled("table_fqn"));
    let page = Overview {
        viewer: &viewer,
        checkpoint: app.log.checkpoint()?,
        audit: app.log.latest_audit(),
        write_refusal: app.must_be_trusted().err().map(|error| error.to_string()),
        keys: app.admin.keys().await?.items,
        reports: app.exports.reports(table.as_deref(), None, &lists::paging(&viewer.address)).await?,
    };
    viewer.page("Audit", &page)
}

pub(super) async fn standing(viewer: Viewer) -> PageResult {
    let (query, mut found) = (&viewer.address.query, None);
    if let Some((table, as_of)) = query.filled("table_fqn").zip(query.filled("as_of")) {
        found = Some(viewer.app.exports.dataset_as_of(&table, &as_of).await.map_err(Problem::from));
    }
    let mut certified = None;
    if let Some(as_of) = query.filled("as_of").filter(|_| found.is_none()) {
        match viewer.app.exports.datasets_as_of("", Some(true), &as_of, &lists::paging(&viewer.address)).await {
            Ok(page) => certified = Some(page),
            Err(error) => found = Some(Err(error.into())),
        }
    }
    let status = found.as_ref().and_then(|found| found.as_ref().err()).map_or(StatusCode::OK, Problem::status);
    viewer.page_as(status, "A past standing", &Past { viewer: &viewer, found, certified }, None)
}

pub(super) async fn reads(viewer: Viewer) -> PageResult {
    let filter = ReadsFilter { from: viewer.address.query.filled("from"), to: viewer.address.query.filled("to") };
    let page = viewer.app.insights.reads(&viewer.actor, &viewer.name, &filter, &lists::paging(&viewer.address)).await?;
    viewer.page("Who read it", &Reads { viewer: &viewer, page })
}

pub(super) async fn report(viewer: Viewer) -> PageResult {
    let report = viewer.app.exports.report(&viewer.name).await?;
    let tables = past::behind(Some(&report), &report.datasets);
    viewer.page(&report.recording.name, &Report { viewer: &viewer, report: &report, tables })
}

impl Overview<'_> {
    /// Whether this server's last audit found no fault. Another process may still have found one.
    fn has_no_faults(&self) -> bool {
        self.audit.as_ref().is_none_or(|audit| audit.passed)
    }
}

impl Past<'_> {
    fn path_of(&self, view: &DatasetView) -> String {
        link("/audit/past", [("table_fqn", view.fqn.as_str()), ("as_of", self.viewer.address.get("as_of"))])
    }

    fn badge_of(view: &DatasetView) -> Markup {
        BadgeStyle::of(&view.badge, view.stage).pill(None)
    }
    fn marks(&self, name: &str) -> Markup {
        let is_faulty = |problem: &Problem| (problem.field() == Some("as_of")) == (name == "as_of");
        lists::marks(self.found.as_ref().is_some_and(|found| found.as_ref().is_err_and(is_faulty)))
    }

    /// The URL of the table's audit pack, if the viewer may download it.
    fn pack(&self, view: &DatasetView) -> Option<String> {
        let (actor, path) = (&self.viewer.actor, format!("/api/v1/datasets/{}/pack", segment(&view.fqn)));
        let is_theirs = [&view.owner, &view.steward].into_iter().flatten().any(|named| *named == actor.email);
        (actor.exports() || is_theirs).then(|| link(&path, [("as_of", self.viewer.address.get("as_of"))]))
    }
}
