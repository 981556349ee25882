"""What `--state` and the server keep of each data file, and keys that go to disk."""

import hashlib
import json
import os
import random
import resource
import shutil
import signal
import struct
import subprocess
import time

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import yaml
from conftest import BINARY, NOW, causes, contract, verdicts
from deltalake import DeltaTable, write_deltalake
from servers import UNIQUE_ID, Server

Z85 = "0123456789abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ.-:+=^!/*?&<>()[]{}@%$#"


def rules(most=7, name="t"):
    columns = [
        {"name": "id", "logicalType": "integer", "unique": True, "logicalTypeOptions": {"maximum": most}},
        {"name": "pin", "logicalType": "string", "classification": "pii", "logicalTypeOptions": {"pattern": "^x"}},
        {"name": "shop", "logicalType": "string", "logicalTypeOptions": {"maxLength": 1}},
        {"name": "note", "logicalType": "string", "required": True},
        {"name": "day", "logicalType": "date"},
    ]
    count = {"type": "sql", "query": "SELECT COUNT(*) FROM {object} WHERE id < 3 AND shop = 'a'", "mustBe": 0}
    return contract(
        columns, [count], [{"property": "latency", "element": f"{name}.day", "value": 1, "unit": "d"}], name
    )


def rows(chance, has_notes=False):
    ids = [chance.choice([None, *range(10)]) for _ in range(chance.randint(1, 9))]
    columns = {
        "id": pa.array(ids, pa.int64()),
        "pin": [f"secret-{id}" for id in ids],
        "shop": [chance.choice(["a", "bb"]) for _ in ids],
        "day": pa.array([chance.randint(20_400, 20_530) for _ in ids], pa.date32()),
    }
    return pa.table(
        columns | ({"note": pa.array([chance.choice([None, "n"]) for _ in ids], pa.string())} if has_notes else {})
    )


