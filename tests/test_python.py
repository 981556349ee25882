"""The Python package, from its wheel."""

import importlib
import json
import os
import pickle
import re
import signal
import subprocess
import sys
import threading

import duckdb
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from conftest import ROOT, Hallmark, contract, tool
from engines import heavy
from engines.stand_in import StandIn
from servers import Server

COLUMNS = [
    {"name": "id", "logicalType": "integer", "unique": True, "required": True},
    {"name": "status", "logicalType": "string", "logicalTypeOptions": {"pattern": "^(open|paid)$"}},
    {"name": "email", "logicalType": "string", "classification": "confidential"},
]
CONTRACT, ORDERS = contract(COLUMNS, name="orders"), "lake.sales.orders"
GOOD = {"id": [1, 2, 3], "status": ["open", "paid", None], "email": ["a@example.com"] * 3}
BAD = GOOD | {"id": [1, 1, 3], "status": ["open", "<b>lost", None]}
FRAMES = {
    "pandas": pd.DataFrame,
    "pandas with categories": lambda rows: pd.DataFrame(rows).astype({"status": "category"}),
    "polars": pl.DataFrame,
    "polars with categories": lambda rows: pl.DataFrame(rows).cast({"status": pl.Categorical}),
    "pyarrow": pa.table,
    "a stream": lambda rows: pa.table(rows).to_reader(2),
    "duckdb": lambda rows: duckdb.from_arrow(pa.table(rows)),
}


@pytest.fixture(scope="module")
def hm(package):
    sys.path.append(str(package))
    return importlib.import_module("hallmark")


def test_the_readmes_lines_check_a_polars_frame_in_a_new_environment(package, tmp_path):
    [lines] = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    (tmp_path / "orders.odcs.yaml").write_text(CONTRACT)

    for rows, verdict in [(GOOD, "True\n"), (BAD, "False\n")]:
        pl.DataFrame(rows).write_parquet(tmp_path / "orders.parquet")
        python, path = package.parents[2] / "bin/python", os.path.dirname(pl.__path__[0])
        ran = subprocess.run(
            [python, "-c", lines], cwd=tmp_path, env={"PYTHONPATH": path}, capture_output=True, text=True
        )
        assert (ran.stdout, ran.stderr) == (verdict, "")
    assert len(lines.splitlines()) == 3


@pytest.mark.parametrize("frame", FRAMES.values(), ids=FRAMES)
def test_a_frame_gives_the_values_of_the_same_rows_in_a_file(hm, tmp_path, frame):
    pl.DataFrame(BAD).write_parquet(tmp_path / "orders.parquet")
    in_file = Hallmark(tmp_path).check("orders.parquet", CONTRACT, exits=1)["checks"]
    report = hm.check(CONTRACT, frame(BAD))
    assert [(check.id, check.outcome, check.value) for check in report.checks] == [
        (check["id"], check["outcome"], check["value"]) for check in in_file
    ]
    assert not report.passed and not report and hm.check(CONTRACT, frame(GOOD)).passed
    assert hm.check(hm.draft(frame(GOOD), name="orders"), frame(GOOD)).passed


def test_failing_rows_are_a_table_with_masks_and_a_notebook_gets_text_as_text(hm, tmp_path):
    (tmp_path / "c.yaml").write_text(CONTRACT)
    report = hm.check(tmp_path / "c.yaml", pl.DataFrame(BAD))
    rows = pl.DataFrame(report.failing_rows()).filter(pl.col("_check") == "orders.status.pattern")
    assert rows.select("status", "email").rows() == [("<b>lost", "***")]
    shown = report._repr_html_() + report.failing_rows()._repr_html_() + report.to_html()
    assert "lost" in shown and "<b>lost" not in shown and "a@example.com" not in shown
    assert "orders.id.unique" in repr(report)


def test_a_pandas_index_is_a_column_only_if_it_has_a_name(hm):
    frame = pd.DataFrame(GOOD)
    assert "index" not in hm.draft(frame.iloc[[2, 0, 1]])
    assert (
        hm.check(CONTRACT, frame.set_index("id")).passed
        and hm.check(CONTRACT, frame.set_index("id", drop=False)).passed
    )
    assert not hm.check(CONTRACT, pd.DataFrame(BAD).set_index("id")).passed


