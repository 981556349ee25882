"""`hallmark plan` and `apply` keep a folder of contracts and the server in step."""

import pytest
from conftest import contract
from servers import Server

ID = {"name": "id", "logicalType": "integer"}
EXPOSURE = {
    "resource_type": "exposure",
    "name": "board",
    "type": "dashboard",
    "owner": {"email": "analyst@example.com"},
}


def nulls(most, **more):
    return [ID | {"quality": [{"metric": "nullValues", "mustBeLessOrEqualTo": most} | more]}]


def bounded(**options):
    return [ID | {"logicalTypeOptions": options}]


def listed(*values):
    return [ID | {"quality": [{"metric": "invalidValues", "arguments": {"validValues": list(values)}, "mustBe": 0}]}]


@pytest.fixture
def server(tmp_path):
    (tmp_path / "contracts").mkdir()
    with Server(tmp_path) as server:
        yield server


def write(server, name, columns):
    (server.folder / f"contracts/{name}.yaml").write_text(contract(columns, name=name))


def test_each_change_is_said_to_break_weaken_or_tighten(server):
    (server.folder / "lake/sales/t.csv").write_text("id\n1\n")
    for before, after, effects in [
        ([ID, {"name": "note"}], [ID], ["breaks"]),
        ([ID], [ID | {"logicalType": "string"}], ["breaks"]),
        ([ID | {"primaryKey": True}], [ID], ["breaks"]),
        ([ID | {"required": True}], [ID], ["weakens"]),
        ([ID], [ID | {"required": True}], ["tightens"]),
        (nulls(5), nulls(10), ["weakens"]),
        (nulls(10), nulls(5), ["tightens"]),
        (nulls(10), nulls(5, unit="percent"), ["weakens"]),
        (nulls(5), nulls(5, severity="warning"), ["weakens"]),
        (bounded(minimum=0, maximum=9), bounded(minimum=1, maximum=10), ["weakens", "tightens"]),
        (listed(1, 2), listed(1), ["tightens"]),
        (listed(1, 2), listed(1, 3), ["weakens"]),
        ([ID | {"description": "Old."}], [ID | {"description": "New."}], []),
        ([ID | {"classification": "restricted"}], [ID | {"classification": "public"}], ["weakens"]),
    ]:
        server.put_contract("lake.sales.t", contract(before))
        write(server, "t", after)
        [table] = server.run("engineer", "plan", "--strict", exits=int(effects not in ([], ["tightens"])))["tables"]
        assert [change["effect"] for change in table["changes"]] == effects, (before, after)


def test_a_plan_names_who_is_downstream_and_apply_only_proposes(server):
    for table in ["orders", "revenue"]:
        server.certify(table)
    model = {"resource_type": "model", "database": "lake", "schema": "sales"}
    nodes = {
        "orders": model | {"name": "orders"},
        "revenue": model | {"name": "revenue", "depends_on": {"nodes": ["orders"]}},
    }
    metadata = {"project_name": "shop", "generated_at": "2026-03-10T12:00:00Z"}
    manifest = {
        "metadata": metadata,
        "nodes": nodes,
        "exposures": {"board": EXPOSURE | {"depends_on": {"nodes": ["revenue"]}}},
    }
    server.send("engineer", "POST", "lineage/dbt", {"manifest": manifest}).ok()
    (server.folder / "lake/sales/fresh.csv").write_text("id\n1\n")
    write(server, "orders", [ID, {"name": "a|`b` @team"}])
    write(server, "fresh", [ID])
    in_force = server.get("datasets/lake.sales.orders/contract")

    plan = server.command("engineer", "plan").stdout
    assert "| **weakens** | `orders.id.unique` | `true` |  |" in plan and "`` orders.a\\|`b` @team.present ``" in plan
    assert (
        "Certified tables downstream: `lake.sales.revenue`" in plan
        and "Dashboards downstream: `exposure://shop/board`" in plan
    )
    assert "`analyst@example.com`, `owner@example.com`" in plan and "where they stay: `lake.sales.revenue`" in plan
    assert server.get("datasets/lake.sales.orders/contract") == in_force

    assert [table["action"] for table in server.run("owner", "apply")["tables"]] == ["create", "propose"]
    applied = server.get("datasets/lake.sales.orders/contract")
    assert applied["digest"] == in_force["digest"] and applied["proposal"]["author"] == "owner@example.com"
    assert [table["action"] for table in server.run("owner", "apply")["tables"]] == ["unchanged", "already_proposed"]


def test_one_faulty_file_stops_the_whole_folder(server):
    (server.folder / "lake/other").mkdir()
    for path in ["sales/good", "sales/twin", "other/twin"]:
        (server.folder / f"lake/{path}.csv").write_text("id\n1\n")
    for name in ["good", "twin", "god"]:
        write(server, name, [ID])
    (server.folder / "contracts/typo.yml").write_text(contract([ID | {"requird": True}], name="good"))
    errors = server.run("engineer", "apply", exits=1)["errors"]
    for error, cause in zip(errors, ["did you mean `good`", "could mean lake.", "`requird`"], strict=True):
        assert cause in error
    assert server.send("engineer", "GET", "datasets/lake.sales.good/contract").status == 404
    for name in ["god.yaml", "typo.yml"]:
        (server.folder / "contracts" / name).unlink()
    (server.folder / "contracts/twin.yaml").write_text(
        contract([ID], name="twin").replace("id: c\n", "id: other.twin\n")
    )
    assert [table["table_fqn"] for table in server.run("engineer", "apply")["tables"]] == [
        "lake.sales.good",
        "lake.other.twin",
    ]
    assert "only an engineer" in server.run("analyst", "plan", exits=2)
