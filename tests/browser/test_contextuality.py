"""What the contextuality panel draws, against the Python API."""

import csv
import io
from xml.etree import ElementTree

import numpy as np
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect

from tests.support.panels import Panels

pytest_plugins = ["tests.plugin.served"]


def assert_drawn(drawn, column):
    np.testing.assert_allclose(drawn, column.drop_null(), atol=1e-4)


def test_curves_raw_adjusted_and_standardised(page, served):
    run, panels = served.run("bert"), Panels(page, served.url, run="bert", panel="contextuality")
    for name in ("anisotropy", "self_similarity", "intra_similarity", "mev"):
        assert_drawn(panels.curves(name)["bert"], run.contextuality()[name])
    lines = csv.DictReader(io.StringIO(panels.download("mev", "CSV").decode("utf-8-sig")))
    assert [float(line["mev_q3"]) for line in lines] == run.contextuality(spread=True)["mev_q3"].to_pylist()
    panels.click("Adjust for anisotropy", "checkbox")
    panels.choose("MEV variant", "centred")
    panels.click("Show the curves after standardising")
    table = run.contextuality(standardised=True)
    for name in ("self_similarity", "intra_similarity", "mev_centred"):
        assert_drawn(panels.curves(name)["bert"], table[f"{name}_adjusted"])
    expect(panels.card("mev_centred")).to_contain_text("no word type's vectors vary")
    texts = {text.text for text in ElementTree.fromstring(panels.download("mev_centred", "SVG")).findall(".//{*}text")}
    assert {"adjusted MEV (centred), standardised", "lookup", "layer", "bert"} <= texts


def test_runs_of_different_depths_are_overlaid_by_relative_depth(page, served):
    panels = Panels(page, served.url, run="bert", panel="contextuality")
    panels.click("shallow", "checkbox")
    for name in ("bert", "shallow"):
        assert_drawn(panels.curves("anisotropy")[name], served.run(name).contextuality()["anisotropy"])
    expect(panels.card("anisotropy")).to_contain_text("relative depth")
    places = panels.card("anisotropy").locator("circle").evaluate_all("all => all.map(dot => dot.cx.baseVal.value)")
    depths = (np.array(places) - places[1]) / (places[4] - places[1])
    assert depths == pytest.approx([-0.1, 0, 1 / 3, 2 / 3, 1, -0.1, 0, 0.5, 1], abs=1e-4)


@pytest.mark.parametrize(("name", "column"), [("bert", "lang"), ("many", "problem"), ("many", "7")])
def test_a_split_by_any_column(page, served, name, column):
    panels = Panels(page, served.url, run=name, panel="contextuality")
    panels.choose("Split by", column)
    table, curves = served.run(name).contextuality(column), panels.curves("anisotropy")
    for value in table[column].unique().to_pylist():
        assert_drawn(curves.pop(f"{column} = {value}"), table.filter(pc.field(column) == value)["anisotropy"])
    assert not curves


def test_a_word_opens_its_curve_its_occurrences_and_their_attention(page, served):
    run, panels = served.run("bert"), Panels(page, served.url, run="bert", panel="contextuality", layer=2)
    words = run.words(2).to_pylist()
    expected = [[w["token"], str(w["occurrences"]), f"{w['self_similarity']:.3f}", f"{w['mev']:.3f}"] for w in words]
    assert panels.cells("words")[:8] == expected[:8]
    panels.click("Least")
    assert panels.cells("words")[:8] == expected[::-1][:8]
    panels.frame.get_by_label("Search words").fill("BANK")
    panels.card("words").get_by_text("bank", exact=True).click()
    panels.settle()
    by_layer = [run.words(layer).filter(pc.field("token") == "bank")["self_similarity"][0] for layer in run.layers]
    np.testing.assert_allclose(panels.curves("word")["“bank”"], [value.as_py() for value in by_layer], atol=1e-4)

    rows, texts, _ = zip(*panels.cells("occurrences"), strict=True)
    assert list(texts) == [run.rows["text"][int(row)].as_py() for row in rows]
    places = {str(t["row"]): index for index, t in enumerate(run.tokens.to_pylist()) if t["token"] == "bank"}
    assert sorted(rows) == sorted(places)
    vectors = run.embeddings(2)[[places[row] for row in rows]]
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
    cosines = vectors @ vectors.T
    np.testing.assert_allclose(panels.shades("cosines"), (cosines - cosines.min()) / (1 - cosines.min()), atol=0.012)

    panels.card("occurrences").locator("mark").nth(3).click()
    expect(panels.card("head").locator(".caption")).to_have_text(f"Head 2-1, row {rows[3]}")
    expect(panels.card("head").locator("[aria-current=true]")).to_have_text("bank")


def test_rogue_dimensions_are_stacked_inside_each_layers_anisotropy(page, served):
    table, panels = served.run("bert").dimensions(), Panels(page, served.url, run="bert", panel="contextuality")
    bars = panels.card("dimensions").locator("rect")
    heights = np.reshape(bars.evaluate_all("all => all.map(bar => bar.height.baseVal.value)"), (5, 6))
    np.testing.assert_allclose((heights[:, 1:] / heights[:, :1]).ravel(), table["share"], atol=1e-4)
    bars.nth(25).hover()
    expect(panels.frame.locator("#tooltip")).to_contain_text(f"Layer 3: dimension {table['dimension'][20]} adds")
