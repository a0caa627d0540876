"""How well each head finds each dependency relation (Clark et al. 2019).

A head predicts the word that it attends to most, leaving out the word itself and special tokens.
"""

from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from tb_export.analysis.attention import RowAttention, Switches
from tb_export.analysis.tables import make_table
from tb_export.arrays import Flags, Floats, Ints
from tb_export.cores import in_parallel
from tb_export.errors import NotApplicableError, RunError
from tb_export.store.cache import Arrays
from tb_export.store.reader import Store

DIRECTIONS = ("dependent_to_head", "head_to_dependent")
EVERY_RELATION = "all"

_WORDS = Switches(words=True)


@dataclass(frozen=True)
class Tree:
    """One row's words, as `RowAttention` merges them, and the gold arcs between them."""

    is_word: Flags  # (word,): not special
    number: Ints  # (word,): its place in the sentence
    arcs: Ints  # (arc, dependent or head)
    relations: list[str]  # (arc,)

    def predict(self, maps: Floats) -> Ints:
        """(..., query): the key that each query attends to most."""
        allowed = self.is_word & ~np.eye(len(self.is_word), dtype=bool)
        keys: Ints = np.where(allowed, maps, -1).argmax(-1)
        return keys


def read_tree(attention: RowAttention) -> Tree:
    """The root has no arc, and nor has a word whose head lies in another part of a long row."""
    words = attention.store.row_tokens(attention.row).take(attention.positions)
    ids, heads, relations = (words[name].to_pylist() for name in ("word_id", "head", "deprel"))
    # A contraction such as French "du" is one word here, with its words' fields joined by "+".
    place = {one: word for word, joined in enumerate(ids) if joined for one in joined.split("+")}
    found = [
        (word, place[head], relation)
        for word, joined in enumerate(heads)
        if joined
        for head, relation in zip(joined.split("+"), relations[word].split("+"), strict=False)
        if place.get(head, word) != word
    ]
    arcs = np.array([arc[:2] for arc in found], np.int64).reshape(-1, 2)
    return Tree(~words["special"].to_numpy(), words["word_index"].to_numpy(), arcs, [arc[2] for arc in found])


def syntax_table(store: Store, relation: str | None = None, top: int | None = 1) -> pa.Table:
    """The commonest relation first, and within a relation and a direction the best head first."""
    rows = _scored_rows(store)
    if top is not None and top < 1:
        raise RunError(f"top is {top}. Give 1 or more, or None for every head.")
    counts = store.cache.get("syntax", (), lambda: _count(store, rows))
    names = counts["relations"].tolist()
    if relation is not None and relation not in names:
        raise RunError(f"This run has no relation {relation!r}. Its relations are {', '.join(names)}.")
    ranked = np.argsort(-counts["hits"], axis=-1, kind="stable")[..., :top]
    kind, direction, rank = np.indices(ranked.shape).reshape(3, -1)
    head, arcs = ranked.ravel(), counts["arcs"][kind]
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


def coverage(store: Store) -> str:
    """Which rows the scores come from."""
    scored, total = len(_scored_rows(store)), store.manifest.rows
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
    attention = RowAttention(store, row, _WORDS)
    tree, values = read_tree(attention), attention.map(layer, head).values
    query, key = tree.arcs.T[:: 1 - 2 * DIRECTIONS.index(direction)]
    predicted = tree.predict(values)[query]
    shown, place = np.flatnonzero(tree.is_word), np.cumsum(tree.is_word) - 1
    columns = {"query": place[query], "key": place[key], "predicted": place[predicted], "found": predicted == key}
    table = make_table({"relation": pa.array(tree.relations, pa.string()), **columns, "attention": values[query, key]})
    return [attention.labels[word] for word in shown], values[np.ix_(shown, shown)], table


def _scored_rows(store: Store) -> Ints:
    if not {"word_id", "head", "deprel"} <= set(store.tokens.column_names):
        raise NotApplicableError(
            "Syntax needs gold dependency trees. Export a CoNLL-U corpus: tb-export --model MODEL treebank.conllu"
        )
    rows = np.flatnonzero(store.attention_offsets >= 0)
    if not len(rows):
        raise NotApplicableError("Syntax needs attention maps. Export again with a larger --attention-budget.")
    return rows


def _count(store: Store, rows: Ints) -> Arrays:
    blocks = list(range(store.manifest.attention_layers))

    def score(row: int) -> tuple[list[str], Ints, Flags]:
        attention = RowAttention(store, row, _WORDS)
        tree = read_tree(attention)
        predicted = np.concatenate([tree.predict(maps) for maps in attention.layers(blocks)]).T  # (query, head)
        offsets = tree.number[tree.arcs[:, 1]] - tree.number[tree.arcs[:, 0]]
        return tree.relations, offsets, predicted[tree.arcs] == tree.arcs[:, ::-1, None]  # (arc, direction, head)

    relations, offsets, hits = (np.concatenate(part) for part in zip(*in_parallel(score, rows.tolist()), strict=True))
    if not len(relations):
        raise NotApplicableError(
            "Syntax needs gold dependency trees, and this corpus leaves HEAD blank. Export a parsed CoNLL-U corpus."
        )
    names, sizes = np.unique(relations, return_counts=True)
    names = names[np.argsort(-sizes, kind="stable")]
    members = [np.ones(len(relations), bool), *(relations == name for name in names)]
    tallies = [np.unique(offsets[chosen], return_counts=True) for chosen in members]
    return {
        "relations": np.array([EVERY_RELATION, *names]),
        "arcs": np.array([chosen.sum() for chosen in members]),
        "hits": np.stack([hits[chosen].sum(0) for chosen in members]),  # (relation, direction, head)
        "offset": np.array([values[times.argmax()] for values, times in tallies]),
        "offset_hits": np.array([times.max() for _, times in tallies]),
    }
