import json
import re
import time
import urllib.error
import urllib.parse
from types import SimpleNamespace
from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from tests.support.geometry import token_column
from tests.support.models import ENGLISH
from tests.support.panels import Panels
from tests.support.projector import Projector, read_tensors
from tests.support.tensorboard import fetch, tensorboard

pytest_plugins = ["tests.plugin.live_server"]


@pytest.fixture(scope="module")
def url(bilingual):
    with tensorboard(bilingual.path.parent) as address:
        yield address


def rested(panels):
    panels.settle()
    expect(panels.frame.locator('.scatter[data-rested="true"]')).to_be_visible()
    return panels.frame.locator(".scatter canvas").bounding_box()


def caption(panels):
    return panels.card("map").locator(".caption")


def labels(panels, kind=""):
    rested(panels)
    return panels.card("map").locator(f"text.on-map{kind}").all_text_contents()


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
    inside = (pixels[:, 0] < edge) & (token_column(bilingual, "lang") == "ja")
    count = inside.sum()
    expect(panels.frame.locator("aside")).to_contain_text(f"{count} selected")

    panels.click("Refit on selection")
    expect(caption(panels)).to_contain_text(f"{count} tokens on the map. Fitted on {count} raw unit vectors")
    expect(panels.frame.get_by_role("button", name="Save for the projector")).to_be_enabled()

    # A filter after a refit narrows what is on the map, and so what is counted and saved.
    panels.choose("Filter by", "sense")
    panels.choose("Value", "river")
    panels.press("ArrowUp")
    kept = inside & (token_column(bilingual, "sense") == "river")
    expect(caption(panels)).to_contain_text(f"layer 2: {kept.sum()} tokens on the map. Fitted on {count} raw")
    panels.frame.get_by_role("button", name="Save for the projector").dblclick()
    expect(panels.card("map")).to_contain_text(f"Saved {kept.sum()} tokens as")
    panels.settle()
    (saved,) = bilingual.path.parent.glob("*selection*")
    tensor, _ = read_tensors(SimpleNamespace(path=saved))["layer_01"]
    np.testing.assert_allclose(tensor, bilingual.embeddings(1)[kept], rtol=3.1e-5)
    deadline = time.monotonic() + 30
    while len(json.loads(fetch(url + "data/runs"))) < 2:
        assert time.monotonic() < deadline
        page.wait_for_timeout(200)
    page.goto("about:blank")
    page.goto(url + "#projector")
    projector = Projector(page)
    projector.choose('paper-dropdown-menu:has-text("runs found")', "selection")
    projector.wait_for(kept.sum())
    assert projector.state("p.dataSet.points[0].metadata.layer") == 2


def test_curves_arrows_and_the_strip_are_drawn_from_pythons_numbers(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, arrows=1, row=13)
    rested(panels)
    expect(panels.card("map").locator(".arrow")).to_have_count(16)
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


def test_a_words_path_has_its_layers_marked_and_the_rest_are_faint(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, paths=1)
    field = panels.frame.get_by_role("spinbutton", name="Row")
    field.fill("7")
    field.press("Enter")
    panels.press("k")
    (bank,) = bilingual.find("bank", 6)
    panels.card("neighbours").locator(".sentence span").get_by_text("bank", exact=True).click()
    box = rested(panels)
    own = (token_column(bilingual, "row") == 6) & ~token_column(bilingual, "special")
    expect(panels.card("map").locator(".way:not(.followed)")).to_have_count(int(own.sum()) - 1)
    expect(panels.card("map").locator(".way:not(.followed)").first).to_have_css("opacity", "0.15")
    steps = (
        panels.card("map")
        .locator(".step")
        .evaluate_all("all => all.map(c => [c.cx.baseVal.value, c.cy.baseVal.value])")
    )
    path = [bilingual.layout(layer)[bank] for layer in bilingual.layers]
    expected = on_screen(np.vstack([path, bilingual.layout(3)]), box)[:5]
    np.testing.assert_allclose(np.add(steps, [box["x"], box["y"]]), expected, atol=0.1)
    assert {"lookup", "3"} <= set(labels(panels, ".of-layer")) and labels(panels, ".of-query") == ["bank"]
    assert panels.collisions("map", "text.on-map") == []


