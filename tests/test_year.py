"""An ordinary year of one server, whose clock libfaketime turns, with real mail and webhook receivers."""

import hashlib
import html
import json
import os
import re
from datetime import UTC, datetime, timedelta
from urllib.parse import quote
from urllib.request import Request, urlopen

import pyarrow as pa
import pytest
from conftest import contract
from deltalake import DeltaTable, write_deltalake
from engines.postgres import PASSWORD
from servers import EVERY_ROLE, UNIQUE_ID, Server, eventually
from standardwebhooks import Webhook
from test_notices import SECRET, mailbox, receiver  # noqa: F401

ORDERS, PURCHASES, LEDGER, PAY = "lake.sales.orders", "lake.sales.purchases", "lake.sales.ledger", "lake.hr.pay"
PAGES = ["/explore", "/data-quality/catalog-browser", "/governance", "/governance/certifications", "/governance/sla"]
PAGES += ["/governance/approvals", "/governance/contracts", "/governance/search?q=sales", "/ai-assistant?q=ledger"]
SETTINGS = """
gather_seconds = 0
policies.house = {{based_on = 'review', owner = 'steward@example.com', parts = ['ownership', 'classification']}}
policies.board = {{based_on = 'governed'}}
default_policy = 'house'
webhooks.all = {{url = '{}', secret_env = 'SECRET', topics = ['backfill', 'deprecated', 'incident']}}
"""
ID = [UNIQUE_ID[0] | {"classification": "internal"}]


class Year(Server):
    """Day 0 is today."""

    def turn_to(self, day):
        self.offset = timedelta(days=day)
        (self.folder / "turning").write_text(f"+{day}d")
        (self.folder / "turning").replace(self.folder / "clock")

    def day(self, later=0):
        return str((datetime.now(UTC) + self.offset + timedelta(days=later)).date())

    def live_to(self, day, **badges):
        """Waits for the scheduler's runs, after which the tables must have these badges."""
        self.turn_to(day)
        eventually(lambda: all(self.badge(table) == state for table, state in badges.items()))
        self.agree(**badges)

    def agree(self, **badges):
        assert {table: self.badge(table) for table in badges} == badges
        for path in PAGES + [f"/datasets/lake.sales.{table}" for table in badges]:
            shown = re.findall(r'data-table="lake\.sales\.(\w+)" data-badge="(\w+)"', self.text(path, "analyst"))
            assert all(badges[table] == state for table, state in shown if table in badges), (path, shown)
            assert shown or path != "/explore"

    def cert_id(self, fqn):
        return self.get(f"datasets/{fqn}")["certification"]["cert_id"]

    def verify_page(self, file):
        token = hashlib.sha256(f"form\n{self.tokens['auditor'].strip()}".encode()).hexdigest()
        fields = {"form_token": token.encode(), "key": self.text("log/key").strip().encode(), "bundle.file": file}
        part = b'--edge\r\nContent-Disposition: form-data; name="%b"\r\n\r\n%b\r\n'
        body = b"".join(part % (name.encode(), value) for name, value in fields.items()) + b"--edge--\r\n"
        headers = {"authorization": f"Bearer {self.tokens['auditor'].strip()}"}
        request = Request(f"{self.url}/verify", body, headers | {"content-type": "multipart/form-data; boundary=edge"})
        with urlopen(request) as answer:
            return html.unescape(answer.read().decode())


@pytest.fixture(params=["sqlite", "postgresql"])
def year(request, tmp_path, mailbox, receiver):  # noqa: F811
    mailbox.controller.start()
    store = request.getfixturevalue("postgres").store() if request.param == "postgresql" else ""
    settings = store + SETTINGS.format(receiver.url) + mailbox.settings
    server = Year(tmp_path, settings, EVERY_ROLE, SECRET=SECRET, STORE_PASSWORD=PASSWORD)
    with (tmp_path / "hallmark.toml").open("a") as file:
        file.write("watch_seconds = 0\nreaders_of = {hr = ['owner@example.com', 'admin@example.com']}\n")
    server.turn_to(0)
    server.environment |= {"LD_PRELOAD": os.environ["LIBFAKETIME"], "FAKETIME_TIMESTAMP_FILE": str(tmp_path / "clock")}
    server.environment |= dict.fromkeys(["FAKETIME_NO_CACHE", "FAKETIME_DONT_FAKE_MONOTONIC", "NO_FAKE_STAT"], "1")
    with server:
        yield server


