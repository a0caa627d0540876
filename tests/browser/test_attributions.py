"""The cards of words and of heads in the predictions panel, against the Python API."""

import csv
import io
import re

import numpy as np
import pytest
import transformers as hf
from playwright.sync_api import expect

import tb_export
from tb_export.analysis.predictions.attributions import word_scores
from tb_export.base import wire
from tests.support.live import live_server
from tests.support.models import ENGLISH, save_classifier, save_language_model, save_model
from tests.support.panels import Panels

TEXT, EDIT = "the z of a x, and q", "the x of a z, and q"
LABELS = ["no", "maybe", "yes"]

pytestmark = pytest.mark.usefixtures("laptop")


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    folder = tmp_path_factory.mktemp("attributions")
    texts = [TEXT, *ENGLISH[:5]]
    exports = {
        "classifier": (
            save_classifier("bert", folder / "classifier"),
            {"text": texts, "label": LABELS * 2},
            {"gradients": True},
        ),
        "tagger": (
            save_classifier("bert", folder / "tagger", ["O", "B-X"], hf.AutoModelForTokenClassification),
            [{"tokens": ["zqx", "of", "qz"], "ner_tags": ["O", "B-X", "O"]}],
            {"unit": "word"},
        ),
        "reader": (
            save_model("bert", folder / "reader", hf.AutoModelForQuestionAnswering),
            [{"question": "Which?", "context": TEXT, "answer": "z of"}],
            {},
        ),
        "causal": (save_language_model("gpt2", folder / "causal"), [TEXT], {}),
        "masked": (save_language_model("bert", folder / "masked"), [TEXT], {}),
    }
    for name, (model, corpus, options) in exports.items():
        tb_export.export(model, corpus, folder / "runs", name, checkpoint=False, **options)
    with live_server(folder, *(f"--model={folder / name}" for name in exports)) as server:
        yield server


def model_of(site, name):
    return tb_export.load_model(site.run(name), weights=site.folder / name)


def open_panel(page, site, run):
    return Panels(page, site.url, panel="predictions", run=run)


def check_words(panels, table):
    panels.settle()
    shown = panels.card("explanation").locator(".scored-words > div")
    expected = word_scores(table)
    expect(shown.locator("span:first-child")).to_have_text(expected["word"].to_pylist())
    scores = list(map(float, shown.locator("span:last-child").all_text_contents()))
    np.testing.assert_allclose(scores, expected["score"], atol=0.006)
    strongest = int(np.abs(expected["score"]).argmax())
    colour = shown.nth(strongest).locator("span").first.evaluate("word => getComputedStyle(word).backgroundColor")
    red, _, blue = map(int, re.findall(r"\d+", colour))
    assert (red > blue) == (expected["score"][strongest].as_py() > 0)


def check_heads(panels, table):
    panels.settle()
    effects = table["effect"].to_numpy().reshape(3, 4)
    shades = 0.5 + effects / np.abs(effects).max() / 2
    np.testing.assert_allclose(panels.shades("patching", "RdBu"), shades, atol=0.04)
    return effects


def edit(panels, text):
    panels.click("Edit row 0")
    field = panels.frame.get_by_label("Your sentence")
    expect(field).to_have_value(TEXT)
    field.fill(text)
    field.press("Enter")
    expect(panels.card("patching").locator("h2")).to_contain_text("Row 0")
    panels.settle()


def test_one_click_opens_a_wrong_prediction_with_its_words(page, site):
    entry = next(row for row in site.run("classifier").rows.to_pylist()[1:] if not row["correct"])
    model = model_of(site, "classifier")
    panels = open_panel(page, site, "classifier")
    expect(panels.card("explanation").locator(".note")).to_have_text("Explain this prediction")
    panels.card("listing").get_by_text(entry["text"]).click()
    check_words(panels, model.explain(entry["text"]))
    panels.expect_in_view("explanation")
    card = panels.card("explanation")
    expect(card.locator(".decision")).to_contain_text(f"Gold: {entry['label']}")
    expect(card.locator(".decision")).to_contain_text(f"Prediction: {entry['prediction']} ({entry['confidence']:.3f})")
    expect(card).to_contain_text(re.compile(r"“\[MASK\]” in place .* which is [01]\.\d% off"))

    panels.click("Explain the gold one")
    panels.choose("Foil", entry["prediction"])
    table = model.explain(entry["text"], target=entry["label"], foil=entry["prediction"])
    check_words(panels, table)
    saved = csv.DictReader(io.StringIO(panels.download("explanation", "CSV").decode("utf-8-sig")))
    np.testing.assert_allclose([float(line["score"]) for line in saved], table["score"], atol=1e-4)
    assert f"Words for and against “{entry['label']}”" in panels.download("explanation", "SVG").decode()


def test_an_edit_patches_its_row_and_a_cell_opens_that_head(page, site):
    panels = open_panel(page, site, "classifier")
    expect(panels.card("patching")).to_contain_text("Press Edit row")
    edit(panels, EDIT)
    model = model_of(site, "classifier")
    check_words(panels, model.explain(EDIT))
    panels.click("Patch every head from this edit")
    table = model.patch_heads(TEXT, EDIT)
    check_heads(panels, table)
    figure = panels.download("patching", "SVG").decode()
    assert "Head patching, row 0" in figure and "z→x" in figure

    cells = panels.card("patching").locator("image.cells")
    box = cells.bounding_box()
    cells.click(position={"x": box["width"] * 2.5 / 4, "y": box["height"] * 1.5 / 3})
    expect(panels.card("head").locator("h2")).to_contain_text("2-3")
    expect(panels.frame.get_by_label("Set the edit against row 0")).to_be_checked()
    assert EDIT not in page.url


