"""What the attention panel draws, against the Python API."""

from xml.etree import ElementTree

import numpy as np
import pytest
from playwright.sync_api import expect

from tb_export.reports.spreadsheets import csv_bytes
from tests.support.panels import Panels

pytest_plugins = ["tests.plugin.served"]

SWITCHES = {"Hide special tokens": "hide_special", "Merge pieces into words": "words", "Rollout": "rollout"}
SHADE = 0.012  # a few of the colour scale's 255 steps


def labels(panels):
    return panels.card("head").locator(".row-label").all_text_contents()


def point_at(image, query, key, count):
    box = image.bounding_box()
    return {"x": (key + 0.5) * box["width"] / count, "y": (query + 0.5) * box["height"] / count}


def test_the_heatmap_through_each_switch(page, served):
    run, panels, switches = served.run("pairs"), Panels(page, served.url, run="pairs", row=1, layer=2, head=3), {}

    def check(head):
        drawn = run.attention_view(1, 2, head, **switches)
        assert labels(panels) == drawn.labels
        np.testing.assert_allclose(panels.shades("head"), np.sqrt(drawn.values / drawn.values.max()), atol=SHADE)

    check(3)
    panels.click("Mean over heads", "checkbox")
    check(None)
    panels.click("Mean over heads", "checkbox")
    for label, name in SWITCHES.items():
        panels.click(label, "checkbox")
        switches[name] = True
        check(3)
    expect(panels.card("head").locator(".legend")).to_contain_text("rollout, renormalised without special tokens")
    panels.click("Difference from the corpus mean", "checkbox")
    panels.click("Linear colour scale", "checkbox")
    values = run.attention_view(1, 2, unusual=True, **switches).values
    np.testing.assert_allclose(2 * panels.shades("head", "RdBu_r") - 1, values / np.abs(values).max(), atol=0.08)


def test_weighting_by_the_values_reaches_the_map_the_thumbnails_and_the_figure(page, served):
    run, panels = served.run("pairs"), Panels(page, served.url, run="pairs", row=1, layer=2, head=3, unusual=1)
    panels.click("Weight by the values", "checkbox")
    values = run.attention_view(1, 2, 3, value_weighted=True).values
    np.testing.assert_allclose(panels.shades("head"), np.sqrt(values / values.max()), atol=SHADE)
    assert np.abs(np.sqrt(values) - np.sqrt(run.attention(1, 2)[2])).max() > 3 * SHADE
    expect(panels.card("head").locator(".legend")).to_contain_text("value-weighted attention")
    plain = Panels(page, served.url, run="pairs", row=1).shades("overview")
    panels = Panels(page, served.url, run="pairs", row=1, layer=2, head=3, value_weighted=1)
    assert np.nanmax(np.abs(panels.shades("overview") - plain)) > 3 * SHADE
    for card in ("head", "overview"):
        assert "value-weighted" in panels.download(card, "SVG").decode()
    expect(panels.frame.get_by_role("checkbox", name="Difference from the corpus mean")).to_have_count(0)
    expect(panels.card("statistics").locator("h2")).to_contain_text("by their plain self-attention")

    panels.choose("Run", "hostile")  # a run of words
    expect(panels.frame.locator("aside")).to_contain_text("Export again without it, and merge pieces into words.")
    expect(panels.frame.get_by_role("checkbox", name="Weight by the values")).to_have_count(0)
    expect(panels.card("head").locator(".legend")).not_to_contain_text("value-weighted")
    expect(panels.frame.locator(".error")).to_have_count(0)


