"""Choose each question's answer from the start and end logits of its parts, as Devlin et al. (2019) do."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pyarrow as pa
import scipy.special
from numpy.lib.stride_tricks import sliding_window_view

from tb_export.base.arrays import Floats, group_starts, offsets_at
from tb_export.schema.columns import ANSWER_START, CONFIDENCE, PREDICTION
from tb_export.tokens.tokenize import Tokenized

LONGEST_ANSWER = 30  # pieces


@dataclass(frozen=True)
class _Span:
    row: int
    start: int  # in characters of the context
    end: int
    logit: float  # the start's plus the end's
    probability: float


def answer_columns(logits: Floats, tokenized: Tokenized, may_abstain: bool) -> dict[str, pa.Array]:
    """From (piece, start or end) logits. Each part has its question's answer, and the one that gave it has its start.

    With `may_abstain`, the answer is empty if every part's first token outscores the best span.
    """
    count = len(tokenized.rows)
    answers: list[str | None] = [None] * count
    confidences: list[float | None] = [None] * count
    starts: list[int | None] = [None] * count
    for first, stop in pairwise(offsets_at(group_starts(tokenized.source_rows)).tolist()):
        found = [both for row in range(first, stop) if (both := _best_and_empty(logits, tokenized, row))]
        if not found:  # the row has no context
            continue
        best = max((span for span, _ in found), key=lambda span: span.logit)
        empty = min((span for _, span in found), key=lambda span: span.logit)
        if may_abstain and empty.logit > best.logit:
            best = empty
        else:
            starts[best.row] = best.start
        answers[first:stop] = [tokenized.rows["text_pair"][first].as_py()[best.start : best.end]] * (stop - first)
        confidences[first:stop] = [round(best.probability, 6)] * (stop - first)
    return {
        PREDICTION: pa.array(answers, pa.string()),
        CONFIDENCE: pa.array(confidences, pa.float64()),
        ANSWER_START: pa.array(starts, pa.int32()),
    }


def _best_and_empty(logits: Floats, tokenized: Tokenized, row: int) -> tuple[_Span, _Span] | None:
    """A part's best span of the context, and the empty answer, for which its first token stands."""
    own = slice(*tokenized.input_offsets[row : row + 2])
    places = tokenized.input_places[own]
    in_context = (tokenized.inputs["segment"][own] == 1) & ~places["added"]
    if not in_context.any():
        return None
    scores = np.where(in_context[:, None], logits[own], -np.inf)
    ends = sliding_window_view(np.pad(scores[:, 1], (0, LONGEST_ANSWER - 1), constant_values=-np.inf), LONGEST_ANSWER)
    start, length = divmod(int((scores[:, :1] + ends).argmax()), LONGEST_ANSWER)
    # As in transformers' pipeline, [CLS] takes its share of the probability, and the question takes none.
    if places["added"][0]:
        scores[0] = logits[own][0]
    probabilities = scipy.special.softmax(scores, 0)

    def span(first: int, last: int, start: int, end: int) -> _Span:
        logit = float(scores[first, 0] + scores[last, 1])
        return _Span(row, start, end, logit, float(probabilities[first, 0] * probabilities[last, 1]))

    last = start + length
    return span(start, last, int(places["start"][start]), int(places["end"][last])), span(0, 0, 0, 0)
