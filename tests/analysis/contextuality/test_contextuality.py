"""The fast formulas against the definitions, written out pair by pair."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tb_export
from tb_export.analysis.contextuality.curves import Settings, word_curve
from tb_export.analysis.contextuality.measures import measure_layer
from tb_export.analysis.contextuality.occurrences import Occurrences, compare_occurrences
from tb_export.analysis.vectors.eigen import leading_eigenvectors
from tb_export.analysis.vectors.reading import raw
from tb_export.base.arrays import offsets_of
from tb_export.errors import RunError
from tests.support.models import ENGLISH, EXAMPLES

VARIANTS = ["mev", "mev_centred", "mev_truncated_svd"]
KYOTO = {
    "0": [0.0607, 0.9337, 0.3724, 0.9397, 0.3463, 0.0015, 0.0764],
    "1": [0.1441, 0.9106, 0.4762, 0.9187, 0.2971, 0.0048, 0.1413],
    "4": [0.3263, 0.7732, 0.6355, 0.7948, 0.3266, 0.0077, 0.3257],
    "8": [0.3751, 0.6026, 0.7147, 0.6429, 0.2687, 0.0089, 0.3773],
    "12": [0.2654, 0.5496, 0.7408, 0.5978, 0.2471, 0.0265, 0.2790],
}


def units(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


def mevs(vectors):
    _, values, directions = np.linalg.svd(vectors, full_matrices=False)
    centred = vectors - vectors.mean(0)
    if np.sum(centred**2) < 1e-9 * np.sum(vectors**2):
        return [values[0] ** 2 / np.sum(values**2), np.nan, np.nan]
    return [
        values[0] ** 2 / np.sum(values**2),
        np.linalg.svd(centred, compute_uv=False)[0] ** 2 / np.sum(centred**2),
        np.var(vectors @ directions[0]) / np.var(vectors, 0).sum(),
    ]


def brute_force(vectors, rows, types, min_contexts=5):
    """Named as the fields of `LayerMeasures`."""
    vectors = vectors.astype(np.float64)
    cosines, apart = units(vectors) @ units(vectors).T, rows[:, None] != rows
    by_row = [rows == row for row in np.unique(rows)]
    by_type = [types == one for one in np.unique(types) if len({*rows[types == one]}) >= min_contexts]
    return {
        "dimensions": np.sum(units(vectors) * (apart @ units(vectors)), 0) / apart.sum(),
        "anisotropy": cosines[apart].mean(),
        "row_anisotropy": [cosines[own][:, ~own].mean() for own in by_row],
        "intra_similarity": [
            np.mean(units(vectors[own]) @ units(vectors[own].mean(0))) if own.sum() > 1 else np.nan for own in by_row
        ],
        "self_similarity": [cosines[own][:, own][np.triu_indices(own.sum(), 1)].mean() for own in by_type],
        "mev": np.reshape([mevs(vectors[own]) for own in by_type], (-1, 3)),
        "mev_baseline": mevs(vectors),
    }


def check_layer(seed, count, width, kinds, offset, still, massive=False):
    random = np.random.default_rng(seed)
    rows = np.sort([0, 1, *random.integers(0, 2 + count // 4, count - 2)])
    types = np.minimum(random.zipf(1.4, count), kinds) - 1
    # An offset in one dimension is a rogue dimension, and type 0 may be as still as at lookup.
    noise = random.standard_normal((count, width)) * np.where(still & (types == 0), 0, 0.7)[:, None]
    vectors = (random.standard_normal((kinds, width))[types] + noise + offset * (np.arange(width) == 1)).astype("f4")
    if massive:
        vectors[np.unique(types, return_index=True)[1], 2] += 3000
    kept = [np.flatnonzero(types == one) for one in range(kinds) if len({*rows[types == one]}) >= 2]
    occurrences = Occurrences(
        index=np.arange(count),
        row_offsets=offsets_of(np.unique(rows, return_counts=True)[1]),
        by_type=np.concatenate([np.empty(0, int), *kept]),
        type_offsets=offsets_of(np.array([len(own) for own in kept], int)),
        type_rows=np.array([len({*rows[own]}) for own in kept], int),
    )
    found, expected = measure_layer(raw(vectors), width, occurrences), brute_force(vectors, rows, types, 2)
    assert found.dimensions.sum() == pytest.approx(expected.pop("anisotropy"), abs=1e-5)
    for name, values in expected.items():
        np.testing.assert_allclose(getattr(found, name), values, atol=2e-4, err_msg=name)


@given(
    seed=st.integers(0, 10**6),
    count=st.integers(4, 300),
    width=st.sampled_from([3, 16, 70, 150]),
    kinds=st.integers(1, 30),
    offset=st.sampled_from([0, 2, 300]),
    still=st.booleans(),
)
def test_every_measure_of_a_layer_equals_brute_force(seed, count, width, kinds, offset, still):
    check_layer(seed, count, width, kinds, offset, still)


@pytest.mark.parametrize("massive", [False, True])
@pytest.mark.parametrize(("offset", "still"), [(0, False), (2, True), (300, False)])
@pytest.mark.parametrize(("count", "kinds"), [(3, 1), (900, 1), (1100, 12)])
def test_a_wide_layer_is_iterated_to_the_same_values(count, kinds, offset, still, massive):
    check_layer(seed=1, count=count, width=300, kinds=kinds, offset=offset, still=still, massive=massive)


def test_tokens_and_types_that_span_several_blocks():
    check_layer(seed=0, count=4200, width=140, kinds=3, offset=30, still=False)


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    """With repeated rows in both groups, unknown tokens, a one-token row, and a word frequent in one row only."""
    texts = [*ENGLISH, *ENGLISH[:3], ENGLISH[0], "the ☃ of the river", "bank", "clock clock clock clock clock clock"]
    rows = [{"text": text, "group": "abb"[number % 3]} for number, text in enumerate(texts)]
    return tb_export.export(tiny("bert"), rows, tmp_path_factory.mktemp("runs"), checkpoint=False)


def counted(run, chosen=lambda token: True):
    """The indices, rows and ids of the ordinary tokens in the first of each set of identical rows."""
    tokens, seen, index = run.tokens.to_pylist(), set(), []
    for _, own in itertools.groupby(enumerate(tokens), lambda pair: pair[1]["row"]):
        own = list(own)
        ids = tuple(token["token_id"] for _, token in own)
        wanted = [place for place, token in own if chosen(token) and not token["special"] and not token["unknown"]]
        if wanted and ids not in seen:
            seen.add(ids)
            index += wanted
    return index, *(np.array([tokens[place][name] for place in index]) for name in ("row", "token_id"))


def expected_layer(run, layer, standardised=False, min_contexts=5, chosen=lambda token: True):
    index, rows, ids = counted(run, chosen)
    vectors = run.embeddings(layer)[index].astype(np.float64)
    return brute_force(
        (vectors - vectors.mean(0)) / vectors.std(0) if standardised else vectors, rows, ids, min_contexts
    )


def check_line(line, layer):
    anisotropy = layer["anisotropy"]
    expected = {"anisotropy": anisotropy, "types": len(layer["self_similarity"])}
    expected["anisotropy_q1"], expected["anisotropy_q3"] = np.quantile(layer["row_anisotropy"], [0.25, 0.75])
    measures = {name: (layer[name], anisotropy) for name in ("self_similarity", "intra_similarity")}
    for name, values, baseline in zip(VARIANTS, layer["mev"].T, layer["mev_baseline"], strict=True):
        measures[name], expected[f"{name}_baseline"] = (values, baseline), baseline
    for name, (values, baseline) in measures.items():
        values = [value for value in values if not np.isnan(value)]
        summary = [np.mean(values), *np.quantile(values, [0.25, 0.75])] if values else [None] * 3
        for ending, value in zip(("", "_q1", "_q3"), summary, strict=True):
            expected[name + ending], expected[f"{name}_adjusted{ending}"] = value, value and value - baseline
    assert {name: line[name] for name in expected} == pytest.approx(expected, abs=1e-4)


@pytest.mark.parametrize(("standardised", "min_contexts"), [(False, 5), (True, 5), (False, 2)])
def test_curves_count_ordinary_tokens_of_distinct_rows(run, standardised, min_contexts):
    assert any(run.tokens["unknown"].to_pylist())
    lines = run.contextuality(standardised=standardised, spread=True, min_contexts=min_contexts).to_pylist()
    assert [line["layer"] for line in lines] == ["lookup", "0", "1", "2", "3"]
    for line in lines:
        check_line(line, expected_layer(run, line["layer"], standardised, min_contexts))


@pytest.mark.parametrize("standardised", [False, True])
def test_a_split_measures_each_group_as_a_corpus_of_its_own(run, standardised):
    groups = run.rows["group"].to_pylist()
    lines = run.contextuality("group", standardised, spread=True).to_pylist()
    assert [line["group"] for line in lines] == ["a"] * 5 + ["b"] * 5
    for line in lines:
        inside = [group == line["group"] for group in groups]
        check_line(line, expected_layer(run, line["layer"], standardised, chosen=lambda t, rows=inside: rows[t["row"]]))


@pytest.mark.filterwarnings("ignore:This model cannot read")
def test_a_split_by_a_column_of_the_tokens(export):
    run = export(EXAMPLES / "pairs.tsv")
    line = run.contextuality("segment", spread=True, min_contexts=2).to_pylist()[-1]
    assert (line["segment"], line["layer"]) == ("1", "3")
    check_line(line, expected_layer(run, 3, min_contexts=2, chosen=lambda token: token["segment"] == 1))


@pytest.mark.parametrize(("column", "message"), [("nothing", "no column 'nothing'"), ("token", "at most 50")])
def test_a_split_that_cannot_be_drawn_is_refused(run, column, message):
    with pytest.raises(RunError, match=message):
        run.contextuality(column)


def test_words_come_most_context_dependent_first(run):
    expected, words = expected_layer(run, 2), run.words(2)
    order = np.argsort(expected["self_similarity"])
    np.testing.assert_allclose(words["self_similarity"], np.sort(expected["self_similarity"]), atol=1e-4)
    np.testing.assert_allclose(np.transpose([words[name] for name in VARIANTS]), expected["mev"][order], atol=1e-4)
    adjusted = expected["mev"][order, 0] - expected["mev_baseline"][0]
    np.testing.assert_allclose(words["mev_adjusted"], adjusted, atol=1e-4)
    counts = collections.Counter(counted(run)[2])
    assert words["occurrences"].to_pylist() == [counts[one] for one in words["token_id"].to_pylist()]
    assert "clock" not in words["token"].to_pylist()


def test_a_word_has_a_curve_and_occurrences_that_agree_with_its_line(run):
    (line,) = (line for line in run.words(2).to_pylist() if line["token"] == "bank")
    assert word_curve(run.store, Settings(), line["token_id"])["self_similarity"][3].as_py() == line["self_similarity"]
    alike = compare_occurrences(run.store, line["token_id"], 2, standardise=False)
    table = alike["table"]
    vectors = units(run.embeddings(2)[table["index"].to_numpy()])
    np.testing.assert_allclose(alike["cosines"], vectors @ vectors.T, atol=1e-5)
    assert (alike["total"], np.mean(table["mean_cosine"])) == pytest.approx((7, line["self_similarity"]), abs=1e-5)
    for shown in table.to_pylist():
        assert shown["text"] == "bank"
        assert shown["before"] + "bank" + shown["after"] == run.rows["text"][shown["row"]].as_py()


def test_rogue_dimensions_are_the_largest_parts_of_the_anisotropy(run):
    lines = [line for line in run.dimensions().to_pylist() if line["layer"] == "3"]
    expected = expected_layer(run, 3)
    order = np.argsort(-expected["dimensions"])[:5]
    assert [line["dimension"] for line in lines] == order.tolist()
    shares = expected["dimensions"][order] / expected["anisotropy"]
    np.testing.assert_allclose([line["share"] for line in lines], shares, atol=1e-5)


@pytest.mark.parametrize(
    ("corpus", "column", "reason"),
    [
        (["the bank"] * 6, "anisotropy", "two different rows"),
        (["bank", "river"], "intra_similarity", "a row of two ordinary tokens"),
        (["the bank", "the river"], "self_similarity", "occurs in 5 different rows"),
        (ENGLISH, "mev_centred", "no word type's vectors vary"),
        (["[MASK]", "[MASK] [MASK]"], "mev_baseline", "two different rows"),
    ],
)
def test_what_is_undefined_is_null_with_a_reason(export, corpus, column, reason):
    run = export(corpus)
    line = run.contextuality().to_pylist()[0]
    assert line[column] is None
    assert reason in line["note"]
    for table in (run.contextuality(spread=True), run.contextuality("lang", True), run.words(), run.dimensions()):
        assert all(cell == cell for line in table.to_pylist() for cell in line.values())


def test_the_curves_are_ready_when_the_export_ends(export):
    run = export()
    for layer in run.layers:
        run.store.layout.vectors(layer).unlink()
    assert run.contextuality()["self_similarity"][0].as_py() == pytest.approx(1)


def test_multilingual_bert_gives_the_values_computed_straight_from_transformers(kyoto):
    lines = {line["layer"]: line for line in kyoto.contextuality().to_pylist()}
    assert (len(kyoto.tokens), lines["0"]["types"]) == (2003, 35)
    names = ["anisotropy", "self_similarity", "intra_similarity", *VARIANTS, "mev_baseline"]
    for layer, values in KYOTO.items():
        assert [lines[layer][name] for name in names] == pytest.approx(values, abs=0.001)
    assert [lines["lookup"]["self_similarity"], lines["lookup"]["mev"]] == pytest.approx([1, 1], abs=0.001)


@given(
    st.integers(0, 2**32 - 1),
    st.sampled_from([1, 2, 7, 64, 160, 161]),
    st.sampled_from([0, 1e-9, 1e-5, 1e-2, 0.5, 1]),
    st.sampled_from([1e-30, 1, 1e30]),
)
def test_the_first_eigenvector_is_found_however_near_the_second(seed, size, gap, scale):
    random = np.random.default_rng(seed)
    axes = np.linalg.qr(random.standard_normal((size, size)))[0]
    values = scale * np.append([1, 1 - gap], (1 - gap) * random.random(size))[:size]
    found, vectors = leading_eigenvectors(np.stack([axes * values @ axes.T, np.zeros((size, size))]), 1)
    np.testing.assert_allclose(found[:, 0], [scale, 0], rtol=2e-6)
    if gap >= 1e-2:
        assert abs(vectors[0, :, 0] @ axes[:, 0]) == pytest.approx(1, abs=1e-6)


@pytest.mark.parametrize("standardised", [False, True])
def test_the_words_of_a_split_are_those_of_each_part_exported_alone(export, standardised):
    corpus = [{"text": f"{text} {n}", "half": "ab"[n]} for n in (0, 1) for text in ENGLISH[4 * n :]]
    whole = export([*corpus, {"text": "bank", "half": "too small"}])
    split = whole.words(2, standardised, by="half").to_pylist()
    assert [line["self_similarity"] for line in split] == sorted(line["self_similarity"] for line in split)
    for half in "ab":
        alone = export([row for row in corpus if row["half"] == half]).words(2, standardised).to_pylist()
        own = {line["token"]: line for line in split if line["half"] == half}
        assert own == {line["token"]: pytest.approx(line | {"half": half}, abs=1e-4) for line in alone}
        line = own["the"]
        curve = word_curve(whole.store, Settings(standardised), line["token_id"], "half").to_pylist()
        assert [at["mev_adjusted"] for at in curve if (at["half"], at["layer"]) == (half, "2")] == [
            line["mev_adjusted"]
        ]
        alike = compare_occurrences(whole.store, line["token_id"], 2, standardised, ("half", half))
        assert np.mean(alike["table"]["mean_cosine"]) == pytest.approx(line["self_similarity"], abs=1e-5)
