"""Delta tables that delta-rs wrote."""

import json
import os
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from conftest import NOW, causes, contract, verdicts
from deltalake import DeltaTable, write_deltalake

UNIQUE = contract([{"name": "id", "logicalType": "integer", "unique": True}])
FRESH = contract([{"name": "id"}], sla=[{"property": "latency", "value": 2, "unit": "d"}])


def date_commits(table, days):
    for commit, day in zip(sorted((table / "_delta_log").glob("*.json")), days, strict=True):
        moment = datetime(2026, 3, day, tzinfo=UTC).timestamp()
        os.utime(commit, (moment, moment))


@pytest.fixture
def table(tmp_path):
    """Version 0 is good, 1 repeats a key, and 2 is good again. They are of the 1st, 3rd and 5th."""
    path = tmp_path / "t"
    for mode, ids in [("error", [1, 2]), ("append", [2]), ("overwrite", [1, 2, 3, 4])]:
        write_deltalake(path, pa.table({"id": ids}), mode=mode)
    date_commits(path, [1, 3, 5])
    return path


@pytest.mark.parametrize(
    ("options", "version", "rows", "exits"),
    [
        ([], 2, 4, 0),
        (["--at-version", 0], 0, 2, 0),
        (["--at-version", 1], 1, 3, 1),
        (["--as-of", "2026-03-02T23:59:59Z"], 0, 2, 0),
        (["--as-of", "2026-03-03T00:00:00Z"], 1, 3, 1),
    ],
)
def test_a_check_reads_the_version_that_it_is_asked_for(hallmark, table, options, version, rows, exits):
    found = hallmark.check(table, UNIQUE, *options, exits=exits)["tables"][0]
    assert (found["version"], found["rows"]) == (version, rows)


def test_one_query_reads_several_versions(hallmark, table):
    counts = [f"(SELECT COUNT(*) FROM t {at})" for at in ["VERSION AS OF 0", "TIMESTAMP AS OF '2026-03-04'", ""]]
    ran = hallmark.run("query", f"SELECT {counts[0]} a, {counts[1]} b, {counts[2]} c", "--data", ".", "--format", "csv")
    assert ran.stdout == "a,b,c\n2,3,4\n", ran.stderr


def test_a_time_or_version_that_the_table_never_had_is_an_error(hallmark, table):
    assert "2026-03-01" in causes(hallmark.check(table, UNIQUE, "--as-of", "2026-02-01", exits=2))
    assert "version 9" in causes(hallmark.check(table, UNIQUE, "--at-version", 9, exits=2))


def test_a_vacuumed_version_is_an_error_even_if_only_its_rows_are_counted(hallmark, table):
    DeltaTable(table).vacuum(retention_hours=0, enforce_retention_duration=False, dry_run=False)
    counted = contract([{"name": "id"}], [{"metric": "rowCount", "mustBeGreaterThan": 0}])
    assert "vacuum" in causes(hallmark.check(table, counted, "--at-version", 1, exits=2)).lower()
    hallmark.check(table, counted, exits=0)


def test_an_unknown_reader_feature_is_named(hallmark, table):
    features = {"readerFeatures": ["fromTheFuture"], "writerFeatures": ["fromTheFuture"]}
    protocol = {"minReaderVersion": 3, "minWriterVersion": 7} | features
    (table / "_delta_log" / f"{3:020}.json").write_text(json.dumps({"protocol": protocol}))
    assert "fromTheFuture" in causes(hallmark.check(table, UNIQUE, exits=2))


def test_a_cut_commit_or_a_cut_data_file_is_an_error(hallmark, table):
    for path in [table / "_delta_log" / f"{2:020}.json", table / DeltaTable(table).file_uris()[0]]:
        whole = path.read_bytes()
        path.write_bytes(whole[:-20])
        hallmark.check(table, UNIQUE, exits=2)
        path.write_bytes(whole)


def test_a_checkpoint_stands_in_for_the_commits_before_it(hallmark, table):
    DeltaTable(table).create_checkpoint()
    for version in (0, 1):
        (table / "_delta_log" / f"{version:020}.json").unlink()
    assert hallmark.check(table, UNIQUE, exits=0)["tables"][0]["rows"] == 4


def test_housekeeping_does_not_make_a_table_fresh(hallmark, table):
    write_deltalake(table, pa.table({"id": [5]}), mode="append")
    DeltaTable(table).optimize.compact()
    DeltaTable(table).alter.set_table_properties({"delta.appendOnly": "true"})
    date_commits(table, [1, 3, 5, 6, 9, 10])
    assert verdicts(hallmark.check(table, FRESH, "--now", NOW))["t.latency"] == ("failed", 4.5 * 86400)


def test_a_table_is_not_fresh_once_its_last_write_has_left_the_log(hallmark, table):
    write_deltalake(table, pa.table({"id": [5]}), mode="append")
    DeltaTable(table).optimize.compact()
    DeltaTable(table).create_checkpoint()
    for version in range(4):
        (table / "_delta_log" / f"{version:020}.json").unlink()
    assert "no record" in causes(hallmark.check(table, FRESH, exits=2))
    date_commits(table, [1])
    assert verdicts(hallmark.check(table, FRESH, "--now", NOW))["t.latency"][0] == "failed"


def test_a_clone_does_not_make_a_table_fresh(hallmark, table):
    write_deltalake(table, pa.table({"id": [5]}), mode="overwrite")
    hallmark.check(table, FRESH, exits=0)
    commit = table / "_delta_log" / f"{3:020}.json"
    commit.write_text(commit.read_text().replace('"WRITE"', '"CLONE"'))
    assert "no record" in causes(hallmark.check(table, FRESH, exits=2))