def test_a_phrase_is_found_and_it_and_its_neighbours_are_labelled_first(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name)
    matches = panels.frame.get_by_role("listbox", name="Matches").get_by_role("option")
    for text, count in (("The Far Bank", 1), ("銀行", 3)):
        panels.frame.get_by_role("searchbox", name="Search tokens").fill(text)
        panels.settle()
        assert [mark.lower() for mark in matches.locator("mark").all_inner_texts()] == [text.lower()] * count
    panels.card("variance").scroll_into_view_if_needed()
    matches.first.click()
    title = panels.card("neighbours").locator("h2")
    expect(title).to_have_text("Neighbours of 銀 行")
    expect(title).to_be_in_viewport()
    panels.frame.get_by_role("searchbox", name="Search tokens").fill("")
    nearest = bilingual.neighbours(bilingual.find("銀行"))["token"].to_pylist()
    assert labels(panels)[:2] == ["銀", "行"]
    of_neighbours = labels(panels, ".of-neighbour")
    assert len(of_neighbours) >= 6 and set(of_neighbours) <= set(nearest) and len(labels(panels)) > 20
    assert panels.collisions("map", "text.on-map") == []
    panels.frame.get_by_role("checkbox", name="Labels").uncheck()
    assert labels(panels) == []


def test_hidden_special_tokens_are_no_neighbours(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, token=0)
    assert panels.cells("neighbours")[0][0] == "[CLS]"
    panels.frame.get_by_role("checkbox", name="Hide special tokens").check()
    panels.settle()
    expected = bilingual.neighbours(0, k=8, where={"special": False})["token"].to_pylist()
    assert [line[0] for line in panels.cells("neighbours")[:8]] == expected


def test_sentences_are_points_with_neighbours_duplicates_and_outliers(bilingual, url, page):
    def assert_lists_the_sentences_nearest_to(row):
        expect(panels.card("neighbours").locator("h2")).to_have_text(f"Sentences nearest to row {row}")
        panels.settle()
        expected = bilingual.sentence_neighbours(row, 2, 5).to_pylist()
        assert panels.cells("neighbours")[:5] == [
            [f"{e['distance']:.3f}", e["text"], f"row {e['row']}"] for e in expected
        ]

    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, layer=2, row=4, token=2, colour="token")
    panels.click("Whole row")
    assert_lists_the_sentences_nearest_to(4)
    panels.choose("Points", "sentences")
    expect(caption(panels)).to_contain_text("32 sentences on the map")
    expect(panels.card("map").locator(".map-key")).to_have_text(["en", "ja"])
    pixels = on_screen(bilingual.sentence_layout(2), rested(panels))
    gaps = np.linalg.norm(pixels[:, None] - pixels, axis=2) + 1e9 * np.eye(len(pixels))
    lonely = int(np.where(pixels[:, 1] > pixels[:, 1].min() + 40, gaps.min(1), 0).argmax())
    page.mouse.click(*pixels[lonely])
    assert_lists_the_sentences_nearest_to(lonely)

    for card, table in (
        ("duplicates", bilingual.near_duplicates(2, 3)),
        ("outliers", bilingual.outlying_sentences(2, 3)),
    ):
        panels.card(card).scroll_into_view_if_needed()
        expect(panels.card(card).locator(".line:not(.head)").first).to_be_visible()
        expected = [[f"{e['distance']:.3f}", str(e["row"]), e["text"]] for e in table.to_pylist()]
        assert [line[:3] for line in panels.cells(card)[:3]] == expected
    panels.card("outliers").locator(".line:not(.head)").first.click()
    assert_lists_the_sentences_nearest_to(table["row"][0].as_py())
    expect(panels.card("neighbours").locator("h2")).to_be_in_viewport()


