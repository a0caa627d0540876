"""Divide a probe's examples, so that no sentence, copy of it or translation of it is on both sides."""

from dataclasses import dataclass

import numpy as np
import scipy.sparse

from tb_export.analysis.columns import column_codes
from tb_export.analysis.probing.examples import Examples
from tb_export.base.arrays import Flags, Ints
from tb_export.base.sampling import sentence_groups
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.probe import ProbeOptions
from tb_export.store.reader import Store


@dataclass(frozen=True)
class Split:
    train: Ints  # examples
    test: Ints
    sentence: Ints  # (row,): the group of rows that stay together
    notes: list[str]


def split_examples(store: Store, examples: Examples, options: ProbeOptions) -> Split:
    sentence = _sentences(store)
    group = sentence[examples.row]
    random = np.random.default_rng(options.seed)
    may_train, may_test = (_in_language(store, lang)[examples.row] for lang in (options.train_lang, options.test_lang))
    sizes = np.bincount(group[may_train | may_test], minlength=sentence.max() + 1)
    drawn = random.permutation(np.flatnonzero(sizes))
    notes = []
    if sizes.sum() > options.max_examples:
        drawn = drawn[: max(2, np.searchsorted(np.cumsum(sizes[drawn]), options.max_examples, "right"))]
        notes.append(f"A sample of the {sizes.sum():,} {examples.unit}s is used; --max-examples sets its size.")
    # Neighbouring sentences share a document and so its words, but files are often sorted by a label of the rows.
    ordered = options.split == "ordered" if options.split else examples.unit != "row"
    if ordered:
        drawn = np.sort(drawn)

    # Sentences that could serve either side are divided. Across languages, the others have only one use.
    trainable, testable = np.isin(drawn, group[may_train]), np.isin(drawn, group[may_test])
    either = drawn[trainable & testable]
    language = column_codes(store, "lang")[0][np.unique(sentence, return_index=True)[1]][either]
    strata = [either[language == code] for code in np.unique(language)] if ordered else [either]
    tested = np.concatenate([*(_last(some, options.test_share) for some in strata), drawn[testable & ~trainable]])
    train = np.flatnonzero(may_train & np.isin(group, np.setdiff1d(drawn, tested)))
    test = np.flatnonzero(may_test & np.isin(group, tested))
    if not len(train) or not len(test):
        raise NotApplicableError(
            "A probe needs labelled sentences to train on and others to test on, and rows that share a sentence_id "
            "count as one. Export more sentences."
        )
    if len(np.unique(examples.label[train])) < 2:
        raise NotApplicableError(
            f"Every training {examples.unit} has the label {examples.names[examples.label[train[0]]]!r}, so there is "
            "nothing to learn. Choose another --target, --train-lang or --split."
        )
    if unseen := np.sum(~np.isin(examples.label[test], examples.label[train])):
        notes.append(f"A label that training never saw counts as wrong, in {counted(unseen, f'test {examples.unit}')}.")
    return Split(train, test, sentence, notes)


def _last(sentences: Ints, share: float) -> Ints:
    """At least one, as long as one remains."""
    return sentences[max(1, len(sentences) - max(1, round(share * len(sentences)))) :]


def _sentences(store: Store) -> Ints:
    """A number for each row, in corpus order, shared by rows with one id, one corpus row or the same tokens."""
    from scipy.sparse.csgraph import connected_components

    ids = sentence_groups(store.rows)
    first_part = np.searchsorted(store.corpus_rows, store.corpus_rows)
    ends = np.tile(ids, 2), ids[np.append(store.first_identical_row, first_part)]
    links = scipy.sparse.coo_array((np.ones(2 * len(ids)), ends), (ids.max() + 1,) * 2)
    groups: Ints = connected_components(links, directed=False)[1][ids]
    return groups


def _in_language(store: Store, lang: str | None) -> Flags:
    codes, names = column_codes(store, "lang")
    if lang is not None and lang not in names:
        raise RunError(f"This run has no rows of language {lang!r}. Its languages are {', '.join(names)}.")
    chosen: Flags = np.array([lang in (None, name) for name in names])[codes]
    return chosen
