//! Groups names into datasets, and decides which are origins: the approved starting points of lineage.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use hallmark_governance::Fqn;
use hallmark_text::names;
use petgraph::unionfind::UnionFind;

use super::{Entry, Place};
use crate::Naming;

/// In these schemes, a dot is part of a name and not a separator.
const PATH_SCHEMES: [&str; 9] = ["file", "s3", "gs", "hdfs", "dbfs", "abfs", "abfss", "wasb", "wasbs"];

type Identified = (Vec<Vec<Arc<Place>>>, HashMap<Arc<str>, usize>);

/// The names of each dataset, and the dataset of each name. An alias (OpenLineage "symlink") never merges two tables,
/// as a rename does.
pub(super) fn identify(claims: &[Arc<Entry>]) -> Identified {
    let (mut index, mut places) = (HashMap::with_capacity(claims.len()), Vec::new());
    for place in claims.iter().flat_map(|entry| &entry.places) {
        if !index.contains_key(&place.key) {
            index.insert(place.key.clone(), places.len());
            places.push(place);
        }
    }
    let (mut sets, mut is_table) =
        (UnionFind::new(places.len()), places.iter().map(|place| place.is_table).collect::<Vec<_>>());
    let mut former = BTreeSet::new();
    for (names, described) in claims.iter().flat_map(|entry| entry.datasets().zip(&entry.claim.datasets)) {
        for other in &names[1..] {
            former.extend(described.is_renamed.then_some(&other.key));
            let [left, right] = [&names[0], other].map(|place| sets.find_mut(index[&place.key]));
            if (described.is_renamed || !(is_table[left] && is_table[right])) && sets.union(left, right) {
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
    let rank = |place: &Arc<Place>| (former.contains(&place.key), !place.is_table, place.key.clone());
    groups.iter_mut().for_each(|group| group.sort_by_key(rank));
    (groups, index)
}

/// The datasets, sources and namespaces that are marked as origins, in lower case.
pub(super) fn origins(naming: &Naming, claims: &[Arc<Entry>]) -> BTreeSet<String> {
    let sources = naming.0.iter().filter(|source| source.is_origin).map(|source| source.name.as_str());
    sources.chain(claims.iter().flat_map(|entry| entry.claim.origin.as_deref())).map(names::fold).collect()
}

/// Whether `marks`, the marked origins, cover a dataset. Only a table's own name counts, so no alias can mark it.
pub(super) fn is_origin(marks: &BTreeSet<String>, places: &[Arc<Place>]) -> bool {
    places.iter().take(if places[0].is_table { 1 } else { places.len() }).any(|place| is_within(marks, &place.key))
}

/// Whether one of `scopes` is this key, or its source, or a URL that it starts with.
pub(super) fn is_within(scopes: &BTreeSet<String>, key: &str) -> bool {
    let starts = || match key.split_once("://") {
        Some((scheme, rest)) => {
            let is_end = |(at, mark): &(usize, &str)| {
                *mark == "/" || !(rest[*at..].contains('/') || PATH_SCHEMES.contains(&scheme))
            };
            let ends = rest.match_indices(['/', '.']).filter(is_end).map(|(at, _)| at);
            ends.chain([0]).any(|end| scopes.contains(&key[..scheme.len() + 3 + end]))
        }
        None => key.parse::<Fqn>().is_ok_and(|fqn| scopes.contains(&fqn.source)),
    };
    !scopes.is_empty() && (scopes.contains(key) || starts())
}
