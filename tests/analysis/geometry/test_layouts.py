import importlib.util
import itertools
import shutil
from types import SimpleNamespace

import numpy as np
import pytest
from scipy.spatial.distance import pdist
from sklearn.decomposition import PCA
from sklearn.manifold import trustworthiness

import tb_export
from tb_export.analysis.geometry import layouts
from tests.support.geometry import SPACES, in_space, token_column, unit
from tests.support.models import SENTENCES
from tests.support.projector import read_tensors


def assert_is_pca(places, vectors):
    expected = PCA(2, svd_solver="full").fit_transform(vectors)
    expected /= np.sqrt(np.mean(np.sum(expected**2, 1)))
    np.testing.assert_allclose(pdist(places[:700]), pdist(expected[:700]), atol=2e-3)


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("space", SPACES)
def test_the_map_is_exact_pca_up_to_a_turn(bilingual, space, metric):
    vectors = in_space(bilingual, 2, space)
    assert_is_pca(bilingual.layout(2, metric=metric, space=space), unit(vectors) if metric == "cosine" else vectors)


def test_a_large_run_is_fitted_on_every_token_and_repeats(export):
    run = export([f"{a} {b}" for a in SENTENCES[:16] for b in SENTENCES[16:]])
    assert len(run.tokens) >= 8000
    places = run.layout(1)
    assert_is_pca(places, unit(in_space(run, 1, "raw")))
    shutil.rmtree(run.path / "cache")
    np.testing.assert_array_equal(tb_export.open_run(run.path).layout(1), places)


def test_a_refit_uses_only_the_selection(bilingual):
    places, chosen = bilingual.layout(3, where={"lang": "ja"}), token_column(bilingual, "lang") == "ja"
    assert np.isnan(places[~chosen]).all()
    assert_is_pca(places[chosen], unit(in_space(bilingual, 3, "raw"))[chosen])


def test_no_turn_or_flip_brings_neighbouring_layers_closer(bilingual):
    maps = [bilingual.layout(layer) for layer in bilingual.layers]
    for lower, upper in itertools.pairwise(maps):
        assert np.trace(lower.T @ upper) == pytest.approx(np.linalg.norm(lower.T @ upper, "nuc"), rel=1e-3)


@pytest.mark.parametrize("method", ["tsne", "umap"])
def test_nonlinear_maps_keep_neighbours_on_their_sample(bilingual, method, monkeypatch):
    if method == "umap" and not importlib.util.find_spec("umap"):
        pytest.skip("umap-learn is not installed")
    monkeypatch.setattr(layouts, "NONLINEAR_TOKENS", 200)
    places = bilingual.layout(1, method)
    placed, vectors = ~np.isnan(places[:, 0]), unit(bilingual.embeddings(1))
    assert placed.sum() == 200
    linear = trustworthiness(vectors[placed], bilingual.layout(1)[placed])
    assert trustworthiness(vectors[placed], places[placed]) > linear + 0.05


def test_a_selection_becomes_a_projector_run(export):
    run = export()
    chosen = np.flatnonzero(token_column(run, "token") == "bank")
    folder = run.save_selection(chosen)
    assert (folder.name, run.save_selection(chosen).name) == (f"{run.path.name}-selection", f"{folder.name}-2")
    tensor, labels = read_tensors(SimpleNamespace(path=folder))["layer_02"]
    np.testing.assert_allclose(tensor, run.embeddings(2)[chosen], rtol=3.1e-5)
    assert [label["sense"] for label in labels] == ["money"] * 3 + ["river"] * 3
    tensors = read_tensors(SimpleNamespace(path=run.save_selection(chosen, layer=2)))
    assert min(tensors) == "from_layer_02"
    np.testing.assert_array_equal(tensors["from_layer_02"][0], tensor)
