"""A running Hallmark server, with an account for each role."""

import http.client
import json
import os
import re
import shutil
import subprocess
import time
from dataclasses import dataclass

from conftest import BINARY, ROOT, Hallmark, contract

ROLES = ["engineer", "steward", "owner", "admin", "analyst"]
EVERY_ROLE = [*ROLES, "consumer", "auditor"]
UNIQUE_ID = [{"name": "id", "logicalType": "integer", "unique": True}]


@dataclass
class Answer:
    status: int
    headers: http.client.HTTPMessage
    body: bytes

    def ok(self):
        assert 200 <= self.status < 300, self
        return json.loads(self.body)

    def problem(self):
        return self.status, json.loads(self.body).get("code")


class Server:
    """Serves `folder/lake` as the source `lake`, for as long as its `with` block lasts."""

    def __init__(self, folder, settings="", roles=ROLES, **secrets):
        (folder / "lake/sales").mkdir(parents=True, exist_ok=True)
        (folder / "hallmark.toml").write_text(f"{settings}\n[sources.lake]\nurl = 'lake'\n")
        self.folder, self.launcher, self.log, self.port = folder, [], None, 0
        add, hallmark = ["user", "add", "--home", "."], Hallmark(folder)
        hallmark.environment = secrets
        self.tokens = {r: hallmark.run(*add, f"{r}@example.com", "--role", r, exits=0).stdout for r in roles}
        self.environment = os.environ | {"NO_PROXY": "127.0.0.1", "no_proxy": "127.0.0.1"} | secrets

    def __enter__(self):
        command = [*self.launcher, BINARY, "serve", "--home", ".", "--listen", f"127.0.0.1:{self.port}"]
        self.process = subprocess.Popen(
            command, cwd=self.folder, env=self.environment, stdout=subprocess.PIPE, stderr=self.log, text=True
        )
        self.url = re.search(r"https?://\S+", self.process.stdout.readline())[0]
        return self

    def __exit__(self, *_):
        self.process.terminate()
        self.process.wait()
        self.process.stdout.close()

    def restart(self):
        self.__exit__()
        self.__enter__()

    def command(self, role, *args, exits=0):
        environment = os.environ | {"HALLMARK_URL": self.url, "HALLMARK_TOKEN": self.tokens[role]}
        command = [BINARY, *map(str, args)]
        ran = subprocess.run(command, cwd=self.folder, env=environment, capture_output=True, text=True)
        assert ran.returncode == exits, ran.stdout + ran.stderr
        return ran

    def run(self, role, *args, exits=0):
        """A command's answer as JSON or, if it has none, its complaint."""
        ran = self.command(role, *args, "--format", "json", exits=exits)
        return json.loads(ran.stdout) if ran.stdout else ran.stderr

    def send(self, role, method, path, body=None, **headers):
        """A path that does not start with a slash is under /api/v1. A body that is not text is sent as JSON."""
        headers |= {"authorization": f"Bearer {self.tokens[role].strip()}"} if role else {}
        body = body if isinstance(body, str | bytes | None) else json.dumps(body)
        connection = http.client.HTTPConnection(self.url.removeprefix("http://"), timeout=120)
        try:
            connection.request(method, path if path.startswith("/") else f"/api/v1/{path}", body, headers)
            response = connection.getresponse()
            return Answer(response.status, response.headers, response.read())
        finally:
            connection.close()

    def get(self, path, role="admin"):
        return self.send(role, "GET", path).ok()

    def text(self, path, role=None):
        answer = self.send(role, "GET", path)
        assert answer.status == 200, answer
        return answer.body.decode()

    def put_contract(self, fqn, text):
        (self.folder / "c.yaml").write_text(text)
        self.run("engineer", "contract", "put", fqn, "c.yaml")

    def measure(self, table, ids=None):
        """Gives the run. With ids, it first writes them as the table."""
        if ids:
            (self.folder / f"lake/sales/{table}.csv").write_text("".join(f"{id}\n" for id in ["id", *ids]))
        return self.send("engineer", "POST", f"datasets/lake.sales.{table}/runs?wait=true").ok()

    def validate(self, table):
        """Has a table pass the rule that its ids are unique. One that is not there is written first."""
        if not (self.folder / "lake/sales" / table).exists():
            (self.folder / f"lake/sales/{table}.csv").write_text("id\n1\n2\n")
        self.send("engineer", "PUT", f"datasets/lake.sales.{table}/contract", contract(UNIQUE_ID, name=table)).ok()
        return self.measure(table)

    def request(self, table):
        self.validate(table)
        request = {"table_fqn": f"lake.sales.{table}", "status": "pending_review"}
        return self.send("engineer", "POST", "certifications", request).ok()["cert_id"]

    def certify(self, table):
        decision = {"cert_id": self.request(table), "action": "approve"}
        return self.send("owner", "POST", "certifications/approve", decision).ok()["cert_id"]

    def badge(self, table):
        return self.get(f"datasets/lake.sales.{table}")["badge"]["state"]


def upgraded(folder):
    """A server on a copy of `data/format_6_home`, with an engineer, an admin and an analyst."""
    shutil.copytree(ROOT / "tests/data/format_6_home", folder, dirs_exist_ok=True)
    server = Server(folder, (folder / "hallmark.toml").read_text().split("[sources")[0], ["admin", "analyst"])
    token = Hallmark(folder).run("user", "token", "engineer@example.com", "--home", ".", exits=0)
    server.tokens["engineer"] = token.stdout
    return server


def eventually(find):
    """What `find` gives, once that is anything."""
    deadline = time.monotonic() + 90
    while time.monotonic() < deadline:
        if found := find():
            return found
        time.sleep(0.1)
    raise AssertionError("it never came")
