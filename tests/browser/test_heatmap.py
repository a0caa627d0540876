"""Matrices of rows as long as real ones: every label must stand at its own cell."""

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tests.support.models import ENGLISH, SENTENCES, save_model
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

SHADE = 0.012
WORDS = " ".join(ENGLISH * 8).split()
BOXES = "all => all.map(one => ({text: one.textContent, ...one.getBoundingClientRect().toJSON()}))"


@pytest.fixture(scope="module")
def site(tiny, tmp_path_factory):
    """TensorBoard's address, and the runs by name."""
    folder = tmp_path_factory.mktemp("heatmap")
    runs = {}

    def export(name, corpus, model=None, **options):
        runs[name] = tb_export.export(model or tiny("bert"), corpus, folder / "runs", name, checkpoint=False, **options)

    pair = {"text": " ".join(WORDS[:40]), "text_pair": " ".join(WORDS[40:80])}
    export("pair", [pair], max_length=72, truncate_pairs=True)
    export(
        "changed", [pair], save_model("bert", folder / "other", hidden_act="relu"), max_length=72, truncate_pairs=True
    )
    export("128", [{"text": "bank", "text_pair": " ".join(WORDS[:200])}], max_length=128, truncate_pairs=True)
    export("512", [{"text": "bank", "text_pair": " ".join(WORDS[:600])}], max_length=512, truncate_pairs=True)
    export("japanese", [SENTENCES[1]])
    export("few", ENGLISH, attention_budget=2e-5)
    with tensorboard(folder / "runs") as url:
        yield url, runs


@pytest.fixture(autouse=True)
def laptop(page):
    page.set_viewport_size({"width": 1280, "height": 800})


