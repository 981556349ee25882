//! What the events of a run add up to.

use hallmark_lineage::{Ending, Fault, Run};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{edges, graph_of, seeded};

const T: &str = "db://t";

/// An event of a job that makes `t.a` from the column `a` of `from`.
fn event(run: &str, kind: &str, minute: u32, from: &str) -> Value {
    let input = json!({"namespace": "db", "name": from, "field": "a"});
    json!({
        "eventTime": format!("2026-03-10T06:{minute:02}:00Z"), "eventType": kind, "run": {"runId": run},
        "job": {"namespace": "n", "name": "j", "facets": {"sql": {"query": "CALL build()"}}},
        "inputs": [{"namespace": "db", "name": from}],
        "outputs": [{"namespace": "db", "name": "t", "facets": {"columnLineage": {"fields": {"a": {"inputFields": [input]}}}}}],
    })
}

fn with(mut event: Value, pointer: &str, value: Value) -> Value {
    *event.pointer_mut(pointer).unwrap() = value;
    event
}

#[test]
fn only_the_newest_run_that_completed_has_edges() {
    let old = event("1", "COMPLETE", 1, "old");
    let bare = with(with(event("2", "COMPLETE", 3, "new"), "/inputs", json!([])), "/outputs", json!([]));
    for (later, from) in [
        (vec![event("2", "START", 2, "new")], "old"),
        (vec![event("2", "START", 2, "new"), event("2", "FAIL", 3, "new")], "old"),
        (vec![event("2", "ABORT", 2, "new"), event("2", "COMPLETE", 3, "new")], "old"),
        (vec![event("0", "COMPLETE", 0, "new")], "old"),
        (vec![bare.clone()], "old"),
        (vec![with(event("2", "COMPLETE", 2, "new"), "/outputs", json!([]))], "old"),
        (
            vec![with(
                event("2", "ABORT", 2, "new"),
                "/job/facets",
                json!({"jobType": {"processingType": "STREAMING"}}),
            )],
            "new",
        ),
        (vec![bare, event("2", "START", 2, "new")], "new"),
        (
            vec![with(
                event("2", "RUNNING", 2, "new"),
                "/job/facets",
                json!({"jobType": {"processingType": "STREAMING"}}),
            )],
            "new",
        ),
    ] {
        assert_eq!(edges(&graph_of([&old].into_iter().chain(&later), &[]), T), [format!("a <- {from}.a")], "{later:?}");
    }
}

#[test]
fn a_job_must_be_documented_and_versioned() {
    let (described, located) = (json!({"description": "Sums"}), json!({"type": "git", "url": "u", "version": "abc"}));
    for (facets, fault) in [
        (json!({}), Some(Fault::JobUndocumented)),
        (json!({"sourceCodeLocation": located}), Some(Fault::JobUndocumented)),
        (json!({"documentation": described, "sql": {"query": " "}}), Some(Fault::JobUnversioned)),
        (json!({"documentation": described, "sourceCodeLocation": {"branch": "main"}}), Some(Fault::JobUnversioned)),
        (json!({"documentation": described, "sourceCodeLocation": located}), None),
        (json!({"sourceCode": {"language": "python", "sourceCode": "build()"}}), None),
        (json!({"sql": {"query": "CALL build()", "_deleted": true}}), Some(Fault::JobUndocumented)),
    ] {
        let graph = graph_of([&with(event("1", "COMPLETE", 1, "s"), "/job/facets", facets.clone())], &["db://s"]);
        assert_eq!(
            graph.path(T, "a", false).ending,
            fault.map_or(Ending::Origin, |fault| Ending::Gap { fault }),
            "{facets}"
        );
    }
}

#[test]
fn a_column_with_no_known_inputs_is_a_gap_unless_its_sql_shows_a_constant() {
    let ending = |column| {
        graph_of(
            [&with(event("1", "COMPLETE", 1, "s"), "/outputs/0/facets/columnLineage/fields/a", column)],
            &["db://s"],
        )
        .path(T, "a", false)
        .ending
    };
    let constant = with(event("1", "COMPLETE", 1, "s"), "/job/facets/sql/query", json!("SELECT 1 AS a FROM s"));
    let constant = with(constant, "/outputs/0/facets/columnLineage/fields/a/inputFields", json!([]));
    assert_eq!(graph_of([&constant], &["db://s"]).path(T, "a", false).ending, Ending::Constant);
    for column in
        [json!({"inputFields": []}), json!({}), json!(null), json!({"inputFields": [{"namespace": "db", "name": "s"}]})]
    {
        assert_eq!(ending(column), Ending::Gap { fault: Fault::ColumnUnknown });
    }
}

#[test]
fn a_second_job_that_says_nothing_of_its_columns_leaves_a_gap() {
    let second =
        with(with(event("2", "COMPLETE", 2, "s"), "/job/name", json!("other")), "/outputs/0/facets", json!({}));
    let path = graph_of([&event("1", "COMPLETE", 1, "s"), &second], &["db://s"]).path(T, "a", false);
    assert_eq!((path.traced, path.path[0].job.as_deref()), (false, Some("n/other")));
}

