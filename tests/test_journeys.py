"""What people do in the portal of a fresh install, by clicks alone."""

import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from browsing import Site, fill, follow, press, violations
from playwright.sync_api import expect
from servers import eventually

ORDERS = "lake.sales.orders"
PASSWORD = "a long enough password"
HOSTILE = "\"'><img src=x onerror=alert(1)><script>alert(2)</script></textarea></svg>javascript:alert(3)"


class Install:
    """A new server with one folder of tables, whose first account has added that as a source."""

    def __init__(self, site, folder):
        self.site, self.folder = site, folder
        self.load()
        self.link = re.search(r"http://\S+/join/\w+", site.greeting)[0]
        self.admin = page = site.visitor()
        page.goto(self.link)
        fill(page, {"Email": "first@example.com", "Password": PASSWORD})
        press(page, "Continue")
        expect(page.locator("body")).to_contain_text("hm_")
        follow(page, "Open the portal")
        self.faults = violations(page)
        follow(page, "Add a source")
        fill(page, {"Name": "lake", "Folder or URL": str(folder / "lake")})
        press(page, "Save")

    def load(self, ids=range(10), name="orders", column="total"):
        (self.folder / "lake/sales").mkdir(parents=True, exist_ok=True)
        now = datetime.now(UTC) - timedelta(minutes=5)
        rows = "".join(f"{id},{id + 1}.50,{now:%Y-%m-%dT%H:%M:%SZ}\n" for id in ids)
        (self.folder / f"lake/sales/{name}.csv").write_text(f"order_id,{column},loaded_at\n{rows}")

    def invite(self, role):
        follow(self.admin, "People")
        follow(self.admin, "Add an account")
        fill(self.admin, {"Email": f"{role}@example.com"})
        self.admin.get_by_label(f"{role.capitalize()}:").check()
        press(self.admin, "Add")
        page = self.site.visitor()
        page.goto(self.admin.locator(".secret").inner_text())
        fill(page, {"Password": PASSWORD})
        press(page, "Continue")
        return page

    def certify_alone(self):
        """Follows the overview's steps."""
        page = self.admin
        for steps in [["Give a table a contract", "Write a contract", "Save"], ["Run its checks", "Run checks"]]:
            follow(page, "Overview")
            for step in steps:
                page.locator("main").get_by_text(step, exact=True).first.click()
        follow(page, "Overview")
        follow(page, "Certify it")
        press(page, "Certify it alone")
        expect(badge(page)).to_have_text("Certified")
        return page


@pytest.fixture
def install(browser, tmp_path):
    with Site(browser, tmp_path, "serve", last="/join/") as site:
        yield Install(site, tmp_path)


def open_table(page, name=ORDERS):
    follow(page, "Explore")
    page.locator("a.table", has_text=name).click()


def act(page, action):
    open_table(page)
    page.get_by_role("button", name="Actions").click()
    follow(page.locator(".menu"), action)


def badge(page):
    return page.locator(".titled [data-badge]")


def said(page, words):
    expect(page.locator(".notice").first).to_contain_text(words)


def detail(page, term):
    return page.locator("dt", has_text=re.compile(f"^{term}")).locator("+ dd")


def edit(page, old, new):
    editor = page.get_by_label("Contract, in ODCS YAML")
    assert old in editor.input_value()
    editor.fill(editor.input_value().replace(old, new, 1))


def test_a_fresh_install_leads_from_the_first_account_to_the_first_badge(install):
    page = install.certify_alone()
    expect(page.locator(".hero")).to_contain_text("first@example.com, acting alone")
    assert not install.faults and page.goto(install.link).status == 404
    assert "[sources.lake]" in (install.folder / ".hallmark/hallmark.toml").read_text()


