"""The frame around the panels, in real TensorBoard."""

import contextlib
import html
import http.server
import re
import shutil
import threading
import time

import numpy as np
from playwright.sync_api import expect

from tests.support.panels import Panels
from tests.support.tensorboard import fetch

pytest_plugins = ["tests.plugin.served"]


def refusals(page):
    """The browser logs each refused request as an error. Take those from the log, and give their statuses."""
    found = {error: re.match(r"Failed to load resource.* status of (4\d\d)", error) for error in page.errors}
    page.errors[:] = [error for error, match in found.items() if not match]
    return {match[1] for match in found.values() if match}


def test_it_opens_on_the_first_run_and_asks_only_its_own_server(page, served):
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    panels = Panels(page, served.url)
    expect(panels.frame.get_by_role("combobox", name="Run")).to_have_value("bert")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 1-1, row ")
    panels.click("Contextuality", "tab")
    assert any("contextuality/curves" in url for url in asked)
    assert [url for url in asked if not url.startswith((served.url, "data:", "blob:"))] == []


def test_it_works_under_a_path_prefix(page, serve, served):
    page.route("**/font-roboto/*", lambda route: route.fulfill(status=204))  # TensorBoard's own fonts ignore the prefix
    with serve(served.logdir, "--path_prefix", "/behind/proxy") as url:
        assert url.endswith("/behind/proxy/")
        panels = Panels(page, url, run="bert")
        panels.press("j")
        expect(page).to_have_url(re.compile(r"/behind/proxy/#transformer.*row=1"))
        assert panels.download("statistics", "CSV").count(b"\n") == 13


def test_the_selection_survives_a_reload_another_tab_and_a_pasted_link(page, served):
    panels = Panels(page, served.url, run="bert")
    panels.choose("Run", "nested/c++ & 銀行")
    for key in ("ArrowDown", "ArrowRight", "ArrowRight", "j", "j", "j", "k", "]", "]"):
        panels.press(key)

    def check():
        panels.settle()
        expect(panels.card("head").locator("h2")).to_have_text("Head 2-3, row 2")
        expect(panels.card("sentence").locator("[aria-current=true]")).to_have_text("The")
        expect(panels.frame.get_by_role("combobox", name="Run")).to_have_value("nested/c++ & 銀行")
        expect(page).to_have_url(re.compile(r"#transformer&(?=.*\.head=3)(?=.*\.token=1)"))

    check()
    link = page.url
    page.reload()
    check()
    for tab in ("projector", "transformer"):
        page.locator(f'[data-plugin-id="{tab}"]').first.click()
        expect(page).to_have_url(re.compile(f"#{tab}"))
    check()
    page.reload()
    check()
    panels.choose("Run", "pairs")
    expect(page).to_have_url(re.compile("run=pairs"))
    page.goto(link)  # only the hash differs, so the page is not loaded again
    check()


def test_a_mistyped_link_still_draws(page, served):
    mistakes = {
        "panel": "x",
        "row": 999,
        "layer": "x",
        "head": -1,
        "token": "x",
        "heads_by": "x",
        "where": '{"lang":1}',
    }
    panels = Panels(page, served.url, run="bert", **mistakes)
    expect(panels.card("head").locator("h2")).to_have_text("Head 1-1, row 31")
    expect(panels.frame.locator(".rows")).to_contain_text("where cannot be")
    assert refusals(page) == {"400"}


def test_it_follows_tensorboards_theme(page, served):
    page.emulate_media(color_scheme="dark")
    body = Panels(page, served.url).frame.locator("body")
    expect(body).to_have_css("background-color", "rgb(48, 48, 48)")
    page.locator("app-header-dark-mode-toggle button").click()
    page.get_by_role("menuitem", name="Light").click()
    expect(body).to_have_css("background-color", "rgb(255, 255, 255)")


def test_keys_change_panel_but_rest_while_typing(page, served):
    panels = Panels(page, served.url, run="bert")
    panels.press("/")
    page.keyboard.type("lunch 2jk")
    expect(panels.frame.get_by_label("Search rows")).to_have_value("lunch 2jk")
    expect(panels.card("head").locator("h2")).to_have_text("Head 1-1, row 0")
    panels.press("2")
    panels.press("ArrowUp")
    expect(panels.card("words").locator("h2")).to_have_text("Words at layer 2")
    panels.press("1")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 2-1, row ")


def test_the_reload_button_finds_a_new_run(page, served):
    panels = Panels(page, served.url)
    shutil.copytree(served.logdir / "pairs", served.logdir.parent / "new").rename(served.logdir / "new")
    deadline = time.monotonic() + 30
    while b'"new"' not in fetch(served.url + "data/runs"):
        assert time.monotonic() < deadline
        time.sleep(0.1)
    listed = panels.frame.get_by_role("option", name="new", exact=True)
    expect(listed).to_have_count(0)
    page.locator("app-header-reload button").click()
    expect(listed).to_have_count(1)
    panels.choose("Run", "new")
    expect(panels.frame.locator("aside")).to_contain_text("6 rows")


@contextlib.contextmanager
def notebook(source):
    """A page of another origin that frames TensorBoard, as %tensorboard does."""

    class Handler(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(f'<!doctype html><iframe width="1100" height="800" src="{html.escape(source)}">'.encode())

    with http.server.ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        threading.Thread(target=server.serve_forever, args=[0.02]).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_it_works_inside_a_notebooks_frame(page, served):
    with notebook(served.url + "#transformer") as url:
        page.goto(url)
        frame = page.frame_locator("iframe").frame_locator('iframe[src*="name=transformer"]')
        frame.get_by_role("option", name="We ate lunch").click()
        expect(frame.locator("[data-card=head] h2")).to_have_text("Head 1-1, row 6")
        page.frames[1].wait_for_url(re.compile("row=6"))
        assert page.url == url


def test_a_run_that_cannot_be_written_to_is_measured_all_the_same(page, served):
    before = sorted((served.logdir / "read-only").rglob("*"))
    panels = Panels(page, served.url, run="read-only", panel="contextuality", standardised=1)
    expected = served.run("bert").contextuality(standardised=True)["self_similarity"]
    np.testing.assert_allclose(panels.curves("self_similarity")["read-only"], expected, atol=1e-4)
    assert sorted((served.logdir / "read-only").rglob("*")) == before


def test_a_damaged_or_unknown_run_shows_its_own_error(page, served):
    panels = Panels(page, served.url, run="damaged", panel="contextuality")
    expect(panels.frame.get_by_role("alert")).to_contain_text("damaged: tokens.parquet cannot be read")
    panels.choose("Run", "bert")
    panels.click("damaged", "checkbox")
    expect(panels.frame.get_by_role("alert")).to_have_count(0)
    assert list(panels.curves("anisotropy")) == ["bert"]
    expect(panels.card("anisotropy")).to_contain_text("tokens.parquet cannot be read")
    expect(Panels(page, served.url, run="gone").frame.get_by_role("alert")).to_contain_text("no run 'gone'")
    assert refusals(page) == {"400", "404"}
