"""What each head does over the whole corpus (Clark et al. 2019)."""

import numpy as np
import pyarrow as pa

from tb_export.analysis.tables import make_table, notes
from tb_export.base.arrays import Floats
from tb_export.schema.attention_sums import OTHER_SENTENCE, RELATIONS, SAME_SENTENCE, AttentionSums
from tb_export.schema.kinds import Kind

NEARBY = 3

STATISTICS = {
    "entropy": "How widely attention is spread, in nats. 0 is all on one token.",
    "distance": "How many tokens away attention lands, on average.",
    "distance_without_sinks": (
        "How many tokens away attention lands, on average, with attention to the first token and to special tokens "
        "counted as 0. Heads rest there when they have nothing to do."
    ),
    "self": "The share of attention that a token gives to itself.",
    "previous": "The share of attention that goes to the token before.",
    "next": "The share of attention that goes to the token after.",
    "nearby": f"The share of attention that goes to other tokens at most {NEARBY} positions away.",
    "same_sentence": "In pairs, the share of attention that goes to the text of the token's own sentence.",
    "other_sentence": "In pairs, the share of attention that goes to the text of the other sentence.",
    "first_token": "The share of attention that later tokens give to the first one, which is a decoder's sink.",
    "class_token": "The share of attention that goes to the class token, such as [CLS].",
    "separator": "The share of attention that goes to separators, such as [SEP].",
    "punctuation": "The share of attention that goes to punctuation and symbols.",
    "duplicate": "Where a token has occurred earlier in its row, the share of its attention on those occurrences.",
    "induction": (
        "Where a token has occurred earlier in its row, the share of its attention on the tokens that followed it "
        "there. A decoder uses such heads to continue a sequence. They stand out most on random words said twice."
    ),
}
# Why a statistic is null.
_REASONS = {
    **dict.fromkeys(("same_sentence", "other_sentence"), "the corpus has no pairs"),
    "first_token": "no row has two tokens",
    "class_token": "no row has a class token",
    "separator": "no row has a separator",
    "punctuation": "no row has punctuation",
    **dict.fromkeys(("duplicate", "induction"), "no row repeats a token"),
}
_NOT_STORED = "the run was stored before tb-export measured duplicate and induction, so export it again for them"


def heads_table(sums: AttentionSums) -> pa.Table:
    columns = _statistics(sums)
    reasons = dict.fromkeys(_reasons(columns, sums).values(), True)
    layer, head = np.indices(sums.entropy.shape).reshape(2, -1) + 1
    return make_table({"layer": layer.astype(str).tolist(), "head": head, **columns, "note": notes(len(head), reasons)})


def undefined_statistics(sums: AttentionSums) -> dict[str, str]:
    """For each statistic that is null, why it is, as a clause."""
    return _reasons(_statistics(sums), sums)


def _reasons(columns: dict[str, Floats], sums: AttentionSums) -> dict[str, str]:
    reasons = _REASONS if sums.repeats.size else _REASONS | dict.fromkeys(("duplicate", "induction"), _NOT_STORED)
    return {name: reason for name, reason in reasons.items() if np.isnan(columns[name]).all()}


def _statistics(sums: AttentionSums) -> dict[str, Floats]:
    """Each is a mean over all query tokens of all rows, or over those that it applies to. NaN if there are none."""
    layers, heads = sums.entropy.shape
    mass = sums.mass.reshape(layers * heads, len(sums.cells), -1)
    by_offset = mass.sum(2, dtype=np.float64)
    # (head, relation, kind). Bins that tell more about a key than its kind are added up.
    by_key = mass.sum(1, dtype=np.float64).reshape(layers * heads, len(RELATIONS), -1, len(Kind)).sum(2)
    offset = np.arange(1 - sums.length, sums.length)
    # Every query has one cell at offset 0.
    own_cells = sums.cells[sums.length - 1].reshape(len(RELATIONS), -1, len(Kind)).sum(1, dtype=np.float64)
    queries = own_cells.sum()
    pair_queries = own_cells[SAME_SENTENCE].sum()

    # (head, offset, relation, is the key first, kind)
    by_place = mass.reshape(*mass.shape[:2], len(RELATIONS), 2, len(Kind))
    on_text = by_place[:, :, :, 0, : Kind.CLASS].sum((2, 3), dtype=np.float64)
    on_first = by_place[:, :, :, 1].sum((2, 3), dtype=np.float64)
    rows = sums.cells[sums.length - 1, :, len(Kind) :].sum(dtype=np.float64)

    in_pairs = by_key[:, :, : Kind.CLASS].sum(2) / (pair_queries or np.nan)  # (head, relation)
    on_kind = by_key.sum(1) / np.where(own_cells.any(0), queries, np.nan)  # (head, kind)
    repeats = sums.repeats.reshape(-1, 2) if sums.repeats.size else np.zeros((layers * heads, 2))
    duplicate, induction = repeats.T / (sums.repeated.item() or np.nan)

    return {
        "entropy": sums.entropy.ravel() / queries,
        "distance": by_offset @ np.abs(offset) / queries,
        "distance_without_sinks": on_text @ np.abs(offset) / queries,
        "self": by_offset @ (offset == 0) / queries,
        "previous": by_offset @ (offset == -1) / queries,
        "next": by_offset @ (offset == 1) / queries,
        "nearby": by_offset @ ((offset != 0) & (np.abs(offset) <= NEARBY)) / queries,
        "same_sentence": in_pairs[:, SAME_SENTENCE],
        "other_sentence": in_pairs[:, OTHER_SENTENCE],
        "first_token": on_first @ (offset != 0) / (queries - rows or np.nan),
        "class_token": on_kind[:, Kind.CLASS],
        "separator": on_kind[:, Kind.SEPARATOR],
        "punctuation": on_kind[:, Kind.PUNCTUATION],
        "duplicate": duplicate,
        "induction": induction,
    }
