"""With state, a check of a database counts only in the partitions that have changed."""

import hashlib
import json
import os
import random

import pytest
from conftest import NOW, causes, contract, verdicts
from engines import on

PARTS = 6


def rules(most=7):
    columns = [
        {"name": "id", "logicalType": "integer", "unique": True},
        {"name": "v", "logicalType": "integer", "required": True, "logicalTypeOptions": {"maximum": most}},
        {"name": "w", "logicalType": "integer", "logicalTypeOptions": {"minimum": 2}},
    ]
    return contract(columns, [{"metric": "rowCount", "mustBeGreaterThan": 1}])


class Table:
    def __init__(self, engine):
        self.engine, self.url, self.is_postgres = engine, engine.load(), hasattr(engine, "connect")
        self.name = f"{engine.schema}.t"
        self.create()

    def create(self):
        self.sql("DROP TABLE IF EXISTS {t}")
        if not self.is_postgres:
            columns = "part Int32, id Int32, v Nullable(Int32), w Nullable(Int32)"
            return self.sql(f"CREATE TABLE {{t}} ({columns}) ENGINE = MergeTree PARTITION BY part ORDER BY ()")
        self.sql("CREATE TABLE {t} (part int, id int, v int, w int) PARTITION BY LIST (part)")
        self.sql("CREATE TABLE {t}_0 PARTITION OF {t} DEFAULT")
        for part in range(1, PARTS):
            self.sql(f"CREATE TABLE {{t}}_{part} PARTITION OF {{t}} FOR VALUES IN ({part})")

    def sql(self, text):
        self.engine.sql(text.replace("{t}", self.name))

    def append(self, rows):
        self.sql(f"INSERT INTO {{t}} VALUES {', '.join(map(str, rows))}".replace("None", "NULL"))

    def update(self, part):
        change = "UPDATE {t} SET v = 9 - v" if self.is_postgres else "ALTER TABLE {t} UPDATE v = 9 - v"
        self.sql(f"{change} WHERE part = {part}" + ("" if self.is_postgres else " SETTINGS mutations_sync = 2"))

    def delete(self, part):
        self.sql(f"DELETE FROM {{t}} WHERE part = {part} AND v > 4")

    def empty(self, part):
        self.sql(f"TRUNCATE {{t}}_{part}" if self.is_postgres else f"ALTER TABLE {{t}} DROP PARTITION {part}")

    def compact(self, _):
        self.sql("VACUUM FULL {t}" if self.is_postgres else "OPTIMIZE TABLE {t} FINAL")

    def swap_columns(self, _):
        for old, new in ["vx", "wv", "xw"]:
            self.sql(f"ALTER TABLE {{t}} RENAME COLUMN {old} TO {new}")


def without_samples(report):
    """A database gives any of the failing rows."""
    return report["tables"], [(check["id"], check["outcome"], check["value"]) for check in report["checks"]]


@on("postgres", "clickhouse")
@pytest.mark.parametrize("seed", range(2))
def test_after_random_writes_a_check_with_state_equals_a_full_one(hallmark, engine, seed):
    chance, table, most = random.Random(f"{os.environ.get('HALLMARK_SEED')} {seed}"), Table(engine), 7

    def append(part):
        values = [None, *range(10)]
        table.append((part, chance.randrange(99), chance.choice(values), chance.choice(values)) for _ in range(4))

    def replace(_):
        table.create()
        for part in range(PARTS):
            append(part)

    changes = [append, table.update, table.delete] * 2 + [table.empty, table.compact, table.swap_columns, replace]
    for change in [replace, *chance.sample(changes, len(changes))]:
        change(chance.randrange(PARTS))
        most = chance.choice([most, most, chance.randrange(9)])
        full = hallmark.check(table.url, rules(most), "--now", NOW)
        assert not causes(full)
        again = hallmark.check(table.url, rules(most), "--now", NOW, "--state", "state")
        assert without_samples(again) == without_samples(full)


@on("postgres", "clickhouse")
def test_only_a_changed_partition_is_counted_again(hallmark, engine, tmp_path):
    """Each saved count is raised by 100 here, so the total shows how many partitions were not counted again."""
    table = Table(engine)
    table.append((part, part, 1, 2) for part in range(PARTS))
    hallmark.check(table.url, rules(), "--state", "state", exits=0)
    [kept] = tmp_path.glob("state/c.files-1/*.partitions")
    state = json.loads(kept.read_bytes()[65:])
    for counts in next(iter(state.values()))["partitions"].values():
        counts[:] = [count + 100 for count in counts]
    raised = json.dumps(state).encode()
    kept.write_bytes(hashlib.sha256(raised).hexdigest().encode() + b"\n" + raised)
    table.append([(2, 50, None, 2)])
    found = verdicts(hallmark.check(table.url, rules(), "--state", "state"))
    assert found["t.v.required"] == ("failed", 100 * (PARTS - 1) + 1)
