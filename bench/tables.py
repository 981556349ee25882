"""The benchmark's tables, each in a folder that is made once."""

import shutil
import subprocess
import sys
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import duckdb
import pyarrow as pa
import pyarrow.parquet as pq
from onboard import name_of
from pyiceberg.catalog.sql import SqlCatalog

NAMES = ["lineitem", "orders"]
ROW_GROUP = 122_880


def once(make: Callable[..., None]) -> Callable[..., Path]:
    """Gives the folder that `make` fills. One that was left half made is made again."""

    @wraps(make)
    def made(tables: "Tables", *arguments: int) -> Path:
        folder = tables.data / "-".join([make.__name__, *map(str, arguments)])
        if not folder.exists():
            shutil.rmtree(draft := folder.with_suffix(".draft"), ignore_errors=True)
            draft.mkdir(parents=True)
            make(tables, draft, *arguments)
            draft.rename(folder)
        return folder

    return made


class Tables:
    def __init__(self, work: Path, data: Path) -> None:
        self.work, self.data = work, data

    @once
    def plain(self, folder: Path, scale: int) -> None:
        subprocess.run([sys.executable, self.work / "make-data.py", folder, str(scale)], check=True)

    @once
    def without_statistics(self, folder: Path) -> None:
        for name in NAMES:
            rows = pq.read_table(self.plain(1) / f"{name}.parquet")
            options = {"write_statistics": False, "store_decimal_as_integer": True, "row_group_size": ROW_GROUP}
            pq.write_table(rows, folder / f"{name}.parquet", **options)

    @once
    def shuffled(self, folder: Path) -> None:
        for name, key, order in [("lineitem", "l_orderkey", ", l_linenumber"), ("orders", "o_orderkey", "")]:
            source = self.plain(1) / f"{name}.parquet"
            rows = f"SELECT * REPLACE (md5({key}::TEXT) AS {key}) FROM '{source}' ORDER BY hash({key}{order})"
            duckdb.sql(f"COPY ({rows}) TO '{folder}/{name}.parquet' (COMPRESSION zstd)")

    @once
    def csv(self, folder: Path) -> None:
        for name in NAMES:
            duckdb.sql(f"COPY (FROM '{self.plain(1)}/{name}.parquet') TO '{folder}/{name}.csv'")

    @once
    def json_lines(self, folder: Path) -> None:
        for name in NAMES:
            duckdb.sql(f"COPY (FROM '{self.plain(1)}/{name}.parquet') TO '{folder}/{name}.jsonl' (FORMAT json)")

    @once
    def small_files(self, folder: Path) -> None:
        rows = pq.read_table(self.plain(1) / "lineitem.parquet")
        (folder / "lineitem").mkdir()
        size = -(-len(rows) // 10_000)
        for start in range(0, len(rows), size):
            path = folder / f"lineitem/{start:08}.parquet"
            pq.write_table(rows.slice(start, size), path, store_decimal_as_integer=True)
        shutil.copy(self.plain(1) / "orders.parquet", folder)

    @once
    def appended(self, folder: Path, scale: int) -> None:
        """`lineitem` is a folder of two files, and `b.parquet` has the last 1% of the rows."""
        source = self.plain(scale) / "lineitem.parquet"
        (folder / "lineitem").mkdir()
        first = pq.read_metadata(source).num_rows * 99 // 100
        for name, rows in [("a", f"LIMIT {first}"), ("b", f"OFFSET {first}")]:
            duckdb.sql(f"COPY (FROM '{source}' {rows}) TO '{folder}/lineitem/{name}.parquet'")
        shutil.copy(self.plain(scale) / "orders.parquet", folder)

    def iceberg(self) -> Path:
        """The files of scale 1, added to Iceberg tables. Their metadata names the folder, so it cannot be renamed."""
        shutil.rmtree(folder := self.data / "iceberg", ignore_errors=True)
        folder.mkdir(parents=True)
        catalog = SqlCatalog("bench", uri="sqlite:///:memory:", warehouse=f"file://{folder}")
        catalog.create_namespace("tpch")
        for name in NAMES:
            source = self.plain(1) / f"{name}.parquet"
            table = catalog.create_table(("tpch", name), pq.read_schema(source), f"file://{folder}/{name}")
            table.add_files([f"file://{source}"])
        return folder

    @once
    def small(self, folder: Path) -> None:
        first = f"FROM '{self.plain(1)}/lineitem.parquet' LIMIT 100"
        duckdb.sql(f"COPY ({first}) TO '{folder}/lineitem.parquet'")
        duckdb.sql(f"COPY (FROM '{self.plain(1)}/orders.parquet' LIMIT 100) TO '{folder}/orders.parquet'")

    @once
    def wide(self, folder: Path, columns: int, rows: int) -> None:
        """Written without statistics, so that every cell is read."""
        values = [pa.array((row * 7919 + shift) % 1000 for row in range(rows)) for shift in range(10)]
        table = pa.table({f"c{column}": values[column % 10] for column in range(columns)})
        pq.write_table(table, folder / "wide.parquet", write_statistics=False)

    @once
    def many_tables(self, folder: Path, count: int) -> None:
        for table in range(count):
            (folder / f"{name_of(table)}.csv").write_text(
                "id,amount\n" + "".join(f"{id},{id % 7}\n" for id in range(20))
            )

    @once
    def many_columns(self, folder: Path, count: int) -> None:
        lines = [["id", *(f"c{column}" for column in range(count))]]
        lines += [[str(row), *[str(row % 7)] * count] for row in range(20)]
        (folder / "t.csv").write_text("".join(",".join(line) + "\n" for line in lines))

    @once
    def many_keys(self, folder: Path, count: int) -> None:
        """JSON Lines in which each row has a key of its own."""
        (folder / "t.jsonl").write_text("".join(f'{{"id": {row}, "k{row}": 1}}\n' for row in range(count)))


if __name__ == "__main__":
    Tables(*map(Path, sys.argv[1:])).plain(1)
