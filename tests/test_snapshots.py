"""A run on a database sees one snapshot, or says that it does not."""

import json

import pytest
import yaml
from conftest import causes, contract, verdicts
from engines import on
from servers import eventually
from test_databases import CUSTOMERS, UNIQUE, sql, started


@on("postgres")
def test_a_run_is_one_read_only_snapshot_and_a_lost_connection_is_an_error(hallmark, engine):
    url, table = engine.load(t=CUSTOMERS), f"{engine.schema}.t"
    engine.sql("CREATE SEQUENCE numbers")
    waiting = sql("SELECT count(pg_advisory_lock_shared(7)) - 1", "wait")
    text = contract(UNIQUE, [waiting, sql("SELECT count(id) - 3 FROM t", "same"), sql("SELECT nextval('numbers')")])

    def during(action):
        with engine.connect() as holder:
            holder.execute("SELECT pg_advisory_lock(7)")
            run = started(hallmark, url, text)
            eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
            engine.sql(action)
        return json.loads(run.communicate()[0])

    report = during(f"INSERT INTO {table} VALUES (1)")
    assert verdicts(report)["same"] == ("passed", 0) and "read-only transaction" in causes(report)
    report = during("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE application_name = 'hallmark'")
    assert verdicts(report)["same"] == ("error", None) and "terminating connection" in causes(report)


@on("postgres")
def test_a_table_that_is_reloaded_as_the_run_begins_is_not_taken_for_empty(hallmark, engine):
    url = engine.load(t=CUSTOMERS)
    with engine.connect() as loader, loader.transaction():
        loader.execute(f"TRUNCATE {engine.schema}.t; INSERT INTO {engine.schema}.t VALUES (1), (1)")
        run = started(hallmark, url, contract(UNIQUE))
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert "replaced or truncated" in causes(json.loads(run.communicate()[0])) and run.returncode == 2


@on("postgres")
@pytest.mark.parametrize("reader", ["count", "key", "rule"])
def test_a_reloaded_table_that_a_function_reads_is_not_taken_for_empty(hallmark, engine, reader):
    url, schema = engine.load(base=CUSTOMERS, t=CUSTOMERS), engine.schema
    engine.sql(f"""CREATE FUNCTION {schema}.f() RETURNS SETOF {schema}.base STABLE LANGUAGE plpgsql
        AS 'BEGIN RETURN QUERY SELECT * FROM {schema}.base; END'""")
    engine.sql(f"CREATE VIEW {schema}.v AS SELECT * FROM {schema}.f()")
    text, id = {
        "count": (contract([{"name": "id", "required": True}], name="v"), "v.id.required"),
        "key": (contract(UNIQUE, name="v"), "v.id.unique"),
        "rule": (contract(UNIQUE, [sql(f"SELECT count(*) FROM {schema}.f() WHERE id IS NULL")]), "q"),
    }[reader]
    assert verdicts(hallmark.check(url, text, exits=0))[id] == ("passed", 0)
    with engine.connect() as loader, loader.transaction():
        loader.execute(f"TRUNCATE {schema}.base; INSERT INTO {schema}.base VALUES (1), (1), (NULL)")
        run = started(hallmark, url, text)
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    report = json.loads(run.communicate()[0])
    assert verdicts(report)[id] == ("error", None) and "replaced or truncated" in causes(report)


@on("postgres")
def test_a_partition_that_comes_during_the_run_is_no_error_and_one_that_is_swapped_is(hallmark, engine):
    url = engine.load()
    with engine.connect() as other:
        other.execute(f"""SET search_path = {engine.schema}; CREATE TABLE t (id int) PARTITION BY LIST (id);
            CREATE TABLE one PARTITION OF t FOR VALUES IN (1); SELECT pg_advisory_lock(7)""")
        rules = [sql("SELECT count(pg_advisory_lock_shared(7)) - 1", "wait"), sql("SELECT count(id) FROM t")]
        run = started(hallmark, url, contract(UNIQUE, rules))
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        other.execute("""CREATE TABLE two (id) AS VALUES (2), (2); ALTER TABLE t ATTACH PARTITION two FOR VALUES IN (2);
            SELECT pg_advisory_unlock(7)""")
        assert verdicts(json.loads(run.communicate()[0]))["q"] == ("passed", 0) and run.returncode == 0
        with other.transaction():
            other.execute(
                "DROP TABLE one; CREATE TABLE one PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1), (1)"
            )
            run = started(hallmark, url, contract(UNIQUE, name="one"))
            eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    assert "replaced or truncated" in causes(json.loads(run.communicate()[0]))


