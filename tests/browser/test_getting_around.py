"""Moving between runs, panels and rows, by mouse, keys and the browser's history."""

import urllib.parse

import pytest
from playwright.sync_api import expect

import tb_export
from tests.support.models import ENGLISH
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

# Model-written rows of about 70 words.
ROWS = [{"text": " ".join((ENGLISH * 3)[n : n + 10]), "half": "ab"[n % 2]} for n in range(12)]


@pytest.fixture(scope="module")
def logdir(tiny, tmp_path_factory):
    logdir = tmp_path_factory.mktemp("around")

    def export(name, corpus, **options):
        return tb_export.export(tiny("bert"), corpus, logdir, name, checkpoint=False, **options)

    maps = export("all", ROWS).path / "store" / "attention.npy"
    export("few", ROWS, attention_budget=maps.stat().st_size / 3e9)
    export("plain", ["One row.", "And another row.", "A third."])
    for step in (0, 10):
        export("series", ROWS[:11], step=step)
    return logdir


@pytest.fixture(scope="module")
def url(logdir):
    with tensorboard(logdir) as url:
        yield url


@pytest.fixture(autouse=True)
def laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})


def address(page):
    page.wait_for_timeout(250)  # the address follows the selection after 100 ms
    pairs = urllib.parse.parse_qsl(page.evaluate("location.hash"))
    return {key.removeprefix("p.transformer."): value for key, value in pairs}


def open_tab(panels):
    return panels.frame.get_by_role("tab", selected=True)


def selected_row(panels):
    return panels.frame.locator(".rows [aria-selected=true] .hint")


def test_back_returns_to_the_previous_panel_and_row_and_skips_small_changes(page, url):
    panels = Panels(page, url)
    for key in ("j", "ArrowDown", "ArrowRight", "j", "2"):
        address(page)
        panels.press(key)
    assert address(page)["panel"] == "contextuality"
    page.go_back()
    expect(open_tab(panels)).to_have_text("Attention")
    expect(selected_row(panels)).to_have_text("2")
    page.go_back()
    expect(selected_row(panels)).to_have_text("1")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 2-2")
    page.go_back()
    expect(selected_row(panels)).to_have_text("0")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 1-1")
    page.go_forward()
    expect(selected_row(panels)).to_have_text("1")


def test_keys_work_on_arrival_and_after_a_control_but_not_from_another_tab(page, url):
    panels = Panels(page, url, run="all")
    page.keyboard.press("j")
    expect(selected_row(panels)).to_have_text("1")
    runs = panels.frame.get_by_role("combobox", name="Run")
    runs.focus()
    page.keyboard.press("ArrowDown")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 2-1")
    expect(runs).to_have_value("all")

    page.keyboard.press("Tab")
    page.keyboard.press("Shift+Tab")
    page.keyboard.press("ArrowDown")
    expect(runs).to_have_value("few")

    page.locator('[data-plugin-id="projector"]').first.click()
    expect(page.locator('iframe[src*="name=transformer"]')).to_be_hidden()
    page.keyboard.press("2")
    page.locator('[data-plugin-id="transformer"]').first.click()
    panels.settle()
    expect(open_tab(panels)).to_have_text("Attention")


def test_a_search_ends_with_enter_on_its_first_match_or_with_escape(page, url):
    panels = Panels(page, url, run="plain")
    search = panels.frame.get_by_label("Search rows")
    page.keyboard.press("/")
    page.keyboard.type("third")
    page.keyboard.press("Enter")
    expect(selected_row(panels)).to_have_text("2")
    expect(search).not_to_be_focused()
    expect(search).to_have_value("third")
    page.keyboard.press("/")
    page.keyboard.press("Escape")
    expect(search).to_have_value("")
    panels.settle()
    page.keyboard.press("k")
    expect(selected_row(panels)).to_have_text("1")


