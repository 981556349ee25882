//! `/governance/sla`: the freshness of the certified tables.

use askama::Template;
use hallmark_governance::{Outage, Sla, SlaState};
use hallmark_service::DatasetSummary;
use hallmark_text::words;

use crate::portal::PageResult;
use crate::portal::parts::{Markup, badge, charts, empty, icon, lists, table_link, terms};
use crate::portal::viewer::Viewer;

const ROWS: usize = 25;
/// Each state's name in a URL, its label, its tone and its icon.
const STATES: [(SlaState, &str, &str, &str, &str); 4] = [
    (SlaState::OnTime, "on_time", "On time", "green", "tick"),
    (SlaState::Late, "late", "Late", "amber", "clock"),
    (SlaState::Broken, "broken", "Broken", "red", "cross"),
    (SlaState::NotMeasured, "not_measured", "No SLA", "grey", "dash"),
];

#[derive(Template)]
#[template(path = "pages/sla.html")]
struct Freshness<'a> {
    viewer: &'a Viewer,
    filters: Markup,
    rows: Vec<(&'a DatasetSummary, &'a Sla)>,
    pager: Markup,
}

pub(super) async fn page(viewer: Viewer) -> PageResult {
    let (address, summaries, matches) =
        (&viewer.address, viewer.app.search.summaries().await?, lists::matcher(&viewer.address));
    let mut rows: Vec<_> = summaries
        .iter()
        .filter_map(|summary| Some((&**summary, summary.sla.as_ref()?)))
        .filter(|(summary, _)| matches(&[&summary.name]))
        .collect();
    let choices = STATES
        .map(|(state, name, words, ..)| (name, words, Some(rows.iter().filter(|(_, sla)| sla.state == state).count())));
    let filters =
        lists::filters(address, "state", "Freshness", [("", "All", Some(rows.len()))].into_iter().chain(choices));
    let chosen = STATES.into_iter().find(|(_, name, ..)| *name == address.get("state"));
    rows.retain(|(_, sla)| chosen.is_none_or(|(state, ..)| sla.state == state));
    rows.sort_by_key(|(_, sla)| sla.state);
    let (rows, pager) = lists::page_of(address, rows, ROWS);
    viewer.page("Freshness", &Freshness { viewer: &viewer, filters, rows, pager })
}

fn state(sla: &Sla) -> Markup {
    let (.., words, tone, sign) = STATES.into_iter().find(|(state, ..)| *state == sla.state).unwrap_or(STATES[3]);
    Markup(format!(r#"<span class="state {tone}">{}{words}</span>"#, icon(sign)))
}

impl Freshness<'_> {
    fn outage(&self, outage: &Outage) -> String {
        let (from, cycles) = (self.viewer.on(&outage.from), words::counted(outage.cycles, "cycle"));
        match &outage.until {
            Some(until) => format!("{from} to {}, {cycles}", self.viewer.on(until)),
            None => format!("Since {from}"),
        }
    }
}
