"""Calls every route as every role, and as nobody."""

import copy
import hashlib
import json
import re
import shutil
import sqlite3
from contextlib import closing, nullcontext
from datetime import UTC, datetime, timedelta
from html.parser import HTMLParser
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

import pyarrow as pa
import pytest
from conftest import ROOT, Hallmark, contract
from deltalake import write_deltalake
from engines.process import free_port
from routes import EVENT, EXCEPTION, FEEDBACK, FORMS, PUBLIC, ROWS, Missing
from servers import EVERY_ROLE, UNIQUE_ID, Server, eventually

FORM = {"content-type": "application/x-www-form-urlencoded"}


class Fields(HTMLParser):
    """What the form in a page's `main` would send, if nothing were typed."""

    def __init__(self, page):
        super().__init__()
        self.values, self.name = {}, None
        self.feed(page[page.index("<main") :])

    def handle_starttag(self, tag, attributes):
        attrs = dict(attributes)
        self.name = attrs.get("name") if tag == "select" else self.name
        if tag == "input" and (attrs.get("type") not in ("checkbox", "radio") or "checked" in attrs):
            self.values[attrs.get("name")] = attrs.get("value") or ""
        if tag == "option" and ("selected" in attrs or self.name not in self.values):
            self.values[self.name] = attrs.get("value") or ""


@pytest.fixture(scope="module")
def stage(tmp_path_factory):
    """A server that has one of everything, a copy of its folder at rest, and the names of those things."""
    folder, today = tmp_path_factory.mktemp("routes") / "home", datetime.now(UTC).date()
    (folder / "empty").mkdir(parents=True)
    hook = f"[webhooks.chat]\nkind = 'slack'\nurl = 'http://127.0.0.1:{free_port()}'\ntopics = []"
    server = Server(folder, f"{hook}\n[sources.empty]\nurl = 'empty'", EVERY_ROLE)
    write_deltalake(folder / "lake/sales/delta", pa.table({"id": [1]}))
    (folder / "lake/sales/twin.csv").write_text("id\n1\n")
    add = ["user", "add", "--home", ".", "--role", "consumer"]
    spare, member = (Hallmark(folder).run(*add, f"{name}@example.com", exits=0) for name in ["spare", "member"])
    link = re.compile(r"/join/(\w+)")
    names = {table: f"lake.sales.{table}" for table in ["pending", "fresh", "proposed", "broken", "delta"]}
    names |= {"fqn": "lake.sales.orders", "file": "lake.sales.orders.svg", "outside": "elsewhere.sales.fresh"}
    names |= {"today": today, "tomorrow": today + timedelta(days=1), "consumer": "A dashboard", "nothing": 1}
    names |= {"email": "spare@example.com", "code": link.search(spare.stderr)[1], "policy": "review", "source": "lake"}
    names |= {"token": hashlib.sha256(spare.stdout.strip().encode()).hexdigest()[:12], "event": json.dumps(EVENT)}
    with server:
        password = urlencode({"email": "member@example.com", "password": "a long enough password"})
        server.send(None, "POST", link.search(member.stderr)[0], password, **FORM)
        names |= {"cert_id": server.certify("orders"), "pending_id": server.request("pending")}
        for table in ["fresh", "delta"]:
            server.validate(table)
        for table in ["proposed", "broken"]:
            server.certify(table)
        server.run("engineer", "onboard", "lake")
        server.put_contract(names["proposed"], contract([UNIQUE_ID[0] | {"required": True}], name="proposed"))
        server.send("engineer", "PATCH", f"datasets/{names['proposed']}", {"refresh": {"cron": "0 6 * * *"}}).ok()
        server.put_contract(names["outside"], rules := contract(UNIQUE_ID, name="fresh"))
        server.send("engineer", "POST", "lineage", EVENT).ok()
        # The check that it calls for would else start in the middle of a test.
        with closing(sqlite3.connect(folder / "hallmark.db")) as database:
            checked = "SELECT 1 FROM runs WHERE started_by = 'hallmark' AND outcome IS NOT NULL"
            eventually(lambda: database.execute(checked).fetchall())
        server.send("owner", "POST", f"datasets/{names['broken']}/exceptions", filled(EXCEPTION, names)).ok()
        report = {"name": "Q3", "datasets": [names["fqn"]]}
        names |= {
            "run": server.measure("broken", [1, 1])["id"],
            "incident": server.get("incidents")["items"][0]["incident_id"],
            "feedback": server.send("analyst", "POST", f"datasets/{names['fqn']}/feedback", FEEDBACK).ok()["id"],
            "recorded": server.send("analyst", "POST", "reports", report).ok()["report_id"],
            "report": json.dumps(Hallmark(folder).check("lake/sales/fresh.csv", rules)),
            "revision": server.get(f"certifications/{names['pending_id']}")["revision"],
            "job": "jobs/nightly",
            "key": server.get("log/keys")["items"][0]["id"],
            "verifier": server.text("log/key"),
            "checkpoint": server.text("log/checkpoint"),
            "bundle": server.text(f"datasets/{names['fqn']}/certificate", "admin"),
        }
    shutil.copytree(folder, folder.with_name("at_rest"))
    with server:
        yield server, names


