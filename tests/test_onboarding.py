"""Surveys on a server: masks, budgets, lineage from SQL and history, and many tables at once."""

import json
import re

import pytest
import yaml
from browsing import NARROW, Site, fill, follow, press, violations
from conftest import Hallmark
from engines.postgres import PASSWORD
from engines.process import fresh_name
from servers import Server, eventually

PEOPLE = "id,contact,team\n" + "".join(f"{id},p{id}@example.com,{'ab'[id % 2]}\n" for id in range(40))
SHOP = """
    CREATE EXTENSION pg_stat_statements;
    CREATE SCHEMA raw; CREATE SCHEMA mart;
    CREATE TABLE raw.customers AS SELECT n AS id, 'c' || n || '@example.com' AS email, 'x' || n AS hobby
        FROM generate_series(1, 50) n;
    CREATE TABLE raw.orders AS SELECT n AS id, 1 + n % 50 AS customer_id, n * 1.5 AS amount
        FROM generate_series(1, 200) n;
    CREATE TABLE raw.orders_backup AS SELECT n AS id, 1 + n % 50 AS customer_id, n * 1.5 AS amount
        FROM generate_series(1, 190) n;
    CREATE TABLE mart.totals (customer_id int, total numeric);
    CREATE TABLE mart.mixed (id int);
    CREATE VIEW mart.contacts AS SELECT id, split_part(email, '@', 1) AS handle
        FROM raw.customers WHERE hobby <> 'view-literal';
    CREATE TABLE public.staff AS SELECT n AS id, 'Ann' || n AS fname, jsonb_build_object('email', 'x') AS extra,
        ARRAY['s' || n || '@example.com'] AS reach FROM generate_series(1, 9) n;
    CREATE TABLE raw.staff (id int);
    CREATE VIEW mart.team AS SELECT id, fname AS who FROM public.staff;
    CREATE VIEW mart.vague AS SELECT s.id, fname AS who FROM public.staff s LEFT JOIN raw.staff r ON r.id = s.id;
    CREATE TABLE mart.copied AS SELECT 1 AS id, 'Ann1' AS who;
    CREATE TABLE mart.hidden (id int);
    COMMENT ON TABLE raw.orders IS 'Web orders. Owner: owner@example.com; tags: sales, core';
    COMMENT ON COLUMN raw.orders.amount IS 'In euros.';
    COMMENT ON COLUMN raw.customers.hobby IS 'As they typed it. #pii';
    ANALYZE;
    CREATE ROLE {loader} SUPERUSER; SET ROLE {loader};
"""
HISTORY = [
    "INSERT INTO mart.totals SELECT customer_id, sum(amount) FROM raw.orders GROUP BY 1 /* history-literal */",
    "CREATE TABLE mart.big AS SELECT id, amount FROM raw.orders WHERE id::text <> 'history-literal'",
    "INSERT INTO mart.mixed SELECT id FROM raw.orders",
    "INSERT INTO mart.mixed VALUES (0)",
    "INSERT INTO mart.hidden SELECT id FROM raw.orders",
    "WITH added AS (INSERT INTO mart.hidden VALUES (0) RETURNING id) SELECT * FROM added",
    *["SELECT * FROM mart.totals WHERE total > 5"] * 3,
]


def survey(server, *more, source="lake", exits=0):
    return {row["table_fqn"]: row for row in server.run("engineer", "onboard", source, *more, exits=exits)["items"]}


def write_tables(folder, count):
    """The second has other columns, or the files would be taken for the parts of one table."""
    (folder / "lake/sales").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        (folder / f"lake/sales/t{number:02}.csv").write_text(
            f"id,{'bulk' if number == 1 else 'size'}\n1,{number}\n2,5\n"
        )


@pytest.fixture
def server(tmp_path):
    with Server(tmp_path) as server:
        yield server


