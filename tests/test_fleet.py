"""Two servers on one store."""

import copy
import fcntl
import http.client
import http.server
import itertools
import json
import os
import random
import signal
import subprocess
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from datetime import UTC, datetime

import pyarrow as pa
import pytest
from conftest import contract
from engines.postgres import PASSWORD
from servers import UNIQUE_ID, Server, eventually
from verifier import verify_bundle

VERIFY = ["audit", "verify", "--home", "."]


@pytest.fixture
def pair(hallmark, postgres, tmp_path):
    """Makes two servers that are not started yet. `rows` reads their store."""

    def make(settings=""):
        store = postgres.store() + "lease_seconds = 3\ngather_seconds = 0\n"
        first, schema = Server(tmp_path, store + settings, STORE_PASSWORD=PASSWORD), postgres.schema
        first.rows = lambda sql: postgres.sql(sql.replace("FROM ", f"FROM {schema}."))
        return first, copy.copy(first)

    yield make
    hallmark.environment["STORE_PASSWORD"] = PASSWORD
    hallmark.run(*VERIFY, exits=0)


def tell_of_write(server, table, *inputs):
    named = [{"namespace": "hallmark", "name": f"lake.sales.{name}"} for name in [table, *inputs]]
    event = {"eventTime": datetime.now(UTC).isoformat(), "eventType": "COMPLETE", "run": {"runId": table}}
    event |= {"job": {"namespace": "n", "name": table}, "inputs": named[1:], "outputs": named[:1]}
    server.send("engineer", "POST", "lineage", event).ok()


def test_what_one_acknowledges_the_other_answers_with_at_once(pair):
    one, other = pair()
    with one, other:

        def seen(table):
            listed = {item["fqn"]: item["badge"]["state"] for item in other.get("datasets")["items"]}
            return {other.get(f"/badges/lake.sales.{table}.json")["state"], listed[f"lake.sales.{table}"]}

        cert_id, _ = one.certify("orders"), one.certify("revenue")
        assert seen("orders") == seen("revenue") == {"certified"}
        tell_of_write(one, "revenue", "orders")
        one.run("owner", "cert", "revoke", cert_id, "--reason", "Doubled")
        assert (seen("orders"), seen("revenue")) == ({"revoked"}, {"at_risk"})

        key = other.text("log/key").strip()
        one.run("admin", "key", "rotate")
        assert other.text("log/key") == one.text("log/key") != key + "\n"
        other.certify("refunds")
        verify_bundle(one.get("datasets/lake.sales.refunds/certificate"), key, datetime.now(UTC))

        one.run("admin", "account", "disable", "analyst@example.com")
        assert other.send("analyst", "GET", "/badges/lake.sales.refunds.json").status in [401, 403]


def restart(postgres, *commands):
    postgres.stop()
    try:
        [subprocess.run(command, check=True) for command in commands]
    finally:
        postgres.resume()


def test_after_a_failover_that_loses_a_revocation_no_server_shows_the_badge(pair, hallmark, postgres, tmp_path):
    one, other = pair()
    badge, data, standby = "/badges/lake.sales.orders.json", postgres.folder / "data", postgres.folder / "standby"

    def restarting(*commands):
        restart(postgres, *commands)
        eventually(lambda: other.send("admin", "GET", "/metrics").status == 200)

    with one, other:
        cert_id = one.certify("orders")
        restarting(["cp", "-a", data, standby])
        assert other.get(badge)["state"] == "certified"
        one.run("owner", "cert", "revoke", cert_id, "--reason", "Doubled")
        restarting(["rm", "-r", data], ["mv", standby, data])
        for server in [other, one]:
            answers = [server.send("admin", "GET", path) for path in [badge, "datasets", "/readyz"]]
            assert {answer.problem() for answer in answers} == {(503, "log_mismatch")}
            assert "hallmark_trusted 0" in server.send("admin", "GET", "/metrics").body.decode()
    hallmark.environment["STORE_PASSWORD"] = PASSWORD
    hallmark.run("resume", "--home", ".", "--reason", "A failover", "--keep-access", exits=0)
    with one:
        assert one.badge("orders") == "at_risk"


def test_a_standby_that_lags_shows_no_badge_and_is_not_taken_for_a_loss(pair, postgres):
    one, other = pair()
    badge, data = "/badges/lake.sales.orders.json", postgres.folder / "data"
    standby, primary = postgres.folder / "lagging", postgres.folder / "primary"
    with one, other:
        cert_id = one.certify("orders")
        restart(postgres, ["cp", "-a", data, standby], ["touch", standby / "standby.signal"])
        eventually(lambda: one.send("admin", "GET", badge).status == 200)
        one.run("owner", "cert", "revoke", cert_id, "--reason", "Doubled")
        restart(postgres, ["mv", data, primary], ["mv", standby, data])
        try:
            assert {other.send("admin", "GET", badge).problem() for _ in range(20)} == {(503, "store_unavailable")}
        finally:
            restart(postgres, ["rm", "-r", data], ["mv", primary, data])
        eventually(lambda: other.send("admin", "GET", badge).status == 200)
        assert other.get(badge)["state"] == "revoked"