def inline_vector(deleted):
    """A deletion vector in the log itself: one 32-bit Roaring bitmap with one array container, in Z85."""
    data = struct.pack(f"<IQIIIHHI{len(deleted)}H", 1681511377, 1, 0, 12346, 1, 0, len(deleted) - 1, 16, *deleted)
    words = [word for (word,) in struct.iter_unpack(">I", data + bytes(-len(data) % 4))]
    text = "".join(Z85[word // 85**place % 85] for word in words for place in range(4, -1, -1))
    return {"storageType": "i", "pathOrInlineDv": text, "sizeInBytes": len(data), "cardinality": len(deleted)}


def delete_by_vector(table, chance):
    commits, live = sorted((table / "_delta_log").glob("*.json")), {}
    for action in (json.loads(line) for commit in commits for line in commit.read_text().splitlines()):
        live.pop(action.get("remove", {}).get("path"), None)
        live |= {action["add"]["path"]: action["add"]} if "add" in action else {}
    if live:
        old = chance.choice(sorted(live.items()))[1]
        count = pq.read_metadata(table / old["path"]).num_rows
        new = old | {"deletionVector": inline_vector(sorted(chance.sample(range(count), chance.randint(1, count))))}
        features = {"readerFeatures": ["deletionVectors"], "writerFeatures": ["deletionVectors"]}
        actions = [
            {"protocol": {"minReaderVersion": 3, "minWriterVersion": 7} | features},
            {"remove": old},
            {"add": new},
        ]
        (table / f"_delta_log/{len(commits):020}.json").write_text("\n".join(map(json.dumps, actions)))


def settled():
    """A file that has only just been written is not kept."""
    time.sleep(0.025)


@pytest.mark.parametrize("seed", range(3))
def test_after_random_commits_a_check_with_state_equals_a_full_one(hallmark, tmp_path, seed):
    chance, table, most = random.Random(f"{os.environ.get('HALLMARK_SEED')} {seed}"), tmp_path / "t", 7

    def replace():
        shutil.rmtree(table, ignore_errors=True)
        write_deltalake(table, rows(chance), partition_by=chance.choice([None, ["shop"]]))

    def append(has_notes=False):
        write_deltalake(table, rows(chance, has_notes), mode="append", schema_mode="merge")

    changes = [append, append, append, lambda: append(has_notes=True), lambda: DeltaTable(table).optimize.compact()]
    changes += [lambda: DeltaTable(table).delete(f"id = {chance.randrange(10)}")]
    changes += [lambda: DeltaTable(table).update({"id": "id + 1"}, predicate="id > 6")]
    for _ in range(2):
        # delta-rs writes no deletion vectors, so they come last.
        for change in [replace, *chance.sample(changes, len(changes)), *[lambda: delete_by_vector(table, chance)] * 3]:
            change()
            settled()
            most = chance.choice([most, most, chance.randrange(9)])
            full = hallmark.check(table, rules(most), "--now", NOW)
            assert hallmark.check(table, rules(most), "--now", NOW, "--state", "state") == full
            assert full["tables"][0]["rows"] is not None, causes(full)
            kept = b"".join(path.read_bytes() for path in (tmp_path / "state/c.files-1").iterdir())
            assert kept and b"secret" not in kept


RELATED = contract(
    [
        {"name": "id", "logicalType": "integer", "unique": True, "relationships": [{"to": "parent.id"}]},
        {"name": "code", "logicalType": "string", "unique": True, "required": True},
        {"name": "shop", "logicalType": "integer", "relationships": [{"to": "parent.id"}]},
    ]
)


def write_part(path, rows):
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".parquet":
            schema = pa.schema({"id": pa.int64(), "code": pa.string(), "shop": pa.int64()})
            pq.write_table(pa.Table.from_pylist(rows, schema), path, compression="none", row_group_size=3)
        case ".csv":
            lines = [",".join("" if cell is None else str(cell) for cell in row.values()) for row in rows]
            path.write_text("\n".join(["id,code,shop", *lines, ""]))
        case ".jsonl":
            path.write_text("".join(json.dumps(row) + "\n" for row in rows))


def part(ids):
    return [{"id": id, "code": id and f"c{id}", "shop": id and 100 + id % 7} for id in ids]


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
@pytest.mark.parametrize("fault_share", [0, 0.15])
def test_keys_and_relationships_with_state_equal_those_of_a_full_check(hallmark, tmp_path, suffix, fault_share):
    chance = random.Random(f"{os.environ.get('HALLMARK_SEED')} {suffix} {fault_share}")
    fresh, names = {"t": iter(range(100, 999)), "parent": iter(range(100, 999))}, iter(range(999))

    def ids(table, count):
        faulty = [None, chance.randrange(100, 130), chance.randrange(100, 999)]
        return [chance.choice(faulty) if chance.random() < fault_share else next(fresh[table]) for _ in range(count)]

    def append(table):
        count = chance.randint(1, 6) * (1 if table == "t" else 8)
        write_part(tmp_path / f"lake/{table}/{chance.randrange(99):02}-{next(names)}{suffix}", part(ids(table, count)))

    def some_file(table):
        return chance.choice(sorted((tmp_path / "lake" / table).iterdir()))

    def delete(table):
        some_file(table).unlink()

    def rewrite(table):
        write_part(some_file(table), part(ids(table, 4)))

    for table in ["t", "parent"] * 4:
        append(table)
    changes = [(append, "t")] * 8 + [(change, table) for change in [append, delete, rewrite] for table in fresh]
    for change, table in [(append, "t"), *chance.sample(changes, len(changes))]:
        change(table)
        settled()
        full = hallmark.check("lake", RELATED, "--now", NOW)
        assert not causes(full)
        assert hallmark.check("lake", RELATED, "--now", NOW, "--state", "state") == full


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
@pytest.mark.parametrize("table", ["t", "parent"])
def test_a_rewritten_file_that_keeps_its_size_and_time_does_not_pass_on_old_state(hallmark, tmp_path, suffix, table):
    for name in ["t", "parent"]:
        write_part(tmp_path / f"lake/{name}/a{suffix}", part(range(100, 120)))
        write_part(tmp_path / f"lake/{name}/b{suffix}", part([120]))
    settled()
    hallmark.check("lake", RELATED, "--state", "state", exits=0)
    before = (path := tmp_path / f"lake/{table}/b{suffix}").stat()
    write_part(path, part([119]))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    settled()
    hallmark.check("lake", RELATED, "--state", "state", exits=1)


@pytest.mark.parametrize("suffix", [".parquet", ".csv", ".jsonl"])
def test_an_append_adds_to_the_saved_duplicates_and_orphans(hallmark, tmp_path, suffix):
    """The saved counts are raised by 1,000 here, so a full search would show."""
    write_part(tmp_path / f"lake/parent/a{suffix}", part(range(100, 400)))
    write_part(tmp_path / f"lake/t/a{suffix}", part([*range(100, 400), 100, 900]))
    settled()
    hallmark.check("lake", RELATED, "--state", "state", exits=1)
    [kept] = tmp_path.glob("state/c.files-1/*.keys")
    raised = kept.read_bytes()[65:].replace(b'"count":1,', b'"count":1001,')
    kept.write_bytes(hashlib.sha256(raised).hexdigest().encode() + b"\n" + raised)
    write_part(tmp_path / f"lake/t/b{suffix}", part([101, 901]))
    settled()
    found = verdicts(hallmark.check("lake", RELATED, "--state", "state"))
    assert [found[f"t.id.{rule}"] for rule in ["unique", "relationship"]] == [("failed", 1002)] * 2


@pytest.mark.parametrize(
    "damage", [lambda kept: kept[:-9], lambda kept: b"", lambda kept: kept.replace(b'{"Count":[0', b'{"Count":[1', 1)]
)
def test_damaged_state_is_dropped_with_a_notice_and_made_again(hallmark, tmp_path, damage):
    write_deltalake(tmp_path / "t", rows(random.Random(1), has_notes=True))
    settled()
    check = ["t", rules(most=9), "--now", NOW, "--state", "state"]
    whole = hallmark.check(*check)
    for kept in (tmp_path / "state/c.files-1").iterdir():
        kept.write_bytes(damage(kept.read_bytes()))
    report = hallmark.check(*check)
    assert report["checks"] == whole["checks"] and "is damaged" in report["tables"][0]["notes"][0]
    assert hallmark.check(*check) == whole


def test_state_does_not_vouch_for_a_column_that_no_run_has_read(hallmark, tmp_path):
    pq.write_table(pa.table({"id": [1, 2], "v": [3, 4]}), path := tmp_path / "t.parquet", use_dictionary=False)
    start = pq.read_metadata(path).row_group(0).column(1).data_page_offset
    with path.open("r+b") as file:
        file.seek(start)
        file.write(b"\xff" * 16)
    settled()
    columns = [{"name": name, "required": True} for name in ["id", "v"]]
    hallmark.check(path, contract(columns[:1]), "--state", "state", exits=0)
    assert "corrupt" in causes(hallmark.check(path, contract(columns), "--state", "state", exits=2))


def test_state_has_nothing_of_a_masked_column_by_way_of_its_reference(hallmark, tmp_path):
    for name in ["t", "ledger"]:
        pq.write_table(pa.table({"pay": [7654321]}), tmp_path / f"{name}.parquet")
    settled()
    check = {"check": "reconcile", "reference": "ledger", "measure": "sum", "column": "pay"}
    rule = {"type": "custom", "engine": "hallmark", "implementation": check}
    hallmark.check(".", contract([{"name": "pay", "classification": "pii"}], [rule]), "--state", "state", exits=0)
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("state/c.files-1/*"))
    assert kept and b"7654321" not in kept


@pytest.mark.parametrize(
    "parts",
    [
        ["day,amount\n2020-02-01,1.234\n", 'day,amount\n01/02/2020,"1.234,5"\n', 'day,amount\n25/01/2020,"2,5"\n'],
        ["day,amount\n01/02/2020,1\n", "day,amount\n01/25/2020,2\n\n", "amount,note\n2,\xe9\n"],
    ],
)
def test_a_new_csv_file_that_changes_how_the_others_are_read_is_seen_with_state(hallmark, tmp_path, parts):
    (tmp_path / "t").mkdir()
    day = {"name": "day", "logicalType": "date", "unique": True, "logicalTypeOptions": {"minimum": "2020-01-15"}}
    text = contract([day, {"name": "amount", "logicalType": "number", "logicalTypeOptions": {"maximum": 5}}])
    for number, content in enumerate(parts):
        (tmp_path / f"t/{number}.csv").write_text(content, "cp1252")
        settled()
        full = hallmark.check("t", text, "--now", NOW)
        assert [hallmark.check("t", text, "--now", NOW, "--state", "state") for _ in range(2)] == [full, full]


@pytest.mark.parametrize("masked", ["t", "parent"])
def test_state_has_no_duplicate_or_orphan_of_a_masked_key(hallmark, tmp_path, masked):
    pq.write_table(pa.table({"pin": [7654321, 7654321]}), tmp_path / "t.parquet")
    pq.write_table(pa.table({"pin": [1]}), tmp_path / "parent.parquet")
    settled()
    described = yaml.safe_load(contract([{"name": "pin", "unique": True, "relationships": [{"to": "parent.pin"}]}]))
    described["schema"].append({"name": "parent", "properties": [{"name": "pin"}]})
    next(table for table in described["schema"] if table["name"] == masked)["properties"][0]["classification"] = "pii"
    hallmark.check(".", yaml.safe_dump(described), "--state", "state", exits=1)
    kept = b"".join(path.read_bytes() for path in tmp_path.glob("state/c.files-1/*"))
    assert kept and b"7654321" not in kept


@pytest.mark.parametrize("amount", ["2", '"1,5"', '"cut off'])
def test_state_loses_the_values_of_a_column_once_it_is_masked(hallmark, tmp_path, amount):
    def kept(pin):
        settled()
        columns = [{"name": "pin"} | pin, {"name": "amount", "logicalType": "number"}]
        hallmark.check("t", contract(columns), "--state", "state")
        return b"".join(path.read_bytes() for path in tmp_path.glob("state/c.files-1/*"))

    (tmp_path / "t").mkdir()
    (tmp_path / "t/1.csv").write_text("pin,amount\nsecret,1\nsecret,1\n")
    assert b"secret" in kept({"logicalType": "string", "unique": True, "logicalTypeOptions": {"pattern": "^x"}})
    (tmp_path / "t/2.csv").write_text(f"pin,amount\nx,{amount}\n")
    assert b"secret" not in kept({"classification": "pii"})


def test_parents_whose_files_look_alike_are_told_apart(hallmark, tmp_path):
    for name in "ab":
        (tmp_path / name).mkdir()
    script = "for f in t.csv a/0.csv; do printf 'id\\n1\\n2\\n' > $f; done; printf 'id\\n1\\n3\\n' > b/0.csv"
    subprocess.run(["sh", "-c", script], cwd=tmp_path, check=True)
    settled()

    def check(parents, exits):
        column = {"name": "id", "logicalType": "integer", "relationships": [{"to": f"{to}.id"} for to in parents]}
        hallmark.check(".", contract([column]), "--state", "state", exits=exits)

    for parents, exits in [("ba", 1), ("ba", 1), ("a", 0), ("b", 1), ("a", 0)]:
        check(parents, exits)
    (tmp_path / "a").rename(tmp_path / "old")
    (tmp_path / "b").rename(tmp_path / "a")
    check("a", 1)


@pytest.mark.parametrize("suffix", [".csv", ".jsonl"])
def test_a_run_with_state_has_the_notes_of_a_full_one(hallmark, tmp_path, suffix):
    write_part(tmp_path / f"t/1{suffix}", [{"id": id, "code": "c" * 900, "shop": 1} for id in range(6000)])
    text = contract([{"name": "id", "logicalType": "integer", "unique": True}, {"name": "code", "required": True}])
    settled()
    hallmark.check("t", text, "--state", "state", exits=0)
    late = "id,code,shop\n" + "".join(f"-{id},{'c' * 900},1\n" for id in range(1, 5000)) + "7000,é,1\n"
    (tmp_path / f"t/2{suffix}").write_text(late if suffix == ".csv" else '{"code": "c"}\n', "cp1252")
    settled()
    full = hallmark.check("t", text, "--now", NOW)
    assert full["tables"][0]["notes"]
    assert [hallmark.check("t", text, "--now", NOW, "--state", "state") for _ in range(3)] == [full] * 3


def test_the_server_keeps_state_for_its_runs_and_replays_and_no_masked_cell(tmp_path):
    def files_kept():
        assert not any(b"secret" in path.read_bytes() for path in tmp_path.glob("files-1/*/*"))
        [kept] = (path for path in tmp_path.glob("files-1/*/*") if not path.suffix)
        return len(json.loads(kept.read_text().splitlines()[1])["files"])

    with Server(tmp_path) as server:
        for seed in range(2):
            write_deltalake(tmp_path / "lake/sales/orders", rows(random.Random(seed), True), mode="append")
        settled()
        server.put_contract("lake.sales.orders", rules(name="orders"))
        for command in ["run", "replay"]:
            shutil.rmtree(tmp_path / "files-1", ignore_errors=True)
            server.send(
                "engineer", "POST", f"datasets/lake.sales.orders/{command.replace('run', 'runs?wait=true')}", {}
            ).ok()
            assert files_kept() == 2


def test_keys_go_to_disk_just_past_their_limit_where_a_full_disk_is_an_error_that_leaves_nothing(tmp_path):
    def fill_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (4, 4))

    (tmp_path / "c.yaml").write_text(contract([{"name": "id", "unique": True}]))
    (spill := tmp_path / "spill").mkdir()
    command = [BINARY, "check", "c.yaml", "--data", "t.parquet", "--limit", "keys_mib=1"]
    for more, start, exits in [(0, fill_disk, 0), (1, None, 0), (1, fill_disk, 2)]:
        pq.write_table(pa.table({"id": range((1 << 17) + more)}), tmp_path / "t.parquet")
        environment = os.environ | {"TMPDIR": str(spill)}
        ran = subprocess.run(command, cwd=tmp_path, env=environment, preexec_fn=start, capture_output=True, text=True)
        assert (ran.returncode, list(spill.iterdir())) == (exits, [])
    assert "keys_mib" in ran.stderr and str(spill) in ran.stderr


