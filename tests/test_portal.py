"""The portal on the demo's tables, in a real browser."""

import csv
import re
from urllib.parse import quote, urlsplit

import pytest
from browsing import NARROW, Site, fill, follow, press, violations
from playwright.sync_api import expect

ORDERS = "prod_warehouse.sales.orders"
REVENUE = "prod_warehouse.finance.daily_revenue"
LISTS = [
    "/governance/certifications",
    "/governance/search",
    "/explore",
    "/data-quality/catalog-browser",
]


@pytest.fixture(scope="module")
def demo(browser, tmp_path_factory):
    with Site(browser, tmp_path_factory.mktemp("demo"), "demo", last="Ctrl-C") as site:
        yield site


def kind_of(address):
    """A page's address, less the table, run, incident or account that it is of."""
    return re.sub(r"prod_warehouse\.[^/]+|(run|inc)_\w+|[^/]+%40[^/]+", "*", urlsplit(address).path)


def crawl(page, is_new):
    """Opens each page that links lead to, from the overview on."""
    queue = ["/governance"]
    for address in queue:
        assert page.goto(address).status == 200, address
        yield address
        links = page.eval_on_selector_all("a[href^='/']", "all => all.map(link => link.getAttribute('href'))")
        links = [link.split("#")[0] for link in links if not link.startswith("/api/") and ".csv" not in link]
        queue += [link for link in links if is_new(link)]


def first_time(key):
    seen = set()
    return lambda address: key(address) not in seen and not seen.add(key(address))


def badges(page):
    return page.eval_on_selector_all("[data-badge]", "all => all.map(el => [el.dataset.table, el.dataset.badge])")


def test_no_page_has_a_fault_that_axe_finds_in_either_colour_or_at_either_width(demo):
    # Each state of a table has a page of its own look.
    is_new = first_time(lambda address: address if re.fullmatch("/datasets/[^/?]+", address) else kind_of(address))
    found, seen = [], set()
    for role in ["owner", "admin", "steward"]:
        page, phone = demo.sign_in(role), demo.sign_in(role, viewport=NARROW, color_scheme="dark")
        for address in crawl(page, is_new):
            phone.goto(address)
            found += violations(page) + violations(phone)
            seen.add(kind_of(address))
    for address in ["/sign-in", "/datasets/prod_warehouse.no.such", "/governance/certifications?certify=new"]:
        page.goto(address)
        phone.goto(address)
        found += violations(page) + violations(phone)
    assert not found
    assert seen >= {*LISTS, "/governance/sla", "/ai-assistant", "/runs/*", "/query", "/admin/people/*/roles", "/verify"}


@pytest.mark.parametrize("width", [1260, 1280])
def test_the_widest_list_fits_the_narrowest_window_that_shows_its_columns(demo, width):
    page = demo.sign_in("owner", viewport={"width": width, "height": 800})
    page.goto("/governance/certifications")
    assert page.get_by_role("columnheader", name="Notes").is_visible()
    assert not violations(page)


def test_every_page_that_lists_a_table_shows_the_badge_that_the_api_gives(demo):
    page = demo.sign_in("owner")
    states = {item["fqn"]: item["badge"]["state"] for item in page.request.get("/api/v1/datasets").json()["items"]}
    pages = {}
    for address in crawl(page, first_time(lambda url: url if url.count("/") == 2 and "?" not in url else kind_of(url))):
        for table, state in badges(page):
            assert state == states[table], address
            pages.setdefault(kind_of(address), set()).add(table)
    page.goto("/ai-assistant?q=revenue")
    assert badges(page) and all(states[table] == state for table, state in badges(page))
    assert pages["/explore"] == pages["/datasets/*"] == pages["/data-quality/catalog-browser"] == set(states)
    assert set(pages) >= {*LISTS, "/governance", "/governance/approvals", "/governance/sla", "/incidents"}
    for table, state in states.items():
        assert page.request.get(f"/badges/{table}.json").json()["state"] == state


def test_every_page_needs_sign_in_and_takes_a_bearer_token(demo):
    token, stranger = re.search(r"Bearer (\w+)", demo.greeting)[1], demo.visitor()
    for address in crawl(demo.sign_in("engineer"), first_time(kind_of)):
        refused = stranger.request.get(address, max_redirects=0)
        assert refused.status == 303 and refused.headers["location"].startswith("/sign-in")
        let_in = stranger.request.get(address, headers={"Authorization": f"Bearer {token}"}, max_redirects=0)
        assert let_in.status == 200 and "default-src 'none'" in let_in.headers["content-security-policy"]


def test_a_page_is_worked_by_keyboard_and_a_term_explains_itself(demo):
    page = demo.sign_in("analyst")
    page.keyboard.press("Tab")
    expect(page.get_by_role("link", name="Skip to the content")).to_be_focused()
    for key in ["Enter", "Tab", "Enter"]:
        page.keyboard.press(key)
    explanation = page.get_by_text("Green: a person approved the table").first
    expect(explanation).to_be_visible()
    page.keyboard.press("Escape")
    expect(explanation).to_be_hidden()
    phone = demo.sign_in("analyst", viewport=NARROW)
    press(phone, "Menu")
    follow(phone, "Freshness")
    expect(phone.get_by_role("row").filter(has_text="shipments")).to_contain_text("Broken")


