"""Launches Chromium from PATH, for the dashboard's tests, benchmark and screenshot."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

TIMEOUT_MS = 25_000  # of each action and assertion; long enough for a loaded machine
DESKTOP_VIEWPORT, PHONE_VIEWPORT = {"width": 1440, "height": 900}, {"width": 375, "height": 740}
_CHROMIUM_ARGUMENTS = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
]


@contextmanager
def chromium():
    """Yield a headless browser that makes no background requests."""
    expect.set_options(timeout=TIMEOUT_MS)
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=shutil.which("chromium"), args=_CHROMIUM_ARGUMENTS) as browser,
    ):
        yield browser


def open_page(browser, url, **options):
    """Return a page at `url` in a new browser context. `page.errors` lists uncaught errors and CSP violations."""
    page = browser.new_page(
        **{"viewport": DESKTOP_VIEWPORT, "locale": "en-GB", "timezone_id": "Europe/London"} | options
    )
    page.set_default_timeout(TIMEOUT_MS)
    page.errors = []

    def record_console_error(message):
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            page.errors.append(message.text)

    page.on("pageerror", lambda error: page.errors.append(error.stack or error.message))
    page.on("console", record_console_error)
    page.goto(url)
    return page


def navigate(page, path):
    """Set the page's URL fragment to `path`."""
    page.evaluate("path => { location.hash = path }", path)
