"""Settings from the environment, TLS, `hallmark doctor`, and the files that deploy a server."""

import json
import socket
import ssl
import subprocess
import urllib.request
from pathlib import Path

import pytest
import yaml
from conftest import ROOT, tool
from engines import heavy
from engines.postgres import PASSWORD
from engines.process import free_port, fresh_name
from engines.stand_in import StandIn
from servers import Server
from test_notices import SECRET, Mailbox


def certificate(folder, name="server"):
    options = "req -x509 -newkey rsa:2048 -nodes -subj /CN=sample -addext subjectAltName=IP:127.0.0.1"
    options += f" -addext basicConstraints=CA:false -keyout {name}.key -out {name}.crt"
    subprocess.run(["openssl", *options.split()], cwd=folder, check=True, capture_output=True)


def doctor(hallmark, *more, exits):
    steps = json.loads(hallmark.run("doctor", "--home", ".", "--format", "json", *more, exits=exits).stdout)["steps"]
    return {step["name"]: (step["passed"], step["message"]) for step in steps}


def test_variables_set_and_replace_settings_and_the_portal_leaves_those_alone(tmp_path):
    variables = {"HALLMARK__SOURCES__LAKE__READERS": '["finance"]', "HALLMARK__SOURCES__MORE__URL": "lake"}
    variables |= {"HALLMARK__PUBLIC_BADGES": "true", "HALLMARK__TIME_ZONE": ""}
    with Server(tmp_path, "public_badges = false", **variables) as server:
        assert {one["name"]: one["readers"] for one in server.get("sources")["items"]} == {
            "lake": ["finance"],
            "more": None,
        }
        (tmp_path / "lake/sales/orders.csv").write_text("id\n1\n")
        assert server.send(None, "GET", "/badges/more.sales.orders.svg").status == 200
        form = f"name=lake&url=lake&readers=all&form_token={form_token(server)}"
        answer = server.send(
            "admin", "POST", "/admin/sources/edit", form, **{"content-type": "application/x-www-form-urlencoded"}
        )
        assert answer.status == 409 and b"HALLMARK__SOURCES__LAKE__READERS" in answer.body


def form_token(server):
    return server.text("/admin/sources/edit", "admin").split('name="form_token" value="')[1].split('"')[0]


@pytest.mark.parametrize(
    ("name", "value", "said"),
    [
        ("HALLMARK__SMTP__HOTS", "mail", "HALLMARK__SMTP__HOTS: there is no setting `hots`"),
        ("HALLMARK__GATHER_SECONDS", "soon", "HALLMARK__GATHER_SECONDS: invalid type"),
        ("HALLMARK__TIME_ZONE__NAME", "UTC", "HALLMARK__TIME_ZONE__NAME: `time_zone` has no settings"),
        ("HALLMARK__TLS_KEY", "key.pem", "HALLMARK__TLS_KEY: `tls_certificate` and `tls_key` go together"),
    ],
)
def test_a_wrong_variable_is_named(hallmark, name, value, said):
    (hallmark.folder / "hallmark.toml").write_text("time_zone = 'UTC'\n[sources.lake]\nurl = '.'")
    hallmark.environment = {name: value, "HALLMARK__PUBLIC_BADGES": "true"}
    assert said in doctor(hallmark, exits=1)["settings"][1]


def test_the_doctor_finds_readers_of_a_table_that_is_not_there(hallmark):
    (hallmark.folder / "lake/sales").mkdir(parents=True)
    (hallmark.folder / "lake/sales/refunds.csv").write_text("id\n1\n")
    readers = "{Sales = ['a'], 'sales.refunds' = ['a'], 'sales.refund' = ['a']}"
    (hallmark.folder / "hallmark.toml").write_text(f"[sources.lake]\nurl = 'lake'\nreaders_of = {readers}")
    said = "its `readers_of` names `sales.refund`, and it has no such schema or table"
    assert doctor(hallmark, exits=1)["source lake"] == (False, said)


def test_the_server_speaks_tls_and_a_stalled_handshake_blocks_nobody(tmp_path, hallmark, monkeypatch):
    certificate(tmp_path)
    with Server(tmp_path, "tls_certificate = 'server.crt'\ntls_key = 'server.key'") as server:
        port = int(server.url.rsplit(":", 1)[1])
        with socket.create_connection(("127.0.0.1", port)):
            trusting = urllib.request.HTTPSHandler(context=ssl.create_default_context(cafile=tmp_path / "server.crt"))
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}), trusting)
            assert opener.open(f"https://127.0.0.1:{port}/healthz").status == 200
        assert "certificate" in server.run("admin", "source", "list", exits=2)
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "server.crt"))
        assert server.run("admin", "source", "list")["items"]
    certificate(tmp_path, "other")
    hallmark.environment = {"HALLMARK__TLS_KEY": "other.key"}
    assert "do not work together" in hallmark.run("serve", "--home", ".", exits=2).stderr


