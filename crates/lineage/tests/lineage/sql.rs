//! Columns derived from a job's SQL.

use serde_json::{Value, json};

use crate::{edges, graph_of};

/// `orders` and `shops` have known schemas, and `raw` and `other` have none. The job writes `t(a, b)`.
fn derived(sql: &str) -> String {
    let dataset = |name: &str, columns: &[&str]| {
        let fields: Vec<_> = columns.iter().map(|name| json!({"name": name})).collect();
        json!({"namespace": "postgres://db", "name": format!("shop.sales.{name}"), "facets": {"schema": {"fields": fields}}})
    };
    let inputs = [
        dataset("orders", &["id", "shop", "total"]),
        dataset("shops", &["shop", "city"]),
        dataset("raw", &[]),
        dataset("other", &[]),
    ];
    let event: Value = json!({
        "eventTime": "2026-03-10T06:00:00Z", "eventType": "COMPLETE", "run": {"runId": "1"},
        "job": {"namespace": "n", "name": "j", "facets": {"sql": {"query": sql, "dialect": sql.contains("LATERAL VIEW").then_some("spark")}}},
        "inputs": inputs, "outputs": [dataset("t", &["a", "b"])],
    });
    edges(&graph_of([&event], &[]), "postgres://db/shop.sales.t")[..2].join("; ")
}

