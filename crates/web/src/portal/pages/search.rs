//! `/governance/search`: keyword search over the tables.

use askama::Template;
use hallmark_service::{Hit, Matching, Place};
use hallmark_text::words;

use crate::portal::PageResult;
use crate::portal::parts::{Markup, badge, count, empty, lists, sentence, table_link};
use crate::portal::viewer::Viewer;

const HITS: usize = 25;

#[derive(Template)]
#[template(path = "pages/search.html")]
struct Search<'a> {
    viewer: &'a Viewer,
    total: usize,
    hits: Vec<Hit>,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (address, skip) = (&viewer.address, lists::skipped(&viewer.address, HITS));
    let (total, hits) = viewer
        .app
        .search
        .search(address.get("q"), Matching::EveryWord, address.query.is_on("certified"), (skip, HITS))
        .await?;
    viewer.page(
        "Search",
        &Search { viewer: &viewer, total, hits, pager: lists::pager(address, total, skip.min(total), HITS) },
    )
}

impl Search<'_> {
    /// Whether a search for certified tables has its first one that is not green here. Green ones come first.
    fn starts_not_green(&self, position: impl std::borrow::Borrow<usize>) -> bool {
        self.viewer.address.query.is_on("certified")
            && self.hits.iter().position(|hit| !hit.summary.is_green()) == Some(*position.borrow())
    }
}

/// Where the words of a search were found.
pub(super) fn found_in(hit: &Hit) -> String {
    let mut places: Vec<_> = hit.matches.iter().map(|(_, place)| *place).collect();
    places.sort();
    places.dedup();
    let of_place = |place: Place| {
        let found = hit.matches.iter().filter(|(_, at)| *at == place).map(|(word, _)| format!("“{word}”"));
        let place = match place {
            Place::Name => "its name",
            Place::Tag => "its tags",
            Place::Schema => "its source or schema",
            Place::Column => "a column's name",
            Place::Description => "its description or purpose",
            Place::Notes => "its certification's notes",
            Place::ColumnDescription => "a column's description",
        };
        format!("{} in {place}", words::listed(found))
    };
    places.into_iter().map(of_place).collect::<Vec<_>>().join("; ")
}
