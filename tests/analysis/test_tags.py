import itertools
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from seqscore.encoding import get_encoding
from seqscore.model import Mention, Span
from seqscore.scoring import ClassificationScore, score_label_sequences, score_sequence_mentions

from tb_export.analysis.scoring import Tally
from tb_export.analysis.tags import Scheme

# Each scheme's tags, and its valid sequences as a pattern over tags that are each followed by a space.
GRAMMARS = {
    "BMES": (["B", "M", "E", "S"], r"(S |B (M )*E )*"),
    "BIO": (["O", "B-a", "I-a", "B-b", "I-b"], r"(O |B-(.) (I-\2 )*)*"),
    "BILOU": (["O", "B-a", "I-a", "L-a", "U-a", "U-b"], r"(O |U-. |B-(.) (I-\2 )*L-\2 )*"),
}
# One well-formed span, in the same notation.
STRICT_SPANS = {
    "BIO": r"B-(\w+) (I-\1 )*",
    "BIOES": r"S-\w+ |B-(\w+) (I-\1 )*E-\1 ",
    "BILOU": r"U-\w+ |B-(\w+) (I-\1 )*L-\1 ",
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


def strict_spans(sequence, name):
    """The well-formed spans, found by trying the pattern at every tag."""
    found = []
    for start in range(len(sequence)):
        match = re.match(STRICT_SPANS[name], "".join(f"{tag} " for tag in sequence[start:]))
        if match:
            found.append(Mention(Span(start, start + len(match[0].split())), sequence[start][2:]))
    return found


def noisy_tags(name, lengths, seed):
    tags = Scheme.of(["O", *(f"{letter}-{kind}" for letter in name.replace("O", "") for kind in ("LOC", "PER"))])
    random = np.random.default_rng(seed)
    gold, noise = random.integers(len(tags.tags), size=(2, sum(lengths)))
    return tags, gold, np.where(random.random(len(gold)) < 0.7, gold, noise)


def spelled(tags, numbers, lengths):
    return [part.tolist() for part in np.split(np.array(tags.tags)[numbers], np.cumsum(lengths)[:-1])]


def assert_scores_equal(expected, tags, gold, predicted, lengths):
    lines = [np.insert(tags.spans(one, firsts(lengths))[:, [2, 0, 1]], 0, 0, axis=1) for one in (gold, predicted)]
    tally = Tally.of(*lines, 1, 2).summed()
    assert np.nan_to_num(tally.pooled().f1[0]) == pytest.approx(expected.f1)
    by_kind = [expected.type_scores[kind].f1 for kind in sorted(expected.type_scores)]
    assert tally.f1[np.isfinite(tally.f1)] == pytest.approx(by_kind)


@pytest.mark.parametrize("name", STRICT_SPANS)
@given(lengths=st.lists(st.integers(1, 12), min_size=8, max_size=20), seed=st.integers(0, 10**6))
def test_only_well_formed_spans_are_scored(name, lengths, seed):
    tags, gold, predicted = noisy_tags(name, lengths, seed)
    expected = ClassificationScore()
    for guess, truth in zip(spelled(tags, predicted, lengths), spelled(tags, gold, lengths), strict=True):
        score_sequence_mentions(strict_spans(guess, name), strict_spans(truth, name), expected)
    assert_scores_equal(expected, tags, gold, predicted, lengths)


@pytest.mark.parametrize("name", STRICT_SPANS)
@given(lengths=st.lists(st.integers(1, 12), min_size=8, max_size=20), seed=st.integers(0, 10**6))
def test_span_scores_equal_seqscores(name, lengths, seed):
    tags, gold, predicted = noisy_tags(name, lengths, seed)
    repair = "discard"
    if repair not in get_encoding(name).supported_repair_methods():  # it takes malformed tags in BIO only
        repair = None
        gold, predicted = (tags.repair(one, firsts(lengths)) for one in (gold, predicted))
    sequences = spelled(tags, predicted, lengths), spelled(tags, gold, lengths)
    expected, _ = score_label_sequences(*sequences, name, repair=repair)
    assert_scores_equal(expected, tags, gold, predicted, lengths)


def test_spans_that_begin_with_i_are_mended():
    written = ["I-PER", "I-PER", "B-PER", "I-LOC", "O", "I-LOC", "I-LOC"]
    tags = Scheme.of(written)
    mended = tags.repair(tags.read(written), firsts([6, 1]))
    assert [tags.tags[tag] for tag in mended] == ["B-PER", "I-PER", "B-PER", "B-LOC", "O", "B-LOC", "B-LOC"]


@pytest.mark.parametrize("values", [["S", "M", "L"], ["NOUN", "B-PER"], ["O"], ["A", "B"]])
def test_plain_labels_are_no_scheme(values):
    assert Scheme.of(values) is None
