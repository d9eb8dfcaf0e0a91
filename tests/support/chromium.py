"""Real Chromium. A script error or a breach of the content security policy fails the test."""

import os
import shutil
import subprocess
import sys
from contextlib import contextmanager

from tests.support.browser import find, http
from tests.support.deployment import ok

DESKTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 844}


@contextmanager
def running_chromium():
    from playwright import sync_api

    sync_api.expect.set_options(timeout=30_000)
    with sync_api.sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=find_or_install())
        yield browser
        browser.close()


def find_or_install():
    """None stands for Playwright's own build."""
    if not shutil.which("chromium") and shutil.which("apt-get") and os.geteuid() == 0:
        subprocess.run(["apt-get", "update", "-qq"], check=True)
        subprocess.run(["apt-get", "install", "-qqy", "chromium"], check=True)
    if not (found := shutil.which("chromium")):
        subprocess.run([sys.executable, "-m", "playwright", "install", "chromium"], check=True)
    return found


class Tabs:
    """Each tab has cookies of its own."""

    def __init__(self, browser):
        self._browser, self._contexts, self._faults = browser, [], []

    def new(self, **options):
        self._contexts.append(self._browser.new_context(**{"viewport": DESKTOP} | options))
        page = self._contexts[-1].new_page()
        page.on("pageerror", self._faults.append)
        page.on("console", self._note_breach)
        return page

    def signed_in(self, remit, person=None, **options):
        """At the private host, which `goto` of a path then stays on."""
        link = ok(remit.post("/v1/links", person=person))["url"]
        origin = find('data-origin="(.*?)"', http.get(link, headers={"Accept": "text/html"}))
        page = self.new(base_url=origin, **options)
        page.goto(link.replace(remit.url, origin))
        return page

    def close(self):
        for context in self._contexts:
            context.close()
        assert not self._faults

    def _note_breach(self, message):
        if "Content Security Policy" in message.text:
            self._faults.append(message.text)


def expect(locator):
    from playwright import sync_api  # Quick tests never need it.

    return sync_api.expect(locator)


def assert_usable(page):
    """axe finds nothing, and nothing runs off the side: on a desktop in light, a phone in dark."""
    from axe_playwright_python.sync_playwright import Axe

    for size, theme in ((PHONE, "dark"), (DESKTOP, "light")):
        page.set_viewport_size(size)
        page.emulate_media(color_scheme=theme)
        results = Axe().run(page)
        assert not results.violations_count, f"{page.url}, {theme}: {results.generate_report()}"
        assert page.evaluate("document.documentElement.scrollWidth") <= size["width"], page.url
