"""A server on loopback, for a benchmark to call."""

import http.client
import json
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

UNIQUE_ID = """apiVersion: v3.2.0
kind: DataContract
id: c
version: 1.0.0
schema: [{name: t, properties: [{name: id, logicalType: integer, unique: true}]}]
"""


@dataclass
class Server:
    pid: int
    address: str
    tokens: dict[str, str]

    def call(self, role: str, method: str, path: str, body: str | None = None) -> dict[str, object]:
        connection = http.client.HTTPConnection(self.address)
        connection.request(method, path, body, {"authorization": f"Bearer {self.tokens[role]}"})
        response = connection.getresponse()
        assert response.status < 300, response.read()
        return dict(json.load(response))


@contextmanager
def serving(binary: str, home: Path, roles: list[str]) -> Iterator[Server]:
    def token(role: str) -> str:
        add = [binary, "user", "add", f"sample-{role}@example.com", "--role", role, "--home", str(home)]
        return subprocess.check_output(add, text=True).strip()

    tokens, serve = {role: token(role) for role in roles}, [binary, "serve", "--home", str(home)]
    with subprocess.Popen([*serve, "--listen", "127.0.0.1:0"], stdout=subprocess.PIPE, text=True) as process:
        try:
            assert process.stdout and (address := re.search(r"http://([\d.:]+)", process.stdout.readline()))
            yield Server(process.pid, address[1], tokens)
        finally:
            process.terminate()
