"""Every card's Save, and the files that it gives."""

import csv
import io
import json
import re
import urllib.error

import pytest
from playwright.sync_api import expect
from pyarrow import parquet

import tb_export
from tb_export import cli
from tests.support.panels import Panels
from tests.support.saved import rendered, saved_by_tab, svg_texts
from tests.support.tensorboard import tensorboard

pytest_plugins = ["tests.plugin.complete"]

RUN, EARLIER = "series/step-000001", "series/step-000000"
# How many cards of each panel save a figure, at the least.
FIGURES = {
    **{"attention": 4, "contextuality": 8, "geometry": 8, "compare": 8, "predictions": 1},
    **{"training": 7, "probes": 3, "syntax": 2, "ablation": 4},
}


@pytest.fixture(scope="module")
def url(complete):
    with tensorboard(complete) as address:
        yield address


@pytest.fixture(autouse=True)
def laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})


@pytest.mark.parametrize("panel", FIGURES)
def test_every_card_with_a_save_saves(page, url, panel):
    panels = Panels(page, url, panel=panel, run=RUN, against=EARLIER, overlay=json.dumps([EARLIER]), by="lang")
    cards = panels.frame.locator(".card")
    files = []
    place = 0
    while place < cards.count():
        card = cards.nth(place)
        place += 1
        card.scroll_into_view_if_needed()
        panels.settle()
        save = card.get_by_role("button", name="Save the figure")
        if save.count():
            save.click()
            with page.expect_response(re.compile("figures/figure")) as answer, page.expect_download() as download:
                card.get_by_role("button", name="PDF").click()
                assert answer.value.ok, (card.get_attribute("data-card"), answer.value.text())
            files.append(download.value.path().read_bytes())
            assert rendered(files[-1], "pdf", dpi=50)[..., :3].std() > 10
            page.keyboard.press("Escape")
    assert len(set(files)) == len(files) >= FIGURES[panel]


def test_the_panel_report_and_python_give_one_file(page, url, complete, tmp_path):
    panels = Panels(page, url, run=RUN, row=3, layer=2, head=4, token=1, hide_special=1, linear=1)
    page.evaluate("document.body.classList.add('dark-mode')")
    panels.card("head").get_by_role("button", name="Save the figure").click()
    panels.card("head").get_by_label("Width").fill("4.5")
    panels.card("head").get_by_label("Title", exact=True).fill("A head")
    arguments = "--table attention --row 3 --layer 2 --head 4 --token 1 --hide-special --linear --width 4.5"
    for form in ("pdf", "svg", "png"):
        path = tmp_path / f"a.{form}"
        assert cli.run(["report", str(complete / RUN), *arguments.split(), "--title=A head", f"--output={path}"]) == 0
        assert panels.download("head", form.upper()) == path.read_bytes()
        expect(panels.card("head").get_by_role("dialog")).to_have_count(0)
    options = {"row": 3, "layer": 2, "head": 4, "token": 1, "hide_special": True, "linear": True}
    tb_export.open_run(complete / RUN).plot("attention", width=4.5, title="A head", **options).savefig(
        tmp_path / "b.png"
    )
    assert (tmp_path / "b.png").read_bytes() == (tmp_path / "a.png").read_bytes()


def test_saving_during_a_change_gives_what_the_controls_show(page, url):
    panels = Panels(page, url, run=RUN, row=3, layer=1, head=1)
    held = []
    page.route("**/api/attention/head?*", lambda route: held.append(route))
    page.keyboard.press("ArrowDown")
    expect(panels.card("head")).to_have_attribute("aria-busy", "true")
    assert "Head 2-1, row 3" in svg_texts(panels.download("head", "SVG"))
    assert held
    for route in held:
        route.continue_()


def test_a_mistaken_width_is_explained_in_the_menu(page, url):
    card = Panels(page, url, run=RUN).card("head")
    card.get_by_role("button", name="Save the figure").click()
    card.get_by_label("Width").fill("500")
    card.get_by_role("button", name="PDF").click()
    expect(card.get_by_role("alert")).to_contain_text("Give from 2 to 48 inches")
    assert ["400" in error for error in page.errors] == [True]
    page.errors.clear()


def test_other_runs_are_named_and_never_given_as_paths(url, complete):
    def save(table, **options):
        return saved_by_tab(url, run=RUN, table=table, format="svg", options=json.dumps(options))

    assert EARLIER in "".join(svg_texts(save("compare_cka", against=EARLIER, width=9)))
    with pytest.raises(urllib.error.HTTPError, match="404"):
        save("compare_cka", against=str(complete / EARLIER))
    alone = save("contextuality", measure="mev")
    assert save("contextuality", measure="mev", overlay=[str(complete / EARLIER)]) == alone
    assert save("contextuality", measure="mev", overlay=[EARLIER]) != alone


def test_a_download_holds_what_the_search_shows_in_its_order(page, url, complete):
    panels = Panels(page, url, panel="contextuality", run=RUN)
    panels.card("words").get_by_role("searchbox").fill("E")
    panels.card("words").get_by_role("columnheader", name="token").click()
    every = tb_export.open_run(complete / RUN).words()["token"].to_pylist()
    expected = sorted((token for token in every if "e" in token), reverse=True)
    assert 1 < len(expected) < len(every)
    expect(panels.card("words").locator(".table-tools")).to_contain_text(f"{len(expected)} entries")
    shown = [cells[0] for cells in panels.cells("words")]
    assert shown == expected[: len(shown)]

    lines = csv.DictReader(io.StringIO(panels.download("words", "CSV").decode("utf-8-sig")))
    assert [line["token"] for line in lines] == expected
    assert parquet.read_table(io.BytesIO(panels.download("words", "Parquet")))["token"].to_pylist() == expected
    for name, start in (("LaTeX", 4), ("Markdown", 1)):
        expect(panels.card("words").get_by_role("dialog")).to_have_count(0)
        assert panels.download("words", name).decode().splitlines()[start + 1].strip("| ").startswith(expected[0])


def test_a_wide_table_shows_its_sorted_column_and_that_it_scrolls(page, url):
    panels = Panels(page, url, run=RUN, heads_by="punctuation")
    card = panels.card("statistics")
    card.scroll_into_view_if_needed()
    expect(card.locator("[aria-sort=descending]")).to_be_in_viewport(ratio=0.99)
    expect(card.get_by_role("columnheader").first).to_be_in_viewport(ratio=0.99)
    entropy = card.get_by_role("columnheader", name="entropy")
    expect(entropy).not_to_be_in_viewport(ratio=0.99)
    card.get_by_role("button", name="Earlier columns").click()
    expect(card.get_by_role("button", name="Later columns")).to_be_enabled()
    expect(card.locator("[aria-sort=descending]")).not_to_be_in_viewport(ratio=0.99)
