"""Find tokens by their text or their index."""

from collections.abc import Sequence

import numpy as np
import pyarrow.compute as pc

from tb_export.base.arrays import Ints
from tb_export.errors import NotFoundError, RunError
from tb_export.store.reader import Store


def token_indices(store: Store, index: int | Sequence[int] | Ints) -> Ints:
    """Checked, as an array."""
    indices = np.atleast_1d(np.asarray(index))
    if indices.size and (indices.dtype.kind not in "iu" or not 0 <= indices.min() <= indices.max() < len(store.tokens)):
        raise RunError(
            f"Tokens are named by their index, from 0 to {len(store.tokens) - 1:,}. run.find(text) gives it."
        )
    return indices.astype(np.int64)


def row_span(store: Store, row: int, first: int | None = None, last: int | None = None) -> Ints:
    """The tokens at these positions of a row; without any, its ordinary tokens."""
    index: Ints = np.arange(len(store.row_tokens(row))) + store.token_offsets[row]
    if first is None:
        return index[store.ordinary[index]] if store.ordinary[index].any() else index
    last = first if last is None else last
    if not 0 <= first <= last < len(index):
        raise RunError(f"Row {row} has positions 0 to {len(index) - 1}. Choose a token among them.")
    return index[first : last + 1]


def find_text(store: Store, text: str, row: int | None = None) -> Ints:
    """The first token that reads `text`, else the first such word, else the tokens under its first place in a row."""
    if not text:
        if row is None:
            raise RunError("Name a token, a word or a phrase, or give --row for a whole row.")
        return row_span(store, row)
    tokens = store.tokens if row is None else store.row_tokens(row)
    base = 0 if row is None else int(store.token_offsets[row])
    is_word = pc.equal(tokens["word"], text).to_numpy()
    is_token = pc.equal(tokens["token"], text).to_numpy()
    if is_word.any():  # a whole word, before a piece of a longer one that reads the same
        first = tokens.slice(int(is_word.argmax()), 1).to_pylist()[0]
        index = row_span(store, first["row"], first["position"], len(store.row_tokens(first["row"])) - 1)
        same = is_word[index - base] & (store.tokens["word_index"].to_numpy()[index] == first["word_index"])
        return index[np.logical_and.accumulate(same)]
    if is_token.any():
        return np.array([base + is_token.argmax()])
    for segment, column in enumerate(("text", "text_pair")):
        holds = pc.match_substring(store.rows[column], text).fill_null(False).to_numpy()
        for found in np.flatnonzero(holds if row is None else holds & (np.arange(len(holds)) == row)).tolist():
            start = store.rows[column][found].as_py().index(text)
            own = store.row_tokens(found)
            under = (own["start"].to_numpy() < start + len(text)) & (own["end"].to_numpy() > start)
            if (under := under & (own["segment"].to_numpy() == segment)).any():
                return np.flatnonzero(under) + int(store.token_offsets[found])
    place = "this run" if row is None else f"row {row}"
    raise NotFoundError(f"{text!r} is not in {place}. Check its spelling and case.")
