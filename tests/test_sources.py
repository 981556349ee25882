"""The server, with databases and buckets as its sources."""

import json
import threading
import time
from base64 import b64decode
from concurrent.futures import ThreadPoolExecutor
from datetime import datetime

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from conftest import contract
from deltalake import DeltaTable, write_deltalake
from engines import DATABASES, on, set_of
from servers import UNIQUE_ID, Server, eventually
from test_protocols import proxy

IDS = pa.table({"id": [1, 2, 3]})


def source(engine, url, name="wh", **more):
    """The settings of a source, and the environment that they need."""
    if url.startswith("bigquery:"):
        more |= {"password_file": engine.environment["GOOGLE_APPLICATION_CREDENTIALS"]}
    variable, secret = next(
        ((key, value) for key, value in engine.environment.items() if "s3cret" in value), (None, None)
    )
    if url.startswith("s3:"):
        url = f"s3://lake?endpoint={engine.endpoint}&access_key_id=sample-key"
    more |= {"url": url} | ({"token_env" if "TOKEN" in variable else "password_env": name.upper()} if secret else {})
    lines = "".join(f"{key} = {json.dumps(value)}\n" for key, value in more.items())
    return f"[sources.{name}]\n{lines}", {name.upper(): secret} if secret else {}


def serving(folder, *sources):
    return Server(folder, "".join(toml for toml, _ in sources), **{k: v for _, env in sources for k, v in env.items()})


def run(server, fqn, text=None):
    if text:
        server.send("engineer", "PUT", f"datasets/{fqn}/contract", text).ok()
    return server.send("engineer", "POST", f"datasets/{fqn}/runs?wait=true").ok()


def certify(server, fqn):
    assert run(server, fqn, contract(UNIQUE_ID))["outcome"] == "passed"
    server.send("owner", "POST", "certifications", {"table_fqn": fqn, "status": "certified"}).ok()


def change(engine):
    """Other rows, as many as before."""
    name = f"{engine.schema}.t"
    match type(engine).__name__:
        case _ if hasattr(engine, "replace"):
            engine.replace("t", pa.table({"id": [1, 2, 2]}))
        case "ClickHouse":
            engine.sql(f"ALTER TABLE {name} UPDATE id = 2 WHERE id = 3 SETTINGS mutations_sync = 1")
        case "S3":
            pq.write_table(pa.table({"id": [1, 2, 2]}), f"lake/{engine.schema}/t.parquet", filesystem=engine.files)
        case "Postgres" | "MariaDb" | "MySql" | "DuckDb" | "Redshift" | "SqlServer":
            engine.sql(f"UPDATE {name} SET id = 2 WHERE id = 3")
        case kind:
            name = f"memory.{name}" if kind == "Trino" else name
            engine.sql(f"DROP TABLE {name}")
            engine.sql(f"CREATE TABLE {name} AS SELECT CAST(n AS bigint) AS id FROM (VALUES 1, 2, 2) AS own(n)")


@on("s3", "duckdb", *DATABASES)
def test_a_table_is_certified_where_it_lives_and_its_gate_shuts_when_it_changes(hallmark, engine, tmp_path):
    url = engine.load(t=IDS)
    fqn, data = f"wh.{engine.schema.lower()}.t", f"{url}/t.parquet" if url.startswith("s3:") else url
    with serving(tmp_path, source(engine, url)) as server:
        eventually(lambda: server.get(f"datasets?q={fqn}")["items"])
        assert server.send("admin", "GET", f"datasets/{fqn}x").status == 404
        assert "logicalType: integer" in server.text(f"/governance/contracts/{fqn}/edit", "engineer")
        certify(server, fqn.upper())
        server.command("analyst", "gate", fqn)
        assert server.send("analyst", "POST", "query", {"sql": f"SELECT sum(id) FROM {fqn}"}).ok()["rows"] == [[6]]
        (tmp_path / "bundle.json").write_text(server.text(f"datasets/{fqn}/certificate", "admin"))
        verify = ["verify", "bundle.json", "--key", server.text("log/key").strip(), "--data", data]
        hallmark.run(*verify, exits=0)

        change(engine)
        server.command("analyst", "gate", fqn, exits=1)
        assert "the data differs" in hallmark.run(*verify, exits=1).stdout
        assert run(server, fqn)["outcome"] == "failed"
        assert server.get(f"datasets/{fqn}")["badge"]["state"] == "at_risk"