#[test]
fn the_lineage_facet_takes_the_place_of_the_others() {
    let entry = json!({"type": "DATASET", "namespace": "db", "name": "t", "fields": {"a": {"inputs": [{"type": "DATASET", "namespace": "db", "name": "real", "field": "x"}]}}});
    let graph =
        graph_of([&with(event("1", "COMPLETE", 1, "s"), "/job/facets", json!({"lineage": {"entries": [entry]}}))], &[]);
    assert_eq!(
        (edges(&graph, T), graph.overview(T).inputs),
        (vec!["a <- real.x".to_owned()], vec!["db://real".to_owned()])
    );
}

#[test]
fn a_job_event_only_declares_and_a_dataset_event_can_join_two_names() {
    let declared = with(with(event("1", "COMPLETE", 1, "s"), "/run", Value::Null), "/eventType", Value::Null);
    let link = json!({"eventTime": "2026-03-10T06:00:00", "dataset": {"namespace": "s3://b", "name": "s", "facets": {"symlinks": {"identifiers": [{"namespace": "db", "name": "s"}]}}}});
    let graph = graph_of([&declared, &link], &["s3://b"]);
    assert_eq!(
        [false, true].map(|allowed| graph.path(T, "a", allowed).ending),
        [Ending::Gap { fault: Fault::DeclaredOnly }, Ending::Origin]
    );
}

#[test]
fn a_bad_event_is_refused_with_the_field_at_fault() {
    let faults = [
        ("/eventTime", json!("soon")),
        ("/eventType", json!("DONE")),
        ("/run/runId", json!(7)),
        ("/job/name", json!("")),
        ("/inputs", json!({})),
        ("/outputs/0/name", Value::Null),
    ];
    for (pointer, value) in faults {
        let cause = Run::of_event(&with(event("1", "COMPLETE", 1, "s"), pointer, value)).unwrap_err();
        assert!(cause.contains(pointer.rsplit('/').next().unwrap()), "{cause}");
    }
}

#[test]
fn a_mark_covers_only_what_is_within_it_and_no_symlink_makes_a_table_an_origin() {
    let link = json!({"eventTime": "2026-03-10T06:00:00Z", "dataset": {"namespace": "hallmark", "name": "lake.a.b", "facets": {"symlinks": {"identifiers": [{"namespace": "s3://landing", "name": "x"}]}}}});
    let graph = graph_of([&link], &["s3://landing", "bigquery://crm"]);
    let names =
        ["s3://landing/y", "bigquery://crm.sales.t", "s3://landing.dev/y", "bigquery://crm2.sales.t", "lake.a.b"];
    assert_eq!(names.map(|name| graph.is_origin(name)), [true, true, false, false, false]);
}

#[test]
fn each_days_partition_or_file_is_the_same_origin() {
    let origins = |from| graph_of([&event("1", "COMPLETE", 1, from)], &["db://feed"]).origins(T);
    assert_eq!(origins("feed/dt=2026-03-09/hour=1"), origins("feed/dt=2026-03-10/hour=2"));
    assert_eq!(origins("feed/orders_20260309.csv"), origins("feed/orders_20260310.csv"));
    assert_ne!(origins("feed/orders.csv"), origins("feed/refunds.csv"));
}

#[test]
fn a_job_that_creates_a_table_with_rows_in_it_is_one_of_its_writers() {
    let facets =
        json!({"lifecycleStateChange": {"lifecycleStateChange": "CREATE"}, "outputStatistics": {"rowCount": 500}});
    let notebook = with(
        with(event("2", "COMPLETE", 2, "s"), "/job", json!({"namespace": "n", "name": "notebook"})),
        "/inputs",
        json!([]),
    );
    assert!(
        !graph_of([&event("1", "COMPLETE", 1, "s"), &with(notebook, "/outputs/0/facets", facets)], &["db://s"])
            .path(T, "a", false)
            .traced
    );
}

fn events() -> impl Strategy<Value = Vec<Value>> {
    let pick = |all: &'static [&'static str]| prop::sample::select(all);
    let one = (
        pick(&["1", "2", "3"]),
        pick(&["START", "RUNNING", "COMPLETE", "COMPLETE", "COMPLETE", "FAIL"]),
        0..3u32,
        pick(&["x", "y", "z"]),
    );
    prop::collection::vec(one.prop_map(|(run, kind, minute, from)| event(run, kind, minute, from)), 1..8)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn repeated_and_shuffled_events_give_the_same_graph((first, second) in events().prop_flat_map(|all| (Just(all.clone()), Just([all.clone(), all].concat()).prop_shuffle()))) {
        prop_assert_eq!(graph_of(&first, &[]).evidence(T), graph_of(&second, &[]).evidence(T));
    }
}
