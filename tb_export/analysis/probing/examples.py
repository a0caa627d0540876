"""What a probe learns from: a run's words or rows, each with its tokens and its label, in two sets."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np
import scipy.sparse

from tb_export.analysis.columns import column_codes, column_names, token_codes
from tb_export.analysis.tags import Scheme
from tb_export.base.arrays import Flags, Ints, group_starts, offsets_at
from tb_export.base.sampling import sentence_groups
from tb_export.base.threads import in_parallel
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.probe import SEGMENTATION, ProbeOptions
from tb_export.schema.columns import Role
from tb_export.schema.words import in_words, word_firsts
from tb_export.store.reader import Store

MOST_LABELS = 300


@dataclass(frozen=True)
class Examples:
    """In corpus order. An example's vector is the mean of its tokens' vectors."""

    unit: str  # word, row or token
    tokens: Ints  # the examples' tokens, end to end
    offsets: Ints  # (example + 1,): into `tokens`
    row: Ints  # (example,)
    label: Ints  # (example,): into `names`
    names: list[str]
    types: Ints | None  # (example,): its word type; rows have none
    scheme: Scheme | None = None
    notes: list[str] = field(default_factory=list)
    # Where gold spans may end inside an example: each example's (start, end), and each gold span's (start, end, row).
    extents: Ints | None = None
    gold: Ints | None = None


def probe_columns(store: Store) -> list[str]:
    """The columns worth offering: the corpus's own, with a number of values that a probe can take."""

    def suits(name: str) -> bool:
        table = store.rows if name in store.rows.column_names else store.tokens
        return 1 < len(set(column_codes(store, name)[1]) - {""}) <= min(MOST_LABELS, len(table) // 2)

    names = column_names(store, Role.PROBE)
    return list(compress(names, in_parallel(suits, names)))


def column_examples(store: Store, target: str) -> Examples:
    """Rows for a column of the rows, and words for a column of the tokens. Blank labels are left out."""
    if target not in (*store.rows.column_names, *store.tokens.column_names):
        choices = ", ".join([*probe_columns(store), SEGMENTATION])
        problem = f"This run has no column {target!r}."
        raise RunError(f"{problem} Choose a --target from {choices}.", in_tab=problem)
    codes, values = token_codes(store, target)
    of_rows = target in store.rows.column_names
    unit = "row" if of_rows else "word"
    usable = (
        store.ordinary if of_rows else ~store.tokens["special"].to_numpy() & in_words(store.tokens) & ~store.left_out
    )
    tokens = np.flatnonzero(usable & np.array([bool(value.strip()) for value in values])[codes])
    kept = store.tokens.select(["row", "word_index"]).take(tokens)
    first = group_starts(kept["row"].to_numpy()) if of_rows else word_firsts(kept)
    heads = tokens[first]
    used, label = np.unique(codes[heads], return_inverse=True)
    names = [values[code] for code in used]
    row = store.token_rows[heads]
    if not 1 < len(names) <= min(MOST_LABELS, len(heads) // 2):
        problem = (
            f"The column {target!r} has {counted(len(names), 'value')} in {counted(len(heads), unit)}. A "
            f"probe needs from 2 to {MOST_LABELS} classes that recur."
        )
        raise NotApplicableError(
            f"{problem} Choose another --target, or export more rows.",
            in_tab=f"{problem} Choose another “Target” in the sidebar, or export more rows.",
        )

    notes = []
    if massive := np.sum(store.massive & store.left_out):
        notes.append(f"Left out: {counted(massive, 'massive token')}, and any {unit} that has no other.")
    if scheme := None if of_rows else Scheme.of(names):
        written = scheme.read(names)[label]
        label = scheme.repair(written, group_starts(row)).astype(np.int64)
        names = scheme.tags
        if changed := np.sum(label != written):
            notes.append(f"Spans were made whole by mending {counted(changed, 'tag')}, such as an I that begins one.")
    else:
        label = np.argsort(np.argsort(names))[label]
        names = sorted(names)
    types = None if of_rows else column_codes(store, "word")[0][heads]
    return Examples(unit, tokens, offsets_at(first), row, label, names, types, scheme, notes)


@dataclass(frozen=True)
class Split:
    train: Ints  # examples
    test: Ints
    sentence: Ints  # (row,): the group of rows that stay together
    notes: list[str]


def split_examples(store: Store, examples: Examples, options: ProbeOptions) -> Split:
    """Divide the examples, so that no sentence, copy of it or translation of it is on both sides."""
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
        label = examples.names[examples.label[train[0]]]
        problem = f"Every training {examples.unit} has the label {label!r}, so there is nothing to learn."
        raise NotApplicableError(
            f"{problem} Choose another --target, --train-lang or --split.",
            in_tab=f"{problem} Choose another “Target” in the sidebar, or another language to train on.",
        )
    if unseen := np.sum(~np.isin(examples.label[test], examples.label[train])):
        notes.append(f"A label that training never saw counts as wrong, in {counted(unseen, f'test {examples.unit}')}.")
    return Split(train, test, sentence, notes)


def _last(sentences: Ints, share: float) -> Ints:
    """At least one, as long as one remains."""
    return sentences[max(1, len(sentences) - max(1, round(share * len(sentences)))) :]


def _sentences(store: Store) -> Ints:
    """A number for each row, in corpus order, shared by rows with one id, one corpus row or the same tokens."""
    ids = sentence_groups(store.rows)
    first_part = np.searchsorted(store.corpus_rows, store.corpus_rows)
    ends = np.tile(ids, 2), ids[np.append(store.first_identical_row, first_part)]
    links = scipy.sparse.coo_array((np.ones(2 * len(ids)), ends), (ids.max() + 1,) * 2)
    return np.asarray(scipy.sparse.csgraph.connected_components(links, directed=False)[1][ids])


def _in_language(store: Store, lang: str | None) -> Flags:
    codes, names = column_codes(store, "lang")
    if lang is not None and lang not in names:
        raise RunError(f"This run has no rows of language {lang!r}. Its languages are {', '.join(names)}.")
    return np.array([lang in (None, name) for name in names])[codes]
