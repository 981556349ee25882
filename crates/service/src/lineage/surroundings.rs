//! Selects the datasets around a table that fit in its lineage diagram.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::Arc;

use hallmark_lineage::Claim;
use hallmark_lineage::Graph;
use hallmark_text::names;

use crate::Result;
use crate::lineage::LineageService;
use crate::lineage::views::LineageView;
use crate::search::summary::DatasetSummary;

/// The most datasets on each side, and their greatest distance from the table.
const ABOVE: (usize, usize) = (10, 3);
const BELOW: (usize, usize) = (5, 1);

pub struct Surroundings {
    pub lineage: LineageView,
    /// Each column's last observed type, by lower-case name.
    pub types: HashMap<String, String>,
    /// The table itself is the first.
    pub datasets: Vec<Neighbour>,
    /// Edges from input to output, as indexes into `datasets`.
    pub links: Vec<(usize, usize)>,
}

pub struct Neighbour {
    /// An FQN or a URL.
    pub name: String,
    pub summary: Option<Arc<DatasetSummary>>,
    pub is_origin: bool,
    /// How many of the table's columns cannot be traced beyond this dataset.
    pub gaps: usize,
    /// How many of its neighbours, on its side of the table, the diagram omits.
    pub left_out: usize,
}

impl LineageService {
    pub async fn surroundings(&self, name: &str) -> Result<Surroundings> {
        let (label, fqn) = self.in_graph(name).await?;
        if self.tables.map.get().graph.claim(&Claim::columns_subject(&names::fold(&label))).is_none() {
            self.read_columns(fqn.clone()).await?;
        } else if self.sources.reading.available_permits() > 1 {
            // The columns are already known, so refresh them in the background.
            let (this, fqn) = (self.clone(), fqn.clone());
            tokio::spawn(async move { this.read_columns(fqn).await });
        }
        let graph = self.tables.map.get().graph;
        let lineage = self.lineage_in(&graph, label, fqn).await?;
        let broken = lineage.columns.iter().filter(|column| !column.traced);
        let on_gaps: BTreeSet<_> = broken.flat_map(|column| &column.path).map(|hop| hop.dataset.as_str()).collect();
        let mut shown = vec![(lineage.fqn.as_str(), 0)];
        for (next, limits) in [(Graph::inputs_of as Next, ABOVE), (Graph::readers_of, BELOW)] {
            spread(&graph, &mut shown, next, limits, &on_gaps);
        }
        let position = |name: &str| shown.iter().position(|(other, _)| names::fold(other) == names::fold(name));
        let links = shown.iter().enumerate().flat_map(|(to, (name, _))| {
            graph
                .inputs_of(name)
                .into_iter()
                .filter_map(position)
                .filter(move |from| *from != to)
                .map(move |from| (from, to))
        });
        let (links, summaries) =
            (links.collect(), self.search.summaries_of(shown.iter().map(|(name, _)| *name).collect::<Vec<_>>()).await?);
        let neighbour = |(name, left_out): &(&str, usize)| Neighbour {
            name: (*name).to_owned(),
            summary: summaries.iter().find(|summary| summary.key == names::fold(name)).cloned(),
            is_origin: graph.is_origin(name),
            gaps: lineage.gaps.iter().filter(|gap| names::fold(&gap.hop.dataset) == names::fold(name)).count(),
            left_out: *left_out,
        };
        let datasets = shown.iter().map(neighbour).collect();
        let read = graph.claim(&Claim::columns_subject(&names::fold(&lineage.fqn)));
        let columns = read.iter().flat_map(|claim| &claim.datasets).flat_map(|table| table.schema.iter().flatten());
        let types = columns
            .filter_map(|column| Some((names::fold(&column.name), column.data_type.as_deref()?.to_owned())))
            .collect();
        Ok(Surroundings { lineage, types, datasets, links })
    }
}

type Next = for<'a> fn(&'a Graph, &str) -> Vec<&'a str>;

/// Adds the nearest datasets on one side, breadth first, preferring those that lead to a gap.
fn spread<'a>(
    graph: &'a Graph,
    shown: &mut Vec<(&'a str, usize)>,
    next: Next,
    (most, depth): (usize, usize),
    on_gaps: &BTreeSet<&str>,
) {
    let (limit, mut queue) = (shown.len() + most, VecDeque::from([(0, 0)]));
    while let Some((position, steps)) = queue.pop_front() {
        let mut found = next(graph, shown[position].0);
        found.retain(|name| shown.iter().all(|(known, _)| names::fold(known) != names::fold(name)));
        found.sort_by_key(|name| !on_gaps.contains(name));
        let room = if steps < depth { limit - shown.len() } else { 0 }.min(found.len());
        shown[position].1 += found.len() - room;
        for name in &found[..room] {
            queue.push_back((shown.len(), steps + 1));
            shown.push((name, 0));
        }
    }
}
