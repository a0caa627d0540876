"""The even, repeatable sample of whole rows behind the projector's tensors and the attention budget."""

import numpy as np
import pyarrow as pa

from tb_export.base.arrays import Ints, codes

GOLDEN_RATIO = (5**0.5 - 1) / 2


def sentence_groups(rows: pa.Table) -> Ints:
    """A number for each row, shared by rows with one `sentence_id`. Rows with a blank id stand alone."""
    groups, ids = codes(rows["sentence_id"].fill_null(""))
    blank = np.array([not name.strip() for name in ids], bool)
    groups = np.where(blank[groups], len(ids) + np.arange(len(groups)), groups)
    return codes(pa.array(groups))[0]


def spread(count: int) -> Ints:
    """An order of `count` things in which every beginning is spread evenly over all of them.

    It follows the golden ratio, so unlike a fixed stride it cannot fall in step with alternating languages.
    """
    return np.argsort(np.arange(count) * GOLDEN_RATIO % 1)


def even_pick(index: Ints, most: int) -> Ints:
    """At most this many of them, spread evenly, in their order."""
    if len(index) <= most:
        return index
    return index[np.sort(np.argpartition(np.arange(len(index)) * GOLDEN_RATIO % 1, most)[:most])]


def even_sample(groups: Ints, cost: Ints, budget: float) -> Ints:
    """Rows, in order, whose costs fit the budget: whole groups, spread evenly over the corpus."""
    if cost.sum() <= budget:
        return np.arange(len(cost))
    group_cost = np.bincount(groups, weights=cost)
    if group_cost[group_cost <= budget].sum() < min(budget, cost[cost <= budget].sum()) / 2:
        # The groups are whole documents, and keeping them whole would leave the sample nearly empty.
        groups = np.arange(len(cost))
        group_cost = cost.astype(np.float64)
    order = spread(len(group_cost))
    order = order[group_cost[order] <= budget]
    return np.flatnonzero(np.isin(groups, order[np.cumsum(group_cost[order]) <= budget]))