def labels_by_cell(panels, card, side, count):
    """Each label of the rows or the columns, by which of `count` cells its middle stands at on screen."""
    (cells,) = panels.card(card).locator("image.cells").evaluate_all(BOXES)
    start, length = ("y", "height") if side == "row" else ("x", "width")
    size = cells[length] / count
    found = {}
    for box in panels.card(card).locator(f".{side}-label").evaluate_all(BOXES):
        offset = box[start] + box[length] / 2 - cells[start]
        assert offset % size == pytest.approx(size / 2, abs=0.6), box
        found[int(offset // size)] = box["text"]
    return found


def check_view(panels, drawn, first_row=0, first_column=0, card="head", peak=None):
    """The cells in view are these of the map, and each row and column has its own token."""
    shades = panels.shades(card)
    down, across = shades.shape
    values = drawn.values[first_row:, first_column:][:down, :across]
    np.testing.assert_allclose(shades, np.sqrt(values / (peak or drawn.values.max())), atol=SHADE)
    assert labels_by_cell(panels, card, "row", down) == dict(enumerate(drawn.labels[first_row:][:down]))
    assert labels_by_cell(panels, card, "column", across) == dict(enumerate(drawn.keys[first_column:][:across]))
    return down, across


def scroll(panels, card, left, top):
    panels.card(card).locator(".matrix-scroller").evaluate("(box, to) => box.scrollTo(...to)", [left, top])
    panels.settle()


def overflow(locator):
    return locator.evaluate("box => [box.scrollWidth - box.clientWidth, box.scrollHeight - box.clientHeight]")


@pytest.mark.parametrize("width", [1280, 1024])
def test_a_pair_of_72_tokens_is_whole_and_every_token_is_labelled(page, site, width):
    url, runs = site
    page.set_viewport_size({"width": width, "height": 800})
    panels = Panels(page, url, run="pair", layer=2, head=3, token=70)
    assert check_view(panels, runs["pair"].attention_view(0, 2, 3)) == (72, 72)
    label = panels.card("head").locator(".row-label").first
    assert label.evaluate("label => parseFloat(getComputedStyle(label).fontSize)") >= 9
    assert overflow(panels.frame.locator("main"))[0] == 0
    assert overflow(panels.card("sentence").locator(".sentence")) == [0, 0]

    panels.click("Top 5")
    assert overflow(panels.card("head").locator(".virtual"))[0] == 0
    expect(panels.card("head").get_by_role("columnheader", name="top 5")).to_be_in_viewport(ratio=1)


def test_a_pair_of_72_tokens_and_its_legend_are_above_the_fold(page, site):
    card = Panels(page, site[0], run="pair").card("head")
    expect(card.locator("image.cells")).to_be_in_viewport(ratio=1)
    expect(card.locator(".legend")).to_be_in_viewport(ratio=1)


def test_the_overview_stays_in_sight_of_a_tall_map(page, site):
    panels = Panels(page, site[0], run="pair")
    panels.card("head").evaluate("card => card.scrollIntoView({block: 'end'})")
    expect(panels.card("overview").locator("image.cells")).to_be_in_viewport(ratio=1)
    small = panels.card("overview").bounding_box()["width"]
    panels.click("Enlarge")
    assert panels.card("overview").bounding_box()["width"] > 1.4 * small


@pytest.mark.parametrize("length", [128, 512])
def test_a_long_row_scrolls_under_its_labels(page, site, length):
    url, runs = site
    panels, drawn = Panels(page, url, run=length), runs[str(length)].attention_view(0, 1, 1)
    assert len(drawn.labels) == length
    down, across = check_view(panels, drawn)
    expect(panels.card("head")).to_contain_text(f"{down} × {across} of {length} × {length} cells")
    cell = panels.card("head").locator("image.cells").bounding_box()["width"] / across
    scroll(panels, "head", 30.3 * cell, 19.8 * cell)
    check_view(panels, drawn, 20, 30)
    scroll(panels, "head", 10**6, 10**6)
    check_view(panels, drawn, length - down, length - across)
    panels.card("head").locator("image.cells").click(position={"x": 2, "y": 2})
    expect(panels.card("head").locator(".row-label.selected")).to_have_text(drawn.labels[length - down])


def test_the_selected_token_is_labelled_in_a_scrolled_map_and_in_a_whole_one(page, site):
    url, runs = site
    panels, drawn = Panels(page, url, run=128, token=83), runs["128"].attention_view(0, 1, 1)
    down, across = panels.shades("head").shape
    check_view(panels, drawn, 83 - down // 2, 83 - across // 2)
    expect(panels.card("head").locator(".matrix .selected")).to_have_text([drawn.labels[83]] * 2)

    panels.click("Zoom out")
    np.testing.assert_allclose(panels.shades("head"), np.sqrt(drawn.values / drawn.values.max()), atol=SHADE)
    for side in ("row", "column"):
        labels = labels_by_cell(panels, "head", side, 128)
        assert labels.pop(83) == drawn.labels[83]
        assert len(labels) > 10 and all(text == str(cell) for cell, text in labels.items())
        assert panels.collisions("head", f".{side}-label") == []


def test_compared_maps_label_every_cell_in_view(page, site):
    url, runs = site
    panels = Panels(page, url, panel="compare", run="changed", against="pair", row=0, layer=3, head=1)
    maps = {card: runs[name].attention_view(0, 3, 1) for card, name in (("a", "pair"), ("b", "changed"))}
    for card, drawn in maps.items():
        check_view(panels, drawn, card=card, peak=max(one.values.max() for one in maps.values()))


def test_kanji_stand_upright_over_their_columns(page, site):
    url, runs = site
    panels = Panels(page, url, run="japanese")
    check_view(panels, runs["japanese"].attention_view(0, 1, 1))
    turn = "label => [label.getRotationOfChar(0), label.getCTM().b]"
    assert panels.card("head").locator(".column-label", has_text="銀").first.evaluate(turn) == [0, 0]


def test_a_row_without_maps_gets_one_note_that_offers_the_nearest(page, site):
    url, runs = site
    kept = np.flatnonzero(runs["few"].store.attention_offsets >= 0)
    row = next(row for row in reversed(range(len(ENGLISH))) if row not in kept)
    nearest = kept[np.abs(kept - row).argmin()]
    panels = Panels(page, url, run="few", row=row)
    expect(panels.frame.locator("main .note")).to_contain_text([f"Row {row} has no attention maps"])
    expect(panels.frame.locator(".error")).to_have_count(0)
    assert len(panels.cells("statistics")) == 12
    panels.click(f"Open row {nearest}, the nearest")
    check_view(panels, runs["few"].attention_view(nearest, 1, 1))
