"""Imported checks give the verdicts that their own tools give, on clean rows and on faulty ones."""

import json
import os
import shutil
import subprocess
import sys
from datetime import UTC, datetime, timedelta
from pathlib import Path

import duckdb
import pytest
import yaml
from conftest import ROOT
from engines import heavy
from test_valid_odcs import CORPUS, validate

SAMPLES = ROOT / "tests/data/import"
QUIET = {"DO_NOT_TRACK": "1", "SODA_CORE_TELEMETRY_ENABLED": "false", "GX_ANALYTICS_ENABLED": "false"}
FAULTS = """
    (3, 1, 'lost', -5, 'n/a', 'x', 0, NULL), (3, 99, 'lost', 900, NULL, 'x', 9, NULL),
    (3, NULL, NULL, NULL, 'nobody', ' ', 9, NULL), (NULL, 1, 'paid', 7, 'a@example.com', 'A1', 9, NULL),
    (NULL, 1, 'open', 7, 'a@example.com', 'A1', 9, NULL)
"""
states = pytest.mark.parametrize("is_faulty", [False, True], ids=["clean", "faulty"])


def shop(folder, is_faulty):
    """A database, and the same tables as Parquet files in `lake`."""
    loaded = datetime.now(UTC) - timedelta(hours=50 if is_faulty else 1)
    with duckdb.connect(folder / "shop.duckdb") as database:
        database.sql(f"""
            CREATE TABLE customers AS SELECT range AS id FROM range(20);
            CREATE TABLE orders AS SELECT range AS id, range % 5 AS customer, ['paid', 'open'][1 + range % 2] AS status,
                10 + range AS amount, 'c' || range || '@example.com' AS email, 'A' || range AS code, 2 AS tax,
                TIMESTAMP '{loaded:%Y-%m-%d %H:%M:%S}' AS loaded FROM range(20)""")
        if is_faulty:
            database.sql(f"INSERT INTO orders VALUES {FAULTS}")
        (folder / "lake").mkdir()
        for table in ["customers", "orders"]:
            database.sql(f"COPY {table} TO '{folder}/lake/{table}.parquet'")


