from contextlib import ExitStack
from urllib.parse import urlparse

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.browser.explorer import Explorer
from tests.programs import launch_chromium
from tests.servers import Server

VIEWPORT = {"width": 1366, "height": 768}

expect.set_options(timeout=30_000)


@pytest.fixture(scope="session")
def server():
    with Server("python -m tests.browser.extended_timeout serve --port $PORT") as running_server:
        yield running_server


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        yield launch_chromium(
            playwright, "--disable-gpu", "--in-process-gpu"
        )  # saves the GPU process


def create_monitored_context(browser, errors, **options):
    """Return a context that appends script errors, CSP errors and external URLs to `errors`."""

    def check_request(request):
        if request.url.startswith("http") and urlparse(request.url).hostname != "127.0.0.1":
            errors.append(request.url)

    def check_message(message):
        if "Content Security Policy" in message.text:
            errors.append(message.text)

    context = browser.new_context(**{"viewport": VIEWPORT} | options)
    context.on("weberror", lambda event: errors.append(event.error))
    context.on("console", check_message)
    context.on("request", check_request)
    return context


@pytest.fixture
def new_page(browser):
    """Yield a factory of pages, each in an isolated browser context."""
    errors = []
    with ExitStack() as stack:
        yield lambda **options: stack.enter_context(
            create_monitored_context(browser, errors, **options)
        ).new_page()
    assert not errors


@pytest.fixture(scope="session")
def kept_tab(browser):
    errors = []
    with create_monitored_context(browser, errors) as context:
        yield context.new_page(), errors


@pytest.fixture
def used_tab(kept_tab, server):
    """Reuse one tab across tests, and reset it after each: it loads faster than a new tab."""
    page, errors = kept_tab
    yield page
    for other_page in page.context.pages[1:]:
        other_page.close()
    page.goto(f"{server.url}healthz")
    page.unroute_all(behavior="ignoreErrors")
    page.evaluate("localStorage.clear(), sessionStorage.clear()")
    page.mouse.up()
    page.mouse.move(0, 0)
    page.set_viewport_size(VIEWPORT)
    cdp_session = page.context.new_cdp_session(page)
    cdp_session.send("Page.resetNavigationHistory")
    cdp_session.detach()
    recorded_errors, errors[:] = [*errors], []
    assert not recorded_errors


@pytest.fixture
def page(request, new_page):
    """Return a new page or, with `visit` or `explorer`, `used_tab`: add no init script to that."""
    return request.getfixturevalue("used_tab") if "visit" in request.fixturenames else new_page()


@pytest.fixture
def visit(page, server):
    return lambda scene=None, tab="": Explorer(page, server.url, scene, tab)


@pytest.fixture
def explorer(visit):
    return visit()
