"""Metrics, structured logs, readiness and stopping."""

import json

import pyarrow as pa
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
    values = {(own.name.removeprefix("hallmark_"), *sorted(own.labels.values())): own.value for own in samples}
    assert (values["tables", "certified"], values["tables", "at_risk"], values["trusted",]) == (1, 1, 1)
    assert values["requests_total", "/badges/{file}", "200"] == 2 and values["runs_total", "failed", "lake"] >= 1
    assert values["log_entries",] == int(size) and "such-page" not in text and "orders" not in text


def test_each_line_of_the_log_is_json(tmp_path):
    server = Server(tmp_path)
    server.environment |= {"HALLMARK_LOG": "hallmark=debug", "HALLMARK_LOG_FORMAT": "json"}
    with (tmp_path / "log").open("w") as server.log, server:
        run = server.validate("orders")
    lines = [json.loads(line) for line in (tmp_path / "log").read_text().splitlines()]
    assert any((own.get("run"), own.get("outcome")) == (run["id"], "passed") for own in lines)
    assert any((own.get("route"), own.get("status")) == ("/api/v1/datasets/{fqn}/runs", 200) for own in lines)


def test_a_server_that_is_told_to_stop_is_not_ready_and_finishes_its_runs(postgres, tmp_path):
    source = f"[sources.wh]\nurl = '{postgres.load(t=pa.table({'id': [1]}))}'\npassword_env = 'WH'\n"
    fqn = f"wh.{postgres.schema}.t"
    with Server(tmp_path, source, WH=PASSWORD) as server, postgres.connect() as holder:
        server.send("engineer", "PUT", f"datasets/{fqn}/contract", contract(UNIQUE_ID)).ok()
        holder.execute(f"BEGIN; LOCK {postgres.schema}.t")
        run = server.send("engineer", "POST", f"datasets/{fqn}/runs").ok()["id"]
        eventually(postgres.running)
        server.process.terminate()
        eventually(lambda: server.send(None, "GET", "/readyz").status == 503)
        assert not server.get(f"runs/{run}").get("outcome")
        holder.execute("COMMIT")
        assert server.process.wait() == 0
    with server:
        assert server.get(f"runs/{run}")["outcome"] == "passed"
