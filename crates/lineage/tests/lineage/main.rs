//! Events to graphs, and graphs to coverage.

mod corpus;
mod events;
mod oracle;
mod sql;
mod wide;

use std::collections::BTreeMap;

use hallmark_lineage::{Claim, Graph, Naming, Run};
use proptest::test_runner::{Config, RngSeed};
use serde_json::Value;

/// The graph of these events, and of these origins.
fn graph_of<'a>(events: impl IntoIterator<Item = &'a Value>, origins: &[&str]) -> Graph {
    let mut runs = BTreeMap::<_, Run>::new();
    for run in events.into_iter().map(|event| Run::of_event(event).unwrap()) {
        runs.entry((run.subject.clone(), run.id.clone())).and_modify(|known| known.merge(run.clone())).or_insert(run);
    }
    let mut claims: Vec<_> = runs.values().filter_map(|run| Some((run.subject.clone(), run.claim("test")?))).collect();
    claims.sort_by_key(|(_, claim)| (!claim.is_idle(), claim.at));
    let origin =
        |name: &&str| (format!("origin {name}"), Claim { origin: Some((*name).to_owned()), ..Claim::default() });
    Graph::new(Naming::default()).with(claims.into_iter().chain(origins.iter().map(origin)))
}

/// Each column as `a <- t.x t.y`, by the last parts of its inputs' names, or as `a ?` if they are not known.
fn edges(graph: &Graph, dataset: &str) -> Vec<String> {
    let describe = |column: &String| {
        let path = graph.path(dataset, column, true);
        let input = |input: &hallmark_lineage::Input| {
            format!(" {}.{}", input.dataset.trim_end_matches(".csv").rsplit(['/', '.']).next().unwrap(), input.column)
        };
        let mut inputs: Vec<_> = path.inputs.iter().map(input).collect();
        inputs.sort();
        let is_unknown = inputs.is_empty()
            && matches!(path.ending, hallmark_lineage::Ending::Gap { fault: hallmark_lineage::Fault::ColumnUnknown });
        if is_unknown { format!("{column} ?") } else { format!("{column} <-{}", inputs.concat()) }
    };
    graph.columns(dataset).iter().map(describe).collect()
}

/// `cases` cases from one seed. `HALLMARK_SEED` and `PROPTEST_CASES` choose others, for a longer search.
fn seeded(cases: u32) -> Config {
    let number = |name, usual| std::env::var(name).map_or(usual, |text| text.parse().unwrap());
    Config {
        cases: number("PROPTEST_CASES", cases),
        rng_seed: RngSeed::Fixed(number("HALLMARK_SEED", 1).into()),
        failure_persistence: None,
        ..Config::default()
    }
}
