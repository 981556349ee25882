//! Impact analysis: what is downstream and upstream of a dataset.

use std::collections::{BTreeSet, HashMap, VecDeque};

use hallmark_text::names;
use serde::Serialize;
use utoipa::ToSchema;

use super::{Graph, Node, is_within};
use crate::ALL_COLUMNS;

#[derive(Debug, Clone, Serialize, ToSchema)]
pub struct Affected {
    pub dataset: String,
    /// `table` for a dataset with an FQN, a dbt exposure's type such as `dashboard`, or else `external`.
    pub kind: String,
    /// The number of jobs on the shortest path from the dataset that was asked about to this one.
    pub depth: u64,
    /// The dataset just before this one on the shortest path.
    pub via: String,
    /// When a column was asked about, this dataset's columns that derive from it; null if the lineage does not say.
    pub columns: Option<Vec<String>>,
    pub owners: Vec<String>,
}

/// An edge of the lineage graph: `job` reads the dataset `from` and writes the dataset `to`.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, ToSchema)]
pub struct Link {
    pub from: String,
    pub to: String,
    pub job: String,
    pub declared: bool,
}

/// The columns of each node that are made from some column; `None` where the lineage does not say which.
type Reached<'a> = HashMap<usize, Option<BTreeSet<&'a str>>>;

impl Graph {
    /// Everything downstream of a dataset, or of one of its columns, nearest first.
    pub fn impact(&self, label: &str, column: Option<&str>) -> Vec<Affected> {
        let Some(start) = self.position(label) else { return Vec::new() };
        let column = column.map(names::fold);
        let (reached, mut columns) = match &column {
            Some(column) => self.below_column(start, self.names_of_column(label, column)),
            None => (self.walk([start], |node| &node.readers), HashMap::new()),
        };
        let mut depths = vec![0; self.nodes.len()];
        let affected = |(position, via): (usize, usize)| {
            let node = &self.nodes[position];
            depths[position] = depths[via] + 1;
            let (kind, owners) = (node.kind(), node.owners());
            let kind = kind.unwrap_or_else(|| if node.place().is_table { "table" } else { "external" }.to_owned());
            let columns = columns
                .remove(&position)
                .flatten()
                .map(|all| all.into_iter().filter(|name| *name != ALL_COLUMNS).map(str::to_owned).collect());
            let (dataset, via) = (node.place().label.to_string(), self.nodes[via].place().label.to_string());
            Affected { dataset, kind, depth: depths[position], via, columns, owners }
        };
        reached.into_iter().map(affected).collect()
    }

    /// All the names that a column has had, given one of them. They are in lower case.
    pub fn names_of_column<'a>(&'a self, label: &str, column: &'a str) -> BTreeSet<&'a str> {
        let renames = || {
            self.node(label)
                .into_iter()
                .flat_map(Node::descriptions)
                .flat_map(|(described, _)| &described.renamed_columns)
        };
        let present = renames().find(|(former, _)| *former == column).map_or(column, |(_, present)| present.as_str());
        renames()
            .filter(|(_, now)| *now == present)
            .map(|(former, _)| former.as_str())
            .chain([column, present])
            .collect()
    }

    /// The keys of everything downstream of a dataset, source or namespace; `None` if the graph does not have it.
    pub fn below(&self, scope: &str) -> Option<Vec<&str>> {
        let scope = BTreeSet::from([names::fold(scope)]);
        let starts: Vec<_> = match scope.first().and_then(|key| self.position(key)) {
            Some(position) => vec![position],
            None => (0..self.nodes.len())
                .filter(|position| self.nodes[*position].places.iter().any(|place| is_within(&scope, &place.key)))
                .collect(),
        };
        let readers: BTreeSet<_> = starts.iter().flat_map(|start| self.nodes[*start].readers.iter().copied()).collect();
        let all = readers
            .iter()
            .copied()
            .chain(self.walk(readers.iter().copied(), |node| &node.readers).into_iter().map(|(position, _)| position));
        (!starts.is_empty()).then(|| all.map(|position| &*self.nodes[position].place().key).collect())
    }

    /// A dataset's direct inputs.
    pub fn inputs_of(&self, label: &str) -> Vec<&str> {
        self.labels(self.node(label).map(|node| &node.inputs[..]))
    }

    /// A dataset's direct dependents.
    pub fn readers_of(&self, label: &str) -> Vec<&str> {
        self.labels(self.node(label).map(|node| &node.readers[..]))
    }

    /// Whether anything is made from a dataset.
    pub fn is_read(&self, label: &str) -> bool {
        self.node(label).is_some_and(|node| !node.readers.is_empty())
    }

