"""PostgreSQL as the store: moving into it, backing it up, and being without it."""

import json
import os
import random
import shutil
import subprocess
from datetime import UTC, datetime

import pytest
from conftest import ROOT
from engines.postgres import PASSWORD
from servers import Server, eventually
from verifier import verify_bundle, verify_extension

VERIFY = ["audit", "verify", "--home", "."]
SERVE = ["serve", "--home", ".", "--listen", "127.0.0.1:0"]
MOVE = ["store", "move", "--home", "."]


@pytest.fixture
def hallmark(hallmark):
    hallmark.environment["STORE_PASSWORD"] = PASSWORD
    return hallmark


def name_store(folder, postgres):
    path = folder / "hallmark.toml"
    lines = path.read_text().splitlines(keepends=True) if path.exists() else []
    path.write_text(postgres.store() + "".join(line for line in lines if not line.startswith("store")))


def test_every_story_of_the_lifecycle_holds_on_postgresql(postgres):
    environment = os.environ | postgres.environment | {"HALLMARK_TEST_STORE": f"{postgres.address}/postgres"}
    command = ["cargo", "test", "--locked", "--test", "lifecycle", "--", "--test-threads", "3"]
    # These two take minutes there.
    command += [] if "TRINO_PREFIX" in os.environ else ["--skip", "model::", "--skip", "with_500_tables"]
    ran = subprocess.run(command, cwd=ROOT, env=environment, capture_output=True, text=True)
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert len(postgres.sql("SELECT 1 FROM pg_namespace WHERE nspname LIKE 'story%'")) > 50


def test_a_home_is_moved_with_its_log_and_goes_on(hallmark, postgres, tmp_path):
    with Server(tmp_path, STORE_PASSWORD=PASSWORD) as server:
        server.certify("orders")
        request = {"table_fqn": "elsewhere.sales.Å", "status": "certified", "notes": "\ufdd00 é \U0001f600"}
        server.send("owner", "POST", "certifications", request).ok()
        paths = ["changes", "certifications", "accounts", "datasets/lake.sales.orders/runs"]
        before, key, kept = [server.get(path) for path in paths], server.text("log/key"), server.text("log/checkpoint")
        assert "first name the store" in hallmark.run(*MOVE, exits=2).stderr
        name_store(tmp_path, postgres)
        hallmark.run(*MOVE, exits=2)
    assert "hallmark store move" in hallmark.run(*SERVE, exits=2).stderr
    assert f"{kept.split()[1]} entries" in hallmark.run(*MOVE, exits=0).stdout
    (tmp_path / "hallmark.db.moved").unlink()
    with server:
        assert [server.get(path) for path in paths] == before
        verify_bundle(server.get("datasets/lake.sales.orders/certificate"), key.strip(), datetime.now(UTC))
        server.certify("refunds")
        verify_extension(kept, server.get(f"log/proofs/consistency?from={kept.split()[1]}"), key.strip())
    hallmark.run(*VERIFY, exits=0)
    assert not (tmp_path / "hallmark.db").exists()


@pytest.mark.parametrize("home", sorted((ROOT / "tests/data/homes").glob("*/")), ids=lambda path: path.name)
def test_what_each_release_stored_is_moved_whole(hallmark, postgres, tmp_path, home):
    shutil.copytree(home, tmp_path, dirs_exist_ok=True)
    name_store(tmp_path, postgres)
    hallmark.run(*MOVE, exits=0)
    hallmark.run(*VERIFY, exits=0)
    [[entries]] = postgres.sql(f"SELECT count(*) FROM {postgres.schema}.log")
    assert entries >= len(json.loads((home / "changes.json").read_text())["items"]) > 0


@pytest.mark.parametrize(
    "dump", sorted((ROOT / "tests/data/homes").glob("*/postgres.sql")), ids=lambda path: path.parent.name
)
def test_what_each_release_stored_in_postgresql_opens_whole_and_goes_on(hallmark, postgres, tmp_path, dump):
    shutil.copytree(dump.parent, tmp_path, dirs_exist_ok=True, ignore=shutil.ignore_patterns("hallmark.db"))
    name_store(tmp_path, postgres)
    postgres.sql(f"SET search_path = {postgres.schema}; {dump.read_text()}")
    hallmark.run(*VERIFY, exits=0)
    stored = json.loads((dump.parent / "changes.json").read_text())["items"]
    certificate = json.loads((dump.parent / "bundle.json").read_text())["envelope"]
    server = Server(
        tmp_path, (tmp_path / "hallmark.toml").read_text().split("[sources")[0], [], STORE_PASSWORD=PASSWORD
    )
    server.tokens["owner"] = (dump.parent / "token").read_text()
    with server:
        found = server.get(f"changes?cursor={len(stored)}", "owner")["items"]
        assert [{key: new[key] for key in old} for new, old in zip(found, stored, strict=True)] == stored
        assert server.get("datasets/lake.sales.orders/certificate", "owner")["envelope"] == certificate
        assert server.send("owner", "POST", "datasets/lake.sales.orders/runs?wait=true").ok()["outcome"] == "passed"
    hallmark.run(*VERIFY, exits=0)


