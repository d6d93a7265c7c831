"""Fixtures that open our pages in real Chromium. conftest.py offers them to every test."""

import shutil
from pathlib import Path

import pytest

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]
MARKUP = "</script><img src=x onerror=\"document.title='ran'\"><b>bold</b> {{ 7*7 }} &amp; " + "w" * 150


# Playwright keeps an event loop running, which would break `asyncio.run` in later modules' tests.
@pytest.fixture(scope="module")
def browser():
    playwright = pytest.importorskip("playwright.sync_api", reason="needs playwright, from the dev extra")
    if not shutil.which("chromium"):
        pytest.skip("needs chromium on the path")
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=shutil.which("chromium"), args=QUIET)


@pytest.fixture
def visit(browser, tmp_path):
    """Opens a file or a server's address, and fails on any script error or any request that goes elsewhere.

    A file is opened away from its folder, as if it had been mailed, unless `mailed` is false.
    """
    page, faults, allowed = browser.new_page(), [], []
    page.on("pageerror", lambda error: faults.append(error))
    # Chromium logs each request that a server refuses, even when the page expects that.
    page.on("console", lambda message: "status of 4" in message.text or faults.append(message.text))
    page.on("request", lambda request: request.url.startswith(tuple(allowed)) or faults.append(request.url))

    def open_page(place, width=1280, mailed=True):
        address = str(place)
        if not address.startswith("http://127.0.0.1"):
            address = (
                Path(shutil.copy(place, tmp_path / "mailed.html") if mailed else place).resolve().as_uri()
            )
        allowed.append(address if mailed else "file:")
        page.set_viewport_size({"width": width, "height": 800})
        page.goto(address)
        if page.locator("#list").count():
            page.wait_for_selector("#count:text-matches('[0-9] case')", state="attached")
        return page

    yield open_page
    page.close()
    assert faults == []
