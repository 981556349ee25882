"""Badges where tables are looked up: Unity Catalog's tags, PostgreSQL's comments, and shields.io."""

from datetime import UTC, datetime, timedelta

import pyarrow as pa
import pytest
from conftest import contract
from engines.databricks import TOKEN
from engines.postgres import PASSWORD
from engines.unity import ENDORSEMENT, Unity
from servers import UNIQUE_ID, Server, eventually

ORDERS, THEIRS = "uc.sales.orders", {"cost_centre": "42"}


@pytest.fixture
def unity():
    with Unity(orders="MANAGED", report="VIEW", scratch="MANAGED", legacy="EXTERNAL") as catalog:
        yield catalog


def on_unity(folder, unity, more="write_back = true"):
    url = f"databricks://127.0.0.1:{unity.port}/main?warehouse=w1&tls=false"
    return Server(folder, f"[sources.uc]\nurl = '{url}'\ntoken_env = 'UC'\n{more}", UC=TOKEN)


def certify(server, fqn, *more):
    return server.run("owner", "cert", "request", fqn, "--status", "certified", *more)


def measure_and_certify(server, *more):
    server.put_contract(ORDERS, contract([{"name": "id"}], [{"metric": "rowCount", "mustBe": 1}], name="orders"))
    server.run("engineer", "dataset", "run", ORDERS)
    return certify(server, ORDERS, *more)


def settle(server):
    """Waits until each delivery has been made, or has failed, and gives the newest."""
    deliveries = lambda: server.get("outbox")["items"]  # noqa: E731
    eventually(lambda: all(delivery["attempts"] for delivery in deliveries()))
    return deliveries()[0]


def test_the_tags_follow_a_table_through_its_life(tmp_path, unity):
    unity.tag("orders", THEIRS)
    with on_unity(tmp_path, unity) as server:
        server.run("engineer", "schedule", "set", ORDERS, "0 6 * * *")
        cert = measure_and_certify(server, "--review-frequency", "quarterly")
        settle(server)
        always = THEIRS | {"data_owner": "owner@example.com", "sla_refresh": "daily_06h00_UTC"}
        always |= {"certified_table": "sales.orders"}
        approved = always | {
            "certified_by": "owner@example.com",
            "certified_date": cert["certified_at"][:10],
            "recertification_due": cert["next_review_date"],
        }
        green = approved | {"certification_status": "certified", ENDORSEMENT: "certified"}
        assert unity.tags("orders") == green
        for command, expected in [
            (["review", "--reason", "Moved"], approved | {"certification_status": "at_risk"}),
            (["renew"], green),
            (["review", "--reason", "Moved"], approved | {"certification_status": "at_risk"}),
            (["reject", "--notes", "Wrong"], always | {"certification_status": "recommended"}),
            (["revoke", "--reason", "Wrong"], always | {"certification_status": "revoked", ENDORSEMENT: "deprecated"}),
        ]:
            server.run("owner", "cert", command[0], cert["cert_id"], *command[1:])
            assert settle(server)["status"] == "delivered"
            assert unity.tags("orders") == expected, command

        server.run("owner", "cert", "request", "uc.sales.report", "--status", "deprecated")
        server.run("engineer", "cert", "request", "uc.sales.scratch")
        settle(server)
        retired = {"certification_status": "deprecated", ENDORSEMENT: "deprecated", "certified_table": "sales.report"}
        assert unity.tags("report") == retired
        server.run("engineer", "cert", "request", "uc.sales.report", "--status", "draft")
        settle(server)
        assert unity.tags("report") == unity.tags("scratch") == {}


def test_a_sign_off_gets_no_check_mark_and_a_renamed_table_loses_its_own(tmp_path, unity):
    unity.tag("orders", THEIRS)
    with on_unity(tmp_path, unity) as server:
        certify(server, "uc.sales.legacy")
        measure_and_certify(server)
        settle(server)
        assert unity.tags("legacy")["certification_status"] == "signed_off" and ENDORSEMENT not in unity.tags("legacy")
        assert unity.tags("orders")[ENDORSEMENT] == "certified"
        unity.rename("orders", "orders_old")
        server.run("admin", "source", "write-back", "uc")
        settle(server)
        assert unity.tags("orders_old") == THEIRS


