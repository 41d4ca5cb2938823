import shutil

import pytest
from playwright.sync_api import expect

from testkit.browser import chromium, navigate, open_page
from testkit.service_stack import ADMIN_TOKEN


# Playwright runs an event loop in this thread, so it must stop before another module's async tests start.
@pytest.fixture(scope="module")
def browser():
    if not shutil.which("chromium"):
        pytest.skip("needs chromium")
    with chromium() as browser:
        yield browser


@pytest.fixture
def open_url(browser):
    """Yield a function that opens a page. Fail the test if a page has an uncaught error or a CSP violation."""
    pages = []

    def open_url(url, **options):
        pages.append(open_page(browser, url, **options))
        return pages[-1]

    yield open_url
    for page in pages:
        page.close()
    assert [error for page in pages for error in page.errors] == []


@pytest.fixture
def open_dashboard(api_server, open_url):
    """Return a function that signs in with `token` and returns a page at `path`."""

    def open_dashboard(path="/", token=ADMIN_TOKEN, **options):
        page = open_url(f"{api_server.url}/#token={token}", **options)
        expect(page.get_by_role("heading", name="Cameras", exact=True)).to_be_visible()
        navigate(page, path)
        return page

    return open_dashboard
