import re
import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=20_000)


def is_fault(message):
    """The browser also logs each refusal and lost connection, which some tests bring about."""
    is_expected = re.search(
        r"Failed to load resource|Response Status Error|^htmx:|Event]?$", message.text
    )
    return message.type == "error" and not is_expected


@pytest.fixture(scope="session")
def browser():
    with sync_playwright() as playwright:
        quiet = ["--disable-background-networking", "--disable-component-update"]
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"), args=quiet)


@pytest.fixture
def open_page(browser, server):
    """Opens a page as a new visitor. An error in its console fails the test."""
    contexts, faults = [], []

    def watch(page):
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", lambda m: is_fault(m) and faults.append((m.text, m.location)))

    def open_page(path="/", url=server.url, width=1366, height=768):
        contexts.append(
            browser.new_context(base_url=url, viewport={"width": width, "height": height})
        )
        contexts[-1].on("page", watch)
        page = contexts[-1].new_page()
        page.goto(path)
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not faults


@pytest.fixture
def page(open_page):
    return open_page()
