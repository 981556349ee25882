"""Times the same checks of a Polars frame in Hallmark, in pandera and in Polars, in turn in one process."""

import statistics
import time
from collections.abc import Callable
from datetime import date

import hallmark
import pandera.polars as pandera
import polars as pl
from pandera.errors import SchemaErrors

TURNS = 7
STATUSES = ["open", "paid", "shipped", "returned"]
PATTERN = "^[A-Z]{2}-[0-9]+$"
CONTRACT = f"""
apiVersion: v3.2.0
kind: DataContract
id: orders
version: 1.0.0
status: active
schema:
  - name: orders
    properties:
      - {{name: id, logicalType: integer, required: true, unique: true}}
      - {{name: quantity, logicalType: integer, required: true, logicalTypeOptions: {{minimum: 1, maximum: 50}}}}
      - {{name: amount, logicalType: number, required: true, logicalTypeOptions: {{minimum: 0}}}}
      - {{name: day, logicalType: date, required: true, logicalTypeOptions: {{minimum: "2020-01-01"}}}}
      - {{name: code, logicalType: string, required: true, logicalTypeOptions: {{pattern: "{PATTERN}", maxLength: 12}}}}
      - name: status
        logicalType: string
        required: true
        quality: [{{metric: invalidValues, arguments: {{validValues: {STATUSES}}}, mustBe: 0}}]
"""
SCHEMA = pandera.DataFrameSchema(
    {
        "id": pandera.Column(pl.Int64, unique=True),
        "quantity": pandera.Column(pl.Int64, pandera.Check.in_range(1, 50)),
        "amount": pandera.Column(pl.Float64, pandera.Check.ge(0)),
        "day": pandera.Column(pl.Date, pandera.Check.ge(date(2020, 1, 1))),
        "code": pandera.Column(pl.String, [pandera.Check.str_matches(PATTERN), pandera.Check.str_length(0, 12)]),
        "status": pandera.Column(pl.String, pandera.Check.isin(STATUSES)),
    }
)


def orders(rows: int) -> pl.DataFrame:
    """Valid rows, in no order."""
    id = pl.col("id")
    return pl.select(id=pl.int_range(rows).shuffle(1)).with_columns(
        quantity=id % 50 + 1,
        amount=id % 9973 / 7,
        day=(id % 2000 + 18300).cast(pl.Int32).cast(pl.Date),
        code="AB-" + (id % 100_000).cast(pl.String),
        status=(id % 4).replace_strict(dict(enumerate(STATUSES))),
    )


def in_hallmark(frame: pl.DataFrame) -> bool:
    return hallmark.check(CONTRACT, frame).passed


def in_pandera(frame: pl.DataFrame) -> bool:
    try:
        SCHEMA.validate(frame, lazy=True)
    except SchemaErrors:
        return False
    return True


def in_polars(frame: pl.DataFrame) -> bool:
    """One lazy query, which counts the rows that break each rule."""
    counts = frame.lazy().select(
        pl.all().null_count(),
        repeated=pl.len() - pl.col("id").n_unique(),
        few=(pl.col("quantity") < 1).sum(),
        many=(pl.col("quantity") > 50).sum(),
        negative=(pl.col("amount") < 0).sum(),
        early=(pl.col("day") < date(2020, 1, 1)).sum(),
        malformed=(~pl.col("code").str.contains(PATTERN)).sum(),
        long=(pl.col("code").str.len_chars() > 12).sum(),
        unlisted=(~pl.col("status").is_in(STATUSES)).sum(),
    )
    return not any(counts.collect().row(0))


WAYS = [in_hallmark, in_pandera, in_polars]


def seconds(way: Callable[[pl.DataFrame], bool], frame: pl.DataFrame) -> float:
    started = time.perf_counter()
    assert way(frame)
    return time.perf_counter() - started


def main() -> None:
    faults = {"id": 1, "quantity": 51, "amount": -1.0, "day": date(2019, 1, 1), "code": "ab-1", "status": "lost"}
    for column, value in [*faults.items(), *((column, None) for column in faults)]:
        bad = orders(100).with_columns(pl.when(pl.col("id") == 0).then(pl.lit(value)).otherwise(column).alias(column))
        assert not any(way(bad.cast(orders(1).schema)) for way in WAYS), f"one of them passes {column} = {value}"
    print("| Rows | Hallmark | pandera | Polars | Ratio to pandera | Ratio to Polars |\n|---|---|---|---|---|---|")
    for rows in [100_000, 1_000_000, 10_000_000]:
        frame = orders(rows)
        turns = [[seconds(way, frame) for way in WAYS] for _ in range(TURNS + 1)][1:]
        ours, *others = (statistics.median(times) for times in zip(*turns, strict=True))
        cells = [f"{took * 1000:,.0f} ms" for took in [ours, *others]] + [f"{ours / took:.2f}" for took in others]
        print(f"| {rows:,} | {' | '.join(cells)} |")


if __name__ == "__main__":
    main()
