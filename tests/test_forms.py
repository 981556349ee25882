"""What the portal's forms keep, and what its pages say beside a badge."""

import pytest
from browsing import WIDE, press, violations
from playwright.sync_api import expect
from servers import Server

ORDERS = "lake.sales.orders"


@pytest.fixture
def visit(browser, tmp_path):
    """A server, and a page on which the engineer has signed in."""
    with Server(tmp_path) as server, browser.new_context(base_url=server.url, viewport=WIDE) as context:
        (page := context.new_page()).goto("/sign-in")
        page.get_by_label("Password").fill(server.tokens["engineer"].strip())
        press(page, "Sign in")
        page.wait_for_url("**/governance")
        yield server, page


def test_the_query_page_shows_no_green_badge_beside_rows_that_have_changed(visit):
    server, page = visit
    server.certify("orders")
    for rows, greens in [("id\n1\n2\n", 1), ("id\n1\n1\n", 0)]:
        (server.folder / "lake/sales/orders.csv").write_text(rows)
        page.goto("/query")
        page.locator("textarea").fill(f"SELECT * FROM {ORDERS}")
        page.locator("main button[type=submit], main button:not([type])").first.click()
        expect(page.get_by_role("heading", name="2 rows")).to_be_visible()
        expect(page.locator("[data-badge=certified]")).to_have_count(greens)
    expect(page.get_by_role("alert")).to_contain_text("has changed since it was last measured")


def test_certify_table_keeps_what_a_draft_says(visit):
    server, page = visit
    server.validate("orders")
    draft = {"table_fqn": ORDERS, "review_frequency": "monthly", "notes": "For the close"}
    cert_id = server.send("engineer", "POST", "certifications", draft).ok()["cert_id"]
    page.goto("/portal/certify")
    page.locator("main [name=table_fqn]").fill(ORDERS)
    page.locator("main [name=table_fqn]").press("Enter")
    page.wait_for_url("**/governance/certifications*")
    kept = server.get(f"certifications/{cert_id}")
    assert (kept["status"], kept["review_frequency"], kept["notes"]) == ("pending_review", "monthly", "For the close")


def test_the_editors_text_is_given_back_when_the_sign_in_has_ended(visit):
    server, page = visit
    server.validate("orders")
    page.goto(f"/governance/contracts/{ORDERS}/edit")
    page.locator("main [name=text]").fill(typed := "# An hour of work </textarea>")
    page.context.clear_cookies()
    press(page, "Save")
    expect(page.get_by_label("What you typed")).to_have_value(typed)
    assert not violations(page)
