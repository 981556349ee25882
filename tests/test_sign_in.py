"""Signing in through a real OpenID provider, in a real browser."""

import json
import os
import re
import shutil
import sqlite3
from contextlib import closing
from urllib.parse import parse_qsl, urlencode, urlsplit

import pytest
from browsing import follow, press, violations
from conftest import ROOT
from engines.process import Process, call, free_port
from playwright.sync_api import expect
from servers import Server

ROLES = "[oidc.roles]\nsteward = ['Data Stewards']\nanalyst = ['analysts', 'all@example.com']\n"
SAM = {"email": "Sample@Example.com", "email_verified": True, "groups": ["data stewards", "Finance"]}


class Provider(Process):
    def __init__(self, folder):
        self.folder, self.client_port, port = folder, free_port(), free_port()
        self.url, self.site = f"http://127.0.0.1:{port}", f"http://127.0.0.1:{self.client_port}"
        (folder / "node_modules").symlink_to(f"{os.environ['OIDC_PREFIX']}/node_modules")
        shutil.copy(ROOT / "tests/oidc/provider.mjs", folder)
        command = ["node", "provider.mjs", port, f"{self.site}/sign-in/oidc/callback"]
        self.start(command, lambda: call(f"{self.url}/.well-known/openid-configuration"))

    def serve(self, folder, more=ROLES, secret="oidc-s3cret", issuer=None):
        settings = f"public_url = '{self.site}'\n[oidc]\nissuer = '{issuer or self.url}'\nclient_id = 'hallmark'\n"
        settings += f"secret_env = 'SECRET'\nname = 'Sample ID'\nscopes = ['groups']\n{more}"
        server = Server(folder, settings, ["admin", "owner"], SECRET=secret)
        server.port = self.client_port
        return server


@pytest.fixture(scope="module")
def provider(tmp_path_factory):
    started = Provider(tmp_path_factory.mktemp("provider"))
    yield started
    started.stop()


@pytest.fixture
def sign_in(browser, provider):
    contexts = []

    def go(login="s1", start="/", **claims):
        (provider.folder / "people.json").write_text(json.dumps({login: SAM | claims}))
        contexts.append(browser.new_context(base_url=provider.site))
        page = contexts[-1].new_page()
        page.visited = []
        page.on("request", lambda request: page.visited.append(request.url))
        page.goto(start)
        follow(page, "Sign in with Sample ID")
        page.get_by_label("Login").fill(login)
        press(page, "Continue")
        page.wait_for_url(f"{provider.site}/**")
        return page

    yield go
    for context in contexts:
        context.close()


def account(server, email="sample@example.com"):
    return next((item for item in server.get("accounts")["items"] if item["email"] == email), None)


def refused(page, words):
    expect(page.get_by_role("alert")).to_contain_text(words)
    assert page.request.get("/api/v1/datasets").status == 401


def test_groups_give_roles_and_each_sign_in_brings_them_up_to_date(provider, sign_in, tmp_path, hallmark):
    with provider.serve(tmp_path) as server:
        refused(sign_in(groups=None), "sent no claim groups")
        page = sign_in(start="/governance/search?q=a+b&certified=true")
        assert dict(parse_qsl(urlsplit(page.url).query)) == {"q": "a b", "certified": "true"}
        assert (account(server)["roles"], account(server)["groups"]) == (["steward"], ["data stewards", "finance"])

        # A new address at the provider is the same person, and a group that reads like an address is nobody's.
        sign_in(email="renamed@example.com", groups="all@example.com")
        assert (account(server)["roles"], account(server)["groups"]) == (["analyst"], [])
        assert account(server, "renamed@example.com") is None
        assert [item["kind"] for item in server.get("changes")["items"][:2]] == ["account_changed", "account_added"]

        server.tokens["sam"] = hallmark.run("user", "token", "sample@example.com", "--home", ".", exits=0).stdout
        assert server.send("sam", "GET", "datasets").status == 200
        # As Keycloak and Entra tell of someone with no groups.
        refused(sign_in(groups=None), "None of your groups has a role")
        assert page.request.get("/api/v1/datasets").status == server.send("sam", "GET", "datasets").status == 401
        assert sign_in().url.endswith("/governance")
    hallmark.run("audit", "verify", "--home", ".", exits=0)


def test_tokens_stop_a_day_after_the_last_sign_in(provider, sign_in, tmp_path, hallmark):
    with provider.serve(tmp_path) as server:
        sign_in()
        server.tokens["sam"] = hallmark.run("user", "token", "sample@example.com", "--home", ".", exits=0).stdout
        for hours, status in [(23, 200), (2, 401)]:
            with closing(sqlite3.connect(tmp_path / "hallmark.db")) as database, database:
                database.execute("UPDATE identities SET confirmed_at = confirmed_at - ?", [hours * 3600 * 10**6])
            assert server.send("sam", "GET", "datasets").status == status
        sign_in()
        assert server.send("sam", "GET", "datasets").status == 200


def test_a_second_audience_and_a_timestamp_in_text_are_taken(provider, sign_in, tmp_path):
    with provider.serve(tmp_path):
        assert sign_in(updated_at="2026-03-10T12:00:00.000Z").url.endswith("/governance")
        assert sign_in(id_token={"aud": ["hallmark", "project"], "azp": "hallmark"}).url.endswith("/governance")
        refused(sign_in(id_token={"aud": ["hallmark", "project"], "azp": "project"}), "another client")


