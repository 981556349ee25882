"""A real browser on the portal, which fails a test on any error in its console."""

import os
import re
import subprocess
from urllib.parse import urlsplit

from axe_playwright_python.sync_playwright import Axe
from conftest import BINARY

WIDE, NARROW = {"width": 1440, "height": 900}, {"width": 375, "height": 800}


class Site:
    """A command that serves, started and read up to the line that holds `last`."""

    def __init__(self, browser, folder, *arguments, last):
        command, environment = [BINARY, *arguments, "--listen", "127.0.0.1:0"], os.environ | {"TMPDIR": str(folder)}
        self.process = subprocess.Popen(command, cwd=folder, env=environment, stdout=subprocess.PIPE, text=True)
        self.browser, self.contexts, self.errors, self.greeting = browser, [], [], ""
        while last not in self.greeting:
            assert (line := self.process.stdout.readline()), self.greeting
            self.greeting += line
        self.url = re.search(r"http://[\d.:]+", self.greeting)[0]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        for context in self.contexts:
            context.close()
        self.process.terminate()
        self.process.communicate()
        assert not self.errors

    def visitor(self, **options):
        self.contexts.append(self.browser.new_context(base_url=self.url, **{"viewport": WIDE} | options))
        page = self.contexts[-1].new_page()
        page.set_default_timeout(20_000)
        page.on("console", lambda message: self.heard(page, message))
        page.on("pageerror", self.errors.append)
        page.on("dialog", lambda dialog: self.errors.append(f"a script ran: {dialog.message}"))
        page.on("request", lambda request: request.url.startswith(self.url) or self.errors.append(request.url))
        return page

    def heard(self, page, message):
        # The browser logs a page's own status too, and a refused form has a 4xx.
        is_refusal = "status of 4" in message.text and not urlsplit(message.location["url"]).path.startswith("/assets")
        if message.type == "error" and not (is_refusal and "/badges/" not in message.location["url"]):
            self.errors.append(f"{page.url}: {message.text}")

    def sign_in(self, role, password=None, **options):
        """As one of the demo's accounts."""
        page = self.visitor(**options)
        page.goto("/")
        page.get_by_label("Email").fill(f"{role}@example.com")
        page.get_by_label("Password").fill(password or re.search(r"password (\S+)", self.greeting)[1])
        press(page, "Sign in")
        page.wait_for_load_state()
        return page


def press(within, name):
    within.get_by_role("button", name=name, exact=True).click()


def follow(within, name):
    within.get_by_role("link", name=name, exact=True).first.click()


def fill(within, values):
    for label, value in values.items():
        field = within.get_by_label(label, exact=True)
        if isinstance(value, bool):
            field.set_checked(value)
        elif field.evaluate("field => field.tagName") == "SELECT":
            field.select_option(value)
        else:
            field.fill(value)


def violations(page):
    """What axe finds, and whether the page is wider than its window."""
    found = Axe().run(page).response["violations"]
    found = [f"{fault['id']} ({fault['impact']}): {fault['nodes'][0]['html'][:200]}" for fault in found]
    is_wider = page.evaluate("document.documentElement.scrollWidth > innerWidth")
    return [f"{page.url} {words}" for words in found + ["scrolls sideways"] * is_wider]
