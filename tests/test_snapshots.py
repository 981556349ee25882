"""A run on a database sees one snapshot, or says that it does not."""

import json
from concurrent.futures import ThreadPoolExecutor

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


FILLED = "CREATE TABLE a (id) AS VALUES (1), (1); CREATE TABLE b (id int)"
FILL_B = "INSERT INTO b VALUES (1), (1)"
FUNCTION = """CREATE FUNCTION f() RETURNS SETOF int STABLE PARALLEL SAFE LANGUAGE plpgsql SET search_path FROM CURRENT
    AS 'BEGIN RETURN QUERY SELECT id FROM a; END'"""
CALLING = f"{FUNCTION}; CREATE VIEW t AS SELECT id FROM f() id"
PARTED = "CREATE TABLE p (id int) PARTITION BY LIST (id)"
PRUNED = f"{PARTED}; CREATE VIEW t AS SELECT id FROM p WHERE id = 1; ALTER TABLE p ATTACH PARTITION a"
MOVED = "LOCK p; INSERT INTO b TABLE a; DELETE FROM a"
SWAP = "LOCK t; UPDATE t SET wide = id; ALTER TABLE t DROP id; ALTER TABLE t RENAME wide TO id"
# What makes `t`, and what a loader commits while the run waits for it. There is a duplicate before and after.
RELOADS = {
    "truncated": ("ALTER TABLE a RENAME TO t", "TRUNCATE t; INSERT INTO t VALUES (1), (1)"),
    "made again": ("ALTER TABLE a RENAME TO t", "DROP TABLE t; CREATE TABLE t (id) AS VALUES (1), (1)"),
    "swapped": ("ALTER TABLE a RENAME TO t", f"{FILL_B}; ALTER TABLE t RENAME TO a; ALTER TABLE b RENAME TO t"),
    "repointed": ("CREATE VIEW t AS TABLE a", f"{FILL_B}; CREATE OR REPLACE VIEW t AS TABLE b"),
    "child dropped": (
        "ALTER TABLE a INHERIT b; ALTER TABLE b RENAME TO t",
        "LOCK t; INSERT INTO t TABLE a; DROP TABLE a",
    ),
    "truncated below a function": (CALLING, "TRUNCATE a; INSERT INTO a VALUES (1), (1)"),
    "made again below a function": (CALLING, "DROP TABLE a; CREATE TABLE a (id) AS VALUES (1), (1)"),
    "column replaced": ("ALTER TABLE a RENAME TO t", f"ALTER TABLE t ADD wide bigint; {SWAP}"),
    "column swapped": ("ALTER TABLE a ADD wide bigint; ALTER TABLE a RENAME TO t", SWAP),
    "column swapped in a parent": (
        f"{PARTED}; ALTER TABLE p ATTACH PARTITION a DEFAULT; ALTER TABLE p RENAME id TO k; ALTER TABLE a RENAME TO t;"
        "ALTER TABLE p ADD id int DEFAULT 1, ADD y int",
        "LOCK p; UPDATE p SET y = id; ALTER TABLE p RENAME id TO x; ALTER TABLE p RENAME y TO id",
    ),
    "default split": (f"{PRUNED} DEFAULT", f"{MOVED}; ALTER TABLE p ATTACH PARTITION b FOR VALUES IN (1)"),
    "default split into a new table": (
        f"{PRUNED} DEFAULT",
        f"{MOVED}; CREATE TABLE c PARTITION OF p FOR VALUES IN (1); INSERT INTO c TABLE b",
    ),
    "other bounds": (
        f"{PRUNED} FOR VALUES IN (1)",
        f"""{MOVED}; ALTER TABLE p DETACH PARTITION a; ALTER TABLE p ATTACH PARTITION a FOR VALUES IN (2);
        ALTER TABLE p ATTACH PARTITION b FOR VALUES IN (1)""",
    ),
    "rotated": (
        f"""{PARTED}; ALTER TABLE p ATTACH PARTITION a FOR VALUES IN (1);
        CREATE VIEW t AS SELECT id FROM a WHERE EXISTS (TABLE p)""",
        """LOCK p; CREATE TABLE c PARTITION OF p DEFAULT; INSERT INTO c VALUES (2), (2);
        CREATE OR REPLACE VIEW t AS SELECT id FROM c WHERE EXISTS (TABLE p)""",
    ),
}


def reloaded(hallmark, engine, url, text, reload):
    with engine.connect() as loader, loader.transaction():
        loader.execute(f"SET search_path = {engine.schema}; {reload}")
        run = started(hallmark, url, text)
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    return json.loads(run.communicate()[0])


