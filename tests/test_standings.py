"""Every kind of standing gets one answer: from the badge, the gate, `verify`, a catalog and an assistant."""

from datetime import UTC, datetime

import pyarrow as pa
import pytest
from conftest import Hallmark, contract
from engines.postgres import PASSWORD
from routes import EVENT
from servers import UNIQUE_ID, Server
from test_catalogs import settle
from test_mcp import use
from verifier import Refused, verify_bundle

REPEAT = "INSERT INTO {} VALUES (1)"
CERTIFY = ["contract", "run", "request", "approve"]

# Each table's steps, its badge's state and reasons, and how its comment starts.
STANDINGS = {
    "green": (CERTIFY, "certified", [], "certified"),
    "mended": (
        [*CERTIFY, REPEAT, "run", "DELETE FROM {} WHERE id = 1", "INSERT INTO {} VALUES (3)", "run"],
        "certified",
        [],
        "certified",
    ),
    "signed_off": (["request", "approve"], "certified", [], "signed off"),
    "imported": (["import"], "certified", [], "signed off"),
    "failing": ([*CERTIFY, REPEAT, "run"], "at_risk", ["run_failed"], "at risk"),
    "unreadable": ([*CERTIFY, "ALTER TABLE {} OWNER TO hallmark", "run"], "at_risk", ["run_error"], "at risk"),
    "widened": ([*CERTIFY, "ALTER TABLE {} ADD more int", "run"], "at_risk", ["schema_change"], "at risk"),
    "under_review": ([*CERTIFY, "review"], "at_risk", ["declared"], "at risk"),
    "downstream": ([*CERTIFY, "lineage"], "at_risk", ["upstream_failed"], "at risk"),
    "stricter_policy": ([*CERTIFY, "policy"], "at_risk", ["policy_change"], "at risk"),
    "downgraded": ([*CERTIFY, "review", "reject"], "pending_review", [], "recommended"),
    "deprecated": ([*CERTIFY, "deprecate"], "deprecated", [], "deprecated"),
    "revoked": ([*CERTIFY, "revoke"], "revoked", [], "revoked"),
    "pending": (CERTIFY[:3], "pending_review", [], None),
    "validated": (CERTIFY[:2], "uncertified", [], None),
    "raw": ([], "uncertified", [], None),
}


def take(server, postgres, table, step):
    fqn, why = f"pg.{postgres.schema}.{table}", ["--reason", "A reason"]
    cert_id = (server.get(f"datasets/{fqn}")["certification"] or {}).get("cert_id")
    match step:
        case "contract":
            server.put_contract(fqn, contract(UNIQUE_ID, name=table))
        case "run":
            server.send("engineer", "POST", f"datasets/{fqn}/runs?wait=true").ok()
        case "request":
            server.run("engineer", "cert", "request", fqn)
        case "approve" | "reject":
            server.run("owner", "cert", step, cert_id)
        case "review" | "deprecate" | "revoke":
            server.run("owner", "cert", step, cert_id, *why)
        case "import":
            server.send("admin", "POST", "imports", f"table_fqn,status\n{fqn},certified\n").ok()
        case "policy":
            server.send("admin", "PATCH", f"datasets/{fqn}", {"policy": "governed"}).ok()
        case "lineage":
            above, below = ([{"namespace": "hallmark", "name": name}] for name in [fqn.replace(table, "failing"), fqn])
            server.send("engineer", "POST", "lineage", EVENT | {"inputs": above, "outputs": below}).ok()
        case sql:
            postgres.sql(sql.format(f"{postgres.schema}.{table}"))


@pytest.fixture(scope="module")
def warehouse(postgres, tmp_path_factory):
    url, schema = postgres.load(**dict.fromkeys(STANDINGS, pa.table({"id": [1, 2]}))), postgres.schema
    postgres.sql(f"CREATE ROLE {schema} LOGIN PASSWORD 'reads'; GRANT USAGE ON SCHEMA {schema} TO {schema}")
    postgres.sql("".join(f"ALTER TABLE {schema}.{table} OWNER TO {schema};" for table in STANDINGS))
    settings = f"[sources.pg]\nurl = '{url.replace('hallmark@', f'{schema}@')}'\npassword_env = 'READS'\n"
    settings += "write_back = true\nwrite_user = 'hallmark'\nwrite_secret_env = 'WRITES'"
    with Server(tmp_path_factory.mktemp("standings"), settings, READS="reads", WRITES=PASSWORD) as server:
        for table, (steps, *_) in STANDINGS.items():
            for step in steps:
                take(server, postgres, table, step)
        server.run("admin", "source", "write-back", "pg")
        settle(server)
        yield server, schema


def is_verified(server, fqn):
    """By the command, and by the verifier that is written from the docs."""
    bundle, key = server.send("analyst", "GET", f"datasets/{fqn}/certificate"), server.text("log/key").strip()
    if bundle.status == 404:
        return [False, False]
    (server.folder / "bundle.json").write_bytes(bundle.body)
    by_command = Hallmark(server.folder).run("verify", "bundle.json", "--key", key).returncode == 0
    try:
        verify_bundle(bundle.ok(), key, datetime.now(UTC))
    except Refused:
        return [by_command, False]
    return [by_command, True]


@pytest.mark.parametrize("table", STANDINGS)
def test_every_surface_gives_one_answer(warehouse, postgres, table):
    (server, schema), (_, state, reasons, words) = warehouse, STANDINGS[table]
    fqn, is_green = f"pg.{schema}.{table}", words == "certified"
    badge, explained = server.get(f"datasets/{fqn}")["badge"], use(server, "analyst", "explain_badge", fqn=fqn)
    for told in [badge, explained["badge"]]:
        assert (told["state"], [reason["code"] for reason in told["reasons"]]) == (state, reasons)

    [(comment,)] = postgres.sql(f"SELECT obj_description('{schema}.{table}'::regclass)")
    assert comment is None if words is None else comment.startswith(f"[Hallmark: {words}")

    shield = server.get(f"/badges/{fqn}.json?format=shields")["color"] == "brightgreen"
    gate = server.send("analyst", "POST", "gate", {"tables": [fqn]}).ok()["passed"]
    assert [shield, gate, explained["green"], *is_verified(server, fqn)] == [is_green] * 5
