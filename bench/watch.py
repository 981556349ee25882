"""Measures the CPU that a server takes to watch a folder of unchanged tables, and how soon it notices a bad load."""

import argparse
import os
import tempfile
import time
from pathlib import Path

from serving import UNIQUE_ID, serving

TABLES_IN_A_SCHEMA = 100


def cpu_seconds(pid: int) -> float:
    """The user and system time of a process and of its children that have ended. It needs Linux."""
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return sum(map(int, fields[11:15])) / os.sysconf("SC_CLK_TCK")


def main(options: argparse.Namespace, home: Path) -> None:
    tables = [(f"s{number // TABLES_IN_A_SCHEMA}", f"t{number}") for number in range(options.tables)]
    for schema, table in tables:
        (home / "lake" / schema).mkdir(parents=True, exist_ok=True)
        (home / "lake" / schema / f"{table}.csv").write_text("id\n1\n2\n")
    (home / "hallmark.toml").write_text("[sources.lake]\nurl = 'lake'\n")
    with serving(options.binary, home, ["engineer"]) as server:
        paths = [f"/api/v1/datasets/lake.{schema}.{table}" for schema, table in tables]
        for path in paths:
            server.call("engineer", "PUT", f"{path}/contract", UNIQUE_ID)
        time.sleep(options.seconds / 2)
        before = cpu_seconds(server.pid)
        time.sleep(options.seconds)
        share = (cpu_seconds(server.pid) - before) / options.seconds
        (home / "lake" / tables[0][0] / f"{tables[0][1]}.csv").write_text("id\n1\n1\n")
        written = time.monotonic()
        while not server.call("engineer", "GET", paths[0])["latest_run"]:
            time.sleep(0.5)
        print(f"| {options.tables:,} | {share:.1%} | {time.monotonic() - written:.0f} s |")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary")
    parser.add_argument("--tables", type=int, default=10_000)
    parser.add_argument("--seconds", type=int, default=120, help="how long the CPU is measured")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
