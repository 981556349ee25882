"""Mail to a real SMTP server, and webhooks that the standard's own library verifies."""

import base64
import email
import email.policy
import json
import socket
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from aiosmtpd.controller import Controller
from conftest import contract
from servers import Server, eventually
from standardwebhooks import Webhook, WebhookVerificationError

ORDERS = "lake.sales.orders"
SECRET = "whsec_" + base64.b64encode(b"a sample secret of some length..").decode()
REASON = "Doubled\r\nBcc: other@example.com\r\n.\r\nRCPT TO:<other@example.com>\r\n<!channel> <http://a|b> *now* @here"


class Mailbox:
    """An SMTP server that can be started after its port is known."""

    def __init__(self):
        with socket.create_server(("127.0.0.1", 0)) as free:
            self.port = free.getsockname()[1]
        self.controller, self.mails = Controller(self, hostname="127.0.0.1", port=self.port), []
        self.refusals = []
        self.settings = f"[smtp]\nhost = '127.0.0.1'\nport = {self.port}\ntls = 'none'\nfrom = 'hallmark@example.com'"

    async def handle_DATA(self, _server, _session, envelope):
        if self.refusals:
            return self.refusals.pop(0)
        self.mails.append((envelope.rcpt_tos, email.message_from_bytes(envelope.content, policy=email.policy.default)))
        return "250 OK"

    def revocations(self):
        return [(recipients, mail) for recipients, mail in self.mails if "revoked" in mail["Subject"]]


@pytest.fixture
def mailbox():
    mailbox = Mailbox()
    yield mailbox
    mailbox.controller.stop()


@pytest.fixture
def receiver():
    """An HTTP server that keeps its `calls`, and answers with each of its `statuses` before it says 200."""

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.calls.append((self.path, dict(self.headers), self.rfile.read(int(self.headers["content-length"]))))
            self.send_response(server.statuses.pop(0) if server.statuses else 200)
            self.send_header("location", "/elsewhere")
            self.end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.calls, server.statuses, server.url = [], [], f"http://127.0.0.1:{server.server_port}/hook"
        threading.Thread(target=server.serve_forever).start()
        yield server
        server.shutdown()


def revoke(server, fqn=ORDERS):
    (server.folder / "lake/sales/orders.csv").write_text("id\n1\n")
    cert_id = server.run("owner", "cert", "request", fqn, "--status", "certified")["cert_id"]
    server.run("analyst", "subscribe", fqn)
    server.run("owner", "cert", "revoke", cert_id, "--reason", REASON, "--expected-resolution", "Frühestens Freitag")


def test_a_revocation_is_mailed_and_no_text_adds_a_header(tmp_path, mailbox):
    mailbox.controller.start()
    with Server(tmp_path, mailbox.settings) as server:
        revoke(server, 'far.sales."Aufträge\u2028Bcc: other@example.com"')
        [(recipients, mail)] = eventually(mailbox.revocations)
    assert recipients == ["analyst@example.com"]
    assert set(mail) == {"Message-ID", "From", "To", "Subject", "Content-Type", "Content-Transfer-Encoding", "Date"}
    assert mail["Subject"] == '[Hallmark] Certification revoked: far.sales."Aufträge Bcc: other@example.com"'
    assert REASON in mail.get_content().replace("\r\n", "\n").replace("\n", "\r\n")
    assert "Frühestens Freitag" in mail.get_content()


@pytest.mark.parametrize(
    ("refusal", "status"), [("550 5.4.5 Over quota", "waiting"), ("550 5.1.1 Unknown", "given_up")]
)
def test_mail_that_is_refused_over_a_quota_is_tried_again(tmp_path, mailbox, refusal, status):
    mailbox.refusals = [refusal] * 100
    mailbox.controller.start()
    with Server(tmp_path, mailbox.settings) as server:
        revoke(server)
        tried = eventually(lambda: [one for one in server.get("outbox")["items"] if one["error"]])
        assert tried[0]["status"] == status


def test_mail_waits_in_the_outbox_while_its_server_is_down_and_over_a_restart(tmp_path, mailbox):
    with Server(tmp_path, mailbox.settings) as server:
        revoke(server)
        eventually(lambda: [one for one in server.run("admin", "outbox", "list")["items"] if one["error"]])
        server.restart()
        mailbox.controller.start()
        assert len(eventually(mailbox.revocations)) == 1


