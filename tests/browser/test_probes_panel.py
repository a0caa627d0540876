"""The probes and syntax panels, in real TensorBoard."""

import csv
import io

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tests.support import treebank
from tests.support.panels import Panels
from tests.support.tensorboard import tensorboard

pytestmark = pytest.mark.usefixtures("laptop")

TREES = list(treebank.trees(80))
LAST_ARC = ("again", "ADV", 32, "discourse")


@pytest.fixture(scope="module")
def served(tiny, tmp_path_factory):
    folder = tmp_path_factory.mktemp("probes")
    trees = treebank.write_conllu(folder / "trees.conllu", TREES)
    japanese = [{"text": "".join(words), "segmented": " ".join(words)} for words in treebank.japanese_words(40)]
    # Arcs that nest, cross and stand side by side, with labels wider than their words.
    heads = [*[12] * 11, 0, *range(12, 22), *range(15, 25)]
    tangle = [("a", "X", head, "compound:prt" if head else "root") for head in heads]
    unspaced = [[(word, "AB"[len(word) % 2], "_", "_") for word in words] for words in treebank.japanese_words(20)]
    corpora = {
        "tangle": ("bert", treebank.write_conllu(folder / "tangle.conllu", [tangle])),
        "long": ("bert", treebank.write_conllu(folder / "long.conllu", [TREES[0], tangle, [*tangle, LAST_ARC]])),
        "mixed": ("bert", [trees, treebank.write_conllu(folder / "ja.conllu", unspaced, spaces=False)]),
        "bert": ("bert", trees),
        "gpt2": ("gpt2", trees),
        "ja": ("bert", japanese),
        "plain": ("bert", ["It rains.", "So."]),
    }
    runs = {
        name: tb_export.export(tiny(family), corpus, folder / "runs", name, checkpoint=False)
        for name, (family, corpus) in corpora.items()
    }
    options = {"checkpoint": False, "attention_budget": 1e-4}
    runs["few-maps"] = tb_export.export(tiny("bert"), trees, folder / "runs", "few-maps", **options)
    with tensorboard(folder / "runs") as url:
        yield url, runs


def test_probes_are_drawn_by_layer_across_runs_with_their_errors(page, served):
    url, runs = served
    panels = Panels(page, url, panel="probes", run="bert", probe_layer=3, overlay='["gpt2","plain"]')
    expect(panels.card("errors")).to_be_visible()
    panels.settle()
    for measure in ("f1", "accuracy"):
        curves = panels.curves(measure)
        for name in ("bert", "gpt2"):
            np.testing.assert_allclose(curves[name], runs[name].probe("upos")[measure].to_numpy(), atol=0.002)
    expect(panels.card("f1")).to_contain_text("plain: This run has no column 'upos'")

    probe = runs["bert"].probe_details("upos")
    counts, shares = (probe.confusion(3)[name].to_numpy().reshape(6, 6) for name in ("count", "share"))
    np.testing.assert_allclose(panels.shades("confusion"), np.sqrt(shares), atol=0.02)
    assert panels.cells("errors")[0][1] == "{gold} → {predicted}".format(**probe.errors(3).to_pylist()[0])
    gold, predicted = np.unravel_index((counts * (1 - np.eye(6))).argmax(), counts.shape)
    cells = panels.card("confusion").locator("image.cells")
    side = cells.bounding_box()["width"] / 6
    cells.click(position={"x": (predicted + 0.5) * side, "y": (gold + 0.5) * side})
    panels.expect_in_view("errors")
    assert len(panels.cells("errors")) == counts[gold, predicted] > 0

    panels.choose("Target", "deprel")
    np.testing.assert_allclose(panels.curves("f1")["bert"], runs["bert"].probe("deprel")["f1"].to_numpy(), atol=0.002)


def test_segmented_sentences_download(page, served):
    url, runs = served
    panels = Panels(page, url, panel="probes", run="ja")
    expect(panels.card("f1")).to_contain_text("word F1")
    lines = csv.DictReader(io.StringIO(panels.download("labels", "CSV").decode("utf-8-sig")))
    assert [line["predicted"] for line in lines] == runs["ja"].probe_details("segmentation").segmented()[
        "predicted"
    ].to_pylist()