def test_a_file_that_passes_its_draft_passes_once_pandas_has_read_it(hm, tmp_path):
    (path := tmp_path / "t.csv").write_text("id,quantity,day,note\n1,2,2026-03-01,a\n2,,2026-03-02,\n")
    text, frame = hm.draft(path), pd.read_csv(path, parse_dates=["day"]).assign(note=float("nan"))
    assert hm.check(text, frame).failures == []
    frame = frame.assign(quantity=[2.5, None], day=frame["day"] + pd.Timedelta(hours=1))
    assert {"t.quantity.type", "t.day.type"} <= {check.id for check in hm.check(text, frame).failures}


def test_polars_columns_of_nulls_and_of_128_bits_are_checked(hm):
    frame = pl.DataFrame(GOOD | {"tags": [[], [], []]}).with_columns(status=None, id=pl.col("id").cast(pl.Int128))
    assert hm.check(CONTRACT, frame).passed and hm.check(hm.draft(frame), frame).passed
    assert [check.id for check in hm.check(CONTRACT, frame.with_columns(id=None)).failures] == ["orders.id.required"]


def test_a_reader_that_has_been_read_does_not_pass_and_a_report_can_be_pickled(hm):
    reader = pa.table(BAD).to_reader()
    assert len(pickle.loads(pickle.dumps(hm.check(CONTRACT, reader))).failures) == 2
    with pytest.raises(ValueError, match="has been read already"):
        hm.check(CONTRACT, reader)


def test_several_frames_are_checked_with_their_relationship(hm):
    tables = {"customers": pl.DataFrame({"id": [1, 2]}), "orders": pd.DataFrame({"customer": [1, 3]})}
    text = {"apiVersion": "v3.2.0", "kind": "DataContract", "id": "c", "version": "1", "status": "active"}
    child = {"name": "customer", "relationships": [{"to": "customers.id"}]}
    text["schema"] = [{"name": "customers", "properties": [{"name": "id"}]}, {"name": "orders", "properties": [child]}]
    assert [check.value for check in hm.check(json.dumps(text), tables).failures] == [1]


def test_what_cannot_be_checked_is_an_error_that_names_the_cause(hm, tmp_path):
    with pytest.raises(TypeError, match=r"collect\(\)"):
        hm.check(CONTRACT, pl.LazyFrame(GOOD))
    with pytest.raises(hm.HallmarkError, match="integr"):
        hm.check(CONTRACT.replace("integer", "integr"), pl.DataFrame(GOOD))
    with pytest.raises(hm.HallmarkError, match="nowhere.yaml"):
        hm.check("nowhere.yaml", pl.DataFrame(GOOD))
    with pytest.raises(hm.HallmarkError, match="gone.csv does not exist"):
        hm.check(CONTRACT, tmp_path / "gone.csv")
    (tmp_path / "damaged.parquet").write_text("PAR1")
    report = hm.check(CONTRACT, tmp_path / "damaged.parquet")
    assert (report.passed, report.outcome) == (False, "error") and "damaged.parquet" in report.failures[0].message


def test_the_assertion_fails_with_the_report(hm):
    assert_passes = importlib.import_module("hallmark.testing").assert_passes
    assert assert_passes(CONTRACT, pl.DataFrame(GOOD)).outcome == "passed"
    with pytest.raises(AssertionError, match="orders.id.unique"):
        assert_passes(CONTRACT, pl.DataFrame(BAD))


def test_a_long_check_lets_other_threads_run_and_can_be_interrupted(package):
    asked, released = threading.Event(), threading.Event()

    def hang(_):
        asked.set()
        released.wait(120)
        return 500, ""

    script = (
        "import hallmark, sys, threading\n"
        "threading.Thread(target=lambda: print(input(), flush=True)).start()\n"
        "try: hallmark.check(sys.argv[1], sys.argv[2])\n"
        "except KeyboardInterrupt: print('interrupted')"
    )
    with StandIn(hang) as bucket:
        url = f"s3://lake/orders.parquet?endpoint={bucket.origin}&anonymous=true"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
        with subprocess.Popen([package.parents[2] / "bin/python", "-c", script, CONTRACT, url], **pipes) as python:
            assert asked.wait(60)
            print("a thread ran", file=python.stdin, flush=True)
            assert python.stdout.readline() == "a thread ran\n"
            python.send_signal(signal.SIGINT)
            assert python.communicate(timeout=60)[0] == "interrupted\n"
        released.set()