@pytest.fixture(scope="module")
def shop(postgres, tmp_path_factory):
    """A server that has surveyed a database, its findings, and the account that loads the database."""
    name, loader = fresh_name(), fresh_name()
    postgres.sql(f"CREATE DATABASE {name}")
    with postgres.connect(name) as connection:
        for statement in [*SHOP.format(loader=loader).split(";\n"), *HISTORY]:
            connection.execute(statement)
    settings = f"[sources.shop]\nurl = '{postgres.address}/{name}'\npassword_env = 'SHOP'\n"
    with Server(tmp_path_factory.mktemp("shop"), settings, SHOP=PASSWORD) as server:
        server.database = name
        yield server, survey(server, source="shop"), loader


def test_a_draft_has_the_engines_comments_and_a_relationship(shop):
    text = shop[0].get("datasets/shop.raw.orders/draft", "engineer")["text"]
    [table] = (draft := yaml.safe_load(text))["schema"]
    assert (table["tags"], draft["team"]["members"][0]["username"]) == (["sales", "core"], "owner@example.com")
    assert table["properties"][1]["relationships"] == [{"to": "customers.id"}] and "It has each of 200 values" in text
    assert table["properties"][2]["description"] == "In euros."


def test_query_history_gives_use_owners_and_lineage(shop):
    server, rows, loader = shop
    found = {name.removeprefix("shop."): row["survey"] for name, row in rows.items()}
    assert next(iter(found)) == "raw.orders"
    assert (found["mart.totals"]["reads"], found["mart.totals"]["likely_owner"]) == (3, loader)
    assert found["mart.totals"]["lineage"]["total"] == ["shop.raw.orders.amount"]
    assert found["mart.big"]["lineage"]["id"] == ["shop.raw.orders.id"]
    assert found["raw.orders_backup"]["is_unread"] and not found["raw.orders"]["is_unread"]
    assert found["raw.orders_backup"]["duplicate_of"] == "shop.raw.orders"
    server.run("admin", "lineage", "origins", "shop.raw.orders", "shop.raw.customers")
    coverage = {
        name: server.get(f"datasets/shop.mart.{name}/lineage")["coverage"]
        for name in ["totals", "contacts", "mixed", "hidden"]
    }
    assert coverage == {"totals": 1, "contacts": 1, "mixed": 0, "hidden": 0}


def test_no_literal_of_a_query_or_a_view_is_stored(shop):
    stored = b"".join(path.read_bytes() for path in shop[0].folder.glob("hallmark.db*"))
    assert b"mart.totals" in stored and b"-literal" not in stored and b"c1@example.com" not in stored


def test_a_column_made_from_a_sensitive_one_is_masked_too(shop):
    server, rows, _ = shop
    assert rows["shop.raw.customers"]["undecided_masks"] == ["email", "hobby"]
    assert server.run("engineer", "query", "SELECT id, handle FROM shop.mart.contacts WHERE id = 1") == [
        {"id": 1, "handle": "***"}
    ]


def test_masks_reach_json_lists_and_views_whose_tables_have_namesakes(shop):
    rows = shop[1]
    assert rows["shop.public.staff"]["undecided_masks"] == ["fname", "extra", "reach"]
    assert rows["shop.mart.team"]["survey"]["lineage"]["who"] == ["shop.public.staff.fname"]
    assert [rows[f"shop.mart.{name}"]["undecided_masks"] for name in ["team", "vague"]] == [["who"], ["who"]]


def test_an_extensions_views_are_not_surveyed(shop):
    assert not [name for name in shop[1] if "pg_stat" in name]


