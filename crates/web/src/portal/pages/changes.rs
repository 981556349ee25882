//! `/governance/changes`: the Change History page, which lists the log's entries.

use askama::Template;
use axum::http::StatusCode;
use hallmark_service::{Change, ChangeFilter, Page};

use crate::portal::PageResult;
use crate::portal::parts::{Markup, empty, entries, icon, lists, prose, sentence, table_link};
use crate::portal::viewer::Viewer;
use crate::problem::Problem;

#[derive(Template)]
#[template(path = "pages/changes.html")]
struct Changes<'a> {
    viewer: &'a Viewer,
    kinds: Vec<String>,
    people: Vec<String>,
    found: Result<Page<Change>, Problem>,
}

#[derive(Template)]
#[template(path = "parts/history.html")]
struct History<'a> {
    viewer: &'a Viewer,
    changes: &'a [Change],
    names_tables: bool,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (app, address) = (&viewer.app, &viewer.address);
    let found = app.exports.changes_where(&filter(&viewer), &lists::paging(address)).await.map_err(Problem::from);
    let (status, mut kinds) =
        (found.as_ref().map_or_else(Problem::status, |_| StatusCode::OK), app.exports.change_kinds().await?);
    kinds.sort_by_key(|kind| entries::title(kind));
    viewer.page_as(
        status,
        "Change History",
        &Changes { viewer: &viewer, kinds, people: app.identity.people().await?, found },
        None,
    )
}

pub(super) fn history(viewer: &Viewer, changes: &[Change], names_tables: bool) -> Markup {
    Markup::of(History { viewer, changes, names_tables })
}

fn filter(viewer: &Viewer) -> ChangeFilter {
    let [table_fqn, actor, kind, from, to] =
        ["table_fqn", "actor", "kind", "from", "to"].map(|name| viewer.address.query.filled(name));
    ChangeFilter { table_fqn, actor, kind, from, to }
}

impl Changes<'_> {
    fn marks(&self, name: &str) -> Markup {
        lists::marks(self.found.as_ref().is_err_and(|problem| problem.field().unwrap_or("table_fqn") == name))
    }
}
