"""The MCP server, through the official client."""

import asyncio
import json

import httpx2
import pyarrow as pa
import pytest
from conftest import contract
from deltalake import write_deltalake
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from routes import EVENT
from servers import UNIQUE_ID, Server
from shop import GREEN, LATE, OLD, OLDER, RAW, WRONG, open_shop


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    with open_shop(tmp_path_factory.mktemp("mcp")) as shop:
        yield shop


def connected(server, role, work, mode="auto"):
    async def session():
        headers = {"authorization": f"Bearer {server.tokens[role].strip()}"}
        async with httpx2.AsyncClient(headers=headers, trust_env=False, timeout=60) as http:
            async with Client(streamable_http_client(f"{server.url}/mcp", http_client=http), mode=mode) as client:
                return await work(client)

    return asyncio.run(session())


def use(server, role, tool, is_error=False, **arguments):
    result = connected(server, role, lambda client: client.call_tool(tool, arguments))
    assert bool(result.is_error) == is_error, result
    assert json.loads(result.content[0].text) == result.structured_content
    return result.structured_content


@pytest.mark.parametrize("mode", ["auto", "legacy"])
def test_there_are_five_tools_and_all_only_read(server, mode):
    tools = connected(server, "owner", lambda client: client.list_tools(), mode).tools
    assert {tool.name: tool.input_schema["required"] for tool in tools} == {
        "search_datasets": ["query"],
        "describe_dataset": ["fqn"],
        "explain_badge": ["fqn"],
        "show_lineage": ["fqn"],
        "run_query": ["sql"],
    }
    assert all(tool.annotations.read_only_hint for tool in tools)

    async def approve(client):
        with pytest.raises(MCPError, match="approve"):
            await client.call_tool("approve", {})

    connected(server, "owner", approve, mode)


@pytest.mark.parametrize("query", ["revenue", "reveune", "What was our revenue last month?"])
def test_the_certified_table_comes_first_and_retired_ones_point_to_it(server, query):
    found = {item["fqn"]: item for item in use(server, "consumer", "search_datasets", query=query)["items"]}
    assert [(fqn, item["badge"]["state"]) for fqn, item in found.items()] == [
        (GREEN, "certified"),
        (LATE, "at_risk"),
        (RAW, "uncertified"),
        (OLDER, "deprecated"),
        (OLD, "deprecated"),
        (WRONG, "revoked"),
    ]
    assert [fqn for fqn, item in found.items() if item["green"]] == [GREEN]
    assert [fqn for fqn, item in found.items() if item["may_query"]] == [GREEN, LATE]
    for fqn in [OLD, OLDER, WRONG]:
        assert found[fqn]["replaced_by"]["fqn"] == GREEN and found[fqn]["replaced_by"]["green"]
    assert [item["fqn"] for item in found[LATE]["alternatives"]] == [GREEN]


def test_a_table_is_described_and_its_badge_explained(server):
    described = use(server, "consumer", "describe_dataset", fqn=GREEN.upper())
    amount = {"name": "amount", "type": "number", "description": "Net revenue, in euros", "classification": None}
    assert (described["columns"][1], described["row_count"], described["green"]) == (amount, 2, True)
    assert len(use(server, "engineer", "describe_dataset", fqn=RAW)["columns"]) == 4
    assert use(server, "consumer", "describe_dataset", fqn=RAW)["columns"] == []

    late = use(server, "consumer", "explain_badge", fqn=LATE)
    assert [reason["code"] for reason in late["badge"]["reasons"]] == ["run_failed"]
    assert late["latest_run"]["failed"] == ["revenue_eu.id.unique"]
    assert late["certification"]["certified_by"] == "owner@example.com"
    assert "Counts refunds twice" in use(server, "consumer", "explain_badge", fqn=WRONG)["advice"]
    assert use(server, "consumer", "explain_badge", True, fqn="lake.sales.taking")["nearest"][0] == GREEN
    assert "`table`" in use(server, "consumer", "explain_badge", True, table=GREEN)["detail"]


def test_lineage_gives_each_neighbour_its_badge(server):
    inputs = [{"namespace": "hallmark", "name": WRONG}, *EVENT["inputs"]]
    server.send("engineer", "POST", "lineage", EVENT | {"inputs": inputs, "outputs": [inputs[0] | {"name": RAW}]}).ok()
    above = {item["fqn"]: item["badge"] for item in use(server, "consumer", "show_lineage", fqn=RAW)["upstream"]}
    assert above.pop(WRONG)["state"] == "revoked" and list(above.values()) == [None]
    [below] = use(server, "consumer", "show_lineage", fqn=WRONG)["downstream"]
    assert (below["fqn"], below["badge"]["state"]) == (RAW, "uncertified")


def test_a_query_has_its_callers_rights_and_its_tables_badges(server):
    sql = f"SELECT id, CAST('12345678901234567890.12' AS DECIMAL(30, 2)) FROM {GREEN} ORDER BY id"
    green = use(server, "consumer", "run_query", sql=sql, limit=1)
    assert (green["rows"], green["row_count"], green["truncated"]) == ([[1, "12345678901234567890.12"]], 2, True)
    assert green["warnings"] == [] and green["tables"][0]["badge"]["state"] == "certified"

    joined = f"SELECT count(*) FROM {GREEN} JOIN {RAW} USING (id)"
    assert use(server, "consumer", "run_query", True, sql=joined)["code"] == "rows_forbidden"
    mixed = use(server, "engineer", "run_query", sql=joined)
    assert mixed["rows"] == [[2]] and mixed["warnings"] == [f"{RAW} is not certified: nobody has vouched for it."]
    assert use(server, "owner", "run_query", True, sql=f"DELETE FROM {GREEN}")["status"] == 422


def test_a_green_badge_does_not_vouch_for_another_version_or_a_revoked_replacement(tmp_path):
    fqn, folder = "lake.sales.loads", tmp_path / "lake/sales/loads"
    for ids in [[7, 7], [1, 2]]:
        write_deltalake(folder, pa.table({"id": ids}), mode="overwrite")
    with Server(tmp_path) as server:
        server.put_contract(fqn, contract(UNIQUE_ID, name="loads"))
        server.run("engineer", "dataset", "run", fqn)
        cert_id = server.run("owner", "cert", "request", fqn, "--status", "certified")["cert_id"]

        def warnings(more=""):
            return " ".join(use(server, "engineer", "run_query", sql=f"SELECT * FROM {fqn} {more}")["warnings"])

        assert warnings() == "" and "a past version" in warnings("VERSION AS OF 0")
        write_deltalake(folder, pa.table({"id": [2]}), mode="append")
        assert "has changed" in warnings()

        old = server.certify("orders")
        server.run("owner", "cert", "deprecate", old, "--reason", "Old", "--replaced-by", fqn)
        server.run("owner", "cert", "revoke", cert_id, "--reason", "Wrong")
        assert f"but {fqn} is revoked" in use(server, "engineer", "explain_badge", fqn="lake.sales.orders")["advice"]


def test_a_browsers_session_opens_nothing(server):
    typed = f"password={server.tokens['owner'].strip()}"
    signed_in = server.send(None, "POST", "/sign-in", typed, **{"content-type": "application/x-www-form-urlencoded"})
    cookie = signed_in.headers["set-cookie"].split(";")[0]
    assert server.send(None, "GET", "datasets", cookie=cookie).status == 200
    answer = server.send(None, "POST", "/mcp", {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}, cookie=cookie)
    assert (answer.status, answer.headers["www-authenticate"]) == (401, "Bearer")
