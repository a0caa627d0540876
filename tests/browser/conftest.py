import contextlib
import os

import pytest
from playwright.sync_api import expect

from tests.support.tensorboard import chromium, find_chromium, tensorboard

expect.set_options(timeout=30_000)  # many wait for the server's work, which a busy machine stretches past 5 s


@pytest.fixture(scope="session")
def browser():
    if not find_chromium() and not os.environ.get("CI"):
        pytest.skip("Chromium is not on PATH")
    with chromium() as instance:
        yield instance


@pytest.fixture
def page(browser):
    """A page that fails its test on any uncaught error, console error or CSP violation."""
    errors = []
    with browser.new_context(viewport={"width": 1500, "height": 950}) as context:
        page = context.new_page()
        page.set_default_timeout(60_000)
        page.errors = errors
        page.on("pageerror", lambda error: errors.append(str(error)))
        page.on("console", lambda message: errors.append(message.text) if message.type == "error" else None)
        yield page
    assert errors == []


@pytest.fixture
def laptop(page):
    """A window in which most of a panel is below the fold."""
    page.set_viewport_size({"width": 1280, "height": 800})


@pytest.fixture
def serve(page):
    """A TensorBoard for one test. The page leaves before it stops, or a late request would fail and be logged."""

    @contextlib.contextmanager
    def serving(*arguments, **options):
        with tensorboard(*arguments, **options) as url:
            yield url
            page.goto("about:blank")

    return serving
