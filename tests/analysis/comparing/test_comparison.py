import re

import numpy as np
import pytest
import torch
import transformers as hf

import tb_export
from tb_export import cli
from tb_export.errors import NotApplicableError
from tests.support.models import ENGLISH, Direct, configuration, save_tokenizer

TEXTS = [*ENGLISH, "We don't bank there."]


@pytest.fixture(scope="module")
def runs(tiny, tmp_path_factory):
    """`changed` is `bert` with new query weights in head 2-3, and `stranger` is its architecture from other weights."""
    folder = tmp_path_factory.mktemp("compared")
    changed = hf.AutoModel.from_pretrained(tiny("bert"))
    torch.manual_seed(1)
    changed.encoder.layer[1].attention.self.query.weight.data[32:48] = 0.2 * torch.randn(16, 64)
    for name, model in (("changed", changed), ("stranger", hf.AutoModel.from_config(configuration("bert")))):
        model.save_pretrained(folder / name)
        save_tokenizer("bert", folder / name)
    models = {
        "bert": tiny("bert"),
        "gpt2": tiny("gpt2"),
        "changed": folder / "changed",
        "stranger": folder / "stranger",
    }
    runs = {
        name: tb_export.export(model, TEXTS, folder / "runs", name, checkpoint=False) for name, model in models.items()
    }
    return runs | {"changed folder": folder / "changed"}


def direct_cka(x, y):
    x, y = (np.asarray(vectors, float) - np.mean(vectors, 0) for vectors in (x, y))
    return np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)


def unit(vectors):
    return vectors / np.linalg.norm(vectors, axis=1, keepdims=True)


def test_a_run_does_not_differ_from_itself(runs):
    same = tb_export.compare(runs["bert"], runs["bert"].path)
    layers = same.layers()
    np.testing.assert_allclose(layers["cka"], 1, atol=1e-6)
    assert set(layers["neighbours_kept"].to_pylist()) == {1}
    for column in (layers["moved"], same.words()["change"], same.rows()["change"], same.heads()["change"]):
        assert set(column.to_pylist()) == {0}
    assert {*same.contextuality()["difference"].to_pylist(), *same.structure()["difference"].to_pylist()} == {0}
    assert not same.attention(3, 2, 1).difference.any()


def test_a_changed_head_ranks_first_in_its_layer_and_nothing_below_it_changes(runs, tiny):
    comparison = tb_export.compare(runs["bert"], runs["changed"])
    heads = {(int(line["layer"]), line["head"]): line["change"] for line in comparison.heads().to_pylist()}
    assert next(head for head in heads if head[0] == 2) == (2, 3)
    assert {head for head, change in heads.items() if change and head[0] < 3} == {(2, 3)}
    assert [moved > 0 for moved in comparison.layers()["moved"].to_pylist()] == [False, False, False, True, True]

    before, after = Direct(tiny("bert")), Direct(runs["changed folder"])
    gaps = [after(text)[2] - before(text)[2] for text in TEXTS]
    expected = np.concatenate([np.abs(gap).sum(3) / 2 for gap in gaps], 2).mean(2)
    np.testing.assert_allclose([heads[place] for place in sorted(heads)], expected.ravel(), atol=5e-4)
    np.testing.assert_allclose(comparison.attention(4, 2, 3).difference, gaps[4][1, 2], atol=1e-3)


def test_each_measure_equals_its_formula(runs):
    a, b = runs["bert"], runs["changed"]
    comparison, ordinary = tb_export.compare(a, b), a.store.ordinary
    for line in comparison.cka().to_pylist():
        expected = direct_cka(a.embeddings(line["layer_a"])[ordinary], b.embeddings(line["layer"])[ordinary])
        assert line["cka"] == pytest.approx(expected, abs=1e-5)
    x, y = (unit(run.embeddings(3)[ordinary].astype(float)) for run in (a, b))
    moved, last = 1 - (x * y).sum(1), comparison.layers().to_pylist()[-1]
    nearest = [np.argsort(-(v @ v.T) + 9 * np.eye(len(v)), 1)[:, :10] for v in (x, y)]
    assert last["moved"] == pytest.approx(moved.mean(), abs=1e-6)
    assert last["neighbours_kept"] == pytest.approx(
        np.mean([len({*p} & {*q}) / 10 for p, q in zip(*nearest, strict=True)]), abs=2e-3
    )
    for table, name in ((comparison.words(), "word"), (comparison.rows(), "row")):
        values = a.tokens[name].to_numpy()[ordinary]
        np.testing.assert_allclose(
            table["change"], [moved[values == key].mean() for key in table[name].to_pylist()], atol=1e-6
        )
        assert table["change"].to_pylist() == sorted(table["change"].to_pylist(), reverse=True)
    counts = {line["word"]: line["occurrences"] for line in comparison.words().to_pylist()}
    assert counts == {word: re.findall(r"\w+|\S", " ".join(TEXTS)).count(word) for word in counts}
    curves = [line["difference"] for line in comparison.contextuality().to_pylist() if line["measure"] == "anisotropy"]
    np.testing.assert_allclose(curves, np.subtract(*(run.contextuality()["anisotropy"] for run in (b, a))))


