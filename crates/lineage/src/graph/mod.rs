//! The graph that the claims in force add up to.
//!
//! A graph never changes. [`Graph::with`] links the tables afresh, which is cheap, and traces the columns again only
//! below what has changed.

mod coverage;
mod impact;
mod link;
mod overview;
mod solve;
mod trace;

use std::collections::{BTreeMap, BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

pub use coverage::{ColumnPath, Ending, Hop, Input};
use hallmark_governance::{Fqn, Origins};
use hallmark_measure::names;
pub use impact::{Affected, Link};
use link::Entry;
pub use overview::{Mismatch, Overview, Producer, Unmatched};
pub use trace::Fault;
use trace::Trace;

use crate::{Claim, Description, Job, Name, Naming, Output};

#[derive(Default)]
pub struct Graph {
    naming: Arc<Naming>,
    /// By subject.
    claims: BTreeMap<Arc<str>, Arc<Entry>>,
    /// In lower case.
    origins: BTreeSet<String>,
    nodes: Vec<Node>,
    /// The node of each name's key.
    index: HashMap<Arc<str>, usize>,
}

/// One name of a dataset.
#[derive(Debug)]
struct Place {
    /// An FQN if it is a table's, and else a URL.
    label: String,
    /// The label without regard to letter case.
    key: Arc<str>,
    table: Option<Fqn>,
}

/// A dataset.
struct Node {
    /// Its FQN first, if it has one.
    places: Vec<Arc<Place>>,
    writers: Vec<Flow>,
    /// Each claim that describes it, with the position of that description.
    notes: Vec<(Arc<Entry>, usize)>,
    inputs: Vec<usize>,
    readers: Vec<usize>,
    is_origin: bool,
    /// A hash of all that its trace depends on, its own and above it.
    signature: u64,
    trace: Arc<Trace>,
    origins: OnceLock<Origins>,
}

/// One job's writing of one dataset.
struct Flow {
    entry: Arc<Entry>,
    output: usize,
    /// The node of each of the job's inputs.
    inputs: Arc<[usize]>,
}

impl Graph {
    pub fn new(naming: Naming) -> Self {
        let origins = link::origins(&naming, &BTreeMap::new());
        Self { naming: Arc::new(naming), origins, ..Self::default() }
    }

    /// The graph with these claims in the place of those on the same subjects.
    pub fn with(&self, claims: impl IntoIterator<Item = (String, Claim)>) -> Self {
        let mut all = self.claims.clone();
        all.extend(
            claims.into_iter().map(|(subject, claim)| (subject.into(), Arc::new(Entry::new(claim, &self.naming)))),
        );
        let mut graph = link::link(self.naming.clone(), all);
        solve::trace(&mut graph, self);
        graph
    }

    pub fn claim(&self, subject: &str) -> Option<&Claim> {
        self.claims.get(subject).map(|entry| &entry.claim)
    }

    pub fn claims(&self) -> impl Iterator<Item = (&str, &Claim)> {
        self.claims.iter().map(|(subject, entry)| (&**subject, &entry.claim))
    }

    /// What a dataset goes by: its FQN if any of its names is a table's, and else a URL.
    pub fn label(&self, name: &Name) -> String {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(place.label, |node| node.place().label.clone())
    }

    /// The table that a name stands for, by itself or through a symlink.
    pub fn table(&self, name: &Name) -> Option<Fqn> {
        let place = Place::new(name, &self.naming);
        self.node(&place.key).map_or(place.table, |node| node.place().table.clone())
    }

    pub fn has(&self, label: &str) -> bool {
        self.node(label).is_some()
    }

    /// The keys of the datasets whose lineage is not the same in `before`.
    pub fn changed_since<'a>(&'a self, before: &'a Self) -> impl Iterator<Item = &'a str> {
        let differing = |(own, other): (&'a Self, &'a Self)| {
            let differs = move |node: &&Node| {
                other.index.get(&node.place().key).is_none_or(|at| other.nodes[*at].signature != node.signature)
            };
            own.nodes.iter().filter(differs).map(|node| &*node.place().key)
        };
        [(self, before), (before, self)].into_iter().flat_map(differing)
    }

    pub fn is_origin(&self, label: &str) -> bool {
        self.node(label).map_or_else(|| is_within(&self.origins, &names::fold(label)), |node| node.is_origin)
    }

    fn position(&self, label: &str) -> Option<usize> {
        self.index.get(label).or_else(|| self.index.get(&*names::fold(label))).copied()
    }

    fn node(&self, label: &str) -> Option<&Node> {
        self.position(label).map(|position| &self.nodes[position])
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
        let label = table.as_ref().map_or_else(|| name.to_string(), Fqn::to_string);
        Self { key: names::fold(&label).into(), label, table }
    }
}

impl Node {
    fn place(&self) -> &Place {
        &self.places[0]
    }

    fn descriptions(&self) -> impl Iterator<Item = (&Claim, &Description)> {
        self.notes.iter().map(|(entry, position)| (&entry.claim, &entry.claim.datasets[*position]))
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
    fn job(&self) -> &Job {
        self.entry.claim.job.as_ref().expect("only a job has flows")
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

/// Whether one of `scopes` is this key, or its source, or a URL that it starts with.
fn is_within(scopes: &BTreeSet<String>, key: &str) -> bool {
    let starts = || match key.find("://") {
        Some(scheme) => {
            key.match_indices(['/', '.']).filter(|(at, _)| *at > scheme + 2).any(|(at, _)| scopes.contains(&key[..at]))
                || scopes.contains(&key[..scheme + 3])
        }
        None => key.parse::<Fqn>().is_ok_and(|fqn| scopes.contains(&fqn.source)),
    };
    !scopes.is_empty() && (scopes.contains(key) || starts())
}

/// The parts of a name or a path, in lower case and less any extension.
pub(crate) fn segments(name: &str) -> Vec<String> {
    let name = if name.contains('/') { crate::name::stem(name) } else { name };
    name.split(['.', '/'])
        .map(|part| names::fold(part.trim_matches(['"', '`'])))
        .filter(|part| !part.is_empty())
        .collect()
}
