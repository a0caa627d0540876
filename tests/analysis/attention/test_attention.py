"""One row's maps through every switch, against transformers' own attention."""

import collections
import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

import tb_export
from tb_export.analysis.attention.maps import RowAttention, strongest, widened
from tb_export.analysis.attention.switches import Switches
from tb_export.errors import RunError
from tests.support.models import ENGLISH, Direct

ROWS = [(ENGLISH[0], ENGLISH[4]), (ENGLISH[1], None), (ENGLISH[9], None), ("the river", ENGLISH[2])]
NAMES = ("hide_special", "words", "rollout", "unusual")
COMBINATIONS = [dict(zip(NAMES, on, strict=True)) for on in itertools.product([False, True], repeat=4)]


@pytest.fixture(scope="module")
def run(tiny, tmp_path_factory):
    corpus = [{"text": text, "text_pair": pair} for text, pair in ROWS]
    return tb_export.export(tiny("bert"), corpus, tmp_path_factory.mktemp("runs"), checkpoint=False)


@pytest.fixture(scope="module")
def truth(tiny):
    """Row 0's tokens, its maps, and the maps that are usual in the corpus."""
    direct, by_bin, rows = Direct(tiny("bert")), collections.defaultdict(list), []
    for text, pair in ROWS:
        ids, _, maps = direct(text, pair)
        tokens = direct.tokenizer.convert_ids_to_tokens(ids)
        second = np.arange(len(ids)) > tokens.index("[SEP]")
        bins = {
            (q, k): (k - q, pair and second[q] == second[k], tokens[k] if tokens[k][0] in "[." else "word")
            for q, k in np.ndindex(maps.shape[2:])
        }
        for (q, k), key in bins.items():
            by_bin[key].append(maps[:, :, q, k])
        rows.append((tokens, maps, bins))
    tokens, maps, bins = rows[0]
    usual = np.stack([np.mean(by_bin[key], 0) for key in bins.values()], -1).reshape(maps.shape)
    return tokens, maps, usual / usual.sum(-1, keepdims=True)


def through_switches(tokens, maps, layer, head, hide_special, words, rollout):
    values = maps[layer - 1].mean(0) if head is None else maps[layer - 1, head - 1]
    if rollout:
        steps = [(block.mean(0) + np.eye(len(tokens))) / 2 for block in maps[:layer]]
        values = np.linalg.multi_dot([np.eye(len(tokens)), *reversed(steps)])
    groups = []
    for position, token in enumerate(tokens):
        if words and token.startswith("##"):
            groups[-1].append(position)
        elif not (hide_special and token in ("[CLS]", "[SEP]")):
            groups.append([position])
    merged = np.array([[values[query][:, key].sum(1).mean() for key in groups] for query in groups])
    labels = ["".join([tokens[first], *(tokens[piece][2:] for piece in rest)]) for first, *rest in groups]
    return labels, [group[0] for group in groups], merged / merged.sum(1, keepdims=True) if hide_special else merged


@pytest.mark.parametrize("switches", COMBINATIONS, ids=lambda on: "+".join(filter(on.get, on)))
def test_every_combination_of_switches(run, truth, switches):
    tokens, maps, usual = truth
    assert any(token.startswith("##") for token in tokens)
    for layer, head in [(1, 1), (3, 2), (2, None)]:
        settings = layer, head, switches["hide_special"], switches["words"], switches["rollout"]
        labels, positions, expected = through_switches(tokens, maps, *settings)
        if switches["unusual"]:
            expected = expected - through_switches(tokens, usual, *settings)[2]
        drawn = run.attention_view(0, layer, head, **switches)
        assert (drawn.labels, drawn.positions) == (labels, positions)
        np.testing.assert_allclose(drawn.values, expected, atol=5e-4)


@pytest.mark.parametrize("switches", COMBINATIONS, ids=lambda on: "+".join(filter(on.get, on)))
def test_a_thumbnails_pixel_is_the_strongest_of_its_cells(run, switches):
    for mean in (False, True):
        thumbnails = RowAttention(run.store, 0, Switches(**switches)).thumbnails([0, 2], 7, mean)
        averaged = mean or switches["rollout"]
        assert thumbnails.shape == (2, 1 if averaged else 4, 7, 7)
        values = run.attention_view(0, 3, None if averaged else 4, **switches).values
        spans = [slice(*ends) for ends in itertools.pairwise(np.arange(8) * len(values) // 7)]
        expected = [[max(values[queries, keys].ravel(), key=abs) for keys in spans] for queries in spans]
        np.testing.assert_allclose(thumbnails[1, -1], expected, atol=1e-6)


@given(length=st.integers(2, 520), size=st.integers(1, 90), offset=st.integers(-1, 1))
def test_a_thin_diagonal_keeps_its_strength_all_along(length, size, offset):
    pooled = strongest(np.eye(length, k=offset, dtype=np.float32)[None], size)[0]
    assert pooled.shape == (min(length, size),) * 2
    assert (pooled.max(1)[1:-1] == 1).all()
    assert not np.triu(pooled, 2).any() and not np.tril(pooled, -2).any()


def test_every_probability_widens_to_float32_exactly():
    halves = np.arange(np.float16(2).view(np.uint16), dtype=np.uint16).view(np.float16)
    assert np.array_equal(widened(halves), halves.astype(np.float32))


def test_top_five_names_token_position_and_probability(run, truth):
    tokens, values = truth[0], run.attention(0, 2)[2]
    for query, line in enumerate(run.top_attended(0, 2, 3).to_pylist()):
        keys = np.argsort(-values[query], kind="stable")[:5]
        top = {f"top_{n}": f"{tokens[key]}{{{key}}} ({values[query, key]:.3f})" for n, key in enumerate(keys, 1)}
        assert line == {"row": 0, "layer": "2", "head": 3, "position": query, "token": tokens[query], **top}
    assert len(run.top_attended(0)) == 12 * len(tokens)


def test_top_five_leaves_out_keys_that_a_decoder_cannot_see(export):
    first, second, *_ = export(ENGLISH[:1], "gpt2").top_attended(0, 1, 1).to_pylist()
    assert first["top_1"].endswith("{0} (1.000)")
    assert [first["top_2"], first["top_5"], second["top_3"]] == [None] * 3
    assert second["top_2"]


@pytest.mark.parametrize(
    ("place", "message"),
    [((4, 1, 1), "no row 4"), ((-1, 1, 1), "no row -1"), ((0, 0, 1), "blocks are 1 to 3"), ((0, 1, 5), "no head 5")],
)
def test_what_the_run_lacks_is_named(run, place, message):
    with pytest.raises(RunError, match=message):
        run.attention_view(*place)


def test_a_decoders_resting_on_the_first_token_is_not_unusual(pretrained, tmp_path):
    run = tb_export.export(pretrained("gpt2"), ENGLISH, tmp_path, layers="last", checkpoint=False)
    assert run.attention_view(0, 8).values[1:, 0].mean() > 0.6
    assert abs(run.attention_view(0, 8, unusual=True).values[1:, 0].mean()) < 0.1
