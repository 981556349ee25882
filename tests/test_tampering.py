"""Edits to a server's database, and what `audit verify` and the server make of them."""

import copy
import shutil
import sqlite3
from contextlib import closing

import pytest
from servers import Server

VERIFY = ["audit", "verify", "--home", "home"]
BUNDLE = "datasets/lake.sales.orders/certificate"
SWAP = "UPDATE log SET position = {} WHERE position = {};".format
UNREVOKE = "UPDATE {} SET state = replace(state, 'revoked', 'certified') WHERE dataset LIKE '%old'".format


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    """`orders` is certified, `old` is revoked, and `broken` has failed. `earlier.db` is from when all were green."""
    server = Server(tmp_path_factory.mktemp("original"))
    with server:
        cert_id = [server.certify(table) for table in ["orders", "broken", "old"]][-1]
    with closing(sqlite3.connect(server.folder / "hallmark.db")) as database:
        database.execute("VACUUM INTO ?", [str(server.folder / "earlier.db")])
    with server:
        server.run("owner", "cert", "revoke", cert_id, "--reason", "Doubled")
        server.measure("broken", [1, 1])
        (server.folder / "key").write_text(server.text("log/key"))
    return server


@pytest.fixture
def server(original, tmp_path):
    server = copy.copy(original)
    server.folder = shutil.copytree(original.folder, tmp_path / "home")
    return server


def edit(server, sql):
    with closing(sqlite3.connect(server.folder / "hallmark.db")) as database:
        database.executescript(f"ATTACH '{server.folder}/earlier.db' AS earlier; {sql}")
        assert database.total_changes


@pytest.mark.parametrize(
    ("sql", "place"),
    [
        ("UPDATE log SET entry = replace(entry, 'example', 'exemple') WHERE position = 0", "entry 0 has been edited"),
        ("DELETE FROM log WHERE position = 7", "entry 7 is missing"),
        (SWAP(-1, 7) + SWAP(7, 8) + SWAP(8, -1), "entry 7 was written as entry 8"),
        ("UPDATE log SET actor = 'someone' WHERE position = 7", "entry 7 is filed under another"),
        (UNREVOKE("datasets"), "the row of the table lake.sales.old"),
        (UNREVOKE("certifications"), "the row of the certification cert_"),
        ("REPLACE INTO datasets SELECT * FROM earlier.datasets", 'is "certified", where the log gives "revoked"'),
        ("UPDATE accounts SET state = replace(state, '\"analyst\"', '\"owner\"')", "the account analyst@example.com"),
        ("UPDATE incidents SET is_open = FALSE", "the row of the incident"),
        ("UPDATE texts SET body = replace(body, 'unique', 'required')", "the text behind the digest"),
        ("DELETE FROM certificates WHERE dataset LIKE '%orders'", "the certificate of entry"),
        ("DELETE FROM runs WHERE outcome = 'failed'", "the runs of lake.sales.broken"),
    ],
)
def test_an_edit_is_named_and_the_server_then_signs_nothing_and_says_why(hallmark, server, sql, place):
    with server:
        hallmark.run(*VERIFY, exits=0)
        edit(server, sql)
        assert place in hallmark.run(*VERIFY, exits=1).stdout
        calls = [("GET", BUNDLE), ("GET", "/badges/lake.sales.orders.svg"), ("GET", "datasets/lake.sales.old/pack")]
        for call in [*calls, ("POST", "gate", {"tables": ["lake.sales.old"]}), ("POST", "log/keys/rotate", {})]:
            answer = server.send("admin", *call)
            assert answer.problem() == (503, "log_mismatch") and b"cannot be trusted: " in answer.body


def test_a_server_finds_an_edit_by_itself_and_resume_writes_the_row_again(hallmark, server):
    edit(server, "REPLACE INTO datasets SELECT * FROM earlier.datasets")
    with server:
        assert server.send("admin", "GET", BUNDLE).problem() == (503, "log_mismatch")
    assert "lake.sales.old" in hallmark.run("resume", "--home", "home", "--reason", "An edit", exits=0).stdout
    with server:
        assert [server.badge(table) for table in ["orders", "broken", "old"]] == ["certified", "at_risk", "revoked"]


def test_resume_does_not_bless_an_edited_entry(hallmark, server):
    edit(server, "UPDATE log SET entry = replace(entry, 'Doubled', 'Nothing')")
    hallmark.run("resume", "--home", "home", "--reason", "An edit", exits=1)
    hallmark.run(*VERIFY, exits=1)


def test_a_rolled_back_database_is_named_and_not_served(hallmark, server):
    for path in server.folder.glob("hallmark.db*"):
        path.unlink()
    shutil.copy(server.folder / "earlier.db", server.folder / "hallmark.db")
    assert "rolled back behind its checkpoint" in hallmark.run(*VERIFY, exits=1).stdout
    assert "rolled back" in hallmark.run("serve", "--home", "home", "--listen", "127.0.0.1:0", exits=2).stderr
    hallmark.run("resume", "--home", "home", "--reason", "A snapshot came back", "--keep-access", exits=0)
    with server:
        assert [server.badge(table) for table in ["orders", "broken", "old"]] == ["at_risk"] * 3


def test_an_auditor_checks_a_copy_with_no_private_key(hallmark, server):
    (server.folder / "hallmark.key").unlink()
    assert "--key" in hallmark.run(*VERIFY, exits=2).stderr
    brought = ["--key", "home/key", "--checkpoint", "home/checkpoint"]
    assert "checkpoint that you kept" in hallmark.run(*VERIFY, *brought, exits=0).stdout
    with Server(server.folder / "other", roles=[]) as other:
        (server.folder / "keys").write_text(
            (foreign := other.text("log/key")) + (server.folder / "key").read_text() + foreign
        )
    hallmark.run(*VERIFY, "--key", "home/keys", exits=0)
    said = hallmark.run(*VERIFY, "--key", foreign.strip(), exits=1).stdout
    assert "wrong key" in said and said.count("\n") == 2
    edit(server, UNREVOKE("datasets"))
    assert "lake.sales.old" in hallmark.run(*VERIFY, *brought, exits=1).stdout
    assert not (server.folder / "audit.failed").exists()