def test_a_table_goes_from_raw_to_certified_to_revoked_through_three_people(install):
    engineer, steward, owner = (install.invite(role) for role in ["engineer", "steward", "owner"])
    admin = install.admin
    follow(admin, "Policies")
    follow(admin, "New, like governed")
    fill(admin, {"Name": "board", "Lineage": False, "Documentation": False, "Classification": False})
    fill(admin, {"Days of passing in a row": "0", "Every question must be answered": True})
    press(admin, "Save")
    act(admin, "People and policy")
    fill(admin, {"Owner": "owner@example.com", "Steward": "steward@example.com", "Policy": "board"})
    press(admin, "Save")

    open_table(engineer)
    expect(detail(engineer, "Stage")).to_contain_text("Not assessed")
    engineer.locator(".heading > a", has_text="Write a contract").click()
    edit(engineer, "required: true", "requird: true")
    press(engineer, "Try it")
    said(engineer, "did you mean required?")
    line = engineer.get_by_label("Contract, in ODCS YAML").input_value().split("requird")[0].count("\n") + 1
    expect(engineer.locator(".editor .marked")).to_have_id(f"line-{line}")
    assert not violations(engineer)
    edit(engineer, "requird", "required")
    press(engineer, "Try it")
    expect(engineer.get_by_role("status")).to_contain_text("passed, on 10 rows. Nothing was recorded")
    press(engineer, "Save")
    expect(detail(engineer, "Stage")).to_contain_text("Raw")
    press(engineer, "Run checks")
    expect(detail(engineer, "Stage")).to_contain_text("Validated")
    engineer.locator(".heading > a", has_text="Request certification").click()
    fill(engineer, {"Notes": "For the board"})
    press(engineer, "Ask for approval")
    expect(badge(engineer)).to_have_text("Pending review")

    follow(steward, "Overview")
    follow(steward, "Decide on a request")
    fill(steward, {"Reviewer notes": "Agrees with the ledger"})
    press(steward, "Recommend")
    said(steward, "asks for answers")
    expect(steward.get_by_label("Reviewer notes")).to_have_value("Agrees with the ledger")
    expect(steward.locator("[aria-invalid]")).to_have_count(3)
    for answer in steward.locator("textarea[name^=answer]").all():
        answer.fill("Looked, and no")
    press(steward, "Recommend")
    said(steward, "waits for its owner")

    follow(owner, "Approvals")
    expect(owner.get_by_role("article")).to_contain_text("steward@example.com recommends it. Agrees with the ledger")
    press(owner, "Approve")
    follow(owner, "Explore")
    expect(owner.get_by_role("img", name="Certified")).to_be_visible()

    act(owner, "Revoke")
    fill(owner, {"Reason": "Refunds are counted twice"})
    press(owner, "Revoke")
    expect(badge(owner)).to_have_text("Revoked")
    follow(engineer, "Certifications")
    engineer.get_by_role("link", name="Revoked").click()
    expect(engineer.get_by_role("row").last).to_contain_text("Refunds are counted twice")
    engineer.get_by_role("link", name="Inbox").click()
    expect(engineer.locator(".unread").first).to_contain_text("Certification revoked")


def test_a_stale_page_approves_nothing_that_its_reader_did_not_see(install):
    owner, steward, engineer = install.certify_alone(), install.invite("steward"), install.invite("engineer")
    act(steward, "Renew")
    install.load(range(11))
    open_table(owner)
    press(owner, "Run checks")
    fill(steward, {"Reviewer notes": "Ten rows, all good"})
    press(steward, "Renew")
    said(steward, "look at it again")
    expect(steward.get_by_role("article")).to_contain_text("on 11 rows")
    expect(steward.get_by_label("Reviewer notes")).to_have_value("Ten rows, all good")
    press(steward, "Renew")
    said(steward, "is renewed")

    for page in [engineer, steward]:
        act(page, "Edit the contract")
    edit(engineer, "value: 2", "value: 3")
    press(engineer, "Save or propose")
    follow(owner, "Approvals")
    expect(owner.locator("ins")).to_contain_text("value: 3")
    edit(steward, "value: 2", "value: 9")
    press(steward, "Save or propose")
    said(steward, "changed the contract since you opened it")
    press(steward, "Save or propose")
    press(owner, "Accept")
    said(owner, "the proposal has changed".capitalize())
    expect(owner.locator("ins")).to_contain_text("value: 9")
    press(owner, "Accept")
    said(owner, "is accepted")


def test_a_refused_form_keeps_what_was_typed_and_marks_the_field(install):
    page = install.admin
    act(page, "Set the schedule")
    fill(page, {"When a load is due": "every day", "Minutes of grace": "45"})
    press(page, "Save")
    expect(page.locator("[aria-invalid]")).to_have_value("every day")
    expect(page.locator("[aria-invalid]")).to_be_focused()
    assert not violations(page)
    fill(page, {"When a load is due": "0 6 * * 1-5"})
    press(page, "Save")
    expect(detail(page, "Loads")).to_contain_text("Weekdays by 06:00 UTC, with 45 min of grace")