def test_nothing_is_moved_over_another_log_and_no_new_folder_signs_for_it(hallmark, postgres, tmp_path):
    settings = postgres.store()
    with Server(tmp_path / "first", settings, STORE_PASSWORD=PASSWORD) as first:
        first.certify("orders")
    Server(tmp_path, roles=["admin"])
    (tmp_path / "hallmark.toml").write_text(settings)
    assert "holds another log" in hallmark.run(*MOVE, exits=2).stderr
    (tmp_path / "new").mkdir()
    (tmp_path / "new/hallmark.toml").write_text(settings)
    assert "share one folder" in hallmark.run("serve", "--home", "new", "--listen", "127.0.0.1:0", exits=2).stderr
    hallmark.run("audit", "verify", "--home", "first", exits=0)


def test_an_edited_row_is_found_and_a_backup_puts_it_right(hallmark, postgres, tmp_path):
    with Server(tmp_path, postgres.store(), STORE_PASSWORD=PASSWORD) as server:
        server.certify("orders")
        hallmark.run("backup", "backup", "--home", ".", exits=0)
        hallmark.run("restore", "backup", "--home", ".", exits=2)
    postgres.sql(f"UPDATE {postgres.schema}.log SET entry = entry || ' ' WHERE position = 2")
    assert "entry 2" in hallmark.run(*VERIFY, exits=1).stdout
    hallmark.run("restore", "backup", "--home", ".", exits=0)
    hallmark.run("resume", "--home", ".", "--reason", "An edit", "--keep-access", exits=0)
    name_store(tmp_path, postgres)
    hallmark.run(*MOVE, exits=0)
    with server:
        assert server.badge("orders") == "certified"
    hallmark.run(*VERIFY, exits=0)


def test_while_the_database_is_away_the_answer_is_503_and_then_the_server_recovers(hallmark, postgres, tmp_path):
    with Server(tmp_path, postgres.store(), STORE_PASSWORD=PASSWORD) as server:
        server.certify("orders")
        badge = "/badges/lake.sales.orders.json"
        assert server.get(badge)["state"] == "certified" and server.text("/readyz") == "ready\n"
        postgres.stop()
        try:
            answers = [server.send("admin", "GET", path) for path in [badge, "/readyz", "datasets"]]
            assert {answer.problem() for answer in answers} == {(503, "store_unavailable")}
            assert server.send("admin", "GET", "/governance").status == 503 and server.text("/healthz")
        finally:
            postgres.resume()
        eventually(lambda: server.send(None, "GET", "/readyz").status == 200)
        assert server.measure("orders", [1, 1])["outcome"] == "failed" and server.get(badge)["state"] == "at_risk"
    hallmark.run(*VERIFY, exits=0)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ("store = 'postgres://a:s3cret@127.0.0.1/d'", "holds no password"),
        ("store = 'postgres://localhost:/s3cret@127.0.0.1/d'", "write `store` as"),
        ("store = 'postgres://localhost:1/s3cret@127.0.0.1/d'", "write `store` as"),
        ("store = 'postgres://localhost:1?s3cret@127.0.0.1/d'", "write `store` as"),
        ("store = 'postgres://localhost:1?s3cret=a@127.0.0.1/d'", "write `store` as"),
        ("store = '{}/postgres?ssl_mode=verify-full'\nstore_password_env = 'WRONG'", "did you mean `sslmode`"),
        ("store = 'mysql://127.0.0.1/d'", "write `store` as"),
        ("store = '{}/postgres'\nstore_password_env = 'UNSET'", "UNSET, which `store_password_env` names"),
        ("store = '{}/postgres'\nstore_password_env = 'WRONG'", "password authentication failed"),
        ("store = '{}/postgres?schema=absent'\nstore_password_env = 'STORE_PASSWORD'", "schema is not there"),
    ],
)
def test_a_faulty_store_is_named_and_leaves_no_key(hallmark, postgres, settings, words):
    hallmark.environment["WRONG"] = "s3cret"
    (hallmark.folder / "hallmark.toml").write_text(settings.format(postgres.address))
    said = hallmark.run(*SERVE, exits=2).stderr
    assert words in said and "s3cret" not in said and not (hallmark.folder / "hallmark.key").exists()


def test_a_store_that_cannot_hold_the_state_says_why(hallmark, postgres, tmp_path):
    def said(command, settings):
        (tmp_path / "hallmark.toml").write_text(settings)
        return hallmark.run(*command, exits=2).stderr

    postgres.sql("CREATE DATABASE latin ENCODING LATIN1 LOCALE_PROVIDER libc LOCALE 'C' TEMPLATE template0")
    assert "not UTF8" in said(SERVE, f"store = '{postgres.address}/latin'\nstore_password_env = 'STORE_PASSWORD'")
    taken = postgres.store()
    postgres.sql(f"CREATE TABLE {postgres.schema}.accounts (id int)")
    assert "another program's tables" in said(SERVE, taken)
    with Server(tmp_path, postgres.store(), STORE_PASSWORD=PASSWORD) as server:
        event = {"eventTime": datetime.now(UTC).isoformat(), "eventType": "COMPLETE", "run": {"runId": "1"}}
        event |= {"job": {"namespace": "n", "name": random.Random(0).randbytes(1950).hex()}}
        answer = server.send("engineer", "POST", "lineage", event | {"outputs": [{"namespace": "n", "name": "t"}]})
        assert answer.status == 422 and "too long" in answer.body.decode()
    assert "no server has kept its state there" in said(VERIFY, postgres.store())