def test_the_wheels_command_serves_and_the_client_runs_gates_and_verifies(hm, package, tmp_path, monkeypatch):
    monkeypatch.setattr("servers.BINARY", package.parents[2] / "bin/hallmark")
    monkeypatch.setattr("sys.executable", str(package.parents[2] / "bin/python"))
    with Server(tmp_path) as server:
        server.certify("orders")
        client = hm.Client(server.url, server.tokens["engineer"])
        assert client.gate(ORDERS) and client.badge(ORDERS)["state"] == "certified"
        key = server.text("log/key")
        assert client.verify(ORDERS, key, data=tmp_path / "lake/sales/orders.csv").passed
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n1\n")
        assert not client.verify(ORDERS, key, data=tmp_path / "lake/sales/orders.csv")
        assert [check.id for check in client.run(ORDERS).failures] == ["orders.id.unique"]
        assert client.runs(ORDERS)[0]["outcome"] == "failed"
        with pytest.raises(hm.GateClosed, match=f"{ORDERS} should not be used: .*the id of an earlier row"):
            client.gate(ORDERS).require()
        with pytest.raises(hm.ServerError, match="token is not known"):
            hm.Client(server.url, "hm_wrong").badge(ORDERS)


def orchestrate(command, package, server, **more):
    environment = {"PYTHONPATH": str(package), "HALLMARK_URL": server.url, "HALLMARK_TOKEN": server.tokens["engineer"]}
    environment |= {"NO_PROXY": "127.0.0.1"} | more
    ran = subprocess.run(
        command, cwd=server.folder, env=os.environ | environment, capture_output=True, text=True, timeout=300
    )
    return ran.returncode, ran.stdout + ran.stderr


@heavy
def test_an_airflow_task_stops_on_an_amber_table_and_says_why(package, tmp_path):
    (dags := tmp_path / "dags").mkdir()
    example = (ROOT / "examples/airflow/gated_report.py").read_text()
    (dags / "report.py").write_text(example)
    sensor = example.replace("GateOperator", "GateSensor").replace(
        "measure=True", "measure=True, poke_interval=1, timeout=2"
    )
    (dags / "waiting.py").write_text(sensor.replace('"gated_report"', '"waiting"'))
    with Server(tmp_path) as server:
        connection = {"conn_type": "generic", "host": server.url, "password": server.tokens["engineer"].strip()}
        settings = {"AIRFLOW_HOME": str(tmp_path), "AIRFLOW_CONN_HALLMARK": json.dumps(connection)}
        settings |= {"AIRFLOW__CORE__LOAD_EXAMPLES": "false", "SCARF_ANALYTICS": "false"}

        def airflow(*arguments):
            return orchestrate([tool("airflow", "airflow"), *arguments], package, server, **settings)

        assert airflow("db", "migrate")[0] == 0
        server.certify("orders")
        for dag in ["gated_report", "waiting"]:
            status, said = airflow("dags", "test", dag)
            assert status == 0 and "Build the report here" in said, said
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n1\n")
        for dag in ["gated_report", "waiting"]:
            status, said = airflow("dags", "test", dag)
            assert status != 0 and "Build the report here" not in said, said
            assert re.search(f"{ORDERS} should not be used: .*the id of an earlier row", said), said


@heavy
def test_a_dagster_asset_stops_on_an_amber_table_and_says_why(package, tmp_path):
    (tmp_path / "dagster.yaml").write_text("telemetry: {enabled: false}")
    (tmp_path / "c.yaml").write_text(contract([{"name": "id", "unique": True}], name="orders"))
    script = (ROOT / "examples/dagster/gated_assets.py").read_text() + (
        "from dagster import materialize\n"
        "from hallmark.dagster import contract_check\n"
        "path = asset(lambda: 'lake/sales/orders.csv', name='path')\n"
        "checks = [*defs.asset_checks, contract_check(path, 'c.yaml')]\n"
        "result = materialize([orders, report, path, *checks], raise_on_error=False)\n"
        "print('built', sorted(event.asset_key.path[0] for event in result.get_asset_materialization_events()))\n"
        "for one in result.get_asset_check_evaluations(): print('check', one.check_name, one.passed, one.description)"
    )
    with Server(tmp_path) as server:
        server.certify("orders")
        _, said = orchestrate([tool("dagster"), "-c", script], package, server, DAGSTER_HOME=str(tmp_path))
        assert "built ['orders', 'path', 'report']" in said and "check hallmark_contract True" in said, said
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n1\n")
        _, said = orchestrate([tool("dagster"), "-c", script], package, server, DAGSTER_HOME=str(tmp_path))
        assert "built ['orders', 'path']" in said and "check hallmark_contract False orders.id.unique" in said, said
        assert re.search(f"check hallmark_badge False {ORDERS} should not be used: .*the id of an earlier row", said), (
            said
        )