def test_lineage_from_sql_files_masks_at_once_and_a_call_leaves_a_gap(shop):
    server, query = shop[0], "SELECT who FROM shop.mart.copied"
    assert server.run("engineer", "query", query) == [{"who": "Ann1"}]
    (folder := server.folder / "etl").mkdir()
    (folder / "load.sql").write_text(load := "INSERT INTO mart.copied SELECT id, fname FROM public.staff;")
    assert server.run("engineer", "lineage", "sql", "etl", "--source", "shop")["warnings"] == []
    assert server.run("engineer", "query", query) == [{"who": "***"}]
    (folder / "load.sql").write_text(load + "CALL mend();")
    [warning] = server.run("engineer", "lineage", "sql", "etl", "--source", "shop")["warnings"]
    assert "statement 2 may write anything" in warning
    assert not server.get("lineage/links?dataset=shop.mart.copied")["items"]


def test_a_survey_of_one_schema_masks_by_the_names_upstream(shop, hallmark, postgres):
    url = f"{postgres.address}/{shop[0].database}"
    hallmark.environment = {"PGPASSWORD": PASSWORD}
    hallmark.run("onboard", url, "--schema", "mart", exits=0)
    assert "It is made from staff.fname" in (hallmark.folder / "contracts/mart/team.odcs.yaml").read_text()


def test_an_empty_table_is_not_certified_in_bulk(shop):
    server, name = shop[0], "shop.raw.staff"
    server.run("engineer", "bulk", "accept", name)
    assert "it is empty" in json.dumps(server.run("engineer", "bulk", "request", name, exits=1))


def test_a_view_loses_its_derived_lineage_when_a_run_finds_it_redefined(shop, postgres):
    server, name = shop[0], "shop.mart.recent"
    postgres.sql("CREATE VIEW mart.recent AS SELECT id FROM raw.orders", server.database)
    assert survey(server, "--schema", "mart", source="shop")[name]["survey"]["lineage"] == {
        "id": ["shop.raw.orders.id"]
    }
    server.run("engineer", "bulk", "accept", name)
    assert server.get(f"lineage/links?dataset={name}")["items"]
    postgres.sql("CREATE OR REPLACE VIEW mart.recent AS SELECT id FROM raw.orders_backup", server.database)
    server.run("engineer", "bulk", "run", name)
    assert not server.get(f"lineage/links?dataset={name}")["items"]


def test_a_proposed_classification_masks_until_a_contract_classifies_the_column(server):
    def contact():
        return server.run("engineer", "query", "SELECT contact FROM lake.sales.people LIMIT 1")[0]["contact"]

    (server.folder / "lake/sales/people.csv").write_text(PEOPLE)
    assert contact() == "p0@example.com"
    survey(server, "--out", "drafts")
    assert contact() == "***"
    draft = (server.folder / "drafts/sales/people.odcs.yaml").read_text()
    assert "classification: confidential  # 40 of 40 values look like email addresses." in draft
    server.put_contract("lake.sales.people", re.sub(r" +classification.*\n", "", draft))
    assert contact() == "***"
    server.put_contract("lake.sales.people", draft.replace("confidential", "internal"))
    assert contact() == "p0@example.com"


def test_a_survey_keeps_to_its_budget_goes_past_a_broken_table_and_resumes(server):
    write_tables(server.folder, 3)
    (server.folder / "lake/sales/broken.parquet").write_text("not Parquet")
    (server.folder / "lake/sales/large.csv").write_text("id\n" + "1\n" * 6000)
    small = ["--max-gib", "0.00001"]
    plan = server.run("engineer", "onboard", "lake", "--dry-run", *small)["plan"]
    assert (plan["tables"], plan["to_read"], plan["too_large"]) == (5, 4, 1)
    assert server.send("engineer", "GET", "sources/lake/survey").status == 404

    def states(rows):
        return sorted(row["survey"]["state"] for row in rows.values())

    assert states(survey(server, "--minutes", "0.000001", *small, exits=1)) == ["too_large"] + ["waiting"] * 4
    assert states(survey(server, *small)) == ["drafted"] * 3 + ["too_large", "unreadable"]
    server.restart()
    plan = server.run("engineer", "onboard", "lake")["plan"]
    assert (plan["to_read"], plan["already_read"]) == (2, 3)


