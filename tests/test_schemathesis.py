"""Requests that Schemathesis makes from the OpenAPI document.

`HALLMARK_SEED`, `HALLMARK_EXAMPLES` and `HALLMARK_PHASES` (such as `coverage,fuzzing,stateful`) widen the search.
"""

import os
import subprocess

from conftest import Hallmark
from servers import EVERY_ROLE, Server


def test_no_generated_request_gets_a_5xx_or_damages_the_log(tmp_path):
    server, hallmark = Server(tmp_path), Hallmark(tmp_path)
    roles = [word for role in EVERY_ROLE for word in ["--role", role]]
    token = hallmark.run("user", "add", "all@example.com", "--home", ".", *roles, exits=0).stdout.strip()
    with server:
        server.certify("orders")
        cert_id, run = server.request("pending"), server.measure("orders", [1, 1])["id"]
        # Half of the requests name things that exist, so that they get past the look-up.
        known = {"fqn": "lake.sales.orders", "cert_id": cert_id, "id": run, "email": "analyst@example.com"}
        pinned = "[parameters]\n" + "".join(f'"path.{name}" = "{value}"\n' for name, value in known.items())
        for settings in ["", pinned]:
            (tmp_path / "schemathesis.toml").write_text(settings)
            command = [
                "schemathesis",
                "run",
                f"{server.url}/api/v1/openapi.json",
                "-H",
                f"Authorization: Bearer {token}",
            ]
            command += ["--checks", "not_a_server_error", "--phases", os.environ.get("HALLMARK_PHASES", "fuzzing")]
            command += ["--seed", os.environ.get("HALLMARK_SEED", "1"), "--generation-database", "none"]
            command += ["--max-examples", os.environ.get("HALLMARK_EXAMPLES", "8"), "--suppress-health-check", "all"]
            ran = subprocess.run(command, cwd=tmp_path, env=server.environment, capture_output=True, text=True)
            assert ran.returncode == 0, ran.stdout + ran.stderr
            # It has not shut itself out, after which every answer would be a 401.
            assert server.send(None, "GET", "accounts", authorization=f"Bearer {token}").status == 200
    hallmark.run("audit", "verify", "--home", ".", exits=0)