def test_search_forgives_a_typo_and_the_assistant_recommends_the_certified_table(demo):
    page = demo.sign_in("analyst")
    page.get_by_label("Find a table").fill("reveune")
    page.keyboard.press("Enter")
    expect(page.locator("[data-badge]").first).to_have_attribute("data-table", REVENUE)
    assert "deprecated" in dict(badges(page)).values()
    fill(page, {"Certified only": True})
    press(page, "Search")
    expect(page.get_by_role("heading", name="1 table")).to_be_visible()
    for question, answer in [("Which table has our revenue?", "Use this one"), ("stock", "at risk now")]:
        page.goto(f"/ai-assistant?q={quote(question)}")
        expect(page.locator(".answer").first).to_contain_text(answer)


def test_the_outcomes_export_has_the_demos_incidents(demo):
    page = demo.sign_in("owner")
    with page.expect_download() as download:
        follow(page, "Export")
    with open(download.value.path(), encoding="utf-8-sig") as file:
        *periods, total = csv.DictReader(file)
    assert (
        len(periods) == 12 and sum(int(row["incidents_after"]) for row in periods) == int(total["incidents_after"]) == 4
    )
    # An incident opens when a failure is confirmed, 6 minutes after a load, and closes 20 seconds after the next day's.
    assert total["median_seconds_to_mend"] == str(86400 - 360 + 20)


def test_a_query_shows_rows_and_badges_and_only_to_those_who_may_see_them(demo):
    page = demo.sign_in("analyst")
    page.goto(f"/datasets/{REVENUE}")
    press(page, "Run the query")
    expect(page.get_by_role("heading", name="20 rows")).to_be_visible()
    assert badges(page) == [[REVENUE, "certified"]]
    fill(page, {"Read-only SQL": "SELECT * FROM prod_warehouse.raw.web_events"})
    press(page, "Run the query")
    expect(page.get_by_role("alert")).to_contain_text("only engineers")
    expect(page.get_by_label("Read-only SQL")).to_have_value(re.compile("web_events"))


def test_a_bundle_verifies_and_an_edited_one_does_not(demo):
    page = demo.sign_in("auditor")
    page.goto(f"/datasets/{REVENUE}")
    with page.expect_download() as download:
        follow(page, "Bundle")
    follow(page, "Verify a bundle")
    page.locator("[type=file]").set_input_files(download.value.path())
    press(page, "Verify")
    expect(page.get_by_role("heading", name="Verified", exact=True)).to_be_visible()
    fill(page, {"The bundle": re.sub(r'"index":\d+', '"index":0', download.value.path().read_text())})
    press(page, "Verify")
    expect(page.get_by_role("status")).to_contain_text("Not genuine")


def decide(page, button, notes):
    page.goto("/governance/approvals")
    card = page.get_by_role("article").filter(has_text=ORDERS)
    expect(card).to_contain_text("Revenue <b>reporting</b>")
    card.get_by_label("Reviewer notes").fill(notes)
    press(card, button)


def test_a_request_is_made_rejected_made_again_and_approved(demo):
    engineer, steward = demo.sign_in("engineer"), demo.sign_in("steward")
    follow(engineer, "Certifications")
    engineer.get_by_role("button", name="Certify Table").click()
    engineer.get_by_label("Table name").fill("prod_warehouse.sales.oders")
    engineer.get_by_label("Review frequency").select_option("quarterly")
    engineer.get_by_label("Notes").fill("Revenue <b>reporting</b>")
    press(engineer, "Ask for approval")
    expect(engineer.get_by_role("alert")).to_contain_text(ORDERS)
    engineer.get_by_label("Table name").fill(ORDERS)
    press(engineer, "Ask for approval")
    row = engineer.get_by_role("row").filter(has_text=ORDERS)
    expect(row).to_contain_text("Pending review")

    decide(steward, "Reject", "Say which refunds count")
    engineer.reload()
    expect(row).to_contain_text("Rejected: Say which refunds count")
    row.get_by_role("button", name="Actions").click()
    row.get_by_role("link", name="Edit or submit").click()
    press(engineer, "Ask for approval")
    decide(steward, "Approve", "Matches the monthly close")

    follow(engineer, "Certifications")
    engineer.get_by_label("Status filter").get_by_role("link", name="Approved").click()
    expect(row).to_contain_text(re.compile(r"Certified.*steward@example\.com.*Quarterly", re.DOTALL))
    expect(engineer.get_by_role("row").filter(has_text="customers")).to_have_count(0)


def test_an_engineer_cannot_approve_and_a_wrong_password_opens_nothing(demo):
    engineer = demo.sign_in("engineer")
    engineer.goto("/governance/approvals")
    expect(engineer.get_by_role("button", name="Approve").first).to_be_disabled()
    forged = {"form_token": "", "cert_id": "x", "revision": 1, "action": "approve", "reviewer_notes": ""}
    assert demo.sign_in("steward").request.post("/portal/decide", form=forged).status == 403
    expect(demo.sign_in("owner", "not the password").get_by_role("alert")).to_contain_text("do not match")