    /// The paths to a dataset from the nearest `most` of `keys` that are upstream of it.
    pub fn paths_from(&self, keys: &BTreeSet<String>, label: &str, most: usize) -> Vec<Vec<&str>> {
        let Some(start) = self.position(label).filter(|_| !keys.is_empty()) else { return Vec::new() };
        let reached = self.walk([start], |node| &node.inputs);
        // This runs for every table, so it goes through whichever of the two is shorter.
        let wanted: BTreeSet<_> = match keys.len() < reached.len() {
            true => keys.iter().filter_map(|key| self.position(key)).collect(),
            false => reached
                .iter()
                .map(|(above, _)| *above)
                .filter(|above| keys.contains(&*self.nodes[*above].place().key))
                .collect(),
        };
        let path = |top: usize| {
            // A node is reached from one that comes before it.
            let mut path = vec![reached[top].0];
            for (above, below) in reached[..=top].iter().rev() {
                path.extend((path.last() == Some(above)).then_some(*below));
            }
            path.into_iter().map(|at| &*self.nodes[at].place().label).collect()
        };
        (0..reached.len()).filter(|top| wanted.contains(&reached[*top].0)).take(most).map(path).collect()
    }

    /// Everything downstream of a dataset, nearest first, with the owners that its lineage names.
    pub fn owners_below(&self, label: &str) -> Vec<(&str, impl Iterator<Item = &String> + use<'_>)> {
        let below = self.walk(self.position(label), |node| &node.readers).into_iter();
        below
            .map(|(position, _)| &self.nodes[position])
            .map(|node| (&*node.place().label, node.named_owners()))
            .collect()
    }

    /// The links upstream and downstream of a dataset, or all links if `label` is `None`.
    pub fn links(&self, label: Option<&str>) -> Vec<Link> {
        let side = |next: fn(&Node) -> &[usize]| -> BTreeSet<_> {
            let start = label.and_then(|label| self.position(label));
            self.walk(start, next).into_iter().map(|(position, _)| position).chain(start).collect()
        };
        let (above, below, mut links) = (side(|node| &node.inputs), side(|node| &node.readers), BTreeSet::new());
        for (position, node) in self.nodes.iter().enumerate() {
            for flow in &node.writers {
                let shown =
                    flow.feeders().filter(|from| label.is_none() || above.contains(&position) || below.contains(from));
                let (to, job) = (&node.place().label, flow.job());
                let link = |from: usize| Link {
                    from: self.nodes[from].place().label.to_string(),
                    to: to.to_string(),
                    job: job.name.clone(),
                    declared: job.is_declared,
                };
                links.extend(shown.map(link));
            }
        }
        links.into_iter().collect()
    }

    fn labels(&self, positions: Option<&[usize]>) -> Vec<&str> {
        let labels: BTreeSet<_> =
            positions.into_iter().flatten().map(|position| &*self.nodes[*position].place().label).collect();
        labels.into_iter().collect()
    }

    /// The nodes downstream of a column, each with its predecessor, and their affected columns where known.
    fn below_column<'a>(&'a self, start: usize, names: BTreeSet<&'a str>) -> (Vec<(usize, usize)>, Reached<'a>) {
        let mut columns = HashMap::from([(start, Some(names))]);
        let (mut reached, mut queue) = (Vec::new(), VecDeque::from([start]));
        while let Some(above) = queue.pop_front() {
            let (key, changed) = (&self.nodes[above].place().key, columns[&above].clone());
            let is_changed = |name: &str| {
                name == ALL_COLUMNS
                    || changed
                        .as_ref()
                        .is_none_or(|all| all.contains(name) || all.contains(name.split('.').next().unwrap_or(name)))
            };
            for &reader in &self.nodes[above].readers {
                let trace = self.trace(&self.nodes[reader]);
                let made = trace.columns.iter().filter(|traced| {
                    traced.edges.iter().any(|edge| edge.job.is_some() && edge.from == *key && is_changed(&edge.column))
                });
                let found: BTreeSet<_> = made.map(|column| column.name.as_str()).collect();
                if found.is_empty() && !trace.has_unknown_columns {
                    continue;
                }
                let before = columns.get(&reader).cloned();
                let after = before
                    .clone()
                    .unwrap_or(Some(BTreeSet::new()))
                    .filter(|_| !trace.has_unknown_columns)
                    .map(|known| &known | &found);
                reached.extend(before.is_none().then_some((reader, above)));
                if before.as_ref() != Some(&after) {
                    columns.insert(reader, after);
                    queue.extend((!queue.contains(&reader)).then_some(reader));
                }
            }
        }
        (reached, columns)
    }
}
