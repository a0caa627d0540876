import numpy as np
import pyarrow as pa
from hypothesis import given
from hypothesis import strategies as st

from tb_export.base.sampling import even_sample, sentence_groups


@given(st.lists(st.tuples(st.integers(0, 20), st.integers(1, 30)), min_size=1, max_size=60), st.integers(0, 900))
def test_a_sample_fits_its_budget_and_repeats(rows, budget):
    ids, cost = map(np.array, zip(*rows, strict=True))
    groups = sentence_groups(pa.table({"sentence_id": ids.astype(str)}))
    sample = even_sample(groups, cost, budget)
    assert cost[sample].sum() <= budget
    assert sample.tolist() == sorted(set(sample)) == even_sample(groups, cost, budget).tolist()
    assert len(sample) == len(cost) or cost.sum() > budget
    assert len(sample) or cost.min() > budget
    if np.bincount(ids, cost).max() <= budget:
        assert np.isin(ids, ids[sample]).sum() == len(sample)


def test_a_sample_is_even_and_not_in_step_with_the_corpus():
    for budget in (250, 333, 500):
        sample = even_sample(np.arange(1000), np.ones(1000, int), budget)
        assert np.diff(sample).max() <= 2 * 1000 / budget + 1
        for period in (2, 3, 4):
            assert np.ptp(np.bincount(sample % period)) <= 0.05 * budget


def test_one_long_document_is_sampled_by_rows():
    assert len(even_sample(np.zeros(100, int), np.ones(100, int), 10)) == 10


def test_blank_ids_group_nothing():
    assert sentence_groups(pa.table({"sentence_id": ["b", "", "a", "", "b"]})).tolist() == [0, 1, 2, 3, 0]