def test_a_word_late_in_a_long_pair_comes_into_sight_with_its_path(export, page, serve):
    rows = [{"text": " ".join(ENGLISH[n : n + 5]), "text_pair": " ".join(ENGLISH[n + 5 : n + 11])} for n in range(6)]
    rows[4]["text_pair"] += " The cold water."
    run = export(rows)
    assert len(run.store.row_tokens(4)) > 128
    page.set_viewport_size({"width": 1280, "height": 800})
    with serve(run.path.parent) as url:
        panels = Panels(page, url, panel="geometry", paths=1)
        panels.press("/")
        page.keyboard.type("the cold water.")
        panels.settle()
        page.keyboard.press("Enter")
        expect(panels.frame.get_by_role("spinbutton", name="Row")).to_have_value("4")
        rested(panels)
        picked = panels.card("neighbours").locator('.sentence [aria-current="true"]')
        expect(picked).to_have_count(len(run.find("The cold water.", 4)))
        expect(picked.first).to_be_in_viewport(ratio=0.9)
        expect(panels.card("map").locator(".way.followed")).to_have_count(1)
        expect(panels.card("map").locator(".map-legend")).to_be_in_viewport(ratio=1)
        assert panels.collisions("map", "text.on-map") == []


def test_what_does_not_apply_is_a_quiet_note(export, page, serve):
    run = export(["the bank", "猫", "a river bank"])
    with serve(run.path.parent) as url:
        panels = Panels(page, url, panel="geometry", row=1, arrows=1)
        expect(panels.card("map").locator(".note")).to_contain_text("needs translations")
        expect(panels.card("neighbours").locator(".note")).to_contain_text("no sentence vector")
        panels.click("Next row")
        assert [line[1] for line in panels.cells("neighbours")] == ["the bank"]
        panels.card("outliers").scroll_into_view_if_needed()
        expect(panels.card("outliers").locator(".note")).to_contain_text("more than 5 sentences")
        expect(panels.frame.locator(".error")).to_have_count(0)


def test_a_typed_sentence_lands_among_the_corpus(live, page):
    run = live.run("bert")
    panels = Panels(page, live.url, panel="geometry", run="bert", layer=2)
    field = panels.frame.get_by_label("Your sentence", exact=True)
    field.fill(ENGLISH[3])
    field.press("Enter")
    expect(panels.card("neighbours").locator("h2")).to_have_text("Sentences nearest to the typed sentence")
    panels.settle()
    assert panels.cells("neighbours")[0] == ["0.000", ENGLISH[3], "row 3"]
    panels.card("neighbours").locator(".sentence span").get_by_text("bank", exact=True).click()

    own = (token_column(run, "row") == 3) & ~token_column(run, "special")
    centres = "all => all.map(mark => mark.getBBox()).map(box => [box.x + 6, box.y + 6])"
    for layer in (1, 0):
        panels.press("ArrowUp")
        box = rested(panels)
        drawn = np.add(panels.card("map").locator("path.typed").evaluate_all(centres), [box["x"], box["y"]])
        pixels = on_screen(run.layout(layer), box)
        np.testing.assert_allclose(np.sort(drawn, 0), np.sort(pixels[own], 0), atol=0.2)
        np.testing.assert_allclose(drawn[-1], pixels[run.find("bank", 3)[0]], atol=0.2)
        assert panels.cells("neighbours")[0][:2] == ["bank", "0.000"] and labels(panels)[0] == "bank"

    panels.card("neighbours").locator(".line:not(.head)").nth(1).click()
    rested(panels)
    expect(panels.card("map").locator("path.typed")).to_have_count(int(own.sum()))
    assert "Diamonds: the typed sentence" in " ".join(texts_of(panels.download("map", "SVG")))
    panels.click("Typed text")
    assert "nearest to the typed sentence" in " ".join(texts_of(panels.download("neighbours", "SVG")))
    panels.choose("Points", "sentences")
    box = rested(panels)
    drawn = np.add(panels.card("map").locator("path.typed").evaluate_all(centres), [box["x"], box["y"]])
    np.testing.assert_allclose(drawn, on_screen(run.sentence_layout(0), box)[3:4], atol=0.5)


