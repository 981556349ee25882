//! The lineage graph, built from the newest claim (lineage report) on each subject, such as a job.
//!
//! A graph is immutable. [`Graph::with`] makes a new one that shares the unchanged nodes, and traces columns again only
//! downstream of a change.

mod coverage;
mod dashboards;
mod identity;
mod impact;
mod link;
mod overview;
mod solve;
mod trace;
mod trace_builder;

use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

pub use coverage::{ColumnPath, Ending, Hop, Input};
pub use dashboards::Dashboard;
use hallmark_governance::{Fqn, Origins};
use hallmark_text::names;
use identity::is_within;
pub use impact::{Affected, Link};
use link::Entry;
pub use overview::{Mismatch, Overview, Producer, Unmatched};
pub use trace::Fault;
use trace::Trace;

use crate::{Authority, Claim, Column, Description, Job, Name, Naming, Output};

/// Its collections share their contents with their copies, so that one new claim costs the same in a graph of any size.
#[derive(Default)]
pub struct Graph {
    naming: Arc<Naming>,
    /// The newest claim on each subject.
    claims: imbl::HashMap<Arc<str>, Arc<Entry>>,
    /// The names that are marked as origins, in lower case.
    origins: BTreeSet<String>,
    nodes: imbl::Vector<Arc<Node>>,
    /// The node of each name's key.
    index: imbl::HashMap<Arc<str>, usize>,
    changed: Vec<Arc<str>>,
}

/// One name of a dataset.
#[derive(PartialEq)]
struct Place {
    /// A table's FQN, or else a URL.
    label: Arc<str>,
    /// The case-folded label.
    key: Arc<str>,
    is_table: bool,
}

/// A dataset.
#[derive(Clone, Default)]
struct Node {
    /// The dataset's names, with its FQN first if it has one.
    places: Vec<Arc<Place>>,
    /// How often the claims name it.
    mentions: usize,
    flows: Vec<Flow>,
    /// The flows that write rows to it.
    writers: Vec<Flow>,
    /// Each claim that describes it, with the position of that description.
    notes: Vec<(Arc<Entry>, usize)>,
    inputs: Vec<usize>,
    readers: Vec<usize>,
    is_origin: bool,
    /// A hash of the node's direct lineage and schema. `None` until it is traced.
    own_signature: Option<u64>,
    /// `own_signature`, combined with the signatures of everything upstream.
    signature: u64,
    /// Computed on first use for a dataset that no job writes: see [`Graph::trace`].
    trace: OnceLock<Arc<Trace>>,
    /// Computed on first use.
    origins: OnceLock<Origins>,
}

/// One output of one job: the job writes this dataset.
#[derive(Clone)]
struct Flow {
    entry: Arc<Entry>,
    output: usize,
    /// The node of each of the job's inputs.
    inputs: Arc<[usize]>,
}

impl Graph {
    pub fn new(naming: Naming) -> Self {
        let origins = identity::origins(&naming, &[]);
        Self { naming: Arc::new(naming), origins, ..Self::default() }
    }

    /// A new graph in which these claims replace those on the same subjects.
    pub fn with(&self, claims: impl IntoIterator<Item = (String, Claim)>) -> Self {
        let entry = |(subject, claim): (String, Claim)| {
            Arc::new(Entry::new(subject.into(), claim, |name| Arc::new(Place::new(name, &self.naming))))
        };
        let (mut graph, touched) = self.linked(claims.into_iter().map(entry).collect());
        solve::trace(&mut graph, touched, self);
        graph
    }

    pub fn claim(&self, subject: &str) -> Option<&Claim> {
        self.claims.get(subject).map(|entry| &entry.claim)
    }

