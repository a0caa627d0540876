import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqeval import metrics, scheme

from tb_export.probing.scoring import Tally
from tb_export.probing.tags import Scheme

# Each scheme's tags, and its valid sequences as a pattern over tags that are each followed by a space.
GRAMMARS = {
    "BMES": (["B", "M", "E", "S"], r"(S |B (M )*E )*"),
    "BIO": (["O", "B-a", "I-a", "B-b", "I-b"], r"(O |B-(.) (I-\2 )*)*"),
    "BILOU": (["O", "B-a", "I-a", "L-a", "U-a", "U-b"], r"(O |U-. |B-(.) (I-\2 )*L-\2 )*"),
}


def firsts(lengths):
    return np.concatenate([np.arange(length) == 0 for length in lengths])


@pytest.mark.parametrize("name", GRAMMARS)
@given(lengths=st.lists(st.integers(1, 4), min_size=1, max_size=3), seed=st.integers(0, 10**6))
def test_viterbi_equals_exhaustive_search(name, lengths, seed):
    values, grammar = GRAMMARS[name]
    tags = Scheme.of(values)
    scores = np.random.default_rng(seed).normal(size=(sum(lengths), len(tags.tags)))
    expected = []
    for part in np.split(scores, np.cumsum(lengths)[:-1]):
        paths = itertools.product(range(len(tags.tags)), repeat=len(part))
        valid = [path for path in paths if re.fullmatch(grammar, "".join(f"{tags.tags[tag]} " for tag in path))]
        expected += max(valid, key=lambda path: sum(row[tag] for row, tag in zip(part, path, strict=True)))
    assert tags.viterbi(scores, firsts(lengths)).tolist() == expected


@pytest.mark.parametrize(("letters", "theirs"), [("BI", scheme.IOB2), ("BIES", scheme.IOBES), ("BILU", scheme.BILOU)])
@given(lengths=st.lists(st.integers(1, 12), min_size=8, max_size=20), seed=st.integers(0, 10**6))
def test_span_scores_equal_strict_seqeval_even_on_malformed_tags(letters, theirs, lengths, seed):
    tags = Scheme.of(["O", *(f"{letter}-{kind}" for letter in letters for kind in ("LOC", "PER"))])
    random, first = np.random.default_rng(seed), firsts(lengths)
    gold, noise = random.integers(len(tags.tags), size=(2, len(first)))
    predicted = np.where(random.random(len(first)) < 0.7, gold, noise)
    lines = [np.insert(tags.spans(one, first)[:, [2, 0, 1]], 0, 0, axis=1) for one in (gold, predicted)]
    tally = Tally.of(*lines, 1, 2).summed()
    lists = [
        [part.tolist() for part in np.split(np.array(tags.tags)[one], np.cumsum(lengths)[:-1])]
        for one in (gold, predicted)
    ]
    strict = {"mode": "strict", "scheme": theirs, "zero_division": 0}
    assert np.nan_to_num(tally.pooled().f1[0]) == pytest.approx(metrics.f1_score(*lists, **strict))
    assert tally.f1[np.isfinite(tally.f1)] == pytest.approx(metrics.f1_score(*lists, average=None, **strict))


def test_spans_that_begin_with_i_are_mended():
    written = ["I-PER", "I-PER", "B-PER", "I-LOC", "O", "I-LOC", "I-LOC"]
    tags = Scheme.of(written)
    mended = tags.repair(tags.read(written), firsts([6, 1]))
    assert [tags.tags[tag] for tag in mended] == ["B-PER", "I-PER", "B-PER", "B-LOC", "O", "B-LOC", "B-LOC"]


@pytest.mark.parametrize("values", [["S", "M", "L"], ["NOUN", "B-PER"], ["O"], ["A", "B"]])
def test_plain_labels_are_no_scheme(values):
    assert Scheme.of(values) is None