def after_another(text, name="early"):
    """The contract, with a table before its own."""
    whole = yaml.safe_load(text)
    return yaml.safe_dump(whole | {"schema": [{"name": name, "properties": UNIQUE}, *whole["schema"]]})


@on("postgres")
@pytest.mark.parametrize("is_first", [True, False])
@pytest.mark.parametrize("kind", RELOADS)
def test_a_table_that_is_reloaded_as_the_run_begins_is_not_taken_for_empty(hallmark, engine, kind, is_first):
    url, (making, reload) = engine.load(early=CUSTOMERS), RELOADS[kind]
    engine.sql(f"SET search_path = {engine.schema}; {FILLED}; {making}")
    # One that was rolled back leaves its number in the catalog's rows, and counts for nothing even while it is recent.
    with engine.connect() as older, older.transaction():
        older.execute("SELECT txid_current()")
        engine.sql(f"BEGIN; SET search_path = {engine.schema}; {reload}; ROLLBACK")
        assert verdicts(hallmark.check(url, contract(UNIQUE), exits=1))["t.id.unique"] == ("failed", 1)
    report = reloaded(hallmark, engine, url, contract(UNIQUE) if is_first else after_another(contract(UNIQUE)), reload)
    if is_first and "function" not in kind:
        assert verdicts(report)["t.id.unique"] == verdicts(hallmark.check(url, contract(UNIQUE)))["t.id.unique"]
    else:
        assert verdicts(report)["t.id.unique"] == ("error", None) and "replaced or truncated" in causes(report)
    assert verdicts(hallmark.check(url, contract(UNIQUE), exits=1))["t.id.unique"][0] == "failed"


@on("postgres")
def test_a_rule_does_not_pass_on_a_column_that_is_later_than_the_snapshot(hallmark, engine):
    url, text = engine.load(early=CUSTOMERS, t=CUSTOMERS), contract([], [sql("SELECT count(*) FROM t WHERE x < 0")])
    report = reloaded(hallmark, engine, url, after_another(text), "ALTER TABLE t ADD x int; UPDATE t SET x = -1")
    assert verdicts(report)["q"] == ("error", None) and f"`{engine.schema}.t` was replaced" in causes(report)


@on("postgres")
def test_a_later_snapshot_is_still_one_that_cannot_be_written(hallmark, engine):
    url = engine.load(t=CUSTOMERS)
    setting = "SELECT count(*) WHERE current_setting('{}') <> '{}'"
    wanted = {"transaction_read_only": "on", "transaction_isolation": "repeatable read", "row_security": "off"}
    text = contract([], [sql(setting.format(*pair), pair[0]) for pair in wanted.items()])
    found = verdicts(reloaded(hallmark, engine, url, text, "TRUNCATE t"))
    assert [found[name] for name in wanted] == [("passed", 0)] * 3


@on("postgres")
@pytest.mark.parametrize(
    "change",
    [
        "CREATE TABLE two PARTITION OF t FOR VALUES IN (2)",
        "GRANT SELECT (id) ON t TO PUBLIC; ALTER TABLE t ALTER id SET STATISTICS 10, ALTER id SET NOT NULL",
        "SAVEPOINT s; ALTER TABLE t ADD x int; ALTER TABLE t RENAME id TO y; ROLLBACK TO s",
    ],
)
def test_a_change_that_moves_no_value_is_no_error(hallmark, engine, change):
    url = engine.load(early=CUSTOMERS)
    engine.sql(f"""SET search_path = {engine.schema}; CREATE TABLE t (id int, gone int) PARTITION BY LIST (id);
        CREATE TABLE one PARTITION OF t FOR VALUES IN (1); INSERT INTO t VALUES (1); ALTER TABLE t DROP gone""")
    report = reloaded(hallmark, engine, url, after_another(contract(UNIQUE)), f"LOCK t; {change}")
    assert report["outcome"] == "passed" and report["tables"][1]["rows"] == 1


@on("postgres")
def test_a_partition_that_is_being_detached_is_read_to_the_end_of_the_run(hallmark, engine):
    url = engine.load()
    rules = [sql("SELECT count(pg_advisory_lock_shared(7)) - 1", "wait"), sql("SELECT count(id) - 2 FROM p")]
    with ThreadPoolExecutor() as pool, engine.connect() as other:
        other.execute(f"SET search_path = {engine.schema}; {FILLED}; {PRUNED} FOR VALUES IN (1)")
        other.execute("SELECT pg_advisory_lock(7)")
        run = started(hallmark, url, contract([], rules, name="p"))
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        detach = f"ALTER TABLE {engine.schema}.p DETACH PARTITION {engine.schema}.a CONCURRENTLY"
        detached = pool.submit(engine.sql, detach)
        eventually(lambda: engine.sql("SELECT 1 FROM pg_inherits WHERE inhdetachpending"))
    detached.result()
    assert verdicts(json.loads(run.communicate()[0]))["q"] == ("passed", 0)