def test_a_relation_opens_its_best_head_under_the_gold_arcs(page, served):
    url, runs = served
    panels = Panels(page, url, panel="syntax", run="bert", row=2)
    panels.card("relations").get_by_role("cell", name="obj", exact=True).click()
    panels.settle()
    heads = runs["bert"].syntax("obj", None).to_pylist()[:12]
    expect(panels.card("arcs")).to_contain_text(f"Head {heads[0]['layer']}-{heads[0]['head']} on row 2")
    drawn = panels.shades("heads")
    assert [drawn[int(h["layer"]) - 1, h["head"] - 1] for h in heads] == pytest.approx(
        [h["accuracy"] for h in heads], abs=0.02
    )
    arcs = panels.card("arcs").locator(".gold").evaluate_all("all => all.map(arc => arc.dataset.relation)")
    assert arcs == [word[3] for word in TREES[2] if word[2]]


def test_the_labels_of_a_long_sentences_arcs_keep_apart(page, served):
    panels = Panels(page, served[0], panel="syntax", run="tangle")
    expect(panels.card("arcs").locator(".gold text")).to_have_count(31)
    assert panels.collisions("arcs", "text") == []


def test_a_treebank_with_an_unspaced_language_opens_on_its_parts_of_speech(page, served):
    target = Panels(page, served[0], panel="probes", run="mixed").frame.get_by_role("combobox", name="Target")
    expect(target.get_by_role("option", name="segmentation")).to_have_count(1)
    expect(target).to_have_value("upos")


@pytest.mark.parametrize(
    ("panel", "command"),
    [("probes", "treebank.conllu"), ("syntax", "treebank.conllu"), ("ablation", "tb-export ablate")],
)
def test_an_empty_panel_names_the_command_that_fills_it(page, served, panel, command):
    expect(Panels(page, served[0], panel=panel, run="plain").frame.locator("main pre")).to_contain_text(command)


def test_a_probe_names_and_opens_its_best_layer_wherever_another_panel_was(page, served):
    url, runs = served
    best = max(runs["bert"].probe("deprel").to_pylist(), key=lambda line: line["f1"])
    other = next(layer for layer in "123" if layer != best["layer"])
    panels = Panels(page, url, panel="probes", run="bert", probe="deprel", layer=other)
    expect(panels.card("best")).to_contain_text(f"is {best['layer']}, with macro F1 {best['f1']:.3f}")
    expect(panels.card("confusion")).to_contain_text(f"at layer {best['layer']}")
    panels.choose("Layer", other)
    panels.expect_in_view("confusion")
    expect(panels.card("confusion")).to_contain_text(f"at layer {other}")
    panels.click("Open it")
    expect(panels.card("confusion")).to_contain_text(f"at layer {best['layer']}")


def test_a_relation_opens_a_row_that_has_it_and_shows_its_arc(page, served):
    panels = Panels(page, served[0], panel="syntax", run="long", row=0)
    panels.frame.get_by_label("Search relations").fill("discourse")
    panels.card("relations").get_by_role("cell", name="discourse").click()
    expect(panels.card("arcs")).to_contain_text("on row 2")
    panels.expect_in_view("arcs")
    expect(panels.card("arcs").locator("[data-relation=discourse]")).to_be_in_viewport(ratio=0.99)
    panels.choose("Layer", "2")
    panels.choose("Head", "3")
    panels.press("k")
    expect(panels.card("arcs")).to_contain_text("Head 2-3 on row 1")
    expect(panels.card("arcs")).to_contain_text("Row 1 has no discourse arc")
    panels.click("Next row with discourse")
    expect(panels.card("arcs")).to_contain_text("Head 2-3 on row 2")


def test_syntax_starts_on_a_row_with_maps_and_the_relation(page, served):
    url, runs = served
    kept = list(runs["few-maps"].attention_rows)
    suitable = [row for row in kept if any(word[3] == "advmod" for word in TREES[row])]
    lacking = max(set(range(len(TREES))) - set(kept))
    panels = Panels(page, url, panel="syntax", run="few-maps", relation="advmod")
    expect(panels.card("arcs").locator("h2")).to_contain_text(f"on row {suitable[0]}")
    panels = Panels(page, url, panel="syntax", run="few-maps", relation="advmod", row=lacking)
    nearest = min(suitable, key=lambda row: abs(row - lacking))
    expect(panels.card("arcs")).to_contain_text(f"Row {lacking} has no attention maps, so row {nearest} is shown")
    expect(panels.frame.locator(".error")).to_have_count(0)
