//! Which columns are traced: those from which no gap can be reached, and no cycle that never reaches the ground.

use std::collections::{BTreeSet, HashMap, VecDeque};
use std::sync::{Arc, OnceLock};

use petgraph::algo::kosaraju_scc;
use petgraph::graph::DiGraph;

use super::draft::Draft;
use super::link::hash;
use super::trace::{Edge, Fault, Trace, Traced, Verdict};
use super::{Flow, Graph, Node};

/// Traces those of `touched` whose own lineage has changed, and all below them, from the top down. One whose signature
/// is as in `before` keeps the trace that it had there.
pub(super) fn trace(graph: &mut Graph, touched: BTreeSet<usize>, before: &Graph) {
    let mut region = Vec::new();
    for position in touched {
        let own = Some(own_signature(graph, &graph.nodes[position]));
        region.extend((std::mem::replace(&mut graph.node_mut(position).own_signature, own) != own).then_some(position));
    }
    region.extend(graph.walk(region.clone(), |node| &node.readers).into_iter().map(|(below, _)| below));
    let (mut links, mut places) = (DiGraph::<usize, (), usize>::default(), HashMap::with_capacity(region.len()));
    for &position in &region {
        places.insert(position, links.add_node(position));
        let node = graph.node_mut(position);
        (node.signature, node.trace, node.origins) = Default::default();
    }
    let inputs =
        region.iter().flat_map(|position| graph.nodes[*position].inputs.iter().map(move |input| (*position, *input)));
    links.extend_with_edges(inputs.filter_map(|(position, input)| Some((places[&position], *places.get(&input)?))));
    // Unlike Tarjan's in this library, it does not recurse.
    for group in kosaraju_scc(&links) {
        let group: Vec<_> = group.into_iter().map(|node| links[node]).collect();
        let signature =
            group.iter().fold(0u64, |all, position| all.wrapping_add(signature(graph, &graph.nodes[*position])));
        let kept = |position: &usize| {
            Some(
                before
                    .node(&graph.nodes[*position].place().key)
                    .filter(|old| old.signature == signature)?
                    .trace
                    .clone(),
            )
        };
        let traces = group.iter().map(kept).collect::<Option<Vec<_>>>().unwrap_or_else(|| {
            graph.changed.extend(group.iter().map(|position| graph.nodes[*position].place().key.clone()));
            match group[..] {
                [only] if graph.nodes[only].writers.is_empty() => vec![OnceLock::new()],
                _ => solve(graph, &group).into_iter().map(OnceLock::from).collect(),
            }
        });
        for (position, trace) in group.into_iter().zip(traces) {
            let node = graph.node_mut(position);
            (node.signature, node.trace) = (signature, trace);
        }
    }
    if region.len() == graph.nodes.len() {
        graph.changed.extend(before.index.keys().filter(|key| !graph.index.contains_key(*key)).cloned());
    }
}

impl Graph {
    pub(super) fn trace<'a>(&self, node: &'a Node) -> &'a Trace {
        node.trace.get_or_init(|| solve(self, &[self.index[&node.place().key]]).remove(0))
    }
}

fn own_signature(graph: &Graph, node: &Node) -> u64 {
    let feeders = |flow: &Flow| flow.feeders().map(|position| &graph.nodes[position].place().key).collect::<Vec<_>>();
    let writers: Vec<_> = node.writers.iter().map(|flow| (flow.entry.hash, flow.output, feeders(flow))).collect();
    let names: Vec<_> = node.places.iter().map(|place| &place.key).collect();

    hash(&(names, node.is_origin, node.authority().map(|own| own as u8), node.schema(), writers))
}

fn signature(graph: &Graph, node: &Node) -> u64 {
    hash(&(
        node.own_signature,
        node.inputs.iter().fold(0u64, |all, input| all.wrapping_add(graph.nodes[*input].signature)),
    ))
}

/// Where an edge leads: to a column of the same group, or to one whose verdicts are known.
#[derive(Clone, Copy)]
enum Target {
    Inside(usize),
    Outside { is_traced: [bool; 2] },
}

