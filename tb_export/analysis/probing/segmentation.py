"""Examples for the question of where words end, from rows whose boundaries the model did not see."""

from itertools import pairwise

import numpy as np
import pyarrow.compute as pc

from tb_export.analysis.probing.examples import Examples
from tb_export.analysis.tags import Scheme
from tb_export.base.arrays import Flags, Ints, group_starts, offsets_at, offsets_of
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError
from tb_export.store.reader import Store
from tb_export.tokens.text import EDGE, SPACE, Text

# Leaving out the rows where the tokenizer and the corpus disagree flatters the probe, so only a few may go.
_MOST_LEFT_OUT = 0.05
_REMEDY = "Export the corpus again with --hide-boundaries."


def has_boundaries(store: Store) -> bool:
    """Whether the corpus marks words in a script that has no spaces."""
    return bool({"segmented", "boundaries_seen"} & set(store.rows.column_names))


def segmentation_examples(store: Store) -> Examples:
    """A token is tagged by whether a word begins at its start and ends at its end.

    Offsets count the characters of the whole run, white space aside, which both spellings of a row have in common.
    """
    if not has_boundaries(store):
        raise NotApplicableError(
            "Segmentation needs Chinese, Japanese or Thai with its words marked: CoNLL-U, BIO, or spaces between the "
            "words. Export such a corpus: tb-export --model MODEL --hide-boundaries corpus.conllu"
        )
    if store.manifest.options["unit"] != "token":
        raise NotApplicableError("Vectors pooled by word give the boundaries away. Export again with --unit token.")
    text = Text.join(store.rows["text"].to_pylist(), [None] * store.manifest.rows)
    place = offsets_of(~np.isin(text.classes, (SPACE, EDGE)))
    row_edges = np.append(place[text.starts[:, 0]], place[-1])
    rows, notes = _fair_rows(store, text.unspaced_rows())

    own = np.flatnonzero((store.tokens["segment"].to_numpy() == 0) & rows[store.token_rows])
    origin = text.starts[store.token_rows[own], 0]
    start, end = (place[origin + store.tokens[name].to_numpy()[own]] for name in ("start", "end"))
    tokens, start, end = own[end > start], start[end > start], end[end > start]
    first = start >= np.append(0, np.maximum.accumulate(end)[:-1])  # the bytes of one character go together
    heads = tokens[first]
    row = store.token_rows[heads]
    begins = start[first]
    # Examples cover their rows, so a character that the tokenizer drops goes with its neighbour.
    begins = np.where(group_starts(row), row_edges[row], begins)
    ends = np.minimum(np.append(begins[1:], place[-1]), row_edges[row + 1])

    if "segmented" in store.rows.column_names:
        edges = _marked_edges(store, text, row_edges, rows)
    else:
        edges = begins[group_starts(store.tokens["word_index"].to_numpy()[heads])]
    edges = np.union1d(edges, row_edges)
    gold = np.stack([edges[:-1], edges[1:], np.searchsorted(row_edges, edges[:-1], "right") - 1], 1)
    inner = edges[:-1][rows[gold[:, 2]]]
    if hidden := np.sum(~np.isin(inner, begins)):
        notes.append(f"{hidden / len(inner):.1%} of the words begin inside a token, where no probe can find them.")

    scheme = Scheme.of("BMES")
    assert scheme is not None
    label = scheme.read("MEBS")[2 * np.isin(begins, edges) + np.isin(ends, edges)]
    types = store.tokens["token_id"].to_numpy()[heads]
    extents = np.stack([begins, ends], 1)
    return Examples("token", tokens, offsets_at(first), row, label, scheme.tags, types, scheme, notes, extents, gold)


def spell(store: Store, rows: Ints, spans: Ints) -> list[str]:
    """These rows with a space between words. `spans` are the words' (start, end), and cover the rows."""
    texts = ["".join(text.split()) for text in store.rows["text"].to_pylist()]
    letters = "".join(texts)
    cuts = np.searchsorted(spans[:, 0], offsets_of([len(text) for text in texts])[rows[1:]])
    return [" ".join(letters[start:end] for start, end in words[:, :2].tolist()) for words in np.split(spans, cuts)]


def _fair_rows(store: Store, unspaced: Flags) -> tuple[Flags, list[str]]:
    rows = unspaced.copy()
    if "segmented" in store.rows.column_names:
        rows &= pc.not_equal(store.rows["segmented"], "").to_numpy()
    seen = np.zeros(len(rows), bool)
    if "boundaries_seen" in store.rows.column_names:
        rows &= store.rows["boundaries_seen"].is_valid().to_numpy()
        seen = rows & store.rows["boundaries_seen"].fill_null(False).to_numpy()
    if not rows.any():
        raise NotApplicableError("No row has words marked in a script without spaces. Export Chinese or Japanese.")
    how_many = f"The word boundaries changed what the model read in {seen.sum():,} of {counted(rows.sum(), 'row')}"
    if seen.sum() > _MOST_LEFT_OUT * rows.sum():
        raise NotApplicableError(f"{how_many}, which gives the answer away. {_REMEDY}")
    return rows & ~seen, [f"{how_many}, and such rows are left out. To use them: {_REMEDY}"] if seen.any() else []


def _marked_edges(store: Store, text: Text, row_edges: Ints, rows: Flags) -> Ints:
    """Where the column `segmented` has its words begin. Each part of a long row holds the whole row's."""
    part = store.rows["part"].to_numpy() if "part" in store.rows.column_names else np.zeros(len(rows), int)
    texts = text.slices(text.starts[:, 0], text.ends[:, 0])
    marked = store.rows["segmented"].to_pylist()
    edges = []
    for low, high in pairwise(offsets_at(part == 0).tolist()):
        if rows[low:high].any():
            words = marked[low].split()
            if "".join(words) != "".join("".join(texts[low:high]).split()):
                raise NotApplicableError(
                    f"In row {low}, the column 'segmented' is not the text with spaces added. Correct the corpus."
                )
            edges.append(row_edges[low] + offsets_of([len(word) for word in words]))
    return np.concatenate(edges)
