//! The graph that the claims in force add up to.
//!
//! A graph never changes. [`Graph::with`] makes another, which shares all that the new claims leave alone, and traces
//! the columns again only below what has changed.

mod builder;
mod coverage;
mod draft;
mod identity;
mod impact;
mod kept;
mod link;
mod overview;
mod records;
mod solve;
mod trace;

use std::borrow::Cow;
use std::collections::{BTreeSet, VecDeque};
use std::sync::{Arc, OnceLock};

use builder::Batch;
pub use builder::Builder;
pub use coverage::{ColumnPath, Ending, Hop, Input};
use hallmark_governance::Fqn;
use hallmark_measure::names;
use identity::is_within;
pub use impact::{Affected, Link};
use link::Entry;
pub use overview::{Mismatch, Overview, Producer, Unmatched};
use records::Records;
pub use trace::Fault;
use trace::Trace;

use crate::sharing::{SharingMap, SharingVec};
use crate::{Authority, Claim, Column, Description, Job, Name, Naming};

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
#[derive(PartialEq)]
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
    /// Packed, once they have been asked for.
    origins: OnceLock<Records>,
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
        let mut batch = Batch::default();
        claims.into_iter().for_each(|(subject, claim)| batch.add(self, subject, claim));
        batch.onto(self)
    }

    /// A claim takes five times the room once this has lent it, and [`Graph::read_claim`] leaves it as it is.
    pub fn claim(&self, subject: &str) -> Option<&Claim> {
        self.claims.get(subject).map(|entry| entry.claim.lend())
    }

    pub fn read_claim(&self, subject: &str) -> Option<Cow<'_, Claim>> {
        self.claims.get(subject).map(|entry| Cow::Owned(entry.claim.read()))
    }

    pub fn has_claim(&self, subject: &str) -> bool {
        self.claims.contains_key(subject)
    }

    /// In no order.
    pub fn subjects(&self) -> impl Iterator<Item = &str> {
        self.claims.keys().map(|subject| &**subject)
    }

    /// Each with its subject, in the order of those, and as [`Graph::claim`] lends it.
    pub fn jobs(&self) -> impl Iterator<Item = (&str, &Job)> {
        self.job_names().filter_map(|(subject, _)| Some((subject, self.claim(subject)?.job.as_ref()?)))
    }

    /// Each with its subject, in the order of those.
    pub fn job_names(&self) -> impl Iterator<Item = (&str, String)> {
        self.entries().into_iter().filter_map(|entry| Some((&*entry.subject, entry.claim.job()?.name)))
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

    /// Each less its names, its schema and its tests.
    fn descriptions(&self) -> impl Iterator<Item = Description> {
        self.notes.iter().map(|(entry, position)| entry.claim.description(*position))
    }

    fn owners(&self) -> Vec<String> {
        self.kind_and_owners().1
    }

    /// The owners are those that its descriptions name, and then those of its jobs.
    fn kind_and_owners(&self) -> (Option<String>, Vec<String>) {
        let (mut kind, mut owners, mut seen) = (None, Vec::new(), BTreeSet::new());
        for own in self.descriptions() {
            kind = kind.or(own.kind);
            owners.extend(own.owners);
        }
        owners.extend(self.writers.iter().flat_map(|flow| flow.entry.claim.job_owners()));
        owners.retain(|owner| seen.insert(owner.clone()));
        (kind, owners)
    }

    /// The newest of the schemas that are most to be believed.
    fn schema(&self) -> Option<Vec<Column>> {
        self.best_note().and_then(|(entry, position)| entry.claim.schema(position))
    }

    /// The same or else, once it has been traced, the one that its job's SQL gives.
    fn any_schema(&self) -> Option<Vec<Column>> {
        self.schema().or_else(|| self.trace.get()?.head().schema)
    }

    fn authority(&self) -> Option<Authority> {
        self.best_note().and_then(|(entry, position)| entry.claim.weight(position)).map(|(authority, _)| authority)
    }

    fn best_note(&self) -> Option<(&Entry, usize)> {
        let notes = self.notes.iter().map(|(entry, position)| (&**entry, *position));
        let weighed = notes.filter_map(|note| Some((note.0.claim.weight(note.1)?, note)));
        weighed.max_by_key(|(weight, _)| *weight).map(|(_, note)| note)
    }
}

impl Flow {
    /// Less its owners, its SQL, its inputs and its outputs.
    fn job(&self) -> Job {
        self.entry.claim.job().expect("only a job has flows")
    }

    fn is_structural(&self) -> bool {
        self.entry.claim.is_structural(self.output)
    }

    /// The nodes that feed this output.
    fn feeders(&self) -> impl Iterator<Item = usize> {
        let own = self.entry.claim.feeders(self.output);
        let feeds = move |position: &usize| own.as_ref().is_none_or(|own| own.contains(position));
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
