"""Badges in catalogs and dashboard tools: a real Superset, and stand-ins that their makers' clients judge."""

import json
import os
import sqlite3
import subprocess
import sys
from contextlib import contextmanager
from functools import partial

import pytest
from catalogs import SECRET, THEIRS
from catalogs.datahub import DataHub
from catalogs.metabase import Metabase
from catalogs.openmetadata import OpenMetadata
from catalogs.power_bi import PowerBi
from catalogs.superset import Superset
from catalogs.tableau import Tableau
from conftest import ROOT, contract, tool
from engines import heavy
from servers import UNIQUE_ID, Server, eventually

TOOLS = {"datahub": DataHub, "openmetadata": OpenMetadata, "metabase": Metabase, "tableau": Tableau, "powerbi": PowerBi}
ORDERS, SITE = "lake.sales.orders", "public_url = 'https://hallmark.example.com'\ngather_seconds = 0\n"


@contextmanager
def connected(folder, kind):
    with TOOLS[kind]() as catalog:
        settings = f"{SITE}[catalogs.{kind}]\nurl = '{catalog.origin}'\nsecret_env = 'SECRET'\n{catalog.settings}"
        with Server(folder, settings, SECRET=SECRET) as server:
            eventually(lambda: server.get("catalogs")["items"][0]["last_sync"])
            yield server, catalog


def settle(server):
    eventually(lambda: all(delivery["attempts"] for delivery in server.get("outbox")["items"]))
    assert not [delivery for delivery in server.get("outbox")["items"] if delivery["error"]]


def told(server, role="analyst"):
    return "\n".join(item["text"] for notice in server.get("inbox", role)["items"] for item in notice["items"])


@pytest.mark.parametrize("kind", TOOLS)
def test_a_badge_is_shown_taken_back_and_repaired_beside_what_others_wrote(tmp_path, kind):
    with connected(tmp_path, kind) as (server, catalog):
        cert_id, untouched = server.certify("orders"), catalog.shown(copy=True)
        settle(server)
        is_certified, text = catalog.shown()
        assert is_certified and THEIRS in text and "https://hallmark.example.com/" in text
        assert catalog.shown(copy=True) == untouched and not untouched[0]
        assert server.run("admin", "catalog", "sync", kind)["changes"] == []

        server.measure("orders", [1, 1])
        settle(server)
        is_certified, text = amber = catalog.shown()
        assert not is_certified and THEIRS in text and "at risk: its checks fail" in text

        catalog.edit()
        edited = catalog.shown()
        assert len(server.run("admin", "catalog", "sync", kind, "--dry-run")["changes"]) == 1
        assert catalog.shown() == edited != amber
        server.run("admin", "catalog", "sync", kind)
        assert catalog.shown() == amber and server.run("admin", "catalog", "sync", kind)["changes"] == []

        server.measure("orders", [1, 2])
        settle(server)
        assert catalog.shown()[0]
        server.run("owner", "cert", "revoke", cert_id, "--reason", "Wrong")
        settle(server)
        assert not catalog.shown()[0] and "revoked" in catalog.shown()[1]


@pytest.mark.parametrize("kind", TOOLS)
def test_a_table_that_is_no_longer_matched_loses_its_badge_and_a_wrong_secret_is_named(tmp_path, kind):
    with connected(tmp_path, kind) as (server, catalog):
        server.certify("orders")
        settle(server)
        settings = tmp_path / "hallmark.toml"
        settings.write_text(settings.read_text().replace("{lake = ['", "{lake = ['old "))
        server.restart()
        assert "prod" in " ".join(server.run("admin", "catalog", "sync", kind)["warnings"]).lower()
        assert catalog.shown() == (False, THEIRS)
        server.environment["SECRET"] = "wrong-s3cret"
        server.restart()
        refusal = server.run("admin", "catalog", "sync", kind, exits=2)
        assert "it refuses the credentials" in refusal and "s3cret" not in refusal


