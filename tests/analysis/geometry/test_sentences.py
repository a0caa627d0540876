"""Sentences as points, against plain means and scipy's distances."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from scipy.spatial.distance import cdist, pdist
from sentence_transformers import SentenceTransformer
from sentence_transformers.sentence_transformer import modules
from sklearn.decomposition import PCA

import tb_export
from tb_export import cli
from tb_export.analysis.geometry import sentences
from tb_export.analysis.geometry.points import sentences_of
from tb_export.analysis.vectors import pooling
from tb_export.projector.selection import write_selection
from tests.support.geometry import SPACES, ordinary, token_column, unit
from tests.support.models import SENTENCES
from tests.support.projector import read_tensors

EMPTY = 3  # a row of one unknown token


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    random = np.random.default_rng(0)
    words = " ".join(SENTENCES[::2]).split()
    texts = [" ".join(random.choice(words, random.integers(3, 12))) for _ in range(300)]
    texts[EMPTY] = "猫"
    texts[200] = texts[250] = texts[17]
    rows = [{"text": text, "lang": ("aa", "bb")[n % 3 == 0]} for n, text in enumerate(texts)]
    return tb_export.export(tiny("bert"), rows, tmp_path_factory.mktemp("runs"), checkpoint=False, attention_budget=0)


def in_space(run, layer, space):
    """The rows that have a vector, and those vectors."""
    row, counted = token_column(run, "row"), ordinary(run)
    rows = np.unique(row[counted])
    vectors = np.array([run.embeddings(layer)[counted & (row == one)].mean(0, dtype=float) for one in rows])
    lang = np.array(run.rows["lang"].to_pylist())[rows]
    if space == "language-centred":
        return rows, vectors - [vectors[lang == name].mean(0) for name in lang]
    centred = vectors - vectors.mean(0)
    return rows, {"raw": vectors, "centred": centred, "standardised": centred / vectors.std(0)}[space]


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("space", SPACES)
def test_neighbours_duplicates_and_outliers_equal_brute_force(run, space, metric, monkeypatch):
    # Small enough for the bounds to be loose, and for the work to come in several parts.
    monkeypatch.setattr(sentences, "_SAMPLE", 40)
    monkeypatch.setattr(sentences, "_PRINCIPAL_AXES", 12)
    monkeypatch.setattr(sentences, "_DISTANCES_AT_A_TIME", 1)
    monkeypatch.setattr(pooling, "_TOKENS_AT_A_TIME", 500)
    rows, vectors = in_space(run, 2, space)
    distance = cdist(vectors, vectors, metric)
    np.fill_diagonal(distance, np.inf)
    place = {row: n for n, row in enumerate(rows)}

    nearest = run.sentence_neighbours(9, 2, 6, metric, other=["lang"], space=space)
    allowed = np.where(rows % 3 > 0, distance[place[9]], np.inf)
    np.testing.assert_allclose(nearest["distance"], np.sort(allowed)[:6], atol=2e-5)
    np.testing.assert_allclose(
        nearest["distance"], allowed[[place[row] for row in nearest["row"].to_pylist()]], atol=2e-5
    )

    earlier = np.where(np.tri(len(rows), k=-1, dtype=bool), distance, np.inf).min(1)
    duplicates = run.near_duplicates(2, 25, metric, space).to_pylist()
    np.testing.assert_allclose([entry["distance"] for entry in duplicates], np.sort(earlier)[:25], atol=2e-5)
    for entry in duplicates:
        assert entry["other_row"] < entry["row"]
        assert entry["distance"] == pytest.approx(distance[place[entry["row"]], place[entry["other_row"]]], abs=2e-5)
        assert entry["other_text"] == run.rows["text"][entry["other_row"]].as_py()
    assert {entry["row"] for entry in duplicates[:2]} == {200, 250}

    fifth = np.sort(distance, 1)[:, 4]
    outliers = run.outlying_sentences(2, 25, metric, space)
    np.testing.assert_allclose(outliers["distance"], fifth[np.searchsorted(rows, outliers["row"])], atol=2e-5)
    np.testing.assert_allclose(outliers["distance"], -np.sort(-fifth)[:25], atol=2e-5)


def test_the_map_is_the_pca_of_the_sentences_that_have_a_vector(run):
    rows, vectors = in_space(run, 1, "raw")
    places = run.sentence_layout(1)
    expected = PCA(2, svd_solver="full").fit_transform(unit(vectors))
    np.testing.assert_allclose(
        pdist(places[rows]), pdist(expected / np.sqrt(np.mean(np.sum(expected**2, 1)))), atol=2e-3
    )
    assert np.isnan(places[EMPTY]).all()
    with_bank = np.unique(token_column(run, "row")[token_column(run, "token") == "bank"])
    assert (
        np.flatnonzero(~np.isnan(run.sentence_layout(1, where={"token": "bank"})[:, 0])).tolist() == with_bank.tolist()
    )


@pytest.mark.parametrize(
    ("row", "message"), [(EMPTY, "no sentence vector"), (300, "no row 300"), ("a", "row's number")]
)
def test_a_row_without_a_vector_is_refused(run, row, message):
    with pytest.raises(tb_export.RunError, match=message):
        run.sentence_neighbours(row)


def test_too_few_sentences_and_too_many_asked_for(export):
    run = export(SENTENCES[:3], layers="1")
    assert run.near_duplicates(k=100)["row"].to_pylist() in ([1, 2], [2, 1])
    with pytest.raises(tb_export.RunError, match="more than 5 sentences"):
        run.outlying_sentences()
    with pytest.raises(tb_export.RunError, match="at least one"):
        run.near_duplicates(k=0)


def test_the_command_gives_sentences_for_a_whole_row(run, capsys):
    assert cli.run(["neighbours", str(run.path), "--row", "17", "--k", "2"]) == 0
    lines = [line.split()[:3] for line in capsys.readouterr().out.splitlines()[1:]]
    assert sorted(lines) == [["3", "0.0000", "200"], ["3", "0.0000", "250"]]


def test_without_a_layer_a_sentence_models_own_embeddings_are_the_points(tiny, tmp_path):
    torch.manual_seed(0)
    parts = [modules.Transformer(str(tiny("bert"))), modules.Pooling(64, "cls"), modules.Dense(64, 20)]
    model = SentenceTransformer(modules=parts, device="cpu")
    model.save(str(tmp_path / "model"), create_model_card=False)
    run = tb_export.export(tmp_path / "model", SENTENCES, tmp_path / "runs", checkpoint=False)
    embeddings = model.encode(SENTENCES)
    distance = cdist(embeddings[4:5], embeddings, "euclidean")[0]
    assert run.sentence_neighbours(4, metric="euclidean")["row"].to_pylist() == np.argsort(distance)[1:11].tolist()
    assert run.sentence_neighbours(embeddings[4], k=1)["row"].to_pylist() == [4]
    rows, means = in_space(run, 3, "raw")
    assert (
        run.sentence_neighbours(4, 3)["row"].to_pylist()
        == np.argsort(cdist(means[4:5], means, "cosine")[0])[1:11].tolist()
    )

    for layer, name, expected in ((None, "from_sentences", embeddings), (3, "from_layer_03", means)):
        saved = write_selection(sentences_of(run.store, layer), rows[5:9], None, 3)
        tensor, labels = read_tensors(SimpleNamespace(path=run.path.parent / saved))[name]
        np.testing.assert_allclose(tensor, expected[5:9], atol=1e-4)
        assert [label["text"] for label in labels] == SENTENCES[5:9]