def texts_of(svg):
    return [text.text for text in ElementTree.fromstring(svg).findall(".//{*}text")]


def test_the_saved_map_is_the_figure_of_what_the_card_shows(bilingual, url, page):
    state = {"layer": 2, "colour": "sense", "where": '{"lang":["en"]}', "hide_special": 1, "other": "row", "row": 6}
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, find="e", token=6, **state)
    panels.click("Refit on selection")
    panels.frame.get_by_role("searchbox", name="Search tokens").fill("")
    panels.click("Zoom in")
    box = rested(panels)
    with page.expect_request("**/figures/figure*") as request:
        saved = panels.download("map", "SVG")
    options = json.loads(urllib.parse.parse_qs(urllib.parse.urlsplit(request.value.url).query)["options"][0])
    figure = bilingual.plot("map", **options)
    assert saved == figure.to_bytes("svg") and b"<image" not in saved

    # The rings stand at the same share of the frame in both.
    (axes,) = figure.axes
    rings = axes.transLimits.transform(axes.collections[-1].get_offsets())
    on_card = (
        panels.card("map")
        .locator(".neighbour")
        .evaluate_all("all => all.map(c => [c.cx.baseVal.value, c.cy.baseVal.value])")
    )
    np.testing.assert_allclose(
        np.divide(on_card, [box["width"], -box["height"]]), np.subtract(rings, [0, 1]), atol=1e-3
    )
    written = " ".join(texts_of(saved))
    assert re.search(r"\d+ tokens on the map", caption(panels).inner_text())[0] in written
    assert all(key in written for key in panels.card("map").locator(".map-key").all_inner_texts())
    assert "layer 2" in written and "tiny-bert" in written


def test_every_card_saves_its_figure(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, layer=1, token=2, retrieval="centred")
    for card, text in {
        "neighbours": "in row 0, layer 1",
        "strip": "PCA of tokens at every layer",
        "through": "at every layer",
        "duplicates": "Near-duplicate sentences, layer 1",
        "outliers": "Outlying sentences, layer 1",
        "purity": "Neighbour purity",
        "lengths": "Row purity by length, layer 1",
        "retrieval": "centred by language",
        "parallel": "en ↔ ja",
        "alignment": "Row 0 and its translation, layer 1",
        "cka": "linear CKA",
        "variance": "Variance between languages",
    }.items():
        panels.card(card).scroll_into_view_if_needed()
        assert text in " ".join(texts_of(panels.download(card, "SVG"))), card


def test_tsne_arrives_from_the_background(bilingual, url, page):
    panels = Panels(page, url, panel="geometry", run=bilingual.path.name, fit='{"where":{"sense":["river"]}}')
    panels.frame.get_by_role("combobox", name="Layout").select_option(label="t-SNE")
    expect(panels.card("map").locator("progress")).to_be_visible()
    expect(panels.card("map").locator(".caption")).to_contain_text("t-SNE", timeout=120_000)


@pytest.mark.parametrize(
    ("route", "parameters", "status"),
    [
        ("geometry/places", {"view": '{"layer":"99"}'}, 400),
        ("geometry/places", {"view": '{"layer":"1","method":"x"}'}, 400),
        ("geometry/points", {"view": "{}", "index": "[99999]"}, 400),
        ("geometry/colours", {"view": "{}", "column": "absent"}, 400),
        ("geometry/labels", {"view": "{}", "zoom": "[1,1,0,0]"}, 400),
        ("neighbours/duplicates", {"k": 5, "metric": "x"}, 400),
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
