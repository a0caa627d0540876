"""Texts that are not the corpus's own: an edit against its original, and a typed text against the corpus mean."""

import numpy as np
import pytest

from tb_export.analysis.attention.edits import edit_difference
from tb_export.analysis.attention.maps import Map
from tb_export.errors import NotApplicableError
from tb_export.schema.attention_sums import AttentionSums, bin_shape, cell_bins
from tb_export.schema.kinds import Kind


def random_map(text):
    labels = text.split()
    positions = list(range(len(labels)))
    values = np.random.default_rng(len(text)).random((len(labels),) * 2)
    return Map(labels, positions, values, None, labels, positions)


def test_only_tokens_with_one_counterpart_are_subtracted():
    original, edited = random_map("the old bank was closed today ."), random_map("the bank is sh ##ut today .")
    found = edit_difference(original, edited)
    assert (found.labels, found.positions) == (["the", "bank", "today", "."], [0, 1, 5, 6])
    assert (found.removed, found.added) == (["old", "was", "closed"], ["is", "sh", "##ut"])
    assert found.values[1, 2] == edited.values[1, 5] - original.values[2, 5]


def test_a_replaced_token_keeps_its_place_under_both_names():
    assert edit_difference(random_map("a cat sat"), random_map("a dog sat")).labels == ["a", "cat→dog", "sat"]
    with pytest.raises(NotApplicableError, match="no token in common"):
        edit_difference(random_map("a cat"), random_map("dogs"))


def row_of(*kinds):
    return np.arange(len(kinds))[None], np.zeros((1, len(kinds)), int), np.array([kinds])


def test_a_cell_that_the_corpus_lacks_takes_the_nearest_offset_of_its_kind():
    shape = bin_shape(4)
    corpus = row_of(Kind.WORD, Kind.WORD, Kind.PUNCTUATION, Kind.WORD)
    cells = np.bincount(cell_bins(*corpus, 4).ravel(), minlength=np.prod(shape)).reshape(shape)
    sums = AttentionSums(cells[None, None], cells, np.zeros((1, 1)))
    np.testing.assert_array_equal(sums.filled_bins(*corpus), cell_bins(*corpus, 4)[0])

    offset, _, kind = np.unravel_index(sums.filled_bins(*row_of(*[Kind.WORD] * 5, Kind.PUNCTUATION)), shape)
    assert (offset[0] - 3).tolist() == [0, 1, 2, 3, 3, 2]
    assert (offset[5] - 3).tolist() == [-3, -2, -2, -2, -1, 0]
    assert (kind[:, 5] == Kind.PUNCTUATION).all()
    with pytest.raises(NotApplicableError, match="no mean for this text"):
        sums.filled_bins(*row_of(Kind.WORD, Kind.OTHER_SPECIAL))
