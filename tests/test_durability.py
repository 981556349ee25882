"""Kills, a full disk, backups and restores."""

import http.client
import itertools
import json
import random
import resource
import shutil
import sqlite3
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from datetime import UTC, datetime
from pathlib import Path

import pytest
from servers import Server, eventually
from verifier import verify_bundle, verify_extension

VERIFY = ["audit", "verify", "--home", "."]
SERVE = ["serve", "--home", ".", "--listen", "127.0.0.1:0"]


def sign_off(server, table, notes=None):
    request = {"table_fqn": f"elsewhere.sales.{table}", "status": "certified", "notes": notes}
    return server.send("owner", "POST", "certifications", request)


def stored(server, sql):
    with closing(sqlite3.connect(f"file:{server.folder}/hallmark.db?mode=ro", uri=True)) as database:
        return {row[0] for row in database.execute(sql)}


def test_fifty_kills_under_writes_lose_nothing_that_was_acknowledged(hallmark, tmp_path):
    server, chance, numbers = Server(tmp_path), random.Random(7), itertools.count()
    certified, revoked, runs, keys = set(), set(), set(), set()

    def certify_and_revoke():
        certified.add(cert_id := sign_off(server, f"t{next(numbers)}").ok()["cert_id"])
        server.send("owner", "POST", f"certifications/{cert_id}/revoke", {"reason": "A reason"}).ok()
        revoked.add(cert_id)

    def measure():
        runs.add(server.measure("orders", [1, 1 + next(numbers) % 2])["id"])

    def rotate():
        if len(keys) <= turn // 2:
            keys.add(server.send("admin", "POST", "log/keys/rotate", {}).ok()["key"])
        certify_and_revoke()

    def until_killed(write):
        with suppress(OSError, http.client.HTTPException):
            while True:
                write()

    with server:
        server.certify("orders")
        key, checkpoint = server.text("log/key").strip(), server.text("log/checkpoint")
    for turn in range(50):
        with server, ThreadPoolExecutor() as pool:
            extension = server.get(f"log/proofs/consistency?from={checkpoint.split()[1]}")
            verify_extension(checkpoint, extension, key)
            checkpoint, acknowledged, measured = extension["checkpoint"], len(certified), len(runs)
            writers = [pool.submit(until_killed, writer) for writer in [certify_and_revoke, measure, rotate]]
            try:
                # Every other kill waits for a write to be acknowledged, so that a slow machine tests as much.
                eventually(lambda: turn % 2 or len(certified) > acknowledged)  # noqa: B023
                eventually(lambda: turn % 10 or len(runs) > measured)  # noqa: B023
                time.sleep(chance.uniform(0, 0.15))
            finally:
                server.process.kill()
            for writer in writers:
                writer.result()
        hallmark.run(*VERIFY, exits=0)
        logged = "SELECT entry ->> '{}' FROM log WHERE kind = '{}'".format
        assert certified <= stored(server, logged("cert_id", "certificate_issued"))
        assert revoked <= stored(server, logged("cert_id", "revoked"))
        assert keys <= stored(server, logged("next", "key_rotated"))
        assert runs <= stored(server, "SELECT id FROM runs WHERE outcome IS NOT NULL")
    assert revoked and runs and keys


def test_a_full_disk_gives_a_5xx_and_no_damage_and_the_server_goes_on_once_there_is_room(hallmark, tmp_path):
    server, room = Server(tmp_path), resource.RLIM_INFINITY
    # With that signal ignored, a file at its size limit fails a write as a full disk does.
    server.launcher = ["sh", "-c", "trap '' XFSZ; exec \"$@\"", "sh"]
    with server:
        server.certify("orders")
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (2 << 20, room))
        answers = [sign_off(server, f"t{number}", "x" * 5000) for number in range(40)]
        assert {answer.status // 100 for answer in answers} == {2, 5}
        acknowledged = {answer.ok()["cert_id"] for answer in answers if answer.status < 300}
        assert stored(server, "SELECT cert_id FROM certifications WHERE dataset LIKE 'elsewhere%'") == acknowledged
        assert server.badge("orders") == "certified"
        hallmark.run(*VERIFY, exits=0)
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (0, room))
        assert server.send(None, "GET", "/readyz").status == 507
        resource.prlimit(server.process.pid, resource.RLIMIT_FSIZE, (room, room))
        assert server.text("/readyz") == "ready\n"
        sign_off(server, "later").ok()
    hallmark.run(*VERIFY, exits=0)


