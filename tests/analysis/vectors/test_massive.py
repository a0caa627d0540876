"""Massive tokens: which they are, and that no measure counts them unless it is told to."""

import json
import re
import shutil

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import sklearn.decomposition

import tb_export
from tb_export import cli
from tests.support.massive import save_massive_model
from tests.support.models import EXAMPLES, Direct
from tests.support.projector import read_tensors


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    return save_massive_model(tmp_path_factory.mktemp("massive"))


@pytest.fixture(scope="module")
def run(model, tmp_path_factory):
    return tb_export.export(model, EXAMPLES / "ambiguity.tsv", tmp_path_factory.mktemp("runs"), checkpoint=False)


def planted(run):
    return (run.tokens["position"].to_numpy() == 0) | (run.tokens["token"].to_numpy() == ".")


def cka(first, second):
    x, y = (side.astype(float) - side.mean(0) for side in (first, second))
    return np.linalg.norm(x.T @ y) ** 2 / np.linalg.norm(x.T @ x) / np.linalg.norm(y.T @ y)


def between(table, layer, other):
    return next(line["cka"] for line in table.to_pylist() if (line["layer"], line["other_layer"]) == (layer, other))


def test_the_planted_tokens_are_flagged_counted_and_listed(run):
    assert run.tokens["massive"].type == pa.bool_()
    assert run.tokens["massive"].to_pylist() == planted(run).tolist()
    assert re.search(rf"Massive +{planted(run).sum()} tokens", run.summary())

    norms = np.stack([np.linalg.norm(run.embeddings(layer), axis=1) for layer in run.layers])
    ratios = norms / np.median(norms, 1, keepdims=True)
    np.testing.assert_allclose(run.norms()["median_norm"], np.median(norms, 1), rtol=1e-5)
    np.testing.assert_allclose(run.norms()["largest_massive"], ratios[:, planted(run)].max(1), rtol=1e-5)
    np.testing.assert_allclose(run.norms()["largest_ordinary"], ratios[:, ~planted(run)].max(1), rtol=1e-5)
    assert run.norms()["massive_tokens"].to_pylist() == (ratios > 3).sum(1).tolist()
    listed = run.massive_tokens()
    assert sorted(listed["index"].to_pylist()) == np.flatnonzero(planted(run)).tolist()
    np.testing.assert_allclose(listed["ratio"], np.sort(ratios.max(0)[planted(run)])[::-1], rtol=1e-5)


@pytest.mark.parametrize("include", [False, True])
def test_measures_and_means_equal_their_formulas_over_the_counted_tokens(run, include):
    counted, row, vectors = ~planted(run) | include, run.tokens["row"].to_numpy(), run.embeddings(2)
    option = {"include_massive": include}
    expected = cka(run.embeddings(1)[counted], vectors[counted])
    assert between(run.cka(**option), "1", "2") == pytest.approx(expected, abs=1e-4)
    assert tb_export.compare(run, run, **option).cka()["cka"][2 * 5 + 3].as_py() == pytest.approx(expected, abs=1e-4)

    rows = [vectors[counted & (row == number)] for number in range(len(run.rows))]
    means = np.stack([own.mean(0) for own in rows])
    np.testing.assert_allclose(run.sentence_embeddings(2, **option), means, atol=1e-4)
    cosines = [
        own @ mean / np.linalg.norm(own, axis=1) / np.linalg.norm(mean) for own, mean in zip(rows, means, strict=True)
    ]
    intra = run.contextuality(**option)["intra_similarity"][3].as_py()
    assert intra == pytest.approx(np.mean([own.mean() for own in cosines]), abs=1e-4)
    assert ("." in run.words(**option)["token"].to_pylist()) == include

    centred = vectors - vectors[counted].mean(0)
    english = np.array(run.rows["lang"].to_pylist())[row] == "en"
    sides = [centred[counted & side] for side in (english, ~english)]
    share = sum(len(side) * np.sum(side.mean(0) ** 2) for side in sides) / np.sum(centred[counted] ** 2)
    assert run.language_variance(**option)["share"][3].as_py() == pytest.approx(share, abs=1e-4)
    assert run.structure(["lang"], **option)["queries"][0].as_py() == counted.sum()

    # A whole row as the query, in a space that is centred on the counted tokens.
    nearest = run.neighbours(np.flatnonzero(row == 0), 2, 1, "euclidean", space="centred", **option)
    distances = np.linalg.norm(vectors[row != 0] - means[0], axis=1)
    assert nearest["distance"][0].as_py() == pytest.approx(distances.min(), rel=1e-4)

    places = run.layout(2, metric="euclidean", **option)
    plane = sklearn.decomposition.PCA(2).fit(vectors[counted]).transform(vectors)
    plane /= np.sqrt(np.mean(np.sum(plane[counted] ** 2, 1)))
    np.testing.assert_allclose(np.linalg.norm(places, axis=1), np.linalg.norm(plane, axis=1), rtol=2e-3, atol=2e-3)