@pytest.mark.parametrize("kind", ["metabase", "tableau", "powerbi"])
def test_a_dashboard_has_the_worst_badge_of_its_tables_and_its_owner_is_told(tmp_path, kind):
    with connected(tmp_path, kind) as (server, _):

        def badges():
            return {one["title"]: one["badge"] for one in server.run("analyst", "dashboards")["items"]}

        server.certify("orders")
        assert badges() == {"Revenue": "certified", "Mixed": "uncertified"}
        impact = server.get(f"datasets/{ORDERS}/impact")["downstream"]
        assert [(one["kind"], one["owners"]) for one in impact] == [("dashboard", ["analyst@example.com"])] * 2
        server.measure("orders", [1, 1])
        assert badges() == {"Revenue": "at_risk", "Mixed": "at_risk"}
        assert "Its badge is amber" in told(server) and "“Revenue”" in told(server)
        assert "Its checks fail" in server.text("/dashboards?q=revenue", "analyst")

        (tmp_path / "hallmark.toml").write_text("[sources.lake]\nurl = 'lake'")
        server.restart()
        eventually(lambda: badges() == {})


def test_a_workspace_that_refuses_stops_no_other_write(tmp_path):
    with connected(tmp_path, "powerbi") as (server, catalog):
        server.certify("orders")
        settle(server)
        catalog.reports.reverse()
        server.run("admin", "catalog", "sync", "powerbi")
        answer, catalog.answer = (
            catalog.answer,
            lambda request: (401, {}) if "Mixed" in request.parts else answer(request),
        )
        server.measure("orders", [1, 1])
        eventually(lambda: "at risk" in catalog.reports[1]["description"])
        assert (
            "Mixed: the account may not change it"
            in server.run("admin", "catalog", "sync", "powerbi", exits=1)["error"]
        )


def test_a_sync_signs_in_again_when_another_sign_in_has_ended_its_session(tmp_path):
    with connected(tmp_path, "tableau") as (server, catalog):
        graphql = catalog.graphql

        def ending(asked):
            catalog.token, catalog.graphql = "another", graphql
            return graphql(asked)

        catalog.graphql = ending
        assert server.run("admin", "catalog", "sync", "tableau")["dashboards"] == 2


def test_sql_without_a_schema_is_not_matched_to_one_of_two_namesakes(tmp_path):
    with connected(tmp_path, "metabase") as (server, catalog):
        server.certify("orders")
        catalog.lists["card"][2]["dataset_query"] = {"native": {"query": "select * from orders"}}
        for more, badge in [
            ([], "certified"),
            ([{"id": 3, "db_id": 2, "schema": "public", "name": "orders"}], "uncertified"),
        ]:
            catalog.lists["table"] += more
            server.run("admin", "catalog", "sync", "metabase")
            assert [one["badge"] for one in server.run("analyst", "dashboards", "revenue")["items"]] == [badge]


@pytest.mark.parametrize("kind", ["datahub", "openmetadata"])
def test_a_catalog_gives_owners_domains_descriptions_and_masks(tmp_path, kind):
    (tmp_path / "lake/sales").mkdir(parents=True)
    (tmp_path / "lake/sales/orders.csv").write_text("id,contact\n1,Ann\n")
    with connected(tmp_path, kind) as (server, _):
        assert server.run("engineer", "query", f"SELECT * FROM {ORDERS}") == [{"id": 1, "contact": "***"}]
        assert server.get(f"datasets/{ORDERS}/lineage")["description"] == THEIRS
        imported = [{"table_fqn": ORDERS, "owner": "owner@example.com", "domain": "finance", "note": None}]
        assert server.run("admin", "catalog", "import", kind, "--dry-run")["tables"] == imported
        assert server.get(f"datasets/{ORDERS}")["owner"] is None
        assert server.run("admin", "catalog", "import", kind)["tables"] == imported
        assert [server.get(f"datasets/{ORDERS}")[key] for key in ["owner", "domain"]] == [
            "owner@example.com",
            "finance",
        ]
        server.run("admin", "dataset", "set", ORDERS, "--owner", "steward@example.com")
        assert server.run("admin", "catalog", "import", kind)["tables"] == []


@heavy
@pytest.mark.parametrize(
    ("kind", "expected"),
    [
        (
            "datahub",
            ["domains", "editableDatasetProperties", "editableSchemaMetadata", "ownership", "structuredProperties"],
        ),
        ("openmetadata", ["Certification.Gold"]),
        ("tableau", [False, [["WARNING", True, "[Hallmark: at risk"]], True]),
    ],
)
def test_the_makers_client_agrees_with_the_stand_in_and_the_writes(tmp_path, kind, expected):
    with connected(tmp_path, kind) as (server, catalog):
        server.certify("orders")
        settle(server)
        server.measure("orders", [1, 1])
        settle(server)
        sent = [request.json() for request in catalog.requests if request.parts == ["aspects"]]
        python, folder = (
            sys.executable if kind == "openmetadata" else tool(kind),
            f"{os.environ['HALLMARK_TOOLS']}/{kind}",
        )
        ran = subprocess.run(
            [python, "-P", ROOT / "tests/catalogs/makers.py", kind, catalog.origin, SECRET, folder],
            input=json.dumps(getattr(catalog, "versions", sent)),
            env=os.environ | {"DATAHUB_TELEMETRY_ENABLED": "false", "NO_PROXY": "127.0.0.1"},
            capture_output=True,
            text=True,
        )
        assert ran.returncode == 0, ran.stderr
        assert json.loads(ran.stdout) == expected