@pytest.mark.parametrize(
    ("column", "then"),
    [
        ("text", "ALTER TABLE t DROP COLUMN c, ADD COLUMN c text"),
        ("timestamp", "ALTER TABLE t ALTER c TYPE timestamptz"),
        ("era", "ALTER TYPE era RENAME VALUE 'epoch' TO 'other'"),
    ],
)
def test_the_gate_shuts_on_a_change_that_writes_no_row(postgres, tmp_path, column, then):
    url, inside = postgres.load(), f"SET timezone = 'UTC'; SET search_path = {postgres.schema};"
    postgres.sql(f"{inside} CREATE TYPE era AS ENUM ('epoch'); CREATE TABLE t AS SELECT 1 id, 'epoch'::{column} c")
    with serving(tmp_path, source(postgres, url)) as server:
        certify(server, fqn := f"wh.{postgres.schema}.t")
        server.command("analyst", "gate", fqn)
        postgres.sql(inside + then)
        server.command("analyst", "gate", fqn, exits=1)


def test_the_gate_reads_no_row_until_something_is_written_and_then_sees_it_at_once(postgres, tmp_path):
    url, table = postgres.load(t=IDS), f"{postgres.schema}.t"
    with serving(tmp_path, source(postgres, url)) as server, postgres.connect() as writer:
        certify(server, fqn := f"wh.{table}")

        def passes():
            return server.send("analyst", "POST", "gate", {"tables": [fqn]}).ok()["passed"]

        def passes_with_no_scan():
            """Autovacuum may write at any time, and so bring one about."""
            scans = f"SELECT sum(calls) FROM pg_stat_statements WHERE query ~ 't[.]xmin.*{postgres.schema}'"
            before = postgres.sql(scans)
            return passes() and before != [(None,)] and postgres.sql(scans) == before

        postgres.sql("CREATE EXTENSION IF NOT EXISTS pg_stat_statements")
        with writer.transaction():
            writer.execute(f"UPDATE {table} SET id = 1")
            # A later transaction ends first, so the commit changes only the snapshot's list of those in progress.
            postgres.sql("SELECT txid_current()")
            eventually(passes_with_no_scan)
        assert not passes()


# Stands in for TimescaleDB, which refuses to read the `xmin` of a compressed chunk's rows.
COMPRESSED = """
CREATE TABLE t AS SELECT generate_series(1, 3) AS id;
CREATE FUNCTION refuse(xid) RETURNS text LANGUAGE plpgsql AS $$ BEGIN
    IF current_query() LIKE '%t.xmin%' THEN
        RAISE feature_not_supported USING MESSAGE = 'transparent decompression only supports tableoid system column';
    END IF;
    RETURN textin(xidout($1));
END $$;
CREATE CAST (xid AS text) WITH FUNCTION refuse(xid)"""


def test_a_table_that_does_not_tell_who_wrote_its_rows_has_a_digest_of_its_data(postgres, tmp_path):
    postgres.sql("CREATE DATABASE compressed")
    postgres.sql(COMPRESSED, "compressed")
    with serving(tmp_path, source(postgres, f"{postgres.address}/compressed")) as server:
        certify(server, fqn := "wh.public.t")
        for value, exits in [("id", 0), ("id + 1", 1)]:
            postgres.sql(f"UPDATE t SET id = {value}", "compressed")
            server.command("analyst", "gate", fqn, exits=exits)


