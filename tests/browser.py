"""Pages in a real Chromium."""

import os
import shutil
from urllib.parse import urlsplit

import pytest

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
]


def program(*names):
    """A program's path. Without it the test is skipped, which CI does not allow."""
    if path := next(filter(None, map(shutil.which, names)), None):
        return path
    stop = pytest.fail if os.environ.get("CI") else pytest.skip
    return stop(f"{names[0]} is not on PATH")


@pytest.fixture(scope="module")
def chromium():
    from playwright.sync_api import sync_playwright

    path = program("chromium", "chromium-browser", "google-chrome")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=path, args=QUIET)
        yield browser
        browser.close()


@pytest.fixture
def page(chromium):
    """A Playwright page. A script error, or a request to another host, fails the test."""
    faults = []

    def check_request(request):
        url = urlsplit(request.url)
        if url.scheme in ("http", "https") and url.hostname not in ("127.0.0.1", "localhost"):
            faults.append(f"asked for {request.url}")

    def check_console(message):
        # A test may stop its own server, and the page then has to cope.
        if message.type == "error" and "net::ERR_CONNECTION" not in message.text:
            faults.append(message.text)

    page = chromium.new_page(viewport={"width": 1440, "height": 900})
    page.on("pageerror", lambda error: faults.append(str(error)))
    page.on("console", check_console)
    page.on("request", check_request)
    yield page
    page.close()
    assert not faults