@pytest.mark.parametrize("seed", range(3))
def test_with_stray_keys_in_every_row_group_state_gives_the_duplicates_of_a_full_check(hallmark, tmp_path, seed):
    chance, text, used = random.Random(f"{os.environ.get('HALLMARK_SEED')} {seed}"), contract(UNIQUE_ID), [0]
    for number in range(6):
        ids = [used[0] + step * 9_000 for step in range(1, 61 if number == 0 else 7)]
        used[0] = ids[-1]
        ids = [chance.choice([id] * 4 + [None, -id, id + 10**12, chance.choice(used), 1 << 62]) for id in ids]
        used += filter(None, ids)
        write_part(tmp_path / f"t/{number}.parquet", [{"id": id} for id in ids])
        settled()
        full = hallmark.check("t", text, "--now", NOW)
        assert hallmark.check("t", text, "--now", NOW, "--state", "state") == full
    [kept] = tmp_path.glob("state/c.files-1/*.keys")
    [search] = json.loads(kept.read_bytes()[65:]).values()
    assert len(search["searched"]["zone_maps"]) == 6


def test_the_columns_of_an_unchanged_json_file_come_from_the_state(hallmark, tmp_path):
    """A column is added to the saved ones here, so a read of the file would show."""
    write_part(tmp_path / "t.jsonl", part([1]))
    settled()

    def columns():
        report = hallmark.check("t.jsonl", contract(UNIQUE_ID), "--state", "state")
        return [column["name"] for column in report["tables"][0]["columns"]]

    assert columns() == ["id", "code", "shop"]
    [kept] = tmp_path.glob("state/c.files-1/*.columns")
    added = kept.read_bytes()[65:].replace(b'"shop"]', b'"shop","added"]')
    kept.write_bytes(hashlib.sha256(added).hexdigest().encode() + b"\n" + added)
    assert columns() == ["id", "code", "shop", "added"]
    write_part(tmp_path / "t.jsonl", part([2]))
    assert columns() == ["id", "code", "shop"]
