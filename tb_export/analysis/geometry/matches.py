"""The tokens that the map's search box finds."""

import functools
import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.columns import column_codes
from tb_export.analysis.contexts import context_table, in_context
from tb_export.base.arrays import Flags, Ints, group_starts, members, offsets_of
from tb_export.errors import RunError
from tb_export.store.reader import Store

_LONGEST_SEARCH = 1000


@dataclass(frozen=True)
class Matches:
    found: Flags
    continues: Flags  # whether a token is in the same match as the token before it

    def listed(self, store: Store, chosen: Flags, most: int) -> list[dict[str, Any]]:
        """The first matches among the chosen tokens, each in its context, with the position of its `last` token."""
        continues = np.append(self.continues & chosen & np.roll(chosen, 1), False)
        first = np.flatnonzero(chosen & ~continues[:-1])[:most]
        last = np.flatnonzero(chosen & ~continues[1:])[:most]
        entries: list[dict[str, Any]] = context_table(store, first).to_pylist()
        ends = store.tokens.select(["segment", "start", "end", "position"])
        for entry, head, tail in zip(entries, ends.take(first).to_pylist(), ends.take(last).to_pylist(), strict=True):
            entry["last"] = tail["position"]
            if tail["position"] > head["position"]:
                text = store.rows["text_pair" if head["segment"] else "text"][entry["row"]].as_py()
                entry["before"], entry["text"], entry["after"] = in_context(text, head["start"], tail["end"])
        return entries


@functools.lru_cache(2)
def find_matches(store: Store, text: str) -> Matches:
    """In any case: the tokens under the text wherever a row has it, and those whose label or word contains it."""
    if len(text) > _LONGEST_SEARCH:
        raise RunError(f"Search for at most {_LONGEST_SEARCH:,} characters.")
    text = text.strip()
    found, in_word = (_containing(store, column, text) for column in ("token", "word"))
    found |= in_word
    word_starts = group_starts(store.token_rows, *(store.tokens[name].to_numpy() for name in ("segment", "word_index")))
    continues = in_word & ~word_starts & ~store.tokens["special"].to_numpy()
    if len(text) == 1:  # it cannot span words, and is in nearly every row
        return Matches(found, continues)
    for segment, column in enumerate(("text", "text_pair")):
        index, first, last = _under_occurrences(store, segment, store.rows[column], text)
        found[index] = True
        continues[index[1:]] |= first[1:] <= last[:-1]
    return Matches(found, continues)


def _containing(store: Store, column: str, text: str) -> Flags:
    index, values = column_codes(store, column)
    contains: Flags = np.array([text.casefold() in value.casefold() for value in values])[index]
    return contains


def _under_occurrences(store: Store, segment: int, texts: pa.ChunkedArray, text: str) -> tuple[Ints, Ints, Ints]:
    """The tokens that overlap an occurrence of the text, and the numbers of the first and last one that each does."""
    rows = np.flatnonzero(pc.match_substring(texts, text, ignore_case=True).fill_null(False).to_numpy())
    holding = texts.take(rows).to_pylist()
    # One search of the texts laid end to end is quicker than one for each row.
    spans = [match.span() for match in re.finditer(re.escape(text), "\0".join(holding), re.IGNORECASE)]
    starts, ends = np.array(spans, np.int64).reshape(-1, 2).T
    index = members(store.token_offsets, rows)
    shift = np.repeat(offsets_of([len(one) + 1 for one in holding])[:-1], np.diff(store.token_offsets)[rows])
    start, end = (store.tokens[name].to_numpy()[index] + shift for name in ("start", "end"))
    first = np.searchsorted(ends, start, "right")
    last = np.searchsorted(starts, end) - 1
    under = (first <= last) & (store.tokens["segment"].to_numpy()[index] == segment)
    return index[under], first[under], last[under]