def test_a_standard_webhook_verifies_and_keeps_its_id_when_it_is_retried(tmp_path, receiver):
    receiver.statuses = [307]
    settings = f"[webhooks.catalog]\nurl = '{receiver.url}'\nsecret_env = 'SECRET'\ntopics = ['revoked']"
    with Server(tmp_path, settings, SECRET=SECRET) as server:
        revoke(server)
        eventually(lambda: server.run("admin", "outbox", "list")["items"][0]["status"] == "delivered")
    [(_, first, _), (path, headers, body)] = receiver.calls
    payload = Webhook(SECRET).verify(body, headers)
    assert (path, first["webhook-id"], payload["type"]) == ("/hook", headers["webhook-id"], "hallmark.revoked")
    assert payload["data"]["items"][0]["subject"] == ORDERS
    with pytest.raises(WebhookVerificationError):
        Webhook(SECRET).verify(body.replace(b"Doubled", b"Tripled"), headers)


def test_no_text_adds_slack_markup(tmp_path, receiver):
    with Server(
        tmp_path, "[webhooks.chat]\nkind = 'slack'\nurl_env = 'URL'\ntopics = ['revoked']", URL=receiver.url
    ) as s:
        revoke(s)
        message = json.loads(eventually(lambda: receiver.calls)[0][2])
    assert message["mrkdwn"] is False
    assert "&lt;!channel&gt;" in message["text"]
    assert not any(markup in message["text"] for markup in ["<", ">", "@here"])


def test_a_failure_calls_its_reprocessing_hook(tmp_path, receiver):
    settings = f"[webhooks.rebuild]\nkind = 'reprocess'\nurl = '{receiver.url}'\nsecret_env = 'SECRET'"
    with Server(tmp_path, settings, SECRET=SECRET) as server:
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n1\n")
        server.put_contract(ORDERS, contract([{"name": "id", "unique": True}], name="orders"))
        server.run("owner", "dataset", "set", ORDERS, "--reprocessing", "rebuild")
        server.run("engineer", "dataset", "run", ORDERS, exits=1)
        [(_, headers, body)] = eventually(lambda: receiver.calls)
    data = Webhook(SECRET).verify(body, headers)["data"]
    assert (data["table_fqn"], data["attempt"], data["failed"]) == (ORDERS, 1, ["orders.id.unique"])


def test_the_server_does_not_start_without_its_secrets(hallmark, tmp_path):
    (tmp_path / "hallmark.toml").write_text("[webhooks.chat]\nkind = 'slack'\nurl_env = 'NEVER_SET'")
    assert "NEVER_SET" in hallmark.run("serve", "--home", ".", "--listen", "127.0.0.1:0", exits=2).stderr


def test_the_inbox_does_not_call_a_badge_green_that_is_amber_again(tmp_path):
    with Server(tmp_path) as server:
        server.certify("orders")
        server.run("analyst", "subscribe", ORDERS)
        for ids in [[1, 1], [1, 2], [1, 1]]:
            server.measure("orders", ids)
        assert server.badge("orders") == "at_risk"
        inbox = server.get("inbox", "analyst")["items"]
        assert inbox[0]["topic"] == "at_risk" and "is green" not in json.dumps(inbox)


def test_teams_gets_a_card_in_which_a_reason_stays_text(tmp_path, receiver):
    with Server(tmp_path, f"[webhooks.chat]\nkind = 'teams'\nurl = '{receiver.url}'\ntopics = ['revoked']") as server:
        server.run(
            "owner", "cert", "revoke", server.certify("orders"), "--reason", "[Sign in](https://example.org) **now**"
        )
        [attachment] = json.loads(eventually(lambda: receiver.calls)[0][2])["attachments"]
    assert attachment["contentType"] == "application/vnd.microsoft.card.adaptive"
    runs = [run for block in attachment["content"]["body"] for run in block["inlines"]]
    assert {run["type"] for run in runs} == {"TextRun"} and "[Sign in](https://example.org) **now**" in runs[-1]["text"]


def test_pagerduty_gets_one_alert_for_a_failing_table_and_its_end(tmp_path, receiver):
    settings = f"gather_seconds = 0\n[webhooks.pager]\nkind = 'pagerduty'\nurl = '{receiver.url}'\nsecret_env = 'KEY'"

    def events():
        return [json.loads(body) for _, _, body in receiver.calls]

    with Server(tmp_path, settings, KEY="sample-integration-key") as server:
        server.certify("orders")
        server.measure("orders", [1, 1])
        opened = eventually(events)[0]
        assert (opened["event_action"], opened["routing_key"]) == ("trigger", "sample-integration-key")
        assert opened["payload"] == {"summary": f"{ORDERS}: Its checks fail", "source": ORDERS, "severity": "error"}
        server.measure("orders", [1, 2])
        eventually(lambda: events()[-1]["event_action"] == "resolve")
    assert {event["dedup_key"] for event in events()} == {opened["dedup_key"]}
    assert b"sample-integration-key" not in b"".join(path.read_bytes() for path in tmp_path.glob("hallmark.db*"))
