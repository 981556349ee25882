"""What is particular to SQLite files. The conformance suite has the rest."""

import json

import pyarrow as pa
import pytest
from conftest import causes, contract, verdicts
from servers import UNIQUE_ID, Server

IDS = pa.table({"id": [1, 2, 3]})


def test_a_path_is_drafted_checked_and_queried_and_the_file_is_left_as_it_was(hallmark, sqlite):
    sqlite.load(t=IDS)
    before = sqlite.path.read_bytes()
    (hallmark.folder / "draft.yaml").write_text(hallmark.run("init", sqlite.path, exits=0).stdout)
    hallmark.run("check", "draft.yaml", exits=0)
    query = ["query", "--format", "json", "--data", sqlite.path]
    assert json.loads(hallmark.run(*query, "SELECT sum(id) AS n FROM t", exits=0).stdout) == [{"n": 6}]
    assert "only one read-only query" in hallmark.run(*query, "DELETE FROM t", exits=2).stderr
    assert sqlite.path.read_bytes() == before


def test_text_in_an_integer_column_fails_its_type(hallmark, sqlite):
    url = sqlite.load(t=IDS)
    sqlite.sql("INSERT INTO t VALUES ('four')")
    assert verdicts(hallmark.check(url, contract(UNIQUE_ID), exits=1))["t.id.type"] == ("failed", 1)


def test_blobs_that_differ_are_no_duplicates_and_a_broken_view_names_its_cause(hallmark, sqlite):
    url = sqlite.load(t=pa.table({"b": [b"\xff", b"ff"]}))
    hallmark.check(url, contract([{"name": "b", "unique": True}]), exits=0)
    sqlite.sql("CREATE VIEW v AS SELECT * FROM gone")
    assert "no such table" in hallmark.run("query", "SELECT * FROM v", "--data", url, exits=2).stderr


def test_a_late_query_is_stopped_and_spoils_nothing_else(hallmark, sqlite):
    endless = "SELECT max(a.id + b.id + c.id + d.id + e.id) FROM t a, t b, t c, t d, t e"
    text = contract(UNIQUE_ID, [{"id": "q", "type": "sql", "query": endless, "mustBe": 0}])
    report = hallmark.check(sqlite.load(t=pa.table({"id": range(300)})), text, "--limit", "query_seconds=1", exits=2)
    assert [id for id, (outcome, _) in verdicts(report).items() if outcome != "passed"] == ["q"]
    assert "the limit `query_seconds`" in causes(report)


@pytest.mark.parametrize(
    ("damage", "words"), [(lambda _: b"id\n1\n" * 99, "not a database"), (lambda b: b[:5000], "malformed")]
)
def test_a_damaged_file_is_an_error(hallmark, sqlite, damage, words):
    url = sqlite.load(t=pa.table({"id": range(5000)}))
    sqlite.path.write_bytes(damage(sqlite.path.read_bytes()))
    assert words in causes(hallmark.check(url, contract(UNIQUE_ID), exits=2))


def test_a_table_is_certified_in_its_file_and_its_gate_shuts_when_it_changes(sqlite, tmp_path):
    sqlite.load(t=IDS)
    with Server(tmp_path, f"[sources.shop]\nurl = '{sqlite.path}'") as server:
        assert [table["fqn"] for table in server.get("datasets")["items"]] == ["shop.main.t"]
        server.put_contract("shop.main.t", contract(UNIQUE_ID))
        assert server.run("engineer", "dataset", "run", "shop.main.t")["outcome"] == "passed"
        server.run("owner", "cert", "approve", server.run("engineer", "cert", "request", "shop.main.t")["cert_id"])
        server.command("analyst", "gate", "shop.main.t")
        assert server.run("analyst", "query", "SELECT sum(id) AS n FROM shop.main.t") == [{"n": 6}]
        assert server.run("analyst", "query", "SELECT strftime('%Y', max(id), 'unixepoch') AS y FROM shop.main.t") == [
            {"y": "1970"}
        ]
        sqlite.sql("UPDATE t SET id = 1 WHERE id = 2")
        server.command("analyst", "gate", "shop.main.t", exits=1)
        server.command("engineer", "dataset", "run", "shop.main.t", exits=1)
        assert server.get("datasets/shop.main.t")["badge"]["state"] == "at_risk"