def test_an_incident_is_found_taken_dismissed_and_mended(install):
    page = install.certify_alone()
    install.load([*range(10), 3])
    press(page, "Run checks")
    expect(badge(page)).to_have_text("At risk")
    expect(page.get_by_role("group", name="Samples of").first).to_contain_text("2 rows")
    follow(page, "An incident is open")
    follow(page, "Take it on")
    press(page, "Take it on")
    follow(page, "Record the fix")
    fill(page, {"What was done": "Deleted the second row"})
    press(page, "Record the fix")
    follow(page, "The run that opened it")
    follow(page, "Dismiss as a false alarm")
    fill(page, {"Why it is a false alarm": "A test load"})
    press(page, "Dismiss")
    install.load()
    press(page, "Run checks")
    expect(badge(page)).to_have_text("Certified")
    follow(page, "Incidents")
    expect(page.get_by_role("row").last).to_contain_text(re.compile("Mended.*Deleted the second row", re.DOTALL))


def test_a_token_works_until_it_is_revoked_and_a_leaver_is_shut_out(install):
    page, stranger = install.invite("analyst"), install.site.visitor()
    follow(page, "My tokens")
    follow(page, "New token")
    fill(page, {"What it is for": "My notebook"})
    press(page, "Create")
    headers = {"Authorization": f"Bearer {page.locator('.secret').inner_text()}"}
    assert stranger.request.get("/api/v1/datasets", headers=headers).ok
    follow(page, "Done")
    press(page, "Revoke")
    assert stranger.request.get("/api/v1/datasets", headers=headers).status == 401
    assert [page.goto(path).status for path in ["/admin/people", "/admin/sources", "/policies/edit"]] == [403] * 3
    follow(install.admin, "People")
    press(install.admin, "Actions for analyst@example.com")
    follow(install.admin, "Hand over or close")
    fill(install.admin, {"They have left: close the account": True})
    press(install.admin, "Show what would change")
    expect(install.admin.get_by_role("status")).to_contain_text("Nothing is changed yet")
    press(install.admin, "Hand over")
    page.goto("/explore")
    expect(page.get_by_role("heading")).to_have_text("Sign in")


def test_users_text_stays_text_in_pages_links_and_pictures(install):
    page, name = install.certify_alone(), "<b onclick=alert(4)>&amp; 100% #?"
    install.load(name=name, column="<i>x</i>")
    job = {"namespace": HOSTILE, "name": HOSTILE, "facets": {"documentation": {"description": HOSTILE}}}
    event = {"eventType": "COMPLETE", "eventTime": datetime.now(UTC).isoformat(), "run": {"runId": "1"}, "job": job}
    inputs = [
        {"namespace": "javascript://x", "name": HOSTILE},
        {"namespace": "hallmark", "name": f'lake.sales."{name}"'},
    ]
    follow(page, "Upload lineage")
    page.locator("textarea").fill(
        json.dumps(event | {"inputs": inputs, "outputs": [{"namespace": "hallmark", "name": ORDERS}]})
    )
    press(page, "Upload")
    follow(page, "Tell its steward")
    fill(page, {"What you found, or need": HOSTILE})
    press(page, "Send")
    act(page, "Grant an exception")
    fill(page, {"Consumer": HOSTILE, "Reason": HOSTILE, "Last day": "2001-01-01"})
    press(page, "Grant")
    expect(page.get_by_label("Reason")).to_have_value(HOSTILE)
    act(page, "Deprecate")
    fill(page, {"Reason": HOSTILE, "Replaced by": f'lake.sales."{name}"'})
    press(page, "Deprecate")
    expect(page.locator(".hero")).to_contain_text(HOSTILE)
    # A busy server may take a while to list the new file.
    link = page.locator(".picture a", has_text="<b onclick")
    eventually(lambda: page.reload() and link.count())
    link.click()
    expect(page.get_by_role("heading", level=1)).to_have_text(name)
    pages = ["/governance", "/governance/changes", "/governance/certifications", "/admin/sources", "/explore"]
    for address in [
        page.url,
        f"/datasets/{ORDERS}",
        f"/ai-assistant?q=orders{HOSTILE}",
        f"/explore?x={HOSTILE}",
        *pages,
    ]:
        page.goto(address)
        expect(page.locator("script, [onerror], [onclick], a:not([href^='/'], [href^='#'])")).to_have_count(0)


def test_a_form_from_another_site_and_a_link_to_one_are_refused(install):
    page = install.certify_alone()
    token = page.locator("[name=form_token]").first.input_value()
    form = {"form_token": token, "subscribed": "true", "back": "//example.com"}
    send = lambda form, **headers: page.request.post(  # noqa: E731
        f"/datasets/{ORDERS}/subscription", form=form, headers=headers, max_redirects=0
    )
    assert send(form, origin="https://example.com").status == send(form | {"form_token": "guess"}).status == 403
    assert send(form).headers["location"] == "/governance"
