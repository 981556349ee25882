"""Events from the official OpenLineage client, and the artifacts of a real dbt run."""

import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import duckdb
import pytest
import yaml
from conftest import ROOT, contract, verdicts
from openlineage.client import OpenLineageClient
from openlineage.client import event_v2 as ol
from openlineage.client.facet_v2 import column_lineage_dataset as columns
from openlineage.client.facet_v2 import schema_dataset, sql_job, symlinks_dataset
from openlineage.client.uuid import generate_new_uuid
from servers import Server, eventually
from test_valid_odcs import CORPUS, validate

ORDERS = "lake.sales.orders"


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.mark.parametrize("compression", [{}, {"compression": "gzip"}])
def test_the_official_client_needs_only_the_url_and_a_token(server, compression, monkeypatch):
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    auth = {"type": "api_key", "apiKey": server.tokens["engineer"].strip()}
    client = OpenLineageClient(config={"transport": {"type": "http", "url": server.url, "auth": auth} | compression})
    path = server.folder / "lake/sales/orders.csv"
    path.write_text("id,total\n1,10\n")
    server.put_contract(ORDERS, contract([{"name": "id", "unique": True}], name="orders"))
    server.run("admin", "lineage", "origins", "s3://landing")

    def now():
        return datetime.now(UTC).isoformat()

    link = symlinks_dataset.SymlinksDatasetFacet([symlinks_dataset.Identifier("hive://meta", "raw.sales", "TABLE")])
    schema = schema_dataset.SchemaDatasetFacet([schema_dataset.SchemaDatasetFacetFields("no", "bigint")])
    landed = ol.StaticDataset("s3://landing", "sales", facets={"symlinks": link, "schema": schema})
    client.emit(ol.DatasetEvent(eventTime=now(), dataset=landed))
    made = {"id": columns.Fields([columns.InputField("hive://meta", "raw.sales", "no")])}
    output = ol.OutputDataset("file", str(path), facets={"columnLineage": columns.ColumnLineageDatasetFacet(made)})
    run, job = (
        ol.Run(str(generate_new_uuid())),
        ol.Job("etl", "orders", facets={"sql": sql_job.SQLJobFacet("CALL load()")}),
    )
    client.emit(ol.RunEvent(eventType=ol.RunState.START, eventTime=now(), run=run, job=job, outputs=[output]))
    assert server.run("analyst", "lineage", "coverage", ORDERS)["coverage"] == 0
    client.emit(ol.RunEvent(eventType=ol.RunState.COMPLETE, eventTime=now(), run=run, job=ol.Job("etl", "orders")))
    client.emit(
        ol.JobEvent(
            eventTime=now(),
            job=ol.Job("bi", "report"),
            inputs=[ol.InputDataset("file", str(path))],
            outputs=[ol.OutputDataset("bi", "board")],
        )
    )

    lineage = server.run("analyst", "lineage", "coverage", ORDERS)
    assert (lineage["coverage"], [gap["column"] for gap in lineage["gaps"]]) == (0.5, ["total"])
    assert [link["declared"] for link in server.run("analyst", "lineage", "graph", ORDERS)["items"]] == [False, True]
    assert eventually(lambda: server.run("analyst", "dataset", "show", ORDERS)["latest_run"])["outcome"] == "passed"