def test_another_run_keeps_only_what_means_the_same_there(page, url, logdir):
    kept = tb_export.open_run(logdir / "few").attention_rows
    without_maps = min(set(range(len(ROWS))) - set(kept))
    lasting = {"layer": "2", "by": "half", "search": "the"}
    panels = Panels(page, url, run="all", row=kept[-1], token=1, overlay='["few"]', **lasting)
    panels.choose("Run", "few")
    assert address(page) == {"run": "few", "row": str(kept[-1]), "overlay": '["all"]', **lasting}
    panels.choose("Run", "plain")
    assert address(page) == {"run": "plain", "overlay": '["all"]', "layer": "2"}

    panels = Panels(page, url, run="all", row=without_maps)
    panels.choose("Run", "few")
    expect(selected_row(panels)).to_have_text(str(kept[0]))


def test_the_rows_that_have_maps_are_marked(page, url, logdir):
    kept = tb_export.open_run(logdir / "few").attention_rows
    assert 0 < len(kept) < len(ROWS)
    panels = Panels(page, url, run="few", all_rows=1)
    expect(panels.frame.locator(".rows .line .has-maps").first).to_be_visible()
    listed = panels.frame.locator(".rows .line").count()
    expect(panels.frame.locator(".rows .line .has-maps")).to_have_text([str(row) for row in kept if row < listed])


def test_a_snapshot_step_keeps_the_panel_and_its_scrolling(page, url):
    panels = Panels(page, url, run="series/step-000010", panel="contextuality")
    main = panels.frame.locator("main")
    main.evaluate("main => { main.scrollTop = 300; main.querySelector('.card').dataset.marked = 1; }")
    panels.press(",")
    assert address(page)["run"] == "series/step-000000"
    expect(panels.frame.locator("[data-marked]")).to_have_count(1)
    assert main.evaluate("main => main.scrollTop") == 300


def test_panels_with_nothing_to_show_stand_behind_more(page, url):
    page.set_viewport_size({"width": 1024, "height": 768})
    panels = Panels(page, url, run="plain")
    tabs = panels.frame.get_by_role("tab")
    expect(tabs).to_have_text(["Attention", "Contextuality", "Geometry"])
    panels.frame.get_by_text("More", exact=True).click()
    for item in panels.frame.get_by_role("menuitem").all():
        expect(item).to_be_in_viewport(ratio=1)
    panels.click("Syntax", "menuitem")
    expect(open_tab(panels)).to_have_text("Syntax")
    expect(panels.frame.get_by_role("menu")).to_be_hidden()
    expect(panels.frame.get_by_role("alert")).to_have_count(0)
    panels.choose("Run", "series")
    panels.press("1")
    expect(tabs).to_have_text(["Attention", "Contextuality", "Geometry", "Compare", "Training", "Probes"])


def test_loading_the_page_twice_writes_no_warning_to_the_terminal(page, logdir, tmp_path):
    with tensorboard(logdir, log=tmp_path / "log") as url:
        Panels(page, url, run="all")
        Panels(page, url, run="all", panel="geometry")
        page.goto("about:blank")
    assert "warning" not in (tmp_path / "log").read_text().lower()


def test_a_series_takes_one_line_among_the_overlays_until_it_is_opened(page, url):
    panels = Panels(page, url, run="all", panel="contextuality")
    overlay = panels.frame.locator(".overlay")
    expect(overlay.get_by_role("checkbox")).to_have_count(2)
    overlay.get_by_text("2 snapshots").click()
    overlay.get_by_label("step-000010").check()
    assert address(page)["overlay"] == '["series/step-000010"]'
    expect(overlay.locator("summary")).to_have_text("series 1 of 2 snapshots")


def test_an_analogy_with_a_word_that_the_run_lacks_gets_a_quiet_note(page, url):
    panels = Panels(page, url, run="all", panel="geometry", row=0, token=1, minus="zebra")
    expect(panels.card("neighbours").locator(".note")).to_contain_text("'zebra' is not in this run")
    expect(panels.frame.locator(".error")).to_have_count(0)