def test_nobody_gets_an_account_that_is_not_theirs(provider, sign_in, tmp_path, hallmark):
    with provider.serve(tmp_path) as server:
        hallmark.run("user", "add", "robot@example.com", "--role", "engineer", "--service", "--home", ".", exits=0)
        before = server.get("accounts")
        refused(sign_in(email="admin@example.com", email_verified=False), "has not verified")
        refused(sign_in(email="admin@example.com", email_verified=None), "trust_email")
        refused(sign_in(email="admin@example.com", groups=[]), "None of your groups")
        refused(sign_in(email="robot@example.com"), "is a service")
        refused(sign_in(groups=[]), "None of your groups")
        refused(page := sign_in("unwilling"), "access_denied")
        assert server.get("accounts") == before and not violations(page)

        sign_in()
        refused(sign_in("another"), "belongs to another identity")
        server.send("admin", "PATCH", "accounts/sample@example.com", {"disabled": True}).ok()
        refused(sign_in(), "disabled")


def test_a_link_from_before_the_first_sign_in_is_spent(provider, sign_in, tmp_path, hallmark):
    with provider.serve(tmp_path) as server:
        added = hallmark.run("user", "add", "sample@example.com", "--role", "analyst", "--home", ".", exits=0)
        link = re.search(r"/join\S+", added.stderr)[0]
        assert server.send(None, "GET", link).status == 200
        sign_in()
        assert server.send(None, "GET", link).status == 404


def test_a_way_back_works_once_and_only_in_the_browser_that_set_out(provider, sign_in, tmp_path):
    with provider.serve(tmp_path) as server:
        page = sign_in(start="/sign-in?next=//elsewhere.invalid")
        assert page.url == f"{provider.site}/governance"
        back = next(url for url in page.visited if "/callback?" in url).removeprefix(provider.site)
        assert server.send(None, "GET", back).status == 401

        started = server.send(None, "GET", "/sign-in/oidc")
        cookie, asked = started.headers["set-cookie"].split(";")[0], dict(parse_qsl(started.headers["location"]))
        assert server.send(None, "GET", back, cookie=cookie).status == 401
        stolen = urlencode(dict(parse_qsl(urlsplit(back).query)) | {"state": asked["state"]})
        answer = server.send(None, "GET", f"/sign-in/oidc/callback?{stolen}", cookie=cookie)
        assert answer.status == 403 and "set-cookie" not in answer.headers


def test_without_a_table_of_roles_admins_set_them_and_a_password_no_longer_works(provider, sign_in, tmp_path, hallmark):
    more = "default_roles = ['consumer']\ntrust_email = true\ngroups_claim = 'realm.teams'"
    with provider.serve(tmp_path, more) as server:
        sign_in(email_verified=None, realm={"teams": ["Sales"]})
        assert (account(server)["roles"], account(server)["groups"]) == (["consumer"], ["sales"])

        invited = hallmark.run("user", "token", "owner@example.com", "--home", ".", "--format", "json", exits=0)
        typed, form = (
            "email=owner@example.com&password=a+long+password",
            {"content-type": "application/x-www-form-urlencoded"},
        )
        server.send(None, "POST", json.loads(invited.stdout)["join_path"], typed, **form)
        assert server.send(None, "POST", "/sign-in", typed, **form).status == 303
        sign_in("o1", email="owner@example.com")
        assert account(server, "owner@example.com")["roles"] == ["owner"]
        assert server.send(None, "POST", "/sign-in", typed, **form).status == 401


def test_a_wrong_secret_or_issuer_is_named(provider, sign_in, tmp_path):
    with provider.serve(tmp_path / "a", secret="wrong-s3cret"):
        refused(page := sign_in(), "invalid_client")
        assert "s3cret" not in page.content()
    with provider.serve(tmp_path / "b", issuer=f"{provider.url}/") as server:
        answer = server.send(None, "GET", "/sign-in/oidc")
        assert answer.status == 503 and b"unexpected issuer" in answer.body


@pytest.mark.parametrize(
    "text, words",
    [
        ("[oidc]\nissuer = 'https://id.invalid'\nclient_id = 'h'", "needs `public_url`"),
        ("[oidc]\nissuer = 'http://id.invalid'\nclient_id = 'h'", "https://"),
        ("[oidc]\nissuer = 'https://id.invalid'\nclient_id = 'h'\nroles.boss = ['a']", "boss"),
        ("[assistant]\nurl = 'http://model.invalid/v1'\nmodel = 'm'\ntoken_env = 'KEY'", "only over https"),
        ("[assistant]\nurl = 'https://model.invalid/v1'\nmodel = 'm'\ntoken_env = 'UNSET_KEY'", "UNSET_KEY is not set"),
        ("[sources.a]\nurl = 'lake'\nwrite_back = true", "databricks:// or postgres://"),
    ],
)
def test_faulty_settings_keep_the_server_from_starting(hallmark, text, words):
    (hallmark.folder / "hallmark.toml").write_text(text)
    assert words in hallmark.run("serve", "--home", ".", "--listen", "127.0.0.1:0", exits=2).stderr