    /// The subjects of all claims, in no particular order.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(|subject| &**subject)
    }

    /// Every job with the subject of its claim, sorted by subject.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &Job)> {
        self.claims().filter_map(|(subject, claim)| Some((subject, claim.job.as_ref()?)))
    }

    /// Sorted by subject.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &Claim)> {
        self.entries().into_iter().map(|entry| (&*entry.subject, &entry.claim))
    }

    /// A dataset's display name: its FQN if it is a table, or else a URL.
    pub fn label(&self, name: &Name) -> String {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(&place, Node::place).label.to_string()
    }

    /// The table that a name refers to, directly or through an alias.
    pub fn table(&self, name: &Name) -> Option<Fqn> {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(&place, Node::place).table()
    }

    pub fn has(&self, label: &str) -> bool {
        self.node(label).is_some()
    }

    /// The keys of the datasets whose lineage differs from the previous graph's.
    pub fn changed(&self) -> impl Iterator<Item = &str> {
        self.changed.iter().map(|key| &**key)
    }

    pub fn is_origin(&self, label: &str) -> bool {
        self.node(label).map_or_else(|| is_within(&self.origins, &names::fold(label)), |node| node.is_origin)
    }

    fn entries(&self) -> Vec<&Arc<Entry>> {
        let mut entries: Vec<_> = self.claims.values().collect();
        entries.sort_unstable_by_key(|entry| &entry.subject);
        entries
    }

    fn position(&self, label: &str) -> Option<usize> {
        self.index.get(label).or_else(|| self.index.get(&*names::fold(label))).copied()
    }

    fn node(&self, label: &str) -> Option<&Node> {
        self.position(label).map(|position| &*self.nodes[position])
    }

    /// The nodes that `next` leads to from `starts`, nearest first, each with the one that it was reached from.
    fn walk<'a>(
        &'a self,
        starts: impl IntoIterator<Item = usize>,
        next: impl Fn(&'a Node) -> &'a [usize],
    ) -> Vec<(usize, usize)> {
        let (mut is_seen, mut queue, mut reached) =
            (vec![false; self.nodes.len()], VecDeque::from_iter(starts), Vec::new());
        queue.iter().for_each(|start| is_seen[*start] = true);
        while let Some(from) = queue.pop_front() {
            for &to in next(&self.nodes[from]) {
                if !std::mem::replace(&mut is_seen[to], true) {
                    reached.push((to, from));
                    queue.push_back(to);
                }
            }
        }
        reached
    }
}

impl Place {
    fn new(name: &Name, naming: &Naming) -> Self {
        let table = naming.table(name);
        let label: Arc<str> = table.as_ref().map_or_else(|| name.to_string(), Fqn::to_string).into();
        let key = Some(names::fold(&label)).filter(|key| **key != *label).map_or_else(|| label.clone(), Arc::from);
        Self { key, label, is_table: table.is_some() }
    }

    fn table(&self) -> Option<Fqn> {
        self.label.parse().ok().filter(|_| self.is_table)
    }
}

impl Node {
    fn place(&self) -> &Place {
        &self.places[0]
    }

    /// Each description of the dataset, with the time of its claim.
    fn descriptions(&self) -> impl Iterator<Item = (&Description, chrono::DateTime<chrono::Utc>)> {
        self.notes.iter().map(|(entry, position)| (&entry.claim.datasets[*position], entry.claim.at))
    }

    fn kind(&self) -> Option<String> {
        self.descriptions().find_map(|(description, _)| description.kind.clone())
    }

    /// The owners that its descriptions name, and then the owners of its jobs.
    fn owners(&self) -> Vec<String> {
        let mut seen = BTreeSet::new();
        self.named_owners().filter(|owner| seen.insert(*owner)).cloned().collect()
    }

    /// The same, with repeats.
    fn named_owners(&self) -> impl Iterator<Item = &String> {
        let described = self.descriptions().flat_map(|(description, _)| &description.owners);
        described.chain(self.writers.iter().flat_map(|flow| &flow.job().owners))
    }

    fn schema(&self) -> Option<&[Column]> {
        self.best_description()?.schema.as_deref()
    }

    /// The described schema or, once the dataset is traced, the one derived from its job's SQL.
    fn any_schema(&self) -> Option<&[Column]> {
        self.schema().or_else(|| self.trace.get()?.schema.as_deref())
    }

    fn authority(&self) -> Option<Authority> {
        self.best_description().map(|description| description.authority)
    }

    /// Of the descriptions that have a schema, the newest with the highest authority.
    fn best_description(&self) -> Option<&Description> {
        let with_schema = self.descriptions().filter(|(description, _)| description.schema.is_some());
        with_schema.max_by_key(|(description, at)| (description.authority, *at)).map(|(description, _)| description)
    }
}

impl Flow {
    fn job(&self) -> &Job {
        self.entry.claim.job.as_ref().expect("only a job has flows")
    }

    fn output(&self) -> &Output {
        &self.job().outputs[self.output]
    }

    /// The nodes that feed this output.
    fn feeders(&self) -> impl Iterator<Item = usize> {
        let feeds = |position: &usize| self.output().inputs.as_ref().is_none_or(|inputs| inputs.contains(position));
        (0..self.inputs.len()).filter(feeds).map(|position| self.inputs[position])
    }
}

/// The parts of a name or path, in lower case and without a file extension.
pub(crate) fn segments(name: &str) -> Vec<String> {
    let name = if name.contains('/') { crate::name::stem(name) } else { name };
    name.split(['.', '/'])
        .map(|part| names::fold(part.trim_matches(['"', '`'])))
        .filter(|part| !part.is_empty())
        .collect()
}