/// Traces datasets that are all above each other, or one by itself.
fn solve(graph: &Graph, group: &[usize]) -> Vec<Arc<Trace>> {
    let mut traces: Vec<_> = group.iter().map(|position| Draft::new(graph, *position).trace()).collect();
    // Each member's trace, and how many columns the members before it have.
    let starts = traces.iter().scan(0, |count, trace| Some(std::mem::replace(count, *count + trace.columns.len())));
    let members: HashMap<_, _> = group.iter().copied().zip(traces.iter().zip(starts)).collect();
    let target = |edge: &Edge| {
        let position = graph.index[&edge.from];
        let node = &graph.nodes[position];
        // No column is traced of a dataset that is no origin and that no job writes.
        let found = match members.get(&position) {
            _ if node.is_origin => Some(Target::Outside { is_traced: [true; 2] }),
            Some((trace, start)) => trace.position(&edge.column).map(|position| Target::Inside(start + position)),
            None => node.trace.get().and_then(|trace| {
                let verdicts = trace.columns[trace.position(&edge.column)?].verdicts;
                Some(Target::Outside { is_traced: verdicts.map(Verdict::is_traced) })
            }),
        };
        found.unwrap_or(Target::Outside { is_traced: [false; 2] })
    };
    let members = traces.iter().zip(group).map(|(trace, position)| (trace, graph.nodes[*position].is_origin));
    let all: Vec<_> =
        members.flat_map(|(trace, is_origin)| trace.columns.iter().zip(std::iter::repeat(is_origin))).collect();
    let targets: Vec<Vec<_>> = all.iter().map(|(column, _)| column.edges.iter().map(target).collect()).collect();
    let [strict, lenient] = [false, true].map(|allows_declared| verdicts(&all, &targets, allows_declared));
    let columns = traces.iter_mut().flat_map(|trace| &mut trace.columns);
    columns.zip(strict.into_iter().zip(lenient)).for_each(|(column, verdicts)| column.verdicts = verdicts.into());
    traces.into_iter().map(Arc::new).collect()
}

/// `columns` are each with whether it is an origin's.
fn verdicts(columns: &[(&Traced, bool)], targets: &[Vec<Target>], allows_declared: bool) -> Vec<Verdict> {
    let mut below = vec![Vec::new(); columns.len()];
    let alone = |(position, (own, is_origin)): (usize, &(&Traced, bool))| {
        let (mut ground, mut gap) = (own.is_constant.then_some(Verdict::Grounded), None);
        for (edge, target) in (0..).zip(&targets[position]).filter(|_| !is_origin) {
            match target {
                Target::Inside(above) => below[*above].push((position, edge)),
                Target::Outside { is_traced } if is_traced[usize::from(allows_declared)] => {
                    _ = ground.get_or_insert(Verdict::Through(edge))
                }
                Target::Outside { .. } => _ = gap.get_or_insert(Verdict::Behind(edge)),
            }
        }
        let fault = own
            .blame
            .as_ref()
            .map(|blame| blame.fault)
            .or((own.is_declared && !allows_declared).then_some(Fault::DeclaredOnly));
        if *is_origin { Verdict::Grounded } else { fault.map(Verdict::Broken).or(gap).or(ground).unwrap_or_default() }
    };
    let mut verdicts: Vec<_> = columns.iter().enumerate().map(alone).collect();
    let is_gap = |verdict: Verdict| matches!(verdict, Verdict::Broken(_) | Verdict::Behind(_));
    spread(&mut verdicts, &below, is_gap, |verdict| !is_gap(verdict), Verdict::Behind);
    spread(&mut verdicts, &below, Verdict::is_traced, |verdict| verdict == Verdict::Open, Verdict::Through);
    verdicts
        .iter_mut()
        .filter(|verdict| **verdict == Verdict::Open)
        .for_each(|verdict| *verdict = Verdict::Broken(Fault::Cycle));
    spread(&mut verdicts, &below, is_gap, Verdict::is_traced, Verdict::Behind);
    verdicts
}

/// From each column that `is_source`, gives `new` to all below it that `gives_way`.
fn spread(
    verdicts: &mut [Verdict],
    below: &[Vec<(usize, u32)>],
    is_source: impl Fn(Verdict) -> bool,
    gives_way: impl Fn(Verdict) -> bool,
    new: fn(u32) -> Verdict,
) {
    let mut queue: VecDeque<_> = (0..verdicts.len()).filter(|position| is_source(verdicts[*position])).collect();
    while let Some(above) = queue.pop_front() {
        for &(position, edge) in &below[above] {
            if gives_way(verdicts[position]) {
                verdicts[position] = new(edge);
                queue.push_back(position);
            }
        }
    }
}