def test_a_year_of_ordinary_events(year, mailbox, receiver):  # noqa: F811
    def mailed(role, words):
        to = [f"{role}@example.com"]
        return eventually(lambda: [1 for them, mail in mailbox.mails if them == to and words in mail.get_content()])

    lake, ledger = year.folder / "lake", year.folder / "lake/sales/ledger"
    (lake / "hr").mkdir()
    for file in ["sales/orders.csv", "hr/pay.csv"]:
        (lake / file).write_text("id\n1\n2\n")
    write_deltalake(ledger, pa.table({"id": [1, 2, 3, 4]}))
    for fqn in [ORDERS, LEDGER]:
        year.put_contract(fqn, contract(ID, name=fqn.split(".")[2]))
        year.run("admin", "dataset", "set", fqn, "--owner", "owner@example.com", "--steward", "steward@example.com")
        year.run("engineer", "dataset", "run", fqn)
        year.run("owner", "cert", "approve", year.run("engineer", "cert", "request", fqn)["cert_id"])
    year.run("analyst", "subscribe", ORDERS)
    green = {"orders": "certified", "ledger": "certified"}
    year.agree(**green)

    # Who may see rows, and a pipeline that needs more than green.
    year.live_to(20, **green)
    assert "not among the readers" in json.dumps(year.run("engineer", "query", f"SELECT * FROM {PAY}", exits=2))
    for _ in range(3):
        year.run("consumer", "gate", ORDERS, "--policy", "house", "--consumer", "nightly")
    stopped = year.run("consumer", "gate", ORDERS, "--policy", "board", "--consumer", "nightly", exits=1)
    assert [objection["code"] for objection in stopped["tables"][0]["objections"]] == ["weaker_policy"]
    year.run("analyst", "query", f"SELECT * FROM {ORDERS}")
    read_on = year.day()

    # A report, an append, and then two backfills: one that versions show, and one that is declared.
    year.live_to(60, **green)
    year.send("analyst", "POST", "reports", {"name": "First quarter", "datasets": [ORDERS, LEDGER]}).ok()
    write_deltalake(ledger, pa.table({"id": [5]}), mode="append")
    year.measure("ledger")
    assert not year.get(f"changes?table_fqn={LEDGER}&kind=backfilled")["items"]
    DeltaTable(ledger).delete("id = 1")
    year.live_to(90, **green)
    mailed("analyst", "Its version 2 deleted or replaced rows")
    year.run("engineer", "dataset", "backfill", ORDERS, "--reason", "Late refunds", "--from", year.day(-45))
    mailed("analyst", "Reason: Late refunds")

    # New limitations, and a proposal that is tried first.
    year.live_to(120, **green)
    year.run("steward", "cert", "correct", year.cert_id(ORDERS), "--known-limitations", "No Canada", "--reason", "Seen")
    mailed("analyst", "No Canada")
    year.put_contract(ORDERS, contract([UNIQUE_ID[0] | {"logicalTypeOptions": {"maximum": 1}}], name="orders"))
    tried = year.run("owner", "contract", "try", ORDERS, exits=1)
    assert "no classification of `id`" in tried["warnings"][0]
    assert "would break the policy" in year.text(f"/governance/approvals?table_fqn={ORDERS}&show=proposals", "owner")
    year.run("owner", "contract", "reject", ORDERS)
    year.agree(**green)

    # The owner's holiday, in which a load fails and the table is renamed.
    holiday = ["--to", "auditor@example.com", "--from", year.day(55), "--until", year.day(75)]
    year.run("owner", "account", "deputy", "owner@example.com", *holiday)
    year.live_to(180, **green)
    year.measure("orders", [1, 1])
    year.agree(orders="at_risk", ledger="certified")
    mailed("auditor", "is open")
    year.measure("orders", [1, 2])
    year.agree(**green)
    old_bundle, certified_on = year.send("auditor", "GET", f"datasets/{ORDERS}/certificate").body, year.day()
    year.live_to(190, **green)
    (lake / "sales/orders.csv").rename(lake / "sales/purchases.csv")
    year.measure("orders")
    assert f"rename?to={quote(PURCHASES)}" in year.text(f"/datasets/{ORDERS}", "auditor")
    year.run("auditor", "dataset", "rename", ORDERS, PURCHASES)
    year.agree(orders="deprecated", purchases="at_risk", ledger="certified")
    mailed("analyst", f"Use {PURCHASES} instead")
    assert "Genuine: signed by" in year.verify_page(old_bundle)
    year.run("auditor", "cert", "renew", year.cert_id(PURCHASES))
    green = {"orders": "deprecated", "purchases": "certified", "ledger": "certified"}
    year.live_to(200, **green)
    year.run("auditor", "cert", "renew", year.cert_id(PURCHASES), exits=2)

    # The steward leaves, and their address is used again.
    year.live_to(270, **green)
    leave = ["account", "leave", "steward@example.com", "--to", "engineer@example.com"]
    preview = year.run("admin", *leave, "--dry-run")
    assert year.get(f"datasets/{LEDGER}")["steward"] == "steward@example.com"
    assert year.run("admin", *leave) == preview | {"dry_run": False}
    assert (preview["reassigned"], preview["policies"]) == ([LEDGER, PURCHASES], ["house"])
    year.send("admin", "POST", "/scim/v2/Users", {"userName": "steward@example.com"}).ok()
    year.agree(**green)

    # The yearly review, a new key, and the auditor's questions.
    year.live_to(350, **green)
    year.run("owner", "cert", "renew", year.cert_id(LEDGER))
    bundle, pack = (year.send("auditor", "GET", f"datasets/{LEDGER}/{part}").body for part in ["certificate", "pack"])
    year.send("admin", "POST", "log/keys/rotate", {}).ok()
    assert all("<h2>Verified" in year.verify_page(file) for file in [bundle, pack])
    year.live_to(364, **green)
    certified = year.run("auditor", "dataset", "list", "--certified", "--as-of", certified_on)["items"]
    assert [table["fqn"] for table in certified] == [LEDGER, ORDERS]
    assert ORDERS in year.text(f"/audit/past?as_of={certified_on}", "auditor")
    reads = [
        (one["day"], one["name"], one["times"]) for one in year.run("auditor", "dataset", "reads", ORDERS)["items"]
    ]
    assert reads == [(read_on, "analyst@example.com", 1), (read_on, "nightly", 4)]
    assert "nightly" in year.text(f"/datasets/{ORDERS}/reads", "auditor")

    assert year.send("auditor", "POST", "log/audit").ok()["passed"]
    types = set()
    for _, headers, body in receiver.calls:
        sent_at = datetime.fromtimestamp(int(headers["webhook-timestamp"]), UTC)
        assert headers["webhook-signature"] == Webhook(SECRET).sign(headers["webhook-id"], sent_at, body.decode())
        types.add(json.loads(body)["type"])
    assert types == {"hallmark.backfill", "hallmark.deprecated", "hallmark.incident"}
