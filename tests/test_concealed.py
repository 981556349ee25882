"""Rows and values that an engine conceals from the account are never passed."""

import pyarrow as pa
import pytest
import yaml
from conftest import causes, contract, verdicts
from engines import on
from engines.databricks import GUARDED
from test_databases import UNIQUE, sql
from test_protocols import proxy

# The first row has the faults, and the grants in `engines/trino.py` conceal them.
STAFF = pa.table({"id": [1, 1, 2], "email": [None, "a@example.com", "b@example.com"], "salary": [10, 20, 30]})
EMAIL = {"name": "email", "logicalType": "string"}


def by(user, url):
    return url.replace("//", f"//{user}@")


def outcomes(report):
    return {id: outcome for id, (outcome, _) in verdicts(report).items()}


@on("postgres")
def test_rows_that_a_policy_would_hide_are_an_error(hallmark, engine):
    url, schema = engine.load(t=pa.table({"id": [1, 2, 2]})), engine.schema
    engine.sql(f"CREATE USER narrow PASSWORD 'p'; GRANT USAGE ON SCHEMA {schema} TO narrow")
    engine.sql(f"GRANT SELECT ON {schema}.t TO narrow; ALTER TABLE {schema}.t ENABLE ROW LEVEL SECURITY")
    engine.sql(f"CREATE POLICY few ON {schema}.t USING (id = 1)")
    assert "row-level security" in causes(
        hallmark.check(url.replace("hallmark@", "narrow:p@"), contract(UNIQUE), exits=2)
    )


@on("trino")
def test_a_row_filter_is_an_error_of_a_check_and_a_query_shows_what_it_leaves(hallmark, engine):
    url = engine.load(t=STAFF)
    assert verdicts(hallmark.check(url, contract(UNIQUE), exits=1))["t.id.unique"] == ("failed", 1)
    report = hallmark.check(by("filtered", url), contract(UNIQUE), exits=2)
    assert outcomes(report)["t.id.unique"] == "error" and "a row filter on `t`" in causes(report)
    ran = hallmark.run("query", "SELECT sum(salary) FROM t", "--data", by("filtered", url), exits=0)
    assert "50" in ran.stdout.split()


@on("trino")
@pytest.mark.parametrize("user", ["masked", "masked_and_narrow"])
def test_a_mask_is_an_error_of_just_the_checks_that_read_its_column(hallmark, engine, user):
    url = by(user, engine.load(t=STAFF))
    rules = [sql("SELECT count(*) FROM t WHERE email IS NULL", "counted"), sql("SELECT count(email) - 3 FROM t", "own")]
    rules += [sql("SELECT max(id) - 2 FROM t", "other"), sql("SELECT count(*) FROM t WHERE id > 2", "other_counted")]
    report = hallmark.check(url, contract([*UNIQUE, EMAIL | {"required": True, "unique": True}], rules), exits=1)
    assert {id: outcome for id, outcome in outcomes(report).items() if outcome != "passed"} == {
        "t.id.unique": "failed"
    } | dict.fromkeys(["t.email.required", "t.email.unique", "counted", "own"], "error")
    assert causes(report).count("`email` is masked for this account") == 4
    hallmark.check(url, contract([EMAIL]), exits=0)

    draft = hallmark.run("init", url, exits=0)
    names = [column["name"] for column in yaml.safe_load(draft.stdout)["schema"][0]["properties"]]
    assert "id" in names and "email" not in names and "`email` is masked" in draft.stdout + draft.stderr


@on("trino")
@pytest.mark.parametrize(("user", "cause"), [("filtered", "a row filter on `t`"), ("masked", "`t.email` is masked")])
def test_what_is_concealed_below_a_view_is_found_unless_the_view_reads_as_its_owner(hallmark, engine, user, cause):
    url, schema = by(user, engine.load(t=STAFF)), f"memory.{engine.schema}"
    for name in ["invoker", "definer"]:
        engine.sql(f"CREATE VIEW {schema}.{name} SECURITY {name} AS SELECT email AS address FROM {schema}.t")
    required = [{"name": "address", "required": True}]
    assert cause in causes(hallmark.check(url, contract(required, name="invoker"), exits=2))
    report = hallmark.check(url, contract(required, name="definer"), exits=1)
    assert verdicts(report)["definer.address.required"] == ("failed", 1)


@on("trino")
def test_a_gateway_that_does_not_tell_or_that_fails_is_an_error(hallmark, engine):
    def check(status, exits, *more):
        with proxy(engine.port, lambda request: status if "/v1/query/" in request.path else None) as port:
            return hallmark.check(url.replace(str(engine.port), str(port)), contract(UNIQUE), *more, exits=exits)

    url = engine.load(t=STAFF)
    assert "does not tell whether it filters rows" in causes(check(404, 2))
    assert check(404, 1, "--exempt")["exemption"] == "attested"
    for status in [410, 500, 503]:
        assert str(status) in causes(check(status, exits=2))


@on("trino")
def test_an_account_that_may_read_some_columns_has_those_measured_and_no_others_passed(hallmark, engine):
    engine.load()
    url, table = f"trino://narrow@127.0.0.1:{engine.port}/iceberg/{engine.schema}", f"iceberg.{engine.schema}.t"
    engine.sql(f"CREATE SCHEMA iceberg.{engine.schema}")
    engine.sql(f"CREATE TABLE {table} AS SELECT * FROM (VALUES (1, 10), (1, 20)) own (id, salary)")
    report = hallmark.check(url, contract(UNIQUE), exits=1)
    assert verdicts(report)["t.id.unique"] == ("failed", 1) and "pins no snapshot" in report["tables"][0]["notes"][0]
    assert engine.sql("SELECT 1 FROM system.runtime.queries WHERE query LIKE 'EXPLAIN%' AND state = 'FAILED'")
    text = contract([{"name": "salary", "required": True}], [sql("SELECT max(salary) FROM t")])
    report = hallmark.check(url, text, exits=1)
    assert [outcome for outcome, _ in verdicts(report).values()] == ["failed", "error", "error"]
    assert "no column `salary`" in causes(report) and "Access Denied" in causes(report)


@on("databricks")
@pytest.mark.parametrize("kinds", GUARDED)
def test_a_filter_or_a_mask_on_databricks_is_an_error_unless_the_account_is_attested_exempt(hallmark, engine, kinds):
    url = engine.load(t=STAFF, other=STAFF)
    engine.sql(f"CREATE VIEW {engine.schema}.above AS SELECT * FROM {engine.schema}.t")
    engine.guarded[engine.schema, "t"] = kinds
    try:
        for name in ["t", "above"]:
            assert "--exempt" in causes(hallmark.check(url, contract(UNIQUE, name=name), exits=2))
            assert hallmark.check(url, contract(UNIQUE, name=name), "--exempt", exits=1)["exemption"] == "attested"
        assert hallmark.check(url, contract(UNIQUE, name="other"), exits=1)["exemption"] == "engine"
    finally:
        engine.guarded.clear()
