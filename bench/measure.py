"""Times Hallmark and DuckDB as whole processes, in turn, and prints the rows of docs/concepts/performance.md."""

import argparse
import json
import os
import shutil
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from importlib.metadata import distribution
from pathlib import Path

import yaml
from counts import COUNTS
from tables import NAMES, Tables


@dataclass
class Timed:
    seconds: float
    mib: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms | {self.mib:,.0f} MiB"

    def values(self) -> dict[str, object]:
        report = json.loads(self.output)
        assert report["outcome"] != "error", self.output
        return {check["id"]: check["value"] for check in report["checks"]}


def run(*command: object) -> Timed:
    """A small program starts the command, since a process inherits its parent's peak memory."""
    starter = "import os,sys,time;t=time.perf_counter();p=os.posix_spawn(sys.argv[1],sys.argv[1:],os.environ);"
    starter += "u=os.wait4(p,0)[2];print(time.perf_counter()-t,u.ru_maxrss,file=sys.stderr)"
    ran = subprocess.run([sys.executable, "-S", "-c", starter, *map(str, command)], capture_output=True, text=True)
    seconds, peak = map(float, ran.stderr.split()[-2:])
    assert ran.stdout, ran.stderr
    return Timed(seconds, peak / (1 << 20 if sys.platform == "darwin" else 1 << 10), ran.stdout)