def test_hover_legend_boundary_shading_and_lines(page, served):
    run, panels = served.run("pairs"), Panels(page, served.url, run="pairs", row=1, layer=2, head=3, linear=1)
    card, values, tokens = panels.card("head"), run.attention(1, 2)[2], labels(panels)
    image, count = card.locator("image.cells"), len(tokens)
    image.hover(position=point_at(image, 2, 5, count))
    expect(panels.frame.locator("#tooltip")).to_have_text(f"{tokens[2]}{{2}} → {tokens[5]}{{5}} {values[2, 5]:.3f}")
    ticks = card.locator(".legend text[x]").evaluate_all("all => all.map(t => [t.getAttribute('x'), t.textContent])")
    bar_width = card.locator(".legend image").bounding_box()["width"]
    places, marks = np.array(ticks, float).T
    np.testing.assert_allclose(places / bar_width * values.max(), marks, atol=1e-6)
    boundary = card.locator(".boundary").evaluate("line => line.getPointAtLength(0).x")
    assert boundary / image.bounding_box()["width"] * count == pytest.approx(tokens.index("[SEP]") + 1, abs=0.01)

    image.click(position=point_at(image, 2, 5, count))
    panels.click("Lines")
    colours = (
        panels.card("sentence")
        .locator(".sentence span")
        .evaluate_all("all => all.map(token => token.style.background)")
    )
    alphas = [float(colour.rstrip(")").split(",")[-1]) for colour in colours]
    np.testing.assert_allclose(alphas, 0.85 * values[2] / values.max(), atol=0.005)
    opacities = card.locator(".link-line").evaluate_all("all => all.map(line => +line.getAttribute('opacity'))")
    shares = np.sort(values[2] / values.max())[::-1]
    np.testing.assert_allclose(opacities, shares[shares >= 0.02], atol=1e-6)
    expect(card).to_contain_text(f"up to {values.max():.3f}")


def test_thumbnails_show_each_head_in_its_place_and_open_it(page, served):
    run, panels = served.run("bert"), Panels(page, served.url, run="bert", row=2, layer=2)
    for card, layers, gap in (("overview", [1, 2, 3], 1), ("layer", [2], 20)):
        shades = panels.shades(card)
        side = shades.shape[1] // 4 - 1
        for line, layer in enumerate(layers):
            for head, values in enumerate(run.attention(2, layer)):
                middles = ((np.arange(len(values)) + 0.5) * side / len(values)).astype(int)
                drawn = shades[np.ix_(line * (side + gap) + middles, head * (side + 1) + middles)]
                np.testing.assert_allclose(drawn, np.sqrt(values / values.max()), atol=SHADE)
    image = panels.card("overview").locator("image.cells")
    box = image.bounding_box()
    image.click(position={"x": box["width"] * 0.9, "y": box["height"] * 0.9})
    expect(panels.card("head").locator("h2")).to_contain_text("Head 3-4, row ")
    panels.card("layer").scroll_into_view_if_needed()
    expect(panels.card("layer").locator("h2")).to_have_text("The heads of layer 3")


def test_a_decoders_masked_cells_are_blank(page, served):
    panels = Panels(page, served.url, run="shallow")
    blank = np.isnan(panels.shades("head"))
    assert np.array_equal(blank, ~np.tri(len(blank), dtype=bool))


def test_the_picker_opens_a_head_and_the_keys_go_on_from_it(page, served):
    panels = Panels(page, served.url, run="pairs")
    panels.choose("Layer", "3")
    panels.choose("Head", "2")
    values = served.run("pairs").attention(0, 3)[1]
    np.testing.assert_allclose(panels.shades("head"), np.sqrt(values / values.max()), atol=SHADE)
    panels.press("ArrowUp")
    panels.press("ArrowRight")
    expect(panels.card("head").locator("h2")).to_contain_text("Head 2-3, row ")
    expect(panels.frame.get_by_role("combobox", name="Layer")).to_have_value("2")
    panels.click("Mean over heads", "checkbox")
    expect(panels.frame.get_by_role("combobox", name="Head")).to_have_count(0)


def test_each_card_saves_what_its_controls_show(page, served):
    panels = Panels(page, served.url, run="pairs", row=1, layer=2, head=3, token=2, words=1, heads_by="entropy")
    titles = {"head": "head 2-3", "overview": "row 1", "statistics": "entropy", "layer": "layer 2"}
    for card, title in titles.items():
        assert title in panels.download(card, "SVG").decode().lower(), card