def tool(name, folder, *arguments):
    python = Path(os.environ["HALLMARK_TOOLS"]) / name / "bin/python"
    ran = subprocess.run([python, *arguments], cwd=folder, env=os.environ | QUIET, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    return json.loads(ran.stdout.splitlines()[-1])


def verdict(hallmark, name, document, *more):
    """The worst outcome of a file's checks, all of which must have been imported."""
    (hallmark.folder / name).write_text(json.dumps(document))
    imported = json.loads(hallmark.run("import", name, "--format", "json", *more, exits=0).stdout)
    assert imported["left_out"] == []
    if CORPUS.is_dir():
        validate(yaml.safe_load(imported["text"]))
    checks = hallmark.check("lake", imported["text"])["checks"]
    outcomes = {check["outcome"] for check in checks}
    assert not outcomes & {"error", "skipped"}, (imported["text"], checks)
    return "fail" if "failed" in outcomes else "warn" if "warned" in outcomes else "pass"


def assert_agree(ours, theirs, is_faulty):
    assert ours == theirs
    assert set(theirs.values()) == ({"pass", "warn", "fail"} if is_faulty else {"pass"})


@states
def test_dbt_tests_give_dbts_verdicts(hallmark, tmp_path, is_faulty):
    project = shutil.copytree(SAMPLES / "dbt", tmp_path / "project")
    shop(project, is_faulty)
    shutil.move(project / "lake", tmp_path)
    command = [Path(sys.executable).with_name("dbt"), "test", "--profiles-dir", "."]
    ran = subprocess.run(command, cwd=project, env=os.environ | QUIET, capture_output=True, text=True)
    assert (project / "target/run_results.json").exists(), ran.stdout
    manifest, results = (
        json.loads((project / f"target/{name}.json").read_text()) for name in ["manifest", "run_results"]
    )
    theirs = {result["unique_id"]: result["status"] for result in results["results"]}
    alone = {test: manifest | {"nodes": {test: manifest["nodes"][test]}} for test in theirs}
    ours = {test: verdict(hallmark, "manifest.json", alone[test], "--table", "orders") for test in theirs}
    assert_agree(ours, theirs, is_faulty)

    ran = hallmark.run("import", project, "--out", "contracts", exits=0)
    assert f"imported {len(theirs)} of {len(theirs)} checks, for 1 table" in ran.stderr
    hallmark.run("check", "contracts/main/orders.odcs.yaml", "--data", "lake", exits=int(is_faulty))
    assert "nothing was written" in hallmark.run("import", project, "--out", "contracts", exits=2).stderr


@states
def test_sodacl_checks_give_sodas_verdicts(hallmark, tmp_path, is_faulty):
    shop(tmp_path, is_faulty)
    document = yaml.safe_load((SAMPLES / "checks.yml").read_text())
    sections = {heading: checks for heading, checks in document.items() if heading.startswith("checks for")}
    settings = {heading: value for heading, value in document.items() if heading not in sections}
    ours = {}
    for heading, checks in sections.items():
        for position, check in enumerate(checks):
            [(line, more)] = check.items() if isinstance(check, dict) else [(check, {})]
            name = f"{heading} {position} {line}"
            checks[position] = {line: more | {"name": name}}
            ours[name] = verdict(hallmark, "one.yml", settings | {heading: [check]})
    (tmp_path / "named.yml").write_text(yaml.safe_dump(document, sort_keys=False))
    assert_agree(ours, tool("soda3", tmp_path, SAMPLES / "soda_scan.py", "named.yml"), is_faulty)


@states
def test_a_soda_contract_gives_sodas_verdicts(hallmark, tmp_path, is_faulty):
    shop(tmp_path, is_faulty)
    document, ours = yaml.safe_load((SAMPLES / "contract.yml").read_text()), {}
    for owner in [*document["columns"], document]:
        for check in owner["checks"]:
            [settings] = check.values()
            settings |= dict.fromkeys(["name", "qualifier"], name := f"check{len(ours)}")
            alone = {"checks": [check]} if owner is document else {"columns": [owner | {"checks": [check]}]}
            ours[name] = verdict(hallmark, "one.yml", {"dataset": document["dataset"]} | alone)
    (tmp_path / "named.yml").write_text(yaml.safe_dump(document))
    assert_agree(ours, tool("soda4", tmp_path, SAMPLES / "soda_verify.py", "named.yml"), is_faulty)


@heavy
@states
def test_a_suite_gives_the_verdicts_of_great_expectations(hallmark, tmp_path, is_faulty):
    shop(tmp_path, is_faulty)
    with duckdb.connect(tmp_path / "shop.duckdb") as database:
        database.sql(f"COPY orders TO '{tmp_path}/orders.json'")
    suite, theirs = tool("gx", tmp_path, SAMPLES / "gx_validate.py")
    each = {one["description"]: suite | {"expectations": [one]} for one in suite["expectations"]}
    assert_agree({name: verdict(hallmark, "suite.json", one) for name, one in each.items()}, theirs, is_faulty)


@states
def test_a_data_contract_specification_becomes_a_contract(hallmark, tmp_path, is_faulty):
    shop(tmp_path, is_faulty)
    ran = hallmark.run("import", SAMPLES / "datacontract.yaml", exits=0)
    assert "not imported: `retention` on `orders`" in ran.stderr
    contract = yaml.safe_load(ran.stdout)
    columns = {column["name"]: column for column in contract["schema"][0]["properties"]}
    assert (columns["email"]["classification"], contract["description"]["purpose"]) == ("confidential", "Web orders.")
    if CORPUS.is_dir():
        validate(contract)
    checks = hallmark.check("lake", ran.stdout, exits=int(is_faulty))["checks"]
    broken = "id.required id.primaryKey customer.relationship status.invalidValues amount.minimum email.format sql"
    expected = {f"orders.{rule}" for rule in [*broken.split(), "loaded.latency"]} if is_faulty else set()
    assert {check["id"].split("-")[0] for check in checks if check["outcome"] == "failed"} == expected


@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ("anomaly score for row_count < default", "no equivalent"),
        ("change for row_count < 50", "no equivalent"),
        ("row_count not between 1 and 5", "excluded range"),
        ("row_count > ${least}", "not a number"),
        ({"invalid_count(email) = 0": {"valid format": "email"}}, "format `email`"),
        ({"invalid_count(code) = 0": {"valid regex": "(?<=a)b"}}, "look-around"),
        ({"missing_count(id) = 0": {"missing values": ["x"], "surprise": 1}}, "`surprise`"),
        ({"row_count > 0": {"filter": "loaded > '${day}'"}}, "variable"),
        ({"freshness(loaded)": {"warn": "when > 1d"}}, "only a warning"),
        ({"schema": {"fail": {"when forbidden column present": ["ssn"]}}}, "forbidden"),
    ],
)
def test_a_check_that_cannot_be_carried_over_is_listed_and_shows_as_skipped(hallmark, tmp_path, check, reason):
    shop(tmp_path, False)
    (tmp_path / "checks.yml").write_text(yaml.safe_dump({"checks for orders": ["row_count > 0", check]}))
    ran = hallmark.run("import", "checks.yml", exits=0)
    assert "not imported: " in ran.stderr and reason in ran.stderr and "imported 1 of 2 checks" in ran.stderr
    assert sorted(check["outcome"] for check in hallmark.check("lake", ran.stdout)["checks"]) == ["passed", "skipped"]


