"""Times the gate and a badge read, in turn, on certified tables that do not change."""

import json
import os
import statistics
import sys
import tempfile
import time
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from deltalake import write_deltalake
from serving import UNIQUE_ID, Server, serving

sys.path.insert(0, str(Path(__file__).parent.parent / "tests"))
from engines import Postgres

TURNS = 200
# Files and rows in each file.
SIZES = {"small": (1, 100), "long": (1, 10_000_000), "split": (1000, 100)}


def certify(server: Server, table: str) -> None:
    server.call("engineer", "PUT", f"/api/v1/datasets/{table}/contract", UNIQUE_ID)
    server.call("engineer", "POST", f"/api/v1/datasets/{table}/runs?wait=true")
    request = json.dumps({"table_fqn": table, "status": "pending_review"})
    decision = {"cert_id": server.call("engineer", "POST", "/api/v1/certifications", request)["cert_id"]}
    server.call("owner", "POST", "/api/v1/certifications/approve", json.dumps(decision | {"action": "approve"}))


def turn(server: Server, table: str) -> tuple[float, float]:
    started = time.perf_counter()
    assert server.call("engineer", "POST", "/api/v1/gate", json.dumps({"tables": [table]}))["passed"]
    between = time.perf_counter()
    server.call("engineer", "GET", f"/badges/{table}.json")
    return between - started, time.perf_counter() - between


def make_tables(home: Path, postgres: Postgres) -> dict[str, str]:
    """Gives each table's FQN, by its description."""
    tables = {}
    for name, (files, rows) in SIZES.items():
        (folder := home / "lake/sales" / name).mkdir(parents=True)
        for file in range(files):
            pq.write_table(pa.table({"id": range(file * rows, (file + 1) * rows)}), folder / f"part-{file}.parquet")
        tables[f"Parquet | {files * rows:,} | {files:,}"] = f"lake.sales.{name}"
    for name, rows in [("small", 100), ("long", 10_000_000)]:
        write_deltalake(home / f"lake/delta/{name}", pa.table({"id": range(rows)}))
        tables[f"Delta | {rows:,} | 1"] = f"lake.delta.{name}"
    for name, rows in [("small", 100), ("long", 3_000_000)]:
        postgres.sql(f"CREATE TABLE {name} AS SELECT generate_series(1, {rows}) AS id")
        tables[f"PostgreSQL | {rows:,} |"] = f"wh.public.{name}"
    source = f"[sources.wh]\nurl = '{postgres.address}/postgres'\npassword_env = 'PGPASSWORD'\n"
    (home / "hallmark.toml").write_text(f"[sources.lake]\nurl = 'lake'\n{source}")
    return tables


def main(binary: str, home: Path, postgres: Postgres) -> None:
    tables = make_tables(home, postgres)
    os.environ.update(postgres.environment)
    with serving(binary, home, ["engineer", "owner"]) as server:
        for title, table in tables.items():
            certify(server, table)
            turns = [turn(server, table) for _ in range(TURNS)]
            gate, badge = (statistics.median(times) * 1000 for times in zip(*turns, strict=True))
            print(f"| {title} | {gate:.1f} ms | {badge:.1f} ms | {gate / badge:.1f} |", flush=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch, Postgres() as database:
        main(sys.argv[1], Path(scratch), database)
