//! Events that real integrations sent. They are read from beside the repository.

use std::path::PathBuf;

use serde_json::Value;

use crate::{edges, graph_of};

/// The events of the files whose paths hold `part`.
fn captured(part: &str) -> Vec<Value> {
    let beside = concat!(env!("CARGO_MANIFEST_DIR"), "/../../../shared/corpus");
    let corpus = PathBuf::from(std::env::var_os("HALLMARK_CORPUS").unwrap_or(beside.into()));
    let folders = corpus.join("openlineage/events/captured").read_dir().unwrap();
    let files = folders.flat_map(|folder| folder.unwrap().path().read_dir().unwrap()).map(|file| file.unwrap().path());
    let texts =
        files.filter(|path| path.to_string_lossy().contains(part)).map(|path| std::fs::read_to_string(path).unwrap());
    texts
        .flat_map(|text| serde_json::Deserializer::from_str(&text).into_iter().map(Result::unwrap).collect::<Vec<_>>())
        .collect()
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn all_are_taken_and_give_one_graph_in_any_order() {
    let mut events = captured("");
    assert_eq!(events.len(), 91);
    let whole = |events: &[Value]| {
        graph_of(events, &[]).claims().map(|(subject, claim)| (subject.to_owned(), claim.clone())).collect::<Vec<_>>()
    };
    let first = whole(&events);
    events.reverse();
    events.extend_from_within(20..70);
    assert_eq!(whole(&events), first);
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn sparks_edges() {
    let events = captured("");
    let graph = graph_of(&events, &[]);
    assert_eq!(
        edges(&graph, "file:///tmp/cll_test/tbl1"),
        [
            "ident <- cll_source1.a cll_source1.b cll_source2.a",
            "trans <- cll_source1.a cll_source1.b cll_source2.a",
            "agg <- cll_source1.a cll_source1.b cll_source2.a cll_source2.c"
        ]
    );
    assert_eq!(
        edges(&graph, "file:///tmp/outputs/1729097570970"),
        [
            "word <- shakespeare.word shakespeare.word_count",
            "sum(word_count) <- shakespeare.word shakespeare.word_count"
        ]
    );
    // By the table's name, which is a symlink of its path.
    assert_eq!(edges(&graph, "hive://dataproc-producer-test-m:9083/default.t2"), ["a <- t1.a", "b <- t1.b"]);
    assert_eq!(edges(&graph, "hive://dataproc-producer-test-m:9083/default.t1"), ["a <-", "b <-"]);
    assert_eq!(
        edges(&graph, "clickhouse://localhost:8123/mydb.myschema.mytable"),
        ["dt", "customer_id", "total_spent"].map(|name| format!("{name} <- source_table.{name}"))
    );
    // Hive and Spark name this table in opposite ways.
    assert_eq!(graph.impact("hive://test-hadoop:9083/mydatabase.source_table", None).len(), 2);
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn airflows_edges() {
    let events = captured("airflow");
    let graph = graph_of(&events, &["gs://mock-bucket/test.csv"]);
    assert_eq!(
        edges(&graph, "bigquery://mock-project.test.upload"),
        ["a", "b", "c", "d"].map(|name| format!("{name} <- copied.{name} test.{name}"))
    );
    let below: Vec<_> =
        graph.impact("gs://mock-bucket/test.csv", None).into_iter().map(|affected| affected.dataset).collect();
    assert_eq!(
        below,
        [
            "bigquery://mock-project.test.upload",
            "bigquery://mock-project.test.upload_cp",
            "gs://mock-bucket/result.csv"
        ]
    );
    assert_eq!(graph.overview("gs://mock-bucket/compose_result.txt").inputs.len(), 4);
    let orders = "postgres://postgres:5432/food_delivery.public.popular_orders_day_of_week";
    assert_eq!(
        edges(&graph, orders),
        [
            "order_day_of_week <- top_delivery_times.order_placed_on",
            "order_placed_on <- top_delivery_times.order_placed_on",
            "orders_placed <- top_delivery_times.*"
        ]
    );
    assert_eq!(
        graph.producers(orders).iter().map(|job| job.name.rsplit('.').next().unwrap()).collect::<Vec<_>>(),
        ["insert_task"]
    );
}

#[test]
#[ignore = "needs the corpus, with which scripts/test runs it"]
fn dbts_edges() {
    let events = captured("events_dbt");
    let (graph, target) = (
        graph_of(&events, &["spark://localhost:10000/demo_schema.source_table"]),
        "spark://localhost:10000/demo_schema.target_table",
    );
    assert_eq!(
        edges(&graph, target),
        [
            "id <- source_table.id",
            "complex_id <- source_table.complex_id",
            "year <-",
            "month <-",
            "day <- source_table.id"
        ]
    );
    assert_eq!(graph.coverage(target, &graph.columns(target), false).unwrap().share(), 1.0);
}
