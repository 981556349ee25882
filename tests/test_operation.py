"""Metrics, structured logs, readiness and stopping."""

import json
import os
import sys
from concurrent.futures import ThreadPoolExecutor
from signal import SIGINT, SIGTERM

import pyarrow as pa
import pytest
from conftest import contract
from engines.postgres import PASSWORD
from prometheus_client.openmetrics.parser import text_string_to_metric_families
from servers import UNIQUE_ID, Server, eventually


def test_prometheus_reads_the_metrics_and_no_label_comes_from_a_request(tmp_path):
    with Server(tmp_path) as server:
        server.certify("orders")
        server.certify("refunds")
        server.measure("refunds", [1, 1])
        for path in ["/badges/lake.sales.orders.svg"] * 2 + ["/no/such-page"]:
            server.send("admin", "GET", path)
        text, size = server.text("/metrics", "analyst"), server.text("log/checkpoint").split()[1]
    samples = [sample for family in text_string_to_metric_families(text) for sample in family.samples]
    values = {(s.name.removeprefix("hallmark_"), *sorted(s.labels.values())): s.value for s in samples}
    assert (values["tables", "certified"], values["tables", "at_risk"], values["trusted",]) == (1, 1, 1)
    assert values["requests_total", "/badges/{file}", "200"] == 2 and values["runs_total", "failed", "lake"] >= 1
    assert values["log_entries",] == int(size) and "such-page" not in text and "orders" not in text


def test_each_line_of_the_log_is_json(tmp_path):
    server = Server(tmp_path)
    server.environment |= {"HALLMARK_LOG": "hallmark=debug", "HALLMARK_LOG_FORMAT": "json"}
    with (tmp_path / "log").open("w") as server.log, server:
        run = server.validate("orders")
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert any((line.get("run"), line.get("outcome")) == (run["id"], "passed") for line in lines)
    assert any((line.get("route"), line.get("status")) == ("/api/v1/datasets/{fqn}/runs", 200) for line in lines)


@pytest.fixture
def held_up(postgres, tmp_path):
    """A server in a process group of its own, the route that runs a table, and the connection that has locked that."""
    source = f"[sources.wh]\nurl = '{postgres.load(t=pa.table({'id': [1]}))}'\npassword_env = 'WH'\n"
    server, table = Server(tmp_path, source, WH=PASSWORD), f"datasets/wh.{postgres.schema}.t"
    server.launcher = [sys.executable, "-c", "import os, sys; os.setsid(); os.execv(sys.argv[1], sys.argv[1:])"]
    with server, postgres.connect() as holder:
        server.send("engineer", "PUT", f"{table}/contract", contract(UNIQUE_ID)).ok()
        holder.execute(f"BEGIN; LOCK {postgres.schema}.t")
        yield server, f"{table}/runs", holder


@pytest.mark.parametrize(("kill", "number"), [(os.kill, SIGTERM), (os.killpg, SIGTERM), (os.killpg, SIGINT)])
def test_a_server_that_is_told_to_stop_is_not_ready_and_finishes_its_runs(postgres, held_up, kill, number):
    server, runs, holder = held_up
    run = server.send("engineer", "POST", runs).ok()["id"]
    eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    kill(server.process.pid, number)
    eventually(lambda: server.send(None, "GET", "/readyz").status == 503)
    assert server.send("engineer", "POST", runs).problem() == (503, "stopping")
    assert not server.get(f"runs/{run}").get("outcome")
    holder.execute("COMMIT")
    assert server.process.wait() == 0
    server.restart()
    assert server.get(f"runs/{run}")["outcome"] == "passed"


def test_one_who_waits_for_a_run_that_is_left_is_told_so_and_its_query_is_cancelled(postgres, held_up):
    server, runs, _ = held_up
    with ThreadPoolExecutor() as pool:
        waiting = pool.submit(server.send, "engineer", "POST", f"{runs}?wait=true")
        eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        server.process.terminate()
    assert waiting.result().problem() == (503, "stopping") and server.process.wait() == 0
    eventually(lambda: not postgres.running())