@on("postgres")
def test_two_schemas_that_are_swapped_during_the_run_are_not_taken_for_each_other(hallmark, engine):
    url, schema, other = engine.load(t=CUSTOMERS), engine.schema, f"{engine.schema}_next"
    engine.sql(f"CREATE SCHEMA {other}; CREATE TABLE {other}.t (id int)")
    wait = sql("SELECT count(pg_advisory_lock_shared(7)) - 1", "wait")
    text = after_another(contract(UNIQUE, [wait, sql("SELECT count(id) FROM t")]), f"{other}.t")
    with engine.connect() as holder:
        holder.execute("SELECT pg_advisory_lock(7)")
        run = started(hallmark, url, text)
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        for old, new in [(schema, "spare"), (other, schema), ("spare", other)]:
            holder.execute(f"ALTER SCHEMA {old} RENAME TO {new}")
    report = json.loads(run.communicate()[0])
    assert verdicts(report)["q"] == ("error", None) and "replaced or truncated" in causes(report)


@on("postgres")
@pytest.mark.parametrize("id", ["t.id.required", "q"])
def test_a_reload_is_found_where_a_count_or_a_rule_calls_the_function(hallmark, engine, id):
    url, schema = engine.load(), engine.schema
    # With this many rows beside it, the function would be left to a parallel worker.
    engine.sql(f"""SET search_path = {schema}; {FILLED}; {FUNCTION}; INSERT INTO b SELECT generate_series(1, 1000000);
        ANALYZE b; CREATE VIEW t AS TABLE b UNION ALL SELECT * FROM f()""")
    text = contract([{"name": "id", "required": True}])
    if id == "q":
        text = contract([], [sql(f"SELECT count(*) FROM {schema}.f() id WHERE id IS NULL")], name="b")
    assert verdicts(hallmark.check(url, text, exits=0))[id] == ("passed", 0)
    report = reloaded(hallmark, engine, url, text, "TRUNCATE a; INSERT INTO a VALUES (NULL)")
    assert verdicts(report)[id] == ("error", None) and "replaced or truncated" in causes(report)


@on("postgres")
@pytest.mark.parametrize(
    ("kind", "joining"),
    [("PARTITION BY LIST (id)", "t ATTACH PARTITION two FOR VALUES IN (2)"), ("", "two INHERIT t")],
)
def test_a_child_that_comes_during_the_run_is_no_error(hallmark, engine, kind, joining):
    url = engine.load()
    with engine.connect() as other:
        other.execute(f"SET search_path = {engine.schema}; CREATE TABLE t (id int) {kind}; SELECT pg_advisory_lock(7)")
        rules = [sql("SELECT count(pg_advisory_lock_shared(7)) - 1", "wait"), sql("SELECT count(id) FROM t")]
        run = started(hallmark, url, contract(UNIQUE, rules))
        eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
        other.execute(f"CREATE TABLE two (id) AS VALUES (2), (2); ALTER TABLE {joining}")
    assert verdicts(json.loads(run.communicate()[0]))["q"] == ("passed", 0) and run.returncode == 0


@on("postgres")
@pytest.mark.parametrize("change", ["ALTER TABLE t DETACH PARTITION two", "DROP TABLE two", "CREATE INDEX ON two (id)"])
def test_a_partition_that_goes_as_the_run_begins_is_missed_and_a_new_index_is_nothing(hallmark, engine, change):
    url = engine.load(early=CUSTOMERS)
    with engine.connect() as other:
        other.execute(f"""SET search_path = {engine.schema}; CREATE TABLE t (k int, id int) PARTITION BY LIST (k);
            CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2);
            INSERT INTO t VALUES (1, 1), (2, 1), (2, 2)""")
        assert hallmark.check(url, contract(UNIQUE, name="two"), exits=0)["tables"][0]["rows"] == 2
        drafted = yaml.safe_load(hallmark.run("init", url, exits=0).stdout)["schema"]
        assert [table["name"] for table in drafted] == ["early", "t"]
        with other.transaction():
            other.execute(f"LOCK t; {change}")
            run = started(hallmark, url, after_another(contract(UNIQUE)))
            eventually(lambda: engine.sql("SELECT 1 FROM pg_locks WHERE NOT granted"))
    report = json.loads(run.communicate()[0])
    assert verdicts(report)["t.id.unique"] == (("failed", 1) if "INDEX" in change else ("error", None))
    assert "INDEX" in change or "partitions changed" in causes(report)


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
