import re
import shutil

import numpy as np
import pytest
from playwright.sync_api import expect

import tb_export
from tb_export.projector.metadata import WORD_JOINER
from tests.support.models import ENGLISH, save_language_model
from tests.support.projector import Projector


@pytest.mark.parametrize("tensorflow", [True, False])
def test_a_moved_run_opens_colours_searches_isolates_and_finds_neighbours(export, page, serve, tmp_path, tensorflow):
    name = export(checkpoint=True).path.name
    logdir = shutil.move(tmp_path / "runs", tmp_path / "moved here")
    run = tb_export.open_run(logdir / name)
    tokens = run.tokens["token"].to_pylist()
    english = run.tokens["row"].to_numpy() % 2 == 0
    with serve(logdir, tensorflow=tensorflow) as url:
        page.goto(url)
        expect(page.locator('iframe[src*="plugin_entry"]').first).to_be_visible(timeout=60_000)
        page.get_by_role("tab", name="projector").click()
        projector = Projector(page)
        projector.wait_for(5 * len(tokens))
        projector.open_tensor("layer_02", len(tokens))

        projector.choose("#colorby", "lang")
        legend = projector.frame.locator("vz-projector-legend .item")
        expect(legend).to_have_text([f"en {english.sum()}", f"ja {(~english).sum()}"], use_inner_text=True)

        projector.search("river")
        projector.frame.locator(".matches-list a.label").first.click()
        neighbours = projector.frame.locator(".nn-list .neighbor")
        expect(neighbours).to_have_count(100)
        vectors = run.embeddings(2) - run.embeddings(2).mean(0)  # "Spherize data" is on
        vectors /= np.linalg.norm(vectors, axis=1, keepdims=True)
        distance = 1 - vectors @ vectors[tokens.index("river")]
        nearest = np.argsort(distance)[1:11]
        assert neighbours.locator(".label").all_inner_texts()[:10] == [tokens[index] for index in nearest]
        shown = [float(text) for text in neighbours.locator(".value").all_inner_texts()[:10]]
        np.testing.assert_allclose(shown, distance[nearest], atol=6e-4)

        projector.search("en", "lang")
        expect(projector.frame.locator("button.set-filter")).to_contain_text(str(english.sum()))
        projector.frame.locator("button.set-filter").click()
        projector.wait_for(english.sum())


def test_bookmarks_show_their_views_of_the_open_layer(export, page, serve):
    run = export()
    special = run.tokens["special"].to_pylist()
    drawn = "p.dataSet.points.map(point => Number.isFinite(point.projections['pca-0']))"
    with serve(run.path.parent) as url:
        page.goto(url + "#projector")
        projector = Projector(page)
        projector.wait_for(5 * len(special))
        for number, column in enumerate(["lang", "sentence_id", "layer (gradient)"]):
            projector.bookmark(number)
            assert projector.state("p.dataPanel.selectedColorOptionName") == column
            assert all(projector.state(drawn))
        for layer in (1, 3):
            projector.open_tensor(f"layer_0{layer}", len(special))
            projector.bookmark(2)
            assert projector.state(drawn) == [not flag for flag in special]
            assert projector.state("p.dataSet.points[0].metadata.layer") == layer


def test_surprisal_is_a_colour_scale_although_first_tokens_have_none(tiny_lm, page, serve, tmp_path):
    run = tb_export.export(tiny_lm("gpt2"), ENGLISH, tmp_path, layers="last", checkpoint=False)
    with serve(tmp_path) as url:
        page.goto(url + "#projector")
        projector = Projector(page)
        projector.wait_for(len(run.tokens))
        projector.choose("#colorby", "surprisal")
        surprisal = run.tokens["surprisal"].to_pylist()
        assert projector.state("p.dataSet.points.map(point => point.metadata.surprisal)") == surprisal
        scale = projector.state("p.selectedColorOption.thresholds.map(stop => stop.value)")
        assert scale == [min(filter(None, surprisal)), max(filter(None, surprisal))]
        projector.search("e", "next_token")
        expect(projector.frame.locator(".matches-list a.label").first).to_be_visible()


COLOURS = """(() => {
  const colour = p.getLegendPointColorer(p.selectedColorOption);
  return p.dataSet.points.map((point, n) => colour(p.dataSet, n));
})()"""


def lightness(colour):
    return sum(map(int, re.findall(r"\d+", colour)))


def test_layers_and_surprisal_colour_as_gradients(page, serve, tmp_path):
    model = save_language_model("gpt2", tmp_path / "gpt2", n_layer=11)
    run = tb_export.export(model, ENGLISH[:6], tmp_path / "runs", checkpoint=False)
    count = len(run.tokens)
    with serve(run.path.parent) as url:
        page.goto(url + "#projector")
        projector = Projector(page)
        projector.wait_for(13 * count)
        projector.bookmark(2)
        by_layer = np.reshape(projector.state(COLOURS), (13, count))
        assert (by_layer == by_layer[:, :1]).all()
        assert (np.diff([lightness(colour) for colour in by_layer[:, 0]]) < 0).all()

        projector.open_tensor("layer_03", count)
        projector.choose("#colorby", "surprisal")
        colours = np.array(projector.state(COLOURS))
        surprisal = run.tokens["surprisal"].to_numpy()
        assert set(colours[np.isnan(surprisal)]) == {"black"}
        ordered = [lightness(colour) for colour in colours[np.argsort(surprisal)][: count - 6]]
        assert ordered == sorted(ordered, reverse=True) and ordered[0] > ordered[-1] + 400


AWKWARD = ["007", "1e5", "1.50", "0x1F", "-0", "+1", ".5", "Infinity", "", " ", "\u3000", "12345678901234567890"]
PLAIN = ["7", "1.5", "-3", "0.000001", "NaN", "null", '"quoted', "=1+1", "<img src=x>", "𠮷野家", "a\u2028b"]


def test_every_label_reaches_the_screen_as_written(export, page, serve):
    notes = [*AWKWARD, *PLAIN, "tab\there", "cr\rhere"]
    corpus = [
        {
            "text": "007 1e5 桜は春の初めに咲く。",
            "note": notes[row % 25],
            "gloss": "春𠮷" * (60 + row % 7),
            "score": f"{row / 8:.3f}",
        }
        for row in range(500)
    ]
    run = export(corpus, layers="1")
    assert (run.path / "projector" / "layer_01.tsv").stat().st_size > 3_000_000
    with serve(run.path.parent) as url:
        page.goto(url + "#projector")
        projector = Projector(page)
        projector.wait_for(len(run.tokens))
        columns = "['token', 'note', 'gloss', 'score', 'context']"
        shown = projector.state(f"p.dataSet.points.map(point => {columns}.map(name => String(point.metadata[name])))")
        for cells, token in zip(shown, run.tokens.to_pylist(), strict=True):
            row = corpus[token["row"]]
            note = row["note"].replace("\t", "␉").replace("\r", "␍").replace("\u2028", r"\u2028")
            expected = [token["token"], note, row["gloss"], row["score"]]
            assert [cell.removesuffix(WORD_JOINER) for cell in cells[:4]] == expected
            assert "\ufffd" not in cells[4]
        assert projector.state("p.selectedLabelOption") == "token"
        assert "score (number)" in projector.state("p.dataPanel.colorOptions.map(option => option.name)")

        projector.search("007")
        expect(projector.frame.locator(".matches-list a.label").first).to_have_text("007" + WORD_JOINER)
        projector.search("img", "note")
        expect(projector.frame.locator(".matches-list a.label").first).to_have_text("<img src=x>")
