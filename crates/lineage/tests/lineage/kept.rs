//! A graph holds its claims packed, and gives them back as they were.

use chrono::{DateTime, Utc};
use hallmark_lineage::{Authority, Claim, Column, Description, Field, Graph, Job, Name, Naming, Output, Sql, Test};
use proptest::collection::{btree_map, btree_set, vec};
use proptest::option::of as maybe;
use proptest::prelude::*;
use proptest::sample::select;

use crate::seeded;

const INPUTS: usize = 2;

fn word() -> impl Strategy<Value = String> {
    select(vec!["", "a", "b", "a.b", "*", "売上", "\0", "select 1"]).prop_map(str::to_owned)
}

fn name() -> impl Strategy<Value = Name> {
    (0..5).prop_map(|number| Name::parse(&format!("db://t{number}")))
}

fn time() -> impl Strategy<Value = DateTime<Utc>> {
    let plain = ["1969-12-31T23:59:59.999999999Z", "2016-12-31T23:59:60.5Z", "2026-03-01T06:00:00Z"];
    let plain = plain.map(|text| text.parse().unwrap());
    select([&plain[..], &[DateTime::<Utc>::MIN_UTC, DateTime::<Utc>::MAX_UTC]].concat())
}

prop_compose! {
    fn output()(
        name in name(), inputs in maybe(btree_set(0..INPUTS, 0..2)), generated in vec(word(), 0..2),
        columns in maybe(btree_map(word(), vec((0..INPUTS, word()).prop_map(|(at, own)| Field(at, own)), 0..3), 0..3)),
        unexplained in btree_set(word(), 0..2), is_structural: bool,
    ) -> Output {
        Output { name, inputs, columns, generated, unexplained, is_structural }
    }
}

prop_compose! {
    fn job()(
        name in word(), is_declared: bool, is_documented: bool, version in maybe(word()), owners in vec(word(), 0..2),
        sql in maybe((word(), maybe(word())).prop_map(|(text, dialect)| Sql { text, dialect })),
        inputs in vec(name(), INPUTS), outputs in vec(output(), 0..3),
    ) -> Job {
        Job { name, is_declared, is_documented, version, sql, owners, inputs, outputs }
    }
}

prop_compose! {
    fn description()(
        name in name(), same_as in vec(name(), 0..3), kind in maybe(word()), text in maybe(word()), is_offered: bool,
        schema in maybe(vec((word(), maybe(word())).prop_map(|(name, own)| Column::new(&name, own.as_deref())), 0..3)),
        authority in select(vec![Authority::Read, Authority::Written, Authority::Measured]), owners in vec(word(), 0..2),
        tests in vec((word(), maybe(word()), word(), time()).prop_map(|(name, column, outcome, at)| Test { name, column, outcome, at }), 0..2),
    ) -> Description {
        Description { name, same_as, schema, authority, kind, text, owners, tests, is_offered }
    }
}

proptest! {
    #![proptest_config(seeded(300))]

    #[test]
    fn every_claim_comes_back_as_it_was(
        at in time(), by in word(), job in maybe(job()), datasets in vec(description(), 0..3), origin in maybe(word()),
    ) {
        let claim = Claim { at, by, job, datasets, origin };
        let graph = Graph::new(Naming::default()).with([("one".to_owned(), claim.clone())]);
        prop_assert_eq!(&*graph.read_claim("one").unwrap(), &claim);
        prop_assert_eq!(graph.claim("one"), Some(&claim));
        prop_assert!(graph.jobs().eq(claim.job.iter().map(|job| ("one", job))));
        prop_assert!(graph.job_names().eq(claim.job.iter().map(|job| ("one", job.name.clone()))));
    }
}

#[test]
fn a_table_of_ten_thousand_columns_has_each_traced_to_its_own_source() {
    let names: Vec<_> = (0..10_000).map(|number| format!("column_{number}")).collect();
    let columns = Some(names.iter().map(|name| (name.clone(), vec![Field(0, format!("raw_{name}"))])).collect());
    let job = Job {
        is_documented: true,
        version: Some("1".to_owned()),
        inputs: vec![Name::parse("db://raw")],
        outputs: vec![Output { name: Name::parse("db://wide"), columns, ..Output::default() }],
        ..Job::default()
    };
    let graph = Graph::new(Naming::default()).with([
        ("job".to_owned(), Claim { job: Some(job), ..Claim::default() }),
        ("origin".to_owned(), Claim { origin: Some("db://raw".to_owned()), ..Claim::default() }),
    ]);
    assert_eq!(graph.coverage("db://wide", &names, false).unwrap().traced, 10_000);
    assert!(names.iter().all(|name| graph.path("db://wide", name, false).inputs[0].column == format!("raw_{name}")));
}
