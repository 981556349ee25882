//! `/query`: read-only SQL with the viewer's rights.

use askama::Template;
use axum::http::StatusCode;
use hallmark_governance::Fqn;
use hallmark_service::{Answered, Query};
use hallmark_text::names;

use super::Badges;
use crate::portal::PageResult;
use crate::portal::parts::checks::PAGE_ROWS;
use crate::portal::parts::{Markup, checks, count, icon, prose, sentence, table_link};
use crate::portal::viewer::{Submitter, Viewer};
use crate::problem::Problem;

#[derive(Template)]
#[template(path = "pages/query.html")]
struct QueryPage<'a> {
    form: Markup,
    /// The result, and the badges of the tables that the query read.
    answer: Option<(&'a Answered, Badges)>,
    viewer: &'a Viewer,
    /// The rows before this page's.
    skip: usize,
}

#[derive(Template)]
#[template(path = "parts/query.html")]
struct QueryBox<'a> {
    viewer: &'a Viewer,
    sql: &'a str,
    problem: Option<&'a Problem>,
}

/// A GET only fills in the SQL. Running a query is recorded, so it needs a POST.
pub(super) async fn page(viewer: Viewer) -> PageResult {
    viewer.page(
        "Query",
        &QueryPage {
            form: Markup::of(QueryBox { viewer: &viewer, sql: viewer.input.get("sql"), problem: None }),
            answer: None,
            viewer: &viewer,
            skip: 0,
        },
    )
}

pub(super) async fn run(Submitter(viewer): Submitter) -> PageResult {
    let sql = viewer.input.text("sql");
    let answered =
        viewer.app.queries.query_with_tables(&viewer.actor, Query { sql: sql.clone() }).await.map_err(Problem::from);
    if let Some(rows) = answered.as_ref().ok().map(|answered| &answered.rows).filter(|_| viewer.input.is_on("download"))
    {
        let cells = checks::cells(rows).map(|row| row.into_iter().map(Option::unwrap_or_default).collect());
        return Ok(crate::spreadsheet::file("query.csv", [rows.columns.clone()].into_iter().chain(cells)));
    }
    let last = answered.as_ref().map_or(0, |answered| answered.rows.rows.len().saturating_sub(1));
    let skip = viewer.input.number::<usize>("skip").unwrap_or(0).min(last) / PAGE_ROWS * PAGE_ROWS;
    let answer = match &answered {
        Ok(answered) => Some((answered, Badges::of(&viewer, answered.tables.clone()).await?)),
        Err(_) => None,
    };
    let (problem, status) =
        (answered.as_ref().err(), answered.as_ref().map_or_else(Problem::status, |_| StatusCode::OK));
    viewer.page_as(
        status,
        "Query",
        &QueryPage {
            form: Markup::of(QueryBox { viewer: &viewer, sql: &sql, problem }),
            answer,
            viewer: &viewer,
            skip,
        },
        None,
    )
}

impl QueryPage<'_> {
    fn grid(&self, answered: &Answered) -> Markup {
        checks::answer_from(&answered.rows, self.skip)
    }

    /// The number of this page's last row.
    fn end(&self, answered: &Answered) -> usize {
        answered.rows.rows.len().min(self.skip + PAGE_ROWS)
    }
}

/// The query box on a table's page.
pub(super) fn of_table(viewer: &Viewer, fqn: &Fqn) -> Markup {
    let name = [&fqn.source, &fqn.schema, &fqn.table].map(|part| names::quote(part)).join(".");
    Markup::of(QueryBox { viewer, sql: &format!("SELECT * FROM {name} LIMIT 20"), problem: None })
}