def test_an_edit_of_another_length_is_refused_with_the_tokens(page, site):
    panels = open_panel(page, site, "classifier")
    edit(panels, "the zq")
    panels.click("Patch every head from this edit")
    expect(panels.card("patching").locator(".note")).to_contain_text("the contrast is “[CLS] the z ##q [SEP]”")
    expect(panels.frame.locator(".error")).to_have_count(0)


def test_a_taggers_word_is_chosen_in_the_list_or_in_the_card(page, site):
    model = model_of(site, "tagger")
    panels = open_panel(page, site, "tagger")
    panels.card("listing").locator(".line:not(.head)").nth(1).click()
    check_words(panels, model.explain(row=0, position="of"))
    expect(panels.card("explanation").locator(".decision")).to_contain_text("Word: ofGold: B-X")
    panels.card("explanation").locator(".scored-words").get_by_text("qz", exact=True).click()
    check_words(panels, model.explain(row=0, position="qz"))
    assert "“qz”" in panels.download("explanation", "SVG").decode()


def test_a_question_opens_with_its_answer_and_the_gold_one(page, site):
    model = model_of(site, "reader")
    panels = open_panel(page, site, "reader")
    panels.card("answers").locator(".line:not(.head)").click()
    check_words(panels, model.explain("Which?", TEXT))
    panels.click("Explain the gold one")
    check_words(panels, model.explain("Which?", TEXT, "z of"))


def test_a_language_models_cards_follow_the_lens(page, site):
    model = model_of(site, "causal")
    panels = open_panel(page, site, "causal")
    panels.click("Load the model")
    edit(panels, EDIT)
    panels.press("ArrowLeft")
    position = len(model.tokens(TEXT)) - 2
    panels.card("explanation").get_by_role("button", name="Explain the token after").click()
    check_words(panels, model.explain(EDIT, position=position))
    panels.click("Patch every head from this edit")
    panels.card("patching").get_by_label("Foil").fill(" of")
    page.keyboard.press("Enter")
    check_heads(panels, model.patch_heads(TEXT, EDIT, foil=" of", position=position))

    model = model_of(site, "masked")
    panels = open_panel(page, site, "masked")
    panels.click("Load the model")
    edit(panels, EDIT)
    expect(panels.card("explanation")).to_contain_text("Mask a word above")
    panels.card("lens").locator(".sentence").get_by_text("of", exact=True).click()
    panels.click("Explain the token at the selected mask")
    check_words(panels, model.explain(EDIT, mask="of"))
    panels.click("Patch every head from this edit")
    check_heads(panels, model.patch_heads(TEXT, EDIT, mask="of"))


def test_the_map_fills_in_and_stop_is_sent(page, site):
    """A tiny model is done before the first reply, so the replies are those of a job that never ends."""
    panels = open_panel(page, site, "classifier")
    edit(panels, EDIT)
    table = {"layer": [1] * 4 + [2] * 4 + [3] * 4, "head": [1, 2, 3, 4] * 3, "effect": ["NaN"] * 8 + [1, 0, 0, -1]}
    partial = {"table": table, "peak": 1, "summary": "So far."}

    def answer(route):
        if "stop=1" in route.request.post_data:
            route.fulfill(body="Stopped.", headers={"X-TB-Export-Note": "1"})
        else:
            route.fulfill(body=wire.encode({"pending": ["Patching", 4, 12], "partial": partial}))

    page.route("**/attributions/patching", answer)
    panels.frame.get_by_role("button", name="Patch every head").click()
    expect(panels.card("patching").locator("progress")).to_have_attribute("value", "4")
    np.testing.assert_allclose(panels.shades("patching", "RdBu")[2], [1, 0.5, 0.5, 0], atol=0.04)
    with page.expect_request(lambda request: "stop=1" in (request.post_data or "")):
        panels.frame.get_by_role("button", name="Stop").click()
    expect(panels.card("patching")).to_contain_text("Patch every head")


def test_with_no_live_model_stored_gradients_stand_in_under_their_own_name(page, site, serve):
    run = site.run("classifier")
    totals = sum(run.gradients(0, layer).sum((0, 1)) for layer in (1, 2, 3))
    with serve(site.folder / "runs") as url:
        panels = Panels(page, url, run="classifier", panel="predictions")
        card = panels.card("explanation")
        expect(card.locator("h2")).to_have_text("Row 0: attention × gradient by word")
        expect(card).to_contain_text("These are not integrated gradients")
        scores = card.locator(".scored-words span:last-child").all_text_contents()
        np.testing.assert_allclose(list(map(float, scores)), totals, atol=0.006)
        assert "Attention × gradient by word" in panels.download("explanation", "SVG").decode()

        panels = Panels(page, url, run="tagger", panel="predictions")
        expect(panels.card("explanation").locator(".decision")).to_contain_text("Gold")
        expect(panels.card("explanation").locator(".note")).to_contain_text("tb-export serve")