class Bench:
    def __init__(self, options: argparse.Namespace, scratch: Path) -> None:
        self.options, self.scratch, self.tables = options, scratch, Tables(options.work, options.data)
        self.duckdb = distribution("duckdb-cli").locate_file("duckdb_cli/duckdb")

    def in_turn(self, *works: Callable[[], Timed]) -> list[Timed]:
        """The median time and the highest peak of each, after a turn that warms the page cache."""
        turns = [[work() for work in works] for _ in range(self.options.turns + 1)][1:]
        median = statistics.median
        return [
            Timed(median(t.seconds for t in timings), max(t.mib for t in timings), timings[0].output)
            for timings in zip(*turns, strict=True)
        ]

    def contract(self) -> dict:
        return yaml.safe_load((self.options.work / "lineitem.odcs.yaml").read_text())

    def wide_contract(self, columns: int) -> dict:
        rules = {"logicalType": "integer", "required": True, "logicalTypeOptions": {"minimum": 0, "maximum": 998}}
        table = {"name": "wide", "properties": [{"name": f"c{column}"} | rules for column in range(columns)]}
        return json.loads(json.dumps(self.contract() | {"schema": [table], "slaProperties": []}))

    def check(self, contract: dict, data: Path, *more: object) -> Callable[[], Timed]:
        handle, path = tempfile.mkstemp(".yaml", dir=self.scratch)
        with os.fdopen(handle, "w") as file:
            yaml.safe_dump(contract, file)
        return lambda: run(
            self.options.binary,
            "check",
            path,
            "--data",
            data,
            "--format",
            "json",
            "--limit",
            "explain_seconds=0",
            *more,
        )

    def against_duckdb(self, title: str, data: Path, contract: dict | None = None) -> None:
        files = {name: next(data.glob(f"{name}.*"), data / name / "*.parquet") for name in NAMES}
        views = "".join(f"CREATE VIEW {name} AS FROM '{path}';\n" for name, path in files.items())
        (script := self.scratch / "fused.sql").write_text(views + (self.options.work / "fused.sql").read_text())
        peer = [self.duckdb, "-no-init", "-jsonlines", "-f", script]
        ours, other = self.in_turn(self.check(contract or self.contract(), data), lambda: run(*peer))
        counts = {name: count for line in other.output.splitlines() for name, count in json.loads(line).items()}
        assert {name: ours.values()[check] for name, check in COUNTS.items()} == {name: counts[name] for name in COUNTS}
        print(f"| {title} | {ours} | {other} | {ours.seconds / other.seconds:.2f} |")

    def plain(self) -> None:
        self.against_duckdb("Scale 1", self.tables.plain(1))

    def unaided(self) -> None:
        self.against_duckdb("Without statistics", self.tables.without_statistics())

    def shuffled(self) -> None:
        contract = self.contract()
        for table in contract["schema"]:
            table["properties"][0]["logicalType"] = "string"
        self.against_duckdb("Shuffled, with text keys and zstd", self.tables.shuffled(), contract)

    def csv(self) -> None:
        self.against_duckdb("CSV", self.tables.csv())

    def jsonl(self) -> None:
        self.against_duckdb("JSON Lines", self.tables.json_lines())

    def files(self) -> None:
        self.against_duckdb("10,000 Parquet files", self.tables.small_files())

    def columns(self) -> None:
        table, names = self.tables.wide(500, 200_000), [f"c{column}" for column in range(500)]
        tests = {"required": "IS NULL", "minimum": "< 0", "maximum": "> 998"}
        counts = [f'count_if({name} {test}) AS "wide.{name}.{rule}"' for name in names for rule, test in tests.items()]
        (script := self.scratch / "wide.sql").write_text(f"SELECT {', '.join(counts)} FROM '{table}/wide.parquet';")
        peer = [self.duckdb, "-no-init", "-jsonlines", "-f", script]
        ours, other = self.in_turn(self.check(self.wide_contract(500), table), lambda: run(*peer))
        assert {id: int(count) for id, count in json.loads(other.output).items()}.items() <= ours.values().items()
        print(f"| 500 columns of 200,000 rows | {ours} | {other} | {ours.seconds / other.seconds:.2f} |")

    def iceberg(self) -> None:
        sources = [self.tables.iceberg(), self.tables.plain(1)]
        ours, other = self.in_turn(*(self.check(self.contract(), data) for data in sources))
        assert all(ours.values()[check] == other.values()[check] for check in COUNTS.values())
        print(f"| Iceberg | {ours} | {ours.seconds / other.seconds:.2f} of the same files as Parquet ({other}) |")

    def scale(self) -> None:
        one, ten = self.in_turn(*(self.check(self.contract(), self.tables.plain(scale)) for scale in (1, 10)))
        assert ten.values()
        print(f"| Scale 10 | {ten} | {ten.seconds / one.seconds:.1f} times scale 1 ({one}) |")

    def append(self, scale: int = 1) -> None:
        contract, table, state = self.contract(), self.tables.appended(scale), self.scratch / "state"
        check, added = self.check(contract, table, "--state", state), table / "lineitem/b.parquet"

        def again() -> Timed:
            shutil.rmtree(state, ignore_errors=True)
            hidden = added.rename(added.with_name("_hidden"))
            try:
                check()
            finally:
                hidden.rename(added)
            return check()

        incremental, full = self.in_turn(again, self.check(contract, table))
        assert all(value == full.values()[id] for id, value in incremental.values().items() if "latency" not in id)
        share = incremental.seconds / full.seconds
        print(f"| After a 1% append, at scale {scale} | {incremental} | {share:.2f} of a full check ({full}) |")

    def append10(self) -> None:
        self.append(10)

    def small(self) -> None:
        [timed] = self.in_turn(self.check(self.contract(), self.tables.small()))
        assert timed.values()
        print(f"| 100 rows | {timed} |")

    def wide(self) -> None:
        for columns, rows in [(250, 100_000), (1000, 25_000), (1000, 100_000), (4000, 100_000)]:
            [timed] = self.in_turn(self.check(self.wide_contract(columns), self.tables.wide(columns, rows)))
            assert timed.values()["wide.c0.maximum"] == rows // 1000
            per_cell = timed.seconds * 1e9 / columns / rows
            print(f"| {columns:,} columns of {rows:,} rows | {timed} | {per_cell:.1f} ns a cell |")

    def growth(self) -> None:
        for shape, usual in [
            (self.tables.many_tables, 100),
            (self.tables.many_columns, 2000),
            (self.tables.many_keys, 1000),
        ]:
            commands = [self.commands(shape(size)) for size in (usual, usual * 10)]
            for name in commands[0]:
                one, ten = self.in_turn(*(partial(run, self.options.binary, *each[name]) for each in commands))
                title = f"`{name}`, {usual:,} {shape.__name__.removeprefix('many_')}"
                print(f"| {title} | {one} | {ten} | {ten.seconds / one.seconds:.1f} |")

    def commands(self, data: Path) -> dict[str, list[object]]:
        (draft := self.scratch / f"{data.name}.yaml").write_text(run(self.options.binary, "init", data).output)
        commands: dict[str, list[object]] = {"init": ["init", data], "check": ["check", draft, "--data", data]}
        for table in data.glob("t.*"):
            commands["diff"] = ["diff", table, table, "--key", "id"]
        return commands


def main() -> None:
    rows = ["plain", "unaided", "shuffled", "csv", "jsonl", "files", "columns", "iceberg", "scale"]
    rows += ["append", "append10", "small", "wide", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; all by default")
    parser.add_argument("--turns", type=int, default=7)
    for name in ["--binary", "--work", "--data"]:
        parser.add_argument(name, type=lambda path: Path(path).resolve(), required=True)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}")
    if not (options.work / "fused.sql").exists():
        parser.error(f"{options.work} has no fused.sql; HALLMARK_BENCH names the folder that has the benchmark's work")
    with tempfile.TemporaryDirectory() as scratch:
        for row in options.rows or rows:
            getattr(Bench(options, Path(scratch)), row)()


if __name__ == "__main__":
    main()
