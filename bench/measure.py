"""Times Hallmark and its peers as whole processes, in turn, and prints the rows of docs/concepts/performance.md."""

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
from slow_bucket import slow_bucket
from tables import NAMES, Tables


@dataclass
class Timed:
    seconds: float
    mib: float
    output: str

    def __str__(self) -> str:
        return f"{self.seconds * 1000:,.0f} ms, {self.mib:,.0f} MiB"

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


def views(files: dict) -> str:
    return "".join(f"CREATE VIEW {name} AS FROM '{path}';\n" for name, path in files.items())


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

    def check(self, contract: dict, data: Path | str, *more: object) -> Callable[[], Timed]:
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

    def peer(self, name: str, script: str, contract: dict) -> Callable[[], Timed]:
        (sql := self.scratch / "fused.sql").write_text(script)
        (rules := self.scratch / "contract.json").write_text(json.dumps(contract))
        if name == "duckdb":
            return partial(run, self.duckdb, "-no-init", "-jsonlines", "-f", sql)
        python = self.options.tools / "soda4/bin/python" if name == "soda" else sys.executable
        return partial(run, python, Path(__file__).with_name("peers.py"), name, sql, rules)

    def compare(self, title: str, ours: Callable[[], Timed], peers: list[Callable[[], Timed]], ids: dict) -> None:
        """`ids` has the id of Hallmark's check for each count that must agree, by the count's name in the SQL."""
        timed, *others = self.in_turn(ours, *peers)
        values = timed.values()
        for other in others:
            lines = [line for line in other.output.splitlines() if line.startswith("{")]
            counts = {ids.get(name, name): count for line in lines for name, count in json.loads(line).items()}
            assert all(int(counts[id]) == values[id] for id in ids.values()), other.output
        cells = [f"{other}: {timed.seconds / other.seconds:.2f}" for other in others]
        print(f"| {title} | {timed} | {' | '.join(cells)} |", flush=True)

    def against_peers(self, title: str, data: Path, contract: dict | None = None) -> None:
        files = {name: next(data.glob(f"{name}.*"), data / name / "*.parquet") for name in NAMES}
        script, contract = views(files) + (self.options.work / "fused.sql").read_text(), contract or self.contract()
        peers = [self.peer(name, script, contract) for name in self.options.peers]
        self.compare(title, self.check(contract, data), peers, COUNTS)

    def plain(self) -> None:
        self.against_peers("Scale 1", self.tables.plain(1))

    def unaided(self) -> None:
        self.against_peers("Without statistics", self.tables.without_statistics())

    def shuffled(self) -> None:
        contract = self.contract()
        for table in contract["schema"]:
            table["properties"][0]["logicalType"] = "string"
        self.against_peers("Shuffled, with text keys and zstd", self.tables.shuffled(), contract)

    def csv(self) -> None:
        self.against_peers("CSV", self.tables.csv())

    def jsonl(self) -> None:
        self.against_peers("JSON Lines", self.tables.json_lines())

    def files(self) -> None:
        self.against_peers("10,000 Parquet files", self.tables.small_files())

    def columns(self) -> None:
        table, contract = self.tables.wide(500, 200_000), self.wide_contract(500)
        tests = {"required": "IS NULL", "minimum": "< 0", "maximum": "> 998"}
        rules = [(f"c{column}", rule, test) for column in range(500) for rule, test in tests.items()]
        counts = ", ".join(f"count(CASE WHEN {name} {test} THEN 1 END) AS {name}_{rule}" for name, rule, test in rules)
        script = views({"wide": table / "wide.parquet"}) + f"SELECT {counts} FROM wide;\n"
        peers = [self.peer(name, script, contract) for name in self.options.peers]
        ids = {f"{name}_{rule}": f"wide.{name}.{rule}" for name, rule, _ in rules}
        self.compare("500 columns, 200,000 rows", self.check(contract, table), peers, ids)

    def bucket(self) -> None:
        """The extension with which DuckDB reads S3 is packaged only for an earlier version."""
        keys = {"AWS_ACCESS_KEY_ID": "sample", "AWS_SECRET_ACCESS_KEY": "sample", "AWS_REGION": "us-east-1"}
        with slow_bucket(self.tables.plain(1), 0.03) as host:
            os.environ.update(keys, AWS_ENDPOINT_URL=f"http://{host}")
            script = f"LOAD httpfs; SET s3_endpoint = '{host}'; SET s3_use_ssl = false; SET s3_url_style = 'path';\n"
            script += views({name: f"s3://lake/{name}.parquet" for name in NAMES})
            (sql := self.scratch / "bucket.sql").write_text(script + (self.options.work / "fused.sql").read_text())
            duckdb = self.options.tools / "duckdb-extension-httpfs/bin/duckdb"
            # conda-forge builds the extension itself, so it lacks the signature of DuckDB's makers.
            peer = partial(run, duckdb, "-unsigned", "-no-init", "-jsonlines", "-f", sql)
            self.compare("In a bucket, 30 ms away", self.check(self.contract(), "s3://lake"), [peer], COUNTS)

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
    rows = ["plain", "unaided", "shuffled", "csv", "jsonl", "files", "columns", "bucket", "iceberg", "scale"]
    rows += ["append", "append10", "small", "wide", "growth"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", nargs="*", help=f"any of {', '.join(rows)}; all by default")
    parser.add_argument("--turns", type=int, default=3)
    parser.add_argument("--peers", type=lambda names: names.split(","), default="duckdb,datafusion,polars,soda")
    for name in ["--binary", "--work", "--data", "--tools"]:
        parser.add_argument(name, type=lambda path: Path(path).resolve(), required=True)
    options = parser.parse_args()
    if unknown := set(options.rows) - set(rows):
        parser.error(f"there is no row {unknown.pop()}")
    if not (options.work / "fused.sql").exists():
        parser.error(f"{options.work} has no fused.sql; HALLMARK_BENCH names the folder that has the benchmark's work")
    os.environ.update(DO_NOT_TRACK="1", SODA_CORE_TELEMETRY_ENABLED="false", AWS_EC2_METADATA_DISABLED="true")
    with tempfile.TemporaryDirectory() as scratch:
        for row in options.rows or rows:
            getattr(Bench(options, Path(scratch)), row)()


if __name__ == "__main__":
    main()