def test_the_doctor_tests_each_part_and_sends_tests_from_the_portal_too(tmp_path, hallmark):
    mailbox, closed = Mailbox(), f"http://127.0.0.1:{free_port()}"
    with StandIn(lambda _: (200, {})) as receiver:
        settings = f"public_url = '{closed}'\n{mailbox.settings}\n[sources.gone]\nurl = 'nowhere'\n"
        settings += f"[oidc]\nissuer = '{closed}'\nclient_id = 'c'\n"
        settings += f"[webhooks.chat]\nurl = '{receiver.origin}'\nsecret_env = 'S'\n"
        settings += f"[catalogs.metabase]\nurl = '{receiver.origin}'\nsecret_env = 'S'\nsources = {{lake = ['Prod']}}\n"
        settings += f"[catalogs.datahub]\nurl = '{closed}'\nsecret_env = 'S'"
        server = Server(tmp_path, settings, S=SECRET)
        assert "variable S is not set" in doctor(hallmark, exits=1)["settings"][1]
        hallmark.environment = {"S": SECRET}
        failing = {"source gone", "sign-on", "catalog datahub"}
        assert {name for name, (passed, _) in doctor(hallmark, exits=1).items() if not passed} == failing | {"mail"}

        mailbox.controller.start()
        found = doctor(hallmark, "--send-test", "sample@example.com", "--send-test", "chat", exits=1)
        assert {name for name, (passed, _) in found.items() if not passed} == failing
        assert receiver.requests[-1].json()["type"] == "hallmark.test"
        with server:
            steps = server.run("admin", "doctor", "--remote", "--send-test", "chat", exits=1)["steps"]
            assert {step["name"] for step in steps if not step["passed"]} == failing
            assert server.text("/admin/health", "admin").count("Send") == 2
            form = f"to=admin@example.com&form_token={form_token(server)}"
            server.send(
                "admin", "POST", "/admin/health/test", form, **{"content-type": "application/x-www-form-urlencoded"}
            )
        mailbox.controller.stop()
    assert [recipients for recipients, _ in mailbox.mails] == [["sample@example.com"], ["admin@example.com"]]


@heavy
def test_the_workflows_pass_actionlint():
    workflows = [ROOT / ".github/workflows/release.yml", ROOT / "examples/ci/github-actions.yml"]
    subprocess.run([tool("actionlint", "actionlint"), *workflows], cwd=ROOT, check=True)


@heavy
def test_the_compose_file_renders_and_its_settings_reach_a_store(hallmark, postgres):
    program = next(Path(tool("docker-compose")).parents[1].rglob("docker-compose"))
    command = [program, "--file", ROOT / "deploy/compose.yaml", "config"]
    rendered = subprocess.run(command, env={"HALLMARK_STORE_PASSWORD": PASSWORD}, check=True, capture_output=True)
    postgres.sql(f"CREATE DATABASE {(name := fresh_name())}")
    given = yaml.safe_load(rendered.stdout)["services"]["hallmark"]["environment"]
    store = given["HALLMARK__STORE"].replace("postgres://hallmark@postgres/hallmark", f"{postgres.address}/{name}")
    hallmark.environment = given | {"HALLMARK__STORE": store}
    assert doctor(hallmark, exits=0)["store"][0]


@heavy
def test_the_chart_renders_settings_that_the_server_reads(hallmark, tmp_path):
    sources = {"my-lake": {"url": str(tmp_path), "readers": ["a&b", "ü"], "watch_seconds": 60}}
    settings = {"gather_seconds": 5, "public_badges": True, "sources": sources, "limits": {"lineage_links": 2_000_000}}
    values = {"image": "hallmark:0.1.0", "settings": settings, "secretName": "s", "tlsSecretName": "t"}
    (tmp_path / "values.yaml").write_text(
        yaml.safe_dump(values | {"ingress": {"host": "h.example.com", "tlsSecretName": "t"}})
    )

    def helm(*arguments):
        command = [
            tool("kubernetes-helm", "helm"),
            *arguments,
            ROOT / "deploy/helm/hallmark",
            "--values",
            "values.yaml",
        ]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)

    assert helm("lint", "--strict").returncode == 0, helm("lint", "--strict")
    assert "several replicas need" in helm("template", "--set", "replicas=2").stderr
    made = {one["kind"]: one for one in yaml.safe_load_all(helm("template").stdout)}
    assert set(made) == {"Deployment", "Service", "PersistentVolumeClaim", "Ingress"}
    certificate(tmp_path, "tls")
    [container] = made["Deployment"]["spec"]["template"]["spec"]["containers"]
    hallmark.environment = {one["name"]: one["value"].replace("/etc/hallmark/tls/", "") for one in container["env"]}
    assert set(doctor(hallmark, exits=0)) == {"settings", "TLS", "source my-lake"}