def filled(template, names, spell=str):
    if isinstance(template, str):
        return re.sub(r"\{(?:\w+:)?(\w+)\}", lambda found: spell(str(names[found[1]])), template)
    return {key: filled(value, names) for key, value in template.items()} if isinstance(template, dict) else template


def decisions(server):
    """All that a refused call must leave as it was."""
    with closing(sqlite3.connect(server.folder / "hallmark.db")) as database:
        tables = ["log", "runs", "credentials", "feedback", "lineage"]
        counts = [database.execute(f"SELECT COUNT(*) FROM {table}").fetchone() for table in tables]
    return counts, (server.folder / "hallmark.toml").read_text()


def call(server, role, method, path, body):
    """The status that the call comes to, whichever way the portal tells of it."""
    headers = (
        {"content-type": "application/json", "accept": "application/json, text/event-stream"} if path == "/mcp" else {}
    )
    if method == "POST" and not path.startswith("/api/") and not isinstance(body, str):
        token = hashlib.sha256(f"form\n{server.tokens.get(role, '').strip()}".encode()).hexdigest()
        body, headers = urlencode(dict(parse_qsl(urlsplit(path).query)) | (body or {}) | {"form_token": token}), FORM
    answer = server.send(role, method, path, body, **headers)
    if refusal := re.search(r"tone=red&.*detail=(only\+)?", answer.headers.get("set-cookie", "")):
        return 403 if refusal[1] else 409
    return 401 if answer.headers.get("location", "").startswith("/sign-in?next=") else answer.status


@pytest.mark.parametrize("row", ROWS, ids=lambda row: row[0])
def test_a_route_serves_those_who_may_and_refuses_all_others(stage, row, tmp_path):
    (running, names), (method, route), may, body = stage, row[0].split(), row[1], [*row[2:], None][0]
    path, served = filled(route, names, quote), [404, 409] if body is Missing else [200, 201, 202, 204, 303]
    body, waiting = [*row[3:], None][0] if body is Missing else filled(body, names), list(may)
    # One call may leave nothing for the next to do, and that one then starts afresh.
    while waiting:
        server = copy.copy(running)
        if method != "GET":
            server.folder = shutil.copytree(running.folder.with_name("at_rest"), tmp_path / str(len(waiting)))
        with server if method != "GET" else nullcontext():
            if waiting == may:
                if method == "POST" and route in [form[0] for form in FORMS]:
                    body = Fields(server.text(path, may[-1])).values | body
                before = decisions(server)
                refused = {role: call(server, role, method, path, body) for role in PUBLIC if role not in may}
                assert refused == {role: 403 if role else 401 for role in refused}
                assert decisions(server) == before
            assert call(server, role := waiting.pop(0), method, path, body) in served, role
            waiting = [role for role in waiting if call(server, role, method, path, body) not in served]


def test_every_route_has_a_row(stage):
    server, names = stage
    source = "".join(path.read_text() for path in (ROOT / "crates/web/src").rglob("*.rs"))
    paths = re.findall(r'\.route\(\s*"([^"]+)"', source)
    assert len(paths) == len(re.findall(r"\.(?:route|route_service|nest|nest_service)\(", source))
    served = set()
    for path in {*paths, *server.get("openapi.json")["paths"]}:
        allowed = server.send(None, "TRACE", re.sub("[{}]", "", path)).headers["allow"].split(",")
        served |= {f"{method} {path}" for method in allowed if method != "HEAD"}
    assert served == {re.sub(r":\w+|\?.*", "", row[0]) for row in ROWS}


def test_a_guessed_token_opens_nothing(stage):
    server, names = copy.copy(stage[0]), stage[1]
    server.tokens = {"guesser": "hm_guess"}
    for method, route in (row[0].split() for row in ROWS if None not in row[1]):
        assert call(server, "guesser", method, filled(route, names, quote), "{}") == 401, route
