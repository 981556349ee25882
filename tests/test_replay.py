"""Replaying the history of Delta tables that delta-rs wrote."""

import os
from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from conftest import contract
from deltalake import DeltaTable, Field, write_deltalake
from servers import Server

ORDERS = "lake.sales.orders"
SLA = [{"property": "latency", "value": 26, "unit": "h"}]
RULES = contract([{"name": "id", "logicalType": "integer", "unique": True}], sla=SLA, name="orders")


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path, "default_policy = 'proven'\n[policies.proven]\nparts = ['quality', 'freshness']") as server:
        yield server


def load(server, loads, table="orders"):
    """Writes each list of ids as it would have been written that many days ago, the oldest first."""
    path, now = server.folder / "lake/sales" / table, datetime.now(UTC)
    for version, (days, ids) in enumerate(sorted(loads.items(), reverse=True)):
        write_deltalake(path, pa.table({"id": ids}), mode="overwrite")
        then = (now - timedelta(days=days, minutes=1)).timestamp()
        os.utime(path / f"_delta_log/{version:020}.json", (then, then))


def daily(days):
    return {day: [1, 2, 3 + day] for day in range(days)}


def test_a_table_that_has_been_good_for_two_weeks_is_certified_on_the_first_day(server):
    load(server, daily(16))
    server.put_contract(ORDERS, RULES)
    server.run("engineer", "dataset", "run", ORDERS)
    assert "14 days" in server.run("engineer", "cert", "request", ORDERS, exits=1)

    replay = server.run("engineer", "dataset", "replay", ORDERS)
    assert {run["version"] for run in replay["runs"]} == set(range(16))
    assert all(run["replayed"] and run["outcome"] == "passed" for run in replay["runs"])
    assert server.run("engineer", "dataset", "replay", ORDERS)["runs"] == []
    cert_id = server.run("engineer", "cert", "request", ORDERS)["cert_id"]
    server.run("steward", "cert", "approve", cert_id)
    assert server.run("owner", "cert", "approve", cert_id)["badge"]["state"] == "certified"
    assert server.run("analyst", "dataset", "show", ORDERS)["latest_run"]["replayed"] is False
    server.run("analyst", "gate", ORDERS)
    assert server.run("analyst", "query", f"SELECT MAX(id) AS id FROM {ORDERS} VERSION AS OF 0") == [{"id": 18}]


@pytest.mark.parametrize(
    "loads",
    [daily(16) | {5.001: [1, 1]}, {day: ids for day, ids in daily(16).items() if day not in (5, 6)}, daily(10)],
    ids=["a bad load that was mended at once", "two days with no load", "too short a history"],
)
def test_a_replay_does_not_make_a_streak_that_never_was(server, loads):
    load(server, loads)
    server.put_contract(ORDERS, RULES)
    assert server.run("engineer", "dataset", "replay", ORDERS)["streak"]["complete"] is False
    assert server.run("engineer", "dataset", "show", ORDERS)["stage"] == "validated"
    assert server.run("engineer", "incident", "list", "--all")["items"] == []


def test_a_replay_reads_a_parent_table_as_it_was(server):
    load(server, {3: [7], 1: [8]})
    load(server, {3.1: [7], 1.001: [7, 8], 0.999: [8]}, table="parents")
    server.put_contract(ORDERS, contract([{"name": "id", "relationships": [{"to": "parents.id"}]}], name="orders"))
    assert {run["outcome"] for run in server.run("engineer", "dataset", "replay", ORDERS)["runs"]} == {"passed"}


def test_a_file_has_no_history_to_replay(server):
    (server.folder / "lake/sales/orders.csv").write_text("id\n1\n")
    server.put_contract(ORDERS, RULES)
    assert "not a Delta table" in server.run("engineer", "dataset", "replay", ORDERS, exits=2)


def test_the_gate_sees_a_commit_that_changes_only_the_schema(server):
    load(server, {0: [1]})
    server.put_contract(ORDERS, RULES)
    server.run("admin", "dataset", "set", ORDERS, "--policy", "review")
    server.run("engineer", "dataset", "run", ORDERS)
    server.run("owner", "cert", "request", ORDERS, "--status", "certified")
    DeltaTable(server.folder / "lake/sales/orders").alter.add_columns(Field("more", "long"))
    [objection] = server.run("engineer", "gate", ORDERS, "--measure", exits=1)["tables"][0]["objections"]
    assert objection["code"] == "schema_change"
