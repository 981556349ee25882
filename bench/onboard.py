"""Times a server's survey of many tables, as Parquet files in a folder or in a schema of a PostgreSQL database."""

import argparse
import json
import os
import subprocess
import tempfile
import time
from pathlib import Path

import duckdb
from serving import serving

TABLES_IN_A_SCHEMA = 50
# Ten columns, with a key, a relationship, an email address, a code, a list of values, amounts and times.
ROWS = """
    SELECT n AS id, (n * 7 + {number}) % {rows} AS {parent}_id, 'p' || n || '@example.com' AS contact,
        'ORD-' || (n * 13 + {number}) AS code,
        CASE n % 3 WHEN 0 THEN 'new' WHEN 1 THEN 'paid' ELSE 'sent' END AS status,
        md5(n::text) || ' and so on' AS note, n % 17 AS quantity, (n * 31 % 9973) / 100.0 AS amount,
        n % 2 = 0 AS is_gift, now() - (n % 100) * INTERVAL '1 day' AS created_at
    FROM generate_series(0, {rows} - 1) numbers(n)"""


def name_of(number: int) -> str:
    """Files whose names differ only in their digits would be taken for the parts of one table."""
    return "".join("ghijklmnop"[int(digit)] for digit in f"{number:04}")


def make_source(options: argparse.Namespace, home: Path) -> str:
    """Returns the source's settings."""
    for number in range(options.tables):
        schema, first = f"s{number // TABLES_IN_A_SCHEMA}", number - number % TABLES_IN_A_SCHEMA
        query = ROWS.format(number=number, rows=options.rows, parent=name_of(first))
        if options.postgres:
            create = f"CREATE SCHEMA IF NOT EXISTS {schema}; CREATE TABLE {schema}.{name_of(number)} AS {query}"
            subprocess.run(["psql", "-q", options.postgres, "-c", create], check=True, capture_output=True)
        else:
            (home / "lake" / schema).mkdir(parents=True, exist_ok=True)
            duckdb.sql(f"COPY ({query}) TO '{home}/lake/{schema}/{name_of(number)}.parquet'")
    return f"url = '{options.postgres}'\npassword_env = 'PGPASSWORD'\n" if options.postgres else "url = 'lake'\n"


def main(options: argparse.Namespace, home: Path) -> None:
    (home / "hallmark.toml").write_text("[sources.lake]\n" + make_source(options, home))
    with serving(options.binary, home, ["engineer"]) as server:
        environment = os.environ | {
            "HALLMARK_URL": f"http://{server.address}",
            "HALLMARK_TOKEN": server.tokens["engineer"],
        }
        started = time.monotonic()
        answer = subprocess.check_output([options.binary, "onboard", "lake", "--format", "json"], env=environment)
        seconds, findings = time.monotonic() - started, [row["survey"] for row in json.loads(answer)["items"]]
        peak = Path(f"/proc/{server.pid}/status").read_text().split("VmHWM:")[1].split()[0]
    whole = [one for one in findings if one["key"] == ["id"] and one["sensitive"] and one["state"] == "drafted"]
    related = sum(bool(one["relationships"]) for one in findings)
    print(f"{len(whole)} of {options.tables} tables drafted, {related} with a relationship, in {seconds:.1f} s")
    print(f"The server's peak memory was {int(peak) >> 10} MiB")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--binary", required=True)
    parser.add_argument("--tables", type=int, default=1000)
    parser.add_argument("--rows", type=int, default=10_000)
    parser.add_argument("--postgres", metavar="URL", help="an empty database, whose password is in PGPASSWORD")
    with tempfile.TemporaryDirectory() as folder:
        main(parser.parse_args(), Path(folder))
