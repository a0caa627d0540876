"""How well each head finds each dependency relation (Clark et al. 2019).

A head predicts the word that it attends to most, leaving out the word itself and special tokens.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from tb_export.analysis.attention.maps import RowAttention, widened
from tb_export.analysis.attention.switches import Switches
from tb_export.analysis.columns import column_codes
from tb_export.analysis.tables import make_table
from tb_export.analysis.vectors.pooling import group_sums
from tb_export.analysis.vectors.reading import blocks
from tb_export.base.arrays import Floats, Ints, members, offsets_of, positions_in
from tb_export.base.threads import in_parallel
from tb_export.errors import NotApplicableError, RunError
from tb_export.schema.words import label_firsts
from tb_export.store.cache import Arrays
from tb_export.store.reader import Store

DIRECTIONS = ("dependent_to_head", "head_to_dependent")
EVERY_RELATION = "all"

# Cells of attention that a core takes through all the steps at a time, and that it is handed at a time.
_CELLS = 2**19
_SHARE = 2**23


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


def syntax_table(store: Store, relation: str | None = None, top: int | None = 1) -> pa.Table:
    """The commonest relation first, and within a relation and a direction the best head first."""
    rows = _scored_rows(store)
    if top is not None and top < 1:
        raise RunError(f"top is {top}. Give 1 or more, or None for every head.")
    counts = _counts(store, relation)
    ranked = np.argsort(-counts["hits"], axis=-1, kind="stable")[..., :top]
    kind, direction, rank = np.indices(ranked.shape).reshape(3, -1)
    head = ranked.ravel()
    arcs = counts["arcs"][kind]
    block, number = np.divmod(head, store.manifest.model.heads)
    table = make_table(
        {
            "relation": counts["relations"][kind].tolist(),
            "direction": np.array(DIRECTIONS)[direction].tolist(),
            "arcs": arcs,
            "rank": rank + 1,
            "layer": (block + 1).astype(str).tolist(),
            "head": number + 1,
            "accuracy": counts["hits"][kind, direction, head] / arcs,
            "offset": counts["offset"][kind] * (1 - 2 * direction),
            "offset_accuracy": counts["offset_hits"][kind] / arcs,
            "rows": pa.repeat(f"{len(rows)} of {store.manifest.rows}", len(head)),
        }
    )
    return table if relation is None else table.filter(pc.equal(table["relation"], relation))


def rows_with(store: Store, relation: str) -> Ints:
    """The scored rows that have an arc of this relation."""
    counts = _counts(store, relation)
    rows: Ints = _scored_rows(store)[counts["occurs"][counts["relations"].tolist().index(relation)]]
    return rows


def _counts(store: Store, relation: str | None) -> Arrays:
    counts = store.cache.get("syntax-counts", (), lambda: _count(store, _scored_rows(store)))
    names = counts["relations"].tolist()
    if relation is not None and relation not in names:
        raise RunError(f"This run has no relation {relation!r}. Its relations are {', '.join(names)}.")
    return counts


def coverage(store: Store) -> str:
    """Which rows the scores come from, and which arcs are out of the model's reach."""
    scored = _sample_text(len(_scored_rows(store)), store.manifest.rows)
    if RowAttention(store, int(rows_with(store, EVERY_RELATION)[0]), Switches()).causal:
        return f"{scored} This model cannot attend to later words, so such arcs are found only in the other direction."
    return scored


def _sample_text(scored: int, total: int) -> str:
    if scored == total:
        return f"Scored on all {total:,} rows." if total > 1 else "Scored on the run's one row."
    return (
        f"Scored on a sample: the {scored:,} of {total:,} rows whose attention maps were kept. "
        "Export with a larger --attention-budget to score them all."
    )


def arcs_table(
    store: Store, row: int, layer: int | str, head: int, direction: str
) -> tuple[list[str], Floats, pa.Table]:
    """A row's words, one head's (query, key) attention among them, and each gold arc with the head's prediction."""
    _scored_rows(store)
    if direction not in DIRECTIONS:
        raise RunError(f"There is no direction {direction!r}. Choose from {', '.join(DIRECTIONS)}.")
    drawn = RowAttention(store, row, Switches(words=True)).map(layer, head)
    trees = read_trees(store, np.array([row]))
    maps = store.attention(row)[store.attention_layer(layer), head - 1]
    shown = np.flatnonzero(trees.word[drawn.positions] >= 0)
    values = drawn.values[np.ix_(shown, shown)]
    query, key = trees.arcs.T if direction == DIRECTIONS[0] else trees.arcs.T[::-1]
    predicted = _predict(maps[None, None], trees.word[None])[0, query, 0]
    columns = {"query": query, "key": key, "predicted": predicted, "found": predicted == key}
    relations = pa.array(trees.relations, pa.string()).take(trees.relation)
    table = make_table({"relation": relations, **columns, "attention": values[query, key]})
    return [drawn.labels[word] for word in shown], values, table


