//! The graph that the claims in force add up to.
//!
//! A graph never changes. [`Graph::with`] makes another, which shares all that the new claims leave alone, and traces
//! the columns again only below what has changed.

mod coverage;
mod identity;
mod impact;
mod kept;
mod link;
mod overview;
mod solve;
mod trace;

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

pub use coverage::{ColumnPath, Ending, Hop, Input};
use hallmark_governance::{Fqn, Origins};
use hallmark_measure::names;
use identity::is_within;
pub use impact::{Affected, Link};
use link::Entry;
pub use overview::{Mismatch, Overview, Producer, Unmatched};
pub use trace::Fault;
use trace::Trace;

use crate::sharing::{SharingMap, SharingVec};
use crate::{Claim, Description, Job, Name, Naming, Output};

#[derive(Default)]
pub struct Graph {
    naming: Arc<Naming>,
    /// By subject.
    claims: SharingMap<Arc<Entry>>,
    /// In lower case.
    origins: BTreeSet<String>,
    nodes: SharingVec<Arc<Node>>,
    /// The node of each name's key.
    index: SharingMap<usize>,
    changed: Vec<Arc<str>>,
}

/// One name of a dataset.
#[derive(Debug)]
struct Place {
    /// An FQN if it is a table's, and else a URL.
    label: Arc<str>,
    /// The label without regard to letter case.
    key: Arc<str>,
    is_table: bool,
}

/// A dataset.
#[derive(Clone, Default)]
struct Node {
    /// Its FQN first, if it has one.
    places: Vec<Arc<Place>>,
    /// How often the claims name it.
    mentions: usize,
    flows: Vec<Flow>,
    /// Those of its flows that fill it.
    writers: Vec<Flow>,
    /// Each claim that describes it, with the position of that description.
    notes: Vec<(Arc<Entry>, usize)>,
    inputs: Vec<usize>,
    readers: Vec<usize>,
    is_origin: bool,
    /// A hash of all of its own that its trace depends on, once it has been traced.
    own_signature: Option<u64>,
    /// The same with all that is above it.
    signature: u64,
    /// That of a dataset which no job writes is worked out when it is first needed: see [`Graph::trace`].
    trace: OnceLock<Arc<Trace>>,
    origins: OnceLock<Box<Origins>>,
}

/// One job's writing of one dataset.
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

    /// The graph with these claims in the place of those on the same subjects.
    pub fn with(&self, claims: impl IntoIterator<Item = (String, Claim)>) -> Self {
        let entry = |(subject, claim): (String, _)| Arc::new(Entry::new(subject.into(), claim, &self.naming));
        let (mut graph, touched) = self.linked(claims.into_iter().map(entry).collect());
        solve::trace(&mut graph, touched, self);
        graph
    }

    /// A claim of a table's columns takes more room once this has lent it, and [`Graph::read_claim`] leaves it as it is.
    pub fn claim(&self, subject: &str) -> Option<&Claim> {
        self.claims.get(subject).map(|entry| entry.claim.lend())
    }

    pub fn read_claim(&self, subject: &str) -> Option<Cow<'_, Claim>> {
        self.claims.get(subject).map(|entry| entry.claim.read())
    }

    pub fn has_claim(&self, subject: &str) -> bool {
        self.claims.contains_key(subject)
    }

    /// In no order.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(|subject| &**subject)
    }

    /// Each with its subject, in the order of those.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &Job)> {
        self.entries().into_iter().filter_map(|entry| Some((&*entry.subject, entry.claim.whole()?.job.as_ref()?)))
    }

    /// In the order of their subjects, each as [`Graph::claim`] lends it.
    pub fn claims(&self) -> impl Iterator<Item = (&str, &Claim)> {
        self.entries().into_iter().map(|entry| (&*entry.subject, entry.claim.lend()))
    }

    /// What a dataset goes by: its FQN if any of its names is a table's, and else a URL.
    pub fn label(&self, name: &Name) -> String {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(&place, Node::place).label.to_string()
    }

    /// The table that a name stands for, by itself or through a symlink.
    pub fn table(&self, name: &Name) -> Option<Fqn> {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(&place, Node::place).table()
    }

    /// A dataset's key, which takes no room of its own if the graph has it.
    pub fn share_key(&self, key: &str) -> Arc<str> {
        self.index.share_key(key)
    }

    pub fn has(&self, label: &str) -> bool {
        self.node(label).is_some()
    }

    /// The keys of the datasets whose lineage is not as in the graph that this one was made from.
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
        self.index.get(label).or_else(|| self.index.get(&names::fold(label))).copied()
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

    /// Those that may say more than its columns.
    fn descriptions(&self) -> impl Iterator<Item = (&Claim, &Description)> {
        self.notes.iter().filter_map(|(entry, position)| entry.claim.whole().map(|own| (own, &own.datasets[*position])))
    }

    /// Those that its descriptions name, and then those of its jobs.
    fn owners(&self) -> Vec<String> {
        let all = self
            .descriptions()
            .flat_map(|(_, own)| &own.owners)
            .chain(self.writers.iter().flat_map(|flow| &flow.job().owners));
        let mut seen = BTreeSet::new();
        all.filter(|owner| seen.insert(*owner)).cloned().collect()
    }
}

impl Flow {
    fn claim(&self) -> &Claim {
        self.entry.claim.lend()
    }

    fn job(&self) -> &Job {
        self.claim().job.as_ref().expect("only a job has flows")
    }

    fn output(&self) -> &Output {
        &self.job().outputs[self.output]
    }

    /// The nodes that feed this output.
    fn feeders(&self) -> impl Iterator<Item = usize> {
        let feeds = |position: &usize| self.output().inputs.as_ref().is_none_or(|own| own.contains(position));
        (0..self.inputs.len()).filter(feeds).map(|position| self.inputs[position])
    }
}

/// The parts of a name or a path, in lower case and less any extension.
pub(crate) fn segments(name: &str) -> Vec<String> {
    let name = if name.contains('/') { crate::name::stem(name) } else { name };
    name.split(['.', '/'])
        .map(|part| names::fold(part.trim_matches(['"', '`'])))
        .filter(|part| !part.is_empty())
        .collect()
}
