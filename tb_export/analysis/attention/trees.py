"""A treebank's words and gold arcs, for many rows at once."""

from dataclasses import dataclass

import numpy as np

from tb_export.analysis.attention.axes import label_firsts
from tb_export.analysis.columns import column_codes
from tb_export.base.arrays import Ints, members, offsets_of, positions_in
from tb_export.store.reader import Store


@dataclass(frozen=True)
class Trees:
    """Words are merged as in the attention panel, and counted from 0 in each row without its special tokens."""

    token_offsets: Ints  # (row + 1,): into `word`
    word: Ints  # (token,): -1 if it is special
    arc_offsets: Ints  # (row + 1,): into the rest
    arcs: Ints  # (arc, dependent or head): words
    reach: Ints  # (arc,): how many words after the dependent its head stands
    relation: Ints  # (arc,): into `relations`
    relations: list[str]


def read_trees(store: Store, rows: Ints) -> Trees:
    """The root has no arc, and nor has a word whose head lies in another part of a long row."""
    tokens = members(store.token_offsets, rows)
    lengths = np.diff(store.token_offsets)[rows]
    offsets = offsets_of(lengths)
    table = store.tokens.select(["row", "special", "word_index"]).take(tokens)
    special = table["special"].to_numpy()
    first = label_firsts(table) & ~special
    before = offsets_of(first)[offsets[:-1]]
    word = np.where(special, -1, np.cumsum(first) - 1 - np.repeat(before, lengths))
    row = np.repeat(np.arange(len(rows)), lengths)[first]
    firsts = tokens[first]

    names: dict[str, int] = {}
    (own, ids), (dependent, heads) = (_fields(store, column, firsts, names) for column in ("word_id", "head"))
    known, wanted = row[own] * len(names) + ids, row[dependent] * len(names) + heads
    order = np.argsort(known, kind="stable")
    # A last entry, which nothing equals, stands for every head that is not there.
    place = np.append(order, len(known))[np.searchsorted(known[order], wanted)]
    head = np.append(own, -1)[place]
    real = (np.append(known, -1)[place] == wanted) & (head != dependent)

    relations: dict[str, int] = {}
    relation = _fields(store, "deprel", firsts, relations, np.bincount(dependent, minlength=len(firsts)))[1]
    arcs = np.stack([dependent[real], head[real]], 1)
    number = table["word_index"].to_numpy()[first][arcs]
    arc_offsets = offsets_of(np.bincount(row[arcs[:, 0]], minlength=len(rows)))
    reach = number[:, 1] - number[:, 0]
    return Trees(offsets, word, arc_offsets, word[first][arcs], reach, relation[real], list(relations))


def _fields(
    store: Store, column: str, tokens: Ints, names: dict[str, int], counts: Ints | None = None
) -> tuple[Ints, Ints]:
    """Each field's place in `tokens`, and its number in `names`, which grows. `counts` fixes how many a token has.

    A contraction such as French "du" is one word here, with its words' fields joined by "+".
    """
    index, values = column_codes(store, column)
    parts = [[names.setdefault(part, len(names)) for part in value.split("+")] for value in values]
    sizes = np.array(list(map(len, parts)))
    index = index[tokens]
    if counts is None:
        counts = np.where(list(map(bool, values)), sizes, 0)[index]
    owner = np.repeat(np.arange(len(tokens)), counts)
    place = offsets_of(sizes)[index[owner]] + np.minimum(positions_in(counts), sizes[index[owner]] - 1)
    return owner, np.concatenate(parts)[place]
