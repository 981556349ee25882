"""What a survey finds in data that we did not write: the Sakila sample database, and a year of flights."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import duckdb
import pytest
import sqlglot.lineage
from conftest import ROOT, Hallmark
from engines.process import fresh_name

FLIGHTS = ROOT / "tests/data/flights"
# Model-labelled, from the columns' names and contents.
PERSONAL = {
    "actor": "first_name last_name",
    "actor_info": "first_name last_name",
    "address": "address address2 postal_code phone",
    "customer": "first_name last_name email",
    "customer_list": "name address zip_code phone",
    "film_list": "actors",
    "nicer_but_slower_film_list": "actors",
    "sales_by_store": "manager",
    "staff": "first_name last_name email username password picture",
    "staff_list": "name address zip_code phone",
}
CONSTRAINTS = """
    SELECT contype, conrelid::regclass::text, confrelid::regclass::text, conname,
        (SELECT array_agg(attname::text ORDER BY attname) FROM pg_attribute
         WHERE attrelid = conrelid AND attnum = ANY(conkey))
    FROM pg_constraint WHERE contype IN ('p', 'f') AND connamespace = 'public'::regnamespace AND conparentid = 0
    ORDER BY contype"""


def score(name, found, true):
    """Precision and recall, which `pytest -s` shows with what was missed."""
    print(f"\n{name}: {len(found & true)} right of {len(found)} found and {len(true)} true")
    print(f"  wrong: {sorted(found - true)}\n  missed: {sorted(true - found)}")
    return round(len(found & true) / len(found), 2), round(len(found & true) / len(true), 2)


@pytest.fixture(scope="module")
def sakila(postgres, tmp_path_factory):
    """The database's name, the constraints that were dropped from it, a survey's findings by table, and its drafts."""
    name, hallmark = fresh_name(), Hallmark(tmp_path_factory.mktemp("sakila"))
    postgres.sql(f"CREATE DATABASE {name}")
    for part in ["schema", "data"]:
        script = Path(os.environ["HALLMARK_TOOLS"]) / f"sakila/sakila-{part}.sql"
        # It gives its tables to a role that this server lacks, so some of its statements fail.
        command = ["psql", "-q", f"{postgres.address}/{name}", "-f", script]
        subprocess.run(command, env=os.environ | postgres.environment, check=True, capture_output=True)
    constraints = postgres.sql(CONSTRAINTS, name)
    postgres.sql("".join(f"ALTER TABLE {table} DROP CONSTRAINT {rule};" for _, table, _, rule, _ in constraints), name)
    hallmark.environment = postgres.environment
    survey = json.loads(hallmark.run("onboard", f"{postgres.address}/{name}", "--format", "json", exits=0).stdout)
    return name, constraints, {row["table_fqn"].split(".")[2]: row["survey"] for row in survey["items"]}, hallmark


def test_every_draft_of_sakila_passes(sakila):
    *_, findings, hallmark = sakila
    drafts = sorted(hallmark.folder.glob("contracts/public/*.yaml"))
    assert len(drafts) == len(findings) == 28
    for draft in drafts:
        hallmark.run("check", draft, exits=0)


def test_sakilas_keys_and_relationships_are_found_without_its_constraints(sakila):
    _, constraints, findings, _ = sakila
    keyed = {table for kind, table, *_ in constraints if kind == "p"}
    keys = {(table, *sorted(findings[table]["key"])) for table in keyed if findings[table]["key"]}
    assert score("keys", keys, {(table, *columns) for kind, table, *_, columns in constraints if kind == "p"}) == (1, 1)
    true = {
        (table, *columns, parent) for kind, table, parent, _, columns in constraints if kind == "f" and table in keyed
    }
    links = [(table, link) for table in keyed for link in findings[table]["relationships"] if not link["orphans"]]
    precision, recall = score(
        "relationships", {(table, link["column"], link["to"].split(".")[1]) for table, link in links}, true
    )
    assert precision == 1 and recall >= 0.95


def test_sakilas_personal_columns_are_found_also_in_its_views(sakila):
    found = {
        (table, one["column"].replace(" ", "_")) for table, finding in sakila[2].items() for one in finding["sensitive"]
    }
    assert score("personal", found, {(table, column) for table, all in PERSONAL.items() for column in all.split()}) == (
        1,
        1,
    )


def test_the_lineage_of_sakilas_views_is_what_sqlglot_derives(sakila, postgres):
    name, _, findings, _ = sakila
    schema, true = {}, set()
    for table, column in postgres.sql(
        "SELECT table_name, column_name FROM information_schema.columns WHERE table_schema = 'public'", name
    ):
        schema.setdefault(table, {})[column] = "text"
    for view, query in postgres.sql("SELECT viewname, definition FROM pg_views WHERE schemaname = 'public'", name):
        for column in schema[view]:
            nodes = sqlglot.lineage.lineage(
                sqlglot.exp.column(column, quoted=True), query, schema, dialect="postgres"
            ).walk()
            leaves = [node for node in nodes if isinstance(node.source, sqlglot.exp.Table)]
            true |= {(view, column, f"{leaf.source.name}.{leaf.name.split('.')[-1]}") for leaf in leaves}
    edges = [
        (table, column, sources)
        for table, finding in findings.items()
        for column, sources in finding["lineage"].items()
    ]
    found = {(table, column, source.split(".", 2)[2]) for table, column, sources in edges for source in sources}
    precision, recall = score("lineage", found, true)
    assert precision >= 0.9 and recall == 1


class Flights:
    """The drafts of the flights up to the end of June, and a way to check other flights against them."""

    def __init__(self, folder):
        self.hallmark, self.lake, self.database = Hallmark(folder), folder / "lake", duckdb.connect()
        self.lake.mkdir()
        for table in ["airlines", "airports", "planes"]:
            shutil.copy(FLIGHTS / f"{table}.csv", self.lake)
        self.database.sql(f"""
            SET TimeZone = 'UTC';
            CREATE TABLE year AS SELECT * FROM read_csv('{FLIGHTS}/flights.csv.gz', nullstr = 'NA');
            CREATE VIEW good AS SELECT * FROM year WHERE (month, day) <= (8, 14)""")
        self.load("SELECT * FROM year WHERE month <= 6")
        self.hallmark.run("onboard", "./lake", "--now", "2013-07-01T12:00:00Z", exits=0)

    def load(self, query):
        self.database.sql(f"COPY ({query}) TO '{self.lake}/flights.parquet'")

    def failures(self, query, day):
        self.load(query)
        check = ["check", "contracts/default/flights.odcs.yaml", "--now", f"{day}T12:00:00Z", "--format", "json"]
        checks = json.loads(self.hallmark.run(*check, "--limit", "explain_seconds=0").stdout)["checks"]
        return {check["id"].removeprefix("flights.") for check in checks if check["outcome"] != "passed"}


@pytest.fixture(scope="module")
def flights(tmp_path_factory):
    return Flights(tmp_path_factory.mktemp("flights"))


# The mornings after the holidays, when there were fewest flights. HALLMARK_EVERY_DAY checks all 184 mornings.
MORNINGS = ["2013-07-05", "2013-07-06", "2013-09-02", "2013-11-29", "2013-11-30", "2013-12-26", "2014-01-01"]
if "HALLMARK_EVERY_DAY" in os.environ:
    MORNINGS = [str(day) for (day,) in duckdb.sql("SELECT DATE '2013-07-02' + range::int FROM range(184)").fetchall()]


@pytest.mark.parametrize("day", MORNINGS)
def test_a_draft_of_the_first_half_year_holds_on_each_later_load(flights, day):
    assert flights.failures(f"SELECT * FROM year WHERE make_date(year, month, day) < '{day}'", day) == set()


def test_a_draft_of_the_first_half_year_holds_on_the_second_alone(flights):
    assert flights.failures("SELECT * FROM year WHERE month > 6", "2014-01-01") == set()


def on_the_last_day(column, value):
    return f"SELECT * REPLACE (CASE WHEN (month, day) = (8, 14) THEN {value} ELSE {column} END AS {column}) FROM good"


@pytest.mark.parametrize(
    ("query", "rule"),
    [
        ("SELECT * FROM good WHERE (month, day) < (8, 12)", "time_hour.latency"),
        ("SELECT * FROM good WHERE (month, day) < (8, 14) OR flight % 3 = 0", "anomaly"),
        ("SELECT * FROM good UNION ALL SELECT * FROM good WHERE (month, day) = (7, 20)", "duplicateValues"),
        ("SELECT * FROM good WHERE month > 6", "rowCount"),
        ("SELECT * EXCLUDE (distance) FROM good", "distance.present"),
        ("SELECT * REPLACE (distance::text AS distance) FROM good", "distance.type"),
        (on_the_last_day("carrier", "NULL"), "carrier.required"),
        (on_the_last_day("carrier", "'ZZ'"), "carrier.relationship"),
        (on_the_last_day("origin", "'XXX'"), "origin.relationship"),
        (on_the_last_day("dest", "lower(dest)"), "dest.pattern"),
        (on_the_last_day("distance", "distance * 1609"), "distance.maximum"),
        (on_the_last_day("air_time", "-air_time"), "air_time.minimum"),
        (on_the_last_day("dep_delay", "dep_delay * 60"), "dep_delay.maximum"),
        (on_the_last_day("time_hour", "to_timestamp(0)"), "time_hour.minimum"),
        ("SELECT * REPLACE (CASE WHEN month < 8 THEN arr_delay END AS arr_delay) FROM good", "arr_delay.nullValues"),
    ],
)
def test_a_draft_of_the_first_half_year_catches_a_planted_fault(flights, query, rule):
    failures = flights.failures(query, "2013-08-15")
    assert any(failure.endswith(rule) for failure in failures), failures


def test_periods_and_numbered_series_get_no_list_of_values(hallmark, tmp_path):
    rows = (f"2026-0{6 + n % 2},batch_{n % 6},{['May', 'June'][n % 2]},{['paid', 'open'][n % 2]}\n" for n in range(300))
    (tmp_path / "loads.csv").write_text("closed,run,month,status\n" + "".join(rows))
    draft = hallmark.run("init", "loads.csv", exits=0).stdout
    assert draft.count("validValues:") == 1 and "paid" in draft