def test_top_5_says_why_its_request_failed(page, served):
    panels = Panels(page, served.url, run="pairs")
    page.route("**/attention/top?*", lambda route: route.abort())
    panels.click("Top 5")
    expect(panels.card("head").get_by_role("alert")).to_have_text("TensorBoard does not answer.")
    page.errors.remove("Failed to load resource: net::ERR_FAILED")
    panels.click("Heatmap")
    expect(panels.card("head").locator("image.cells")).to_be_visible()


def test_one_click_finds_a_kind_of_head_and_another_opens_it(page, served):
    table, panels = served.run("pairs").heads(), Panels(page, served.url, run="pairs")
    presets = {"Local": "nearby", "Induction": "induction", "Duplicate token": "duplicate"}
    for chip, name in (presets | {"Stay inside one sentence": "same_sentence"}).items():
        panels.click(chip)
        lines, values = table.sort_by([(name, "descending")]).drop_columns("note").to_pylist(), table[name].to_numpy()
        cells = np.array(panels.cells("statistics"))
        assert cells[:, 0].tolist() == [f"{line['layer']}-{line['head']}" for line in lines]
        np.testing.assert_allclose(cells[:, 1:].astype(float), [[*line.values()][2:] for line in lines], atol=6e-4)
        np.testing.assert_allclose(panels.shades("statistics").ravel(), values / values.max(), atol=SHADE)
    panels.card("statistics").locator(".line:not(.head)").first.click()
    expect(panels.card("head").locator("h2")).to_contain_text(f"Head {cells[0, 0]}, row ")
    assert panels.download("statistics", "CSV") == csv_bytes(table.sort_by([(name, "descending")]))


def test_rows_are_scrolled_searched_and_filtered(page, served):
    panels = Panels(page, served.url, run="many", row=440)
    rows = panels.frame.locator(".rows .text")
    expect(panels.frame.locator(".rows [aria-selected=true] .text")).to_be_in_viewport()
    assert rows.count() < 50
    panels.frame.get_by_label("Search rows").fill("K 44")
    expect(rows).to_have_text(["bank 44", *(f"bank {n}" for n in range(440, 450))])
    panels.choose("Filter by", "problem")
    panels.choose("Value", "1")
    expect(rows).to_have_text([f"bank {n}" for n in range(441, 450, 2)])
    panels.press("j")
    panels.press("j")
    expect(panels.card("head").locator("h2")).to_have_text("Head 1-1, row 443")


def test_tokens_stay_text_on_screen_and_in_every_download(page, served):
    run, panels = served.run("hostile"), Panels(page, served.url, run="hostile")
    assert labels(panels)[1:3] == ["=1+1", "<img src=x>"]
    svg = ElementTree.fromstring(panels.download("head", "SVG"))
    assert {"=1+1", "<img src=x>", "query", "key"} <= {text.text for text in svg.findall(".//{*}text")}
    panels.click("Top 5")
    table = run.top_attended(0, 1, 1)
    assert panels.cells("head") == [[str(cell) for cell in line.values()][3:] for line in table.to_pylist()]
    assert panels.download("head", "CSV") == csv_bytes(table)
    panels.click("Contextuality", "tab")
    panels.card("words").get_by_text("<img src=x>").click()
    expect(panels.card("occurrences").locator("mark")).to_have_text(["<img src=x>"] * 5)
    expect(panels.frame.locator("img")).to_have_count(0)


def test_a_run_with_no_maps_says_how_to_get_them_and_keeps_its_statistics(page, served):
    panels = Panels(page, served.url, run="no-maps")
    expect(panels.card("no-maps")).to_contain_text("--attention-budget")
    assert len(panels.cells("statistics")) == 12
    panels.click("Stay inside one sentence")
    expect(panels.card("statistics").locator(".note")).to_contain_text("the corpus has no pairs. Run tb-export")
    expect(panels.frame.locator(".error")).to_have_count(0)