@pytest.fixture
def backed_up(hallmark, tmp_path):
    """A server at rest, whose certified table was backed up while it ran."""
    with Server(tmp_path) as server:
        server.cert_id = server.certify("orders")
        hallmark.run("backup", "backup", "--home", ".", exits=0)
        hallmark.run("restore", "backup", "--home", ".", exits=2)
    return server


def test_a_restore_that_loses_a_revocation_waits_for_resume_is_logged_and_leaves_no_green(hallmark, backed_up):
    with backed_up as server:
        server.run("owner", "cert", "revoke", server.cert_id, "--reason", "Doubled")
        (server.folder / "kept").write_text(lost := server.text("log/checkpoint"))
        key = server.text("log/key").strip()
    hallmark.run("restore", "backup", "--home", ".", exits=0)
    assert "hallmark resume" in hallmark.run(*SERVE, exits=2).stderr
    assert next(server.folder.glob("before-restore-*/checkpoint")).read_text() == lost
    hallmark.run("resume", "--home", ".", "--reason", "The disk failed", exits=0)
    with server:
        [entry] = server.get("changes?kind=restored")["items"]
        assert (entry["reason"], entry["lost_checkpoint"], server.badge("orders")) == (
            "The disk failed",
            lost,
            "at_risk",
        )
        server.command("admin", "audit", "extends", "kept", "--key", key, exits=1)
        server.run("owner", "cert", "renew", server.cert_id)
        verify_bundle(server.get("datasets/lake.sales.orders/certificate"), key, datetime.now(UTC))
    hallmark.run(*VERIFY, exits=0)


@pytest.mark.parametrize(
    ("is_folder_lost", "options", "badge"),
    [(False, [], "certified"), (True, [], "at_risk"), (True, ["--keep-badges"], "certified")],
)
def test_badges_stay_green_only_if_nothing_can_have_been_lost(hallmark, backed_up, is_folder_lost, options, badge):
    for path in backed_up.folder.iterdir():
        if is_folder_lost and path.is_file():
            path.unlink()
    # The second must not take the checkpoint that the first put there for the folder's last.
    for _ in range(2):
        hallmark.run("restore", "backup", "--home", ".", exits=0)
    hallmark.run("resume", "--home", ".", "--reason", "A move", "--keep-access", *options, exits=0)
    with backed_up as server:
        assert server.badge("orders") == badge


def test_a_restore_brings_back_no_access_that_had_ended(hallmark, backed_up):
    with backed_up as server:
        hallmark.run("user", "token", "steward@example.com", "--revoke-others", "--home", ".", exits=0)
        server.run("admin", "account", "disable", "analyst@example.com")
        [stolen] = server.get("log/keys")["items"]
        server.run("admin", "key", "compromised", stolen["id"], "--reason", "A laptop was lost")
    hallmark.run("restore", "backup", "--home", ".", exits=0)
    hallmark.run("resume", "--home", ".", "--reason", "A mistake", exits=0)
    with server:
        statuses = [server.send(role, "GET", "datasets").status for role in ["engineer", "steward", "analyst"]]
        assert statuses == [200, 401, 401]
        states = {key["id"]: key["state"] for key in server.get("log/keys")["items"]}
        assert states.pop(stolen["id"]) == "compromised" and list(states.values()) == ["active"]
    hallmark.run(*VERIFY, exits=0)


def test_a_restore_that_cannot_tell_whose_access_had_ended_ends_everyones(hallmark, backed_up):
    for path in filter(Path.is_file, backed_up.folder.iterdir()):
        path.unlink()
    hallmark.run("restore", "backup", "--home", ".", exits=0)
    assert "--enable" in hallmark.run("resume", "--home", ".", "--reason", "The disk failed", exits=0).stderr
    with backed_up as server:
        assert {server.send(role, "GET", "datasets").status for role in server.tokens} == {401}
        server.tokens["admin"] = hallmark.run("user", "token", "admin@example.com", "--enable", "--home", ".").stdout
        assert len(server.get("log/keys")["items"]) == 2
    hallmark.run(*VERIFY, exits=0)


