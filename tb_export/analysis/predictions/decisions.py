"""A classifier's decisions: one for each row of the corpus, or for each word if the model is a tagger."""

from itertools import pairwise

import numpy as np
import pyarrow as pa
import scipy.special

from tb_export.analysis.vectors.pooling import group_sums
from tb_export.base.arrays import Floats, Ints, with_columns
from tb_export.schema.columns import CONFIDENCE, PREDICTION
from tb_export.schema.words import word_firsts
from tb_export.store.manifest import PredictionFacts

# Two columns that a table of decisions adds, under names that no column of a corpus can have.
CORPUS_ROW = "index"
SENTENCE = "context"  # the text that a word stands in


def class_scores(logits: Floats, facts: PredictionFacts) -> Floats:
    """(decision, label) probabilities, as transformers' pipelines take them, or a regression head's own numbers."""
    if facts.scores == "value":
        return logits
    scores: Floats = scipy.special.softmax(logits, 1) if facts.scores == "softmax" else scipy.special.expit(logits)
    return scores


def prediction_columns(scores: Floats, facts: PredictionFacts) -> dict[str, pa.Array]:
    if facts.scores == "value":
        names = [PREDICTION, *(f"{PREDICTION}_{number + 1}" for number in range(1, scores.shape[1]))]
        return {name: pa.array(values) for name, values in zip(names, scores.T, strict=True)}
    return {
        PREDICTION: pa.array(facts.labels, pa.string()).take(scores.argmax(1)),
        CONFIDENCE: pa.array(scores.max(1).astype(np.float64).round(6)),
    }


def decisions_table(
    rows: pa.Table, tokens: pa.Table, corpus_rows: Ints, facts: PredictionFacts, row_logits: Floats
) -> pa.Table:
    """The entries of `rows`, or of `tokens`, that hold a decision. `row_logits` is needed only for rows in parts."""
    if facts.unit == "word":
        return _word_decisions(rows, tokens, corpus_rows)
    rows = rows.append_column(CORPUS_ROW, pa.array(corpus_rows, pa.int64()))
    _, firsts, example = np.unique(corpus_rows, return_index=True, return_inverse=True)
    if len(firsts) == len(rows):
        return rows

    # A long row counts once, with its parts' scores averaged by their lengths.
    lengths = np.bincount(tokens["row"].to_numpy())
    weights = (lengths / np.bincount(example, lengths)[example]).astype(np.float32)
    scores = group_sums(class_scores(row_logits, facts), np.arange(len(rows)), example, len(firsts), weights)
    parts = rows["text"].to_pylist()
    texts = ["".join(parts[start:end]) for start, end in pairwise([*firsts, len(parts)])]
    return with_columns(rows.take(firsts), prediction_columns(scores, facts) | {"text": texts})


def _word_decisions(rows: pa.Table, tokens: pa.Table, corpus_rows: Ints) -> pa.Table:
    words = tokens.filter(word_firsts(tokens))
    row, segment = (words[name].to_numpy().astype(np.int32) for name in ("row", "segment"))
    texts = pa.concat_arrays([rows[name].fill_null("").combine_chunks() for name in ("text", "text_pair")])
    words = words.append_column(SENTENCE, pa.DictionaryArray.from_arrays(segment * len(rows) + row, texts))
    return words.append_column(CORPUS_ROW, pa.array(corpus_rows[row], pa.int64()))