def test_the_projectors_sentences_and_a_probes_rows_leave_them_out(run):
    tensor, labels = read_tensors(run)["sentences"]
    own = [label["layer"] == "2" for label in labels]
    np.testing.assert_allclose(tensor[own], run.sentence_embeddings(2), atol=1e-5)
    for include in (False, True):
        probe = run.probe_details("sense", include_massive=include)
        assert planted(run)[probe.examples.tokens].any() == include
        assert ("massive" in " ".join(probe.description())) != include


def test_a_row_with_only_a_massive_token_has_no_sentence_vector(model, tmp_path):
    run = tb_export.export(model, ["a", "the bank of the river", "a b c d"], tmp_path, layers="2", checkpoint=False)
    assert np.isnan(run.sentence_embeddings()).any(1).tolist() == [True, False, False]
    assert [label["row"] for label in read_tensors(run)["sentences"][1]] == ["1", "2"]


def test_the_command_line_has_the_switch(run, tmp_path):
    for include in (False, True):
        flags = ["--table", "cka", "--output", str(tmp_path / "cka.json"), *["--include-massive"] * include]
        assert cli.run(["report", str(run.path), *flags]) == 0
        assert json.loads((tmp_path / "cka.json").read_text()) == run.cka(include_massive=include).to_pylist()
    assert run.cka() != run.cka(include_massive=True)


def test_a_run_that_did_not_store_them_gets_the_same_numbers(run, tmp_path):
    """Release 0.1.0 also let a corpus have a column called massive."""
    folder = shutil.copytree(run.path, tmp_path / "old", ignore=shutil.ignore_patterns("norm-outliers.npy", "cache"))
    pq.write_table(run.rows.append_column("massive", run.rows["sense"]), folder / "store" / "rows.parquet")
    old = tb_export.open_run(folder)
    assert old.tokens == run.tokens and old.rows["corpus_massive"] == run.rows["sense"]
    assert old.cka() == run.cka() and old.contextuality() == run.contextuality()


def test_hiding_the_first_token_renormalises_the_rest(run, model):
    maps = Direct(model)(run.rows["text"][0].as_py())[2][1, 2, 1:, 1:]
    shown = run.attention_view(0, 2, 3, hide_first=True)
    np.testing.assert_allclose(shown.values, maps / maps.sum(1, keepdims=True), atol=2e-3)
    assert shown.positions[0] == 1
    words = run.attention_view(1, 2, 3, hide_first=True, words=True)  # whose first word has several pieces
    assert words.positions[0] == 1
    np.testing.assert_allclose(words.values.sum(1), 1, atol=1e-5)


@pytest.mark.parametrize(
    ("name", "tokens", "massive", "largest"),
    [("bert-base-uncased", 893, 0, 1.5), ("gpt2", 903, 40, 42), ("EleutherAI/pythia-70m", 886, 87, 13.5)],
)
def test_pretrained_models_have_the_known_massive_tokens(corpora, pretrained, tmp_path, name, tokens, massive, largest):
    treebank = (corpora / "ud" / "en_pud-ud-test.conllu").read_text("utf-8")
    texts = re.findall(r"^# text = (.*)", treebank, re.MULTILINE)[:40]
    run = tb_export.export(pretrained(name), texts, tmp_path, checkpoint=False, max_points=100)
    assert ((~run.tokens["special"].to_numpy()).sum(), run.tokens["massive"].to_numpy().sum()) == (tokens, massive)
    ratios = [run.norms()[f"largest_{kind}"].fill_null(0).to_numpy()[1:].max() for kind in ("ordinary", "massive")]
    assert max(ratios) == pytest.approx(largest, rel=0.035)  # over the hidden states, which follow the lookup
    if name == "gpt2":
        assert between(run.cka(), "5", "10") == pytest.approx(0.7054, abs=1e-4)
        assert between(run.cka(include_massive=True), "5", "10") == pytest.approx(0.9997, abs=1e-4)
        heads = run.heads().sort_by([("distance_without_sinks", "descending")])
        assert max(heads["first_token"].to_pylist()[:5]) < 0.5 < np.median(heads["first_token"])


def test_first_tokens_are_massive_even_where_they_are_most_of_the_corpus(model, tmp_path):
    run = tb_export.export(model, [*"abcdefg", "a b", "b a"], tmp_path, checkpoint=False)
    assert run.tokens["massive"].to_pylist() == planted(run).tolist()
    assert "no mean vector, in 7 rows" in run.summary()
    assert "Massive    cannot be told" in tb_export.export(model, list("abc"), tmp_path, checkpoint=False).summary()


def test_tokens_that_keep_their_size_while_the_rest_shrink_are_not_massive(corpora, pretrained, tmp_path):
    paragraphs = [
        line for line in (corpora / "wikitext2" / "valid.txt").read_text("utf-8").split("\n") if len(line) > 900
    ]
    model = pretrained("sentence-transformers/all-MiniLM-L6-v2")
    run = tb_export.export(model, paragraphs[:8], tmp_path, checkpoint=False, max_points=500)
    norms = run.norms().to_pylist()
    assert norms[-1]["largest_ordinary"] > 3 and norms[-1]["median_norm"] < norms[-2]["median_norm"] / 2
    assert not run.tokens["massive"].to_numpy().any()