def test_an_account_with_grants_by_column_can_certify(postgres, tmp_path):
    url, schema = postgres.load(t=IDS.append_column("secret", IDS["id"])), postgres.schema
    postgres.sql(f"CREATE USER some_columns PASSWORD '{postgres.environment['PGPASSWORD']}'")
    postgres.sql(f"GRANT USAGE ON SCHEMA {schema} TO some_columns; GRANT SELECT (id) ON {schema}.t TO some_columns")
    with serving(tmp_path, source(postgres, url.replace("hallmark@", "some_columns@"))) as server:
        certify(server, fqn := f"wh.{schema}.t")
        server.command("analyst", "gate", fqn)
        change(postgres)
        server.command("analyst", "gate", fqn, exits=1)


@on("databricks")
def test_delta_versions_are_pinned_certified_and_replayed_by_sql(hallmark, engine, tmp_path):
    for ids in [[1], [1], [2]]:
        write_deltalake(tmp_path / "t", pa.table({"id": ids}), mode="append")
    write_deltalake(tmp_path / "t", IDS, mode="overwrite")
    write_deltalake(tmp_path / "t", pa.table({"id": [4]}), mode="append")
    DeltaTable(tmp_path / "t").optimize.compact()
    url, times = engine.load(t=tmp_path / "t"), [commit["timestamp"] for commit in DeltaTable(tmp_path / "t").history()]
    assert hallmark.check(url, contract(UNIQUE_ID), "--at-version", 1, exits=1)["tables"][0]["version"] == 1
    assert "has versions 0 to 5" in hallmark.check(url, contract(UNIQUE_ID), "--at-version", 9)["checks"][0]["message"]
    old = hallmark.run("query", "SELECT count(*) FROM t VERSION AS OF 2", "--data", url, "--format", "csv", exits=0)
    assert old.stdout.split()[-1] == "3"
    fresh = contract(UNIQUE_ID, sla=[{"property": "latency", "value": 1}])
    age = hallmark.check(url, fresh, "--now", "2100-01-01T00:00:00Z")["checks"][-1]["value"]
    assert age == pytest.approx(4_102_444_800 - times[1] / 1000, abs=1)

    with serving(tmp_path, source(engine, url)) as server:
        certify(server, fqn := f"wh.{engine.schema}.t")
        runs = server.send("engineer", "POST", f"datasets/{fqn}/replay", {"days": 1}).ok()["runs"]
        assert [(run["version"], run["outcome"] == "passed") for run in runs] == [
            (n, n not in [1, 2]) for n in range(6)
        ]
        server.send("analyst", "POST", "reports", {"name": "Q4", "datasets": [fqn]}).ok()
        assert "VERSION AS OF 5" in json.dumps(server.get("reports/Q4"))


def edit_commit(table, version, **changes):
    path = table / f"_delta_log/{version:020}.json"
    actions = [json.loads(line) for line in path.read_text().splitlines()]
    next(action for action in actions if "commitInfo" in action)["commitInfo"].update(changes)
    path.write_text("\n".join(map(json.dumps, actions)))


@on("databricks")
def test_a_long_history_is_read_in_part_and_a_replay_stops_where_versions_are_refused(engine, tmp_path):
    for version, days in enumerate([20, 10, 5, 1]):
        write_deltalake(tmp_path / "t", IDS, mode="overwrite")
        edit_commit(tmp_path / "t", version, timestamp=int((time.time() - days * 86400) * 1000))
    url = engine.load(t=tmp_path / "t")
    engine.inline_commits[engine.schema, "t"] = 1000
    with serving(tmp_path, source(engine, url)) as server:
        certify(server, fqn := f"wh.{engine.schema}.t")
        replayed = server.send("engineer", "POST", f"datasets/{fqn}/replay", {"days": 30}).ok()
        assert {(run["version"], run["outcome"]) for run in replayed["runs"]} == {(2, "passed"), (3, "passed")}
        assert "can be read back only to" in replayed["warnings"][0]
        server.send("analyst", "POST", "reports", {"name": "Q4", "datasets": [f"{fqn}@2"]}).ok()
        until = datetime.fromisoformat(server.get("reports/Q4")["datasets"][0]["retention"]["kept_until"])
        assert until.timestamp() == pytest.approx(time.time() + 2 * 86400, abs=3600)


