//! Coverage and impact against a naive oracle, on random graphs with cycles that are built up and changed step by step.

use std::collections::{BTreeMap, BTreeSet};

use hallmark_lineage::{Claim, Ending, Graph, Job, Name, Naming, Output};
use proptest::prelude::*;

use crate::seeded;

const TABLES: usize = 6;
const COLUMNS: usize = 3;

/// A table and a column.
type Cell = (usize, usize);

#[derive(Debug, Clone)]
struct Writer {
    table: usize,
    columns: BTreeMap<usize, Vec<Cell>>,
    is_documented: bool,
    is_versioned: bool,
}

#[derive(Debug, Clone)]
enum Change {
    Job(usize, Option<Writer>),
    Origin(usize, bool),
}

#[derive(Default)]
struct Oracle {
    jobs: BTreeMap<usize, Writer>,
    origins: BTreeSet<usize>,
}

fn change() -> impl Strategy<Value = Change> {
    let inputs = prop_oneof![1 => Just(Vec::new()), 8 => prop::collection::vec((0..TABLES, 0..COLUMNS), 1), 3 => prop::collection::vec((0..TABLES, 0..COLUMNS), 2)];
    let columns = prop::collection::vec(prop::option::weighted(0.95, inputs), COLUMNS)
        .prop_map(|all| all.into_iter().enumerate().filter_map(|(column, inputs)| Some((column, inputs?))).collect());
    let job =
        (0..TABLES + 2, columns, prop::bool::weighted(0.95), prop::bool::weighted(0.95), prop::bool::weighted(0.95));
    let job = job.prop_map(|(id, columns, is_documented, is_versioned, runs)| {
        Change::Job(id, runs.then_some(Writer { table: id % TABLES, columns, is_documented, is_versioned }))
    });
    prop_oneof![5 => job, 1 => (0..TABLES, any::<bool>()).prop_map(|(table, is_origin)| Change::Origin(table, is_origin))]
}

fn label(table: usize) -> String {
    format!("db://t{table}")
}

fn claim(change: &Change) -> (String, Claim) {
    match change {
        Change::Origin(table, is_origin) => {
            (format!("origin {table}"), Claim { origin: is_origin.then(|| label(*table)), ..Claim::default() })
        }
        Change::Job(id, writer) => {
            let job = writer.as_ref().map(|writer| {
                let mut job = Job {
                    name: id.to_string(),
                    is_documented: writer.is_documented,
                    version: writer.is_versioned.then(|| "1".to_owned()),
                    ..Job::default()
                };
                let mut fields = |inputs: &Vec<Cell>| {
                    inputs
                        .iter()
                        .map(|(table, column)| job.field(Name::parse(&label(*table)), &column.to_string()))
                        .collect()
                };
                let columns =
                    Some(writer.columns.iter().map(|(column, inputs)| (column.to_string(), fields(inputs))).collect());
                Job {
                    outputs: vec![Output { name: Name::parse(&label(writer.table)), columns, ..Output::default() }],
                    ..job
                }
            });
            (format!("run {id}"), Claim { job, ..Claim::default() })
        }
    }
}

impl Oracle {
    fn writers(&self, table: usize) -> impl Iterator<Item = &Writer> {
        self.jobs.values().filter(move |writer| writer.table == table)
    }

    /// The cell and all that it is made from, up to the origins.
    fn above(&self, cell: Cell) -> BTreeSet<Cell> {
        let (mut seen, mut waiting) = (BTreeSet::new(), vec![cell]);
        while let Some((table, column)) = waiting.pop() {
            if seen.insert((table, column)) && !self.origins.contains(&table) {
                waiting.extend(self.writers(table).filter_map(|writer| writer.columns.get(&column)).flatten());
            }
        }
        seen
    }

    fn is_traced(&self, cell: Cell) -> bool {
        let is_ground = |(table, column): Cell| {
            self.origins.contains(&table)
                || self.writers(table).any(|writer| writer.columns.get(&column).is_some_and(Vec::is_empty))
        };
        let is_sound = |(table, column): Cell| {
            self.origins.contains(&table)
                || self
                    .writers(table)
                    .all(|writer| writer.is_documented && writer.is_versioned && writer.columns.contains_key(&column))
        };
        self.above(cell).into_iter().all(|source| is_sound(source) && self.above(source).into_iter().any(is_ground))
    }

    fn below(&self, start: usize) -> BTreeSet<String> {
        let mut reached = BTreeSet::from([start]);
        for _ in 0..TABLES {
            let reads = |writer: &&Writer| writer.columns.values().flatten().any(|(table, _)| reached.contains(table));
            reached = &reached | &self.jobs.values().filter(reads).map(|writer| writer.table).collect();
        }
        reached.into_iter().filter(|table| *table != start).map(label).collect()
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn coverage_and_impact_are_the_oracles(changes in prop::collection::vec(change(), 1..30)) {
        let (mut graph, mut oracle) = (Graph::new(Naming::default()), Oracle::default());
        for change in changes {
            graph = graph.with([claim(&change)]);
            match change {
                Change::Job(id, Some(writer)) => _ = oracle.jobs.insert(id, writer),
                Change::Job(id, None) => _ = oracle.jobs.remove(&id),
                Change::Origin(table, is_origin) => _ = if is_origin { oracle.origins.insert(table) } else { oracle.origins.remove(&table) },
            }
            let afresh = Graph::new(Naming::default()).with(graph.claims().map(|(subject, claim)| (subject.to_owned(), claim.clone())));
            for table in 0..TABLES {
                prop_assert_eq!(graph.evidence(&label(table)), afresh.evidence(&label(table)));
                prop_assert_eq!(graph.origins(&label(table)), afresh.origins(&label(table)));
                let names: Vec<_> = (0..COLUMNS).map(|column| column.to_string()).collect();
                let expected: Vec<_> = (0..COLUMNS).map(|column| oracle.is_traced((table, column))).collect();
                prop_assert_eq!(&names.iter().map(|name| graph.path(&label(table), name, false).traced).collect::<Vec<_>>(), &expected, "table {}", table);
                prop_assert_eq!(graph.coverage(&label(table), &names, false).map_or(0, |found| found.traced), expected.iter().filter(|is| **is).count() as u64);
                prop_assert_eq!(graph.impact(&label(table), None).into_iter().map(|found| found.dataset).collect::<BTreeSet<_>>(), oracle.below(table));
            }
        }
    }
}

#[test]
fn a_chain_or_a_ring_of_ten_thousand_hops_does_not_overflow_the_stack() {
    let hop = |table, from| {
        claim(&Change::Job(
            table,
            Some(Writer { table, columns: [(0, vec![(from, 0)])].into(), is_documented: true, is_versioned: true }),
        ))
    };
    let ring =
        Graph::new(Naming::default()).with((1..=10_000).map(|table| hop(table, table - 1)).chain([hop(0, 10_000)]));
    assert!(!ring.path(&label(5000), "0", false).traced);
    let chain = ring.with([claim(&Change::Job(0, None)), claim(&Change::Origin(0, true))]);
    let path = chain.path(&label(10_000), "0", false);
    assert_eq!((path.ending, path.path.len() + path.hops_left_out), (Ending::Origin, 10_001));
    assert_eq!([None, Some("0")].map(|column| chain.impact(&label(0), column).last().unwrap().depth), [10_000; 2]);
    assert_eq!(chain.paths_from(&[label(0)].into(), &label(10_000), 1)[0].len(), 10_001);
}