#[track_caller]
fn each(cases: &[(&str, &str)]) {
    let wrong: Vec<_> = cases
        .iter()
        .map(|(sql, expected)| (sql, expected, derived(sql)))
        .filter(|(_, expected, found)| found != *expected)
        .collect();
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn joins_ctes_unions_and_subqueries_are_followed() {
    each(&[
        ("SELECT ID AS A, total * 2 b FROM Sales.Orders", "a <- orders.id; b <- orders.total"),
        (
            "SELECT city a, o.total + o.id b FROM orders o JOIN shops s ON o.shop = s.shop",
            "a <- shops.city; b <- orders.id orders.total",
        ),
        ("SELECT shop a, 1 b FROM orders FULL JOIN shops USING (shop)", "a <- orders.shop shops.shop; b <-"),
        ("SELECT shop a, city b FROM orders NATURAL JOIN shops", "a <- orders.shop shops.shop; b <- shops.city"),
        (
            "WITH orders AS (SELECT total AS id FROM orders), x (a, b) AS (SELECT id, now() FROM orders) SELECT * FROM x",
            "a <- orders.total; b <-",
        ),
        (
            "SELECT id a, shop b FROM orders UNION ALL SELECT city, NULL FROM shops",
            "a <- orders.id shops.city; b <- orders.shop",
        ),
        (
            "SELECT id a, shop b FROM orders UNION ALL BY NAME SELECT city b FROM shops",
            "a <- orders.id; b <- orders.shop shops.city",
        ),
        ("SELECT id a, shop b FROM orders EXCEPT SELECT * FROM shops", "a <- orders.id; b <- orders.shop"),
        (
            "SELECT s.n a, (SELECT MAX(city || total) FROM shops) b FROM (SELECT id n, total FROM orders) s",
            "a <- orders.id; b <- orders.total shops.city",
        ),
        (
            "SELECT to_json(o.*) a, count(o.*) b FROM (SELECT id, total FROM orders) o",
            "a <- orders.id orders.total; b <- orders.*",
        ),
        ("SELECT hash(*) a, id b FROM (SELECT id, total FROM orders) o", "a <- orders.id orders.total; b <- orders.id"),
        ("SELECT count(*) a, EXISTS (SELECT 1 FROM shops) b FROM orders", "a <- orders.*; b <- shops.*"),
        (
            "SELECT CASE WHEN id > 1 THEN 'x' END a, sum(total) OVER (PARTITION BY shop) b FROM orders",
            "a <- orders.id; b <- orders.shop orders.total",
        ),
        ("SELECT EXISTS (SELECT id FROM shops) a, sysdate b FROM orders", "a <- orders.id shops.*; b <-"),
        ("SELECT total a, a + 1 b FROM orders", "a <- orders.total; b <- orders.total"),
        (
            "WITH RECURSIVE r (a, b) AS (SELECT id, 0 FROM orders UNION ALL SELECT a, a + city FROM r, shops) SELECT * FROM r",
            "a <- orders.id; b <- orders.id shops.city",
        ),
        ("SELECT datediff(day, x, y) a, date_trunc('month', day) b FROM raw", "a <- raw.x raw.y; b <- raw.day"),
        ("SELECT u.n a, o.shop.name b FROM orders o, UNNEST(o.total) AS u (n)", "a <- orders.total; b <- orders.shop"),
        (
            "SELECT transform(id, x -> x + total) a, e b FROM orders LATERAL VIEW explode(shop) v AS e",
            "a <- orders.id orders.total; b <- orders.shop",
        ),
        ("SELECT id a, total b FROM `shop.sales.orders`", "a <- orders.id; b <- orders.total"),
    ]);
}

#[test]
fn a_star_is_expanded_over_a_known_schema() {
    each(&[
        ("INSERT INTO t SELECT * FROM shops", "a <- shops.shop; b <- shops.city"),
        ("INSERT INTO t SELECT * EXCLUDE (shop) FROM orders", "a <- orders.id; b <- orders.total"),
        ("INSERT INTO t SELECT s.* REPLACE (id AS city) FROM shops s, orders", "a <- shops.shop; b <- orders.id"),
        ("CREATE VIEW t (b, a) AS SELECT * FROM shops", "a <- shops.city; b <- shops.shop"),
        ("WITH s AS (SELECT * FROM raw) SELECT x a, city b FROM s, shops", "a <- raw.x; b <- shops.city"),
    ]);
}

#[test]
fn statements_and_scripts_are_followed() {
    each(&[
        ("INSERT INTO sales.t (b, a) SELECT id, total FROM orders", "a <- orders.total; b <- orders.id"),
        ("INSERT OVERWRITE TABLE t PARTITION (a = '2026-03-10') SELECT id FROM orders", "a <-; b <- orders.id"),
        (
            "BEGIN; CREATE TEMP TABLE s AS SELECT city c FROM shops; DELETE FROM t; INSERT INTO t SELECT c, 1 FROM s; COMMIT",
            "a <- shops.city; b <-",
        ),
        (
            "INSERT INTO t SELECT * FROM shops; UPDATE t SET b = total FROM orders",
            "a <- shops.shop; b <- orders.total shops.city",
        ),
        (
            "INSERT INTO t SELECT * FROM shops; UPDATE o SET b = r.y FROM t o JOIN raw r ON r.x = o.a",
            "a <- shops.shop; b <- raw.y shops.city",
        ),
        (
            "CREATE TEMP TABLE s (x INT, y INT); INSERT INTO s SELECT * FROM shops; DELETE FROM s WHERE x < 0; INSERT INTO t SELECT * FROM s",
            "a <- shops.shop; b <- shops.city",
        ),
        (
            "MERGE INTO t USING orders o ON a = id WHEN MATCHED THEN UPDATE SET b = b + total WHEN NOT MATCHED THEN INSERT (a, b) VALUES (id, shop)",
            "a <- orders.id; b <- orders.shop orders.total t.b",
        ),
        (
            "WITH s AS (SELECT * FROM shops) INSERT INTO t SELECT * FROM s ON CONFLICT (a) DO UPDATE SET b = excluded.a",
            "a <- shops.shop; b <- shops.city shops.shop",
        ),
    ]);
}

#[test]
fn what_cannot_be_derived_is_a_gap() {
    let both = [
        "SELECT * FROM raw",
        "INSERT INTO t SELECT * FROM raw",
        "INSERT INTO t SELECT id FROM orders",
        "SELECT a, b FROM raw, other",
        "SELECT a, b FROM unlisted",
        "SELECT id a, shop b FROM dev.orders",
        "SELECT a, b FROM read_csv('x.csv')",
        "SELECT id a, shop b FROM orders UNION ALL SELECT * FROM raw",
        "INSERT INTO t SELECT * FROM shops; INSERT INTO t SELECT * FROM raw",
        "INSERT INTO t SELECT * FROM raw; INSERT INTO t SELECT * FROM shops",
        "INSERT INTO t SELECT * FROM shops; CALL enrich()",
        "CREATE TABLE s AS SELECT * FROM shops; INSERT INTO s SELECT * FROM raw; INSERT INTO t SELECT * FROM s",
        "INSERT INTO elsewhere SELECT id a, shop b FROM orders",
        "SELECT id, shop FROM orders",
        "INSERT INTO t (a, b) VALUES (?, ?)",
        "INSERT INTO t (a, b) VALUES ($1, :total)",
        "INSERT INTO t SELECT $1, identifier('total') FROM raw",
        "SELECT id a, shop b FROM dev.sales.orders",
        "INSERT INTO t SELECT * FROM shops; WITH x AS (UPDATE t SET b = y FROM raw RETURNING 1) SELECT 1",
        "UPDATE t SET a = 0, b = 0 WHERE b IS NULL",
        "SELECT {{ columns }} FROM",
    ];
    each(&both.map(|sql| (sql, "a ?; b ?")));
    each(&[
        ("SELECT shop a, raw.x b FROM orders, shops, raw", "a ?; b <- raw.x"),
        ("SELECT @rate a, id b FROM orders", "a ?; b <- orders.id"),
        ("SELECT 1 AS x, x a, y b FROM raw", "a ?; b <- raw.y"),
    ]);
}

#[test]
fn huge_sql_is_derived_or_a_gap_and_never_a_crash() {
    assert_eq!(derived(&format!("SELECT id{} a, 1 b FROM orders", " + 1".repeat(40_000))), "a <- orders.id; b <-");
    assert_eq!(derived(&vec!["SELECT id a, 1 b FROM orders"; 5000].join(" UNION ")), "a <- orders.id; b <-");
    assert_eq!(derived(&format!("SELECT id{} a, 1 b FROM orders", " + 1".repeat(100_000))), "a ?; b ?");
    let doubling: String = (1..40).map(|n| format!(", c{n} AS (SELECT * FROM c{0} x, c{0} y)", n - 1)).collect();
    assert_eq!(derived(&format!("WITH c0 AS (SELECT * FROM orders){doubling} SELECT id a, id b FROM c39")), "a ?; b ?");
}