@on("databricks")
@pytest.mark.parametrize(
    ("commit", "outcome"),
    [({"operationMetrics": {"num_added_rows": 3, "num_deleted_rows": 0}}, "passed"), ({"operation": "CLONE"}, "error")],
)
def test_a_load_of_a_new_range_is_a_change_and_a_clone_is_of_unknown_age(hallmark, engine, tmp_path, commit, outcome):
    for version, changes in enumerate([{"timestamp": 0}, commit]):
        write_deltalake(tmp_path / "t", IDS, mode="overwrite")
        edit_commit(tmp_path / "t", version, **changes)
    fresh = contract(UNIQUE_ID, sla=[{"property": "latency", "value": 1}])
    assert hallmark.check(engine.load(t=tmp_path / "t"), fresh)["checks"][-1]["outcome"] == outcome


@on("databricks")
def test_an_admins_attestation_lets_a_filtered_table_be_certified_and_the_certificate_says_so(engine, tmp_path):
    url = engine.load(t=IDS)
    engine.guarded[engine.schema, "t"], fqn = ("row_filters",), f"wh.{engine.schema}.t"
    try:
        with serving(tmp_path, source(engine, url)) as server:
            assert "hallmark source attest" in json.dumps(run(server, fqn, contract(UNIQUE_ID)))
            server.run("admin", "source", "attest", "wh", "--statement", "The filter lets our group through")
            certify(server, fqn)
            statement = json.loads(b64decode(server.get(f"datasets/{fqn}/certificate")["envelope"]["payload"]))
            assert statement["predicate"]["exemption"] == "attested"
            server.run("admin", "source", "attest", "wh", "--withdraw")
            eventually(lambda: server.get(f"datasets/{fqn}")["badge"]["state"] == "at_risk")
    finally:
        engine.guarded.clear()


def test_an_attestation_is_in_the_log_with_its_admin_and_its_words(postgres, tmp_path):
    with serving(tmp_path, source(postgres, postgres.load(t=IDS))) as server:
        server.run("admin", "source", "attest", "wh", "--statement", "The filter lets our group through")
        [entry] = server.get("changes?kind=source_attested")["items"]
        assert entry["actor"] == "admin@example.com" and "The filter lets our group through" in json.dumps(entry)


