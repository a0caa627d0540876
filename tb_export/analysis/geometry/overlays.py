"""What the map draws on its points: colours by a column, and arrows between translations."""

import contextlib
from typing import Any

import numpy as np

from tb_export.analysis.geometry.phrases import codes_with_phrases
from tb_export.analysis.geometry.translations import Sentences
from tb_export.analysis.vectors.pooling import means_or_nan
from tb_export.base.arrays import Flags, Floats
from tb_export.base.sampling import even_pick
from tb_export.schema.columns import Role, has_role
from tb_export.store.reader import Store

_LEGEND = 12
_MOST_ARROWS = 300


def token_colours(store: Store, column: str) -> dict[str, Any]:
    """Each token's value: a number, or its rank among the column's values, of which the commonest are named."""
    code, values = codes_with_phrases(store, column)
    if len(values) <= _LEGEND:  # in the corpus's order, so that a language has one colour in every model's map
        return {"ranks": code.astype(np.int64), "names": values, "count": len(values)}
    if not has_role(column, Role.IDENTIFIER):
        with contextlib.suppress(ValueError):  # they are not all numbers
            numbers = np.array([value or "nan" for value in values], np.float32)
            if not np.isinf(numbers).any():
                return {"numbers": numbers[code], "low": np.nanmin(numbers), "high": np.nanmax(numbers)}
    order = np.argsort(-np.bincount(code), kind="stable")
    return {"ranks": np.argsort(order)[code], "names": [values[rank] for rank in order[:_LEGEND]], "count": len(values)}


def translation_arrows(store: Store, places: Floats, shown: Flags) -> dict[str, Any]:
    """From the centre of each sentence in the first language to the centre of each of its translations."""
    sentences = Sentences.of(store)
    directions = sentences.directions()
    source = directions[0][0]
    pairs = np.hstack([sentences.pairs(*pair) for pair in directions if pair[0] == source])
    placed = ~np.isnan(places[sentences.index, 0]) & shown[sentences.index]
    centres = means_or_nan(places, sentences.index[placed], sentences.of_token[placed], len(sentences.group))
    drawn = np.flatnonzero(~np.isnan(centres[pairs]).any((0, 2)))
    ends = centres[pairs[:, even_pick(drawn, _MOST_ARROWS)].T]
    return {"ends": ends, "total": len(drawn), "source": sentences.languages[source]}
