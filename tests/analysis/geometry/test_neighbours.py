import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

import tb_export
from tb_export import cli
from tb_export.analysis.geometry.neighbours import nearest_in_blocks
from tests.support.geometry import SPACES, in_space, token_column


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("space", SPACES)
def test_neighbours_equal_brute_force_under_every_filter(bilingual, space, metric):
    run = bilingual
    vectors, column = in_space(run, 2, space), lambda name: token_column(run, name)
    (bank,), (river,), (water,) = (run.find(word) for word in ("bank", "river", "water"))
    queries = [
        ({"index": bank}, vectors[bank], [bank]),
        ({"index": [bank - 1, bank]}, vectors[bank - 1 : bank + 1].mean(0), [bank - 1, bank]),
        (
            {"index": bank, "minus": river, "plus": water},
            vectors[bank] - vectors[river] + vectors[water],
            [bank, river, water],
        ),
    ]
    filters = [{}, {"lang": "ja"}, {"sense": ["river", "coil"], "special": False}]
    for (query, vector, own), where, other in itertools.product(queries, filters, [(), ("lang",), ("row", "word")]):
        allowed = ~np.isin(np.arange(len(vectors)), own)
        for name, wanted in where.items():
            allowed &= np.isin(column(name), wanted)
        for name in other:
            compared = query["index"] if name == "lang" else own
            allowed &= ~np.isin(column(name), column(name)[compared])
        distance = np.where(allowed, cdist([vector], vectors, metric)[0], np.inf)
        expected = np.argsort(distance)[:7]
        found = run.neighbours(layer=2, k=7, metric=metric, where=where, other=other, space=space, **query)
        assert found["index"].to_pylist() == expected.tolist()
        assert found["token"].to_pylist() == column("token")[expected].tolist()
        assert found["row"].to_pylist() == column("row")[expected].tolist()
        np.testing.assert_allclose(found["distance"], distance[expected], atol=2e-5)


def test_an_analogy_across_languages_finds_the_other_language(bilingual):
    query, minus, plus = (bilingual.find(text) for text in ("銀行", "水", "water"))
    found = bilingual.neighbours(query, minus=minus, plus=plus, other=["lang", "word"], k=1000)
    assert set(found["lang"].to_pylist()) == {"en"} and "water" not in found["token"].to_pylist()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("space", ["raw", "centred", "standardised"])
def test_a_vector_is_a_query_in_the_runs_own_space(bilingual, space, metric):
    raw, vectors = bilingual.embeddings(2), in_space(bilingual, 2, space)
    distance = cdist([0.3 * vectors[5] + 0.7 * vectors[40]], vectors, metric)[0]
    for vector in (query := 0.3 * raw[5] + 0.7 * raw[40], query.tolist()):
        found = bilingual.neighbours(vector, 2, metric=metric, space=space)
        assert found["index"].to_pylist() == np.argsort(distance)[:10].tolist()
        np.testing.assert_allclose(found["distance"], np.sort(distance)[:10], atol=2e-5)


@pytest.mark.parametrize(
    ("vector", "options", "message"),
    [
        ([1.0, 2.0], {}, "64 finite numbers"),
        (np.ones((1, 64)), {}, "64 finite numbers"),
        (np.full(64, np.nan), {}, "64 finite numbers"),
        (np.ones(64), {"other": ["lang"]}, "A vector has no lang"),
        (np.ones(64), {"space": "language-centred"}, "cannot be centred by language"),
    ],
)
def test_a_bad_vector_is_refused(bilingual, vector, options, message):
    with pytest.raises(tb_export.RunError, match=message):
        bilingual.neighbours(vector, 2, **options)


def test_all_layers_list_each_layers_neighbours(bilingual):
    table = bilingual.neighbours(5, "all", 3).to_pylist()
    assert table == [line for layer in bilingual.layers for line in bilingual.neighbours(5, layer, 3).to_pylist()]
    assert len(bilingual.neighbours(5, where={"lang": "fr"})) == 0


@given(st.integers(12, 2500), st.integers(1, 10), st.integers(0, 99))
def test_nearest_in_blocks_equals_sorting_everything(count, k, seed):
    random = np.random.default_rng(seed)
    vectors = random.standard_normal((count, 6)).astype(np.float32)
    queries, candidates = random.permutation(count)[:20], np.sort(random.permutation(count)[: count - 1])
    products = np.where(queries[:, None] == candidates, -np.inf, vectors[queries] @ vectors[candidates].T)
    found = nearest_in_blocks(lambda index: vectors[index], queries, candidates, k)
    np.testing.assert_allclose(np.vecdot(vectors[queries, None], vectors[found]), -np.sort(-products)[:, :k], atol=1e-5)
    assert np.isin(found, candidates).all() and (found != queries[:, None]).all()


def test_find_takes_a_word_a_piece_a_phrase_or_a_row(bilingual):
    def text(*arguments):
        return bilingual.tokens["token"].take(bilingual.find(*arguments)).to_pylist()

    assert text("station") == ["s", "##t", "##a", "##t", "##i", "##o", "##n"]
    assert text("##ing") == ["##ing"] and text("the far bank") == ["the", "far", "bank"]
    assert "".join(text("", 13)).replace("#", "") == "桜は春の初めに咲く。"
    assert bilingual.tokens["row"][bilingual.find("bank", 8)[0]].as_py() == 8


@pytest.mark.parametrize(
    "bad",
    [{"index": -1}, {"index": 10**6}, {"index": "bank"}, {"k": 0}, {"layer": 9}, {"metric": "l1"}, {"space": "x"}],
)
def test_bad_queries_are_refused(bilingual, bad):
    with pytest.raises(tb_export.RunError):
        bilingual.neighbours(**({"index": 1} | bad))


def test_the_command_lists_what_python_does(bilingual, capsys):
    assert cli.run(["neighbours", str(bilingual.path), "bank", "--layer", "1", "--where", "lang=ja", "--k", "4"]) == 0
    lines = [line.split() for line in capsys.readouterr().out.splitlines()[1:]]
    expected = bilingual.neighbours(bilingual.find("bank"), 1, 4, where={"lang": "ja"}).to_pylist()
    assert [line[1:3] for line in lines] == [[f"{line['distance']:.4f}", line["token"]] for line in expected]
    for arguments, message in [
        (["zebra"], "not in this run"),
        (["bank", "--where", "ja"], "COLUMN=VALUE"),
        ([], "--row"),
    ]:
        assert cli.run(["neighbours", str(bilingual.path), *arguments]) == 2
        assert message in capsys.readouterr().err


def test_the_english_neighbours_of_the_chain_in_kyoto(kyoto):
    table = kyoto.neighbours(kyoto.find("鎖"), "all", 1, where={"lang": "en"})
    assert table["token"].to_pylist()[1:] == ["cable"] * 5 + ["isolation"] * 8
    np.testing.assert_allclose(1 - table["distance"].to_numpy()[[9, 13]], [0.6128, 0.4543], atol=1e-3)
