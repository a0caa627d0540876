import json
import time
import urllib.error
import urllib.parse

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.geometry import token_column
from tests.support.panels import Panels
from tests.support.projector import Projector
from tests.support.tensorboard import fetch, tensorboard


@pytest.fixture(scope="module")
def url(bilingual):
    with tensorboard(bilingual.path.parent) as address:
        yield address


def rested(panels):
    panels.settle()
    expect(panels.frame.locator('.scatter[data-rested="true"]')).to_be_visible()
    return panels.frame.locator(".scatter canvas").bounding_box()


def on_screen(places, box):
    low, high = np.nanmin(places, 0), np.nanmax(places, 0)
    size = np.array([box["width"], box["height"]])
    return (places - (low + high) / 2) * 0.92 * (size / (high - low)).min() * [1, -1] + size / 2 + [box["x"], box["y"]]


def test_a_point_is_where_python_puts_it_and_lists_its_neighbours(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, layer=1, space="standardised")
    panels.press("ArrowDown")
    pixels = on_screen(bilingual.layout(2, space="standardised"), rested(panels))
    gaps = np.linalg.norm(pixels[:, None] - pixels, axis=2) + 1e9 * np.eye(len(pixels))
    lonely = int(gaps.min(1).argmax())
    token = bilingual.tokens.slice(lonely, 1).to_pylist()[0]
    page.mouse.move(*pixels[lonely])
    expect(panels.frame.locator("#tooltip")).to_contain_text(f"{token['token']}, row {token['row']}")
    page.mouse.click(*pixels[lonely])
    expect(panels.card("neighbours").locator("h2")).to_have_text(f"Neighbours of {token['token']}")
    panels.click("Other language")
    expected = bilingual.neighbours(lonely, 2, 8, other=["lang"], space="standardised").to_pylist()
    assert [line[:2] for line in panels.cells("neighbours")[:8]] == [
        [e["token"], f"{e['distance']:.3f}"] for e in expected
    ]
    panels.reveal("through")
    assert panels.card("through").locator('[aria-selected="true"] button').all_inner_texts()[1:] == [
        e["token"] for e in expected
    ]
    assert b"<image" in panels.download("map", "SVG")


def test_a_lasso_and_a_filter_select_refit_and_save(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, where='{"lang":["ja"]}', colour="phrase")
    box = rested(panels)
    pixels = on_screen(bilingual.layout(3), box)
    xs = np.sort(pixels[:, 0])[200:400]
    edge = np.round(xs[np.diff(xs).argmax()] + np.diff(xs).max() / 2)
    panels.click("Lasso")
    top, bottom = box["y"] + 2, box["y"] + box["height"] - 2
    page.mouse.move(box["x"] + 2, top)
    page.mouse.down()
    for corner in [(edge, top), (edge, bottom), (box["x"] + 2, bottom)]:
        page.mouse.move(*corner)
        panels.settle()
    page.mouse.up()
    count = np.sum((pixels[:, 0] < edge) & (token_column(bilingual, "lang") == "ja"))
    expect(panels.frame.locator("aside")).to_contain_text(f"{count} selected")

    panels.click("Save for the projector")
    expect(panels.card("map")).to_contain_text("Saved as")
    panels.click("Refit on selection")
    expect(panels.card("map").locator("text.caption")).to_contain_text(f"of {count} raw unit vectors")
    deadline = time.monotonic() + 30
    while len(json.loads(fetch(url + "data/runs"))) < 2:
        assert time.monotonic() < deadline
        page.wait_for_timeout(200)
    page.goto("about:blank")
    page.goto(url + "#projector")
    projector = Projector(page)
    projector.choose('paper-dropdown-menu:has-text("runs found")', "selection")
    projector.wait_for(count)


def test_curves_arrows_paths_and_the_strip_are_drawn_from_pythons_numbers(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, arrows=1, paths=1, row=13)
    box = rested(panels)
    expect(panels.card("map").locator(".arrow")).to_have_count(16)
    own = (token_column(bilingual, "row") == 13) & ~token_column(bilingual, "special")
    expect(panels.card("map").locator(".way")).to_have_count(int(own.sum()))
    ends = (
        panels.card("map")
        .locator(".way polyline")
        .evaluate_all("all => all.map(line => [line.points[4].x, line.points[4].y])")
    )
    np.testing.assert_allclose(np.add(ends, [box["x"], box["y"]]), on_screen(bilingual.layout(3), box)[own], atol=0.1)
    panels.card("strip").scroll_into_view_if_needed()
    expect(panels.card("strip").locator("image")).to_have_count(5)

    for card, name, expected in [
        ("purity", "row", bilingual.structure(["row"])["purity"]),
        ("retrieval", "en → ja", bilingual.retrieval()["accuracy"][:5]),
        ("parallel", "en ↔ ja", bilingual.retrieval()["parallel"][:5]),
        ("variance", "languages", bilingual.language_variance()["share"]),
    ]:
        panels.reveal(card)
        np.testing.assert_allclose(panels.curves(card)[name], expected, atol=2e-3)
    expect(panels.card("purity")).to_contain_text("Phrases come from punctuation")
    panels.reveal("cka")
    np.testing.assert_allclose(panels.shades("cka").ravel(), bilingual.cka()["cka"], atol=0.01)
    panels.reveal("alignment")
    assert panels.card("alignment").locator("circle").count() == sum(bilingual.alignment(13, 3)["mutual"].to_pylist())


def test_tsne_arrives_from_the_background(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, fit='{"where":{"sense":["river"]}}')
    panels.frame.get_by_role("combobox", name="Layout").select_option(label="t-SNE")
    expect(panels.card("map").locator("progress")).to_be_visible()
    expect(panels.card("map").locator("text.caption")).to_contain_text("t-SNE", timeout=120_000)


@pytest.mark.parametrize(
    ("route", "parameters", "status"),
    [
        ("geometry/places", {"view": '{"layer":"99"}'}, 400),
        ("geometry/places", {"view": '{"layer":"1","method":"x"}'}, 400),
        ("geometry/tokens", {"index": "[99999]"}, 400),
        ("geometry/colours", {"column": "absent"}, 400),
        ("neighbours/nearest", {"row": 0, "token": 999, "layer": 1, "k": 5}, 400),
        ("neighbours/purity", {"space": "x"}, 400),
        ("geometry/save", {"selection": "{}"}, 405),
    ],
)
def test_bad_requests_are_refused_and_a_link_writes_nothing(bilingual, url, route, parameters, status):
    query = urllib.parse.urlencode(parameters | {"run": bilingual.path.name})
    with pytest.raises(urllib.error.HTTPError) as refusal:
        fetch(f"{url}data/plugin/transformer/api/{route}?{query}")
    assert refusal.value.code == status


def test_from_searching_the_chain_to_the_attention_of_isolation(kyoto, page, serve):
    with serve(kyoto.path.parent) as url:
        panels = Panels(page, url, panel="geometry")
        panels.frame.get_by_role("searchbox", name="Search tokens").fill("鎖")
        panels.frame.get_by_role("listbox", name="Matches").get_by_role("option").first.click()
        panels.choose("Only neighbours with", "lang")
        panels.choose("Value", "en")
        assert panels.cells("neighbours")[0][:2] == ["isolation", "0.546"]
        panels.card("neighbours").locator(".line:not(.head) button").first.click()
        expect(panels.card("sentence").locator('.sentence [aria-current="true"]')).to_have_text("isolation")