@heavy
def test_superset_certifies_a_dataset_until_a_bad_load_and_the_dashboards_owner_is_told(tmp_path):
    (tmp_path / "superset").mkdir()
    shop, fqn = sqlite3.connect(tmp_path / "shop.db", isolation_level=None), "shop.main.orders"
    shop.executescript(
        "CREATE TABLE orders (id INTEGER); INSERT INTO orders VALUES (1), (2); CREATE TABLE notes (id INTEGER)"
    )
    with Superset(tmp_path / "superset") as superset:
        uri = f"sqlite:///{tmp_path}/shop.db"
        prod, dev = (
            superset.add("database", database_name=name, sqlalchemy_uri=uri) for name in ["Shop", "Shop (dev)"]
        )
        dataset = partial(superset.add, "dataset", schema="main")
        orders, copy = (
            dataset(database=prod, table_name="orders", always_filter_main_dttm=True),
            dataset(database=dev, table_name="ORDERS"),
        )
        query = dataset(database=prod, table_name="Large orders", sql="SELECT id FROM orders WHERE id > 1")
        theirs = {"warning_markdown": THEIRS, "colour": "blue"}
        superset.call("PUT", f"dataset/{orders}", extra=json.dumps(theirs), always_filter_main_dttm=True)
        revenue = superset.dashboard("Revenue", orders, query)
        mixed = superset.dashboard("Mixed", orders, dataset(database=prod, table_name="notes"))
        settings = f"{SITE}[sources.shop]\nurl = 'shop.db'\n[catalogs.superset]\nurl = '{superset.origin}'\n"
        settings += "username = 'hallmark'\nsecret_env = 'SECRET'\nsources = {shop = ['Shop']}"
        with Server(tmp_path, settings, SECRET=SECRET) as server:
            server.put_contract(fqn, contract(UNIQUE_ID, name="orders"))
            server.run("engineer", "dataset", "run", fqn)
            server.run("owner", "cert", "request", fqn, "--status", "certified")
            settle(server)
            green = superset.extra(orders)
            assert green["certification"]["certified_by"] == "Hallmark" and green | theirs == green
            assert f"https://hallmark.example.com/datasets/{fqn}" in green["certification"]["details"]
            assert superset.get("dataset", orders)["always_filter_main_dttm"]
            assert superset.extra(copy) == superset.extra(query) == {}
            assert [superset.get("dashboard", id)["certified_by"] for id in [revenue, mixed]] == ["Hallmark", None]
            assert "`Shop (dev)`" in server.run("admin", "catalog", "sync", "superset")["warnings"][0]

            shop.execute("INSERT INTO orders VALUES (2)")
            eventually(lambda: "certification" not in superset.extra(orders))
            # Nobody is told while the load may be unfinished. This run ends that wait of five minutes.
            assert "amber" not in told(server)
            server.run("engineer", "dataset", "run", fqn, exits=1)
            assert "Your dashboards" in told(server) and "“Revenue”" in told(server)
            settle(server)
            amber = superset.extra(orders)
            assert amber["warning_markdown"].startswith(f"{THEIRS}\n[Hallmark: at risk: its checks fail")
            assert fqn in superset.extra(query)["warning_markdown"]
            dashboard = superset.get("dashboard", revenue)
            assert not dashboard["certified_by"] and [owner["id"] for owner in dashboard["owners"]] == [2]

            superset.call("PUT", f"dataset/{orders}", extra=json.dumps(green))
            superset.call("PUT", f"dashboard/{mixed}", certified_by="Finance", certification_details="Checked in May")
            assert len(server.run("admin", "catalog", "sync", "superset")["changes"]) == 2
            assert (
                superset.extra(orders) == amber and server.run("admin", "catalog", "sync", "superset")["changes"] == []
            )
            dashboard = superset.get("dashboard", mixed)
            assert dashboard["certified_by"] == "Finance"
            assert dashboard["certification_details"].startswith("Checked in May\n[Hallmark: at risk")