def test_a_backup_has_no_key_in_the_clear_and_takes_its_passphrase(hallmark, backed_up):
    key = (backed_up.folder / "hallmark.key").read_bytes().strip()[-30:]
    assert not [path for path in (backed_up.folder / "backup").iterdir() if key in path.read_bytes()]
    for passphrase, command in [
        ("", ["backup", "more", "--home", "."]),
        ("another passphrase", ["restore", "backup", "--home", "new"]),
    ]:
        hallmark.environment["HALLMARK_BACKUP_PASSPHRASE"] = passphrase
        assert "HALLMARK_BACKUP_PASSPHRASE" in hallmark.run(*command, exits=2).stderr


def test_a_backup_goes_into_an_empty_folder_and_nothing_is_restored_over_it(hallmark, backed_up):
    (backed_up.folder / "volume").mkdir()
    (backed_up.folder / "link").symlink_to("volume")
    hallmark.run("backup", "link", "--home", ".", exits=0)
    assert "it is a backup" in hallmark.run("restore", ".", "--home", "volume", exits=2).stderr
    hallmark.run("restore", "volume", "--home", "new", exits=0)


@pytest.mark.parametrize("name", ["hallmark.db", "seal.key", "hallmark.key"])
def test_a_missing_file_is_named_and_nothing_goes_on_without_it(hallmark, backed_up, name):
    with backed_up as server:
        server.run("admin", "key", "rotate")
    (server.folder / name).unlink()
    for command in [SERVE, VERIFY, ["resume", "--home", ".", "--reason", "x"]]:
        assert name in hallmark.run(*command, exits=2).stderr
    assert not (server.folder / name).exists()


def test_an_edited_backup_is_not_restored(hallmark, backed_up):
    with closing(sqlite3.connect(backed_up.folder / "backup/hallmark.db")) as database, database:
        database.execute("UPDATE log SET entry = entry || ' ' WHERE position = 2")
    assert "entry 2" in hallmark.run("restore", "backup", "--home", ".", exits=1).stdout
    with backed_up as server:
        assert server.badge("orders") == "certified"


def test_keys_are_private_to_their_user_and_no_backup_is_written_over(hallmark, backed_up):
    (backed_up.folder / "hallmark.key").chmod(0o644)
    with backed_up as server:
        server.run("admin", "key", "rotate")
    for name in ["hallmark.key", "seal.key", "hallmark.db", "backup/keys.encrypted", "backup/hallmark.db"]:
        assert (server.folder / name).stat().st_mode & 0o077 == 0, name
    hallmark.run("backup", "backup", "--home", ".", exits=2)


@pytest.mark.parametrize(
    "command", [SERVE, VERIFY, ["backup", "more", "--home", "."], ["resume", "--home", ".", "--reason", "x"]]
)
def test_a_newer_database_is_refused_untouched(hallmark, backed_up, command):
    path = backed_up.folder / "hallmark.db"
    with closing(sqlite3.connect(path)) as database, database:
        database.execute("UPDATE migrations SET version = 999 WHERE version = (SELECT MAX(version) FROM migrations)")
    shutil.copy(path, before := path.with_name("before"))
    assert "a later Hallmark" in hallmark.run(*command, exits=2).stderr
    assert path.read_bytes() == before.read_bytes()


def test_no_secret_reaches_the_log_an_error_or_an_export(tmp_path):
    hook = "[webhooks.chat]\nkind = 'slack'\nurl_env = 'CHAT'\n"
    server = Server(tmp_path, hook, HALLMARK_LOG="trace")
    with (tmp_path / "log").open("w") as server.log, Server(tmp_path / "other") as other:
        # The other server has no such route, so the delivery fails and its cause is told.
        server.environment["CHAT"] = f"{other.url}/hooks/a-secret-path"
        with server:
            server.run("owner", "cert", "revoke", server.certify("orders"), "--reason", "Doubled")
            form = {"content-type": "application/x-www-form-urlencoded"}
            said = [server.send(None, "POST", "/sign-in", "email=a@example.com&password=a-secret-word", **form)]
            said += [server.send(None, "GET", "datasets", authorization="Bearer hm_a-secret-guess")]
            key = (tmp_path / "hallmark.key").read_text().strip()
            server.run("admin", "key", "rotate")
            eventually(lambda: "404" in json.dumps(server.get("outbox")))
            said += [server.send("admin", "GET", path) for path in ["changes.csv", "outbox", "tokens", "accounts"]]
    told = (tmp_path / "log").read_text() + "".join(answer.body.decode() for answer in said)
    assert "TRACE" in told or "DEBUG" in told
    for secret in ["a-secret-", key[-30:], *(token.strip() for token in server.tokens.values())]:
        assert secret not in told