def test_a_stopped_survey_keeps_its_findings(server):
    write_tables(server.folder, 80)
    server.send("engineer", "POST", "sources/lake/survey").ok()
    assert server.send("engineer", "POST", "sources/lake/survey").problem() == (409, "already_exists")
    eventually(lambda: server.get("sources/lake/survey")["done"])
    assert server.run("engineer", "onboard", "lake", "--stop")["status"] == "stopped"
    resumed = server.run("engineer", "onboard", "lake")
    assert 0 < resumed["plan"]["already_read"] < 80
    assert {row["survey"]["state"] for row in resumed["items"]} == {"drafted"}


def test_without_a_server_a_survey_resumes_and_keeps_an_edited_draft(hallmark, tmp_path):
    write_tables(tmp_path, 2)
    (tmp_path / "lake/sales/notes.csv").write_text("t00_id\n1\n2\n2\n")
    assert "It reads 3 of 3 tables" in hallmark.run("onboard", "./lake", exits=0).stderr
    draft = tmp_path / "contracts/sales/notes.odcs.yaml"
    assert "to: sales.t00.id" in draft.read_text()
    hallmark.run("check", draft, exits=0)
    draft.write_text("edited")
    notes = hallmark.run("onboard", "./lake", exits=0).stderr
    assert "earlier findings on 3 tables" in notes and "has been edited" in notes and draft.read_text() == "edited"
    assert "did you mean `sales`" in hallmark.run("onboard", "./lake", "--schema", "sale", exits=2).stderr


def test_a_folder_of_sql_gives_lineage_and_says_what_it_could_not_resolve(server):
    write_tables(server.folder, 4)
    (sql := server.folder / "etl").mkdir()
    steps = "CREATE TEMP TABLE step AS SELECT id, size * 2 AS size FROM t00; INSERT INTO sales.t01 SELECT * FROM step;"
    (sql / "load.sql").write_text(f"{steps}\nINSERT INTO t02 SELECT a.id, b.size FROM t00 a, elsewhere b")
    (sql / "t03.sql").write_text("SELECT id, bulk AS size FROM t01")
    (sql / "other.sql").write_text("INSERT INTO missing SELECT * FROM {{ ref('t00') }}")
    loaded = server.run("engineer", "lineage", "sql", "etl", "--source", "lake")
    assert loaded["tables"] == [f"lake.sales.t0{number}" for number in [1, 2, 3]]
    assert [warning.split(": ")[0] for warning in loaded["warnings"]] == ["other.sql"] * 2
    server.run("admin", "lineage", "origins", "lake.sales.t00")
    assert [server.get(f"datasets/{name}/lineage")["coverage"] for name in loaded["tables"]] == [1, 0.5, 1]
    (sql / "t03.sql").unlink()
    server.run("engineer", "lineage", "sql", "etl", "--source", "lake")
    assert not server.get("lineage/links?dataset=lake.sales.t03")["items"]


