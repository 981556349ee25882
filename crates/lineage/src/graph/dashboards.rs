//! The dashboards in the graph, from dashboard tools and from dbt's exposures.

use super::{Graph, Node};

pub struct Dashboard<'a> {
    pub label: &'a str,
    pub title: &'a str,
    pub link: Option<&'a str>,
    pub owners: Vec<String>,
}

impl Graph {
    pub fn dashboards(&self) -> impl Iterator<Item = Dashboard<'_>> {
        self.nodes.iter().filter_map(|node| node.dashboard())
    }

    /// Those that read a dataset, directly or through others.
    pub fn dashboards_below(&self, label: &str) -> Vec<Dashboard<'_>> {
        let below = self.walk(self.position(label), |node| &node.readers);
        below.into_iter().filter_map(|(position, _)| self.nodes[position].dashboard()).collect()
    }
}

impl Node {
    fn dashboard(&self) -> Option<Dashboard<'_>> {
        let (described, _) = self.descriptions().find(|(one, _)| one.kind.as_deref() == Some(crate::DASHBOARD))?;
        let (label, link) = (&*self.place().label, described.link.as_deref());
        Some(Dashboard { label, title: described.title.as_deref().unwrap_or(label), link, owners: self.owners() })
    }
}
