//! Builds the graph's nodes and edges from claims, the lineage that each run, dbt model, contract or person reports.

use std::collections::BTreeSet;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use super::{Flow, Graph, Node, Place, identity};
use crate::{Claim, Name, version};

/// A claim, with each of its names resolved.
pub(super) struct Entry {
    pub subject: Arc<str>,
    pub claim: Claim,
    /// A hash of the claim's job, ignoring dates in its SQL.
    pub hash: u64,
    /// In order: each description's name and aliases, the job's outputs, the job's inputs.
    pub places: Box<[Arc<Place>]>,
}

impl Entry {
    pub fn new(subject: Arc<str>, claim: Claim, place: impl FnMut(&Name) -> Arc<Place>) -> Self {
        let described = claim.datasets.iter().flat_map(|dataset| [&dataset.name].into_iter().chain(&dataset.same_as));
        let used = claim.job.iter().flat_map(|job| job.outputs.iter().map(|output| &output.name).chain(&job.inputs));
        let places = described.chain(used).collect::<Vec<_>>().into_iter().map(place).collect();
        let of_job = claim.job.as_ref().map(|job| {
            let sql = job.sql.as_ref().map(|sql| (version::of_sql(&sql.text), &sql.dialect));
            (&job.name, job.is_declared, job.is_documented, &job.version, sql, &job.inputs, &job.outputs)
        });
        Self { subject, hash: hash(&of_job), places, claim }
    }

    /// For each description, its name and then its aliases.
    pub fn datasets(&self) -> impl Iterator<Item = &[Arc<Place>]> {
        let mut rest = &self.places[..];
        self.claim.datasets.iter().filter_map(move |description| rest.split_off(..=description.same_as.len()))
    }

    /// Its job's outputs and inputs.
    fn used(&self) -> (&[Arc<Place>], &[Arc<Place>]) {
        self.places[self.datasets().map(<[_]>::len).sum()..]
            .split_at(self.claim.job.as_ref().map_or(0, |job| job.outputs.len()))
    }

    /// The origin that the claim marks and the aliases that it gives, which can affect datasets that it does not name.
    fn global_effects(&self) -> (Option<&str>, Vec<Vec<&str>>) {
        let symlinks = self.datasets().filter(|names| names.len() > 1);
        (self.claim.origin.as_deref(), symlinks.map(|names| names.iter().map(|place| &*place.key).collect()).collect())
    }
}

pub(super) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

impl Graph {
    /// A graph with these entries, and the nodes whose direct lineage may have changed. Those are not traced yet.
    pub(super) fn linked(&self, entries: Vec<Arc<Entry>>) -> (Self, BTreeSet<usize>) {
        let mut claims = self.claims.clone();
        let changes: Vec<_> =
            entries.into_iter().map(|new| (claims.insert(new.subject.clone(), new.clone()), new)).collect();
        let mut graph = Self { naming: self.naming.clone(), claims, ..Self::default() };
        if changes
            .iter()
            .all(|(old, new)| old.as_ref().map(|old| old.global_effects()).unwrap_or_default() == new.global_effects())
        {
            (graph.origins, graph.nodes, graph.index) = (self.origins.clone(), self.nodes.clone(), self.index.clone());
            let mut touched = BTreeSet::new();
            for (old, new) in &changes {
                old.iter().for_each(|old| graph.remove(old, &mut touched));
                graph.add(new, &mut touched);
            }
            if touched.iter().all(|position| graph.nodes[*position].mentions > 0) {
                touched.iter().for_each(|position| graph.connect(*position));
                return (graph, touched);
            }
        }
        // Datasets have merged, split, disappeared or become origins, so the whole graph is relinked.
        let entries: Vec<_> = graph.entries().into_iter().cloned().collect();
        let (groups, index) = identity::identify(&entries);
        (graph.origins, graph.index) = (identity::origins(&graph.naming, &entries), index.into_iter().collect());
        graph.nodes = groups.into_iter().map(|places| graph.new_node(places)).collect();
        let mut touched = BTreeSet::new();
        entries.iter().for_each(|entry| graph.add(entry, &mut touched));
        touched.iter().for_each(|position| graph.connect(*position));
        (graph, touched)
    }

    pub(super) fn node_mut(&mut self, position: usize) -> &mut Node {
        Arc::make_mut(&mut self.nodes[position])
    }

    fn new_node(&self, places: Vec<Arc<Place>>) -> Arc<Node> {
        Arc::new(Node { is_origin: identity::is_origin(&self.origins, &places), places, ..Node::default() })
    }

    fn add(&mut self, entry: &Arc<Entry>, touched: &mut BTreeSet<usize>) {
        for place in &entry.places {
            if !self.index.contains_key(&place.key) {
                self.index.insert(place.key.clone(), self.nodes.len());
                self.nodes.push_back(self.new_node(vec![place.clone()]));
            }
            touched.insert(self.index[&place.key]);
            self.node_mut(self.index[&place.key]).mentions += 1;
        }
        let (outputs, inputs) = entry.used();
        let inputs: Arc<[_]> = inputs.iter().map(|place| self.index[&place.key]).collect();
        for (output, place) in outputs.iter().enumerate() {
            self.node_mut(self.index[&place.key]).flows.push(Flow {
                entry: entry.clone(),
                output,
                inputs: inputs.clone(),
            });
        }
        for (position, places) in entry.datasets().enumerate() {
            self.node_mut(self.index[&places[0].key]).notes.push((entry.clone(), position));
        }
    }

    fn remove(&mut self, entry: &Arc<Entry>, touched: &mut BTreeSet<usize>) {
        for place in &entry.places {
            touched.insert(self.index[&place.key]);
            let node = self.node_mut(self.index[&place.key]);
            node.mentions -= 1;
            node.flows.retain(|flow| !Arc::ptr_eq(&flow.entry, entry));
            node.notes.retain(|(other, _)| !Arc::ptr_eq(other, entry));
        }
    }

    /// Decides which of a node's flows write rows, and registers the node as a reader of their inputs.
    fn connect(&mut self, position: usize) {
        let node = self.node_mut(position);
        node.flows.sort_by(|left, right| left.entry.subject.cmp(&right.entry.subject));
        node.notes.sort_by(|(left, _), (right, _)| left.subject.cmp(&right.subject));
        // Spark reports CREATE TABLE AS twice: once with no inputs, and once as the insert that fills the table.
        let is_filled = node.flows.iter().any(|flow| !flow.output().is_structural && !flow.job().is_declared);
        let has_query =
            |flow: &Flow| flow.job().sql.as_ref().is_some_and(|sql| sql.text.to_lowercase().contains("select"));
        node.writers = node
            .flows
            .iter()
            .filter(|flow| !flow.output().is_structural || (!is_filled && has_query(flow)))
            .cloned()
            .collect();
        let new: BTreeSet<_> = node.writers.iter().flat_map(Flow::feeders).collect();
        let old = BTreeSet::from_iter(std::mem::replace(&mut node.inputs, new.iter().copied().collect()));
        old.difference(&new).for_each(|input| self.node_mut(*input).readers.retain(|reader| *reader != position));
        new.difference(&old).for_each(|input| self.node_mut(*input).readers.push(position));
    }
}
