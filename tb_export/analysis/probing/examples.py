"""What a probe learns from: a run's words or rows, each with its tokens and its label."""

from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from tb_export.analysis.columns import column_codes, column_names, token_codes
from tb_export.analysis.probing.tags import Scheme
from tb_export.base.arrays import Ints, group_starts, offsets_at
from tb_export.base.threads import in_parallel
from tb_export.base.wording import counted
from tb_export.errors import NotApplicableError, RunError
from tb_export.options.probe import SEGMENTATION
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
        raise RunError(f"This run has no column {target!r}. Choose a --target from {choices}.")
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
        raise NotApplicableError(
            f"The column {target!r} has {counted(len(names), 'value')} in {counted(len(heads), unit)}. A "
            f"probe needs from 2 to {MOST_LABELS} classes that recur. Choose another --target, or export more rows."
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