def test_many_tables_each_get_a_decision_and_their_reviewer_one_notice(server):
    def steps():
        [domain] = server.run("analyst", "board")["domains"]
        return domain["steps"], domain["waiting_for"]

    write_tables(server.folder, 4)
    survey(server)
    server.run("engineer", "bulk", "accept", "lake.sales.*")
    server.run(
        "admin",
        "bulk",
        "set",
        "lake.*.t0*",
        "--owner",
        "owner@example.com",
        "--domain",
        "sales",
        "--schedule",
        "0 6 * * *",
    )
    (server.folder / "lake/sales/t03.csv").write_text("id,size\n1,1\n1,1\n")
    assert [row["error"] for row in server.run("engineer", "bulk", "run", "*", exits=1)["tables"]][2:] == [
        None,
        "its run did not pass",
    ]
    server.run("engineer", "bulk", "request", "*")
    assert steps() == ({"checks": 1, "approval": 3}, {"engineer@example.com": 1, "owner@example.com": 3})
    wanted = [notice for notice in server.get("inbox", "owner")["items"] if notice["topic"] == "review_wanted"]
    assert len(wanted) == 1 and json.dumps(wanted).count("waits for your decision") == 4

    refused = server.run("engineer", "bulk", "approve", "*", "--yes", exits=1)["tables"]
    assert all("may approve" in row["error"] for row in refused)
    assert "add --yes" in server.command("owner", "bulk", "approve", "*", exits=2).stderr
    shown = server.run("owner", "bulk", "approve", "*", "--dry-run", exits=1)["tables"]
    (server.folder / "lake/sales/t02.csv").write_text("id,size\n7,1\n8,1\n")
    server.measure("t02")
    evidence = {row["table_fqn"]: row["evidence"] for row in shown if row["evidence"]}
    done = server.send("owner", "POST", "bulk", {"action": "approve", "tables": ["*"], "evidence": evidence}).ok()[
        "tables"
    ]
    assert [row["result"] for row in done] == ["certified", "certified", None, None] and "has changed" in done[2][
        "error"
    ]
    assert steps()[0] == {"checks": 1, "approval": 1, "done": 2}
    assert "no table matches" in server.run("owner", "bulk", "run", "lake.sale.*", exits=2)


def test_a_table_that_is_refused_midway_keeps_none_of_the_change(server):
    write_tables(server.folder, 2)
    server.validate("kept")
    server.certify("orders")
    change = ["--domain", "sales", "--clear", "owner"]
    done = server.run("admin", "bulk", "set", "*.kept", "*.orders", *change, exits=1)["tables"]
    assert [row["result"] for row in done] == ["changed", None]
    assert [server.get(f"datasets/lake.sales.{name}")["domain"] for name in ["kept", "orders"]] == ["sales", None]


def test_in_a_browser_50_tables_go_from_a_survey_to_certificates_in_under_20_actions(browser, tmp_path):
    write_tables(tmp_path, 50)
    (tmp_path / "hallmark.toml").write_text("[sources.lake]\nurl = 'lake'\n")
    actions, secret = [], "a long enough password"

    def act(*steps):
        for step, *arguments in steps:
            actions.append(step(page, *arguments))
            page.wait_for_load_state()
            assert not violations(page)

    def join(role):
        added = Hallmark(tmp_path).run("user", "add", f"{role}@example.com", "--role", role, "--home", ".", exits=0)
        visitor = site.visitor()
        visitor.set_default_timeout(60_000)
        visitor.goto(re.search(r"/join/\w+", added.stderr)[0])
        visitor.get_by_label("Password").fill(secret)
        visitor.get_by_label("Password").press("Enter")
        return visitor

    Hallmark(tmp_path).run("user", "add", "admin@example.com", "--role", "admin", "--home", ".", exits=0)
    with Site(browser, tmp_path, "serve", "--home", ".", last="http://") as site:
        page = join("engineer")
        act((follow, "Onboarding"), (follow, "Survey"))
        assert "It reads 50 of 50 tables" in page.content()
        actions.append(press(page, "Start the survey"))
        page.get_by_role("link", name="Survey again").wait_for()
        act((follow, "Needs a contract: 50"), (press, "Accept drafts"), (press, "Accept drafts"))
        act((follow, "Ready to request"), (press, "Request certification"), (press, "Request certification"))
        page = join("owner")
        act((follow, "Onboarding"), (follow, "Waits for approval: 50"), (press, "Approve"))
        assert page.get_by_text(re.compile(r"checks passed on 2 rows")).count() == 50
        act((fill, {"Your notes": "Read them all."}), (press, "Approve"))
        assert "Done for 50 of 50 tables" in page.content() and len(actions) == 14
        page.set_viewport_size(NARROW)
        for path in ["/governance/onboarding/tables", "/governance/onboarding"]:
            page.goto(path)
            assert not violations(page)
        assert "50 of 50" in page.content()
