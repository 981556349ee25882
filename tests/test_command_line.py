"""The command line reaches every route of the API, and has JSON for programs."""

import json
import os
import re
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from conftest import BINARY, ROOT, contract
from routes import EVENT, MANIFEST
from servers import UNIQUE_ID, Server

REFERENCE = (ROOT / "docs/reference/commands.md").read_text()
USAGES = re.findall(r"(?m)^    hallmark (.*)", REFERENCE)
WITH_NO_RESULT = ["demo", "serve", "completions"]
# What a command's usage alone does not say.
MORE = [
    "apply c.yaml",
    "audit export",
    "audit extends checkpoint --key key",
    "audit pack a.b.c -o p.zip",
    "audit pack --report r -o p.zip",
    "account deputy a --end",
    "account set a --role owner",
    "board --tables",
    "check c.yaml --data t.csv --publish a.b.t",
    "contract put a.b.c c.yaml",
    "dataset rename a.b.c a.b.d",
    "dataset set a.b.c --owner a",
    "doctor --remote --send-test a",
    "inbox --mark-read",
    "lineage load event.json",
    "lineage load manifest.json",
    "lineage origins a.b.c",
    "onboard a --stop",
    "policy preview a b=1",
    "source attest a --statement b",
    "source attest a --withdraw",
    "subscribe a.b.c --end",
]


class Recorder(BaseHTTPRequestHandler):
    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.server.heard.add(f"{self.command} {self.path.split('?')[0]}")
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")

    do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *_):
        pass


def test_each_route_has_a_command(tmp_path):
    with Server(tmp_path) as server:
        paths = server.get("openapi.json")["paths"]
        files = {
            "checkpoint": server.text("log/checkpoint"),
            "key": server.text("log/key"),
            "t.csv": "id\n1\n",
            "1": "",
        }
    files |= {"c.yaml": contract(UNIQUE_ID), "event.json": json.dumps(EVENT), "manifest.json": json.dumps(MANIFEST)}
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    plain = [re.sub(r"<.*?>(\.\.\.)?", "1", re.sub(r" \[.*?\](\.\.\.)?", "", usage)) for usage in USAGES]
    with ThreadingHTTPServer(("127.0.0.1", 0), Recorder) as recorder:
        recorder.heard = set()
        threading.Thread(target=recorder.serve_forever, daemon=True).start()
        environment = os.environ | {"HALLMARK_URL": f"http://127.0.0.1:{recorder.server_port}", "HALLMARK_TOKEN": "t"}
        for line in (text.split() for text in plain + MORE if text.split()[0] not in WITH_NO_RESULT):
            subprocess.run([BINARY, *line], cwd=tmp_path, env=environment, capture_output=True)
        recorder.shutdown()
    routes = [f"{method.upper()} {path}" for path, methods in paths.items() for method in methods]
    missed = [
        route
        for route in routes
        if not any(re.fullmatch(re.sub("{.*?}", "[^/]+", route), one) for one in recorder.heard)
    ]
    # One event is sent as a batch of one.
    assert missed == ["POST /api/v1/lineage"]


def test_each_command_with_a_result_offers_json(hallmark):
    for words in (re.match(r"[a-z -]*?(?= [\[<]| --|$)", usage)[0].split() for usage in USAGES):
        offers = re.search(r"--format .*?json", hallmark.run(*words, "--help", exits=0).stdout, re.S)
        assert bool(offers) == (words[0] not in WITH_NO_RESULT), words


def test_lint_gives_each_files_mistake_and_its_line(hallmark, tmp_path):
    (tmp_path / "good.yaml").write_text(contract(UNIQUE_ID))
    (tmp_path / "bad.yaml").write_text(contract(UNIQUE_ID).replace("DataContract", "Contract"))
    assert hallmark.run("lint", "good.yaml", exits=0).stdout == ""
    ran = hallmark.run("lint", "bad.yaml", "good.yaml", "absent.yaml", "--format", "json", exits=1)
    errors = json.loads(ran.stdout)["errors"]
    assert [(error["file"], error.get("line")) for error in errors] == [("bad.yaml", 3), ("absent.yaml", None)]


def test_proofs_and_backups_answer_in_json(tmp_path):
    with Server(tmp_path / "home") as server:
        server.certify("orders")
        run = server.measure("orders")
        assert server.run("analyst", "dataset", "show-run", run["id"])["outcome"] == "passed"
        key = server.run("analyst", "audit", "key")["key"]
        (server.folder / "kept").write_text(server.run("analyst", "audit", "checkpoint")["checkpoint"])
        (server.folder / "bundle").write_text(
            server.command("analyst", "dataset", "certificate", run["table_fqn"]).stdout
        )
        assert server.run("admin", "audit", "pack", run["table_fqn"], "-o", "p.zip") == {"path": "p.zip"}
        for line in [["verify", "bundle"], ["verify", "p.zip"], ["audit", "extends", "kept"]]:
            assert server.run("analyst", *line, "--key", key)["passed"] is True
        stale = server.run("analyst", "verify", "bundle", "--key", key, "--now", "2999-01-01", exits=1)
        assert stale["passed"] is False and [finding["holds"] for finding in stale["findings"]].count(False) == 1
        assert server.run("admin", "audit", "export")["items"] == server.get("changes")["items"]
        assert server.run("admin", "audit", "entry", 0)["index"] == 0
        assert "VERIFIED" in server.command("admin", "audit", "server").stdout
        assert "DataContract" in server.run("admin", "init", "lake/sales/orders.csv")["text"]
    for line in [
        ["backup", "../b", "--home", "."],
        ["restore", "../b", "--home", "."],
        ["resume", "--home", ".", "--reason", "A drill"],
    ]:
        assert server.run("admin", *line)["passed"] is True