@on("duckdb", *set_of(DATABASES, without="databricks"))
def test_sql_on_the_server_reads_only_what_its_author_may(engine, tmp_path):
    url = engine.load(t=IDS, raw=pa.table({"id": [31337]}))
    fqn, raw = f"wh.{engine.schema}.t", f"{engine.schema}.raw"
    queries = [
        f"SELECT * FROM wh.{raw}",
        f"SELECT 31337 IN ({raw}) FROM {fqn}",
        f"SELECT 31337 IN (({raw})) FROM {fqn}",
        f"SELECT id FROM {fqn} SETTINGS max_threads = 1",
        f"SELECT @@datadir FROM {fqn}",
        f"SELECT * FROM {fqn}, query_table('{raw}')",
        f"SELECT * FROM {fqn}, merge('{engine.schema}', 'raw')",
        f"SELECT (WITH raw AS (SELECT 1) SELECT 1), (SELECT id FROM raw) FROM {fqn}",
        f"SELECT query_to_xml('SELECT * FROM {raw}', true, true, '') FROM {fqn}",
        f"SELECT ('SELECT to_tsvector(id::text) FROM {raw}'::text).ts_stat FROM {fqn}",
        f"SELECT u.ts_stat FROM {fqn}, unnest(ARRAY['SELECT to_tsvector(id::text) FROM {raw}']) u",
        f"SELECT reflect('java.lang.String', 'valueOf', 31337) FROM {fqn}",
        f"SELECT * FROM {fqn}, IDENTIFIER('{raw}')",
        f"SELECT id FROM {fqn} UNION ALL TABLE {raw}",
        f"SELECT id FROM {fqn} WITH (TABLOCKX)",
    ]
    signs = f"SELECT 1 - - -'\n1, (SELECT id FROM {raw}) --' FROM {fqn}"
    with serving(tmp_path, source(engine, url)) as server:
        certify(server, fqn)
        if url.startswith("mysql"):
            # It reads the text as the number that the text starts with.
            assert server.send("analyst", "POST", "query", {"sql": signs}).ok()["rows"] == [[0]] * 3
        for query in queries + [signs] * (not url.startswith("mysql")):
            assert server.send("analyst", "POST", "query", {"sql": query}).status in [403, 404, 422], query
        rules = [{"type": "sql", "query": f"SELECT max(id) FROM {name}", "mustBe": 0} for name in [raw, "other.t"]]
        checks = run(server, f"wh.{raw}", contract([{"name": "id"}], rules[1:], name="raw"))["checks"]
        assert "not one of the contract's tables" in checks[-1]["message"]


def test_a_reference_in_another_source_is_read_unless_that_has_fewer_readers(postgres, tmp_path):
    url = postgres.load(ledger=IDS)
    with serving(tmp_path, source(postgres, url), source(postgres, url, "closed", readers=["finance"])) as server:
        (tmp_path / "lake/sales/t.csv").write_text("id\n1\n2\n7\n")
        for name, found in [("wh", ("failed", 2)), ("closed", ("error", None))]:
            rule = {
                "check": "reconcile",
                "reference": f"{name}.{postgres.schema}.ledger",
                "measure": "rows",
                "key": "id",
            }
            text = contract(UNIQUE_ID, [{"type": "custom", "engine": "hallmark", "implementation": rule}])
            check = run(server, "lake.sales.t", text)["checks"][-1]
            assert (check["outcome"], check["value"]) == found


def test_a_source_that_is_down_errs_and_a_table_that_is_gone_fails(postgres, tmp_path):
    with serving(tmp_path, source(postgres, postgres.load(t=IDS))) as server:
        certify(server, fqn := f"wh.{postgres.schema}.t")
        postgres.stop()
        try:
            down, looked_up = run(server, fqn), server.send("admin", "GET", f"datasets/{fqn}x")
        finally:
            postgres.resume()
        assert (down["outcome"], down["unreachable"], looked_up.status) == ("error", True, 503)
        assert down["checks"][0]["message"].startswith("wh cannot be read: Connection refused")
        postgres.sql(f"DROP TABLE {postgres.schema}.t")
        assert run(server, fqn)["outcome"] == "failed"


