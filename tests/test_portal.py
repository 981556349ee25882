"""The portal, in a real browser."""

import os
import re
import shutil
import subprocess

import pytest
from conftest import BINARY
from playwright.sync_api import expect, sync_playwright

ORDERS = "prod_warehouse.sales.orders"
OFFLINE = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        path = os.environ.get("CHROMIUM") or shutil.which("chromium")
        yield playwright.chromium.launch(executable_path=path, args=OFFLINE)


@pytest.fixture
def start(tmp_path):
    """Starts a command that serves, and gives what it prints up to the line that holds `last`."""
    started = []

    def start(command, last):
        arguments, environment = [BINARY, command, "--listen", "127.0.0.1:0"], os.environ | {"TMPDIR": str(tmp_path)}
        started.append(subprocess.Popen(arguments, cwd=tmp_path, env=environment, stdout=subprocess.PIPE, text=True))
        greeting = ""
        while last not in greeting:
            assert (line := started[-1].stdout.readline()), greeting
            greeting += line
        return greeting

    yield start
    for process in started:
        process.terminate()
        process.wait()


@pytest.fixture
def sign_in(browser, start):
    greeting = start("demo", "Ctrl-C")

    def sign_in(role, password=None):
        page = browser.new_context(base_url=re.search(r"http://[\d.:]+", greeting)[0]).new_page()
        page.goto("/governance/certifications")
        page.get_by_label("Email").fill(f"{role}@example.com")
        page.get_by_label("Password").fill(password or re.search(r"password (\S+)", greeting)[1])
        page.get_by_role("button", name="Sign in").click()
        return page

    return sign_in


def decide(page, button, notes):
    page.goto("/governance/approvals")
    card = page.get_by_role("article").filter(has_text=ORDERS)
    expect(card).to_contain_text("Revenue <b>reporting</b>")
    card.get_by_label("Reviewer notes").fill(notes)
    card.get_by_role("button", name=button).click()


def test_a_request_is_made_rejected_made_again_and_approved(sign_in):
    engineer, steward = sign_in("engineer"), sign_in("steward")
    engineer.get_by_role("button", name="Certify Table").click()
    engineer.get_by_label("Table FQN").fill("prod_warehouse.sales.oders")
    engineer.get_by_label("Review frequency").select_option("quarterly")
    engineer.get_by_label("Notes").fill("Revenue <b>reporting</b>")
    engineer.get_by_role("button", name="Save").click()
    expect(engineer.get_by_role("alert")).to_contain_text(ORDERS)
    engineer.get_by_label("Table FQN").fill(ORDERS)
    engineer.get_by_role("button", name="Save").click()
    row = engineer.get_by_role("row").filter(has_text=ORDERS)
    expect(row).to_contain_text("Pending review")

    decide(steward, "Reject", "Say which refunds count")
    engineer.reload()
    expect(row).to_contain_text("Rejected: Say which refunds count")
    row.get_by_role("link", name="Edit or submit").click()
    engineer.get_by_role("button", name="Save").click()
    decide(steward, "Approve", "Matches the monthly close")

    engineer.get_by_role("link", name="Certified").click()
    expect(row).to_contain_text(re.compile(r"Certified.*steward@example\.com.*Quarterly", re.DOTALL))
    expect(engineer.get_by_role("row").filter(has_text="customers")).to_have_count(0)


def test_an_engineer_cannot_approve_and_a_wrong_password_opens_nothing(sign_in):
    engineer = sign_in("engineer")
    engineer.goto("/governance/approvals")
    expect(engineer.get_by_role("button", name="Approve")).to_be_disabled()
    forged = {"form_token": "", "cert_id": "x", "revision": 1, "action": "approve", "reviewer_notes": ""}
    assert sign_in("steward").request.post("/portal/decide", form=forged).status == 403
    expect(sign_in("owner", "not the password").get_by_role("alert")).to_contain_text("do not match")


def test_the_link_that_makes_the_first_account_works_once(browser, start):
    link, page = re.search(r"http://\S+/join/\w+", start("serve", "/join/"))[0], browser.new_page()
    page.goto(link)
    page.get_by_label("Email").fill("first@example.com")
    page.get_by_label("Password").fill("a long enough password")
    page.get_by_role("button").click()
    expect(page.locator("body")).to_contain_text("hm_")
    assert page.goto(link).status == 404
