//! From claims to datasets and the jobs between them.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

use hallmark_measure::names;
use petgraph::unionfind::UnionFind;

use super::{Flow, Graph, Node, Place, is_within};
use crate::{Claim, Name, Naming, version};

/// A claim, with each of its names resolved.
pub(super) struct Entry {
    pub claim: Claim,
    /// Of its job, less the dates in its SQL.
    pub hash: u64,
    /// Of each description's schema.
    pub schema_hashes: Vec<u64>,
    inputs: Vec<Arc<Place>>,
    outputs: Vec<Arc<Place>>,
    /// For each description, its name and then its others.
    datasets: Vec<Vec<Arc<Place>>>,
}

impl Entry {
    pub fn new(claim: Claim, naming: &Naming) -> Self {
        let mut known = HashMap::new();
        let mut place =
            |name: &Name| known.entry(name.clone()).or_insert_with(|| Arc::new(Place::new(name, naming))).clone();
        let of_job = claim.job.as_ref().map(|job| {
            let sql = job.sql.as_ref().map(|sql| (version::of_sql(&sql.text), &sql.dialect));
            (&job.name, job.is_declared, job.is_documented, &job.version, sql, &job.inputs, &job.outputs)
        });
        Self {
            hash: hash(&of_job),
            schema_hashes: claim.datasets.iter().map(|own| hash(&own.schema)).collect(),
            inputs: claim.job.iter().flat_map(|job| &job.inputs).map(&mut place).collect(),
            outputs: claim.job.iter().flat_map(|job| &job.outputs).map(|output| place(&output.name)).collect(),
            datasets: claim
                .datasets
                .iter()
                .map(|own| [&own.name].into_iter().chain(&own.same_as).map(&mut place).collect())
                .collect(),
            claim,
        }
    }
}

pub(super) fn hash(value: &impl Hash) -> u64 {
    let mut hasher = DefaultHasher::new();
    value.hash(&mut hasher);
    hasher.finish()
}

pub(super) fn origins(naming: &Naming, claims: &BTreeMap<Arc<str>, Arc<Entry>>) -> BTreeSet<String> {
    let sources = naming.0.iter().filter(|source| source.is_origin).map(|source| &source.name);
    sources.chain(claims.values().flat_map(|entry| &entry.claim.origin)).map(|name| names::fold(name)).collect()
}

/// A graph whose columns have not been traced yet.
pub(super) fn link(naming: Arc<Naming>, claims: BTreeMap<Arc<str>, Arc<Entry>>) -> Graph {
    let (origins, (groups, index)) = (origins(&naming, &claims), identify(&claims));
    let untraced = Arc::default();
    let node = |places: Vec<Arc<Place>>| {
        let is_origin = places.iter().any(|place| is_within(&origins, &place.key));
        let (writers, notes, inputs, readers, origins) = Default::default();
        Node { places, writers, notes, inputs, readers, is_origin, signature: 0, trace: Arc::clone(&untraced), origins }
    };
    let mut nodes: Vec<_> = groups.into_iter().map(node).collect();
    for entry in claims.values() {
        let inputs: Arc<[_]> = entry.inputs.iter().map(|place| index[&place.key]).collect();
        for (output, place) in entry.outputs.iter().enumerate() {
            nodes[index[&place.key]].writers.push(Flow { entry: entry.clone(), output, inputs: inputs.clone() });
        }
        for (position, places) in entry.datasets.iter().enumerate() {
            nodes[index[&places[0].key]].notes.push((entry.clone(), position));
        }
    }
    for position in 0..nodes.len() {
        let writers = &mut nodes[position].writers;
        // Spark tells of CREATE TABLE AS twice: once with no inputs, and once as the insert that fills it.
        let is_filled = writers.iter().any(|flow| !flow.output().is_structural && !flow.job().is_declared);
        let has_query =
            |flow: &Flow| flow.job().sql.as_ref().is_some_and(|sql| sql.text.to_lowercase().contains("select"));
        writers.retain(|flow| !flow.output().is_structural || (!is_filled && has_query(flow)));
        let mut inputs: Vec<_> = writers.iter().flat_map(Flow::feeders).collect();
        inputs.sort_unstable();
        inputs.dedup();
        inputs.iter().for_each(|input| nodes[*input].readers.push(position));
        nodes[position].inputs = inputs;
    }
    Graph { naming, claims, origins, nodes, index }
}

type Identified = (Vec<Vec<Arc<Place>>>, HashMap<Arc<str>, usize>);

/// The names of each dataset, and the dataset of each name. No symlink makes one dataset of two tables.
fn identify(claims: &BTreeMap<Arc<str>, Arc<Entry>>) -> Identified {
    let (mut index, mut places) = (HashMap::with_capacity(claims.len()), Vec::new());
    for place in
        claims.values().flat_map(|entry| entry.datasets.iter().flatten().chain(&entry.outputs).chain(&entry.inputs))
    {
        if !index.contains_key(&place.key) {
            index.insert(place.key.clone(), places.len());
            places.push(place);
        }
    }
    let (mut sets, mut is_table) =
        (UnionFind::new(places.len()), places.iter().map(|place| place.table.is_some()).collect::<Vec<_>>());
    for names in claims.values().flat_map(|entry| &entry.datasets) {
        for other in &names[1..] {
            let [left, right] = [&names[0], other].map(|place| sets.find_mut(index[&place.key]));
            if !(is_table[left] && is_table[right]) && sets.union(left, right) {
                is_table[sets.find_mut(left)] = is_table[left] || is_table[right];
            }
        }
    }
    let (mut groups, mut group_of) = (Vec::<Vec<_>>::new(), vec![None; places.len()]);
    for (position, place) in places.into_iter().enumerate() {
        let group = *group_of[sets.find_mut(position)].get_or_insert(groups.len());
        groups.resize_with(groups.len().max(group + 1), Vec::new);
        groups[group].push(Arc::clone(place));
    }
    index.values_mut().for_each(|position| *position = group_of[sets.find_mut(*position)].unwrap_or_default());
    groups.iter_mut().for_each(|group| {
        group.sort_by(|left, right| (left.table.is_none(), &left.key).cmp(&(right.table.is_none(), &right.key)))
    });
    (groups, index)
}