@on("postgres")
@pytest.mark.parametrize("change", ["ALTER TABLE t DETACH PARTITION two", "DROP TABLE two", "CREATE INDEX ON two (id)"])
def test_a_partition_that_goes_as_the_run_begins_is_missed_and_a_new_index_is_nothing(hallmark, engine, change):
    url = engine.load()
    with engine.connect() as other:
        other.execute(f"""SET search_path = {engine.schema}; CREATE TABLE t (k int, id int) PARTITION BY LIST (k);
            CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
            INSERT INTO t VALUES (1, 1), (2, 1), (2, 2)""")
        assert hallmark.check(url, contract(UNIQUE, name="two"), exits=0)["tables"][0]["rows"] == 2
        assert [own["name"] for own in yaml.safe_load(hallmark.run("init", url, exits=0).stdout)["schema"]] == ["t"]
        with other.transaction():
            other.execute(f"LOCK t; {change}")
            run = started(hallmark, url, contract(UNIQUE))
            eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    report = json.loads(run.communicate()[0])
    assert verdicts(report)["t.id.unique"] == (("failed", 1) if "INDEX" in change else ("error", None))
    assert "INDEX" in change or "lost a partition" in causes(report)


@on("trino")
def test_trino_pins_an_iceberg_table_and_says_that_it_pins_no_other(hallmark, engine):
    [table] = hallmark.check(engine.load(t=CUSTOMERS), contract(UNIQUE), exits=0)["tables"]
    assert "pins no snapshot" in table["notes"][0]
    engine.sql(f"CREATE SCHEMA iceberg.{engine.schema}")
    engine.sql(f"CREATE TABLE iceberg.{engine.schema}.t AS SELECT 1 AS id")
    [table] = hallmark.check(f"{engine.address}/iceberg/{engine.schema}", contract(UNIQUE), exits=0)["tables"]
    assert not table.get("notes") and table["snapshot"]["covers"] == "observed"
    assert engine.sql("SELECT 1 FROM system.runtime.queries WHERE source = 'hallmark' AND query LIKE '%FOR VERSION%'")


@on("trino")
@pytest.mark.parametrize(
    "changes", [["DROP COLUMN b", "ADD COLUMN b integer"], ["DROP COLUMN b", "RENAME COLUMN c TO b"]]
)
def test_an_iceberg_table_is_measured_with_the_columns_that_it_has_now(hallmark, engine, changes):
    engine.load()
    url, table = f"{engine.address}/iceberg/{engine.schema}", f"iceberg.{engine.schema}.t"
    engine.sql(f"CREATE SCHEMA iceberg.{engine.schema}")
    engine.sql(f"CREATE TABLE {table} AS SELECT 1 AS a, 2 AS b, CAST(NULL AS integer) AS c")
    text = contract([{"name": "b", "required": True}], [sql("SELECT max(a) - 1 FROM t")])
    assert not hallmark.check(url, text, exits=0)["tables"][0].get("notes")
    for change in changes:
        engine.sql(f"ALTER TABLE {table} {change}")
    report = hallmark.check(url, text, exits=1)
    assert verdicts(report)["t.b.required"] == ("failed", 1) and "pins no snapshot" in report["tables"][0]["notes"][0]
    engine.sql(f"UPDATE {table} SET b = 1")
    assert not hallmark.check(url, text, exits=0)["tables"][0].get("notes")