def test_a_dead_servers_run_is_taken_over_and_a_live_ones_is_not(pair, postgres):
    url, schema = postgres.load(t=pa.table({"id": [1, 2]})), postgres.schema
    one, other = pair(f"[sources.wh]\nurl = '{url}'\npassword_env = 'STORE_PASSWORD'\n")
    with one, other, postgres.connect() as holder:
        one.send("engineer", "PUT", f"datasets/wh.{schema}.t/contract", contract(UNIQUE_ID)).ok()
        holder.execute(f"BEGIN; LOCK {schema}.t")
        run = one.send("engineer", "POST", f"datasets/wh.{schema}.t/runs").ok()["id"]
        takeovers = f"SELECT takeovers FROM runs WHERE id = '{run}'"
        time.sleep(5)
        assert one.rows(takeovers) == [(0,)]
        one.process.kill()
        eventually(lambda: one.rows(takeovers) == [(1,)])
        holder.execute("COMMIT")
        assert eventually(lambda: other.get(f"runs/{run}").get("outcome")) == "passed"


def test_a_connection_that_falls_silent_in_a_write_gives_503_on_each_server(pair, postgres):
    one, other = pair()
    request = ("owner", "POST", "certifications", {"table_fqn": "elsewhere.sales.t", "status": "certified"})
    with one, other, postgres.connect() as holder, ThreadPoolExecutor() as pool:
        holder.execute(f"BEGIN; LOCK {postgres.schema}.log IN SHARE MODE")
        first = pool.submit(one.send, *request)
        [[backend]] = eventually(lambda: postgres.sql("SELECT pid FROM pg_locks WHERE NOT granted AND relation > 0"))
        os.kill(backend, signal.SIGSTOP)
        try:
            holder.execute("COMMIT")
            with open(one.folder / "log.lock") as lock:
                # This waits as another server would, and then hangs as one might.
                taken = pool.submit(fcntl.flock, lock, fcntl.LOCK_EX)
                second = pool.submit(other.send, *request)
                assert first.result().problem() == second.result().problem() == (503, "store_unavailable")
                taken.result(60)
        finally:
            os.kill(backend, signal.SIGCONT)
        other.send(*request).ok()


class Hook(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        self.server.bodies.append(self.rfile.read(int(self.headers["content-length"])).decode())
        self.send_response(204)
        self.end_headers()

    def log_message(self, *_):
        pass


def test_killing_one_under_load_loses_no_job_and_applies_none_twice(pair):
    hook = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Hook)
    hook.bodies = []
    threading.Thread(target=hook.serve_forever, daemon=True).start()
    servers = pair("[webhooks.chat]\nkind = 'slack'\nurl_env = 'CHAT'\n")
    servers[0].environment["CHAT"] = f"http://127.0.0.1:{hook.server_port}/"
    chance, numbers, rows = random.Random(9), itertools.count(), servers[0].rows
    scheduled, asked, revoked = [], [], []

    def work(server):
        """A load for the schedule to measure, a run that nobody waits for, and a revocation to announce."""
        name = f"t{next(numbers)}x"
        (server.folder / f"lake/sales/{name}.csv").write_text("id\n1\n1\n")
        server.send("engineer", "PUT", f"datasets/lake.sales.{name}/contract", contract(UNIQUE_ID, name=name)).ok()
        tell_of_write(server, name)
        scheduled.append(f"lake.sales.{name}")
        asked.append(server.send("engineer", "POST", "datasets/lake.sales.orders/runs").ok()["id"])
        request = {"table_fqn": f"elsewhere.sales.{name}", "status": "certified"}
        cert_id = server.send("owner", "POST", "certifications", request).ok()["cert_id"]
        server.send("owner", "POST", f"certifications/{cert_id}/revoke", {"reason": "A reason"}).ok()
        revoked.append(f"elsewhere.sales.{name}")

    def until(is_over, server):
        with suppress(OSError, http.client.HTTPException):
            while not is_over.is_set():
                work(server)

    with servers[0], servers[1]:
        servers[0].validate("orders")
        for turn in range(6):
            victim, is_over, before = servers[turn % 2], threading.Event(), len(revoked)
            with ThreadPoolExecutor() as pool:
                loads = [pool.submit(until, is_over, server) for server in servers]
                try:
                    eventually(lambda: len(revoked) > before + 3)  # noqa: B023
                    time.sleep(chance.uniform(0, 0.3))
                    asked.append(victim.send("engineer", "POST", "datasets/lake.sales.orders/runs").ok()["id"])
                    victim.process.kill()
                    time.sleep(0.3)
                finally:
                    is_over.set()
            for load in loads:
                load.result()
            # The last one stays dead.
            if turn < 5:
                victim.restart()

        measured = "SELECT dataset FROM runs WHERE started_by = 'hallmark' AND outcome = 'failed'"
        eventually(lambda: set(scheduled) <= {dataset for [dataset] in rows(measured)})
        eventually(lambda: not rows("SELECT 1 FROM runs WHERE outcome IS NULL"))
        eventually(lambda: all(any(name in body and "evoked" in body for body in hook.bodies) for name in revoked))
    hook.shutdown()
    hook.server_close()

    assert set(Counter(rows(measured)).values()) == {1}
    assert set(asked) <= {run_id for [run_id] in rows("SELECT id FROM runs WHERE outcome = 'passed'")}
    assert rows("SELECT 1 FROM runs WHERE takeovers > 0") and not rows("SELECT 1 FROM runs WHERE outcome = 'error'")
    log = [(position, json.loads(entry)) for position, entry in rows("SELECT position, entry FROM log ORDER BY 1")]
    assert [position for position, _ in log] == list(range(len(log)))
    logged = Counter((entry["kind"], entry["table_fqn"]) for _, entry in log if entry.get("table_fqn"))
    assert all(logged["revoked", name] == 1 for name in revoked)
    assert all(count == 1 for (kind, _), count in logged.items() if kind == "incident_opened")