def test_a_file_of_no_known_tool_is_refused(hallmark, tmp_path):
    for text, cause in [
        ("kind: DataContract", "ODCS contract already"),
        ("a: b", "not a file that"),
        ("a: [", "c.yml:"),
    ]:
        (tmp_path / "c.yml").write_text(text)
        assert cause in hallmark.run("import", "c.yml", exits=2).stderr
    (tmp_path / "dbt_project.yml").write_text("name: shop")
    assert "`dbt compile` writes one" in hallmark.run("import", ".", exits=2).stderr


def test_a_folder_of_sodacl_files_is_read_as_one_scan(hallmark, tmp_path):
    (folder := tmp_path / "soda").mkdir()
    (folder / "configuration.yml").write_text("data_source shop: {type: duckdb}")
    (folder / "a.yml").write_text("checks for orders: [row_count > 0]")
    (folder / "b.yml").write_text("checks for orders: [missing_count(id) = 0]")
    assert "imported 2 of 2 checks, for 1 table" in hallmark.run("import", "soda", "--out", "out", exits=0).stderr


def test_marks_for_personal_data_are_kept_and_what_is_lost_is_listed(hallmark, tmp_path):
    columns = {"a": {"tags": ["PII"]}, "b": {"meta": {"contains_pii": True}}, "c": {}}
    test = {"resource_type": "test", "name": "odd", "attached_node": "s", "column_name": "c"}
    test |= {"test_metadata": {"name": "not_null"}, "config": {"fail_calc": "count(*) + 1"}}
    freshness = {"warn_after": {"count": 1, "period": "day"}}
    source = {"resource_type": "source", "name": "t", "columns": columns, "freshness": freshness}
    model = {"additionalFields": False, "fields": {"a": {"pii": True, "classification": "Internal"}}}
    for name, document, masked, lost in [
        ("manifest.json", {"nodes": {"odd": test}, "sources": {"s": source}}, 2, ["odd", "freshness warn_after"]),
        ("spec.json", {"dataContractSpecification": "1.2.0", "models": {"t": model}}, 1, ["additionalFields"]),
    ]:
        (tmp_path / name).write_text(json.dumps(document))
        imported = json.loads(hallmark.run("import", name, "--format", "json", exits=0).stdout)
        assert imported["text"].count("confidential") == masked
        assert [one["check"] for one in imported["left_out"]] == lost