def dbt(project, *args):
    command = [Path(sys.executable).with_name("dbt"), *args, "--profiles-dir", "."]
    ran = subprocess.run(command, cwd=project, env=os.environ | {"DO_NOT_TRACK": "1"}, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    """A project that has been built, tested and catalogued."""
    project = shutil.copytree(ROOT / "tests/data/dbt", tmp_path_factory.mktemp("dbt") / "shop")
    with duckdb.connect(project / "shop.duckdb") as database:
        rows = "(1, 'Oslo', 'paid', 1000), (2, 'Rome', 'open', NULL)"
        database.sql(f"CREATE SCHEMA raw; CREATE TABLE raw.orders AS FROM (VALUES {rows}) t(id, city, status, cents)")
    dbt(project, "build")
    dbt(project, "docs", "generate", "--no-compile", "--target-path", "docs")
    shutil.copy(project / "docs/catalog.json", project / "target")
    return project


def export(project, lake):
    with duckdb.connect(project / "shop.duckdb") as database:
        for table in ["orders", "revenue", "regions"]:
            database.sql(f"COPY sales.{table} TO '{lake}/{table}.parquet'")


def test_a_dbt_project_is_traced_to_its_sources_and_down_to_its_dashboard(server, project):
    export(project, server.folder / "lake/sales")
    [loaded] = server.run("engineer", "lineage", "load", project / "target", "--source", "lake")["projects"]
    assert loaded["offered"] == ["lake.raw.orders", "lake.sales.regions"]
    assert server.run("analyst", "lineage", "coverage", "lake.sales.revenue")["coverage"] == 0
    server.run("admin", "lineage", "origins", "--offered")
    server.run("analyst", "lineage", "gaps", "lake.sales.revenue")

    orders = server.run("analyst", "lineage", "coverage", ORDERS)
    made = {col["column"]: [f"{i['dataset']}.{i['column']}" for i in col["inputs"]] for col in orders["columns"]}
    assert made["total"] == ["lake.raw.orders.cents"]
    assert (made["region"], made["currency"]) == (["lake.sales.regions.region"], [])
    assert (orders["description"], orders["owners"]) == (
        "One row for each order: paid, or open",
        ["steward@example.com"],
    )
    assert sorted(test["outcome"] for test in orders["tests"]) == ["passed"] * 5 + ["warned"]
    assert orders["mismatches"] == []
    board = server.run("analyst", "lineage", "impact", "lake.raw.orders", "--column", "cents")["downstream"][-1]
    assert (board["kind"], board["depth"], board["owners"]) == ("dashboard", 3, ["analyst@example.com"])


def test_a_partial_invocation_keeps_the_rest_and_a_changed_macro_opens_a_review(server, project, tmp_path):
    project = shutil.copytree(project, tmp_path / "shop")
    export(project, server.folder / "lake/sales")
    load = ["lineage", "load", project / "target", "--source", "lake"]
    server.run("engineer", *load)
    server.run("admin", "lineage", "origins", "--offered")
    for table in ["orders", "revenue"]:
        server.run("owner", "cert", "request", f"lake.sales.{table}", "--status", "certified")

    (project / "target/catalog.json").unlink()
    (project / "macros/money.sql").write_text((project / "macros/money.sql").read_text().replace("100", "10"))
    dbt(project, "compile", "--target", "trial")
    server.run("engineer", *load)
    assert server.run("analyst", "dataset", "show", ORDERS)["badge"]["state"] == "certified"
    dbt(project, "run", "--select", "orders")
    server.run("engineer", *load)
    tables = {item["fqn"]: item for item in server.run("analyst", "dataset", "list", "--certified")["items"]}
    assert [reason["code"] for reason in tables[ORDERS]["badge"]["reasons"]] == ["job_change"]
    assert (tables["lake.sales.revenue"]["badge"]["state"], tables["lake.sales.revenue"]["coverage"]) == (
        "certified",
        1,
    )
    assert len(server.run("analyst", "lineage", "coverage", ORDERS)["tests"]) == 6


def test_a_wrong_artifact_is_refused_and_an_unmapped_project_says_so(server, project):
    assert "name the source" in server.run("engineer", "lineage", "load", project / "target")["warnings"][0]
    shutil.copy(project / "target/catalog.json", server.folder / "manifest.json")
    assert "not dbt's manifest.json" in server.run("engineer", "lineage", "load", "manifest.json", exits=2)


def test_a_models_tests_become_a_contract_that_gives_dbts_verdicts(hallmark, project, tmp_path):
    export(project, tmp_path)
    text = hallmark.run("lineage", "contract", project / "target", "orders", exits=0).stdout
    if CORPUS.is_dir():
        validate(yaml.safe_load(text))
    found = {name: outcome for name, (outcome, _) in verdicts(hallmark.check(tmp_path, text, exits=0)).items()}
    rules = ["order_id.unique", "order_id.required", "status.invalidValues", "city.relationship"]
    assert [found[f"orders.{rule}"] for rule in rules] == ["passed"] * 4
    assert (found["orders.total.nullValues"], found["orders.total.duplicateValues"]) == ("warned", "passed")
    assert "did you mean `orders`" in hallmark.run("lineage", "contract", project / "target", "ordrs", exits=2).stderr