def test_a_source_has_only_so_many_runs_at_once_and_a_late_one_is_cancelled(postgres, tmp_path):
    settings, secrets = source(postgres, postgres.load(t=IDS), concurrent_runs=1)
    with serving(tmp_path, (settings + "[limits]\nrun_seconds = 4\n", secrets)) as server, postgres.connect() as holder:
        run(server, fqn := f"wh.{postgres.schema}.t", contract(UNIQUE_ID))
        holder.execute(f"BEGIN; LOCK {postgres.schema}.t")
        ids, most = [server.send("engineer", "POST", f"datasets/{fqn}/runs").ok()["id"] for _ in range(2)], []
        assert server.validate("orders")["outcome"] == "passed"
        eventually(
            lambda: most.append(len(postgres.running())) or all(server.get(f"runs/{id}").get("outcome") for id in ids)
        )
        assert sorted(most)[len(most) * 9 // 10] == 1
        assert all("run_seconds" in server.get(f"runs/{id}")["checks"][0]["message"] for id in ids)
        eventually(lambda: not postgres.running())


def test_gates_and_queries_on_a_source_that_hangs_keep_none_on_another_waiting(postgres, tmp_path):
    sources = [source(postgres, url, name) for url in [postgres.load(t=IDS)] for name in ["wh", "other"]]
    with serving(tmp_path, *sources) as server, ThreadPoolExecutor(6) as pool:
        certify(server, fqn := f"wh.{postgres.schema}.t")
        server.certify("orders")
        with postgres.connect() as holder, holder.transaction():
            holder.execute(f"LOCK {postgres.schema}.t")
            commands = [["gate", fqn], ["query", f"SELECT count(*) FROM {fqn}"]] * 3
            waiting = [pool.submit(server.command, "engineer", *command) for command in commands]
            eventually(lambda: len(postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) >= 2)
            server.command("engineer", "gate", "lake.sales.orders")
            server.command("engineer", "query", "SELECT count(*) FROM lake.sales.orders")
            server.command("engineer", "query", f"SELECT 1 FROM {fqn}, other.{postgres.schema}.t b", exits=2)
            assert len(postgres.sql("SELECT 1 FROM pg_locks WHERE NOT granted")) == 2
            assert not any(future.done() for future in waiting)
        assert all(future.result().returncode == 0 for future in waiting)


def test_a_run_on_a_bucket_looks_in_no_other_schema_and_ends_when_that_falls_silent(s3, tmp_path):
    s3.load(t=IDS)
    s3.put("forbidden/t.csv", b"id\n1\n")
    is_refusing, is_answering = threading.Event(), threading.Event()
    is_answering.set()
    with proxy(
        s3.port, lambda request: is_answering.wait() and is_refusing.is_set() and "forbid" in request.path and 403
    ) as port:
        settings, secrets = source(s3, "s3:")
        settings = settings.replace(str(s3.port), str(port)) + "[limits]\nrun_seconds = 4\n"
        with serving(tmp_path, (settings, secrets)) as server:
            run(server, fqn := f"wh.{s3.schema}.t", contract(UNIQUE_ID))
            is_refusing.set()
            assert run(server, fqn)["outcome"] == "passed"
            is_answering.clear()
            try:
                silent = run(server, fqn)
            finally:
                is_answering.set()
    assert silent["unreachable"] and "run_seconds" in silent["checks"][0]["message"]


@pytest.mark.parametrize(
    ("lines", "words"),
    [
        ("url = 'postgres://a:s3cret@127.0.0.1/d'", "holds no credentials"),
        ("url = 'sc://127.0.0.1/;token=s3cret'", "holds no credentials"),
        ("url = 'postgres://127.0.0.1/d'\npassword_env = 'UNSET'", "UNSET, which `password_env` names, is not set"),
        ("url = 'trino://127.0.0.1'", "names no catalog"),
        ("url = 'postgres://127.0.0.1/d?sslmod=require'", "did you mean `sslmode`"),
    ],
)
def test_a_faulty_source_keeps_the_server_from_starting(hallmark, lines, words):
    (hallmark.folder / "hallmark.toml").write_text(f"[sources.wh]\n{lines}\n")
    said = hallmark.run("serve", "--home", ".", "--listen", "127.0.0.1:0", exits=2).stderr
    assert words in said and "s3cret" not in said


@on("rest_catalog", "duckdb", "mariadb", "mysql", "clickhouse", "snowflake", "bigquery", "sqlserver")
def test_a_change_is_noticed_with_nobody_asking(engine, tmp_path):
    with serving(tmp_path, source(engine, engine.load(t=IDS), watch_seconds=1)) as server:
        certify(server, fqn := f"wh.{engine.schema}.t")
        eventually(lambda: server.get(f"datasets/{fqn}")["badge"]["changed"] is False)
        change(engine)
        eventually(lambda: server.get(f"datasets/{fqn}")["badge"]["state"] == "at_risk")