def test_nothing_is_written_until_a_source_opts_in_and_a_dry_run_prints_the_sql(tmp_path, unity):
    with on_unity(tmp_path, unity, "") as server:
        measure_and_certify(server)
        script = server.command("admin", "source", "write-back", "uc", "--dry-run").stdout
        assert "has not opted in" in server.run("admin", "source", "write-back", "uc", exits=2)
        assert "has no catalog" in server.run("admin", "source", "write-back", "lake", "--dry-run", exits=2)
        assert [item["write_back"] for item in server.run("admin", "source", "list")["items"]] == [False, False]
        assert unity.altered == server.get("outbox")["items"] == []
        settings = tmp_path / "hallmark.toml"
        settings.write_text(settings.read_text().replace("'UC'", "'UC'\nwrite_back = true"))
        server.restart()
        eventually(lambda: ENDORSEMENT in unity.tags("orders"))
    assert script.splitlines() == [f"{sql};" for sql in unity.altered] + ["-- This was a dry run: nothing was changed."]


def test_drift_is_repaired_and_what_others_wrote_stays(tmp_path, unity):
    unity.tag("orders", {"sla_refresh": "whenever"})
    with on_unity(tmp_path, unity) as server:
        cert_id = measure_and_certify(server)["cert_id"]
        settle(server)
        right = unity.tags("orders")
        unity.tag("orders", {"certified_by": "nobody", "data_owner": None})
        assert server.run("admin", "source", "write-back", "uc")["queued"]
        settle(server)
        assert unity.tags("orders") == right and right["sla_refresh"] == "whenever"
        assert server.run("admin", "source", "write-back", "uc", "--dry-run")["tables"] == []

        server.run("owner", "cert", "review", cert_id, "--reason", "Moved")
        settle(server)
        unity.tag("orders", {ENDORSEMENT: "certified"})
        server.run("admin", "source", "write-back", "uc")
        settle(server)
        assert ENDORSEMENT not in unity.tags("orders")

        unity.tag("orders", {"recertification_due": "ask finance"})
        server.run("owner", "cert", "revoke", cert_id, "--reason", "Wrong")
        settle(server)
        assert unity.tags("orders")["recertification_due"] == "ask finance" and "certified_by" not in unity.tags(
            "orders"
        )


def test_a_late_delivery_writes_what_holds_then_and_a_missing_privilege_is_named(tmp_path, unity):
    with on_unity(tmp_path, unity) as server:
        unity.may_endorse = False
        cert_id = measure_and_certify(server)["cert_id"]
        assert "PERMISSION_DENIED" in settle(server)["error"]
        assert unity.tags("orders")["certification_status"] == "certified"
        unity.is_down = True
        server.run("owner", "cert", "revoke", cert_id, "--reason", "Wrong")
        assert "warehouse is stopped" in settle(server)["error"]
        unity.altered, unity.may_endorse, unity.is_down = [], True, False
        eventually(lambda: unity.tags("orders")["certification_status"] == "revoked")
        assert not [sql for sql in unity.altered if "= 'certified'" in sql]


def test_existing_tags_are_imported_as_not_measured(tmp_path, unity):
    today = datetime.now(UTC).date()
    theirs = {"Certification_Status": "Certified", "certified_by": "The old team", "data_owner": "Owner@example.com"}
    unity.tag("orders", theirs | {"certified_date": str(today), ENDORSEMENT: "certified"})
    unity.tag("orders", {"recertification_due": (due := str(today + timedelta(days=200)))})
    unity.tag("report", {ENDORSEMENT: "certified", "certified_date": "last spring", "data_owner": "gone@example.com"})
    unity.tag("report", {"recertification_due": "2020-01-01"})
    unity.tag("legacy", {"certification_status": "certified", ENDORSEMENT: "deprecated"})
    unity.tag("scratch", THEIRS)
    with on_unity(tmp_path, unity) as server:
        rows = server.run("admin", "source", "import-tags", "uc", "--dry-run")["rows"]
        assert [row["result"]["certification"]["status"] for row in rows] == ["deprecated", "certified", "certified"]
        assert "gone@example.com" in rows[2]["warnings"][0] and "last spring" in rows[2]["warnings"][1]
        assert rows[2]["result"]["certification"]["review_frequency"] == "monthly"
        assert [row["result"]["certification"]["next_review_date"] for row in rows[1:]] == [due, str(today)]
        assert "not on 2020-01-01" in rows[2]["warnings"][2]
        assert (
            "orders is not certified here"
            in server.run("admin", "source", "write-back", "uc", "--dry-run")["warnings"][1]
        )
        assert server.get("certifications")["items"] == []

        server.run("admin", "source", "import-tags", "uc")
        orders = server.get(f"datasets/{ORDERS}")
        assert (orders["owner"], orders["badge"]["imported"], orders["badge"]["measured"]) == (
            "owner@example.com",
            True,
            False,
        )
        settle(server)
        assert server.run("admin", "source", "import-tags", "uc")["rows"] == []
        server.run("owner", "cert", "review", orders["certification"]["cert_id"], "--reason", "Moved")
        settle(server)
        assert ENDORSEMENT not in unity.tags("orders") and unity.tags("orders")["certified_by"] == "The old team"


