"""Times the gate and a badge read, in turn, on certified Parquet tables that do not change."""

import json
import statistics
import sys
import tempfile
import time
from pathlib import Path

import duckdb
from serving import UNIQUE_ID, Server, serving

TURNS = 500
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


def main(binary: str, home: Path) -> None:
    for name, (files, rows) in SIZES.items():
        (folder := home / "lake/sales" / name).mkdir(parents=True)
        for file in range(files):
            duckdb.sql(f"COPY (FROM range({file * rows}, {(file + 1) * rows}) t(id)) TO '{folder}/part-{file}.parquet'")
    (home / "hallmark.toml").write_text("[sources.lake]\nurl = 'lake'\n")
    with serving(binary, home, ["engineer", "owner"]) as server:
        for name, (files, rows) in SIZES.items():
            certify(server, table := f"lake.sales.{name}")
            turns = [turn(server, table) for _ in range(TURNS)]
            gate, badge = (statistics.median(times) * 1000 for times in zip(*turns, strict=True))
            print(f"| {files * rows:,} | {files:,} | {gate:.1f} ms | {badge:.1f} ms | {gate / badge:.1f} |")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(sys.argv[1], Path(scratch))
