"""SQL rules that only count rows, which the shared pass answers without the engine."""

import os
import random
from datetime import UTC, date, datetime
from decimal import Decimal

import pyarrow as pa
import pyarrow.csv
import pyarrow.parquet as pq
import pytest
from conftest import contract

# Each column's type, its cells, and the literals that it is compared with.
COLUMNS = {
    "i": ("integer", [-1, 0, 1, 2, 2**40], ["0", "1", "-1", "1.5"]),
    "j": ("integer", [0, 1, 3], ["1", "2"]),
    "d": ("number", [Decimal(text) for text in ["-0.10", "0.00", "0.10", "1.00"]], ["0", "0.1", "-0.10", "1", "0.099"]),
    "s": ("string", ["a", "A", "ab", "é", "a%", "a\nb", "NA"], ["'a'", "'A'", "'é'", "'b'"]),
    "day": ("date", [date(1969, 12, 31), date(2026, 3, 10)], ["'2026-03-10'", "DATE '1970-01-01'"]),
    "b": ("boolean", [True, False], ["true", "false"]),
}
PROPERTIES = [{"name": name, "logicalType": kind} for name, (kind, *_) in COLUMNS.items()]


def condition(chance, depth):
    name, no = chance.choice(list(COLUMNS)), chance.choice(["", "NOT "])
    first, second = (chance.choice(COLUMNS[name][2]) for _ in range(2))
    operator = chance.choice(["<", "<=", "=", "<>", "!=", ">=", ">"])
    if depth and chance.random() < 0.6:
        return f"{no}({condition(chance, depth - 1)} {chance.choice(['AND', 'OR'])} {condition(chance, depth - 1)})"
    return chance.choice(
        [
            f"{name} {operator} {first}",
            f'{first} {operator} t."{name.upper()}"',
            f"{name} {no}BETWEEN {first} AND {second}",
            f"{name} {no}IN ({first}, {second})",
            f"{name} IS {no}NULL",
            f"i {operator} {chance.choice('jd')}",
            f"s {no}LIKE '{chance.choice(['a%', '_', '%b', 'a_b'])}'",
            f"{no}b",
        ]
    )


def answers(hallmark, data, queries, *options, properties=PROPERTIES):
    quality = [{"id": f"q{n}", "type": "sql", "query": query, "mustBe": 0} for n, query in enumerate(queries)]
    report = hallmark.check(data, contract(properties, quality), *options)
    return [check["value"] for check in report["checks"] if check["kind"] == "sql"]


@pytest.mark.parametrize("data", ["t.parquet", "t.csv"])
def test_a_count_is_what_the_engine_gives_and_needs_no_engine(hallmark, tmp_path, data):
    chance = random.Random(os.environ.get("HALLMARK_SEED", "1"))
    cells = {name: [chance.choice([None, *spec[1]]) for _ in range(200)] for name, spec in COLUMNS.items()}
    table = pa.table({"n": range(200)} | cells)
    pq.write_table(table, tmp_path / "t.parquet")
    pyarrow.csv.write_csv(table, tmp_path / "t.csv")
    with (tmp_path / "t.csv").open("a") as file:
        file.write("200,many,1,lots,a,someday,perhaps\n")
    conditions = [condition(chance, 2) for _ in range(120)]
    by_engine = answers(hallmark, data, [f"SELECT COUNT(*) + 0 FROM t WHERE {where}" for where in conditions])
    counts = [f"SELECT COUNT(*) FROM t WHERE {where}" for where in conditions]
    # With no time, the engine answers nothing.
    by_pass = answers(hallmark, data, [*counts, "SELECT COUNT(*) + 0 FROM t"], "--limit", "query_seconds=0")
    assert None not in by_engine and by_pass.pop() is None
    assert dict(zip(conditions, by_pass, strict=True)) == dict(zip(conditions, by_engine, strict=True))


def test_what_is_more_than_a_plain_count_is_left_to_the_engine(hallmark, tmp_path):
    (tmp_path / "t.csv").write_text(f"i,d,at\n1,NaN,{datetime.now(UTC):%FT%T}\n1,2,\n,-1,\n")
    properties = [PROPERTIES[0], PROPERTIES[2], {"name": "at", "logicalType": "timestamp"}]
    expected = {
        "COUNT(i) FROM t": 2,
        "COUNT(*) FILTER (WHERE i = 1) FROM t": 2,
        "COUNT(*) FROM t WHERE i = 1 GROUP BY i": 2,
        "COUNT(*) FROM t HAVING COUNT(*) > 9": None,
        "COUNT(*) FROM t LIMIT 0": None,
        "COUNT(*) FROM t, t AS u": 9,
        "COUNT(*) FROM t JOIN t AS u ON t.i = u.i": 4,
        "COUNT(*) FROM t AS u (d, i, at) WHERE i = 2": 1,
        "COUNT(*) FROM t WHERE d > 1": 2,
        "COUNT(*) FROM t WHERE i IN (2, NULL) OR at > '2020-01-01'": 1,
        "COUNT(*) FROM t WHERE missing = 1": None,
    }
    found = answers(hallmark, "t.csv", [f"SELECT {query}" for query in expected], properties=properties)
    assert dict(zip(expected, found, strict=True)) == expected
