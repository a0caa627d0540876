"""What the contextuality panel draws, against the Python API."""

import csv
import io

import numpy as np
import pyarrow.compute as pc
import pytest
from playwright.sync_api import expect

from tests.support.panels import Panels

pytest_plugins = ["tests.plugin.served"]
pytestmark = pytest.mark.usefixtures("laptop")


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
    panels.expect_in_view("self_similarity")
    table = run.contextuality(standardised=True)
    for name in ("self_similarity", "intra_similarity", "mev_centred"):
        assert_drawn(panels.curves(name)["bert"], table[f"{name}_adjusted"])
    expect(panels.card("mev_centred")).to_contain_text("no word type's vectors vary")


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
    expect(panels.card("head").locator("h2")).to_have_text(f"Head 2-1, row {rows[3]}")
    expect(panels.card("sentence").locator("[aria-current=true]")).to_have_text("bank")


def test_rogue_dimensions_are_stacked_inside_each_layers_anisotropy(page, served):
    table, panels = served.run("bert").dimensions(), Panels(page, served.url, run="bert", panel="contextuality")
    bars = panels.card("dimensions").locator("rect")
    heights = np.reshape(bars.evaluate_all("all => all.map(bar => bar.height.baseVal.value)"), (5, 6))
    np.testing.assert_allclose((heights[:, 1:] / heights[:, :1]).ravel(), table["share"], atol=1e-4)
    bars.nth(25).hover()
    expect(panels.frame.locator("#tooltip")).to_contain_text(f"Layer 3: dimension {table['dimension'][20]} adds")


def test_the_word_stays_when_a_layer_is_clicked(page, served):
    run = served.run("bert")
    first = run.words()["token"][0].as_py()
    layer = next(layer for layer in run.layers if run.words(layer)["token"][0].as_py() != first)
    panels = Panels(page, served.url, run="bert", panel="contextuality")
    panels.card("anisotropy").locator("circle").nth(run.layers.index(layer)).click(force=True)
    panels.expect_in_view("words")
    expect(panels.card("words")).to_contain_text(f"Words at layer {layer}")
    assert panels.cells("words")[0][0] != first
    expect(panels.card("word")).to_contain_text(f"“{first}” by layer")


def test_the_words_follow_the_split(page, served):
    run, panels = served.run("many"), Panels(page, served.url, run="many", panel="contextuality", by="problem")
    words = run.words(by="problem").to_pylist()
    shown = [[word["token"], word["problem"], str(word["occurrences"])] for word in words]
    assert [line[:3] for line in panels.cells("words")[:8]] == shown[:8]
    panels.frame.get_by_label("Search words").fill("bank")
    panels.card("words").get_by_role("cell", name="1", exact=True).click()
    panels.settle()
    expected = {f"problem = {w['problem']}": w["self_similarity"] for w in words if w["token"] == "bank"}
    assert {name: curve[-1] for name, curve in panels.curves("word").items()} == pytest.approx(expected, abs=1e-4)
    expect(panels.card("occurrences")).to_contain_text("“bank” where problem = 1")
    assert {int(line[0]) % 2 for line in panels.cells("occurrences")} == {1}


def looks(panels, card):
    """By name, each curve's colour and dashes."""
    read = "g => [g.dataset.name, ...['stroke', 'stroke-dasharray'].map(name => g.firstChild.getAttribute(name))]"
    found = panels.card(card).locator(".series").evaluate_all(f"all => all.map({read})")
    return {name: (colour, dashes) for name, colour, dashes in found}


def test_an_overlay_has_a_colour_for_each_run_and_dashes_for_the_split(page, served):
    panels = Panels(page, served.url, run="bert", panel="contextuality", by="lang", overlay='["read-only"]')
    drawn = looks(panels, "anisotropy")
    grid = np.array([[drawn[f"{run}, lang = {lang}"] for lang in ("en", "ja")] for run in ("bert", "read-only")])
    colours, dashes = grid[..., 0], grid[..., 1]
    assert colours[0, 0] == colours[0, 1] != colours[1, 0] == colours[1, 1]
    assert dashes[0, 0] == dashes[1, 0] != dashes[0, 1] == dashes[1, 1]
    expect(panels.card("anisotropy").locator(".key")).to_have_text(["bert", "read-only", "lang = en", "lang = ja"])
    for name, look in looks(panels, "word").items():
        assert look == drawn[f"bert, {name}"]


def test_no_two_curves_of_a_split_look_alike(page, served):
    panels = Panels(page, served.url, run="bert", panel="contextuality", by="sentence_id")
    assert len(set(looks(panels, "intra_similarity").values())) == 16
    panels.click("read-only", "checkbox")
    assert len(set(looks(panels, "intra_similarity").values())) == len(looks(panels, "intra_similarity")) == 12
    expect(panels.card("intra_similarity")).to_contain_text("only the largest 6 of 16")


def test_a_deleted_overlay_can_be_unticked(page, served):
    panels = Panels(page, served.url, run="bert", panel="contextuality", overlay='["deleted"]')
    expect(panels.card("anisotropy")).to_contain_text("There is no run 'deleted'")
    panels.click("deleted (no longer here)", "checkbox")
    expect(panels.frame.locator(".shell")).not_to_contain_text("deleted")
