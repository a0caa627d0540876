"""A phrase for each token: from the corpus's tree, else from its tags, else from punctuation."""

import numpy as np

from tb_export.analysis.columns import column_codes, token_codes
from tb_export.base.arrays import Flags, Ints, group_starts
from tb_export.schema.kinds import Kind
from tb_export.schema.words import word_firsts
from tb_export.store.reader import Store

PHRASE = "phrase"

# Dependents that belong to their head's phrase: "in the old house", "has not been seen".
_JOIN_THEIR_HEAD = {"advmod", "amod", "aux", "case", "clf", "compound", "cop", "det", "fixed", "flat", "goeswith"}
_JOIN_THEIR_HEAD |= {"mark", "nmod:poss", "nummod"}


def phrase_source(store: Store) -> str:
    names = store.tokens.column_names
    if {"word_id", "head", "deprel"} <= {*names} and any(head.isdigit() for head in column_codes(store, "head")[1]):
        return "the corpus's dependency tree"
    return "the corpus's tags" if _span_column(store) else "punctuation"


def _span_column(store: Store) -> str | None:
    """The column of tags that mark spans, if there is one."""
    present = (name for name in ("tag", "ner_tags") if name in store.tokens.column_names)
    return next((name for name in present if any(tag.startswith("B-") for tag in column_codes(store, name)[1])), None)


def codes_with_phrases(store: Store, name: str) -> tuple[Ints, list[str]]:
    """Like `token_codes`, but it also knows the column `phrase`, unless the corpus has its own."""
    if name != PHRASE or PHRASE in (*store.rows.column_names, *store.tokens.column_names):
        return token_codes(store, name)
    phrases = (
        np.unique(_from_tree(store), return_inverse=True)[1] if "tree" in phrase_source(store) else _from_breaks(store)
    )
    return phrases, [str(number) for number in range(phrases.max() + 1)]


def _from_tree(store: Store) -> Ints:
    """The first token of the word that heads each token's phrase."""

    def numbers(name: str) -> Ints:
        index, values = column_codes(store, name)
        return np.array([int(value) if value.isdecimal() else -1 for value in values])[index]

    word, head = numbers("word_id"), numbers("head")
    index, relations = column_codes(store, "deprel")
    joins = np.array([name in _JOIN_THEIR_HEAD or name.split(":")[0] in _JOIN_THEIR_HEAD for name in relations])[index]
    row = store.token_rows.astype(np.int64) * (max(word.max(), head.max()) + 2)
    keys, first = np.unique(row + word, return_index=True)
    place = np.searchsorted(keys, row + head).clip(max=len(keys) - 1)
    parent: Ints = np.where(joins & (keys[place] == row + head), first[place], first[np.searchsorted(keys, row + word)])
    for _ in range(6):  # each round doubles the reach
        parent = parent[parent]
    return parent


def _from_breaks(store: Store) -> Ints:
    """A phrase ends with its punctuation, and with tags also where a tagged span starts or ends."""
    kind = store.tokens["kind"].to_numpy()
    new: Flags = (np.roll(kind, 1) != Kind.WORD) & (kind != Kind.PUNCTUATION) | (kind >= Kind.CLASS)
    new |= np.roll(kind, 1) >= Kind.CLASS
    new |= group_starts(store.tokens["segment"].to_numpy())
    if column := _span_column(store):
        index, tags = column_codes(store, column)
        begins, outside = (
            np.array([tag[:2] in starts for tag in tags])[index] for starts in (("B-", "S-", "U-"), ("O", ""))
        )
        new = (new & outside) | (begins & word_firsts(store.tokens)) | (outside != np.roll(outside, 1))
    new[store.token_offsets[:-1]] = True
    return np.cumsum(new) - 1
