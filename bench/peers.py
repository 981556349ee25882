"""Runs the benchmark's checks in DataFusion, Polars or Soda, and prints their counts as DuckDB does.

Usage: peers.py PEER SCRIPT CONTRACT. SCRIPT is DuckDB's: a view of each table's files, and then the queries.
"""

import json
import re
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path

Counts = dict[str, object]
VIEW = re.compile(r"CREATE VIEW (\w+) AS FROM '(.*?)';\n")


def queries(script: str) -> list[str]:
    """In SQL that both engines take. The number of duplicates is worked out afterwards."""
    text = re.sub(r"regexp_matches\((\w+), ('.*?')\)", r"(\1 ~ \2)", re.sub("--.*", "", VIEW.sub("", script)))
    text = re.sub(r"\(SELECT count\(\*\) FROM \w+\) - count\(\*\) AS duplicate_rows", "count(*) AS keys", text)
    text = text.replace("ANTI JOIN orders ON l_", "LEFT ANTI JOIN orders ON lineitem.l_").replace("= o_", "= orders.o_")
    return [query for query in text.split(";\n") if query.strip()]


def datafusion(script: str, _: dict) -> Iterator[Counts]:
    from datafusion import SessionContext

    context = SessionContext()
    for name, path in VIEW.findall(script):
        match Path(path).suffix:
            case ".parquet":
                context.register_parquet(name, path.removesuffix("*.parquet"))
            case ".csv":
                context.register_csv(name, path)
            case _:
                context.register_json(name, path, file_extension=".jsonl")
    return (context.sql(query).to_pylist()[0] for query in queries(script))


def polars(script: str, _: dict) -> Iterator[Counts]:
    import polars as pl

    def scan(path: str) -> pl.LazyFrame:
        if path.endswith(".parquet"):
            return pl.scan_parquet(path)
        return pl.scan_csv(path, try_parse_dates=True) if path.endswith(".csv") else pl.scan_ndjson(path)

    context = pl.SQLContext({name: scan(path) for name, path in VIEW.findall(script)})
    return (context.execute(query).collect(engine="streaming").row(0, named=True) for query in queries(script))


def soda_checks(table: str, column: dict) -> Iterator[dict]:
    """Each has the id of Hallmark's check as its name."""

    def invalid(rule: str, **options: object) -> dict:
        return {"invalid": {"name": f"{table}.{column['name']}.{rule}", "qualifier": rule, **options}}

    if column.get("required"):
        yield {"missing": {"name": f"{table}.{column['name']}.required"}}
    for rule, value in column.get("logicalTypeOptions", {}).items():
        option = {"minimum": "valid_min", "maximum": "valid_max", "maxLength": "valid_max_length"}.get(rule)
        yield invalid(rule, **{option: value}) if option else invalid(rule, valid_format={"name": rule, "regex": value})
    for rule in column.get("quality", []):
        yield invalid(rule["metric"], valid_values=rule["arguments"]["validValues"])
    for parent, key in (relationship["to"].split(".") for relationship in column.get("relationships", [])):
        yield invalid("relationship", valid_reference_data={"dataset": f"bench/bench/main/{parent}", "column": key})


def soda(script: str, contract: dict) -> Iterator[Counts]:
    import duckdb
    from soda_core.contracts import verify_contract_locally

    table = contract["schema"][0]
    name = table["name"]
    checks: list[dict] = [{"row_count": {"name": "rows"}}]
    columns = [{"name": one["name"], "checks": list(soda_checks(name, one))} for one in table["properties"]]
    if key := [column["name"] for column in table["properties"] if column.get("primaryKey")]:
        checks.append({"duplicate": {"name": f"{name}.{'+'.join(key)}.primaryKey", "columns": key}})
    for rule in (rule for rule in table.get("quality", []) if "query" in rule):
        checks.append({"failed_rows": {"name": rule["id"], "expression": rule["query"].split("WHERE")[1]}})
    with tempfile.TemporaryDirectory() as folder:
        with duckdb.connect(f"{folder}/bench.duckdb") as database:
            database.sql("".join(view[0] for view in VIEW.finditer(script)))
        source = {"type": "duckdb", "name": "bench", "connection": {"database": f"{folder}/bench.duckdb"}}
        rules = {"dataset": f"bench/bench/main/{name}", "columns": columns, "checks": checks}
        for file, content in [("source", source), ("contract", rules)]:
            Path(f"{folder}/{file}.yml").write_text(json.dumps(content))
        session = verify_contract_locally(f"{folder}/source.yml", contract_file_path=f"{folder}/contract.yml")
    assert not session.has_errors, session.get_errors_str()
    yield {one.check.name: one.threshold_value for one in session.contract_verification_results[0].check_results}


if __name__ == "__main__":
    peer = {"datafusion": datafusion, "polars": polars, "soda": soda}[sys.argv[1]]
    found = peer(Path(sys.argv[2]).read_text(), json.loads(Path(sys.argv[3]).read_text()))
    counts: dict = {name: count for row in found for name, count in row.items()}
    counts |= {"duplicate_rows": counts["row_count"] - counts["keys"]} if "keys" in counts else {}
    print(json.dumps(counts, default=str))