def _scored_rows(store: Store) -> Ints:
    if not {"word_id", "head", "deprel"} <= set(store.tokens.column_names):
        raise NotApplicableError(
            "Syntax needs gold dependency trees. Export a CoNLL-U corpus: tb-export --model MODEL treebank.conllu"
        )
    rows = np.flatnonzero(store.attention_offsets >= 0)
    if not len(rows):
        raise NotApplicableError("Syntax needs attention maps. Export again with a larger --attention-budget.")
    return rows


def _predict(maps: NDArray[np.float16], word: Ints) -> Ints:
    """(row, query, head): the other word that each attends to most, from the pieces' (row, head, query, key) maps."""
    rows, heads, length, _ = maps.shape
    words = np.arange(max(1, word.max() + 1))
    pieces = (word[:, :, None] == words).astype(np.float32)  # (row, piece, word)
    step = max(1, _CELLS // maps[:, 0].size)
    parts = []
    places_left = (len(words) - words).astype(np.min_scalar_type(len(words)))[:, None, None]
    for first in range(0, heads, step):
        queries = pieces.mT[:, None] @ widened(maps[:, first : first + step])  # a sum ranks keys as the mean does
        totals = (pieces.mT @ queries.reshape(rows, -1, length).mT).reshape(rows, len(words), -1, len(words))
        totals[:, words, :, words] = -1  # (row, key, head, query)
        # The first largest key. This is several times quicker than argmax along so short an axis.
        parts.append(len(words) - ((totals == totals.max(1, keepdims=True)) * places_left).max(1))
    return np.concatenate(parts, 1, dtype=np.int32).mT


def _hits(store: Store, rows: Ints, trees: Trees, places: Ints) -> Floats:
    """(relation, direction, head) over the rows at these places, which are equally long."""
    maps = [store.attention(row) for row in rows[places].tolist()]
    word = trees.word[members(trees.token_offsets, places)].reshape(len(places), -1)
    length = maps[0].shape[-1]
    arcs = members(trees.arc_offsets, places)
    step = max(1, _CELLS // maps[0].size)
    batches = (slice(first, first + step) for first in range(0, len(places), step))
    predicted = np.empty((len(places), length, maps[0].size // length**2), np.int32)
    for some in batches:
        found = _predict(np.stack(maps[some]).reshape(len(word[some]), -1, length, length), word[some])
        predicted[some, : found.shape[1]] = found
    owner = np.repeat(np.arange(len(places)), np.diff(trees.arc_offsets)[places])
    ends = trees.arcs[arcs]
    right = (predicted[owner[:, None], ends] == ends[:, ::-1, None]).reshape(len(arcs), 2 * predicted.shape[2])
    sums = group_sums(right.astype(np.float32), np.arange(len(arcs)), trees.relation[arcs], len(trees.relations))
    return sums.reshape(len(sums), 2, -1).astype(np.float64)


def _count(store: Store, rows: Ints) -> Arrays:
    trees = read_trees(store, rows)
    if not len(trees.arcs):
        raise NotApplicableError(
            "Syntax needs gold dependency trees, and this corpus leaves HEAD blank. Export a parsed CoNLL-U corpus."
        )
    lengths = np.diff(trees.token_offsets)
    heads = store.manifest.attention_layers * store.manifest.model.heads
    shares = [
        share
        for length in np.unique(lengths).tolist()
        for share in blocks(np.flatnonzero(lengths == length), max(1, _SHARE // (heads * length**2)))
    ]
    hits = np.sum(in_parallel(partial(_hits, store, rows, trees), shares), 0).astype(np.int64)

    nearest = trees.reach.min()
    span = np.ptp(trees.reach) + 1
    offsets = np.bincount(trees.relation * span + trees.reach - nearest, minlength=len(hits) * span).reshape(-1, span)
    order = np.lexsort((trees.relations, -offsets.sum(1)))[: np.count_nonzero(offsets.any(1))]
    hits, offsets = (np.concatenate([counts.sum(0, keepdims=True), counts[order]]) for counts in (hits, offsets))
    occurs = np.zeros((len(trees.relations), len(rows)), bool)
    occurs[trees.relation, np.repeat(np.arange(len(rows)), np.diff(trees.arc_offsets))] = True
    return {
        "occurs": np.vstack([occurs.any(0), occurs[order]]),  # (relation, row)
        "relations": np.array([EVERY_RELATION, *np.array(trees.relations)[order]]),
        "arcs": offsets.sum(1),
        "hits": hits,  # (relation, direction, head)
        "offset": offsets.argmax(1) + nearest,
        "offset_hits": offsets.max(1),
    }
