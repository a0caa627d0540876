"""An edited text's attention, set against its original's."""

import difflib
from dataclasses import dataclass

import numpy as np

from tb_export.analysis.attention.maps import Map
from tb_export.base.arrays import Floats
from tb_export.errors import NotApplicableError


@dataclass(frozen=True)
class Difference:
    labels: list[str]  # of the tokens that have a counterpart; "old→new" for one that was replaced
    positions: list[int]  # in the edited text
    values: Floats  # (query, key): edited minus original
    boundary: int | None  # in a pair, the index in `labels` at which the second sentence starts
    removed: list[str]  # the original's tokens that have no counterpart
    added: list[str]


def edit_difference(original: Map, edited: Map) -> Difference:
    """Tokens are paired if they stayed, or if a stretch was replaced by one of as many tokens.

    The others are left out, and nothing is renormalised: attention that went to an added token shows as a loss.
    """
    matcher = difflib.SequenceMatcher(None, original.labels, edited.labels, autojunk=False)
    old: list[int] = []
    new: list[int] = []
    for _, old_start, old_end, new_start, new_end in matcher.get_opcodes():
        if old_end - old_start == new_end - new_start:
            old += range(old_start, old_end)
            new += range(new_start, new_end)
    if not old:
        raise NotApplicableError("The edited text has no token in common with its original.")
    pairs = [(original.labels[before], edited.labels[after]) for before, after in zip(old, new, strict=True)]
    return Difference(
        labels=[after if before == after else f"{before}→{after}" for before, after in pairs],
        positions=[edited.positions[index] for index in new],
        values=edited.values[np.ix_(new, new)] - original.values[np.ix_(old, old)],
        boundary=None if edited.boundary is None else int(np.searchsorted(new, edited.boundary)),
        removed=np.delete(original.labels, old).tolist(),
        added=np.delete(edited.labels, new).tolist(),
    )