def test_different_tokenizers_meet_on_words(runs):
    def word_vectors(run, spans):
        row, start, end = (run.tokens[name].to_numpy() for name in ("row", "start", "end"))
        pieces = (run.store.ordinary & (row == r) & (start >= s) & (start < e) & (end <= e) for r, s, e in spans)
        return np.stack([run.embeddings(2)[own].mean(0) for own in pieces])

    comparison = tb_export.compare(runs["bert"], runs["gpt2"])
    spans = [(row, *match.span()) for row, text in enumerate(TEXTS) for match in re.finditer(r"\w+|\S", text)]
    assert len(comparison.alignment) == len(spans) and "words aligned by their spans" in comparison.description()
    expected = direct_cka(*(word_vectors(runs[name], spans) for name in ("bert", "gpt2")))
    assert comparison.layers()["cka"][3].as_py() == pytest.approx(expected, abs=1e-5)
    assert 0 < min(comparison.words()["change"].to_pylist()) < 2


def test_words_meet_across_parts_samples_and_other_boundaries(export):
    corpus = ["\u200b", " ".join(ENGLISH[:4]), "銀行に行く。 We don't", *ENGLISH]
    a, b = export(corpus, max_length=16), export(corpus, "xlm-roberta", vector_budget=3e-4)
    assert len(b.rows) < len(corpus)
    for other in (b, export(corpus, "xlm-roberta")):
        alignment, texts = tb_export.compare(a, other).alignment, []
        for side in (alignment.a, alignment.b):
            tokens, rows = side.store.tokens.to_pylist(), side.store.rows["text"].to_pylist()
            ends = zip(side.firsts, side.tokens[side.offsets[1:] - 1], strict=True)
            texts.append([rows[tokens[i]["row"]][tokens[i]["start"] : tokens[j]["end"]] for i, j in ends])
        assert texts[0] == texts[1]
    assert "".join(texts[0]) == "".join("".join(corpus[1:]).split())


@pytest.mark.parametrize("other", ["gpt2", "stranger"])
def test_unrelated_models_are_not_compared_head_by_head(runs, other):
    comparison = tb_export.compare(runs["bert"], runs[other])
    assert comparison.layers()["moved"].null_count == 5
    with pytest.raises(NotApplicableError, match="same weights"):
        comparison.heads()


def test_the_command(runs, export, tmp_path, capsys):
    pair = ["compare", str(runs["bert"].path), str(runs["changed"].path)]
    assert cli.run(pair) == 0
    assert re.search(r"heads that changed most\n.*\n +1 +2 +3 ", capsys.readouterr().out)
    for table in ("layers", "cka", "words", "heads", "attention", "structure"):
        assert cli.run([*pair, "--table", table, "--output", str(tmp_path / "chart.svg")]) == 0
        assert "B: changed" in (tmp_path / "chart.svg").read_text()
    assert cli.run([*pair[:2], str(export(TEXTS[1:]).path)]) == 2
    assert "runs of different texts" in capsys.readouterr().err


@pytest.mark.parametrize("options", [{"batch_tokens": 1}, {"store": "float16"}, {"unit": "word"}, {"layers": "0,2"}])
def test_another_export_of_a_model_is_said_to_have_the_same_weights(runs, export, options):
    again = export(TEXTS, **options)
    assert "have the same weights" in tb_export.compare(runs["bert"], again).description()
    for other in ("changed", "stranger", "gpt2"):
        assert "have the same weights" not in tb_export.compare(runs[other], again).description()


def test_only_a_decoders_heads_can_be_ranked_by_cross_attention(runs):
    with pytest.raises(NotApplicableError, match="Only a decoder"):
        tb_export.compare(runs["bert"], runs["changed"]).heads(cross=True)