def test_the_badge_goes_into_a_comment_beside_peoples_own_text(tmp_path, postgres):
    url, schema = postgres.load(**{"it's": pa.table({"id": [1, 2]})}), postgres.schema
    table, fqn, theirs = f'{schema}."it\'s"', f"pg.{schema}.it's", "Orders: it's \\ net.\nAsk [finance]."
    postgres.sql(f"CREATE VIEW {schema}.v AS SELECT 1 AS id; COMMENT ON TABLE {table} IS $${theirs}$$")
    postgres.sql(f"CREATE ROLE {schema} LOGIN PASSWORD 'reads' IN ROLE pg_read_all_data")
    settings = f"public_url = 'https://h.example'\n[sources.pg]\nurl = '{url.replace('hallmark@', f'{schema}@')}'\n"
    settings += "password_env = 'READS'\nwrite_back = true\nwrite_user = 'hallmark'\nwrite_secret_env = 'WRITES'"

    def comment(name=table):
        settle(server)
        return postgres.sql(f"SELECT obj_description($${name}$$::regclass)")[0][0]

    with Server(tmp_path, settings, READS="reads", WRITES=PASSWORD) as server:
        server.put_contract(fqn, contract(UNIQUE_ID, name="it's"))
        server.run("engineer", "dataset", "run", fqn)
        cert = certify(server, fqn)
        assert comment() == (
            f"{theirs}\n[Hallmark: certified; approved by owner@example.com on {cert['certified_at'][:10]}; review due "
            f"{cert['next_review_date']}; owner owner@example.com; https://h.example/datasets/pg.{schema}.it%27s]"
        )

        # Someone is editing the comment when the badge turns amber.
        with postgres.connect() as editor, editor.transaction():
            editor.execute(f"COMMENT ON TABLE {table} IS $${comment()} And more.$$")
            postgres.sql(f"INSERT INTO {table} VALUES (2)")
            server.run("engineer", "dataset", "run", fqn, exits=1)
            eventually(lambda: postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        assert comment().startswith(f"{theirs}\n[Hallmark: at risk (run_failed); ") and comment().endswith(
            "] And more."
        )

        server.run("owner", "cert", "deprecate", cert["cert_id"], "--reason", "Old", "--replaced-by", f"pg.{schema}.v")
        assert f"[Hallmark: deprecated; use pg.{schema}.v instead" in comment()
        server.run("engineer", "cert", "request", fqn, "--status", "draft")
        assert comment() == f"{theirs} And more."
        certify(server, f"pg.{schema}.v")
        assert comment(f"{schema}.v").startswith("[Hallmark: signed off, not measured;")

        postgres.sql(f"ALTER VIEW {schema}.v RENAME TO old; CREATE VIEW {schema}.v AS SELECT 2 AS id")
        server.run("admin", "source", "write-back", "pg")
        assert comment(f"{schema}.old") is None and "signed off" in comment(f"{schema}.v")


def test_a_badge_is_json_that_shields_takes(tmp_path):
    with Server(tmp_path) as server:
        server.certify("orders")
        address = server.get("datasets/lake.sales.orders")["badge_url"].replace(".svg?", ".json?format=shields&")
        shield = {"schemaVersion": 1, "label": "lake.sales.orders", "message": "certified", "color": "brightgreen"}
        assert server.get(address, None) == shield | {"isError": False}
        assert server.run("analyst", "dataset", "badge", "lake.sales.orders").items() > shield.items()
        server.measure("orders", [1, 1])
        assert server.get(address, None) == shield | {"message": "at risk", "color": "orange", "isError": True}
        assert "shields.io/endpoint?url=http%3A%2F%2F127.0.0.1" in server.text("/datasets/lake.sales.orders", "analyst")
